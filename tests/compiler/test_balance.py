import numpy as np

import neurotile as nt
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
