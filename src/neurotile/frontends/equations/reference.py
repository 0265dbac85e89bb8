"""Solves a system with SciPy, for the ranges of its signals and as the measure of the machine."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.integrate import LSODA, odeint
from scipy.interpolate import CubicHermiteSpline
from scipy.signal import find_peaks

from neurotile._checks.arrays import Floats
from neurotile.errors import SimulationError
from neurotile.frontends.equations.system import System
from neurotile.sim.stimulus import Waveform

MOST_STEPS = 60_000
_FEWEST_STEPS = 200
_FAINT = 1e-3  # of a signal's range: a lower peak is no pulse
_BUSY = 0.1  # of its fastest change: a solver keeps track of a function that usually changes more
_TICKS = 1e8  # of a run: pulses within one tick are at the same time
_HUGE = 1e30  # times a variable's usual size
_STALL = 500, 1e-9  # a run has stalled if so many steps add only so much to its time
_SEEPAGE = 1e-100  # of a variable's size: it keeps a decay from the denormals, on which LSODA fails

Drive = Callable[[Any], Floats]
"""The inputs `[input, ...]` at a time, or at an array of times."""


@dataclass(frozen=True, eq=False)
class Run:
    """One solution, at the solver's steps."""

    system: System
    drive: Drive
    t: Floats
    state: Floats  # [variable, step]
    broken: bool  # whether it ends at a singularity, or blows up

    @cached_property
    def values(self) -> dict[str, Any]:
        """Every symbol at every step."""
        return self.system.values(self.t, self.state, self.drive(self.t))

    @cached_property
    def slopes(self) -> Floats:
        """The rates at every step. Where one jumps just then, it is that from before the jump."""
        return self.system.slopes(self.t * (1 - 1e-13), self.state, self.drive(self.t))

    def at(self, t: Floats) -> Floats:
        """The variables `[variable, time]` between the steps."""
        return np.asarray(CubicHermiteSpline(self.t, self.state, self.slopes, axis=1)(t))

    def outputs(self, t: Floats) -> Floats:
        """The outputs `[output, time]`."""
        values = self.system.values(t, self.at(t), self.drive(t))
        return np.array([each(values) + 0 * t for each in self.system.outputs.values()])


def _pulses(signals: Iterable[tuple[Floats, Floats]], step: float, end: float) -> Floats:
    """The middles of the peaks and dips before `end` that a solver's `step` could pass unseen."""
    found = [np.empty(0)]
    for t, values in signals:
        for sign in (1, -1):
            _, peaks = find_peaks(sign * values, prominence=_FAINT * np.ptp(values), width=0)
            rise, fall = (
                np.interp(peaks[key], range(len(t)), t) for key in ("left_ips", "right_ips")
            )
            found.append(((rise + fall) / 2)[fall - rise < 2 * step])
    times = np.unique(np.rint(np.concatenate(found) / end * _TICKS)) / _TICKS * end
    return np.asarray(times[(times > 0) & (times < end)])


def _forcing(system: System, end: float) -> Iterator[tuple[Floats, Floats]]:
    """The functions of time alone, and their changes: two terms that jump can make one pulse."""
    for t, values in system.forcing(end):
        changes = np.abs(np.diff(values))
        if np.median(changes) < _BUSY * changes.max():
            yield from ((t, values), (t[1:], changes))


def integrate(
    system: System,
    drive: Drive,
    sizes: Floats,
    *,
    initial: Floats | None = None,
    bounds: tuple[Floats, Floats] | None = None,
    precision: float = 1e-8,
) -> Run:
    """A run for the system's duration, unless it breaks down, leaves `bounds` or takes too long.

    Its errors are within about `precision` of each variable's value, or of its usual size.
    """
    faults: list[tuple[float, Floats]] = []

    def slopes(t: float, state: Floats) -> Floats:
        found = system.slopes(t, state, drive(t))
        if np.isfinite(found.sum()):
            return found + seepage
        faults.append((t, state.copy()))
        return np.zeros(len(state))

    start, end = system.initial if initial is None else initial, system.duration
    if not len(start):
        return Run(
            system, drive, np.linspace(0, end, _FEWEST_STEPS), np.empty((0, _FEWEST_STEPS)), False
        )
    seepage = _SEEPAGE * sizes / end
    low, high = bounds or (-np.inf, np.inf)
    least, most = np.maximum(low, -_HUGE * sizes), np.minimum(high, _HUGE * sizes)
    times, states, broken = [0.0], [start], False
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        atol, longest = precision * sizes / 10, end / _FEWEST_STEPS
        stops = iter([*_pulses(_forcing(system, end), longest, end), end])
        solve_to = partial(LSODA, slopes, rtol=precision, atol=atol, max_step=longest)
        solver = solve_to(0, start, next(stops))
        while times[-1] < end and not broken and len(times) <= MOST_STEPS:
            if solver.status == "finished":
                solver = solve_to(solver.t, solver.y, next(stops))
            solver.step()
            t, state = faults[0] if faults else (solver.t, solver.y)
            stalled = len(times) > _STALL[0] and t - times[-_STALL[0]] < _STALL[1] * t
            broken = bool(faults) or stalled or solver.status == "failed" or t <= times[-1]
            times.append(t)
            states.append(state)
            if ((state < least) | (state > most)).any():
                broken = bool((np.abs(state) > _HUGE * sizes).any())
                break
    return Run(system, drive, np.array(times), np.array(states).T, broken)


def solve_with(system: System, waves: list[Waveform], t: Floats, sizes: Floats) -> Floats:
    """The outputs `[output, time]` under a user's inputs, with no step longer than a sample."""

    def slopes(now: float, state: Floats) -> Floats:
        return (
            system.slopes(now, state, np.concatenate([(), *(wave(now) for wave in waves)]))
            + _SEEPAGE * sizes
        )

    state = np.empty((len(t), 0))
    if system.rates:
        inputs = ((when, column) for when, values in waves for column in values.T)
        stops = _pulses([*inputs, *_forcing(system, t[-1])], t[1], t[-1])
        times = np.union1d(t, stops)
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            options = {"rtol": 1e-8, "atol": 1e-9 * sizes, "hmax": t[1], "mxstep": MOST_STEPS}
            options["tcrit"] = np.r_[stops, 2 * t[-1]]
            state, notes = odeint(
                slopes, system.initial, times, tfirst=True, full_output=True, **options
            )
        lost = ~(notes["tcur"] >= times[1:] * (1 - 1e-9)) | ~np.isfinite(state[1:]).all(axis=1)
        if lost.any():
            raise SimulationError(
                f"SciPy cannot solve the equations past t = {times[lost.argmax()]:.4g}; shorten "
                "the run, or keep the inputs in their ranges"
            )
        state = state[np.searchsorted(times, t)]
    values = system.values(t, state.T, np.hstack([state[:, :0], *(each.at(t) for each in waves)]).T)
    return np.array([each(values) + 0 * t for each in system.outputs.values()])
