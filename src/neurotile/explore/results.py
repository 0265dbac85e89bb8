"""The results of a study: of one design, of a sweep, and of each effect."""

import itertools
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from neurotile._checks.arrays import Floats, Ints, Mask
from neurotile._checks.scalars import finite, one_of
from neurotile._files.disk import StrPath
from neurotile._files.sheets import aligned, write_csv
from neurotile.errors import ParameterError
from neurotile.process.cost.bill import Bill, with_prefix

CONFIDENCE = 0.95
COSTS, MERITS = ("area", "energy"), ("yield", "score", "rms")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Yield:
    """The result of one design on each set of chips.

    Attributes
    ----------
    seeds, passed
        The seed of each set of chips, and whether it passed.
    rms, peak
        The errors of each in volts, or NaN if it could not run.
    faults
        Why a set could not run, by its seed.
    problem
        Why the design could not be compiled, if so. No set then passes.
    scores
        The score of each, or None if the study has no `score`.
    bill
        The cost of the mean run, or None unless the study has `cells` and the design fits.
    """

    seeds: Ints
    passed: Mask
    rms: Floats
    peak: Floats
    faults: Mapping[int, str] = field(default_factory=dict)
    problem: str = ""
    scores: Floats | None = None
    bill: Bill | None = None

    @property
    def fraction(self) -> float:
        """The share of the sets of chips that passed, from 0 to 1."""
        return float(self.passed.mean())

    def interval(self, *, confidence: float = CONFIDENCE) -> tuple[float, float]:
        """The Clopper-Pearson interval of the true yield, from 0 to 1.

        Parameters
        ----------
        confidence
            The probability that such an interval holds the true yield.
        """
        from scipy.special import betaincinv

        tail = (1 - finite("confidence", confidence, 0, 1)) / 2
        if self.problem:
            return 0.0, 0.0
        good, bad = int(self.passed.sum()), int((~self.passed).sum())
        low = float(betaincinv(good, bad + 1, tail)) if good else 0.0
        high = float(betaincinv(good + 1, bad, 1 - tail)) if bad else 1.0
        return low, high

    @property
    def median_rms(self) -> float:
        """The median RMS error of the chips that ran, in volts; NaN if none did."""
        return _median(self.rms)

    @property
    def median_score(self) -> float:
        """The median score of the chips that ran; NaN if there is none."""
        return np.nan if self.scores is None else _median(self.scores)

    def save(self, path: StrPath) -> None:
        """Write a table with a row for each set of chips.

        Parameters
        ----------
        path
            The CSV file.
        """
        faults = [self.faults.get(int(seed), self.problem) for seed in self.seeds]
        columns: dict[str, Any] = {"seed": self.seeds, "passed": self.passed.astype(int)}
        columns |= {"rms": self.rms, "peak": self.peak, "fault": faults}
        columns |= {} if self.scores is None else {"score": self.scores}
        write_csv(path, [columns, *zip(*columns.values(), strict=True)])

    def __str__(self) -> str:
        lines = [
            f"yield {self.fraction:.1%}: {self.passed.sum():,} of {len(self.seeds):,} chips pass "
            f"({bounds(self)} at {CONFIDENCE:.0%} confidence)"
        ]
        if np.isfinite(self.rms).any():
            worst = int(np.nanargmax(self.rms))
            lines.append(
                f"RMS error: median {_millivolts(self.median_rms)} mV, "
                f"worst {_millivolts(self.rms[worst])} mV (seed {self.seeds[worst]})"
            )
        if self.scores is not None and np.isfinite(self.scores).any():
            lines.append(
                f"score: median {self.median_score:.4g}, worst {np.nanmin(self.scores):.4g}"
            )
        if self.bill:
            lines.append("cost: {} mm², and {} a run".format(*_costs(self)))
        if self.faults:
            seed, fault = next(iter(self.faults.items()))
            lines.append(f"{len(self.faults):,} could not run; seed {seed}: {fault}")
        return "\n".join([*lines, *filter(None, [self.problem])])

    __repr__ = __str__


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Sweep:
    """The `yields` at every combination of the values of `axes`. The last axis varies fastest."""

    axes: Mapping[str, tuple[Any, ...]]
    yields: tuple[Yield, ...]

    @property
    def points(self) -> tuple[dict[str, Any], ...]:
        """The value of every axis, for each of `yields`."""
        return points_of(self.axes)

    @property
    def fractions(self) -> Floats:
        """The yields as an array, with a dimension for each axis."""
        shape = [len(values) for values in self.axes.values()]
        return np.reshape([each.fraction for each in self.yields], shape)

    def front(self, *, cost: str = "area", merit: str = "yield") -> tuple[int, ...]:
        """The Pareto front: the designs whose merit can be bettered only at a higher cost.

        Parameters
        ----------
        cost
            `"area"` or `"energy"`.
        merit
            `"yield"`, the median `"score"`, or the median `"rms"` error, of which less is better.

        Returns
        -------
        tuple of int
            Their indices in `points` and `yields`, the cheapest first.
        """
        costs = self._figures(one_of("cost", cost, COSTS))
        one_of("merit", merit, MERITS)
        if np.isnan(costs).all() and not all(each.problem for each in self.yields):
            raise ParameterError("this sweep has no costs; give its Study cells=Cells.gf180()")
        if merit == "score" and self.yields[0].scores is None:
            raise ParameterError("this sweep has no scores; give its Study a score")
        return front_of(self.yields, cost, merit)

    def _figures(self, name: str) -> Floats:
        return np.array([figure_of(each, name) for each in self.yields])

    def _extras(self) -> list[str]:
        """Which of the score, the area and the energy there are."""
        return [name for name in ("score", *COSTS) if np.isfinite(self._figures(name)).any()]

    def save(self, path: StrPath) -> None:
        """Write a table with a row for each point of the sweep.

        Parameters
        ----------
        path
            The CSV file.
        """
        extras = self._extras()
        rows = (
            [*point.values(), len(y.seeds), y.fraction, *y.interval(), y.median_rms, y.problem]
            + [figure_of(y, name) for name in extras]
            for point, y in zip(self.points, self.yields, strict=True)
        )
        header = [*self.axes, "chips", "yield", "low", "high", "median_rms", "problem"]
        write_csv(path, [header + [k.replace("score", "median_score") for k in extras], *rows])

    def __str__(self) -> str:
        header, extras = [*self.axes, "yield", "interval", "RMS mV"], self._extras()
        rows = [
            [*(label(value, axis) for axis, value in point.items()), *_cells(each)]
            for point, each in zip(self.points, self.yields, strict=True)
        ]
        if "score" in extras:
            header.append("score")
            for row, score in zip(rows, self._figures("score"), strict=True):
                row.append(f"{score:.4g}" if np.isfinite(score) else "")
        if "area" in extras:
            header += ["mm²", "energy", "best yield for its"]
            fronts = {cost: self.front(cost=cost) for cost in COSTS}
            for k, (row, each) in enumerate(zip(rows, self.yields, strict=True)):
                best = [cost for cost in COSTS if k in fronts[cost] and each.fraction]
                row += [*_costs(each), " and ".join(best)]
        problems = Counter(each.problem for each in self.yields if each.problem)
        notes = [f"no fit ({count}): {problem}" for problem, count in problems.most_common(3)]
        return "\n".join([_table(header, rows), *notes])

    __repr__ = __str__


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Ranking:
    """What each effect of a device costs, from the yields of the same chips.

    `whole` is with every effect, and `ideal` with none, which leaves the error of rounding.
    `alone` and `without` map each effect's name to the yield with only it, and with all the others.
    """

    whole: Yield
    ideal: Yield
    alone: Mapping[str, Yield]
    without: Mapping[str, Yield]

    @property
    def effects(self) -> tuple[str, ...]:
        """Their names, the most harmful first: by the yield without each, then with it alone."""

        def cheapness(name: str) -> tuple[float, float, float]:
            alone = self.alone[name]
            error = np.inf if np.isnan(alone.median_rms) else alone.median_rms
            return -self.without[name].fraction, alone.fraction, -error

        return tuple(sorted(self.alone, key=cheapness))

    def save(self, path: StrPath) -> None:
        """Write a table with a row for each effect.

        Parameters
        ----------
        path
            The CSV file.
        """
        rows = (
            [name, alone.fraction, alone.median_rms, without.fraction, without.median_rms]
            for name, alone, without in self._rows()
        )
        header = ["effect", "yield_alone", "rms_alone", "yield_without", "rms_without"]
        write_csv(path, [header, *rows])

    def _rows(self) -> list[tuple[str, Yield, Yield]]:
        rows = [(name, self.alone[name], self.without[name]) for name in self.effects]
        return [*rows, ("(all)", self.whole, self.ideal)]

    def __str__(self) -> str:
        rows = [
            [name, *_cells(alone)[::2], *_cells(without)[::2]]
            for name, alone, without in self._rows()
        ]
        return _table(["effect", "yield alone", "RMS mV", "yield without", "RMS mV"], rows)

    __repr__ = __str__


def points_of(axes: Mapping[str, Iterable[Any]]) -> tuple[dict[str, Any], ...]:
    """Every combination of the values of `axes`. The last varies fastest."""
    return tuple(dict(zip(axes, row, strict=True)) for row in itertools.product(*axes.values()))


def bounds(result: Yield) -> str:
    """The interval of a yield, in words."""
    return "{:.1%} to {:.1%}".format(*result.interval())


def figure_of(result: Yield, name: str) -> float:
    """One of `COSTS` or `MERITS`; NaN where there is none."""
    if name in COSTS:
        return float(getattr(result.bill, name, np.nan))
    return {"score": result.median_score, "rms": result.median_rms}.get(name, result.fraction)


def front_of(yields: Sequence[Yield], cost: str, merit: str) -> tuple[int, ...]:
    """As `Sweep.front`. Costs count to three digits, and the other cost breaks a tie."""
    (other,), sign = set(COSTS) - {cost}, -1 if merit == "rms" else 1
    ranked = sorted(
        (float(f"{figure_of(each, cost):.3g}"), -sign * value, figure_of(each, other), k)
        for k, each in enumerate(yields)
        if each.bill and np.isfinite(value := figure_of(each, merit))
    )
    places, best = [], np.inf
    for _, fault, _, k in ranked:
        if fault < best:
            places.append(k)
            best = fault
    return tuple(places)


def label(value: Any, axis: str = "") -> str:
    """A value of an axis, in short."""
    if axis == "mirror_area":
        return f"{1e12 * value:g} µm²"
    if axis == "unit_current":
        return with_prefix(value, "A")
    return f"{value:g}" if isinstance(value, float) else str(value)


def _median(values: Floats) -> float:
    ran = values[np.isfinite(values)]
    return float(np.median(ran)) if len(ran) else np.nan


def _costs(result: Yield) -> list[str]:
    bill = result.bill
    return [f"{1e6 * bill.area:,.3f}", with_prefix(bill.energy, "J")] if bill else ["", ""]


def _millivolts(volts: float) -> str:
    return f"{1e3 * volts:.1f}" if np.isfinite(volts) else "-"


def _cells(result: Yield) -> list[str]:
    if result.problem:
        return ["no fit", "", ""]
    return [f"{result.fraction:.1%}", bounds(result), _millivolts(result.median_rms)]


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(aligned([header, *rows], right=[i > 0 for i in range(len(header))]))
