"""The DAC, the multiplexer and the ADC of one set of chips."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neurotile._checks.arrays import Floats, Ints
from neurotile.machine import Converter, Machine
from neurotile.sim.device.effects import Converters

_UNSEEN = 1e-7  # single precision rounds a voltage by as much


class ConverterPair:
    """Codes to volts and volts to codes. Without the `Converters` effect they only round."""

    def __init__(self, machine: Machine, effect: Converters | None) -> None:
        self._machine, self._effect = machine, effect or Converters()

    def dac(self, codes: ArrayLike) -> Floats:
        """The voltages that DAC codes put on the pads."""
        dac = self._machine.dac
        return _bent(dac, dac.decode(codes), self._effect.dac_inl)

    def left_after(self, seconds: float) -> float:
        """The part of a step that the multiplexer's line has yet to make, or 0 if too small."""
        left = math.exp(-seconds / self._effect.settling) if self._effect.settling else 0.0
        return left if left > _UNSEEN else 0.0

    def adc(
        self, volts: ArrayLike, previous: ArrayLike | None = None, settling: float = math.inf
    ) -> NDArray[np.uint16]:
        """The readings of `volts`, `settling` seconds after the line was at `previous`."""
        adc, line = self._machine.adc, np.asarray(volts, np.float64)
        if previous is not None and (left := self.left_after(settling)):
            line = line + (np.asarray(previous) - line) * left
        return adc.encode(_bent(adc, line, self._effect.adc_inl))

    def read_out(self, true: Floats, previous: Ints, settling: float, out: Floats) -> None:
        """As `adc`, in volts, for the first columns of `true`. `previous` names other columns."""
        from neurotile.sim.device.transfer import read

        adc, left = self._machine.adc, self.left_after(settling)
        shape = adc.full_scale, _bow(adc, self._effect.adc_inl), adc.step
        read(true, previous.astype(np.uint32), left, shape, np.empty(len(previous)), out)


def _bent(converter: Converter, volts: Floats, codes: float) -> Floats:
    """Voltages with the error of a converter whose nonlinearity is so many `codes`."""
    if not codes:
        return volts
    from neurotile.sim.device.transfer import bend

    bent = np.array(volts, order="C")
    bend(bent.reshape(-1), converter.full_scale, _bow(converter, codes))
    return bent


def _bow(converter: Converter, codes: float) -> float:
    """The factor that makes a parabola over the converter's range `codes` high in its middle."""
    return 4 * codes * converter.step / converter.full_scale**2
