"""What all devices share: their ports, their clocks and their way with a sample not taken."""

from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from amaranth import Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.cdc import FFSynchronizer
from amaranth.lib.wiring import In, Out
from numpy.typing import ArrayLike

from neurotile._checks.arrays import Ints, real
from neurotile.errors import ParameterError
from neurotile.fpga.core.frames import Frames
from neurotile.fpga.design import VOLT_BITS
from neurotile.fpga.pipeline import Pipeline

FULL_SCALE = 1 << VOLT_BITS
"""A device's codes count from its lowest value up to this."""


class Setting(NamedTuple):
    """What a device is made for."""

    clock: int  # Hz
    rate: float  # frames in a second
    signals: tuple[str, ...]  # of the network, in the order of the device's frames
    span: tuple[float, float]  # the network's volts at the code 0, and at `FULL_SCALE`


class Pin(NamedTuple):
    """One or more of a device's pins, as the FPGA sees them."""

    member: wiring.Member
    leads_to: list[str]  # for the wiring table, in Markdown: a text for each bit


class Device(wiring.Component):
    """Has each of `pins` as a port. `summary` describes it in the wiring table, in Markdown."""

    LIGHTS = False
    """Whether its pins should be the board's own LEDs."""

    def __init__(self, summary: str, pins: dict[str, Pin], **ports: wiring.Member) -> None:
        self.summary, self.pins = summary, pins
        super().__init__({name: pin.member for name, pin in pins.items()} | ports)

    def __new__(cls, *arguments: Any, **options: Any) -> Any:
        device = super().__new__(cls)
        device._MustUse__silence = True  # a refused one, or a model, is never elaborated
        return device


class Sensor(Device):
    """Gives frames on `o`, at its own pace. `lost` pulses if a sample is not taken in time."""

    def __init__(self, summary: str, pins: dict[str, Pin]) -> None:
        super().__init__(summary, pins, o=Out(Frames), lost=Out(1))

    def predict(self, sensed: ArrayLike) -> Ints:
        """The codes `[frame, signal]` for what comes in on the pins from power-up."""
        raise NotImplementedError

    def _offer(self, m: Module, port: Any, strobe: Value, payload: Value) -> None:
        """Put `payload` on the stream `port`, unless the one before is still there."""
        with m.If(port.ready):
            m.d.sync += port.valid.eq(0)
        waiting = port.valid & ~port.ready
        with m.If(strobe & ~waiting):
            m.d.sync += [port.valid.eq(1), port.payload.eq(payload)]
        m.d.sync += self.lost.eq(strobe & waiting)


class Actuator(Device):
    """Takes frames on `i`."""

    def __init__(self, summary: str, pins: dict[str, Pin]) -> None:
        super().__init__(summary, pins, i=In(Frames))

    def predict(self, frames: Ints) -> Ints:
        """What the pins show for each of the frames `[frame, signal]`."""
        raise NotImplementedError


def readings(sensed: ArrayLike, values: range, *columns: int) -> Ints:
    """What a part gives, as rows of `columns`. Refuse numbers that are not among its `values`."""
    rows = real("sensed", sensed)
    if rows.ndim == 0 or rows.shape[1:] != columns:
        shape = f"(frames, {columns[0]})" if columns else "(samples,)"
        raise ParameterError(f"sensed must have the shape {shape}, not {rows.shape}")
    if rows.size and not (
        rows.dtype.kind in "biu" and int(rows.min()) in values and int(rows.max()) in values
    ):
        raise ParameterError(
            f"sensed must hold the part's whole numbers from {values[0]} to {values[-1]}; "
            "scale them and round them"
        )
    return rows.astype(np.int64)


def metronome(m: Module, clock: int, hertz: float) -> Signal:
    """Pulses `hertz` times a second exactly, each time within a cycle of its due instant."""
    ratio = Fraction(hertz).limit_denominator(1000) / clock
    stride, modulus = ratio.numerator, ratio.denominator
    debt = Signal(range(-modulus, stride + 1), init=stride - modulus, name="debt")
    beat = Signal(name="beat")
    m.d.sync += beat.eq(debt >= 0)
    with m.If(debt >= 0):
        m.d.sync += debt.eq(debt + (stride - modulus))
    with m.Else():
        m.d.sync += debt.eq(debt + stride)
    return beat


def sampled(m: Module, pin: Signal, strobe: Value) -> tuple[Signal, Signal]:
    """The level that `pin` has at the clock edge that ends `strobe`, and a later strobe for it."""
    level, now = Signal(name="level"), Signal(name="sampling")
    m.submodules.synchronizer = FFSynchronizer(pin, level)
    m.d.comb += now.eq(strobe)
    return level, Pipeline(m).delay(now, 2)
