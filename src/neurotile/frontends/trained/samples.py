"""The rows that a user gives: their checks, and the working set that a layout is fitted to."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, permutations
from operator import mul

import numpy as np
from numpy.typing import ArrayLike

from neurotile._checks.arrays import Floats, Ints, real
from neurotile.errors import ParameterError
from neurotile.frontends.trained.graph import Graph
from neurotile.library.layers.scaling import bounds

_ROWS = 1000  # ordinary rows of a working set
_HELD = 1 << 25  # values of all signals over those rows; a large model gets fewer rows
_BLOCK = 1 << 22  # values at a time, when all the samples are run


Rows = ArrayLike | Mapping[str, ArrayLike]
"""Examples, one in each row. Several inputs come by name, in a tuple, or flat and side by side."""


def rows_for(graph: Graph, name: str, values: Rows) -> Floats:
    """Examples for `graph`, as `(rows, inputs)`."""
    names = list(graph.shapes)
    if isinstance(values, tuple | list) and len(values) == len(names) > 1:
        parts = [each for each in values if isinstance(each, np.ndarray) or type(values) is tuple]
        flat = all(np.shape(each) == (graph.inputs,) for each in parts)
        values = values if flat else dict(zip(names, values, strict=True))
    if not isinstance(values, Mapping):
        try:
            return as_rows(name, values, graph.input.shape)
        except ParameterError as error:
            others = f", or a dictionary with the inputs {names}" if names[1:] else ""
            raise ParameterError(f"{error}{others}") from None
    if set(values) != set(names):
        raise ParameterError(f"{name} has {list(values)}, but the model's inputs are {names}")
    tables = [as_rows(f"{name}[{x!r}]", values[x], shape) for x, shape in graph.shapes.items()]
    if len(set(counts := list(map(len, tables)))) > 1:
        raise ParameterError(f"{name} has {counts} rows for {names}; give each input as many")
    return np.hstack(tables)


def varied_rows(graph: Graph, name: str, values: Rows) -> Floats:
    """The same, if they show a range."""
    if ((rows := rows_for(graph, name, values)) == rows[:1]).all():
        raise ParameterError(f"{name} must hold at least two different rows, to show a range")
    return rows


def as_rows(name: str, values: ArrayLike, shape: Sequence[int]) -> Floats:
    """Examples for a model whose input has `shape`, as `(rows, size)`.

    Their axes may be those of the model, or those with neighbours merged or split.
    """
    array, size = real(name, values).astype(np.float64, copy=False), math.prod(shape)
    wanted = tuple(shape[1:] if len(shape) > 1 and shape[0] == 1 else shape)
    several = math.prod(array.shape[1:]) == size
    if not several and array.size != size:
        raise ParameterError(
            f"{name} has shape {array.shape}, but the model takes {size} numbers for each "
            f"example; give an array of shape (rows, {', '.join(map(str, wanted))})"
        )
    given = array.shape[several:]
    ours, theirs = ({1, *accumulate(each, mul)} for each in (wanted, given))
    if not (ours <= theirs or theirs <= ours):
        raise ParameterError(
            f"{name} has examples of shape {given}, but the model takes {wanted}; "
            f"{_reordering(given, wanted, several=several)}"
        )
    rows = array.reshape(-1, size)
    if rows.size and not np.isfinite([rows.min(), rows.max()]).all():
        row, column = np.argwhere(~np.isfinite(rows))[0]
        raise ParameterError(
            f"{name}[{row}, {column}] is {rows[row, column]}; remove that row or fill it in"
        )
    return rows


def _reordering(given: tuple[int, ...], wanted: tuple[int, ...], *, several: bool) -> str:
    for order in permutations(range(len(given))) if len(given) < 6 else ():
        if tuple(given[axis] for axis in order) == wanted:
            order = (0, *(axis + 1 for axis in order)) if several else order
            return f"put the axes in the model's order, perhaps with .transpose{order}"
    return "put the axes in the model's order"


def block_of(signals: int) -> int:
    """How many rows at a time are light on memory."""
    return max(_BLOCK // signals, 16)


def blocks(rows: int, signals: int) -> Iterator[slice]:
    """The rows, so many at a time."""
    step = block_of(signals)
    return (slice(first, first + step) for first in range(0, rows, step))


def working_set(graph: Graph, samples: Floats) -> tuple[Floats, int]:
    """Rows whose ranges hold those of all `samples`, and how many at the front are a fair draw.

    Few samples understate every range, so further rows each mix the elements of two, with a little
    noise. Of many samples some are drawn, and those that take a signal furthest out of range added.
    """
    rng, count = np.random.default_rng(0), len(samples)
    size = min(_ROWS, _HELD // graph.columns)
    if count > size:
        drawn = samples[np.sort(rng.choice(count, size, replace=False))]
        return np.vstack([drawn, samples[_outliers(graph, samples, drawn)[:size]]]), size
    one, other = samples[rng.integers(count, size=(2, size - count))]
    crosses = np.where(rng.random(one.shape) < rng.random((len(one), 1)), one, other)
    crosses += rng.normal(size=one.shape) * samples.std(axis=0) / np.sqrt(count)
    crosses = np.where(samples.min(axis=0) == 0, np.abs(crosses), crosses)
    return np.vstack([samples, crosses]), count


def _outliers(graph: Graph, samples: Floats, drawn: Floats) -> Ints:
    """For each signal, the row that takes it furthest past the range of `drawn`; worst first."""

    def signals(rows: Floats) -> Floats:
        graph.complete(columns := graph.padded(rows.T), 0)
        return columns

    low, high = bounds(signals(drawn))
    span = np.maximum(high - low, 1e-300)
    furthest, rows = np.zeros((2, graph.columns)), np.zeros((2, graph.columns), np.int64)
    for block in blocks(len(samples), graph.columns):
        values = signals(samples[block])
        beyond = np.array([low - values.min(axis=1), values.max(axis=1) - high])
        found = block.start + np.array([values.argmin(axis=1), values.argmax(axis=1)])
        rows, furthest = np.where(beyond > furthest, found, rows), np.maximum(beyond, furthest)
    order = np.argsort(-(furthest / (furthest + span)), axis=None)[: np.count_nonzero(furthest)]
    return np.array(list(dict.fromkeys(rows.ravel()[order].tolist())), np.int64)


def guessed_samples(size: int, low: float, high: float) -> Floats:
    """Stand-ins for samples: dense and sparse rows, of one sign and of both."""
    rng = np.random.default_rng(0)
    rows = rng.uniform(low, high, (min(_ROWS, _HELD // size), size))
    rows[::2] = np.abs(rows[::2]) * (rng.random(rows[::2].shape) < rng.random((len(rows[::2]), 1)))
    return rows
