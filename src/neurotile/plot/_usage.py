"""What a configuration uses, and whose signal is where, worked out from its bits."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.colors import to_rgba_array
from matplotlib.patches import Patch
from numpy.typing import NDArray

from neurotile._display.words import count
from neurotile.machine import Configuration
from neurotile.machine.fabric import fabric_of
from neurotile.machine.netlist import FIRST_CHANNEL, UNDRIVEN, VREF, trace_nets
from neurotile.plot._figure import COLOURS

_UNNAMED = {"relay": "#5b6270", "reference": "#aab0ba", "no driver": "#ff00c8"}
_KEY = 20  # names in a legend


class Usage:
    """Sorts wires and neurons into groups: each input, each population, and `_UNNAMED`."""

    def __init__(self, config: Configuration) -> None:
        self.machine, self.symbols = machine, symbols = config.machine, config.symbols
        self.fabric = fabric_of(machine)
        self.settings = config.settings()
        self.links = self.fabric.links(self.settings)
        _, self.filter_inputs, self.filter_outputs = self.fabric.filters(self.settings)
        gains = machine.synapse.gains
        self.synapses = (gains.decode(np.arange(2 << gains.bits)) != 0)[self.settings.weights]
        """Whether [tile, line, neuron] has a gain."""
        self.neurons = self.synapses.any(axis=1).ravel()
        """Whether each neuron is in use."""

        named = [*(f"{name} (input)" for name in symbols.inputs), *symbols.populations]
        hues = [COLOURS[group % len(COLOURS)] for group in range(len(named))]
        self.names = [*named, *_UNNAMED]
        self.palette = to_rgba_array([*hues, *_UNNAMED.values()])

        nets = trace_nets(self.settings, symbols)
        groups = np.full(nets.signals, len(named))
        groups[[VREF, UNDRIVEN]] = len(named) + 1, len(named) + 2
        sizes = list(symbols.inputs.values())
        groups[FIRST_CHANNEL : nets.first_neuron] = np.arange(len(sizes)).repeat(sizes)
        for group, members in enumerate(symbols.populations.values(), start=len(sizes)):
            groups[nets.first_neuron + np.array(members, np.intp)] = group
            self.neurons[list(members)] = True
        self.wire_groups = groups[nets.origins()][nets.wires]
        self.neuron_groups = groups[nets.first_neuron : nets.first_filter]

    def summary(self, *, routed: bool = True) -> str:
        """The totals, in one line."""
        machine = self.machine
        totals = [f"{self.neurons.sum():,} of {machine.neurons:,} neurons"]
        if routed:
            totals.append(count(int(self.synapses.sum()), "synapse"))
            totals.append(count(len(self.filter_inputs), "filter"))
        return f"{machine.rows} × {machine.columns} tiles: {', '.join(totals)}"

    def track_load(self) -> NDArray[np.float64]:
        """The share of tracks in use, in the fuller direction, at [chip row, chip column]."""
        machine, fabric = self.machine, self.fabric
        busy = np.zeros(fabric.wires, bool)
        busy[np.concatenate([*self.links, self.filter_inputs, self.filter_outputs])] = True
        load = np.empty((2 * machine.rows + 1, machine.chip_columns))
        load[::2] = np.maximum(
            busy[fabric.horizontal].mean(axis=2), busy[fabric.vertical].mean(axis=2)
        )
        load[1::2] = busy[fabric.through].mean(axis=2)
        return load

    def key(self, wires: NDArray[np.intp] | None = None) -> list[tuple[str, Artist]]:
        """Legend entries for the groups of the neurons in use, and of some wires."""
        present = np.unique(self.neuron_groups[self.neurons])
        if wires is not None:
            present = np.union1d(present, self.wire_groups[wires])
        entries: list[tuple[str, Artist]] = [
            (self.names[group], Patch(color=self.palette[group])) for group in present[:_KEY]
        ]
        if len(present) > _KEY:
            entries.append((f"and {len(present) - _KEY} more", Patch(visible=False)))
        return entries
