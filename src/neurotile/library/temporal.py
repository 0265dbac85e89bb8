"""Temporal pattern analysers: changes, coincidences, delays and sequences."""

import numpy as np
from scipy import sparse

from neurotile._checks.scalars import finite, positive, whole
from neurotile.network import Macro


def transients(size: int, *, tau: float = 43e-3, threshold: float = 0.0) -> Macro:
    """Detectors of change: `on` responds when `x` rises, and `off` when it falls.

    Parameters
    ----------
    size
        How many channels.
    tau
        Seconds: the time constant with which a response decays.
    threshold
        Volts of change that give no response.
    """
    macro = Macro()
    x = macro.input("x", size)
    for name, sign in (("on", 1), ("off", -1)):
        change = macro.output(macro.population(name, size, threshold=threshold))
        macro.link(x, change, sign)
        macro.link(x, change, -sign, tau=positive("tau", tau))
    return macro


def coincidence(size: int) -> Macro:
    """`y` is the smaller of `a` and `b`: the machine's stand-in for their product.

    Parameters
    ----------
    size
        How many channels.
    """
    macro = Macro()
    a, b = macro.input("a", size), macro.input("b", size)
    excess, y = macro.population("excess", size), macro.output(macro.population("y", size))
    macro.link(a, excess)
    macro.link(b, excess, -1)
    macro.link(a, y)
    macro.link(excess, y, -1)
    return macro


def delay_line(taps: int, size: int = 1, *, tau: float = 5e-3) -> Macro:
    """A chain of low-pass filters: `y[tap, channel]` is `x` through `tap + 1` of them.

    Parameters
    ----------
    taps
        How many filters each channel passes in all.
    size
        How many channels.
    tau
        Seconds: the time constant of each filter, and so its mean delay.
    """
    cells = whole("taps", taps, 1, 1024) * whole("size", size, 1, 1024)
    macro = Macro()
    x = macro.input("x", size)
    y = macro.output(macro.population("y", cells))
    chain = sparse.eye_array(cells, size + cells, format="csr")
    macro.link(x, y, chain[:, :size], tau=positive("tau", tau))
    macro.link(y, y, chain[:, size:], tau=tau)
    return macro


def sequence_detector(steps: int, *, tau: float = 58e-3, gain: float = 3.0) -> Macro:
    """`y` responds when the channels of `x` pulse in order.

    A pulse counts only after the one before it has ended, so simultaneous pulses are no sequence.

    Parameters
    ----------
    steps
        How many channels, and so pulses.
    tau
        Seconds for which a pulse is remembered: about the longest gap between two.
    gain
        The gain on the decaying memory of each pulse, at least 1. A larger one allows longer gaps.
    """
    channel, gain = np.eye(whole("steps", steps, 2, 1024)), finite("gain", gain, 1)
    macro = Macro()
    x = macro.input("x", steps)
    so_far = macro.population("step0", 1)
    macro.link(x, so_far, channel[0])
    for k in range(1, steps):
        armed = macro.population(f"armed{k}", 1)
        macro.link(so_far, armed, gain, tau=positive("tau", tau))
        macro.link(x, armed, -gain * channel[k - 1])
        step = macro.add(f"step{k}", coincidence(1), b=armed)
        macro.link(x, step["a"], channel[k])
        so_far = macro.populations[step["y"].name]
    macro.output(so_far, "y")
    return macro
