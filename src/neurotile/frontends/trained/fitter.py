"""Fits a graph to the machine: a voltage scale for every signal, and a code for every weight.

Rectifiers commute with positive scales, so each neuron takes the scale at which the samples fill
its range. Signed inputs ride on offsets. Layers are rounded in order, each against the voltages
that the rounded layers before it really give, and with as many passes as the outputs need.

That is done on a working set of rows. All the samples then run through the result, and any that
clip or are far off join the working set for another fit.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from neurotile._checks.arrays import Floats, Ints
from neurotile.errors import ParameterError
from neurotile.frontends.trained.accuracy import WORST, Accuracy, Ranges, measure
from neurotile.frontends.trained.column import is_large, wide_chips
from neurotile.frontends.trained.graph import Graph
from neurotile.frontends.trained.layers import Layer
from neurotile.frontends.trained.layout import Layout, part_of
from neurotile.frontends.trained.samples import block_of, working_set
from neurotile.frontends.trained.unroll import tidied
from neurotile.library.layers.builder import Coding, LayerBuilder, Measured
from neurotile.library.layers.scaling import Scaling, bounds, scaling_for
from neurotile.library.layers.wiring import OUTPUT, Group
from neurotile.machine import Machine

_MOST_PASSES = 4
_MOST_FITS = 3
_JOINING = 200  # rows, for each further fit
_SMALL = 1 << 14  # weights of a model: up to here passes cost few tiles, so the bar is higher
_LARGE = 1 << 13  # signals of a model
_WORTHWHILE = 0.9  # a further pass must leave less than this of the error
_EXACT_GAIN = 2.0  # the largest power of two among the default codes
_TYPICAL_GAIN = 4  # of the smallest: weights of this RMS size are rounded as well as any

_Shape = tuple[Ints, Ints, float]  # of a group: its rows, its columns and its time constant


class Placed(NamedTuple):
    """A layout whose chains must keep their shape, and what each of their synapses gives."""

    layout: Layout
    measured: Callable[[str, int], list[Measured]]  # for a layer's name and a group's number


class _Rounded(NamedTuple):
    """One layer as chains."""

    groups: list[Group]
    passes: int
    scaling: Scaling
    values: Floats  # [neuron, example], in the model's units

    @property
    def neurons(self) -> int:
        """About how many each pass takes."""
        return sum(len(x.rows) * len(x.chains.stages) for x in self.groups) // self.passes


class Fitter:
    """Fits `graph`, which stands for the `exact` one, to rows like `samples`.

    Without a machine, a graph that is large or is to be `wide` gets tiles that need no chains.
    """

    def __init__(
        self,
        graph: Graph,
        exact: Graph,
        samples: Floats,
        machine: Machine | None,
        *,
        pairs: bool,
        wide: bool,
    ) -> None:
        chips = wide_chips(graph) if not machine and (wide or is_large(graph)) else None
        graph, self._wide = tidied(graph) if chips and graph is exact else graph, bool(chips)
        self._graph, self._exact, self._samples, self._machine = graph, exact, samples, machine
        self._builder = LayerBuilder(machine or chips or Machine(1, 1), pairs=pairs)
        self._rows, self._fair = working_set(graph, samples)
        self.worth: dict[str, float] = {}
        """For each layer: the squared error that its last pass saves, for each of its neurons."""
        self._binary = _binary_gains(graph) if pairs else [0.0] * len(graph.layers)

    def lay_out(
        self, tolerance: float, most: Mapping[str, int] | None = None, placed: Placed | None = None
    ) -> tuple[Layout, Accuracy]:
        """With at `most` so many passes in some layers, or with those of a `placed` layout."""
        samples = self._samples
        for _ in range(_MOST_FITS):
            layout, ranges = self._fit(tolerance, most or {}, placed)
            step = block_of(self._graph.columns)
            accuracy = measure(self._exact, samples, ranges, layout.run, step)
            far = np.flatnonzero(accuracy.severity > WORST * tolerance)
            poor, known = np.union1d(accuracy.clipped, far), {row.tobytes() for row in self._rows}
            poor = poor[np.argsort(-accuracy.severity[poor], kind="stable")]
            joining = [row for row in poor if samples[row].tobytes() not in known]
            if not joining:
                break
            self._rows = np.vstack([self._rows, samples[joining[: min(_JOINING, self._fair)]]])
        return layout, accuracy

    def _fit(
        self, tolerance: float, most: Mapping[str, int], placed: Placed | None
    ) -> tuple[Layout, Ranges]:
        graph, builder, given = self._graph, self._builder, len(self._samples)
        # In a large model, the layers whose passes cost most may err most.
        costs = np.array([x.weights.nnz if graph.columns > _LARGE else 1 for x in graph.layers])
        costs = np.maximum(costs, costs.mean() / 4)
        budgets = tolerance * np.sqrt(costs / costs.sum()) / (2 if graph.weights <= _SMALL else 1)
        scaling = Scaling(gain=np.ones(graph.columns), offset=np.zeros(graph.columns))

        def adopt(span: slice, own: Scaling) -> None:
            scaling.gain[span], scaling.offset[span] = own.gain, own.offset

        adopt(slice(graph.inputs), _input_scaling(graph, self._rows.T, self._samples, builder))
        values = graph.padded(self._rows.T)
        before = graph.complete(values, 0)
        ranges = Ranges.of(before[:, :given], self._fair)
        names = [*(f"h{k}" for k in range(1, len(graph.layers))), OUTPUT]
        layers, used = {}, {}
        for number, (name, layer) in enumerate(zip(names, graph.layers, strict=True)):
            signed = Coding.PAIRED if name == OUTPUT and builder.pairs else Coding.OFFSET
            least, coding = np.inf, Coding.RECTIFIED if layer.rectified else signed
            if placed:
                shapes = [(x.rows, x.columns, x.tau) for x in placed.layout.layers[name]]
            else:
                shapes = _shapes(builder, layer, values, scaling, graph.inputs)
            binary = self._binary[number]
            measured = partial(placed.measured if placed else _nominal, name)
            counts = range(1, most.get(name, _MOST_PASSES) + 1)
            for passes in [placed.layout.passes[name]] if placed else counts:
                tried = _round(
                    builder, layer, shapes, values, scaling, coding, passes, measured, binary
                )
                values[layer.span] = tried.values
                after = graph.complete(values, number + 1)
                rms = ranges.rms(np.sqrt(np.square(after - before).mean(axis=1)))
                error = max(rms, ranges.worst((after - before)[:, :given]).max() / WORST)
                if error > _WORTHWHILE * least:
                    break
                self.worth[name] = (least**2 - error**2) / tried.neurons
                least, best, outputs = error, tried, after
                if error <= budgets[number]:
                    break
            layers[name], used[name] = best.groups, best.passes
            values[layer.span], before = best.values, outputs
            adopt(layer.span, best.scaling)
        machine = self._machine
        return Layout(
            graph=graph,
            machine=machine,
            layers=layers,
            passes=used,
            scaling=scaling,
            wide=self._wide,
        ), ranges


def _nominal(layer: str, group: int) -> list[Measured]:
    return []


def _binary_gains(graph: Graph) -> list[float]:
    """For `LayerBuilder.chained`: layers that only add and subtract are exact, as in pooling."""
    limits, heard = [], np.zeros(graph.columns, np.bool_)
    for layer in reversed(graph.layers):
        copies = layer.size > 1 and bool((np.abs(layer.weights.data) == 1).all())
        copies &= bool(layer.weights.indices.min(initial=graph.inputs) >= graph.inputs)
        limits.append(_EXACT_GAIN if copies else np.inf if heard[layer.span].any() else 0.0)
        heard[layer.weights.indices] |= copies
    return limits[::-1]


def _input_scaling(graph: Graph, values: Floats, given: Floats, builder: LayerBuilder) -> Scaling:
    """As many volts as possible, short of making the weights that follow too small to hold."""
    low, high = bounds(values)
    low, high = np.minimum(low, given.min(axis=0)), np.maximum(high, given.max(axis=0))
    # An input that never moved may move as far as the others; one that rests on 0 stays above.
    still = np.ptp(given, axis=0) == 0
    reach = np.where(still, np.median((high - low)[~still]) / 2, 0)
    low = np.where((given.min(axis=0) == 0) & ~(still & (given.min() < 0)), 0, low - reach)
    top = min(builder.ceiling, builder.rectifier.input_limit * builder.rectifier.synapse_gain)

    first = graph.layers[0]
    lowest, highest = bounds(first.sums(values))
    moving = np.flatnonzero(highest > lowest)
    scaled = (
        sparse.diags_array(builder.ceiling / (highest - lowest)[moving]) @ first.weights[moving]
    )
    counts = np.maximum(np.bincount(scaled.indices, minlength=len(low)), 1)
    sizes = np.sqrt(np.bincount(scaled.indices, scaled.data**2, len(low)) / counts)
    wanted = sizes / (_TYPICAL_GAIN * builder.gains.smallest)
    return scaling_for(low, high + 2 * reach, top, wanted)


def _shapes(
    builder: LayerBuilder, layer: Layer, values: Floats, scaling: Scaling, inputs: int
) -> list[_Shape]:
    # Quiet inputs go first, so that few links of a chain carry a large sum. Neurons stay in their
    # order, so that a window hears few tiles.
    activity = np.full(len(values), np.inf)
    activity[:inputs] = values[:inputs].std(axis=1) * scaling.gain[:inputs]
    taus = _taus(layer, builder.machine)
    return [
        (rows, heard[np.argsort(activity[heard], kind="stable")], float(taus[rows[0]]))
        for rows, heard in builder.groups(layer.weights, taus)
    ]


def _round(
    builder: LayerBuilder,
    layer: Layer,
    shapes: list[_Shape],
    values: Floats,
    scaling: Scaling,
    coding: Coding,
    passes: int,
    measured: Callable[[int], list[Measured]],
    binary: float,
) -> _Rounded:
    sums, groups = layer.sums(values), []
    (gain, offset), got = np.empty((2, len(sums))), np.empty_like(sums)
    for number, (rows, columns, tau) in enumerate(shapes):
        weights = layer.weights[rows][:, columns].toarray() / scaling.gain[columns]
        volts = part_of(scaling, columns).to_volts(values[columns].T).T
        chains = builder.chained(
            weights, volts, sums[rows], coding, passes, measured(number), binary
        )
        gain[rows], offset[rows] = chains.gain, chains.offset
        got[rows] = builder.run(chains.stages, volts, coding).volts
        groups.append(Group(rows, columns, tau, chains))
    own = Scaling(gain=gain, offset=offset)
    return _Rounded(groups, passes, own, own.from_volts(got.T).T)


def _taus(layer: Layer, machine: Machine) -> Floats:
    """Each neuron's time constant, or 0 for none."""
    if layer.taus is None:
        return np.zeros(len(layer.bias))
    low, high = machine.switch.tau_min, machine.switch.tau_max
    taus = np.clip(layer.taus, low, high)
    if len(bad := layer.taus[~np.isclose(layer.taus, taus, 1e-4, 0)]):  # files hold few digits
        raise ParameterError(
            f"node {layer.node!r} has a time constant of {bad[0]:g} s, but the machine's filters "
            f"run from {low:g} s to {high:g} s; rescale the model's time, or use a SwitchChip with "
            "a wider range"
        )
    return np.asarray(taus)
