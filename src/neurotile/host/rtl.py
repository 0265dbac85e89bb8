"""The co-simulation back end: the host's bus ends at the pins of the RTL, in another process.

`server` is the other end. The analog model stays in this process, so its warnings reach the user.
Simulated time moves only while a call is being served, so results never depend on how fast either
process runs.
"""

import socket
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from neurotile._checks.scalars import instance, one_of
from neurotile._files.disk import StrPath
from neurotile._runtime.scratch import Scratch
from neurotile.errors import HostError, NeurotileError
from neurotile.host.analog_half import AnalogHalf
from neurotile.host.backend import SIMULATED_BOARD
from neurotile.host.bus_link import BusLink
from neurotile.host.link import Link, Requests
from neurotile.host.model_calls import QUESTIONS
from neurotile.host.remote import Remote
from neurotile.host.wired import WiredBackend
from neurotile.hw.fixture import BENCH, bench_files, top_module, write_sources
from neurotile.hw.runner import Simulation
from neurotile.machine import Machine, Symbols
from neurotile.machine.board import ControlBoard, identity_of
from neurotile.machine.bus_map import BUSES, Bus
from neurotile.sim import Device


class RtlTransport:
    """The host's pins in a co-simulation that it starts, and ends on `close`.

    It is a `Transport` if `bus` is the UART, and else a `Master`. `symbols` name the voltages in
    the `waves`.
    """

    def __init__(
        self,
        machine: Machine,
        board: ControlBoard,
        device: Device,
        seed: int,
        *,
        simulator: str = "icarus",
        bus: Bus = "uart",
        waves: StrPath | None = None,
        symbols: Symbols | None = None,
    ) -> None:
        def sources() -> list[Path]:
            files = bench_files(machine, board, bus, volts=waves is not None, symbols=symbols)
            return write_sources(folder, files | {f"{BENCH}.sv": top_module(BENCH, bus)})

        instance("board", board, ControlBoard)
        one_of("bus", bus, BUSES)
        identity_of(board, machine)  # refuses a machine that is too large
        self.bus, self._scratch, self._model = bus, Scratch(), AnalogHalf(machine, device, seed)
        folder = self._scratch.path
        mine, theirs = socket.socketpair()
        self._pipe = Connection(mine.detach())
        with theirs:
            self._simulation = Simulation(
                "neurotile.host.server",
                sources,
                BENCH,
                folder,
                simulator=simulator,
                waves=waves,
                stdin=theirs.fileno(),
            )
        self.call("start", self._model.wiring, board.clock)

    def call(self, name: str, *arguments: object) -> Any:
        """Call a method of the server."""
        if self._pipe.closed:
            raise HostError("the co-simulation has ended; connect again")
        try:
            self._pipe.send((name, arguments))
            answer = self._await_answer()
        except (EOFError, OSError):
            self.close()  # raises the reason, with the simulator's log
            raise HostError("the co-simulation ended without a word; connect again") from None
        except BaseException:  # interrupted: the answer would go to the next call
            self._simulation.kill()
            self._pipe.close()
            self._scratch.close()
            raise
        if isinstance(answer, NeurotileError):
            raise answer
        return answer

    def _await_answer(self) -> Any:
        """Work the analog model until the server answers. Its first error replaces the answer."""
        errors: list[NeurotileError] = []
        while True:
            name, content = self._pipe.recv()
            if name is None:
                return errors[0] if errors else content
            try:
                result = getattr(self._model, name)(*content)
            except NeurotileError as error:
                errors.append(error)
                result = QUESTIONS.get(name)
            if name in QUESTIONS:
                self._pipe.send(result)

    def patch(self, symbols: Symbols) -> None:
        """Wire DAC channels and the reference to the analog model's pads."""
        self.call("patch", symbols.channels)
        self._model.patch(symbols)

    def write(self, *arguments: object) -> Any:
        """Send bytes; or write words to an address."""
        return self.call("write", *arguments)

    def read(self, *arguments: object) -> Any:
        """The next frame, unless a time-out passes; or so many words from an address."""
        return self.call("read", *arguments)

    def sleep(self, seconds: float) -> None:
        """Let simulated time pass."""
        self.call("sleep", seconds)

    @property
    def cycles(self) -> int:
        """Clock cycles simulated so far."""
        return int(self.call("cycles"))

    def close(self) -> None:
        """End the simulation, and save its waveforms."""
        try:
            if not self._pipe.closed:
                self._pipe.close()
                self._simulation.finish()
        finally:
            self._scratch.close()


def open_rtl(
    machine: Machine,
    device: Device,
    seed: int,
    board: ControlBoard = SIMULATED_BOARD,
    bus: Bus = "wishbone",
    **options: Any,
) -> WiredBackend:
    """The back end of the control logic's Verilog, in a simulator of its own."""
    transport = RtlTransport(machine, board, device, seed, bus=bus, **options)
    return rtl_backend(machine, board, transport)


def rtl_backend(machine: Machine, board: ControlBoard, transport: RtlTransport) -> WiredBackend:
    """The wired back end, with the analog bridge at the patch panel."""
    remote = Remote(link_over(transport, machine, board, serial=transport.bus == "uart"))
    return WiredBackend(machine, remote, transport.patch)


def link_over(host: Any, machine: Machine, board: ControlBoard, *, serial: bool) -> Requests:
    """What carries commands over a simulated serial line, or else a bus."""
    return (Link if serial else BusLink)(host, reply_timeout(machine, board))


def reply_timeout(machine: Machine, board: ControlBoard) -> float:
    """Simulated seconds within which a sound board answers, even if local logic is ahead of it."""
    return (32 * identity_of(board, machine).payload + 100 * board.divisor) / board.clock
