"""Gives each port of a stand-alone design a pin of the board, and writes the wiring table."""

from collections.abc import Mapping
from typing import NamedTuple

from amaranth.lib.wiring import In

from neurotile._checks.names import lookup
from neurotile._display.words import count
from neurotile.errors import ParameterError
from neurotile.fpga.board import Board, platform_of
from neurotile.fpga.devices.base import Device
from neurotile.fpga.standalone.plan import Plan
from neurotile.fpga.top import labels_of, leds_of
from neurotile.hw.register_map import markdown_table

LOST = "lost"


class _Wish(NamedTuple):
    """The bits of one port, and the pins that the plan names for them."""

    device: str | None
    labels: list[str]
    given: object
    known: list[str]  # the pins that it may have
    lights: bool


def assign_pins(plan: Plan, devices: Mapping[str, Device], board: Board) -> dict[str, str]:
    """The pin of each bit of each port. Those that the plan leaves open take the next free ones."""
    leds, wishes = leds_of(platform_of(board)), []
    for name, device in devices.items():
        given = plan.entries[name].pins
        with plan.blaming(name):
            for key in given:
                lookup(key, device.pins, "it has no signal {}")
        for key, pin in device.pins.items():
            labels = labels_of(f"{name}_{key}", len(pin.leads_to))
            known = [*board.pins] if pin.member.flow == In else [*board.pins, *leds]
            wishes.append(_Wish(name, labels, given.get(key), known, device.LIGHTS))
    wishes.append(_Wish(None, [LOST], plan.lost, [*board.pins, *leds], lights=True))

    users: dict[str, str] = {}  # by pin
    for wish in (wish for wish in wishes if wish.given is not None):
        with plan.blaming(wish.device):
            _grant(wish, users, board.title)
    for wish in (wish for wish in wishes if wish.given is None):
        dark, free = ([pin for pin in pins if pin not in users] for pins in (leds, board.pins))
        pins = dark if wish.lights and len(dark) >= len(wish.labels) else free
        if len(pins) < len(wish.labels):
            with plan.blaming(wish.device):
                raise ParameterError(
                    f"it needs {count(len(wish.labels), 'pin')}, but the {board.title} has "
                    f"{len(free)} left; serve fewer signals, or use a larger board"
                )
        users |= zip(pins, wish.labels, strict=False)
    return {label: pin for pin, label in users.items()}


def _grant(wish: _Wish, users: dict[str, str], title: str) -> None:
    pins = wish.given if isinstance(wish.given, list | tuple) else [wish.given]
    if len(pins) != len(wish.labels):
        raise ParameterError(
            f"{wish.labels[0].partition('[')[0]} is given {count(len(pins), 'pin')}; "
            f"give {len(wish.labels)}"
        )
    for label, pin in zip(wish.labels, pins, strict=True):
        name = str(pin) if type(pin) is int else pin  # a package's pins may be numbers
        name = lookup(name, wish.known, f"the {title} has no free pin {{}} for {label}")
        if users.setdefault(name, label) != label:
            raise ParameterError(
                f"the pin {name} is used twice, by {users[name]} and by {label}; move one"
            )


def wiring_table(devices: Mapping[str, Device], pins: Mapping[str, str], title: str) -> str:
    """What to connect to each pin, in Markdown."""
    heads = ["port", "pin", "direction", "connection"]
    parts = ["# Wiring", f"{title}. Nothing here has run on a physical board."]
    for name, device in devices.items():
        rows = [
            [f"`{label}`", f"`{pins[label]}`", "in" if pin.member.flow == In else "out", text]
            for key, pin in device.pins.items()
            for label, text in zip(
                labels_of(f"{name}_{key}", len(pin.leads_to)), pin.leads_to, strict=True
            )
        ]
        parts += [f"## `{name}`", device.summary, *[markdown_table(heads, rows)] * bool(rows)]
    row = [f"`{LOST}`", f"`{pins[LOST]}`", "out", "high once a sample has been lost"]
    return "\n\n".join([*parts, "## Status", markdown_table(heads, [row])]) + "\n"
