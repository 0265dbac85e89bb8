"""The fabric as the router sees it: a regular grid of cells, with edges left implicit.

A cell holds the horizontal and vertical wires of one switch chip, then the wires through the
chip south of it. A border of cells, on the north, west and east, makes pads ordinary wires.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from neurotile.compiler.constraints import Pad
from neurotile.compiler.design import Ints, ints
from neurotile.machine import Defects, Machine, Settings
from neurotile.machine.fabric import fabric_of

# The flags of a wire.
BLOCKED = 1  # no route may enter: a pad, a neuron's output, or no wire at all
LINE = 2  # synapses listen to it
FILTER = 4  # its eastern cut can be a filter
CUT_OPEN = 8  # the cut at its eastern or southern end cannot be closed
FLAWED = 16  # one of its crosspoints cannot be closed


class Shape(NamedTuple):
    """The size of the grid, in cells, and the slots of a cell."""

    rows: int
    columns: int
    tracks: int  # horizontal wires come first; this is the first vertical one
    through: int  # the first wire through the chip to the south
    slots: int
    side: int  # synapse chips on each side of a neuron chip


class Grid(NamedTuple):
    """What the router may use."""

    shape: Shape
    flags: NDArray[np.uint8]  # of each wire
    bad_crosspoints: NDArray[np.bool_]  # as in `Settings`; read only for `FLAWED` wires


def grid_of(machine: Machine, defects: Defects | None) -> Grid:
    """The wires of a machine, less what is known to be broken."""
    tracks, lines, side = machine.switch.tracks, machine.synapse.lines, machine.synapse_chips
    shape = Shape(
        machine.rows + 2, machine.chip_columns + 2, tracks, tracks + lines, tracks + 2 * lines, side
    )
    flags = np.full((shape.rows, shape.columns, shape.slots), BLOCKED, np.uint8)
    horizontal, vertical, through = np.split(flags[1:, 1:-1], [tracks, shape.through], axis=2)
    horizontal[:] = vertical[:] = through[:-1] = 0
    through[:-1, side :: machine.tile_width, : machine.neuron.neurons] = BLOCKED
    columns = np.arange(machine.chip_columns)[:, None]
    filter_tracks = fabric_of(machine).filter_tracks
    every_line = line_wires(machine, shape)
    if defects is None:
        horizontal[:, columns, filter_tracks] = FILTER
        flags.ravel()[every_line] = LINE
        return Grid(shape, flags.ravel(), np.zeros((1, 1, 1, 1), np.bool_))

    horizontal[:, columns, filter_tracks] = FILTER * ~defects.filters
    flags.ravel()[every_line[~defects.unusable_lines]] = LINE
    for wires, flag, where in (
        (horizontal, CUT_OPEN, defects.east),
        (flags[1:, 0, :tracks], CUT_OPEN, defects.west[:, 0]),
        (vertical, CUT_OPEN, defects.south),
        (flags[:-1, 1:-1, shape.through :], CUT_OPEN, defects.north),
        (horizontal, FLAWED, defects.crosspoints.any(axis=3)),
        (vertical, FLAWED, defects.crosspoints.any(axis=2)),
    ):
        wires[where] |= flag
    return Grid(shape, flags.ravel(), np.array(defects.crosspoints, order="C"))


def tile_cells(machine: Machine, tiles: Ints) -> tuple[Ints, Ints]:
    """The row and column of the cell that holds each tile's neuron chip."""
    row, column = np.divmod(tiles, machine.columns)
    return ints(row + 1), ints(column * machine.tile_width + machine.synapse_chips + 1)


def output_wires(machine: Machine, shape: Shape, neurons: Ints) -> Ints:
    """The wire that each of the machine's `neurons` drives."""
    tile, track = np.divmod(neurons, machine.neuron.neurons)
    row, column = tile_cells(machine, tile)
    return ints((row * shape.columns + column) * shape.slots + shape.through + track)


def line_wires(machine: Machine, shape: Shape) -> Ints:
    """The wire of each [tile, line]."""
    first = output_wires(machine, shape, ints(np.arange(machine.tiles) * machine.neuron.neurons))
    chips = np.delete(np.arange(-shape.side, shape.side + 1), shape.side)
    offsets = chips[:, None] * shape.slots + np.arange(machine.synapse.lines)
    return ints(first[:, None] + offsets.ravel())


def line_numbers(machine: Machine, shape: Shape, wires: Ints) -> Ints:
    """Which line of its tile each of `wires` is."""
    _, column, slot = _unravel(shape, wires)
    chip = (column - 1) % machine.tile_width
    return ints((chip - (chip > shape.side)) * machine.synapse.lines + slot - shape.through)


def pad_wire(shape: Shape, pad: Pad) -> int:
    """The wire of a pad."""
    side, chip, track = pad
    row, column, slot = {
        "north": (0, chip + 1, shape.through + track),
        "south": (shape.rows - 1, chip + 1, shape.through + track),
        "west": (chip + 1, 0, track),
        "east": (chip + 1, shape.columns - 1, track),
    }[side]
    return (row * shape.columns + column) * shape.slots + slot


def pad_numbers(machine: Machine, shape: Shape, wires: Ints) -> Ints:
    """The machine's number for each of the pads `wires`."""
    fabric = fabric_of(machine)
    row, column, slot = _unravel(shape, wires)
    numbers = np.empty(len(wires), np.int32)
    for pads, on_edge, along, track in (
        (fabric.north_pads, row == 0, column, slot - shape.through),
        (fabric.south_pads, (row > 0) & (slot >= shape.through), column, slot - shape.through),
        (fabric.west_pads, column == 0, row, slot),
        (fabric.east_pads, column == shape.columns - 1, row, slot),
    ):
        numbers[on_edge] = pads[along[on_edge] - 1, track[on_edge]]
    return ints(numbers - fabric.first_pad)


def close_switches(settings: Settings, shape: Shape, ones: Ints, others: Ints) -> None:
    """Join each wire of `ones` to its neighbour in `others`."""
    row, column, slot = _unravel(shape, np.minimum(ones, others))
    next_slot = np.maximum(ones, others) % shape.slots
    row, column = row - 1, column - 1
    horizontal, straight = slot < shape.tracks, slot == next_slot

    at = horizontal & ~straight
    settings.crosspoints[row[at], column[at], slot[at], next_slot[at] - shape.tracks] = True
    for cuts, at, rows, columns, first in (
        (settings.east, straight & (column >= 0), row, column, 0),
        (settings.west, straight & (column < 0), row, column + 1, 0),
        (settings.south, ~horizontal & (slot < shape.through), row, column, shape.tracks),
        (settings.north, slot >= shape.through, row + 1, column, shape.through),
    ):
        cuts[rows[at], columns[at], slot[at] - first] = True


def filter_sites(
    machine: Machine, shape: Shape, ones: Ints, others: Ints
) -> tuple[Ints, Ints, Ints]:
    """The [switch row, chip column, filter] between each two neighbouring horizontal wires."""
    row, column, track = _unravel(shape, np.minimum(ones, others))
    first_track = fabric_of(machine).filter_tracks[column - 1, :1].ravel()
    return ints(row - 1), ints(column - 1), ints((track - first_track) % machine.switch.tracks)


def _unravel(shape: Shape, wires: Ints) -> tuple[NDArray[np.intp], ...]:
    return np.unravel_index(wires, (shape.rows, shape.columns, shape.slots))
