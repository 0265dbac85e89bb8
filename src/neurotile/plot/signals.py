"""Voltages against time: labelled lines, activity maps, and what the acoustic network hears."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from neurotile.errors import ParameterError
from neurotile.plot._figure import COLOURS, FAINT, INK, dress, legend, new_figure

if TYPE_CHECKING:
    from neurotile.sim.sound import Sound
    from neurotile.sim.trace import Trace

Floats = NDArray[np.float64]

_LINES = 10  # more neurons than this are easier to read as a map
_PANELS = 12
_PIXELS = 1500  # longer data is pooled first, keeping its extremes
_QUIET = 0.25  # V: the least that a scale spans, so that silence does not look like activity

# The colour map of each detector, and what it answers to.
_DETECTORS = {
    "sharp": ("bone_r", "spectral peaks, by centre–surround"),
    "on": ("Greens", "a band grows"),
    "off": ("Purples", "a band fades"),
    "rising": ("Oranges", "sound moves up a band"),
    "falling": ("Blues", "sound moves down a band"),
}


def traces(
    trace: "Trace",
    names: Sequence[str] | None = None,
    *,
    inputs: "Trace | None" = None,
    title: str | None = None,
) -> Figure:
    """A panel for each population: a labelled line a neuron, or a map if they are many.

    `inputs` is a second trace, of what drove the run. It is drawn on top.
    """
    return _panels(trace, names, inputs, title, _LINES)


def activity(
    trace: "Trace",
    names: Sequence[str] | None = None,
    *,
    inputs: "Trace | None" = None,
    title: str | None = None,
) -> Figure:
    """As `traces`, but always maps: time across, neurons up, and voltage as colour."""
    return _panels(trace, names, inputs, title, 0)


def hearing(
    sound: "Sound",
    cochleagram: tuple[Floats, Floats],
    frequencies: Floats,
    trace: "Trace",
    *,
    title: str | None = None,
) -> Figure:
    """A sound, its cochlea's output and each detector of the acoustic network, on one time axis."""
    names = [name for name in _DETECTORS if name in trace.names]
    figure = new_figure(9, 2.6 + 1.2 * len(names), title)
    wave, bands, *rest = figure.subplots(
        2 + len(names), sharex=True, height_ratios=[0.55, 1.3, *[1] * len(names)]
    )
    seconds = np.arange(len(sound.samples)) / sound.rate
    wave.plot(*_extremes(seconds, sound.samples), color=INK, linewidth=0.6)
    peak = 1.1 * float(np.abs(sound.samples).max()) or 1.0
    wave.set(ylim=(-peak, peak), yticks=[])
    dress(wave, "sound", f"{sound.duration:.3g} s at {sound.rate:,} Hz")

    # Opposite detectors share a scale, so that they can be compared by eye.
    tops = {name: float(trace[name].max()) for name in names}
    for pair in (("on", "off"), ("rising", "falling")):
        tops |= dict.fromkeys(pair, max(tops.get(name, 0) for name in pair))
    times, volts = cochleagram
    _map(bands, times, volts, "magma", float(volts.max()))
    dress(bands, "cochlea", f"envelopes of {len(frequencies)} bands")
    for axes, name in zip(rest, names, strict=True):
        colours, meaning = _DETECTORS[name]
        image = _map(axes, trace.t, trace[name], colours, tops[name])
        image.set_cmap(image.get_cmap().with_extremes(under="white"))
        image.set_clim(vmin=1e-3)
        # A sweep detector sits between its two bands.
        shift = (len(frequencies) - trace[name].shape[1]) / 2
        left, right, low, high = image.get_extent()
        image.set_extent((left, right, low + shift, high + shift))
        dress(axes, name, meaning)
    for axes in (bands, *rest):
        _label_hertz(axes, frequencies)
    _label_time([wave, bands, *rest][-1], trace.t)
    return figure


def _panels(
    trace: "Trace",
    names: Sequence[str] | None,
    inputs: "Trace | None",
    title: str | None,
    lines: int,
) -> Figure:
    chosen = [names] if isinstance(names, str) else list(trace.names if names is None else names)
    if not chosen:
        raise ParameterError("there is nothing to plot; record at least one population")
    if names is None and len(chosen) > _PANELS:
        title = f"{title or 'Trace'}: the first {_PANELS} of {len(chosen)} populations"
        chosen = chosen[:_PANELS]
    shown = [(inputs, name, "channel") for name in inputs.names[:_PANELS]] if inputs else []
    shown += [(trace, name, "neuron") for name in chosen]
    figure = new_figure(9, 1.1 + (1.9 if len(shown) > 1 else 3.0) * len(shown), title)
    panels = figure.subplots(len(shown), sharex=True, squeeze=False)[:, 0]
    for axes, (source, name, element) in zip(panels, shown, strict=True):
        volts = source[name].reshape(len(source.t), -1)
        size, low, top = volts.shape[1], min(volts.min(), 0), max(float(volts.max()), _QUIET)
        if size > lines:
            _map(axes, source.t, volts, "magma", top)
            axes.set_ylabel(element)
            axes.yaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        else:
            drawn = [
                axes.plot(*_extremes(source.t, column), color=colour, linewidth=1.4)[0]
                for column, colour in zip(volts.T, COLOURS, strict=False)
            ]
            legend(axes, zip(source.labels(name), drawn, strict=True))
            axes.set(ylabel="volts", ylim=(low - 0.04 * (top - low), top + 0.06 * (top - low)))
            axes.grid(color=FAINT, linewidth=0.5)
        heading = f"{name} (input)" if source is inputs else name
        dress(axes, heading, f"{size:,} {element}s" if size > 1 else "")
    _label_time(panels[-1], trace.t)
    return figure


def _map(axes: Axes, times: Floats, volts: Floats, colours: str, top: float) -> AxesImage:
    half = (times[1] - times[0]) / 2 if len(times) > 1 else 5e-4
    image = axes.imshow(
        _pool(_pool(volts, np.maximum).T, np.maximum),
        extent=(times[0] - half, times[-1] + half, -0.5, volts.shape[1] - 0.5),
        origin="lower",
        aspect="auto",
        interpolation="nearest" if volts.shape[1] <= 100 else "antialiased",
        cmap=colours,
        vmin=0,
        vmax=max(top, _QUIET),
    )
    bar = axes.figure.colorbar(image, cax=axes.inset_axes((1.012, 0, 0.014, 1)), format="%g V")
    bar.locator = MaxNLocator(3, steps=[1, 2, 5, 10])
    dress(bar.ax, "")
    return image


def _pool(values: Floats, keep: np.ufunc) -> Floats:
    """At most `_PIXELS` rows, each the extreme of those that it stands for."""
    starts = np.linspace(0, len(values), min(len(values), _PIXELS), endpoint=False)
    return np.asarray(keep.reduceat(values, starts.round().astype(np.intp)))


def _extremes(times: Floats, values: Floats) -> tuple[Floats, Floats]:
    """A line that looks the same, with few enough points to draw quickly."""
    if len(times) <= 4 * _PIXELS:
        return times, values
    spans = np.column_stack([_pool(values, np.minimum), _pool(values, np.maximum)])
    return _pool(times, np.minimum).repeat(2), spans.ravel()


def _label_hertz(axes: Axes, frequencies: Floats) -> None:
    marks = [
        hertz
        for hertz in (50, 100, 200, 500, 1000, 2000, 5000, 10_000, 20_000)
        if frequencies[0] <= hertz <= frequencies[-1]
    ] or [round(frequencies[0]), round(frequencies[-1])]
    bands = np.interp(np.log(marks), np.log(frequencies), np.arange(len(frequencies)))
    axes.set_yticks(bands, [f"{hertz:,}" for hertz in marks])
    axes.set(ylim=(-0.5, len(frequencies) - 0.5), ylabel="Hz")


def _label_time(axes: Axes, times: Floats) -> None:
    axes.set_xlabel("time (s)")
    if len(times) > 1:
        axes.set_xlim(times[0], times[-1])
