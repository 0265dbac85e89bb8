"""The cocotb end of `terminals.simulated`: joins standard input to a design's serial pins."""

import os

import cocotb
from cocotb.triggers import FallingEdge, First, RisingEdge, Timer

from neurotile.hw.pins import SerialPort, start_board
from neurotile.machine.protocol import END


@cocotb.test()
async def serve(dut):
    clock, baud = float(os.environ["CLOCK"]), float(os.environ["BAUD"])
    await start_board(dut, clock)
    port = SerialPort(dut.rx, dut.tx, baud)
    await port.sleep(1100 / clock)  # a board's power-up
    quiet = Timer(round(1000e12 / clock), "ps")
    while True:
        request = b""
        while END not in request:
            try:
                request += os.read(0, 1 << 16)
            except OSError:  # the last user has closed the terminal
                return
        await port.write(request)
        reply = await port.read(5000 / clock)
        # The host sleeps by the wall's clock, so a program must be over before it asks again.
        if len(request) < 16:
            while (
                dut.running.value == 1 or await First(RisingEdge(dut.running), quiet) is not quiet
            ):
                await FallingEdge(dut.running)
        os.write(0, reply)
