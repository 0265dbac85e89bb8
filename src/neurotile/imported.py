"""Models trained in other tools, run on the machine in their own units."""

import warnings
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neurotile._files import StrPath
from neurotile._progress import Progress, reporting
from neurotile.errors import NeurotileWarning
from neurotile.library.importers import Graph, lay_out, read_nir, read_onnx
from neurotile.library.importers.graph import Answer, Array
from neurotile.library.importers.layout import INPUT, OUTPUT, PARTIAL
from neurotile.library.importers.scaling import as_rows
from neurotile.machine import Machine

if TYPE_CHECKING:
    from neurotile.compiler.driver import Compiled
    from neurotile.sim import Device

__all__ = ["ImportedModel", "import_nir", "import_onnx"]

_READINGS = 1 << 24  # voltages held at a time
_RARE = 0.05  # of the rows: among thousands of neurons, one may graze a limit without harm


def import_onnx(
    path: StrPath,
    samples: ArrayLike | None = None,
    *,
    machine: Machine | None = None,
    tolerance: float = 0.01,
) -> "ImportedModel":
    """Import an ONNX rectifier network.

    `samples` are typical inputs, one in each row; they set every voltage scale. Weights get
    further synapses until the RMS error on them is within `tolerance` of each output's range.
    """
    return _import(read_onnx, path, samples, machine, tolerance)


def import_nir(
    path: StrPath,
    samples: ArrayLike | None = None,
    *,
    machine: Machine | None = None,
    tolerance: float = 0.01,
) -> "ImportedModel":
    """As `import_onnx`, for the rate equivalent of a NIR graph. Rates are in spikes a second."""
    return _import(read_nir, path, samples, machine, tolerance)


def _import(
    read: Callable[[StrPath], Graph],
    path: StrPath,
    samples: ArrayLike | None,
    machine: Machine | None,
    tolerance: float,
) -> "ImportedModel":
    graph = read(path)
    model = ImportedModel(graph, samples, machine, tolerance)
    problem = ""
    if samples is None:
        problem = "no samples were given, so inputs are taken to lie between {:g} and {:g}".format(
            *graph.usual
        )
        problem += "; give typical inputs, or signals may clip"
    elif model.error > tolerance:
        problem = (
            f"{path}: on the samples an output is off by {model.error:.2%} of its range, above the "
            f"tolerance of {tolerance:.2%}; use a finer gain code, or a larger tolerance"
        )
    if problem:
        warnings.warn(problem, NeurotileWarning, stacklevel=3)
    return model


class ImportedModel:
    """A network with input `x` and output `y`, and the host's work before and after it."""

    def __init__(
        self, graph: Graph, samples: ArrayLike | None, machine: Machine | None, tolerance: float
    ) -> None:
        self._graph, self._machine = graph, machine
        self._layout = layout = lay_out(graph, samples, machine, tolerance=tolerance)
        self.network = layout.network
        self.inputs = layout.inputs
        """The scaling between the model's inputs and the volts of `x`."""
        self.outputs = layout.outputs
        """The same for `y`, which comes before any softmax, sigmoid or label stage."""
        self.error = layout.error
        """The worst output's RMS error on the samples, as a share of its range, on ideal chips."""

    @cached_property
    def configuration(self) -> "Compiled":
        """The network, placed and routed on first use."""
        from neurotile.compiler import compile

        return compile(self.network, self._machine)

    def predict(
        self,
        x: ArrayLike,
        *,
        device: "Device | None" = None,
        seed: int = 0,
        progress: Progress = None,
    ) -> Array:
        """A row of outputs for each row of `x`, from the steady state of `configuration`."""
        return self._answer(x, device, seed, progress).values

    def classify(
        self,
        x: ArrayLike,
        *,
        device: "Device | None" = None,
        seed: int = 0,
        progress: Progress = None,
    ) -> NDArray[Any]:
        """The model's own label for each row, or else the index of its largest output."""
        values, labels = self._answer(x, device, seed, progress)
        if labels is not None:
            return labels
        if values.shape[1] == 1:  # a probability, or a score
            return (values[:, 0] > ("Sigmoid" in self._graph.host_nodes) / 2).astype(np.intp)
        return np.asarray(values.argmax(axis=1))

    def _answer(
        self, x: ArrayLike, device: "Device | None", seed: int, progress: Progress
    ) -> Answer:
        from neurotile.sim import settle

        wanted = self.inputs.to_volts(as_rows("x", x, self._graph.inputs))
        config = self.configuration
        volts = np.clip(wanted, 0, config.machine.dac.full_scale)
        outside = (np.abs(volts - wanted) > config.machine.dac.step).any(axis=1)
        clipped = np.zeros(len(volts), np.bool_)
        out = np.empty((len(volts), len(self.outputs.gain)))
        block = max(_READINGS // config.machine.neurons, 1)
        with reporting("predicting", progress) as report:
            for first in range(0, len(volts), block):
                rows = slice(first, first + block)
                state = settle(config, {INPUT: volts[rows]}, device=device, seed=seed)
                out[rows] = state[OUTPUT]
                for name, values in state.items():
                    clipped[rows] |= values.max(axis=1) >= config.machine.neuron.ceiling
                    if name.endswith(PARTIAL) or (
                        name == OUTPUT and not self._graph.layers[-1].rectified
                    ):
                        clipped[rows] |= values.min(axis=1) <= 0
                report(min((first + block) / len(volts), 1))
        if outside.any() or clipped.sum() > _RARE * len(volts):
            flaws = ", unless the chips' flaws did it" if device and device.effects else ""
            warnings.warn(
                f"signals clipped for {(outside | clipped).sum():,} of {len(volts):,} rows; "
                f"import the model with samples that cover such inputs{flaws}",
                NeurotileWarning,
                stacklevel=3,
            )
        return self._graph.finish(self.outputs.from_volts(out))

    def __str__(self) -> str:
        lines = [f"{'layer':8}{'neurons':>9}{'partial sums':>14}{'synapses a weight':>19}  from"]
        for (name, passes), layer in zip(
            self._layout.passes.items(), self._graph.layers, strict=True
        ):
            partial = self.network.populations.get(name + PARTIAL)
            counts = f"{len(layer.bias):9,}{partial.size if partial else 0:14,}{passes:19}"
            lines.append(f"{name:8}{counts}  {layer.node!r}")
        if self._graph.host_nodes:
            lines.append(f"then on the host: {', '.join(self._graph.host_nodes)}")
        lines.append(f"RMS error on the samples: {self.error:.2%} of the output's range")
        return "\n".join(lines)

    def __repr__(self) -> str:
        return f"<ImportedModel: {self.network!r}>"
