"""Restates RNN, GRU and LSTM nodes as products and gates, one time step after another."""

from functools import partial

import numpy as np
from onnx import TensorProto

from neurotile._checks.arrays import Array
from neurotile.frontends.trained.onnx_nodes import Form, Operands
from neurotile.frontends.trained.refusals import Unsupported

RECURRENT = {"RNN": ["Tanh"], "GRU": ["Sigmoid", "Tanh"], "LSTM": ["Sigmoid", "Tanh", "Tanh"]}
"""The default activations of each."""


def add_steps(form: Form, operands: Operands) -> None:
    """Add nodes that give every result that the recurrent node names."""
    node, add = form.node, form.add
    x, weights, _, _, lengths, _, _, peepholes = (*operands, *[None] * 8)[:8]
    batch_first, direction = form.integer("layout", 0), node.get("direction", b"forward")
    steps = np.shape(x)[batch_first]  # type: ignore[arg-type]
    odd = [name for name in ("clip", "input_forget", "activation_alpha") if node.get(name)]
    odd += ["peepholes"] * (peepholes is not None)
    odd += ["sequence_lens"] * (lengths is not None and bool((lengths != steps).any()))
    if odd:
        raise Unsupported(f"the importer does not read its {odd[0]}; export the layer without")
    series = add("Transpose", form.inputs[0], perm=[1, 0, 2]) if batch_first else form.inputs[0]
    sides = []
    for side in range(len(np.asarray(weights))):
        order = range(steps)[:: -1 if side or direction == b"reverse" else 1]
        sides.append(_one_way(form, series, side, order))
    for number, name in enumerate(node.proto.output):
        if name:
            axis = int(number == 0)
            parts = [add("Unsqueeze", each[number], form.constant([axis])) for each in sides]
            order_of = [[2, 0, 1, 3], [1, 0, 2]][1 - axis] if batch_first else range(3 + axis)
            add("Transpose", add("Concat", *parts, axis=axis), output=name, perm=list(order_of))


def _one_way(form: Form, series: str, side: int, order: range) -> list[str]:
    """The names of all the states in time, of the last, and of the last cell."""
    node, add = form.node, form.add
    _, weights, recurrent, bias, _, first, first_cell = (*form.inputs, *[""] * 7)[:7]
    usual, size = RECURRENT[node.operator], form.integer("hidden_size")
    named = [each.decode() for each in node.get("activations", [])]
    gate, *squashes = (partial(add, each) for each in named[side * len(usual) :] or usual)
    gates = {"RNN": 1, "GRU": 3, "LSTM": 4}[node.operator]

    def pick(name: str, index: int | Array, axis: int = 0) -> str:
        return add("Gather", name, form.constant(index), axis=axis)

    def own(name: str, axis: int = 0) -> str:
        return pick(add("Cast", name, to=TensorProto.DOUBLE), side, axis)

    def part(name: str, start: int, count: int = 1) -> str:
        return pick(name, np.arange(start * size, (start + count) * size), -1)

    def start(name: str) -> str:
        return own(name, form.integer("layout", 0)) if name else form.reals([[0] * size])

    bias = own(bias) if bias else form.reals(np.zeros(2 * gates * size))
    driven = add("MatMul", series, add("Transpose", own(weights)))
    driven = add("Add", driven, part(bias, 0, gates))
    back, back_bias = add("Transpose", own(recurrent)), part(bias, gates, gates)
    late_reset = node.operator != "GRU" or node.get("linear_before_reset")
    early = [part(each, 0, gates if late_reset else 2) for each in (back, back_bias)]
    late = [part(each, 2) for each in (back, back_bias) if not late_reset]

    def echo(state: str, matrix: str, offset: str) -> str:
        return add("Add", add("MatMul", state, matrix), offset)

    state, cell, states = start(first), start(first_cell), {}
    for time in order:
        now, heard = pick(driven, time), echo(state, *early)
        if node.operator == "RNN":
            state = gate(add("Add", now, heard))
        elif node.operator == "GRU":
            both = gate(add("Add", part(now, 0, 2), part(heard, 0, 2)))
            if late_reset:
                heard = add("Mul", part(both, 1), part(heard, 2))
            else:
                heard = echo(add("Mul", part(both, 1), state), *late)
            fresh = squashes[0](add("Add", part(now, 2), heard))
            state = add("Add", fresh, add("Mul", part(both, 0), add("Sub", state, fresh)))
        else:  # input, output, forget, and the new cell
            total = add("Add", now, heard)
            three = gate(part(total, 0, 3))
            fresh = add("Mul", part(three, 0), squashes[0](part(total, 3)))
            cell = add("Add", fresh, add("Mul", part(three, 2), cell))
            state = add("Mul", part(three, 1), squashes[1](cell))
        states[time] = add("Unsqueeze", state, form.constant([0]))
    return [add("Concat", *(states[time] for time in sorted(order)), axis=0), state, cell]
