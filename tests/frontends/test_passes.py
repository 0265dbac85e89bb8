"""Models that run in passes, on machines that are far too small for them."""

import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import neurotile as nt
from neurotile.errors import ClippingWarning, FileError, ParameterError
from neurotile.machine import Curve, GainCode, NeuronChip, SynapseChip
from neurotile.sim.device import Faults
from support.onnx_models import Model, error, normal, perceptron, runtime

TINY = nt.Machine(1, 1, neuron=NeuronChip(neurons=4), synapse=SynapseChip(lines=4))


def in_passes(path, x, rows=1, columns=1, **options):
    return nt.import_onnx(path, x, machine=nt.Machine(rows, columns), reuse=True, **options)


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    path, x = perceptron([70, 12, 3]).save(tmp_path_factory.mktemp("wide")), normal(200, 70)
    return path, x, in_passes(path, x)


@settings(max_examples=6)
@given(st.lists(st.integers(2, 90), min_size=2, max_size=3), st.integers(1, 3), st.integers(1, 2))
def test_any_perceptron_on_any_machine(tmp_path_factory, sizes, rows, columns):
    path, x = perceptron(sizes).save(tmp_path_factory.mktemp("any")), normal(300, sizes[0])
    model = in_passes(path, x[:200], rows, columns)
    assert error(model.predict(x[200:]), runtime(path, x[200:])[0]) < 0.015


@pytest.mark.parametrize("group", [1, 2, 4])
def test_a_kernel_stays_in_place_while_the_window_moves(group, tmp_path):
    m, x = Model("n", 4, 7, 6), normal(60, 4, 7, 6)
    m.Conv("x", normal(4, 4 // group, 3, 2), normal(4), pads=[1, 0, 0, 1], group=group)
    model = in_passes(path := m.save(tmp_path), x, 1, 2)
    assert error(model.predict(x), runtime(path, x)[0]) < 0.01
    assert (model.workload().passes, model.workload().tiles_rewritten) == (1, 0)


def test_the_workload_is_what_a_driver_is_asked_to_do(wide, monkeypatch):
    _, x, model = wide
    with nt.connect(model.configuration.machine) as driver:
        measure, shapes, held = driver.measure, [], []

        def counting(*arguments, **options):
            (readings,) = (found := measure(*arguments, **options)).values()
            shapes.append(readings.shape)
            held.append(driver.configuration)
            return found

        monkeypatch.setattr(driver, "measure", counting)
        y = model.predict(x[:5], driver=driver)
    np.testing.assert_allclose(y, model.predict(x[:5]), atol=0.01)
    work, passes = model.workload(5), list(model.configurations())
    assert list(dict.fromkeys(held)) == passes
    assert work.passes == work.tiles_rewritten == len(passes) > 3
    assert work.settlings == sum(rows for rows, _ in shapes)
    assert work.adc_conversions == np.prod(shapes, axis=1).sum()
    assert len({each.settings().crosspoints.tobytes() for each in passes}) == 1


def test_the_analog_share_counts_the_models_own_arithmetic(wide):
    products, biases, rectifiers = 70 * 12 + 12 * 3, 12 + 3, 12
    assert wide[2].analog_share == pytest.approx(products / (products + biases + rectifiers))
    assert f"{wide[2].analog_share:.1%}" in str(wide[2])


@pytest.mark.parametrize("reuse", [False, True])
@pytest.mark.parametrize("options", [{"backend": "emulator", "board": "ulx3s"}, {"backend": "rtl"}])
def test_other_back_ends(options, reuse, tmp_path):
    path, x = perceptron([2, 2, 1] if reuse else [2, 1]).save(tmp_path), normal(100, 2)
    model = nt.import_onnx(path, x, machine=TINY, reuse=reuse, tolerance=0.05)
    with nt.connect(TINY, **options) as driver:
        y = model.predict(x[:3], driver=driver)
    np.testing.assert_allclose(y, model.predict(x[:3]), atol=0.02)
    assert np.ptp(y) > 0.1


def test_rows_far_outside_the_samples_are_shrunk_and_not_clipped(wide):
    path, x, model = wide
    aligned = np.sign(np.random.default_rng(0).normal(size=(12, 70)))  # with the first weights
    for rows in (40 * x[:50], 2 * aligned):
        with warnings.catch_warnings(action="error"):
            assert error(model.predict(rows), runtime(path, rows)[0]) < 0.01
    assert model.predict(x[:0]).shape == (0, 3)


def test_offsets_cancel_and_dead_neurons_are_reported(wide):
    _, x, model = wide
    shifted = model.predict(x, device=nt.Device(nt.Mismatch(offset=0.1)))
    assert error(shifted, model.predict(x)) < 0.003
    with pytest.warns(ClippingWarning, match="dead.*calibration"):
        model.predict(x, device=nt.Device(Faults(dead_neurons=0.3)))


@pytest.mark.parametrize(
    "chips",
    [
        {"synapse": SynapseChip(gains=GainCode.sum())},
        {"neuron": NeuronChip(slope=0.8, ceiling=2.5), "reference": 0.5},
        {"synapse": SynapseChip(curve=Curve([0, 2, 4], [0, 1, 1.4]))},
        {"neuron": NeuronChip(curve=Curve([0, 1.5, 2.5, 5], [0, 1.2, 1.7, 2]))},
    ],
)
def test_other_chips(chips, wide):
    path, x, _ = wide
    model = nt.import_onnx(path, x, machine=nt.Machine(2, 2, **chips), reuse=True, tolerance=0.02)
    assert error(model.predict(x), runtime(path, x)[0]) < 0.02


def test_what_passes_do_not_have_is_refused(wide, tmp_path):
    _, x, model = wide
    with pytest.raises(ParameterError, match="no single network"):
        _ = model.network
    with (
        nt.connect(TINY) as driver,
        pytest.raises(ParameterError, match=r"machine=driver\.machine"),
    ):
        model.predict(x, driver=driver)
    (m := Model("n", 70)).Relu("x")
    with pytest.raises(FileError, match="without reuse"):
        in_passes(m.save(tmp_path), x)


def test_the_bill_counts_the_conversions_and_the_reloading(tmp_path):
    path, x = perceptron([2, 2, 1]).save(tmp_path), normal(100, 2)
    model = nt.import_onnx(path, x, machine=TINY, reuse=True, tolerance=0.05)
    bill, work, passes = nt.cost(model, x[:20]), model.workload(20), list(model.configurations())
    assert bill.parts["ADC"].energy == pytest.approx(work.adc_conversions * 4096 * 100e-15)
    loads = [nt.cost(new, {"lines": 0}, 1e-3, after=passes[k - 1]) for k, new in enumerate(passes)]
    assert bill.loading == pytest.approx(sum(each.loading for each in loads))
    assert bill.duration == pytest.approx(bill.loading + 1e-3 * work.settlings)
    with pytest.raises(ParameterError, match="no duration"):
        nt.cost(model, x, 0.5)


def test_the_convolutional_network_of_the_nir_paper(data):
    from neurotile.frontends.trained.nir_file import read_nir

    path, x = data("nir") / "cnn_sinabs.nir", np.maximum(normal(24, 2 * 34 * 34) - 1, 0) * 100
    model, expected = (
        nt.import_nir(path, x, reuse=True, tolerance=0.05),
        read_nir(path).evaluate(x.T).T,
    )
    assert np.sqrt(np.square(model.predict(x) - expected).mean()) < 0.02 * np.ptp(expected)


def test_the_model_zoos_mnist(data):
    path, images = data("onnx-more") / "zoo_mnist-8.onnx", np.load(data("mnist") / "mnist.npz")
    x, labels = images["x_test"][:300] / 255, images["y_test"][100:300]
    assert np.mean(nt.import_onnx(path, x[:100], reuse=True).classify(x[100:]) == labels) > 0.97
