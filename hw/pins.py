"""cocotb drivers and monitors for the pins of the control logic."""

import re
from collections.abc import Callable
from typing import Any

import cocotb
from cocotb.clock import Clock
from cocotb.simtime import convert, get_sim_time
from cocotb.triggers import ClockCycles, FallingEdge, ReadOnly, RisingEdge, Timer

from neurotile._checks.scalars import positive
from neurotile.errors import SimulationError
from neurotile.hw.frame_reader import FrameReader
from neurotile.hw.ports import ConfigOp
from neurotile.hw.sim_time import PICOSECONDS, half_period, timer

_PATIENCE = 1 << 20  # cycles for which an order may wait
_RUNS = re.compile("0+|1+")
_IDLE_LOW = {
    "local": ("claim", "valid", "op", "page", "index", "write_data"),
    "adc": ("busy", "code"),
    "wb": ("cyc", "stb"),
    "s_axil": ("awvalid", "wvalid", "arvalid"),
    "spi": ("sck", "copi"),
}


def now() -> float:
    """The HDL simulator's time, in seconds."""
    return float(get_sim_time("ps")) / PICOSECONDS


async def start_board(dut: Any, clock: float) -> None:
    """Start the clock, put the inputs at their idle levels, and pulse the resets.

    Parameters
    ----------
    dut
        The top module. It needs `clk`; `rst`, `power_on` and the other inputs of a
        `neurotile_machine` are driven if it has them.
    clock
        The frequency, in hertz.
    """
    for name in ("rx", "spi_cs_n", "rst", "power_on"):
        if hasattr(dut, name):
            getattr(dut, name).value = 1
    for name in (f"{port}_{pin}" for port, pins in _IDLE_LOW.items() for pin in pins):
        if hasattr(dut, name):
            getattr(dut, name).value = 0
    Clock(dut.clk, 2 * half_period(clock), "ps", impl="gpi").start(start_high=False)
    await ClockCycles(dut.clk, 2)
    await FallingEdge(dut.clk)
    for name in ("rst", "power_on"):
        if hasattr(dut, name):
            getattr(dut, name).value = 0
    await timer(0.25 / clock)  # from here on, whole bit times keep clear of the clock's edges


class SerialPort(FrameReader):
    """The host's end of the serial line, in a cocotb test.

    Parameters
    ----------
    rx
        The design's serial input, which the port drives.
    tx
        The design's serial output, which the port listens to.
    baud
        Bits a second.
    """

    def __init__(self, rx: Any, tx: Any, baud: float) -> None:
        self.baud = positive("baud", baud)
        """Bits a second. It may be changed at any time, and may be wrong on purpose."""
        super().__init__()
        self._rx, self._tx = rx, tx
        cocotb.start_soon(self._listen())

    async def write(self, data: bytes) -> None:
        """Send bytes back to back.

        Parameters
        ----------
        data
            The bytes, such as a `neurotile.host.frame`.
        """
        levels = "".join(f"0{f'{byte:08b}'[::-1]}1" for byte in data)
        bit = self._bit_time()
        for count, run in enumerate(_RUNS.findall(levels)):
            self._rx.value = count % 2
            await Timer(bit * len(run), "step")

    async def sleep(self, seconds: float) -> None:
        """Let simulated time pass.

        Parameters
        ----------
        seconds
            How long, in seconds.
        """
        await timer(seconds)

    def _bit_time(self) -> int:
        """In the simulator's steps."""
        return convert(1 / self.baud * PICOSECONDS, "ps", to="step", round_mode="round")

    async def _listen(self) -> None:
        edges: list[tuple[int, int]] = []
        cocotb.start_soon(self._note_edges(edges))
        falling = FallingEdge(self._tx)
        while True:
            await falling
            start = get_sim_time()
            bit = self._bit_time()
            await Timer(bit * 19 // 2, "step")  # to the middle of the stop bit
            levels = 0
            for time, level in edges:
                if time > start:
                    onward = -1 << round((time - start) / bit)
                    levels = levels | onward if level else levels & ~onward
            edges.clear()
            if levels >> 9 & 1:
                self._receive(bytes([levels >> 1 & 0xFF]))

    async def _note_edges(self, edges: list[tuple[Any, int]]) -> None:
        while True:
            await self._tx.value_change
            edges.append((get_sim_time(), self._tx.value == 1))


class ConfigDriver:
    """Reads and writes the chips' registers through a configuration port, in a cocotb test.

    Parameters
    ----------
    dut
        The module that has the pins, and `clk`.
    prefix
        The start of the pins' names, as in `local_valid`. The default is that of a
        `neurotile_machine`.
    """

    def __init__(self, dut: Any, *, prefix: str = "local") -> None:
        self._dut, self._prefix = dut, prefix

    async def write(self, page: int, content: bytes) -> None:
        """Stage a page, which the next `latch` makes live.

        Parameters
        ----------
        page
            The number of one chip's register, as from `locate_synapse`.
        content
            All the bytes of that register.
        """
        await self.order(ConfigOp.SELECT, page=page)
        for index, byte in enumerate(content):
            await self.order(ConfigOp.WRITE, index=index, write_data=byte)
        await self.order(ConfigOp.COMMIT)
        self.release()

    async def read(self, page: int) -> bytes:
        """The live content of a page.

        Parameters
        ----------
        page
            The number of one chip's register, as from `locate_synapse`.
        """
        size, _ = await self.order(ConfigOp.SELECT, page=page)
        content = bytes([(await self.order(ConfigOp.READ, index=k))[1] for k in range(size)])
        self.release()
        return content

    async def latch(self) -> None:
        """Make the staged pages live."""
        await self.order(ConfigOp.LATCH)
        self.release()

    async def order(
        self, op: ConfigOp, *, page: int | None = None, index: int = 0, write_data: int = 0
    ) -> tuple[int, int]:
        """Claim the port and carry out one operation. The claim lasts until `release`.

        Parameters
        ----------
        op
            The operation.
        page
            The number of one chip's register. By default it stays as it was.
        index
            Which byte of the page to write or read.
        write_data
            The byte to write.

        Returns
        -------
        tuple of int
            The values of the pins `size` and `read_data`.
        """
        await FallingEdge(self._dut.clk)
        levels = {"claim": 1, "valid": 1, "op": op.value, "index": index, "write_data": write_data}
        for name, level in (levels if page is None else levels | {"page": page}).items():
            self._pin(name).value = level
        for _ in range(_PATIENCE):
            await RisingEdge(self._dut.clk)
            if self._pin("ready").value == 1:
                self._pin("valid").value = 0
                return int(self._pin("size").value), int(self._pin("read_data").value)
        raise SimulationError(
            f"{op.name} was not taken within {_PATIENCE:,} cycles; "
            "check that no one else keeps a claim on the port"
        )

    def release(self) -> None:
        """Let others use the port."""
        self._pin("claim").value = 0

    def _pin(self, name: str) -> Any:
        return getattr(self._dut, f"{self._prefix}_{name}")


class Monitor:
    """Samples something each time a strobe rises, in a cocotb test.

    Parameters
    ----------
    strobe
        The signal to watch.
    read
        A function of no arguments, which is called once the signals have settled. `seen` collects
        its results.
    """

    def __init__(self, strobe: Any, read: Callable[[], Any]) -> None:
        self.seen: list[Any] = []
        """What the calls have returned."""
        cocotb.start_soon(self._watch(strobe, read))

    async def _watch(self, strobe: Any, read: Callable[[], Any]) -> None:
        while True:
            await RisingEdge(strobe)
            await ReadOnly()
            if strobe.value == 1:  # not a glitch
                self.seen.append(read())
