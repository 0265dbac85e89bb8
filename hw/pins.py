"""cocotb drivers and monitors for the pins of the control logic."""

import re
from collections.abc import Callable
from typing import Any

import cocotb
from cocotb.clock import Clock
from cocotb.simtime import convert, get_sim_time
from cocotb.triggers import ClockCycles, Event, FallingEdge, First, ReadOnly, RisingEdge, Timer

from neurotile.hw.ports import ConfigOp
from neurotile.machine.protocol import END

__all__ = ["ConfigDriver", "Monitor", "SerialPort", "now", "start_board"]

_PICOSECONDS = 1e12
_RUNS = re.compile("0+|1+")


def now() -> float:
    """The HDL simulator's time, in seconds."""
    return float(get_sim_time("ps")) / _PICOSECONDS


def _timer(seconds: float) -> Timer:
    return Timer(max(1, round(seconds * _PICOSECONDS)), "ps")


async def start_board(dut: Any, clock: float) -> None:
    """Start `dut.clk` at `clock` Hz, and reset. Inputs that `dut` has get their idle levels."""
    for name in ("rx", "rst", "power_on"):
        if hasattr(dut, name):
            getattr(dut, name).value = 1
    for name in ("claim", "valid", "op", "page", "index", "write_data"):
        if hasattr(dut, f"local_{name}"):
            getattr(dut, f"local_{name}").value = 0
    for name in ("adc_busy", "adc_code"):
        if hasattr(dut, name):
            getattr(dut, name).value = 0
    period = 2 * round(_PICOSECONDS / clock / 2)
    Clock(dut.clk, period, "ps", impl="gpi").start(start_high=False)
    await ClockCycles(dut.clk, 2)
    await FallingEdge(dut.clk)
    for name in ("rst", "power_on"):
        if hasattr(dut, name):
            getattr(dut, name).value = 0
    await _timer(0.25 / clock)  # from here on, whole bit times keep clear of the clock's edges


class SerialPort:
    """The host's end of the serial line: it drives the design's `rx` and listens to its `tx`.

    It wakes on edges, not on every bit or cycle. `baud` may be changed at any time.
    """

    def __init__(self, rx: Any, tx: Any, baud: float) -> None:
        self.rx, self.tx, self.baud = rx, tx, baud
        self._received = bytearray()
        self._ended = Event()
        cocotb.start_soon(self._listen())

    async def write(self, data: bytes) -> None:
        """Send bytes back to back."""
        levels = "".join(f"0{f'{byte:08b}'[::-1]}1" for byte in data)
        bit = convert(1 / self.baud * _PICOSECONDS, "ps", to="step", round_mode="round")
        for count, run in enumerate(_RUNS.findall(levels)):
            self.rx.value = count % 2
            await Timer(bit * len(run), "step")

    async def read(self, timeout: float) -> bytes:
        """Bytes up to and including the next `END`; fewer after `timeout` seconds of silence."""
        seen = -1
        while END not in self._received and seen < (seen := len(self._received)):
            self._ended.clear()
            await First(self._ended.wait(), _timer(timeout))
        count = self._received.find(END) + 1 or len(self._received)
        data, self._received = bytes(self._received[:count]), self._received[count:]
        return data

    async def sleep(self, seconds: float) -> None:
        """Let simulated time pass."""
        await _timer(seconds)

    async def _listen(self) -> None:
        edges: list[tuple[int, int]] = []
        cocotb.start_soon(self._note_edges(edges))
        falling = FallingEdge(self.tx)
        while True:
            await falling
            start = get_sim_time()
            bit = convert(1 / self.baud * _PICOSECONDS, "ps", to="step", round_mode="round")
            await Timer(bit * 19 // 2, "step")  # to the middle of the stop bit
            levels = 0
            for time, level in edges:
                if time > start:
                    onward = -1 << round((time - start) / bit)
                    levels = levels | onward if level else levels & ~onward
            edges.clear()
            if levels >> 9 & 1:
                self._received.append(levels >> 1 & 0xFF)
                if self._received[-1] == END:
                    self._ended.set()

    async def _note_edges(self, edges: list[tuple[Any, int]]) -> None:
        while True:
            await self.tx.value_change
            edges.append((get_sim_time(), self.tx.value == 1))


class ConfigDriver:
    """Gives orders on a `ConfigPort` whose pins are named `prefix_valid` and so on."""

    def __init__(self, dut: Any, prefix: str = "local") -> None:
        self._dut, self._prefix = dut, prefix

    async def write(self, page: int, content: bytes) -> None:
        """Stage a page."""
        await self.order(ConfigOp.SELECT, page=page)
        for index, byte in enumerate(content):
            await self.order(ConfigOp.WRITE, index=index, write_data=byte)
        await self.order(ConfigOp.COMMIT)
        self.release()

    async def read(self, page: int) -> bytes:
        """The live content of a page."""
        size, _ = await self.order(ConfigOp.SELECT, page=page)
        content = bytes([(await self.order(ConfigOp.READ, index=k))[1] for k in range(size)])
        self.release()
        return content

    async def latch(self) -> None:
        """Make the staged pages live."""
        await self.order(ConfigOp.LATCH)
        self.release()

    async def order(self, op: ConfigOp, *, patience: int = 1 << 20, **pins: int) -> tuple[int, int]:
        """Claim the port and give one order. Return `size` and `read_data`."""
        await FallingEdge(self._dut.clk)
        for name, value in {"claim": 1, "valid": 1, "op": op.value, **pins}.items():
            self._pin(name).value = value
        for _ in range(patience):
            await RisingEdge(self._dut.clk)
            if self._pin("ready").value == 1:
                self._pin("valid").value = 0
                return int(self._pin("size").value), int(self._pin("read_data").value)
        raise TimeoutError(f"{op.name} was not taken within {patience} cycles")

    def release(self) -> None:
        """Let others use the port."""
        self._pin("claim").value = 0

    def _pin(self, name: str) -> Any:
        return getattr(self._dut, f"{self._prefix}_{name}")


class Monitor:
    """Collects `sample()` in `seen`, with settled values, each time `strobe` rises."""

    def __init__(self, strobe: Any, sample: Callable[[], Any]) -> None:
        self.seen: list[Any] = []
        cocotb.start_soon(self._watch(strobe, sample))

    async def _watch(self, strobe: Any, sample: Callable[[], Any]) -> None:
        while True:
            await RisingEdge(strobe)
            await ReadOnly()
            if strobe.value == 1:  # not a glitch
                self.seen.append(sample())
