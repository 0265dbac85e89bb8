"""`CascadeSVC`: the cascade behind the interface of scikit-learn's `SVC`."""

import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils import assert_all_finite, check_consistent_length, column_or_1d
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from neurotile._checks.arrays import Array, Floats, Ints
from neurotile._checks.scalars import finite, one_of, positive, whole
from neurotile._display.progress import Progress
from neurotile.errors import ParameterError
from neurotile.models._estimators import (
    ConvergenceWarning,
    Estimator,
    generator,
    group_numbers,
    own_errors,
    require_fitted,
    worker_count,
)
from neurotile.models.cascade import pairs
from neurotile.models.cascade.gram import Kernel
from neurotile.models.cascade.space import Space, as_collection
from neurotile.models.cascade.tree import Cascade, run_together
from neurotile.models.cascade.workers import Workers


class CascadeSVC(ClassifierMixin, Estimator):
    """A support vector classifier, trained by a tree of small problems that run in parallel.

    The fitted `classes_`, `class_weight_`, `support_`, `support_vectors_`, `n_support_`,
    `dual_coef_`, `intercept_` and `coef_` are those of scikit-learn's `SVC`.

    Parameters
    ----------
    C, kernel, degree, gamma, coef0, tol, class_weight, decision_function_shape
        As for `SVC`, and in the same units. A callable kernel may take any objects, such as
        strings.
    n_partitions
        The number of leaves of the tree.
    max_passes
        The most passes through the tree. They end at the optimum; 1 is the fast approximation.
    feedback
        What a leaf solves in later passes, beside the root's support vectors: only `"violators"` of
        the optimality conditions, or its whole `"parts"` of the data.
    cache_size
        Kernel values to keep, in units of 2²⁰ bytes, for all local threads together.
    n_jobs
        Local threads. By default there is one for each core.
    random_state
        A seed or a generator, for dealing the rows to the leaves.

    Attributes
    ----------
    objective_, gap_, n_passes_ : ndarray
        For each pair of classes: the dual objective, the largest violation left, and the passes
        made.
    history_ : list
        For each pair of classes, a record of each pass.
    converged_ : bool
        Whether every pair is within `tol` of its optimum.
    gamma_ : float
        The number that `gamma` came to.
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        class_weight: dict[Any, float] | str | None = None,
        decision_function_shape: str = "ovr",
        n_partitions: int = 8,
        max_passes: int = 50,
        feedback: str = "violators",
        cache_size: float = 200.0,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.class_weight = class_weight
        self.decision_function_shape = decision_function_shape
        self.n_partitions = n_partitions
        self.max_passes = max_passes
        self.feedback = feedback
        self.cache_size = cache_size
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any,
        *,
        partitions: ArrayLike | None = None,
        client: Any = None,
        progress: Progress = None,
    ) -> Self:
        """Train on the local cores, or on a cluster.

        Parameters
        ----------
        X, y
            The rows `(samples, features)`, dense or sparse and in any unit, and their labels.
        partitions
            A label for each row, which names its leaf. By default each class is dealt out at
            random.
        client
            A Dask client, whose cluster then does the work.
        progress
            Whether to draw a bar, or a function of the share done. It starts again for each layer
            of the tree.
        """
        self._fitted = False
        one_of("decision_function_shape", self.decision_function_shape, ("ovr", "ovo"))
        tol = finite("tol", self.tol, 1e-12, 1)
        passes = whole("max_passes", self.max_passes, 1)
        whole_parts = one_of("feedback", self.feedback, ("violators", "parts")) == "parts"
        memory, threads = positive("cache_size", self.cache_size) * 2**20, worker_count(self.n_jobs)
        X, labels = self._training_data(X, y)
        costs = positive("C", self.C) * self.class_weight_[labels]
        self._space = Space.fit(X, self.kernel, self.gamma, self.degree, self.coef0)
        if self._precomputed:
            kernel, points = Kernel(X), np.arange(len(X))
        else:
            kernel, points = self._space.kernel, self._space.points(X)
        leaves = self._deal(labels, partitions)

        cascades = []
        for first, second in pairs.pairs(len(self.classes_)):
            bound = np.where(labels == first, costs, -costs)
            rows = np.flatnonzero((labels == first) | (labels == second))
            parts = [rows[leaves[rows] == leaf] for leaf in np.unique(leaves[rows])]
            cascades.append(Cascade(points, bound, parts, tol, passes, whole_parts))
        workers = Workers(
            kernel=kernel, tol=tol, memory=memory, threads=threads, client=client, progress=progress
        )
        run_together(cascades, workers)
        self._adopt(cascades, X, labels)
        self._fitted = True
        if any(not (c.converged or (passes == 1 and c.root.finished)) for c in cascades):
            warnings.warn(
                f"the cascade stopped in pass {self.n_passes_.max()}, short of tol={tol:g}; "
                "scale the data, lower C, or raise max_passes or tol",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def decision_function(self, X: Any) -> Floats:
        """Scores as `SVC` gives them: positive for `classes_[1]`, or else a column for each class.

        Parameters
        ----------
        X
            Rows `(samples, features)`, in the units of the training data.
        """
        return pairs.decisions(self._margins(X), len(self.classes_), self.decision_function_shape)

    def predict(self, X: Any) -> Array:
        """The class that wins the most pairs; of equals, the first, as in `SVC`.

        Parameters
        ----------
        X
            Rows `(samples, features)`, in the units of the training data.
        """
        winners = pairs.elect(self._margins(X), len(self.classes_))
        return np.asarray(self.classes_[winners])

    @property
    def coef_(self) -> Floats:
        """The weights of each pair of classes, for the linear kernel."""
        if not (self._fitted and self._space.kernel.linear):
            raise AttributeError("coef_ exists only after a fit with kernel='linear'")
        weights = pairs.orientation(len(self.classes_)) * pairs.margin_terms(self)[0]
        return np.asarray(weights @ self.support_vectors_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self._precomputed
        tags.input_tags.sparse = not self._precomputed
        return tags

    @property
    def _precomputed(self) -> bool:
        return isinstance(self.kernel, str) and self.kernel == "precomputed"

    @property
    def _numbers(self) -> dict[str, Any]:
        """What a named kernel asks of its data."""
        return {"accept_sparse": False if self._precomputed else "csr", "dtype": np.float64}

    def _training_data(self, X: Any, y: Any) -> tuple[Any, Ints]:
        with own_errors():
            if callable(self.kernel):
                X, y = as_collection(X), column_or_1d(y, warn=True)
                assert_all_finite(y, input_name="y")
                check_consistent_length(X, y)
            else:
                X, y = validate_data(self, X, y, **self._numbers)
            check_classification_targets(y)
            self.classes_, labels = np.unique(y, return_inverse=True)
            if len(self.classes_) < 2:
                raise ParameterError(
                    f"y holds {len(self.classes_)} class, {self.classes_.tolist()}; "
                    "a classifier needs rows of at least two"
                )
            self.class_weight_ = compute_class_weight(self.class_weight, classes=self.classes_, y=y)
        for weight in self.class_weight_.tolist():
            positive("each class weight", weight)
        if self._precomputed and X.shape[0] != X.shape[1]:
            raise ParameterError(
                f"a precomputed kernel must be a square matrix, not of shape {X.shape}; "
                "pass the kernel of the training rows with themselves"
            )
        return X, labels

    def _deal(self, labels: Ints, partitions: ArrayLike | None) -> Ints:
        """Each row's leaf."""
        if partitions is not None:
            return group_numbers("partitions", partitions, len(labels))
        order = generator(self.random_state).permutation(len(labels))
        order = order[np.argsort(labels[order], kind="stable")]
        return np.argsort(order) % whole("n_partitions", self.n_partitions, 1, 1 << 20)

    def _adopt(self, cascades: list[Cascade], X: Any, labels: Ints) -> None:
        classes, roots = len(self.classes_), [each.root.support() for each in cascades]
        support, self.dual_coef_ = pairs.lay_out(roots, labels, classes)
        self.intercept_ = pairs.orientation(classes) * np.array([c.intercept for c in cascades])
        self.support_ = support.astype(np.int32)
        self.support_vectors_ = np.empty((0, 0)) if self._precomputed else X[support]
        self.n_support_ = np.bincount(labels[support], minlength=classes)
        self.gamma_ = self._space.kernel.gamma
        self.history_ = [each.passes for each in cascades]
        self.objective_ = np.array([passes[-1].objective for passes in self.history_])
        self.gap_ = np.array([passes[-1].gap for passes in self.history_])
        self.n_passes_ = np.array([len(passes) for passes in self.history_])
        self.converged_ = all(each.converged for each in cascades)

    def _margins(self, X: Any) -> Floats:
        """`(row, pair)`, positive for the first class of the pair."""
        require_fitted(self)
        space, (weights, intercepts) = self._space, pairs.margin_terms(self)
        with own_errors():
            if callable(space.kernel.kind):
                X = as_collection(X)
            else:
                X = validate_data(self, X, reset=False, **self._numbers)
        if space.kernel.named("precomputed"):
            sums = weights @ X[:, self.support_].T
        else:
            vectors = space.points(self.support_vectors_)
            with np.errstate(over="ignore", invalid="ignore"):
                sums = space.kernel.expand(vectors, weights, space.points(X))
        if not np.isfinite(sums).all():
            raise ParameterError("the kernel overflows on X; scale it as the training data were")
        return np.asarray(sums.T + intercepts)
