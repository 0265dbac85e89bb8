"""The board's side of the chips' pins: it clocks the configuration chains and the multiplexer.

Every pin comes straight from a flip-flop, and data settles a cycle before a clock rises.
"""

from amaranth import Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from neurotile.hw.ports import AdcPort, ChainOp, ChainPort, ConfigOp, ConfigPort, MuxPins
from neurotile.machine import Machine
from neurotile.machine.protocol import CODE_BITS
from neurotile.machine.registers import layout_of

AdcPins = wiring.Signature({"convert": Out(1), "busy": In(1), "code": In(CODE_BITS)})
"""The ADC samples when `convert` rises. `code` is taken in the first cycle that is not `busy`."""


class ChainMaster(wiring.Component):
    """Turns each order on a `ConfigPort` into one pulse of a chain's clock."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        super().__init__({"config": In(ConfigPort), "chain": Out(ChainPort), "discharge": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config, chain, layout = self.config, self.chain, layout_of(self.machine)
        m.d.comb += config.read_data.eq(chain.back)

        with m.If(chain.slot <= 2 * self.machine.rows):
            with m.If(~chain.slot[0]):
                with m.If(chain.column < self.machine.chip_columns):
                    m.d.comb += config.size.eq(layout.switch.size)
            with m.Else(), m.Switch(chain.column):
                for register in (layout.synapse, layout.neuron):
                    columns = range(self.machine.chip_columns)
                    with m.Case(*(x for x in columns if layout.body(x) is register)):
                        m.d.comb += config.size.eq(register.size)

        with m.FSM():
            with m.State("IDLE"), m.If(config.valid):
                m.next = "RISE"
                with m.Switch(config.op):
                    with m.Case(ConfigOp.SELECT):
                        m.d.sync += [chain.slot.eq(config.page), chain.column.eq(config.page[16:])]
                        m.next = "FALL"
                    with m.Case(ConfigOp.WRITE):
                        m.d.sync += [chain.op.eq(ChainOp.SHIFT), chain.send.eq(config.write_data)]
                    with m.Case(ConfigOp.READ):
                        first = config.index == 0
                        m.d.sync += chain.op.eq(Mux(first, ChainOp.CAPTURE, ChainOp.SHIFT))
                    for name in ("COMMIT", "LATCH", "DISCARD"):
                        with m.Case(ConfigOp[name]):
                            m.d.sync += chain.op.eq(ChainOp[name])
                    with m.Default():
                        m.d.sync += self.discharge.eq(config.op == ConfigOp.DISCHARGE)
                        m.next = "FALL"
            with m.State("RISE"):
                m.d.sync += chain.ck.eq(1)
                m.next = "FALL"
            with m.State("FALL"):
                m.d.sync += [chain.ck.eq(0), self.discharge.eq(0)]
                m.d.comb += config.ready.eq(1)
                m.next = "IDLE"
        return m


class TokenMaster(wiring.Component):
    """Walks the token to a neuron, lets the common line settle, and starts the ADC.

    `phi2` is low while the token moves, so neurons on the way never touch the line.
    `machine.board.scan_timing` states how long this takes.
    """

    def __init__(self, *, neurons: int, settle: int) -> None:
        self.neurons, self.settle = neurons, settle
        super().__init__({"request": In(AdcPort), "mux": Out(MuxPins), "adc": Out(AdcPins)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        request, mux, adc = self.request, self.mux, self.adc
        position = Signal(range(self.neurons + 1))
        timer = Signal(range(self.settle + 1))
        m.d.comb += request.code.eq(adc.code)
        with m.FSM():
            with m.State("IDLE"), m.If(request.valid):
                m.d.sync += mux.restart.eq(request.first | (request.neuron < position))
                m.next = "SEEK"
            with m.State("SEEK"):
                with m.If((position == request.neuron) & ~mux.restart):
                    m.d.sync += [mux.phi2.eq(1), timer.eq(self.settle)]
                    m.next = "SETTLE"
                with m.Else():
                    m.d.sync += mux.ck.eq(1)
                    m.next = "STEP"
            with m.State("STEP"):
                m.d.sync += [mux.ck.eq(0), mux.restart.eq(0)]
                m.d.sync += position.eq(Mux(mux.restart, 0, position + 1))
                m.next = "SEEK"
            with m.State("SETTLE"):
                m.d.sync += timer.eq(timer - 1)
                with m.If(timer == 1):
                    m.d.sync += adc.convert.eq(1)
                    m.next = "CONVERT"
            with m.State("CONVERT"), m.If(~adc.busy):
                m.d.sync += [adc.convert.eq(0), mux.phi2.eq(0)]
                m.d.comb += request.ready.eq(1)
                m.next = "IDLE"
        return m
