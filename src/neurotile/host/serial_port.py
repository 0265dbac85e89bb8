"""The serial back end: a board on a real port, with analog chips or the emulator behind it."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from neurotile._checks import positive
from neurotile._files import StrPath
from neurotile._lazy import optional
from neurotile.errors import HostError, ParameterError
from neurotile.host.driver import Driver
from neurotile.host.emulated import EmulatorBackend
from neurotile.host.link import Link
from neurotile.host.wired import WiredBackend
from neurotile.machine import Configuration, Machine
from neurotile.machine.configuration import require_configuration
from neurotile.machine.protocol import END, Command, Identity, Target
from neurotile.sim import Device
from neurotile.sim.device.silicon import Silicon

__all__ = ["SerialTransport", "connect_serial"]

_LONGEST = 1 << 18  # bytes; no frame is as long, even if all of it is stuffed


class SerialTransport:
    """A serial port, through pyserial."""

    def __init__(self, port: StrPath, baud: float, timeout: float) -> None:
        serial = optional("serial", "serial")
        self._name, self._held = os.fspath(port), bytearray()
        baud = round(positive("baud", baud))
        try:
            self._port = serial.Serial(self._name, baud, exclusive=True, write_timeout=timeout)
        except (OSError, ValueError) as error:
            ports = [
                each.device for each in optional("serial.tools.list_ports", "serial").comports()
            ]
            number = getattr(error, "errno", None)
            raise HostError(
                f"{self._name}: cannot open it as a serial port at {baud:,} baud: "
                f"{os.strerror(number) if number else error}; check that the board is plugged in, "
                f"that you may use the port and that no other program does "
                f"(ports found: {', '.join(sorted(ports)) or 'none'})"
            ) from None
        # An FTDI chip otherwise sits on each short reply for 16 ms.
        with suppress(AttributeError, NotImplementedError, OSError, ValueError):
            self._port.set_low_latency_mode(True)

    def write(self, data: bytes) -> None:
        """Send bytes."""
        with self._plugged():
            self._port.write(data)

    def read(self, timeout: float) -> bytes:
        """Bytes up to and including the next `END`; fewer after `timeout` seconds."""
        # A port that babbles must end the wait as surely as a silent one.
        deadline = time.monotonic() + timeout
        with self._plugged():
            if self._port.timeout != timeout:
                self._port.timeout = timeout
            while END not in self._held and len(self._held) < _LONGEST:
                if time.monotonic() > deadline or not (more := self._port.read(1)):
                    break
                self._held += more + self._port.read(self._port.in_waiting)
        count = self._held.find(END) + 1 or len(self._held)
        data, self._held = bytes(self._held[:count]), self._held[count:]
        return data

    def sleep(self, seconds: float) -> None:
        """Let time pass."""
        time.sleep(seconds)

    def close(self) -> None:
        """Free the port."""
        self._port.close()

    @contextmanager
    def _plugged(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise HostError(
                f"{self._name}: the port stopped working ({error}); "
                "plug the board in, and connect again"
            ) from None


def connect_serial(
    target: Configuration | Machine,
    port: StrPath,
    *,
    baud: float = 3_000_000,
    timeout: float = 1.0,
    device: Device | None = None,
    seed: int = 0,
) -> Driver:
    """A driver for the board on `port`, configured if `target` is a configuration.

    `timeout` is in seconds, for each reply. `device` and `seed` name the chips whose flaws an
    emulator takes on, as for `simulate`.
    """
    machine = target if isinstance(target, Machine) else require_configuration(target).machine
    silicon = Silicon(device, machine, seed)  # which checks them
    transport = SerialTransport(port, baud, positive("timeout", timeout))
    try:
        link = Link(transport, timeout=timeout)
        try:
            identity = Identity.unpack(link.request(Command.HELLO))
        except HostError as error:
            if str(error).startswith(os.fspath(port)):
                raise
            raise HostError(f"{os.fspath(port)}, at {baud:,.0f} baud: {error}") from None
        if identity.target == Target.EMULATOR:
            driver = Driver(EmulatorBackend(machine, link, device, seed))
        elif silicon.device.effects:
            raise ParameterError(
                f"{os.fspath(port)} leads to analog chips, which have flaws of their own; "
                "leave out the device"
            )
        else:
            driver = Driver(WiredBackend(machine, link))
        if isinstance(target, Configuration):
            driver.configure(target)
    except BaseException:
        transport.close()
        raise
    return driver
