"""The swimming generator's digital side: address events that pass from segment to segment.

A neuron sends an event when its burst starts and when it ends. Each link delays an event and adds
one to its distance, so a segment knows a source only by how far away it is, and all segments are
alike. The scheme is published (Patel, Brown and DeWeerth, NIPS 1999); this logic is our own.
"""

from amaranth import Cat, Module, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.fifo import SyncFIFO
from amaranth.lib.wiring import In, Out

from neurotile._checks.scalars import whole

REACH = 7
"""Segments that an event travels each way (published)."""
_OFFSETS = 2 * REACH + 1
_DEPTH = 16  # one edge from each of the 2 * REACH neurons that use a link, and two to spare
_EVENT = data.StructLayout({"side": 1, "rising": 1, "distance": range(REACH + 1)})
_EVENTS = stream.Signature(_EVENT, always_ready=True)


class _Link(wiring.Component):
    """Carries a segment's own events, and those that pass through it, to one neighbour."""

    def __init__(self, delay: int) -> None:
        self._delay = delay
        super().__init__(
            {
                "now": In(range(delay + 1)),
                "bursts": In(2),
                "arriving": In(_EVENTS),
                "leaving": Out(_EVENTS),
                "busy": Out(1),
                "lost": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        layout = data.StructLayout({"event": _EVENT, "due": self.now.shape()})
        m.submodules.queue = queue = SyncFIFO(width=layout.size, depth=_DEPTH)
        entering, head = layout(queue.w_data), layout(queue.r_data)
        announced = Signal(2)
        news = self.bursts ^ announced

        # A passing event cannot wait, but the segment's own can.
        m.d.comb += entering.due.eq(self.now + self._delay)
        with m.If(self.arriving.valid & (self.arriving.payload.distance != REACH)):
            m.d.comb += [
                queue.w_en.eq(1),
                entering.event.side.eq(self.arriving.payload.side),
                entering.event.rising.eq(self.arriving.payload.rising),
                entering.event.distance.eq(self.arriving.payload.distance + 1),
            ]
        for side in range(2):
            with m.Elif(news[side]):
                m.d.sync += announced[side].eq(self.bursts[side])
                m.d.comb += [
                    queue.w_en.eq(1),
                    entering.event.side.eq(side),
                    entering.event.rising.eq(self.bursts[side]),
                    entering.event.distance.eq(1),
                ]

        # Every event waits equally long, so the oldest is always the next one due.
        m.d.comb += [
            self.leaving.valid.eq(queue.r_rdy & (head.due == self.now)),
            self.leaving.payload.eq(head.event),
            queue.r_en.eq(self.leaving.valid),
            self.busy.eq(queue.w_en | queue.r_en),
            self.lost.eq(queue.w_en & ~queue.w_rdy),
        ]
        return m


class SwimChain(wiring.Component):
    """Tells each neuron which of its synapses are on, given which neurons are bursting.

    On `tick` it samples `bursts`, whose bit `2 * segment + side` is a neuron's comparator. Once
    `busy` falls, bit `15 * neuron + 7 + m` of `synapses` is the burst of the opposite side `m`
    segments nearer the head, as it was `abs(m) * delay` ticks before. That takes at most 18
    cycles. `fault` stays high once a tick has come while busy, or a link has lost an event,
    which it cannot while bursts and the gaps between them outlast the delay.

    Parameters
    ----------
    segments
        The length of the chain. Each segment has two neurons.
    delay
        The ticks that an event takes from one segment to the next.
    """

    def __init__(self, *, segments: int = 12, delay: int = 100) -> None:
        self._MustUse__silence = True  # or Amaranth would add a warning to a refusal
        self._segments, self._delay = whole("segments", segments, 2, 256), whole("delay", delay, 1)
        super().__init__(
            {
                "tick": In(1),
                "bursts": In(2 * self._segments),
                "synapses": Out(2 * self._segments * _OFFSETS),
                "busy": Out(1),
                "fault": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        """Make the logic. Amaranth calls this.

        Parameters
        ----------
        platform
            The Amaranth platform, which is not used.
        """
        m = Module()
        now, bursts = Signal(range(self._delay + 1)), Signal.like(self.bursts)
        with m.If(self.tick):
            m.d.sync += [now.eq(now + 1), bursts.eq(self.bursts)]

        links = []
        heard = {(k, 0): bursts.word_select(k, 2) for k in range(self._segments)}
        for name, way in (("tailward", 1), ("headward", -1)):
            order, previous = range(self._segments)[::way], None
            for segment in order[:-1]:
                m.submodules[f"{name}_{segment}"] = link = _Link(self._delay)
                m.d.comb += [link.now.eq(now), link.bursts.eq(heard[segment, 0])]
                if previous is not None:
                    wiring.connect(m, previous.leaving, link.arriving)
                states = Signal(2 * (REACH + 1), name=f"{name}_heard_{segment + way}")
                with m.If(link.leaving.valid):
                    event = link.leaving.payload
                    m.d.sync += states.bit_select(Cat(event.side, event.distance), 1).eq(
                        event.rising
                    )
                for distance in range(1, REACH + 1):
                    heard[segment + way, way * distance] = states.word_select(distance, 2)
                links.append(previous := link)

        offsets = range(-REACH, REACH + 1)
        m.d.comb += self.synapses.eq(
            Cat(
                heard[segment, offset][1 - side] if (segment, offset) in heard else 0
                for segment in range(self._segments)
                for side in range(2)
                for offset in offsets
            )
        )
        m.d.comb += self.busy.eq(Cat(link.busy for link in links).any())
        with m.If(Cat(link.lost for link in links).any() | (self.tick & self.busy)):
            m.d.sync += self.fault.eq(1)
        return m
