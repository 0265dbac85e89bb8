"""Fits a graph to the machine: a voltage scale for every signal, and a code for every weight.

Rectifiers commute with positive scales, so each neuron takes the scale at which the samples fill
its range. Signed signals ride on offsets. Layers are rounded in order, each against the voltages
that the rounded layers before it really give, and with as many passes as the outputs need.
"""

from collections import defaultdict
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from neurotile._checks import positive
from neurotile.errors import ParameterError
from neurotile.library.importers.chains import Builder, Chains, Indices
from neurotile.library.importers.graph import Array, Graph, Layer
from neurotile.library.importers.scaling import (
    Scaling,
    as_rows,
    bounds,
    guessed_samples,
    working_set,
)
from neurotile.machine import Machine
from neurotile.network import Network

INPUT, OUTPUT, TRIM, PARTIAL = "x", "y", "trim", ".partial"
"""Names in the network. Hidden layers are `h1`, `h2`, ...; `h1.partial` leads up to `h1`."""

_MOST_PASSES = 4
_SMALL = 1024  # weights: up to here a pass costs a tile or two, so the bar is higher
_WORTHWHILE = 0.9  # a further pass must leave less than this of the error
_QUIETEST = 1e6  # an input keeps one part in so many of its full range
_TYPICAL_GAIN = 4  # of the smallest: weights of this RMS size are rounded as well as any


@dataclass(frozen=True, eq=False)
class Layout:
    """A network whose weights are all exact codes, and how to talk to it."""

    network: Network
    inputs: Scaling
    outputs: Scaling
    passes: dict[str, int]
    """The synapses that hold each weight, by layer."""
    error: float
    """The worst output's RMS error on the samples, as a share of its range, on ideal chips."""


class _Group(NamedTuple):
    rows: Indices
    columns: Indices
    tau: float
    chains: Chains


def lay_out(
    graph: Graph,
    samples: ArrayLike | None = None,
    machine: Machine | None = None,
    *,
    tolerance: float = 0.01,
) -> Layout:
    """A network for the chips of `machine` that computes `graph` on inputs like `samples`."""
    if not isinstance(machine, Machine | None):
        raise ParameterError(f"machine must be a Machine, not {machine!r}")
    builder = Builder(machine or Machine(1, 1))
    budget = positive("tolerance", tolerance) / np.sqrt(len(graph.layers))
    if samples is None:
        given = guessed_samples(graph.inputs, *graph.usual)
    elif len(np.unique(given := as_rows("samples", samples, graph.inputs), axis=0)) < 2:
        raise ParameterError("samples must hold at least two different rows, to show a range")
    values = working_set(given).T
    scaling = _input_scaling(graph, values, given, builder)
    exact = before = graph.evaluate(values)
    # A few extreme outputs must not excuse a large error on the ordinary ones.
    real = exact[:, : len(given)]
    central = np.ptp(np.quantile(real, [0.025, 0.975], axis=1), axis=0)
    ranges = np.clip(1.5 * central, np.ptp(real, axis=1) / 10, np.ptp(real, axis=1))
    ranges = np.maximum(ranges, ranges.max() / 100) if ranges.any() else ranges + np.inf

    def distance(one: Array, other: Array) -> float:
        return float((np.sqrt(np.square(one - other).mean(axis=1)) / ranges).max())

    names = [*(f"h{k}" for k in range(1, len(graph.layers))), OUTPUT]
    layers, used, whole = {}, {}, scaling
    for name, layer in zip(names, graph.layers, strict=True):
        least = np.inf
        for passes in range(1, _MOST_PASSES + 1):
            groups = _groups(builder, layer, values, whole, passes)
            own, got = _results(groups)
            after = graph.evaluate(np.vstack([values, got]))
            if (error := distance(after, before)) > _WORTHWHILE * least:
                break
            least, layers[name], used[name], best = error, groups, passes, (own, got, after)
            if error <= (budget if layer.weights.nnz > _SMALL else budget / 3):
                break
        own, got, before = best
        values = np.vstack([values, got])
        whole = Scaling(np.r_[whole.gain, own.gain], np.r_[whole.offset, own.offset])
    network = _network(builder, graph.inputs, layers)
    return Layout(network, scaling, own, used, distance(before, exact))


def _results(groups: list[_Group]) -> tuple[Scaling, Array]:
    """A layer's scaling, and the values `[neuron, example]` that its voltages stand for."""
    order = np.argsort(np.concatenate([group.rows for group in groups]))
    gain, offset, volts = (
        np.concatenate([getattr(group.chains, field) for group in groups])[order]
        for field in ("gain", "offset", "volts")
    )
    return (scaling := Scaling(gain, offset)), scaling.from_volts(volts.T).T


def _input_scaling(graph: Graph, values: Array, given: Array, builder: Builder) -> Scaling:
    """As many volts as possible, short of making the weights that follow too small to hold."""
    low, high = bounds(values)
    low, high = np.minimum(low, given.min(axis=0)), np.maximum(high, given.max(axis=0))
    # An input that never moved may move as far as the others; one that rests on 0 stays above.
    still = np.ptp(given, axis=0) == 0
    reach = np.where(still, np.median((high - low)[~still]) / 2, 0)
    low = np.where((given.min(axis=0) == 0) & ~(still & (given.min() < 0)), 0, low - reach)
    top = min(builder.ceiling, builder.machine.dac.full_scale)
    gain = top / (high + 2 * reach - low)

    first = graph.layers[0]
    lowest, highest = bounds(first._replace(rectified=False).evaluate(values))
    moving = np.flatnonzero(highest > lowest)
    scaled = (
        sparse.diags_array(builder.ceiling / (highest - lowest)[moving]) @ first.weights[moving]
    )
    counts = np.bincount(scaled.indices, minlength=len(gain))
    sizes = np.sqrt(np.bincount(scaled.indices, scaled.data**2, len(gain)) / np.maximum(counts, 1))
    best = sizes / (_TYPICAL_GAIN * builder.levels[0])
    gain = np.where(counts > 0, np.clip(best, gain / _QUIETEST, gain), gain)
    return Scaling(gain, 0 - gain * low)


def _groups(
    builder: Builder, layer: Layer, values: Array, scaling: Scaling, passes: int
) -> list[_Group]:
    chip, taus = builder.machine.switch, layer.taus
    if taus is None:
        taus = np.zeros(len(layer.bias))
    elif len(bad := taus[~((taus > chip.tau_min * 0.9999) & (taus < chip.tau_max * 1.0001))]):
        raise ParameterError(
            f"node {layer.node!r} has a time constant of {bad[0]:g} s, but the machine's filters "
            f"run from {chip.tau_min:g} s to {chip.tau_max:g} s; rescale the model's time, or use "
            "a SwitchChip with a wider range"
        )
    else:
        taus = np.clip(taus, chip.tau_min, chip.tau_max)  # files hold single precision
    volts = scaling.to_volts(values.T).T
    sums = layer._replace(rectified=False).evaluate(values)
    groups, activity = [], volts.std(axis=1)
    for rows, heard in builder.groups(layer.weights, taus):
        # Quiet columns go first, so that few links of a chain carry a large sum.
        columns = heard[np.argsort(activity[heard], kind="stable")]
        weights = layer.weights[rows][:, columns].toarray() / scaling.gain[columns]
        chains = builder.build(
            weights, volts[columns], sums[rows], rectified=layer.rectified, passes=passes
        )
        groups.append(_Group(rows, columns, float(taus[rows[0]]), chains))
    return groups


def _partial_places(groups: list[_Group]) -> list[Indices]:
    """Number each group's partial sums `[stage, chain]`.

    Stages that hear one window come together, which is how the placer recognises a column.
    """
    places, taken = [], 0
    for _, run in groupby(groups, lambda group: (group.columns.tobytes(), group.tau)):
        alike = list(run)
        ends = np.cumsum([len(group.rows) for group in alike])
        block = np.arange((len(alike[0].chains.stages) - 1) * ends[-1]).reshape(-1, ends[-1])
        places += np.split(taken + block, ends[:-1], axis=1)
        taken += block.size
    return places


def _network(builder: Builder, inputs: int, layers: dict[str, list[_Group]]) -> Network:
    network, slope = Network(), builder.slope
    network.input(INPUT, inputs)
    starts, columns = {INPUT: 0}, inputs
    entries: dict[tuple[str, str, float], list[Any]] = defaultdict(list)
    for name, groups in layers.items():
        partial = name + PARTIAL
        sizes = {
            partial: sum(len(each.rows) * (len(each.chains.stages) - 1) for each in groups),
            name: sum(len(each.rows) for each in groups),
        }
        biases = {target: np.zeros(size) for target, size in sizes.items()}
        for group, places in zip(groups, _partial_places(groups), strict=True):
            previous = None
            for stage, rows in zip(group.chains.stages, [*places, group.rows], strict=True):
                target = name if rows is group.rows else partial
                biases[target][rows] = stage.constants[:, 0] * builder.constants[0]
                trims = np.arange(len(builder.constants) - 1)
                entries[TRIM, target, 0].append((stage.constants[:, 1:], rows[:, None], trims))
                if previous is not None:
                    entries[partial, target, 0].append((stage.link, rows, previous))
                previous, heard = rows, group.columns[stage.window]
                for source, start in starts.items():
                    own = (heard >= start) & (heard < start + network[source].size)
                    block = stage.weights[:, own], rows[:, None], heard[own] - start
                    entries[source, target, group.tau].append(block)
        for target, bias in biases.items():
            if len(bias):
                network.population(target, len(bias), threshold=0 - bias / slope)
        starts[name], columns = columns, columns + sizes[name]
    # Declared any earlier, these would push the first stages out of step with the tiles.
    network.population(TRIM, len(builder.constants) - 1, threshold=-builder.constants[1:] / slope)
    for (source, target, tau), blocks in entries.items():
        flat = [[part.ravel() for part in np.broadcast_arrays(*block)] for block in blocks]
        gains, to, origin = map(np.concatenate, zip(*flat, strict=True))
        if gains.any():
            shape = network[target].size, network[source].size
            weights = sparse.coo_array((gains / slope, (to, origin)), shape)
            network.connect(source, target, weights, tau=tau or None)
    return network
