"""Lays a surveyed system out as a patch: its variables, its time scale, its inputs and outputs."""

from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from neurotile._checks.arrays import Floats
from neurotile.errors import CompileError
from neurotile.frontends.equations.expressions import Expression, Symbol
from neurotile.frontends.equations.lowering import FILL, Form, Lowering, Watch, mix
from neurotile.frontends.equations.survey import Survey
from neurotile.frontends.equations.system import System, equation_of, port_of
from neurotile.library.analog.patch import INNER, Patch
from neurotile.library.analog.sizing import TooFast
from neurotile.machine import Machine

HOLD = f"{INNER}.hold"
"""The input through which tuning sets each variable, or its drive."""
_USUAL, _FASTEST = 5e-4, 6e-3  # the fastest pace, times a neuron's time constant
_SLOW = 1.0  # each variable's peak pace should reach this, times the longest filter's time constant
_SLOWEST = 0.01  # and its slow pace must reach this
_BRISK = 20.0  # the pace that an input may have, times the duration
_LONGEST = 1e5  # s
_FILLS = FILL * np.array([1, 0.6, 0.35])  # of the volts, for variables that are too fast for more
_START = 12  # time constants that a neuron needs to leave 0 V; each in a row takes 3 more
_FEW = 12  # variables and inputs, of which any sum may then hear all
_RATE_MARGIN = 1.15


class Effort(NamedTuple):
    """How exact a design is to be."""

    accuracy: float  # the largest error of a function, as a share of its range
    finer: int  # fine neurons for each sum, beyond the usual
    trim: float = 1.0  # a factor on every rate


@dataclass(frozen=True, eq=False, kw_only=True)
class Design:
    """A patch, and what its signals mean."""

    survey: Survey
    patch: Patch
    speed: float  # units of the equations' time in a second
    inputs: dict[str, Form]
    forcing: list[tuple[Expression, Form]]
    outputs: dict[str, Form]
    watches: list[Watch]
    visited: Floats  # [point, channel]: the volts of the variables, then of the other channels
    holds: list[tuple[int, int]]  # the synapses from `HOLD` to each variable, and to its drive
    lead: float  # s: how long after a discharge the neurons have risen from 0 V

    @property
    def neurons(self) -> int:
        """How many it takes."""
        return sum(name not in self.patch.inputs for name in self.patch.names[1:])

    def middle(self, form: Form) -> float:
        """The middle of the range of a quantity that one signal holds."""
        return form.constant + sum(form.weights.values()) * self.patch.top / 2

    def extent(self, form: Form) -> float:
        """The width of that range."""
        return sum(form.weights.values()) * FILL * self.patch.top


def choose_speed(survey: Survey, machine: Machine) -> float:
    """A time scale at which the neurons' lag hardly counts, and the filters hardly leak."""
    fast, slow = survey.fastest, survey.slowest
    if not (fast.rate and slow.rate):
        return survey.system.duration
    lag, longest = machine.neuron.tau, machine.switch.tau_max
    most = min(_FASTEST / lag, 3 / machine.switch.tau_min)
    if (ratio := fast.rate / slow.rate) > (limit := most * longest / _SLOWEST):
        raise CompileError(
            f"the equations are too stiff for the filters: {fast} acts {ratio:,.0f} times as fast "
            f"as {slow.variable} moves, and the machine spans {limit:,.0f}; slow that term, or put "
            "the value at which it rests in place of its variable"
        )
    busiest = max(fast.rate, _BRISK / survey.system.duration, _forcing_pace(survey.system))
    usual = min(_USUAL / lag, most / 4) * fast.rate / busiest
    slopes = survey.system.slopes(survey.t, survey.state, survey.inputs)
    peaks = 2 * np.abs(slopes).max(axis=1) / (survey.high - survey.low)
    needed = _SLOW / longest * fast.rate / max(peaks.min(), slow.rate)
    return float(f"{np.clip(needed, usual, most) / fast.rate:.2g}")


def _forcing_pace(system: System) -> float:
    """The mean pace of the fastest function of time alone."""
    forcing = system.forcing(system.duration)
    travels = (np.abs(np.diff(values)).sum() / np.ptp(values) for _, values in forcing)
    return float(np.pi * max(travels, default=0) / system.duration)


def lay_out(survey: Survey, machine: Machine, speed: float, effort: Effort) -> Design:
    """A design for the cells of `machine`."""
    if (seconds := survey.system.duration / speed) > _LONGEST:
        fault, remedy = "the system is too slow for the filters", "give a higher speed"
        if survey.system.matrix is None and survey.fastest.rate * speed > 1:
            fault, remedy = f"{survey.fastest} is too fast for so long a duration", "slow that term"
        raise CompileError(
            f"{fault}: a run would take {seconds:.3g} s on the machine, and the limit is "
            f"{_LONGEST:,.0f} s; {remedy}, or shorten the duration"
        )
    for fill in _FILLS:
        lowering = Lowering(survey, Patch(machine, effort.finer), effort.accuracy)
        with suppress(TooFast):
            return _lay_out(survey, lowering, speed, fill, effort.trim)
    what, remedy = str(survey.fastest), "give a lower speed, or none"
    if (matrix := survey.system.matrix) is not None:
        pole = np.abs(np.linalg.eigvals(matrix[:, : len(matrix)])).max()
        what, slower = f"the pole at {pole / 2 / np.pi:.4g} Hz", 1.5 / machine.switch.tau_min / pole
        remedy = f"lower it, or run it in slow motion with speed={min(slower, speed / 2):.1g}"
    raise CompileError(f"{what} is too fast for filters of {machine.switch.tau_min:g} s; {remedy}")


def _lay_out(survey: Survey, lowering: Lowering, speed: float, fill: float, trim: float) -> Design:
    system, patch = survey.system, lowering.patch
    later = survey.state + lowering.moment * system.slopes(survey.t, survey.state, survey.inputs)
    states = {}
    for k, name in enumerate(system.rates):
        shown = system.outputs.get(name) == Symbol(name)
        states[name] = signal = patch.signal(name if shown else f"{INNER}.variables")
        scale = lowering.scale(survey.low[k], survey.high[k], fill)
        values = np.array([survey.state[k], later[k]])
        lowering.forms[Symbol(name)] = lowering.declare(signal, values, *scale, lag=0)
        lowering.watch(signal, name)
    inputs = {}
    for (name, span), values in zip(system.inputs.items(), survey.inputs, strict=True):
        inputs[name] = lowering.declare(
            patch.input(port_of(name)), values, *lowering.scale(*span), 0
        )
        lowering.forms[Symbol(name)] = inputs[name]
    for name, start in zip(system.rates, system.initial, strict=True):
        _integrate(lowering, survey, name, start, speed * trim)
    outputs = {name: _output(lowering, survey, name, speed) for name in system.outputs}

    channels = [k for name in patch.inputs for k, each in enumerate(patch.names) if each == name]
    visited = np.array([lowering.volts[k][0] for k in (*states.values(), *channels)]).T
    holds = []
    for each in patch.integrators:
        hold = patch.input(HOLD)
        state, drive = (patch.connect(hold, k.signal) for k in (each.state, each.drive[0]))
        holds.append((state, drive))
    return Design(
        survey=survey,
        patch=patch,
        speed=speed,
        inputs=inputs,
        forcing=lowering.forcing,
        outputs=outputs,
        watches=lowering.watches,
        visited=visited,
        holds=holds,
        lead=(_START + patch.depth + 3 * max(lowering.lags.values(), default=0))
        * patch.machine.neuron.tau,
    )


def _integrate(lowering: Lowering, survey: Survey, name: str, start: float, speed: float) -> None:
    lowering.where, variable = equation_of(name), lowering.form(Symbol(name))
    ((signal, unit),) = variable.weights.items()
    rate = mix([(lowering.form(survey.system.rates[name]), speed / unit)])
    low, high = lowering.range(rate) if rate.weights else (rate.constant, rate.constant)
    rate = _ahead(lowering, rate, 2, speed)
    volts, initial = lowering.volts[signal], (start - variable.constant) / unit
    span, rates = (volts.min(), volts.max()), (_RATE_MARGIN * low, _RATE_MARGIN * high)
    drive = lowering.patch.integrate(signal, initial, *rate, span, rates)
    lowering.watch(drive, f"the rate of {name}")


def _output(lowering: Lowering, survey: Survey, name: str, speed: float) -> Form:
    system, lowering.where = survey.system, f"the output {name}"
    form = lowering.form(system.outputs[name])
    if name in system.rates:
        return form
    wanted = lowering.range(form)
    gain, offset = lowering.scale(*system.ranges.get(name, wanted))
    volts = mix([(form, gain)], offset)
    # A filter's variables follow its inputs two neurons late, and so does its output but for this.
    volts = _ahead(lowering, volts, 1 if system.matrix is None else 3, speed)
    signal = lowering.patch.sum(*volts, name=port_of(name))
    lowering.watch(signal, name)
    return Form({signal: 1 / gain}, -offset / gain)


def _ahead(lowering: Lowering, form: Form, lags: int, speed: float) -> Form:
    """The sum of the same signals that best makes up for their own lags, and for `lags` more."""
    if not form.weights:
        return form
    step = lowering.patch.machine.neuron.tau * speed / lowering.moment
    missing = sum(
        weight * (lowering.lags[k] + lags) * step * np.diff(lowering.volts[k], axis=0)[0]
        for k, weight in form.weights.items()
    )
    sources = list(form.weights)
    direct = [k for k, lag in lowering.lags.items() if not lag]
    if len(direct) <= min(_FEW, lowering.patch.fan_in - 1 - len(sources)):
        sources += [k for k in direct if k not in sources]
    heard = np.array([lowering.volts[k][0] for k in sources])
    centres, mean = heard.mean(axis=1), np.mean(missing)
    heard = heard - centres[:, None]
    normal = heard @ heard.T + 1e-4 * heard.shape[1] * np.eye(len(heard))
    extra = np.linalg.solve(normal, heard @ (missing - mean))
    correction = Form(dict(zip(sources, extra.tolist(), strict=True)), mean - extra @ centres)
    return mix([(form, 1), (correction, 1)])
