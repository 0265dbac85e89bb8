"""Voltages against time, as labelled lines or as maps."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from neurotile._checks.arrays import Floats
from neurotile._checks.names import Name, name_of
from neurotile._checks.scalars import instance
from neurotile.errors import ParameterError
from neurotile.plot._figure import COLOURS, FAINT, dress, legend, new_figure
from neurotile.plot._timeline import QUIET, draw_map, extremes, label_time
from neurotile.sim import Trace
from neurotile.sim.stimulus import Inputs, is_pair, sampled

_LINES = 10  # more neurons than this are easier to read as a map
_PANELS = 12
_POINTS = 100_000  # an input with more is drawn at the samples alone


def traces(
    trace: Trace,
    names: Name | Sequence[Name] | None = None,
    *,
    inputs: Inputs | None = None,
    maps: bool = False,
    title: str | None = None,
) -> Figure:
    """A panel for each population: a line for each neuron, or a colour map if there are over 10.

    Parameters
    ----------
    trace
        The run to draw.
    names
        The populations to draw. By default all, or the main 12 if there are more.
    inputs
        Volts as they were given to `simulate`, which are drawn above the populations.
    maps
        Whether every panel is a map: time across, neurons up, and voltage as colour.
    title
        A heading for the picture.
    """
    instance("trace", trace, Trace)
    given = [names] if isinstance(names, Name) else trace.names if names is None else names
    chosen = [name_of(name) for name in given]
    if not chosen:
        raise ParameterError("there is nothing to plot; record at least one population")
    if names is None and len(chosen) > _PANELS:
        title = f"{title or 'Trace'}: {_PANELS} of {len(chosen)} populations"
        chosen = _most_important(chosen)
    driven = list(_driven(inputs, trace.t, maps))[:_PANELS]
    shown = [(each, each.names[0], "channel") for each in driven]
    shown += [(trace, name, "neuron") for name in chosen]
    figure = new_figure(9, 1.1 + (1.9 if len(shown) > 1 else 3.0) * len(shown), title)
    panels = figure.subplots(len(shown), sharex=True, squeeze=False)[:, 0]
    for axes, (source, name, element) in zip(panels, shown, strict=True):
        volts = source[name].reshape(len(source.t), -1)
        size, low, top = volts.shape[1], min(volts.min(), 0), max(float(volts.max()), QUIET)
        if maps or size > _LINES:
            draw_map(axes, source.t, volts, "magma", top)
            axes.set_ylabel(element)
            axes.yaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        else:
            drawn = [
                axes.plot(*extremes(source.t, column), color=colour, linewidth=1.4)[0]
                for column, colour in zip(volts.T, COLOURS, strict=False)
            ]
            legend(axes, zip(source.labels(name), drawn, strict=True))
            axes.set(ylabel="volts", ylim=(low - 0.04 * (top - low), top + 0.06 * (top - low)))
            axes.grid(color=FAINT, linewidth=0.5)
        heading = f"{name} (input)" if source is not trace else name
        dress(axes, heading, f"{size:,} {element}s" if size > 1 else "")
    label_time(panels[-1], trace.t)
    return figure


def _most_important(names: list[str]) -> list[str]:
    """As many as fit. A macro's inner parts go first; the last of the rest is often the result."""
    outer = [name for name in names if "." not in name]
    kept = list(dict.fromkeys([*outer[-1:], *outer, *names]))[:_PANELS]
    return [name for name in names if name in kept]


def _driven(inputs: Inputs | None, times: Floats, maps: bool) -> Iterator[Trace]:
    """Each input. A table is also drawn at its own points, or a short pulse would be missed."""
    for name, volts in sampled(inputs, times).items():
        given: Any = (inputs or {})[name]
        lines = not maps and volts.shape[1] <= _LINES  # a map needs even steps
        if lines and is_pair(given) and len(given[0]) <= _POINTS:
            points = np.asarray(given[0], np.float64)
            points = np.append(points, points[1:][np.diff(points) == 0] - 2e-9)  # before each step
            fine = np.union1d(times, points[(points > times[0]) & (points < times[-1])])
            yield Trace(fine, sampled({name: given}, fine))
        else:
            yield Trace(times, {name: volts})
