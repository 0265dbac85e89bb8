"""The kinds of chip and converter that a machine is made of.

Each default is marked as published (Mueller et al., 1988) or assumed (the paper is silent).
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neurotile._checks.fields import check_fields, integer, parameter, part
from neurotile._checks.scalars import whole
from neurotile.errors import ParameterError
from neurotile.machine.curve import Curve
from neurotile.machine.gains import GainCode


@dataclass(frozen=True, kw_only=True)
class NeuronChip:
    """Neurons that obey `tau dv/dt = f(s) - v`, where `s` is the sum of their synapses.

    `f(s)` is 0 for `s <= 0`, and `min(floor + slope * s, ceiling)` above. With a `curve`,
    it is `curve(slope * s)` for `s <= 0`, and `curve(floor + slope * s)` above. The curve then
    sets the range of the output, in place of `ceiling`.

    Parameters
    ----------
    neurons
        How many neurons are on a chip.
    ceiling
        The highest output, in volts.
    slope
        The gain from the sum to the output.
    tau
        The neurons' time constant, in seconds.
    floor_bits
        The width of the register that sets the floor of all the chip's neurons.
    floor_step
        Volts of floor for each count of that register.
    curve
        A transfer curve to use in place of the threshold-linear one.
    """

    neurons: int = integer(16, low=1, high=256)  # published
    ceiling: float = parameter(4.0, "V")  # published
    slope: float = parameter(1.0, "V/V")  # assumed
    tau: float = parameter(10e-6, "s")  # assumed
    floor_bits: int = integer(5, low=1, high=12)  # assumed
    floor_step: float = parameter(1 / 8, "V")  # assumed
    curve: Curve | None = part(Curve, None)

    def __post_init__(self) -> None:
        check_fields(self)
        if self.curve and NeuronChip.ceiling != self.ceiling < self.curve.y.max():
            raise ParameterError(
                f"NeuronChip.ceiling is {self.ceiling:g} V, but its curve rises to "
                f"{self.curve.y.max():g} V and is not cut off; leave out the ceiling, or put it "
                "in the curve"
            )

    @property
    def floors(self) -> NDArray[np.float64]:
        """The floor, in volts, of each code."""
        return np.arange(1 << self.floor_bits, dtype=np.float64) * self.floor_step


@dataclass(frozen=True, kw_only=True)
class SynapseChip:
    """An array of signed gains from `lines` vertical tracks to the neurons of its tile.

    Parameters
    ----------
    lines
        How many input lines a chip has.
    gains
        The gains that a synapse can be set to.
    curve
        A nonlinearity at each synapse's input: the gain then multiplies `curve(line)`. It does not
        apply to the reference line, so thresholds keep their values.
    """

    lines: int = integer(32, low=1, high=1024)  # published
    gains: GainCode = part(GainCode, GainCode.exponent)  # scheme published, values assumed
    curve: Curve | None = part(Curve, None)

    def __post_init__(self) -> None:
        check_fields(self)


@dataclass(frozen=True, kw_only=True)
class SwitchChip:
    """A crosspoint array with a cut switch on every exit. Some eastern cuts can be filters.

    Parameters
    ----------
    tracks
        How many horizontal tracks a chip has. The vertical ones are `SynapseChip.lines`.
    filters
        How many of its eastern cuts can be a low-pass filter.
    tau_bits
        The width of the code that selects a filter's time constant.
    tau_min, tau_max
        The shortest and the longest time constant, in seconds.
    """

    tracks: int = integer(32, low=1, high=1024)  # published
    filters: int = integer(8, low=0)  # assumed
    tau_bits: int = integer(4, low=1, high=12)  # published
    tau_min: float = parameter(5e-3, "s")  # published
    tau_max: float = parameter(0.5, "s")  # published

    def __post_init__(self) -> None:
        check_fields(self)
        whole("SwitchChip.filters", self.filters, 0, self.tracks)
        if self.tau_max < self.tau_min:
            raise ParameterError(
                f"SwitchChip.tau_max must be at least tau_min ({self.tau_min:g} s), "
                f"not {self.tau_max:g} s"
            )

    @property
    def taus(self) -> NDArray[np.float64]:
        """The time constant, in seconds, of each code. The even ratio is assumed."""
        return np.geomspace(self.tau_min, self.tau_max, 1 << self.tau_bits)


@dataclass(frozen=True, kw_only=True)
class Converter:
    """An ADC or a DAC whose codes divide 0 V to `full_scale` evenly.

    Parameters
    ----------
    bits
        The resolution, in bits.
    full_scale
        The range, in volts. The highest code stands for one step less.
    """

    bits: int = integer(12, low=1, high=16)  # assumed
    full_scale: float = parameter(4.096, "V")  # assumed

    def __post_init__(self) -> None:
        check_fields(self)

    @property
    def step(self) -> float:
        """Volts between neighbouring codes."""
        return self.full_scale / (1 << self.bits)

    def encode(self, volts: ArrayLike) -> NDArray[np.uint16]:
        """The nearest codes; voltages out of range get the end codes.

        Parameters
        ----------
        volts
            Values of any shape, in volts.
        """
        codes = np.asarray(np.asarray(volts, dtype=np.float64) / self.step)
        if np.isnan(codes).any():
            raise ParameterError("volts holds nan, which has no code; give numbers")
        np.rint(codes, out=codes)
        return np.clip(codes, 0, (1 << self.bits) - 1, out=codes).astype(np.uint16)

    def decode(self, codes: ArrayLike) -> NDArray[np.float64]:
        """The voltages of codes.

        Parameters
        ----------
        codes
            Whole codes of any shape, from 0 to `2**bits - 1`.
        """
        return np.asarray(codes, dtype=np.float64) * self.step


def nearest_tau_code(chip: SwitchChip, tau: float) -> int:
    """The code of the filter that stands in for a time constant."""
    return int(np.abs(chip.taus - tau).argmin())
