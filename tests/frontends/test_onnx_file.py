import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neurotile.errors import FileError
from neurotile.frontends.trained.onnx_file import read_onnx
from support.onnx_models import Model, answer, assert_as_runtime, normal, perceptron, runtime


def view(m, x):
    """What PyTorch writes for `x.view(x.size(0), -1)`."""
    batch = m.Unsqueeze(m.Gather(m.Shape(x), m.Constant(value_int=0)), [0])
    return m.Reshape(x, m.Concat(batch, [-1], axis=0))


def residual(m):
    first = m.Relu(m.MatMul("x", normal(6, 6)))
    return m.Sub(m.Relu(m.Add(m.MatMul(first, normal(6, 6).T), first)), "x")


VECTORS = {
    "gemm": lambda m: m.Gemm("x", normal(6, 3), normal(3), alpha=0.5, beta=-2.0),
    "no bias": lambda m: m.Relu(m.Gemm("x", normal(3, 6), transB=1)),
    "weights first": lambda m: m.Transpose(m.Gemm(normal(6, 3), "x", transA=1, transB=1)),
    "vector": lambda m: m.MatMul("x", normal(6)),
    "arithmetic": lambda m: m.Neg(m.Div(m.Mul(normal(6), m.Sub(2.0, "x")), normal(1, 6))),
    "residual": residual,
    "concat": lambda m: m.Concat(m.Relu("x"), "x", axis=1),
    "slice": lambda m: m.Slice(m.Dropout(m.Identity("x")), [5], [0], [1], [-2]),
    "folded": lambda m: m.MatMul("x", m.Transpose(m.Mul(normal(3, 6), 2.0))),
    "scaler": lambda m: m.Scaler("x", offset=normal(6), scale=normal(6) + 1, domain="ai.onnx.ml"),
    "softmax": lambda m: m.Softmax(m.Relu("x")),
    "log softmax": lambda m: m.LogSoftmax("x", axis=1),
    "two classes": lambda m: m.Concat(m.Sub(1.0, p := m.Sigmoid("x")), p, axis=1),
}
IMAGES = {
    "same upper": lambda m: m.Conv("x", normal(3, 2, 2, 3), auto_pad="SAME_UPPER", strides=[2, 1]),
    "same lower": lambda m: m.Conv("x", normal(3, 2, 2, 2), auto_pad="SAME_LOWER"),
    "normalise": lambda m: m.BatchNormalization("x", *normal(3, 2), [0.5, 2.0], epsilon=0.1),
    "global": lambda m: m.Flatten(m.GlobalAveragePool(m.Relu("x"))),
    "mean": lambda m: m.ReduceMean("x", axes=[1, -1], keepdims=0),
    "channels last": lambda m: m.MatMul(m.Transpose("x", perm=[0, 2, 3, 1]), normal(2, 3)),
    "view": lambda m: m.Gemm(view(m, m.Relu("x")), normal(60, 2)),
    "pad": lambda m: m.Pad("x", [0, 0, 1, 0, 0, 0, 2, 1]),
    "one axis": lambda m: m.Conv(m.Reshape("x", [0, 2, -1]), normal(3, 2, 4), strides=[3]),
    "squeeze": lambda m: m.Squeeze(m.Unsqueeze("x", [2]), [2]),
}


@pytest.mark.parametrize("name", [*VECTORS, *IMAGES])
def test_operators_agree_with_onnxruntime(name, tmp_path):
    model = Model("n", 6) if name in VECTORS else Model("n", 2, 5, 6)
    (VECTORS | IMAGES)[name](model)
    assert_as_runtime(model, tmp_path)


def pairs(low, high):
    return st.lists(st.integers(low, high), min_size=2, max_size=2)


@given(pairs(1, 3), pairs(1, 3), pairs(1, 2), pairs(0, 2), pairs(0, 2), st.sampled_from([1, 2, 4]))
def test_any_convolution(tmp_path_factory, kernel, strides, dilations, before, after, group):
    model, weights = Model("n", 4, 6, 7), normal(8, 4 // group, *kernel)
    options = {"strides": strides, "dilations": dilations, "pads": before + after, "group": group}
    model.Conv("x", weights, normal(8), **options)
    assert_as_runtime(model, tmp_path_factory.mktemp("conv"))


@given(pairs(2, 4), pairs(1, 3), pairs(0, 1), st.integers(0, 1), st.integers(0, 1))
def test_any_average_pool(tmp_path_factory, kernel, strides, pads, ceil, count):
    model = Model("n", 2, 6, 7, opset=19)
    options = {"strides": strides, "pads": pads * 2, "ceil_mode": ceil, "count_include_pad": count}
    model.AveragePool("x", kernel_shape=kernel, **options)
    assert_as_runtime(model, tmp_path_factory.mktemp("pool"))


def test_a_batch_size_that_was_fixed_on_export_does_not_matter(tmp_path):
    model = Model(8, 2, 3)
    model.MatMul(model.Reshape("x", [8, 6]), normal(6, 2))
    assert_as_runtime(model, tmp_path, rows=8)


def test_the_label_stage_gives_the_models_own_labels(tmp_path):
    m, x = Model("n", 6), normal(20, 6)
    chances = m.Softmax(m.MatMul("x", normal(6, 3)))
    best = m.ArgMax(chances, axis=1)
    label = m.Reshape(m.ArrayFeatureExtractor([7, 3, 5], best, domain="ai.onnx.ml"), [-1])
    path = m.save(tmp_path, [label, chances])
    labels, values = runtime(path, x)
    np.testing.assert_array_equal(answer(path, x).labels, labels)
    np.testing.assert_allclose(answer(path, x).values, values, atol=1e-5)


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (lambda m: m.Relu("x", domain="org.other", name="culprit"), "org.other.Relu"),
        (lambda m: m.Mul("x", m.MatMul("x", normal(6, 6)), name="culprit"), "multiply two signals"),
        (lambda m: m.MatMul(m.Softmax("x", name="culprit"), normal(6, 2)), "reuse=True"),
        (lambda m: m.Cast("x", to=7, name="culprit"), "whole numbers"),
        (lambda m: m.MatMul("x", normal(5, 2), name="culprit"), "do not fit"),
        (lambda m: m.Reshape("x", [1, 7], name="culprit"), "malformed"),
        (lambda m: m.Relu(m.Mul("x", np.nan), name="culprit"), "finite"),
        (lambda m: m.Pad("x", [0, 0, 0, 0, 0, 1 << 40], name="culprit"), "limit"),
        (lambda m: m.Add("x", "nowhere", name="culprit"), "nowhere"),
    ],
)
def test_refusals_name_the_node(build, words, tmp_path):
    build(model := Model("n", 2, 6))
    with pytest.raises(FileError, match=words) as caught:
        read_onnx(model.save(tmp_path))
    assert "'culprit'" in str(caught.value)
    assert "model.onnx" in str(caught.value)


def test_an_input_of_free_size_is_refused(tmp_path):
    (model := Model("n", "width")).Relu("x")
    with pytest.raises(FileError, match="no fixed size"):
        read_onnx(model.save(tmp_path))


@given(st.integers(0, 10**6), st.integers(0, 255), st.booleans())
def test_a_damaged_file_reads_or_gets_a_file_error(tmp_path_factory, place, byte, cut):
    content = bytearray(perceptron([2, 2, 1]).proto().SerializeToString())
    content[place % len(content)] = byte
    path = tmp_path_factory.mktemp("damaged") / "model.onnx"
    path.write_bytes(content[: place % len(content)] if cut else content)
    try:
        outcome = read_onnx(path).layers
    except FileError as error:
        outcome = "model.onnx" in str(error)
    assert outcome


def test_external_data_is_read_from_the_models_folder_only(tmp_path):
    (folder := tmp_path / "inner").mkdir()
    path, x = folder / "model.onnx", normal(3, 4)
    options = {"save_as_external_data": True, "location": "w.bin", "size_threshold": 0}
    onnx.save(perceptron([4, 3]).proto(), path, **options)
    np.testing.assert_allclose(answer(path, x).values, runtime(path, x)[0], atol=1e-5)

    (folder / "w.bin").rename(tmp_path / "w.bin")
    with pytest.raises(FileError, match="missing"):
        read_onnx(path)
    (folder / "w.bin").symlink_to(tmp_path / "w.bin")
    for location in ("w.bin", "../w.bin", str(tmp_path / "w.bin")):
        model = onnx.load(path, load_external_data=False)
        for tensor in model.graph.initializer:
            tensor.external_data[0].value = location
        path.write_bytes(model.SerializeToString())
        with pytest.raises(FileError, match="outside the model's folder"):
            read_onnx(path)


def test_files_from_real_exporters(data):
    reference = np.load(data("onnx") / "reference_outputs.npz")
    paths = sorted(data("onnx").glob("*.onnx"))
    assert len(paths) >= 9
    for path in paths:
        values = answer(path, reference[f"{path.stem}.input"]).values
        expected = reference[f"{path.stem}.output"].reshape(values.shape)
        np.testing.assert_allclose(values, expected, atol=1e-4, rtol=1e-4, err_msg=path.name)
        assert not read_onnx(path).caveats


@pytest.mark.parametrize("name", ["mlperf_ad01_fp32", "mlperf_kws_float32", "pendulum_keras2onnx"])
def test_more_files_from_real_exporters(name, data):
    graph = read_onnx(path := data("onnx-more") / f"{name}.onnx")
    x = normal(*graph.input.shape)
    values = graph.finish(graph.evaluate(x.reshape(-1, 1)).T).values
    np.testing.assert_allclose(values, runtime(path, x)[0], atol=1e-3, rtol=1e-3)
