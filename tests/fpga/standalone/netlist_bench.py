"""A cocotb test of a servo's synthesised netlist, from the instant that the FPGA is loaded."""

import cocotb
import numpy as np
from cocotb.clock import Clock
from cocotb.triggers import Timer

from support import parts
from support.clocked import handed
from support.parts import Changes

CODES = np.array([[3000, 500], [700, 1300], [2000, 100]])


@cocotb.test()
async def the_bitstream_holds_the_network(dut):
    dut.adc_cipo.value = 0
    design = handed()()
    cycle = 2 * round(5e11 / design.core.clock)
    Clock(dut.clk, cycle, "ps", impl="gpi").start()
    await Timer(1, "us")
    codes, motor = iter(CODES.ravel().tolist()), Changes(dut.motor_out)
    cocotb.start_soon(parts.mcp3x08(parts.adc_pins(dut, "adc"), 12, lambda channel: next(codes, 0)))
    await Timer(512, "us")  # to the end of the second answer
    expected = design.predict({"adc": CODES})["motor"][:2].repeat(2, axis=0)
    assert len(np.unique(expected)) >= 3  # or the run would prove little
    for bit, cycles in enumerate(expected.T):
        rises, falls = motor.edges(bit)
        widths = np.rint((falls - rises[: len(falls)]) * 1e12 / cycle).tolist()
        assert widths == cycles[cycles > 0].tolist()
    assert dut.lost.value == 0
