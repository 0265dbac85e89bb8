"""Builds wide, exact sums from narrow, coarse neurons.

A *chain* is a row of neurons. Each adds one window of the inputs to the sum of the one before,
and carries an offset that keeps it above 0 V. Chains that hear the same windows run side by side,
so that each stage fills one tile.

One pass over the windows holds each weight as one code. A further pass holds what rounding left
over, magnified to fill the neurons' range, and joins the chain through a small gain.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from neurotile.errors import ParameterError
from neurotile.library.importers.graph import Array
from neurotile.library.importers.scaling import bounds
from neurotile.machine import Machine

Indices = NDArray[np.intp]

_TRIMS = (1 / 4, 1 / 32)  # of the reference
_TINY = 1e-12
_TRIED = 4  # codes on each constant line
_THRIFT = 1e-3  # volts of error that are worth a volt less of cancelling currents


class Stage(NamedTuple):
    """One neuron of each chain. Every gain is exactly a code."""

    window: Indices  # positions among the group's columns
    weights: Array  # [chain, position in the window]
    link: Array  # from the stage before
    constants: Array  # [chain, line]: from the reference, and from each trim neuron


class Chains(NamedTuple):
    """Stages, whose last gives `gain * sum + offset` volts."""

    stages: list[Stage]
    gain: Array
    offset: Array
    volts: Array  # [chain, example]


class Builder:
    """Makes chains out of the chips of one machine."""

    def __init__(self, machine: Machine) -> None:
        self.machine, self.slope = machine, machine.neuron.slope
        self.ceiling, self.code = machine.neuron.ceiling, machine.synapse.gains
        self.largest = self.code.largest * self.slope
        self.levels = np.unique(self.code.table)[1:] * self.slope
        self.unity = float(self.levels[np.abs(np.log(self.levels)).argmin()])
        trims = np.maximum(self.round(np.array(_TRIMS)), self.levels[0])
        self.constants = machine.reference * np.r_[1, trims]
        """Volts on the reference, and on the trim neurons that make thresholds finer."""
        self.direct = machine.lines - len(self.constants)
        self.abreast = min(machine.neuron.neurons, self.direct // 3)
        if self.abreast < 1:
            raise ParameterError(
                f"importing needs at least 6 lines in a tile, not {machine.lines}; use more"
            )

    def round(self, gains: Array) -> Array:
        """The nearest gains that one synapse and its neuron's slope can give."""
        return self.code.decode(self.code.encode(gains / self.slope)) * self.slope

    def groups(self, weights: sparse.csr_array, taus: Array) -> Iterator[tuple[Indices, Indices]]:
        """Rows that hear much the same columns through one time constant, and those columns."""
        heard = np.split(weights.indices, weights.indptr[1:-1])
        widths = np.diff(weights.indptr)
        first = np.array([each[0] if len(each) else 0 for each in heard])
        last = np.array([each[-1] if len(each) else 0 for each in heard])
        rows: list[int] = []
        columns = np.empty(0, np.intp)
        for row in np.lexsort((last, first, taus)):
            joined, widest = np.union1d(columns, heard[row]), widths[[*rows, row]].max()
            room = self.direct if widest <= self.direct else 1.5 * widest
            if rows and (
                len(rows) == self.abreast or len(joined) > room or taus[row] != taus[rows[0]]
            ):
                yield np.array(rows), columns
                rows, joined = [], heard[row]
            rows, columns = [*rows, row], joined
        yield np.array(rows), columns

    def build(
        self, weights: Array, volts: Array, sums: Array, *, rectified: bool, passes: int
    ) -> Chains:
        """Chains for `weights @ volts` plus a constant, which is to match `sums` on average."""
        count = weights.shape[1]
        if passes == 1 and count <= self.direct:
            windows = [np.arange(count)]
        else:
            parts = max(-(-count // (self.direct - self.abreast)), 1)
            windows = np.array_split(np.arange(count), parts)
        low, high = bounds(sums)
        # A neuron that hardly ever fires must not be magnified to fill the range.
        span = np.maximum(high, (high - low) / 4) if rectified else high - low
        load = np.maximum(span / self.ceiling, self._load(weights, volts, windows, last=False))
        if rectified:
            load = np.maximum(load, np.abs(sums.mean(axis=1)) / self.largest)
        gain = 0.9 / np.where(load > _TINY * np.abs(sums).max(axis=1), load, 1 + np.abs(high))
        for _ in range(8):
            offset = np.zeros(len(gain)) if rectified else self._lift(gain * low, gain * high)
            stages = self._round(weights * gain[:, None], volts, windows, passes)
            mean = gain * sums.mean(axis=1) + offset
            final, excess = self._bias(stages, volts, mean)
            if passes > 1:
                final += self._refine(stages[-len(windows) - 1 :], mean - final.mean(axis=1))
            chains = Chains(stages, gain, offset, np.clip(final, 0, self.ceiling))
            if (excess <= 1).all():
                break
            gain = gain / np.where(excess > 1, 1.1 * excess, 1)
        return chains

    def _load(self, weights: Array, volts: Array, windows: list[Indices], *, last: bool) -> Array:
        """The greatest share of any limit that weights, thresholds or partial sums would take."""
        load = np.abs(weights).max(axis=1, initial=0) / self.largest
        total = np.zeros((len(weights), volts.shape[1]))
        for number, window in enumerate(windows, 1):
            part = weights[:, window] @ volts[window]
            load = np.maximum(load, np.abs(part.mean(axis=1)) / self.largest)
            total += part
            if last or number < len(windows):
                low, high = bounds(total)
                load = np.maximum(load, (high - low) / self.ceiling)
        return np.asarray(load)

    def _round(
        self, wanted: Array, volts: Array, windows: list[Indices], passes: int
    ) -> list[Stage]:
        """The stages, finest pass first, without their constants."""
        stages: list[Stage] = []
        left, onward = wanted.copy(), np.ones(len(wanted))  # the gain from a stage to the end
        for remaining in reversed(range(passes)):
            for number, window in reversed(list(enumerate(windows))):
                codes = self.round(left[:, window] / onward[:, None])
                left[:, window] -= codes * onward[:, None]
                link = np.full(len(wanted), self.unity if number else 0.0)
                if remaining and not number:
                    need = self._load(left / onward[:, None], volts, windows, last=True) / 0.7
                    link = self.levels[np.searchsorted(self.levels[:-1], need)]
                constants = np.zeros((len(wanted), len(self.constants)))
                stages.append(Stage(window, codes, link, constants))
                onward = onward * link
        return stages[::-1]

    def _bias(self, stages: list[Stage], volts: Array, mean: Array) -> tuple[Array, Array]:
        """Fill in the constants. Return the last sums, and how far each chain overflows."""
        out, excess = np.zeros((len(mean), volts.shape[1])), np.zeros(len(mean))
        for stage in stages:
            total = stage.link[:, None] * np.clip(out, 0, self.ceiling)
            total += stage.weights @ volts[stage.window]
            if final := stage is stages[-1]:
                wanted = mean - total.mean(axis=1)
            else:
                low, high = bounds(total)
                wanted = self._lift(low, high)
                excess = np.maximum(excess, (high - low) / self.ceiling)
            excess = np.maximum(excess, np.abs(wanted) / (self.largest * self.constants[0]))
            lines = len(self.constants) if final else 2
            stage.constants[:, :lines] = self._compose(wanted, self.constants[:lines])
            out = total + (stage.constants @ self.constants)[:, None]
        return out, excess

    def _refine(self, stages: list[Stage], missing: Array) -> Array:
        """Make up a small `missing` voltage before the attenuating link. Return what was added."""
        onward = np.prod([stage.link for stage in stages[1:]], axis=0)
        old = stages[0].constants @ self.constants
        nudge = np.clip(missing / onward, -self.ceiling / 32, self.ceiling / 32)
        stages[0].constants[:] = self._compose(old + nudge, self.constants)
        return np.asarray((stages[0].constants @ self.constants - old) * onward)[:, None]

    def _compose(self, wanted: Array, volts: Array) -> Array:
        """Gains `[chain, line]` on constant lines that make `wanted`, with little cancelling."""
        signed = np.r_[0, self.levels, -self.levels]
        gains = np.zeros((len(wanted), 1, 0))
        for line, level in enumerate(volts):
            left = (wanted[:, None] - gains @ volts[:line]) / level
            tried = 1 if line == len(volts) - 1 else min(_TRIED, len(signed))
            nearest = np.abs(left[..., None] - signed).argpartition(tried - 1)[..., :tried]
            newest = signed[nearest].reshape(len(wanted), -1, 1)
            gains = np.concatenate([gains.repeat(tried, axis=1), newest], axis=2)
        costs = np.abs(gains @ volts - wanted[:, None]) + _THRIFT * np.abs(gains) @ volts
        return np.asarray(gains[np.arange(len(wanted)), costs.argmin(axis=1)])

    def _lift(self, low: Array, high: Array) -> Array:
        """The offset that brings a range above 0 V. Mismatch multiplies it, so it stays small."""
        return np.asarray(np.minimum((self.ceiling - high + low) / 2, self.ceiling / 16) - low)
