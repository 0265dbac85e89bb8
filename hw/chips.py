"""The digital half of the three kinds of chip. Their ports come from `machine.registers`.

A chip has no system clock: it moves only on edges of its own `ck` pins. Every setting is stored
twice, in a shadow register that bytes shift through and in a live register that only a latch
changes.
"""

import operator
from functools import reduce
from typing import Any

from amaranth import Cat, ClockDomain, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from neurotile.hw.ports import ChainOp, MuxPins
from neurotile.machine import Machine
from neurotile.machine.registers import ChipKind, Register, layout_of

__all__ = ["CHIPS", "Chip", "NeuronLogic", "SwitchLogic", "SynapseLogic"]

_ROW = 1024  # bits; much longer registers crash the WebAssembly build of Yosys


class Chip(wiring.Component):
    """A link of a configuration chain. Bytes pass straight through unless `select` is high.

    `settings` names the outputs that go to the chip's analog half.
    """

    def __init__(self, register: Register, settings: dict[str, int], **pins: Any) -> None:
        self.register = register
        self.settings = {name: width for name, width in settings.items() if width}
        super().__init__(
            {
                "power_on": In(1),  # clears everything at once
                "ck": In(1),
                "op": In(ChainOp),
                "select": In(1),
                "din": In(8),
                "dout": Out(8),
                **pins,
                **{name: Out(width) for name, width in self.settings.items()},
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        self._add_clock(m, "chain", self.ck)
        bits = 8 * self.register.size
        widths = [min(_ROW, bits - start) for start in range(0, bits, _ROW)]
        shadows = [Signal(width, name=f"shadow_{k}") for k, width in enumerate(widths)]
        lives = [Signal(width, name=f"live_{k}") for k, width in enumerate(widths)]
        shadow, live = Cat(shadows), Cat(lives)
        # Without this mark, a latch after an interrupted write or a read would apply rubbish.
        whole = Signal()

        with m.If(self.op == ChainOp.LATCH):
            with m.If(whole):
                m.d.chain += live.eq(shadow)
            m.d.chain += whole.eq(0)
        with m.Elif(self.op == ChainOp.DISCARD):
            m.d.chain += whole.eq(0)
        with m.Elif(self.select):
            m.d.chain += whole.eq(self.op == ChainOp.COMMIT)
            with m.If(self.op == ChainOp.SHIFT):
                m.d.chain += shadow.eq(Cat(shadow[8:], self.din))
            with m.Elif(self.op == ChainOp.CAPTURE):
                m.d.chain += shadow.eq(live)
        m.d.comb += self.dout.eq(Mux(self.select, shadow[:8], self.din))

        fields = self.register.fields
        self._decode(m, {f.name: live[f.offset : f.offset + f.bits] for f in fields if f.bits})
        return m

    def _decode(self, m: Module, fields: dict[str, Value]) -> None:
        """Drive the analog half from the live fields."""
        m.d.comb += [getattr(self, name).eq(value) for name, value in fields.items()]

    def _add_clock(self, m: Module, name: str, pin: Value) -> None:
        domain = ClockDomain(name, async_reset=True, local=True)
        m.domains += domain
        m.d.comb += [domain.clk.eq(pin), domain.rst.eq(self.power_on)]


class SwitchLogic(Chip):
    """The store of a switch chip: one output for each field of its register."""

    def __init__(self, machine: Machine) -> None:
        register = layout_of(machine).switch
        super().__init__(register, {field.name: field.bits for field in register.fields})


class SynapseLogic(Chip):
    """The weight store of a synapse chip, decoded into the switches of its current mirrors.

    The outputs are planes of one bit a synapse, in the order [line, neuron]. `mirrors` has a
    plane for each mirror, and `ranges` one for each range, of which one is on. `excite` or
    `inhibit` steers the current.
    """

    def __init__(self, machine: Machine) -> None:
        self.gains = machine.synapse.gains
        count = machine.synapse.lines * machine.neuron.neurons
        planes = {"mirrors": len(self.gains.mirrors), "ranges": len(self.gains.ranges)}
        planes |= {"excite": 1, "inhibit": 1}
        super().__init__(layout_of(machine).synapse, {k: n * count for k, n in planes.items()})

    def _decode(self, m: Module, fields: dict[str, Value]) -> None:
        width, mirrors = self.gains.bits + 1, len(self.gains.mirrors)
        words = Signal(len(fields["weights"]), name="weights")
        planes = [Signal(len(self.excite), name=f"plane_{bit}") for bit in range(width)]
        m.d.comb += words.eq(fields["weights"])
        m.d.comb += [plane.eq(words[bit::width]) for bit, plane in enumerate(planes)]
        *magnitude, sign = planes
        if mirrors:
            m.d.comb += self.mirrors.eq(Cat(magnitude[:mirrors]))
        ranges = []
        for code in range(len(self.gains.ranges)):
            agree = [p if code >> bit & 1 else ~p for bit, p in enumerate(magnitude[mirrors:])]
            ranges.append(reduce(operator.and_, agree or [sign | ~sign]))
        m.d.comb += [self.ranges.eq(Cat(ranges)), self.excite.eq(~sign), self.inhibit.eq(sign)]


class NeuronLogic(Chip):
    """The floor register of a neuron chip, and its token-passing multiplexer.

    Each edge of `mux.ck` moves the token on by a neuron: in at `ori`, out at `oro`. While
    `mux.phi2` is high, `om` closes the switch from the token's neuron to the common line.
    `mux.restart` drops the token. It is also the first chip's `ori`, so one token exists at most.
    """

    def __init__(self, machine: Machine) -> None:
        register = layout_of(machine).neuron
        super().__init__(
            register,
            {field.name: field.bits for field in register.fields},
            mux=In(MuxPins),
            ori=In(1),
            oro=Out(1),
            om=Out(machine.neuron.neurons),
        )

    def elaborate(self, platform: object) -> Module:
        m = super().elaborate(platform)
        self._add_clock(m, "scan", self.mux.ck)
        token, kept = Signal.like(self.om, name="token"), Signal.like(self.om, name="kept")
        m.d.comb += [
            kept.eq(Mux(self.mux.restart, 0, token)),
            self.oro.eq(kept[-1]),
            self.om.eq(Mux(self.mux.phi2, token, 0)),
        ]
        m.d.scan += token.eq(Cat(self.ori, kept[:-1]))
        return m


CHIPS: dict[ChipKind, type[SwitchLogic | SynapseLogic | NeuronLogic]] = {
    "switch": SwitchLogic,
    "synapse": SynapseLogic,
    "neuron": NeuronLogic,
}
