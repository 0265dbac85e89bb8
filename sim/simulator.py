"""The simulator: one configured set of chips, and its state as time goes on."""

import pkgutil
import time
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from neurotile._checks.arrays import Floats, Ints
from neurotile._checks.scalars import finite, one_of, whole
from neurotile._display.progress import Progress, Report, reporting
from neurotile.errors import ParameterError
from neurotile.machine.configuration import Configuration, require_configuration
from neurotile.sim.accuracy import first_lost, warn_of_loss
from neurotile.sim.circuit import Circuit
from neurotile.sim.clipping import by_population
from neurotile.sim.clock import LONGEST, to_ticks
from neurotile.sim.conversion import Conversion
from neurotile.sim.device import Converters, Device, Noise
from neurotile.sim.device.device import as_device
from neurotile.sim.device.noise import NoiseStream
from neurotile.sim.engine import ENGINES, Engine, Options, State, hold
from neurotile.sim.extract import extract
from neurotile.sim.parts import realise
from neurotile.sim.probes import Probes, Record, Timetable, check_memory
from neurotile.sim.pulses import warn_of_skipped_pulse
from neurotile.sim.snapshot import Snapshot, chips_digest, state_of
from neurotile.sim.states import carried_over, initial_values
from neurotile.sim.stimulus import Inputs, Stimulus, as_vector
from neurotile.sim.trace import Trace

_CHUNK_SECONDS = 0.2  # of work between chances to report progress or be interrupted
_CHUNK_VALUES = 1 << 20  # of samples, inputs or noise held at a time


class _Chunk(NamedTuple):
    first: int  # the number of its first sample
    table: Floats
    error: Floats | None  # at its samples
    lost: float | None  # s: the first stop at which the error is past the tolerance


class Simulator:
    """Runs a configuration, and can go on from where it stopped.

    Parameters
    ----------
    config
        The result of `compile`, or of `Configuration.load`.
    device, seed
        The flaws of the simulated chips (none by default), and the number that names one set of
        them.
    noise_seed
        Gives the same chips other noise. By default it is `seed`.
    step
        Seconds. It forces steps of that length, or caps them if it is longer than a neuron's time
        constant.
    tolerance
        Volts. Without `step`, a run stays within this error, or warns from when it may not.
    solver
        `"auto"` is the compiled solver, and `"reference"` is SciPy's integrator, which is slow.
    initial
        Volts at which some populations, and the filters that they drive, start. By name.
    threads
        All cores by default for a large machine. It never changes a result.
    """

    def __init__(
        self,
        config: Configuration,
        *,
        device: Device | None = None,
        seed: int = 0,
        noise_seed: int | None = None,
        step: float | None = None,
        tolerance: float = 4e-3,
        solver: str = "auto",
        initial: Mapping[Any, ArrayLike] | None = None,
        threads: int | None = None,
    ) -> None:
        machine = require_configuration(config).machine
        self._solver = one_of("solver", solver, ENGINES)
        self._options = Options(
            step=None if step is None else finite("step (s)", step, 1e-9, LONGEST),
            tolerance=finite("tolerance (V)", tolerance, 1e-5, 1),
            threads=None if threads is None else whole("threads", threads, 1, 256),
        )
        self._device, self._seed = as_device(device), whole("seed", seed)
        self._noise_seed = whole("noise_seed", seed if noise_seed is None else noise_seed)
        noise = self._device.get(Noise)
        self._noise = NoiseStream(noise, machine.neurons, self._noise_seeds()) if noise else None
        self._kind = pkgutil.resolve_name(ENGINES[solver])
        self._kind.support.warn(machine, self._device, stacklevel=2)
        self._build(config)
        if initial is not None:
            self._engine.load(State(0, initial_values(config, self._circuit, initial)))

    def _noise_seeds(self) -> Sequence[int]:
        return [self._noise_seed]

    def _extract(self, config: Configuration) -> Circuit:
        return extract(realise(config, self._device, self._seed))

    def _build(self, config: Configuration) -> None:
        circuit = self._extract(config)
        self._engine: Engine = self._kind(circuit, self._noise, self._options)
        self._config, self._circuit, self._warned = config, circuit, False
        converters = self._device.get(Converters)
        self._conversion = Conversion(config, converters) if converters else None
        self._populations = {
            name: np.array(neurons, dtype=np.int64)
            for name, neurons in config.symbols.populations.items()
        }

    @property
    def configuration(self) -> Configuration:
        """What the chips are set to."""
        return self._config

    @property
    def time(self) -> float:
        """Seconds simulated so far."""
        return self._engine.now / 1e12

    @property
    def outputs(self) -> Floats:
        """The true voltage of every neuron, by its number on the machine."""
        return self._engine.values()[: self._circuit.neurons]

    def run(
        self,
        inputs: Inputs | None,
        duration: float,
        sample: float = 1e-3,
        *,
        record: Record = None,
        progress: Progress = None,
    ) -> Trace:
        """Go on from the present `time`, and return the trace.

        Parameters
        ----------
        inputs
            As for `simulate`, in volts. Their times count from 0, not from the start of this run.
        duration, sample
            Seconds: how long to run, and the interval between samples.
        record, progress
            As for `simulate`: the names or indices to keep, and how to report the share done.
        """
        stimulus, probes, times = self._plan(inputs, duration, sample, record)
        steps = self._engine.steps
        return self._trace(
            probes, times, self._whole(stimulus, probes.neurons, times, progress), steps
        )

    def _whole(
        self, stimulus: Stimulus, neurons: Ints, times: Timetable, progress: Progress
    ) -> _Chunk:
        """A whole run. It starts again with more care, for as long as that may mend its error."""
        check_memory(times.samples, len(neurons))
        table, self._warned = np.empty((times.samples, len(neurons))), False
        start, chunks = self._engine.save() if stimulus.repeatable else None, list[_Chunk]()
        with reporting("simulating", progress) as report:
            attempt = partial(self._chunks, stimulus, neurons, times, _rising(report), table)
            pieces, tries = attempt(), 1
            while chunk := next(pieces, None):
                chunks.append(chunk)
                if start and chunk.lost is not None:
                    if self._go_back(start, tries):
                        pieces, chunks, tries = attempt(), [], tries + 1
                    else:
                        start = None
        for chunk in chunks:
            self._warn(chunk.lost)
        errors = [chunk.error for chunk in chunks if chunk.error is not None]
        return _Chunk(0, table, np.concatenate(errors) if errors else None, None)

    def _go_back(self, start: State, failures: int) -> bool:
        """Return to `start` with more care, unless that cannot help."""
        reached = self._engine.save()
        self._engine.load(start)
        if not (helps := self._engine.tighten(failures)):
            self._engine.load(reached)
        return helps

    def _warn(self, lost: float | None) -> None:
        """Tell the user, once, of the time from which the error may be too large."""
        if lost is not None and not self._warned:
            self._warned = True
            warn_of_loss(lost, self._options.tolerance)

    def stream(
        self,
        inputs: Inputs | None,
        duration: float,
        sample: float = 1e-3,
        *,
        record: Record = None,
        progress: Progress = None,
    ) -> Iterator[Trace]:
        """As `run`, but yield the trace in consecutive pieces, so that memory stays constant.

        Parameters
        ----------
        inputs, duration, sample, record, progress
            As for `run`, in volts and seconds.
        """
        stimulus, probes, times = self._plan(inputs, duration, sample, record)
        steps, self._warned = self._engine.steps, False
        with reporting("simulating", progress) as report:
            for chunk in self._chunks(stimulus, probes.neurons, times, report, None):
                self._warn(chunk.lost)
                if len(chunk.table):
                    yield self._trace(probes, times, chunk, steps)
                    steps = self._engine.steps

    def advance(self, volts: ArrayLike, duration: float) -> None:
        """Go on with constant inputs, and record nothing. The inputs bypass the DAC.

        Parameters
        ----------
        volts
            The volts of every element of every input, in the order of their declaration.
        duration
            Seconds.
        """
        held = as_vector("the channels' voltage", volts, self._circuit.channels)
        end = self._engine.now + int(
            to_ticks(finite("duration (s)", duration, 0, LONGEST - self.time))
        )
        while (now := self._engine.now) < end:
            stop = min(end, now + round(self._longest_chunk(0) * 1e12))
            errors = hold(self._engine, held, stop)
            self._warn(first_lost(now, np.array([stop]), errors, self._options.tolerance))

    def reconfigure(self, config: Configuration) -> None:
        """Load other bits now. Neurons keep their voltages, as do filters that stay in use.

        Parameters
        ----------
        config
            A configuration for the same machine.
        """
        if require_configuration(config).machine != self._config.machine:
            raise ParameterError(
                f"this simulator is of {self._config.machine!r}, not {config.machine!r}; "
                "compile for the same machine"
            )
        old, now, before = self._circuit, self._engine.now, self._engine.values()
        self._build(config)
        self._engine.load(State(now, carried_over(old, before, self._circuit)))

    def discharge(self) -> None:
        """Bring every neuron and filter to 0 V. Time, and with it the noise, goes on."""
        self._engine.load(State(self._engine.now, np.zeros(self._circuit.units)))
        self._warned = False

    def snapshot(self) -> Snapshot:
        """The present state, from which `restore` goes on exactly as this simulator would."""
        return Snapshot(self._engine.save(), *self._identity())

    def restore(self, snapshot: Snapshot) -> None:
        """Return to an earlier state.

        Parameters
        ----------
        snapshot
            From a simulator of the same configuration, device and seeds.
        """
        self._engine.load(state_of(snapshot, *self._identity(), self._circuit))

    def _identity(self) -> tuple[str, str]:
        chips = chips_digest(self._config, self._device, self._seed, self._noise_seed)
        return chips, repr((self._solver, self._options.step, self._options.tolerance))

    def _plan(
        self, inputs: Inputs | None, duration: float, sample: float, record: Record
    ) -> tuple[Stimulus, Probes, Timetable]:
        stimulus = Stimulus(self._config.symbols.inputs, inputs, self._options.tolerance)
        probes = Probes(self._populations, record)
        return stimulus, probes, Timetable(self._engine.now, duration, sample)

    def _longest_chunk(self, density: float) -> float:
        """Seconds for which the noise, and inputs of `density` knots a second, fit in a chunk."""
        rate = self._circuit.channels * density
        if self._noise:
            rate += self._circuit.neurons * 1e12 / self._noise.period
        return _CHUNK_VALUES / max(rate, 1.0)

    def _chunks(
        self,
        stimulus: Stimulus,
        neurons: Ints,
        times: Timetable,
        report: Report,
        whole_run: Floats | None,
    ) -> Iterator[_Chunk]:
        """Run in pieces."""
        engine, width = self._engine, len(neurons)
        longest = self._longest_chunk(stimulus.density)
        most = max(int(min(longest / times.spacing, _CHUNK_VALUES / (width + 1))), 1)
        size = min(max(_CHUNK_VALUES // 64 // self._circuit.units, 1), most)
        advance = partial(self._conversion.run, engine) if self._conversion else engine.run
        done = sampled = 0
        step, tolerance, _ = self._options
        fixed = step if engine.name == "fixed-step" else None
        engine.take_clipped()
        while done < times.count:
            started, now = time.perf_counter(), engine.now
            stops, rows = times.stops(done, done + size)
            count = int((rows >= 0).sum())
            out = np.empty((count, width)) if whole_run is None else whole_run[sampled:][:count]
            inputs = stimulus.table(now, int(stops[-1]))
            edges, symbols = np.r_[now, stops], self._config.symbols
            if fixed and warn_of_skipped_pulse(symbols, inputs, edges, fixed, tolerance):
                fixed = None  # once is enough
            errors = advance(inputs, stops, rows - sampled, neurons, out)
            del inputs  # before the next are made
            done += len(stops)
            spent = time.perf_counter() - started
            size = min(max(int(size * min(_CHUNK_SECONDS / (spent + 1e-9), 8)), 1), most)
            report(done / times.count)
            at_samples = None
            if errors is not None:  # only the samples and the end are seen
                errors[(rows < 0) & (stops < times.end)] = 0
                at_samples = errors[rows >= 0]
            yield _Chunk(sampled, out, at_samples, first_lost(now, stops, errors, tolerance))
            sampled += count

    def _trace(self, probes: Probes, times: Timetable, chunk: _Chunk, steps_before: int) -> Trace:
        return Trace(
            times.times(chunk.first, chunk.first + len(chunk.table)),
            probes.split(chunk.table),
            solver=self._engine.name,
            steps=self._engine.steps - steps_before,
            clipped=by_population(self._config, self._engine.take_clipped()),
            elements=probes.elements,
            error=chunk.error,
        )


def _rising(report: Report) -> Report:
    """A report that stands still while a run is tried again."""
    furthest = 0.0

    def rising(done: float) -> None:
        nonlocal furthest
        report(furthest := max(furthest, done))

    return rising
