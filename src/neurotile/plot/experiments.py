"""The charts of a reproduced experiment."""

import itertools

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from neurotile.models.experiments.outcome import Chart, Outcome
from neurotile.plot._figure import COLOURS, FAINT, INK, Figure, dress, legend, new_figure


def experiment(outcome: Outcome) -> Figure:
    """A panel for each chart, one above the other."""
    count = len(outcome.charts)
    figure = new_figure(8.5, 2.2 + 2.2 * count, outcome.title)
    for axes, chart in zip(figure.subplots(count, squeeze=False).flat, outcome.charts, strict=True):
        _draw(axes, chart)
    return figure


def _draw(axes: Axes, chart: Chart) -> None:
    named, entries = isinstance(chart.x[0], str), []
    style = "" if named else "-"
    styles = zip(chart.series.items(), itertools.cycle(COLOURS), itertools.cycle("os^vDPX"))
    for number, ((name, values), colour, marker) in enumerate(styles):
        if named:  # side by side, so that equal scores do not hide each other
            x = np.arange(len(chart.x)) + 0.6 * ((number + 0.5) / len(chart.series) - 0.5)
        else:
            x = np.asarray(chart.x)
        (line,) = axes.plot(x, values, c=colour, marker=marker, ms=4.5, lw=1.2, ls=style)
        entries.append((name, line))
    for name, values in chart.references.items():
        marker = "" if len(values) > 1 else "_"  # one point makes no line
        (line,) = axes.plot(chart.x, values, c=INK, marker=marker, ms=16, lw=1, ls="--", zorder=1)
        entries.append((name, line))
    axes.set(xlabel=chart.x_label, ylabel=chart.y_label)
    if named:
        labels = [str(name).replace(" (", "\n(") for name in chart.x]
        axes.set_xticks(range(len(labels)), labels, parse_math=False)
        axes.tick_params(axis="x", labelrotation=90 if len(labels) > 12 else 0)
        for edge in np.arange(1, len(labels)) - 0.5:
            axes.axvline(edge, c=FAINT, lw=0.6)
    elif chart.log_x:
        axes.set_xscale("log")
    else:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if chart.log_y:
        axes.set_yscale("log")
    else:
        axes.ticklabel_format(axis="y", useOffset=False)
    axes.grid(axis="y", c=FAINT, lw=0.6)
    dress(axes, chart.title)
    legend(axes, entries)
