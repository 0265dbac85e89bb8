"""Fits a function of one variable with a constant, a line and a few rectifiers.

Dynamic programming cuts the range into the pieces that a straight line fits equally well. Lawson's
reweighted least squares then joins the pieces and levels the largest errors, while Gauss-Newton
steps move the knots, so that a corner of the function gets a knot exactly on it.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from neurotile._checks.arrays import Floats, Ints
from neurotile.errors import ParameterError

_SCAN = 8193  # evenly spaced points, which find the bends and measure the error
_CUT = 500  # points that are cut into pieces
_FITTED = 1500  # points to which the joined pieces are fitted
_ROUNDS = 30
_PEAK_OVER_RMS = 1.5  # a little under the ratio for a parabola, which is 1.68


class Hinges(NamedTuple):
    """`constant + slope * x + sum(bends * max(x - knots, 0))`, which is straight past its knots."""

    constant: float
    slope: float
    knots: Floats  # rising
    bends: Floats  # the change of slope at each knot
    error: float  # the largest over the fitted range

    def __call__(self, x: ArrayLike) -> Floats:
        x = np.asarray(x, np.float64)
        hinges = np.maximum(x[..., None] - self.knots, 0)
        return np.asarray(self.constant + self.slope * x + hinges @ self.bends)

    def outward(self, centre: float) -> tuple[float, float, Floats]:
        """The same function from rectifiers that are all silent at `centre`.

        Returns `constant, slope, signs` for `constant + slope * x + sum(bends * max(signs *
        (x - knots), 0))`. Fewer large terms cancel in that form, so it bears mismatch better.
        """
        below = self.knots < centre
        constant = self.constant - self.bends[below] @ self.knots[below]
        return float(constant), float(self.slope + self.bends[below].sum()), 1.0 - 2 * below


def fit_hinges(
    function: Callable[[Floats], ArrayLike],
    low: float,
    high: float,
    tolerance: float,
    *,
    most: int = 64,
) -> Hinges:
    """The fit with the fewest knots found whose largest error is within `tolerance`.

    Parameters
    ----------
    function
        Takes an array, and gives a value for each element.
    low, high
        The range of its argument.
    tolerance
        In the units of its value.
    most
        The most knots to spend. If they are too few, the result's `error` exceeds `tolerance`.
    """
    if not low < high:
        raise ParameterError(f"a function needs a range to be fitted on, not {low:g} to {high:g}")
    scan = np.linspace(0, 1, _SCAN)
    with np.errstate(all="ignore"):
        values = np.broadcast_to(np.asarray(function(low + (high - low) * scan), float), _SCAN)
    if (wrong := scan[~np.isfinite(values)]).size:
        raise ParameterError(
            f"the function has no finite value at {low + (high - low) * wrong[0]:g}; "
            f"give a range that leaves that out, not {low:g} to {high:g}"
        )
    middle, size = values.mean(), np.ptp(values) or 1.0
    values = (values - middle) / size
    cut, fitted = _crowded_at_bends(values, _CUT), _crowded_at_bends(values, _FITTED)
    for knots, rms in _partitions(scan[cut], values[cut]):
        last = len(knots) >= min(most, len(cut) // 3)
        if last or _PEAK_OVER_RMS * rms * size <= tolerance:
            fit = _levelled(scan[fitted], values[fitted], knots)
            error = float(np.abs(fit(scan) - values).max() * size)
            if last or error <= tolerance:
                break
    gain = size / (high - low)
    constant = middle + size * fit.constant - gain * fit.slope * low
    knots = low + (high - low) * fit.knots
    return Hinges(float(constant), float(gain * fit.slope), knots, gain * fit.bends, error)


def _crowded_at_bends(values: Floats, count: int) -> Ints:
    """Which of some evenly spaced values to fit: half spread evenly, half by curvature."""
    bend = np.sqrt(np.abs(np.diff(values, 2, prepend=values[1], append=values[-2])))
    bend[[0, -1]] = 0
    measure = np.cumsum(bend + bend.mean() + 1e-6)
    chosen = np.searchsorted(measure, np.linspace(measure[0], measure[-1], count))
    return np.unique(chosen)


def _partitions(x: Floats, y: Floats) -> Iterator[tuple[Floats, float]]:
    """For 0, 1, 2... knots: those that leave the worst piece straightest, and its RMS error."""
    totals = np.cumsum(np.pad([x**0, x, y, x * x, x * y, y * y], ((0, 0), (1, 0))), axis=1)
    n, sx, sy, sxx, sxy, syy = totals[:, :, None] - totals[:, None]  # [end, start]
    with np.errstate(all="ignore"):
        residual = syy - sy * sy / n - (sxy - sx * sy / n) ** 2 / (sxx - sx * sx / n)
        rms = np.where(n > 2, np.sqrt(np.maximum(residual, 0) / n), np.where(n == 2, 0, np.inf))
    worst, cuts = rms[:, 0], np.empty((len(rms), 0), np.int64)
    while True:
        yield (x[cuts[-1] - 1] + x[cuts[-1]]) / 2, float(worst[-1])
        options = np.fmax(worst, rms)
        before, worst = options.argmin(axis=1), options.min(axis=1)
        cuts = np.column_stack([cuts[before], before])


def _levelled(x: Floats, y: Floats, knots: Floats) -> Hinges:
    """The continuous fit with the least largest error, with knots that start at `knots`."""
    weights, fits = np.ones(len(x)), []
    for _ in range(_ROUNDS):
        hinges = np.maximum(x[:, None] - knots, 0)
        basis = np.column_stack([np.ones(len(x)), x, hinges])
        terms = _least_squares(basis, y, weights)
        errors = y - basis @ terms
        fits.append(Hinges(terms[0], terms[1], knots, terms[2:], float(np.abs(errors).max())))
        if fits[-1].error < 1e-9:
            break
        moving = np.column_stack([basis, (hinges > 0) * -terms[2:]])
        gaps = np.diff(np.r_[0, knots, 1]) / 3
        knots = knots + _least_squares(moving, errors, weights)[len(terms) :].clip(
            -gaps[:-1], gaps[1:]
        )
        weights *= np.abs(errors) / fits[-1].error + 0.1
        weights /= weights.max()
    return min(fits, key=lambda fit: fit.error)


def _least_squares(basis: Floats, y: Floats, weights: Floats) -> Floats:
    weighted = basis.T * weights
    normal = weighted @ basis
    normal += np.diag(1e-14 * normal.diagonal() + 1e-30)
    return np.asarray(np.linalg.solve(normal, weighted @ y))
