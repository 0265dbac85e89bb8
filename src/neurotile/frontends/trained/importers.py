"""The two ways in: ONNX and NIR."""

import warnings
from collections.abc import Callable
from functools import partial

from neurotile._checks.scalars import positive
from neurotile._files.disk import StrPath
from neurotile._runtime.lazy import optional
from neurotile.compiler.driver import machine_of
from neurotile.errors import NeurotileWarning
from neurotile.frontends.trained.fitted import fit, warn_of_faults
from neurotile.frontends.trained.graph import Graph
from neurotile.frontends.trained.model import ImportedModel
from neurotile.frontends.trained.nir_file import read_nir
from neurotile.frontends.trained.samples import Rows, guessed_samples, varied_rows
from neurotile.machine import Calibration, Machine


def import_onnx(
    path: StrPath,
    samples: Rows | None = None,
    *,
    machine: Machine | None = None,
    tolerance: float = 0.01,
    reuse: bool = False,
    calibration: Calibration | None = None,
) -> ImportedModel:
    """Import an ONNX model, and check it against ONNX's reference evaluator.

    Parameters
    ----------
    path
        The `.onnx` file.
    samples
        Typical inputs in the model's own units, one in each row, flat or with the model's axes. For
        several inputs, a dictionary of those by name. They set every voltage scale, and the errors
        are measured on them.
    machine
        The machine to round the weights for and to route on. By default the importer chooses one.
    tolerance
        The RMS error to allow, as a share of each output's range. Weights get more synapses, and
        functions more rectifiers, until it is met.
    reuse
        Run the model in passes, on `machine` or else on the prototype. The machine multiplies by
        some of the weights at a time, and the host does the rest.
    calibration
        Measurements of one set of chips. Weights are rounded for what its synapses really give, and
        routes avoid its defects.
    """
    optional("onnx", "onnx")
    from neurotile.frontends.trained.onnx_file import read_onnx

    read = partial(read_onnx, path, samples, reuse=reuse)
    return _import(read, path, samples, machine, tolerance, calibration)


def import_nir(
    path: StrPath,
    samples: Rows | None = None,
    *,
    machine: Machine | None = None,
    tolerance: float = 0.01,
    reuse: bool = False,
    calibration: Calibration | None = None,
) -> ImportedModel:
    """Import the rate equivalent of a NIR graph. Spikes become rates, in spikes a second.

    Parameters
    ----------
    path
        The `.nir` file.
    samples
        Typical inputs in the model's own units, one in each row, as for `import_onnx`.
    tolerance
        The RMS error to allow, as a share of each output's range.
    machine, reuse, calibration
        As for `import_onnx`.
    """
    read = partial(read_nir, path, reuse=reuse)
    return _import(read, path, samples, machine, tolerance, calibration)


def _import(
    read: Callable[[], Graph],
    path: StrPath,
    samples: Rows | None,
    machine: Machine | None,
    tolerance: float,
    calibration: Calibration | None,
) -> ImportedModel:
    machine = machine_of(machine, calibration)
    tolerance, graph = positive("tolerance", tolerance), read()
    if samples is None:
        rows = guessed_samples(graph.inputs, *graph.default_range)
    else:
        rows = varied_rows(graph, "samples", samples)
    fitted = fit(path, graph, rows, machine, tolerance, calibration)
    for caveat in graph.caveats:
        warnings.warn(f"{path}: {caveat}", NeurotileWarning, stacklevel=3)
    warn_of_faults(path, fitted, guessed=samples is None, stacklevel=3)
    return ImportedModel(fitted)
