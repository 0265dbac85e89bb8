"""Topographic ICA (Hyvärinen and Hoyer, 1999)."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import polar
from sklearn.base import TransformerMixin

from neurotile._checks.arrays import Floats, Ints
from neurotile._checks.scalars import whole
from neurotile.errors import ParameterError
from neurotile.models._estimators import Estimator, generator, rows_of

_SMOOTHING = 0.005  # added to each neighbourhood's energy
_RATE = 1 / 3


class TopographicICA(TransformerMixin, Estimator):
    """Finds sparse components of white data, on a torus where neighbours are active together.

    Parameters
    ----------
    side
        Components along each side of the torus. The data needs `side²` features or more.
    max_iter
        Steps of gradient descent, each on all the rows.
    random_state
        A seed or a generator, for the first components.

    Attributes
    ----------
    components_ : ndarray
        `(side², features)`, and orthonormal.
    distances_ : ndarray
        `(side², side²)`: the moves of a chess king between components. Up to 1 is a neighbour.
    n_iter_ : int
        The steps taken.
    """

    def __init__(self, side: int = 7, *, max_iter: int = 300, random_state: Any = None) -> None:
        self.side, self.max_iter, self.random_state = side, max_iter, random_state

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Learn the components.

        Parameters
        ----------
        X
            Whitened rows `(samples, features)` without a unit, as `PCA(whiten=True)` gives them.
        y
            Ignored.
        """
        self._fitted, side = False, whole("side", self.side, 1)
        z, self.n_iter_ = rows_of(self, X, reset=True), whole("max_iter", self.max_iter)
        if z.shape[1] < side**2:
            raise ParameterError(
                f"a side of {side} is too long for n_features = {z.shape[1]}; lower it"
            )
        self.distances_ = _distances(side)
        near = (self.distances_ <= 1).astype(float)
        weights = polar(generator(self.random_state).normal(size=(side**2, z.shape[1])))[0]
        for _ in range(self.n_iter_):
            s = z @ weights.T
            pull = 1 / np.sqrt(_SMOOTHING + s**2 @ near) @ near
            weights = polar(weights - _RATE * (s * pull).T @ z / len(z))[0]
        self.components_, self._fitted = weights, True
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """The activity `(samples, side²)` of each component.

        Parameters
        ----------
        X
            Whitened rows `(samples, features)` without a unit, as `PCA(whiten=True)` gives them.
        """
        return np.asarray(rows_of(self, X, reset=False) @ self.components_.T)


def _distances(side: int) -> Ints:
    places = np.indices((side, side)).reshape(2, -1)
    apart = np.abs(places[:, :, None] - places[:, None])
    return np.asarray(np.minimum(apart, side - apart).max(axis=0))
