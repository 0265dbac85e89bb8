"""The wiring file, which says what devices a board has, what each serves, and on which pins."""

import inspect
import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from neurotile._checks.scalars import one_of, positive
from neurotile._display.words import some
from neurotile._files.disk import StrPath
from neurotile._files.toml import check_format, check_keys, read_toml
from neurotile.errors import FileError, NeurotileError, ParameterError
from neurotile.fpga.core.component import RATE
from neurotile.fpga.core.selection import Selection, left_out, select_inputs, select_neurons
from neurotile.fpga.devices.adc import Mcp3008, Mcp3208
from neurotile.fpga.devices.base import Actuator, Device, Sensor
from neurotile.fpga.devices.constant import Constant
from neurotile.fpga.devices.digit import Digit
from neurotile.fpga.devices.host import Host
from neurotile.fpga.devices.i2s import I2sMicrophone
from neurotile.fpga.devices.microphone import Microphone
from neurotile.fpga.devices.modulators import Leds, Pwm, SigmaDelta
from neurotile.fpga.devices.pdm import PdmMicrophone
from neurotile.fpga.hearing import frames
from neurotile.fpga.hearing.chain import is_recogniser
from neurotile.machine import Configuration

FORMAT = 1

KINDS: dict[str, type[Device]] = {
    "i2s": I2sMicrophone,
    "pdm": PdmMicrophone,
    "mcp3008": Mcp3008,
    "mcp3208": Mcp3208,
    "constant": Constant,
    "pwm": Pwm,
    "sigma-delta": SigmaDelta,
    "leds": Leds,
    "digit": Digit,
    "host": Host,
}

Wiring = StrPath | Mapping[str, Any] | None
"""A file, or its tables without `format`, or None for the usual wiring."""


@dataclass(frozen=True)
class Entry:
    """One device of a plan."""

    kind: type[Device]
    served: Selection
    pins: Mapping[str, object]
    options: Mapping[str, object]


class Plan:
    """A wiring that has been checked against a network."""

    def __init__(self, config: Configuration, wiring: Wiring) -> None:
        self.config, self.file = config, None
        if isinstance(wiring, str | os.PathLike):
            self.file, wiring = wiring, read_toml(wiring)
            check_format(self.file, wiring.get("format"), FORMAT)
        tables = self._usual() if wiring is None else wiring
        with self.blaming():
            check_keys(tables, ["format", "rate", "lost", "devices"], what="wiring")
            devices = check_keys(tables.get("devices", {}), what="devices")
        self.entries = {name: self._entry(name, table) for name, table in devices.items()}
        self.lost = tables.get("lost")
        with self.blaming():
            self._check_devices()
            self.rate = self._rate(tables.get("rate"))

    @contextmanager
    def blaming(self, device: str | None = None) -> Iterator[None]:
        """Put the file, and the table of `device`, before any refusal."""
        try:
            yield
        except NeurotileError as error:
            places = [str(self.file or "the wiring")] + [f"[devices.{device}]"] * bool(device)
            kind = FileError if self.file else ParameterError
            raise kind(f"{', '.join(places)}: {error}") from None

    def of_kind(self, kind: type[Device]) -> dict[str, Entry]:
        """The entries of one kind of device, in order."""
        return {name: each for name, each in self.entries.items() if issubclass(each.kind, kind)}

    def served(self, kind: type[Device]) -> Selection:
        """The signals of all devices of one kind, in order."""
        return [signal for entry in self.of_kind(kind).values() for signal in entry.served]

    @property
    def listens(self) -> bool:
        """Whether it has a cochlea or a spotter, which fix the rate and the scale of voltages."""
        sizes = [len(entry.served) for entry in self.of_kind(Microphone).values()]
        return frames.BANDS in sizes or bool(self.of_kind(Digit))

    def _usual(self) -> dict[str, Any]:
        if is_recogniser(self.config):
            heard = {"kind": "i2s", "serves": frames.INPUT}
            return {"devices": {"mic": heard, "digit": {"kind": "digit", "serves": frames.OUTPUT}}}
        last = list(self.config.symbols.populations)[-1:]
        return {"devices": {"leds": {"kind": "leds", "serves": last}}}

    def _entry(self, name: str, table: object) -> Entry:
        with self.blaming():
            if not (isinstance(name, str) and re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,39}", name)):
                raise ParameterError(
                    f"{name!r:.60} cannot name a device's ports in Verilog; "
                    "use up to 40 letters, digits and underscores, with a letter first"
                )
        with self.blaming(name):
            options = check_keys(table, what="a device")
            kind = KINDS[one_of("kind", options.pop("kind", None), KINDS)]
            known = [*inspect.signature(kind.__init__).parameters][2:]
            check_keys(options, ["pins", *["serves"] * (kind is not Host), *known])
            select = select_inputs if issubclass(kind, Sensor) else select_neurons
            served = select(self.config.symbols, options.pop("serves", []))
            if not served and kind is not Host:
                raise ParameterError('it serves nothing; add a line such as serves = "NAME"')
            return Entry(kind, served, check_keys(options.pop("pins", {}), what="pins"), options)

    def _check_devices(self) -> None:
        if unmapped := left_out(self.config.symbols, self.served(Sensor)):
            name = unmapped[0].rpartition("[")[0]
            start = "add a sensor" if self.file else "give --wiring a file with a sensor"
            raise ParameterError(
                f'nothing drives the input {some(unmapped)}; {start}, or a "constant", such as:\n'
                + f"format = {FORMAT}\n" * (not self.file)
                + f'[devices.sensor]\nkind = "mcp3208"\nserves = {json.dumps(name)}'
            )
        if len(hosts := self.of_kind(Host)) > 1:
            raise ParameterError(f"{some(hosts)} are all hosts; keep one")
        if not (hosts or self.of_kind(Actuator)):
            raise ParameterError('nothing shows an output; add a device of kind "leds" or "pwm"')

    def _rate(self, given: object) -> float:
        usual = 1 / frames.PERIOD if self.listens else RATE
        rate = usual if given is None else positive("rate", given)
        if self.listens and rate != usual:
            raise ParameterError(
                f"rate is {rate:g}, but the cochlea and the spotter work at {usual:g} frames a "
                "second; leave it out"
            )
        return rate
