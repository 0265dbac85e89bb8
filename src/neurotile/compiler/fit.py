"""Fits a design to a machine, or finds a machine for it, in a bounded number of attempts."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from neurotile.compiler.demand import estimate
from neurotile.compiler.design import DIRECT, Design, Ints, ints, rank_in_run
from neurotile.compiler.pack import Packing, pack
from neurotile.compiler.pins import FREE, Pins
from neurotile.compiler.place import Placement, Placer
from neurotile.compiler.route import Routing, RoutingError, route
from neurotile.compiler.wires import grid_of
from neurotile.errors import CompileError, ParameterError
from neurotile.machine import Machine
from neurotile.machine.calibration import Defects
from neurotile.machine.fabric import fabric_of

_SMALL = 16  # tiles: up to here, every shape of machine is tried in order of size
_LARGE = 1000  # tiles: from here, an attempt is too dear to repeat with another seed
_ROOMY = 256  # tiles: up to here, more room is better than other chips
_LARGER = "use a machine with more rows or columns, or leave the machine to the compiler"


@dataclass(frozen=True, eq=False)
class Fit:
    """A design, placed and routed."""

    machine: Machine
    packing: Packing
    places: Ints  # the machine's number for each neuron
    routing: Routing


class Fitter:
    """The attempts on one design."""

    def __init__(
        self, design: Design, seed: int, defects: Defects | None = None, pins: Pins = FREE
    ) -> None:
        self.design, self.defects, self.pins = design, defects, pins
        self.rng = np.random.default_rng(seed)
        self._packings: dict[tuple[int, int, bool], Packing] = {}
        self._placers: dict[Packing, Placer] = {}

    def on(self, machine: Machine) -> Fit:
        """Fit the design to `machine`, or raise the error of the attempt that came nearest."""
        self._check_supplies(machine)
        failures = []
        for packing, placement in self._attempts(machine):
            try:
                return self._route(machine, packing, placement)
            except RoutingError as error:
                failures.append(error)
        if failures:
            raise min(failures, key=lambda error: int(error.congestion.sum()))
        chip = machine.neuron.neurons
        whole = "" if self.defects is None else ", not all of them whole"
        remedy = "pin fewer neurons" if len(self.pins.groups.sites) else _LARGER
        raise CompileError(
            f"the network needs {len(self._pack(chip, machine.lines, True)):,} tiles, because the "
            f"{chip} neurons of a tile share {machine.lines} lines and one floor, but {machine!r} "
            f"has {machine.tiles:,}{whole}; {remedy}"
        )

    def anywhere(self, chips: Machine) -> Fit:
        """Fit the design to a machine as small as can be found, built of the chips of `chips`."""
        packing = self._pack(chips.neuron.neurons, chips.lines, False)
        if self.design.neurons <= _SMALL * chips.neuron.neurons:
            fewest = min(len(packing), len(self._pack(chips.neuron.neurons, chips.lines, True)))
            for machine in _in_order_of_size(chips, fewest):
                try:
                    return self.on(machine)
                except CompileError:
                    continue
        failure: Exception | None = None
        try:
            for machine, placement in self._growing(chips, packing):
                try:
                    self._check_supplies(machine)
                    return self._route(machine, packing, placement)
                except CompileError as error:
                    failure = error
        except ParameterError as limit:
            raise CompileError(f"the network needs too large a machine: {limit}") from None
        assert failure is not None
        raise failure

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
                packing = self._pack(max(int(size), 1), max(int(width), widest), tight)
                if len(packing) <= machine.tiles:
                    break
            else:
                continue
            placer = self._placer(packing)
            for rows, columns, heat in _frames(machine, len(packing), room is None):
                # In a smaller frame the pinned sites do not exist yet.
                held = sites if (rows, columns) == (machine.rows, machine.columns) else sites[:0]
                start = placer.start(rows, columns).pinned(held)
                placement = placer.anneal(start, self.rng, room, heat, len(held))
                if placement is None:
                    break
                yield packing, placement.stretched(machine.rows, machine.columns).pinned(sites)
                tries += 1
                if tries >= (3 if len(packing) >= _LARGE else 8):
                    return

    def _growing(self, chips: Machine, packing: Packing) -> Iterator[tuple[Machine, Placement]]:
        """One good placement, on machines with ever more room, then more tracks."""
        placer, count = self._placer(packing), len(packing)
        # Inputs enter at the edge, so a design with very many must be wide and shallow.
        narrowest = min(math.ceil(self._pads / (2.5 * chips.lines)), count)
        starts = [each for each in placer.natural_starts() if each.rows + each.columns >= narrowest]
        if not starts or narrowest > max(each.columns for each in starts):
            rows = count // narrowest
            starts.append(placer.start(rows, -(-count // rows)))
        if count >= _LARGE:
            starts = [min(starts, key=lambda each: each.cost)]
        annealed = [placer.anneal(start, self.rng) or start for start in starts]
        placement = min(annealed, key=lambda each: each.cost)
        demand, switch = estimate(placer, placement), chips.switch
        filters = self._filters / ((placement.rows + 1) * placement.columns * chips.tile_width)
        down = chips.tile_width * chips.synapse.lines - chips.neuron.neurons
        for margin in (1.0, 1.3, 1.7, 2.5, 4.0):
            across = margin * max(
                1, demand.horizontal / (0.8 * switch.tracks), filters / (0.8 * switch.filters)
            )
            spare = margin * demand.vertical / 0.9 - down
            rows, columns = placement.rows, placement.columns
            wider = replace(
                chips, line_modules=min(max(math.ceil(spare / chips.synapse.lines), 0), 32)
            )
            if across <= 2 or across * count <= _ROOMY:
                rows = math.ceil(rows * across)
            else:
                if margin > 1:
                    # Tracks do not help tiles that vie for the wires between them; a gap does.
                    rows, across = 2 * rows, across / 1.5
                tracks = min(math.ceil(across * switch.tracks / 16) * 16, 1024)
                more = min(max(switch.filters, math.ceil(2 * margin * filters)), tracks)
                wider = replace(wider, switch=replace(switch, tracks=tracks, filters=more))
            yield replace(wider, rows=rows, columns=columns), placement.stretched(rows, columns)

    def _route(self, machine: Machine, packing: Packing, placement: Placement) -> Fit:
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
            error._places = places
            raise
        return Fit(machine, packing, places, routing)

    def _pack(self, neurons: int, lines: int, tight: bool) -> Packing:
        if (key := (neurons, lines, tight)) not in self._packings:
            self._packings[key] = pack(self.design, neurons, lines, self.pins.groups, tight=tight)
        return self._packings[key]

    def _placer(self, packing: Packing) -> Placer:
        if packing not in self._placers:
            self._placers[packing] = Placer(packing)
        return self._placers[packing]

    @cached_property
    def _filters(self) -> int:
        lines = self.design.lines
        return len(
            np.unique((lines.source.astype(np.int64) << 16 | lines.tau)[lines.tau != DIRECT])
        )

    @cached_property
    def _pads(self) -> int:
        sources = np.unique(self.design.lines.source)
        return int(np.count_nonzero(sources < self.design.first_neuron))

    def _check_supplies(self, machine: Machine) -> None:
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
                self._filters,
                "filters, one for each source and time constant",
                filters if defects is None else filters - int(defects.filters.sum()),
                "use fewer time constants, a SwitchChip with more filters, or more tiles",
            ),
            (self._pads, "pads for its inputs and the reference", fabric_of(machine).pads, _LARGER),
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


def _in_order_of_size(chips: Machine, fewest: int) -> Iterator[Machine]:
    """Machines from `fewest` tiles up. Of one size the squarest come first, the taller first."""
    for tiles in range(fewest, min(fewest + 4, _SMALL) + 1):
        shapes = [(rows, tiles // rows) for rows in range(1, tiles + 1) if tiles % rows == 0]
        for rows, columns in sorted(shapes, key=lambda s: (s[0] < s[1], abs(s[0] - s[1]))):
            yield replace(chips, rows=rows, columns=columns)
