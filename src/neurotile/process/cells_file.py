"""The JSON file of characterised cells."""

import json
import re
from dataclasses import asdict
from typing import NamedTuple

from neurotile._checks.scalars import finite, instance, one_of, whole
from neurotile._files.disk import StrPath, check_version, write_text
from neurotile._files.text import read_text
from neurotile.errors import FileError
from neurotile.process.design import record_of
from neurotile.process.figures import Figures
from neurotile.process.reference import PORTS
from neurotile.process.sizes import Assumed, Sizes
from neurotile.process.subcircuits import Subcircuits, check_cards

FORMAT = 1

_KIND = "neurotile cells"


class CellData(NamedTuple):
    """What a file holds."""

    sizes: Sizes
    assumed: Assumed
    subcircuits: Subcircuits
    conditions: tuple[Figures, ...]
    draws: int  # of each cell, in the Monte Carlo
    scaled: bool = False  # whether `Cells.resized` derived the figures from others

    @property
    def figures(self) -> Figures:
        """Those of the selected condition, which is the first."""
        return self.conditions[0]


def write_cells(path: StrPath, data: CellData) -> None:
    """Write a file."""
    tables = {
        "format": FORMAT,
        "kind": _KIND,
        "draws": data.draws,
        "scaled": data.scaled,
        "sizes": asdict(data.sizes),
        "assumed": asdict(data.assumed),
        "own": data.subcircuits.own,
        "areas": data.subcircuits.areas,
        "subcircuits": data.subcircuits.text.split("\n"),
        "conditions": [each.to_dict() for each in data.conditions],
    }
    text = json.dumps(tables, indent=1)
    rows = r"\[\n(?:\s+\[?-?[\d.e+-]*\]?,?\n)+?\s+\](?=,?\n\s+[\"}])"  # each table on one line
    write_text(path, re.sub(rows, lambda found: "".join(found[0].split()), text) + "\n")


def read_cells(path: StrPath) -> CellData:
    """Read a file."""
    remedy = "make one with `neurotile characterise`"
    try:
        tables = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise FileError(f"{path}: not a file of cells ({error}); {remedy}") from None
    if not isinstance(tables, dict) or tables.get("kind") != _KIND:
        raise FileError(f"{path}: not a file of cells; {remedy}")
    check_version(path, tables.get("format"), FORMAT)
    try:
        check_cards(text := "\n".join(tables["subcircuits"]))
        areas = tuple(
            (
                one_of("a cell", cell, PORTS),
                finite("an area", m2, 0),
                finite("a power", n, -2, 2),
            )
            for cell, m2, n in tables["areas"]
        )
        own = tuple(one_of("a cell", cell, PORTS) for cell in tables["own"])
        whole("the number of conditions", len(tables["conditions"]), 1)
        return CellData(
            record_of(Sizes, "sizes", tables["sizes"]),
            record_of(Assumed, "assumed", tables["assumed"]),
            Subcircuits(text, areas, own),
            tuple(map(Figures.from_dict, tables["conditions"])),
            whole("draws", tables["draws"]),
            scaled=instance("scaled", tables["scaled"], bool),
        )
    except (KeyError, TypeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise FileError(f"{path}: it is damaged: {cause}; {remedy}") from None
