"""The UART against cocotbext-uart, which shares no code with it."""

import logging
import random

import cocotb
from cocotb.triggers import ClockCycles, FallingEdge, RisingEdge, Timer
from cocotbext.uart import UartSink, UartSource

from neurotile.hw import Monitor, start_board
from support.benches import bounded_test, subject

CLOCK = 1e6
DIVISOR, RECEIVER = subject()
BAUD = CLOCK / DIVISOR


@bounded_test(skip=not RECEIVER)
@cocotb.parametrize(error=[-0.02, 0, 0.02])
async def bytes_arrive_at_any_phase(dut, error):
    await start_board(dut, CLOCK)
    source = UartSource(dut.rx, baud=BAUD * (1 + error))
    source.log.setLevel(logging.WARNING)
    monitor, sent = Monitor(dut.bytes_valid, lambda: int(dut.bytes_payload.value)), []
    for _ in range(20):
        await Timer(random.randrange(1, 3000), "ns")
        sent += (burst := [0x00, 0xFF, 0x7F, 0x80, *random.randbytes(4)])
        await source.write(burst)
        await source.wait()
    await ClockCycles(dut.clk, 8)
    assert monitor.seen == sent


@bounded_test(skip=not RECEIVER)
async def a_glitch_and_a_missing_stop_bit_make_no_byte(dut):
    await start_board(dut, CLOCK)
    monitor = Monitor(dut.bytes_valid, lambda: int(dut.bytes_payload.value))
    for low in (1, 9 * DIVISOR + (DIVISOR + 1) // 2):
        for level, cycles in ((0, low), (1, 25 * DIVISOR)):
            await FallingEdge(dut.clk)
            dut.rx.value = level
            await ClockCycles(dut.clk, cycles)
    assert monitor.seen == []
    assert dut.idle.value == 1


@bounded_test(skip=RECEIVER)
@cocotb.parametrize(error=[-0.02, 0.02])
async def bytes_leave_in_order(dut, error):
    dut.bytes_valid.value = dut.bytes_payload.value = 0
    await start_board(dut, CLOCK)
    sink = UartSink(dut.tx, baud=BAUD * (1 + error))
    sink.log.setLevel(logging.WARNING)
    for byte in (sent := random.randbytes(40)):
        dut.bytes_payload.value, dut.bytes_valid.value = byte, 1
        await RisingEdge(dut.clk)
        while dut.bytes_ready.value == 0:
            await RisingEdge(dut.clk)
        dut.bytes_valid.value = 0
        if random.random() < 0.3:
            await ClockCycles(dut.clk, random.randrange(1, 15 * DIVISOR))
    await ClockCycles(dut.clk, 12 * DIVISOR)
    assert sink.read_nowait() == sent
