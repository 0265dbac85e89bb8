"""Noise as a fixed function of time, so that no solver, step or probe can change it.

It is piecewise linear between knots half a period of its bandwidth apart. White noise is an
independent value at each knot. Flicker noise adds equal layers on every second knot, every
fourth, and so on (the Voss construction), whose spectra add up to 1/f.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from neurotile._checks.scalars import whole
from neurotile.sim.clock import TICK, to_ticks
from neurotile.sim.device.effects import Noise

Floats = NDArray[np.float32]

_LOWEST = 0.01  # Hz, below which flicker noise is flat


class NoiseStream:
    """The noise in the sum of every neuron of a machine, on one set of chips for each seed."""

    def __init__(self, noise: Noise, neurons: int, seeds: Sequence[int]) -> None:
        from neurotile.sim.device.pages import new_pages

        self.period = int(to_ticks(0.5 / noise.bandwidth))
        layers = math.ceil(math.log2(noise.bandwidth / _LOWEST)) if noise.flicker else 1
        # Straight lines between knots keep 2/3 of their power, and a layer covers one octave.
        variances = np.full(layers, 1.5 * math.log(2) * noise.flicker**2)
        variances[0] += noise.white**2 / (2 * self.period * TICK)
        seeds = [whole("seed", seed) for seed in seeds]
        self._pages = new_pages(np.sqrt(variances).astype(np.float32), neurons, seeds)
        self.rms = float(self._pages.spreads[0])
        """Of the part that changes from knot to knot."""

    def knots(self, start: int, stop: int) -> range:
        """The numbers of the knots that enclose a span of ticks."""
        return range(start // self.period, stop // self.period + 2)

    def fill(self, first: int, columns: NDArray[np.integer], out: Floats) -> None:
        """Put the knots from number `first` on in the rows of `out`, each neuron in its column."""
        from neurotile.sim.device.pages import fill

        fill(self._pages, first, columns.astype(np.uint32), out)
