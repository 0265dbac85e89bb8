"""A board's FPGA and the pins that the logic needs, for a board that Amaranth does not describe.

All of it ends up in constraints and scripts, so only plain names pass.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from neurotile._checks.fields import check_fields, integer, part
from neurotile._checks.scalars import one_of
from neurotile.errors import ParameterError

_GRADES = {  # the pattern of each family's `package` and of its `speed`, each with an example
    "ice40": ((r"[A-Z]{2,4}[0-9]+", "SG48"), ("", "")),
    "ecp5": ((r"BG(256|381|554|756)|MG285", "BG381"), ("[678]", "6")),
    "gowin": (("", ""), ("", "")),
    "xc7": ((r"[a-z]{3}[0-9]+", "csg324"), ("[123]L?", "1")),
}


@dataclass(frozen=True, kw_only=True)
class Pinout:
    """A board's FPGA, and the pins of its package for the oscillator, the serial port and the LEDs.

    Parameters
    ----------
    device, package, speed
        As in an Amaranth platform, such as `"LFE5U-25F"`, `"BG256"` and `"6"`. An iCE40 has no
        `speed`, and a Gowin `device` is the whole part number.
    oscillator
        The pin of the clock input.
    frequency
        The oscillator's frequency, in hertz.
    rx, tx
        The pins on which the FPGA receives and sends serial data.
    leds
        The pins of the LEDs.
    leds_low
        Whether a low pin lights its LED.
    led_attributes
        The Amaranth attributes of the LEDs' pins. By default they get `Board.pin_attributes`, as
        the other pins do.
    """

    device: str = part(str)
    package: str = part(str, "")
    speed: str = part(str, "")
    oscillator: str = part(str)
    frequency: int = integer(low=1)
    rx: str = part(str)
    tx: str = part(str)
    leds: tuple[str, ...] = ()
    leds_low: bool = part(bool, False)
    led_attributes: Mapping[str, str] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        check_fields(self)
        check_pins("Pinout.leds", self.leds)
        check_attributes("Pinout.led_attributes", self.led_attributes)

    def __str__(self) -> str:
        return "its pinout"


def check_pins(name: str, pins: object) -> None:
    """Refuse anything but a list of texts."""
    if not (isinstance(pins, tuple | list) and all(isinstance(pin, str) for pin in pins)):
        raise ParameterError(f"{name} must be a list of pins, each as text, not {pins!r:.60}")


def check_attributes(name: str, attributes: object) -> None:
    """Refuse anything but plain words, by plain names."""
    pairs = attributes.items() if isinstance(attributes, Mapping) else [("", "")]
    if not all(re.fullmatch(r"[\w.]+", str(word), re.ASCII) for pair in pairs for word in pair):
        raise ParameterError(
            f"{name} must map names to words of letters and digits, such as IO_TYPE to "
            f"'LVCMOS33', not be {attributes!r:.60}"
        )


def check_pinout(pinout: Pinout, family: str, free: Sequence[str]) -> None:
    """Refuse a package that `family` cannot have, a malformed pin, and one that is used twice."""
    for name, (pattern, example) in zip(("package", "speed"), _GRADES[family], strict=True):
        if not re.fullmatch(pattern, value := getattr(pinout, name)):
            remedy = f"write one such as {example!r}" if example else "leave it out"
            raise ParameterError(f"Pinout.{name} cannot be {value!r:.60} for {family}; {remedy}")
    uses = [(f"Pinout.{name}", getattr(pinout, name)) for name in ("oscillator", "rx", "tx")]
    uses += [("Pinout.leds", pin) for pin in pinout.leds] + [("Board.pins", pin) for pin in free]
    taken: dict[str, str] = {}
    for name, pin in uses:
        if not re.fullmatch(r"[A-Z]{0,2}[1-9][0-9]{0,2}", pin):
            raise ParameterError(
                f"{name} holds {pin!r:.60}, which is not a pin of a package; "
                "write one such as '25' or 'G2'"
            )
        if pin in taken:
            raise ParameterError(f"pin {pin} is in {taken[pin]}, and again in {name}; remove one")
        taken[pin] = name


def make_platform(pinout: Pinout, family: str, attributes: Mapping[str, str]) -> Any:
    """An Amaranth platform with the resources `clock`, `uart` and `led`."""
    from amaranth import vendor
    from amaranth.build import Attrs, Clock, Pins, Resource, Subsignal

    from neurotile.fpga.families import FAMILIES

    one_of(f"Pinout.device, in the family {family},", pinout.device, FAMILIES[family].parts)
    usual, lit = Attrs(**attributes), Attrs(**(pinout.led_attributes or attributes))
    line = Subsignal("rx", Pins(pinout.rx, dir="i")), Subsignal("tx", Pins(pinout.tx, dir="o"))
    resources = [
        Resource("clock", 0, Pins(pinout.oscillator, dir="i"), Clock(pinout.frequency), usual),
        Resource("uart", 0, *line, usual),
        *(
            Resource("led", k, Pins(pin, dir="o", invert=pinout.leds_low), lit)
            for k, pin in enumerate(pinout.leds)
        ),
    ]
    names = {"device": pinout.device, "package": pinout.package, "speed": pinout.speed}
    if family == "gowin":
        names = {"part": pinout.device, "family": "GW1NR-9C"}
    members = {"default_clk": "clock", "resources": resources, "connectors": [], **names}
    return type("Platform", (getattr(vendor, FAMILIES[family].platform),), members)()
