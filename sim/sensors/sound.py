"""Sounds for the cochlea: read from a file, or synthesised."""

import io
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neurotile._checks.arrays import Floats
from neurotile._checks.scalars import finite, positive, whole
from neurotile._files.audio import soundfile
from neurotile._files.disk import StrPath, write_bytes
from neurotile.errors import ParameterError
from neurotile.sim.sensors.recording import Recording, cut, mixed, open_recording

_FADE = 5e-3  # s: long enough that a synthesised sound starts and ends without a click
_SURROUND = 8  # channels that even a sound of a few frames may have


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Sound:
    """One channel of sound. Its `samples` are floats, with full scale at 1.

    Parameters
    ----------
    samples
        Shares of full scale, or signed PCM as `int8`, `int16` or `int32`. The shape is `(frames,)`,
        `(frames, channels)` or `(channels, frames)`: time runs along the longer axis, or down the
        rows if there are no more than 8 columns. Channels are averaged.
    rate
        The sample rate, in hertz.
    """

    samples: Floats
    rate: int

    def __init__(self, samples: ArrayLike, rate: int) -> None:
        try:
            given = np.asarray(samples)
        except ValueError:
            raise ParameterError("a sound's channels differ in length; cut them to one") from None
        if given.dtype.kind not in "fi" or given.ndim not in (1, 2) or not given.size:
            raise ParameterError(
                "a sound needs at least one sample, as floats or signed PCM of shape (frames,) "
                f"or (frames, channels), not {given.dtype} of shape {given.shape}"
            )
        rate, table = whole("the sample rate", rate, 1), given.reshape(len(given), -1)
        if table.shape[1] > max(len(table), _SURROUND):
            table = table.T
        mono = _joined(mixed(lambda: cut(table), rate, "this sound", "give only one of them"))
        if given.dtype.kind == "i" and given.dtype.itemsize <= 4:
            mono /= -float(np.iinfo(given.dtype).min)
        mono.flags.writeable = False
        object.__setattr__(self, "samples", mono)
        object.__setattr__(self, "rate", rate)

    @property
    def duration(self) -> float:
        """Seconds."""
        return len(self.samples) / self.rate

    @classmethod
    def load(cls, path: StrPath, *, channel: int | None = None) -> Self:
        """Read a recording.

        Parameters
        ----------
        path
            WAV, FLAC, Ogg, MP3, or another format that libsndfile reads.
        channel
            One channel, counted from 0. By default all are averaged.
        """
        with open_recording(path, channel) as recording:
            return cls(_joined(recording), recording.rate)

    def save(self, path: StrPath) -> None:
        """Write a 16-bit WAV file.

        Parameters
        ----------
        path
            The file to make or replace.
        """
        stream = io.BytesIO()
        soundfile().write(stream, self.samples, self.rate, "PCM_16", format="WAV")
        write_bytes(path, stream.getvalue())

    @classmethod
    def sweep(
        cls,
        start: float,
        end: float,
        duration: float,
        *,
        rate: int = 16_000,
        amplitude: float = 0.5,
        linear: bool = False,
    ) -> Self:
        """A tone that glides from one frequency to another.

        Parameters
        ----------
        start, end
            Hertz.
        duration
            Seconds.
        rate
            The sample rate, in hertz.
        amplitude
            A share of full scale.
        linear
            Whether it glides evenly in hertz, and not in octaves.
        """
        rate = whole("the sample rate", rate, 1)
        start, end = (finite("a sweep's frequency", each, 1, rate / 2) for each in (start, end))
        count = max(1, round(positive("duration", duration) * rate))
        hertz = (np.linspace if linear else np.geomspace)(start, end, count)
        return cls(finite("amplitude", amplitude, 0) * _tone(hertz, rate), rate)

    @classmethod
    def demo(cls) -> Self:
        """A steady chord, a rising sweep, a falling sweep and a warble, with pauses between."""
        rate, count = 16_000, 6400
        chord = sum(_tone(np.full(count // 2, hertz), rate) for hertz in (335, 940, 2630))
        glide = np.geomspace(200, 5500, count)
        warble = 1100 * 2 ** (1.2 * np.sin(np.linspace(0, 4 * np.pi, 3 * count // 2)))
        pause = np.zeros(count // 4)
        parts = [chord, *(_tone(hertz, rate) for hertz in (glide, glide[::-1], warble))]
        return cls(0.3 * np.hstack([piece for part in parts for piece in (pause, part)]), rate)

    def __repr__(self) -> str:
        return f"<Sound: {self.duration:.3g} s at {self.rate:,} Hz>"


def _tone(hertz: NDArray[np.floating], rate: int) -> Floats:
    """A sine with the given frequency at each sample."""
    ramp = np.minimum(np.arange(len(hertz)) / (_FADE * rate), 1)
    fade = np.sin(np.pi / 2 * np.minimum(ramp, ramp[::-1])) ** 2
    return np.asarray(fade * np.sin(2 * np.pi * np.cumsum(hertz) / rate))


def _joined(recording: Recording) -> Floats:
    return np.concatenate(list(recording.pieces()))


def played(sound: Sound) -> Recording:
    """A sound in pieces."""
    samples = sound.samples
    return Recording(sound.rate, len(samples), float(samples.mean()), lambda: cut(samples))
