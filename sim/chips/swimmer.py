"""The swimming pattern generator of Patel, Brown and DeWeerth (NIPS 1999).

Each segment has two silicon neurons. While one bursts, it inhibits the opposite side of its own
segment at once, and of others after a delay for each segment on the way. That architecture is
published; the paper gives no equations, weights or delay, so those are assumed.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from neurotile._checks.arrays import Floats
from neurotile._checks.fields import integer
from neurotile._checks.scalars import finite, whole
from neurotile.errors import ParameterError, SimulationError
from neurotile.sim.blocks.block import Block, Run, parameter
from neurotile.sim.blocks.measures import frequency, phase_lag, rises
from neurotile.sim.blocks.ports import Packing, Port, Ports
from neurotile.sim.chips.neuron import VARIED, Constants, SiliconNeuron
from neurotile.sim.stimulus import Signal
from neurotile.sim.trace import Trace

_REACH = 7  # segments that an event travels each way (published)
_CHUNK = 4096  # steps at a time
_STIFFEST = 1.5  # steps per fastest time constant; Heun's method is unstable from 2


@dataclass(frozen=True, order=True, kw_only=True)
class Event:
    """The start or the end of a burst."""

    time: float
    """Seconds."""
    segment: int
    """From 0 at the head."""
    side: int
    """0 is the left."""
    rising: bool
    """Whether the burst starts."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Gait:
    """A steady rhythm. Lags are in cycles, and positive when the head leads."""

    period: float
    """Seconds."""
    lags: Floats
    """From each segment to the next."""
    sides: float
    """From left to right in the middle segment, from 0 to 1."""


@dataclass(frozen=True, kw_only=True)
class Swimmer(Block):
    """A chain of segments, each of two silicon neurons, whose bursts travel along it as a wave.

    The inputs are the tonic currents `i_ext` and any inhibition `i_inh`. The voltages are
    `v[2 * segment + side]`, with segments counted from the head.

    Parameters
    ----------
    mismatch
        The standard deviation of every neuron's currents and capacitors, and of every synapse, as a
        share of each.
    seed
        Names one physical chip.
    segments
        How many pairs of neurons.
    weights
        Amperes of inhibition, by how many segments nearer the tail the target is, from -7 to 7.
    delay
        Seconds for each segment that an event travels.
    neuron
        What every neuron is like, before mismatch.
    step
        The solver's step in seconds. It is shortened if need be to divide the delay.
    """

    segments: int = integer(12, low=1, high=1024)
    weights: Mapping[int, float] = field(default_factory=lambda: {0: 5e-9, 1: 2e-9, -1: 0.5e-9})
    delay: float = parameter(1e-3, "s", low=0, high=1)
    neuron: SiliconNeuron = field(default_factory=SiliconNeuron)
    step: float = parameter(1e-5, "s", low=1e-8, high=1e-3)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.neuron, SiliconNeuron) or self.neuron.mismatch:
            raise ParameterError(
                "Swimmer.neuron must be a SiliconNeuron without mismatch; give that to the Swimmer"
            )
        if not isinstance(self.weights, Mapping):
            raise ParameterError(
                f"Swimmer.weights must map distances to amperes, as {{0: 5e-9, 1: 2e-9}}, "
                f"not be {self.weights!r:.60}"
            )
        weights = {
            whole("each distance in Swimmer.weights", m, -_REACH, _REACH): finite(
                f"Swimmer.weights[{m}] (A)", weight, 0, 1e-6
            )
            for m, weight in self.weights.items()
        }
        object.__setattr__(self, "weights", weights)
        if 0 < self.delay < self.step / 100:
            raise ParameterError(
                f"Swimmer.delay is only {self.delay:g} s; use 0, or a shorter step"
            )

    def ports(self) -> Ports:
        size, top = 2 * self.segments, self.neuron.v_dd
        return Ports(
            inputs={
                "i_ext": Port("A", size, default=15e-9, low=0, high=1e-6),
                "i_inh": Port("A", size, default=0, low=0, high=1e-6),
            },
            states={
                "v": Port(
                    "V", size, default=[0.8 * top, 0.1 * top] * self.segments, low=0, high=top
                ),
                "w": Port("V", size, default=0.48 * top, low=0, high=top),
            },
        )

    def start(self, initial: Mapping[str, ArrayLike] | None = None) -> Run:
        return _Swim(self, Packing("Swimmer", self.ports().states).first(initial).reshape(2, -1))

    def events(self, trace: Trace, name: str = "v") -> list[Event]:
        """Every start and end of a burst, in order of time.

        Parameters
        ----------
        trace, name
            A run of this chip, and the name of its voltages there, such as `"cord.v"` in a system.
        """
        return sorted(
            Event(time=float(time), segment=neuron // 2, side=neuron % 2, rising=sign > 0)
            for neuron, v in enumerate(self._voltages(trace, name))
            for sign in (1, -1)
            for time in rises(trace.t, sign * v, level=sign * self.neuron.v_h)
        )

    def gait(self, trace: Trace, name: str = "v", *, after: float = 0.0) -> Gait:
        """The period of the rhythm, and the phase lags between its segments and its sides.

        Parameters
        ----------
        trace, name
            A run of this chip, and the name of its voltages there, such as `"cord.v"` in a system.
        after
            Seconds. Earlier samples are left out.
        """
        v, level, middle = self._voltages(trace, name), self.neuron.v_h, self.segments // 2 * 2

        def lag(one: int, other: int) -> float:
            return phase_lag(trace.t, v[one], v[other], after=after, level=level)

        return Gait(
            sides=lag(middle, middle + 1) % 1,
            lags=np.array([lag(k, k + 2) for k in range(0, len(v) - 2, 2)]),
            period=1 / frequency(trace.t, v[middle], after=after, level=level),
        )

    def _voltages(self, trace: Trace, name: str) -> Floats:
        """`[neuron, time]`."""
        if trace[name].shape[1:] != (2 * self.segments,):
            raise ParameterError(
                f"{name!r} has shape {trace[name].shape}, but this swimmer has "
                f"{2 * self.segments} neurons; give a trace of its own voltages"
            )
        return trace[name].T


class _Swim:
    """Steps on a fixed grid, and interpolates to the times that are asked for."""

    def __init__(self, chip: Swimmer, state: Floats) -> None:
        from neurotile.sim.chips._heun import Chain

        size, hop = 2 * chip.segments, math.ceil(chip.delay / chip.step - 1e-9)
        columns = {k: np.full(size, getattr(chip.neuron, k)) for k in Constants._fields}
        columns |= {k: columns[k] * chip.variation(k, size) for k in VARIED}
        synapses = [
            (target, (target - 2 * m) ^ 1, abs(m) * hop, weight * factor)
            for m, weight in chip.weights.items()
            for target, factor in enumerate(chip.variation(f"weight {m}", size))
            if 0 <= target - 2 * m < size
        ]
        *indices, weights = np.reshape(synapses, (-1, 4)).T.copy()
        targets, sources, delays = (each.astype(np.int64) for each in indices)
        step = chip.delay / hop if hop else chip.step
        constants = np.column_stack(list(columns.values()))
        self._chain = Chain(constants, targets, sources, delays, weights, chip.neuron.v_h, step)
        self._past = np.zeros((2 << int(delays.max(initial=0)).bit_length(), size), np.bool_)
        # At a rail, a current I relaxes its capacitor with the time constant C u_t / I.
        self._own = np.array(
            [columns["i_bh"], columns["i_bl"] + np.bincount(targets, weights, size)]
        )
        self._charge = columns["c1"] * columns["u_t"]
        self._slow = float((columns["i_t"] / (columns["c2"] * columns["u_t"])).max())
        self._now, self._path = 0, np.array([state, state])  # the last row is at step `_now`

    def advance(self, times: Floats, inputs: Mapping[str, Signal]) -> dict[str, Floats]:
        places = times / self._chain.step
        steps = np.ceil(places - 1e-6).astype(np.int64)
        out, done = np.empty((len(times), *self._path.shape[1:])), 0
        while True:
            due = slice(done, done := int(steps.searchsorted(self._now, "right")))
            row = steps[due] - self._now - 1
            early = np.maximum(steps[due] - places[due], 0)[:, None, None]
            out[due] = self._path[row] + early * (self._path[row - 1] - self._path[row])
            if done == len(times):
                return {"v": out[:, 0], "w": out[:, 1]}
            self._step(min(int(steps[-1]) - self._now, _CHUNK), inputs)

    def _step(self, count: int, inputs: Mapping[str, Signal]) -> None:
        from neurotile.sim.chips._heun import heun

        times = (self._now + np.arange(count + 1.0)) * self._chain.step
        drives = np.stack([inputs[name].at(times) for name in ("i_ext", "i_inh")], axis=1)
        fastest = max(((drives.max(axis=0) + self._own) / self._charge).max(), self._slow)
        if fastest * self._chain.step > _STIFFEST:
            raise SimulationError(
                f"Swimmer: with these currents, a step of {self._chain.step:g} s is unstable; "
                f"set step to {1 / fastest:.1g} s or less"
            )
        path = np.empty((count + 1, *self._path.shape[1:]))
        path[0] = self._path[-1]
        heun(self._chain, self._now, drives, path, self._past)
        self._now, self._path = self._now + count, path
