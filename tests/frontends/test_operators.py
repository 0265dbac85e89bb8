"""Corners, curves, quantised signals and recurrent layers, beside onnxruntime."""

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import neurotile as nt
from neurotile.errors import FileError, ParameterError
from neurotile.frontends.trained.onnx_file import read_onnx
from neurotile.frontends.trained.unroll import unroll
from support.onnx_models import Model, error, normal, runtime, session

C = {"name": "culprit"}


def exact(graph, x):
    return graph.finish(graph.evaluate(x.reshape(len(x), -1).T).T).values


def between_layers(build, opset=20):
    m = Model("n", 5, opset=opset)
    m.Gemm(build(m, m.Gemm("x", normal(5, 6) / 2, normal(6))), normal(6, 3))
    return m


CORNERS = {
    "leaky": lambda m, h: m.LeakyRelu(h, alpha=0.2),
    "prelu": lambda m, h: m.PRelu(h, normal(6)),
    "abs": lambda m, h: m.Abs(h),
    "clip": lambda m, h: m.Clip(h, -0.5, 1.0),
    "clip above": lambda m, h: m.Clip(m.Relu(h), "", 1.0),
    "clip, reversed": lambda m, h: m.Add(m.Clip(h, 1.0, -1.0), h),
    "hard sigmoid": lambda m, h: m.HardSigmoid(h, alpha=0.4),
    "max": lambda m, h: m.Max(h, m.MatMul("x", normal(5, 1)), m.Neg(h), normal(6)),
    "min": lambda m, h: m.Min(0.3, h, m.MatMul(h, normal(6, 6))),
    "least": lambda m, h: m.Sub(h, m.ReduceMin(h, [1])),
    "sum": lambda m, h: m.Sum(h, m.Abs(h), m.ReduceSum(h, [1])),
}
SINGLE = ["Tanh", "Sigmoid", "Gelu", "Elu", "Selu", "HardSwish", "Softplus", "Mish", "Sin"]
CURVES = {
    **{name: lambda m, h, name=name: getattr(m, name)(h) for name in SINGLE},
    "silu": lambda m, h: m.Mul(h, m.Sigmoid(h)),
    "gelu, spelt out": lambda m, h: m.Mul(m.Mul(h, m.Add(m.Erf(m.Div(h, 2**0.5)), 1.0)), 0.5),
    "swish, spelt out": lambda m, h: m.Mul(h, m.Clip(m.Add(h, 3.0), 0.0, 6.0)),
    "where": lambda m, h: m.Where(m.Greater(h, 0.0), h, m.Sub(m.Exp(h), 1.0)),
    "root": lambda m, h: m.Sqrt(m.Add(m.Mul(h, h), 0.5)),
}


@pytest.mark.parametrize("name", CORNERS)
def test_corners_are_exact_far_beyond_the_samples(name, tmp_path):
    path, x = between_layers(CORNERS[name]).save(tmp_path), 30 * normal(50, 5)
    plain = unroll(path, read_onnx(path), normal(40, 5), 0.01)
    np.testing.assert_allclose(exact(plain, x), runtime(path, x)[0], atol=2e-3, rtol=1e-4)


@pytest.mark.parametrize("name", CURVES)
def test_curves_are_within_the_tolerance(name, tmp_path):
    path, x = between_layers(CURVES[name]).save(tmp_path), normal(300, 5)
    graph, expected = read_onnx(path), runtime(path, x)[0]
    np.testing.assert_allclose(exact(graph, x), expected, atol=1e-4)
    assert error(exact(unroll(path, graph, normal(400, 5), 0.01), x), expected) < 0.005


@pytest.mark.parametrize("name", ["prelu", "clip", "Tanh", "silu"])
def test_on_the_routed_machine_the_reported_error_is_true(name, tmp_path):
    path, x = between_layers((CORNERS | CURVES)[name]).save(tmp_path), normal(300, 5)
    model = nt.import_onnx(path, x)
    assert error(model.predict(x), runtime(path, x)[0]) * 0.999 < model.error < 0.01


def test_a_tighter_tolerance_buys_rectifiers(tmp_path):
    path, x = between_layers(CURVES["Tanh"]).save(tmp_path), normal(300, 5)
    loose, tight = (unroll(path, read_onnx(path), x, each) for each in (0.05, 0.001))
    assert tight.columns > 2 * loose.columns
    assert error(exact(tight, x), runtime(path, x)[0]) < 0.001


pairs = st.lists(st.integers(1, 3), min_size=2, max_size=2)


@settings(max_examples=20)
@given(pairs, pairs, st.lists(st.integers(0, 1), min_size=4, max_size=4), st.integers(0, 1))
def test_any_max_pool(tmp_path_factory, kernel, strides, pads, ceil):
    m, x = Model("n", 2, 6, 7), normal(5, 2, 6, 7)
    m.MaxPool("x", kernel_shape=np.add(kernel, 1), strides=strides, pads=pads, ceil_mode=ceil)
    path = m.save(tmp_path_factory.mktemp("pool"))
    plain = unroll(path, read_onnx(path), x.reshape(5, -1), 0.01)
    np.testing.assert_allclose(exact(plain, x), runtime(path, x)[0].reshape(5, -1), atol=1e-5)


@pytest.mark.parametrize("large", [False, True])
def test_a_convolutional_network_with_pooling_and_a_skip(large, tmp_path, monkeypatch):
    monkeypatch.setattr("neurotile.frontends.trained.column._LARGE", 0 if large else 10**6)
    m, x = Model("n", 1, 6, 6), normal(200, 1, 6, 6)
    maps = m.MaxPool(m.Relu(m.Conv("x", normal(2, 1, 3, 3))), kernel_shape=[2, 2], strides=[2, 2])
    maps = m.Add(maps, m.LeakyRelu(m.Conv(maps, normal(2, 2, 1, 1))))
    m.Gemm(m.Flatten(m.GlobalMaxPool(maps)), normal(2, 3))
    model = nt.import_onnx(path := m.save(tmp_path), x)
    assert error(model.predict(x), runtime(path, x)[0]) < 0.01
    assert (model.configuration.machine.columns == 1) == large


@pytest.mark.parametrize("reuse", [False, True])
@pytest.mark.parametrize("kind", [np.int8, np.uint8])
def test_a_quantised_model_saturates_as_its_integers_do(kind, reuse, tmp_path):
    def quantised(m, h):
        scale, zero = np.linspace(0.004, 0.02, 6), np.full(6, 100).astype(kind)
        return m.DequantizeLinear(m.QuantizeLinear(h, scale, zero), scale, zero)

    path, x = between_layers(quantised).save(tmp_path), normal(300, 5)
    expected = runtime(path, x)[0]
    assert error(exact(read_onnx(path), x), expected) < 1e-4
    assert error(nt.import_onnx(path, x, reuse=reuse).predict(x), expected) < 0.01


@pytest.mark.parametrize(
    ("kind", "gates", "options"),
    [
        ("RNN", 1, {"direction": "reverse", "activations": ["Relu"]}),
        ("GRU", 3, {}),
        ("GRU", 3, {"linear_before_reset": 1, "direction": "bidirectional"}),
        ("LSTM", 4, {"direction": "bidirectional"}),
    ],
)
def test_recurrent_layers(kind, gates, options, tmp_path):
    m, x, sides = Model("n", 4, 3), normal(6, 4, 3), 1 + (options.get("direction", "")[:1] == "b")
    weights = normal(sides, 2 * gates, 3), normal(sides, 2 * gates, 2), normal(sides, 4 * gates)
    states = getattr(m, kind)(m.Transpose("x", perm=[1, 0, 2]), *weights, hidden_size=2, **options)
    m.nodes[-1].output.append("last")
    ends = [m.Transpose(states, perm=[2, 0, 1, 3]), m.Transpose("last", perm=[1, 0, 2])]
    path = m.save(tmp_path, ends)
    expected = np.hstack([each.reshape(6, -1) for each in runtime(path, x)])
    np.testing.assert_allclose(exact(read_onnx(path, reuse=True), x), expected, atol=1e-5)


@pytest.mark.parametrize("batch", ["n", 1])
def test_a_sequence_with_time_on_its_first_axis(batch, tmp_path):
    (m := Model(4, batch, 3)).GRU("x", normal(1, 6, 3), normal(1, 6, 2), hidden_size=2)
    path, x = m.save(tmp_path), normal(4, 1, 3)
    got = exact(read_onnx(path, reuse=True), x[None])
    np.testing.assert_allclose(got.ravel(), runtime(path, x)[0].ravel(), atol=1e-5)


def test_attention_with_a_mask_and_an_embedding(tmp_path):
    m, x = Model("n", 4, dtype=np.int64), np.random.default_rng(0).integers(9, size=(200, 4))
    tokens = m.MatMul(m.Gather(normal(9, 3), "x"), normal(3, 3) / 2)
    scores = m.MatMul(tokens, m.Transpose(tokens, perm=[0, 2, 1]))
    weights = m.Softmax(m.Add(scores, np.triu(np.full((4, 4), -np.inf), 1)))
    m.MatMul(m.MatMul(weights, tokens), normal(3, 2))
    model = nt.import_onnx(path := m.save(tmp_path), x, reuse=True, machine=nt.Machine(1, 1))
    assert error(model.predict(x), runtime(path, x)[0]) < 0.01


def test_a_row_for_which_the_model_has_no_value_is_named(tmp_path):
    (m := Model("n", 2)).MatMul(m.Sqrt("x"), normal(2, 2), **C)
    model = nt.import_onnx(
        m.save(tmp_path), normal(99, 2) ** 2, reuse=True, machine=nt.Machine(1, 1)
    )
    with pytest.raises(ParameterError, match=r"row 1 .*'culprit'"):
        model.predict([[1, 1], [1, -1]])


@pytest.mark.parametrize("batch", ["n", 3])
def test_several_inputs(batch, tmp_path):
    m, given = Model(batch, 2, 2), {"x": normal(90, 2, 2), "z": 50 * normal(90, 3)}
    m.Relu(m.Add(m.MatMul(m.Flatten("x"), normal(4, 2)), m.MatMul("z", normal(3, 2) / 50)))
    proto = m.proto()
    proto.graph.input.append(onnx.helper.make_tensor_value_info("z", m.type, [batch, 3]))
    onnx.save(proto, path := tmp_path / "two.onnx")
    model, first = nt.import_onnx(path, given), {k: v[:3].astype("f") for k, v in given.items()}
    y = model.predict(given)
    np.testing.assert_allclose(y[:3], session(path).run(None, first)[0], atol=0.02 * y.max())
    for same in (tuple(given.values()), np.c_[given["x"].reshape(90, -1), given["z"]]):
        np.testing.assert_array_equal(model.predict(same), y)
    for bad, words in (
        ({"x": given["x"]}, r"inputs are \['x', 'z'\]"),
        (given | {"z": given["z"][1:]}, "as many"),
        (given["x"], "dictionary"),
    ):
        with pytest.raises(ParameterError, match=words):
            model.predict(bad)


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (lambda m, h: m.Mul(h, m.MatMul(h, normal(6, 6)), **C), "multiply two signals"),
        (lambda m, h: m.LayerNormalization(h, normal(6), **C), "no weighted sum"),
        (lambda m, h: m.Softmax(h, **C), "no weighted sum"),
        (lambda m, h: m.Floor(h, **C), "jumps"),
        (lambda m, h: m.Slice(m.Pad(h, [0, 1, 0, 0], mode="edge", **C), [0], [6], [1]), "zeros"),
    ],
)
def test_the_remedy_of_a_refusal_works(build, words, tmp_path):
    path, x = between_layers(build).save(tmp_path), normal(300, 5)
    with pytest.raises(FileError, match=f"'culprit'.*{words}.*reuse=True"):
        nt.import_onnx(path, x)
    model = nt.import_onnx(path, x, reuse=True, machine=nt.Machine(1, 1), tolerance=0.03)
    assert error(model.predict(x), runtime(path, x)[0]) < 0.03


def test_passes_are_no_remedy_where_they_would_fail_too(tmp_path):
    m = between_layers(lambda m, h: m.RandomNormalLike(m.Softmax(h), **C))
    with pytest.raises(FileError, match=r"'culprit'.*without its noise$"):
        read_onnx(m.save(tmp_path))
