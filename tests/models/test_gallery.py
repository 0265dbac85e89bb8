"""Each reference rule against a closed form, a plain loop or scikit-learn."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize
from sklearn.decomposition import FastICA
from sklearn.linear_model import LinearRegression

from neurotile.errors import ParameterError
from neurotile.models import gallery
from neurotile.models.gallery import ica

NOISE = np.random.default_rng(0).normal(size=(3000, 2))
seeds = st.integers(0, 10**6)


def mixtures(rng, rows):
    return rng.laplace(size=(rows, 3)) @ [[1, 0.5, 0.2], [0.3, 1, -0.4], [-0.5, 0.2, 1]]


def test_online_ica_finds_what_fast_ica_finds():
    x = mixtures(np.random.default_rng(0), 80_000)
    ours = gallery.OnlineICA(batch_size=100).fit_transform(x)
    theirs = FastICA(random_state=0).fit_transform(x)
    assert np.abs(np.corrcoef(ours.T, theirs.T)[:3, 3:]).max(axis=0).min() > 0.99


def test_meta_descent_follows_how_the_weights_depend_on_the_rates(monkeypatch):
    monkeypatch.setattr(ica, "_DECAY", 1.0)
    x = mixtures(np.random.default_rng(1), 300)
    slow, fast = (gallery.OnlineICA(0.01 * k, meta_rate=0).fit(x) for k in (1, np.exp(1e-6)))
    np.testing.assert_allclose(slow._trend, (fast.components_ - slow.components_) / 1e-6, atol=1e-5)


def test_a_step_of_deconvolution_is_the_papers_sum():
    rng, n = np.random.default_rng(2), 2
    rule = gallery.BlindDeconvolution(n).partial_fit(rng.uniform(-1, 1, (50, 2)))
    x, lags = rng.uniform(-1, 1, (40, 2)), range(-n, n + 1)
    w = dict(zip(lags, np.hsplit(rule.components_, 2 * n + 1), strict=True))
    y = {k: sum(w[p] @ x[k - p] for p in lags) for k in range(n, 40 - n)}
    np.testing.assert_allclose(rule.transform(x)[n:-n], [*y.values()])
    inner = range(2 * n, 40 - 2 * n)
    f = {q: np.mean([np.outer(y[k] ** 3, y[k - q]) for k in inner], axis=0) for q in lags}
    f[0] -= np.eye(2)
    new = [w[p] - 0.02 * sum(f[q] @ w[p - q] for q in lags if p - q in w) for p in lags]
    np.testing.assert_allclose(rule.partial_fit(x).components_, np.hstack(new))


def test_topographic_ica_puts_sources_that_are_active_together_side_by_side():
    rng = np.random.default_rng(3)
    model = gallery.TopographicICA(4, max_iter=0, random_state=0).fit(np.eye(16))
    near = model.distances_ <= 1
    assert (near.sum(axis=1) == 9).all()
    z = rng.normal(size=(3000, 16)) * (rng.exponential(size=(3000, 16)) ** 3 @ near)
    z /= z.std(axis=0)

    def cost(weights):
        return np.sqrt(0.005 + (z @ weights.T) ** 2 @ near).sum(axis=1).mean()

    first, last = model.components_, model.set_params(max_iter=200).fit(z).components_
    np.testing.assert_allclose(last @ last.T, np.eye(16), atol=1e-12)
    assert cost(last) - cost(np.eye(16)) < 0.6 * (cost(first) - cost(np.eye(16)))


def test_lightness_is_least_squares():
    seen, true = np.random.default_rng(4).normal(size=(2, 50, 8))
    expected = LinearRegression(fit_intercept=False).fit(seen, true).coef_
    np.testing.assert_allclose(gallery.Lightness().fit(seen, true).coef_, expected)


def test_a_step_of_policy_gradient_is_the_slope_of_the_exact_return():
    rng, moves = np.random.default_rng(5), [[0, 1], [2, 0], [1, None]]
    agent = gallery.PolicyGradient([[[0], [1]]] * 3, [-0.5], rate=0.01)
    right, episodes = agent.policy()[0, 1], [[] for _ in range(4000)]
    for rows in episodes:
        cell = 0
        while cell is not None:
            rows.append((cell, action := int(rng.random() < right), -1))
            cell = moves[cell][action]

    def value(weight):
        p = 1 / (1 + np.exp(-weight[0]))
        return -2 * (2 - p) / (p * (1 - p))

    slope = optimize.approx_fprime([-0.5], value)
    assert (agent.partial_fit(episodes).weights + 0.5) / 0.01 == pytest.approx(slope, rel=0.15)


@given(seeds)
def test_committee_keeps_to_its_bound(seed):
    votes = np.eye(4)[np.random.default_rng(seed).integers(4, size=(300, 16))]
    committee = gallery.Committee(alpha=10**0.5).fit(votes, votes[:, 5].argmax(axis=1))
    assert 0 < committee.mistakes_ <= 2 * np.log(16) / 0.9**2
    assert committee.coef_.argmax() == 5
    assert committee.coef_.sum() == pytest.approx(1)


@given(seeds)
def test_romma_takes_the_shortest_weights_that_meet_both_constraints(seed):
    rng = np.random.default_rng(seed)
    x = np.column_stack([rng.normal(size=(30, 4)), np.ones(30)])
    labels, w = x[:, 0] > x[:, 1], np.eye(5)[4]
    for row, sign in zip(x, 2.0 * labels - 1, strict=True):
        if sign * (w @ row) <= 0:
            w = np.linalg.lstsq(np.array([w, sign * row]), [w @ w, 1], rcond=None)[0]
    whole = gallery.ROMMA(max_iter=1).fit(x[:, :4], labels)
    np.testing.assert_allclose(np.r_[whole.coef_[1], whole.intercept_[1]], w, rtol=1e-6, atol=1e-9)
    parts = gallery.ROMMA().partial_fit(x[:1, :4], labels[:1], [False, True])
    np.testing.assert_allclose(parts.partial_fit(x[1:, :4], labels[1:]).coef_, whole.coef_, 1e-6)


def test_a_ridge_lets_romma_bear_wrong_labels():
    labels = NOISE[:, 0] > 0
    noisy = labels ^ (np.arange(len(labels)) % 20 == 0)
    assert gallery.ROMMA(ridge=3).fit(NOISE, noisy).score(NOISE, labels) > 0.9


@given(st.integers(1, 30), st.integers(1, 12), st.integers(1, 500))
def test_capacity_counts_the_distinct_cells(m, k, d):
    for linear, cells in (
        (True, math.comb(m * k + d - 1, m * k)),
        (False, math.comb(math.comb(k + d - 1, k) + m - 1, m)),
    ):
        bits = gallery.DendriticCell(m, k, linear=linear).capacity(d)
        assert bits == pytest.approx(2 * math.log2(cells), abs=1e-9)


def test_capacity_peaks_where_the_paper_says():
    bits = {m: gallery.DendriticCell(m, 10_000 // m).capacity(400) for m in (1, 1000, 1250, 2000)}
    assert max(bits, key=bits.get) == 1250
    assert round(bits[1250] / bits[1]) == 23


def test_a_refused_first_batch_leaves_romma_unfitted():
    model = gallery.ROMMA()
    with pytest.raises(ParameterError, match="a new label"):
        model.partial_fit(np.eye(2), [0, 1], classes=[0, 5])
    assert model.partial_fit(np.eye(2), [0, 1], classes=[0, 1]).classes_.tolist() == [0, 1]


def test_a_slightly_lower_gain_erases_the_memory():
    def pulse(t):
        return 0.13 * np.tile([0, 1, 0, 1], 2) * (t < 0.2)

    held, lost = (gallery.CoupledAttractors(gain=g).simulate(pulse, [0, 6])[1] for g in (1.3, 1.25))
    assert held.max() > 0.25
    assert lost.max() < 1e-3


def test_a_lone_boundary_settles_at_the_ratio_of_the_roots_of_its_drives():
    model = gallery.FigureGround(np.zeros((2, 2)), [[0, np.pi / 2]], [0, 1])
    roots = np.sqrt(model.drives)
    np.testing.assert_allclose(model.simulate(2000)[-1], roots / roots.sum(), atol=1e-6)


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (lambda: gallery.OnlineICA().partial_fit(np.eye(2), outputs=[1]), r"give \(2, 2\)"),
        (lambda: gallery.OnlineICA().fit(np.eye(2)).partial_fit(np.eye(2) * np.nan), "NaN"),
        (lambda: gallery.BlindDeconvolution().fit(np.ones((20, 2))), "at least 25 rows"),
        (lambda: gallery.TopographicICA().fit(np.eye(5)), "side of 7 is too long"),
        (lambda: gallery.Committee().fit(np.eye(2), [0, 1]), "trials, sub-experts, classes"),
        (lambda: gallery.Committee().fit(np.ones((1, 2, 3)), [3]), "classes from 0 to 2"),
        (lambda: gallery.ROMMA().fit(np.eye(2), [0, 1]).partial_fit([[0, 1]], [2]), "a new label"),
        (lambda: gallery.ROMMA().fit(NOISE, NOISE[::-1, 0] > 0), "set ridge"),
        (lambda: gallery.DendriticCell().fit(np.eye(3), [0, 1, 2]), "parts 2 classes"),
        (lambda: gallery.PolicyGradient([[[0]]], [0]).partial_fit([[(1, 0, 0)]]), "state below 1"),
        (lambda: gallery.CoupledAttractors().simulate(lambda t: 0, [0, 1]), r"give \(8,\)"),
        (lambda: gallery.FigureGround(np.eye(2), [[0, -1]], [0, 0]), "radians from 0"),
        (lambda: gallery.FigureGround(np.eye(2), [[0, 90]], [0, 0]), "radians from 0"),
        (lambda: gallery.Committee().fit(np.full((1, 2, 3), 50), [0]), "give probabilities"),
        (lambda: gallery.Committee().fit([[[0, 1]]], [0]).predict([[[0, 0, 1]]]), "has 3 classes"),
        (lambda: gallery.BlindDeconvolution(batch_size=5).fit(np.ones((99, 2))), "at least 13"),
        (lambda: gallery.CoupledAttractors().simulate(np.zeros(8), [0, 1]), "function of time"),
    ],
)
def test_mistakes_are_named(call, said):
    with pytest.raises(ParameterError, match=said):
        call()
