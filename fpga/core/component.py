"""The core as a user meets it: its ports, its model, and what a host needs to know of it."""

import math
import warnings
import zlib
from functools import partial

import numpy as np
from amaranth import Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out, connect, flipped
from numpy.typing import ArrayLike

from neurotile._checks.arrays import Floats, Ints, floats, real
from neurotile._checks.scalars import instance, one_of, positive, whole
from neurotile._display.words import some
from neurotile.errors import ClippingWarning, ParameterError
from neurotile.fpga.board import steps_in_second
from neurotile.fpga.core.frames import FrameQueue, Frames
from neurotile.fpga.core.registers import COUNT_BITS, CoreRegisters
from neurotile.fpga.core.selection import Names, left_out, select_inputs, select_neurons
from neurotile.fpga.core.sizing import smallest_emulator
from neurotile.fpga.core.stepper import Address, Stepper, spare_cycles
from neurotile.fpga.design import VOLT_BITS, Emulator, neuron_source
from neurotile.fpga.image import make_image
from neurotile.fpga.model import Model
from neurotile.hw.front_ends import TARGETS, bus_pins
from neurotile.machine import Configuration
from neurotile.machine.bus_map import Bus
from neurotile.machine.configuration import require_configuration

RATE = 10_000
"""Frames in a second, unless another figure is given."""


class Core(wiring.Component):
    """An Amaranth component that runs one network in real time from power-up, and never pauses.

    A frame is one sample of every input, or of every recorded neuron. Frames go in on the stream
    `i` and come out on `o`, and a sample has the fields `data` and `last`.

    `missed` counts the input frames that were late or of the wrong length, and
    `dropped` the output frames that found no room. `lost` is high once either has counted, until
    `clear`. `tick` pulses after each step.

    Parameters
    ----------
    config
        The network, which the memories hold from the start.
    clock
        The frequency of the `sync` domain, in hertz.
    rate
        The frame rate, in hertz. Each frame must last a whole number of steps.
    step
        Seconds of a step, for which the smallest emulator is chosen; or an `Emulator` to use.
    order, record
        The inputs of an input frame, and the populations of an output frame: by default all, as
        they were declared. A name such as `"x[3]"` is one element.
    bus
        `"wishbone"`, `"axi4-lite"` or `"spi"` adds registers, to watch and to change weights.
    mapped
        Whether frames go through those registers, in place of `i` and `o`.
    buffer
        Frames that may wait in each direction: a power of two.
    soft_multipliers
        Whether the filters and the neurons multiply in logic, to save DSP blocks.

    Attributes
    ----------
    emulator : Emulator
        The size that was chosen.
    clock, rate : int, float
        As given, in hertz.
    inputs, outputs : list of str
        The signals of a frame, in order, such as `"x[0]"`.
    probes : dict of str to list of int
        For each population, what to write to `PROBE` to watch each of its neurons.
    fingerprint : int
        A checksum of the emulator and the network, which the register `FINGERPRINT` also gives.
    """

    def __init__(
        self,
        config: Configuration,
        *,
        clock: int,
        rate: float = RATE,
        step: float | Emulator = 10e-6,
        order: Names | None = None,
        record: Names | None = None,
        bus: Bus | None = None,
        mapped: bool = False,
        buffer: int = 2,
        soft_multipliers: bool = False,
    ) -> None:
        self._MustUse__silence = True  # it also serves as a model, and is then never elaborated
        self._config = config = require_configuration(config)
        symbols = config.symbols
        self._bus, self._mapped = bus, instance("mapped", mapped, bool)
        self._soft = instance("soft_multipliers", soft_multipliers, bool)
        self._buffer = whole("buffer", buffer, 2, 1 << 14)
        if buffer & buffer - 1:
            raise ParameterError(f"buffer must be a power of two, not {buffer}")
        if bus is not None:
            one_of("bus", bus, TARGETS)
        elif mapped:
            raise ParameterError("mapped streams go through a bus's registers; name the bus too")

        driven = select_inputs(symbols, [*symbols.inputs] if order is None else order)
        if absent := left_out(symbols, driven):
            raise ParameterError(f"order leaves out {some(absent)}; name every input")
        recorded = select_neurons(symbols, [*symbols.populations] if record is None else record)
        self.inputs, self.outputs = ([label for label, _ in each] for each in (driven, recorded))
        self._channels = [channel for _, channel in driven]
        self.clock, self.rate = whole("clock", clock, 1), positive("rate", rate)
        self.emulator = self._choose(step, self.clock)
        self._period = self.clock // self.emulator.rate
        self._steps = _steps_in_frame(self.emulator, self.rate)
        self._image = make_image(config, self.emulator)
        self._places = self._image.places[[neuron for _, neuron in recorded]]
        self.probes = {
            name: [neuron_source(self.emulator, k) for k in self._image.places[[*at]].tolist()]
            for name, at in symbols.populations.items()
        }
        self.fingerprint = zlib.crc32(self._image.words.tobytes() + repr(self.emulator).encode())

        ports = {"tick": Out(1), "lost": Out(1), "clear": In(1)}
        ports |= {"missed": Out(COUNT_BITS), "dropped": Out(COUNT_BITS)}
        ports |= {"i": In(Frames)} if self.inputs and not mapped else {}
        ports |= {"o": Out(Frames)} if self.outputs and not mapped else {}
        super().__init__(ports | (bus_pins(bus) if bus else {}))

    def _choose(self, step: float | Emulator, clock: int) -> Emulator:
        rate = steps_in_second(step.step if isinstance(step, Emulator) else step, clock)
        samples = max(len(self.inputs), len(self.outputs))
        spare = partial(spare_cycles, samples=samples, hosted=self._bus is not None)
        if not isinstance(step, Emulator):
            return smallest_emulator(self._config, clock=clock, rate=rate, spare=spare)
        if (needed := step.cycles + spare(step)) * rate > clock:
            raise ParameterError(
                f"a step of this emulator takes {needed:,} cycles with its frames, but has "
                f"{clock // rate:,}; choose more lanes or engines, or a faster clock"
            )
        return step

    def encode(self, volts: ArrayLike) -> Ints:
        """The nearest codes to voltages, as a sample's `data` carries them.

        Parameters
        ----------
        volts
            Values of any shape, in volts. One beyond the range, which is 0 to 4.096 V on the
            default machine, is clipped with a `ClippingWarning`.
        """
        volts = floats("volts", volts)
        codes = self._image.encode(volts).astype(np.int64)
        if (clipped := np.abs(self.decode(codes) - volts) > 1.5 * self._image.unit).any():
            warnings.warn(
                f"{volts[clipped][0]:g} V is beyond the core's range, and becomes "
                f"{self.decode(codes[clipped][0]):g} V; offset or scale the input",
                ClippingWarning,
                stacklevel=2,
            )
        return codes

    def decode(self, codes: ArrayLike) -> Floats:
        """The voltages that codes stand for. The bit `last` above a code is ignored.

        Parameters
        ----------
        codes
            Codes of any shape, as from `predict` or the stream `o`.
        """
        return self._image.decode(codes)

    def predict(self, frames: ArrayLike) -> Ints:
        """The output frames that follow input frames, bit for bit.

        Parameters
        ----------
        frames
            Codes, `(frames, len(inputs))`.

        Returns
        -------
        ndarray
            Codes, `(frames, len(outputs))`. Row `k` is read when row `k` of `frames` has acted for
            the time of a frame.
        """
        rows = real("frames", frames)
        if rows.ndim != 2 or rows.shape[1] != len(self.inputs):
            raise ParameterError(
                f"frames must have the shape (frames, {len(self.inputs)}), not {rows.shape}"
            )
        if rows.size and (rows.dtype.kind not in "iu" or (rows >> VOLT_BITS).any()):
            raise ParameterError(
                f"frames must hold whole codes from 0 to {(1 << VOLT_BITS) - 1}; "
                "turn volts into codes with `encode`"
            )
        model, scans = Model(self._image), np.empty((len(rows), len(self.outputs)), np.int64)
        for row, scan in zip(rows[:, np.argsort(self._channels)], scans, strict=True):
            model.stimulate(row)
            model.run(self._steps)
            scan[:] = model.outputs[self._places]
        return scans

    def changes(self, new: Configuration, *, old: Configuration | None = None) -> dict[int, int]:
        """What a host writes to `ADDRESS` and `WORD` to change a running network.

        Parameters
        ----------
        new, old
            Configurations with the core's machine and names. `old` is what the core holds now:
            by default, what it was built with.

        Returns
        -------
        dict
            The new word at each address that differs.
        """
        after, before = (self._words(each) for each in (new, self._config if old is None else old))
        changes = {}
        for tile, row, column in np.argwhere(after != before).tolist():
            engine, place = divmod(tile, self.emulator.depth)
            address = Address.const({"engine": engine, "tile": place, "row": row, "column": column})
            changes[address.as_bits()] = int(after[tile, row, column])
        return changes

    def _words(self, config: Configuration) -> Ints:
        config, own = require_configuration(config), self._config
        if (config.machine, config.symbols) != (own.machine, own.symbols):
            raise ParameterError(
                "the configuration has another machine, other names or another placement than the "
                "core's; build on `learn.compile_trainable`, and change that with `learn.rewrite`"
            )
        return make_image(config, self.emulator, like=self._image).words.astype(np.int64)

    def elaborate(self, platform: object) -> Module:
        """Make the logic. Amaranth calls this.

        Parameters
        ----------
        platform
            The Amaranth platform, which is not used.
        """
        m = Module()
        m.submodules.stepper = stepper = Stepper(
            self._image,
            period=self._period,
            steps=self._steps,
            inputs=self._channels,
            outputs=self._places.tolist(),
            hosted=self._bus is not None,
            soft=self._soft,
        )
        m.d.comb += self.tick.eq(stepper.tick)
        clear, missed = self.clear, stepper.missed
        if self._bus:
            registers = self._add_registers(m, self._bus)
            connect(m, registers.access, stepper.access)
            clear |= registers.clear
        if self.inputs:
            m.submodules.inputs = queue = FrameQueue(len(self.inputs), self._buffer)
            connect(m, registers.inputs if self._mapped else flipped(self.i), queue.i)
            connect(m, queue.o, stepper.i)
            missed += queue.malformed
        if self.outputs:
            m.submodules.outputs = queue = FrameQueue(len(self.outputs), self._buffer)
            connect(m, stepper.o, queue.i)
            connect(m, queue.o, registers.outputs if self._mapped else flipped(self.o))
        _tally(m, self.missed, missed, clear)
        _tally(m, self.dropped, stepper.dropped, clear)
        m.d.sync += self.lost.eq(self.lost & ~clear | missed.any() | stepper.dropped)
        return m

    def _add_registers(self, m: Module, bus: Bus) -> CoreRegisters:
        m.submodules.target = target = TARGETS[bus]()
        m.submodules.registers = registers = CoreRegisters(self.emulator, self.fingerprint)
        connect(m, flipped(getattr(self, target.PREFIX)), target.pins)
        connect(m, target.registers, registers.bus)
        m.d.comb += self.irq.eq(registers.irq)
        for name in ("missed", "dropped", "lost"):
            m.d.comb += getattr(registers, name).eq(getattr(self, name))
        return registers


def _steps_in_frame(emulator: Emulator, rate: float) -> int:
    """How many steps a frame lasts, at `rate` frames a second. Refuse a fraction."""
    steps = round(emulator.rate / rate)
    if not math.isclose(steps * rate, emulator.rate):
        raise ParameterError(
            f"at a rate of {rate:,g} a frame lasts {emulator.rate / rate:.4g} steps of "
            f"{emulator.step * 1e6:g} µs; choose a rate or a step that makes it whole"
        )
    return steps


def _tally(m: Module, count: Signal, more: Value, clear: Value) -> None:
    """Count up to the largest number that fits, and stay there."""
    total = count + more
    with m.If(clear):
        m.d.sync += count.eq(more)
    with m.Else():
        m.d.sync += count.eq(total | total[-1].replicate(len(count)))
