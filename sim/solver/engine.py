"""The Python side of the compiled solver: its memory, its threads and its state."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

from neurotile._checks.arrays import Floats
from neurotile.sim.circuit import Circuit
from neurotile.sim.clock import NANOSECOND, TICK, Ticks, to_ticks
from neurotile.sim.device.noise import NoiseStream
from neurotile.sim.engine import Options, State
from neurotile.sim.solver import layout as at
from neurotile.sim.solver import short, stepping
from neurotile.sim.solver.barrier import new_barrier
from neurotile.sim.solver.layout import Drive, Memory, Program, Samples
from neurotile.sim.solver.loops import STAGES
from neurotile.sim.solver.plan import plan
from neurotile.sim.solver.tuning import tune
from neurotile.sim.solver.twin import STRICTEST, twin_of
from neurotile.sim.solver.vector import LANES, zeros
from neurotile.sim.solver.watch import RESTING, Watch
from neurotile.sim.stimulus import Waveform
from neurotile.sim.support import IN_CIRCUIT, Support

_PACE = [at.WANTED, at.LAST, at.PREPARED, at.PENDING, at.STOPPED]
_FIELDS = at.TURN + 1
_JUMP = 1e-6  # volts between one run's last input and the next run's first


def cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class TileEngine:
    """Solves a circuit tile by tile, with fixed or error-controlled steps."""

    support = Support("the simulator", IN_CIRCUIT | {"noise", "converters"})

    def __init__(self, circuit: Circuit, noise: NoiseStream | None, options: Options) -> None:
        step, tolerance, threads = options
        layout = plan(circuit, threads or cores(), exactly=threads is not None)
        self._circuit, self._noise = circuit, noise
        self._control = tune(circuit, layout, step, tolerance, noise.rms if noise else 0.0)
        self._slots = layout.slots[circuit.channels :]
        self._row, self._lane = np.divmod(layout.slots, LANES)
        places = (self._row * _FIELDS + at.VALUE) * LANES + self._lane
        self._places = places[circuit.channels :].astype(np.uint32)
        self._threads = layout.program.shares.shape[1] - 1
        program = layout.program
        looped = bool((program.rows[:, at.FLAGS] & at.LOOP).any())
        self._memory = memory = _new_memory(program, circuit.channels, looped)
        self._programs, self._memories = (program, program), (memory, memory)
        if self._control.twinned:
            twin = _new_memory(program, circuit.channels, looped)._replace(signals=memory.signals)
            self._programs, self._memories = (program, twin_of(program)), (memory, twin)
        simple = not (self._control.adaptive or looped or circuit.floors.any())
        self._loop = short.run if simple else stepping.run
        self._heard, self._knots = zeros(0, 0), range(0)  # the noise that was last drawn
        self._volts = zeros(0, 0)  # room for the inputs
        self._fresh = True
        self._forget()

    @property
    def name(self) -> str:
        return "adaptive" if self._control.adaptive else "fixed-step"

    @property
    def now(self) -> int:
        return int(self._memory.clock[at.NOW])

    @property
    def steps(self) -> int:
        return int(self._memory.clock[at.STEPS])

    @property
    def _state(self) -> NDArray[np.float32]:
        return _present(self._memory)

    @property
    def _runs(self) -> tuple[Memory, ...]:
        return self._memories[: 1 + self._control.twinned]

    def run(
        self, inputs: Waveform, stops: Ticks, rows: Ticks, neurons: NDArray[np.int64], out: Floats
    ) -> Floats | None:
        channels, clock = self._circuit.channels, self._memory.clock
        if len(self._volts) < len(inputs.times):
            self._volts = zeros(len(inputs.times), -(-channels // LANES))
        volts = self._volts[: len(inputs.times)]
        volts.reshape(len(volts), -1)[:, :channels] = inputs.values
        drive = Drive(np.array(inputs.times), volts, *self._noise_until(int(stops[-1])))
        errors = np.zeros(len(stops))
        samples = Samples(stops, rows, self._places[neurons], out, errors)

        first = inputs.values[0] if inputs.times[0] == self.now else inputs.at(np.array([self.now]))
        held = self._state[: volts.shape[1], at.VALUE].ravel()[:channels]
        if channels and np.abs(first - held).max() > _JUMP:
            if clock[at.PENDING]:
                clock[at.PENDING] *= -1
                now, nowhere = np.array([self.now]), np.array([-1])
                self._advance(drive, samples._replace(stops=now, rows=nowhere))
            self._forget()
        while len(samples.stops):
            self._advance(drive, samples)
            done = stops.searchsorted(self.now, "right")
            samples = samples._replace(stops=stops[done:], rows=rows[done:], errors=errors[done:])
        return errors if self._control.adaptive else None

    def _noise_until(self, stop: int) -> tuple[NDArray[np.float32], int, int]:
        """The last three fields of a `Drive`."""
        if not self._noise:
            return self._heard, 0, 0
        knots = self._noise.knots(self.now - int(self._memory.clock[at.PENDING]), stop)
        if knots != self._knots:
            if len(self._heard) < len(knots):
                self._heard = zeros(len(knots), int(self._programs[0].shares[-1, -1]))
            table, self._knots = self._heard[: len(knots)].reshape(len(knots), -1), knots
            self._noise.fill(knots.start, self._slots[: self._circuit.neurons], table)
        return self._heard, knots.start * self._noise.period, self._noise.period

    def tighten(self, failures: int) -> bool:
        account, control = self._memory.account, self._control
        care = account[at.CARE] * STRICTEST ** (failures / 2)
        account[at.CARE] = max(care, STRICTEST)
        spare = account[at.CARRIED] < control.tolerance / 2
        return bool(control.twinned and spare and care > STRICTEST / 2)

    def _advance(self, drive: Drive, samples: Samples) -> None:
        """Run the time loop for a fraction of a second. Where it pauses changes no result."""
        shared = self._programs, self._memories, self._control, drive
        fresh, self._fresh = self._fresh, False
        if self._threads == 1:
            self._loop(*shared, samples, fresh, new_barrier(1), 0)
            return
        # Compile before the threads start, so that none waits at the barrier meanwhile.
        self._loop(*shared, samples._replace(stops=samples.stops[:0]), fresh, new_barrier(1), 0)
        barrier = new_barrier(self._threads)
        with ThreadPoolExecutor(self._threads) as pool:
            for thread in range(self._threads):
                pool.submit(self._loop, *shared, samples, False, barrier, thread)

    def values(self) -> Floats:
        return np.array(self._state.ravel()[self._places], np.float64)

    def take_clipped(self) -> NDArray[np.bool_]:
        clipped = self._circuit.clipping(self._memory.highest.ravel()[self._slots].astype(float))
        self._memory.highest[:] = 0
        return clipped

    def save(self) -> State:
        if self._fresh:
            return State(self.now, self.values())
        history = np.stack([_present(each)[self._row, :, self._lane] for each in self._runs])
        pace = np.stack([each.clock[_PACE] for each in self._runs])
        return State(self.now, self.values(), history, pace, self._memory.account.copy())

    def load(self, state: State) -> None:
        for each in self._runs:
            each.state[:], each.account[:], each.account[at.CARE] = 0, 0, 1
            each.clock[[at.NOW, at.STOPPED]], each.clock[at.PENDING] = state.now, 0
        self._forget()
        if state.history is None or state.pace is None or state.account is None:
            for each in self._runs:
                _present(each).ravel()[self._places] = state.values
            return
        for each, history, pace in zip(self._runs, state.history, state.pace, strict=False):
            _present(each)[self._row, :, self._lane], each.clock[_PACE] = history, pace
        self._memory.account[:], self._fresh = state.account, False

    def _forget(self) -> None:
        """Start the next run without slopes, and with a step that is short for any neuron."""
        self._fresh, watch = True, self._memory.account[at.WATCH :]
        if Watch(*watch).phase == RESTING:
            _present(self._memories[1])[:] = self._state
        watch[:] = Watch(self.now * TICK, 0, 0, 0, 0)
        brief = max(int(to_ticks(self._control.neuron_tau / 100)), NANOSECOND)
        longest = self._control.longest
        first = min(brief, longest) if self._control.adaptive else longest
        for each in self._runs:
            each.clock[at.NOW], each.clock[[at.WANTED, at.LAST, at.PREPARED]] = self.now, first


def _new_memory(program: Program, channels: int, looped: bool) -> Memory:
    rows, inputs = len(program.rows), -(-channels // LANES)
    return Memory(
        state=zeros(2, rows, _FIELDS),
        signals=zeros(3 * rows),
        kinks=zeros(inputs),
        sags=zeros(inputs),
        stages=zeros(rows if looped else 0, STAGES),
        highest=zeros(rows),
        errors=zeros(program.shares.shape[1] - 1),
        clock=np.zeros(at.SIDE + 1, dtype=np.int64),
        account=np.r_[np.zeros(at.CARE), 1.0, np.zeros(len(Watch._fields))],
    )


def _present(memory: Memory) -> NDArray[np.float32]:
    return memory.state[int(memory.clock[at.SIDE])]  # type: ignore[no-any-return]
