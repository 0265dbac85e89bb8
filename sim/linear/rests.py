"""The states in which a circuit does not change, stable or not, by Newton's method.

The unknowns are the units' sums. These say which side of each corner a neuron is on, so a circuit
of rectifiers is solved as soon as every one is on the right side.
"""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import diags_array, eye_array
from scipy.sparse.linalg import spsolve

from neurotile._checks.arrays import Floats, Ints
from neurotile.machine.transfer import curve_of
from neurotile.sim.circuit import Circuit
from neurotile.sim.clock import to_ticks
from neurotile.sim.engine import Options, hold
from neurotile.sim.linear.slopes import LEAK, slopes_at
from neurotile.sim.stability import at_steepest, loop_gain
from neurotile.sim.structure import analyse

_SOLVED = 1e-11  # volts from each sum to what its unit hears
_SAME = 1e-5  # volts between two rests
_ITERATIONS = 100
_STILL = 1e-4  # volts from each unit to its target, at which a run has gone far enough
_LOOKS = 120  # at a run, half of the slowest time constant apart


def rest_from_zero(circuit: Circuit, inputs: Floats, named: Ints) -> Floats | None:
    """The rest that a run from 0 V reaches, or about which it moves. None if there is none."""
    start = follow(circuit, inputs, np.full(circuit.units, np.nan))
    if loop_gain(at_steepest(circuit)) < 1 and (only := solve(circuit, inputs, start)) is not None:
        return only
    states = _run(circuit, inputs)
    centre = states[len(states) // 2 :].mean(axis=0)
    tries = (solve(circuit, inputs, each) for each in (states[-1], centre))
    rests = [each for each in tries if each is not None] or all_rests(circuit, inputs, named, 8)
    return min(rests, key=lambda rest: float(np.abs(rest - centre).max()), default=None)


def _run(circuit: Circuit, inputs: Floats) -> Floats:
    """States along a run from 0 V, or only the last if it comes to rest."""
    from neurotile.sim.solver import TileEngine

    engine, states = TileEngine(circuit, None, Options()), []
    for _ in range(_LOOKS):
        hold(engine, inputs, engine.now + int(to_ticks(circuit.taus.max() / 2)))
        states.append(values := engine.values())
        if np.abs(circuit.targets(circuit.sums(np.r_[inputs, values])) - values).max() < _STILL:
            return values[None]
    return np.array(states)


def follow(circuit: Circuit, inputs: Floats, held: Floats) -> Floats:
    """A state in which each unit that is NaN in `held` has followed what it hears, from 0 V."""
    free, values = np.isnan(held), np.nan_to_num(held)
    hears = circuit.gains[:, circuit.channels :]
    for _ in range(analyse(hears[free][:, free]).level.max() + 1 if free.any() else 0):
        values[free] = circuit.targets(circuit.sums(np.r_[inputs, values]))[free]
    return np.asarray(values)


def solve(circuit: Circuit, inputs: Floats, state: Floats) -> Floats | None:
    """A rest near a state, or None."""
    return _newton(circuit, inputs, circuit.sums(np.r_[inputs, state]))


def _newton(circuit: Circuit, inputs: Floats, sums: Floats) -> Floats | None:
    reach, least = 1.0, np.inf
    for _ in range(_ITERATIONS):
        signals = np.r_[inputs, values := circuit.targets(sums)]
        gaps = circuit.sums(signals) - sums
        if (gap := np.abs(gaps).max()) < _SOLVED:
            return values
        # Whole steps can go round among corners for ever. Shorter ones land between them.
        reach, least = (1.0, gap) if gap < least else (max(0.7 * reach, 0.1), least)
        slopes = slopes_at(circuit, signals, sums)
        loops = slopes.hears[:, circuit.channels :] @ diags_array(slopes.gains)
        sums = sums + reach * spsolve(((1 + LEAK) * eye_array(circuit.units) - loops).tocsc(), gaps)
    return None


def all_rests(circuit: Circuit, inputs: Floats, named: Ints, starts: int) -> list[Floats]:
    """The distinct rests that are found from `starts` states of the neurons `named`."""
    rests: list[Floats] = []
    for sums in _starts(circuit, inputs, named, starts):
        rest = _newton(circuit, inputs, sums)
        if rest is not None and all(np.abs(rest - other).max() > _SAME for other in rests):
            rests.append(rest)
    return sorted(rests, key=lambda rest: tuple(rest[named].round(6)))


def _starts(circuit: Circuit, inputs: Floats, named: Ints, count: int) -> Iterator[Floats]:
    """Sums that have each neuron in a loop below its curve, on it, or above it.

    The first go through every choice of below and on, for as many neurons as `count` allows.
    """
    yield circuit.sums(np.r_[inputs, follow(circuit, inputs, np.full(circuit.units, np.nan))])
    looped = analyse(circuit.gains[:, circuit.channels :]).looped
    chosen, rng = named[looped[named]], np.random.default_rng(0)
    low, high = curve_of(circuit.machine.neuron).x[[0, -1]].tolist()
    for k in range(count if len(chosen) else 0):
        sides = rng.integers(0, 2 + k % 2, len(chosen))
        if k.bit_length() <= len(chosen):
            counted = min((count - 1).bit_length(), len(chosen))
            sides[:] = rng.integers(0, 2, len(chosen))
            sides[:counted] = k >> np.arange(counted) & 1
        own = np.choose(sides, [low - 1, rng.uniform(low, high, len(sides)), high + 1])
        sums, held = np.zeros(circuit.units), np.full(circuit.units, np.nan)
        sums[chosen] = own
        held[chosen] = circuit.targets(sums)[chosen]
        sums = circuit.sums(np.r_[inputs, follow(circuit, inputs, held)])
        sums[chosen] = own
        yield sums
