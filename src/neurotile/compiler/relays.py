"""Gives neurons with more inputs than a tile has lines some of their sum through relays.

A relay is a neuron with floor 0 and no threshold that passes on a partial sum. Its weights may
be divided by a ratio that its listener multiplies back, but only where both stay exact codes.

* A *safe* relay sums weights of one sign that add up to at most 1 after that division, so no
  sources between 0 and the ceiling can clip it.
* A *pair* passes on the positive and the negative part of a signed sum. It takes any number of
  weights, and is exact until the sum's size passes the ceiling, which a simulation reports.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from neurotile.compiler.design import (
    DIRECT,
    REFERENCE_SOURCE,
    Design,
    Floats,
    Ints,
    Synapses,
    ints,
    rank_in_run,
    starts_of,
)
from neurotile.compiler.quantise import EXACT, nearest_words
from neurotile.errors import CompileError
from neurotile.machine import GainCode, Machine

_DENSITY = 0.4  # neurons are planned together if each hears this much of all their lines
_RETURN_WORDS = 4  # the most synapses through which a neuron hears one relay
_NEARLY = 2e-3  # the error allowed in a return gain when the slope leaves none exact


class _Scales(NamedTuple):
    """The ratios by which a relay's weights can be divided, in rising order from 1."""

    codes: Ints  # [scale, magnitude code]: the code after division, or -1 if there is none
    loads: Floats  # the same as a share of the relay's range; infinite if there is no code
    words: Ints  # [scale, copy]: the listener's words, then zeros
    lines: Ints  # how many of those
    gains: Floats  # from the relay's sum to the listener's


class _Relay(NamedTuple):
    member: int  # of the family
    window: NDArray[np.intp]  # the family's columns that its tile will carry
    columns: NDArray[np.intp]  # those that it sums
    scale: int
    negated: bool
    paired: bool


def add_relays(design: Design, machine: Machine, safe_limit: float) -> Design:
    """A design in which no neuron needs more lines than a tile has.

    Relays are safe until `safe_limit` of them are in use, where that fits; the rest are pairs.
    """
    while (widths := np.diff(design.starts)).max() > machine.lines:
        scales = _scales(machine.synapse.gains, machine.neuron.slope)
        synapses, first = design.synapses, design.neurons
        moved = np.zeros(len(synapses), np.bool_)
        tables, paired = [], list(design.paired)
        for members, rows in _families(design, np.flatnonzero(widths > machine.lines), machine):
            family = _Family(design, members, rows, machine, scales)
            relays = family.plan(safe_limit - (first - design.named))
            tables += family.wire(relays, first, moved)
            first += len(relays)
            paired += [relay.paired for relay in relays]
        floors = np.pad(design.floors, (0, first - design.neurons))
        synapses = Synapses.join([synapses[~moved], *tables])
        design = Design(design.channels, design.named, floors, np.array(paired), synapses)
        if np.diff(design.starts).max() >= widths.max():
            raise CompileError(
                f"a neuron needs {widths.max()} lines even with relays, but a tile has "
                f"{machine.lines}; use more synapse_chips, or a SynapseChip with more lines"
            )
    return design


def relay_peaks(design: Design, machine: Machine) -> Floats:
    """The most that each relay is asked to put out, for sources between 0 and the ceiling."""
    own = design.synapses[design.starts[design.named] :]
    rising = np.maximum(machine.synapse.gains.decode(own.word), 0)
    total = np.bincount(own.neuron - design.named, rising, design.neurons - design.named)
    return np.asarray(total * machine.neuron.slope * machine.neuron.ceiling, np.float64)


def _families(
    design: Design, wide: NDArray[np.intp], machine: Machine
) -> Iterator[tuple[NDArray[np.intp], NDArray[np.intp]]]:
    """Groups of neurons that hear much the same lines, each with its rows of the synapse table."""
    synapses, line = design.synapses, design.lines.of_synapse
    rows = np.flatnonzero(np.isin(synapses.neuron, wide) & (synapses.source != REFERENCE_SOURCE))
    centre = np.bincount(synapses.neuron[rows], line[rows], design.neurons)
    centre /= np.maximum(np.diff(design.starts), 1)
    pending = [rows]
    while pending:
        rows = pending.pop()
        members = np.unique(synapses.neuron[rows]).astype(np.intp)
        if len(members) == 0:
            continue
        density = len(rows) / len(members) / len(np.unique(line[rows]))
        # With very few lines a relay gains so little that it must be full.
        if len(members) == 1 or (density >= _DENSITY and machine.lines >= 16):
            yield members, rows
            continue
        order = members[np.argsort(centre[members], kind="stable")]
        # Cut at the widest gap, which falls between layers, but away from the ends.
        margin = len(order) // 64
        gaps = np.diff(centre[order])[margin : len(order) - 1 - margin]
        cut = margin + gaps.argmax() + 1 if gaps.max() > machine.lines else len(order) // 2
        early = np.isin(synapses.neuron[rows], order[:cut])
        pending += [rows[~early], rows[early]]


class _Family:
    """Neurons whose relays sum the same windows of lines, and so can share tiles."""

    def __init__(
        self,
        design: Design,
        members: NDArray[np.intp],
        rows: NDArray[np.intp],
        machine: Machine,
        scales: _Scales,
    ) -> None:
        self.design, self.members, self.machine, self.scales = design, members, machine, scales
        self.code = machine.synapse.gains
        synapses = design.synapses[rows]
        member = np.searchsorted(members, synapses.neuron)
        _, first, column = np.unique(synapses.line_keys(), return_index=True, return_inverse=True)
        self.lines = synapses[first]
        self.rows = np.full((len(members), len(first)), -1)
        self.rows[member, column] = rows
        self.words = np.where(self.rows < 0, 0, design.synapses.word[self.rows])
        self.magnitudes = self.words & (1 << self.code.bits) - 1
        self.gains = self.code.decode(self.words)
        thresholds = np.diff(design.starts)[members] - np.diff(starts_of(member, len(members)))
        self.room = machine.lines - int(thresholds.max())
        # The heaviest lines stay direct: they would cost the most range, and the most lag.
        self.heaviest = np.argsort(-np.abs(self.gains).sum(axis=0), kind="stable")

    def plan(self, safe_limit: float) -> list[_Relay]:
        """The family's relays, window by window."""
        everyone = range(len(self.members))
        for safe in (True, False) if safe_limit > 0 else (False,):
            direct, expected = self._choose_direct(safe)
            if safe and expected > safe_limit:
                continue
            while True:
                relays = self._relays(everyone, direct, safe)
                excess = direct + self._returns(relays) - self.room
                if excess <= 0 or (direct == 0 and not safe):
                    return relays
                if direct == 0:
                    break
                direct = max(direct - excess, 0)
        raise AssertionError("pairs always give a plan")

    def _choose_direct(self, safe: bool) -> tuple[int, float]:
        """How many lines to leave direct for the fewest tiles, and about how many relays result."""
        size, capacity = len(self.members), self.machine.neuron.neurons
        sample = [int(np.abs(self.gains).sum(axis=1).argmax())]
        best = (np.inf, 0, np.inf)
        returns, relays = 1, []
        for sharing in range(1, min(size, capacity) + 1):
            while (direct := self.room - sharing * returns) >= 0:
                relays = self._relays(sample, direct, safe)
                if self._returns(relays) <= returns:
                    tiles = len(relays) * size / capacity + -(-size // sharing)
                    best = min(best, (tiles, -direct, len(relays) * size))
                    break
                returns = self._returns(relays)
        return -best[1], best[2]

    def _returns(self, relays: list[_Relay]) -> int:
        """The most lines through which any member hears its relays."""
        lines = self.scales.lines[[relay.scale for relay in relays]]
        return int(np.bincount(ints([relay.member for relay in relays]), lines, 1).max())

    def _relays(self, members: range | list[int], direct: int, safe: bool) -> list[_Relay]:
        relayed = np.sort(self.heaviest[direct:])
        if len(relayed) == 0:
            return []
        cover = self._safe if safe else self._pair
        return [
            _Relay(member, window, *each)
            for window in np.array_split(relayed, -(-len(relayed) // self.machine.lines))
            for member in members
            for each in cover(member, window)
        ]

    def _safe(
        self, member: int, window: NDArray[np.intp]
    ) -> Iterator[tuple[NDArray[np.intp], int, bool, bool]]:
        """Cover the weights of each sign greedily: the most of them for each line spent."""
        gains = self.gains[member]
        for negated in (False, True):
            columns = window[gains[window] < 0 if negated else gains[window] > 0]
            columns = columns[np.argsort(np.abs(gains[columns]), kind="stable")]
            while len(columns):
                loads = self.scales.loads[:, self.magnitudes[member, columns]]
                exact = loads < np.inf
                fits = exact & (np.cumsum(np.where(exact, loads, 0), axis=1) <= 1 + EXACT)
                scale = int((fits.sum(axis=1) / (self.scales.lines + 0.5)).argmax())
                taken = fits[scale] if fits.any() else np.arange(len(columns)) == 0
                yield columns[taken], scale, negated, False
                columns = columns[~taken]

    def _pair(
        self, member: int, window: NDArray[np.intp]
    ) -> Iterator[tuple[NDArray[np.intp], int, bool, bool]]:
        """Both parts of the sum, scaled down as far as is needed, exact and free."""
        columns = window[self.rows[member, window] >= 0]
        gains = self.gains[member, columns]
        paired = bool((gains > 0).any() and (gains < 0).any())
        free = np.flatnonzero(self.scales.lines <= self.scales.lines[0])
        loads = self.scales.loads[free][:, self.magnitudes[member, columns]]
        for negated, side in ((False, gains > 0), (True, gains < 0)):
            if side.any():
                peak = np.where(loads.max(axis=1) < np.inf, loads[:, side].sum(axis=1), np.inf)
                yield columns, int(free[np.maximum(peak, 1).argmin()]), negated, paired

    def wire(self, relays: list[_Relay], first: int, moved: NDArray[np.bool_]) -> list[Synapses]:
        """The synapses to and from `relays`, numbered from `first`. Marks those they replace."""
        design, scales, sign_bit = self.design, self.scales, 1 << self.code.bits
        if not relays:
            return []
        member, scale, negated = (
            ints([getattr(relay, name) for relay in relays])
            for name in ("member", "scale", "negated")
        )
        # In a large family each relay takes its whole window, if only with gains of 0, so that
        # every window's relays are packed in the same order and leave by the same rows.
        padded = len(self.members) > self.machine.neuron.neurons
        heard = [relay.window if padded else relay.columns for relay in relays]
        relay, column = (
            np.repeat(np.arange(len(relays)), [len(each) for each in heard]),
            np.concatenate(heard),
        )
        sums = np.zeros((len(relays), self.machine.lines), np.bool_)
        for at, each in enumerate(relays):
            sums[at, np.searchsorted(each.window, each.columns)] = True
        summed = sums[relay, rank_in_run(relay)] if padded else np.ones(len(relay), np.bool_)
        at = member[relay], column
        relayed = np.unique(np.concatenate([each.window for each in relays]))
        rows = self.rows[:, relayed]
        moved[rows[rows >= 0]] = True

        codes = np.where(summed, scales.codes[scale[relay], self.magnitudes[at]], 0)
        falling = (self.gains[at] < 0) ^ (negated[relay] == 1)
        sign = 1 - 2 * negated
        wanted = (
            summed * design.synapses.wanted[self.rows[at]] * (sign / scales.gains[scale])[relay]
        )
        inward = replace(
            self.lines[column],
            neuron=ints(first + relay),
            word=ints(codes | sign_bit * (falling & (codes > 0))),
            wanted=wanted,
        )
        relay, copy = np.nonzero(scales.words[scale])
        words = ints(scales.words[scale[relay], copy] ^ sign_bit * negated[relay])
        outward = Synapses(
            neuron=ints(self.members[member[relay]]),
            source=ints(design.first_neuron + first + relay),
            tau=np.full(len(relay), DIRECT, np.int32),
            copy=ints(copy),
            word=words,
            wanted=self.code.decode(words),
        )
        return [inward, outward]


@lru_cache(maxsize=8)
def _scales(code: GainCode, slope: float) -> _Scales:
    levels = np.unique(code.table)[1:]
    levels = levels[:: -(-len(levels) // 64)]
    ratios = np.concatenate([np.divide.outer(levels, levels).ravel(), 2.0 ** np.arange(8)])
    ratios = np.sort(ratios[ratios >= 1])
    ratios = ratios[np.append(True, np.diff(ratios) > EXACT)]
    words = nearest_words(code, ratios / slope, _RETURN_WORDS)
    gains = code.decode(words).sum(axis=1) * slope
    error = np.abs(gains / ratios - 1)
    if gains[0] == 0:
        raise CompileError(
            f"relays need a gain of {1 / slope:g}, but the machine's smallest is {levels[0]:g}; "
            "use a finer gain code, or more synapse_chips so that no relay is needed"
        )
    usable = error <= (EXACT if error[0] <= EXACT else max(_NEARLY, error[0]))
    ratios, words, gains = ratios[usable], words[usable], gains[usable]
    divided = code.table / ratios[:, None]
    codes = code.encode(divided).astype(np.int32)
    exact = np.abs(code.table[codes] - divided) <= EXACT
    words = np.take_along_axis(words, np.argsort(words == 0, axis=1, kind="stable"), axis=1)
    return _Scales(
        codes=ints(np.where(exact, codes, -1)),
        loads=np.where(exact, divided * slope, np.inf),
        words=words,
        lines=ints(np.count_nonzero(words, axis=1)),
        gains=gains,
    )
