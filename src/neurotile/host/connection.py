"""Opens a driver on one of the back ends."""

import pkgutil
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from neurotile._checks.scalars import one_of, whole
from neurotile._files.disk import StrPath
from neurotile.errors import ParameterError
from neurotile.host.driver import Driver
from neurotile.machine import Configuration, ControlBoard, Machine
from neurotile.machine.bus_map import Bus
from neurotile.machine.configuration import require_configuration
from neurotile.sim import Device
from neurotile.sim.device.device import as_device

if TYPE_CHECKING:
    from neurotile.fpga import Board


class Registration(NamedTuple):
    """How to open a back end: `opener(machine, device, seed, **options)`, imported on first use."""

    opener: str
    options: tuple[str, ...]  # the arguments of `connect` that it takes


BACKENDS = {
    "behavioural": Registration("neurotile.host.behavioural:BehaviouralBackend", ("board",)),
    "rtl": Registration("neurotile.host.rtl:open_rtl", ("board", "simulator", "waves", "bus")),
    "emulator": Registration("neurotile.host.emulated:open_emulator", ("board",)),
    "serial": Registration("neurotile.host.serial_port:open_serial", ("port", "baud", "timeout")),
}


def connect(
    target: Configuration | Machine,
    backend: Literal["behavioural", "rtl", "emulator", "serial"] = "behavioural",
    *,
    device: Device | None = None,
    seed: int = 0,
    board: "ControlBoard | Board | str | None" = None,
    simulator: str | None = None,
    waves: StrPath | None = None,
    bus: Bus | None = None,
    port: StrPath | None = None,
    baud: float | None = None,
    timeout: float | None = None,
) -> Driver:
    """Open a driver for a machine, on one of the back ends.

    Parameters
    ----------
    target
        A configuration, which is loaded at once, or a machine.
    backend
        `"behavioural"` is the analog simulator, and `"rtl"` joins that to the control logic's
        Verilog. `"emulator"` is the bit-exact model of the FPGA emulator. `"serial"` is a board.
    device, seed
        The physics of the chips, ideal by default, and the number that names one set of them.
    board
        For the first two back ends, a `ControlBoard`, of 1 MHz by default. For the emulator, an
        `fpga.Board`, its TOML file or the name of one.
    simulator, waves
        For `"rtl"`: `"icarus"`, the default, or `"verilator"`; and a `.vcd` or `.fst` file to
        write on closing.
    bus
        For `"rtl"`, the host interface: `"wishbone"`, the default, `"axi4-lite"`, `"spi"` or
        `"uart"`. They give the same readings.
    port, baud, timeout
        For `"serial"`: the port; its bits a second, 3,000,000 by default; and the seconds that a
        reply may take, 1 by default.

    Returns
    -------
    Driver
        Close it, or use it in a `with` statement.
    """
    machine = machine_of(target)
    one_of("backend", backend, BACKENDS)
    given: dict[str, Any] = {"board": board, "simulator": simulator, "waves": waves, "bus": bus}
    given |= {"port": port, "baud": baud, "timeout": timeout}
    options = {name: value for name, value in given.items() if value is not None}
    for name in options:
        if name not in BACKENDS[backend].options:
            owner = next(each for each in BACKENDS if name in BACKENDS[each].options)
            raise ParameterError(
                f"the {backend!r} back end takes no {name}; leave it out, or pass backend={owner!r}"
            )
    if waves is not None and isinstance(target, Configuration):
        options["symbols"] = target.symbols  # to name the voltages
    opener = pkgutil.resolve_name(BACKENDS[backend].opener)
    driver = Driver(opener(machine, as_device(device), whole("seed", seed), **options))
    if isinstance(target, Configuration):
        try:
            driver.configure(target)
        except BaseException:
            driver.close()
            raise
    return driver


def machine_of(target: Configuration | Machine) -> Machine:
    """A machine, or that of a configuration."""
    return target if isinstance(target, Machine) else require_configuration(target).machine
