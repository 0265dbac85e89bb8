"""Pictures of the trade between what designs achieve and what they cost."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter, PercentFormatter

from neurotile._checks.scalars import expect
from neurotile.errors import ParameterError
from neurotile.explore.results import COSTS, Sweep, Yield, figure_of, front_of, label
from neurotile.plot._figure import COLOURS, INK, Figure, dress, new_figure

_TITLES = {"yield": "Yield", "score": "Median score", "rms": "Median RMS error"}
_SCALES = {"area": 1e6, "rms": 1e3}
_NUMBERED = 16  # the most designs in the key


class _Design(NamedTuple):
    name: str
    colour: str
    result: Yield


def front(sweeps: Sweep | Mapping[str, Sweep], *, title: str | None = None) -> Figure:
    """Yield and accuracy against area and energy, with a line through the best designs.

    Parameters
    ----------
    sweeps
        A sweep of a `Study` with `cells`, or several by name, which then share one front.
    title
        Above the picture.
    """
    named = sweeps if isinstance(sweeps, Mapping) else {"": sweeps}
    for each in named.values():
        expect(each, Sweep, "Study.sweep()").front()
    if not any(each.bill for sweep in named.values() for each in sweep.yields):
        raise ParameterError("no design fits, so there is no front to draw; try a larger machine")
    figure = new_figure(11, 6.4, title)
    draw_fronts(figure, named)
    return figure


def draw_fronts(figure: FigureBase, sweeps: Mapping[str, Sweep]) -> None:
    """Four panels, and a key to the designs on their fronts."""
    colours = {name: COLOURS[k % len(COLOURS)] for k, name in enumerate(sweeps)}
    designs = [
        _Design(_name(name, sweep, k), colours[name], each)
        for name, sweep in sweeps.items()
        for k, each in enumerate(sweep.yields)
        if each.bill
    ]
    accuracy = "score" if all(each.result.scores is not None for each in designs) else "rms"
    grid, numbered = figure.subplots(2, 2, sharex="col", sharey="row"), list[int]()
    for row, merit in zip(grid, ("yield", accuracy), strict=True):
        for axes, cost in zip(row, COSTS, strict=True):
            _panel(axes, designs, cost, merit, numbered)
    grid[0, 0].set_ylim(-0.05, 1.12)
    grid[0, 0].yaxis.set_major_formatter(PercentFormatter(1))
    grid[0, 0].set_yticks(np.linspace(0, 1, 5))
    grid[1, 0].set(xlabel="mm²", ylabel="mV" * (accuracy == "rms"))
    grid[1, 1].set_xlabel("for a run")
    grid[1, 0].xaxis.set_major_formatter("{x:g}")
    grid[1, 1].xaxis.set_major_formatter(EngFormatter("J"))

    entries: list[tuple[str, Artist]] = [
        (str(name), Line2D([], [], color=colour, marker="o", ls=""))
        for name, colour in colours.items()
        if name
    ]
    entries += [
        (designs[k].name, Line2D([], [], c=INK, marker=f"${_letter(n)}$", mew=0, ms=6, ls=""))
        for n, k in enumerate(numbered)
    ]
    key = figure.legend(
        [handle for _, handle in entries], ["-"] * len(entries), loc="outside right upper",
        frameon=False, fontsize=8, handlelength=1,
    )  # fmt: skip
    for text, (words, _) in zip(key.get_texts(), entries, strict=True):
        text.set(text=words, parse_math=False, color=INK)


def _letter(number: int) -> str:
    return rf"\mathsf{{{chr(ord('A') + number)}}}"


def _name(name: str, sweep: Sweep, place: int) -> str:
    """By the axes that vary."""
    words = [
        label(value, axis) if axis in ("mirror_area", "unit_current") else f"{axis} {label(value)}"
        for axis, value in sweep.points[place].items()
        if len(sweep.axes[axis]) > 1
    ]
    return ", ".join(filter(None, [str(name), *words]))


def _panel(axes: Axes, designs: list[_Design], cost: str, merit: str, numbered: list[int]) -> None:
    x, y = (
        np.array([figure_of(each.result, name) * _SCALES.get(name, 1) for each in designs])
        for name in (cost, merit)
    )
    best = list(front_of([each.result for each in designs], cost, merit))
    colours = np.array([each.colour for each in designs])
    axes.scatter(x, y, 16, colours, alpha=0.4, lw=0)
    axes.step(np.r_[x[best], x.max()], y[best + best[-1:]], where="post", color=INK, lw=1)
    axes.scatter(x[best], y[best], 30, colours[best], edgecolors=INK, lw=0.6, zorder=3)
    for k in reversed(best):
        if k not in numbered and len(numbered) < _NUMBERED and y[k]:
            numbered.append(k)
        if k in numbered:
            axes.annotate(
                f"${_letter(numbered.index(k))}$", (x[k], y[k]), (-9, 3),
                textcoords="offset points", size=8, color=INK,
            )  # fmt: skip
    if x.max() > 5 * x.min():
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if x.max() < 100 * x.min() else [1]))
        axes.xaxis.set_minor_formatter(NullFormatter())
    axes.margins(0.07)
    dress(axes, f"{_TITLES[merit]} against {cost}")
