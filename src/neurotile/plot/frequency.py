"""Bode plots, with the poles beside them."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, MaxNLocator
from numpy.typing import ArrayLike

from neurotile._checks.arrays import Array, Floats, floats
from neurotile._checks.scalars import instance
from neurotile._display.words import count
from neurotile.errors import ParameterError
from neurotile.plot._figure import COLOURS, FAINT, Figure, dress, legend, new_figure

if TYPE_CHECKING:
    from neurotile.sim import LinearModel

_DEPTH = 120  # dB of gain that are shown


def bode(
    model: "LinearModel", frequencies: ArrayLike | None = None, *, title: str | None = None
) -> Figure:
    """The gain and the phase from each input to each output, and the damping of each pole.

    Parameters
    ----------
    model
        The result of `linearise`. Of more than 12 paths, the strongest are drawn.
    frequencies
        Rising, in hertz. By default they span the poles, and follow each resonance.
    title
        A heading.
    """
    from neurotile.sim.linear.margins import frequencies_of
    from neurotile.sim.linear.model import LinearModel

    poles = instance("model", model, LinearModel).poles / (2 * np.pi)
    moving = poles[np.abs(poles) > 1e-6]
    if frequencies is None:
        hertz = frequencies_of(moving, beyond=10)
    else:
        hertz = floats("frequencies", frequencies)
        if hertz.ndim != 1 or len(hertz) < 2 or (np.diff(hertz, prepend=0) <= 0).any():
            raise ParameterError("frequencies must be two or more, above 0 Hz and rising")
    gains = model.response(hertz).reshape(len(hertz), -1)
    peaks = np.abs(gains).max(axis=0)
    strongest = np.argsort(-peaks, kind="stable")[: len(COLOURS)]
    paths = np.sort(strongest[peaks[strongest] > 0])

    figure = new_figure(8, 6.5, title)
    top, middle, bottom = figure.subplots(3, sharex=True, height_ratios=[3, 2.2, 1.4])
    labels, key = [f"{x} → {y}" for y in model.output_labels for x in model.input_labels], []
    for colour, path in zip(COLOURS, paths, strict=False):
        with np.errstate(divide="ignore"):
            decibels = 20 * np.log10(np.abs(gains[:, path]))
        key.append((labels[path], top.plot(hertz, decibels, color=colour, lw=1.4)[0]))
        middle.plot(hertz, _degrees(gains[:, path]), color=colour, lw=1.4)
    if key:
        legend(top, key)
        low, high = top.get_ylim()
        top.set_ylim(max(low, high - _DEPTH), high)
    top.set(xscale="log", xlim=hertz[[0, -1]], ylabel="dB")
    live = np.count_nonzero(peaks)
    note = f"the strongest {len(paths)} of {live:,} paths" if live > len(paths) else ""
    dress(top, "Gain", note if key else "no input moves an output at this rest")
    middle.set_ylabel("degrees")
    middle.yaxis.set_major_locator(MaxNLocator(6, steps=[1.8, 4.5, 9]))
    dress(middle, "Phase")
    _draw_poles(bottom, moving, len(poles) - len(moving), model.stable)
    for axes in (top, middle, bottom):
        axes.grid(color=FAINT, lw=0.6)
    return figure


def _degrees(gains: Array) -> Floats:
    """The phase without jumps. An inverted signal starts at 180°."""
    degrees = np.unwrap(np.angle(gains, deg=True), period=360)
    return np.asarray(degrees + 360 * (degrees[0] < -135))


def _draw_poles(axes: Axes, poles: Array, still: int, stable: bool) -> None:
    damping = -poles.real / np.abs(poles)
    colours = np.where(damping < -1e-9, COLOURS[3], COLOURS[0])
    axes.scatter(np.abs(poles), damping, c=colours, marker="x", lw=1.2, zorder=3)
    axes.set(xlabel="frequency", ylabel="damping ratio", ylim=(min(damping.min(), 0) - 0.15, 1.15))
    axes.xaxis.set_major_formatter(EngFormatter("Hz"))
    verdict = "stable" if stable else "unstable: those below 0 grow"
    dress(axes, "Poles", verdict + f"; {count(still, 'pole')} at 0 Hz" * bool(still))
