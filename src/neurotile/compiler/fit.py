"""Fits a design to a given machine, in a bounded number of attempts."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from neurotile.compiler.congestion import RoutingError
from neurotile.compiler.design import DIRECT, Design, Ints, ints, rank_in_run
from neurotile.compiler.pack import Packing, pack
from neurotile.compiler.pins import Pins
from neurotile.compiler.place import Placement, Placer
from neurotile.compiler.route import Routing, route
from neurotile.compiler.wires import grid_of
from neurotile.errors import CompileError
from neurotile.machine import Defects, Machine, Symbols
from neurotile.machine.fabric import fabric_of

LARGE = 1000  # tiles: from here, an attempt is too dear to repeat with another seed
_LARGER = "use a machine with more rows or columns, or leave the machine to the compiler"


@dataclass(frozen=True, eq=False)
class Fit:
    """A design, placed and routed."""

    machine: Machine
    packing: Packing
    places: Ints  # the machine's number for each neuron
    routing: Routing


class Fitter:
    """The attempts on one design. `name` says which neurons stood where, if routing fails."""

    def __init__(
        self,
        design: Design,
        seed: int,
        defects: Defects | None,
        pins: Pins,
        name: Callable[[Ints], Symbols],
    ) -> None:
        self.design, self.defects, self.pins = design, defects, pins
        self._name = name
        self.rng = np.random.default_rng(seed)
        self._packings: dict[tuple[int, int, bool], Packing] = {}
        self._placers: dict[Packing, Placer] = {}

    def on(self, machine: Machine) -> Fit:
        """Fit the design to `machine`, or raise the error of the attempt that came nearest."""
        self.check_supplies(machine)
        failures = []
        for packing, placement in self._attempts(machine):
            try:
                return self.route(machine, packing, placement)
            except RoutingError as error:
                failures.append(error)
        if failures:
            raise min(failures, key=lambda error: int(error.congestion.sum()))
        chip = machine.neuron.neurons
        whole = "" if self.defects is None else ", not all of them whole"
        remedy = "pin fewer neurons" if len(self.pins.groups.sites) else _LARGER
        raise CompileError(
            f"the network needs {len(self.pack(chip, machine.lines, True)):,} tiles, because the "
            f"{chip} neurons of a tile share {machine.lines} lines and one floor, but {machine!r} "
            f"has {machine.tiles:,}{whole}; {remedy}"
        )

    def _attempts(self, machine: Machine) -> Iterator[tuple[Packing, Placement]]:
        """Placements on a given machine: compact at first, then spread over any spare tiles."""
        neurons, lines = machine.neuron.neurons, machine.lines
        room, sites = room_of(self.defects), self.pins.groups.sites
        limits = [(neurons, lines)]
        if room is not None:
            # Smaller clusters fit the tiles that have lost a neuron or a line.
            limits += [tuple(np.quantile(room, q, (0, 1), method="lower")) for q in (0.3, 0.1, 0)]
        limits += [(neurons - neurons // 4, lines - lines // 4), (neurons // 2, lines)]
        widest = int(np.diff(self.design.starts).max())
        tries = 0
        for size, width in dict.fromkeys(limits):
            for tight in (False, True):
                packing = self.pack(max(int(size), 1), max(int(width), widest), tight)
                if len(packing) <= machine.tiles:
                    break
            else:
                continue
            placer = self.placer(packing)
            for rows, columns, heat in _frames(machine, len(packing), room is None):
                # In a smaller frame the pinned sites do not exist yet.
                held = sites if (rows, columns) == (machine.rows, machine.columns) else sites[:0]
                start = placer.start(rows, columns).pinned(held)
                placement = placer.anneal(start, self.rng, room, heat, len(held))
                if placement is None:
                    break
                yield packing, placement.stretched(machine.rows, machine.columns).pinned(sites)
                tries += 1
                if tries >= (3 if len(packing) >= LARGE else 8):
                    return

    def route(self, machine: Machine, packing: Packing, placement: Placement) -> Fit:
        """Give each neuron a working place in its cluster's tile, and route them."""
        tile = (placement.row * machine.columns + placement.column)[packing.cluster]
        order = np.argsort(tile, kind="stable")
        alive = np.arange(machine.neurons) if self.defects is None else _alive(self.defects)
        first = np.searchsorted(alive, tile[order] * machine.neuron.neurons)
        places = np.empty(len(tile), np.int32)
        places[order] = alive[first + rank_in_run(tile[order])]
        grid = grid_of(machine, self.defects)
        try:
            routing = route(machine, grid, packing, places, self.pins.pads, self.rng)
        except RoutingError as error:
            error.symbols = self._name(places)
            raise
        return Fit(machine, packing, places, routing)

    def pack(self, neurons: int, lines: int, tight: bool) -> Packing:
        """The design in clusters of at most `neurons` neurons and `lines` lines."""
        if (key := (neurons, lines, tight)) not in self._packings:
            self._packings[key] = pack(self.design, neurons, lines, self.pins.groups, tight=tight)
        return self._packings[key]

    def placer(self, packing: Packing) -> Placer:
        """The placer of a packing."""
        if packing not in self._placers:
            self._placers[packing] = Placer(packing)
        return self._placers[packing]

    @cached_property
    def filters(self) -> int:
        """The fewest filters that the design needs."""
        lines = self.design.lines
        return len(
            np.unique((lines.source.astype(np.int64) << 16 | lines.tau)[lines.tau != DIRECT])
        )

    @cached_property
    def pads(self) -> int:
        """The fewest pads that the design needs."""
        sources = np.unique(self.design.lines.source)
        return int(np.count_nonzero(sources < self.design.first_neuron))

    def check_supplies(self, machine: Machine) -> None:
        """Refuse a machine that has too few of anything that can simply be counted."""
        design, defects = self.design, self.defects
        relays = design.neurons - design.named
        filters = (machine.rows + 1) * machine.chip_columns * machine.switch.filters
        for need, what, supply, remedy in (
            (
                design.neurons,
                f"neurons, {relays:,} of them relays" if relays else "neurons",
                machine.neurons if defects is None else len(_alive(defects)),
                _LARGER,
            ),
            (
                self.filters,
                "filters, one for each source and time constant",
                filters if defects is None else filters - int(defects.filters.sum()),
                "use fewer time constants, a SwitchChip with more filters, or more tiles",
            ),
            (self.pads, "pads for its inputs and the reference", fabric_of(machine).pads, _LARGER),
        ):
            if need > supply:
                working = "" if defects is None else " that work"
                raise CompileError(
                    f"the network needs {need:,} {what}, but {machine!r} has {supply:,}{working}; "
                    f"{remedy}"
                )


def _alive(defects: Defects) -> Ints:
    """The neurons that work, and whose output can leave their chip."""
    machine = defects.machine
    shut = defects.south[:-1] & defects.north[1:]
    shut = shut[:, machine.synapse_chips :: machine.tile_width, : machine.neuron.neurons]
    return ints(np.flatnonzero(~(defects.neurons | shut.ravel())))


def room_of(defects: Defects | None) -> Ints | None:
    """The usable neurons and lines of each [row, column] of a machine with defects."""
    if defects is None:
        return None
    machine = defects.machine
    neurons = np.bincount(_alive(defects) // machine.neuron.neurons, None, machine.tiles)
    lines = (~defects.unusable_lines).sum(axis=1)
    return ints(np.column_stack([neurons, lines]).reshape(machine.rows, machine.columns, 2))


def _frames(machine: Machine, clusters: int, stretch: bool) -> Iterator[tuple[int, int, float]]:
    """The grids to place on before stretching to the machine, each with its annealing heat."""
    rows, columns = machine.rows, machine.columns
    yield rows, columns, 1.0
    if stretch:
        flat = -(-clusters // columns)
        even = min(max(math.ceil(rows * math.sqrt(clusters / machine.tiles)), flat), rows)
        for height in dict.fromkeys((even, flat)):
            if (frame := (height, -(-clusters // height))) != (rows, columns):
                yield *frame, 1.0
    if machine.tiles > 1:
        yield rows, columns, 3.0
