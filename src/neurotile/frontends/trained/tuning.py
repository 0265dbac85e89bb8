"""Trains a graph's real weights with Adam, each example or batch on freshly drawn chips."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import sparse

from neurotile._checks.arrays import Array, Floats
from neurotile._display.progress import Report
from neurotile.errors import ParameterError
from neurotile.frontends.trained.flawed import Backward, Chance, FlawedChains, FlawedKernel, Sample
from neurotile.frontends.trained.goals import Goal
from neurotile.frontends.trained.graph import Graph
from neurotile.frontends.trained.layers import Computed, Layer, Product
from neurotile.frontends.trained.layout import Layout
from neurotile.frontends.trained.passes.plan import Plan, products

_BATCH, _BATCH_VALUES = 128, 1 << 21  # rows, and the most values of all the layers for them
_UPDATES, _WORK = 4000, 2e11  # by default: fewer if so many multiply-adds come first
_WARM_UP = 0.05  # of the updates
_RATE = 0.04  # of a fair step, at 10% mismatch
_GENTLEST = 0.2  # of that rate, on chips without flaws

_Backward = Callable[[Array], list[Array]]


class Unrolled:
    """The plain layers of a layout, in their chains."""

    def __init__(self, layout: Layout, rows: Floats) -> None:
        self.graph = graph = layout.graph
        graph.complete(columns := graph.padded(rows.T), 0)
        sample, self._layers = Sample(layout.scaling, columns, graph.inputs), []
        for layer, (name, groups) in zip(graph.layers, layout.layers.items(), strict=True):
            alike = defaultdict(list)
            for group in groups:
                alike[len(group.rows), len(group.chains.stages)].append(group)
            passes = layout.passes[name]
            self._layers.append([FlawedChains(layer, x, passes, sample) for x in alike.values()])
        self.parts = [each for own in self._layers for each in own]
        self.work = sum(each.values[0].size for each in self.parts) + 20 * graph.columns

    def forward(self, rows: Floats, chance: Chance) -> tuple[Array, _Backward]:
        """The outputs, and the way from their gradient to those of every part's `values`."""
        columns, tape = self.graph.padded(rows.T).astype(np.float32), []
        for layer, parts in zip(self.graph.layers, self._layers, strict=True):
            for part in parts:
                sums, back = part.forward(columns, chance)
                columns[own := layer.span.start + part.rows] = layer.respond(sums)
                tape.append((layer, own, sums, back))

        def backward(gradient: Array) -> list[Array]:
            total, found = np.zeros_like(columns), list[Array]()
            total[self.graph.layers[-1].span] = gradient
            for layer, own, sums, back in reversed(tape):
                earlier, found[:0] = back(layer.back(sums, total[own]))
                if earlier is not None:
                    total += earlier
            return found

        return columns[layer.span], backward

    def learnt(self) -> Graph:
        """With the weights as they are now."""
        layers: list[Layer] = []
        for layer, parts in zip(self.graph.layers, self._layers, strict=True):
            weights, bias = sparse.csr_array(layer.weights.shape), layer.bias.copy()
            for part in parts:
                values, places, bias[part.rows] = part.learnt()
                weights += sparse.csr_array((values, places), weights.shape)
            layers.append(replace(layer, weights=weights, bias=bias))
        return replace(self.graph, layers=layers)


class InPasses:
    """The kernels of a model in passes. What the host computes stays as it is."""

    def __init__(self, graph: Graph, plan: Plan, rows: Floats) -> None:
        for layer in graph.layers[graph.layers.index(products(graph)[0]) :]:
            if isinstance(layer, Computed) and not layer.has_gradient:
                raise ParameterError(
                    f"finetune has no gradient through node {layer.node!r}; leave out the labels "
                    "and the device, and give it the chips' driver or calibration"
                )
        graph.complete(columns := graph.padded(rows.T), 0)
        self.graph, self._numbers = graph, dict(zip(products(graph), plan.kernels, strict=True))
        first = {number: layer for layer, number in reversed(self._numbers.items())}
        lines = plan.frame.shape[2]
        self.parts = [FlawedKernel(x, x.sums(columns), lines) for _, x in sorted(first.items())]
        self.work = (
            sum(x.operations + 20 * x.places.size for x in self._numbers) + 50 * graph.columns
        )

    def forward(self, rows: Floats, chance: Chance) -> tuple[Array, _Backward]:
        """As for `Unrolled`."""
        columns, tape = self.graph.padded(rows.T), list[tuple[Layer, Floats, Backward | None]]()
        for layer in self.graph.layers:
            sums, back = layer.sums(columns), None
            if isinstance(layer, Product):
                part = self.parts[self._numbers[layer]]
                columns[layer.span], back = part.forward(layer, sums, chance)
            else:
                columns[layer.span] = layer.respond(sums)
            if back or tape:
                tape.append((layer, sums, back))

        def backward(gradient: Array) -> list[Array]:
            total, found = np.zeros_like(columns), [0 * each.values[0] for each in self.parts]
            total[self.graph.layers[-1].span] = gradient
            for layer, sums, back in reversed(tape):
                if back and isinstance(layer, Product):
                    by_sum, (own,) = back(total[layer.span])
                    found[self._numbers[layer]] += own
                else:
                    by_sum = layer.back(sums, total[layer.span])
                total[: layer.span.start] += layer.weights.T @ by_sum
            return found

        return columns[layer.span], backward

    def learnt(self) -> Graph:
        """As for `Unrolled`."""
        layers = [
            replace(x, kernel=self.parts[self._numbers[x]].values[0])
            if isinstance(x, Product)
            else x
            for x in self.graph.layers
        ]
        return replace(self.graph, layers=layers)


def descend(
    model: Unrolled | InPasses,
    rows: Floats,
    goal: Goal,
    chance: Chance,
    updates: int | None,
    rng: np.random.Generator,
    report: Report,
) -> Graph:
    """The graph after training. Steps warm up and fall as a cosine, and grow with the flaws."""
    batch = int(np.clip(_BATCH_VALUES // model.graph.columns, 16, _BATCH))
    updates = updates or int(np.clip(_WORK / (batch * model.work), 100, _UPDATES))
    rate = _RATE * np.clip(np.hypot(chance.gain, chance.slope) / 0.16, _GENTLEST, 1)
    values = [each for part in model.parts for each in part.values]
    steps = [
        x.astype(y.dtype)
        for part in model.parts
        for x, y in zip(part.steps, part.values, strict=True)
    ]
    means, squares = ([np.zeros_like(each) for each in values] for _ in range(2))
    for k in range(updates):
        chosen, done = rng.integers(len(rows), size=batch), (k + 0.5) / updates
        outputs, backward = model.forward(rows[chosen], chance)
        size = float(rate * min(done / _WARM_UP, np.cos(np.pi / 2 * done) ** 2))
        size *= (1 - 0.999 ** (k + 1)) ** 0.5 / (1 - 0.9 ** (k + 1))
        gradients = backward(goal(outputs, chosen))
        for value, step, mean, square, gradient in zip(
            values, steps, means, squares, gradients, strict=True
        ):
            scaled = gradient * step
            mean += 0.1 * (scaled - mean)
            square += 0.001 * (scaled * scaled - square)
            value -= size * step * mean / (np.sqrt(square) + 1e-10)
        report((k + 1) / updates)
    return model.learnt()
