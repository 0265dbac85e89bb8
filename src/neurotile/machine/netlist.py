"""Follows closed switches to find what drives each line and filter, from the bits alone."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from neurotile.errors import ConfigurationError
from neurotile.machine.fabric import fabric_of
from neurotile.machine.settings import Settings
from neurotile.machine.symbols import Symbols

Indices = NDArray[np.int32]

UNDRIVEN = 0
"""The signal of a wire without a driver: 0 V."""
VREF = 1
"""The signal of the reference voltage."""
FIRST_CHANNEL = 2


@dataclass(frozen=True, eq=False)
class Netlist:
    """Which signal is on which wire.

    Signals are numbered: `UNDRIVEN`, `VREF`, the host's channels from `FIRST_CHANNEL`, every
    neuron from `first_neuron`, and the filters in use from `first_filter`.
    """

    first_neuron: int
    first_filter: int
    wires: Indices  # the signal on each wire
    lines: Indices  # the signal on [tile, line]
    filter_sites: NDArray[np.int64]  # the flat index of each filter in `Settings.filter_on`
    filter_sources: Indices  # the signal into each filter
    filter_taus: NDArray[np.float64]  # seconds
    driver_wires: Indices  # the wire of every pad in use, neuron and filter
    floating: NDArray[np.int64]  # (tile, line) pairs with no driver but a gain other than 0

    @property
    def signals(self) -> int:
        """How many signals."""
        return self.first_filter + len(self.filter_sites)

    def origins(self) -> Indices:
        """For each signal, the one that it was before any chain of filters."""
        origins = np.append(np.arange(self.first_filter, dtype=np.int32), self.filter_sources)
        for _ in range(len(self.filter_sources).bit_length()):
            origins = origins[origins]
        return origins


def trace_nets(settings: Settings, symbols: Symbols) -> Netlist:
    """Find the signal on every wire. Raise `ConfigurationError` if two drivers meet."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    machine = settings.machine
    fabric = fabric_of(machine)
    ones, others = fabric.links(settings)
    graph = coo_array((np.ones(len(ones), np.int8), (ones, others)), shape=(fabric.wires,) * 2)
    count, net_of = connected_components(graph, directed=False)

    sites, filter_inputs, filter_outputs = fabric.filters(settings)
    pads, channels = np.array(list(symbols.pads.items()), dtype=np.int32).reshape(-1, 2).T
    first_neuron = FIRST_CHANNEL + symbols.channels
    first_filter = first_neuron + machine.neurons
    drivers = np.concatenate([fabric.first_pad + pads, fabric.outputs, filter_outputs])
    signals = np.append(
        FIRST_CHANNEL + channels, np.arange(first_neuron, first_filter + len(sites))
    )

    nets = net_of[drivers]
    shorted = np.flatnonzero(np.bincount(nets) > 1)
    if len(shorted):
        one, other = (
            f"{_name(int(signals[k]), symbols, first_filter)} ({fabric.describe(int(drivers[k]))})"
            for k in np.flatnonzero(nets == shorted[0])[:2]
        )
        raise ConfigurationError(
            f"short circuit: {one} and {other} drive the same wires; "
            "open a switch between them, or compile the network again"
        )

    signal_of = np.full(count, UNDRIVEN, dtype=np.int32)
    signal_of[nets] = signals
    wires = signal_of[net_of]
    lines = wires[fabric.lines]
    idle = np.argwhere(lines == UNDRIVEN)
    heard = (machine.synapse.gains.table > 0)[
        settings.weights[idle[:, 0], idle[:, 1]] & (1 << machine.synapse.gains.bits) - 1
    ].any(axis=1)
    return Netlist(
        first_neuron=first_neuron,
        first_filter=first_filter,
        wires=wires,
        lines=lines,
        filter_sites=sites,
        filter_sources=wires[filter_inputs],
        filter_taus=machine.switch.taus[settings.filter_tau.ravel()[sites]],
        driver_wires=drivers,
        floating=idle[heard],
    )


def _name(signal: int, symbols: Symbols, first_filter: int) -> str:
    if signal >= first_filter:
        return "a filter"
    neuron = signal - FIRST_CHANNEL - symbols.channels
    if neuron >= 0:
        return symbols.neuron_name(neuron)
    return symbols.channel_name(signal - FIRST_CHANNEL)
