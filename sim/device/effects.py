"""The effects that make up a device: checked figures with units. A spread is one σ."""

from dataclasses import dataclass, field, fields
from functools import partial
from typing import Any, Self

from neurotile._checks.fields import check_fields, parameter, table
from neurotile._checks.names import lookup
from neurotile._checks.scalars import finite
from neurotile.errors import ParameterError
from neurotile.machine import Curve, SynapseChip

_figure = partial(parameter, low=0)
_spread = partial(_figure, 0.0, "relative", high=1)
_chance = partial(_figure, 0.0, "probability", high=1)


@dataclass(frozen=True, kw_only=True)
class Effect:
    """One way in which a chip departs from its description."""

    def __new__(cls, *_: object, **figures: object) -> Self:
        for key in figures if cls in EFFECTS.values() else ():  # a Device refuses other kinds
            lookup(key, [each.name for each in fields(cls)], f"{cls.name()} has no figure {{}}")
        return super().__new__(cls)

    def __post_init__(self) -> None:
        check_fields(self, self.name())

    @classmethod
    def name(cls) -> str:
        """The name of its table in a device file."""
        return cls.__name__.lower()

    def figures(self) -> dict[str, Any]:
        """Its fields, as numbers and rows of numbers."""
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        for name, value in values.items():
            if isinstance(value, Curve):
                values[name] = tuple(zip(value.x.tolist(), value.y.tolist(), strict=True))
        return values


@dataclass(frozen=True, kw_only=True)
class Mismatch(Effect):
    """Random, fixed differences between parts that are meant to be equal.

    Each figure is a standard deviation.

    Parameters
    ----------
    gain
        Of each current mirror in a synapse's two sign paths, as a share of its gain.
    slope
        Of each neuron's slope, as a share of it.
    tau
        Of each filter's time constant, as a share of it.
    offset
        Volts added to each neuron's sum.
    floor
        Volts added to each floor that is not zero.
    ceiling
        Volts added to each neuron's ceiling.
    """

    gain: float = _spread()
    slope: float = _spread()
    tau: float = _spread()
    offset: float = _figure(0.0, "V", high=10)
    floor: float = _figure(0.0, "V", high=10)
    ceiling: float = _figure(0.0, "V", high=10)

    @classmethod
    def level(cls, spread: float) -> Self:
        """Mismatch of one level in all parts, as in "10% mismatch".

        Parameters
        ----------
        spread
            A share, from 0 to 1. Gains, slopes and time constants vary by that share of themselves,
            and voltages by that share of 0.5 V (assumed).
        """
        spread = finite("the level of mismatch", spread, 0, 1)
        volts = spread / 2
        return cls(gain=spread, slope=spread, tau=spread, offset=volts, floor=volts, ceiling=volts)


@dataclass(frozen=True, kw_only=True)
class Corner(Effect):
    """A process shift that is common to a whole set of chips.

    Parameters
    ----------
    gain
        A factor on the gain of every synapse.
    tau
        A factor on the time constant of every filter and neuron.
    offset
        Volts added to every neuron's sum.
    gain_spread, tau_spread
        The standard deviations of those factors from one set of chips to the next, as shares.
    """

    gain: float = _figure(1.0, "factor", low=0.01, high=100)
    tau: float = _figure(1.0, "factor", low=0.01, high=100)
    offset: float = _figure(0.0, "V", low=-10, high=10)
    gain_spread: float = _spread()
    tau_spread: float = _spread()


@dataclass(frozen=True, kw_only=True)
class Temperature(Effect):
    """Drift at a temperature other than the one for which the chips were designed.

    Parameters
    ----------
    rise
        Kelvins above that temperature.
    gain_drift, tau_drift
        Per kelvin. All gains, or all time constants, are multiplied by `exp(drift * rise)`.
    offset_drift
        Volts per kelvin: the standard deviation of the drifts of the neurons' offsets.
    """

    rise: float = _figure(0.0, "K", low=-300, high=300)
    gain_drift: float = _figure(0.0, "1/K", low=-0.02, high=0.02)
    tau_drift: float = _figure(0.0, "1/K", low=-0.02, high=0.02)
    offset_drift: float = _figure(0.0, "V/K", high=1)


@dataclass(frozen=True, kw_only=True)
class Compression(Effect):
    """Synapses are linear up to `start`, then level off towards `start + headroom`.

    Parameters
    ----------
    start
        Volts on a line up to which its synapses are linear.
    headroom
        Volts. An excess `e` over `start` counts as `e / (1 + e / headroom)`.
    """

    start: float = _figure(4.0, "V", high=1e3)
    headroom: float = _figure(1.0, "V", low=1e-3, high=1e3)


def synapse_input(chip: SynapseChip, compression: Compression | None, volts: Any) -> Any:
    """What synapses make of the voltages on their lines, in NumPy or JAX arrays."""
    if compression:
        within = volts.clip(-compression.start, compression.start)
        volts = within + (volts - within) / (1 + abs(volts - within) / compression.headroom)
    return chip.curve(volts) if chip.curve else volts


@dataclass(frozen=True, kw_only=True)
class Bandwidth(Effect):
    """Limits of a neuron's amplifier. `None` is no limit.

    Parameters
    ----------
    cutoff
        Hertz. It adds `1 / (2π cutoff)` to the neurons' time constant.
    slew_rate
        Volts per second: the fastest that a neuron's output can move.
    """

    cutoff: float | None = _figure(None, "Hz", low=1.0)
    slew_rate: float | None = _figure(None, "V/s", low=1.0)


@dataclass(frozen=True, kw_only=True)
class Wiring(Effect):
    """Parasitics along each net's real route. They all act through `on_resistance`.

    Parameters
    ----------
    on_resistance
        Ohms of each closed switch.
    capacitance
        Farads from each wire to ground.
    coupling
        Farads from each wire to each neighbouring track.
    off_resistance
        Ohms of the leak to ground at each switch on a wire. `None` is no leak.
    """

    on_resistance: float = _figure(3e3, "Ω", high=1e12)
    capacitance: float = _figure(0.0, "F", high=1e-3)
    coupling: float = _figure(0.0, "F", high=1e-3)
    off_resistance: float | None = _figure(None, "Ω", low=1.0)


@dataclass(frozen=True, kw_only=True)
class Noise(Effect):
    """Gaussian noise in each neuron's sum, flat or 1/f up to about `bandwidth`.

    Parameters
    ----------
    white
        The density of the flat part, in volts per root hertz.
    flicker
        The density of the 1/f part at 1 Hz, in volts per root hertz.
    bandwidth
        Hertz above which both parts fall off.
    """

    white: float = _figure(0.0, "V/√Hz", high=1)
    flicker: float = _figure(0.0, "V/√Hz at 1 Hz", high=1)
    bandwidth: float = _figure(1e3, "Hz", low=1, high=1e6)


@dataclass(frozen=True, kw_only=True)
class Converters(Effect):
    """Inputs pass through the DAC, and traces through the multiplexer and the ADC.

    Parameters
    ----------
    adc_inl, dac_inl
        The integral nonlinearity at mid-scale, in codes. It is a parabola over the range.
    settling
        Seconds: the time constant of the multiplexer's line.
    dwell
        Seconds for which the multiplexer stays on each neuron, where no controller sets that.
    """

    adc_inl: float = _figure(0.0, "codes", high=1e3)
    dac_inl: float = _figure(0.0, "codes", high=1e3)
    settling: float = _figure(0.0, "s", high=1)
    dwell: float = _figure(1e-6, "s", low=1e-12, high=1)


@dataclass(frozen=True, kw_only=True)
class Faults(Effect):
    """Broken parts.

    Parameters
    ----------
    dead_neurons
        The probability that a neuron stays at 0 V.
    stuck_open
        The probability that a crosspoint, a cut or a filter's switch never closes.
    stuck_closed
        The probability that a crosspoint or a cut never opens.
    stuck_bits
        The probability that a bit of a synapse's word is stuck, at 0 or at 1 alike.
    """

    dead_neurons: float = _chance()
    stuck_open: float = _chance()
    stuck_closed: float = _chance()
    stuck_bits: float = _chance()


def _as_curve(name: str, value: object) -> Curve:
    """A curve may be given as rows of x and y."""
    if isinstance(value, Curve):
        return value
    return Curve(*zip(*table(2).metadata["rule"](name, value), strict=True))


Rows = tuple[tuple[float, ...], ...]
_STRAIGHT = Curve([-16, 16], [-16, 16])
_EXACT = ((1.0, 1.0, 0.0, 1.0, 0.0, 1.0),)


@dataclass(frozen=True, kw_only=True)
class Transistors(Effect):
    """Transistor cells, as `characterise` simulated them. `Cells.device` fills this in.

    A spread is a standard deviation, and counts only on a device that also has `Mismatch`. That of
    a current mirror is given for weak inversion. It falls as the voltage `v` on the line rises, by
    the factor `2 / (1 + sqrt(1 + v / knee))`.

    Parameters
    ----------
    neuron_curve
        From volts of sum to volts of output, for a ceiling of 4 V. It is scaled to other ceilings.
    synapse_curve
        From volts on a line to the volts that its synapses multiply. A machine's own curves take
        the place of these two.
    tau
        A factor on the neurons' time constant.
    floor_spread
        The spread of each floor, as a share of it.
    line_offset
        The spread, in volts, of the offset of each line's voltage-to-current converter.
    line_spread
        The spread of that converter's gain, as a share of it.
    line_knee
        Its knee, in volts.
    excite, inhibit
        For each sign, a row for each range of the gain code. A row holds the nominal gain of one
        unit transistor; the share of that which it really gives; the spread and the knee of the
        range's mirror; and the spread and the knee of a unit transistor.
    """

    neuron_curve: Curve | None = field(default=None, metadata={"rule": _as_curve})
    synapse_curve: Curve = field(default=_STRAIGHT, metadata={"rule": _as_curve})
    tau: float = _figure(1.0, "factor", low=0.01, high=100)
    floor_spread: float = _spread()
    line_offset: float = _figure(0.0, "V", high=10)
    line_spread: float = _spread()
    line_knee: float = parameter(1.0, "V")
    excite: Rows = table(6, _EXACT)
    inhibit: Rows = table(6, _EXACT)

    def __post_init__(self) -> None:
        super().__post_init__()
        for row in (*self.excite, *self.inhibit):
            if min(row) < 0 or not all((row[0], row[3], row[5])):
                raise ParameterError(
                    f"transistors has the row {list(row)}; none of its figures may be negative, "
                    "and its ratio and knees must be above 0"
                )


EFFECTS: dict[str, type[Effect]] = {kind.name(): kind for kind in Effect.__subclasses__()}
