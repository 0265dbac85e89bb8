import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_digits, load_iris
from sklearn.metrics.pairwise import pairwise_kernels, rbf_kernel
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import scale
from sklearn.svm import SVC

from neurotile.errors import NeurotileError, NeurotileWarning, ParameterError
from neurotile.models import CascadeSVC
from neurotile.models.cascade import solver, workers
from neurotile.models.cascade.gram import Kernel, Subset
from neurotile.models.datasets.labelled import read_labelled


def problem(name):
    if name == "digits":
        X, y = load_digits(return_X_y=True)
        return X / 16, y % 2, 0.125
    X, y = load_breast_cancer(return_X_y=True)
    return scale(X), y, 1 / 30


def objective(model, X, **kernel):
    """The dual objective from the public attributes alone, whoever fitted them."""
    beta = sparse.csr_array(model.dual_coef_).toarray()[0]
    gram = pairwise_kernels(X[model.support_], metric=model.kernel, filter_params=True, **kernel)
    return np.abs(beta).sum() - beta @ gram @ beta / 2


def assert_optimal(X, y, *, partitions=None, extra=None, **options):
    ours = CascadeSVC(**options, **(extra or {})).fit(X, y, partitions=partitions)
    theirs = SVC(**options | {"tol": 1e-5}).fit(X, y)
    kernel = {"gamma": ours.gamma_, "degree": ours.degree, "coef0": ours.coef0}
    assert ours.converged_
    assert objective(ours, X, **kernel) == pytest.approx(objective(theirs, X, **kernel), rel=1e-4)
    assert ours.objective_[0] == pytest.approx(objective(ours, X, **kernel), rel=1e-8)
    assert abs(ours.dual_coef_.sum()) < 1e-9 * ours.C * len(y)
    return ours, theirs


# From LIBSVM at tol 1e-8, and an independent cascade whose leaf is the row's number modulo 8.
OPTIMA = [
    ("digits", "rbf", 1, 181.929689, 378, 216, 0.6783, 7, 180.6062, 3),
    ("digits", "rbf", 10, 295.836039, 252, 3, 0.7967, 0, 291.0934, 4),
    ("digits", "linear", 1, 341.257673, 391, 347, -0.2463, 130, 315.6895, 6),
    ("cancer", "rbf", 1, 59.761345, 119, 62, -0.2354, 7, 59.7399, 2),
    ("cancer", "rbf", 10, 197.751270, 93, 17, -0.2093, 5, 188.2553, 4),
    ("cancer", "linear", 1, 26.525455, 40, 23, 0.0443, 7, 20.8766, 5),
]


@pytest.mark.parametrize("row", OPTIMA, ids=lambda row: "-".join(map(str, row[:3])))
def test_reference_optima(row):
    name, kernel, C, best, support, bounded, intercept, errors, first, passes = row
    X, y, gamma = problem(name)
    model = CascadeSVC(C=C, kernel=kernel, gamma=gamma, tol=1e-5, feedback="parts")
    model.fit(X, y, partitions=np.arange(len(y)) % 8)
    assert objective(model, X, gamma=gamma) == pytest.approx(best, rel=1e-6)
    assert abs(len(model.support_) - support) <= 2
    assert abs(np.sum(np.abs(model.dual_coef_) == C) - bounded) <= 2
    assert model.intercept_[0] == pytest.approx(intercept, abs=2e-4)
    assert np.sum(model.predict(X) != y) == errors
    (history,) = model.history_
    assert history[0].objective == pytest.approx(first, abs=1e-3)
    assert sum(each.gap >= 1e-3 for each in history) + 1 <= passes  # the added pair only helps
    assert (np.diff([each.objective for each in history]) > -1e-9).all()


@pytest.mark.parametrize("case", ["plain", "sorted", "one-class leaves", "all at the bound"])
@pytest.mark.parametrize("name", ["digits", "cancer", "heart_scale", "a9a"])
def test_objective_matches_libsvm(name, case, data):
    if name in ("digits", "cancer"):
        X, y, gamma = problem(name)
    else:
        ((X, y),) = read_labelled([data(f"libsvm/{name}")])
        X, y, gamma = X[:2500].toarray(), y[:2500], 0.05  # the benchmark takes all of a9a
    C, partitions = 1.0, None
    if case == "all at the bound":
        count = min(np.unique(y, return_counts=True)[1])
        rows = np.concatenate([np.flatnonzero(y == label)[:count] for label in np.unique(y)])
        X, y, C = X[rows], y[rows], 1e-3
    elif case != "plain":
        X, y = X[np.argsort(y)], np.sort(y)
        partitions = np.arange(len(y)) * 8 // len(y) if case == "one-class leaves" else None
    ours, theirs = assert_optimal(X, y, C=C, gamma=gamma, partitions=partitions)
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=5e-3)
    if case == "all at the bound":
        assert (np.abs(ours.dual_coef_) == C).all()


@pytest.mark.parametrize("feedback", ["parts", "violators"])
def test_leaves_content_with_different_intercepts_do_not_stall(feedback):
    X, y = np.array([[-1.0], [3], [-4], [-6], [-5], [1]]), [1, 1, -1, -1, -1, 1]
    model = CascadeSVC(C=0.1, kernel="linear", tol=1e-9, feedback=feedback)
    first, second = model.fit(X, y, partitions=[0, 1] * 3).history_[0]
    assert (first.objective, first.gap) == pytest.approx((0.155, 0.2))
    assert second.objective == pytest.approx(7 / 45)
    alpha = np.zeros(6)
    alpha[model.support_] = np.abs(model.dual_coef_[0])
    np.testing.assert_allclose(alpha, [0.1, 0, 0.1, 0, 1 / 180, 1 / 180], atol=1e-9)


@given(
    seed=st.integers(0, 10**6),
    rows=st.integers(2, 60),
    leaves=st.integers(1, 11),
    C=st.sampled_from([1e-3, 0.3, 20]),
    kernel=st.sampled_from(["linear", "rbf", "poly"]),
    feedback=st.sampled_from(["parts", "violators"]),
    cache=st.sampled_from([1e-3, 4e-3, 200]),
)
def test_any_tree_reaches_the_optimum(seed, rows, leaves, C, kernel, feedback, cache):
    rng = np.random.default_rng(seed)
    X = rng.integers(-2, 3, (rows, 2)) / 2  # many duplicates, some with both labels
    y = np.append([0, 1], rng.random(rows - 2) < 0.3)
    extra = {"feedback": feedback, "cache_size": cache}
    partitions = rng.integers(leaves, size=rows)
    options = {"C": C, "kernel": kernel, "gamma": 0.7, "coef0": 1, "tol": 1e-5}
    assert_optimal(X, y, partitions=partitions, extra=extra, **options)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "sigmoid"])
def test_many_classes_are_laid_out_as_in_svc(kernel):
    X, y = load_digits(return_X_y=True)
    X, y = X[y < 4][:300] / 16, np.array(list("dbca"))[y[y < 4][:300]]
    options = {"kernel": kernel, "gamma": 0.02, "tol": 1e-7, "class_weight": {"a": 3, "c": 0.5}}
    ours, theirs = CascadeSVC(**options).fit(X, y), SVC(**options).fit(X, y)
    for name in ("classes_", "support_", "n_support_", "support_vectors_"):
        np.testing.assert_array_equal(getattr(ours, name), getattr(theirs, name))
    for name in ["dual_coef_", "intercept_"] + ["coef_"] * (kernel == "linear"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=2e-3)
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))
    for shape in ("ovr", "ovo"):
        ours.decision_function_shape = theirs.decision_function_shape = shape
        np.testing.assert_allclose(
            ours.decision_function(X), theirs.decision_function(X), atol=1e-4
        )


@pytest.mark.parametrize("density", [0.01, 0.3])
def test_dense_sparse_precomputed_and_callable_agree(density):
    X = sparse.random_array((700, 300), density=density, rng=0, format="csr")
    y = X @ np.random.default_rng(0).normal(size=300) > 0
    expected = SVC(tol=1e-6).fit(X.toarray(), y).decision_function(X.toarray())
    gamma = 1 / (300 * X.toarray().var())
    for kernel, points in [
        ("rbf", X),
        ("rbf", X.toarray()),
        ("precomputed", rbf_kernel(X, gamma=gamma)),
        (lambda a, b: rbf_kernel(a, b, gamma=gamma), X),
        (lambda a, b: rbf_kernel(a, b, gamma=gamma), X.toarray().tolist()),
    ]:
        model = CascadeSVC(kernel=kernel, tol=1e-6, n_partitions=3).fit(points, y)
        np.testing.assert_allclose(model.decision_function(points), expected, atol=1e-4)


def test_a_precomputed_kernel_cross_validates():
    X, y = load_iris(return_X_y=True)
    scores = [cross_val_score(m(kernel="precomputed"), X @ X.T, y) for m in (CascadeSVC, SVC)]
    np.testing.assert_array_equal(*scores)


def test_the_gaussian_kernel_is_exact_over_its_range():
    points = np.linspace(0, 14, 1001)[:, None]
    np.testing.assert_allclose(
        Kernel("rbf")(points[:1], points)[0], np.exp(-(points[:, 0] ** 2)), rtol=1e-13
    )
    assert Kernel("rbf", gamma=1e300)(points[:1], points[1:]).max() < 1e-80


def test_data_far_from_the_origin_keep_their_digits():
    X, y, gamma = problem("cancer")
    assert CascadeSVC(gamma=gamma).fit(X + 1e8, y).objective_[0] == pytest.approx(59.761345, 1e-5)


def test_one_pass_is_the_first_of_many_and_threads_change_nothing(monkeypatch):
    X, y, gamma = problem("digits")
    monkeypatch.setattr(workers, "_WORTH_THREADS", 0)
    monkeypatch.setattr(solver, "_WORTH_A_THREAD", 1000)
    quick = CascadeSVC(gamma=gamma, max_passes=1, n_jobs=2).fit(X, y)
    exact = CascadeSVC(gamma=gamma, n_jobs=1).fit(X, y)
    assert quick.objective_[0] == pytest.approx(exact.history_[0][0].objective, rel=1e-12)
    assert not quick.converged_
    single = CascadeSVC(gamma=gamma, n_partitions=1, n_jobs=3).fit(X, y)
    assert objective(single, X, gamma=gamma) == pytest.approx(181.929689, rel=1e-6)
    assert abs(quick.score(X, y) - exact.score(X, y)) < 0.005


def test_limits_are_reported(monkeypatch):
    X, y, _ = problem("cancer")
    with pytest.warns(NeurotileWarning, match="stopped in pass 2"):
        assert CascadeSVC(kernel="linear", max_passes=2, feedback="parts").fit(X, y).gap_ > 1e-3
    monkeypatch.setattr(solver, "_STEPS", 10)
    with pytest.warns(NeurotileWarning, match="scale the data"):
        CascadeSVC(kernel="linear", C=1e6, n_partitions=1).fit(
            X[:100, :4] * [1, 1e3, 1, 1], y[:100]
        )


def test_a_job_carries_only_its_own_rows():
    points = np.random.default_rng(0).random((10_000, 8))
    message = pickle.dumps(Subset(points, np.array([5, 3])))
    assert len(message) < 1000
    np.testing.assert_array_equal(pickle.loads(message).gather(), points[[5, 3]])


def test_identical_rows_with_both_labels():
    model = CascadeSVC().fit(np.ones((30, 2)), [0] * 10 + [1] * 20)
    assert model.predict([[1, 1]]) == [1]
    assert model.objective_[0] == pytest.approx(20)


def test_rows_that_overflow_get_no_class():
    model = CascadeSVC(kernel="poly").fit(*load_iris(return_X_y=True))
    with pytest.raises(ParameterError, match="overflows on X"):
        model.predict([[1e200] * 4])


@pytest.mark.parametrize(
    ("options", "X", "y", "message"),
    [
        ({}, [[0], [1]], [3, 3], "1 class"),
        ({}, [[0], [np.nan]], [0, 1], "NaN. Drop or impute"),
        ({}, [[0], [1]], [0.5, 1.5], "Unknown label type"),
        ({}, [[0], [1]], [0, 1, 1], "inconsistent numbers"),
        ({"C": 0}, [[0], [1]], [0, 1], "C must be"),
        ({"kernel": "rfb"}, [[0], [1]], [0, 1], "did you mean 'rbf'"),
        ({"kernel": "precomputed"}, [[0], [1]], [0, 1], "square"),
        ({"kernel": "poly", "gamma": 1}, [[0], [1e80]], [0, 1], "overflows"),
        ({"kernel": lambda a, b: 1.0}, [[0], [1]], [0, 1], "all their pairs"),
        ({"kernel": lambda a, b: a @ b.T}, [[0], [np.nan]], [0, 1], "NaN"),
        ({"kernel": lambda a, b: a @ b.T}, [[0], [1]], [0, np.nan], "y contains NaN"),
        ({"kernel": lambda a, b: 1.0}, {"ab", "cd"}, [0, 1], "an item for each row"),
        ({"class_weight": {0: 0}}, [[0], [1]], [0, 1], "class weight"),
        ({"n_partitions": 0}, [[0], [1]], [0, 1], "n_partitions"),
        ({"n_jobs": 0}, [[0], [1]], [0, 1], "n_jobs"),
    ],
)
def test_refusals(options, X, y, message):
    model = CascadeSVC(**options)
    with pytest.raises(ParameterError, match=message):
        model.fit(X, y)
    with pytest.raises(NeurotileError, match="not fitted"):
        model.predict(X)
