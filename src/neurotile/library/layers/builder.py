"""Builds layers of exact codes: one neuron for each sum, or wide and fine sums as chains.

A *chain* is a row of stages. Each adds one window of the inputs to the sum of the one before.
Chains that hear the same windows run side by side, so that their stages fill whole tiles.

One *pass* over the windows holds each weight as one code. A further pass holds what rounding left
over, magnified to fill the neurons' range, and joins the chain through a small gain.

A neuron cannot go below 0 V. An offset under a partial sum would do on ideal chips, but each
link's mismatch multiplies that offset, which is several times the signal. So a stage is a *pair* of
neurons, one for each sign of a sum that is centred on 0 V. So is a signed output. Only where
one window holds every input do the further passes use an offset: their small gain shrinks its
errors too. On chips that were measured, offsets cost nothing, and no stage need be a pair.
"""

from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
from scipy import sparse

from neurotile._checks.arrays import Floats, Ints
from neurotile.errors import ParameterError
from neurotile.library.layers.gains import Gains, error_feedback, nearest_of
from neurotile.library.layers.scaling import bounds
from neurotile.machine import Machine

_TINY = 1e-12
_FILL = 0.9  # of the neurons' range, for a first try at the first pass
_FINE_FILL = 0.7  # the same for a further pass, whose sums change as they are rounded
_TRIES = 8


class Coding(Enum):
    """How the last stage of a chain gives its sum."""

    RECTIFIED = auto()  # only the part above 0
    OFFSET = auto()  # on an offset, for a further layer to hear
    PAIRED = auto()  # as a difference, for the host to read


class Stage(NamedTuple):
    """One neuron or one pair of each chain. Every gain is exactly a code."""

    window: slice  # of the group's columns
    weights: Floats  # [chain, column in the window]
    link: Floats  # from the stage before
    constants: Floats  # [chain, line]: from the reference, and from each trim neuron
    paired: bool


class Measured(NamedTuple):
    """What the synapses of one `Stage` really give. Each array has a last axis of words."""

    weights: Floats
    link: Floats
    constants: Floats


class Chains(NamedTuple):
    """Stages, whose last gives `gain * sum + offset` volts."""

    stages: list[Stage]
    gain: Floats
    offset: Floats
    coding: Coding


class Response(NamedTuple):
    """Of the last stage of some chains."""

    volts: Floats  # [chain, example]
    excess: Floats  # [example]: the most volts by which any stage clips


class LayerBuilder:
    """Makes layers out of the chips of one machine. `constants` are those of `Gains`."""

    def __init__(
        self, machine: Machine, constants: Floats | None = None, *, pairs: bool = True
    ) -> None:
        self.pairs = pairs
        """Whether a partial sum is a pair, or else rides on an offset."""
        self.machine, self.gains = machine, Gains(machine, constants)
        self.rectifier, self.ceiling = self.gains.rectifier, self.gains.rectifier.ceiling
        self._free = machine.lines - len(self.gains.constants)
        """A tile's lines for signals."""
        self._links = max(min(machine.neuron.neurons, self._free // 3), 2)
        """How many of those come from the stage before."""
        if self._free <= self._links:
            raise ParameterError(
                f"a layer needs at least 6 lines in a tile, not {machine.lines}; use more"
            )

    def groups(self, weights: sparse.csr_array, taus: Floats) -> Iterator[tuple[Ints, Ints]]:
        """Rows that hear much the same columns through one time constant, and those columns."""
        heard = np.split(weights.indices, weights.indptr[1:-1])
        first = np.array([each[0] if len(each) else 0 for each in heard])
        last = np.array([each[-1] if len(each) else 0 for each in heard])
        rows: list[int] = []
        columns, widest, narrow = np.empty(0, np.int64), 0, self._free - self._links
        for row in np.lexsort((last, first, taus)):
            joined, widest = np.union1d(columns, heard[row]), max(widest, len(heard[row]))
            # Rows that one window can hold, even with a link, must not end up in a chain.
            room = next((x for x in (narrow, self._free) if widest <= x), 1.5 * widest)
            # A row that hears other columns may join only to fill a tile.
            alike = len(heard[row]) == len(joined) == len(columns)
            full = len(rows) % self._links == 0 and not alike
            if rows and (full or len(joined) > room or taus[row] != taus[rows[0]]):
                yield np.array(rows), columns
                rows, joined, widest = [], heard[row], len(heard[row])
            rows.append(row)
            columns = joined
        yield np.array(rows), columns

    def direct(
        self, weights: Floats, bias: Floats | float, volts: Floats, *, combine: bool
    ) -> Stage:
        """A single neuron for each row of `weights @ volts + bias`, at that very scale.

        With `combine`, a weight gets two synapses where its neuron has the lines for them.
        """
        gains, codes = self.gains, np.zeros(weights.shape)
        patterns, kinds = np.unique(weights != 0, axis=0, return_inverse=True)
        for kind, heard in enumerate(patterns):
            block = np.ix_(kinds.ravel() == kind, heard)
            feedback, doubled = error_feedback(volts[heard]), 2 * heard.sum() <= self._free
            codes[block] = gains.round(weights[block], feedback, doubled=combine and doubled)
        bias = bias + (weights - codes) @ volts.mean(axis=1)
        if np.abs(bias).max() > (reach := gains.largest * gains.constants.sum()):
            raise ParameterError(
                f"this model needs a bias of {np.abs(bias).max():.0f} V, and the machine reaches "
                f"{reach:.0f} V; standardise the data and drop outliers, or fit a smoother model"
            )
        return Stage(slice(None), codes, 0 * bias, gains.for_bias(bias), paired=False)

    def chained(
        self,
        weights: Floats,
        volts: Floats,
        sums: Floats,
        coding: Coding,
        passes: int,
        measured: Sequence[Measured] = (),
        binary: float = 0,
    ) -> Chains:
        """Chains for `weights @ volts` plus a constant, which is to match `sums` on average.

        If each stage is `measured`, its gains are chosen from those, and are not nominal codes.
        With `binary`, every scale is a power of two, and no weight gets a larger gain than that.
        Weights of 1 between two such layers are then exact codes.
        """
        windows, feedback = self._windows(weights.shape[1], passes), error_feedback(volts)
        low, high = bounds(sums)
        middle = sums.mean(axis=1)
        # A pair's 0 V is the model's own 0 where it can be: then no constants need to cancel.
        zero = np.where((low <= 0) & (high >= 0), 0, middle)
        span = {
            # A neuron that hardly ever fires must not be magnified to fill the range.
            Coding.RECTIFIED: np.maximum(high, (high - low) / 4),
            Coding.OFFSET: high - low,
            Coding.PAIRED: np.maximum(high - zero, zero - low),
        }[coding]
        load = np.maximum(span / self.ceiling, self._load(weights, volts, windows, last=False))
        if coding is Coding.RECTIFIED:
            load = np.maximum(load, np.abs(middle) / self.gains.largest)
        gain = _FILL / np.where(load > _TINY * np.abs(sums).max(axis=1), load, 1 + np.abs(high))
        if binary:
            gain = np.minimum(gain, binary / np.abs(weights).max(axis=1, initial=_TINY))
        for _ in range(_TRIES):
            gain = 2 ** np.floor(np.log2(gain) + 1e-9) if binary else gain
            offset = {
                Coding.RECTIFIED: 0 * gain,
                Coding.OFFSET: self._offset(gain * low, gain * high),
                Coding.PAIRED: 0 - gain * zero,
            }[coding]
            stages = self._round(
                weights * gain[:, None], volts, windows, feedback, passes, measured
            )
            stages[-1] = stages[-1]._replace(paired=coding is Coding.PAIRED)
            mean = gain * middle + offset
            final, excess = self._bias(stages, volts, mean, measured)
            if passes > 1:
                fine = -len(windows) - 1
                own = measured[fine].constants if measured else None
                self._refine(stages[fine:], mean - final.mean(axis=1), own)
            chains = Chains(stages, gain, offset, coding)
            if (excess <= 1).all():
                break
            gain = gain / np.where(excess > 1, 1.1 * excess, 1)
        return chains

    def run(
        self, stages: list[Stage], volts: Floats, coding: Coding, *, read: bool = False
    ) -> Response:
        """What stages in a row give on ideal chips, for `volts[column, example]`.

        If the host is to `read` the last stage, no synapse bends it.
        """
        out, excess = np.zeros((1, 1)), np.zeros(volts.shape[1])
        for stage in stages:
            total = stage.link[:, None] * out + stage.weights @ volts[stage.window]
            total += (stage.constants @ self.gains.constants)[:, None]
            out = self._respond(stage, total, read=read and stage is stages[-1])
            excess = np.maximum(excess, total.max(axis=0) - self.ceiling)
            if not (stage is stages[-1] and coding is Coding.RECTIFIED):
                excess = np.maximum(excess, -total.min(axis=0) - stage.paired * self.ceiling)
        return Response(out, excess)

    def _windows(self, columns: int, passes: int) -> list[slice]:
        # Half-empty tiles are cheaper than a second window, and safer.
        if columns <= self._free - (self._links // 2 if passes > 1 else 0):
            return [slice(0, columns)]
        count = -(-columns // (self._free - self._links))
        return [slice(k * columns // count, (k + 1) * columns // count) for k in range(count)]

    def _load(self, weights: Floats, volts: Floats, windows: list[slice], *, last: bool) -> Floats:
        """The greatest share of any limit that weights, thresholds or partial sums would take.

        The sum after the last window counts only with `last`.
        """
        load = np.abs(weights).max(axis=1, initial=0) / self.gains.largest
        total = np.zeros((len(weights), volts.shape[1]))
        for window in windows:
            part = weights[:, window] @ volts[window]
            load = np.maximum(load, np.abs(part.mean(axis=1)) / self.gains.largest)
            total += part
            if last or window is not windows[-1]:
                load = np.maximum(load, self._fit(total, paired=self.pairs and len(windows) > 1)[1])
        return np.asarray(load)

    def _fit(self, sums: Floats, *, paired: bool) -> tuple[Floats, Floats]:
        """The constant that puts partial sums in their neurons' range, and the share they take."""
        low, high = bounds(sums)
        if not paired:
            return self._offset(low, high), (high - low) / self.ceiling
        mean = sums.mean(axis=1)
        return -mean, np.maximum(high - mean, mean - low) / self.ceiling

    def _offset(self, low: Floats, high: Floats) -> Floats:
        """The offset that brings a range above 0 V. Mismatch multiplies it, so it stays small."""
        return np.asarray(np.minimum((self.ceiling - high + low) / 2, self.ceiling / 16) - low)

    def _round(
        self,
        left: Floats,
        volts: Floats,
        windows: list[slice],
        feedback: list[Floats],
        passes: int,
        measured: Sequence[Measured],
    ) -> list[Stage]:
        """The stages, finest pass first and without constants, for the gains `left` to round."""
        gains, chains, count = self.gains, len(left), len(windows)
        stages: list[Stage] = []
        for finer in reversed(range(passes)):  # `left` counts to the end of this pass
            links, own = np.full((count, chains), gains.unity), measured[finer * count :][:count]
            if own:
                links = nearest_of(np.array([each.link for each in own]), links).astype(np.float64)
            links[0] = 1
            onward = np.cumprod(np.roll(links, -1, axis=0)[::-1], axis=0)[::-1]  # to the pass's end
            factors = onward.repeat([each.stop - each.start for each in windows], axis=0).T
            choices = np.concatenate([each.weights for each in own], axis=1) if own else None
            codes = gains.round(left / factors, feedback, measured=choices)
            left, links[0] = (left - codes * factors) / onward[0, :, None], 0
            if finer:
                need = self._load(left, volts, windows, last=True) / _FINE_FILL
                levels = own[0].link if own else gains.levels[None]
                enough = levels >= np.clip(need, 1e-9, levels.max(axis=1))[:, None]
                links[0] = np.where(enough, levels, np.inf).min(axis=1)
                left = left / links[0, :, None]
            constants = np.zeros((count, chains, len(gains.constants)))
            stages[:0] = [
                Stage(window, codes[:, window], link, lines, self.pairs and count > 1)
                for window, link, lines in zip(windows, links, constants, strict=True)
            ]
        return stages

    def _bias(
        self, stages: list[Stage], volts: Floats, mean: Floats, measured: Sequence[Measured]
    ) -> tuple[Floats, Floats]:
        """Fill in the constants. Return the last sums, and how far each chain overflows."""
        constants = self.gains.constants
        out, excess = np.zeros((len(mean), volts.shape[1])), np.zeros(len(mean))
        for number, stage in enumerate(stages):
            total = stage.link[:, None] * out + stage.weights @ volts[stage.window]
            if stage is stages[-1]:
                wanted, lines = mean - total.mean(axis=1), len(constants)
            else:
                wanted, share = self._fit(total, paired=stage.paired)
                lines = 1 if stage.paired else 2
                excess = np.maximum(excess, share)
            excess = np.maximum(excess, np.abs(wanted) / (self.gains.largest * constants[0]))
            own = measured[number].constants if measured else None
            stage.constants[:, :lines] = self.gains.for_bias(wanted, slice(lines), own)
            total += (stage.constants @ constants)[:, None]
            out = self._respond(stage, total)
        return total, excess

    def _respond(self, stage: Stage, sums: Floats, *, read: bool = False) -> Floats:
        """What a stage's neuron gives, or the difference of its pair."""
        rectifier = self.rectifier

        def signal(sums: Floats) -> Floats:
            volts = rectifier.output(sums)
            return volts * rectifier.synapse_gain if read else rectifier.heard(volts)

        return signal(sums) - signal(-sums) if stage.paired else signal(sums)

    def _refine(self, stages: list[Stage], missing: Floats, measured: Floats | None) -> None:
        """Make up a small `missing` voltage before the attenuating link."""
        constants = self.gains.constants
        onward = np.prod([stage.link for stage in stages[1:]], axis=0)
        old = stages[0].constants @ constants
        nudge = np.clip(missing / onward, -self.ceiling / 32, self.ceiling / 32)
        stages[0].constants[:] = self.gains.for_bias(old + nudge, measured=measured)
