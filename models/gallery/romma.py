"""The relaxed online maximum margin algorithm (Li and Long, 1999)."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets

from neurotile._checks.arrays import Array, Floats
from neurotile._checks.scalars import finite, whole
from neurotile.errors import ParameterError
from neurotile.models._estimators import Estimator, measured, own_errors, rows_of

_BLOCK = 500  # rows whose kernel values are worked out together
_RUNAWAY = 1e20  # the squared length of weights past which their terms cancel to noise


class ROMMA(ClassifierMixin, Estimator):
    """Keeps one hyperplane for each class, and moves it just enough at each of its mistakes.

    Parameters
    ----------
    degree
        The degree of the kernel `(1 + x · x')^degree`.
    ridge
        Added to the kernel of each row with itself, in the unit of the kernel. Above 0, it lets the
        classes overlap.
    max_iter
        The passes that `fit` makes, in the order of the rows.

    Attributes
    ----------
    support_vectors_, dual_coef_ : ndarray
        The origin and each mistaken row, and their weights `(classes, vectors)`.
    classes_ : ndarray
        The labels.
    mistakes_, n_iter_ : int
        The corrections of all hyperplanes together, and the passes of `fit`.
    """

    def __init__(self, degree: int = 1, *, ridge: float = 0.0, max_iter: int = 3) -> None:
        self.degree, self.ridge, self.max_iter = degree, ridge, max_iter

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn afresh.

        Parameters
        ----------
        X, y
            The rows `(samples, features)`, in any unit, and their labels.
        """
        self._fitted, self.n_iter_ = False, whole("max_iter", self.max_iter, 1)
        for _ in range(self.n_iter_):
            self.partial_fit(X, y)
        return self

    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        *,
        scores: ArrayLike | None = None,
    ) -> Self:
        """Learn from more rows.

        Parameters
        ----------
        X, y
            The rows `(samples, features)`, in any unit, and their labels.
        classes
            All labels, for a first call whose `y` lacks some.
        scores
            `(samples, classes)` from other hardware, in any unit. Their signs then decide which
            rows are mistakes.
        """
        x, labels = rows_of(self, X, y, reset=not self._fitted)
        if not self._fitted:
            whole("degree", self.degree, 1, 20)
            finite("ridge", self.ridge, 0)
            with own_errors():
                check_classification_targets(labels)
            self.classes_ = np.unique(labels if classes is None else classes)
            self.support_vectors_ = np.zeros((1, x.shape[1]))
            self.dual_coef_ = np.ones((len(self.classes_), 1))
            self._lengths, self.mistakes_ = np.ones(len(self.classes_)), 0
        signs = np.where(labels[:, None] == self.classes_, 1.0, -1.0)
        if len(strange := labels[signs.max(axis=1) < 0]):
            raise ParameterError(f"y holds {strange[0]}, a new label; name it in the first classes")
        given = None if scores is None else measured("scores", scores, signs.shape)
        self._fitted = True
        for block in (slice(k, k + _BLOCK) for k in range(0, len(x), _BLOCK)):
            self._learn(x[block], signs[block], None if given is None else given[block])
        return self

    def _learn(self, x: Floats, signs: Floats, given: Floats | None) -> None:
        """Correct the hyperplanes row by row, and keep the rows' scores up to date meanwhile."""
        scores, kernel = self._scores(x), self._kernel(x, x)
        kept, added = np.ones(len(self.classes_)), np.zeros(signs.shape)
        for row, sign in enumerate(signs):
            g, k, n = scores[row].copy(), kernel[row, row] + self.ridge, self._lengths
            judged = g if given is None else given[row]
            wrong = (sign * judged <= 0) & (sign * g < 1) & (k * n - g**2 > 1e-12 * k * n)
            if not wrong.any():
                continue
            area = np.where(wrong, k * n - g**2, 1)
            keep, add = np.where(wrong, (k * n - sign * g) / area, 1), wrong * n * (sign - g) / area
            scores[row:] = keep * scores[row:] + np.outer(kernel[row, row:], add)
            kept, added = kept * keep, added * keep
            added[row], self._lengths = add, keep**2 * n + 2 * keep * add * g + add**2 * k
            self.mistakes_ += int(wrong.sum())
            if self._lengths.max() > _RUNAWAY:
                self._fitted = False
                raise ParameterError("no hyperplane parts the classes; set ridge to 1 or so")
        self.dual_coef_ = self.dual_coef_ * kept[:, None]
        if (new := added.any(axis=1)).any():
            self.support_vectors_ = np.vstack([self.support_vectors_, x[new]])
            self.dual_coef_ = np.hstack([self.dual_coef_, added[new].T])

    @property
    def coef_(self) -> Floats:
        """The weights `(classes, features)`, if the degree is 1."""
        if self.degree != 1:
            raise AttributeError("coef_ is for a degree of 1; use decision_function")
        return np.asarray(self.dual_coef_ @ self.support_vectors_)

    @property
    def intercept_(self) -> Floats:
        """The score of each class at the origin."""
        return np.asarray(self.dual_coef_.sum(axis=1))

    def decision_function(self, X: ArrayLike) -> Floats:
        """The distances `(samples, classes)` past the hyperplanes. Of two, their difference.

        Parameters
        ----------
        X
            Rows `(samples, features)`, in the units of the training data.
        """
        x = rows_of(self, X, reset=False)
        scores = np.vstack([self._scores(x[k : k + _BLOCK]) for k in range(0, len(x), _BLOCK)])
        scores /= np.sqrt(self._lengths)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: ArrayLike) -> Array:
        """The label with the greatest distance, for each row.

        Parameters
        ----------
        X
            Rows `(samples, features)`, in the units of the training data.
        """
        scores = self.decision_function(X)
        return np.asarray(self.classes_[scores.argmax(1) if scores.ndim > 1 else 1 * (scores > 0)])

    def _scores(self, x: Floats) -> Floats:
        return np.asarray(self._kernel(x, self.support_vectors_) @ self.dual_coef_.T)

    def _kernel(self, one: Floats, other: Floats) -> Floats:
        return np.asarray((1 + one @ other.T) ** self.degree)
