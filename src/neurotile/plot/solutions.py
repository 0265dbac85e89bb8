"""The solution of some equations, in their own units."""

import numpy as np

from neurotile._checks.scalars import instance
from neurotile.errors import ParameterError
from neurotile.plot._figure import COLOURS, FAINT, INK, Figure, dress, legend, new_figure
from neurotile.plot._timeline import extremes
from neurotile.sim import Trace

_PANELS = 4  # beyond so many variables, they share one


def solution(result: Trace, reference: Trace | None = None, *, title: str | None = None) -> Figure:
    """Each variable against time. Of two to four variables, also the last against the first.

    Parameters
    ----------
    result
        A run of a `Program`, in the variables' own units.
    reference
        Another solution of the same variables, which is drawn dashed.
    title
        A heading for the picture.
    """
    result = _by_element("result", result)
    reference = None if reference is None else _by_element("reference", reference)
    if not (names := list(result)):
        raise ParameterError("there is nothing to plot; give a trace with at least one variable")
    groups = [[name] for name in names] if len(names) <= _PANELS else [names]
    portrait = 1 < len(groups) == len(names)
    figure = new_figure(9 + 2 * portrait, max(0.8 + 1.4 * len(groups), 4), title)
    grid = figure.add_gridspec(len(groups), 1 + portrait, width_ratios=[3, 2][: 1 + portrait])
    for row, group in enumerate(groups):
        axes, entries = figure.add_subplot(grid[row, 0]), []
        for name in group:
            colour = COLOURS[names.index(name) % len(COLOURS)]
            entries.append(
                (name, axes.plot(*extremes(result.t, result[name]), c=colour, lw=1.4)[0])
            )
            if reference is not None:
                axes.plot(*extremes(reference.t, reference[name]), c=INK, lw=0.7, ls=(0, (4, 3)))
        if len(group) > 1:
            legend(axes, entries[: len(COLOURS)])
        axes.set(xlim=result.t[[0, -1]], xlabel="t" if group is groups[-1] else "")
        axes.grid(color=FAINT, linewidth=0.5)
        note = "dashed: reference" if reference is not None and not row else ""
        dress(axes, group[0] if len(group) == 1 else "variables", note)
    if portrait:
        axes, (across, up) = figure.add_subplot(grid[:, 1]), (names[0], names[-1])
        turns = np.abs(np.diff(result[across])).sum() / (np.ptp(result[across]) or 1)
        axes.plot(result[across], result[up], c=INK, lw=0.4 if turns > 12 else 1.2)
        axes.set(xlabel=across, ylabel=up)
        dress(axes, f"{up} against {across}")
    return figure


def _by_element(what: str, trace: Trace) -> Trace:
    """The trace with each element of a vector as a variable of its own, such as `y[1]`."""
    columns = {
        label: column
        for name, values in instance(what, trace, Trace).items()
        for label, column in zip(trace.labels(name), np.atleast_2d(values.T), strict=True)
    }
    return Trace(trace.t, columns)
