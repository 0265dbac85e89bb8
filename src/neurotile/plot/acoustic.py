"""What the acoustic network hears."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from neurotile._checks.arrays import Floats
from neurotile._checks.scalars import instance
from neurotile.errors import ParameterError
from neurotile.plot._figure import INK, dress, new_figure
from neurotile.plot._timeline import Pooled, draw_map, label_time
from neurotile.sim import Cochlea, Sound, Trace
from neurotile.sim.sensors.cochlea import Pieces
from neurotile.sim.sensors.recording import Recording
from neurotile.sim.sensors.sound import played

# The colour map of each detector, and what it answers to.
_DETECTORS = {
    "sharp": ("bone_r", "spectral peaks, by centre–surround"),
    "on": ("Greens", "a band grows"),
    "off": ("Purples", "a band fades"),
    "rising": ("Oranges", "sound moves up a band"),
    "falling": ("Blues", "sound moves down a band"),
}


def hearing(
    sound: Sound, trace: Trace, *, cochlea: Cochlea | None = None, title: str | None = None
) -> Figure:
    """A sound, what a cochlea makes of it, and each detector in the acoustic network's trace.

    Parameters
    ----------
    sound
        What was heard.
    trace
        A run of `acoustic_network` on it.
    cochlea
        The one that fed the network, if it was not the default.
    title
        A heading for the picture.
    """
    sound, trace = instance("sound", sound, Sound), instance("trace", trace, Trace)
    cochlea = Cochlea() if cochlea is None else instance("cochlea", cochlea, Cochlea)
    times, volts = cochlea(sound, tail=max(float(trace.t[-1]) - sound.duration, 0))
    names = [name for name in _DETECTORS if name in trace.names]
    if not names or any(cochlea.bands - trace[name].shape[1] not in (0, 1) for name in names):
        raise ParameterError(
            f"{trace!r} is not of an acoustic network with {cochlea.bands} bands; "
            "record its detectors, and give the cochlea that fed it"
        )
    return _draw(played(sound), cochlea, (times, volts), trace, title)


class Overview:
    """The picture of `hearing`, gathered from pieces as they pass. They hold `count` times."""

    def __init__(self, sound: Recording, cochlea: Cochlea, count: int) -> None:
        self._sound, self._cochlea, self._end = sound, cochlea, (count - 1) * cochlea.sample
        self._volts = Pooled(count)
        self._detectors = defaultdict[str, Pooled](lambda: Pooled(count))

    def of_cochlea(self, pieces: Pieces) -> Pieces:
        """Pass on the cochlea's times and volts."""
        for times, volts in pieces:
            self._volts.add(volts)
            yield times, volts

    def of_detectors(self, pieces: Iterator[Trace]) -> Iterator[Trace]:
        """Pass on the trace."""
        for piece in pieces:
            for name in piece:
                self._detectors[name].add(piece[name])
            yield piece

    def draw(self, title: str) -> Figure:
        """The picture, once everything has passed."""
        times = np.linspace(0, self._end, len(volts := self._volts.values))
        trace = Trace(times, {name: each.values for name, each in self._detectors.items()})
        return _draw(self._sound, self._cochlea, (times, volts), trace, title)


def _draw(
    sound: Recording,
    cochlea: Cochlea,
    heard: tuple[Floats, Floats],
    trace: Trace,
    title: str | None,
) -> Figure:
    (times, volts), frequencies = heard, cochlea.frequencies(sound.rate)
    names, duration = [name for name in _DETECTORS if name in trace], sound.frames / sound.rate
    figure = new_figure(9, 2.6 + 1.2 * len(names), title)
    wave, bands, *rest = figure.subplots(
        2 + len(names), sharex=True, height_ratios=[0.55, 1.3, *[1] * len(names)]
    )
    lowest, highest = Pooled(sound.frames, np.minimum), Pooled(sound.frames)
    for piece in sound.pieces():
        lowest.add(piece)
        highest.add(piece)
    spans = np.column_stack([lowest.values, highest.values])
    seconds = np.linspace(0, duration, len(spans), endpoint=False)
    wave.plot(seconds.repeat(2), spans.ravel(), color=INK, linewidth=0.6)
    peak = 1.1 * float(np.abs(spans).max()) or 1.0
    wave.set(ylim=(-peak, peak), yticks=[])
    dress(wave, "sound", f"{duration:,.{2 if duration < 100 else 0}f} s at {sound.rate:,} Hz")

    # Opposite detectors share a scale, so that they can be compared by eye.
    tops = {name: float(trace[name].max()) for name in names}
    for pair in (("on", "off"), ("rising", "falling")):
        tops |= dict.fromkeys(pair, max(tops.get(name, 0) for name in pair))
    draw_map(bands, times, volts, "magma", float(volts.max()))
    dress(bands, "cochlea", f"envelopes of {len(frequencies)} bands")
    for axes, name in zip(rest, names, strict=True):
        colours, meaning = _DETECTORS[name]
        image = draw_map(axes, trace.t, trace[name], colours, tops[name])
        image.set_cmap(image.get_cmap().with_extremes(under="white"))
        image.set_clim(vmin=1e-3)
        # A sweep detector sits between its two bands.
        shift = (len(frequencies) - trace[name].shape[1]) / 2
        left, right, low, high = image.get_extent()
        image.set_extent((left, right, low + shift, high + shift))
        dress(axes, name, meaning)
    for axes in (bands, *rest):
        _label_hertz(axes, frequencies)
    label_time([wave, bands, *rest][-1], trace.t)
    return figure


def _label_hertz(axes: Axes, frequencies: Floats) -> None:
    marks = [
        hertz
        for hertz in (50, 100, 200, 500, 1000, 2000, 5000, 10_000, 20_000)
        if frequencies[0] <= hertz <= frequencies[-1]
    ] or [round(frequencies[0]), round(frequencies[-1])]
    bands = np.interp(np.log(marks), np.log(frequencies), np.arange(len(frequencies)))
    axes.set_yticks(bands, [f"{hertz:,}" for hertz in marks])
    axes.set(ylim=(-0.5, len(frequencies) - 0.5), ylabel="Hz")
