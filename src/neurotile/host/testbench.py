"""Mixed-signal testbenches of the user's own: the machine inside a cocotb test, and a runner."""

import tempfile
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from cocotb.task import bridge, resume

from neurotile._files import StrPath
from neurotile.host.backend import SIMULATED_BOARD
from neurotile.host.bridge import AnalogBridge
from neurotile.host.driver import Driver
from neurotile.host.link import Link
from neurotile.host.rtl import reply_timeout
from neurotile.host.wired import WiredBackend
from neurotile.hw.pins import SerialPort, start_board
from neurotile.hw.runner import Simulation
from neurotile.hw.verilog import TOP, write_hdl
from neurotile.machine import Configuration, Machine
from neurotile.machine.board import ControlBoard
from neurotile.machine.configuration import require_configuration
from neurotile.sim import Device

__all__ = ["Bench", "run_testbench"]


class Bench:
    """A configured machine in a cocotb test. Get one from `await Bench.start(dut, config)`.

    Its methods are the `Driver`'s, to be awaited, and `request` is the `Link`'s. `analog` is the
    `AnalogBridge`, and `port` the host's `SerialPort`.
    """

    def __init__(self, driver: Driver, link: Link, analog: AnalogBridge, port: SerialPort) -> None:
        self.driver, self.analog, self.port = driver, analog, port
        self.configure = bridge(driver.configure)
        self.update = bridge(driver.update)
        self.read_back = bridge(driver.read_back)
        self.stimulate = bridge(driver.stimulate)
        self.record = bridge(driver.record)
        self.wait = bridge(driver.wait)
        self.measure = bridge(driver.measure)
        self.discharge = bridge(driver.discharge)
        self.request = bridge(link.request)

    @classmethod
    async def start(
        cls,
        dut: Any,
        config: Configuration,
        *,
        instance: Any = None,
        device: Device | None = None,
        seed: int = 0,
        board: ControlBoard = SIMULATED_BOARD,
    ) -> Self:
        """Start the clock, reset, attach the analog model, and load `config` through `dut.rx`.

        `instance` is the `neurotile_machine` inside `dut`, if `dut` is not that itself.
        """
        machine = require_configuration(config).machine
        await start_board(dut, board.clock)
        port = SerialPort(dut.rx, dut.tx, board.baud)
        analog = AnalogBridge(dut, machine, instance=instance, device=device, seed=seed)
        link = Link(_Line(port), timeout=reply_timeout(machine, board))
        bench = cls(Driver(await bridge(_Backend)(link, analog)), link, analog, port)
        await bench.configure(config)
        return bench


class _Line:
    """A `SerialPort` as the driver's blocking transport."""

    def __init__(self, port: SerialPort) -> None:
        self._port = port

    def write(self, data: bytes) -> None:
        resume(self._port.write)(data)

    def read(self, timeout: float) -> bytes:
        return resume(self._port.read)(timeout)

    def sleep(self, seconds: float) -> None:
        resume(self._port.sleep)(seconds)

    def close(self) -> None:
        """The test's end frees the pins."""


class _Backend(WiredBackend):
    def __init__(self, link: Link, analog: AnalogBridge) -> None:
        self._analog = analog
        super().__init__(analog.machine, link)

    def patch(self, config: Configuration) -> None:
        self._analog.patch(config.symbols)


def run_testbench(
    tests: StrPath,
    machine: Machine,
    *,
    sources: Iterable[StrPath] = (),
    top: str = TOP,
    board: ControlBoard = SIMULATED_BOARD,
    simulator: str = "icarus",
    waves: StrPath | None = None,
    only: str | None = None,
    seed: int = 0,
    folder: StrPath | None = None,
) -> list[str]:
    """Run the cocotb tests of a `.py` file on the machine's Verilog and any further `sources`.

    Return their names. Raise `SimulationError` if one fails or none runs. `only` is a pattern
    for names. The build and `log.txt` are kept if a `folder` is given.
    """
    with ExitStack() as stack:
        place = Path(folder or stack.enter_context(tempfile.TemporaryDirectory()))
        files = [*write_hdl(place, machine, board), *sources]
        return Simulation(
            files, top, tests, place, simulator=simulator, waves=waves, only=only, seed=seed
        ).finish()
