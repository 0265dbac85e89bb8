"""Frames on the serial line: byte stuffing and the checksum, in both directions."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, memory, stream, wiring
from amaranth.lib.crc.catalog import CRC16_IBM_3740
from amaranth.lib.wiring import In, Out

from neurotile.hw.uart import UartReceiver, UartTransmitter
from neurotile.machine.protocol import BEGIN, END, ESCAPE, FLIP, REQUEST

_CHECKSUM = 2  # bytes


class FrameReceiver(wiring.Component):
    """Stores a request whole and checks it, so that nothing acts on a damaged one.

    `arrived` stays high, and the line is ignored, until `done`. Byte `address` of the payload
    is on `byte` a cycle later. Half a frame is dropped after `patience` cycles of silence.
    """

    def __init__(self, *, divisor: int, payload: int, patience: int) -> None:
        self.divisor, self.payload, self.patience = divisor, payload, patience
        super().__init__(
            {
                "rx": In(1, init=1),
                "idle": Out(1),
                "arrived": Out(1),
                "intact": Out(1),
                "done": In(1),
                "header": Out(data.StructLayout({"sequence": 8, "command": 8, "argument": 32})),
                "length": Out(range(payload + 1)),
                "address": In(range(payload)),
                "byte": Out(8),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.uart = uart = UartReceiver(divisor=self.divisor)
        m.submodules.crc = crc = CRC16_IBM_3740().create()
        m.submodules.store = store = memory.Memory(shape=8, depth=self.payload, init=[])
        write, read = store.write_port(), store.read_port()

        longest = self.payload + _CHECKSUM
        in_frame = Signal()
        escaped = Signal()
        plain = Signal(8)
        header_left = Signal(range(REQUEST.size + 1))
        count = Signal(range(longest + 2))
        silence = Signal(range(self.patience + 1))
        header, byte = self.header.as_value(), uart.bytes.payload
        m.d.comb += [
            uart.rx.eq(self.rx),
            self.idle.eq(uart.idle & ~in_frame),
            plain.eq(Mux(escaped, byte ^ FLIP, byte)),
            crc.data.eq(plain),
            write.addr.eq(count),
            write.data.eq(plain),
            read.addr.eq(self.address),
            read.en.eq(self.address < self.payload),
            self.byte.eq(read.data),
        ]

        with m.If(self.done):
            m.d.sync += self.arrived.eq(0)
        with m.If(uart.bytes.valid):
            m.d.sync += [silence.eq(0), escaped.eq(byte == ESCAPE)]
            with m.If(byte == BEGIN):
                m.d.comb += crc.start.eq(1)
                m.d.sync += [in_frame.eq(~self.arrived), header_left.eq(REQUEST.size), count.eq(0)]
            with m.Elif(in_frame & (byte == END)):
                m.d.sync += [
                    in_frame.eq(0),
                    self.arrived.eq(1),
                    self.intact.eq((crc.crc == 0) & (count >= _CHECKSUM) & (count <= longest)),
                    self.length.eq(count - _CHECKSUM),
                ]
            with m.Elif(in_frame & (byte != ESCAPE)):
                m.d.comb += crc.valid.eq(1)
                with m.If(header_left != 0):
                    m.d.sync += [header.eq(Cat(header[8:], plain)), header_left.eq(header_left - 1)]
                with m.Elif(count <= longest):
                    m.d.comb += write.en.eq(count < self.payload)
                    m.d.sync += count.eq(count + 1)
        with m.Elif(in_frame & uart.idle):
            m.d.sync += silence.eq(silence + 1)
            with m.If(silence == self.patience):
                m.d.sync += in_frame.eq(0)
        return m


class FrameTransmitter(wiring.Component):
    """Sends a stream of bytes as one frame, which ends after the byte marked `last`."""

    def __init__(self, *, divisor: int) -> None:
        self.divisor = divisor
        super().__init__(
            {"body": In(stream.Signature(8)), "last": In(1), "tx": Out(1, init=1), "idle": Out(1)}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.uart = uart = UartTransmitter(divisor=self.divisor)
        m.submodules.crc = crc = CRC16_IBM_3740().create()
        out = uart.bytes
        byte = Signal(8)
        tail = Signal(range(_CHECKSUM + 2))  # 0 in the body, then counts down to END
        m.d.comb += [self.tx.eq(uart.tx), crc.data.eq(self.body.payload)]

        with m.FSM() as fsm:
            with m.State("IDLE"):
                m.d.comb += [out.payload.eq(BEGIN), out.valid.eq(self.body.valid), crc.start.eq(1)]
                with m.If(out.valid & out.ready):
                    m.next = "TAKE"
            with m.State("TAKE"):
                with m.If(tail == 0):
                    m.d.comb += [self.body.ready.eq(1), crc.valid.eq(self.body.valid)]
                    with m.If(self.body.valid):
                        m.d.sync += byte.eq(self.body.payload)
                        m.d.sync += tail.eq(Mux(self.last, _CHECKSUM + 1, 0))
                        m.next = "SEND"
                with m.Elif(tail == 1):
                    m.d.comb += [out.payload.eq(END), out.valid.eq(1)]
                    with m.If(out.ready):
                        m.d.sync += tail.eq(0)
                        m.next = "IDLE"
                with m.Else():
                    m.d.sync += byte.eq(Mux(tail == 2, crc.crc[:8], crc.crc[8:]))
                    m.d.sync += tail.eq(tail - 1)
                    m.next = "SEND"
            with m.State("SEND"):
                m.d.comb += out.valid.eq(1)
                with m.If(byte.matches(BEGIN, END, ESCAPE)):  # no longer, once it is flipped
                    m.d.comb += out.payload.eq(ESCAPE)
                    with m.If(out.ready):
                        m.d.sync += byte.eq(byte ^ FLIP)
                with m.Else():
                    m.d.comb += out.payload.eq(byte)
                    with m.If(out.ready):
                        m.next = "TAKE"
        m.d.comb += self.idle.eq(fsm.ongoing("IDLE"))
        return m
