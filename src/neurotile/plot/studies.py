"""Pictures of many chips and of one: yield, sweeps, the cost of each effect, and a calibration."""

from numbers import Real
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from neurotile._checks.arrays import Array
from neurotile._checks.scalars import expect
from neurotile.explore.results import CONFIDENCE, Ranking, Sweep, Yield, bounds, label
from neurotile.machine import Calibration
from neurotile.machine.settings import SWITCHES
from neurotile.plot._figure import COLOURS, INK, Figure, dress, legend, new_figure
from neurotile.plot.fronts import draw_fronts

_PASS, _FAIL = COLOURS[0], COLOURS[3]


def study(result: Yield | Sweep | Ranking, *, title: str | None = None) -> Figure:
    """What a `Study` found: the chips' errors, yield along a sweep, or each effect's cost.

    Below a sweep with costs come the panels of `front`.

    Parameters
    ----------
    result
        A yield, a sweep or a ranking.
    title
        A heading for the picture.
    """
    expect(result, Yield | Sweep | Ranking, "a Study, such as by estimate_yield()")
    if isinstance(result, Sweep) and any(each.bill for each in result.yields):
        figure = new_figure(11, 9.5, title)
        grid = figure.add_gridspec(2, 1, height_ratios=[1, 2])
        above, below = (figure.add_subfigure(grid[k]) for k in (0, 1))
        left, right = above.subplots(1, 2)
        _sweep(left, right, result)
        draw_fronts(below, {"": result})
        return figure
    figure = new_figure(9, 3.8, title)
    left, right = figure.subplots(1, 2, sharey=isinstance(result, Ranking))
    if isinstance(result, Yield):
        _errors(left, right, result)
    elif isinstance(result, Sweep):
        _sweep(left, right, result)
    else:
        _ranking(left, right, result)
    return figure


def _bins(values: Array) -> list[float]:
    count = min(max(int(len(values) ** 0.55), 5), 60) | 1  # odd, to centre equal values
    return list(np.histogram_bin_edges(np.round(values.astype(float), 6), count))


def _errors(left: Axes, right: Axes, result: Yield) -> None:
    notes = f"yield {result.fraction:.1%} ({bounds(result)})", f"{len(result.seeds):,} chips"
    panels = (left, "RMS error", result.rms), (right, "Peak error", result.peak)
    for (axes, name, volts), note in zip(panels, notes, strict=True):
        ran, millivolts = np.isfinite(volts), np.round(1e3 * volts, 6)
        groups = [millivolts[ran & chosen] for chosen in (result.passed, ~result.passed)]
        axes.hist(groups, _bins(millivolts[ran]), stacked=True, color=[_PASS, _FAIL])
        axes.set(xlabel="mV", ylabel="chips")
        axes.yaxis.set_major_locator(MaxNLocator(integer=True))
        dress(axes, name, note)
    failed = f"fail, as do {len(result.faults)}\nthat cannot run" if result.faults else "fail"
    legend(right, [("pass", Patch(color=_PASS)), (failed, Patch(color=_FAIL))])


def _sweep(left: Axes, right: Axes, result: Sweep) -> None:
    """The first axis runs along x, with a curve for each combination of the others."""
    (name, values), curves = next(iter(result.axes.items())), []
    numeric = all(isinstance(value, Real) for value in values)
    x = np.array(values if numeric else range(len(values)), float)
    order, count, points = np.argsort(x), len(result.yields) // len(values), result.points
    for k in range(count):
        yields, colour = [result.yields[k::count][at] for at in order], COLOURS[k % len(COLOURS)]
        style: dict[str, Any] = {"color": colour, "marker": "o", "ms": 4, "lw": 1.4}
        fits = np.array([not each.problem for each in yields])
        shares = np.where(fits, [each.fraction for each in yields], np.nan)
        (line,) = left.plot(x[order], shares, **style)
        low, high = np.array([each.interval() for each in yields]).T
        left.vlines(x[order], low, high, color=colour, alpha=0.3, lw=5)
        left.plot(x[order][~fits], np.zeros((~fits).sum()), "x", color=colour)
        right.plot(x[order], [1e3 * each.median_rms for each in yields], **style)
        others = list(points[k].items())[1:]
        curves.append((", ".join(f"{axis} {label(value, axis)}" for axis, value in others), line))
    for axes in (left, right):
        axes.set_xlabel(name)
        if numeric and x.min() > 0 and x.max() > 30 * x.min():
            axes.set_xscale("log")
        elif len(x) <= 8 or not numeric:
            axes.set_xticks(x, [label(value, name) for value in values], parse_math=False)
    left.set_ylim(-0.04, 1.04)
    left.yaxis.set_major_formatter(PercentFormatter(1))
    right.set(ylabel="mV", ylim=(0, None))
    note = f"bars: {CONFIDENCE:.0%} confidence"
    dress(left, "Yield", note + "; ×: no fit" * any(each.problem for each in result.yields))
    dress(right, "Median RMS error")
    if len(result.axes) > 1:
        legend(right, curves)


def _ranking(left: Axes, right: Axes, result: Ranking) -> None:
    effects = result.effects
    rows, without = np.arange(len(effects)), [result.without[name] for name in effects]
    low, high = np.reshape([each.interval() for each in without], (-1, 2)).T
    left.barh(rows, [each.fraction for each in without], color=_PASS, height=0.6)
    left.hlines(rows, low, high, color=INK, lw=1)
    left.axvline(result.whole.fraction, color=INK, ls="--", lw=1)
    left.set(xlim=(-0.01, 1.01), ylim=(len(rows) - 0.4, -0.6))
    left.set_yticks(rows, effects)
    left.xaxis.set_major_formatter(PercentFormatter(1))
    dress(left, "Yield without it", "dashed: with every effect")
    errors = [1e3 * result.alone[name].median_rms for name in effects]
    right.barh(rows, errors, color=_FAIL, height=0.6)
    right.axvline(1e3 * result.ideal.median_rms, color=INK, ls="--", lw=1)
    right.set_xlabel("mV")
    dress(right, "Median RMS error with it alone", "dashed: rounding")


def calibration(measured: Calibration, *, title: str | None = None) -> Figure:
    """The spread of the gains, offsets and time constants measured, and the defects by chip.

    Parameters
    ----------
    measured
        The result of `calibrate`, or of `Calibration.load`.
    title
        A heading for the picture.
    """
    expect(measured, Calibration, "calibrate(driver) or Calibration.load(path)")
    figure = new_figure(11, 3.6, title)
    *panels, plan = figure.subplots(1, 4)
    table = measured.machine.synapse.gains.table
    word = int(np.abs(np.where(table > 0, table, np.inf) - 1).argmin())
    spreads = {
        "Gains near 1": (measured.gains[..., word][measured.gains_ok] / table[word], "× nominal"),
        "Offsets": (1e3 * measured.offsets[measured.offsets_ok], "mV"),
        "Time constants": (measured.taus[measured.taus_ok], "× nominal"),
    }
    for axes, (name, (values, unit)) in zip(panels, spreads.items(), strict=True):
        axes.hist(np.round(values.astype(float), 6), _bins(values), color=_PASS)
        axes.set(xlabel=unit, ylabel="count")
        axes.yaxis.set_major_locator(MaxNLocator(integer=True))
        spread = "σ {:.1f} mV" if unit == "mV" else "σ {:.1%}"
        dress(axes, name, spread.format(values.std()) if len(values) else "none")
    counts = _defects_by_chip(measured)
    image = plan.imshow(counts, "Oranges", aspect="auto", vmin=0, vmax=max(counts.max(), 1))
    figure.colorbar(image, ticks=MaxNLocator(integer=True)).ax.tick_params(labelsize=8)
    plan.set(xlabel="chip column", ylabel="chip row, from the north")
    plan.locator_params(integer=True, min_n_ticks=1)
    dress(plan, "Defects on each chip")
    return figure


def _defects_by_chip(measured: Calibration) -> Array:
    """Switch rows and tile rows alternate, as on the board."""
    machine, defects, side = measured.machine, measured.defects, measured.machine.synapse_chips
    counts = np.zeros((2 * machine.rows + 1, machine.chip_columns))
    for name in (*SWITCHES, "filters"):
        cells = getattr(defects, name)
        counts[::2] += cells.sum(axis=tuple(range(2, cells.ndim)))
    tiles = np.zeros((machine.tiles, machine.tile_width))
    tiles[:, side] = defects.neurons.reshape(machine.tiles, -1).sum(axis=1)
    lines = defects.unusable_lines.reshape(machine.tiles, 2 * side, -1).sum(axis=2)
    tiles[:, :side], tiles[:, side + 1 : 2 * side + 1] = lines[:, :side], lines[:, side:]
    counts[1::2] = tiles.reshape(machine.rows, -1)
    return counts
