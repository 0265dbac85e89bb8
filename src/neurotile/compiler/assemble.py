"""Turns a placed and routed design into register settings and a symbol table."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from neurotile.compiler import wires
from neurotile.compiler.design import REFERENCE_SOURCE, Ints, ints
from neurotile.compiler.fit import Fit
from neurotile.compiler.lower import Lowered
from neurotile.compiler.search import NO_PARENT
from neurotile.machine import Settings, Symbols
from neurotile.machine.symbols import REFERENCE


class Filters(NamedTuple):
    """The filters in use."""

    site: tuple[Ints, Ints, Ints]  # indexes `Settings.filter_on`
    westward: NDArray[np.bool_]
    source: Ints
    tau: Ints


def synapse_places(fit: Fit) -> tuple[Ints, Ints, Ints]:
    """The [tile, line, neuron] of each of the design's synapses."""
    machine, routing = fit.machine, fit.routing
    place = fit.places[fit.packing.design.synapses.neuron]
    tile, neuron = np.divmod(place, machine.neuron.neurons)
    line = wires.line_numbers(machine, routing.shape, routing.sink_wire)
    return ints(tile), line[fit.packing.sinks.of_synapse], ints(neuron)


def filters_of(fit: Fit) -> Filters:
    """The filters that the routes pass."""
    routing, at = fit.routing, fit.routing.after_filter
    inputs, outputs = routing.parent[at], routing.wire[at]
    site = wires.filter_sites(fit.machine, routing.shape, inputs, outputs)
    return Filters(site, outputs < inputs, routing.source[at], routing.tau[at])


def assemble(fit: Fit) -> Settings:
    """Close the switches of every route, and write the weights and floors."""
    machine, design, routing = fit.machine, fit.packing.design, fit.routing
    settings = Settings.blank(machine)
    settings.floors[fit.places // machine.neuron.neurons] = design.floors
    settings.weights[synapse_places(fit)] = design.synapses.word

    switched = (routing.parent != NO_PARENT) & ~routing.after_filter
    wires.close_switches(settings, routing.shape, routing.wire[switched], routing.parent[switched])
    filters = filters_of(fit)
    settings.filter_on[filters.site] = True
    settings.filter_west[filters.site] = filters.westward
    settings.filter_tau[filters.site] = filters.tau
    return settings


def symbols_of(fit: Fit, lowered: Lowered) -> Symbols:
    """The names of the user's neurons, and what the host must put on each pad."""
    routing, first = fit.routing, lowered.design.first_neuron
    driven = (routing.parent == NO_PARENT) & (routing.source < first)
    pads = wires.pad_numbers(fit.machine, routing.shape, routing.wire[driven])
    source = routing.source[driven]
    channels = np.where(source == REFERENCE_SOURCE, REFERENCE, source - 1)
    driving = dict(sorted(zip(pads.tolist(), channels.tolist(), strict=True)))
    return name_places(lowered, fit.places, driving)


def name_places(lowered: Lowered, places: Ints, pads: dict[int, int] | None = None) -> Symbols:
    """The symbols of a network whose neurons stand at `places`."""
    network, first = lowered.network, lowered.design.first_neuron
    return Symbols(
        inputs={name: each.size for name, each in network.inputs.items()},
        populations={
            name: tuple(places[lowered.first_source[name] - first :][: each.size].tolist())
            for name, each in network.populations.items()
        },
        pads=pads or {},
    )
