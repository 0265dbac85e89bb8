"""The ONNX operators that are straight between corners, which rectifiers give exactly.

Each takes the graph that gets its layer, and operands as in `onnx_ops`.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from neurotile._checks.arrays import Array, Floats, Ints
from neurotile.frontends.trained.graph import Graph
from neurotile.frontends.trained.layers import Clipped, Largest, Leaky
from neurotile.frontends.trained.onnx_nodes import Node
from neurotile.frontends.trained.onnx_ops import reduced_axes, window_of
from neurotile.frontends.trained.refusals import Beyond, Malformed
from neurotile.frontends.trained.signals import Signal, along, concatenate
from neurotile.frontends.trained.windows import patches

_NO_LIMIT = 1e30  # exporters write the largest float for a limit that is absent


def _each(data: Signal, values: Any) -> Floats:
    """A constant for each element."""
    if isinstance(values, Signal):
        raise Beyond("a signal sets its slope or its limits, but on the machine those are fixed")
    try:
        return np.broadcast_to(values, data.shape).astype(np.float64).ravel()
    except ValueError:
        raise Malformed(f"the shapes {data.shape} and {np.shape(values)} do not fit") from None


def _leaky(graph: Graph, node: Node, data: Signal, slopes: ArrayLike) -> Signal:
    return graph.add(node.name, data, Leaky, slopes=_each(data, slopes))


def _clip(graph: Graph, node: Node, data: Signal, low: Any = None, high: Any = None) -> Signal:
    low = _each(data, node.get("min", -np.inf) if low is None else low)
    high = _each(data, node.get("max", np.inf) if high is None else high)
    low = np.where(low < -_NO_LIMIT, -np.inf, np.minimum(low, high))
    high = np.where(high > _NO_LIMIT, np.inf, high)
    incidental = node.kind == "QuantizeLinear"
    return graph.add(node.name, data, Clipped, low=low, high=high, incidental=incidental)


def _hard_sigmoid(graph: Graph, node: Node, data: Signal) -> Signal:
    return _clip(graph, node, data.times(node.get("alpha", 0.2)).plus(node.get("beta", 0.5)), 0, 1)


def _largest(graph: Graph, node: Node, data: Signal, places: Ints) -> Signal:
    """The largest along the last axis of `places`, or for the operators of minima the least."""
    sign, rows = -1 if "Min" in node.operator else 1, places.reshape(-1, places.shape[-1])
    largest = graph.add(node.name, data.times(sign), Largest, places=rows).times(sign)
    return largest.take(np.arange(len(rows)).reshape(places.shape[:-1]))


def _extreme(graph: Graph, node: Node, *operands: Signal | Array) -> Signal:
    zeros = np.zeros(np.broadcast_shapes(*(each.shape for each in operands)))
    signals = [each.plus(zeros) for each in operands if isinstance(each, Signal)]
    data, *others = signals
    if others:
        places = np.add.outer(data.places, zeros.size * np.arange(len(signals)))
        data = _largest(graph, node, concatenate(signals, None), places)
    if not (limits := [each for each in operands if not isinstance(each, Signal)]):
        return data
    if node.operator == "Max":
        return _clip(graph, node, data, low=reduce(np.maximum, limits))
    return _clip(graph, node, data, high=reduce(np.minimum, limits))


def _max_pool(graph: Graph, node: Node, data: Signal) -> Signal:
    places = patches(data, window_of(node, data.shape, node.get("kernel_shape")))
    inside = places.max(axis=-1, keepdims=True)
    if (inside < 0).any():
        raise Malformed("one of its windows holds only padding")
    return _largest(graph, node, data, np.where(places < 0, inside, places))


def _over(graph: Graph, node: Node, data: Signal, axes: Sequence[int]) -> Signal:
    return _largest(graph, node, data, along(data, axes))


def _reduce(graph: Graph, node: Node, data: Signal, axes: Array | None = None) -> Signal:
    return _over(graph, node, data, reduced_axes(node, data, axes))


BENDS: dict[str, Callable[..., Signal]] = {
    "LeakyRelu": lambda graph, node, data: _leaky(graph, node, data, node.get("alpha", 0.01)),
    "PRelu": _leaky,
    "Abs": lambda graph, node, data: _leaky(graph, node, data, -1),
    "Clip": _clip,
    "HardSigmoid": _hard_sigmoid,
    "Max": _extreme,
    "Min": _extreme,
    "MaxPool": _max_pool,
    "GlobalMaxPool": lambda graph, node, data: _over(graph, node, data, range(2, len(data.shape))),
    "ReduceMax": _reduce,
    "ReduceMin": _reduce,
}
