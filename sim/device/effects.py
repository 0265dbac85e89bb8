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
    """Random, fixed differences between parts that are meant to be equal."""

    gain: float = _spread()  # of each current mirror, in each of a synapse's two sign paths
    slope: float = _spread()  # of each neuron
    tau: float = _spread()  # of each filter
    offset: float = _figure(0.0, "V", high=10)  # of each neuron's sum
    floor: float = _figure(0.0, "V", high=10)  # of each floor that is not zero
    ceiling: float = _figure(0.0, "V", high=10)

    @classmethod
    def level(cls, spread: float) -> Self:
        """One figure for all, as in "10% mismatch". Voltages get that part of 0.5 V (assumed)."""
        spread = finite("the level of mismatch", spread, 0, 1)
        volts = spread / 2
        return cls(gain=spread, slope=spread, tau=spread, offset=volts, floor=volts, ceiling=volts)


@dataclass(frozen=True, kw_only=True)
class Corner(Effect):
    """A process shift that is common to a whole set of chips."""

    gain: float = _figure(1.0, "factor", low=0.01, high=100)
    tau: float = _figure(1.0, "factor", low=0.01, high=100)  # of filters and neurons
    offset: float = _figure(0.0, "V", low=-10, high=10)
    gain_spread: float = _spread()  # from one set of chips to the next
    tau_spread: float = _spread()


@dataclass(frozen=True, kw_only=True)
class Temperature(Effect):
    """Drift at `rise` kelvin above the temperature for which the chips were designed."""

    rise: float = _figure(0.0, "K", low=-300, high=300)
    gain_drift: float = _figure(0.0, "1/K", low=-0.02, high=0.02)
    tau_drift: float = _figure(0.0, "1/K", low=-0.02, high=0.02)
    offset_drift: float = _figure(0.0, "V/K", high=1)  # a spread: each neuron drifts its own way


@dataclass(frozen=True, kw_only=True)
class Compression(Effect):
    """Synapses are linear up to `start`, then level off towards `start + headroom`."""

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
    """Limits of a neuron's amplifier. `None` is no limit."""

    cutoff: float | None = _figure(None, "Hz", low=1.0)  # adds 1 / (2π cutoff) to its time constant
    slew_rate: float | None = _figure(None, "V/s", low=1.0)


@dataclass(frozen=True, kw_only=True)
class Wiring(Effect):
    """Parasitics along each net's real route. They all act through `on_resistance`."""

    on_resistance: float = _figure(3e3, "Ω", high=1e12)  # of each closed switch
    capacitance: float = _figure(0.0, "F", high=1e-3)  # from each wire to ground
    coupling: float = _figure(0.0, "F", high=1e-3)  # from each wire to each neighbouring track
    off_resistance: float | None = _figure(None, "Ω", low=1.0)  # to ground, at each switch


@dataclass(frozen=True, kw_only=True)
class Noise(Effect):
    """Gaussian noise in each neuron's sum, flat or 1/f up to about `bandwidth`."""

    white: float = _figure(0.0, "V/√Hz", high=1)
    flicker: float = _figure(0.0, "V/√Hz at 1 Hz", high=1)
    bandwidth: float = _figure(1e3, "Hz", low=1, high=1e6)


@dataclass(frozen=True, kw_only=True)
class Converters(Effect):
    """Inputs pass through the DAC, and traces through the multiplexer and the ADC."""

    adc_inl: float = _figure(0.0, "codes", high=1e3)  # the bow at mid-scale
    dac_inl: float = _figure(0.0, "codes", high=1e3)
    settling: float = _figure(0.0, "s", high=1)  # time constant of the multiplexer's line
    dwell: float = _figure(1e-6, "s", low=1e-12, high=1)  # on each neuron, without a controller


@dataclass(frozen=True, kw_only=True)
class Faults(Effect):
    """Broken parts. Each figure is the chance that one part is broken."""

    dead_neurons: float = _chance()  # stay at 0 V
    stuck_open: float = _chance()  # crosspoints, cuts and the switches that insert filters
    stuck_closed: float = _chance()  # crosspoints and cuts
    stuck_bits: float = _chance()  # of synapse words, at 0 or 1 alike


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
    """Cells as `neurotile characterise` measured them. `Cells.device` fills this in.

    The spreads count only on a device that has `Mismatch`. Each is that of weak inversion, and has
    a knee: the line's voltage from which it falls, as `mirrors.falling` says. A row of `excite` or
    `inhibit` is for one range of the gain code. It holds the gain of one unit transistor, the part
    of that which it really gives, and the spreads and knees of the range's mirror and of a unit.
    """

    neuron_curve: Curve | None = field(default=None, metadata={"rule": _as_curve})  # up to 4 V
    synapse_curve: Curve = field(default=_STRAIGHT, metadata={"rule": _as_curve})
    tau: float = _figure(1.0, "factor", low=0.01, high=100)  # of the neurons alone
    floor_spread: float = _spread()
    line_offset: float = _figure(0.0, "V", high=10)  # a spread, of each line's converter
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
