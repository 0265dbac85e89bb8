"""`Differentiable` through time, beside the simulator and closed forms."""

import numpy as np
import pytest

import neurotile as nt
from neurotile.learn import Differentiable
from neurotile.machine import Curve, Machine, NeuronChip
from neurotile.sim.device import Bandwidth
from support.differentiable import (
    CURVED,
    NETWORKS,
    SHIFTED,
    SIGNED,
    TAUS,
    amplifier,
    assert_like,
)

pytestmark = pytest.mark.filterwarnings(
    "ignore:neurons clipped", "ignore:weights were rounded to zero"
)


def waves(times):
    return np.stack([1 + np.sin(200 * times), 1.8 * np.cos(130 * times) ** 2], axis=1)


@pytest.mark.parametrize(
    ("name", "machine", "device", "sample"),
    [
        ("open", None, None, 1e-3),
        ("filtered loop", None, None, 1e-3),
        ("filtered loop", CURVED, SHIFTED, 4e-3),
        ("direct loop", None, None, 2e-4),
        ("open", None, nt.Device(Bandwidth(cutoff=100)), 1e-3),
        ("direct loop", SIGNED, nt.Device(Bandwidth(cutoff=300, slew_rate=150)), 1e-3),
        ("open", None, nt.Device(Bandwidth(slew_rate=100)), 1e-3),
    ],
)
def test_sequences_follow_the_simulator(name, machine, device, sample):
    times = np.arange(41) * sample
    model = Differentiable(NETWORKS[name], machine=machine, device=device, sample=sample)
    config = nt.compile(NETWORKS[name], machine)
    trace = nt.simulate(config, {"x": (times, waves(times))}, times[-1], sample, device=device)
    found = model.apply(model.params, {"x": waves(times)})
    assert_like(found, {name: trace[name] for name in "hy"}, 4e-3)


def test_a_steep_curve_in_a_loop_gets_the_steps_that_it_needs():
    net, times = amplifier(), np.arange(20) * 0.01
    net.connect("y", "y", [[-1.0]], tau=TAUS[5])
    machine = Machine(1, 1, neuron=NeuronChip(curve=Curve([0.5, 0.55, 4], [0, 2, 3])))
    model, volts = Differentiable(net, machine=machine, sample=0.01), waves(times / 10)[:, :1]
    trace = nt.simulate(nt.compile(net, machine), {"x": (times, volts)}, times[-1], 0.01)
    assert_like(model.apply(model.params, {"x": volts}), trace, 4e-3)


@pytest.mark.parametrize(
    ("bandwidth", "expected"),
    [
        (Bandwidth(cutoff=50), lambda t: 2 - 2 * np.exp(-t / (1e-5 + 1 / (100 * np.pi)))),
        (Bandwidth(slew_rate=300), lambda t: np.minimum(300 * t, 2)),
    ],
)
def test_bandwidth_against_closed_forms(bandwidth, expected):
    model = Differentiable(amplifier(), device=nt.Device(bandwidth), sample=1e-3)
    found = model.apply(model.params, {"x": np.full((1, 12, 1), 2)})["y"][0, :, 0]
    np.testing.assert_allclose(found, expected(np.arange(12) * 1e-3), atol=1e-4)
