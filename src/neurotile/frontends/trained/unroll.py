"""Restates every kind of layer as neurons, so that the whole model can stand on the machine.

Corners are exact: `max(a, b) = b + relu(a - b)`, and so on. Any other function of one value is
fitted with a few rectifiers, over the range that the samples show. Neurons that nothing hears are
left out.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from neurotile._checks.arrays import Floats, Ints, Mask
from neurotile.frontends.trained.accuracy import Ranges
from neurotile.frontends.trained.graph import Graph
from neurotile.frontends.trained.layers import Clipped, Elementwise, Largest, Layer, Leaky
from neurotile.frontends.trained.refusals import Beyond, blaming
from neurotile.frontends.trained.samples import blocks, working_set
from neurotile.frontends.trained.signals import Signal, concatenate, widened
from neurotile.library.layers.functions import fit_hinges
from neurotile.library.layers.scaling import bounds

_NARROW = 4  # terms of a sum that many neurons may each repeat
_WIDE = 45  # the same for two neurons: beyond it, each would be a chain
_TRIES = 5

Range = tuple[Floats, Floats]


def unroll(path: object, graph: Graph, samples: Floats, tolerance: float) -> Graph:
    """Plain layers whose fitted functions cost about half of `tolerance` on the outputs."""
    if all(type(layer) is Layer for layer in graph.layers):
        return graph
    rows, fair = working_set(graph, samples)
    ranges, share = _ranges(graph, samples, rows), 2 * tolerance
    exact = graph.unrounded().evaluate(rows[:fair].T)
    for _ in range(_TRIES):
        plain = _Unroller(graph, share).run(path, ranges)
        errors = np.sqrt(np.square(plain.evaluate(rows[:fair].T) - exact).mean(axis=1))
        if (excess := 2 * Ranges.of(exact, fair).rms(errors) / tolerance) <= 1:
            break
        share /= np.clip(1.2 * excess, 1.5, 8)
    return plain


def _ranges(graph: Graph, samples: Floats, rows: Floats) -> list[tuple[Range, Range]]:
    """For the sums of each layer: what the samples reach, and the wider range to allow for."""
    lows = [np.full(len(layer.bias), np.inf) for layer in graph.layers]
    highs = [-each for each in lows]
    for block in blocks(len(samples), graph.columns):
        columns = graph.padded(samples[block].T)
        for layer, low, high in zip(graph.layers, lows, highs, strict=True):
            columns[layer.span] = layer.respond(sums := layer.sums(columns))
            low[:], high[:] = np.minimum(low, sums.min(axis=1)), np.maximum(high, sums.max(axis=1))
    graph.complete(columns := graph.padded(rows.T), 0)
    wider = (bounds(layer.sums(columns)) for layer in graph.layers)
    return [
        ((low, high), (np.fmin(low, lower), np.fmax(high, higher)))
        for low, high, (lower, higher) in zip(lows, highs, wider, strict=True)
    ]


class _Unroller:
    """Builds the plain graph. A function may be off by `share` of its range."""

    def __init__(self, graph: Graph, share: float) -> None:
        self.old, self.new, self.share = graph, replace(graph, layers=[]), share
        self.node = ""
        self.positive = np.zeros(graph.inputs, np.bool_)  # which new columns never go below 0

    def run(self, path: object, ranges: list[tuple[Range, Range]]) -> Graph:
        columns = concatenate([self.new.input], None)  # the old ones, in terms of the new
        for layer, needed, (seen, wide) in zip(
            self.old.layers, self.old.needed(), ranges, strict=True
        ):
            self.node, weights = layer.node, layer.weights
            sums = Signal(weights @ columns.weights, layer.sums(columns.bias[:, None])[:, 0], (-1,))
            sums = replace(sums, shape=layer.bias.shape)
            with blaming(path, f"node {layer.node!r}"):
                if not needed.any():
                    own = Signal.constant(np.zeros(layer.size))
                elif type(layer) is Layer and (layer.rectified or layer.taus is not None):
                    own = self._add(sums, rectified=layer.rectified, taus=layer.taus)
                else:
                    own = self._restated(layer, sums, seen, wide)
                columns = _joined(columns, own)
        self.new.end(own)
        return tidied(self.new)

    def _restated(self, layer: Layer, sums: Signal, seen: Range, wide: Range) -> Signal:
        if isinstance(layer, Leaky):
            sums = self._narrow(sums, _WIDE)
            below = self._relu(sums.times(-1)).times(-layer.slopes)
            return self._relu(sums).plus(below)
        if isinstance(layer, Clipped):
            return self._clipped(layer, sums, wide)
        if isinstance(layer, Largest):
            return self._largest(layer.places, sums)
        if isinstance(layer, Elementwise):
            return self._fitted(layer, sums, seen, wide)
        return sums

    def _add(self, sums: Signal, *, rectified: bool, taus: Floats | None = None) -> Signal:
        self.positive = np.r_[self.positive, np.full(len(sums.bias), rectified)]
        return self.new.add(self.node, sums, rectified=rectified, taus=taus)

    def _relu(self, sums: Signal, chosen: Mask | None = None) -> Signal:
        """Rectifiers for the `chosen` sums, and 0 for the others."""
        if chosen is None:
            return self._add(sums, rectified=True)
        if not chosen.any():
            return sums.times(0)
        own = self._add(sums.take(np.flatnonzero(chosen)), rectified=True)
        return own.take(np.where(chosen, chosen.cumsum() - 1, -1))

    def _narrow(self, sums: Signal, terms: int) -> Signal:
        """The same values, from neurons of their own if they have more than so many terms."""
        if sums.weights.nnz <= terms * len(sums.bias):
            return sums
        return self._add(sums, rectified=bool((self._least(sums) >= 0).all()))

    def _least(self, sums: Signal) -> Floats:
        """A bound that holds for every input."""
        doubtful = sums.weights.copy()
        doubtful.data = 1.0 * ((doubtful.data < 0) | ~self.positive[doubtful.indices])
        return np.where(doubtful.sum(axis=1) > 0, -np.inf, sums.bias)

    def _clipped(self, layer: Clipped, sums: Signal, wide: Range) -> Signal:
        lower, upper = layer.low > self._least(sums) + 1e-9, np.isfinite(layer.high)
        if layer.incidental:
            lower, upper = lower & (wide[0] < layer.low), upper & (wide[1] > layer.high)
        low, high = np.where(lower, layer.low, 0), np.where(upper, layer.high, 0)
        sums = self._relu(sums.plus(-low), lower).plus(low).plus(sums.times(~lower))
        if upper.any():
            sums = self._narrow(sums, _NARROW)
        return sums.plus(self._relu(sums.plus(-high), upper).times(-1))

    def _largest(self, places: Ints, sums: Signal) -> Signal:
        """A tournament, whose winner gets a neuron so that later layers hear only that."""
        rivals = self._narrow(sums, _NARROW).take(places)
        positive = bool((self._least(rivals) >= 0).all())
        while (count := rivals.shape[1]) > 1:
            numbers, half = rivals.places, count // 2
            one, other = rivals.take(numbers[:, :half]), rivals.take(numbers[:, half : 2 * half])
            parts = [other.plus(self._relu(one.plus(other.times(-1))))]
            parts += [rivals.take(numbers[:, -1:])] if count % 2 else []
            rivals = concatenate(parts, 1)
        return self._add(rivals.take(rivals.places[:, 0]), rectified=positive)

    def _fitted(self, layer: Elementwise, sums: Signal, seen: Range, wide: Range) -> Signal:
        def function(x: Floats) -> Floats:
            return layer.function(x[None])

        for low, high in (wide, seen):  # the wider range may leave the function's domain
            span = np.linspace(low.min(), high.max() + 1e-9 * (1 + abs(high.max())), 4097)
            if np.isfinite(values := function(span)).all():
                break
        else:
            raise Beyond(
                f"it is not finite everywhere from {span[0]:.4g} to {span[-1]:.4g}, where the "
                "samples take it, so rectifiers cannot follow it"
            )
        steps = np.abs(np.diff(values))
        closer = np.linspace(span[steps.argmax()], span[steps.argmax() + 1], 4097)
        if np.abs(np.diff(function(closer))).max() > max(steps.max() / 2, 1e-6 * np.ptp(values)):
            raise Beyond(f"it jumps at {closer[2048]:.4g}, and a sum of rectifiers cannot")
        # The tails of an unbounded function must not excuse an error where most values are.
        usual = np.ptp(function(np.linspace(np.median(seen[0]), np.median(seen[1]), 257)))
        hinges = fit_hinges(function, span[0], span[-1], self.share * (usual or np.ptp(values)))
        # Where the function is flattest, no straight line has to cancel.
        middles = np.convolve(np.r_[span[0], hinges.knots, span[-1]], [0.5, 0.5], "valid")
        slopes = hinges.slope + np.r_[0, hinges.bends.cumsum()]
        centre = np.median(seen[0] + seen[1]) / 2
        flat = abs(slopes[0]) < 0.1 * abs(slopes[-1]) or abs(slopes[-1]) < 0.1 * abs(slopes[0])
        lopsided = flat and np.abs(slopes[[0, -1]]).max() > np.abs(slopes).max() / 4
        constant, slope, signs = hinges.outward(
            middles[np.abs(slopes).argmin()] if lopsided else centre
        )
        sums = self._narrow(sums, _NARROW)
        spread = sums.take(sums.places[:, None] + np.zeros(len(signs), np.int64))
        total = sums.times(slope).plus(constant)
        if len(signs):
            reached = np.where(signs > 0, high[:, None] > hinges.knots, low[:, None] < hinges.knots)
            past = self._relu(
                concatenate([spread.plus(-hinges.knots).times(signs)], None), reached.ravel()
            )
            total = total.plus(past.sums(past.places.reshape(reached.shape), hinges.bends))
        return total if layer is self.old.layers[-1] else self._narrow(total, 2)


def _joined(one: Signal, other: Signal) -> Signal:
    width = max(one.weights.shape[1], other.weights.shape[1])
    weights = sparse.vstack([widened(each.weights, width) for each in (one, other)], format="csr")
    return Signal(weights, np.r_[one.bias, other.bias], (weights.shape[0],))


def tidied(graph: Graph) -> Graph:
    """Without the neurons on which no output depends, and with the others in local order.

    Tensors run channel by channel, but the channels of one position hear the same inputs. With
    those next to each other, a tile hears few tiles, and the network routes far more easily.
    """
    kept, layers = np.arange(graph.inputs), []
    for layer, needed in zip(graph.layers, graph.needed(), strict=True):
        if len(rows := np.flatnonzero(needed)):
            weights = layer.weights[rows][:, kept].sorted_indices()
            if layer is not graph.layers[-1] and weights.nnz:
                ends = weights.indices[
                    np.clip([weights.indptr[1:] - 1, weights.indptr[:-1]], 0, weights.nnz - 1)
                ]
                rows, weights = rows[order := np.lexsort(ends)], weights[order]
            taus = None if layer.taus is None else layer.taus[rows]
            layers.append(replace(layer, weights=weights, bias=layer.bias[rows], taus=taus))
            kept = np.r_[kept, layer.span.start + rows]
    return replace(graph, layers=layers)
