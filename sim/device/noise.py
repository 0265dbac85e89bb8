"""Noise as a fixed function of time, so that no solver, step or probe can change it.

It is piecewise linear between knots half a period of its bandwidth apart. White noise is an
independent value at each knot. Flicker noise adds equal layers on every second knot, every
fourth, and so on (the Voss construction), whose spectra add up to 1/f.
"""

import math

import numpy as np
from numpy.typing import NDArray

from neurotile.sim.clock import TICK, to_ticks
from neurotile.sim.device.effects import Noise

Floats = NDArray[np.float32]

_LOWEST = 0.01  # Hz, below which flicker noise is flat
_STREAM = 0x4E4F495345  # keeps these draws apart from any others that use the same seed


class NoiseStream:
    """The noise in the sum of every neuron of a machine."""

    def __init__(self, noise: Noise, neurons: int, seed: int) -> None:
        self.period = int(to_ticks(0.5 / noise.bandwidth))
        self._neurons, self._seed = neurons, seed
        self._page = 2 * min(max((1 << 17) // neurons, 1), 32)  # knots that are drawn together
        layers = math.ceil(math.log2(noise.bandwidth / _LOWEST)) if noise.flicker else 1
        # Straight lines between knots keep 2/3 of their power, and a layer covers one octave.
        variances = np.full(layers, 1.5 * math.log(2) * noise.flicker**2)
        variances[0] += noise.white**2 / (2 * self.period * TICK)
        self._spreads = np.sqrt(variances).astype(np.float32)
        self.rms = float(self._spreads[0])
        """Of the part that changes from knot to knot."""
        self._pages: list[dict[int, Floats]] = [{} for _ in range(layers)]

    def between(self, start: int, stop: int) -> tuple[int, int, Floats]:
        """Knots that enclose a span: the time of the first, their period, `[knot, neuron]`."""
        first = start // self.period
        return first * self.period, self.period, self._knots(0, first, stop // self.period + 2)

    def _knots(self, layer: int, first: int, end: int) -> Floats:
        """The sum of this layer and all slower ones, on this layer's knots."""
        pages = range(first // self._page, (end - 1) // self._page + 1)
        skip = pages.start * self._page
        parts = [self._draw(layer, page) for page in pages]
        return (parts[0] if len(parts) == 1 else np.concatenate(parts))[first - skip : end - skip]

    def _draw(self, layer: int, page: int) -> Floats:
        kept = self._pages[layer]
        if page not in kept:
            rng = np.random.Generator(np.random.SFC64([_STREAM, layer, page, self._seed]))
            shape = self._page, self._neurons
            if layer == 0:
                values = rng.standard_normal(shape, dtype=np.float32) * self._spreads[0]
            else:  # even draws cost far less, and the sum of many layers is Gaussian anyway
                draws = rng.bit_generator.random_raw(-(-math.prod(shape) // 4)).view("<i2")
                scale = self._spreads[layer] * np.float32(math.sqrt(12) / (1 << 16))
                values = (draws[: math.prod(shape)].reshape(shape) + np.float32(0.5)) * scale
            if layer + 1 < len(self._spreads):
                half = self._page // 2
                slower = self._knots(layer + 1, page * half, (page + 1) * half + 1)
                values[::2] += slower[:-1]
                values[1::2] += (slower[:-1] + slower[1:]) / 2
            if len(kept) > 1:
                del kept[next(iter(kept))]
            kept[page] = values
        return kept[page]
