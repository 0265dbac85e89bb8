"""Gossip averaging: in each cycle every node contacts one peer, and both take their mean."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neurotile._checks import finite, positive, whole
from neurotile._jit import inline, kernel
from neurotile.errors import ParameterError
from neurotile.models._estimators import Floats, Indices, generator, one_of, own_errors

UNIFORM_RATE = 1 / (2 * math.sqrt(math.e))
"""The factor by which a cycle with uniform peers shrinks the variance (published)."""

_ADDRESS, _AGE = 0, 1  # the fields of a cache entry; an empty one has the address -1
Entries = NDArray[np.int32]


def cycles_needed(nodes: int, error: float, *, spread: float = 1.0, risk: float = 0.05) -> int:
    """Cycles with uniform peers after which every node is within `error` of the mean.

    `spread` is the values' standard deviation. By Chebyshev's inequality, the promise fails with
    a chance of at most `risk`.
    """
    ratio = math.log(positive("spread", spread)) - math.log(positive("error", error))
    odds = math.log(whole("nodes", nodes, 1) / finite("risk", positive("risk", risk), 0, 1))
    return max(math.ceil((odds + 2 * ratio) / -math.log(UNIFORM_RATE)), 0)


class Gossip:
    """A network of `nodes` that average by gossip.

    `peers` are `"uniform"` over the nodes, or the oldest entry of a `"cache"` of `cache_size`
    addresses that partners swap. A contact fails, for both sides, with probability `loss`. Before
    each cycle a node leaves for good, with its value, with probability `churn`.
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
        self.nodes = whole("nodes", nodes, 1, 2**31 - 1)
        self.loss, self.churn = finite("loss", loss, 0, 0.99), finite("churn", churn, 0, 1)
        self.alive = np.ones(self.nodes, bool)
        """Which nodes have not left."""
        self.cycles = 0
        """How many cycles have run."""
        self._rng = generator(random_state)
        self._present = np.arange(self.nodes)
        self._caches: Entries | None = None
        size = whole("cache_size", cache_size, 2, 1024)
        if one_of("peers", peers, ("uniform", "cache")) == "cache":
            self._caches = self._random_caches(size)

    def average(self, values: ArrayLike, cycles: int) -> Floats:
        """Each node's estimate after `cycles`, from a value or an array for each node."""
        with own_errors():
            estimates = np.array(values, np.float64, order="C")
        if not np.isfinite(estimates).all():
            raise ParameterError("values hold NaN or infinity, which would spread to every node")
        for _ in range(whole("cycles", cycles)):
            self.cycle(estimates)
        return estimates

    def cycle(self, values: Floats) -> None:
        """Run one cycle, in place, on a float64 array with a row for each node."""
        if not (
            isinstance(values, np.ndarray)
            and values.shape[:1] == (self.nodes,)
            and values.dtype == np.float64
            and values.flags.carray
        ):
            raise ParameterError(
                f"values must be a writable, contiguous float64 array with a row for each of the "
                f"{self.nodes:,} nodes, not {np.asarray(values).dtype} of shape {np.shape(values)}"
            )
        _average(values.reshape(self.nodes, -1), *self.contacts())

    def contacts(self) -> tuple[Indices, Indices]:
        """Advance by a cycle, and say who reached whom, in order."""
        rng = self._rng
        if self.churn:
            self.leave(self._present[rng.random(len(self._present)) < self.churn])
        self.cycles += 1
        callers = rng.permutation(self._present)
        if self.loss:
            callers = callers[rng.random(len(callers)) >= self.loss]
        if self._caches is None:
            peers = rng.integers(len(self._present), size=len(callers))
            return callers, peers if len(self._present) == self.nodes else self._present[peers]
        peers = np.empty_like(callers)
        scratch = np.empty((2, self._caches.shape[2] // 2, 2), np.int32)
        _swap_caches(self._caches, self.alive, callers, peers, scratch, rng.integers(2**62, size=1))
        return callers[peers >= 0], peers[peers >= 0]

    def leave(self, nodes: ArrayLike) -> None:
        """Take nodes out for good. The others go on to agree on the mean of what they hold."""
        leaving = np.asarray(nodes).ravel()
        if not leaving.size:
            return
        for node in (leaving.min(), leaving.max()):
            whole("a node's number", node.item(), 0, self.nodes - 1)
        alive = self.alive.copy()
        alive[leaving] = False
        if not alive.any():
            raise ParameterError(
                f"every node has left by cycle {self.cycles}; keep one, or lower churn"
            )
        self.alive, self._present = alive, np.flatnonzero(alive)

    def _random_caches(self, size: int) -> Entries:
        """`[node, field, entry]`: distinct other nodes, one of them the next, so all connect."""
        caches = np.zeros((self.nodes, 2, size), np.int32)
        caches[:, _ADDRESS] = -1
        if known := min(size, self.nodes - 1):
            # Sorted draws, each moved up by its rank, are distinct.
            steps = self._rng.integers(self.nodes - known, size=(self.nodes, known), dtype=np.int32)
            steps.sort(axis=1)
            steps[:, 0] = 0
            ahead = steps + np.arange(1, known + 1) + np.arange(self.nodes)[:, None]
            caches[:, _ADDRESS, :known] = ahead % self.nodes
        return caches


@kernel
def _average(values: Floats, callers: Indices, peers: Indices) -> None:
    """One contact at a time, which is what keeps the sum."""
    for k in range(len(callers)):
        one, other = values[callers[k]], values[peers[k]]
        for column in range(len(one)):
            one[column] = other[column] = 0.5 * (one[column] + other[column])


@inline
def _below(state: Indices, count: int) -> int:
    """A random number under `count`, from the high bits of a linear congruential generator."""
    state[0] = state[0] * 6364136223846793005 + 1442695040888963407
    return int(((state[0] >> 33) & 0x7FFFFFFF) * count >> 31)


@inline
def _offer(cache: Entries, count: int, message: Entries, state: Indices) -> None:
    """Shuffle `count` random entries to the front of a cache, and copy them to a message."""
    for k in range(count):
        pick = k + _below(state, cache.shape[1] - k)
        for field in range(2):
            message[k, field] = cache[field, pick]
            cache[field, pick] = cache[field, k]
            cache[field, k] = message[k, field]


@inline
def _accept(cache: Entries, owner: int, message: Entries, sent: int) -> None:
    """Take in new addresses: into empty slots first, and then over the entries that were sent."""
    size, empty, spent = cache.shape[1], 0, 0
    for k in range(len(message) - 1, -1, -1):
        address, copies = message[k, _ADDRESS], 0
        for slot in range(size):
            copies += cache[_ADDRESS, slot] == address
        if copies or address < 0 or address == owner:
            continue
        while empty < size and cache[_ADDRESS, empty] >= 0:
            empty += 1
        slot = empty
        if empty == size:
            if spent == sent:
                return
            slot, spent = spent, spent + 1
        cache[_ADDRESS, slot], cache[_AGE, slot] = address, message[k, _AGE]


@kernel
def _swap_caches(
    caches: Entries,
    alive: NDArray[np.bool_],
    callers: Indices,
    peers: Indices,
    messages: Entries,
    state: Indices,
) -> None:
    """Each caller picks its oldest entry, and the two swap half their caches. -1 is no answer."""
    size, half = caches.shape[2], messages.shape[1]
    for k in range(len(callers)):
        caller = callers[k]
        own, oldest, slot = caches[caller], -1, -1
        for entry in range(size):
            if own[_ADDRESS, entry] >= 0:
                rank = own[_AGE, entry] * 65536 + _below(state, 65536)  # ties fall at random
                if rank > oldest:
                    oldest, slot = rank, entry
                own[_AGE, entry] += 1
        peers[k] = -1
        if slot < 0:
            continue
        peer, own[_ADDRESS, slot] = own[_ADDRESS, slot], -1
        if not alive[peer]:
            continue
        peers[k] = peer
        _offer(own, half - 1, messages[0], state)
        messages[0, half - 1, _ADDRESS], messages[0, half - 1, _AGE] = caller, 0
        _offer(caches[peer], half, messages[1], state)
        _accept(caches[peer], peer, messages[0], half)
        _accept(own, caller, messages[1], half - 1)
