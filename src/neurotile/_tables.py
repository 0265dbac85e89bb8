"""The one reader of text tables of numbers, as spreadsheets, instruments and people save them.

The separator is taken from the rows that hold only numbers. The table starts at the first full
row of numbers; what stands above it is titles, a header and units. From there on every cell must
be a number, so that nothing is skipped or guessed silently.
"""

import csv
import math
import re
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from neurotile._files import StrPath
from neurotile._text import read_text
from neurotile.errors import FileError

_NUMBER = re.compile(r"[+-]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][+-]?\d+)?")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_NUMERIC_LINE = re.compile(r"[\d\s.,;|\"eE+-]*")
_FILLER = re.compile(r"[\s,;|\"=_:-]*|```\w*|\"?sep=.\"?")  # blanks, rules, and Excel's hint
_NOTES = re.compile(r"(note|comment|remark)s?", re.IGNORECASE)
_WORD = re.compile(r'"[^"]*"|\S+(?: [(\[][^\s)\]]*[)\]])?')  # keeps `Time (s)` together
_TYPOGRAPHY = str.maketrans({"\u2212": "-", "\u00a0": " ", "\u202f": " ", "\u200b": None})
_SAMPLE = 500  # rows that decide the separator and the width


class Row(NamedTuple):
    """The cells of one line of a file. Lines count from 1."""

    line: int
    cells: list[str]
    comment: bool = False


@dataclass(frozen=True, eq=False)
class Table:
    """Finite numbers, and the text around them."""

    values: NDArray[np.float64]  # [row, column]
    lines: list[int]  # where each row is in the file
    heading: list[Row]  # the rows above the numbers; a header is the last, or is above its units
    labels: list[str]  # the text that starts each row, if the rows have any


def read_table(path: StrPath, *, labels: bool = False) -> Table:
    """Read a table of numbers. With `labels`, its first column may be text.

    A first column that only numbers the rows, headed by nothing or by `Index`, is dropped, and
    so is a last column headed `Notes` or `Comment`.
    """
    rows = _trim(_split(path, read_text(path).translate(_TYPOGRAPHY)))
    firsts = [row.cells[:1] for row in rows if not row.comment and _numeric(row.cells[1:])]
    skip = int(labels and bool(firsts) and not any(map(_numeric, firsts)))
    start, width = _find_body(path, rows, skip)
    heading = rows[:start]
    # A paged listing repeats its heading.
    repeats = [row.cells for row in heading if not _numeric(row.cells[skip:])]
    body = [row for row in rows[start:] if not row.comment and row.cells not in repeats]
    values = _parse(path, body, skip, width)
    header = heading[-1].cells if heading else []
    counted = values[0, 0] in (0, 1) and (np.diff(values[:, 0]) == 1).all()
    if len(header) == width and (
        skip or (width > 1 and counted and header[0].lower() in ("", "index"))
    ):
        heading[-1] = heading[-1]._replace(cells=header[1:])
        values = values[:, 1 - skip :]
    names = [row.cells[0] for row in body] if skip else []
    return Table(values, [row.line for row in body], heading, names)


def number(cell: str) -> float | None:
    """The value of a cell with a decimal point or comma, or None if it is not a number."""
    return float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell) else None


def _split(path: StrPath, text: str) -> list[Row]:
    lines = [
        (place, line)
        for place, line in enumerate(text.split("\n"), start=1)
        if not _FILLER.fullmatch(line)
    ]
    separator = _separator([line for _, line in lines[:_SAMPLE] if not _is_comment(line)])
    rows = []
    for place, line in lines:
        comment = _is_comment(line)
        content = line.lstrip(" #") if comment else line
        if separator == " " or (separator == "\t" and "\t" not in content):
            cells = [cell.strip('"') for cell in _WORD.findall(content)]
        elif '"' in content:
            try:
                cells = next(csv.reader([content], delimiter=separator, skipinitialspace=True))
            except csv.Error as error:
                raise FileError(f"{path}, line {place}: {error}; check its quotes") from None
        else:
            cells = content.split(separator)
        cells = [cell.strip() for cell in cells]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            rows.append(Row(place, cells, comment))
    return rows


def _trim(rows: list[Row]) -> list[Row]:
    """Cut off a column of notes on the right, and a sheet's empty columns on the left."""
    for header in rows[:_SAMPLE]:
        if len(header.cells) > 1 and _NOTES.fullmatch(header.cells[-1]):
            # A number under that heading is a sign of shifted cells, so it stays to be refused.
            width = len(header.cells) - 1
            rows = [
                row if _numeric(row.cells[width:][:1]) else row._replace(cells=row.cells[:width])
                for row in rows
            ]
            break
    margin = min((_margin(row.cells) for row in rows if _numeric(row.cells[-1:])), default=0)
    if margin:
        rows = [row._replace(cells=row.cells[min(margin, _margin(row.cells)) :]) for row in rows]
    return [row for row in rows if any(row.cells)]


def _is_comment(line: str) -> bool:
    # A spreadsheet's error values, such as #N/A and #DIV/0!, are cells.
    return bool(re.match(r" *#(?!N/A|[A-Z/0]+[!?])", line))


def _margin(cells: list[str]) -> int:
    return next((place for place, cell in enumerate(cells) if cell), 0)


def _separator(lines: list[str]) -> str:
    sample = "\n".join(
        [line.strip() for line in lines if _NUMERIC_LINE.fullmatch(line)] or lines[-1:]
    )
    if mark := next((mark for mark in ";|" if mark in sample), None):
        return mark
    if not re.search(r"[^\s,][ \t]+[^\s,]", sample) or re.search(r"\.\d*,|, ", sample):
        return ","
    # Tabs keep empty cells, so they count only where they are not there to align columns.
    aligned = re.search(r"\d +[\d.+-]", sample) or all(
        "\t\t" in line for line in sample.split("\n")
    )
    return " " if aligned else "\t"


def _numeric(cells: list[str]) -> bool:
    return bool(cells) and all(map(_NUMBER.fullmatch, cells))


def _find_body(path: StrPath, rows: list[Row], skip: int) -> tuple[int, int]:
    """The index of the first row of the table proper, and how many cells each row has."""
    places = [place for place, row in enumerate(rows[:_SAMPLE]) if not row.comment]
    full = [place for place in places if _numeric(rows[place].cells[skip:])]
    if not full:
        for place in reversed(places):
            if any(map(_NUMBER.fullmatch, rows[place].cells)):
                return place, len(rows[place].cells)  # parsing it will name the faulty cell
        raise FileError(f"{path}: it has no rows of numbers; check that it is the right file")
    widths = Counter(len(rows[place].cells) for place in full)
    width = widths.most_common(1)[0][0]
    start = next(place for place in full if len(rows[place].cells) == width)
    if skip and not rows[start].cells[0]:
        start = next((place for place in full if place > start), start)  # numbered columns
    # A first row with a slip in it must not pass for a header.
    for place in reversed([place for place in places if place < start]):
        cells = rows[place].cells
        numbered = cells == ["", *map(str, range(width - 1))]
        partly = len(cells) == width and any(map(_NUMBER.fullmatch, cells))
        if numbered or not (partly or _numeric(cells[:1])):
            break
        start = place
    return start, width


def _parse(path: StrPath, body: list[Row], skip: int, width: int) -> NDArray[np.float64]:
    values = []
    for line, cells, _ in body:
        for column, cell in enumerate(cells[skip:], start=skip + 1):
            if (value := number(cell)) is None or math.isinf(value):
                found = f"{cell[:40]!r} is not a finite number" if cell else "the cell is empty"
                raise FileError(
                    f"{path}, line {line}, column {column}: {found}; write a plain number there"
                )
            values.append(value)
        if len(cells) != width:
            raise FileError(
                f"{path}, line {line}: this row has {len(cells)} cells but others have {width}; "
                "fill every cell, and separate decimal commas by semicolons"
            )
    _check_commas(path, body, skip)
    return np.reshape(values, (len(body), width - skip))


def _check_commas(path: StrPath, body: list[Row], skip: int) -> None:
    """Refuse commas that might mark thousands."""

    def having(mark: str) -> list[tuple[int, str]]:
        return [(row.line, cell) for row in body for cell in row.cells[skip:] if mark in cell]

    if not (commas := having(",")):
        return
    line, cell = commas[0]
    if points := having("."):
        raise FileError(
            f"{path}: line {line} has {cell!r} but line {points[0][0]} has {points[0][1]!r}; "
            "use one decimal mark throughout, and no thousands separator"
        )
    if all(_THOUSANDS.fullmatch(cell) for _, cell in commas):
        raise FileError(
            f"{path}, line {line}: {cell!r} could be {cell.replace(',', '.')} or "
            f"{cell.replace(',', '')}; write it as one of those"
        )
