"""The linear ONNX operators, which fold into weights, following the operator specification.

An operand is a `Signal` where it depends on the input, and otherwise an array. ONNX has already
found the operands valid, and it gives the result its shape.
"""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from neurotile._checks.arrays import Array
from neurotile.frontends.trained.onnx_nodes import Node, Operands
from neurotile.frontends.trained.refusals import (
    MAX_WEIGHTS,
    Beyond,
    Malformed,
    check_size,
    check_total,
)
from neurotile.frontends.trained.signals import Signal, Weigh, along, concatenate
from neurotile.frontends.trained.windows import Window, convolve, pad, pool

WINDOWED = ("Conv", "AveragePool", "MaxPool")
MOVES = {"Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Gather", "Slice"}
MOVES |= {"Expand", "Tile", "DepthToSpace", "SpaceToDepth"}
"""Operators that only move elements."""
ELEMENTWISE = {
    *("Add", "Sub", "Mul", "Div", "Neg", "Sum", "Pow", "Max", "Min", "Clip", "Abs", "Relu"),
    *("LeakyRelu", "PRelu", "Tanh", "Sigmoid", "HardSigmoid", "HardSwish", "Swish", "Mish"),
    *("Gelu", "Elu", "Selu", "Celu", "Softplus", "Softsign", "Erf", "Exp", "Log", "Sqrt"),
    *("Reciprocal", "Sin", "Cos", "Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh", "Asinh"),
    *("Acosh", "Atanh", "Shrink", "ThresholdedRelu", "Sign", "Floor", "Ceil", "Round"),
    *("Where", "Greater", "GreaterOrEqual", "Less", "LessOrEqual"),
}
"""Operators that work on each element by itself, after broadcasting."""


def check_work(node: Node, operands: Operands, examples: int) -> None:
    """Refuse a window with too many weights, before the reference evaluator unrolls it."""
    if node.operator not in WINDOWED:
        return
    data, *rest = (np.shape(each) for each in operands if each is not None)
    kernel = rest[0][2:] if rest else node.get("kernel_shape")
    if rest and tuple(node.get("kernel_shape", kernel)) != kernel:
        raise Malformed(f"its kernel_shape is not that of its weights, {kernel}")
    positions = window_of(node, data, kernel).positions(data)
    each_position = math.prod(rest[0] if rest else (data[1], *kernel))
    check_total(data[0] * math.prod(positions) * each_position // examples, MAX_WEIGHTS, "weights")
    check_size((*data[:2], *positions, *kernel), 2 * MAX_WEIGHTS)


def _fixed(*operands: Any) -> None:
    if any(isinstance(each, Signal) for each in operands):
        raise Beyond(
            "it needs constants where it has a signal, and synapses cannot multiply two signals"
        )


def _signal(operand: Signal | Array) -> Signal:
    return operand if isinstance(operand, Signal) else Signal.constant(operand)


def _multiply(node: Node, one: Any, other: Any) -> Signal:
    signal, factors = (one, other) if isinstance(one, Signal) else (other, one)
    _fixed(factors)
    return _signal(signal).times(factors)


def _divide(node: Node, one: Signal, other: Array) -> Signal:
    _fixed(other)
    return one.times(1 / other)


def _swapped(operand: Any) -> Any:
    if isinstance(operand, Signal):
        return operand.take(np.swapaxes(operand.places, -1, -2))
    return np.swapaxes(operand, -1, -2)


def _matmul(weigh: Weigh, node: Node, one: Any, other: Any) -> Signal:
    if isinstance(one, Signal):
        _fixed(other)
    left, right = (each.places if isinstance(each, Signal) else each for each in (one, other))
    left = np.atleast_2d(left)[..., None, :]
    right = (right[None] if right.ndim == 1 else np.swapaxes(right, -1, -2))[..., None, :, :]
    return weigh(one, left, right) if isinstance(one, Signal) else weigh(other, right, left)


def _gemm(weigh: Weigh, node: Node, one: Any, other: Any, bias: Any = None) -> Signal:
    one = _swapped(one) if node.get("transA") and len(one.shape) > 1 else one
    other = _swapped(other) if node.get("transB") else other
    if not isinstance(other, Signal):
        one = _signal(one)
    product = _matmul(weigh, node, one, other).times(node.get("alpha", 1.0))
    if bias is None or not node.get("beta", 1.0):
        return product
    return product.plus(_signal(bias).times(node.get("beta", 1.0)))


def window_of(node: Node, shape: Sequence[int], kernel: Any) -> Window:
    """How the kernel of a convolution or a pooling moves over a tensor of `shape`."""
    rank, mode = len(kernel), node.get("auto_pad", b"")
    if mode not in (b"", b"NOTSET", b"VALID", b"SAME_UPPER", b"SAME_LOWER"):
        raise Malformed(f"its auto_pad is {mode!r}")
    pads = node.get("pads", [0] * 2 * rank) if mode != b"VALID" else [0] * 2 * rank
    steps = node.get("strides", [1] * rank), node.get("dilations", [1] * rank)
    window = Window(kernel, *steps, list(zip(pads[:rank], pads[rank:], strict=False)))
    if mode.startswith(b"SAME"):
        return window.same(shape[2:], extra_first=mode == b"SAME_LOWER")
    return window


def _by_channel(data: Signal, values: Array) -> Array:
    return values.reshape((-1,) + (1,) * (len(data.shape) - 2))


def _conv(weigh: Weigh, node: Node, data: Any, weights: Array, bias: Any = None) -> Signal:
    _fixed(weights, bias)
    window = window_of(node, data.shape, weights.shape[2:])
    result = convolve(data, weights, window, node.get("group", 1), weigh)
    return result if bias is None else result.plus(_by_channel(result, bias))


def _average_pool(node: Node, data: Signal) -> Signal:
    window = window_of(node, data.shape, node.get("kernel_shape"))
    if node.get("count_include_pad"):
        data, window = pad(data, window.pads), window._replace(pads=[(0, 0)] * len(window.pads))
    return pool(data, window, mean=True)


def _mean(data: Signal, axes: Sequence[int]) -> Signal:
    terms = along(data, axes)
    return data.sums(terms, np.array(1 / terms.shape[-1]))


def reduced_axes(node: Node, data: Signal, axes: Array | None) -> Sequence[int]:
    """Those along which a reduction works."""
    _fixed(axes)
    every = () if node.get("noop_with_empty_axes") else range(len(data.shape))
    return node.axes(axes) or every


def _sum(node: Node, *parts: Signal | Array) -> Signal:
    return reduce(Signal.plus, map(_signal, parts))


def _reduce_mean(node: Node, data: Signal, axes: Array | None = None) -> Signal:
    return _mean(data, reduced_axes(node, data, axes))


def _reduce_sum(node: Node, data: Signal, axes: Array | None = None) -> Signal:
    return data.sums(along(data, reduced_axes(node, data, axes)), np.ones(1))


def _normalise(node: Node, data: Signal, *figures: Array) -> Signal:
    _fixed(*figures)
    scale, shift, mean, variance = (_by_channel(data, each) for each in figures)
    return data.plus(-mean).times(scale / np.sqrt(variance + node.get("epsilon", 1e-5))).plus(shift)


def _pad(node: Node, data: Signal, pads: Any = None, value: Any = None, axes: Any = None) -> Signal:
    _fixed(pads, value, axes)
    pads = [int(each) for each in (node.get("pads") if pads is None else pads)]
    value = node.get("value", 0) if value is None else value
    if node.get("mode", b"constant") != b"constant" or np.any(value) or min(pads, default=0) < 0:
        raise Beyond("the importer folds only padding with zeros into weights")
    widths = [(0, 0)] * len(data.shape)
    for at, axis in enumerate(node.axes(axes) or range(len(widths))):
        widths[axis] = pads[at], pads[at + len(pads) // 2]
    return pad(data, widths)


WEIGHTED: dict[str, Callable[..., Signal]] = {"Gemm": _gemm, "MatMul": _matmul, "Conv": _conv}
"""Those that have a kernel. They take the function that applies it first."""
LINEAR: dict[str, Callable[..., Signal]] = {
    "Sum": _sum,
    "Add": lambda node, one, other: _signal(one).plus(other),
    "Sub": lambda node, one, other: _signal(one).plus(_signal(other).times(-1)),
    "Mul": _multiply,
    "Div": _divide,
    "Neg": lambda node, data: data.times(-1),
    "AveragePool": _average_pool,
    "GlobalAveragePool": lambda node, data: _mean(data, range(2, len(data.shape))),
    "ReduceMean": _reduce_mean,
    "ReduceSum": _reduce_sum,
    "BatchNormalization": _normalise,
    "Scaler": lambda node, data: data.plus(-np.array(node.get("offset", 0.0))).times(
        node.get("scale", 1.0)
    ),
    "Pad": _pad,
    "Concat": lambda node, *parts: concatenate(list(map(_signal, parts)), node.get("axis")),
    "Cast": lambda node, data: data,
}
