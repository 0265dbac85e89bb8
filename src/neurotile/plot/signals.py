"""Voltages against time, as labelled lines or as maps."""

from collections.abc import Sequence

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from neurotile._checks import instance
from neurotile.errors import ParameterError
from neurotile.plot._figure import COLOURS, FAINT, dress, legend, new_figure
from neurotile.plot._timeline import QUIET, draw_map, extremes, label_time
from neurotile.sim import Trace
from neurotile.sim.stimulus import Inputs, sampled

_LINES = 10  # more neurons than this are easier to read as a map
_PANELS = 12


def traces(
    trace: Trace,
    names: str | Sequence[str] | None = None,
    *,
    inputs: Inputs | None = None,
    maps: bool = False,
    title: str | None = None,
) -> Figure:
    """A panel for each population: a labelled line a neuron, or a map if they are many.

    `inputs`, as given to `simulate`, are drawn on top. With `maps`, every panel is a map: time
    across, neurons up, and voltage as colour.
    """
    instance("trace", trace, Trace)
    chosen = [names] if isinstance(names, str) else list(trace.names if names is None else names)
    if not chosen:
        raise ParameterError("there is nothing to plot; record at least one population")
    if names is None and len(chosen) > _PANELS:
        title = f"{title or 'Trace'}: the first {_PANELS} of {len(chosen)} populations"
        chosen = chosen[:_PANELS]
    driven = Trace(trace.t, sampled(inputs, trace.t))
    shown = [(driven, name, "channel") for name in driven.names[:_PANELS]]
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
        heading = f"{name} (input)" if source is driven else name
        dress(axes, heading, f"{size:,} {element}s" if size > 1 else "")
    label_time(panels[-1], trace.t)
    return figure
