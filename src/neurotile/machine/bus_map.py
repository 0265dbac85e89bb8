"""The control registers: the one definition behind the bus logic, the host, C and SystemRDL.

Each is a word of 32 bits at a byte address. Wishbone, AXI4-Lite and SPI all reach these.
"""

import enum
from typing import Literal, NamedTuple, Self

from neurotile.machine.protocol import (
    CODE_BITS,
    OPERAND_BITS,
    STORED_BITS,
    Documented,
    Event,
    Flag,
    Instruction,
    Status,
)

Bus = Literal["uart", "wishbone", "axi4-lite", "spi"]
BUSES: tuple[Bus, ...] = ("uart", "wishbone", "axi4-lite", "spi")

MAGIC, VERSION = 0x4E54, 1  # "NT"
ADDRESS_BITS = 12
IDENTITY_WORDS = 64
PATIENCE = 32
"""Cycles within which the registers answer any access, if only to refuse it."""

SPI_WRITE = 0x80
"""In the first byte of an SPI access. The other bits are the address over 4."""
SPI_DIVISOR = 8
"""The fewest clock cycles in one period of the SPI clock."""


class Action(Documented):
    """What a write to `CONTROL` asks for."""

    RESTART = 1, "Stops the program, and forgets it, the probe list and the staged pages."
    LATCH = 2, "Makes all staged pages live at one instant."
    DISCHARGE = 3, "Brings every neuron and filter to 0 V."
    CLEAR_PROGRAM = 4, "Empties the program."
    CLEAR_PROBES = 5, "Empties the probe list."
    START = 6, "Empties the buffer and runs the program once."
    STREAM = 7, "As START, but the program is a queue, which takes instructions until FINISH."
    FINISH = 8, "Lets a stream end when its queue is empty."


class Bits(NamedTuple):
    """A field of a control register. `codes` names its values."""

    name: str
    low: int
    width: int
    meaning: str
    codes: type[Documented] | None = None

    @property
    def mask(self) -> int:
        """The field's bits, in place."""
        return (1 << self.width) - 1 << self.low

    def of(self, word: int) -> int:
        """The field's value in a word."""
        return (word & self.mask) >> self.low


def _flags(codes: type[Documented], low: int = 0) -> list[Bits]:
    return [Bits(code.name, low + code.bit_length() - 1, 1, code.meaning) for code in codes]


class Reg(enum.IntEnum):
    """A control register, by its byte address. One without fields is a single value."""

    access: Literal["r", "w", "rw"]
    meaning: str
    fields: dict[str, Bits]

    def __new__(
        cls, address: int, access: Literal["r", "w", "rw"] = "r", meaning: str = "", *fields: Bits
    ) -> Self:
        member = int.__new__(cls, address)
        member._value_, member.access, member.meaning = address, access, meaning
        member.fields = {field.name: field for field in fields}
        return member

    ID = (
        *(0x00, "r", "Identifies the block."),
        Bits("LENGTH", 0, 8, "bytes in IDENTITY"),
        Bits("VERSION", 8, 8, f"of this map: {VERSION}"),
        Bits("MAGIC", 16, 16, f"0x{MAGIC:04X}"),
    )
    FINGERPRINT = 0x04, "r", "A checksum of the machine's description."
    CONTROL = (
        *(0x08, "w", "Starts an action. After a reset, RESTART must come before any other write."),
        Bits("ACTION", 0, 4, "what to do", Action),
        Bits("LIVE", 4, 1, "with START or STREAM: the machine runs on during scans"),
    )
    STATUS = (
        *(0x0C, "r", "The state of the controller."),
        Bits("STORED", 0, STORED_BITS, "readings in the buffer"),
        *_flags(Flag, STORED_BITS),
        Bits("BUSY", 30, 1, "the last access to CONTROL or a page is still being carried out"),
        Bits("RESET", 31, 1, "there has been no RESTART since the last reset"),
    )
    ERROR = (
        *(0x10, "r", "The first error since this register was last read."),
        Bits("CAUSE", 0, 3, "why an access was refused", Status),
    )
    EVENTS = 0x14, "r", "Conditions that can interrupt. Each ends with its cause.", *_flags(Event)
    IRQ_ENABLE = 0x18, "rw", "The events that raise irq.", *_flags(Event)
    PAGE = (
        *(0x1C, "rw", "Selects one chip's register, at its first byte."),
        Bits("SLOT", 0, 16, "twice the row, plus 1 for a synapse or neuron chip"),
        Bits("COLUMN", 16, 16, "the chip column"),
    )
    PAGE_SIZE = 0x20, "r", "Bytes in the page; 0 if there is no such page."
    PAGE_DATA = (
        0x24,
        "rw",
        "The page's next four bytes, lowest first. Writing the last stages the page. "
        "Reading gives live bytes, and unstages it.",
    )
    PROGRAM = (
        *(0x28, "w", "Appends an instruction to the program."),
        Bits("OPERAND", 0, OPERAND_BITS, "as the kind says"),
        Bits("KIND", OPERAND_BITS, 2, "what to do", Instruction),
    )
    ROOM = 0x2C, "r", "Instructions that PROGRAM can take now."
    PROBE = 0x30, "w", "Appends a neuron's number to the probe list."
    READING = (
        *(0x34, "r", "Takes the oldest reading out of the buffer."),
        Bits("CODE", 0, CODE_BITS, "from the ADC"),
    )
    IDENTITY = 0x100, "r", f"The first of {IDENTITY_WORDS} words that hold the reply to HELLO."
