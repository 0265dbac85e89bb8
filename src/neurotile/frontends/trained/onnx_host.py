"""Nodes that the host runs with ONNX's reference evaluator, on many examples at a time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from neurotile._checks.arrays import Array, Floats, Ints
from neurotile.frontends.trained.graph import Answer
from neurotile.frontends.trained.onnx_nodes import Node
from neurotile.frontends.trained.onnx_ops import ELEMENTWISE
from neurotile.frontends.trained.refusals import blaming

_QUICK = {"Erf": special.erf, "Sigmoid": special.expit}  # the evaluator loops over elements
_ALONG_AXIS = {"Softmax", "LogSoftmax", "LayerNormalization"}


class Call(NamedTuple):
    """A node that depends on the input, as one example meets it."""

    node: Node
    operands: list[str | Array | None]  # the name of one that depends on the input, or a constant
    places: Ints | None = None  # for a node that only moves elements: where each comes from

    @property
    def names(self) -> list[str]:
        """Of the operands that depend on the input."""
        return [each for each in self.operands if isinstance(each, str)]


@dataclass(frozen=True)
class Nodes:
    """Calls in order, which start from some tensors of the given shapes and types."""

    path: str
    shapes: dict[str, tuple[int, ...]]
    types: dict[str, str]
    calls: list[Call]

    def __call__(self, sums: Floats) -> Floats:
        """The last result `[element, example]`, for the first tensors one after another."""
        result = self.run(sums.T)[self.calls[-1].node.output]
        return result.reshape(len(result), -1).T.astype(np.float64)

    @property
    def has_gradient(self) -> bool:
        """Whether it is one of the single nodes that `back` knows."""
        call = self.calls[-1]
        if call.node.operator == "MatMul":
            return len(self.shapes) == 2 and min(map(len, self.shapes.values())) > 1
        if call.node.operator == "LayerNormalization":
            return call.names == call.operands[:1]
        return len(self.shapes) == 1 and call.node.operator in ("Softmax", *ELEMENTWISE)

    def back(self, sums: Floats, gradient: Floats) -> Floats:
        """The gradient by the sums, given that by the result."""
        (call,), values = self.calls, self.run(sums.T)
        change = gradient.T.reshape(values[call.node.output].shape)
        if call.node.operator == "MatMul":
            left, right = (_ranked(values[name], change.ndim) for name in call.names)
            parts = (change @ right.swapaxes(-1, -2), left), (left.swapaxes(-1, -2) @ change, right)
            return np.hstack([_summed(*each) for each in parts]).T
        if call.node.operator == "LayerNormalization":
            change = change * (scale := np.asarray(call.operands[1]))
            call = call._replace(
                operands=[call.operands[0], scale**0, 0 * scale][: len(call.operands)]
            )
        # These have symmetric Jacobians, so a difference along the gradient is the answer.
        data = _ranked(values[name := call.names[0]], change.ndim)
        step = 1e-3 * (data.std() + 1e-9) / (np.abs(change).max() + 1e-30)
        up, down = (_run(call, {name: data + sign * step * change}) for sign in (1, -1))
        return _summed((up - down) / (2 * step), values[name]).T

    def run(self, rows: Floats) -> dict[str, Array]:
        """Every tensor `[example, ...]`, for rows that hold the first ones side by side."""
        ends = np.cumsum([math.prod(shape) for shape in self.shapes.values()])[:-1]
        parts = zip(self.shapes.values(), np.split(rows, ends, axis=1), strict=True)
        return self._from([part.reshape(-1, *shape) for shape, part in parts])

    def _from(self, tensors: Sequence[Array] | Array) -> dict[str, Array]:
        values = {}
        for name, tensor in zip(self.shapes, tensors, strict=True):
            whole = np.dtype(kind := self.types.get(name, "float64")).kind != "f"
            values[name] = np.rint(tensor).astype(kind) if whole else tensor
        for call in self.calls:
            with blaming(self.path, call.node):
                values[call.node.output] = _run(call, values)
        return values


@dataclass(frozen=True)
class Formula(Nodes):
    """Elementwise calls, whose constants are single numbers."""

    def __call__(self, sums: Floats) -> Floats:
        """The last result, for the first tensors as `[tensor, ...]`."""
        return self._from(sums)[self.calls[-1].node.output].astype(np.float64, copy=False)


@dataclass(frozen=True)
class HostStage:
    """The final softmax, sigmoid or label nodes."""

    nodes: Nodes
    outputs: list[str]

    def __call__(self, rows: Floats) -> Answer:
        given = rows if len(rows) else np.zeros((1, rows.shape[1]))
        values = self.nodes.run(given)
        tables = [values[name].reshape(len(given), -1)[: len(rows)] for name in self.outputs]
        tables = [each.astype(str) if each.dtype.kind == "O" else each for each in tables]
        numbers = [each for each in tables if each.dtype.kind == "f"]
        others = [each for each in tables if each.dtype.kind != "f"]
        if not others:
            return Answer(np.hstack(numbers))
        labels = others[0][:, 0] if others[0].shape[1] == 1 else others[0]
        return Answer(np.hstack(numbers or others), labels)


def _ranked(tensor: Array, rank: int) -> Array:
    """With axes of length 1 after that of the examples."""
    return np.expand_dims(tensor, tuple(range(1, 1 + rank - tensor.ndim)))


def _summed(gradient: Array, operand: Array) -> Floats:
    """`[example, element]` for an operand that was broadcast."""
    axes = np.flatnonzero(np.not_equal(gradient.shape, _ranked(operand, gradient.ndim).shape))
    return np.asarray(gradient.sum(axis=tuple(axes)).reshape(len(operand), -1))


def _run(call: Call, values: dict[str, Array]) -> Array:
    """A call's results `[example, ...]`."""
    node, first = call.node, values[call.names[0]]
    if call.places is not None:
        return first.reshape(len(first), -1)[:, call.places]
    if node.operator in _QUICK:
        return np.asarray(_QUICK[node.operator](first))
    if node.operator == "Gelu" and node.get("approximate") != b"tanh":
        return np.asarray(first * special.ndtr(first))
    ranks = [values[x].ndim - 1 if isinstance(x, str) else np.ndim(x) for x in call.operands]  # type: ignore[arg-type]
    if (
        node.operator in ELEMENTWISE
        or (node.operator == "MatMul" and min(ranks) > 1)
        or (node.operator in _ALONG_AXIS and node.get("axis", -1) < 0)
    ):  # the examples can be one more axis
        stacked = [
            _ranked(values[x], 1 + max(ranks)) if isinstance(x, str) else x for x in call.operands
        ]
        return np.asarray(node.evaluate(stacked)[0])
    examples = (
        [values[each][row, ...] if isinstance(each, str) else each for each in call.operands]
        for row in range(len(first))
    )
    return np.stack([node.evaluate(operands)[0] for operands in examples])
