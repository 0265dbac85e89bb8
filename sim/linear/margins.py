"""The gain and phase margins of the loops through one signal.

Let `T` be what comes back to a signal when a small one is added to it, with all loops closed. The
gain around those loops is `R = T / (1 + T)`, and the machine is on the edge where `R = 1`. So a
gain of `1 + 1 / T` brings it there wherever `T` is real, and `|R| = 1` wherever `Re T = -1/2`.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq

from neurotile._checks.arrays import Array, Floats

_BEYOND = 1e3  # how far the search goes past the slowest and the fastest pole
_IN_DECADE = 24
_NARROWEST = 1e-7  # of a pole's frequency: a lossless one has no gain at its very centre
_SHARP = 0.3  # the damping ratio below which a pole gets frequencies of its own


@dataclass(frozen=True, kw_only=True)
class Margins:
    """How far the loops through one neuron are from oscillating or latching."""

    gain: float
    """The factor above 1 by which their gain may rise. It is infinite if none is too much."""
    low_gain: float
    """The factor below 1 to which it may fall, or 0."""
    phase: float
    """Degrees by which their phase may shift. It is infinite if their gain never reaches 1."""
    crossover: float
    """The hertz at which that gain is 1, or NaN."""


def margins_of(returned: Callable[[float], complex], poles: Array) -> Margins:
    """Those of stable loops with some `poles`. `returned` is `T` at an angular frequency."""
    grid = frequencies_of(poles, _BEYOND)
    values = np.array([returned(each) for each in grid])

    def zeros(part: Callable[[Array], Array]) -> list[float]:
        def at(frequency: float) -> float:
            return float(part(np.array(returned(frequency))))

        changes = np.flatnonzero(np.diff(np.signbit(part(values))))
        return [brentq(at, *grid[k : k + 2], rtol=1e-10) for k in changes]

    real = np.array([returned(each).real for each in (0, *zeros(np.imag))])
    gains = 1 + 1 / real[real != 0]
    unity = zeros(lambda value: value.real + 0.5)
    shifts = [abs(np.angle(t / (1 + t), deg=True)) for t in map(returned, unity)]
    phase, crossover = min(zip(shifts, unity, strict=True), default=(np.inf, np.nan))
    return Margins(
        gain=float(gains[gains > 1].min(initial=np.inf)),
        low_gain=float(gains[gains < 1].max(initial=0)),
        phase=float(phase),
        crossover=crossover / (2 * np.pi),
    )


def frequencies_of(poles: Array, beyond: float) -> Floats:
    """A grid, in the poles' unit, that passes them by a factor and follows each sharp one."""
    low, high = np.abs(poles).min() / beyond, np.abs(poles).max() * beyond
    broad = np.geomspace(low, high, round(_IN_DECADE * np.log10(high / low)))
    sharp = poles[np.abs(poles.real) < _SHARP * poles.imag, None]
    widths = np.maximum(np.abs(sharp.real), _NARROWEST * sharp.imag)
    close = sharp.imag + widths * np.tan(np.linspace(-1.5, 1.5, 16))
    return np.union1d(broad, close[close > low])
