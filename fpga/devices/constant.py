"""Inputs that are held at fixed voltages, such as a set point."""

import numpy as np
from amaranth import Array, Module, Mux, Signal
from numpy.typing import ArrayLike

from neurotile._checks.arrays import Ints
from neurotile._checks.scalars import finite
from neurotile.errors import ParameterError
from neurotile.fpga.core.selection import literal
from neurotile.fpga.devices.base import FULL_SCALE, Sensor, Setting


class Constant(Sensor):
    """Has a frame ready at all times. `volts` is one number, or one for each signal.

    `predict` takes the number of frames.
    """

    def __init__(self, setting: Setting, *, volts: float | list[float] = 0.0) -> None:
        size, (low, high) = len(setting.signals), setting.span
        given = list(volts) if isinstance(volts, list | tuple | np.ndarray) else [volts] * size
        if len(given) != size:
            raise ParameterError(f"volts has {len(given)} numbers; give one, or {size}")
        values = np.array([finite("volts", each, low, high) for each in given])
        codes = np.rint((values - low) / (high - low) * FULL_SCALE).clip(max=FULL_SCALE - 1)
        self._codes = codes.astype(np.int64)
        held = (
            f"{literal(name)} at {v:g} V" for name, v in zip(setting.signals, values, strict=True)
        )
        super().__init__(f"Holds {', '.join(held)}.", {})

    def predict(self, sensed: ArrayLike) -> Ints:
        return np.tile(self._codes, (np.asarray(sensed).item(), 1))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        index, sample = Signal(range(len(self._codes))), self.o.payload
        m.d.comb += [self.o.valid.eq(1), sample.data.eq(Array(self._codes.tolist())[index])]
        m.d.comb += sample.last.eq(index == len(self._codes) - 1)
        with m.If(self.o.ready):
            m.d.sync += index.eq(Mux(sample.last, 0, index + 1))
        return m
