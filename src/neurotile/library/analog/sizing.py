"""The choices that keep an element's neurons in range: time constants, gains and directions."""

import numpy as np

from neurotile._checks.arrays import Floats
from neurotile.errors import ParameterError
from neurotile.library.layers.functions import Hinges
from neurotile.machine import Machine
from neurotile.machine.gains import nearest_level

_LEAK = 2.5  # a filter's time constant, in times that its state takes to cross half its range
_DRIVE = 0.39  # of the volts: how far a drive may stray from the middle
_PRECISION = 5e-4  # of a weight
_MISMATCH = 0.04  # of a gain
_PER_PIECE = 8  # points at which a function is fitted
_VISITS = 400


class TooFast(ParameterError):
    """A state moves faster than the shortest filter and the largest gain allow."""


def chain_depth(levels: Floats) -> int:
    """How many fine neurons make a weight precise, given what rounding or mismatch leaves."""
    weights = np.geomspace(0.1, 1, 200)
    left = np.mean(np.abs(levels[nearest_level(levels, weights)] / weights - 1))
    return int(np.ceil(np.log(_PRECISION) / np.log(np.clip(left, _MISMATCH, 0.4))))


def loop_gains(
    machine: Machine,
    top: float,
    rise: float,
    initial: float,
    span: tuple[float, float],
    rates: tuple[float, float],
) -> tuple[float, float, float]:
    """An integrator's time constant, and its gains on the filter and on a ramp of `rise` volts.

    A long filter leaks little, so the errors of the feedback that undoes its leak matter little.
    But it needs a larger gain, which magnifies offsets.
    """
    slowest, fastest = min(rates[0], 0), max(rates[1], 0)
    wanted = _LEAK * max(span[1] - span[0], 1e-3) / max(fastest - slowest, 1e-9)
    taus = machine.switch.taus
    gains = machine.synapse.gains.levels[1:] * machine.neuron.slope
    cancels = np.r_[-gains, 0, gains]
    for tau in taus[: np.abs(np.log(taus / wanted)).argmin() + 1][::-1]:
        ends = np.array([span[0] + tau * slowest, span[1] + tau * fastest]) - initial
        drives = (ends - rise * cancels[:, None]) / gains[:, None, None]  # [gain, cancel, end]
        strays = np.abs(drives - top / 2).max(axis=2) / (_DRIVE * top)
        if (enough := np.flatnonzero(strays.min(axis=1) <= 1)).size:
            return float(tau), float(gains[enough[0]]), float(cancels[strays[enough[0]].argmin()])
    raise TooFast("this circuit is too fast for the filters; slow it down")


def rectifier_slopes(fit: Hinges, levels: Floats, top: float, reference: float) -> Floats:
    """The signed gain of a rectifier at each knot: as large as its range and its bias allow.

    They open away from one place, which is chosen so that the smallest currents cancel.
    """
    knots, options = fit.knots, []
    for centre in np.r_[knots, np.inf]:
        _, slope, signs = fit.outward(centre)
        swings = np.where(signs > 0, top - knots, knots)
        options.append(
            (np.square(fit.bends * swings).sum() + 2 * (slope * top) ** 2, signs, swings)
        )
    _, signs, swings = min(options, key=lambda option: option[0])
    most = np.minimum(
        0.95 * top / np.maximum(swings, 1e-9), 0.8 * levels[-1] * reference / (knots + 1e-9)
    )
    return np.asarray(signs * levels[np.maximum(np.searchsorted(levels, most, "right") - 1, 1)])


def fitted_points(
    knots: Floats, span: tuple[float, float], visited: Floats | None
) -> tuple[Floats, Floats]:
    """Points within `span`, and their shares: half go evenly, and half to the places `visited`."""
    edges = np.r_[span[0], knots, span[1]]
    cuts = np.interp(
        np.linspace(0, len(knots) + 1, _PER_PIECE * (len(knots) + 1) + 1), range(len(edges)), edges
    )
    points, shares = (cuts[1:] + cuts[:-1]) / 2, np.diff(cuts) / (span[1] - span[0])
    if visited is None:
        return points, shares
    usual = np.quantile(visited, (np.arange(_VISITS) + 0.5) / _VISITS).clip(*span)
    return np.r_[points, usual], np.r_[shares, np.full(_VISITS, 1 / _VISITS)] / 2
