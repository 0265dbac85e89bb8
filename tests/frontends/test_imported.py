import warnings
from functools import partial

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

import neurotile as nt
from neurotile.cli import main
from neurotile.errors import ClippingWarning, CompileError, ParameterError
from neurotile.machine import GainCode, NeuronChip, SynapseChip
from support.onnx_models import Model, error, perceptron, runtime


def uniform(*shape, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, shape)


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    path = perceptron([4, 12, 2]).save(tmp_path_factory.mktemp("small"))
    return path, nt.import_onnx(path, samples=uniform(300, 4))


@settings(max_examples=12)
@given(st.lists(st.integers(3, 70), min_size=2, max_size=4), st.integers(0, 99))
def test_any_perceptron_agrees_with_onnxruntime(tmp_path_factory, sizes, seed):
    path = perceptron(sizes, seed).save(tmp_path_factory.mktemp("any"))
    model, x = nt.import_onnx(path, uniform(500, sizes[0])), uniform(200, sizes[0], seed=1)
    assert error(model.predict(x), runtime(path, x)[0]) < 0.02
    assert model.configuration.report.rounding["weights"].worst < 1e-9
    assert model.configuration.report.rounding["thresholds"].worst < 1e-9


def test_a_wide_layer_needs_no_relays_from_the_compiler(tmp_path):
    path, x = perceptron([300, 20, 3]).save(tmp_path), uniform(400, 300)
    model = nt.import_onnx(path, x[:200])
    assert error(model.predict(x[200:]), runtime(path, x[200:])[0]) < 0.02
    assert model.configuration.report.resources["relays"].used == 0


def test_chains_stay_abreast_on_the_tiles(tmp_path):
    """Shuffled chains route too, but on a large layer that takes minutes instead of seconds."""
    model = nt.import_onnx(perceptron([220, 64]).save(tmp_path), uniform(200, 220), tolerance=0.1)
    tiles = np.reshape(model.configuration.symbols.populations["y.partial"], (-1, 16)) // 16
    assert (tiles == tiles[:, :1]).all()


@pytest.mark.parametrize(
    ("sizes", "most"), [([300, 16], 0.02), ([50, 50, 50, 3], 0.035), ([20, 10], 0.015)]
)
def test_the_layout_adds_little_to_the_mismatch_of_the_weights(sizes, most, tmp_path):
    """Offsets under the partial sums or the outputs would more than double the error."""
    path, x = perceptron(sizes).save(tmp_path), np.maximum(uniform(400, sizes[0]), 0)
    model, expected = nt.import_onnx(path, x), runtime(path, x)[0]
    chips = [model.predict(x, device=nt.Device.typical(), seed=seed) for seed in range(8)]
    spread = np.sqrt(np.mean(np.square((chips - expected) / np.ptp(expected, axis=0))))
    assert spread < most


def test_the_rounding_errors_of_inputs_that_move_together_cancel(tmp_path):
    path = perceptron([40, 8]).save(tmp_path)
    x = uniform(2000, 4) @ uniform(4, 40, seed=1)
    model = nt.import_onnx(path, x[:1000], tolerance=0.1)
    assert list(model.network.populations) == ["y", "trim"]
    assert (
        error(model.predict(x[1000:]), runtime(path, x[1000:])[0]) < 0.01
    )  # by themselves, over 3%


def test_an_output_takes_a_pair_of_neurons_only_if_it_can_be_negative(small, tmp_path):
    (m := perceptron([4, 2])).Relu("t0")
    path, x = m.save(tmp_path), uniform(300, 4)
    rectified = nt.import_onnx(path, x)
    assert (rectified.network["y"].size, small[1].network["y"].size) == (2, 4)
    assert error(rectified.predict(x), runtime(path, x)[0]) < 0.02
    with pytest.raises(ParameterError, match="rows of 4"):
        small[1].outputs.from_volts([1, 2])


def test_a_machine_that_is_too_small_gets_a_remedy(small):
    model = nt.import_onnx(small[0], uniform(300, 4), machine=nt.Machine(1, 1))
    with pytest.raises(CompileError, match=r"needs .* neurons.*larger tolerance"):
        model.predict(uniform(1, 4))


def test_a_network_that_is_slow_to_route_is_announced(small, monkeypatch):
    neurons = sum(each.size for each in small[1].network.populations.values())
    monkeypatch.setattr("neurotile.frontends.trained.fitted.SLOW", neurons - 1)
    with pytest.warns(nt.NeurotileWarning, match=f"{neurons} neurons.*minutes.*larger tolerance"):
        nt.import_onnx(small[0], uniform(300, 4))


def test_a_convolutional_network(tmp_path):
    m, x = Model("n", 1, 8, 8), uniform(300, 1, 8, 8)
    maps = m.Conv("x", uniform(4, 1, 3, 3), uniform(4), pads=[1] * 4)
    maps = m.Relu(m.BatchNormalization(maps, *uniform(3, 4), np.full(4, 0.5)))
    m.Gemm(m.Flatten(m.AveragePool(maps, kernel_shape=[2, 2], strides=[2, 2])), uniform(64, 3))
    path = m.save(tmp_path)
    assert error(nt.import_onnx(path, x[:200]).predict(x[200:]), runtime(path, x[200:])[0]) < 0.02


def test_units_of_any_size_and_sign(tmp_path):
    spread, centre = np.array([1e-4, 5e3, 1.0]), np.array([0, 1e5, -40])
    m, x = Model("n", 3), uniform(400, 3) * spread + centre
    hidden = m.Relu(m.Gemm(m.Div(m.Sub("x", centre), spread), uniform(3, 9), uniform(9)))
    m.Gemm(hidden, uniform(9, 2) * [1e3, 1e-3], [-5e4, 0.0])
    path = m.save(tmp_path)
    assert error(nt.import_onnx(path, x[:200]).predict(x[200:]), runtime(path, x[200:])[0]) < 0.02


def test_a_dead_neuron_and_an_input_that_never_moved(tmp_path):
    m, x = Model("n", 3), uniform(200, 3)
    weights = uniform(3, 4) * [1, 1, 1, 0]
    m.MatMul(m.Relu(m.Gemm("x", weights, [0.5, 0.2, -9.0, 0.0])), uniform(4, 1))
    path, x = m.save(tmp_path), x * [1, 1, 0.3]
    assert error(nt.import_onnx(path, x * [1, 1, 0]).predict(x), runtime(path, x)[0]) < 0.02


@pytest.mark.parametrize(
    "chips",
    [
        {"synapse": SynapseChip(gains=GainCode.sum())},
        {"neuron": NeuronChip(slope=0.8, ceiling=2.5), "reference": 0.5},
    ],
)
@pytest.mark.filterwarnings("ignore:.*above the tolerance")  # the sum code is that coarse
def test_other_chips(chips, tmp_path):
    path, x = perceptron([60, 8, 2]).save(tmp_path), uniform(300, 60)
    model = nt.import_onnx(path, x, machine=nt.Machine(5, 4, **chips))
    assert error(model.predict(x), runtime(path, x)[0]) < 0.02


def test_a_tighter_tolerance_buys_accuracy_with_synapses(small):
    x = uniform(300, 4)
    loose, tight = (nt.import_onnx(small[0], x, tolerance=each) for each in (0.2, 0.005))
    expected = runtime(small[0], x)[0]
    assert error(tight.predict(x), expected) < 0.005 < error(loose.predict(x), expected)
    with pytest.warns(nt.NeurotileWarning, match="above the tolerance"):
        nt.import_onnx(small[0], x, tolerance=1e-9)


def test_predictions_come_from_the_configuration_on_the_chosen_chips(small):
    model, x, device = small[1], uniform(5, 4), nt.Device.typical()
    volts = {"x": model.inputs.to_volts(x[0])}
    trace = nt.simulate(model.configuration, volts, 0.005, device=device, seed=3)
    y = model.predict(x, device=device, seed=3)
    np.testing.assert_allclose(model.outputs.to_volts(y[0]), trace["y"][-1], atol=0.01)
    assert not np.allclose(y, model.predict(x, device=device, seed=4), atol=1e-3)


def test_rows_in_and_rows_out(small):
    model, x = small[1], uniform(6, 4)
    assert model.predict(x[:0]).shape == (0, 2)
    np.testing.assert_allclose(model.predict(x[0].tolist()), model.predict(x.reshape(6, 2, 2))[:1])
    np.testing.assert_array_equal(model.classify(x), model.predict(x).argmax(axis=1))
    for bad, words in (
        (x.T, "takes 4 numbers"),
        (x * np.nan, r"x\[0, 0\]"),
        ("a", "only numbers, not 'a'"),
    ):
        with pytest.raises(ParameterError, match=words):
            model.predict(bad)
    with pytest.warns(nt.NeurotileWarning, match="clipped for 6 of 6 rows"):
        model.predict(50 * x)
    with pytest.raises(ParameterError, match="two different rows"):
        nt.import_onnx(small[0], x[[0, 0]])


@pytest.mark.parametrize(
    ("given", "fine"),
    [((3, 2, 4), True), ((24,), True), ((3, 8), True), ((6, 1, 2, 2), False), ((1, 6, 4), True),
     ((2, 4, 3), False), ((8, 3), False), ((3, 4, 2), False)],
)  # fmt: skip
def test_axes_may_be_merged_or_split_but_not_reordered(given, fine, tmp_path):
    (m := Model("n", 3, 2, 4)).MatMul(m.Flatten("x"), uniform(24, 2))
    path, x = m.save(tmp_path), uniform(200, *given)
    model = nt.import_onnx(path, x.reshape(200, -1), tolerance=0.1)
    if fine:
        np.testing.assert_array_equal(model.predict(x), model.predict(x.reshape(200, -1)))
        return
    np.save(tmp_path / "x.npy", x)
    result = CliRunner().invoke(main, ["import", str(path), "--samples", str(tmp_path / "x.npy")])
    messages = [result.stderr]
    for call in (
        model.predict,
        model.classify,
        lambda x: model.predict(x[0]),
        partial(nt.import_onnx, path),
    ):
        with pytest.raises(ParameterError) as caught:
            call(x)
        messages.append(str(caught.value))
    assert all(str(given) in each and "(3, 2, 4)" in each for each in messages)


def test_rare_rows_among_the_samples_set_the_ranges(tmp_path):
    """Eight sensors move together, but for ten rows. One neuron gives their imbalance."""
    m, sign = Model("n", 8), np.repeat([1.0, -1.0], 4)
    m.MatMul(m.Relu(m.Gemm("x", np.c_[np.ones(8), sign] / 8, [0, -0.05])), [[1.0], [5.0]])
    x = 0.5 + uniform(20_000, 1) / 2 + uniform(20_000, 8, seed=1) / 30
    x[7000:7010] = 0.5 + 0.4 * sign
    with warnings.catch_warnings(action="error"):
        model = nt.import_onnx(m.save(tmp_path), x)
        np.testing.assert_allclose(model.predict(x[7000:7010]), 0.5 + 5 * 0.35, atol=0.05)
    assert model.changed_answers is None


def test_a_rare_row_that_only_a_partial_sum_notices(tmp_path):
    (m := Model("n", 120)).MatMul("x", np.ones((120, 1)))
    x = uniform(5000, 120) * np.repeat([0.9, 1], 60)
    x[4321] = np.repeat([0.9, -0.9], 60)  # the sum is 0, but half of it is ten deviations out
    with warnings.catch_warnings(action="error"):
        model = nt.import_onnx(m.save(tmp_path), x)
        assert abs(model.predict(x[4321])) < 1


def test_the_reported_errors_are_those_of_the_routed_machine_on_all_samples(tmp_path):
    path, x = perceptron([6, 20, 4]).save(tmp_path), uniform(3000, 6)
    model, exact = nt.import_onnx(path, x, tolerance=0.2), runtime(path, x)[0]
    got = model.predict(x)
    worst = (np.abs(got - exact) / np.ptp(exact, axis=0)).max()
    changed = np.mean(got.argmax(axis=1) != exact.argmax(axis=1))
    assert model.worst_error == pytest.approx(worst, rel=1e-3)
    assert model.changed_answers == pytest.approx(changed, abs=1e-6)
    assert changed > 0
    assert error(got, exact) * 0.999 < model.error < model.worst_error
    for figure in (f"{model.worst_error:.2%}", f"{changed:.2%}", "samples that clip: none"):
        assert figure in str(model)


def test_every_clipped_row_is_reported(tmp_path, monkeypatch):
    (m := Model("n", 30)).Relu(m.MatMul("x", np.ones((30, 1))))
    path, x = m.save(tmp_path), uniform(3000, 30)
    model = nt.import_onnx(path, x)
    x[1234] = 1  # every input is in its range
    with pytest.warns(ClippingWarning, match=r"1 of 3,000 rows \(1234\)"):
        model.predict(x)
    monkeypatch.setattr("neurotile.frontends.trained.fitter._MOST_FITS", 1)
    monkeypatch.setattr("neurotile.frontends.trained.fitter.working_set", lambda *_: (x[:99], 99))
    with pytest.warns(nt.NeurotileWarning) as caught:
        model = nt.import_onnx(path, x)
    assert 1234 in model.clipped_rows
    assert any(each.category is ClippingWarning for each in caught)
    with pytest.warns(ClippingWarning, match=f"for {len(model.clipped_rows)} of 3,000"):
        model.predict(x)


@pytest.mark.parametrize("suffix", [".npy", ".csv", None])
def test_the_command_writes_a_network_and_its_scaling(small, suffix, tmp_path):
    x, out, table = uniform(300, 4), tmp_path / "net.toml", tmp_path / "scaling.csv"
    np.save(tmp_path / "x.npy", x)
    np.savetxt(tmp_path / "x.csv", x, delimiter=",", header="a,b,c,d", comments="")
    samples = ["--samples", tmp_path / f"x{suffix}"] if suffix else []
    arguments = ["import", small[0], *samples, "--out", out, "--scaling", table]
    result = CliRunner().invoke(main, list(map(str, arguments)))
    assert result.exit_code == 0, result.output
    gain, offset = np.loadtxt(table, delimiter=",", skiprows=1, usecols=(1, 2)).T
    volts = nt.settle(nt.compile(nt.Network.load(out)), {"x": x * gain[:4] + offset[:4]})["y"]
    assert table.read_text().splitlines()[-1].startswith("y[2]-y[3],")
    volts = volts[:, ::2] - volts[:, 1::2]
    assert error((volts - offset[4:]) / gain[4:], runtime(small[0], x)[0]) < 0.02
    assert table.read_text().splitlines()[-1] in out.read_text()
    assert all(each in result.stdout for each in ("worst error", "answers changed", "that clip"))


def test_a_failed_command_keeps_the_old_file(small, tmp_path):
    (out := tmp_path / "net.toml").write_text("old")
    for samples in (np.ones((3, 5)), np.array([{}])):
        np.save(tmp_path / "x.npy", samples)
        arguments = ["import", small[0], "--samples", tmp_path / "x.npy", "--out", out]
        result = CliRunner().invoke(main, list(map(str, arguments)))
        assert result.exit_code == 1
        assert "x.npy" in result.stderr
    assert out.read_text() == "old"


@pytest.mark.parametrize(
    "name",
    ["acc_5x20_matlab", "acasxu_1_1_matlab", "cartpole_pytorch", "classifier_skl2onnx",
     "linear_131_relu_tf2onnx", "vcas_pra01_matlab"],
)  # fmt: skip
def test_public_models_stay_within_two_percent(name, data):
    reference = np.load(data("onnx") / "reference_outputs.npz")
    x = reference[f"{name}.input"]
    model = nt.import_onnx(data("onnx") / f"{name}.onnx", uniform(1000, x[0].size, seed=5))
    assert error(model.predict(x), reference[f"{name}.output"]) < 0.02
