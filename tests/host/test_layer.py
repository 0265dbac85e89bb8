"""The closed form for synapses that hear only pads, against SciPy's integrator."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import neurotile as nt
from neurotile.errors import NeurotileWarning
from neurotile.host.analog import Analog
from neurotile.host.backend import Schedule
from neurotile.learn import compile_trainable, rewrite
from neurotile.sim import layer
from neurotile.sim.device import Bandwidth, Faults, Noise, Wiring
from support import curves
from support.simple import layer_network

TYPICAL = nt.Device.typical()


def draw(rng, rows=20, columns=5):
    weights = rng.uniform(-1, 1, (rows, columns))
    return layer_network(weights, threshold=rng.uniform(-1, 1, rows), floor=0.25)


def compare(configs, device, rng, spans=(2e-6, 2e-5, 3e-4)):
    """The largest difference from the reference solver, and what ran each configuration."""
    analog, kinds, worst = Analog(configs[0].machine, device, 3), [], 0.0
    exact = nt.Simulator(configs[0], device=device, seed=3, solver="reference")
    for config in configs:
        analog.load(config)
        exact.reconfigure(config)
        kinds.append(isinstance(analog.simulator, layer.Layer))
        volts, span = rng.uniform(0, 4.09, config.symbols.channels), rng.choice(spans)
        for each in (analog.simulator, exact):
            each.advance(volts, span)
        worst = max(worst, np.abs(analog.simulator.outputs - exact.outputs).max())
    return worst, kinds


@pytest.mark.parametrize(
    ("machine", "device"),
    [
        (None, nt.Device.ideal()),
        (None, TYPICAL + nt.Mismatch.level(0.1) + Noise(white=1e-4)),
        (curves.machine(curves.SIGMOID, curves.COMPRESSING, (1, 2)), TYPICAL),
    ],
)
@given(seed=st.integers(0, 10**6))
@settings(max_examples=2)
def test_rewritten_weights_give_what_the_reference_solver_gives(machine, device, seed):
    rng = np.random.default_rng(seed)
    first = compile_trainable(draw(rng), machine)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(layer, "_OFTEN", 2)  # so that the table of gains serves too
        worst, kinds = compare([rewrite(first, draw(rng)) for _ in range(5)], device, rng)
    assert all(kinds)
    assert worst < 2e-4


@pytest.mark.parametrize(
    "effect",
    [
        Bandwidth(slew_rate=5e4),
        Wiring(capacitance=1e-9),
        Noise(white=1e-4, bandwidth=1e5),
        Faults(stuck_bits=0.05),
    ],
    ids=lambda effect: effect.name(),
)
def test_chips_that_have_no_closed_form_get_the_solver(effect):
    rng = np.random.default_rng(0)
    worst, kinds = compare([compile_trainable(draw(rng, 3, 2))], nt.Device(effect), rng, [2e-5])
    assert kinds == [False]
    assert worst < 4e-3


def test_the_state_carries_over_when_a_neuron_begins_and_ceases_to_hear_another():
    net = layer_network([[1.0], [0.5]])
    net.connect("h", "h", [[0, 0], [0.5, 0]])
    looped, rng = compile_trainable(net), np.random.default_rng(1)
    plain = looped.settings()
    plain.weights[plain.weights == looped.machine.synapse.gains.encode(0.5)] = 0
    plain = looped.with_settings(plain)
    worst, kinds = compare([plain, looped, looped, plain, looped], TYPICAL, rng, [1e-5])
    assert kinds == [True, False, False, True, False]
    assert worst < 4e-3


@pytest.mark.parametrize("discharge", [False, True])
def test_many_rows_at_once_read_as_they_do_one_by_one(discharge, monkeypatch):
    rng = np.random.default_rng(2)
    config, rows = compile_trainable(draw(rng)), rng.uniform(0, 2, (2500, 5))

    def readings():
        with nt.connect(config, device=TYPICAL + Noise(white=3e-4), seed=1) as driver:
            return [
                driver.measure({"x": x}, 2e-5, discharge=discharge)["h"] for x in (rows, rows[0])
            ]

    together = np.vstack(readings())
    monkeypatch.setattr(Schedule, "is_measure", lambda _: False)
    np.testing.assert_array_equal(together, np.vstack(readings()))


def test_a_weight_on_a_line_without_a_driver_still_warns():
    config = compile_trainable(layer_network([[1.0]]))
    changed = config.settings()
    changed.weights[0, :, 0] = 1
    with nt.connect(config) as driver, pytest.warns(NeurotileWarning, match="nothing drives"):
        driver.update(changed)
