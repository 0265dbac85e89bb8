"""cocotb tests of a `Core` behind a bus."""

import cocotb
import numpy as np
from cocotb.triggers import RisingEdge

from neurotile.fpga.core.registers import CoreRegister as Register
from neurotile.fpga.core.registers import CoreStatus
from neurotile.hw import Monitor
from neurotile.hw.pins import now
from support.bus_masters import start_master
from support.clocked import handed

MAKE, DOUBLED = handed()
CORE, (CONFIG,), BUS, CLOCK = MAKE(), MAKE.args, MAKE.keywords["bus"], MAKE.keywords["clock"]
LAST = 1 << 15


async def start(dut):
    dut.clear.value = 0
    return (await start_master(dut, BUS, CLOCK)).access


async def order(access, register, word):
    assert await access(register, word) == 0
    while await access(Register.STATUS) & CoreStatus.BUSY:
        pass


async def send(access, frame):
    for word in (int(frame[0]), int(frame[1]) | LAST):
        assert await access(Register.INPUT, word) == 0


@cocotb.test(timeout_time=1, timeout_unit="sec")
async def frames_pass_through_the_registers(dut):
    access, frames = await start(dut), CORE.encode([[2, 1], [0.5, 4], [4, 0]])
    assert await access(Register.STATUS) == CoreStatus.ROOM
    assert await access(Register.OUTPUT) is None
    await access(Register.IRQ_ENABLE, CoreStatus.STORED)
    for frame in frames:
        await send(access, frame)
    for scan in CORE.predict(frames):
        if not await access(Register.STATUS) & CoreStatus.STORED:
            await RisingEdge(dut.irq)
        assert [await access(Register.OUTPUT) for _ in scan] == [*scan[:-1], scan[-1] | LAST]
    assert await access(Register.STATUS) & CoreStatus.LOST
    assert [await access(Register.MISSED), await access(Register.DROPPED)] == [1, 0]
    await access(Register.CLEAR, 0)
    assert [await access(Register.MISSED), await access(Register.STATUS)] == [0, CoreStatus.ROOM]


@cocotb.test(timeout_time=1, timeout_unit="sec")
async def what_cannot_be_done_is_refused(dut):
    access = await start(dut)
    for address in (2 << 24, 1 << 16, 19 << 6):
        assert await access(Register.ADDRESS, address) is None
    assert (
        await access(Register.ID, 1) is await access(Register.PROBE) is await access(0x34) is None
    )
    assert await access(Register.CLEAR, 0, lanes=2) is None
    await RisingEdge(dut.clk)
    assert await access(Register.PROBE, 0) == 0
    assert await access(Register.WORD, 1) is await access(Register.READING) is None
    for _ in range(4):
        await send(access, [1, 2])
    assert await access(Register.INPUT, 1) is None


@cocotb.test(timeout_time=1, timeout_unit="sec")
async def a_host_watches_and_changes_weights_between_steps(dut):
    """It comes last, as no reset brings the old weights back."""
    access, ticks = await start(dut), Monitor(dut.tick, now)
    assert await access(Register.ID) == 0x4E430100
    assert await access(Register.FINGERPRINT) == CORE.fingerprint
    await send(access, CORE.encode([2, 1]))
    await RisingEdge(dut.tick)

    async def watch(k):
        await order(access, Register.PROBE, CORE.probes["y"][k])
        return CORE.decode(await access(Register.READING))

    assert abs(await watch(17) - 0.375) < 1e-3
    assert abs(await watch(0) - 1.25) < 1e-3
    changes = CORE.changes(DOUBLED)
    assert {address >> 24 for address in changes} == {0, 1}
    for address, word in changes.items():
        await order(access, Register.ADDRESS, address)
        assert CORE.changes(CONFIG, old=DOUBLED)[address] == await access(Register.WORD)
        await order(access, Register.WORD, word)
        assert await access(Register.WORD) == word
    assert abs(await watch(17) - 0.25) < 1e-3
    assert abs(await watch(0) - 2.25) < 1e-3
    assert set(np.rint(np.diff(ticks.seen) * CLOCK)) == {180}
