"""Finds how far beyond the values that it meets a function can be fitted, and its singularities."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from neurotile._checks.arrays import Floats
from neurotile.frontends.equations.system import Range

_POINTS = 8193
_MARGIN = 256  # points on each side
_LEAP = 0.25  # of its range: a function that changes so much between two points is singular
_ASIDE = 1e-6  # volts: where to look instead, if a point is 0 / 0
_EXCESS = 0.12  # of its range: how far a function may exceed that, beside its usual slope


class Singular(Exception):
    """A function has a pole at `volts`."""

    def __init__(self, volts: float) -> None:
        self.volts = volts


class Shape(NamedTuple):
    """A function that is finite over `span`, with its least and greatest values there."""

    function: Callable[[Floats], Floats]
    span: Range
    least: float
    most: float


def usable(function: Callable[[Floats], Floats], visited: Floats, widest: Range) -> Shape:
    """The function over the volts `visited`, and as far towards `widest` as it stays tame."""

    def mended(volts: Floats) -> Floats:
        with np.errstate(all="ignore"):
            values = function(volts)
            if np.isfinite(values).all():
                return values
            beside = (function(volts - _ASIDE) + function(volts + _ASIDE)) / 2
            return np.where(np.isnan(values), beside, values)

    points = np.linspace(visited.min() - _ASIDE, visited.max() + _ASIDE, _POINTS)
    values = mended(points)
    if not np.isfinite(values).all():
        raise Singular(points[~np.isfinite(values)][0])
    steps, size = np.abs(np.diff(values)), np.ptp(values)
    if steps.max() > _LEAP * size > 1e-9 * np.abs(values).max():
        raise Singular(points[steps.argmax() :][:2].mean())
    ends, seen, slope = [], [values], np.median(steps) / (points[1] - points[0])
    for start, end in (
        (points[0], min(widest[0], points[0])),
        (points[-1], max(widest[1], points[-1])),
    ):
        outside = np.linspace(start, end, _MARGIN)
        found = mended(outside)
        excess = np.maximum(found - values.max(), values.min() - found)
        tame = np.logical_and.accumulate(excess <= _EXCESS * size + 1.5 * slope * abs(end - start))
        ends.append(float(outside[tame][-1]))
        seen.append(found[tame])
    least, most = np.concatenate(seen).min(), np.concatenate(seen).max()
    room = 0 if most - least > 1e-9 * abs(most) else abs(most) or 1
    return Shape(mended, (ends[0], ends[1]), float(least - room), float(most + room))
