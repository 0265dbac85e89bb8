"""Online ICA with a learning rate for each weight (Schraudolph and Giannakopoulos, 1999)."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin

from neurotile._checks.arrays import Floats
from neurotile._checks.scalars import finite, positive, whole
from neurotile.models._estimators import Estimator, measured, rows_of

_DECAY = 0.999  # of the memory of how rates have moved the weights
_LEAST = 0.2  # factor on a rate, in one step


class OnlineICA(TransformerMixin, Estimator):
    """Separates super-Gaussian sources of zero mean, such as speech, by the natural gradient.

    A step that would change the weights by more than their own size is shortened to that.

    Parameters
    ----------
    rate
        The first learning rate of every weight: the factor from its gradient to its step.
    meta_rate
        The like factor by which stochastic meta-descent adapts those rates. With 0 they stay.
    batch_size
        The rows that `fit` takes for each step. It makes one pass.

    Attributes
    ----------
    components_, rates_ : ndarray
        The unmixing matrix `(sources, features)`, which starts as the identity, and its rates.
    """

    def __init__(self, rate: float = 0.06, *, meta_rate: float = 0.1, batch_size: int = 10) -> None:
        self.rate, self.meta_rate, self.batch_size = rate, meta_rate, batch_size

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Learn afresh, from the rows in order.

        Parameters
        ----------
        X
            The mixtures `(samples, features)`, without a unit and of a size near 1.
        y
            Ignored.
        """
        self._fitted, size = False, whole("batch_size", self.batch_size, 1)
        x = rows_of(self, X, reset=True)
        for first in range(0, len(x), size):
            self._step(x[first : first + size], None)
        return self

    def partial_fit(
        self, X: ArrayLike, y: None = None, *, outputs: ArrayLike | None = None
    ) -> Self:
        """Take one step on a batch.

        Parameters
        ----------
        X
            The mixtures `(samples, features)`, without a unit and of a size near 1.
        y
            Ignored.
        outputs
            What other hardware gave for `transform(X)`, without a unit.
        """
        x = rows_of(self, X, reset=not self._fitted)
        self._step(x, None if outputs is None else measured("outputs", outputs, x.shape))
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """The sources `(samples, sources)`.

        Parameters
        ----------
        X
            The mixtures `(samples, features)`, without a unit and of a size near 1.
        """
        return np.asarray(rows_of(self, X, reset=False) @ self.components_.T)

    def _step(self, x: Floats, y: Floats | None) -> None:
        meta_rate, identity = finite("meta_rate", self.meta_rate, 0), np.eye(x.shape[1])
        if not self._fitted:
            self.components_, self._trend = identity, 0 * identity
            self.rates_ = np.full(identity.shape, positive("rate", self.rate))
        weights, trend = self.components_, self._trend
        y, z = x @ weights.T if y is None else y, x @ trend.T
        score, slope = y + np.tanh(y), 2 - np.tanh(y) ** 2
        excess = score.T @ y / len(x) - identity
        gradient = excess @ weights
        curvature = excess @ trend + ((slope * z).T @ y + score.T @ z) @ weights / len(x)
        self.rates_ = self.rates_ * np.maximum(_LEAST, 1 - meta_rate * gradient * trend)
        rates = self.rates_ / max(1, self.rates_.max() * np.linalg.norm(excess))
        self.components_ = weights - rates * gradient
        self._trend = _DECAY * trend - rates * (gradient + _DECAY * curvature)
        self._fitted = True
