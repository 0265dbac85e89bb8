"""How a failed route is reported: where the wires ran out, and what would help."""

import numpy as np

from neurotile.compiler.design import Ints, ints
from neurotile.compiler.wires import Shape
from neurotile.errors import CompileError
from neurotile.machine import Machine, Symbols


class FitError(CompileError):
    """A network does not fit a machine. `alternative` is one that it does fit, or None."""

    alternative: Machine | None = None


class RoutingError(FitError):
    """The nets need more wires than the machine has in some place.

    `congestion[switch row, chip column]` counts the nets too many on the wires of each switch
    chip and of the chip south of it, when the router stopped. `symbols` says where the named
    neurons stood.
    """

    def __init__(self, message: str, machine: Machine, congestion: Ints) -> None:
        super().__init__(message)
        self.machine = machine
        self.congestion = congestion
        self.symbols = Symbols()

    def __reduce__(self) -> tuple[type, tuple[object, ...], dict[str, object]]:
        return type(self), (str(self), self.machine, self.congestion), vars(self)


def congested(machine: Machine, shape: Shape, occupancy: Ints, rounds: int) -> RoutingError:
    """The error of a router that gave up with `occupancy` nets on each wire."""
    cells = occupancy.reshape(shape.rows, shape.columns, shape.slots)
    excess = np.maximum(cells - 1, 0)
    congestion = excess[1:, 1:-1].sum(axis=2)
    congestion[0] += excess[0, 1:-1].sum(axis=1)  # pads count with the chips that they feed
    congestion[:, 0] += excess[1:, 0].sum(axis=1)
    congestion[:, -1] += excess[1:, -1].sum(axis=1)
    row, column = np.unravel_index(np.argmax(congestion), congestion.shape)
    across = excess[row + 1, column + 1, : shape.tracks].sum()
    if 2 * across >= congestion[row, column]:
        kind, supply = "horizontal", machine.switch.tracks
        remedy = "switch.tracks or switch.filters"
    else:
        kind, supply, remedy = "vertical", machine.synapse.lines, "line_modules or synapse_chips"
    return RoutingError(
        f"the network does not route on {machine!r}: after {rounds} rounds "
        f"{np.count_nonzero(excess):,} wires are still wanted by several nets. The worst place "
        f"is the switch chip at row {row}, column {column}, which needs "
        f"{congestion[row, column]} more than its {supply} {kind} tracks can give; use a machine "
        f"with more tiles, or more {remedy}",
        machine,
        ints(congestion),
    )


def unreachable(machine: Machine, row: int, column: int) -> RoutingError:
    """The error of a net that has no path at all to a cell of the grid."""
    congestion = np.zeros((machine.rows + 1, machine.chip_columns), np.int32)
    congestion[row - 1, column - 1] = 1
    return RoutingError(
        f"the network does not route on {machine!r}: a signal finds no path at all to the tile "
        f"at row {row - 1}, column {(column - 1) // machine.tile_width} over "
        f"{machine.switch.tracks} tracks and {machine.switch.filters} filters a switch chip; "
        "use a machine with more of them, or more tiles",
        machine,
        congestion,
    )
