"""Bifurcation diagrams."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter

from neurotile._checks.arrays import Floats
from neurotile._checks.names import lookup
from neurotile._checks.scalars import expect, whole
from neurotile.plot._figure import COLOURS, INK, Figure, dress, new_figure

if TYPE_CHECKING:
    from neurotile.sim.blocks.diagram import Branch, Diagram


def bifurcation(
    diagram: "Diagram", state: str, element: int = 0, *, title: str | None = None
) -> Figure:
    """A bifurcation diagram: equilibria, and the extremes of each cycle. Unstable ones are dashed.

    Parameters
    ----------
    diagram
        The result of `bifurcations`.
    state, element
        The state to draw, and its index if it has several elements.
    title
        A heading for the picture.
    """
    from neurotile.sim.blocks.diagram import Diagram

    expect(diagram, Diagram, "bifurcations()")
    figure = new_figure(7, 4.5, title)
    draw_diagram(figure.subplots(), diagram, state, element)
    return figure


def draw_diagram(axes: Axes, diagram: "Diagram", state: str, element: int = 0) -> None:
    """As `bifurcation`, in a panel."""
    lookup(state, known := diagram.rests[0].low, "the diagram has no state {}")
    whole("element", element, 0, np.size(known[state][0]) - 1)
    for branches, colour in ((diagram.rests, INK), (diagram.cycles, COLOURS[0])):
        for branch in branches:
            for side in (branch.low,) if branch.low is branch.high else (branch.low, branch.high):
                column = side[state].reshape(len(branch.values), -1)[:, element]
                draw_branch(axes, branch, column, colour)
    marks = ("Hopf", diagram.hopf), ("fold", diagram.folds), ("fold of cycles", diagram.cycle_folds)
    unit = diagram.units[diagram.name]
    plain = EngFormatter(unit, places=2)
    for colour, (name, values) in zip(COLOURS[1:], marks, strict=False):
        for k, value in enumerate(values):
            label = None if k else f"{name}: {', '.join(map(plain, values))}"
            axes.axvline(value, color=colour, lw=0.9, zorder=0, label=label)
    if any(values for _, values in marks):
        axes.legend(
            fontsize=8.5, loc="upper center", bbox_to_anchor=(0.5, -0.14), ncols=2, frameon=False
        )
    axes.xaxis.set_major_formatter(EngFormatter(unit))
    axes.set_xlabel(diagram.name, parse_math=False)
    axes.set_ylabel(f"{state} ({diagram.units[state]})".removesuffix(" ()"), parse_math=False)
    dress(axes, "Bifurcations", "black: rest; blue: cycles; dashed: unstable")


def draw_branch(axes: Axes, branch: "Branch", y: Floats, colour: str) -> None:
    """A curve that is solid where the branch is stable."""
    for piece in np.split(np.arange(len(y)), np.flatnonzero(np.diff(branch.stable)) + 1):
        joined = slice(max(piece[0] - 1, 0), piece[-1] + 1)
        style = "-" if branch.stable[piece[0]] else "--"
        axes.plot(branch.values[joined], y[joined], style, color=colour, lw=1.4)
