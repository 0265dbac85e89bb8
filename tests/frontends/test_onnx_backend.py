"""ONNX's own backend test cases for single nodes, from the installed package.

Every input but the first becomes a constant. The layers that are read for passes must then give the
case's outputs exactly; what rounding to codes adds is tested with the imported models.
"""

import warnings
from collections import defaultdict
from contextlib import suppress

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases

from neurotile.errors import FileError, ParameterError
from neurotile.frontends.trained.onnx_file import read_onnx

BFLOAT16 = onnx.TensorProto.BFLOAT16


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def outcome(case, path):
    inputs, outputs = case.data_sets[0]
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    for declared, value in zip(model.graph.input[1:], inputs[1:], strict=False):
        if isinstance(value, np.ndarray | np.generic):
            with suppress(ValueError):  # older packages cannot pack an odd number of 4-bit values
                value = numpy_helper.from_array(np.array(value))
        if isinstance(value, onnx.TensorProto):
            model.graph.initializer.append(value)
            model.graph.initializer[-1].name = declared.name
    onnx.save(model, path)
    x = as_array(inputs[0]) if inputs else None
    brain = x is not None and model.graph.input[0].type.tensor_type.elem_type == BFLOAT16
    if brain and x.dtype.kind == "u":  # older packages give the bits
        x = (x.astype(np.uint32) << 16).view(np.float32)
    numeric = isinstance(x, np.ndarray) and x.dtype.kind not in "OSUc"
    try:
        graph = read_onnx(path, x.astype(float) if numeric else None, reuse=True)
    except (FileError, ParameterError) as error:
        # Every case is valid, so none may be called malformed.
        return str(error) if "bug" in str(error) or "malformed" in str(error) else "refused"
    rows, outputs = x.reshape(-1, graph.inputs), list(map(as_array, outputs))
    got = graph.finish(graph.evaluate(rows.T).T).values
    if sum(map(np.size, outputs)) != got.size:
        return f"outputs of shape {got.shape}"
    tables = [np.reshape(each, (len(rows), -1 if len(rows) else 0)) for each in outputs]
    expected = np.hstack(tables).astype(float).reshape(got.shape)
    # The case was computed in its own precision, and its sums may cancel.
    slack = (1e-6 if outputs[0].itemsize > 2 else 1e-2) * np.abs(expected).max(initial=0)
    close = np.allclose(got, expected, case.rtol, case.atol + slack)
    return "passed" if close else f"off by {np.abs(got - expected).max():g}"


def is_small(case):
    """The others repeat these, on a larger input or with an operator spelt out."""
    inputs = [each for each in case.data_sets[0][0][:1] if isinstance(each, np.ndarray)]
    return len(case.model.graph.node) == 1 and all(each.size < 5000 for each in inputs)


def test_no_case_is_wrong_and_none_crashes(tmp_path):
    with warnings.catch_warnings(action="ignore"):  # the package computes them on import
        cases = collect_testcases(None)
    names = defaultdict(list)
    for case in filter(is_small, cases):
        names[outcome(case, tmp_path / "case.onnx")].append(case.name)
    passed, refused = names.pop("passed"), names.pop("refused")
    print(f"onnx {onnx.__version__}: {len(passed)} cases pass and {len(refused)} are refused")
    assert dict(names) == {}
    assert len(passed) >= 600
    assert {"test_softmax_axis_1", "test_gemm_default_vector_bias", "test_maxpool_2d_pads"} <= set(
        passed
    )
    assert {"test_softmax_axis_0", "test_training_dropout", "test_add"} <= set(refused)
