"""Training examples, and batches of them."""

from collections.abc import Callable, Iterator, Mapping
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neurotile._checks.arrays import Array, bounded
from neurotile._checks.names import by_name
from neurotile._checks.scalars import positive, whole
from neurotile._display.words import count
from neurotile.errors import ParameterError

Volts = NDArray[np.float32]


class Examples:
    """Training data: input voltages, and the targets of one population.

    The four arguments are kept as attributes. `len` counts the rows, and indexing picks some.

    Parameters
    ----------
    inputs
        Volts `(rows, size)` for each input, by name. With `sample` they are sequences from rest,
        `(rows, times, size)`.
    targets
        Class labels `(rows,)`, each the index of the neuron that should be highest, or volts
        `(rows, size)`. Both apply at the end of a sequence. Volts `(rows, times, size)` apply to
        every sample after the first.
    sample
        Seconds between the values of a sequence.
    ends
        The index of each sequence's last sample, `(rows,)`, if their lengths differ.
    """

    def __init__(
        self,
        inputs: Mapping[Any, ArrayLike],
        targets: ArrayLike,
        *,
        sample: float | None = None,
        ends: ArrayLike | None = None,
    ) -> None:
        self.sample = None if sample is None else positive("sample", sample)
        self.inputs = _inputs(inputs, sequences=sample is not None)
        lead = next(iter(self.inputs.values())).shape[:-1]
        self.targets = _targets(targets, lead)
        self.ends = _ends(ends, lead)

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, rows: Any) -> "Examples":
        """Some of the rows, by a number, a slice, a mask or a list."""
        rows = [rows] if isinstance(rows, Integral) else rows
        inputs = {name: volts[rows] for name, volts in self.inputs.items()}
        return Examples(inputs, self.targets[rows], sample=self.sample, ends=self.ends[rows])

    def __repr__(self) -> str:
        targets = "classes" if self.targets.ndim == 1 else f"volts {self.targets.shape}"
        return f"<Examples: inputs {_shapes(self)}, targets are {targets}>"


Augment = Callable[[Examples, np.random.Generator], Examples]
"""Makes a varied copy of a batch, of the same shape."""


def batches(
    examples: Examples, size: int, augment: Augment | None, rng: np.random.Generator
) -> Iterator[Examples]:
    """Batches of equal size without end, shuffled anew on each pass."""
    size = min(whole("batch", size, 1), len(examples))
    if not (augment is None or callable(augment)):
        raise ParameterError(f"augment must be a function of (batch, rng), not {augment!r:.60}")
    while True:
        order = rng.permutation(len(examples))
        for first in range(0, len(order) - size + 1, size):
            batch = examples[order[first : first + size]]
            varied = augment(batch, rng) if augment else batch
            if not _same_form(varied, batch):
                raise ParameterError(
                    f"augment must return Examples with the shapes and the sample of {batch!r}, "
                    f"not {varied!r:.100}"
                )
            yield varied


def _shapes(examples: Examples) -> dict[str, tuple[int, ...]]:
    return {name: volts.shape for name, volts in examples.inputs.items()}


def _same_form(one: object, other: Examples) -> bool:
    return (
        isinstance(one, Examples)
        and _shapes(one) == _shapes(other)
        and (one.targets.shape, one.sample) == (other.targets.shape, other.sample)
    )


def _inputs(inputs: object, *, sequences: bool) -> dict[str, Volts]:
    if not isinstance(inputs, Mapping) or not inputs:
        raise ParameterError("inputs must map each input's name to its rows of voltages")
    arrays = {
        name: bounded(f"input {name!r}", volts).astype(np.float32, copy=False)
        for name, volts in by_name("inputs", inputs, "names to voltages").items()
    }
    rank, axes = (3, "(rows, times, size)") if sequences else (2, "(rows, size)")
    lead = next(iter(arrays.values())).shape[:-1]
    for name, volts in arrays.items():
        if volts.ndim != rank or volts.shape[:-1] != lead or not volts.size:
            raise ParameterError(
                f"input {name!r} has shape {volts.shape}; give {axes}, as many for each input"
                + (", or give sample for sequences" if volts.ndim == 3 > rank else "")
            )
    return arrays


def _targets(targets: ArrayLike, lead: tuple[int, ...]) -> Array:
    """Classes or volts, for inputs whose shapes start with `lead`."""
    given = bounded("targets", targets)
    if given.shape == lead[:1] and (given == np.rint(given)).all():
        return given.astype(np.int64)
    if given.ndim and given.shape[:-1] in (lead, lead[:1]):
        return given.astype(np.float32)
    raise ParameterError(
        f"targets of shape {given.shape} do not suit {count(lead[0], 'row')}; give a whole class "
        "number for each, or a row of voltages"
    )


def _ends(ends: ArrayLike | None, lead: tuple[int, ...]) -> NDArray[np.int32]:
    """The sample at which each row is judged. Constant inputs have only one."""
    first, last = (1, lead[1] - 1) if lead[1:] else (0, 0)
    if first > last:
        raise ParameterError("a sequence needs at least two samples, since the first is at rest")
    given = np.full(lead[0], last) if ends is None else bounded("ends", ends)
    if given.shape != lead[:1] or not np.isin(given, np.arange(first, last + 1)).all():
        remedy = f"give each row a sample from {first} to {last}" if first else "come with sample"
        raise ParameterError(f"ends must {remedy}")
    return given.astype(np.int32)
