"""The motion controller in closed loop with a user's plant."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import neurotile as nt
from neurotile import library
from neurotile.sim.blocks import MachineBlock, System
from support.plants import Cart


def servo(machine):
    system = System()
    system.add("machine", machine)
    system.add("cart", Cart())
    system.wire("cart.x", "machine.position", 1.0, "V/m")
    system.wire("machine.push", "cart.force", 1.0, "N/V")
    system.wire("machine.pull", "cart.force", -1.0, "N/V")
    return system


@pytest.mark.parametrize(("integral", "error"), [(0, 0.25), (1.5, 0)])
def test_only_the_integral_term_cancels_a_load(integral, error):
    config = nt.compile(library.motion_controller(damping=10, gain=2, integral=integral), combine=2)
    trace = servo(config).simulate({"machine.target": 1.0, "cart.load": 0.5}, 4.0, 5e-3)
    assert 1 - trace["cart.x"][-1] == pytest.approx(error, abs=0.01)


def test_the_coupled_run_converges_on_one_integration_of_everything():
    config = nt.compile(library.motion_controller(gain=2, damping=1.5, tau=5e-3))
    system = servo(MachineBlock(config, tolerance=1e-5))
    target = ([0.1, 0.1], [1.0, 0.25])

    def rates(t, state):
        x, v, filtered, push, pull = state
        drive = 2 * (target[1][int(t > 0.1)] - x) - 1.5 * (x - filtered)
        neurons = (np.maximum([drive, -drive], 0) - [push, pull]) / 10e-6
        return [v, (push - pull - 0.1 * v) / 0.02, (x - filtered) / 5e-3, *neurons]

    times = np.arange(16) * 0.02
    exact = solve_ivp(rates, (0, 0.3), np.zeros(5), "LSODA", times, rtol=1e-10, atol=1e-12).y[0]
    errors = [
        np.abs(
            system.simulate({"machine.target": target}, 0.3, 0.02, step=step)["cart.x"] - exact
        ).max()
        for step in (10e-3, 5e-3, 2.5e-3, 1.25e-3)
    ]
    assert errors[-1] < 2e-4
    assert (np.log2(np.divide(errors[:-1], errors[1:])) > 1.6).all()
