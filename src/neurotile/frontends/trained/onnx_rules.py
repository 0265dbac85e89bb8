"""What a trial asks of a node: whether it may run, where, and what it is to give."""

from collections.abc import Sequence

import numpy as np
import onnx

from neurotile._checks.arrays import Array
from neurotile.frontends.trained.onnx_batch import MIXING, Batch
from neurotile.frontends.trained.onnx_bends import BENDS
from neurotile.frontends.trained.onnx_nodes import (
    FLOATS,
    Node,
    Operands,
    Tensor,
    check_runnable,
    size,
)
from neurotile.frontends.trained.onnx_ops import ELEMENTWISE, LINEAR, MOVES, WEIGHTED
from neurotile.frontends.trained.onnx_recurrent import RECURRENT
from neurotile.frontends.trained.refusals import (
    MAX_WEIGHTS,
    Beyond,
    Unsupported,
    check_size,
)

FINAL = {"Softmax", "LogSoftmax", "Sigmoid", "ArgMax", "ZipMap"}
"""Operators that may start the last stage, which runs on the host."""
_AFTER_FINAL = {*MOVES, *FINAL, "Add", "Sub", "Mul", "Div", "Neg", "Cast", "Concat", "Dropout"}
_AFTER_FINAL |= {"ArrayFeatureExtractor", "QuantizeLinear", "DequantizeLinear"}
_INTEGER = ("QLinear", "ConvInteger", "MatMulInteger", "DynamicQuantize")
KNOWN = {*_AFTER_FINAL, *LINEAR, *WEIGHTED, *BENDS, *RECURRENT, "Relu", "Split"}
OF_SHAPE = {"Shape", "Size"}


def before_last_stage(nodes: Sequence[Node]) -> set[str]:
    """The tensors that lead to a node which the last stage does not take."""
    early: set[str] = set()
    for node in reversed(nodes):
        late = node.operator in _AFTER_FINAL and early.isdisjoint(node.proto.output)
        if not late and node.operator not in OF_SHAPE:
            early.update(filter(None, node.proto.input))
    return early


def check_operator(node: Node) -> None:
    """Refuse a node on a signal that cannot be imported in any form."""
    check_runnable(node)
    if node.operator.startswith(_INTEGER):
        raise Unsupported(
            "the importer reads quantised models only as QuantizeLinear and DequantizeLinear "
            "around ordinary nodes; quantise the model statically, in the QDQ format"
        )


def expected_of(node: Node, operands: Operands, examples: int) -> Tensor:
    """The result of a node on a signal, if it is of a workable size."""
    expected = node.infer(operands)[0]
    if node.operator == "ArrayFeatureExtractor" and all(each is not None for each in operands):
        table, indices = map(np.asarray, operands)  # ONNX's inference leaves the shape open
        expected = Tensor((*(table.shape[:-1] or (1,)), indices.size), table.dtype)
    elif node.operator == "Scaler":  # and this one
        expected = Tensor(np.asarray(operands[0]).shape, np.dtype(np.float64))
    if expected is None:
        raise Unsupported(
            "the size of its result cannot be told beforehand; export the model with fixed "
            "shapes, at a later opset"
        )
    if not size([expected]):
        raise Unsupported("its result is empty; remove it from the model")
    check_size(expected.shape, MAX_WEIGHTS)
    if examples == 1 or size([expected]) % examples == 0:
        check_size([size([expected]) // examples])
    return expected


def shares(
    node: Node, operands: list[Array | Batch | None], place: int, lead: Batch
) -> list[Array | Batch | None]:
    """The operands, with each constant that is broadcast against the batch cut to one example."""
    axis, broadcast = lead.axis, range(0)
    if node.operator in ELEMENTWISE or (node.operator == "MatMul" and axis < -2):
        broadcast = range(len(operands))
    elif node.operator == "Concat":
        if lead.axis and node.get("axis") in (axis, axis + lead.values.ndim):
            raise Unsupported(MIXING)
        broadcast = range(len(operands))
    elif node.operator == "Gemm":
        axis, broadcast = (place - 2, range(2, 3)) if place < 2 else (axis, range(0))
    return [
        lead.share_of(each, axis) if k in broadcast and isinstance(each, np.ndarray) else each
        for k, each in enumerate(operands)
    ]


def check_arithmetic(node: Node, operands: list[Array | Batch | None]) -> None:
    """Refuse a node for the machine whose result would not be that of real numbers."""
    dtype = next(each.values.dtype for each in operands if isinstance(each, Batch))
    if node.operator in MOVES:
        raise Beyond("a signal chooses its elements or its shape")
    if node.operator == "Cast":
        if (to := node.get("to")) in FLOATS:
            return
        node.infer([x.values if isinstance(x, Batch) else x for x in operands])  # which checks `to`
        target = onnx.helper.tensor_dtype_to_np_dtype(to)
        if target.kind not in "biu" or not np.can_cast(dtype, target):
            kinds = {"b": "true or false", "i": "whole numbers", "u": "whole numbers", "O": "text"}
            raise Beyond(
                f"it turns a signal into {kinds.get(target.kind, 'coarse numbers')} ({target}), "
                "and neurons cannot round"
            )
    elif dtype.kind != "f" and node.operator not in ("Concat", "Pad", "Relu", "MaxPool"):
        exact = node.operator in ("Add", "Sub", "Mul", "Neg", "MatMul")
        if not (exact and dtype in (np.int32, np.int64)):
            raise Beyond(
                f"it computes in {dtype}, whose results round or wrap around, and the machine's "
                "do not"
            )
