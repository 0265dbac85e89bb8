"""Curves: tables from volts to volts, for a neuron's transfer and a synapse's input."""

import re
from functools import lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from neurotile._checks.arrays import Floats, bounded, real
from neurotile._files.disk import StrPath
from neurotile.errors import FileError, ParameterError

MAX_POINTS = 1 << 17
_PASSES = 40  # of simplifying, each of which may double the points that are kept
_LARGEST = 1e3  # V
_CLOSEST = 1e-12  # V between two points


class Curve:
    """Straight lines between points, held at the first and the last value outside them.

    A curve is immutable data. Call it on volts, as NumPy or JAX arrays, to get volts.

    Parameters
    ----------
    x
        Volts in, strictly rising. There are from 2 to 131,072 points.
    y
        Volts out, one for each `x`. They may fall, and may be negative.

    Examples
    --------
    >>> x = np.linspace(-2, 6, 64)
    >>> sigmoid = Curve(x, 4 / (1 + np.exp(4 - 2 * x)))
    """

    def __init__(self, x: ArrayLike, y: ArrayLike) -> None:
        self._x, self._y = _points("x", x), _points("y", y)
        if len(self._x) != len(self._y):
            raise ParameterError(
                f"Curve.x has {len(self._x)} points but Curve.y has {len(self._y)}; "
                "give one y for each x"
            )
        if (at := _first_unsorted(self._x)) is not None:
            raise ParameterError(f"Curve.x[{at}] {_unsorted(self._x, at)}")
        if not np.ptp(self._y):
            raise ParameterError(
                f"Curve.y is {self._y[0]:g} V at every point, so no signal would pass; "
                "sweep over the range in which the cell responds"
            )
        self._hash = hash((self._x.tobytes(), self._y.tobytes()))

    @property
    def x(self) -> Floats:
        """Volts in, at each point."""
        return self._x

    @property
    def y(self) -> Floats:
        """Volts out, at each point."""
        return self._y

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Read a table of two columns, volts in and volts out. A sweep may run either way.

        Units in its header, such as `Vin (mV)`, are converted to volts. The input comes
        first, unless the header says otherwise, as in `Vout,Vin` or `y,x`.

        Parameters
        ----------
        path
            A text file of columns, such as a CSV.
        """
        from neurotile._files.columns import read_volts

        table = read_volts(path)
        if (width := table.values.shape[1]) != 2:
            raise FileError(
                f"{path}: a curve has two columns, volts in and volts out, but this table has "
                f"{width}; keep only those two, or pass them to Curve(x, y)"
            )
        if table.header and _is_reversed(*table.header.cells):
            table.values[:] = table.values[:, ::-1]
        way = -1 if (np.diff(table.values[:, 0]) < 0).all() else 1
        x, y = table.values[::way].T
        if (at := _first_unsorted(x)) is not None:
            raise FileError(f"{path}, line {table.lines[::way][at]}: x {_unsorted(x, at)}")
        try:
            return cls(x, y)
        except ParameterError as error:
            raise FileError(f"{path}: {error}") from None

    def __call__(self, volts: Any) -> Any:
        """The curve's value, in volts, at each of `volts`.

        Parameters
        ----------
        volts
            Inputs in volts, as a number or as a NumPy or JAX array.
        """
        xp = volts.__array_namespace__() if hasattr(volts, "__array_namespace__") else np
        # Given NumPy's arrays, JAX would keep them in the precision of their first use.
        return xp.interp(volts, xp.asarray(self._x), xp.asarray(self._y))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Curve):
            return NotImplemented
        return np.array_equal(self._x, other._x) and np.array_equal(self._y, other._y)

    def __hash__(self) -> int:
        return self._hash

    def __reduce__(self) -> tuple[type[Self], tuple[Floats, Floats]]:
        return type(self), (self._x, self._y)  # the hash of bytes differs between processes

    def __repr__(self) -> str:
        x, y = self._x, self._y
        if len(x) <= 4:
            return f"Curve({x.tolist()}, {y.tolist()})"
        return f"<Curve of {len(x):,} points from ({x[0]:g}, {y[0]:g}) to ({x[-1]:g}, {y[-1]:g}) V>"


def slopes_of(curve: Curve) -> Floats:
    """The slope from each point to the next."""
    return np.diff(curve.y) / np.diff(curve.x)


def steepest(curve: Curve | None) -> float:
    """The size of a curve's greatest slope, which is 1 without a curve."""
    return float(np.abs(slopes_of(curve)).max()) if curve else 1.0


@lru_cache(maxsize=8)
def simplified(curve: Curve, tolerance: float) -> Curve:
    """Few of a curve's points, which stay within `tolerance` volts of it (Douglas and Peucker)."""
    x, y = curve.x, curve.y
    kept = np.unique([0, y.argmin(), y.argmax(), len(x) - 1])
    for _ in range(_PASSES):
        errors = np.abs(np.interp(x, x[kept], y[kept]) - y)
        if errors.max() <= tolerance:
            return Curve(x[kept], y[kept])
        span = np.searchsorted(kept, np.arange(len(x)), "right") - 1
        worst = (errors == np.maximum.reduceat(errors, kept)[span]) & (errors > tolerance)
        first = np.unique(span[worst], return_index=True)[1]
        kept = np.union1d(kept, np.flatnonzero(worst)[first])
    return curve


def _is_reversed(first: str, second: str) -> bool:
    """Whether two headings put the output before the input."""

    def says(heading: str, words: str) -> bool:
        return bool(re.search(rf"(?<![a-z])[uv]?({words})(?![a-z])", heading.lower()))

    return (
        says(first, "out|output|y")
        and not says(second, "out|output|y")
        and says(second, "in|input|x")
    )


def _points(name: str, given: ArrayLike) -> Floats:
    what = f"Curve.{name}"
    if (points := real(what, given)).ndim != 1:
        raise ParameterError(
            f"{what} must be a plain list of volts, but has shape {points.shape}; "
            "give x and y as two lists of one length"
        )
    if not 2 <= len(points) <= MAX_POINTS:
        raise ParameterError(
            f"{what} must have from 2 to {MAX_POINTS:,} points, not {len(points):,}; "
            + ("give at least both ends" if len(points) < 2 else "sweep in larger steps")
        )
    remedy = f"a curve is in volts, within ±{_LARGEST:g}"
    values: Floats = bounded(what, points, _LARGEST, remedy).astype(np.float64) + 0.0  # no -0.0
    values.flags.writeable = False
    return values


def _first_unsorted(x: Floats) -> int | None:
    wrong = np.flatnonzero(np.diff(x) < _CLOSEST)
    return int(wrong[0]) + 1 if len(wrong) else None


def _unsorted(x: Floats, at: int) -> str:
    return (
        f"is {x[at]:g} V after {x[at - 1]:g} V, but must rise strictly; sort the points by x, "
        "keep one direction of a sweep, and give a jump some width, such as 1 mV"
    )
