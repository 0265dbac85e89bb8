"""The host driver: one way to configure, stimulate and read a machine, whatever its back end."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from neurotile._checks.arrays import Floats, Ints
from neurotile._checks.scalars import finite, positive
from neurotile.errors import ConfigurationError, HostError, ParameterError
from neurotile.host.backend import Backend, Codes, Follower, Schedule
from neurotile.host.staircase import Encoder, staircase
from neurotile.machine import Configuration, Machine, Settings
from neurotile.machine.configuration import require_configuration
from neurotile.sim.clock import to_ticks
from neurotile.sim.conversion import warn_of_adc_range
from neurotile.sim.probes import Probes, Record, Timetable, check_memory
from neurotile.sim.stimulus import Inputs, Stimulus, Waveform, constant_rows
from neurotile.sim.trace import Trace


class Driver:
    """A connection to a machine. Get one from `connect`, and close it or use it in `with`.

    The machine runs only during `record`, `measure` and `wait`, and holds its state in between.
    Every voltage that comes back is an ADC reading, and one at the ADC's end stop warns.
    """

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._config: Configuration | None = None
        self._problem = "the machine has no configuration; call configure first"
        self._stimulus = Stimulus({}, None)
        self._encoder: Encoder  # from the first `configure`
        self._everything: _Scan  # likewise
        self._pending: tuple[int, Configuration] | None = None
        self._populations: dict[str, Ints] = {}
        self._now = 0  # ticks
        self._closed = False

    @property
    def machine(self) -> Machine:
        """The machine at the other end."""
        return self._backend.machine

    @property
    def configuration(self) -> Configuration:
        """What the driver last made live."""
        if self._config is None:
            raise HostError(self._problem)
        return self._config

    @property
    def time(self) -> float:
        """Seconds that the machine has run since `configure` or `discharge`."""
        return self._now / self._backend.rate

    @property
    def tick(self) -> float:
        """Seconds in the board's unit of time, to which every time is rounded."""
        return 1 / self._backend.rate

    def configure(self, config: Configuration) -> None:
        """Load a whole configuration. Time, inputs, neurons and filters all start from 0.

        Parameters
        ----------
        config
            A configuration that was compiled for this machine.
        """
        self._check_machine(require_configuration(config))
        with self._talking():
            self._backend.configure(config)
        self._config, self._pending, self._now = config, None, 0
        self._encoder = Encoder(config)
        self._populations = {k: np.array(v) for k, v in config.symbols.populations.items()}
        self._everything = _Scan(Probes(self._populations, None))
        self.stimulate(dict.fromkeys(config.symbols.inputs, 0.0))

    def update(self, change: Configuration | Settings, *, at: float | None = None) -> None:
        """Rewrite the chips that differ, and latch them at one instant.

        Neurons and filters keep their state.

        Parameters
        ----------
        change
            The new bits. The names and the pads must stay the same.
        at
            The machine's time at which they take effect, in seconds. By default that is now. Only
            one update can wait at a time.
        """
        old = self.configuration
        if isinstance(change, Settings):
            change = Configuration(change.machine, change.to_bits(), old.symbols)
        self._check_machine(require_configuration(change))
        if change.symbols is not old.symbols and change.symbols != old.symbols:
            raise ParameterError("an update must keep the names and the pads; use configure")
        if self._pending:
            raise ParameterError(
                f"an update is waiting for {self._pending[0] / self._backend.rate:g} s; "
                "run the machine until then first"
            )
        tick = self._now if at is None else round(finite("at", at) * self._backend.rate)
        if tick < self._now:
            raise ParameterError(f"at is {at:g} s, but the machine is at {self.time:g} s already")
        if tick > self._now:
            self._backend.check(change)  # now, not in the middle of a run
            self._pending = tick, change
            return
        with self._talking():
            self._backend.update(change)
        self._config = change

    def read_back(self) -> Configuration:
        """The live bits, as the chips report them."""
        with self._talking():
            bits = self._backend.read_back()
        if self._config is None:
            return Configuration(self.machine, bits)
        return Configuration(self.machine, bits, self._config.symbols)

    def stimulate(self, inputs: Inputs | None) -> None:
        """Choose the inputs for `record` and `wait`.

        Parameters
        ----------
        inputs
            The volts of each input, in the forms that `simulate` takes, with times on the machine's
            clock. A value beyond the DACs' range is clipped, with a warning.
        """
        self._stimulus = Stimulus(self.configuration.symbols.inputs, inputs)

    def record(
        self, duration: float, sample: float = 1e-3, *, record: Record = None, live: bool = False
    ) -> Trace:
        """Run the machine, and read it at regular times.

        Parameters
        ----------
        duration
            Seconds to run for.
        sample
            Seconds between scans. The first scan is at once.
        record
            The populations to read, by default all: a name, a list of names, or a mapping from
            names to the indices of some neurons, such as `{"h": [0, 2]}`.
        live
            Whether the machine keeps running during a scan, in place of being paused. Each neuron
            is then read `skew()` later than the trace says, and the run lasts until the last scan
            has ended.

        Returns
        -------
        Trace
            The ADC's readings in volts, from the machine's present `time` on.
        """
        rate, start = self._backend.rate, self._now
        duration, sample = finite("duration", duration, 0), self._span("sample", sample)
        count, scan = Timetable(0, duration, sample).samples, self._scan(record)
        check_memory(count, len(scan.neurons))
        times = np.arange(count) * sample
        scans = np.rint(times * rate).astype(np.int64)
        end = max(round(duration * rate), int(scans[-1]))
        if isinstance(self._backend, Follower) and not self._pending:
            knots, volts = self._stimulus.table(*to_ticks(np.array([start, start + end]) / rate))
            ahead = Waveform(knots / 1e12 - start / rate, volts)
            with self._talking():
                trace = self._backend.follow(ahead, duration, sample, record)
            self._now += end
            return Trace(start / rate + times, trace, elements=trace.elements)
        if live:
            length = int(self._backend.skew(scan.neurons).max(initial=0)) + 2
            if length > np.diff(scans).min(initial=length):
                raise ParameterError(
                    f"a live scan of these neurons takes {length / rate:g} s, but sample is "
                    f"{sample:g} s; raise it, or record fewer"
                )
            end = max(end, int(scans[-1]) + length)
        steps, codes = staircase(self._encoder, self._stimulus, rate, start, end, scans)
        readings = self._play(
            Schedule(end=end, steps=steps, codes=codes, scans=scans, probes=scan.neurons, live=live)
        )
        signals = self._volts(scan, readings, discharged=not start)
        return Trace(start / rate + times, signals, elements=scan.probes.elements)

    def wait(self, duration: float) -> None:
        """Run the machine with the chosen inputs, and read nothing.

        Parameters
        ----------
        duration
            Seconds to run for.
        """
        duration = finite("duration", duration, 0)
        self.record(duration, max(duration, self.tick), record=())

    def measure(
        self,
        inputs: Mapping[Any, ArrayLike],
        wait: float,
        *,
        record: Record = None,
        discharge: bool = False,
    ) -> dict[str, Floats]:
        """Apply each row of inputs in turn, wait, and read the neurons once.

        Parameters
        ----------
        inputs
            The volts of each input by name, shape `(rows, size)`.
        wait
            Seconds from applying a row until its reading.
        record
            The populations to read, by default all: a name, a list of names, or a mapping from
            names to the indices of some neurons, such as `{"h": [0, 2]}`.
        discharge
            Whether each row starts with neurons and filters at 0 V. Otherwise it finds them as the
            row before left them.

        Returns
        -------
        dict
            The readings of each population in volts, shape `(rows, size)`.
        """
        config, scan = self.configuration, self._scan(record)
        ticks = round(self._span("wait", wait) * self._backend.rate)
        codes = self._encoder.codes(constant_rows(config.symbols.inputs, inputs)[0])
        steps = np.arange(len(codes)) * ticks
        if not len(codes):
            return scan.by_name(np.empty((0, len(scan.neurons))))
        schedule = Schedule(
            end=len(codes) * ticks,
            steps=steps,
            codes=codes,
            scans=steps + ticks,
            probes=scan.neurons,
            discharges=steps if discharge else steps[:0],
        )
        return self._volts(scan, self._play(schedule))

    def discharge(self) -> None:
        """Bring every neuron and filter to 0 V, and the time to 0."""
        zero = np.zeros(1, np.int64)
        codes = np.zeros((1, self.configuration.symbols.channels), np.uint16)
        none = zero[:0]
        self._play(
            Schedule(end=0, steps=zero, codes=codes, scans=none, probes=none, discharges=zero)
        )
        self._now = 0

    def skew(self, record: Record = None) -> dict[str, Floats]:
        """Seconds from the start of a live scan of `record` until each neuron is read.

        Parameters
        ----------
        record
            The populations to scan, or the indices of some neurons, as for `record`.
        """
        scan = self._scan(record)
        return scan.by_name(self._backend.skew(scan.neurons) / self._backend.rate)

    def close(self) -> None:
        """End the connection. The `"rtl"` back end writes its waveforms now."""
        if not self._closed:
            self._closed, self._config = True, None
            self._problem = "the driver is closed; connect again"
            self._backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _play(self, schedule: Schedule) -> Codes:
        if self._pending and self._pending[0] <= self._now + schedule.end:
            schedule = replace(schedule, latch=(self._pending[0] - self._now, self._pending[1]))
        with self._talking():
            readings = self._backend.play(schedule)
        self._now += schedule.end
        if schedule.latch:
            self._config, self._pending = schedule.latch[1], None
        return readings

    def _volts(self, scan: "_Scan", codes: Codes, *, discharged: bool = False) -> dict[str, Floats]:
        """Readings by population. If the first found the machine `discharged`, it is truly 0 V."""
        volts = self.machine.adc.decode(codes)
        warn_of_adc_range(self.configuration, scan.neurons, volts[int(discharged) :])
        return scan.by_name(volts)

    @contextmanager
    def _talking(self) -> Iterator[None]:
        """After a failure midway, nothing is known about the machine."""
        if self._closed:
            raise HostError(self._problem)
        try:
            yield
        except (ParameterError, ConfigurationError):
            raise  # refused before anything was sent
        except BaseException:
            self._config = None
            self._problem = "an earlier call failed midway; call configure again"
            raise

    def _check_machine(self, config: Configuration) -> None:
        if config.machine != self.machine:
            raise ParameterError(
                f"the configuration is for {config.machine!r}, but this is {self.machine!r}; "
                "compile the network with machine=driver.machine"
            )

    def _span(self, name: str, seconds: float) -> float:
        if positive(name, seconds) * self._backend.rate < 1 - 1e-6:
            raise ParameterError(
                f"{name} is {seconds:g} s, less than the board's tick of "
                f"{self.tick:g} s; raise it, or use a board with a faster clock"
            )
        return float(seconds)

    def _scan(self, record: Record) -> "_Scan":
        if self._config is None:
            raise HostError(self._problem)
        return self._everything if record is None else _Scan(Probes(self._populations, record))


class _Scan:
    """The neurons that are recorded, in the order in which the multiplexer visits them."""

    def __init__(self, probes: Probes) -> None:
        self.probes = probes
        self.neurons, self._places = np.unique(probes.neurons, return_inverse=True)

    def by_name(self, values: Floats) -> dict[str, Floats]:
        """Values `[..., neuron of the scan]` as the user's populations."""
        return self.probes.split(values.take(self._places, axis=-1))
