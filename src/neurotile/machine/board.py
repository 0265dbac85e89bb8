"""The control board between the host and the chips, and how it addresses their registers."""

import json
import math
import zlib
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from neurotile._checks.fields import check_fields, integer, parameter
from neurotile._checks.scalars import positive, whole
from neurotile.errors import ParameterError
from neurotile.machine.description import Machine, figures_of
from neurotile.machine.protocol import CHANNELS, Identity, Target
from neurotile.machine.registers import Chip, layout_of

_MOST = (1 << 16) - 1  # the protocol's counts and addresses have 16 bits


@dataclass(frozen=True, kw_only=True)
class ControlBoard:
    """The clock and the buffers of the controller. The paper gives none, so all are assumed.

    Parameters
    ----------
    clock
        The controller's clock, in hertz.
    divisor
        Clock cycles in one bit on the serial line.
    program
        The instructions that the program memory holds.
    samples
        The readings that the buffer holds. It is enlarged to hold one scan of all neurons.
    payload
        The bytes that one request may carry. It is enlarged to hold the largest register.
    settle
        Seconds from closing a multiplexer switch to starting the ADC.
    patience
        Seconds of silence on the serial line after which an unfinished frame is dropped.
    """

    clock: int = integer(12_000_000, low=1, high=10**9)
    divisor: int = integer(4, low=4, high=_MOST)
    program: int = integer(1024, low=2, high=_MOST)
    samples: int = integer(4096, low=2, high=_MOST)
    payload: int = integer(512, low=4, high=_MOST)
    settle: float = parameter(2e-6, "s")
    patience: float = parameter(0.1, "s")

    def __post_init__(self) -> None:
        check_fields(self)
        whole("ControlBoard.settle, in clock cycles,", settle_cycles(self), 1, _MOST // 2)

    @property
    def baud(self) -> float:
        """Bits a second on the serial line."""
        return self.clock / self.divisor

    def with_baud(self, baud: float) -> Self:
        """The same board with its `divisor` set for another serial rate.

        Parameters
        ----------
        baud
            Bits a second. The clock must be able to make that rate within 1%.
        """
        divisor = max(4, round(self.clock / positive("baud", baud)))
        if abs(self.clock / divisor / baud - 1) > 0.01:
            raise ParameterError(
                f"a clock of {self.clock:,} Hz cannot make {baud:,} baud; "
                f"the nearest rate is {self.clock / divisor:,.0f}"
            )
        return replace(self, divisor=divisor)


class ScanTiming(NamedTuple):
    """The `lead`, `stride` and `dwell` of `Identity`."""

    lead: int
    stride: int
    dwell: int


def settle_cycles(board: ControlBoard) -> int:
    """`settle`, rounded up to whole cycles."""
    return max(1, math.ceil(board.settle * board.clock - 1e-9))


def patience_cycles(board: ControlBoard) -> int:
    """`patience` in cycles, and never less than the time of two bytes."""
    return max(round(board.patience * board.clock), 20 * board.divisor)


def scan_timing(board: ControlBoard) -> ScanTiming:
    """The cycles that the multiplexer's logic takes."""
    settle = settle_cycles(board)
    return ScanTiming(lead=3 + settle, stride=2, dwell=4 + settle)


def identity_of(board: ControlBoard, machine: Machine) -> Identity:
    """What a board says about itself in front of the chips of `machine`."""
    largest = max(register.size for register in layout_of(machine).registers.values())
    if max(largest, machine.neurons) > _MOST:
        raise ParameterError(
            f"one controller serves up to {_MOST:,} neurons and bytes in a register, but "
            f"{machine!r} has {machine.neurons:,} and {largest:,}; use a smaller machine"
        )
    return Identity(
        target=Target.CHIPS,
        fingerprint=fingerprint(machine),
        rate=board.clock,
        neurons=machine.neurons,
        channels=CHANNELS,
        program=board.program,
        samples=max(board.samples, machine.neurons),
        payload=max(board.payload, largest),
        **scan_timing(board)._asdict(),
    )


def fingerprint(machine: Machine) -> int:
    """32 bits that tell machines apart. They stay the same when a release adds a figure."""
    return zlib.crc32(json.dumps(figures_of(machine), sort_keys=True).encode())


def slot_of(chip: Chip) -> int:
    """A chip's place in its column: even for switch chips, odd for those between them."""
    return 2 * chip.row + (chip.kind != "switch")


def page_of(chip: Chip) -> int:
    """The number by which the protocol addresses a chip's register."""
    return chip.column << 16 | slot_of(chip)
