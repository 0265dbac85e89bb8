"""How fast and how slowly a system's variables move, which decides its time scale."""

from typing import NamedTuple

import numpy as np

from neurotile._checks.arrays import Floats
from neurotile.frontends.equations.expressions import Expression, Sum
from neurotile.frontends.equations.faults import largest_term
from neurotile.frontends.equations.reference import Run
from neurotile.frontends.equations.system import System, equation_of

_LAGGING = 0.1  # of its travel, that a variable covers at under its slow pace


class Pace(NamedTuple):
    """How often a variable would cross half its range in a unit of time, and the term at work."""

    rate: float
    variable: str
    term: Expression

    def __str__(self) -> str:
        return f"the term {self.term} in {equation_of(self.variable)}"


def jacobians(system: System, t: Floats, state: Floats, inputs: Floats, steps: Floats) -> Floats:
    """`[point, rate, variable]`, by differences over some `steps` `[variable, point]`."""
    base, moves = system.slopes(t, state, inputs), np.eye(len(state))[:, :, None] * steps
    columns = [(system.slopes(t, state + move, inputs) - base) / move.sum(axis=0) for move in moves]
    found = np.reshape(columns, (len(state), *state.shape)).T
    return np.asarray(np.nan_to_num(found, posinf=0, neginf=0))


def fastest_pace(
    system: System, t: Floats, state: Floats, inputs: Floats, low: Floats, high: Floats
) -> Pace:
    """The fastest motion, or else the fastest pull back towards the solution."""
    names, half = list(system.rates), (high - low)[:, None] / 2
    if not names:
        return Pace(0.0, "", Sum(0.0))
    speeds = np.nan_to_num(np.abs(system.slopes(t, state, inputs)) / half).max(axis=1)
    values, name = system.values(t, state, inputs), names[speeds.argmax()]
    motion = Pace(float(speeds.max()), name, largest_term(system.rates[name], values))
    some = np.linspace(0, len(t) - 1, max(20_000 // len(names) ** 2, 10)).astype(int)
    t, state, inputs = t[some], state[:, some], inputs[:, some]
    steps = half / 50 * np.where(state > low[:, None] + half, -1, 1)
    slopes = jacobians(system, t, state, inputs, steps)
    radii = np.abs(np.linalg.eigvals(slopes)).max(axis=1)
    if radii.max() <= motion.rate / 4:
        return motion
    at = radii.argmax()
    loops = np.abs(slopes[at] * slopes[at].T)
    strongest = (loops if loops.any() else np.abs(slopes[at])).argmax()
    row, column = divmod(int(strongest), len(names))
    here = system.values(t[at], state[:, at], inputs[:, at])
    near = here | {names[column]: state[column, at] + steps[column, at]}
    term = largest_term(system.rates[names[row]], here, near)
    return Pace(max(float(radii[at]), motion.rate), names[row], term)


def slowest_pace(runs: list[Run], spans: Floats) -> Pace | None:
    """The slowest pace at which any variable covers a fair part of its travel."""
    system, paces = runs[0].system, []
    travel = np.hstack([np.abs(np.diff(run.state)) for run in runs]) / spans[:, None]
    speeds = 2 * travel / np.concatenate([np.diff(run.t) for run in runs])
    for (name, rate), moves, speed in zip(system.rates.items(), travel, speeds, strict=True):
        if moves.sum() > 0.5:
            order = speed.argsort()
            slow = speed[order[np.searchsorted(moves[order].cumsum(), _LAGGING * moves.sum())]]
            paces.append(Pace(float(slow), name, largest_term(rate, runs[0].values)))
    return min(paces, key=lambda pace: pace.rate, default=None)
