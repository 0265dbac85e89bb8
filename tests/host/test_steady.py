"""The steady back end reads what the behavioural one does, after a long wait and without noise."""

import numpy as np
import pytest

import neurotile as nt
from neurotile.host import Driver
from neurotile.host.steady import SteadyBackend
from neurotile.sim.device import Noise


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("second_layer", [False, True])
@pytest.mark.parametrize("kind", ["typical", "gf180"])
def test_the_same_readings(kind, second_layer):
    rng, net = np.random.default_rng(0), nt.Network()
    net.connect(
        net.input("x", 5),
        net.population("y", 4, threshold=-1),
        rng.choice([-1, 0.5, 1.5], (4, 5)) / 3,
    )
    if second_layer:
        net.connect("y", net.population("z", 1), np.full((1, 4), 0.25))
    device = nt.Device.typical() if kind == "typical" else nt.Cells.gf180().device()
    config, device, rows = nt.compile(net), device.without(Noise), {"x": rng.uniform(0, 3, (20, 5))}
    with nt.connect(config, device=device, seed=3) as driver:
        expected = driver.measure(rows, 1e-3)
    with Driver(SteadyBackend(config.machine, device, 3)) as driver:
        driver.configure(config)
        for name, volts in driver.measure(rows, 1e-3).items():
            assert np.ptp(volts) > 0.2
            np.testing.assert_allclose(volts, expected[name], atol=1.5e-3)
