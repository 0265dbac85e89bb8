import numpy as np
import pytest
from numpy.testing import assert_allclose

from neurotile.errors import ParameterError, SimulationError
from neurotile.sim.blocks import System, frequency, rises
from neurotile.sim.chips import ImpulseNeuron, RateModel

XOR = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), 0.8 * np.array([[0], [1], [1], [0]]), 4
ENCODER = np.eye(4), 0.8 * np.eye(4), 2


@pytest.mark.parametrize("slower", [1, 1e6])
def test_ramp_spike_and_refractory_dip_at_any_time_scale(slower):
    chip = ImpulseNeuron(c=1e-12 * slower, delay=5e-9 * slower)
    trace = chip.simulate(gates=5, duration=1.5e-6 * slower, sample=2e-11 * slower)
    t, v = trace.t / slower * 1e9, trace["v"]
    up, down = rises(t, trace["q"]), rises(t, -trace["q"])
    assert (v.max(), v.min()) == pytest.approx((4.465, 0.399), abs=2e-3)
    assert (up[0], down[0] - up[0], up[1] - up[0]) == pytest.approx((314, 15.2, 438.7), rel=0.003)


def test_the_compact_variant_has_no_spike_and_inhibition_silences():
    compact = ImpulseNeuron(beta_23=0).simulate(gates=5, duration=1e-6, sample=1e-9)
    assert (compact["q"].max(), compact["v"].max()) == pytest.approx((5, 2), abs=0.02)
    pair = ImpulseNeuron(weights=[1, -1])
    assert pair.simulate(gates=[5, 0], duration=1e-6, sample=1e-9)["q"].any()
    assert not pair.simulate(gates=[5, 5], duration=1e-6, sample=1e-9)["q"].any()


def test_only_the_time_that_a_gate_is_high_counts():
    edges = np.repeat(np.arange(1, 9) * 30e-9, 2)
    pulses = ImpulseNeuron().simulate(gates=(edges, [0, 5, 5, 0] * 4), duration=3e-7, sample=3e-7)
    held = ImpulseNeuron().simulate(gates=5, duration=1.2e-7, sample=1.2e-7)
    assert pulses["v"][-1] == pytest.approx(held["v"][-1], abs=1e-6)


def test_one_neuron_drives_another_in_a_system():
    system, slow = System(), ImpulseNeuron(c=1e-7, delay=5e-4)
    system.add("first", slow.replace(weights=[4]))
    system.add("second", slow.replace(weights=[10]))
    system.wire("first.q", "second.gates")
    trace = system.simulate({"first.gates": 5}, 0.1, 2.5e-4)
    alone = slow.replace(weights=[4]).simulate(gates=5, duration=0.1, sample=2.5e-4)
    assert_allclose(trace["first.v"], alone["v"], atol=1e-4)
    assert 0 < frequency(trace.t, trace["second.q"]) < frequency(trace.t, trace["first.q"])


def test_the_rate_curve():
    model, net = RateModel(width=2e-3, pulses=5), np.array([10.0, 300, 4000])
    assert_allclose(model.rate([-1, 0, 1e-6, 1e12]), [0, 0, 1e-6 / 5, 1 / 2e-3], rtol=1e-6)
    assert_allclose(model.slope(net), (model.rate(net + 1e-3) - model.rate(net - 1e-3)) / 2e-3)
    fitted = RateModel.fit(net, model.rate(net))
    assert (fitted.width, fitted.pulses) == pytest.approx((2e-3, 5))
    with pytest.raises(ParameterError, match="level off"):
        RateModel.fit(net, net**2)


def test_the_resistor_approximation_charges_in_68_nanoseconds():
    model = ImpulseNeuron().rate_model()
    assert (model.width, model.width * model.pulses) == pytest.approx((15.2e-9, 68.5e-9), rel=0.01)


@pytest.mark.parametrize("task", [XOR, ENCODER])
def test_training_needs_a_slope_where_neurons_are_silent(task):
    helped, plain = (RateModel().train(*task, epsilon=epsilon, starts=20) for epsilon in (0.05, 0))
    assert (helped.errors < 0.2).sum() > max((plain.errors < 0.2).sum(), 10)
    best, rates = helped.errors.argmin(), task[0]
    for layer in (helped.hidden[best], helped.output[best]):
        net = np.maximum(rates @ layer[:, :-1].T + layer[:, -1], 0)
        rates = net / (1 + net)
    assert_allclose(rates, task[1], atol=0.2)


def test_seconds_where_nanoseconds_were_meant_are_an_error_and_not_a_long_wait():
    with pytest.raises(SimulationError, match="shorten sample"):
        ImpulseNeuron().simulate(gates=5, duration=1.0)


@pytest.mark.parametrize("options", [{"v_th": 0.5}, {"v_th": 3.5}, {"weights": []}, {"c": -1}])
def test_the_unphysical_is_refused(options):
    with pytest.raises(ParameterError):
        ImpulseNeuron(**options)
