"""What is to be characterised, and under which conditions: the file `CELLS.toml`."""

from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from neurotile._checks.scalars import finite, instance, one_of, whole
from neurotile._files.disk import StrPath
from neurotile._files.toml import check_format, check_keys, read_toml
from neurotile.errors import FileError, ParameterError
from neurotile.process.kit import CORNERS
from neurotile.process.reference import PORTS
from neurotile.process.sizes import Assumed, Sizes
from neurotile.process.subcircuits import Own, Subcircuits, assemble

FORMAT = 1
T = TypeVar("T")

_DEFAULTS = {
    "corners": list(CORNERS),
    "temperatures": [27, -40, 125],
    "draws": 400,
    "seed": 0,
    "sizes": {},
    "assumed": {},
    "cells": {},
}


class Design(NamedTuple):
    """The first corner and the first temperature are the defaults of the cells."""

    sizes: Sizes
    assumed: Assumed
    subcircuits: Subcircuits
    corners: tuple[str, ...]
    temperatures: tuple[float, ...]  # °C
    draws: int  # of each cell, in the Monte Carlo
    seed: int


def load_design(path: StrPath, opened: list[Path] | None = None) -> Design:
    """Read a file. Those that it names are added to `opened`."""
    tables = read_toml(path)
    check_format(path, tables.pop("format", FORMAT), FORMAT)
    try:
        tables = _DEFAULTS | check_keys(tables, _DEFAULTS)
        sizes = record_of(Sizes, "sizes", tables["sizes"])
        own = {
            cell: _own(Path(path).parent, cell, table)
            for cell, table in _table("cells", tables["cells"], list(PORTS)).items()
        }
        if opened is not None:
            opened += [each.file for each in own.values()]
        corners = (one_of("a corner", each, CORNERS) for each in _list("corners", tables))
        celsius = (finite("a temperature (°C)", t, -55, 175) for t in _list("temperatures", tables))
        return Design(
            sizes=sizes,
            assumed=record_of(Assumed, "assumed", tables["assumed"]),
            subcircuits=assemble(sizes, own),
            corners=tuple(dict.fromkeys(corners)),
            temperatures=tuple(dict.fromkeys(celsius)),
            draws=whole("draws", tables["draws"], 10, 100_000),
            seed=whole("seed", tables["seed"]),
        )
    except ParameterError as error:
        raise FileError(f"{path}: {error}") from None


def record_of(kind: type[T], name: str, table: object) -> T:
    """A dataclass from a table of its fields."""
    return kind(**_table(name, table, [each.name for each in fields(kind)]))  # type: ignore[arg-type]


def _table(name: str, table: object, known: list[str], *required: str) -> dict[str, Any]:
    try:
        return check_keys(table, known, required=required)
    except ParameterError as error:
        raise ParameterError(f"{name}: {error}") from None


def _list(key: str, tables: Mapping[str, Any]) -> list[Any]:
    if (value := tables[key]) == []:
        raise ParameterError(f"{key} is empty; list at least one, or leave it out for all")
    return value if isinstance(value, list) else [value]


def _own(folder: Path, cell: str, given: object) -> Own:
    name = f"cells.{cell}"
    table = _table(name, given, list(Own._fields), "file", "area")
    ports = instance(f"{name}.ports", table.get("ports", []), list)
    return Own(
        file=folder / instance(f"{name}.file", table["file"], str),
        subcircuit=instance(f"{name}.subcircuit", table.get("subcircuit", cell), str),
        area=finite(f"{name}.area (m²)", table["area"], 0, 1e-4),
        ports=tuple(instance(f"each of {name}.ports", port, str) for port in ports) or None,
    )
