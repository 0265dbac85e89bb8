import numpy as np
import pytest
from sklearn.datasets import load_iris, make_blobs
from sklearn.mixture import GaussianMixture

from neurotile.errors import NeurotileWarning, ParameterError
from neurotile.models import NewscastEM
from neurotile.models.datasets.tables import read_points

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

IRIS, SPECIES = load_iris(return_X_y=True)
SHARES = 0.1 + 0.7 * np.eye(3)[SPECIES]


def assert_same(ours, theirs, atol=1e-6):
    for name in ("weights_", "means_", "covariances_"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=atol)


def from_shares(steps, **options):
    """`steps` M-steps in all: the first is that of the starting responsibilities."""
    model = NewscastEM(3, tol=0, max_iter=steps - 1, random_state=0, **options)
    return model.fit(IRIS, responsibilities=SHARES)


@pytest.fixture(scope="module")
def central():
    return from_shares(100, n_nodes=1, cycles=1)


def test_reference_likelihoods(central):
    for model in (central, from_shares(100)):
        likelihoods = model.lower_bounds_[0], model.lower_bounds_[9], model.score(IRIS)
        assert likelihoods == pytest.approx((-2.261698, -1.203958, -1.201237), abs=1e-6)
        np.testing.assert_allclose(model.weights_, [0.33333, 0.29920, 0.36747], atol=1e-5)
        assert (np.diff(model.lower_bounds_) > -1e-7).all()


@pytest.mark.parametrize(("cycles", "error"), [(10, 1e-2), (20, 2e-5), (40, 1e-10)])
def test_the_worst_node_nears_central_em_exponentially(central, cycles, error):
    worst = np.abs(from_shares(100, cycles=cycles).node_means_ - central.means_).max()
    assert error / 10 < worst < error * 10


@pytest.mark.parametrize("cycles", [8, 5, 2])
def test_the_guarded_partial_variant_ends_right_in_fewer_cycles(central, cycles):
    model = from_shares(100, partial=True, cycles=cycles)
    assert_same(model, central)
    assert model.n_cycles_ < from_shares(100).n_cycles_ / 4


@pytest.mark.parametrize(
    "options",
    [{}, {"n_nodes": 7}, {"peers": "cache"}, {"loss": 0.4}, {"n_nodes": 2, "peers": "cache"}],
    ids=str,
)
def test_the_same_seed_gives_the_mixture_of_scikit_learn(options):
    ours = NewscastEM(3, random_state=1, **options).fit(IRIS)
    theirs = GaussianMixture(3, random_state=1).fit(IRIS)
    assert_same(ours, theirs)
    assert (ours.n_iter_, ours.converged_) == (theirs.n_iter_, True)
    np.testing.assert_allclose(ours.precisions_, theirs.precisions_, rtol=1e-4, atol=1e-4)
    for method in ("predict", "predict_proba", "score_samples", "score", "aic", "bic"):
        expected = getattr(theirs, method)(IRIS)
        np.testing.assert_allclose(getattr(ours, method)(IRIS), expected, atol=1e-5)


def test_a_given_start_on_old_faithful(data):
    X = read_points(data("faithful/faithful.csv"))
    start = {
        "weights_init": [0.3, 0.7],
        "means_init": [[2, 80], [4, 60]],
        "precisions_init": [np.diag([1, 0.01])] * 2,
    }
    for steps in (1, 4, 100):
        ours = NewscastEM(2, max_iter=steps, random_state=0, **start).fit(X)
        assert_same(ours, GaussianMixture(2, max_iter=steps, **start).fit(X), 1e-5)


def test_named_nodes_of_unequal_size_far_from_the_origin():
    nodes = np.random.default_rng(0).choice(list("aaaaabbcd"), len(IRIS))
    model = NewscastEM(3, random_state=1).fit(IRIS + 1e7, nodes=nodes)
    theirs = GaussianMixture(3, random_state=1).fit(IRIS[np.argsort(nodes, kind="stable")] + 1e7)
    assert model.node_means_.shape == (4, 3, 4)
    assert_same(model, theirs)


def test_a_random_start_does_not_stop_on_the_plateau():
    X, _ = make_blobs(300, centers=[[0, 0], [5, 0]], random_state=0)
    model = NewscastEM(2, init_params="random", max_iter=3000, n_nodes=4, random_state=0).fit(X)
    assert abs(model.lower_bounds_[1] - model.lower_bounds_[0]) < model.tol
    assert model.score(X) == pytest.approx(GaussianMixture(2).fit(X).score(X), abs=1e-3)


@pytest.mark.parametrize("partial", [False, True])
@pytest.mark.parametrize("peers", ["uniform", "cache"])
def test_nodes_that_leave_take_only_their_own_points(peers, partial):
    X, _ = make_blobs(3000, centers=[[0, 0], [4, 0]], random_state=0)
    options = {"peers": peers, "partial": partial, "churn": 0.002, "loss": 0.1}
    model = NewscastEM(2, random_state=0, **options).fit(X)
    assert 300 < len(model.node_means_) < 900
    assert model.converged_
    assert_same(model, GaussianMixture(2, random_state=0).fit(X), 0.1)


def test_more_starts_keep_the_best_and_samples_follow_the_mixture():
    one, many = (NewscastEM(6, n_init=n, n_nodes=3, random_state=0).fit(IRIS) for n in (1, 6))
    assert many.lower_bound_ > one.lower_bound_
    rows, labels = many.sample(20_000)
    np.testing.assert_allclose(np.cov(rows.T), np.cov(IRIS.T), atol=0.06)
    np.testing.assert_allclose(np.bincount(labels) / 20_000, many.weights_, atol=0.01)


def test_a_collapsing_component_is_held_by_the_ridge_or_refused():
    X = np.vstack([np.random.default_rng(0).normal(size=(40, 2)), np.full((10, 2), 50.0)])
    model = NewscastEM(2, random_state=0).fit(X)
    assert_same(model, GaussianMixture(2, random_state=0).fit(X))
    with pytest.raises(ParameterError, match=r"collapsed.*raise reg_covar"):
        NewscastEM(2, reg_covar=0, random_state=0).fit(X)
    same = NewscastEM(3, random_state=0).fit(np.full((9, 2), 7.0))
    assert same.weights_.max() == pytest.approx(1)
    assert same.score([[7, 7]]) == pytest.approx(-np.log(2 * np.pi * 1e-6))


def test_the_limit_on_steps_is_reported():
    with pytest.warns(NeurotileWarning, match="did not settle in 2 steps"):
        assert not NewscastEM(3, max_iter=2, random_state=0).fit(IRIS).converged_


def test_nodes_that_disagree_are_reported():
    with pytest.warns(NeurotileWarning, match="means differ by .* raise cycles"):
        assert NewscastEM(3, cycles=3, random_state=0).fit(IRIS).score(IRIS) < -1.25


def test_progress_rises_to_the_end_over_several_starts():
    parts = []
    model = NewscastEM(3, n_init=3, random_state=0)
    found = model.fit_predict(IRIS, nodes=SPECIES, progress=parts.append)
    assert parts == sorted(set(parts))
    assert (parts[-1], len(model.node_means_), len(set(found))) == (1, 3, 3)


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({}, {"X": [[0], [np.nan]]}, "NaN"),
        ({"n_components": 151}, {}, "at least 151 rows"),
        ({"n_nodes": 151}, {}, "n_nodes must be"),
        ({"cycles": 0}, {}, "cycles must be"),
        ({"init_params": "k-means"}, {}, "did you mean 'kmeans'"),
        ({"means_init": [[1, 2]]}, {}, r"shape \(1, 4\)"),
        ({"weights_init": [0.5]}, {}, "sum to 1"),
        ({"precisions_init": [-np.eye(4)]}, {}, "positive definite"),
        ({}, {"nodes": [1, 2]}, "one label for each"),
        ({}, {"nodes": [None, 1] * 75}, "none missing"),
        ({}, {"X": [[0], [1e200]]}, "too far to square"),
        ({"partial": "no"}, {}, "True or False"),
        ({}, {"client": "tcp"}, "must be a dask"),
    ],
)
def test_refusals(options, arguments, message):
    with pytest.raises(ParameterError, match=message):
        NewscastEM(**options).fit(**{"X": IRIS} | arguments)
