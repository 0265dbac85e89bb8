"""Small ONNX models, written node by node."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from neurotile.frontends.trained.onnx_file import read_onnx


class Model:
    """`m.Relu(m.Gemm("x", w, b, transB=1))`: an operand is a tensor's name or a constant."""

    def __init__(self, *shape, opset=17, dtype=np.float32):
        self.shape, self.opset, self.nodes, self.constants = shape, opset, [], []
        self.type = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))

    def __getattr__(self, kind):
        def add(*operands, name=None, **attributes):
            output = f"t{len(self.nodes)}"
            inputs = [each if isinstance(each, str) else self._constant(each) for each in operands]
            name = f"{kind.lower()}_{len(self.nodes)}" if name is None else name
            self.nodes.append(helper.make_node(kind, inputs, [output], name, **attributes))
            return output

        return add

    def _constant(self, values):
        array = np.asarray(values)
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def proto(self, outputs=None):
        x = helper.make_tensor_value_info("x", self.type, self.shape)
        names = outputs or [self.nodes[-1].output[0]]
        ends = [helper.make_empty_tensor_value_info(name) for name in names]
        graph = helper.make_graph(self.nodes, "test", [x], ends, self.constants)
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("ai.onnx.ml", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=8)

    def save(self, folder, outputs=None):
        onnx.save(self.proto(outputs), path := folder / "model.onnx")
        return path


def perceptron(sizes, seed=0):
    """A random rectifier network with a linear last layer."""
    rng, model, signal = np.random.default_rng(seed), Model("batch", sizes[0]), "x"
    for k in range(1, len(sizes)):
        weights = rng.normal(size=(sizes[k], sizes[k - 1])) * np.sqrt(2 / sizes[k - 1])
        signal = model.Gemm(signal, weights, rng.normal(size=sizes[k]) / 3, transB=1)
        if k < len(sizes) - 1:
            signal = model.Relu(signal)
    return model


def every_kind(reuse):
    """A classifier of three inputs with each kind of layer. It gives `label` and `chances`."""
    m, mixing = Model("n", 3, opset=20), [[1.0, -0.5, 0.25], [0.5, 1.0, -1.0], [-0.25, 0.5, 1.0]]
    h = m.MatMul("x", mixing)
    h = m.LayerNormalization(h, [1.0, 2.0, 0.5]) if reuse else h
    h = m.DequantizeLinear(m.QuantizeLinear(m.LeakyRelu(h), 0.02, np.uint8(9)), 0.02, np.uint8(9))
    h = m.Max(m.Tanh(h), m.Sub(m.Relu("x"), 1.0))
    m.Softmax(m.MatMul(h, [[2.0, -1.0], [-1.0, 1.5], [0.5, 0.25]]))
    m.nodes[-1].output[0] = chances = "chances"
    m.Gather(np.array(["no", "yes"], object), m.ArgMax(chances, axis=1, keepdims=0))
    m.nodes[-1].output[0] = "label"
    return m


def session(path):
    """onnxruntime, on one thread."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    # Its fusions may quantise a signal.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(path, options)


def runtime(path, x):
    """Every output of onnxruntime."""
    loaded = session(path)
    x = x.astype(np.float32) if x.dtype.kind == "f" else x
    return loaded.run(None, {loaded.get_inputs()[0].name: x})


def error(got, expected):
    """The worst output's RMS error, as a share of its range."""
    expected = expected.reshape(got.shape)
    return (np.sqrt(np.square(got - expected).mean(axis=0)) / np.ptp(expected, axis=0)).max()


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape)


def answer(path, x):
    graph = read_onnx(path)
    return graph.finish(graph.evaluate(x.reshape(len(x), -1).T).T)


def assert_as_runtime(model, folder, rows=4):
    path, x = model.save(folder), normal(rows, *model.shape[1:])
    expected = runtime(path, x)[0].reshape(rows, -1)
    assert expected.std() > 0
    np.testing.assert_allclose(answer(path, x).values, expected, rtol=1e-4, atol=1e-4)
