"""Calibration and finetuning of imported models, and `learn.train` on their networks."""

import numpy as np
import pytest
from scipy.special import softmax

import neurotile as nt
from neurotile import learn
from neurotile.errors import ParameterError
from neurotile.frontends.trained.flawed import Chance
from neurotile.frontends.trained.tuning import InPasses, Unrolled
from neurotile.sim.device import Faults
from support.onnx_models import Model, error, normal, perceptron, runtime

pytestmark = pytest.mark.filterwarnings("ignore::neurotile.errors.ClippingWarning")
ROUGH = nt.Device(nt.Mismatch.level(0.1))


@pytest.fixture(scope="module")
def chips():
    device = ROUGH + Faults(dead_neurons=0.05)
    with nt.connect(nt.Machine(3, 2), device=device, seed=4) as driver:
        return {"device": device, "seed": 4}, nt.calibrate(driver)


@pytest.mark.parametrize("reuse", [False, True])
@pytest.mark.parametrize("sizes", [[4, 10, 2], [70, 3]])
def test_calibration_undoes_the_mismatch(sizes, reuse, chips, tmp_path):
    (which, measured), path, x = chips, perceptron(sizes).save(tmp_path), normal(300, sizes[0])
    model, expected = (
        nt.import_onnx(path, x, calibration=measured, reuse=reuse),
        runtime(path, x)[0],
    )
    assert error(model.predict(x, **which), expected) < min(model.error + 0.005, 0.015)
    assert error(model.predict(x, device=ROUGH, seed=5), expected) > 0.02
    with pytest.raises(ParameterError, match="would lose that"):
        model.finetune(x, device=ROUGH)
    with pytest.raises(ParameterError, match="calibration is of"):
        nt.import_onnx(path, x, calibration=measured, machine=nt.Machine(1, 1))


@pytest.mark.parametrize("reuse", [False, True])
def test_in_the_loop_on_one_set_of_chips(reuse, tmp_path):
    path, x, machine = perceptron([3, 4, 1]).save(tmp_path), normal(200, 3), nt.Machine(2, 1)
    model, expected = nt.import_onnx(path, x, machine=machine, reuse=reuse), runtime(path, x)[0]
    with nt.connect(machine, device=ROUGH, seed=2) as driver:
        before = error(model.predict(x, driver=driver), expected)
        tuned = model.finetune(x, driver=driver)
        assert driver.configuration == tuned.configuration
        assert error(tuned.predict(x, driver=driver), expected) < min(0.01, before / 3)


@pytest.fixture(scope="module")
def fragile(tmp_path_factory):
    """A classifier of three clusters, whose weights have large parts that cancel."""
    labels, centres = np.arange(900) % 3, normal(3, 50)
    x = np.tile(centres[labels] + normal(900, 50), 2)
    m, cancelling = Model("n", 100), 16 * normal(50, 3)
    m.MatMul("x", np.vstack([centres.T + cancelling, -cancelling]) / 20)
    return m.save(tmp_path_factory.mktemp("fragile")), x, labels


@pytest.mark.parametrize(
    ("options", "labelled"),
    [
        ({"machine": nt.Machine(3, 2)}, True),
        ({"machine": nt.Machine(3, 2)}, False),
        ({"machine": nt.Machine(1, 1), "reuse": True}, True),
    ],
)
def test_finetuning_for_a_devices_statistics(options, labelled, fragile):
    path, x, labels = fragile
    model = nt.import_onnx(path, x[:300], tolerance=0.05, **options)
    tuned = model.finetune(x[:600], labels[:600] if labelled else None, device=ROUGH, updates=600)

    def right(model):
        chips = (model.classify(x[600:], device=ROUGH, seed=seed) for seed in range(4))
        return np.mean([each == labels[600:] for each in chips])

    assert right(model) < 0.9 < 0.98 < right(tuned)
    assert tuned.configuration.machine == options["machine"]
    assert "finetuned" in str(tuned) and "finetuned" not in str(model)  # noqa: PT018


def test_without_a_machine_long_chains_give_way_to_wide_tiles(fragile):
    path, x, labels = fragile
    model = nt.import_onnx(path, x[:300], tolerance=0.05)
    for device, chained in ((nt.Device.typical(), True), (ROUGH, False)):
        tuned = model.finetune(x[:300], labels[:300], device=device, updates=5)
        assert ("y.partial" in tuned.network.populations) == chained


def test_labels_may_be_the_models_own_or_values(tmp_path):
    m, x = Model("n", 2), normal(400, 2)
    best = m.ArgMax(m.Softmax(m.MatMul("x", [[1.0, -1.0], [0.5, -0.3]])), axis=1)
    m.Reshape(m.ArrayFeatureExtractor([7, 3], best, domain="ai.onnx.ml"), [-1])
    model, labels = nt.import_onnx(m.save(tmp_path), x), np.where(x[:, 0] > x[:, 1] / 3, 7, 3)
    assert np.mean(model.classify(x) == labels) < 0.85
    assert np.mean(model.finetune(x, labels, updates=1000).classify(x) == labels) > 0.95
    for bad, words in (
        (labels - 3, r"labels\[\d+\] is [04].*7, 3|7 and 3"),
        (labels[1:], "400 rows"),
    ):
        with pytest.raises(ParameterError, match=words):
            model.finetune(x, bad)
    with pytest.raises(ParameterError, match="nothing to learn"):
        model.finetune(x)

    (m := Model("n", 2)).MatMul("x", [[1.0], [0.5]])
    tuned = nt.import_onnx(m.save(tmp_path), x).finetune(x, x @ [0.8, 0.7], updates=400)
    assert error(tuned.predict(x), x @ [[0.8], [0.7]]) < 0.01


def attention(m):
    tokens = m.Reshape(m.Tanh(m.MatMul("x", normal(100, 6) / 9)), [-1, 3, 2])
    weights = m.Softmax(m.MatMul(tokens, m.Transpose(tokens, perm=[0, 2, 1])))
    mixed = m.LayerNormalization(m.Flatten(m.MatMul(weights, tokens)), normal(6), normal(6))
    gated = m.Reshape(m.Mul(mixed, m.LeakyRelu(m.MatMul(mixed, normal(6, 6)))), [-1, 1, 6])
    m.Flatten(m.MaxPool(m.Conv(gated, normal(2, 1, 3), pads=[1, 1]), kernel_shape=[2]))


@pytest.mark.parametrize("reuse", [False, True])
def test_gradients_match_finite_differences_on_the_same_chips(reuse, tmp_path):
    m, x = Model("n", 100), normal(64, 100)
    attention(m) if reuse else m.MatMul(m.Abs(m.MatMul("x", normal(100, 3))), normal(3, 2))
    model = nt.import_onnx(m.save(tmp_path), x, reuse=reuse, machine=nt.Machine(1, 1), tolerance=1)
    student = InPasses(model._graph, model._form, x) if reuse else Unrolled(model._form, x)

    def forward():
        return student.forward(x, Chance(ROUGH, nt.Machine(1, 1), np.random.default_rng(0)))

    outputs, backward = forward()
    weights, step = softmax(normal(*outputs.shape)), 1e-5 if reuse else 1e-3
    values = [each for part in student.parts for each in part.values]
    for value, gradient in zip(values, backward(weights), strict=True):
        direction = gradient / np.abs(gradient).max() * (value != 0)
        sides = []
        for move in (1, -2, 1):
            value += move * step * direction
            sides.append((forward()[0] * weights).sum())
        slope = (sides[0] - sides[1]) / (2 * step)
        assert slope == pytest.approx((gradient * direction).sum(), rel=0.02)


def test_the_errors_that_training_meets_are_those_of_the_chips(tmp_path):
    path, x = perceptron([200, 8]).save(tmp_path), normal(200, 200)
    model = nt.import_onnx(path, x, tolerance=0.1)
    chance, exact = Chance(ROUGH, nt.Machine(1, 1), np.random.default_rng(0)), model.predict(x)
    met = Unrolled(model._form, x).forward(x, chance)[0].T - exact
    real = [model.predict(x, device=ROUGH, seed=seed) - exact for seed in range(12)]
    assert np.std(met) == pytest.approx(np.std(real), rel=0.2)


@pytest.mark.parametrize("saved", [False, True])
def test_train_refuses_what_it_would_get_wrong(saved, tmp_path):
    model = nt.import_onnx(perceptron([3, 2]).save(tmp_path), x := normal(50, 3))
    model.network.save(tmp_path / "net.toml")
    network = nt.Network.load(tmp_path / "net.toml") if saved else model.network
    examples = learn.Examples({"x": model.inputs.to_volts(x)}, model.classify(x))
    with pytest.raises(ParameterError, match=r"'trim'.*finetune"):
        learn.train(network, examples)
    with pytest.raises(ParameterError, match=r"pair.*finetune"):
        learn.train(network, examples, output="y")


def test_labels_of_0_and_1_are_the_classes_of_a_single_logit(tmp_path):
    model, x = Model("batch", 2), normal(200, 2)
    model.MatMul("x", [[3.0], [-2.0]])
    labels = 1.0 * (x @ [3, -2] > 0)
    tuned = nt.import_onnx(model.save(tmp_path), x).finetune(x, labels, updates=1500)
    assert np.mean(tuned.classify(x) == labels) > 0.97
    assert tuned.predict(x).std() > 0.95 * np.std(x @ [3, -2])  # fitting the values shrinks it
