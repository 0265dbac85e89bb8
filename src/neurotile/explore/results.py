"""What a study found. Intervals are Clopper and Pearson's, which never promise too much."""

import csv
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neurotile._files import StrPath, atomic

Array = NDArray[np.float64]


@dataclass(frozen=True, eq=False, repr=False)
class Yield:
    """How each chip fared. Errors are in volts, and NaN for a chip that could not run."""

    seeds: NDArray[np.int64]
    passed: NDArray[np.bool_]
    rms: Array
    peak: Array
    faults: Mapping[int, str] = field(default_factory=dict)  # why, by seed, a chip could not run
    confidence: float = 0.95
    problem: str = ""  # why the design itself could not be compiled

    @property
    def fraction(self) -> float:
        """The part of the chips that passed."""
        return float(self.passed.mean())

    @property
    def interval(self) -> tuple[float, float]:
        """Bounds on the yield of the process, at `confidence`."""
        from scipy.special import betaincinv

        if self.problem:
            return 0.0, 0.0
        good, bad = int(self.passed.sum()), int((~self.passed).sum())
        tail = (1 - self.confidence) / 2
        low = float(betaincinv(good, bad + 1, tail)) if good else 0.0
        return low, float(betaincinv(good + 1, bad, 1 - tail)) if bad else 1.0

    @property
    def median_rms(self) -> float:
        """Over the chips that ran."""
        ran = self.rms[np.isfinite(self.rms)]
        return float(np.median(ran)) if len(ran) else np.nan

    def save(self, path: StrPath) -> None:
        """Write CSV, with a row for each chip."""
        faults = [self.faults.get(int(seed), self.problem) for seed in self.seeds]
        rows = zip(self.seeds, self.passed.astype(int), self.rms, self.peak, faults, strict=True)
        _save(path, ["seed", "passed", "rms", "peak", "fault"], rows)

    def __str__(self) -> str:
        low, high = self.interval
        lines = [
            f"yield {self.fraction:.1%}: {self.passed.sum():,} of {len(self.seeds):,} chips pass "
            f"({low:.1%} to {high:.1%} at {100 * self.confidence:g}% confidence)"
        ]
        if np.isfinite(self.rms).any():
            worst = int(np.nanargmax(self.rms))
            lines.append(
                f"RMS error: median {_millivolts(self.median_rms)} mV, "
                f"worst {_millivolts(self.rms[worst])} mV (seed {self.seeds[worst]})"
            )
        if self.faults:
            seed, fault = next(iter(self.faults.items()))
            lines.append(f"{len(self.faults):,} could not run; seed {seed}: {fault}")
        return "\n".join([*lines, *filter(None, [self.problem])])

    __repr__ = __str__


@dataclass(frozen=True, eq=False, repr=False)
class Sweep:
    """The yield at every combination of the values of `axes`. The last axis varies fastest."""

    axes: Mapping[str, tuple[Any, ...]]
    points: tuple[dict[str, Any], ...]
    yields: tuple[Yield, ...]

    @property
    def fractions(self) -> Array:
        """The yields as an array, with a dimension for each axis."""
        shape = [len(values) for values in self.axes.values()]
        return np.reshape([each.fraction for each in self.yields], shape)

    def save(self, path: StrPath) -> None:
        """Write CSV, with a row for each point."""
        rows = (
            [*point.values(), len(y.seeds), y.fraction, *y.interval, y.median_rms, y.problem]
            for point, y in zip(self.points, self.yields, strict=True)
        )
        _save(path, [*self.axes, "chips", "yield", "low", "high", "median_rms", "problem"], rows)

    def __str__(self) -> str:
        rows = [
            [*map(label, point.values()), *(["no fit", "", ""] if each.problem else _cells(each))]
            for point, each in zip(self.points, self.yields, strict=True)
        ]
        problems = Counter(each.problem for each in self.yields if each.problem)
        notes = [f"no fit ({count}): {problem}" for problem, count in problems.most_common(3)]
        return "\n".join([_table([*self.axes, "yield", "interval", "RMS mV"], rows), *notes])

    __repr__ = __str__


class Cost(NamedTuple):
    """The same chips with only one effect, and with all effects but that one."""

    effect: str
    alone: Yield
    without: Yield


@dataclass(frozen=True, eq=False, repr=False)
class Ranking:
    """The effects of a device, the dearest first: by yield regained without it, then by error."""

    whole: Yield  # with every effect
    ideal: Yield  # with none, which leaves the error of rounding
    costs: tuple[Cost, ...]

    @property
    def effects(self) -> tuple[str, ...]:
        """Their names, in order."""
        return tuple(cost.effect for cost in self.costs)

    def save(self, path: StrPath) -> None:
        """Write CSV, with a row for each effect."""
        rows = (
            [name, alone.fraction, alone.median_rms, without.fraction, without.median_rms]
            for name, alone, without in self._rows()
        )
        _save(path, ["effect", "yield_alone", "rms_alone", "yield_without", "rms_without"], rows)

    def _rows(self) -> tuple[Cost, ...]:
        return (*self.costs, Cost("(all)", self.whole, self.ideal))

    def __str__(self) -> str:
        rows = [
            [name, *_cells(alone)[::2], *_cells(without)[::2]]
            for name, alone, without in self._rows()
        ]
        return _table(["effect", "yield alone", "RMS mV", "yield without", "RMS mV"], rows)

    __repr__ = __str__


def label(value: object) -> str:
    """A value of an axis, in short."""
    return f"{value:g}" if isinstance(value, float) else str(value)


def _millivolts(volts: float) -> str:
    return f"{1e3 * volts:.1f}" if np.isfinite(volts) else "-"


def _cells(result: Yield) -> list[str]:
    low, high = result.interval
    return [f"{result.fraction:.1%}", f"{low:.1%} to {high:.1%}", _millivolts(result.median_rms)]


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = (
        [row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in [header, *rows]
    )
    return "\n".join("  ".join(cells).rstrip() for cells in lines)


def _save(path: StrPath, header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    with atomic(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *rows])
