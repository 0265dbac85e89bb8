"""The one routing that all passes share, so that only synapse chips are ever rewritten.

Each column of tiles is a *bank*. Its neurons all hear the same lines, which run down from the DACs,
and the reference.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from neurotile._checks.arrays import Array, Ints
from neurotile.compiler import FitError, compile
from neurotile.learn.synapses import Synapses
from neurotile.machine import Calibration, Configuration, Machine, Settings
from neurotile.network import Network

LINES, SUMS = "lines", "sums"
"""The input and the population of every pass."""
_MOST = 16  # rows, and columns, of tiles that are used
_TRIES = 12


@dataclass(frozen=True, eq=False)
class Frame:
    """Routes, and each synapse `[bank, neuron, line]` as a flat index of `Settings.weights`."""

    routes: Configuration
    sites: Ints  # the last line is the reference

    @property
    def machine(self) -> Machine:
        """What it is for."""
        return self.routes.machine

    @property
    def shape(self) -> tuple[int, int, int]:
        """The banks, the neurons of each, and its lines for signals."""
        banks, neurons, lines = self.sites.shape
        return banks, neurons, lines - 1

    def holding(self, sites: Ints, words: Array) -> Configuration:
        """The configuration with `words` at `sites`, and no other weight."""
        self._settings.weights[...] = 0
        self._settings.weights.flat[sites.ravel()] = words.ravel()
        return self.routes.with_settings(self._settings)

    @cached_property
    def _settings(self) -> Settings:
        return self.routes.settings()


def frame_for(machine: Machine, calibration: Calibration | None) -> Frame:
    """The largest frame found that routes, around any defects."""
    per_tile = machine.neuron.neurons
    banks, tiles, lines = min(machine.columns, _MOST), min(machine.rows, _MOST), machine.lines - 1
    if calibration:  # most tiles must be able to hold their share
        defects = calibration.defects
        alive = (~defects.neurons).reshape(machine.tiles, -1).sum(axis=1)
        per_tile = max(int(np.quantile(alive, 0.25)), 1)
        lines = max(lines - int(np.quantile(defects.unusable_lines.sum(axis=1), 0.9)), 1)
    for attempt in range(_TRIES):
        network = _banks(machine, banks, tiles * per_tile, lines)
        try:
            routed = compile(network, machine, calibration=calibration)
            break
        except FitError:
            if attempt == _TRIES - 1:
                raise
        lines = max(lines * 7 // 8, 1)
        tiles -= -(-tiles // 4) * (attempt % 2) * (tiles > 1)
        banks -= -(-banks // 4) * (attempt % 3 == 2) * (banks > 1)
    config = Configuration(machine, routed.bits, routed.symbols)
    weights, thresholds = np.split(Synapses(config, network).places, [-network[SUMS].size])
    sites = np.column_stack([weights.reshape(-1, lines), thresholds])
    return Frame(config, sites.reshape(banks, -1, lines + 1))


def _banks(machine: Machine, banks: int, neurons: int, lines: int) -> Network:
    network, gain = Network(), machine.synapse.gains.levels[1]
    network.input(LINES, banks * lines)
    network.population(SUMS, banks * neurons, threshold=-gain * machine.reference)
    network.connect(LINES, SUMS, sparse.block_diag([np.full((neurons, lines), gain)] * banks))
    return network
