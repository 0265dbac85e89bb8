"""How a reader refuses a model: by the name of the file and of the node."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from neurotile.errors import FileError, NeurotileError

MAX_ELEMENTS = 1 << 20  # of one tensor: the neurons of the largest machine
MAX_NEURONS = 1 << 18  # of a model; with its passes and partial sums, each takes several
MAX_VALUES = 1 << 23  # of all the tensors of a model in passes
MAX_WEIGHTS = 1 << 26
_MAX_AXES = 24  # NumPy broadcasts 32, and a convolution adds some


class Unsupported(Exception):
    """Why a model cannot be imported. `node` is the cause, if that is not the node at hand."""

    def __init__(self, reason: str, node: object = None) -> None:
        super().__init__(reason)
        self.node = node


class Beyond(Unsupported):
    """Why the machine cannot compute a node that the host could."""

    def __init__(self, reason: str, node: object = None) -> None:
        super().__init__(f"{reason}; import with reuse=True (--reuse), and the host runs it", node)


class Malformed(Unsupported):
    """The file breaks the rules of its own format."""

    def __init__(self, evidence: object, *, batch: bool = False) -> None:
        self.evidence = " ".join(str(evidence).split()).replace(";", ",")[:300]
        doubt = ", or fits only one size of batch" if batch else ""
        remedy = "export the model again" + (", with a batch of 1" if batch else "")
        super().__init__(f"it is malformed{doubt} ({self.evidence}); {remedy}")


class Unrunnable(Malformed):
    """ONNX objects to a node that only the host could run. The file may well be valid."""

    def __init__(self, evidence: object) -> None:
        super().__init__(evidence)
        self.args = (
            f"neither the machine nor the host can run it on one example ({self.evidence}); "
            "export the model with simpler operators in its place",
        )


@contextmanager
def blaming(path: object, place: object) -> Iterator[None]:
    """Turn a refusal into a `FileError`. Any other failure is the importer's own, and says so."""
    try:
        with np.errstate(all="ignore"):  # weights that are not finite are refused by name
            yield
    except Unsupported as reason:
        raise FileError(f"{path}, {reason.node or place}: {reason}") from reason
    except (NeurotileError, MemoryError):
        raise
    except Exception as error:
        raise NeurotileError(
            f"{path}, {place}: the importer failed with {type(error).__name__}: {error}; "
            "this is a bug in neurotile, so please report it"
        ) from error


def check_size(shape: Sequence[int], limit: int = MAX_ELEMENTS) -> int:
    """How many elements an array would have, if that is a workable number."""
    if len(shape) > _MAX_AXES:
        raise Unsupported(f"it needs {len(shape)} axes, but the limit is {_MAX_AXES}; merge some")
    if min(shape, default=1) < 1 or (size := math.prod(map(int, shape))) > limit:
        raise Unsupported(
            f"it needs an array of shape {tuple(map(int, shape))}, but the limit is 1 to "
            f"{limit:,} elements; use a smaller model"
        )
    return size


def check_total(total: int, limit: int, what: str, remedy: str = "") -> None:
    """Refuse the node that takes the model past a limit."""
    if total > limit:
        raise Unsupported(
            f"with it the model needs at least {total:,} {what}, but the limit is {limit:,}; "
            f"{remedy}use a smaller model"
        )


def check_values(total: int, *, reuse: bool) -> None:
    """The same, for the values that the layers give."""
    if reuse:
        check_total(total, MAX_VALUES, "values for one example")
    else:
        check_total(total, MAX_NEURONS, "neurons", "import with reuse=True (--reuse), or ")
