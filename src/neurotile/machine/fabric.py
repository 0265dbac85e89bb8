"""The wires of a machine: their numbers, their names, and the switches between them."""

import math
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from neurotile.machine.description import Machine
from neurotile.machine.settings import Settings

Wires = NDArray[np.int32]


class Fabric:
    """Gives each piece of metal a number. Get one from `fabric_of`.

    A wire is the part of a track that lies within one chip, or a pad. The arrays of wire
    numbers below follow each other in the order given, each in row-major order.
    """

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.wires = 0
        """How many wires, pads included."""
        rows, columns = machine.rows, machine.chip_columns
        across, down = machine.switch.tracks, machine.synapse.lines
        self.horizontal = self._number(rows + 1, columns, across)
        """In a switch chip: [switch row, chip column, track]."""
        self.vertical = self._number(rows + 1, columns, down)
        """In a switch chip: [switch row, chip column, track]."""
        self.through = self._number(rows, columns, down)
        """In a synapse chip, neuron chip or line module: [tile row, chip column, track]."""
        self.first_pad = self.wires
        """Pad `p` is wire `first_pad + p`."""
        self.north_pads = self._number(columns, down)
        self.south_pads = self._number(columns, down)
        self.west_pads = self._number(rows + 1, across)
        self.east_pads = self._number(rows + 1, across)

    def _number(self, *shape: int) -> Wires:
        first, self.wires = self.wires, self.wires + math.prod(shape)
        return np.arange(first, self.wires, dtype=np.int32).reshape(shape)

    @property
    def pads(self) -> int:
        """How many pads."""
        return self.wires - self.first_pad

    @cached_property
    def outputs(self) -> Wires:
        """The wire that each neuron drives: the first tracks of its chip."""
        machine = self.machine
        chips = self.through[:, machine.synapse_chips :: machine.tile_width]
        return chips[:, :, : machine.neuron.neurons].ravel()

    @cached_property
    def lines(self) -> Wires:
        """The wire that each line listens to: [tile, line]."""
        machine, side = self.machine, self.machine.synapse_chips
        tiles = self.through.reshape(machine.tiles, machine.tile_width, -1)
        return tiles[:, [*range(side), *range(side + 1, 2 * side + 1)]].reshape(machine.tiles, -1)

    @cached_property
    def filter_tracks(self) -> NDArray[np.int64]:
        """The horizontal track of each filter: [chip column, filter].

        They are staggered along a tile, so that a signal can pass other chips' filters.
        """
        machine, count = self.machine, self.machine.switch.filters
        place = np.arange(machine.chip_columns) % machine.tile_width
        return (place[:, None] * count + np.arange(count)) % machine.switch.tracks

    @cached_property
    def east_of(self) -> Wires:
        """The wire beyond the eastern cut of each horizontal wire."""
        return np.concatenate([self.horizontal[:, 1:], self.east_pads[:, None]], axis=1)

    def links(self, settings: Settings) -> tuple[Wires, Wires]:
        """The two wires of every closed switch."""
        row, column, across, down = np.unravel_index(
            np.flatnonzero(settings.crosspoints), settings.crosspoints.shape
        )
        pairs = [(self.horizontal[row, column, across], self.vertical[row, column, down])]

        east = settings.east.copy()
        row, column, which = np.nonzero(settings.filter_on)
        east[row, column, self.filter_tracks[column, which]] = False
        for inner, outer, closed in (
            (self.horizontal, self.east_of, east),
            (self.horizontal[:, 0], self.west_pads, settings.west[:, 0]),
            (self.vertical[0], self.north_pads, settings.north[0]),
            (self.vertical[1:], self.through, settings.north[1:]),
            (self.vertical[:-1], self.through, settings.south[:-1]),
            (self.vertical[-1], self.south_pads, settings.south[-1]),
        ):
            pairs.append((inner[closed], outer[closed]))
        ones, others = zip(*pairs, strict=True)
        return np.concatenate(ones), np.concatenate(others)

    def filters(self, settings: Settings) -> tuple[NDArray[np.int64], Wires, Wires]:
        """Each filter in use: its flat index in `filter_on`, its input wire, its output wire."""
        on = np.nonzero(settings.filter_on)
        row, column, which = on
        place = row, column, self.filter_tracks[column, which]
        west, east, westward = self.horizontal[place], self.east_of[place], settings.filter_west[on]
        sites = np.flatnonzero(settings.filter_on)
        return sites, np.where(westward, east, west), np.where(westward, west, east)

    def describe(self, wire: int) -> str:
        """Where a wire is, in words."""
        for wires, words in (
            (self.horizontal, "horizontal track {2} of the switch chip at row {0}, column {1}"),
            (self.vertical, "vertical track {2} of the switch chip at row {0}, column {1}"),
            (self.through, "vertical track {2} in tile row {0}, chip column {1}"),
            (self.north_pads, "north pad {1} of chip column {0}"),
            (self.south_pads, "south pad {1} of chip column {0}"),
            (self.west_pads, "west pad {1} of switch row {0}"),
            (self.east_pads, "east pad {1} of switch row {0}"),
        ):
            if wire <= wires.flat[-1]:
                return words.format(*np.unravel_index(wire - wires.flat[0], wires.shape))
        raise IndexError(wire)


@lru_cache(maxsize=4)
def fabric_of(machine: Machine) -> Fabric:
    """The fabric of a machine."""
    return Fabric(machine)
