"""Circuits whose cells compete: winner-take-all, and the orientation ring."""

import numpy as np

from neurotile._checks.arrays import Floats, Ints
from neurotile._checks.scalars import finite, whole
from neurotile.network import Macro, patterns
from neurotile.network.records import Approximate

_WINNER_TAU = Approximate(10e-3)
_RING_TAU, _ADAPTATION_TAU = Approximate(15e-3), Approximate(0.1)


def winner_take_all(
    size: int, *, self_excitation: float = 1.0, inhibition: float = 1.0, tau: float = _WINNER_TAU
) -> Macro:
    """Cells `y` that share one inhibitor `total`, driven by `x` (Liu, 1999).

    A lone winner gives `x / (1 - self_excitation + inhibition)`.

    Parameters
    ----------
    size
        How many cells compete.
    self_excitation
        The gain from each cell to itself. 0 gives a soft-max, 1 a single winner, and more a winner
        with hysteresis.
    inhibition
        The gain from each cell to `total`, which is subtracted from all of them.
    tau
        Seconds: the time constant of both connections.
    """
    inhibition = finite("inhibition", inhibition, 0)
    macro = Macro()
    x = macro.input("x", size)
    y = macro.output(macro.population("y", size))
    total = macro.output(macro.population("total", 1))
    macro.link(x, y)
    macro.link(y, y, finite("self_excitation", self_excitation, 0), tau=tau)
    macro.link(y, total, np.full(size, inhibition), tau=tau)
    macro.link(total, y, -np.ones(size))
    return macro


def orientation_ring(
    size: int = 32,
    *,
    excitation: float = 1.65,
    inhibition: float = 12.0,
    adaptation: float = 0.0,
    tau: float = _RING_TAU,
    adaptation_tau: float = _ADAPTATION_TAU,
) -> Macro:
    """Cells `y` that sharpen the orientation tuning of `x` (Adorján and others, 1999).

    Parameters
    ----------
    size
        How many cells. Cell `i` prefers `-90 + 180 i / size` degrees.
    excitation, inhibition
        The total gains of two Gaussian profiles, with widths of 7.5° and 90°.
    adaptation
        The gain with which each cell slowly inhibits itself. It stands in for the paper's
        depressing synapses, and lets a weaker bar show.
    tau, adaptation_tau
        Seconds: the time constants of the profiles and of the adaptation.
    """
    size = whole("size", size, 2, 4096)
    near, far = finite("excitation", excitation, 0), finite("inhibition", inhibition, 0)

    def profile(steps: Ints) -> Floats:
        narrow, wide = (np.exp(-0.5 * (steps * 180 / size / width) ** 2) for width in (7.5, 90))
        return np.asarray(near * narrow / narrow.sum() - far * wide / wide.sum())

    macro = Macro()
    x = macro.input("x", size)
    y = macro.output(macro.population("y", size))
    macro.link(x, y)
    macro.link(y, y, patterns.ring(size, profile), tau=tau)
    macro.link(y, y, -finite("adaptation", adaptation, 0), tau=adaptation_tau)
    return macro
