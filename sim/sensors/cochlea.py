"""A silicon cochlea: sound in, one slowly changing voltage for each frequency band out.

Each band is a fourth-order gammatone filter, built as four complex one-pole filters in a row.
The magnitude of its output is the band's envelope, free of the ripple that a rectifier leaves.
The envelope is smoothed, and compressed logarithmically. The paper names a cochlea as a source
of inputs; every figure here is assumed.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, repeat
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from neurotile._checks.arrays import Floats
from neurotile._checks.fields import integer
from neurotile._checks.scalars import expect, finite, positive
from neurotile._display.progress import reporting
from neurotile.errors import ParameterError
from neurotile.sim.blocks.block import Block, Run, parameter
from neurotile.sim.blocks.ports import Port, Ports
from neurotile.sim.sensors.recording import Recording
from neurotile.sim.sensors.sound import Sound, played
from neurotile.sim.stimulus import Signal

if TYPE_CHECKING:
    from neurotile.sim.sensors.gammatone import Filterbank

_TOP = 0.45  # of the sample rate: a recording's own anti-alias filter cuts in above it
_QUIETEST = 1e-3  # of full scale: automatic gain stops here, so that dither stays quiet

Pieces = Iterator[tuple[Floats, Floats]]


@dataclass(frozen=True, kw_only=True)
class Cochlea(Block):
    """A silicon cochlea. Call it with a `Sound` to get an input for `simulate`.

    As a block it turns `sound` into `envelope` and `volts` causally: no band is read ahead, and
    `level` defaults to full scale.

    Parameters
    ----------
    mismatch
        The standard deviation of each band's centre frequency, as a share of it.
    seed
        Names one physical chip.
    bands
        How many bands. They are evenly spaced in octaves.
    low, high
        The centres of the lowest and the highest band, in hertz. `high` is lowered to 0.45 of the
        sample rate if it is above that.
    bandwidth
        How far from its centre a band is 12 dB down, in units of the spacing between bands.
    smoothing
        Seconds: the time constant of the envelopes.
    dynamic_range
        Decibels below `level` at which the compression turns from logarithmic to linear.
    level
        The amplitude that gives `ceiling`, as a share of full scale. None takes each sound's
        loudest envelope.
    ceiling
        The largest output, in volts.
    sample
        Seconds between output values.
    rate
        Hertz: how often the block samples its input. A `Sound` has its own rate.
    """

    bands: int = integer(18, low=2, high=1024)
    low: float = parameter(180.0, "Hz")
    high: float = parameter(6000.0, "Hz")
    bandwidth: float = parameter(0.6, "spacings")
    smoothing: float = parameter(4e-3, "s", low=0)
    dynamic_range: float = parameter(45.0, "dB", low=0, high=200)
    level: float | None = parameter(None, "1")
    ceiling: float = parameter(4.0, "V")
    sample: float = parameter(1e-3, "s")
    rate: int = integer(16_000, low=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.high <= self.low:
            raise ParameterError(
                f"Cochlea.high must be above low ({self.low:g} Hz), not {self.high:g} Hz"
            )

    def frequencies(self, rate: int) -> Floats:
        """The centre of each band, in hertz.

        Parameters
        ----------
        rate
            The sound's sample rate, in hertz.
        """
        top = min(self.high, _TOP * positive("the sample rate", rate))
        if top < min(self.high, 2 * self.low):
            raise ParameterError(
                f"a sample rate of {rate:,} Hz leaves less than an octave above the lowest band "
                f"({self.low:g} Hz); use a recording with a higher rate"
            )
        return np.geomspace(self.low, top, self.bands)

    def __call__(self, sound: Sound, *, tail: float = 0.0) -> tuple[Floats, Floats]:
        """The compressed envelope of each band of a sound.

        Parameters
        ----------
        sound
            What to hear.
        tail
            Seconds of silence to add after it.

        Returns
        -------
        tuple
            The times in seconds, and the volts `(times, bands)`.
        """
        times, envelopes = self.envelopes(sound, tail=tail)
        return times, self._compress(envelopes, max(float(envelopes.max()), _QUIETEST))

    def envelopes(self, sound: Sound, *, tail: float = 0.0) -> tuple[Floats, Floats]:
        """The envelopes before compression. A tone at a band's centre gives its own amplitude.

        Parameters
        ----------
        sound
            What to hear.
        tail
            Seconds of silence to add after it.

        Returns
        -------
        tuple
            The times in seconds, and the amplitudes `(times, bands)`, with full scale at 1.
        """
        expect(sound, Sound, "Sound(samples, rate) or Sound.load(path)")
        times, envelopes = zip(*_envelopes(self, played(sound), tail), strict=True)
        return np.concatenate(times), np.concatenate(envelopes)

    def ports(self) -> Ports:
        outputs = {"envelope": Port("1", self.bands), "volts": Port("V", self.bands)}
        return Ports(inputs={"sound": Port("1")}, outputs=outputs)

    def start(self, initial: Mapping[str, ArrayLike] | None = None) -> Run:
        if initial:
            raise ParameterError("a cochlea always starts silent; leave out initial")
        return _Listening(self)

    def _filters(self, rate: int) -> tuple["Filterbank", Floats]:
        """The filters, and the width of each in hertz."""
        from neurotile.sim.sensors.gammatone import Filterbank

        centres = self.frequencies(rate)
        widths = self.bandwidth * math.log(centres[1] / centres[0]) * centres
        centres = centres * self.variation("centre", self.bands)
        poles = np.exp(2 * np.pi * (1j * centres - widths) / rate)
        memory = math.exp(-1 / (self.smoothing * rate)) if self.smoothing else 0.0
        return Filterbank(poles, memory), widths

    def _compress(self, envelopes: Floats, default_level: float) -> Floats:
        gain = 10 ** (self.dynamic_range / 20)
        compressed = np.log1p(gain * envelopes / (self.level or default_level)) / np.log1p(gain)
        return np.asarray(self.ceiling * np.minimum(compressed, 1.0))


def count_times(cochlea: Cochlea, recording: Recording, tail: float) -> int:
    """How many output values each band has for a recording and `tail` seconds of silence."""
    span = recording.frames / recording.rate + finite("tail", tail, 0)
    return max(1, math.ceil(span / cochlea.sample - 1e-9)) + 1


def stream_volts(cochlea: Cochlea, recording: Recording, tail: float) -> Pieces:
    """What calling the cochlea gives, in pieces. An automatic level takes a pass of its own."""
    loudest, count = _QUIETEST, count_times(cochlea, recording, tail)
    if cochlea.level is None:
        with reporting("finding the level") as report:
            for times, envelopes in _envelopes(cochlea, recording, tail):
                loudest = max(loudest, float(envelopes.max()))
                report(times[-1] / (count * cochlea.sample))
    pieces = _envelopes(cochlea, recording, tail)
    return ((times, cochlea._compress(envelopes, loudest)) for times, envelopes in pieces)


def _envelopes(cochlea: Cochlea, recording: Recording, tail: float) -> Pieces:
    rate, count = recording.rate, count_times(cochlea, recording, tail)
    filters, widths = cochlea._filters(rate)
    # Narrow bands answer later, which would make every click a falling sweep. Each is read
    # ahead by the time that its response to a click takes to peak.
    delays = 3 / (2 * np.pi * widths)
    centred = (piece - recording.mean for piece in recording.pieces())
    done, start, begun = 0, 0, np.empty((0, cochlea.bands))
    for samples in chain(centred, repeat(np.zeros(rate // 20 + 1))):
        due = min(count, int((start + len(samples)) / rate / cochlea.sample) + 2)
        times = np.arange(done, due, dtype=np.float64) * cochlea.sample
        reads = np.rint((times[:, None] + delays) * rate).astype(np.int64) - start
        begun = np.vstack([begun, np.empty((len(times) - len(begun), cochlea.bands))])
        filters.hear(samples, reads, begun)
        if full := int((reads.max(axis=1) < len(samples)).sum()):
            yield times[:full], begun[:full]
        done, start, begun = done + full, start + len(samples), begun[full:]
        if done == count:
            return


class _Listening:
    """The cochlea's run as a block. Its outputs hold from one sample of the sound to the next."""

    def __init__(self, cochlea: Cochlea) -> None:
        self._cochlea, (self._filters, _) = cochlea, cochlea._filters(cochlea.rate)
        self._heard, self._latest = 0, np.zeros(cochlea.bands)

    def advance(self, times: Floats, inputs: Mapping[str, Signal]) -> dict[str, Floats]:
        rate = self._cochlea.rate
        counts = np.ceil(times * rate - 1e-6).astype(np.int64)  # of the samples before each time
        samples = inputs["sound"].at(np.arange(self._heard, counts[-1]) / rate)
        envelopes = np.tile(self._latest, (len(times), 1))
        reads = np.tile(counts[:, None] - self._heard - 1, self._cochlea.bands)
        self._filters.hear(samples, reads, envelopes)
        self._heard, self._latest = int(counts[-1]), envelopes[-1].copy()
        return {"envelope": envelopes, "volts": self._cochlea._compress(envelopes, 1.0)}
