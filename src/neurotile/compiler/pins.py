"""Turns constraints into the numbers of a design, and refuses those that cannot be met."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from neurotile._display.words import some
from neurotile.compiler.constraints import Constraints, Pad, check_sharing, element_of, unheard
from neurotile.compiler.design import Design, Ints, ints, starts_of
from neurotile.compiler.lower import Lowered


class Groups(NamedTuple):
    """The neurons pinned to each tile. Group `k` grows into cluster `k`."""

    starts: Ints  # of each group in `neurons`
    neurons: Ints
    sites: Ints  # [group]: row, column
    room: Ints  # [group]: the neurons and lines of its tile that work


class Pins(NamedTuple):
    """What the packer, the placer and the router must respect."""

    groups: Groups
    pads: Mapping[int, Pad]  # by source


_NONE = np.zeros((0, 2), np.int32)
FREE = Pins(Groups(ints([0]), ints([]), _NONE, _NONE), {})


def resolve(constraints: Constraints, lowered: Lowered, design: Design, room: Ints | None) -> Pins:
    """The pins of `design`. `room[row, column]` holds the neurons and lines that work."""
    machine, network = constraints.machine, lowered.network
    inputs, populations = (
        {name: each.size for name, each in known.items()}
        for known in (network.inputs, network.populations)
    )
    pads = {}
    for name, pad in constraints.pads.items():
        source = _source(name, "input", inputs, lowered)
        if source not in design.lines.source:
            raise unheard(name)
        pads[source] = pad

    names = {
        _source(name, "population", populations, lowered) - design.first_neuron: name
        for name in constraints.neurons
    }
    neurons = ints(sorted(names))
    tiles = ints([constraints.neurons[names[neuron]] for neuron in neurons]).reshape(-1, 2)
    sites, group = np.unique(tiles, axis=0, return_inverse=True)
    if room is None:
        room = np.tile([machine.neuron.neurons, machine.lines], (machine.rows, machine.columns, 1))
    groups = Groups(
        starts_of(group.ravel(), len(sites)),
        neurons[np.argsort(group.ravel(), kind="stable")],
        ints(sites),
        ints(room[sites[:, 0], sites[:, 1]]),
    )
    for at, (row, column) in enumerate(sites):
        members = groups.neurons[groups.starts[at] : groups.starts[at + 1]]
        places, lines = groups.room[at]
        floors = {names[k]: design.floors[k] * machine.neuron.floor_step for k in members}
        heard = [design.lines.of_synapse[design.starts[k] : design.starts[k + 1]] for k in members]
        needed, listed = len(np.unique(np.concatenate(heard))), some(floors, 3)
        crowded = f"it has {lines} lines, but the neurons pinned there ({listed}) need {needed}"
        check_sharing((row, column), floors, places, crowded if needed > lines else "")
    return Pins(groups, pads)


def _source(name: str, kind: str, sizes: Mapping[str, int], lowered: Lowered) -> int:
    owner, index = element_of(name, kind, sizes)
    return lowered.first_source[owner] + index
