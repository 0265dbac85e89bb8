"""The user's say in placement: neurons pinned to tiles, and inputs to pads. See docs/view.md."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from neurotile._checks.names import by_name, lookup, name_of
from neurotile._checks.scalars import choices, instance, one_of, whole
from neurotile._display.words import some
from neurotile._files.disk import StrPath, write_text
from neurotile._files.toml import check_format, read_toml
from neurotile.errors import CompileError, FileError, ParameterError
from neurotile.machine import Configuration, Machine
from neurotile.machine.description import FORMAT, figures_of, format_for
from neurotile.network import Input, Population

SIDES = ("north", "south", "west", "east")
ELEMENT = re.compile(r"(.+)\[(0|[1-9][0-9]{0,8})\]", re.DOTALL)

Tile = tuple[int, int]
"""A row and a column, from 0 in the north-west."""
Pad = tuple[str, int, int]
"""A side, the chip column or switch row along it, and a track."""


@dataclass(frozen=True)
class Constraints:
    """Where some neurons and inputs must go. The compiler places the rest.

    Parameters
    ----------
    machine
        The machine that the places refer to.
    neurons
        The tile `(row, column)` of each pinned neuron, counted from 0 in the north-west, as in
        `{"h[2]": (0, 1)}`. A key may also be a population `h`, for all its neurons, or `(h, 2)`.
    pads
        The pad `(side, chip, track)` of each pinned input, as in `{"x[0]": ("west", 0, 5)}`. `chip`
        is the chip column on the north and south sides, and the switch row on the others.
    """

    machine: Machine
    neurons: Mapping[Any, Tile] = field(default_factory=dict)
    pads: Mapping[Any, Pad] = field(default_factory=dict)

    def __post_init__(self) -> None:
        instance("machine", self.machine, Machine)
        for kind, check in (("neurons", self._tile), ("pads", self._pad)):
            pins = _by_element(kind, getattr(self, kind))
            for name in pins:
                if not isinstance(name, str) or not ELEMENT.fullmatch(name):
                    raise ParameterError(f'{name!r} names no single element; write it like "h[0]"')
            object.__setattr__(self, kind, {name: check(name, pins[name]) for name in pins})
        owners: dict[Pad, str] = {}
        for name, pad in self.pads.items():
            if (other := owners.setdefault(pad, name)) != name:
                raise ParameterError(
                    f"{other} and {name} are both pinned to the pad {list(pad)}; move one of them"
                )

    def _tile(self, name: str, tile: Any) -> Tile:
        row, column = _parts(f"the tile of {name}", tile, "row", "column")
        return (
            whole(f"the row of {name}", row, 0, self.machine.rows - 1),
            whole(f"the column of {name}", column, 0, self.machine.columns - 1),
        )

    def _pad(self, name: str, pad: Any) -> Pad:
        machine = self.machine
        side, chip, track = _parts(f"the pad of {name}", pad, "side", "chip", "track")
        one_of(f"the side of {name}", side, SIDES)
        along, chips, tracks = "switch row", machine.rows + 1, machine.switch.tracks
        if side in SIDES[:2]:
            along, chips, tracks = "chip column", machine.chip_columns, machine.synapse.lines
        return (
            side,
            whole(f"the {along} of {name}", chip, 0, chips - 1),
            whole(f"the track of {name}", track, 0, tracks - 1),
        )

    def save(self, path: StrPath) -> None:
        """Write a TOML file.

        Parameters
        ----------
        path
            The file to write.
        """
        write_text(path, as_toml(self))

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Read a TOML file.

        Parameters
        ----------
        path
            A file that `save` wrote, or one written by hand.
        """
        tables = read_toml(path)
        check_format(path, tables.pop("format", None), FORMAT)
        try:
            for key in tables:
                lookup(key, ("machine", "neurons", "pads"), "constraints have no {}")
            if "machine" not in tables:
                raise ParameterError("it names no machine; add [machine] with rows and columns")
            return cls(Machine.from_dict(tables.pop("machine")), **tables)
        except ParameterError as error:
            raise FileError(f"{path}: {error}") from None


def as_toml(constraints: Constraints) -> str:
    """The text of a constraints file."""
    import tomli_w

    tables = {"format": format_for(constraints.machine), "machine": figures_of(constraints.machine)}
    pins = {"neurons": constraints.neurons, "pads": constraints.pads}
    return tomli_w.dumps(tables | {kind: each for kind, each in pins.items() if each})


def constraints_for(machine: Machine | None, given: object) -> Constraints | None:
    """The constraints that an argument gives, if any. Refuse those for another machine."""
    if given is None:
        return None
    loaded = Constraints.load(given) if isinstance(given, str | os.PathLike) else given
    pins = instance("constraints, if not the path of their file,", loaded, Constraints)
    if machine not in (None, pins.machine):
        raise ParameterError(
            f"{'' if pins is given else f'{given}: '}the constraints are for {pins.machine!r}, "
            f"not for {machine!r}; use their machine, or change the one that they name"
        )
    return pins


def constraints_on(config: Configuration, given: object, *, routed: bool = True) -> Constraints:
    """As `constraints_for`, and refuse pins that the configuration's network could not meet."""
    machine, symbols = config.machine, config.symbols
    pins = constraints_for(machine, given) or Constraints(machine)
    if not pins.neurons and not pins.pads:
        return pins
    sizes = {name: len(neurons) for name, neurons in symbols.populations.items()}
    heard = {symbols.channel_name(channel) for channel in symbols.pads.values()}
    floors = config.settings().floors * machine.neuron.floor_step
    tiles: dict[Tile, dict[str, float]] = {}
    try:
        for name in pins.pads:
            element_of(name, "input", symbols.inputs)
            if routed and name not in heard:
                raise unheard(name)
        for name, tile in pins.neurons.items():
            owner, index = element_of(name, "population", sizes)
            place = symbols.populations[owner][index] // machine.neuron.neurons
            tiles.setdefault(tile, {})[name] = floors[place]
        for tile, members in tiles.items():
            check_sharing(tile, members, machine.neuron.neurons)
    except CompileError as error:
        if pins is not given:
            error.args = (f"{given}: {error}",)
        raise
    return pins


def element_of(
    name: object, kind: str, sizes: Mapping[str, int], asked: str = "the constraints pin"
) -> tuple[str, int]:
    """The owner and the index in a name such as "h[2]". `asked` begins a refusal."""
    if not isinstance(name, str) or not (parts := ELEMENT.fullmatch(name)):
        raise ParameterError(f'{name!r:.80} names no single element; write it like "h[0]"')
    owner, index = parts[1], int(parts[2])
    if owner not in sizes:
        raise CompileError(
            f"{asked} {name}, but the network has no {kind} {owner!r}; {choices(owner, sizes)}"
        )
    if index >= sizes[owner]:
        raise CompileError(
            f"{asked} {name}, but {owner!r} ends at {owner}[{sizes[owner] - 1}]; correct the name"
        )
    return owner, index


def unheard(name: str) -> CompileError:
    """The refusal of a pin for an input that needs no pad."""
    return CompileError(
        f"the constraints pin {name} to a pad, but no neuron hears it; remove that pin"
    )


def check_sharing(tile: Tile, floors: Mapping[str, float], places: int, fault: str = "") -> None:
    """Refuse neurons, given with their floors in volts, that cannot share a tile.

    `fault` is a further reason, if the caller knows one.
    """
    first, *others = floors
    if len(floors) > places:
        listed = some(floors, 3)
        fault = f"it has room for {places} neurons, not the {len(floors)} pinned there ({listed})"
    elif odd := [name for name in others if floors[name] != floors[first]]:
        one, other = (f"{name} has {floors[name]:g} V" for name in (first, odd[0]))
        fault = f"its neurons share one floor, but {one} and {other}"
    if fault:
        raise CompileError(
            f"the constraints cannot be met in the tile at row {tile[0]}, column {tile[1]}: "
            f"{fault}; pin some of them to another tile"
        )


def _by_element(kind: str, given: Any) -> dict[str, Any]:
    """Places by names such as "h[2]". The pin of one element overrides that of its handle."""
    pins: dict[Any, Any] = by_name(kind, given, "names to places, in a table")
    for key in given or ():
        if isinstance(key, Input | Population):
            pins = dict.fromkeys((f"{key.name}[{k}]" for k in range(key.size)), given[key]) | pins
            del pins[key.name]
        elif isinstance(key, tuple) and len(key) == 2:
            owner, index = key
            pins[f"{name_of(owner)}[{index}]"] = pins.pop(key)
    return pins


def _parts(what: str, place: object, *names: str) -> Sequence[Any]:
    if isinstance(place, str) or not isinstance(place, Sequence) or len(place) != len(names):
        raise ParameterError(f"{what} must be [{', '.join(names)}], not {place!r}")
    return place
