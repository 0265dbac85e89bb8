"""A picture of where a design's area and energy go."""

from matplotlib.patches import Patch

from neurotile._checks.scalars import expect
from neurotile.plot._figure import COLOURS, INK, Figure, dress, legend, new_figure
from neurotile.process.cost.bill import Bill, with_prefix

_COLOURS = {"simulated": COLOURS[2], "computed": COLOURS[0], "assumed": COLOURS[1], "": INK}


def bill(result: Bill, *, title: str | None = None) -> Figure:
    """The area and the energy of each part of a design, coloured by how they were found.

    Parameters
    ----------
    result
        The result of `cost`.
    title
        A heading for the picture.
    """
    parts = expect(result, Bill, "neurotile.cost()").parts
    names = sorted(parts, key=lambda name: (parts[name].area, parts[name].energy))
    figure = new_figure(10, 4.2, title)
    left, right = figure.subplots(1, 2, sharey=True)
    for axes, cost in ((left, "area"), (right, "energy")):
        values = [getattr(parts[name], cost) for name in names]
        colours = [_COLOURS[getattr(parts[name], f"{cost}_basis")] for name in names]
        total, digital = getattr(result, cost), getattr(result.digital, cost)
        bars = axes.barh(names, [100 * value / total for value in values], 0.65, color=colours)
        words = [_figure(value, cost) if value else "" for value in values]
        axes.bar_label(bars, words, padding=3, size=8, color=INK)
        axes.set_xlabel("per cent")
        axes.margins(x=0.2)
        note = f"digital array: {_figure(digital, cost)}"
        dress(axes, f"{cost.capitalize()}: {_figure(total, cost)}", note)
    legend(right, [(basis, Patch(color=colour)) for basis, colour in _COLOURS.items() if basis])
    return figure


def _figure(value: float, cost: str) -> str:
    return f"{float(f'{1e6 * value:.3g}'):,g} mm²" if cost == "area" else with_prefix(value, "J")
