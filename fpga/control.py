"""The control logic alone, for an FPGA board that drives analog chips.

Its fifty and more pins exceed what small boards have, so they go through shift registers: a
74HC595 for each 8 outputs and a 74HC165 for each 8 inputs, all on one clock. In each cycle of the
logic, every output is shifted out and latched, and then every input is loaded and shifted in.
"""

from collections.abc import Mapping

from amaranth import Cat, EnableInserter, Module, ResetSignal, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from neurotile.hw.array import BoardLogic, pins_of
from neurotile.hw.register_map import markdown_table
from neurotile.machine import ControlBoard, Machine
from neurotile.machine.fabric import fabric_of

TOP = "neurotile_control"

FRAME = 40
"""Cycles of the FPGA's clock in one of the logic's."""
SHIFT_CLOCK = 24e6
"""Hz, about, of the FPGA's clock. The shift registers get half of it."""

_BITS = 8
# The cycles of a frame in which each pin is active. Five lie between latching the outputs and
# loading the inputs, for the chips to answer.
_SEND = range(2, 2 + 2 * _BITS, 2)
_LATCH, _LOAD = 17, 22
_RECEIVE = range(25, 25 + 2 * _BITS, 2)


class ControlLogic(wiring.Component):
    """`BoardLogic` at `board.clock`, which must be the real clock divided by `FRAME`.

    `outputs` and `inputs` name the signal on each pin of the shift registers, 8 to a chip.
    """

    def __init__(self, machine: Machine, board: ControlBoard) -> None:
        self._logic = BoardLogic(machine, board)
        needed = {
            "chain_column": (machine.chip_columns - 1).bit_length(),
            "chain_slot": (2 * machine.rows).bit_length(),
            "dac_channel": (fabric_of(machine).pads - 1).bit_length(),
            "dac_code": machine.dac.bits,
            "adc_code": machine.adc.bits,
        }
        self.outputs: dict[str, Value] = {}
        self.inputs: dict[str, Value] = {}
        for name, (pin, is_input) in pins_of(self._logic).items():
            if not name.startswith(("rx", "tx", "local_", "reading_")):
                for k, bit in enumerate(pin[: needed.get(name)]):
                    label = f"{name}[{k}]" if len(pin) > 1 else name
                    (self.inputs if is_input else self.outputs)[label] = bit
        super().__init__(
            {
                "rx": In(1, init=1),
                "tx": Out(1, init=1),
                "running": Out(1),
                "power_on": Out(1),
                "shift": Out(1),
                "latch": Out(1),
                "load_n": Out(1, init=1),
                "send": Out(-(-len(self.outputs) // _BITS)),
                "receive": In(-(-len(self.inputs) // _BITS)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        phase, logic = Signal(range(FRAME)), self._logic

        def during(name: str, *cycles: int) -> Signal:
            active = Signal(name=name)
            m.d.sync += active.eq(phase.matches(*(cycle - 1 for cycle in cycles)))
            return active

        step = during("step", FRAME - 1)
        m.submodules.logic = EnableInserter(step)(logic)
        m.d.sync += [phase.eq(phase + 1), self.load_n.eq(phase != _LOAD - 1)]
        with m.If(step):
            m.d.sync += phase.eq(0)
        m.d.comb += [
            logic.rx.eq(self.rx),
            self.tx.eq(logic.tx),
            self.running.eq(logic.run),
            self.power_on.eq(ResetSignal()),
            self.shift.eq(during("shifting", *_SEND, *_RECEIVE[:-1])),
            self.latch.eq(during("latching", _LATCH)),
        ]

        # Both kinds of chip move their bits from A towards H, so H goes first.
        outgoing, incoming = Signal(_BITS * len(self.send)), Signal(_BITS * len(self.receive))
        with m.If(phase == 0):
            m.d.sync += outgoing.eq(Cat(self.outputs.values()))
        with m.Elif(self.shift):
            m.d.sync += outgoing.eq(outgoing << 1)
        m.d.comb += self.send.eq(outgoing[_BITS - 1 :: _BITS])
        with m.If(during("sampling", *(cycle - 1 for cycle in _RECEIVE))):
            for k, pin in enumerate(self.receive):
                chip = incoming.word_select(k, _BITS)
                m.d.sync += chip.eq(Cat(pin, chip))
        m.d.comb += Cat(self.inputs.values()).eq(incoming)
        return m


def wiring_document(logic: ControlLogic, connectors: Mapping[str, str]) -> str:
    """Tables of what to connect to the board's pins, and to the shift registers, in Markdown."""
    pins = ([f"`{signal}`", f"`{pin}`"] for signal, pin in connectors.items())
    parts = ["# Wiring", markdown_table(["signal", "connector pin"], pins)]
    for chip, port, names in (
        ("74HC595", "send", logic.outputs),
        ("74HC165", "receive", logic.inputs),
    ):
        cells = [f"`{name}`" for name in names] + [""] * (-len(names) % _BITS)
        rows = ([f"`{port}[{k}]`", *cells[_BITS * k :][:_BITS]] for k in range(len(cells) // _BITS))
        parts.append(markdown_table([f"{chip} on", *"ABCDEFGH"], rows))
    return "\n\n".join(parts) + "\n"
