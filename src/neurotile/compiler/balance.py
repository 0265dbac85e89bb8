"""Chooses which way each weight rounds, so that a neuron's errors cancel instead of adding up.

A neuron's lines are never negative and tend to rise together, so errors `e` of one sign shift
its whole sum. Greedy descent lowers that sum's expected squared error

    apart² Σ e² + together² (Σ e)² + (mean Σ e + e0)²

where `e0` is the error of its threshold, and the lines have the `mean` voltage, a deviation that
they share (`common`) and one of their own (`independent`).

A threshold keeps its nearest code. Another would add a sure error to cancel a guessed one, and so
spoil a network whose lines are far below that mean.
"""

import numpy as np

from neurotile._checks.arrays import Floats, Mask
from neurotile._runtime.jit import jit
from neurotile.compiler.design import Ints
from neurotile.machine import Machine
from neurotile.machine.transfer import ceiling_of

_MEAN, _COMMON, _INDEPENDENT = 1 / 2, 1 / 4, 1 / 6  # of the ceiling; assumed


def balance(
    nearest: Floats, other: Floats, starts: Ints, is_threshold: Ints, machine: Machine
) -> Mask:
    """Which gains should take their `other` error instead of the `nearest` one.

    The gains from one of `starts` to the next belong to one neuron.
    """
    volts = np.where(is_threshold, machine.reference, ceiling_of(machine.neuron))
    flipped = np.zeros(len(volts), np.bool_)
    _descend(volts * nearest, volts * other, starts, is_threshold, flipped)
    return flipped


@jit
def _descend(
    errors: Floats, others: Floats, starts: Ints, is_threshold: Ints, flipped: Mask
) -> None:
    for neuron in range(len(starts) - 1):
        rows = range(starts[neuron], starts[neuron + 1])
        weights = threshold = 0.0  # the sums of their errors
        for row in rows:
            weights += errors[row] * (1 - is_threshold[row])
            threshold += errors[row] * is_threshold[row]
        while True:
            best_cost, best = _correlated_cost(weights, threshold) * (1 - 1e-9) - 1e-12, -1
            for row in rows:
                if is_threshold[row]:
                    continue
                cost = _correlated_cost(weights + others[row] - errors[row], threshold)
                cost += _INDEPENDENT**2 * (others[row] ** 2 - errors[row] ** 2)
                if cost < best_cost:
                    best_cost, best = cost, row
            if best < 0:
                break
            weights += others[best] - errors[best]
            errors[best], others[best] = others[best], errors[best]
            flipped[best] = not flipped[best]


@jit
def _correlated_cost(weights: float, threshold: float) -> float:
    return (_COMMON * weights) ** 2 + (_MEAN * weights + threshold) ** 2
