"""A lightness algorithm learnt from examples (Hurlbert and Poggio, 1987)."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin, RegressorMixin

from neurotile._checks.arrays import Floats
from neurotile.models._estimators import Estimator, rows_of


class Lightness(MultiOutputMixin, RegressorMixin, Estimator):
    """The best linear estimate of a scan line's reflectance from its brightness, in logarithms.

    Attributes
    ----------
    coef_ : ndarray
        `(pixels, pixels)`. Each row is the receptive field of one pixel.
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn the filter, by the pseudoinverse.

        Parameters
        ----------
        X, y
            The logarithms `(samples, pixels)` of brightness and of reflectance, without a unit.
        """
        self._fitted = False
        seen, true = rows_of(self, X, y, reset=True, multi_output=True, y_numeric=True)
        self.coef_, self._fitted = (np.linalg.pinv(seen) @ true).T, True
        return self

    def predict(self, X: ArrayLike) -> Floats:
        """The logarithms `(samples, pixels)` of reflectance.

        Parameters
        ----------
        X
            The logarithms `(samples, pixels)` of brightness, without a unit.
        """
        return np.asarray(rows_of(self, X, reset=False) @ self.coef_.T)
