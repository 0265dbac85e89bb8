"""A program: equations as bits, which run and tune in the equations' own units."""

import warnings
from collections.abc import Iterator, Mapping
from functools import cached_property
from operator import itemgetter

import numpy as np

from neurotile._checks.arrays import Floats
from neurotile._checks.scalars import instance, positive, whole
from neurotile._display.words import count, some
from neurotile.errors import AccuracyWarning, ClippingWarning, NeurotileWarning, ParameterError
from neurotile.frontends.equations import running
from neurotile.frontends.equations.design import HOLD
from neurotile.frontends.equations.lowering import FILL, Form
from neurotile.frontends.equations.parser import TIME
from neurotile.frontends.equations.reference import solve_with
from neurotile.frontends.equations.routing import Routes
from neurotile.frontends.equations.running import Chips, Readings
from neurotile.frontends.equations.system import members
from neurotile.frontends.equations.tuning import tune
from neurotile.host import Driver, connect
from neurotile.library.analog.codes import Codes
from neurotile.library.layers.scaling import Scaling
from neurotile.machine import Configuration
from neurotile.network import Macro
from neurotile.sim import Device, Trace
from neurotile.sim.probes import check_memory
from neurotile.sim.stimulus import Inputs, Waveform

_SAMPLES = 1000  # of a run, by default
_MOST_LOOKS = 20_000  # at the ranges, if those are more than the samples
_LONGEST = 3e6  # of the fastest variable's crossings, in a run
_LENIENCE = 1.1  # times its range, that an input may take
_TUNED = 3  # times the tolerance: a larger error after tuning warns


class Program:
    """Equations or a filter on the machine. `import_ode` and `import_lti` make one.

    Print it to see what it takes, its scales, and the error that was measured.
    """

    def __init__(
        self,
        routes: Routes,
        codes: Codes,
        errors: Mapping[str, float],
        tolerance: float,
        chips: str = "ideal chips",
        /,
    ) -> None:
        self._routes, self._design = routes, routes.design
        self._system = routes.design.survey.system
        self._codes, self._errors, self._tolerance, self._chips = codes, errors, tolerance, chips

    @cached_property
    def configuration(self) -> Configuration:
        """The routed bits. After a discharge they start from the initial values by themselves."""
        return self._routes.configuration(self._codes.words)

    @property
    def network(self) -> Macro:
        """A macro for ideal chips, with a port for each input and output, and only exact codes."""
        return self._design.patch.network(without=[HOLD])

    @property
    def scales(self) -> dict[str, Scaling]:
        """For each port, `volts = gain * value + offset`."""
        forms, found = self._design.inputs | self._design.outputs, {}
        for port, names in members(forms).items():
            zero, one = np.array([running.to_volts(forms[k], np.r_[0.0, 1]) for k in names]).T
            found[port] = Scaling(gain=one - zero, offset=zero)
        return found

    @property
    def speed(self) -> float:
        """The units of the equations' time that pass in a second on the machine."""
        return self._design.speed

    @property
    def error(self) -> float:
        """The worst RMS error of an output against SciPy, as a share of its range.

        It was measured on ideal chips, or, after `tune`, on the chips that were tuned.
        """
        return max(self._errors.values())

    @property
    def horizon(self) -> float:
        """The time for which a chaotic solution can be followed. For any other it is infinite."""
        probes = self._design.survey.probes
        return min((each.horizon for each in probes if each.sensitive), default=np.inf)

    def solve(
        self,
        inputs: Inputs | None = None,
        duration: float | None = None,
        sample: float | None = None,
        *,
        device: Device | None = None,
        seed: int = 0,
        driver: Driver | None = None,
    ) -> Trace:
        """Run the equations on the machine, from their initial values.

        Parameters
        ----------
        inputs
            For each input, by name and in its own units: a constant, a function of time, or a pair
            `(times, values)`.
        duration
            In the equations' own unit of time: by default, the duration given at import.
        sample
            The time between samples, in the same unit: by default, a thousandth of the duration.
        device, seed
            The simulated chips: ideal by default.
        driver
            A machine on any back end, in place of simulated chips. The results are its ADC's
            readings.

        Returns
        -------
        Trace
            The times `t`, and each variable and output. A port of one element has one axis.

        Warns
        -----
        ClippingWarning
            If an input or a signal leaves the range for which it was scaled.
        AccuracyWarning
            If the run goes on past the time for which the solution can be followed.
        """
        chips, design = self._chips_of(device, seed, driver), self._design
        t, sample, waves, grid = self._plan(inputs, duration, sample)
        looks = int(np.clip(sample * design.survey.fastest.rate, 1, max(_MOST_LOOKS // len(t), 1)))
        samples = (len(t) - 1) * looks + 1
        check_memory(samples, len(design.watches))
        volts = running.stimulus(design, waves, grid)
        read = running.play(design, self._for(driver), volts, samples, sample / looks, chips)
        if strays := sorted(self._strays(volts, read, sample / looks, t[-1]), key=itemgetter(0)):
            flaws = "tune it for these chips, or " * bool(driver or (device and device.effects))
            warnings.warn(
                f"{strays[0][1]} left its range at t = {strays[0][0]:.4g}, so the result is wrong "
                f"from then on; {flaws}import it with a longer duration or wider ranges",
                ClippingWarning,
                stacklevel=2,
            )
        elif (lost := self._lost(read.drift, sample / looks)) < t[-1]:
            warnings.warn(
                f"from about t = {lost:.3g} on, the solution magnifies the least error, as chaos "
                "does, so only the kind of motion can be trusted; shorten the run if more matters",
                AccuracyWarning,
                stacklevel=2,
            )
        return self._trace(t, [read.of(form)[::looks] for form in design.outputs.values()])

    def reference(
        self,
        inputs: Inputs | None = None,
        duration: float | None = None,
        sample: float | None = None,
    ) -> Trace:
        """Solve the same run with SciPy, to compare with `solve`.

        Parameters
        ----------
        inputs
            For each input, by name and in its own units: a constant, a function of time, or a pair
            `(times, values)`.
        duration
            In the equations' own unit of time: by default, the duration given at import.
        sample
            The time between samples, in the same unit: by default, a thousandth of the duration.
        """
        t, _, waves, _ = self._plan(inputs, duration, sample)
        sizes = self._design.survey.high - self._design.survey.low
        return self._trace(t, list(solve_with(self._system, list(waves.values()), t, sizes)))

    def tune(
        self, driver: Driver | None = None, *, device: Device | None = None, seed: int = 0
    ) -> "Program":
        """Return a new program for one set of flawed chips, from ADC readings alone.

        Parameters
        ----------
        driver
            The connection to the chips. If its machine is another, the program is routed again.
            It is left with the tuned configuration.
        device, seed
            Without a driver, the simulated chips to connect to.
        """
        self._chips_of(device, seed, driver)
        if driver is None:
            with connect(self._routes.machine, device=device, seed=seed) as opened:
                return self.tune(opened)
        codes = tune(routes := self._routes.on(driver.machine), driver)
        errors, _ = running.judge(self._design, routes.configuration(codes.words), Chips(driver))
        tuned = Program(routes, codes, errors, self._tolerance, "the tuned chips")
        driver.configure(tuned.configuration)
        if tuned.error > max(_TUNED * self._tolerance, 2 * self.error):
            warnings.warn(
                f"after tuning, {max(errors, key=errors.__getitem__)} is still off by "
                f"{tuned.error:.1%} of its range; if the chips have broken parts or a large "
                "mismatch, import it with their calibration first",
                NeurotileWarning,
                stacklevel=2,
            )
        return tuned

    def _chips_of(self, device: Device | None, seed: int, driver: Driver | None) -> Chips:
        if instance("driver", driver, Driver | None) and (device or seed):
            raise ParameterError("a driver has its own chips; leave out device and seed")
        return Chips(driver, device, whole("seed", seed))

    def _for(self, driver: Driver | None) -> Configuration:
        if driver is None or driver.machine == self._routes.machine:
            return self.configuration
        if self._codes.settled:
            raise ParameterError(
                f"this program was tuned on {self._routes.machine!r}, but the driver has "
                f"{driver.machine!r}; tune it through this driver"
            )
        return self._routes.on(driver.machine).configuration(self._codes.words)

    def _plan(
        self, inputs: Inputs | None, duration: float | None, sample: float | None
    ) -> tuple[Floats, float, dict[str, Waveform], Floats]:
        """The times of the samples, their spacing, the inputs, and the grid for functions."""
        duration = self._system.duration if duration is None else positive("duration", duration)
        sample = duration / _SAMPLES if sample is None else positive("sample", sample)
        if duration * (pace := self._design.survey.fastest.rate) > _LONGEST:
            raise ParameterError(
                f"a duration of {duration:g} is too long; stay under {_LONGEST / pace:.3g}"
            )
        if sample > duration:
            raise ParameterError(
                f"sample is {sample:g}; keep it within the duration of {duration:g}"
            )
        check_memory(samples := int(duration / sample + 1e-6) + 1, len(self._design.watches))
        grid = running.input_grid(self._design, duration, sample)
        t: Floats = np.arange(samples, dtype=np.float64) * sample
        return t, sample, running.waveforms(self._system, inputs, grid), grid

    def _trace(self, t: Floats, outputs: list[Floats]) -> Trace:
        named = dict(zip(self._design.outputs, outputs, strict=True))
        ports = {port: [named[k] for k in names] for port, names in members(named).items()}
        return Trace(t, {k: np.column_stack(v) if v[1:] else v[0] for k, v in ports.items()})

    def _strays(
        self, volts: Mapping[str, Waveform], read: Readings, step: float, end: float
    ) -> Iterator[tuple[float, str]]:
        """When each signal that leaves its range first does so, and the words for it."""
        design, top = self._design, self._design.patch.top
        labels = members(design.inputs) | {TIME: [str(each) for each, _ in design.forcing]}
        for port, (seconds, values) in volts.items():
            t = seconds * self.speed
            played = values[: np.searchsorted(t, end) + 1]
            for row, column in np.argwhere(np.abs(played / top - 0.5) > _LENIENCE * FILL / 2)[:1]:
                yield float(np.clip(t[row], 0, end)), f"the input {labels[port][column]}"
        for signal, low, high, what in design.watches:
            for row in np.flatnonzero((read.volts[signal] < low) | (read.volts[signal] > high))[:1]:
                yield row * step, what

    def _lost(self, drift: Floats, step: float) -> float:
        """The time from which a run cannot be trusted to follow the solution."""
        past = np.flatnonzero(drift > 2 * self._tolerance * FILL * self._design.patch.top)
        steady = [each for each in self._design.survey.probes if each.sensitive and each.steady]
        return float(min([*past[:1] * step, *(each.horizon for each in steady)], default=np.inf))

    def __str__(self) -> str:
        design, machine = self._design, self._routes.machine
        forms: dict[str, Form] = design.inputs | design.outputs
        integrators = count(len(design.holds), "integrator")
        width = max(map(len, ["port", *forms]))
        lines = [
            f"{count(design.neurons, 'neuron')} and {integrators} on {machine!r}",
            f"a second on the machine is {self.speed:g} in the equations' time",
            f"{'port':{width}}  {'from':>10}  {'to':>10}  {'RMS error':>9}",
        ]
        for name, form in forms.items():
            middle, half = design.middle(form), design.extent(form) / 2
            error = f"{self._errors[name]:.2%}" if name in self._errors else "input"
            low, high = (
                end if abs(end) > 1e-6 * half else 0 for end in (middle - half, middle + half)
            )
            lines.append(f"{name:{width}}  {low:10.4g}  {high:10.4g}  {error:>9}")
        ends = [each.horizon for each in design.survey.probes]
        lines.append(
            f"errors are shares of a range, on {self._chips}, against SciPy: the worst of "
            f"{count(len(ends), 'run')} up to t = {max(ends):.4g}"
        )
        if design.forcing:
            lines.append(
                f"the host plays {some(str(each) for each, _ in design.forcing)} on the input t"
            )
        if self.horizon < np.inf:
            lines.append(f"it magnifies the least error from t = {self.horizon:.3g}, as chaos does")
        return "\n".join(lines)

    def __repr__(self) -> str:
        ports = [some(members(each)) for each in (self._design.inputs, self._design.outputs)]
        return f"<Program: {ports[0] or 'no inputs'} to {ports[1]}, error {self.error:.2%}>"
