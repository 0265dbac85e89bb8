from dataclasses import replace

import numpy as np

import neurotile as nt
from neurotile.machine import GainCode, SynapseChip
from neurotile.machine.calibration import Calibration
from support.simple import layer_network


def test_errors_of_one_sign_are_made_to_cancel():
    """0.075 is 2.4 steps of 1/32. The nearest code is always too small."""
    machine, net = nt.Machine(1, 1), layer_network(np.full((1, 20), 0.075))
    configs = nt.compile(net, machine), nt.compile(net, calibration=Calibration.nominal(machine))
    volts = np.outer([0, 1, 2], np.ones(20))
    nearest, balanced = (nt.settle(each, {"x": volts})["h"][:, 0] for each in configs)
    np.testing.assert_allclose(nearest, [0, 1.25, 2.5])
    np.testing.assert_allclose(balanced, [0, 1.5, 3], atol=0.04)
    steps = 32 * machine.synapse.gains.decode(configs[1].settings().weights)
    assert set(steps.ravel()) <= {0, 1, 2, 3}


def test_a_neuron_at_rest_keeps_its_threshold():
    """Weights that are 3% high would be made up for, at mid-range, by a bias of 0.75 V."""
    machine = nt.Machine(1, 1, synapse=SynapseChip(gains=GainCode((0.25, 0.5, 1))))
    nominal = Calibration.nominal(machine)
    high = replace(nominal, gains=1.03 * nominal.gains)
    config = nt.compile(layer_network(np.ones((1, 4)), threshold=-1.0), calibration=high)
    assert nt.settle(config, {"x": 0})["h"] == 1
