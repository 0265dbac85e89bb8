"""`NewscastEM`: EM whose M-step is gossip, behind the interface of `GaussianMixture`."""

import math
import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp, softmax
from sklearn.base import DensityMixin
from sklearn.utils import check_random_state

from neurotile._checks.arrays import Floats, Ints
from neurotile._checks.scalars import finite, one_of, whole
from neurotile._display.progress import Progress, reporting
from neurotile.errors import ParameterError
from neurotile.models._estimators import (
    ConvergenceWarning,
    Estimator,
    flag,
    generator,
    group_numbers,
    own_errors,
    require_fitted,
    rows_of,
)
from neurotile.models.newscast.density import log_joint, precision_factors
from neurotile.models.newscast.em import EM, Fitted
from neurotile.models.newscast.gossip import Gossip
from neurotile.models.newscast.moments import to_means, to_parameters, width
from neurotile.models.newscast.shards import Shards, even_starts
from neurotile.models.newscast.start import Start, probabilities

_AUTO_NODES = 1000
_DISAGREEMENT = 0.1  # standard deviations between two nodes' means that are worth a warning


class NewscastEM(DensityMixin, Estimator):
    """A mixture of Gaussians with full covariances, fitted by nodes that share no points.

    The fitted `weights_`, `means_`, `covariances_`, `precisions_`, `precisions_cholesky_`,
    `converged_`, `n_iter_` and `lower_bound_` are those of scikit-learn's `GaussianMixture`, as one
    node has them.

    Parameters
    ----------
    n_components, tol, reg_covar, max_iter, n_init, weights_init, means_init, precisions_init
        As for `GaussianMixture`, and in the same units.
    init_params
        `"kmeans"` or, as in the paper, `"random"` responsibilities.
    n_nodes
        The nodes among which the rows are shared. By default each row has one, up to 1,000.
    cycles
        Cycles of gossip in an M-step. By default they are enough for eight digits, or 8 with
        `partial`, and more under `loss`.
    partial
        Whether nodes correct their running estimates instead of starting afresh, which needs fewer
        cycles.
    peers, cache_size, loss, churn
        As for `Gossip`. The last two are probabilities.
    random_state
        A seed or a generator, as in scikit-learn.

    Attributes
    ----------
    node_means_ : ndarray
        The means that each remaining node holds.
    n_cycles_ : int
        The cycles of gossip that were run.
    lower_bounds_ : list
        The mean log-likelihood at each step.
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
        """Fit the mixture.

        Parameters
        ----------
        X
            The rows `(samples, features)`, in any unit. With `client`, a Dask array or a list of
            futures of arrays. Each shard is then a node, unless `n_nodes` asks for more, and stays
            on its worker.
        y
            Ignored.
        nodes
            A label for each row, which names its node, in place of `n_nodes`.
        responsibilities
            Probabilities `(samples, components)` to start from.
        client
            A Dask client, whose cluster holds the shards.
        progress
            Whether to draw a bar, or a function that is called with the share done, from 0 to 1. By
            default a terminal shows a bar.
        """
        self._fitted = False
        count, tries = whole("n_components", self.n_components, 1), whole("n_init", self.n_init, 1)
        random = one_of("init_params", self.init_params, ("kmeans", "random")) == "random"
        em = EM(
            tol=finite("tol", self.tol, 0),
            relative=random,
            ridge=finite("reg_covar", self.reg_covar, 0),
            steps=whole("max_iter", self.max_iter, 1),
            cycles=None if self.cycles is None else whole("cycles", self.cycles, 1),
            partial=flag("partial", self.partial),
            loss=finite("loss", self.loss, 0, 0.99),
        )
        shards, shares = self._distribute(X, nodes, responsibilities, client)
        if (rows := shards.counts.sum()) < max(count, 2):
            raise ParameterError(
                f"n_components={count} needs at least {max(count, 2)} rows, but n_samples={rows}; "
                "give more data, or ask for fewer components"
            )
        start = Start(
            shards,
            count,
            shares=shares,
            random=random,
            weights=self.weights_init,
            means=self.means_init,
            precisions=self.precisions_init,
        )
        state = _random_state(self.random_state)
        # All starts are drawn before any gossip, so that a seed gives those of `GaussianMixture`.
        first_sums = [start.sums(state) for _ in range(tries)]
        with reporting("Newscast EM", progress) as report:

            def attempt(number: int) -> Fitted:
                gossip, sums = self._gossip(len(shards.counts), state), first_sums[number]
                return em.run(
                    shards, start, sums, gossip, lambda part: report((number + part) / tries)
                )

            best = max(map(attempt, range(tries)), key=lambda run: run.likelihoods[-1])
            report(1.0)
        self._adopt(best, shards.origin)
        self._fitted = True
        if problem := self._convergence_problem():
            warnings.warn(problem, ConvergenceWarning, stacklevel=2)
        return self

    def fit_predict(self, X: Any, y: Any = None, **options: Any) -> Ints:
        """Fit, and return the likeliest component of each row.

        Parameters
        ----------
        X, y, **options
            As for `fit`.
        """
        return self.fit(X, **options).predict(X)

    def predict(self, X: Any) -> Ints:
        """The likeliest component of each row.

        Parameters
        ----------
        X
            Rows `(samples, features)`, in the units of the training data.
        """
        return np.asarray(self._log_joint(X).argmax(axis=1))

    def predict_proba(self, X: Any) -> Floats:
        """Each component's responsibility for each row.

        Parameters
        ----------
        X
            Rows `(samples, features)`, in the units of the training data.
        """
        return np.asarray(softmax(self._log_joint(X), axis=1))

    def score_samples(self, X: Any) -> Floats:
        """The log-density at each row.

        Parameters
        ----------
        X
            Rows `(samples, features)`, in the units of the training data.
        """
        return np.asarray(logsumexp(self._log_joint(X), axis=1))

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log-density.

        Parameters
        ----------
        X
            Rows `(samples, features)`, in the units of the training data.
        y
            Ignored.
        """
        return float(self.score_samples(X).mean())

    def aic(self, X: Any) -> float:
        """Akaike's information criterion; lower is better.

        Parameters
        ----------
        X
            Rows `(samples, features)`, in the units of the training data.
        """
        return float(-2 * self.score_samples(X).sum() + 2 * self._n_parameters())

    def bic(self, X: Any) -> float:
        """The Bayesian information criterion; lower is better.

        Parameters
        ----------
        X
            Rows `(samples, features)`, in the units of the training data.
        """
        scores = self.score_samples(X)
        return float(-2 * scores.sum() + self._n_parameters() * math.log(len(scores)))

    def sample(self, n_samples: int = 1) -> tuple[Floats, Ints]:
        """Random rows from the mixture, and their components.

        Parameters
        ----------
        n_samples
            How many rows.
        """
        require_fitted(self)
        rng = generator(self.random_state)
        counts = rng.multinomial(whole("n_samples", n_samples, 1), self.weights_)
        parts = map(rng.multivariate_normal, self.means_, self.covariances_, counts)
        return np.vstack(list(parts)), np.repeat(np.arange(len(counts)), counts)

    def _distribute(
        self, X: Any, nodes: ArrayLike | None, shares: ArrayLike | None, client: Any
    ) -> tuple[Shards, Floats | None]:
        """The rows on their nodes, and any starting responsibilities in the same order."""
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
        X = rows_of(self, X, reset=True)
        order: Any = slice(None)
        if nodes is None:
            count = whole("n_nodes", wanted or min(len(X), _AUTO_NODES), 1, len(X))
            starts = even_starts(len(X), count)
        else:
            owners = group_numbers("nodes", nodes, len(X))
            order, starts = np.argsort(owners, kind="stable"), np.cumsum([0, *np.bincount(owners)])
        if shares is None:
            return Shards.local(X[order], starts), None
        given = probabilities("responsibilities", shares, (len(X), self.n_components))
        return Shards.local(X[order], starts), np.ascontiguousarray(given[order])

    def _gossip(self, nodes: int, state: np.random.RandomState) -> Gossip:
        return Gossip(
            nodes,
            peers=self.peers,
            cache_size=self.cache_size,
            loss=self.loss,
            churn=self.churn,
            random_state=state,
        )

    def _adopt(self, run: Fitted, origin: Floats) -> None:
        size = len(origin)
        weights, means, covariances = to_parameters(run.estimates[0], size, self.reg_covar)
        self.weights_, self.means_, self.covariances_ = weights, means + origin, covariances
        self.precisions_cholesky_ = precision_factors(covariances)
        self.precisions_ = self.precisions_cholesky_ @ self.precisions_cholesky_.mT
        self.node_means_ = to_means(run.estimates, size) + origin
        self.lower_bounds_, self.lower_bound_ = run.likelihoods, run.likelihoods[-1]
        self.n_iter_, self.converged_ = len(run.likelihoods), run.converged
        self.n_cycles_ = run.cycles

    def _convergence_problem(self) -> str:
        """Why the fitted mixture may not be the one that central EM finds, if there is a reason."""
        whitened = (self.node_means_ - self.means_).swapaxes(0, 1) @ self.precisions_cholesky_
        spread = math.sqrt((self.weights_ @ np.square(whitened).sum(axis=2)).max())
        if spread > _DISAGREEMENT:
            return (
                f"the nodes' means differ by {spread:.2g} standard deviations, and the fitted ones "
                "are one node's; raise cycles, or cache_size"
            )
        if not self.converged_:
            return f"EM did not settle in {self.n_iter_} steps; raise max_iter, tol or cycles"
        return ""

    def _log_joint(self, X: Any) -> Floats:
        X = rows_of(self, X, reset=False)
        return log_joint(X, self.weights_, self.means_, self.precisions_cholesky_)

    def _n_parameters(self) -> int:
        count, size = self.means_.shape
        return int(count * width(size) - 1)


def _random_state(seed: Any) -> np.random.RandomState:
    """What k-means takes, from anything that `generator` does."""
    if isinstance(seed, np.random.Generator):
        seed = seed.integers(2**31)
    with own_errors():
        state: np.random.RandomState = check_random_state(seed)
    return state
