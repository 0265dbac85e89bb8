"""A silicon cochlea: sound in, one slowly changing voltage for each frequency band out.

Each band is a fourth-order gammatone filter, built as four complex one-pole filters in a row.
The magnitude of its output is the band's envelope, free of the ripple that a rectifier leaves.
The envelope is smoothed, and compressed logarithmically. The paper names a cochlea as a source
of inputs; every figure here is assumed.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from neurotile._checks import finite, positive, whole
from neurotile.errors import ParameterError
from neurotile.sim.sound import Sound

__all__ = ["Cochlea"]

Floats = NDArray[np.float64]

_TOP = 0.45  # of the sample rate: a recording's own anti-alias filter cuts in above it
_QUIETEST = 1e-3  # of full scale: automatic gain stops here, so that dither stays quiet
_BLOCK = 1 << 16  # samples filtered at a time, which bounds the memory for long recordings
_TINY = 1e-30  # keeps the filters out of slow subnormal numbers during silence


@dataclass(frozen=True, kw_only=True)
class Cochlea:
    """Call it with a `Sound` to get an input for `simulate`: a pair `(times, volts)`."""

    bands: int = 18
    low: float = 180.0
    """Hertz: the centre of the lowest band."""
    high: float = 6000.0
    """Hertz: the centre of the highest band, if the sample rate allows it."""
    bandwidth: float = 0.6
    """How far from its centre a band is 12 dB down, in spacings between bands."""
    smoothing: float = 4e-3
    """Seconds: the time constant of the envelopes."""
    dynamic_range: float = 45.0
    """Decibels below `level` at which the compression turns from logarithmic to linear."""
    level: float | None = None
    """The amplitude that gives `ceiling`. None takes each sound's loudest envelope."""
    ceiling: float = 4.0
    """Volts."""
    sample: float = 1e-3
    """Seconds between output values."""

    def __post_init__(self) -> None:
        whole("Cochlea.bands", self.bands, 2, 1024)
        for name in ("low", "high", "bandwidth", "ceiling", "sample"):
            positive(f"Cochlea.{name}", getattr(self, name))
        finite("Cochlea.smoothing", self.smoothing, 0)
        finite("Cochlea.dynamic_range", self.dynamic_range, 0, 200)
        if self.level is not None:
            positive("Cochlea.level", self.level)
        if self.high <= self.low:
            raise ParameterError(
                f"Cochlea.high must be above low ({self.low:g} Hz), not {self.high:g} Hz"
            )

    def frequencies(self, rate: int) -> Floats:
        """The centre of each band, in hertz, for sound at a sample rate."""
        top = min(self.high, _TOP * positive("the sample rate", rate))
        if top < min(self.high, 2 * self.low):
            raise ParameterError(
                f"a sample rate of {rate:,} Hz leaves less than an octave above the lowest band "
                f"({self.low:g} Hz); use a recording with a higher rate"
            )
        return np.geomspace(self.low, top, self.bands)

    def __call__(self, sound: Sound, *, tail: float = 0.0) -> tuple[Floats, Floats]:
        """The times, and the volts `(times, bands)`, of a sound and `tail` seconds of silence."""
        times, envelopes = self.envelopes(sound, tail=tail)
        level = self.level or max(float(envelopes.max()), _QUIETEST)
        gain = 10 ** (self.dynamic_range / 20)
        compressed = np.log1p(gain * envelopes / level) / np.log1p(gain)
        return times, self.ceiling * np.minimum(compressed, 1.0)

    def envelopes(self, sound: Sound, *, tail: float = 0.0) -> tuple[Floats, Floats]:
        """As a call, but uncompressed: a tone at a band's centre gives its own amplitude."""
        if not isinstance(sound, Sound):
            raise ParameterError(
                f"a cochlea hears a Sound, not a {type(sound).__name__}; "
                "use Sound(samples, rate) or Sound.load(path)"
            )
        centres = self.frequencies(sound.rate)
        widths = self.bandwidth * math.log(centres[1] / centres[0]) * centres
        span = sound.duration + finite("tail", tail, 0)
        steps = max(1, math.ceil(span / self.sample - 1e-9))
        times = np.arange(steps + 1, dtype=np.float64) * self.sample
        # Narrow bands answer later, which would make every click a falling sweep. Each is read
        # ahead by the time that its response to a click takes to peak.
        delays = 3 / (2 * np.pi * widths)
        reads = np.rint((times + delays[:, None]) * sound.rate).astype(np.int64)
        samples = np.full(max(reads.max() + 1, len(sound.samples)), _TINY)
        samples[: len(sound.samples)] += sound.samples - sound.samples.mean()
        poles = np.exp(2 * np.pi * (1j * centres - widths) / sound.rate)
        memory = math.exp(-1 / (self.smoothing * sound.rate)) if self.smoothing else 0.0
        bands = [_band(samples, pole, memory, at) for pole, at in zip(poles, reads, strict=True)]
        return times, np.column_stack(bands)


def _band(samples: Floats, pole: complex, memory: float, reads: NDArray[np.int64]) -> Floats:
    """One band's smoothed envelope, at the sample numbers `reads`."""
    from scipy.signal import lfilter, sosfilt

    pair = [(1 - abs(pole)) ** 2, 0, 0, 1, -2 * pole, pole**2]
    ringing, held = np.zeros((2, 2), complex), np.zeros(1)
    envelope = np.empty(len(reads))
    for start in range(0, len(samples), _BLOCK):
        analytic, ringing = sosfilt([pair, pair], samples[start : start + _BLOCK], zi=ringing)
        # A complex filter passes half of a real tone: the half with positive frequency.
        smooth, held = lfilter([2 * (1 - memory)], [1, -memory], np.abs(analytic), zi=held)
        due = slice(*np.searchsorted(reads, [start, start + _BLOCK]))
        envelope[due] = smooth[reads[due] - start]
    return np.where(envelope > 1e3 * _TINY, envelope, 0.0)
