"""The gains that a synapse and its neuron can give, and weights and biases rounded to them."""

import numpy as np
from scipy import linalg

from neurotile._checks.arrays import Floats, Ints
from neurotile.library.layers.rectifier import Rectifier
from neurotile.machine import Machine
from neurotile.machine.gains import nearest_level

_TRIMS = (1 / 4, 1 / 32)  # of the reference
_CANDIDATES = 4  # codes tried on each constant line
_CURRENT_PENALTY = 3e-3  # volts of error that are worth a volt less of cancelling currents
_OFFSET_EQUIVALENT = 0.4  # volts on a line whose gain mismatch costs as much as a neuron's offset
_DAMPING = 0.1  # of a source's variance: the part that is not trusted to move with the others
_BLOCK = 1024  # sources whose rounding errors may cancel each other


class Gains:
    """The exact gains of one machine's chips, with the neurons' slope included.

    `constants` are the volts on the lines that carry biases. By default those are the reference,
    and two trim neurons that make its steps finer.
    """

    def __init__(self, machine: Machine, constants: Floats | None = None) -> None:
        self.rectifier = rectifier = Rectifier(machine)
        self.levels = machine.synapse.gains.levels * rectifier.slope
        """Every magnitude, rising from 0."""
        self.smallest, self.largest = self.levels[[1, -1]].tolist()
        self.unity = float(self.levels[1:][np.abs(np.log(self.levels[1:])).argmin()])
        trims = self.levels[np.maximum(nearest_level(self.levels, np.array(_TRIMS)), 1)]
        self.trims = machine.reference * trims
        """The sums of the trim neurons."""
        trimmed = np.r_[machine.reference, rectifier.heard(rectifier.output(self.trims))]
        self.constants = trimmed if constants is None else constants

    def round(
        self,
        wanted: Floats,
        feedback: list[Floats],
        *,
        doubled: bool = False,
        measured: Floats | None = None,
    ) -> Floats:
        """Gains `[neuron, source]` of one synapse each, or of two if `doubled`.

        Sources that move together can stand in for each other. So they are rounded one at a time,
        and `feedback`, from `error_feedback`, passes each error on to those still to be rounded.
        `measured[neuron, source, word]` are the gains to choose from, in place of the nominal ones.
        """
        levels = self.levels
        levels = np.unique(np.add.outer(levels, levels).round(12)) if doubled else levels
        rounded, first = np.empty(wanted.T.shape), 0
        for block in feedback:
            errors = np.zeros((len(block), len(wanted)))
            for k in reversed(range(len(block))):
                target = wanted[:, first + k] - block[k, k + 1 :] @ errors[k + 1 :]
                if measured is None:
                    rounded[first + k] = np.copysign(levels[nearest_level(levels, target)], target)
                else:
                    rounded[first + k] = nearest_of(measured[:, first + k], target)
                errors[k] = target - rounded[first + k]
            first += len(block)
        return rounded.T

    def for_bias(
        self, wanted: Floats, lines: slice = slice(None), measured: Floats | None = None
    ) -> Floats:
        """Gains `[neuron, line]` on some of the constant lines, which add up to `wanted` volts.

        Mismatch spoils large currents that cancel, and a large gain magnifies a trim neuron's
        offset, so both are avoided.
        """
        volts, signed = self.constants[lines], np.r_[-self.levels[:0:-1], self.levels]
        gains, tried = np.zeros((len(wanted), 1, 0)), min(_CANDIDATES, len(signed))
        for line, level in enumerate(volts):
            left = (wanted[:, None] - gains @ volts[:line]) / level
            choices = signed[None, None] if measured is None else measured[:, line, None]
            nearest = np.abs(left[..., None] - choices).argpartition(tried - 1)[..., :tried]
            newest = np.take_along_axis(choices, nearest, axis=-1).reshape(len(wanted), -1, 1)
            gains = np.concatenate([gains.repeat(tried, axis=1), newest], axis=2)
        currents = np.abs(gains) @ np.maximum(volts, _OFFSET_EQUIVALENT)
        costs = np.abs(gains @ volts - wanted[:, None]) + _CURRENT_PENALTY * currents
        return np.asarray(gains[np.arange(len(wanted)), costs.argmin(axis=1)])


def nearest_word(measured: Floats, wanted: Floats) -> Ints:
    """For each synapse of `measured[..., word]`, the word that comes nearest to its gain."""
    return np.asarray(np.abs(measured - wanted[..., None]).argmin(axis=-1))


def nearest_of(measured: Floats, wanted: Floats) -> Floats:
    """The gains of those words."""
    return np.take_along_axis(measured, nearest_word(measured, wanted)[..., None], axis=-1)[..., 0]


def error_feedback(volts: Floats) -> list[Floats]:
    """For each block of the sources `[source, example]`: how earlier ones best mimic later ones.

    A Cholesky factor of the covariance holds every least-squares fit of a source to those before.
    """
    blocks = []
    for first in range(0, len(volts), _BLOCK):
        covariance = np.atleast_2d(np.cov(volts[first : first + _BLOCK]))
        variances = covariance.diagonal()
        covariance += np.diag(_DAMPING * (variances + variances.mean() / 10) + 1e-30)
        factor = linalg.cholesky(covariance, lower=True)
        inverse = linalg.solve_triangular(factor, np.eye(len(factor)), lower=True)
        blocks.append(inverse.T * factor.diagonal())
    return blocks
