"""The loops of a circuit, and an order in which its units can be evaluated."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from neurotile._checks.arrays import Ints


class Structure(NamedTuple):
    """For each unit: its strongly connected set, whether that is a loop, and its level.

    A unit hears only units of lower levels and units of its own loop.
    """

    component: Ints
    looped: NDArray[np.bool_]
    level: Ints


def one_hot(columns: NDArray[np.integer], width: int) -> csr_array:
    """A matrix with a 1 in each row's column, and an empty row where that is -1."""
    chosen = columns[columns >= 0].astype(np.int32)
    starts = np.cumsum(np.r_[False, columns >= 0], dtype=np.int32)
    return csr_array((np.ones(len(chosen)), chosen, starts), shape=(len(columns), width))


def owners(matrix: csr_array) -> NDArray[np.int32]:
    """The row of each stored entry."""
    return np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))


def masked(matrix: csr_array, keep: NDArray[np.bool_]) -> csr_array:
    """The matrix with only some of its stored entries."""
    starts = np.append(0, np.cumsum(keep, dtype=np.int32)).astype(np.int32)[matrix.indptr]
    return csr_array((matrix.data[keep], matrix.indices[keep], starts), shape=matrix.shape)


def stacked(top: csr_array, bottom: csr_array) -> csr_array:
    """One matrix above the other. For small ones, SciPy's `vstack` takes five times as long."""
    starts = np.append(top.indptr, top.nnz + bottom.indptr[1:])
    entries = np.append(top.data, bottom.data), np.append(top.indices, bottom.indices), starts
    return csr_array(entries, shape=(len(starts) - 1, top.shape[1]))


def find_loops(hears: csr_array) -> tuple[Ints, NDArray[np.bool_]]:
    """The first two fields of the structure of a square matrix `[listener, source]`."""
    _, component = connected_components(hears, directed=True, connection="strong")
    return component, (np.bincount(component)[component] > 1) | (hears.diagonal() != 0)


def analyse(hears: csr_array) -> Structure:
    """The structure of a square matrix `[listener, source]`, by Kahn's algorithm."""
    component, looped = find_loops(hears)
    listener, source = component[owners(hears)], component[hears.indices]
    between = listener != source
    count = int(component.max()) + 1
    feeds = csr_array(
        (np.ones(between.sum(), bool), (source[between], listener[between])), shape=(count, count)
    )
    waiting = np.bincount(feeds.indices, minlength=count)
    level = np.zeros(count, dtype=np.int64)
    ready, depth = np.flatnonzero(waiting == 0), 0
    while len(ready):
        level[ready] = depth
        reached, times = np.unique(feeds[ready].indices, return_counts=True)
        waiting[reached] -= times
        ready, depth = reached[waiting[reached] == 0], depth + 1
    return Structure(component, looped, level[component])
