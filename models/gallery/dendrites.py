"""A cell with active dendrites, which learns by rewiring (Poirazi and Mel, 1999)."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, gammaln
from sklearn.base import ClassifierMixin

from neurotile._checks.arrays import Array, Floats
from neurotile._checks.scalars import whole
from neurotile.errors import ParameterError
from neurotile.models._estimators import Estimator, flag, generator, rows_of

_CANDIDATES = 25  # synapses, of which the worst is moved
_HOT, _COLD = 1.5, 0.1  # temperatures, in errors
_THRESHOLD = 2  # of a branch's sum


class DendriticCell(ClassifierMixin, Estimator):
    """Two channels of branches, with synapses of weight 1, that vote for two classes.

    Parameters
    ----------
    branches, synapses
        The branches in each channel, and the synapses on each branch.
    linear
        Whether a branch gives its whole sum. Otherwise it gives only the excess over 2.
    max_iter
        How many moves of a synapse simulated annealing tries.
    random_state
        A seed or a generator, for the first wiring and the moves.

    Attributes
    ----------
    contacts_ : ndarray
        `(2 * branches, features)`: the synapses from each feature. The first half of the branches
        votes for `classes_[0]`.
    classes_ : ndarray
        The two labels.
    n_iter_ : int
        The moves that were tried.
    """

    def __init__(
        self,
        branches: int = 16,
        synapses: int = 5,
        *,
        linear: bool = False,
        max_iter: int = 20_000,
        random_state: Any = None,
    ) -> None:
        self.branches, self.synapses, self.linear = branches, synapses, linear
        self.max_iter, self.random_state = max_iter, random_state

    def capacity(self, features: int) -> float:
        """The capacity in bits: the binary logarithm of the number of distinct cells of this shape.

        Parameters
        ----------
        features
            How many inputs the synapses can choose from.
        """
        (m, k), d = self._shape(), whole("features", features, 1)
        if self.linear:
            return 2 * _log_multisets(np.log(d), m * k) / float(np.log(2))
        return 2 * _log_multisets(_log_multisets(np.log(d), k), m) / float(np.log(2))

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Wire the cell.

        Parameters
        ----------
        X
            Patterns `(samples, features)` of bits, 0 or 1.
        y
            The label of each, from two classes.
        """
        self._fitted, (m, k), rng = False, self._shape(), generator(self.random_state)
        x, labels = rows_of(self, X, y, reset=True)
        self.classes_, self.n_iter_ = np.unique(labels), whole("max_iter", self.max_iter)
        if len(self.classes_) != 2:
            raise ParameterError(f"y has {len(self.classes_)} labels, but a cell parts 2 classes")
        lines, truth, signs = x.T.copy(), 2.0 * (labels == self.classes_[1]) - 1, self._signs()
        wired = rng.integers(len(lines), size=(2 * m, k))
        sums = lines[wired].sum(axis=1)
        outputs = self._respond(sums)
        total = signs @ outputs
        for heat in np.geomspace(_HOT, _COLD, self.n_iter_):
            wrong = truth * total <= 0
            branch, place = np.divmod(rng.integers(wired.size, size=_CANDIDATES), k)
            use = lines[wired[branch, place]] * (1 if self.linear else outputs[branch])
            worst = (signs[branch] * (use @ (truth * wrong))).argmin()
            line = rng.integers(len(lines))
            branch, place = branch[worst], place[worst]
            moved = sums[branch] + lines[line] - lines[wired[branch, place]]
            tried = total + signs[branch] * (self._respond(moved) - outputs[branch])
            if rng.random() < expit((wrong.sum() - (truth * tried <= 0).sum()) / heat):
                wired[branch, place], sums[branch], total = line, moved, tried
                outputs[branch] = self._respond(moved)
        self.contacts_ = np.array([np.bincount(each, minlength=len(lines)) for each in wired])
        self._fitted = True
        return self

    def decision_function(self, X: ArrayLike) -> Floats:
        """The second channel's output less the first's, for each pattern.

        Parameters
        ----------
        X
            Patterns `(samples, features)` of bits, 0 or 1.
        """
        sums = rows_of(self, X, reset=False) @ self.contacts_.T
        return np.asarray(self._respond(sums) @ self._signs())

    def predict(self, X: ArrayLike) -> Array:
        """The label of the larger channel, for each pattern. A tie goes to the first.

        Parameters
        ----------
        X
            Patterns `(samples, features)` of bits, 0 or 1.
        """
        second = self.decision_function(X) > 0
        return np.asarray(self.classes_[second.astype(int)])

    def _shape(self) -> tuple[int, int]:
        flag("linear", self.linear)
        branches = whole("branches", self.branches, 1, 10**6)
        return branches, whole("synapses", self.synapses, 1, 10**6)

    def _signs(self) -> Floats:
        return np.repeat([-1.0, 1.0], self.branches)

    def _respond(self, sums: Floats) -> Floats:
        return sums.copy() if self.linear else np.maximum(sums - _THRESHOLD, 0)


def _log_multisets(log_kinds: float, size: int) -> float:
    """The natural logarithm of the ways to choose `size` things, with repeats, of so many kinds."""
    rising = log_kinds + np.logaddexp(log_kinds, np.log(np.arange(1, size))).sum()
    return float(rising - gammaln(size + 1))
