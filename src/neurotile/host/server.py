"""The cocotb end of the co-simulation back end. Its standard input is a socket to `rtl`."""

import os
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

import cocotb

from neurotile.errors import NeurotileError
from neurotile.host.bridge import AnalogBridge
from neurotile.hw.pins import SerialPort, now, start_board


class _Bridge(AnalogBridge):
    """Keeps the analog model's errors for the host, instead of failing the simulation."""

    error: NeurotileError | None = None

    def _attend(self, act: Callable[[], None]) -> None:
        for step in (self._catch_up, act):
            try:
                step()
            except NeurotileError as error:
                self.error = self.error or error


@cocotb.test()
async def serve(dut: Any) -> None:
    """Serve calls until the host hangs up."""
    pipe = Connection(os.dup(0))
    _, (machine, board, device, seed) = pipe.recv()
    await start_board(dut, board.clock)
    port = SerialPort(dut.rx, dut.tx, board.baud)
    bridge = _Bridge(dut, machine, device=device, seed=seed)
    answer: object = None
    while True:
        try:
            pipe.send(bridge.error or answer)
            name, arguments = pipe.recv()
        except (EOFError, ConnectionError):
            return
        bridge.error = answer = None
        if name == "patch":
            bridge.patch(*arguments)
        elif name == "cycles":
            answer = round(now() * board.clock)
        else:
            answer = await getattr(port, name)(*arguments)
