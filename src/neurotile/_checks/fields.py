"""Dataclass fields that declare their own unit and range, and are checked where they are set."""

import math
from collections.abc import Collection
from dataclasses import MISSING, field, fields
from functools import partial
from itertools import pairwise
from typing import Any

from neurotile._checks.scalars import finite, instance, one_of, positive, whole
from neurotile.errors import ParameterError


def parameter(
    default: float | None, unit: str, *, low: float | None = None, high: float = math.inf
) -> Any:
    """Declare a dataclass field that holds a number, which is checked when an instance is made.

    Parameters
    ----------
    default
        Its value if none is given, in its own unit. With None, it may be left as None.
    unit
        Such as `"kg"`, for messages and the axes of plots.
    low, high
        Its range, in the same unit. Without `low`, it must be above 0.
    """

    def rule(name: str, value: object) -> float:
        return finite(name, positive(name, value) if low is None else value, low or 0, high)

    return field(default=default, metadata={"rule": rule, "unit": unit})


def integer(default: Any = MISSING, *, low: int, high: int | None = None) -> Any:
    """A field that holds a whole number from `low` to `high`."""
    return field(default=default, metadata={"rule": partial(whole, low=low, high=high)})


def word(known: Collection[str], default: Any = MISSING) -> Any:
    """A field that holds one of the words `known`."""
    return field(default=default, metadata={"rule": partial(one_of, known=known)})


def part(kind: type, default: Any = MISSING) -> Any:
    """A field that holds a `kind`. Its default is a value, or a function that makes one."""
    how = {"default_factory" if callable(default) else "default": default}
    return field(**how, metadata={"rule": partial(instance, kind=kind), "kind": kind})


def table(columns: int, default: Any = MISSING) -> Any:
    """A field that holds rows of finite numbers, in rising order of their first."""

    def rule(name: str, value: Any) -> tuple[tuple[float, ...], ...]:
        rows = value.tolist() if hasattr(value, "tolist") else value
        if not (rows and isinstance(rows, list | tuple)) or any(
            not isinstance(row, list | tuple) or len(row) != columns for row in rows
        ):
            raise ParameterError(f"{name} must be rows of {columns} numbers, not {value!r:.60}")
        rows = tuple(tuple(finite(name, each) for each in row) for row in rows)
        if any(one[0] >= other[0] for one, other in pairwise(rows)):
            raise ParameterError(f"the first column of {name} must rise; sort its rows")
        return rows

    return field(default=default, metadata={"rule": rule})


def check_fields(record: Any, label: str = "") -> None:
    """Pass each declared field through its rule. Where the default is None, None passes too."""
    for each in fields(record):
        value, unit = getattr(record, each.name), each.metadata.get("unit")
        if "rule" in each.metadata and not (value is None and each.default is None):
            name = f"{label or type(record).__name__}.{each.name}" + (f" ({unit})" if unit else "")
            object.__setattr__(record, each.name, each.metadata["rule"](name, value))
