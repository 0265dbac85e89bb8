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
    """Every register field of every chip, as arrays that can be edited.

    Get one from `Configuration.settings`. The fields of the switch chips begin with the axes
    `[switch row, chip column]`, written below as `...`.

    Attributes
    ----------
    machine
        The machine that they are for.
    crosspoints
        Whether each crosspoint is closed, `[..., horizontal track, vertical track]`.
    north, south, east, west
        Whether the cut on that side of each track is closed, `[..., track]`.
    filter_on, filter_west
        Whether each filter is in use, and whether it drives westward, `[..., filter]`.
    filter_tau
        The code of each filter's time constant: an index into `machine.switch.taus`.
    weights
        The word of each synapse, `[tile, line, neuron]`. `GainCode` converts to and from gains.
    floors
        The code of each tile's floor: an index into `machine.neuron.floors`.
    """

    machine: Machine
    crosspoints: NDArray[np.bool_]
    north: NDArray[np.bool_]
    south: NDArray[np.bool_]
    east: NDArray[np.bool_]
    west: NDArray[np.bool_]
    filter_on: NDArray[np.bool_]
    filter_west: NDArray[np.bool_]
    filter_tau: NDArray[np.unsignedinteger[Any]]
    weights: NDArray[np.unsignedinteger[Any]]
    floors: NDArray[np.unsignedinteger[Any]]

    @classmethod
    def blank(cls, machine: Machine) -> Self:
        """Every switch open and every gain zero.

        Parameters
        ----------
        machine
            The machine, which sets the shapes of the arrays.
        """
        return cls.from_bits(machine, bytes(layout_of(instance("machine", machine, Machine)).size))

    @classmethod
    def from_bits(cls, machine: Machine, bits: bytes) -> Self:
        """Decode a bitstream.

        Parameters
        ----------
        machine
            The machine that the bitstream is for.
        bits
            The bitstream, as in `Configuration.bits`.
        """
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
