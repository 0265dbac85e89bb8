"""An analog memory whose feedback the host can tune (Xie and Seung, 1999)."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from neurotile._checks.arrays import per_neuron
from neurotile.errors import ParameterError
from neurotile.network import Macro, patterns
from neurotile.network.records import Approximate

_TAU = Approximate(0.1)
_FINE = 1 / 32  # the default machine's smallest gain
_RANGE = 0.3  # of a trim: about its largest gain, times `_FINE`


def analog_memory(
    size: int = 1, *, weight: ArrayLike = 1.0, bias: ArrayLike = 0.0, tau: float = _TAU
) -> Macro:
    """Cells `y` that hold a voltage. `up` and `down` move it, at half their voltage per `tau`.

    It drifts at `((weight - 1) y + bias) / tau`. One synapse is too coarse for that, so each cell
    has a unity synapse and trims, which `learn.MemoryTuner` tunes. Two come from `echo`, which
    carries 1/32 of the cell's filtered output, and two from `tonic`, which stays at 1/32 V.

    Parameters
    ----------
    size
        How many voltages it holds.
    weight
        The feedback gain, within 0.3 of 1: one number, or one for each cell.
    bias
        Volts added to each sum, from -0.3 to 0.3: one number, or one for each cell.
    tau
        Seconds: the time constant of the feedback.
    """
    macro = Macro()
    y = macro.output(macro.population("y", size))
    macro.link(macro.input("up", size), y, 0.5)
    macro.link(macro.input("down", size), y, -0.5)
    macro.link(y, y, tau=tau)
    echo = macro.population("echo", 2 * size)
    tonic = macro.population("tonic", 2 * size, threshold=-_FINE)
    macro.link(y, echo, sparse.vstack([patterns.one_to_one(size, _FINE)] * 2), tau=tau)
    for name, value, ideal, relay in (("weight", weight, 1, echo), ("bias", bias, 0, tonic)):
        error = per_neuron(name, value, size) - ideal
        if np.abs(error).max() > _RANGE:
            raise ParameterError(f"{name} must be within {_RANGE:g} of {ideal}, not {value!r:.60}")
        # A gain of zero would not be routed, and so could not be tuned. These least steps cancel.
        least = np.copysign(_FINE, error)
        pair = [patterns.one_to_one(size, gains) for gains in (error / _FINE + least, -least)]
        macro.link(relay, y, sparse.hstack(pair))
    return macro
