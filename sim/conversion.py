"""A run as the host sees it: inputs through the DAC, and samples through the ADC."""

import warnings

import numpy as np

from neurotile._arrays import Floats, Ints
from neurotile.errors import NeurotileWarning
from neurotile.machine import Configuration
from neurotile.sim.clock import Ticks
from neurotile.sim.device import Converters
from neurotile.sim.device.converters import ConverterPair
from neurotile.sim.engine import Engine
from neurotile.sim.stimulus import Table

_CACHED_VALUES = 1 << 14  # that the ADC works on at a time


class Conversion:
    """Runs an engine between the converters of one configuration."""

    def __init__(self, config: Configuration, effect: Converters) -> None:
        self._machine, self._symbols = config.machine, config.symbols
        self._pair, self._dwell = ConverterPair(config.machine, effect), effect.dwell
        self._warned = False

    def run(
        self, engine: Engine, inputs: Table, stops: Ticks, rows: Ints, neurons: Ints, out: Floats
    ) -> None:
        """As `Engine.run`."""
        machine = self._machine
        self._check_range(inputs.volts)
        inputs = Table(inputs.knots, self._pair.dac(machine.dac.encode(inputs.volts)))
        # The multiplexer visits every neuron in turn, whichever are kept.
        visited, place = np.unique(
            np.r_[neurons, (neurons - 1) % machine.neurons], return_inverse=True
        )
        true = np.empty((len(out), len(visited)))
        engine.run(inputs, stops, rows, visited, true)
        own, previous = np.split(place, 2)
        piece = _CACHED_VALUES // (len(own) + 1) + 1
        for first in range(0, len(out), piece):
            part = true[first : first + piece]
            volts, before = part.take(own, axis=1), part.take(previous, axis=1)
            out[first : first + piece] = machine.adc.decode(
                self._pair.adc(volts, before, self._dwell)
            )

    def _check_range(self, volts: Floats) -> None:
        """Say once if the DAC cannot make an input."""
        dac = self._machine.dac
        excess = np.abs(volts - dac.full_scale / 2) - dac.full_scale / 2
        if not self._warned and excess.max(initial=0) > dac.step:
            self._warned = True
            knot, channel = np.unravel_index(excess.argmax(), excess.shape)
            warnings.warn(
                f"{self._symbols.channel_name(int(channel))} reaches "
                f"{volts[knot, channel]:g} V, but the DAC stops at 0 and {dac.full_scale:g} V; "
                "scale the input, or use device.without(Converters)",
                NeurotileWarning,
                stacklevel=2,
            )
