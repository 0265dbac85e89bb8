"""Gossip averaging: in each cycle every node contacts one peer, and both take their mean."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from neurotile._checks.arrays import Floats, Ints, Mask
from neurotile._checks.scalars import finite, one_of, positive, whole
from neurotile._runtime.jit import kernel
from neurotile.errors import ParameterError
from neurotile.models._estimators import generator, own_errors
from neurotile.models.newscast.caches import Caches


def shrinkage(loss: float = 0.0) -> float:
    """The variance that a cycle with uniform peers leaves: 1/(2√e) without loss (published).

    Each contact halves a node's part. It makes one, if that gets through, and receives a Poisson
    number of others.
    """
    through = 1 - loss
    return (1 - through / 2) * math.exp(-through / 2)


class Gossip:
    """A network of nodes that find the mean of their values by exchanging them in pairs.

    Parameters
    ----------
    nodes
        How many nodes.
    peers
        Whom a node contacts: `"uniform"` is any node, and `"cache"` is the oldest entry in its own
        list of addresses.
    cache_size
        The addresses in that list. Partners swap half of them.
    loss
        The probability that a contact fails, for both sides.
    churn
        The probability, before each cycle, that a node leaves for good with its value.
    random_state
        A seed or a generator, as in scikit-learn.
    """

    def __init__(
        self,
        nodes: int,
        *,
        peers: str = "uniform",
        cache_size: int = 20,
        loss: float = 0.0,
        churn: float = 0.0,
        random_state: Any = None,
    ) -> None:
        self._nodes = whole("nodes", nodes, 1, 2**31 - 1)
        self._loss, self._churn = finite("loss", loss, 0, 0.99), finite("churn", churn, 0, 1)
        self._alive, self._present = np.ones(self._nodes, bool), np.arange(self._nodes)
        self._cycles = 0
        self._rng = generator(random_state)
        size = whole("cache_size", cache_size, 2, 1024)
        cached = one_of("peers", peers, ("uniform", "cache")) == "cache"
        self._caches = Caches(self._nodes, size, self._rng) if cached else None

    @property
    def alive(self) -> Mask:
        """For each node, whether it has not left."""
        return self._alive.copy()

    @property
    def cycles(self) -> int:
        """How many cycles have run."""
        return self._cycles

    def average(self, values: ArrayLike, cycles: int) -> Floats:
        """Each node's estimate of the mean, in the shape of `values`.

        Parameters
        ----------
        values
            A number or an array for each node, in any unit.
        cycles
            How many cycles to run. In each, every node contacts one peer.
        """
        with own_errors():
            estimates = np.array(values, np.float64, order="C")
        self._check_rows(estimates)
        if not np.isfinite(estimates).all():
            raise ParameterError("values hold NaN or infinity, which would spread to every node")
        for _ in range(whole("cycles", cycles)):
            self.cycle(estimates)
        return estimates

    def cycle(self, values: Floats) -> None:
        """Run one cycle, in place.

        Parameters
        ----------
        values
            A float64 array with a row for each node, in any unit.
        """
        if not (isinstance(values, np.ndarray) and values.dtype == float and values.flags.carray):
            raise ParameterError(
                "cycle works in place, so values must be a writable, contiguous float64 array; "
                "pass np.array(values, float, order='C'), or call average"
            )
        self._check_rows(values)
        _average(values.reshape(self._nodes, -1), *self._contacts())

    def cycles_needed(self, error: float, *, spread: float = 1.0, risk: float = 0.05) -> int:
        """The paper's bound on the cycles that bring every node near the mean.

        It comes from Chebyshev's inequality. It is made for uniform peers, and allows for `loss`.

        Parameters
        ----------
        error
            The largest distance from the mean, in the unit of the values.
        spread
            The standard deviation of the values, in the same unit.
        risk
            The greatest probability that the bound fails.
        """
        ratio = math.log(positive("spread", spread)) - math.log(positive("error", error))
        odds = math.log(len(self._present) / finite("risk", positive("risk", risk), 0, 1))
        return max(math.ceil((odds + 2 * ratio) / -math.log(shrinkage(self._loss))), 0)

    def leave(self, nodes: int | Iterable[int]) -> None:
        """Take out some nodes. The others go on to agree on the mean that they hold.

        Parameters
        ----------
        nodes
            One node's index, or several.
        """
        named = nodes if np.iterable(nodes) else [nodes]
        self._remove([whole("a node's number", node, 0, self._nodes - 1) for node in named])

    def _check_rows(self, values: Floats) -> None:
        if values.shape[:1] != (self._nodes,):
            raise ParameterError(
                f"values must have a number or an array for each of the {self._nodes:,} nodes, "
                f"not shape {values.shape}"
            )

    def _remove(self, nodes: list[int] | Ints) -> None:
        alive = self.alive
        alive[nodes] = False
        if not alive.any():
            raise ParameterError(
                f"every node has left by cycle {self._cycles}; keep one, or lower churn"
            )
        self._alive, self._present = alive, np.flatnonzero(alive)

    def _contacts(self) -> tuple[Ints, Ints]:
        """Advance by a cycle, and say who reached whom, in order."""
        rng = self._rng
        if self._churn:
            self._remove(self._present[rng.random(len(self._present)) < self._churn])
        self._cycles += 1
        callers = rng.permutation(self._present)
        if self._loss:
            callers = callers[rng.random(len(callers)) >= self._loss]
        if self._caches is not None:
            return self._caches.call(callers, self._alive)
        peers = rng.integers(len(self._present), size=len(callers))
        return callers, peers if len(self._present) == self._nodes else self._present[peers]


@kernel
def _average(values: Floats, callers: Ints, peers: Ints) -> None:
    """One contact at a time, which is what keeps the sum."""
    for k in range(len(callers)):
        one, other = values[callers[k]], values[peers[k]]
        for column in range(len(one)):
            one[column] = other[column] = 0.5 * (one[column] + other[column])
