"""The analog half of a machine as its control board sees it, for both simulated back ends."""

import numpy as np

from neurotile._checks.arrays import Floats
from neurotile.errors import HostError
from neurotile.host.backend import Codes
from neurotile.machine import Configuration, Machine
from neurotile.sim import Device, Simulator
from neurotile.sim.device import Converters
from neurotile.sim.device.converters import ConverterPair
from neurotile.sim.engine import State
from neurotile.sim.layer import Layer


class _Solved(Simulator):
    """A simulator that can take over from a `Layer`, and hand over to one."""

    @property
    def now(self) -> int:
        return self._engine.now

    def follow(self, layer: Layer) -> None:
        passive = self._circuit.units - self._circuit.neurons
        self._engine.load(State(layer.now, np.pad(layer.outputs, (0, passive))))


class Analog:
    """One set of chips. Its clock never goes back, so no two readings share their noise."""

    def __init__(self, machine: Machine, device: Device, seed: int) -> None:
        self.converters = ConverterPair(machine, device.get(Converters))
        self._device, self._seed = device, seed
        self._running: Layer | _Solved | None = None
        self._layer: Layer | None = None  # with the latest switches
        self._line = 0.0  # the voltage left on the multiplexer's common line

    @property
    def simulator(self) -> "Layer | _Solved":
        """What simulates the chips, which exists from the first `load`."""
        if self._running is None:
            raise HostError("the machine has no configuration; call configure first")
        return self._running

    def load(self, config: Configuration) -> None:
        """Change the settings and the pads at this instant."""
        old, layer = self._running, self._layer
        if layer is None or not layer.has_switches_of(config):
            layer = Layer(config, self._device, self._seed)
        if layer.take(config):
            if old is not None:
                layer.now, layer.outputs = old.now, old.outputs
            self._running = layer
        elif isinstance(old, _Solved):
            old.reconfigure(config)
        else:
            self._running = solved = _Solved(config, device=self._device, seed=self._seed)
            if old is not None:
                solved.follow(old)
        self._layer = layer

    def discharge(self) -> None:
        """Bring every neuron and filter to 0 V."""
        self.simulator.discharge()

    def convert(self, volts: Floats, settling: float) -> Codes:
        """The readings of voltages that follow each other on the line, `settling` s for each."""
        line = np.append(self._line, volts)
        self._line = float(line[-1])
        return self.converters.adc(volts, line[:-1], settling)


class SolvedAnalog(Analog):
    """One set of chips that the solver always runs, even where a closed form could."""

    solver: Simulator  # from the first `load`

    def load(self, config: Configuration) -> None:
        """Change the settings and the pads at this instant."""
        if self._running is None:
            self._running = self.solver = _Solved(config, device=self._device, seed=self._seed)
        else:
            self.solver.reconfigure(config)
