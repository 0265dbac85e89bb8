"""How long each chip's demonstration takes, and how a coupled run converges.

    python benchmarks/chips.py

Each command runs in a new process with an empty compilation cache, then again with it filled.
"""

import os
import subprocess
import sys
import tempfile
import time

import numpy as np
from scipy.integrate import solve_ivp

import neurotile as nt
from neurotile.cli.chip import NAMES
from neurotile.sim.blocks import MachineBlock, System
from neurotile.sim.chips import SiliconNeuron


def demonstration(name):
    """Seconds for the first run and the second."""
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(2):
            started = time.perf_counter()
            subprocess.run(
                [sys.executable, "-m", "neurotile", "chip", name],
                cwd=folder,
                env=os.environ | {"NUMBA_CACHE_DIR": folder},
                stdout=subprocess.DEVNULL,
                check=True,
            )
            yield time.perf_counter() - started


def coupling_errors(steps):
    """The worst error, in volts, of a silicon neuron whose filtered voltage inhibits it."""
    net, chip, system = nt.Network(), SiliconNeuron(), System()
    net.connect(net.input("v", 1), net.population("slow", 1), [[0.5]], tau=5e-3)
    system.add("machine", MachineBlock(nt.compile(net), tolerance=1e-5))
    system.add("neuron", chip)
    system.wire("neuron.v", "machine.v")
    system.wire("machine.slow", "neuron.i_ext", -4e-9, "A/V", offset=22e-9)

    def rates(t, state):
        v, w, line, slow = state
        own = chip.derivative(t, {"v": v, "w": w}, {"i_ext": 22e-9 - 4e-9 * slow})
        return [own["v"], own["w"], (v - line) / 5e-3, (line / 2 - slow) / 10e-6]

    times = np.arange(41) * 1e-3
    whole = solve_ivp(rates, (0, 0.04), [0.5, 2, 0, 0], "LSODA", times, rtol=1e-10, atol=1e-12)
    runs = (system.simulate(None, 0.04, step=step) for step in steps)
    return [np.abs(run["neuron.v"] - whole.y[0]).max() for run in runs]


if __name__ == "__main__":
    for name in NAMES:
        print("{:8} {:5.1f} s at first, then {:.1f} s".format(name, *demonstration(name)))
    steps = 1e-3 / 2 ** np.arange(5)
    for step, error in zip(steps, coupling_errors(steps), strict=True):
        print(f"step {1e6 * step:6.1f} µs: {1e3 * error:.2f} mV from one SciPy integration")
