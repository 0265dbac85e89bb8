"""Blocks wired together, and simulated by Gauss–Seidel co-simulation.

In each step the blocks advance one after another, each with its own solver. A wire from a block
that has already advanced is interpolated over the step, and a wire that closes a loop is
extrapolated from the step before. Both are linear, so the error falls as the square of the step.
"""

import heapq
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from neurotile._checks.arrays import Floats, floats
from neurotile._checks.names import by_name, lookup
from neurotile._checks.scalars import positive
from neurotile._display.progress import Progress, reporting
from neurotile.errors import NeurotileError, ParameterError
from neurotile.machine import Configuration
from neurotile.sim.blocks.block import Block, require_block, require_finite
from neurotile.sim.blocks.machine import MachineBlock
from neurotile.sim.blocks.ports import Port, bind, checked, offered
from neurotile.sim.probes import sample_times
from neurotile.sim.stimulus import Signal, Waveform
from neurotile.sim.trace import Trace

_GRAINS = 256  # in a step. After a jump, steps start at one grain and double


@dataclass(frozen=True, eq=False)
class _Wire:
    source: str
    gain: Floats  # one number, or a matrix (to, from)
    offset: Floats

    def carry(self, values: Floats) -> Floats:
        """From values `[time, element]` of the source to those of the target."""
        return (values @ self.gain.T if self.gain.ndim else values * self.gain) + self.offset


class System:
    """Blocks and machines, wired together. A port's full name is `"block.port"`."""

    def __init__(self) -> None:
        self._blocks: dict[str, tuple[Block, Mapping[str, ArrayLike] | None]] = {}
        self._inputs: dict[str, Port] = {}
        self._outputs: dict[str, Port] = {}
        self._wires: dict[str, list[_Wire]] = {}  # by their target

    def add(
        self,
        name: str,
        block: Block | Configuration,
        *,
        initial: Mapping[Any, ArrayLike] | None = None,
    ) -> None:
        """Add a block.

        Parameters
        ----------
        name
            A new name, of letters and digits, which starts the full names of its ports.
        block
            A block, or a configuration on ideal chips. `MachineBlock` chooses other chips.
        initial
            First values for some of its states, by name, in the units of their ports.
        """
        if not isinstance(name, str) or not name.isidentifier() or name in self._blocks:
            raise ParameterError(
                f"{name!r} cannot name this block; use a new name, of letters and digits"
            )
        block = MachineBlock(block) if isinstance(block, Configuration) else require_block(block)
        ports = block.ports()
        self._blocks[name] = block, initial
        self._inputs |= {f"{name}.{key}": port for key, port in ports.inputs.items()}
        self._outputs |= {f"{name}.{key}": port for key, port in offered(ports).items()}

    def wire(
        self,
        source: str,
        target: str,
        gain: ArrayLike = 1.0,
        unit: str | None = None,
        *,
        offset: ArrayLike = 0.0,
    ) -> None:
        """Feed `gain * source + offset` to `target`. Wires to one target add up.

        Parameters
        ----------
        source, target
            The full names of an output and of an input.
        gain
            One gain, or a matrix `(to, from)`.
        unit
            The unit of the gain, such as `"V/rad"`. It must be given if the ports' units differ.
        offset
            In the unit of the target.
        """
        start, end = _find("output", source, self._outputs), _find("input", target, self._inputs)
        route, ratio = f"from {source!r} to {target!r}", _ratio(end.unit, start.unit)
        if unit != ratio and (unit is not None or start.unit != end.unit):
            raise ParameterError(
                f"the wire {route} joins {start.unit} to {end.unit}"
                + ("" if unit is None else f", so its gain cannot be in {unit}")
                + f"; give a gain, with unit={ratio!r}"
            )
        gains, shape = floats(f"the gain {route}", gain).copy(), (end.width, start.width)
        if gains.ndim == 1 and min(shape) == 1 and gains.size == max(shape):
            gains = gains.reshape(shape)
        if gains.shape != shape and (gains.ndim or end.width != start.width):
            raise ParameterError(
                f"the gain {route} has shape {gains.shape}; give a matrix (to, from) = {shape}"
            )
        offsets = checked(Port(end.unit, end.width), f"the offset {route}", offset).copy()
        self._wires.setdefault(target, []).append(_Wire(source, gains, offsets))

    def simulate(
        self,
        inputs: Mapping[str, Any] | None = None,
        duration: float = 0.1,
        sample: float = 1e-3,
        *,
        step: float | None = None,
        record: str | Iterable[str] | None = None,
        progress: Progress = None,
    ) -> Trace:
        """Run from time 0, and return a trace by the full names of the ports.

        Parameters
        ----------
        inputs
            A signal for each input that has no wire, by its full name, in the unit of its port.
        duration, sample
            Seconds. The trace has the times 0, `sample`, ... up to `duration`.
        step
            The most seconds between two exchanges of values among the blocks; `sample` by default.
            Keep it well below the fastest change on any wire, and halve it to see the error.
        record
            The full names of the outputs to keep. All by default.
        progress
            Whether to draw a bar, or a function that is called with the share done, from 0 to 1. By
            default a terminal shows a bar.
        """
        record = self._outputs if record is None else record
        names = list(record) if np.iterable(record) and not isinstance(record, str) else [record]
        kept = {name: _find("output", name, self._outputs) for name in names}
        times = sample_times(duration, sample, sum(port.width for port in kept.values()))
        steps = 1 if step is None else math.ceil(sample / positive("step (s)", step) - 1e-9)
        grains = max(steps, 1) * _GRAINS  # from one sample to the next
        grain, given = sample / grains, self._bind(inputs)
        jumps = {round(t / grain) for signal in given.values() for t in _jumps(signal)}
        coupling = _Coupling(self, given)
        table = {name: np.empty((len(times), *port.shape)) for name, port in kept.items()}
        with reporting("simulating", progress) as report:
            for instant in _instants((len(times) - 1) * grains, jumps):
                coupling.advance(instant * grain)
                row, between = divmod(instant, grains)
                if not between:
                    for name, column in table.items():
                        column[row] = coupling.values[name].reshape(column.shape[1:])
                    report((row + 1) / len(times))
        return Trace(times, table, solver="coupled", steps=coupling.steps)

    def _bind(self, inputs: Mapping[str, Any] | None) -> dict[str, Signal]:
        inputs = by_name("inputs", inputs, "names of ports to signals")
        for name in self._wires.keys() & inputs.keys():
            raise ParameterError(f"{name!r} has a wire, and cannot have a signal too; drop one")
        free = {name: port for name, port in self._inputs.items() if name not in self._wires}
        return bind("the system", free, inputs)

    def _order(self) -> list[str]:
        """Each block after those that feed it. In a loop, the one that was added first leads."""
        feeders: dict[str, set[str]] = {name: set() for name in self._blocks}
        for target, wires in self._wires.items():
            feeders[_owner(target)] |= {_owner(wire.source) for wire in wires}
        for middle in feeders:  # Warshall's transitive closure
            for upstream in feeders.values():
                upstream |= feeders[middle] if middle in upstream else set()
        return sorted(feeders, key=lambda name: len(feeders[name] | {name}))


class _Coupling:
    """The runs of a system's blocks, and the latest values on its ports."""

    def __init__(self, system: System, given: Mapping[str, Signal]) -> None:
        self._system, self._given = system, given
        self._runs = {}
        for name in system._order():
            block, initial = system._blocks[name]
            self._runs[name] = block.start(initial), list(block.ports().inputs)
        self.values = {name: np.zeros(port.width) for name, port in system._outputs.items()}
        self._slopes = dict(self.values)
        self._now, self.steps = 0.0, 0
        for _ in self._runs:  # outputs that follow inputs at once need a pass for each block
            self.advance(0.0)

    def advance(self, end: float) -> None:
        span, sources = end - self._now, self._slopes.keys()
        times = np.array([self._now, end] if span else [end])
        before = dict(self.values)
        after = {name: before[name] + span * self._slopes[name] for name in sources}
        for name, (run, ports) in self._runs.items():
            inputs = {port: self._signal(f"{name}.{port}", times, before, after) for port in ports}
            try:
                outputs = run.advance(times, inputs)
            except NeurotileError as error:
                raise type(error)(f"block {name!r}: {error}") from None
            for port, values in require_finite(f"block {name!r}", times, outputs).items():
                after[f"{name}.{port}"] = values[-1].ravel()
        if span:
            self._slopes = {name: (after[name] - before[name]) / span for name in sources}
            self.steps += 1
        self.values, self._now = after, end

    def _signal(
        self, target: str, times: Floats, before: Mapping[str, Floats], after: Mapping[str, Floats]
    ) -> Signal:
        if target in self._given:
            return self._given[target]
        port, wires = self._system._inputs[target], self._system._wires[target]
        ends = sum(
            wire.carry(np.array([before[wire.source], after[wire.source]])) for wire in wires
        )
        return Waveform(
            times, np.clip(ends, port.low, port.high).reshape(2, *port.shape)[-len(times) :]
        )


def _instants(end: int, jumps: set[int]) -> Iterator[int]:
    """The ends of the steps, in grains: every whole step, and finer ones around each jump."""
    offsets = (-1, 0, *(1 << k for k in range(_GRAINS.bit_length())))
    extra = {jump + offset for jump in jumps | {0} for offset in offsets}
    inner = sorted(each for each in extra if 0 < each < end and each % _GRAINS)
    return iter(heapq.merge(range(0, end + 1, _GRAINS), inner))


def _jumps(signal: Signal) -> list[float]:
    if not isinstance(signal, Waveform):
        return []
    return list(signal.times[1:][np.diff(signal.times) == 0])


def _find(kind: str, name: str, ports: Mapping[str, Port]) -> Port:
    return ports[lookup(name, ports, f"the system has no {kind} {{}}")]


def _owner(port: str) -> str:
    return port.partition(".")[0]


def _ratio(top: str, bottom: str) -> str:
    """The unit of a gain."""
    if bottom == "1":
        return top
    return f"{top}/{bottom}" if bottom.isalpha() else f"{top}/({bottom})"
