"""1,000 typical chips of a 64-neuron network for 100 ms each, beside ngspice on one of them."""

import warnings

import numpy as np
from common import timed

import neurotile as nt
from neurotile.explore import Study, run_ngspice
from neurotile.library.workloads import dense63, grid, stimulus

CHIPS = 1000
DURATION = 0.1


def measure(name, net):
    config, inputs, device = nt.compile(net), stimulus(net, DURATION), nt.Device.typical()
    nt.simulate(config, inputs, DURATION, device=device)  # loads the compiled kernels

    def study(workers):
        return Study(config, inputs, DURATION, max_rms=0.05, chips=CHIPS, workers=workers)

    one, serial = timed(study(1).estimate_yield)
    every, parallel = timed(study(None).estimate_yield)
    assert np.array_equal(serial.rms, parallel.rms)
    peer, _ = timed(lambda: run_ngspice(config, inputs, DURATION, device=device))
    print(
        f"{name}: {one:.1f} s on one core, {every:.1f} s on all; ngspice takes {peer:.1f} s a "
        f"chip, {peer * CHIPS / one:.0f}x as long on one core"
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", nt.NeurotileWarning)
    measure("grid(8), 64 neurons", grid(8))
    measure("dense63, all 4,032 synapses", dense63())
