"""The sequencer: plays a program of DAC values and waits, and stores scans of chosen neurons."""

from amaranth import Module, Mux, Signal
from amaranth.lib import memory, wiring
from amaranth.lib.wiring import In, Out

from neurotile.hw.ports import AdcPort, ConfigOp, ConfigPort, DacPort, TimePort
from neurotile.machine.protocol import CODE_BITS, DISCHARGE, OPERAND_BITS, Identity, Instruction

TablePort = wiring.Signature({"write": Out(1), "address": Out(16), "word": Out(32)})
"""Writes a word of a table, which then ends after that word."""


class Scanner(wiring.Component):
    """On `start`, reads each neuron of its probe list and appends the codes to a buffer.

    Reading `address` is on `reading` a cycle later. `empty` clears the buffer and its flag.
    """

    def __init__(self, *, neurons: int, samples: int) -> None:
        self.neurons, self.samples = neurons, samples
        super().__init__(
            {
                "probes": In(TablePort),
                "start": In(1),
                "empty": In(1),
                "busy": Out(1),
                "overflow": Out(1),
                "stored": Out(range(samples + 1)),
                "address": In(range(samples)),
                "reading": Out(CODE_BITS),
                "adc": Out(AdcPort),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        index = Signal(range(self.neurons + 1))
        neuron, length = _table(m, self.probes, range(max(self.neurons, 2)), self.neurons, index)
        m.submodules.buffer = buffer = memory.Memory(shape=CODE_BITS, depth=self.samples, init=[])
        write, read = buffer.write_port(), buffer.read_port()
        m.d.comb += [
            self.adc.neuron.eq(neuron),
            self.adc.first.eq(index == 0),
            write.addr.eq(self.stored),
            write.data.eq(self.adc.code),
            read.addr.eq(self.address),
            self.reading.eq(read.data),
        ]
        with m.If(~self.busy):
            m.d.sync += [self.busy.eq(self.start), index.eq(0)]
        with m.Elif(~self.adc.valid):
            m.d.sync += [self.busy.eq(index != length), self.adc.valid.eq(index != length)]
        with m.Elif(self.adc.ready):
            m.d.sync += [self.adc.valid.eq(0), index.eq(index + 1)]
            with m.If(self.stored == self.samples):
                m.d.sync += self.overflow.eq(1)
            with m.Else():
                m.d.comb += write.en.eq(1)
                m.d.sync += self.stored.eq(self.stored + 1)
        with m.If(self.empty):
            m.d.sync += [self.stored.eq(0), self.overflow.eq(0)]
        return m


class Sequencer(wiring.Component):
    """Runs the program once from `start`, or until `stop`. The machine runs only in a `WAIT`.

    A `SCAN` holds the program, and so the machine, until the scanner is done. If `live` was
    high at the start, the program goes on beside the scan.
    """

    def __init__(self, identity: Identity) -> None:
        self.depth = identity.program
        super().__init__(
            {
                "program": In(TablePort),
                "start": In(1),
                "live": In(1),
                "stop": In(1),
                "running": Out(1),
                "late": Out(1),
                "scan": Out(1),
                "scanning": In(1),
                "config": Out(ConfigPort),
                "dac": Out(DacPort),
                "time": Out(TimePort),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        counter = Signal(range(self.depth + 1))
        live = Signal()
        ticks = Signal(OPERAND_BITS)
        word, length = _table(m, self.program, 32, self.depth, counter)
        operand, config, dac = word[:OPERAND_BITS], self.config, self.dac
        m.d.comb += config.claim.eq(config.valid)
        m.d.sync += dac.write.eq(0)

        with m.FSM() as fsm:
            with m.State("IDLE"):
                with m.If(self.start):
                    m.d.sync += [counter.eq(0), live.eq(self.live), self.late.eq(0)]
                    m.next = "FETCH"
            with m.State("FETCH"):
                with m.If((counter == length) | self.stop):
                    with m.If(~self.scanning):
                        m.next = "IDLE"
                with m.Elif(live | ~self.scanning):
                    m.next = "EXECUTE"
            with m.State("EXECUTE"):
                m.d.sync += counter.eq(counter + 1)
                m.next = "FETCH"
                with m.Switch(word[OPERAND_BITS:]):
                    with m.Case(Instruction.SET):
                        m.d.sync += [dac.code.eq(operand), dac.channel.eq(operand[CODE_BITS:])]
                        m.d.sync += dac.write.eq(1)
                    with m.Case(Instruction.WAIT):
                        with m.If(operand != 0):
                            m.d.sync += [ticks.eq(operand), self.time.run.eq(1)]
                            m.next = "WAIT"
                    with m.Case(Instruction.SCAN):
                        m.d.comb += self.scan.eq(1)
                        with m.If(self.scanning):
                            m.d.sync += self.late.eq(1)
                    with m.Case(Instruction.CONTROL):
                        order = Mux(operand[0] == DISCHARGE, ConfigOp.DISCHARGE, ConfigOp.LATCH)
                        m.d.sync += [config.op.eq(order), config.valid.eq(1)]
                        m.next = "CONTROL"
            with m.State("WAIT"):
                with m.If(self.time.tick):
                    m.d.sync += ticks.eq(ticks - 1)
                    with m.If((ticks == 1) | self.stop):
                        m.d.sync += self.time.run.eq(0)
                        m.next = "FETCH"
            with m.State("CONTROL"):
                with m.If(config.ready):
                    m.d.sync += config.valid.eq(0)
                    m.next = "FETCH"
        m.d.comb += self.running.eq(~fsm.ongoing("IDLE"))
        return m


def _table(
    m: Module, port: wiring.PureInterface, shape: int | range, depth: int, index: Signal
) -> tuple[Signal, Signal]:
    """A memory filled through `port`: its word at `index` a cycle ago, and its length."""
    m.submodules.table = table = memory.Memory(shape=shape, depth=max(depth, 2), init=[])
    write, read = table.write_port(), table.read_port()
    length = Signal(range(depth + 1))
    m.d.comb += [write.addr.eq(port.address), write.data.eq(port.word), write.en.eq(port.write)]
    m.d.comb += [read.addr.eq(index), read.en.eq(index < depth)]
    with m.If(port.write):
        m.d.sync += length.eq(port.address + 1)
    return read.data, length
