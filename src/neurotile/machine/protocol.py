"""The wire protocol: the one definition behind the host's code, the RTL and docs/protocol.md.

A frame is `BEGIN`, a body, its CRC-16 and `END`, with byte stuffing in between so that `BEGIN`
always starts afresh. The host sends a request and waits for its reply. Numbers are little-endian.
"""

import binascii
import enum
import re
import struct
from dataclasses import astuple, dataclass
from typing import Any, Self

from neurotile.errors import HostError

VERSION = 1

BEGIN, END, ESCAPE = 0xC5, 0xCA, 0xCD  # rare in weights, ADC codes and instructions
FLIP = 0x20  # a stuffed byte is ESCAPE, then the byte with this bit flipped

REQUEST = struct.Struct("<BBI")  # sequence number, command, argument; a payload follows
REPLY = struct.Struct("<BB")  # sequence number, status; data follows

OPERAND_BITS = 30
CODE_BITS = 16
CHANNELS = 1 << OPERAND_BITS - CODE_BITS
"""How many DAC channels an instruction can address."""
STORED_BITS = 24
"""In the reply to `STATUS`, the count of readings lies in this many bits below the flags."""


class Documented(enum.IntEnum):
    """Codes that carry their own line of the manual."""

    meaning: str

    def __new__(cls, value: int, meaning: str = "") -> Self:
        member = int.__new__(cls, value)
        member._value_, member.meaning = value, meaning
        return member


class Command(Documented):
    """What a request asks for. `meaning` describes each command."""

    HELLO = 1, "Stops the program, forgets staged pages, and replies with the identity."
    WRITE = 2, "Stages the payload as the next content of page *argument*."
    READ = 3, "Replies with the live content of page *argument*, and unstages that page."
    LATCH = 4, "Makes all staged pages live at one instant."
    PROGRAM = 5, "Stores 32-bit instructions from address *argument*. The program ends after them."
    PROBES = 6, "Stores 32-bit neuron numbers from address *argument*. The list ends after them."
    START = 7, "Empties the buffer and starts the program; with *argument* 1, scans are live."
    STATUS = 8, "Replies with the count of stored readings (3 bytes) and the flags (1 byte)."
    FETCH = 9, "Replies with 16-bit readings; *argument* is the first + 65,536 × their count."
    STREAM = 10, "As `START`, but the program is a queue, and stays open for more."
    APPEND = 11, "Adds 32-bit instructions to an open stream. An empty payload closes it."
    DROP = 12, "Frees the oldest *argument* readings. `FETCH` then counts from the next."
    WATCH = 13, "Enables the events in *argument*. Replies with the queue's room and the events."


QUERIES = (Command.HELLO, Command.READ, Command.STATUS, Command.FETCH, Command.WATCH)
"""Commands that run again when a request is repeated. The others are only acknowledged again."""


class Status(Documented):
    """How a request ended. Anything but `OK` leaves the live configuration alone."""

    OK = 0, "done"
    DAMAGED = 1, "the frame has a wrong checksum, or is too short or too long"
    UNKNOWN = 2, "there is no such command"
    RANGE = 3, "the page, address, length or neuron does not exist on this board"
    BUSY = 4, "a program is running"
    RESET = 5, "the board has been reset since the last HELLO"
    INTERRUPT = 6, "not a reply: an enabled event has occurred"


class Flag(Documented):
    """Bits of the sequencer's state. `START` clears the warnings."""

    RUNNING = 1, "the program has not ended"
    OVERFLOW = 2, "the buffer was full, and later readings were dropped"
    LATE = 4, "a live scan was skipped, because the one before had not ended"
    GAP = 8, "a stream had to wait, for an instruction or for room in the buffer"


class Event(Documented):
    """Conditions that can interrupt the host. Each lasts as long as its cause."""

    DONE = 1, "no program is running"
    HUNGRY = 2, "the queue of an open stream is at least half empty"
    FILLED = 4, "the buffer is at least half full"
    WARNING = 8, "the flag OVERFLOW, LATE or GAP is set"


class Instruction(Documented):
    """The top two bits of a word of the sequencer's program. The rest is the operand."""

    SET = 0, "Sets a DAC; the operand is the code + 65,536 × the channel."
    WAIT = 1, "Lets the machine run for *operand* ticks."
    SCAN = 2, "Reads each neuron of the probe list into the buffer."
    CONTROL = 3, "Operand 0 latches the staged pages; operand 1 discharges neurons and filters."


LATCH, DISCHARGE = 0, 1  # operands of CONTROL


class Target(Documented):
    """What is behind a controller."""

    CHIPS = 0, "analog chips; a page is one chip's register"
    EMULATOR = 1, "a digital emulator, which defines its own pages"


_IDENTITY = struct.Struct("<BBIIIHHIHHHH")


@dataclass(frozen=True, kw_only=True)
class Identity:
    """What a board says about itself, after the protocol's version."""

    target: int  # a `Target`
    fingerprint: int  # of the machine description
    rate: int  # ticks of machine time in a second
    neurons: int
    channels: int
    program: int  # instructions that fit
    samples: int  # readings that fit
    payload: int  # bytes that fit in one request
    lead: int = 0  # a live scan reads its k-th probe, neuron n, ...
    stride: int = 0  # ... lead + stride * n + dwell * k ticks after it starts
    dwell: int = 0
    extra: bytes = b""  # for the target's own use

    def pack(self) -> bytes:
        """The data of the reply to `HELLO`."""
        return _IDENTITY.pack(VERSION, *astuple(self)[:-1]) + self.extra

    @classmethod
    def unpack(cls, data: bytes) -> Self:
        """The inverse of `pack`."""
        if len(data) < _IDENTITY.size or data[0] != VERSION:
            raise HostError(
                f"the board's greeting {data[:8].hex(' ')!r} is not of protocol version {VERSION}; "
                "build its logic again with this neurotile"
            )
        values: Any = (*_IDENTITY.unpack_from(data)[1:], data[_IDENTITY.size :])
        identity = cls(**dict(zip(cls.__dataclass_fields__, values, strict=True)))
        for name, least in (("rate", 1), ("program", 1), ("samples", 1), ("payload", 4)):
            if (value := getattr(identity, name)) < least:
                raise HostError(
                    f"the board's greeting gives {value} for its {name}, where at least {least} "
                    "is needed; build its logic again with this neurotile"
                )
        return identity


_SPECIAL = re.compile(b"[%c%c%c]" % (BEGIN, END, ESCAPE))
_STUFFED = re.compile(b"%c(.)" % ESCAPE, re.DOTALL)


def frame(body: bytes) -> bytes:
    """A request or a reply as it goes on the wire, with its CRC, escapes and delimiters.

    Parameters
    ----------
    body
        The sequence number; the command and its argument, or the status; and any data.
    """
    plain = body + _checksum(body).to_bytes(2, "big")
    stuffed = _SPECIAL.sub(lambda match: bytes([ESCAPE, match[0][0] ^ FLIP]), plain)
    return bytes([BEGIN, *stuffed, END])


def unframe(data: bytes) -> bytes | None:
    """The body of the frame that ends `data`, or None if it is damaged.

    Parameters
    ----------
    data
        Bytes from the wire, up to and including a frame's last byte.
    """
    _, begin, rest = data.rpartition(bytes([BEGIN]))
    if not begin or not rest.endswith(bytes([END])):
        return None
    plain = _STUFFED.sub(lambda match: bytes([match[1][0] ^ FLIP]), rest[:-1])
    return plain[:-2] if len(plain) >= 2 and _checksum(plain) == 0 else None


def _checksum(data: bytes) -> int:
    """CRC-16/IBM-3740. It is 0 over a body followed by its own checksum, high byte first."""
    return binascii.crc_hqx(data, 0xFFFF)
