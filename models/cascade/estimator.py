"""`CascadeSVC`: the cascade behind the interface of scikit-learn's `SVC`."""

import itertools
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import check_consistent_length, column_or_1d
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data
from threadpoolctl import threadpool_limits

from neurotile._checks import finite, positive, whole
from neurotile._parallel import parallel_map
from neurotile._progress import Progress
from neurotile.errors import ParameterError
from neurotile.models._estimators import (
    ConvergenceWarning,
    Floats,
    Indices,
    generator,
    group_numbers,
    is_fitted,
    one_of,
    own_errors,
    require_fitted,
    worker_count,
)
from neurotile.models.cascade.gram import NAMES, Kernel, Points
from neurotile.models.cascade.solver import Solver
from neurotile.models.cascade.tree import Cascade, Job, Solution, run_together

_WORTH_THREADS = 4_000_000  # pairs of rows in a layer
_DENSE_ENOUGH = 0.02  # above this part of non-zeros, dense products are the faster


class CascadeSVC(ClassifierMixin, BaseEstimator):
    """A support vector classifier, trained by a tree of small problems that run in parallel.

    `C`, `kernel`, `degree`, `gamma`, `coef0`, `tol`, `class_weight` and
    `decision_function_shape` mean what they do in scikit-learn's `SVC`, and so do the fitted
    `support_`, `support_vectors_`, `n_support_`, `dual_coef_`, `intercept_` and `coef_`.

    `n_partitions` is the number of leaves. `max_passes=1` is the fast approximation; otherwise
    passes go on until the optimum. In those, a leaf takes its `"violators"` or its whole
    `"parts"`, as `feedback` says. `cache_size` is in MB, for all `n_jobs` local threads together.

    For each pair of classes, `objective_` is the dual objective, `gap_` the largest violation
    left, `n_passes_` the passes made, and `history_` a record of each.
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
        client: Any = None,
        partitions: Any = None,
        progress: Progress = None,
    ) -> Self:
        """Train on the local cores, or on the cluster of a Dask `client`.

        `partitions` names each row's leaf. By default each class is dealt out at random.
        """
        self._fitted = False
        one_of("decision_function_shape", self.decision_function_shape, ("ovr", "ovo"))
        tol = finite("tol", self.tol, 1e-12, 1)
        passes = whole("max_passes", self.max_passes, 1)
        whole_parts = one_of("feedback", self.feedback, ("violators", "parts")) == "parts"
        X, labels = self._training_data(X, y)
        costs = positive("C", self.C) * self.class_weight_[labels]
        self._kernel = self._make_kernel(X)
        kernel, points = self._kernel, self._points(X)
        if self._precomputed:
            kernel, points = replace(kernel, kind=X), np.arange(len(X))
        leaves = self._deal(labels, partitions)

        cascades = []
        for first, second in self._pairs():
            bound = np.where(labels == first, costs, -costs)
            rows = np.flatnonzero((labels == first) | (labels == second))
            parts = [rows[leaves[rows] == leaf] for leaf in np.unique(leaves[rows])]
            cascades.append(Cascade(points, bound, parts, tol, passes, whole_parts))
        memory, threads = positive("cache_size", self.cache_size) * 2**20, worker_count(self.n_jobs)
        run_together(cascades, partial(_layer, kernel, tol, memory, threads, client, progress))
        self._collect(cascades, X, labels)
        self._fitted = True
        if any(not (c.converged or (passes == 1 and c.root.finished)) for c in cascades):
            warnings.warn(
                f"the cascade stopped after {self.n_passes_.max()} passes, short of tol={tol:g}; "
                "scale the data, lower C, or raise max_passes or tol",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def decision_function(self, X: Any) -> Floats:
        """Scores as `SVC` gives them: positive for `classes_[1]`, or else a column a class."""
        margins = self._margins(X)
        if len(self.classes_) == 2:
            return -margins[:, 0]
        if self.decision_function_shape == "ovo":
            return margins
        # The sum of margins breaks ties, and is squashed so that it cannot outweigh a vote.
        sums = margins @ self._contests()
        return np.asarray(self._votes(margins) + sums / (3 * (np.abs(sums) + 1)))

    def predict(self, X: Any) -> NDArray[Any]:
        """The class that wins the most pairs; of equals, the first, as in `SVC`."""
        return self._elect(self._margins(X))

    @property
    def coef_(self) -> Floats:
        """The weights of each pair of classes, for the linear kernel."""
        if not (is_fitted(self) and self._kernel.linear):
            raise AttributeError("coef_ exists only after a fit with kernel='linear'")
        weights = np.asarray(self._weights @ self.support_vectors_)
        return -weights if len(self.classes_) == 2 else weights

    def __sklearn_is_fitted__(self) -> bool:
        return is_fitted(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self._precomputed
        tags.input_tags.sparse = not self._precomputed
        return tags

    @property
    def _precomputed(self) -> bool:
        return isinstance(self.kernel, str) and self.kernel == "precomputed"

    def _training_data(self, X: Any, y: Any) -> tuple[Any, Indices]:
        with own_errors():
            if callable(self.kernel):
                X, y = _collection(X), column_or_1d(y, warn=True)
                check_consistent_length(X, y)
            else:
                accepted = False if self._precomputed else "csr"
                X, y = validate_data(self, X, y, accept_sparse=accepted, dtype=np.float64)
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

    def _make_kernel(self, X: Any) -> Kernel:
        self._centre = None
        if callable(self.kernel):
            learns = hasattr(self.kernel, "fit") and not is_fitted(self.kernel)
            return Kernel(clone(self.kernel).fit(X) if learns else self.kernel)
        name = one_of("kernel", self.kernel, NAMES)
        if not isinstance(self.gamma, str):
            gamma = finite("gamma", self.gamma, 0)
        elif one_of("gamma", self.gamma, ("scale", "auto")) == "auto" or self._precomputed:
            gamma = 1 / X.shape[1]
        else:
            variance = X.multiply(X).mean() - X.mean() ** 2 if sparse.issparse(X) else X.var()
            gamma = 1 / (X.shape[1] * float(variance)) if variance > 0 else 1.0
        self.gamma_ = gamma
        self._densify = not sparse.issparse(X) or X.nnz > _DENSE_ENOUGH * X.shape[0] * X.shape[1]
        if name == "rbf" and self._densify:
            # Distances come from dot products, which lose their digits far from the origin.
            self._centre = np.asarray(X.mean(axis=0)).ravel()
        return Kernel(name, gamma, whole("degree", self.degree, 0), finite("coef0", self.coef0))

    def _points(self, X: Any) -> Points:
        """Checked data in the form that the kernel takes."""
        if callable(self.kernel) or self._precomputed:
            return X
        if not self._densify:
            return sparse.csr_array(X)
        dense = X.toarray() if sparse.issparse(X) else X
        return dense if self._centre is None else dense - self._centre

    def _deal(self, labels: Indices, partitions: Any) -> Indices:
        """Each row's leaf."""
        if partitions is not None:
            return group_numbers("partitions", partitions, len(labels))
        order = generator(self.random_state).permutation(len(labels))
        order = order[np.argsort(labels[order], kind="stable")]
        return np.argsort(order) % whole("n_partitions", self.n_partitions, 1, 1 << 20)

    def _collect(self, cascades: list[Cascade], X: Any, labels: Indices) -> None:
        """Lay the roots out as LIBSVM does."""
        roots = [each.root.support() for each in cascades]
        support = np.unique(np.concatenate([root.rows for root in roots]))
        support = support[np.argsort(labels[support], kind="stable")]
        column = np.zeros(len(labels), np.int64)
        column[support] = np.arange(len(support))
        self.dual_coef_ = np.zeros((len(self.classes_) - 1, len(support)))
        for (first, second), root in zip(self._pairs(), roots, strict=True):
            row = np.where(labels[root.rows] == first, second - 1, first)
            self.dual_coef_[row, column[root.rows]] = root.dual.beta
        self.intercept_ = np.array([each.intercept for each in cascades])
        if len(self.classes_) == 2:
            self.dual_coef_, self.intercept_ = -self.dual_coef_, -self.intercept_
        self.support_ = support.astype(np.int32)
        self.support_vectors_ = np.empty((0, 0)) if self._precomputed else X[support]
        self.n_support_ = np.bincount(labels[support], minlength=len(self.classes_))
        self.history_ = [each.passes for each in cascades]
        self.objective_ = np.array([passes[-1].objective for passes in self.history_])
        self.gap_ = np.array([passes[-1].gap for passes in self.history_])
        self.n_passes_ = np.array([len(passes) for passes in self.history_])
        self.converged_ = all(each.converged for each in cascades)

    def _pairs(self) -> list[tuple[int, int]]:
        return list(itertools.combinations(range(len(self.classes_)), 2))

    def _contests(self) -> Floats:
        """`(pair, class)`: 1 for the class that a positive margin favours, -1 for the other."""
        each = np.eye(len(self.classes_))
        return np.array([each[first] - each[second] for first, second in self._pairs()])

    @property
    def _weights(self) -> Floats:
        """`(pair, support vector)`, positive for the first class of the pair."""
        owner = np.repeat(np.arange(len(self.classes_)), self.n_support_)
        signed = -self.dual_coef_ if len(self.classes_) == 2 else self.dual_coef_
        return np.array(
            [signed[b - 1] * (owner == a) + signed[a] * (owner == b) for a, b in self._pairs()]
        )

    @property
    def _offsets(self) -> Floats:
        return -self.intercept_ if len(self.classes_) == 2 else self.intercept_

    def _margins(self, X: Any) -> Floats:
        """`(row, pair)`, positive for the first class of the pair."""
        require_fitted(self)
        with own_errors():
            if callable(self.kernel):
                X = _collection(X)
            else:
                accepted = False if self._precomputed else "csr"
                X = validate_data(self, X, accept_sparse=accepted, dtype=np.float64, reset=False)
        if self._precomputed:
            sums = self._weights @ X[:, self.support_].T
        else:
            vectors = self._points(self.support_vectors_)
            sums = self._kernel.expand(vectors, self._weights, self._points(X))
        return np.asarray(sums.T + self._offsets)

    def _votes(self, margins: Floats) -> Floats:
        contests = self._contests()
        return np.asarray((margins >= 0) @ contests.clip(0) + (margins < 0) @ (-contests).clip(0))

    def _elect(self, margins: Floats) -> NDArray[Any]:
        return np.asarray(self.classes_[self._votes(margins).argmax(axis=1)])


def _layer(
    kernel: Kernel,
    tol: float,
    memory: float,
    threads: int,
    client: Any,
    progress: Progress,
    jobs: list[Job],
) -> list[Solution]:
    """Do the jobs of one layer."""
    pairs = sum(sum(len(part.rows) for part in job.parts) ** 2 for job in jobs)
    local = client is None
    threads = threads if local and pairs > _WORTH_THREADS else 1
    # Near the root, the spare threads work within the jobs.
    workers = max(min(threads, len(jobs)), 1)
    work = partial(_do, kernel, tol, memory / workers, threads // workers)
    # The jobs fill the cores, so the matrix products must not start threads of their own.
    with threadpool_limits(1) if threads > 1 else nullcontext():
        return parallel_map(
            work,
            jobs,
            workers=workers if local else None,
            client=client,
            threads=True,
            label="a layer of the cascade",
            progress=progress,
        )


def _do(kernel: Kernel, tol: float, memory: float, threads: int, job: Job) -> Solution:
    return job(Solver(kernel, tol, memory, threads))


def _collection(X: Any) -> Points:
    """The points of a callable kernel, in a form that can be indexed by rows."""
    if sparse.issparse(X):
        return sparse.csr_array(X)
    if isinstance(X, str | bytes):
        raise ParameterError(f"X must be a list of documents, not the one text {X[:40]!r}")
    if hasattr(X, "shape"):
        return np.asarray(X)
    items = list(X)
    even = all(np.ndim(item) == 1 and len(item) == len(items[0]) for item in items)
    if even and (table := np.asarray(items)).dtype.kind in "biuf":
        return table
    return np.fromiter(items, object, len(items))
