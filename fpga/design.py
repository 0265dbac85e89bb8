"""The emulator's number formats, size and memory map, shared by gateware, model and host."""

import struct
import zlib
from dataclasses import dataclass
from typing import Self

from neurotile._checks import whole
from neurotile.errors import HostError, ParameterError
from neurotile.machine.protocol import Identity, Target

__all__ = ["Emulator"]

FORMAT = 1

NEURONS, LINES = 16, 64  # in one of the emulator's tiles
WORD_BITS = 16
VOLT_BITS = 15  # unsigned, so that a voltage fits the iCE40's signed 16-bit multiplier
GAIN_POINT = 11  # fraction bits: gains span ±16, and multiples of 1/32 are exact
FILTER_POINT = 17  # so that 500 ms at 10 µs steps still moves on an error of one unit
RATE_BITS = 12  # a filter's rate is mantissa / 2**RATE_BITS / 4**exponent
EXPONENT_BITS = 3
KEEP_BITS = 10  # the part of its error that a neuron keeps in a step
CONSTANT = 1 << VOLT_BITS  # a source word with this bit is a voltage, not an address

# A tile's image is rows of `LINES` words: one of gains for each neuron, and then these.
SOURCES, RATES, CURVES, ROWS = range(NEURONS, NEURONS + 4)
CURVE_WORDS = LINES // NEURONS  # offset, floor, ceiling and keep of each neuron
PAGE_ROWS = 4
PAGES = -(-ROWS // PAGE_ROWS)  # in a tile
ROW_BYTES = LINES * WORD_BITS // 8

_EXTRA = struct.Struct("<BBBB")


@dataclass(frozen=True, kw_only=True)
class Emulator:
    """`engines` that work side by side, each through `depth` tiles, on `lanes` neurons at once."""

    engines: int = 1
    depth: int = 1
    lanes: int = NEURONS  # multipliers in an engine
    rate: int = 100_000  # steps in a second of machine time

    def __post_init__(self) -> None:
        for name, high in (("engines", 16), ("depth", 32), ("lanes", NEURONS), ("rate", 10**7)):
            object.__setattr__(self, name, whole(f"Emulator.{name}", getattr(self, name), 1, high))
        if NEURONS % self.lanes:
            raise ParameterError(f"Emulator.lanes must be 1, 2, 4, 8 or 16, not {self.lanes}")

    @property
    def tiles(self) -> int:
        """How many tiles it holds."""
        return self.engines * self.depth

    @property
    def neurons(self) -> int:
        """How many neurons it holds."""
        return self.tiles * NEURONS

    @property
    def channels(self) -> int:
        """How many input voltages it holds."""
        return self.engines << self.index_bits + 1

    @property
    def step(self) -> float:
        """Seconds of machine time in a step."""
        return 1 / self.rate

    @property
    def passes(self) -> int:
        """How often an engine goes through the lines of each tile."""
        return NEURONS // self.lanes

    @property
    def cycles(self) -> int:
        """Clock cycles in a step: all the lines, the last pass's neurons, and the pipeline."""
        pipeline = 14 + (self.engines > 1)
        return self.depth * self.passes * LINES + CURVE_WORDS * self.lanes + pipeline

    @property
    def index_bits(self) -> int:
        """Bits that number a neuron within its engine."""
        return (self.depth * NEURONS - 1).bit_length()

    def neuron_source(self, neuron: int) -> int:
        """The source word of a neuron. From the top: engine, 0, 0, index."""
        engine, index = divmod(neuron, self.depth * NEURONS)
        return engine << self.index_bits + 2 | index

    def channel_source(self, channel: int) -> int:
        """The source word of an input. From the top: engine, 1, and an index one bit longer."""
        engine, index = divmod(channel, 2 << self.index_bits)
        return engine << self.index_bits + 2 | 2 << self.index_bits | index

    def page(self, tile: int, part: int) -> int:
        """The number by which the protocol addresses `PAGE_ROWS` rows of a tile."""
        engine, place = divmod(tile, self.depth)
        return engine << 16 | place << 8 | part

    def identity(self, *, program: int, samples: int) -> Identity:
        """What it says about itself, behind buffers of the given sizes."""
        extra = _EXTRA.pack(FORMAT, self.engines, self.depth, self.lanes)
        return Identity(
            target=Target.EMULATOR,
            fingerprint=zlib.crc32(extra),
            rate=self.rate,
            neurons=self.neurons,
            channels=self.channels,
            program=program,
            samples=max(samples, self.neurons),
            payload=PAGE_ROWS * ROW_BYTES,
            extra=extra,
        )

    @classmethod
    def from_identity(cls, identity: Identity) -> Self:
        """The inverse of `identity`."""
        if len(identity.extra) != _EXTRA.size or identity.extra[0] != FORMAT:
            raise HostError(
                f"the board's emulator is not of format {FORMAT}; "
                "run `neurotile build` again, and program the board"
            )
        _, engines, depth, lanes = _EXTRA.unpack(identity.extra)
        return cls(engines=engines, depth=depth, lanes=lanes, rate=identity.rate)
