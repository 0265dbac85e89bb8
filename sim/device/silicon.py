"""One physical set of chips: the flaws that a seed gives to each place on a machine.

A flaw is a hash of the seed, the kind of flaw and the place. It is therefore the same whichever
network is loaded and whichever other effects are on, and only the parts in use cost anything.
`Flaws` holds the formulas, which the differentiable model shares with other random numbers.
"""

import hashlib
from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neurotile._checks.arrays import Floats
from neurotile.machine import Machine, Settings
from neurotile.machine.settings import SWITCHES
from neurotile.machine.transfer import ceiling_of
from neurotile.sim.device.device import Device
from neurotile.sim.device.effects import (
    Bandwidth,
    Corner,
    Faults,
    Mismatch,
    Temperature,
    Transistors,
)
from neurotile.sim.device.mirrors import Spread, mirrors_of, units_of, with_curves

Integers = NDArray[np.integer]

_FAULTLESS = Faults()
_GOLDEN, _LAST_SHIFT, _UNUSED_BITS = np.array([0x9E3779B97F4A7C15, 31, 12], np.uint64)
_MIXING = [
    (*each,) for each in np.array([[30, 0xBF58476D1CE4E5B9], [27, 0x94D049BB133111EB]], np.uint64)
]


class Flaws(ABC):
    """The true figures of some `neurons` and their parts, from any source of random numbers."""

    xp: Any = np  # or jax.numpy

    def __init__(self, device: Device, machine: Machine, neurons: Integers) -> None:
        self.device, self.machine, self._neurons = device, with_curves(machine, device), neurons
        self._cells = device.get(Transistors)
        self._uneven = self._cells if device.get(Mismatch) else None
        self.line_offset = self._uneven.line_offset if self._uneven else 0.0  # a spread
        self._mismatch = device.get(Mismatch) or Mismatch()
        self._corner = corner = device.get(Corner) or Corner()
        self._heat = heat = device.get(Temperature) or Temperature()
        self._faults = device.get(Faults) or _FAULTLESS
        self._bandwidth = device.get(Bandwidth) or Bandwidth()
        self.slew_rate = self._bandwidth.slew_rate or np.inf
        self.gain_scale = corner.gain * self._factor("corner gain", [0], corner.gain_spread)
        self.gain_scale *= np.exp(heat.gain_drift * heat.rise)
        self.tau_scale = corner.tau * self._factor("corner tau", [0], corner.tau_spread)
        self.tau_scale *= np.exp(heat.tau_drift * heat.rise)

    @abstractmethod
    def _standard(self, kind: str, places: ArrayLike) -> Any:
        """A standard normal number for each place."""

    @property
    @abstractmethod
    def alive(self) -> Any:
        """For each neuron, whether it is not among the `dead_neurons`."""

    @cached_property
    def slopes(self) -> Any:
        """Of each neuron."""
        factors = self._factor("slope", self._neurons, self._mismatch.slope)
        return self.machine.neuron.slope * factors

    @cached_property
    def offsets(self) -> Any:
        """Volts added to each neuron's sum."""
        drift = self._normal("drift", self._neurons, self._heat.offset_drift * self._heat.rise)
        own = self._normal("offset", self._neurons, self._mismatch.offset)
        return own + drift + self._corner.offset

    @cached_property
    def ceilings(self) -> Any:
        """Of each neuron."""
        error = self._normal("ceiling", self._neurons, self._mismatch.ceiling)
        return self.xp.maximum(ceiling_of(self.machine.neuron) + error, 0) * self.alive

    def floors(self, nominal: Floats) -> Any:
        """Of each neuron, given the volts that it is set to. A floor of 0 is switched off."""
        error = self._normal("floor", self._neurons, self._mismatch.floor * nominal.any())
        if self._uneven and nominal.any():
            error += nominal * self._normal("floor gain", self._neurons, self._uneven.floor_spread)
        return self.xp.where(nominal > 0, self.xp.maximum(nominal + error, 0), 0.0)

    @property
    def neuron_tau(self) -> Any:
        """One time constant for all neurons of a set of chips."""
        lag = 1 / (2 * np.pi * (self._bandwidth.cutoff or np.inf))
        return (
            self.machine.neuron.tau * self.tau_scale * (self._cells.tau if self._cells else 1) + lag
        )

    def filter_factors(self, sites: Integers) -> Any:
        """What the time constants of filters are multiplied by."""
        return self.tau_scale * self._factor("tau", sites, self._mismatch.tau)

    @cached_property
    def gain_spreads(self) -> Floats:
        """The relative deviation of `Silicon.synapse_gains` at each of the gain code's levels."""
        code, variance = self.machine.synapse.gains, self._mismatch.gain**2
        on = (code.encode(code.levels)[:, None] >> np.arange(len(code.mirrors)) & 1) * code.mirrors
        mirrors = variance * np.square(on).sum(axis=1) / np.maximum(on.sum(axis=1), 1e-30) ** 2
        spreads = (1 + mirrors) * (1 + variance * (len(code.ranges) > 1)) - 1
        for each in self._stages() if self._uneven else ():
            spreads += np.square(each.gain).mean(axis=0)
        return np.asarray(np.sqrt(spreads))

    @cached_property
    def gain_shifts(self) -> Floats | None:
        """What `Transistors` multiply the gains `[sign, level]` by, on every set of chips."""
        if not self._cells:
            return None
        code = self.machine.synapse.gains
        return mirrors_of(self._cells, code).gains[:, code.encode(code.levels) >> len(code.mirrors)]

    @cached_property
    def typical_bow(self) -> float:
        """The bow that comes, on average, with each unit of error in a gain."""
        if not self._uneven:
            return 0.0
        bows = np.sum([each.gain**2 * each.bow for each in self._stages()], axis=0).mean(axis=0)
        return float(np.mean(bows[1:] / np.maximum(np.square(self.gain_spreads[1:]), 1e-30)))

    def _stages(self) -> list[Spread]:
        """The spreads `[sign, level]` of the three mirrors from a line to a sum."""
        code = self.machine.synapse.gains
        mirrors, words = mirrors_of(self._uneven, code), code.encode(code.levels)
        which, units = words >> len(code.mirrors), units_of(code)[0]
        units = np.maximum(units[words % len(units)], 1)
        return [
            Spread(*(np.full((2, len(words)), each) for each in mirrors.line)),
            Spread(*(each[:, which] for each in mirrors.rail)),
            Spread(mirrors.unit.gain[:, which] / np.sqrt(units), mirrors.unit.bow[:, which]),
        ]

    def log_normal(self, standard: Any, spread: Any) -> Any:
        """Factors that are never negative, with a mean of 1 and a deviation of `spread`."""
        variance = self.xp.log1p(spread**2)
        return self.xp.exp(self.xp.sqrt(variance) * standard - variance / 2)

    def _normal(self, kind: str, places: ArrayLike, spread: float) -> Any:
        return spread * self._standard(kind, places) if spread else np.zeros(np.shape(places))

    def _factor(self, kind: str, places: ArrayLike, spread: float) -> Any:
        if not spread:
            return np.ones(np.shape(places))
        return self.log_normal(self._standard(kind, places), spread)


class Silicon(Flaws):
    """The true figures of every part. Only simulators may look: a host sees ADC readings."""

    def __init__(self, device: Device, machine: Machine, seed: int) -> None:
        self.seed = seed
        self._broken: dict[str, NDArray[np.int64]] = {}
        super().__init__(device, machine, np.arange(machine.neurons))

    def synapse_gains(self, synapses: Integers, words: Integers) -> Floats:
        """The gains of synapses, given as flat indices of `Settings.weights`, that hold `words`."""
        return self.synapses(synapses, words)[0]

    def synapses(self, synapses: Integers, words: Integers) -> tuple[Floats, Floats | None]:
        """As `synapse_gains`, with the bows of `mirrors` if there are any."""
        gains, code = self._plain_gains(synapses, words), self.machine.synapse.gains
        if not self._cells:
            return gains, None
        words, mirrors = words.astype(np.int64), mirrors_of(self._cells, code)
        kind = negative, which = words >> code.bits, words % (1 << code.bits) >> len(code.mirrors)
        gains *= mirrors.gains[kind]
        if not self._uneven:
            return gains, None
        synapses, units = synapses.astype(np.int64), units_of(code)[0]
        lines, first = synapses // self.machine.neuron.neurons, 2 * synapses + negative
        own = np.zeros(len(words)) if code.mirrors else self._standard("unit", first)
        for bit in range(len(code.mirrors)):
            weights = (words >> bit & 1) * np.sqrt(units[1 << bit])
            own += weights * self._standard("unit", first * len(code.mirrors) + bit)
        roots = np.sqrt(np.maximum(units[words % len(units)], 1))
        rails = self._standard("rail", (2 * lines + negative) * len(code.ranges) + which)
        bows = np.zeros(len(words))
        for standard, spread, bow in (
            (self._standard("line", lines), *mirrors.line),
            (rails, mirrors.rail.gain[kind], mirrors.rail.bow[kind]),
            (own / roots, mirrors.unit.gain[kind] / roots, mirrors.unit.bow[kind]),
        ):
            gains *= self.log_normal(standard, spread)
            bows += standard * spread * bow
        return gains, gains * bows

    def line_offsets(self, lines: Integers) -> Floats:
        """Volts that the converters add to some lines, which are counted through all tiles."""
        return np.asarray(self._normal("line offset", lines, self.line_offset))

    def _plain_gains(self, synapses: Integers, words: Integers) -> Floats:
        code, spread = self.machine.synapse.gains, self._mismatch.gain
        if not spread:
            return np.asarray(code.decode(words) * self.gain_scale)
        words = words.astype(np.int64)
        negative, mirrors = words >> code.bits, len(code.mirrors)
        first = (2 * synapses.astype(np.int64) + negative) * (mirrors + len(code.ranges))
        total = np.zeros(len(words)) if mirrors else np.ones(len(words))
        for bit, gain in enumerate(code.mirrors):
            on = np.flatnonzero(words >> bit & 1)
            total[on] += gain * self._factor("mirror", first[on] + bit, spread)
        which = words >> mirrors & len(code.ranges) - 1
        total *= np.array(code.ranges)[which]
        if len(code.ranges) > 1:  # the range is a second stage of mirrors
            total *= self._factor("mirror", first + mirrors + which, spread)
        return np.asarray(total * (1 - 2 * negative) * self.gain_scale)

    @property
    def dead(self) -> NDArray[np.int64]:
        """The neurons that stay at 0 V."""
        return self._pick("dead", self.machine.neurons, self._faults.dead_neurons)

    @property
    def alive(self) -> NDArray[np.bool_]:
        return np.asarray(np.bincount(self.dead, minlength=len(self._neurons)) == 0)

    def with_faults(self, settings: Settings) -> Settings:
        """What the switches and synapses do when they are told `settings`."""
        faults, changed = self._faults, {}
        if faults.stuck_open or faults.stuck_closed:
            for name in (*SWITCHES, "filter_on"):
                changed[name] = cells = getattr(settings, name).copy()
                if name in SWITCHES:
                    cells.flat[self._pick(f"{name} closed", cells.size, faults.stuck_closed)] = True
                cells.flat[self._pick(f"{name} open", cells.size, faults.stuck_open)] = False
        if faults.stuck_bits:
            changed["weights"] = words = settings.weights.copy()
            for bit in range(self.machine.synapse.gains.bits + 1):
                stuck, mask = self._pick(f"bit {bit}", words.size, faults.stuck_bits), 1 << bit
                high = self._standard(f"level {bit}", stuck) > 0
                words.flat[stuck] = (words.flat[stuck] | mask) - np.where(high, 0, mask)
        return replace(settings, **changed) if changed else settings

    def _key(self, kind: str) -> int:
        return int.from_bytes(hashlib.sha256(f"{self.seed} {kind}".encode()).digest()[:8])

    def _uniform(self, kind: str, places: ArrayLike) -> Floats:
        """A number in (0, 1) for each place: the SplitMix64 generator, at that position."""
        x = np.asarray(places).astype(np.uint64)
        x *= _GOLDEN
        x += np.uint64(self._key(kind))
        for shift, factor in _MIXING:
            x ^= x >> shift
            x *= factor
        x ^= x >> _LAST_SHIFT
        return np.asarray(((x >> _UNUSED_BITS).view(np.int64) + 0.5) * 2.0**-52)

    def _standard(self, kind: str, places: ArrayLike) -> Floats:
        from scipy.special import ndtri

        return np.asarray(ndtri(self._uniform(kind, places)))

    def _pick(self, kind: str, count: int, chance: float) -> NDArray[np.int64]:
        """The broken ones among `count` places."""
        if kind not in self._broken:
            pieces = [
                first + np.flatnonzero(self._uniform(kind, np.arange(first, end)) < chance)
                for first in range(0, count if chance else 0, 1 << 20)
                for end in [min(first + (1 << 20), count)]
            ]
            self._broken[kind] = np.concatenate([np.empty(0, np.int64), *pieces])
        return self._broken[kind]
