"""A back end for one layer without filters, whose readings are its steady state.

It has the chips' flaws and the converters, but no noise and no time, so a reading costs one
product. Imported models run their passes on it unless they are given another driver.
"""

import warnings
from dataclasses import replace

import numpy as np

from neurotile._checks.arrays import Floats
from neurotile.errors import ClippingWarning
from neurotile.host.backend import Codes, Schedule
from neurotile.host.behavioural import BehaviouralBackend
from neurotile.machine import Calibration, Configuration, Machine
from neurotile.sim import Device, settle
from neurotile.sim.circuit import Circuit
from neurotile.sim.device import Wiring
from neurotile.sim.extract import extract
from neurotile.sim.layer import steady_outputs
from neurotile.sim.parts import realise


class SteadyBackend(BehaviouralBackend):
    """Serves `Driver.measure`, which scans once after each step of the DACs.

    With a `calibration`, its gains and offsets stand in for the chips'.
    """

    def __init__(
        self, machine: Machine, device: Device, seed: int, calibration: Calibration | None = None
    ) -> None:
        if wiring := device.get(Wiring):
            device += replace(wiring, capacitance=0.0, coupling=0.0)
        super().__init__(machine, device, seed)
        self._device, self._seed, self._calibration = device, seed, calibration
        self._circuit: Circuit

    def configure(self, config: Configuration) -> None:
        """Load a configuration."""
        self.update(config)

    def update(self, config: Configuration) -> None:
        """Change the bits."""
        parts = realise(config, self._device, self._seed)
        if measured := self._calibration:
            neuron, line = parts.gains.tocoo().coords
            tile, seat = np.divmod(neuron, self.machine.neuron.neurons)
            words, slope = parts.settings.weights[tile, line, seat], self.machine.neuron.slope
            parts.gains.data[:] = slope * measured.gains[tile, line, seat, words]
            parts = replace(parts, offsets=slope * measured.offsets)
        self._circuit, self._config = extract(parts), config

    def play(self, schedule: Schedule) -> Codes:
        """The readings at rest under each row of codes."""
        converters, probes = self._analog.converters, schedule.probes
        volts = converters.dac(schedule.codes)
        outputs = steady_outputs(self._circuit, volts, probes)
        return converters.adc(self._settled(volts)[:, probes] if outputs is None else outputs)

    def _settled(self, volts: Floats) -> Floats:
        """Every neuron at rest, by the solver: a stuck switch can join one to another."""
        assert self._config is not None
        (name,), every = self._config.symbols.inputs, {"all": tuple(range(self.machine.neurons))}
        config = replace(self._config, symbols=replace(self._config.symbols, populations=every))
        with warnings.catch_warnings(action="ignore", category=ClippingWarning):  # no host sees it
            found = settle(config, {name: volts}, device=self._device, seed=self._seed)
        return np.asarray(found["all"])
