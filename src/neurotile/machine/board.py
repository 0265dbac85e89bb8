"""The control board between the host and the chips, and how it addresses their registers."""

import json
import math
import zlib
from dataclasses import dataclass, replace
from typing import Self

from neurotile._checks import positive, whole
from neurotile.errors import ParameterError
from neurotile.machine.description import Machine
from neurotile.machine.protocol import CHANNELS, Identity, Target
from neurotile.machine.registers import Chip, layout_of

_MOST = (1 << 16) - 1  # the protocol's counts and addresses have 16 bits


@dataclass(frozen=True, kw_only=True)
class ControlBoard:
    """The figures of the board controller. The paper gives none, so all are assumed.

    `samples` and `payload` are least sizes: they grow to hold one scan and one register.
    """

    clock: int = 12_000_000  # Hz
    divisor: int = 4  # clock cycles in one bit on the serial line
    program: int = 1024  # instructions
    samples: int = 4096  # readings
    payload: int = 512  # bytes in one request
    settle: float = 2e-6  # s from closing a multiplexer switch to converting
    patience: float = 0.1  # s of silence after which half a frame is dropped

    def __post_init__(self) -> None:
        for name, low, high in (
            ("clock", 1, 10**9),
            ("divisor", 4, _MOST),
            ("program", 2, _MOST),
            ("samples", 2, _MOST),
            ("payload", 4, _MOST),
        ):
            value = whole(f"ControlBoard.{name}", getattr(self, name), low, high)
            object.__setattr__(self, name, value)
        positive("ControlBoard.patience", self.patience)
        positive("ControlBoard.settle", self.settle)
        whole("ControlBoard.settle, in clock cycles,", self.settle_cycles, 1, _MOST // 2)

    @property
    def baud(self) -> float:
        """Bits a second on the serial line."""
        return self.clock / self.divisor

    def at_baud(self, baud: float) -> Self:
        """The same board with the `divisor` for a line of `baud`, which it must meet within 1%."""
        divisor = max(4, round(self.clock / positive("baud", baud)))
        if abs(self.clock / divisor / baud - 1) > 0.01:
            raise ParameterError(
                f"a clock of {self.clock:,} Hz cannot make {baud:,} baud; "
                f"the nearest rate is {self.clock / divisor:,.0f}"
            )
        return replace(self, divisor=divisor)

    @property
    def settle_cycles(self) -> int:
        """`settle`, rounded up to whole cycles."""
        return max(1, math.ceil(self.settle * self.clock - 1e-9))

    @property
    def patience_cycles(self) -> int:
        """`patience` in cycles, and never less than the time of two bytes."""
        return max(round(self.patience * self.clock), 20 * self.divisor)

    @property
    def scan_timing(self) -> dict[str, int]:
        """The `lead`, `stride` and `dwell` of `Identity`, in cycles of the multiplexer's logic."""
        return {"lead": 3 + self.settle_cycles, "stride": 2, "dwell": 4 + self.settle_cycles}

    def identity(self, machine: Machine) -> Identity:
        """What this board says about itself in front of the chips of `machine`."""
        largest = max(register.size for register in layout_of(machine).registers.values())
        if max(largest, machine.neurons) > _MOST:
            raise ParameterError(
                f"one controller serves up to {_MOST:,} neurons and bytes in a register, but "
                f"{machine!r} has {machine.neurons:,} and {largest:,}; use a smaller machine"
            )
        return Identity(
            target=Target.CHIPS,
            fingerprint=fingerprint(machine),
            rate=self.clock,
            neurons=machine.neurons,
            channels=CHANNELS,
            program=self.program,
            samples=max(self.samples, machine.neurons),
            payload=max(self.payload, largest),
            **self.scan_timing,  # type: ignore[arg-type]
        )


def fingerprint(machine: Machine) -> int:
    """32 bits that tell machine descriptions apart."""
    return zlib.crc32(json.dumps(machine.to_dict(), sort_keys=True).encode())


def slot_of(chip: Chip) -> int:
    """A chip's place in its column: even for switch chips, odd for those between them."""
    return 2 * chip.row + (chip.kind != "switch")


def page_of(chip: Chip) -> int:
    """The number by which the protocol addresses a chip's register."""
    return chip.column << 16 | slot_of(chip)


def locate_synapse(machine: Machine, tile: int, line: int, neuron: int) -> tuple[int, int]:
    """The page that holds `Settings.weights[tile, line, neuron]`, and which of its words it is."""
    row, column = divmod(whole("tile", tile, 0, machine.tiles - 1), machine.columns)
    place, track = divmod(whole("line", line, 0, machine.lines - 1), machine.synapse.lines)
    place += place >= machine.synapse_chips  # past the neuron chip
    chip = layout_of(machine).chain(column * machine.tile_width + place)[2 * row + 1]
    neurons = machine.neuron.neurons
    return page_of(chip), track * neurons + whole("neuron", neuron, 0, neurons - 1)
