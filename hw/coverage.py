"""Line, branch and toggle coverage, from the counts that Verilator writes."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from neurotile._files.disk import StrPath, read_bytes
from neurotile.errors import FileError, ParameterError

_HEADER = "# SystemC::Coverage-3"
_RECORD = re.compile(r"C '(.*)' (\d+)")


class Share(NamedTuple):
    """How many points were reached, of how many."""

    reached: int
    total: int

    @property
    def fraction(self) -> float:
        """From 0 to 1. Where there is nothing to reach, it is 1."""
        return self.reached / self.total if self.total else 1.0

    def __str__(self) -> str:
        # Rounded down, so that 100% means all.
        return f"{1000 * self.reached // self.total / 10}% of {self.total:,}" if self.total else "-"


@dataclass(frozen=True)
class FileCoverage:
    """What the tests reached of one Verilog file, in any instance of its modules."""

    name: str
    lines: Share
    branches: Share
    toggles: Share
    missed: tuple[int, ...]  # the lines that never ran


@dataclass(frozen=True)
class Coverage:
    """What the tests reached of each Verilog file in `files`. Print it for a table."""

    files: tuple[FileCoverage, ...]

    @property
    def lines(self) -> Share:
        """The lines of statements that ran, as `reached`, `total` and `fraction`."""
        return _sum(each.lines for each in self.files)

    @property
    def branches(self) -> Share:
        """The arms of `if` and `?:` that were taken."""
        return _sum(each.branches for each in self.files)

    @property
    def toggles(self) -> Share:
        """The rises and falls of each bit that happened, in signals of up to 256 bits."""
        return _sum(each.toggles for each in self.files)

    def __str__(self) -> str:
        rows: list[tuple[str, object, object, object]] = [("file", "lines", "branches", "toggles")]
        rows += [(each.name, each.lines, each.branches, each.toggles) for each in self.files]
        rows.append(("all", self.lines, self.branches, self.toggles))
        width = max(len(name) for name, *_ in rows)
        return "\n".join(
            f"{name:{width}}" + "".join(f"{share!s:>18}" for share in shares)
            for name, *shares in rows
        )


class _Point(NamedTuple):
    kind: str  # Verilator's: line, branch or toggle
    lines: tuple[int, ...]
    identity: tuple[str, ...]


def read_coverage(*paths: StrPath) -> Coverage:
    """Add up the coverage of one or more runs.

    Parameters
    ----------
    *paths
        Files that Verilator wrote, such as the `coverage` of `run_testbench`.

    Returns
    -------
    Coverage
        Its `lines`, `branches` and `toggles` each have `reached`, `total` and `fraction`, and
        printing it gives a table. Copies of one Verilog file in different folders share a row.
    """
    if not paths:
        raise ParameterError("no file of coverage was given; name at least one")
    sums: dict[tuple[str, frozenset[_Point]], Counter[_Point]] = {}
    for path in paths:
        for source, counts in _read(path).items():
            sums.setdefault((Path(source).name, frozenset(counts)), Counter()).update(counts)
    files = [_summary(name, counts) for (name, _), counts in sums.items()]
    return Coverage(tuple(sorted(files, key=lambda each: each.name)))


def _read(path: StrPath) -> dict[str, Counter[_Point]]:
    header, *records = read_bytes(path).decode(errors="replace").splitlines() or [""]
    remedy = "name a file that Verilator wrote, such as coverage.dat"
    if header != _HEADER:
        raise FileError(f"{path}: it starts with {header[:20]!r}, so it has no coverage; {remedy}")
    sources: dict[str, Counter[_Point]] = {}
    for number, record in enumerate(records, 2):
        try:
            source, point, hits = _parse(record)
        except (KeyError, ValueError):
            raise FileError(f"{path}, line {number}: it is damaged; run the tests again") from None
        sources.setdefault(source, Counter())[point] += hits
    if not sources:
        raise FileError(f"{path}: it holds no points; {remedy}")
    return sources


def _parse(record: str) -> tuple[str, _Point, int]:
    """A record is a list of keys and values, between the characters 1 and 2, and a count."""
    if not (match := _RECORD.fullmatch(record)):
        raise ValueError(record)
    keys = dict(pair.split("\x02", 1) for pair in match[1].split("\x01")[1:])
    lines = [int(keys["l"])]
    for span in filter(None, keys.get("S", "").split(",")):
        first, _, last = span.partition("-")
        lines += range(int(first), int(last or first) + 1)
    kind = keys["page"].partition("/")[0].removeprefix("v_")
    point = _Point(kind, tuple(lines), (keys.get("n", ""), keys.get("o", "")))
    return keys["f"], point, int(match[2])


def _summary(name: str, counts: Mapping[_Point, int]) -> FileCoverage:
    blocks = [point for point in counts if point.kind in ("line", "branch")]
    lines = {line for point in blocks for line in point.lines}
    missed = lines - {line for point in blocks if counts[point] for line in point.lines}
    branches, toggles = (
        _sum(Share(hits > 0, 1) for point, hits in counts.items() if point.kind == kind)
        for kind in ("branch", "toggle")
    )
    ran = Share(len(lines) - len(missed), len(lines))
    return FileCoverage(name, ran, branches, toggles, tuple(sorted(missed)))


def _sum(shares: Iterable[Share]) -> Share:
    return Share(*map(sum, zip(Share(0, 0), *shares, strict=True)))
