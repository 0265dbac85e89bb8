"""Restates ONNX nodes in the forms that the reference evaluator computes rightly.

It reads some old operators by their newest rules, lacks others, and in some versions misplaces
automatic padding.
"""

import numpy as np
import onnx

from neurotile.frontends.trained.onnx_nodes import FLOATS, Form, Node, Operands
from neurotile.frontends.trained.onnx_ops import WINDOWED, window_of
from neurotile.frontends.trained.onnx_recurrent import RECURRENT, add_steps
from neurotile.frontends.trained.refusals import Malformed, Unsupported

_DOUBLE = onnx.TensorProto.DOUBLE
_BINARY = {"Add", "Sub", "Mul", "Div", "Pow"}
_SOFTMAXES = {"Softmax", "LogSoftmax", "Hardmax"}
_RUN_AT = {
    **dict.fromkeys([*_BINARY, "Neg", "Relu", "Sigmoid", "Concat", "Reshape", "AveragePool"], 7),
    **dict.fromkeys([*_SOFTMAXES, "Gemm", "Squeeze", "Unsqueeze"], 13),
    **dict.fromkeys(["Tanh", "LeakyRelu", "Abs", "Max", "Min", "Sum", "PRelu", "Elu", "Exp"], 8),
    "BatchNormalization": 15,
    **dict.fromkeys(["QuantizeLinear", "DequantizeLinear"], 19),
}
"""The first opset in which the evaluator has each operator, and has it right."""
_LIMITS = {f"int{n}": (-(1 << n - 1), (1 << n - 1) - 1) for n in (2, 4, 8, 16)}
_LIMITS |= {f"uint{n}": (0, (1 << n) - 1) for n in (2, 4, 8, 16)}


def check_inference_mode(node: Node, operands: Operands) -> None:
    """Refuse a node that is set to train. Each opset has its own way of saying so."""
    training = node.opset < 7 and not node.get("is_test")
    if node.operator == "Dropout":
        _, ratio, mode = (*operands, None, None, None)[:3]
        ratio = node.get("ratio", 0.5) if ratio is None else ratio
        training = bool((training or np.any(mode)) and np.any(ratio))
    elif node.operator == "BatchNormalization":
        training = training or node.get("training_mode") or any(node.proto.output[1:])
    else:
        return
    if training:
        raise Unsupported("it is in training mode; export the model in evaluation mode")


def restated(node: Node, operands: Operands, *, on_signal: bool) -> list[Node]:
    """Nodes that mean the same. Signals stay in double precision, in which they are compared."""
    if not operands:
        return [node]
    form, operator, rank = (
        Form(node, _RUN_AT.get(node.operator, 1)),
        node.operator,
        np.asarray(operands[0]).ndim,
    )
    first = form.inputs[0]
    if operator in ("Dropout", "ZipMap"):
        form.add("Identity", first, output=node.output)
    elif operator == "Cast" and on_signal and form.integer("to") in FLOATS:
        form.add("Cast", first, output=node.output, to=_DOUBLE)
    elif operator in RECURRENT and on_signal:
        add_steps(form, operands)
    elif operator == "Split" and on_signal:
        _split(form, operands)
    elif operator in ("QuantizeLinear", "DequantizeLinear") and on_signal:
        _quantise(form, operands)
    elif operator in _SOFTMAXES and node.opset < 13:
        if (axis := form.integer("axis", 1)) in (-1, rank - 1) or rank == 1:
            form.add(operator, first, output=node.output, axis=-1)
        else:  # it spans that axis and all after it
            rows = form.add(operator, form.add("Flatten", first, axis=axis), axis=-1)
            form.add("Reshape", rows, form.add("Shape", first), output=node.output)
    else:
        _amend(form, operands, rank)
        form.add_amended()
    return form.nodes


def _split(form: Form, operands: Operands) -> None:
    axis, start = form.integer("axis", 0), 0
    for name, part in zip(form.node.proto.output, form.node.infer(operands), strict=False):
        if part is None:
            raise Malformed("the sizes of its parts cannot be told")
        places = form.constant(range(start, start := start + part.shape[axis]))
        form.add("Gather", form.inputs[0], places, output=name, axis=axis)


def _quantise(form: Form, operands: Operands) -> None:
    """As arithmetic, with the whole numbers held in floating point."""
    node, (data, scale, zero) = form.node, (*operands, None, None)[:3]
    if data is None or scale is None:
        raise Malformed("it has no scale")
    kind = onnx.helper.tensor_dtype_to_np_dtype(node.get("output_dtype") or onnx.TensorProto.UINT8)
    kind = zero.dtype if zero is not None else kind
    if node.get("block_size") or (node.operator == "QuantizeLinear" and kind.name not in _LIMITS):
        raise Unsupported(
            "it quantises a signal in blocks, or to small floats; quantise the activations to "
            "integers, with one scale for each tensor or channel"
        )

    def aligned(name: str) -> str:
        after = data.ndim - 1 - form.integer("axis", 1) % data.ndim if scale.size > 1 else 0
        shape = [-1, *[1] * after] if scale.size > 1 else []
        return form.add("Reshape", form.add("Cast", name, to=_DOUBLE), form.constant(shape))

    value, factor = form.add("Cast", form.inputs[0], to=_DOUBLE), aligned(form.inputs[1])
    shift = form.reals(0) if zero is None else aligned(form.reals(zero))
    if node.operator == "DequantizeLinear":
        form.add("Mul", form.add("Sub", value, shift), factor, output=node.output)
    else:
        value = form.add("Add", form.add("Round", form.add("Div", value, factor)), shift)
        form.add("Clip", value, *map(form.reals, _LIMITS[kind.name]), output=node.output)


def _amend(form: Form, operands: Operands, rank: int) -> None:
    node, operator, inputs = form.node, form.node.operator, form.inputs
    if operator == "Gemm" and rank > 2 and node.opset < 29:  # invalid, but MATLAB wrote it
        inputs[0] = form.add("Flatten", inputs[0], axis=1)
    elif operator == "BatchNormalization" and node.opset < 9 and np.asarray(operands[-1]).ndim > 1:
        raise Unsupported("it has figures for each position; export the model at opset 9 or later")
    elif operator == "Scaler":
        inputs[0] = form.add("Cast", inputs[0], to=_DOUBLE)
    elif operator in WINDOWED and (node.get("auto_pad") or node.get("ceil_mode")):
        node.infer(operands)  # which checks its attributes
        _pad_explicitly(form, operands)
    elif operator in _BINARY and node.opset < 7 and node.get("axis") is not None:
        # The axis at which the second operand's shape starts.
        missing = rank - form.integer("axis") % max(rank, 1) - np.asarray(operands[-1]).ndim
        if missing > 0:
            inputs[-1] = form.add("Unsqueeze", inputs[-1], form.constant(range(-missing, 0)))
        form.changes["axis"] = None
    elif operator in ("Reshape", "Squeeze", "Unsqueeze") and form.opset > node.opset:
        if node.get(name := "shape" if operator == "Reshape" else "axes") is not None:
            inputs.append(form.constant(node.get(name)))
            form.changes[name] = None
    elif operator == "PRelu" and node.opset < 7 and np.ndim(operands[-1]) == 1 and rank > 2:  # type: ignore[arg-type]
        inputs[-1] = form.add("Unsqueeze", inputs[-1], form.constant(range(2 - rank, 0)))
    elif operator == "Concat" and node.opset < 4:
        form.changes["axis"] = form.integer("axis", 1)


def _pad_explicitly(form: Form, operands: Operands) -> None:
    """`auto_pad` and `ceil_mode` as `pads`."""
    node, (data, *weights) = form.node, (np.asarray(each).shape for each in operands)
    window = window_of(node, data, weights[0][2:] if weights else node.get("kernel_shape"))
    window.positions(data)  # which checks that it fits
    pads, reach = np.transpose(window.pads), np.array(window.reach)
    extra = np.zeros_like(reach)  # by which a last window overhangs the padding
    if node.get("ceil_mode") and not node.get("auto_pad", b"").startswith(b"SAME"):
        extra = -(data[2:] + pads.sum(axis=0) - reach) % window.strides
        extra *= pads[1] + extra < reach  # no window may start in the padding
    if extra.any() and node.get("count_include_pad"):
        # PyTorch and onnxruntime never count the overhang, and ONNX's own evaluator does.
        if (reach > window.kernel).any():  # PyTorch has no such pooling to settle its meaning
            raise Unsupported(
                "runtimes disagree on dilated windows with both ceil_mode and count_include_pad; "
                "export it with explicit pads instead of ceil_mode"
            )
        form.caveat = (
            f"{node} has both ceil_mode and count_include_pad; its last windows are averaged as in "
            "PyTorch and onnxruntime, from which ONNX's reference evaluator differs"
        )
        zeros = form.constant(np.pad(pads, ((0, 0), (2, 0))).ravel())
        form.inputs[0], pads = form.add("Pad", form.inputs[0], zeros), 0 * pads
        form.changes["count_include_pad"] = None
    pads[1] += extra
    form.changes |= {"auto_pad": None, "ceil_mode": None, "pads": pads.ravel().tolist()}
