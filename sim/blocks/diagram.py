"""Bifurcation diagrams: branches of equilibria, their Hopf points, and the cycles born there."""

from dataclasses import dataclass, fields
from itertools import pairwise
from typing import Any

import numpy as np

from neurotile._checks.arrays import Array, Floats, Mask
from neurotile._checks.scalars import finite
from neurotile.errors import ParameterError, SimulationError
from neurotile.sim.blocks.block import Block, require_block
from neurotile.sim.blocks.continuation import Family, correct, follow
from neurotile.sim.blocks.cycles import POINTS, Orbit
from neurotile.sim.blocks.ports import Values
from neurotile.sim.blocks.rest import search, unstable_modes

_REST_STEP, _CYCLE_STEP = 0.02, 0.08  # the longest, in scales and ranges
_AMPLITUDE = 2e-3  # the amplitude of the first cycle, in scales
_SLOWEST = 100.0  # times its first period: a cycle is then taken to end on a saddle
_RIPPLE = 2e-5  # of the range: a branch that turns back by less has no fold


@dataclass(frozen=True, eq=False, kw_only=True)
class Branch:
    """Equilibria or cycles, in order along a curve. Every array has a row for each."""

    values: Floats
    """Of the parameter."""
    low: Values
    """The least value of each state."""
    high: Values
    """The greatest, which at an equilibrium is the same."""
    stable: Mask
    """Whether small disturbances die away."""
    frequency: Floats
    """Hertz; 0 at an equilibrium."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Diagram:
    """What a block does over a range of `name`. Each kind of point is in rising order."""

    name: str
    """The parameter or input that varies."""
    rests: list[Branch]
    """The branches of equilibria."""
    cycles: list[Branch]
    """The branches of periodic orbits."""
    hopf: list[float]
    """Where an equilibrium gives birth to a cycle."""
    folds: list[float]
    """Where a real eigenvalue crosses zero: equilibria meet there."""
    cycle_folds: list[float]
    """Where a branch of cycles turns back."""
    units: dict[str, str]
    """Of `name` and of each state."""


def bifurcations(block: Block, name: str, low: float, high: float, /, **inputs: Any) -> Diagram:
    """Follow a block's equilibria and limit cycles while one value changes.

    It finds the equilibria that reach an end of the range, and the cycles that start at their Hopf
    points.

    Parameters
    ----------
    block
        One whose `derivative` is smooth.
    name
        The parameter or the input that changes.
    low, high
        Its range, in its own unit.
    **inputs
        The constant value of each other input, in the unit of its port.
    """
    if finite("low", low) >= finite("high", high):
        raise ParameterError(f"high must be above low ({low:g}), not {high:g}")
    family = Family(require_block(block), name, low, high, inputs)
    rest = _Rest(family)
    curves = rest.curves()
    if not curves:
        raise SimulationError(
            f"{type(block).__name__} has no isolated equilibrium at {name} = {low:g} "
            f"or {high:g}; try another range, or give its states' ports a low and a high"
        )
    hopf, folds = list[Floats](), list[Floats]()
    for curve in curves:
        for z in rest.changes(curve):
            critical = min(rest.eigenvalues(z), key=lambda each: abs(each.real))
            (hopf if abs(critical.imag) > 100 * abs(critical.real) else folds).append(z)
    cycles, turns = _all_cycles(family, hopf)
    return Diagram(
        name=name,
        rests=[rest.branch(curve) for curve in curves],
        cycles=cycles,
        hopf=sorted(family.value(z[-1]) for z in hopf),
        folds=sorted(family.value(z[-1]) for z in folds),
        cycle_folds=sorted(map(family.value, turns)),
        units=_units(block),
    )


class _Rest:
    """The equations of an equilibrium. The unknowns are the states, then the parameter."""

    def __init__(self, family: Family) -> None:
        self._family = family
        self.weights = np.ones(family.field(0.0).packing.width + 1)

    def linearise(self, z: Floats) -> tuple[Floats, Any]:
        (rates,), (jacobian,), (slope,) = self._family.linearise(z[None, :-1], z[-1])
        return rates, np.column_stack([jacobian, slope])

    def rebase(self, z: Floats, tangent: Floats) -> tuple[Floats, Floats]:
        return z, tangent

    def jacobian(self, z: Floats) -> Any:
        _, by_unknowns = self.linearise(z)
        return by_unknowns[:, :-1]

    def eigenvalues(self, z: Floats) -> Array:
        return np.linalg.eigvals(self.jacobian(z))

    def curves(self) -> list[Floats]:
        """Each branch that reaches an end of the range, as `[point, unknown]`."""
        curves: list[Floats] = []
        for end, inward in ((0.0, 1.0), (1.0, -1.0)):
            for x in search(self._family.field(end)):
                z = np.append(x, end)
                speeds = np.abs(self.eigenvalues(z))
                isolated = speeds.min() > 1e-9 * speeds.max()
                if not isolated or any(np.abs(curve[-1] - z).max() < 1e-4 for curve in curves):
                    continue
                if start := correct(self, z, np.append(0 * x, inward)):
                    curves.append(np.array([z, *follow(self, *start, _REST_STEP, self._family)]))
        return curves

    def changes(self, curve: Floats) -> list[Floats]:
        """The points at which the number of growing modes changes, by bisection."""
        found = []
        counted = [(z, unstable_modes(self.eigenvalues(z))) for z in curve]
        for (near, count), (far, other) in pairwise(counted):
            if count == other:
                continue
            chord = far - near
            for _ in range(24):
                middle, _ = correct(self, (near + far) / 2, chord) or ((near + far) / 2, chord)
                same = unstable_modes(self.eigenvalues(middle)) == count
                near, far = (middle, far) if same else (near, middle)
            found.append(near)
        return found

    def branch(self, curve: Floats) -> Branch:
        states = self._family.field(0.0).named(curve[:, :-1])
        stable = np.array([not unstable_modes(self.eigenvalues(z)) for z in curve])
        values = np.array([self._family.value(p) for p in curve[:, -1]])
        return Branch(
            values=values, low=states, high=states, stable=stable, frequency=np.zeros(len(curve))
        )


def _all_cycles(family: Family, hopf: list[Floats]) -> tuple[list[Branch], list[float]]:
    """The branches born at the Hopf points, and the scaled parameters at which they turn back."""
    branches, turns, waiting = [], [], list(hopf)
    while waiting:
        branch, path, closed = _cycles(family, waiting.pop(0))
        if closed and waiting:  # on another Hopf point, which would give the same branch again
            gaps = [abs(z[-1] - path[-1]) for z in waiting]
            waiting = [z for z, gap in zip(waiting, gaps, strict=True) if gap > min(*gaps, 0.01)]
        branches.append(branch)
        peaks = [np.reshape(each, (len(path), -1)) for each in branch.high.values()]
        turns += _cycle_folds(path, np.hstack(peaks))
    return branches, turns


def _cycles(family: Family, hopf: Floats) -> tuple[Branch, Floats, bool]:
    """The branch born at a Hopf point, its scaled parameters, and whether it shrank to a point."""
    values, vectors = np.linalg.eig(_Rest(family).jacobian(hopf))
    mode = np.where(values.imag > 0, np.abs(values.real), np.inf).argmin()
    ring = np.outer(np.exp(2j * np.pi * np.arange(POINTS) / POINTS), vectors[:, mode]).real * 2**0.5
    orbit, first_period = (
        Orbit(family, hopf[:-1] + _AMPLITUDE * ring),
        2 * np.pi / values[mode].imag,
    )
    guess = np.append(hopf[:-1] + _AMPLITUDE * ring, [np.log(first_period), hopf[-1]])
    outward = np.append(ring, [0, 0])
    start, outward = correct(orbit, guess, outward) or (guess, outward)
    rows = [(hopf[-1], hopf[:-1], hopf[:-1], False, 1 / first_period)]
    deviation, closed = ring, False
    for z in follow(orbit, start, outward, _CYCLE_STEP, family):
        x, before = orbit.states(z), deviation
        deviation = x - x.mean(axis=0)
        # Past a Hopf point, the same cycles return half a turn out of phase.
        if closed := (deviation * before).sum() < 0 or np.abs(deviation).max() < _AMPLITUDE / 4:
            break
        rows.append((z[-1], x.min(axis=0), x.max(axis=0), orbit.stable(), np.exp(-z[-2])))
        if np.exp(z[-2]) > _SLOWEST * first_period:
            break
    path, low, high, stable, frequency = map(np.array, zip(*rows, strict=True))
    stable[0] = stable[:2].any()
    named, values = family.field(0.0).named, np.array([family.value(p) for p in path])
    branch = Branch(
        values=values, low=named(low), high=named(high), stable=stable, frequency=frequency
    )
    return branch, path, bool(closed)


def _cycle_folds(path: Floats, peaks: Floats) -> list[float]:
    """The parameter at each reversal, refined by a parabola through the three nearest cycles."""
    length = np.append(0, np.cumsum(np.linalg.norm(np.diff(peaks, axis=0), axis=1) + 1e-300))
    found, direction, furthest = [], 0.0, 0
    for k, p in enumerate(path):
        if (p - path[furthest]) * direction > 0:
            furthest = k
        elif abs(p - path[furthest]) > _RIPPLE:
            if direction:
                near = slice(furthest - 1, furthest + 2)
                a, b, c = np.polyfit(length[near] - length[furthest], path[near], 2)
                found.append(float(c - b * b / (4 * a)))
            direction, furthest = np.sign(p - path[furthest]), k
    return found


def _units(block: Block) -> dict[str, str]:
    ports = block.ports()
    parameters = {each.name: each.metadata.get("unit", "") for each in fields(block)}
    return parameters | {name: port.unit for name, port in {**ports.inputs, **ports.states}.items()}
