"""cocotb test of `ControlLogic`, with a 74HC595 or a 74HC165 on each of its data pins."""

import cocotb
import numpy as np
from cocotb.triggers import FallingEdge, RisingEdge

from neurotile.fpga.control import FRAME, ControlLogic
from neurotile.hw.pins import SerialPort, start_board
from neurotile.hw.ports import ChainOp
from neurotile.machine import Machine
from neurotile.machine.board import ControlBoard
from neurotile.machine.protocol import REPLY, REQUEST, Command, Instruction, frame, unframe

MACHINE, BOARD = Machine(1, 2), ControlBoard(clock=600_000, program=8, samples=8)


class Outside:
    """The shift registers, and behind them a neuron chip's register, a DAC and an ADC."""

    def __init__(self, dut):
        logic = ControlLogic(MACHINE, BOARD)
        logic._MustUse__silence = logic._logic._MustUse__silence = True
        self.dut, self.outputs, self.inputs = dut, list(logic.outputs), list(logic.inputs)
        self.sending, self.receiving = [0] * len(dut.send), [0] * len(dut.receive)
        self.pins, self.written, self.dacs = {}, [], {}
        for job in (self._shift, self._latch, self._load):
            cocotb.start_soon(job())

    async def _shift(self):
        while True:
            await RisingEdge(self.dut.shift)
            send = int(self.dut.send.value)
            self.sending = [(old << 1 | send >> k & 1) & 255 for k, old in enumerate(self.sending)]
            self._show([old << 1 & 255 for old in self.receiving])

    async def _latch(self):
        while True:
            await RisingEdge(self.dut.latch)
            bits, pins = int.from_bytes(bytes(self.sending), "little"), {}
            for k, label in enumerate(self.outputs):
                name, bit = _split(label)
                pins[name] = pins.get(name, 0) | (bits >> k & 1) << bit
            if pins["chain_ck"] and pins["chain_op"] == ChainOp.SHIFT:
                self.written.append((pins["chain_column"], pins["chain_slot"], pins["chain_send"]))
            if pins["dac_write"]:
                self.dacs[pins["dac_channel"]] = pins["dac_code"]
            self.pins = pins

    async def _load(self):
        while True:
            await FallingEdge(self.dut.load_n)
            # Each answer is there only in the very cycle of its question.
            answers = {
                "chain_back": 0x96 * self.pins["chain_ck"],
                "adc_code": 0xA53 * self.pins["adc_convert"],
                "adc_busy": 0,
            }
            places = enumerate(map(_split, self.inputs))
            bits = sum((answers[name] >> bit & 1) << k for k, (name, bit) in places)
            self._show(list(bits.to_bytes(len(self.receiving), "little")))

    def _show(self, registers):
        self.receiving = registers
        self.dut.receive.value = sum(byte >> 7 << k for k, byte in enumerate(registers))


def _split(label):
    name, _, bit = label.rstrip("]").partition("[")
    return name, int(bit or 0)


@cocotb.test()
async def every_kind_of_pin_passes_the_shift_registers(dut):
    dut.receive.value = 0
    await start_board(dut, BOARD.clock * FRAME)
    port, outside = SerialPort(dut.rx, dut.tx, BOARD.baud), Outside(dut)

    async def request(command, argument=0, payload=b""):
        await port.write(frame(REQUEST.pack(command, command, argument) + payload))
        reply = unframe(await port.read(100 / BOARD.baud))
        assert reply[: REPLY.size] == bytes([command, 0])
        return reply[REPLY.size :]

    await request(Command.HELLO)
    await request(Command.WRITE, 4 << 16 | 1, b"\x1b")
    assert outside.written == [(4, 1, 0x1B)]
    assert await request(Command.READ, 4 << 16 | 1) == b"\x96"
    words = np.array([Instruction.SET << 30 | 261 << 16 | 0xC35, Instruction.SCAN << 30], "<u4")
    await request(Command.PROGRAM, 0, words.tobytes())
    await request(Command.PROBES, 0, bytes(4))
    await request(Command.START)
    assert await request(Command.FETCH, 1 << 16) == b"\x53\x0a"
    assert outside.dacs == {261: 0xC35}
