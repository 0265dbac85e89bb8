"""All the logic of a stand-alone board, and its model."""

from collections.abc import Mapping

import numpy as np
from amaranth import Cat, Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out, connect
from numpy.typing import ArrayLike

from neurotile._checks.arrays import Ints
from neurotile._checks.names import by_name, lookup
from neurotile._checks.scalars import whole
from neurotile._files.disk import StrPath
from neurotile.errors import ParameterError
from neurotile.fpga.board import Board, as_board
from neurotile.fpga.core.component import Core
from neurotile.fpga.core.frames import FrameQueue
from neurotile.fpga.devices.base import FULL_SCALE, Actuator, Device, Sensor, Setting
from neurotile.fpga.devices.constant import Constant
from neurotile.fpga.devices.host import Host
from neurotile.fpga.hearing.frames import UNIT
from neurotile.fpga.standalone.pins import LOST, assign_pins, wiring_table
from neurotile.fpga.standalone.plan import Plan, Wiring
from neurotile.fpga.standalone.routing import deal, join
from neurotile.machine import Configuration
from neurotile.machine.configuration import require_configuration

TOP = "neurotile_standalone"


class Standalone(wiring.Component):
    """An Amaranth component with a network, its sensors and its actuators, as `build` makes it.

    Its ports are `lost`, and `DEVICE_SIGNAL` for each pin of each device.

    Parameters
    ----------
    config
        The network.
    board
        A `Board`, its TOML file, or the name of one. It gives the clock, the step and the pins.
    wiring
        A wiring file, or a dict of its tables. By default a recogniser of digits gets a microphone
        and LEDs, and any other network LEDs on its last population.

    Attributes
    ----------
    core : Core
        The emulator that runs the network.
    pins : dict of str to str
        The board's pin for each bit of each port.
    wiring_table : str
        What to connect to those pins, in Markdown.
    """

    def __init__(
        self, config: Configuration, board: Board | StrPath, *, wiring: Wiring = None
    ) -> None:
        self._MustUse__silence = True  # it also serves as a model, and is then never elaborated
        board = as_board(board)
        self._plan = plan = Plan(require_configuration(config), wiring)
        try:
            self.core = Core(
                config,
                clock=board.clock,
                rate=plan.rate,
                step=board.emulator.step,
                order=[label for label, _ in plan.served(Sensor)],
                record=[label for label, _ in plan.served(Actuator)],
                bus="spi" if plan.of_kind(Host) else None,
                soft_multipliers=board.soft_multipliers,
            )
        except ParameterError as error:
            raise ParameterError(f"{board.title}: {error}") from None
        # Devices count up from the lowest voltage, so a signed code has its top bit inverted.
        self._flip = FULL_SCALE // 2 * bool(self.core.decode(FULL_SCALE // 2) < 0)
        low = float(self.core.decode(self._flip))
        span = low, low + FULL_SCALE * float(self.core.decode(1))
        if plan.listens and not np.allclose(span, (0, FULL_SCALE * UNIT)):
            raise ParameterError(
                f"the cochlea and the spotter span 0 to {FULL_SCALE * UNIT:g} V, but this "
                f"machine spans {span[0]:g} to {span[1]:g} V; compile for the default one"
            )

        self._devices: dict[str, Device] = {}
        for name, entry in plan.entries.items():
            setting = Setting(board.clock, plan.rate, tuple(x for x, _ in entry.served), span)
            with plan.blaming(name):
                self._devices[name] = entry.kind(setting, **entry.options)  # type: ignore[arg-type]
        self.pins = assign_pins(plan, self._devices, board)
        pace = f"{board.clock / 1e6:g} MHz, with {plan.rate:,g} frames a second"
        self.wiring_table = wiring_table(self._devices, self.pins, f"The board runs at {pace}")
        ports = {
            f"{name}_{key}": pin.member
            for name, device in self._devices.items()
            for key, pin in device.pins.items()
        }
        super().__init__(ports | {LOST: Out(1)})

    def predict(
        self, sensed: Mapping[str, ArrayLike] | None = None, *, frames: int | None = None
    ) -> dict[str, Ints]:
        """The actuators' outputs for given sensor data from power-up, bit for bit.

        Parameters
        ----------
        sensed
            For each sensor but the constants, by name: an I2S microphone's signed 24-bit words, a
            PDM microphone's bits, or an ADC's codes `(frames, channels)`.
        frames
            How many to run: by default, as many as every sensor has.

        Returns
        -------
        dict
            For each actuator, a row for each frame. PWM and LEDs give the high cycles of a
            period, sigma-delta the high periods in 32,768, and a digit its LEDs as a number.
        """
        sensors = {k: each for k, each in self._devices.items() if isinstance(each, Sensor)}
        heard = [name for name, each in sensors.items() if not isinstance(each, Constant)]
        given = by_name("sensed", sensed, "sensors to what they hear")
        for name in given:
            lookup(name, heard, "there is no sensor {}")
        if absent := [name for name in heard if name not in given]:
            raise ParameterError(f"sensed has nothing for {absent[0]!r}; add it")
        codes = {name: sensors[name].predict(given[name]) for name in heard}
        most = min(map(len, codes.values()), default=None)
        if frames is None and most is None:
            raise ParameterError("no sensor sets the length of this run; pass frames")
        count = whole("frames", most if frames is None else frames, 0, most)
        columns = [
            codes[name][:count] if name in codes else each.predict(count)
            for name, each in sensors.items()
        ]
        rows = np.hstack([np.zeros((count, 0), np.int64), *columns])
        scans, shown = self.core.predict(rows ^ self._flip) ^ self._flip, {}
        for name, device in self._devices.items():
            if isinstance(device, Actuator):
                own, scans = np.hsplit(scans, [len(self._plan.entries[name].served)])
                shown[name] = device.predict(own)
        return shown

    def elaborate(self, platform: object) -> Module:
        """Make the logic. Amaranth calls this.

        Parameters
        ----------
        platform
            The Amaranth platform, which is not used.
        """
        m = Module()
        m.submodules.core = core = self.core
        for name, device in self._devices.items():
            m.submodules[f"device_{name}"] = device
            for key, pin in device.pins.items():
                outer, inner = getattr(self, f"{name}_{key}"), getattr(device, key)
                m.d.comb += inner.eq(outer) if pin.member.flow == In else outer.eq(inner)
        for name in self._plan.of_kind(Host):
            connect(m, self._devices[name].spi, core.spi)

        sensors, sources = self._plan.of_kind(Sensor), []
        for name, entry in sensors.items():
            sources.append(self._devices[name].o)
            if len(sensors) > 1 and entry.kind is not Constant:  # it may have to wait its turn
                m.submodules[f"queue_{name}"] = queue = FrameQueue(len(entry.served))
                connect(m, sources.pop(), queue.i)
                sources.append(queue.o)
        if sources:
            join(m, sources, core.i, self._flip)
        if actuators := self._plan.of_kind(Actuator):
            sinks = [self._devices[name].i for name in actuators]
            deal(m, core.o, sinks, [len(entry.served) for entry in actuators.values()], self._flip)
        losses = Cat(core.lost, *(self._devices[name].lost for name in sensors))
        m.d.sync += self.lost.eq(self.lost | losses.any())
        return m
