"""Multichannel blind deconvolution by the natural gradient (Zhang, Amari and Cichocki, 1999)."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin

from neurotile._checks.arrays import Floats, floats
from neurotile._checks.scalars import positive, whole
from neurotile.errors import ParameterError
from neurotile.models._estimators import Estimator, measured, rows_of


class BlindDeconvolution(TransformerMixin, Estimator):
    """Undoes a mixing filter, for white sub-Gaussian sources, with a filter that also looks ahead.

    Rows are samples in the order of time. A step that would change the filter by more than its own
    size is shortened to that.

    Parameters
    ----------
    reach
        The samples that the filter looks back, and ahead.
    rate
        The learning rate: the factor from the natural gradient to a step.
    batch_size
        The rows that `fit` takes for each step. It makes one pass.

    Attributes
    ----------
    components_ : ndarray
        The filter, `(sources, taps)`, for the rows that `taps` gives. It starts as the identity.
    """

    def __init__(self, reach: int = 6, *, rate: float = 0.02, batch_size: int = 200) -> None:
        self.reach, self.rate, self.batch_size = reach, rate, batch_size

    def taps(self, X: ArrayLike) -> Floats:
        """The delayed copies of a signal that the filter weighs.

        Parameters
        ----------
        X
            The mixtures `(samples, channels)` in order, without a unit and of a size near 1.

        Returns
        -------
        ndarray
            For each row that has `reach` rows on both sides: all those rows side by side, from the
            latest.
        """
        x, width = floats("X", X), 2 * whole("reach", self.reach, 0, 1000) + 1
        if x.ndim != 2 or len(x) < width:
            raise ParameterError(f"X has shape {x.shape}; give at least {width} rows of channels")
        return np.hstack([x[k : len(x) - width + 1 + k] for k in reversed(range(width))])

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Learn the filter afresh.

        Parameters
        ----------
        X
            The mixtures `(samples, channels)` in order, without a unit and of a size near 1.
        y
            Ignored.
        """
        self._fitted = False
        taps = self.taps(rows_of(self, X, reset=True))
        size = whole("batch_size", self.batch_size, 2 * self.reach + 1)
        for batch in np.array_split(taps, max(len(taps) // size, 1)):
            self._step(batch, None)
        return self

    def partial_fit(
        self, X: ArrayLike, y: None = None, *, outputs: ArrayLike | None = None
    ) -> Self:
        """Take one step.

        Parameters
        ----------
        X
            The mixtures `(samples, channels)` in order, without a unit and of a size near 1.
        y
            Ignored.
        outputs
            What other hardware gave for `taps(X) @ components_.T`, without a unit.
        """
        taps = self.taps(rows_of(self, X, reset=not self._fitted))
        shape = len(taps), self.n_features_in_
        self._step(taps, None if outputs is None else measured("outputs", outputs, shape))
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """The sources `(samples, sources)`. The mixtures are taken to be 0 beyond their ends.

        Parameters
        ----------
        X
            The mixtures `(samples, channels)` in order, without a unit and of a size near 1.
        """
        x = np.pad(rows_of(self, X, reset=False), [(self.reach, self.reach), (0, 0)])
        return self.taps(x) @ self.components_.T

    def _step(self, taps: Floats, y: Floats | None) -> None:
        channels, reach = self.n_features_in_, self.reach
        if len(taps) <= 2 * reach:
            raise ParameterError(f"a step needs at least {4 * reach + 1} rows; give more")
        if not self._fitted:
            self.components_ = np.eye(channels, taps.shape[1], reach * channels)
        y = taps @ self.components_.T if y is None else y
        lagged = self.taps(y)
        excess = (y[reach : len(y) - reach] ** 3).T @ lagged / len(lagged)
        excess -= np.eye(channels, taps.shape[1], reach * channels)
        # Row block q holds the filter delayed by q, so the product is a convolution.
        padded = np.pad(self.components_, [(0, 0), (reach * channels,) * 2])
        starts = channels * np.arange(2 * reach, -1, -1)
        delayed = np.vstack([padded[:, first : first + taps.shape[1]] for first in starts])
        rate = positive("rate", self.rate)
        rate /= max(1.0, rate * float(np.linalg.norm(excess)))
        self.components_, self._fitted = self.components_ - rate * excess @ delayed, True
