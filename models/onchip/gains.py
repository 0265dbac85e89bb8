"""Weights and biases in the gains that the machine has.

Weights are rounded one input at a time, and each error is passed to the inputs not yet rounded,
as far as sample data say that they can make up for it. The threshold synapse is too coarse for a
bias, so three constant inputs carry it, each finer than the last.
"""

import numpy as np
from numpy.typing import ArrayLike

from neurotile._arrays import Floats
from neurotile.errors import ParameterError
from neurotile.machine import Machine

CHIPS = Machine(1, 1)
BIAS_VOLTS = np.array([4.0, 0.5, 0.062])

_GAINS = CHIPS.synapse.gains
_DAMPING = 0.01  # of the inputs' mean variance, so that no error is passed on at a large gain


def round_gains(weights: Floats, volts: Floats, *, paired: bool = False) -> Floats:
    """Gains of one synapse each, or of two, whose sums on `volts` vary as those of `weights` do."""
    table = _GAINS.table
    levels = np.unique(np.add.outer(table, table).round(12) if paired else table)
    centred = volts - volts.mean(axis=0)
    spread = centred.T @ centred
    spread += np.eye(len(spread)) * (_DAMPING * np.trace(spread) / max(len(spread), 1) + 1e-12)
    carry = np.linalg.cholesky(np.linalg.inv(spread)).T
    gains = weights.copy()
    for k, wanted in enumerate(gains.T):
        nearest = levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, np.abs(wanted))]
        nearest = np.copysign(nearest, wanted)
        gains[:, k + 1 :] -= np.outer(wanted - nearest, carry[k, k + 1 :] / carry[k, k])
        gains[:, k] = nearest
    return gains


def bias_gains(bias: ArrayLike, first: int = 0) -> Floats:
    """Gains `(neuron, input)` that add up to each bias, on the constant inputs from `first`."""
    rest, columns = np.array(bias, np.float64), []
    if np.abs(rest).max() > (reach := _GAINS.largest * BIAS_VOLTS.sum()):
        raise ParameterError(
            f"this model needs a bias of {np.abs(rest).max():.0f} V, and the machine reaches "
            f"{reach:.0f} V; standardise the data and drop outliers, or fit a smoother model"
        )
    for volts in BIAS_VOLTS[first:]:
        columns.append(_GAINS.decode(_GAINS.encode(rest / volts)))
        rest -= columns[-1] * volts
    return np.column_stack(columns)
