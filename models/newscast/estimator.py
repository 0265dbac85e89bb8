"""`NewscastEM`: EM whose M-step is gossip, behind the interface of `GaussianMixture`."""

import math
import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import solve_triangular
from scipy.special import logsumexp, softmax
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import validate_data

from neurotile._checks import finite, whole
from neurotile._progress import Progress, Report, reporting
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
)
from neurotile.models.newscast.gossip import Gossip, cycles_needed
from neurotile.models.newscast.moments import to_moments, to_parameters, width
from neurotile.models.newscast.shards import Shard, Shards, even_starts, k_means

_AUTO_NODES = 1000
_AGREEMENT = 1e-8  # of the nodes' spread, after a full M-step
_PARTIAL_CYCLES = 8
_OVERSAMPLE = 4  # a shard's clusters for each component


@dataclass(frozen=True, eq=False)
class _Run:
    estimates: Floats  # [node that is left, component, moment]
    likelihoods: list[float]
    converged: bool
    gossip: Gossip


class NewscastEM(DensityMixin, BaseEstimator):
    """A mixture of Gaussians with full covariances, fitted by nodes that share no points.

    The arguments up to `precisions_init`, and the fitted `weights_`, `means_`, `covariances_`,
    `precisions_`, `converged_`, `n_iter_` and `lower_bound_`, are those of scikit-learn's
    `GaussianMixture`. `init_params` is `"kmeans"` or, as in the paper, `"random"`.

    The rows are shared among `n_nodes`: by default one each, up to 1,000 nodes. An M-step is
    `cycles` of `Gossip`, which takes `peers`, `cache_size`, `loss` and `churn`. With `partial`,
    nodes correct their running estimates instead of starting afresh, and need fewer cycles.

    The fitted parameters are one node's. `node_means_` holds the means of every node that is
    left, `n_cycles_` counts the cycles, and `lower_bounds_` is each step's mean log-likelihood.
    """

    def __init__(
        self,
        n_components: int = 1,
        *,
        tol: float = 1e-3,
        reg_covar: float = 1e-6,
        max_iter: int = 100,
        n_init: int = 1,
        init_params: str = "kmeans",
        weights_init: ArrayLike | None = None,
        means_init: ArrayLike | None = None,
        precisions_init: ArrayLike | None = None,
        n_nodes: int | None = None,
        cycles: int | None = None,
        partial: bool = False,
        peers: str = "uniform",
        cache_size: int = 20,
        loss: float = 0.0,
        churn: float = 0.0,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.n_init = n_init
        self.init_params = init_params
        self.weights_init = weights_init
        self.means_init = means_init
        self.precisions_init = precisions_init
        self.n_nodes = n_nodes
        self.cycles = cycles
        self.partial = partial
        self.peers = peers
        self.cache_size = cache_size
        self.loss = loss
        self.churn = churn
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        nodes: ArrayLike | None = None,
        responsibilities: ArrayLike | None = None,
        client: Any = None,
        progress: Progress = None,
    ) -> Self:
        """Fit the mixture. `nodes` names each row's node, and `responsibilities` gives a start.

        With a Dask `client`, `X` is a Dask array or a list of futures of arrays. Each shard is a
        node unless `n_nodes` asks for more, and stays on its worker.
        """
        self._fitted = False
        count = whole("n_components", self.n_components, 1)
        finite("tol", self.tol, 0)
        finite("reg_covar", self.reg_covar, 0)
        whole("max_iter", self.max_iter, 1)
        one_of("init_params", self.init_params, ("kmeans", "random"))
        shards, shares = self._distribute(X, nodes, responsibilities, client)
        if (rows := shards.counts.sum()) < max(count, 2):
            raise ParameterError(
                f"n_components={count} needs at least {max(count, 2)} rows, but n_samples={rows}; "
                "give more data, or ask for fewer components"
            )
        seed = self.random_state
        with own_errors():
            state = check_random_state(
                seed.integers(2**31) if isinstance(seed, np.random.Generator) else seed
            )
        with reporting("Newscast EM", progress) as report:
            tries = range(whole("n_init", self.n_init, 1))
            starts = [self._first_sums(shards, shares, state) for _ in tries]
            runs = (self._run(shards, sums, generator(state), report) for sums in starts)
            self._adopt(max(runs, key=lambda run: run.likelihoods[-1]), shards.origin)
        self._fitted = True
        if not self.converged_:
            warnings.warn(
                f"EM did not settle in {self.n_iter_} steps; raise max_iter, tol or cycles",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def fit_predict(self, X: Any, y: Any = None) -> Indices:
        """Fit, and return each row's component."""
        return self.fit(X).predict(X)

    def predict(self, X: Any) -> Indices:
        """The likeliest component of each row."""
        return np.asarray(self._log_joint(X).argmax(axis=1))

    def predict_proba(self, X: Any) -> Floats:
        """Each component's responsibility for each row."""
        return np.asarray(softmax(self._log_joint(X), axis=1))

    def score_samples(self, X: Any) -> Floats:
        """The log-density at each row."""
        return np.asarray(logsumexp(self._log_joint(X), axis=1))

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log-density."""
        return float(self.score_samples(X).mean())

    def aic(self, X: Any) -> float:
        """Akaike's information criterion; lower is better."""
        return float(-2 * self.score_samples(X).sum() + 2 * self._freedom())

    def bic(self, X: Any) -> float:
        """The Bayesian information criterion; lower is better."""
        scores = self.score_samples(X)
        return float(-2 * scores.sum() + self._freedom() * math.log(len(scores)))

    def sample(self, n_samples: int = 1) -> tuple[Floats, Indices]:
        """Random rows from the mixture, and their components."""
        require_fitted(self)
        rng = generator(self.random_state)
        counts = rng.multinomial(whole("n_samples", n_samples, 1), self.weights_)
        parts = map(rng.multivariate_normal, self.means_, self.covariances_, counts)
        return np.vstack(list(parts)), np.repeat(np.arange(len(counts)), counts)

    def __sklearn_is_fitted__(self) -> bool:
        return is_fitted(self)

    def _distribute(
        self, X: Any, nodes: ArrayLike | None, shares: ArrayLike | None, client: Any
    ) -> tuple[Shards, Floats | None]:
        wanted = None if self.n_nodes is None else whole("n_nodes", self.n_nodes, 1)
        if client is not None:
            if nodes is not None or shares is not None:
                raise ParameterError(
                    "nodes and responsibilities describe local rows; with a client, use n_nodes "
                    "and means_init"
                )
            shards = Shards.remote(X, wanted, client)
            self.n_features_in_ = len(shards.origin)
            self.__dict__.pop("feature_names_in_", None)
            return shards, None
        with own_errors():
            X = validate_data(self, X, dtype=np.float64)
        order: Any = slice(None)
        if nodes is None:
            count = whole("n_nodes", wanted or min(len(X), _AUTO_NODES), 1, len(X))
            starts = even_starts(len(X), count)
        else:
            owners = group_numbers("nodes", nodes, len(X))
            order, starts = np.argsort(owners, kind="stable"), np.cumsum([0, *np.bincount(owners)])
        if shares is None:
            return Shards.local(X[order], starts), None
        given = _probabilities("responsibilities", shares, (len(X), self.n_components))
        return Shards.local(X[order], starts), np.ascontiguousarray(given[order])

    def _first_sums(self, shards: Shards, shares: Floats | None, state: Any) -> Floats:
        """Each node's moments under the starting responsibilities."""
        count = self.n_components
        if shares is not None:
            return np.concatenate(shards.map(Shard.sums, [shares]))
        if self.init_params == "random":
            seeds = state.randint(2**31, size=len(shards.parts))
            return np.concatenate(shards.map(Shard.random_sums, [count] * len(seeds), seeds))
        if self.means_init is not None:
            centres = _array("means_init", self.means_init, (count, len(shards.origin)))
            centres = centres - shards.origin
        elif shards.client is None:
            centres = k_means(shards.parts[0].points, count, state).cluster_centers_
        else:
            found = shards.map(Shard.clusters, count=_OVERSAMPLE * count, seed=state.randint(2**31))
            points, sizes = map(np.concatenate, zip(*found, strict=True))
            centres = k_means(points, count, state, sizes).cluster_centers_
        return np.concatenate(shards.map(Shard.nearest_sums, centres=centres))

    def _given_start(self, moments: Floats, origin: Floats) -> Floats:
        """`moments`, with the parameters that the user chose in their place."""
        weights, means, covariances = to_parameters(moments, len(origin), self.reg_covar)
        if self.weights_init is not None:
            weights = _probabilities("weights_init", self.weights_init, weights.shape)
        if self.means_init is not None:
            means = _array("means_init", self.means_init, means.shape) - origin
        if self.precisions_init is not None:
            precisions = _array("precisions_init", self.precisions_init, covariances.shape)
            if (
                not np.allclose(precisions, precisions.mT)
                or np.linalg.eigvalsh(precisions).min() <= 0
            ):
                raise ParameterError("each of precisions_init must be symmetric, positive definite")
            covariances = np.asarray(np.linalg.inv(precisions), np.float64)
        return to_moments(weights, means, covariances, self.reg_covar)

    def _run(self, shards: Shards, sums: Floats, rng: np.random.Generator, report: Report) -> _Run:
        """EM from each node's first `sums`."""
        counts = shards.counts
        gossip = Gossip(
            len(counts), peers=self.peers, cache_size=self.cache_size, loss=self.loss,
            churn=self.churn, random_state=rng,
        )  # fmt: skip
        full = math.ceil(cycles_needed(len(counts), _AGREEMENT) / (1 - gossip.loss))
        cycles = math.ceil(_PARTIAL_CYCLES / (1 - gossip.loss)) if self.partial else full
        if self.cycles is not None:
            cycles = whole("cycles", self.cycles, 1)
        full = max(full, cycles) if self.partial else cycles

        estimates, members = gossip.average(sums, full), len(counts)
        if any(x is not None for x in (self.weights_init, self.means_init, self.precisions_init)):
            estimates[:] = self._given_start(estimates[gossip.alive][0], shards.origin)
            members = 0
        history: list[float] = []
        last, settled = None, False
        while not settled and len(history) < self.max_iter:
            before = gossip.cycles
            fresh, likelihoods = self._expect(shards, gossip, estimates, full)
            if gossip.cycles > before:  # too few cycles would let the same errors grow again
                cycles = min(cycles + 1, full)
            alive = gossip.alive
            history.append(float(likelihoods.sum() / counts[alive].sum()))
            if last is not None:
                change = (likelihoods - last)[alive].sum() / counts[alive].sum()
                # From random responsibilities the first gains are tiny, so judge by their total.
                scale = history[-1] - history[0] if self.init_params == "random" else 1.0
                settled = abs(change) < self.tol * min(max(scale, 1e-6), 1)
            ending = settled or len(history) == self.max_iter
            # The running estimates keep the share of a node that left, so then they start afresh.
            if self.partial and members == alive.sum() and not ending:
                estimates = gossip.average(estimates + (fresh - sums), cycles)
            else:
                estimates, members = gossip.average(fresh, full), int(alive.sum())
            sums, last = fresh, likelihoods
            report(len(history) / self.max_iter)
        return _Run(estimates[gossip.alive], history, bool(settled), gossip)

    def _expect(
        self, shards: Shards, gossip: Gossip, estimates: Floats, patience: int
    ) -> tuple[Floats, Floats]:
        """Every node's E-step. While a partial estimate is no mixture, gossip goes on in place."""
        extra = 0
        while True:
            columns = shards.split(gossip.alive), shards.split(estimates)
            answers = shards.map(Shard.expect, *columns, ridge=float(self.reg_covar))
            if None not in answers:
                sums, likelihoods = map(np.concatenate, zip(*filter(None, answers), strict=True))
                return sums, likelihoods
            if extra >= 2 * patience:
                raise _collapse()
            for _ in range(more := max(extra // 2, 2)):
                gossip.cycle(estimates)
            extra += more

    def _adopt(self, run: _Run, origin: Floats) -> None:
        size = len(origin)
        weights, means, covariances = to_parameters(run.estimates[0], size, self.reg_covar)
        try:
            factors = np.linalg.cholesky(covariances)
        except np.linalg.LinAlgError:
            raise _collapse() from None
        self.weights_, self.means_, self.covariances_ = weights, means + origin, covariances
        self.precisions_cholesky_ = np.array(
            [solve_triangular(factor, np.eye(size), lower=True).T for factor in factors]
        )
        self.precisions_ = self.precisions_cholesky_ @ self.precisions_cholesky_.mT
        mass = np.maximum(run.estimates[..., :1], np.finfo(float).tiny)
        self.node_means_ = run.estimates[..., 1 : 1 + size] / mass + origin
        self.lower_bounds_, self.lower_bound_ = run.likelihoods, run.likelihoods[-1]
        self.n_iter_, self.converged_ = len(run.likelihoods), run.converged
        self.n_cycles_ = run.gossip.cycles

    def _log_joint(self, X: Any) -> Floats:
        require_fitted(self)
        with own_errors():
            X = validate_data(self, X, dtype=np.float64, reset=False)
        factors = self.precisions_cholesky_
        distances = [
            np.square((X - mean) @ factor).sum(axis=1)
            for mean, factor in zip(self.means_, factors, strict=True)
        ]
        priors = np.log(self.weights_) + np.log(factors.diagonal(axis1=1, axis2=2)).sum(axis=1)
        return np.asarray(
            priors - (np.transpose(distances) + X.shape[1] * math.log(2 * math.pi)) / 2
        )

    def _freedom(self) -> int:
        count, size = self.means_.shape
        return int(count * width(size) - 1)


def _collapse() -> ParameterError:
    return ParameterError(
        "a component collapsed: its covariance is singular, as on duplicate points; raise "
        "reg_covar, scale the data, or ask for fewer components"
    )


def _array(name: str, value: ArrayLike, shape: tuple[int, ...]) -> Floats:
    with own_errors():
        array = check_array(
            value, dtype=np.float64, ensure_2d=False, allow_nd=True, input_name=name
        )
    if array.shape != shape:
        raise ParameterError(f"{name} must have shape {shape}, not {array.shape}")
    return np.asarray(array)


def _probabilities(name: str, value: ArrayLike, shape: tuple[int, ...]) -> Floats:
    array = _array(name, value, shape)
    if array.min() < 0 or not np.allclose(array.sum(axis=-1), 1):
        raise ParameterError(f"{name} must be at least 0, and sum to 1 over the components")
    return array
