"""How long a configuration takes to come to rest after a step of its inputs."""

import math
import warnings

import numpy as np

from neurotile._checks.arrays import Floats, Ints
from neurotile.errors import AccuracyWarning
from neurotile.machine import Configuration
from neurotile.machine.netlist import trace_nets
from neurotile.sim import Device, Simulator
from neurotile.sim.clock import LONGEST
from neurotile.sim.device import Noise

_BAND = 0.01  # of the largest swing
_TOLERANCE = 2e-4  # V, of the solver; no band is narrower
_OCTAVE = 16  # readings of the outputs while the time doubles
_SHORTEST, _LONGEST = 8, 2000  # runs, in the slowest time constant
_PATIENCE = 5e5  # steps × (tiles + 16): a few seconds of work


def settling_time(
    config: Configuration, volts: Floats, neurons: Ints, device: Device, seed: int
) -> float:
    """Seconds from a step, from rest to the channels' `volts`, until `neurons` stay within 1%.

    It is infinite if they are still moving when the search ends.
    """
    machine, quick = config.machine, config.machine.neuron.tau
    slowest = trace_nets(config.settings(), config.symbols).filter_taus.max(initial=quick)
    simulator = Simulator(config, device=device.without(Noise), seed=seed, tolerance=_TOLERANCE)
    times, rows = [0.0], [np.zeros(len(neurons))]
    low, high, step = rows[0], rows[0], quick / 8
    while times[-1] < min(_LONGEST * slowest, LONGEST / 2):
        with warnings.catch_warnings(action="ignore", category=AccuracyWarning):
            simulator.advance(volts, step)
        times.append(simulator.time)
        rows.append(simulator.outputs[neurons])
        low, high = np.minimum(low, rows[-1]), np.maximum(high, rows[-1])
        band = max(_BAND * (high - low).max(initial=0), _TOLERANCE)
        still = np.abs(rows[-_OCTAVE:] - rows[-1]).max(initial=0) < band / 4
        if still and times[-1] > _SHORTEST * slowest:
            return _last_crossing(np.array(times), np.abs(rows - rows[-1]), band)
        if simulator._engine.steps * (machine.tiles + 16) > _PATIENCE:
            break
        step = max(step, times[-1] * (2 ** (1 / _OCTAVE) - 1))
    return math.inf


def _last_crossing(times: Floats, errors: Floats, band: float) -> float:
    """Between two readings, the error is taken to fall exponentially."""
    worst = np.log(np.maximum(errors.max(axis=1, initial=0) / band, 1e-3))
    if not len(outside := np.flatnonzero(worst > 0)):
        return 0.0
    k = outside[-1]
    return float(times[k] + (times[k + 1] - times[k]) * worst[k] / (worst[k] - worst[k + 1]))
