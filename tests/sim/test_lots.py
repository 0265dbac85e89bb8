"""Many sets of chips in one run, against each on its own."""

import numpy as np
import pytest

import neurotile as nt
from neurotile.library import workloads
from neurotile.sim.device import Converters, Faults, Mismatch, Noise, Wiring
from neurotile.sim.lots import in_lots
from support.simple import layer

pytestmark = pytest.mark.filterwarnings("ignore::neurotile.errors.ClippingWarning")

DEVICES = {
    "typical": nt.Device.typical().without(Converters),
    "loud": nt.Device(Noise(white=1e-3, flicker=1e-2)),
    "slow wires": nt.Device(Mismatch.level(0.1), Wiring(capacitance=100e-12)),
    "faulty": nt.Device(Faults(dead_neurons=0.1, stuck_open=0.02)),
}


@pytest.mark.parametrize("device", DEVICES.values(), ids=DEVICES)
def test_each_seed_is_the_chip_that_it_is_alone(device):
    net, seeds = workloads.grid(5), [3, 0, 2**40, 7]
    run = nt.compile(net), workloads.stimulus(net, 0.02), 0.02
    (name,) = net.populations
    lot = nt.simulate_batch(*run, device=device, seeds=seeds, tolerance=5e-4)
    alone = [nt.simulate(*run, device=device, seed=seed, tolerance=5e-4) for seed in seeds]
    for one, other in zip(lot, alone, strict=True):
        assert one[name] == pytest.approx(other[name], abs=1e-3)
    assert np.abs(lot[0][name] - lot[1][name]).max() > 0.02


def test_each_chip_has_its_own_multiplexer_and_clipping():
    config = layer(np.linspace(0.5, 2, 16)[:, None])
    device = nt.Device(Mismatch.level(0.2), Converters(settling=1e-6, dwell=1e-6))
    options = {"device": device, "record": {"h": [0, 5, 15]}}
    lot = nt.simulate_batch(config, {"x": 2}, 2e-3, seeds=range(6), **options)
    for seed, trace in enumerate(lot):
        alone = nt.simulate(config, {"x": 2}, 2e-3, seed=seed, **options)
        assert trace["h"] == pytest.approx(alone["h"], abs=1.1e-3)
        assert repr(trace.clipped) == repr(alone.clipped)
    assert len({repr(trace.clipped) for trace in lot}) > 1


def test_seeds_of_noisy_chips_may_be_an_array():
    run, options = (layer([[1]]), {"x": 1}, 2e-3), {"device": DEVICES["loud"]}
    plain, array = (nt.simulate_batch(*run, seeds=s, **options) for s in ([0, 1], np.arange(2)))
    np.testing.assert_array_equal(array[1]["h"], plain[1]["h"])
    with pytest.raises(nt.errors.ParameterError, match="seed must be a whole number"):
        nt.simulate_batch(*run, seeds=[0, 1.5], **options)


def test_lots_keep_every_seed_and_shrink_for_long_traces():
    config = layer([[1]])
    short, long = (in_lots(config, range(150), values) for values in (10, 1 << 24))
    assert [seed for lot in short for seed in lot] == list(range(150))
    assert (len(short), len(long)) == (3, 150)
