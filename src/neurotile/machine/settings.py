"""A bitstream decoded into arrays that can be edited and packed again."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from neurotile._checks.scalars import instance
from neurotile.errors import ParameterError
from neurotile.machine.description import Machine
from neurotile.machine.registers import layout_of

SWITCHES = ("crosspoints", "north", "south", "east", "west")
"""The fields of `Settings` that are plain switches."""


@dataclass(eq=False, kw_only=True)
class Settings:
    """Every register field of every chip. docs/hardware.md says what each field means.

    The switch fields start with the axes [switch row, chip column].
    """

    machine: Machine
    crosspoints: NDArray[np.bool_]  # [..., horizontal track, vertical track]
    north: NDArray[np.bool_]  # [..., vertical track]
    south: NDArray[np.bool_]
    east: NDArray[np.bool_]  # [..., horizontal track]
    west: NDArray[np.bool_]
    filter_on: NDArray[np.bool_]  # [..., filter]
    filter_west: NDArray[np.bool_]
    filter_tau: NDArray[np.unsignedinteger[Any]]
    weights: NDArray[np.unsignedinteger[Any]]  # [tile, line, neuron]
    floors: NDArray[np.unsignedinteger[Any]]  # [tile]

    @classmethod
    def blank(cls, machine: Machine) -> Self:
        """Every switch open and every gain zero."""
        return cls.from_bits(machine, bytes(layout_of(instance("machine", machine, Machine)).size))

    @classmethod
    def from_bits(cls, machine: Machine, bits: bytes) -> Self:
        """Decode a bitstream."""
        check_length(machine, bits)
        layout = layout_of(machine)
        stream = np.frombuffer(bits, dtype=np.uint8)
        values: dict[str, Any] = {}
        for kind, register in layout.registers.items():
            offsets = layout.offsets[kind]
            data = _windows(stream, register.size)[offsets.ravel()]
            for name, words in register.unpack(data).items():
                values[name] = words.reshape(offsets.shape + words.shape[1:])
        for name in ("filter_tau", "weights", "floors"):  # a code of one bit is still a number
            values[name] = values[name].astype(np.result_type(values[name], np.uint8), copy=False)
        values["weights"] = values["weights"].reshape(machine.tiles, machine.lines, -1)
        values["floors"] = values["floors"].reshape(machine.tiles)
        return cls(machine=machine, **values)

    def to_bits(self) -> bytes:
        """Pack the bitstream."""
        layout = layout_of(self.machine)
        stream = np.zeros(layout.size, dtype=np.uint8)
        for kind, register in layout.registers.items():
            offsets = layout.offsets[kind].ravel()
            values = {
                field.name: getattr(self, field.name).reshape(len(offsets), *field.shape)
                for field in register.fields
            }
            _windows(stream, register.size)[offsets] = register.pack(values)
        return stream.tobytes()


def _windows(stream: NDArray[np.uint8], size: int) -> NDArray[np.uint8]:
    """A view of the `size` bytes from each offset."""
    return np.ndarray((len(stream) - size + 1, size), np.uint8, stream, strides=(1, 1))


def read_weights(machine: Machine, bits: bytes) -> NDArray[np.unsignedinteger[Any]]:
    """The `weights` of a bitstream, without the cost of decoding its switches."""
    layout = layout_of(machine)
    words = layout.synapse.unpack(np.frombuffer(bits, np.uint8)[layout.weight_bytes])["weights"]
    return words.reshape(machine.tiles, machine.lines, -1)


def with_weights(machine: Machine, bits: bytes, words: NDArray[np.unsignedinteger[Any]]) -> bytes:
    """A bitstream with other `weights`."""
    layout, stream = layout_of(machine), np.frombuffer(bits, np.uint8).copy()
    places = layout.weight_bytes
    stream[places] = layout.synapse.pack({"weights": words.reshape(len(places), -1)})
    return stream.tobytes()


def check_length(machine: Machine, bits: bytes) -> None:
    """Refuse a bitstream that was not made for a machine of this shape."""
    if len(bits) != (size := layout_of(machine).size):
        raise ParameterError(
            f"{machine!r} takes a bitstream of {size:,} bytes, not {len(bits):,}; "
            "compile the network for this machine"
        )
