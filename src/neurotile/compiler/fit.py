"""Fits a design to a given machine, in a bounded number of attempts."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import copy, deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from neurotile.compiler.congestion import FitError, RoutingError
from neurotile.compiler.crossbar import weave
from neurotile.compiler.demand import estimate
from neurotile.compiler.design import DIRECT, Design, Ints, ints, rank_in_run
from neurotile.compiler.effort import SECOND, Effort
from neurotile.compiler.pack import Packing, pack
from neurotile.compiler.pins import Pins
from neurotile.compiler.place import Placement, Placer
from neurotile.compiler.route import Routing, route
from neurotile.compiler.wires import grid_of
from neurotile.machine import Defects, Machine, Symbols
from neurotile.machine.fabric import fabric_of

LARGE = 1000  # tiles: from here, an attempt is too dear to repeat with another seed
_LARGER = "use a machine with more rows or columns"
_SLIGHT = 1000  # synapses: up to here, a search is cheaper than finding out whether to make it
_START = 0.02  # the work of a constructive start, as a share of an annealing
_NEAR, _RETRIES = 0.005, 2  # the overuse for each sink of a near miss, and the attempts it earns
_BETTER = 0.9  # the share of an earlier load that makes a late attempt worth routing
_SOON = 2 * SECOND
_TIGHT, _HOPELESS = 1.2, 1.6  # times the tracks that there are, by the estimate of demand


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
        effort: Effort | None = None,
    ) -> None:
        self.design, self.defects, self.pins = design, defects, pins
        self._name, self.effort = name, effort or Effort()
        self.rng = np.random.default_rng(seed)
        self._bar = _TIGHT  # the load that an attempt must beat, once patience has run out
        self._eased: list[float] = []  # what each annealing has left of its start's load
        self._packings: dict[tuple[int, int, bool], Packing] = {}
        self._placers: dict[Packing, Placer] = {}

    def fork(self, effort: Effort) -> Self:
        """A fitter with the same packings, whose attempts leave this one's chances as they are."""
        other = copy(self)
        other.rng, other.effort = deepcopy(self.rng), effort
        return other

    def on(self, machine: Machine) -> Fit:
        """Fit the design to `machine`, by search or else as a crossbar."""
        large = len(self.design.synapses) > _SLIGHT
        if large and (woven := self.crossbar(machine)):
            # A search that succeeds soon is preferred, because its wires are shorter.
            with suppress(FitError):
                return self.fork(Effort(limit=_SOON)).search(machine)
            return woven
        try:
            return self.search(machine)
        except FitError:
            if large or not (woven := self.crossbar(machine)):
                raise
        return woven

    def search(self, machine: Machine) -> Fit:
        """Place and route on `machine`, or raise the error of the attempt that came nearest."""
        self.check_supplies(machine)
        failures: list[tuple[tuple[bool, int], RoutingError]] = []
        effort, lowest, retries = self.effort, _TIGHT, 0
        self._bar = _TIGHT
        for packing, placement in self._attempts(machine):
            load = self._load(machine, packing, placement)
            if failures and effort.is_spent and load >= _BETTER * self._bar:
                continue
            retries += bool(failures) and effort.is_spent
            lowest, limit = min(lowest, load), effort.limit
            if load > _HOPELESS:  # it still shows where the wires run out, and that is soon seen
                effort.limit = min(limit, effort.spent + SECOND / 2)
            try:
                return self.route(machine, packing, placement)
            except RoutingError as error:
                overuse = int(error.congestion.sum())
                failures.append(((load > _HOPELESS, overuse), error))
            finally:
                effort.limit = limit
            if effort.spent > limit:
                break
            # A late attempt needs better odds than the others had, unless it follows a near miss.
            nearly = overuse <= _NEAR * len(packing.sinks.tau) and retries < _RETRIES
            self._bar = _TIGHT if nearly else lowest
        if failures:
            raise min(failures, key=lambda each: each[0])[1]
        chip = machine.neuron.neurons
        whole = "" if self.defects is None else ", not all of them whole"
        remedy = "pin fewer neurons" if len(self.pins.groups.sites) else _LARGER
        raise FitError(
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
            for rows, columns, warmth in _frames(machine, len(packing)):
                # In a smaller frame the pinned sites and the defects do not exist yet.
                whole = (rows, columns) == (machine.rows, machine.columns)
                held = sites if whole else sites[:0]
                start = placer.start(rows, columns).pinned(held)
                heat = warmth if self._is_worth_annealing(machine, packing, start) else 0
                placement = placer.anneal(start, self.rng, room if whole else None, heat, len(held))
                if placement is None:
                    break
                self.effort.spent += placer.work * (1 if heat else _START)
                if heat and placer.work > SECOND:
                    before, after = (self._load(machine, packing, p) for p in (start, placement))
                    self._eased.append(after / before)
                placement = placement.stretched(machine.rows, machine.columns).pinned(sites)
                if room is not None and not whole:
                    placement = placer.anneal(placement, self.rng, room, 0, len(sites))
                    if placement is None:
                        break
                yield packing, placement
                tries += whole or room is None  # defects add packings, which all deserve a try
                if tries >= (3 if len(packing) >= LARGE else 8):
                    return

    def _load(self, machine: Machine, packing: Packing, placement: Placement) -> float:
        """The estimated demand for tracks, as a share of the supply."""
        stretched = placement.stretched(machine.rows, machine.columns)
        return estimate(self.placer(packing), stretched).load(machine)

    def _is_worth_annealing(self, machine: Machine, packing: Packing, start: Placement) -> bool:
        work, effort = self.placer(packing).work, self.effort
        if work <= SECOND and not effort.is_spent:
            return True
        late = self._bar * min(_BETTER / min(self._eased, default=_BETTER), 1)
        most = _HOPELESS if effort.spent + work <= effort.patience else late
        return effort.spent + work <= effort.limit and self._load(machine, packing, start) <= most

    def route(self, machine: Machine, packing: Packing, placement: Placement) -> Fit:
        """Give each neuron a working place in its cluster's tile, and route them."""
        places = _places(machine, packing, placement, _alive(machine, self.defects))
        grid = grid_of(machine, self.defects)
        try:
            routing = route(machine, grid, packing, places, self.pins.pads, self.rng, self.effort)
        except RoutingError as error:
            error.symbols = self._name(places)
            raise
        return Fit(machine, packing, places, routing)

    def crossbar(self, machine: Machine) -> Fit | None:
        """The design as a crossbar in the first column of `machine`, if it fits there."""
        sites, size = self.pins.groups.sites, machine.neuron.neurons
        alive = _alive(machine, self.defects, southward=True)
        size = int(np.bincount(alive // size, None, machine.tiles)[:: machine.columns].min())
        if self.pins.pads or sites[:, 1].any() or size * machine.rows < self.design.neurons:
            return None
        if len(packing := self.pack_full(size)) > machine.rows or packing.sizes.max() > size:
            return None
        row = ints(np.arange(len(packing)))
        placement = Placement(machine.rows, 1, row, np.zeros_like(row), 0.0).pinned(sites)
        places = _places(machine, packing, placement, alive)
        routing = weave(machine, grid_of(machine, self.defects), packing, places)
        return Fit(machine, packing, places, routing) if routing else None

    def pack_full(self, neurons: int) -> Packing:
        """The design in clusters of `neurons` neurons, however many lines they need."""
        return self.pack(neurons, max(len(self.design.lines.source), 1), True)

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
                len(_alive(machine, defects)),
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
                raise FitError(
                    f"the network needs {need:,} {what}, but {machine!r} has {supply:,}{working}; "
                    f"{remedy}"
                )


def _places(machine: Machine, packing: Packing, placement: Placement, alive: Ints) -> Ints:
    """The neurons of each cluster on the first of `alive` in its tile."""
    tile = (placement.row * machine.columns + placement.column)[packing.cluster]
    order = np.argsort(tile, kind="stable")
    first = np.searchsorted(alive, tile[order] * machine.neuron.neurons)
    places = np.empty(len(tile), np.int32)
    places[order] = alive[first + rank_in_run(tile[order])]
    return places


def _alive(machine: Machine, defects: Defects | None, *, southward: bool = False) -> Ints:
    """The neurons that work, and whose output can leave their chip: if asked, `southward`."""
    if defects is None:
        return ints(np.arange(machine.neurons))
    shut = (defects.south[:-1] | southward) & defects.north[1:]
    shut = shut[:, machine.synapse_chips :: machine.tile_width, : machine.neuron.neurons]
    return ints(np.flatnonzero(~(defects.neurons | shut.ravel())))


def room_of(defects: Defects | None) -> Ints | None:
    """The usable neurons and lines of each [row, column] of a machine with defects."""
    if defects is None:
        return None
    machine = defects.machine
    neurons = np.bincount(_alive(machine, defects) // machine.neuron.neurons, None, machine.tiles)
    lines = (~defects.unusable_lines).sum(axis=1)
    return ints(np.column_stack([neurons, lines]).reshape(machine.rows, machine.columns, 2))


def _frames(machine: Machine, clusters: int) -> Iterator[tuple[int, int, float]]:
    """The grids to place on before stretching to the machine, each with its annealing heat."""
    rows, columns = machine.rows, machine.columns
    yield rows, columns, 1.0
    flat = -(-clusters // columns)
    even = min(max(math.ceil(rows * math.sqrt(clusters / machine.tiles)), flat), rows)
    for height in dict.fromkeys((even, flat)):
        if (frame := (height, -(-clusters // height))) != (rows, columns):
            yield *frame, 1.0
    if machine.tiles > 1:
        yield rows, columns, 3.0
