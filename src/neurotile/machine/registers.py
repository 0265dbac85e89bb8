"""The register layout: the one definition behind the bit packer, the RTL and the register map.

A chip's register is its fields in order, padded with zeros to whole bytes. Words, bits within
a word and bits within a byte all run from the least significant end. The chips of one column
form a chain from north to south, and a bitstream is the chains from west to east.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neurotile.errors import ParameterError
from neurotile.machine.description import Machine

ChipKind = Literal["switch", "synapse", "neuron"]


@dataclass(frozen=True)
class Field:
    """An array of `width`-bit words in row-major order, from bit `offset` of its register."""

    name: str
    shape: tuple[int, ...]
    width: int
    offset: int
    meaning: str

    @cached_property
    def bits(self) -> int:
        """Bits in the whole field."""
        return math.prod(self.shape) * self.width

    @property
    def dtype(self) -> type[np.generic]:
        """The type of a decoded word."""
        return np.bool_ if self.width == 1 else np.uint8 if self.width <= 8 else np.uint16


@dataclass(frozen=True)
class Register:
    """All the settings of one kind of chip."""

    kind: ChipKind
    fields: tuple[Field, ...]

    @cached_property
    def size(self) -> int:
        """Length in bytes."""
        return -(-sum(field.bits for field in self.fields) // 8)

    def pack(self, values: Mapping[str, NDArray[Any]]) -> NDArray[np.uint8]:
        """The bytes `(chips, size)` for fields given as `(chips, *shape)`."""
        chips = len(values[self.fields[0].name])
        bits = np.zeros((chips, 8 * self.size), dtype=np.uint8)
        for field in self.fields:
            words = values[field.name].reshape(chips, math.prod(field.shape))
            span = bits[:, field.offset : field.offset + field.bits]
            if words.dtype == bool and field.width == 1:
                span[:] = words
                continue
            if words.size and (words.min() < 0 or int(words.max()) >> field.width):
                raise ParameterError(
                    f"{field.name} holds codes from 0 to {(1 << field.width) - 1}, "
                    f"not {words.min() if words.min() < 0 else words.max()}"
                )
            words = words.astype(np.uint16)
            for bit in range(field.width):
                span[:, bit :: field.width] = words >> bit & 1
        return np.packbits(bits, axis=1, bitorder="little")

    def unpack(self, data: NDArray[np.uint8]) -> dict[str, NDArray[Any]]:
        """The inverse of `pack`."""
        bits = np.unpackbits(data, axis=1, bitorder="little")
        values = {}
        for field in self.fields:
            span = bits[:, field.offset : field.offset + field.bits]
            words = span[:, :: field.width].astype(field.dtype)
            for bit in range(1, field.width):
                words |= span[:, bit :: field.width].astype(field.dtype) << bit
            values[field.name] = words.reshape(len(data), *field.shape)
        return values


class Chip(NamedTuple):
    """One chip of a machine, and where its register lies in the bitstream."""

    kind: ChipKind
    row: int  # the switch row for a switch chip, else the tile row
    column: int  # the chip column, which is also the number of its chain
    position: int  # along the chain, from the north
    offset: int  # bytes into the bitstream
    size: int  # bytes


class Layout:
    """The registers of a machine and their order. Get one from `layout_of`."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        across, down = machine.switch.tracks, machine.synapse.lines
        filters, neurons = machine.switch.filters, machine.neuron.neurons
        self.switch = _register(
            "switch",
            ("crosspoints", (across, down), 1, "joins [horizontal track, vertical track]"),
            ("north", (down,), 1, "closes the cut where a vertical track leaves northward"),
            ("south", (down,), 1, "closes the cut where a vertical track leaves southward"),
            ("east", (across,), 1, "closes the cut where a horizontal track leaves eastward"),
            ("west", (across,), 1, "closes the cut to a western pad; unused away from that edge"),
            ("filter_on", (filters,), 1, "puts the filter in place of its track's eastern cut"),
            ("filter_west", (filters,), 1, "makes the filter drive westward instead of eastward"),
            ("filter_tau", (filters,), machine.switch.tau_bits, "time constant code"),
        )
        self.synapse = _register(
            "synapse",
            (
                "weights",
                (down, neurons),
                machine.synapse.gains.bits + 1,
                "gain code of [line, neuron]; the top bit makes the gain negative",
            ),
        )
        self.neuron = _register(
            "neuron", ("floors", (), machine.neuron.floor_bits, "floor code of all its neurons")
        )
        self.registers = {each.kind: each for each in (self.switch, self.synapse, self.neuron)}

        bodies = [self.body(column) for column in range(machine.chip_columns)]
        pitch = np.array([self.switch.size + (body.size if body else 0) for body in bodies])
        ends = np.cumsum(pitch * machine.rows + self.switch.size)
        self.size = int(ends[-1])
        """Bytes in a bitstream."""
        starts = np.append(0, ends[:-1]) + np.outer(np.arange(machine.rows + 1), pitch)
        self.offsets: dict[ChipKind, NDArray[np.int64]] = {"switch": starts}
        """Where each register starts, by kind of chip, as [row, chip of that kind in the row]."""
        for register in (self.synapse, self.neuron):
            mine = [body is register for body in bodies]
            self.offsets[register.kind] = starts[:-1, mine] + self.switch.size

    def body(self, column: int) -> Register | None:
        """The register between the switch chips of a chip column. A line module has none."""
        place, side = column % self.machine.tile_width, self.machine.synapse_chips
        return self.neuron if place == side else self.synapse if place <= 2 * side else None

    def chain(self, column: int) -> tuple[Chip, ...]:
        """The chips of a column, from north to south."""
        body = self.body(column)
        chips: list[Chip] = []
        offset = int(self.offsets["switch"][0, column])
        for row in range(self.machine.rows + 1):
            for register in (self.switch, body if row < self.machine.rows else None):
                if register:
                    chips.append(
                        Chip(register.kind, row, column, len(chips), offset, register.size)
                    )
                    offset += register.size
        return tuple(chips)

    @cached_property
    def weight_bytes(self) -> NDArray[np.int64]:
        """Where the synapse chips lie in a bitstream, as `[chip, byte]` in the order of tiles."""
        return self.offsets["synapse"].reshape(-1, 1) + np.arange(self.synapse.size)

    @cached_property
    def chips(self) -> tuple[Chip, ...]:
        """Every chip, in bitstream order."""
        return tuple(chip for x in range(self.machine.chip_columns) for chip in self.chain(x))


@lru_cache(maxsize=16)
def layout_of(machine: Machine) -> Layout:
    """The layout of a machine."""
    return Layout(machine)


def _register(kind: ChipKind, *rows: tuple[str, tuple[int, ...], int, str]) -> Register:
    fields: list[Field] = []
    for name, shape, width, meaning in rows:
        fields.append(Field(name, shape, width, sum(field.bits for field in fields), meaning))
    return Register(kind, tuple(fields))
