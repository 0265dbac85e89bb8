"""The straight lines between a model's own units and volts, and the ranges that samples imply."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from neurotile._checks.arrays import Floats, real
from neurotile.errors import ParameterError

_QUIETEST = 1e6  # an input keeps one part in so many of its full range
_DEVIATIONS = 3.0
_MARGIN = 0.1  # of a range, at each end


@dataclass(frozen=True, eq=False, kw_only=True)
class Scaling:
    """`volts = gain * value + offset`, for each of a model's inputs or outputs."""

    gain: Floats
    """Volts for each of the model's own units."""
    offset: Floats
    """The volts that stand for a value of 0."""
    paired: bool = False
    """Whether those volts are a difference: for value `k`, element `2k` less element `2k + 1`."""

    def to_volts(self, values: ArrayLike) -> Floats:
        """Convert values to voltages.

        Parameters
        ----------
        values
            In the model's own units, with an element for each signal on the last axis.

        Returns
        -------
        numpy.ndarray
            Volts, in the same shape. The last axis is twice as long if `paired`.
        """
        volts = _with_width("values", values, len(self.gain)) * self.gain + self.offset
        if not self.paired:
            return volts
        pairs = np.maximum(np.stack([volts, -volts], axis=-1), 0)
        return pairs.reshape(*volts.shape[:-1], 2 * len(self.gain))

    def from_volts(self, volts: ArrayLike) -> Floats:
        """Convert voltages to values in the model's own units.

        Parameters
        ----------
        volts
            Volts, with an element for each signal on the last axis, or two if `paired`.
        """
        given = _with_width("volts", volts, len(self.gain) * (2 if self.paired else 1))
        signed = given[..., ::2] - given[..., 1::2] if self.paired else given
        return (signed - self.offset) / self.gain


def scaling_for(low: Floats, high: Floats, top: float, wanted: Floats) -> Scaling:
    """Ranges brought within 0 V to `top`, each with the gain that is `wanted` if it fits.

    That gain suits the weights that follow. Where it is 0, the range fills the volts.
    """
    most = top / (high - low)
    gain = np.where(wanted > 0, np.clip(wanted, most / _QUIETEST, most), most)
    return Scaling(gain=gain, offset=0 - gain * low)


def _with_width(name: str, values: ArrayLike, width: int) -> Floats:
    array = np.atleast_1d(real(name, values).astype(np.float64, copy=False))
    if array.shape[-1] != width:
        raise ParameterError(f"{name} has shape {array.shape}; give rows of {width}")
    return array


def bounds(values: Floats) -> tuple[Floats, Floats]:
    """The range to allow for each signal of `[signal, example]`: wider than the examples'."""
    mean, reach = values.mean(axis=1), _DEVIATIONS * values.std(axis=1)
    low, high = values.min(axis=1), values.max(axis=1)
    margin = _MARGIN * (high - low)
    return np.minimum(low - margin, mean - reach), np.maximum(high + margin, mean + reach)
