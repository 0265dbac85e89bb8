"""Tries a system under typical inputs, to find the ranges and the speeds of its signals."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from neurotile._checks.arrays import Floats, Mask
from neurotile.errors import CompileError
from neurotile.frontends.equations.expressions import Symbol, as_sum
from neurotile.frontends.equations.faults import breakdown, check_domains
from neurotile.frontends.equations.paces import Pace, fastest_pace, jacobians, slowest_pace
from neurotile.frontends.equations.parser import TIME
from neurotile.frontends.equations.reference import MOST_STEPS, Drive, Run, integrate
from neurotile.frontends.equations.system import System

_POINTS = 400  # of each run that are kept: so many by time, and as many by step
_WIDENING = 3.0, 12.0  # of a range, that a changing input may cause; the latter if all is linear
_GROWTH = 10.0  # of a range in each of the last two quarters of a run, which is blowing up
_ROAMING = 20_000  # steps, about, in which chaos may show its whole range
_NOTHING = 1e-70  # a smaller value is only what `integrate` adds to keep clear of the denormals
_NUDGE = 1e-5  # of its range, by which a twin run starts away from each variable
_SENSITIVE, _TRUSTED = 1000, 30  # how much the gap to the twin may grow


class Probe(NamedTuple):
    """A run on which the machine is judged, up to the time that any machine could follow it."""

    run: Run
    horizon: float
    sensitive: bool

    @property
    def steady(self) -> bool:
        """Whether its inputs are constant."""
        return not np.ptp(self.run.drive(self.run.t), axis=1).any()


@dataclass(frozen=True, eq=False)
class Survey:
    """What some runs showed. `t`, `state` and `inputs` are points that the system may visit."""

    system: System
    probes: list[Probe]
    t: Floats
    state: Floats  # [variable, point]
    inputs: Floats
    low: Floats  # of each variable
    high: Floats
    fastest: Pace
    slowest: Pace


def survey(system: System) -> Survey:
    """Run a system with its inputs at the ends of their ranges, and moving between them."""
    given = [system.ranges.get(name, (-np.inf, np.inf)) for name in system.rates]
    rng, limits = np.random.default_rng(0), np.reshape(given, (-1, 2)).T
    free = np.isinf(limits[0])
    with np.errstate(all="ignore"):
        steady = list(_steady_drives(system, rng))
        sizes = _sizes(system, steady, limits)
        runs = [_checked(integrate(system, each, sizes, bounds=(*limits,))) for each in steady]
        if system.inputs:
            low, high = _extent(np.hstack([run.state for run in runs]))
            room = (_WIDENING[_is_linear(system)] - 1) / 2 * (high - low)
            bounds = np.where(free, [low - room, high + room], limits)
            for shape in _moving_shapes(runs, high - low, rng):
                runs += _strongest(system, shape, sizes, bounds, free)
        t, state, inputs = _points(system, runs, limits, rng)
        low, high = np.where(free, _extent(state), limits)
        probes = [_probe(run, sizes, high - low, limits, rng) for run in runs]
        if further := [*_prolonged(probes, sizes, low, high, limits)]:
            t, state, inputs = _points(system, runs + further, limits, rng)
            low, high = np.where(free, _extent(state), limits)
        check_domains(system, system.values(t, state, inputs))
        fastest = fastest_pace(system, t, state, inputs, low, high)
        slowest = slowest_pace(runs, high - low) or fastest
    return Survey(system, probes, t, state, inputs, low, high, fastest, slowest)


def _drive(system: System, shape: Drive, strength: float = 1.0) -> Drive:
    """Inputs that follow a `shape` `[..., input]` between -1 and 1 across their ranges."""
    low, high = np.reshape(list(system.inputs.values()), (-1, 2)).T
    middle, half = (high + low) / 2, strength * (high - low) / 2
    return lambda t: (middle + half * shape(np.asarray(t)[..., None])).T


def _steady_drives(system: System, rng: np.random.Generator) -> Iterator[Drive]:
    count = len(system.inputs)
    levels = [np.ones(count), *[rng.permutation(np.resize([1.0, -1.0], count))] * (count > 1)]
    if count and system.matrix is None:  # a filter would only give 0, and the opposites
        levels = [np.zeros(count), *levels, *(-each for each in levels)]
    for level in levels:
        yield _drive(system, lambda t, level=level: level + 0 * t)  # type: ignore[misc]


def _moving_shapes(runs: list[Run], spans: Floats, rng: np.random.Generator) -> Iterator[Drive]:
    """Slow steps, a sine at the system's own frequency, and a mixture of sines."""
    system, run = runs[0].system, max(runs, key=lambda run: run.t[-1])
    t, slow = np.linspace(0, run.t[-1], 16), 3 * np.pi / system.duration
    slopes = jacobians(system, t, run.at(t), run.drive(t), 1e-4 * spans[:, None] + 0 * t)
    ringing = [
        max(found, key=lambda pole: pole.imag / abs(pole)).imag  # the least damped
        for poles in np.linalg.eigvals(slopes)
        if (found := [pole for pole in poles if pole.imag > abs(pole.real)])
    ]
    own = max(np.median(ringing or 0), 2 * slow)
    phases = rng.uniform(0, 2 * np.pi, (4, len(system.inputs)))
    mixed = np.geomspace(slow / 2, 1.7 * own, 4)[:, None]
    yield lambda t: np.tanh(8 * np.sin(slow * t + phases[0]))
    yield lambda t: np.sin(own * t + phases[1])
    yield lambda t: np.tanh(np.sin(mixed * t[..., None] + phases).sum(axis=-2) / 1.5)


def _strongest(
    system: System, shape: Drive, sizes: Floats, bounds: Floats, free: Mask
) -> Iterator[Run]:
    """The run under a shape, which is weakened while it would stretch the ranges too far."""
    for strength in (1, 0.5, 0.2):
        run = integrate(system, _drive(system, shape, strength), sizes, bounds=(*bounds,))
        inside = (bounds[0] <= run.state[:, -1]) & (run.state[:, -1] <= bounds[1])
        with suppress(CompileError):
            if inside[free].all():
                yield _checked(run)
                return


def _prolonged(
    probes: list[Probe], sizes: Floats, low: Floats, high: Floats, limits: Floats
) -> Iterator[Run]:
    """Longer runs of chaos. The machine will take another course, so it needs room for any."""
    bounds = np.maximum(2 * low - high, limits[0]), np.minimum(2 * high - low, limits[1])
    for run, _, sensitive in probes:
        if sensitive and (times := _ROAMING / len(probes) / len(run.t)) > 1:
            system = replace(run.system, duration=min(times, 8) * run.system.duration)
            longer = integrate(system, run.drive, sizes, bounds=bounds, precision=1e-6)
            if not longer.broken and longer.t[-1] == system.duration:
                yield longer


def _sizes(system: System, drives: list[Drive], limits: Floats) -> Floats:
    """How small an error counts in each variable, from rough runs."""
    start = np.abs(system.initial)
    pushes = np.nan_to_num(
        [system.slopes(0.0, system.initial, each(0.0)) for each in drives], posinf=0, neginf=0
    )
    guess = max(start.max(initial=0), 1e-3 * np.abs(pushes).max(initial=0) * system.duration) or 1.0
    seen = start
    for drive in drives[:2]:
        run = integrate(system, drive, 0 * start + 1e-3 * guess, bounds=(*limits,), precision=1e-5)
        if not run.broken:
            seen = np.maximum(seen, np.quantile(np.abs(run.state), 0.9, axis=1))
    seen = np.where(seen > _NOTHING, seen, guess)
    return np.asarray(np.where(start > 1e-9 * seen, start, seen))


def _checked(run: Run) -> Run:
    """Refuse a run that broke down, grows without bound or takes too long."""
    system, inputs = run.system, run.drive(run.t[-1])
    setting = "".join(f", with {k} = {v:g}" for k, v in zip(system.inputs, inputs, strict=True))
    if run.broken:
        raise breakdown(system, run.values, run.state, setting)
    if len(run.t) > MOST_STEPS:
        low, high = _extent(run.state)
        pace = fastest_pace(system, run.t, run.state, run.drive(run.t), low, high)
        raise CompileError(
            f"{pace} is too fast for a duration of {system.duration:g}: {MOST_STEPS:,} steps reach "
            f"only t = {run.t[-1]:.3g}; slow that term, or shorten the duration"
        )
    half, most, whole = (
        np.ptp(np.c_[run.state[:, run.t <= end], run.at(end)], axis=1)
        for end in run.t[-1] * np.array([0.5, 0.75, 1])
    )
    growing = (half > 0) & (most > _GROWTH * half) & (whole > _GROWTH * most)
    if (growing & (whole > _GROWTH**3 * np.abs(system.initial))).any() and not system.ranges:
        raise breakdown(system, run.values, run.state, setting)
    check_domains(system, run.values)
    return run


def _is_linear(system: System) -> bool:
    terms = (term for rate in system.rates.values() for term in as_sum(rate).parts)
    return all(isinstance(term, Symbol) or term.symbols == {TIME} for term in terms)


def _extent(state: Floats) -> tuple[Floats, Floats]:
    """Each variable's range. One that stands still gets a range about its value."""
    state = np.where(np.abs(state) < _NOTHING, 0, state)
    low, high = state.min(axis=1), state.max(axis=1)
    room = np.where(high - low > 1e-6 * np.abs(high), 0, np.where(high == 0, 1, np.abs(high) / 10))
    return low - room, high + room


def _points(
    system: System, runs: list[Run], limits: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats, Floats]:
    """Points of the runs; then the same with inputs that jump, and across the ranges given."""
    times = []
    for run in runs:
        extremes = np.r_[run.state.argmin(1), run.state.argmax(1), np.abs(run.slopes).argmax(1)]
        steps = np.r_[np.linspace(0, len(run.t) - 1, _POINTS).astype(int), extremes]
        times.append(np.r_[run.t[steps], np.linspace(0, run.t[-1], _POINTS)])
    t = np.concatenate(times)
    state = np.hstack([run.at(each) for run, each in zip(runs, times, strict=True)])
    inputs = np.hstack([run.drive(each) for run, each in zip(runs, times, strict=True)])
    if not system.inputs and not np.isfinite(limits).any():
        return t, state, inputs
    ends = np.vstack([limits.T, *system.inputs.values()])
    shares = rng.uniform(-0.5, 1.5, (len(ends), len(t))).clip(0, 1)
    anywhere = ends[:, :1] + shares * np.diff(ends)
    moved = np.where(np.isfinite(anywhere), anywhere, np.vstack([state, inputs]))
    state = np.hstack([state.clip(limits[0, :, None], limits[1, :, None]), moved[: len(state)]])
    return np.r_[t, t], state, np.hstack([inputs, moved[len(limits.T) :]])


def _probe(
    run: Run, sizes: Floats, spans: Floats, limits: Floats, rng: np.random.Generator
) -> Probe:
    """A run and its horizon, which is early if the run magnifies the least error, as chaos does."""
    system = run.system
    if system.matrix is None and system.rates:
        inward = np.where(system.initial > run.state.mean(axis=1), -1, 1)
        start = system.initial + _NUDGE * spans * inward * rng.uniform(0.5, 1, len(spans))
        twin = integrate(system, run.drive, sizes, initial=start, bounds=(*limits,))
        t = run.t[run.t <= twin.t[-1]]
        gaps = run.state[:, : len(t)] - (run if twin.broken else twin).at(t)
        growth = np.max(np.abs(gaps) / spans[:, None], axis=0) / _NUDGE
        if growth.max() > _SENSITIVE:
            return Probe(run, float(t[(growth > _TRUSTED).argmax()]), True)
    return Probe(run, float(run.t[-1]), False)
