"""A configured set of chips under constant inputs, by the user's names."""

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array
from scipy.sparse.csgraph import dijkstra

from neurotile._checks.arrays import Floats, Ints
from neurotile.errors import ParameterError, SimulationError
from neurotile.machine.configuration import Configuration, require_configuration
from neurotile.sim.device import Device
from neurotile.sim.extract import extract
from neurotile.sim.linear import rests
from neurotile.sim.linear.slopes import Slopes
from neurotile.sim.parts import realise
from neurotile.sim.probes import Probes
from neurotile.sim.states import Volts, named_volts
from neurotile.sim.stimulus import constant_rows

MAX_STATES = 8192
"""Of a linear model, whose matrices are dense."""


class Biased:
    """The circuit of a configuration, with each input held at one voltage."""

    def __init__(
        self, config: Configuration, inputs: Volts | None, device: Device | None, seed: int
    ) -> None:
        self.symbols = require_configuration(config).symbols
        volts, _ = constant_rows(self.symbols.inputs, inputs)
        if len(volts) != 1:
            raise ParameterError(
                f"the inputs have {len(volts)} rows, but an operating point has one; "
                "give a vector of volts for each input"
            )
        self.inputs, self.circuit = volts[0], extract(realise(config, device, seed))
        self.probes = Probes(self.symbols.populations, None)

    def named(self, state: Floats) -> dict[str, Floats]:
        """The volts of each population."""
        return self.probes.split(state[self.probes.neurons])

    def rest(self, near: Volts | None) -> Floats:
        """The state that a run from 0 V leads to, or the one `near` some populations' volts."""
        if near is None:
            state = rests.rest_from_zero(self.circuit, self.inputs, self.probes.neurons)
        else:
            held = np.full(self.circuit.units, np.nan)
            for _, neurons, volts in named_volts("near", near, self.symbols):
                held[neurons] = volts
            start = rests.follow(self.circuit, self.inputs, held)
            state = rests.solve(self.circuit, self.inputs, start)
        if state is None:
            raise SimulationError(
                "no state of rest was found for these inputs, and a loop with a floor may have "
                "none; simulate() shows where it moves, and near= starts the search from there"
            )
        return state

    def equations(self, slopes: Slopes, outputs: Ints) -> tuple[Ints, csr_array, csr_array]:
        """The units that can move some `outputs`, and their rates by those units and by inputs."""
        targets, channels = slopes.targets, self.circuit.channels
        steps = dijkstra(abs(targets[:, channels:]), indices=outputs, min_only=True)
        units = np.flatnonzero(np.isfinite(steps))
        if len(units) > MAX_STATES:
            raise ParameterError(
                f"the linear model would have {len(units):,} states, past the limit of "
                f"{MAX_STATES:,}; record fewer populations, or compile a part of the network"
            )
        rates, targets = diags_array(1 / self.circuit.taus[units]), targets[units]
        own = targets[:, channels + units] - eye_array(len(units))
        return units, csr_array(rates @ own), csr_array(rates @ targets[:, :channels])
