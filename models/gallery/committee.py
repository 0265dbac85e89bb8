"""Committee, a multi-class relative of Winnow (Mesterharm, 1999)."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin

from neurotile._checks.arrays import Floats, Ints
from neurotile._checks.scalars import finite
from neurotile.errors import ParameterError
from neurotile.models._estimators import Estimator, measured, rows_of


class Committee(ClassifierMixin, Estimator):
    """Learns how far to trust each of many sub-experts, from its own mistakes.

    Parameters
    ----------
    alpha
        The factor by which a mistake changes a weight. If some weights always favour the truth by
        `d`, then `1 / sqrt(1 - d)` makes at most `2 ln(sub-experts) / d²` mistakes.

    Attributes
    ----------
    coef_ : ndarray
        The weight of each sub-expert. They start equal, and add up to 1.
    classes_ : ndarray
        The indices of the classes, from 0.
    mistakes_ : int
        The mistakes made in learning.
    """

    def __init__(self, alpha: float = 1.2) -> None:
        self.alpha = alpha

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn afresh, in one pass.

        Parameters
        ----------
        X
            The probability that each sub-expert gives each class: `(trials, sub-experts, classes)`.
        y
            The index of the true class in each trial.
        """
        self._fitted = False
        return self.partial_fit(X, y)

    def partial_fit(self, X: ArrayLike, y: ArrayLike, *, scores: ArrayLike | None = None) -> Self:
        """Learn from more trials.

        Parameters
        ----------
        X
            The probability that each sub-expert gives each class: `(trials, sub-experts, classes)`.
        y
            The index of the true class in each trial.
        scores
            What other hardware gave for `decision_function(X)`, in any unit.
        """
        votes, alpha = self._votes(X, reset=not self._fitted), finite("alpha", self.alpha, 1)
        trials, experts, classes = votes.shape
        if not np.isin(truths := measured("y", y, (trials,)), range(classes)).all():
            raise ParameterError(f"y must hold classes from 0 to {classes - 1}")
        given = None if scores is None else measured("scores", scores, (trials, classes))
        if not self._fitted:
            self.coef_, self.classes_ = np.full(experts, 1 / experts), np.arange(classes)
            self.mistakes_, self._fitted = 0, True
        for k, (vote, truth) in enumerate(zip(votes, truths.astype(int), strict=True)):
            if (guess := (self.coef_ @ vote if given is None else given[k]).argmax()) != truth:
                weights = self.coef_ * alpha ** (vote[:, truth] - vote[:, guess])
                self.coef_, self.mistakes_ = weights / weights.sum(), self.mistakes_ + 1
        return self

    def decision_function(self, X: ArrayLike) -> Floats:
        """The weighted votes `(trials, classes)`.

        Parameters
        ----------
        X
            The probability that each sub-expert gives each class: `(trials, sub-experts, classes)`.
        """
        return np.asarray(self._votes(X, reset=False).swapaxes(1, 2) @ self.coef_)

    def predict(self, X: ArrayLike) -> Ints:
        """The class with the greatest weighted vote in each trial.

        Parameters
        ----------
        X
            The probability that each sub-expert gives each class: `(trials, sub-experts, classes)`.
        """
        return np.asarray(self.decision_function(X).argmax(axis=1))

    def _votes(self, X: ArrayLike, *, reset: bool) -> Any:
        votes = rows_of(self, X, reset=reset, allow_nd=True)
        if votes.ndim != 3:
            raise ParameterError(f"X has shape {votes.shape}; give (trials, sub-experts, classes)")
        if votes.min() < 0 or votes.max() > 1 + 1e-6:
            raise ParameterError(
                f"X runs from {votes.min():g} to {votes.max():g}; give probabilities, from 0 to 1"
            )
        if not reset and votes.shape[2] != len(self.classes_):
            raise ParameterError(
                f"X has {votes.shape[2]} classes; give the {len(self.classes_)} that were learnt"
            )
        return votes
