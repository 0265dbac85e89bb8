"""Tensors for symbolic execution.

Every tensor is an affine function of the *columns*: the model's inputs, then the neurons of each
layer so far. Linear operations only rewrite that function, so any run of them folds into the
weights of the next rectifier.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from neurotile._checks.arrays import Array, Floats, Ints
from neurotile.frontends.trained.refusals import (
    MAX_WEIGHTS,
    Malformed,
    check_size,
    check_total,
)


@dataclass(frozen=True, eq=False)
class Signal:
    """A tensor for one example: `(weights @ columns + bias).reshape(shape)`."""

    weights: sparse.csr_array
    bias: Floats
    shape: tuple[int, ...]

    @classmethod
    def constant(cls, values: ArrayLike) -> Self:
        """A tensor that depends on nothing."""
        array = np.asarray(values, dtype=np.float64)
        return cls(sparse.csr_array((check_size(array.shape), 0)), array.ravel(), array.shape)

    @property
    def places(self) -> Ints:
        """The number of each element, in the tensor's shape."""
        return np.arange(len(self.bias)).reshape(self.shape)

    def at(self, columns: Floats) -> Floats:
        """The values `[element, example]` for columns `[column, example]`."""
        return np.asarray(self.weights @ columns[: self.weights.shape[1]] + self.bias[:, None])

    def terms(self, columns: Floats) -> float:
        """The largest of those values if no terms cancelled, which bounds their rounding errors."""
        magnitudes = Signal(abs(self.weights), np.abs(self.bias), self.shape)
        return float(magnitudes.at(np.abs(columns)).max())

    def is_finite(self) -> bool:
        """Whether every weight and bias is."""
        return bool(np.isfinite(self.weights.data).all() and np.isfinite(self.bias).all())

    def take(self, places: Ints) -> "Signal":
        """The elements at `places`, in that shape. A place of -1 gives zero."""
        return self.sums(places[..., None], np.ones(1))

    def sums(self, places: Ints, factors: Array) -> "Signal":
        """Elements at `places` times `factors`, broadcast, and summed over the last axis."""
        *shape, terms = np.broadcast_shapes(places.shape, factors.shape)
        size = check_size(shape)
        check_total(size * terms, MAX_WEIGHTS, "weights")
        places, factors = np.broadcast_arrays(places, factors)
        used = (places >= 0) & (factors != 0)
        starts = np.r_[0, used.sum(axis=-1).cumsum()]
        parts = factors[used].astype(np.float64), places[used], starts
        matrix = sparse.csr_array(parts, (size, len(self.bias)))
        return Signal(_product(matrix, self.weights), matrix @ self.bias, tuple(shape))

    def dense(self, weights: Array, weigh: "Weigh") -> "Signal":
        """Weights `(to, from)` applied along the last axis."""
        if weights.ndim != 2 or self.shape[-1:] != weights.shape[1:]:
            raise Malformed(
                f"weights (to, from) of shape {weights.shape} do not fit a signal of shape "
                f"{self.shape}"
            )
        return weigh(self, self.places[..., None, :], weights)

    def times(self, factors: ArrayLike) -> "Signal":
        """The product with constants, broadcast."""
        places, scales = _broadcast(self.places, np.asarray(factors, dtype=np.float64))
        return self.sums(places[..., None], scales[..., None])

    def plus(self, other: "Signal | ArrayLike") -> "Signal":
        """The sum with a signal or with constants, broadcast."""
        other = other if isinstance(other, Signal) else Signal.constant(other)
        mine, theirs = _broadcast(self.places, other.places)
        one, two = self.take(mine), other.take(theirs)
        first, second = _aligned([one, two])
        return Signal(first + second, one.bias + two.bias, one.shape)


Weigh = Callable[[Signal, Ints, Array], Signal]
"""Does what `Signal.sums` does, with a layer's weights."""


def along(signal: Signal, axes: Sequence[int]) -> Ints:
    """The places of a signal, with some axes joined as the last."""
    moved = np.moveaxis(signal.places, axes, range(-len(axes), 0))
    return moved.reshape(*moved.shape[: moved.ndim - len(axes)], -1)


def concatenate(signals: Sequence[Signal], axis: int | None) -> Signal:
    """As `numpy.concatenate`."""
    check_size([sum(len(each.bias) for each in signals)])
    check_total(sum(each.weights.nnz for each in signals), MAX_WEIGHTS, "weights")
    bias = np.concatenate([each.bias for each in signals])
    starts = np.cumsum([0, *(len(each.bias) for each in signals[:-1])])
    places = [each.places + start for each, start in zip(signals, starts, strict=True)]
    whole = Signal(sparse.vstack(_aligned(signals), format="csr"), bias, bias.shape)
    return whole.take(np.concatenate(places, axis))


def _broadcast(one: Array, other: Array) -> tuple[Array, ...]:
    try:
        check_size(np.broadcast_shapes(one.shape, other.shape))
    except ValueError:
        raise Malformed(f"the shapes {one.shape} and {other.shape} do not fit") from None
    return np.broadcast_arrays(one, other)


def _product(matrix: sparse.csr_array, weights: sparse.csr_array) -> sparse.csr_array:
    """Made a block of rows at a time if it may be too large, so that it is refused in time."""
    most = np.r_[0, np.diff(weights.indptr)[matrix.indices].cumsum()][matrix.indptr]
    if most[-1] <= MAX_WEIGHTS:
        return matrix @ weights
    least = np.diff(most) // np.maximum(np.diff(matrix.indptr), 1)  # of each row's longest term
    check_total(int(least.sum()), MAX_WEIGHTS, "weights")
    most = np.minimum(np.diff(most), weights.shape[1]).cumsum()
    edges = [0, *np.flatnonzero(np.diff(most // (MAX_WEIGHTS // 8))) + 1, len(most)]
    blocks: list[sparse.csr_array] = []
    for first, last in pairwise(edges):
        blocks.append(matrix[first:last] @ weights)
        check_total(sum(block.nnz for block in blocks), MAX_WEIGHTS, "weights")
    return sparse.vstack(blocks, format="csr")


def _aligned(signals: Sequence[Signal]) -> list[sparse.csr_array]:
    width = max(each.weights.shape[1] for each in signals)
    return [widened(each.weights, width) for each in signals]


def widened(weights: sparse.csr_array, width: int) -> sparse.csr_array:
    """A copy with further columns of zeros."""
    parts = weights.data, weights.indices, weights.indptr
    return sparse.csr_array(parts, (weights.shape[0], width), copy=True)
