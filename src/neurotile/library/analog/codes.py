"""Chooses synapse words, from what is known of the gain that each word gives.

One synapse holds a weight to about 10%. So a precise sum is a *chain* of neurons that hear the
same lines. The first holds the nearest words. Each further one holds what is left over, magnified,
and feeds the one before through a small *link*.

Every synapse has a *rank*, which rises as its effect gets finer. Tuning settles one rank in each
pass, so that a finer synapse takes up the mismatch of the word that a coarser one was given.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from neurotile._checks.arrays import Floats, Ints
from neurotile.machine import Machine

REFERENCE = 0
"""The number of the reference line among the signals."""
_SWING = 0.35  # of the volts, either way: the rest of a fine neuron's range is for mismatch
_CURRENT = 0.02  # volts of error that are worth a volt less from the finest synapse of a bias
_TRIED = 8  # words for the coarser of two bias synapses


class Synapse(NamedTuple):
    """From one signal to a neuron."""

    target: int
    source: int
    tau: float  # s; 0 if it is direct
    rank: int


class Neuron(NamedTuple):
    """A neuron's number among the signals, and the numbers of its synapses."""

    signal: int
    lines: list[int]
    bias: list[int]  # on constant lines, coarsest first
    link: int | None = None  # from the next neuron of its chain


class Codes:
    """The words of some synapses, with the gains, offsets and time constants of their chips.

    These start as the machine's description has them. A calibration or tuning overwrites them.
    """

    def __init__(self, machine: Machine, top: float, signals: int, synapses: list[Synapse]) -> None:
        code = machine.synapse.gains
        self.machine, self.top = machine, top
        self.targets, self.sources, taus, self.ranks = map(np.array, zip(*synapses, strict=True))
        self.taus: Floats = taus.astype(np.float64)
        self.table = np.tile(code.decode(np.arange(2 << code.bits)), (len(synapses), 1))
        """[synapse, word]: volts of output for each volt on the line."""
        self.table *= machine.neuron.slope
        self.offsets = np.zeros(signals)
        self.words: Ints = np.zeros(len(synapses), np.int64)
        self.biases = {REFERENCE: machine.reference}
        """What the constant lines and its offset give each neuron, in volts."""
        self.kicks = np.zeros(signals)
        """The volts by which the neurons' rise from 0 V displaces each integrator."""
        self.settled = 0
        """Synapses of a lower rank keep their words."""

    def gains(self, synapses: ArrayLike | None = None) -> Floats:
        """Of the present words, of some synapses or of all."""
        chosen = np.arange(len(self.words)) if synapses is None else np.asarray(synapses, np.int64)
        return np.asarray(self.table[chosen, self.words[chosen]])

    def choose(self, synapses: Sequence[int], wanted: ArrayLike) -> Floats:
        """Give each synapse that is not settled its nearest word. Return all their gains."""
        chosen = np.asarray(synapses, np.int64)
        nearest = np.abs(self.table[chosen] - np.reshape(wanted, (-1, 1))).argmin(axis=1)
        free = self.ranks[chosen] >= self.settled
        self.words[chosen[free]] = nearest[free]
        return self.gains(chosen)

    def bias(self, neuron: Neuron, wanted: float) -> float:
        """Bring a neuron's bias near `wanted` volts, and return what it is."""
        volts = {k: self.biases[self.sources[k]] for k in neuron.bias}
        free = [k for k in neuron.bias if self.ranks[k] >= self.settled]
        left = wanted - self.offsets[neuron.signal]
        left -= sum(self.gains(k) * volts[k] for k in neuron.bias if k not in free)
        for k, *finer in (free[n:] for n in range(len(free))):
            options = self.table[k] * volts[k]
            words = np.argsort(np.abs(options - left), kind="stable")[:_TRIED]
            if len(finer) == 1:  # the last two are chosen together
                fine = self.table[finer[0]] * volts[finer[0]]
                costs = np.abs(left - options[words, None] - fine) + _CURRENT * np.abs(fine)
                words = words[[costs.min(axis=1).argmin()]]
            self.words[k] = words[0]
            left -= options[words[0]]
        self.biases[neuron.signal] = float(wanted - left)
        return self.biases[neuron.signal]

    def chain(
        self,
        neurons: Sequence[Neuron],
        weights: Floats,
        bias: float,
        centres: Floats,
        swing: Callable[[Floats], float],
    ) -> None:
        """Make the first neuron give `weights @ lines + bias`, exactly so at the lines' `centres`.

        `swing` tells how far a sum with some weights strays from its value there.
        """
        level = float(bias + weights @ centres)
        for neuron in neurons:
            gains = self.choose(neuron.lines, weights)
            weights, level = weights - gains, level - float(gains @ centres)
            if neuron.link is None:
                self.bias(neuron, level)
                break
            options = self.table[neuron.link]
            needed = max(swing(weights) / self.top, np.abs(weights).max(initial=0) / options.max())
            enough = options[(options > 0) & (options >= min(needed / _SWING, options.max()))]
            (link,) = self.choose([neuron.link], enough.min())
            level -= self.bias(neuron, level - link * self.top / 2)
            weights, level = weights / link, level / link
