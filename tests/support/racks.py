"""Components that bring out what a bench must see of devices."""

from amaranth import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import Out, connect, flipped

from neurotile.fpga import Standalone


class Rack(wiring.Component):
    """Devices side by side, each from a function that makes it, with its ports under its name."""

    def __init__(self, **makers):
        self._MustUse__silence = True
        self.devices = {name: make() for name, make in makers.items()}
        super().__init__({name: Out(each.signature) for name, each in self.devices.items()})

    def elaborate(self, platform):
        m = Module()
        for name, device in self.devices.items():
            m.submodules[name] = device
            connect(m, flipped(getattr(self, name)), device)
        return m


class Tapped(wiring.Component):
    """A `Standalone`, and each sample that leaves its core, as `tap` while `tapped`."""

    def __init__(self, config, board, plan=None):
        self._MustUse__silence = True
        self.design = Standalone(config, board, wiring=plan)
        super().__init__({**self.design.signature.members, "tap": Out(15), "tapped": Out(1)})

    def elaborate(self, platform):
        m = Module()
        m.submodules.design = design = self.design
        for name, member in design.signature.members.items():
            outer, inner = getattr(self, name), getattr(design, name)
            m.d.comb += outer.eq(inner) if member.flow == Out else inner.eq(outer)
        scans = design.core.o
        m.d.sync += [self.tap.eq(scans.payload.data), self.tapped.eq(scans.valid & scans.ready)]
        return m
