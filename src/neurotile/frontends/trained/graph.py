"""A feed-forward model in its own units: layers in order, built by symbolic execution."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from neurotile._checks.arrays import Array, Floats, Ints
from neurotile.frontends.trained.layers import Layer, Product, Rounded
from neurotile.frontends.trained.refusals import (
    MAX_WEIGHTS,
    Unsupported,
    check_size,
    check_total,
    check_values,
)
from neurotile.frontends.trained.signals import Signal, widened


class Answer(NamedTuple):
    """What the host makes of the last layer: a row of numbers for each example, and any labels."""

    values: Floats
    labels: Array | None = None


@dataclass(eq=False, kw_only=True)
class Graph:
    """Layers in order. The last one is the output, from which `finish` makes the answer."""

    shapes: dict[str, tuple[int, ...]]
    """Of each input, for one example."""
    default_range: tuple[float, float]
    """The range of inputs to assume when there are no samples."""
    reuse: bool = False
    """Whether weights stay as kernels, for a model in passes."""
    layers: list[Layer] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)
    """What the reader has to warn of."""
    host_nodes: list[str] = field(default_factory=list)
    last_stage: Callable[[Floats], Answer] | None = None

    @classmethod
    def of(
        cls, shapes: Mapping[str, Sequence[int]], low: float, high: float, *, reuse: bool
    ) -> Self:
        """One without layers, whose inputs lie from `low` to `high` unless samples say more."""
        check_size([sum(map(check_size, shapes.values()))])
        whole = {name: tuple(map(int, shape)) for name, shape in shapes.items()}
        return cls(shapes=whole, default_range=(low, high), reuse=reuse)

    @property
    def inputs(self) -> int:
        """How many columns the inputs take."""
        return sum(map(math.prod, self.shapes.values()))

    @property
    def columns(self) -> int:
        """How many there are so far."""
        return int(self.layers[-1].span.stop) if self.layers else self.inputs

    @property
    def input(self) -> Signal:
        """The input, or several side by side."""
        first, *others = self.shapes.values()
        return _columns(0, (self.inputs,) if others else first)

    @property
    def weights(self) -> int:
        """How many the layers have."""
        return sum(layer.weights.nnz for layer in self.layers)

    @property
    def has_classes(self) -> bool:
        """Whether the model may be a classifier: it has several outputs, or a stage on the host."""
        return self.layers[-1].size > 1 or bool(self.host_nodes)

    def finish(self, outputs: Floats) -> Answer:
        """The answer for rows of the last layer."""
        return (self.last_stage or Answer)(outputs)

    def classify(self, outputs: Floats) -> Array:
        """For rows of the last layer: the model's own label, or else the largest output's index."""
        values, labels = self.finish(outputs)
        if labels is not None:
            return labels
        if values.shape[1] == 1:  # a probability, or a score
            return (values[:, 0] > ("Sigmoid" in self.host_nodes) / 2).astype(np.intp)
        return np.asarray(values.argmax(axis=1))

    def add(self, node: str, signal: Signal, kind: type[Layer] = Layer, **fields: Any) -> Signal:
        """Make a layer that hears `signal`, and return the layer's own signal."""
        check_total(self.weights + signal.weights.nnz, MAX_WEIGHTS, "weights")
        weights = widened(signal.weights, self.columns)
        weights.eliminate_zeros()
        weights.sort_indices()
        if not signal.is_finite():
            raise Unsupported("the weights that lead to it are not all finite; train it again")
        layer = kind(node=node, weights=weights, bias=signal.bias, **fields)
        check_values(layer.span.stop - self.inputs, reuse=self.reuse)
        self.layers.append(layer)
        shape = signal.shape if layer.size == len(signal.bias) else (layer.size,)
        return _columns(layer.span.start, shape)

    def weigh(self, node: str, signal: Signal, places: Ints, factors: Array) -> Signal:
        """`signal.sums(places, factors)`, where the factors are a layer's weights."""
        if not self.reuse:
            return signal.sums(places, factors)
        if not np.isfinite(factors).all():
            raise Unsupported("its weights are not all finite; train it again")
        *shape, terms = whole = np.broadcast_shapes(places.shape, factors.shape)
        places, factors = (np.array(each, ndmin=len(whole)) for each in (places, factors))
        # Along an axis both change (groups), or only the weights (rows), or only the places.
        roles = np.where(np.equal(factors.shape, 1), 2, np.equal(places.shape, 1))[:-1]
        order = [*np.argsort(roles, kind="stable"), -1]
        groups = math.prod(np.compress(roles == 0, shape))
        kernel = factors.transpose(order).reshape(groups, -1, terms).astype(np.float64)
        places = places.transpose(order).reshape(groups, -1, terms).swapaxes(1, 2)
        places = places.reshape(groups * terms, -1)
        own = self.add(node, signal, Product, kernel=kernel, places=places)
        numbers = own.places.reshape(np.take(shape, order[:-1]).astype(int))
        return own.take(numbers.transpose(np.argsort(order[:-1])))

    def end(self, signal: Signal) -> None:
        """Make `signal` the output. It needs no layer if it is the last one already."""
        last = self.layers[-1] if self.layers else None
        own = _columns(last.span.start, (last.size,)).weights if last else None
        if (
            own is None
            or own.shape != signal.weights.shape
            or (own != signal.weights).nnz
            or signal.bias.any()
        ):
            self.add("output", signal)

    def evaluate(self, inputs: Floats) -> Floats:
        """The last layer `[neuron, example]`, for inputs `[input, example]`."""
        return self.complete(self.padded(inputs), 0)

    def padded(self, inputs: Floats) -> Floats:
        """An array `[column, example]` that begins with the inputs."""
        return np.pad(np.asarray(inputs, np.float64), ((0, self.columns - self.inputs), (0, 0)))

    def complete(self, columns: Floats, first: int) -> Floats:
        """Fill in the columns of the layers from number `first` on. Give the last layer's."""
        for layer in self.layers[first:]:
            columns[layer.span] = layer.evaluate(columns)
        return columns[self.layers[-1].span].copy()

    def unrounded(self) -> Self:
        """With quantised signals that keep their limits, but have no steps."""
        layers = [
            Layer(node=x.node, weights=x.weights, bias=x.bias) if isinstance(x, Rounded) else x
            for x in self.layers
        ]
        return replace(self, layers=layers)

    def needed(self) -> list[Array]:
        """For each layer, which of its columns the output depends on."""
        heard = np.zeros(self.columns, np.bool_)
        heard[self.layers[-1].span] = True
        for layer in reversed(self.layers):
            own = heard[layer.span]
            rows = own if type(layer) is Layer else np.full(len(layer.bias), own.any())
            heard[layer.weights.indices[np.repeat(rows, np.diff(layer.weights.indptr))]] = True
        return [heard[layer.span] for layer in self.layers]


def _columns(first: int, shape: tuple[int, ...]) -> Signal:
    size = math.prod(shape)
    weights = sparse.eye_array(size, first + size, k=first, format="csr")
    return Signal(weights, np.zeros(size), shape)
