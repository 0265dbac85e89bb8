"""A back end for one layer without filters, whose readings are its steady state.

It has the chips' flaws and the converters, but no noise and no time, so a reading costs one
product. Imported models run their passes on it unless they are given another driver.
"""

from dataclasses import replace

import numpy as np

from neurotile._checks.arrays import Floats
from neurotile.host.backend import Codes, Schedule
from neurotile.host.behavioural import BehaviouralBackend
from neurotile.machine import Calibration, Configuration, Machine
from neurotile.machine.transfer import transfer
from neurotile.sim import Device, settle
from neurotile.sim.circuit import Circuit
from neurotile.sim.device import Wiring
from neurotile.sim.device.mirrors import bow_of
from neurotile.sim.extract import extract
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
        circuit, probes, converters = self._circuit, schedule.probes, self._analog.converters
        volts, gains = converters.dac(schedule.codes), circuit.gains[probes]
        if gains.indices.max(initial=0) >= circuit.channels:
            return converters.adc(self._settled(volts)[:, probes])
        heard = circuit.heard(volts.T, slice(circuit.channels)).T
        sums = heard @ gains[:, : circuit.channels].toarray().T + circuit.offsets[probes]
        if circuit.bows is not None:
            sums += bow_of(heard) @ circuit.bows[probes][:, : circuit.channels].toarray().T
        limits = circuit.floors[probes], circuit.ceilings[probes]
        return converters.adc(transfer(circuit.machine.neuron, sums, *limits))

    def _settled(self, volts: Floats) -> Floats:
        """Every neuron, where a stuck switch lets one hear another."""
        assert self._config is not None
        (name,), every = self._config.symbols.inputs, {"all": tuple(range(self.machine.neurons))}
        config = replace(self._config, symbols=replace(self._config.symbols, populations=every))
        found = settle(config, {name: volts}, device=self._device, seed=self._seed)
        return np.asarray(found["all"])
