"""Small networks, machines and devices for the tests of `Differentiable`."""

import jax
import numpy as np

import neurotile as nt
from neurotile.machine import Curve, Machine, NeuronChip, SynapseChip
from neurotile.sim.device import Compression, Corner, Mismatch, Temperature

GRID = np.linspace(-2, 6, 64)
SIGMOID = Curve(GRID, 4 / (1 + np.exp(4 - 2 * GRID)))
BEND = Curve(GRID, 3 * np.tanh(GRID / 3) + 0.05)
CURVED = Machine(2, 2, neuron=NeuronChip(curve=SIGMOID), synapse=SynapseChip(curve=BEND))
SIGNED = Machine(2, 2, neuron=NeuronChip(curve=Curve(GRID - 2, 2 * np.tanh(GRID - 2)), slope=0.5))
TAUS = CURVED.switch.taus
ROWS = np.random.default_rng(1).uniform(0, 2, (12, 2))
KEY = jax.random.key(0)
SHIFTED = nt.Device(
    Corner(gain=0.9, tau=1.3, offset=0.05),
    Temperature(rise=20, gain_drift=-2e-3, tau_drift=5e-3),
    Compression(start=1.0, headroom=2.0),
)
EVERYTHING = SHIFTED + nt.Device(
    Mismatch.level(0.08),
    Corner(gain=0.9, offset=0.05, gain_spread=0.03, tau_spread=0.1),
    Temperature(rise=20, gain_drift=-2e-3, offset_drift=2e-3),
)


def layers(feedback=None, tau=None, floor=0.0):
    """x to h to y, through a filter too. With `feedback`, h hears itself."""
    net = nt.Network()
    x = net.input("x", 2)
    h = net.population("h", 3, threshold=[0.3, -0.4, 0.1], floor=floor)
    y = net.population("y", 2, threshold=-0.9)
    net.connect(x, h, [[1.1, 0], [0, 0.7], [0.55, 0.4]])
    net.connect(x, h, [[-0.2, 0.3], [0.4, -0.3], [0.1, 0.2]], tau=TAUS[4])
    net.connect(h, y, [[0.6, -0.3, 0.2], [-0.35, 0.45, 0.3]])
    if feedback:
        weights = feedback * np.array([[0.3, -0.5, 0], [0.4, 0, -0.6], [-0.3, 0.5, 0.2]])
        net.connect(h, h, weights, tau=tau)
    return net


NETWORKS = {
    "open": layers(),
    "floors": layers(floor=[0.5, 0.3, 0]),
    "direct loop": layers(1),
    "filtered loop": layers(1, TAUS[0]),
}


def amplifier(gain=1.0, size=1, tau=None, **neuron):
    net = nt.Network()
    net.connect(net.input("x", 1), net.population("y", size, **neuron), [[gain]] * size, tau=tau)
    return net


def assert_like(found, expected, atol):
    assert list(found) == list(expected)
    for name in expected:
        np.testing.assert_allclose(found[name], expected[name], atol=atol, err_msg=name)
