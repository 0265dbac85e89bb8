"""The emulator's number formats, size and memory map, shared by gateware, model and host."""

import struct
import zlib
from dataclasses import dataclass

from neurotile._checks.fields import check_fields, integer, part
from neurotile.errors import HostError, ParameterError
from neurotile.machine import ControlBoard
from neurotile.machine.protocol import Identity, Target

FORMAT, CURVED_FORMAT = 1, 2  # of the image, in an emulator without curves and in one with them

NEURONS, LINES = 16, 64  # in one of the emulator's tiles
DEEPEST = 32  # tiles in an engine
WORD_BITS = 16
VOLT_BITS = 15  # unsigned, so that a voltage fits the iCE40's signed 16-bit multiplier
GAIN_POINT = 11  # fraction bits: gains span ±16, and multiples of 1/32 are exact
FILTER_POINT = 17  # so that 500 ms at 10 µs steps still moves on an error of one unit
RATE_BITS = 12  # a filter's rate is mantissa / 2**RATE_BITS / 4**exponent
EXPONENT_BITS = 3
KEEP_BITS = 10  # the part of its error that a neuron keeps in a step
DIRECT = 1 << RATE_BITS + EXPONENT_BITS  # the rate word of a line without a filter
CONSTANT = 1 << VOLT_BITS  # a source word with this bit is a voltage, not an address

# A tile's image is rows of `LINES` words: one of gains for each neuron, and then these.
SOURCES, RATES, CURVES, ROWS = range(NEURONS, NEURONS + 4)
CURVE_WORDS = LINES // NEURONS  # offset, floor, ceiling and keep of each neuron
PAGE_ROWS = 4
PAGES = -(-ROWS // PAGE_ROWS)  # in a tile
ROW_BYTES = LINES * WORD_BITS // 8

# An emulator with curves has two tables in each engine: the synapses' and then the neurons'. Each
# is a memory of its segments' first values and a memory of their rises. They are further rows of
# the engine's first tile, as is the word that says whether voltages are signed.
#
# A table's argument has 16 bits: the top 10 choose the segment, and the rest are the fraction of
# its rise to add. Values and rises are signed. The synapses' argument is a line's voltage, with the
# top bit set for a constant without a filter; that half is linear, for the reference. The neurons'
# argument is the signed sum, with offset and floor, up to the ceiling word. A word with the bit
# `SCALED` sets no limit: its low 12 bits multiply the table's value instead. That factor is the
# neuron's own ceiling, and the host divides the neuron's gains, offset and floor to match.
FRACTION_BITS = 6  # of a table's argument, within a segment
SEGMENTS = 1 << WORD_BITS - FRACTION_BITS
SIGN_ROW = PAGES * PAGE_ROWS
TABLE_MEMORIES = 4
TABLE_ROWS = range(64, 64 + TABLE_MEMORIES * SEGMENTS // LINES)
SCALED = 1 << VOLT_BITS  # a ceiling word with this bit is a factor on the curve's output
SCALE_POINT = 11  # that factor's fraction bits, below one whole bit
BEND_CYCLES, SHAPE_CYCLES = 5, 8  # that the synapses' table and the neurons' add to a step

_EXTRA = struct.Struct("<BBBB")


@dataclass(frozen=True, kw_only=True)
class Emulator:
    """The size of an emulator.

    Parameters
    ----------
    engines
        How many engines work side by side.
    depth
        How many tiles of 16 neurons each engine computes in a step.
    lanes
        How many neurons an engine computes at once, with a multiplier for each: 1, 2, 4, 8 or 16.
    rate
        Steps in a second of machine time.
    curves
        Whether it has lookup tables for `NeuronChip.curve` and `SynapseChip.curve`.
    """

    engines: int = integer(1, low=1, high=16)
    depth: int = integer(1, low=1, high=DEEPEST)
    lanes: int = integer(NEURONS, low=1, high=NEURONS)
    rate: int = integer(100_000, low=1, high=10**7)
    curves: bool = part(bool, False)

    def __post_init__(self) -> None:
        check_fields(self)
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
        return self.engines << index_bits(self) + 1

    @property
    def step(self) -> float:
        """Seconds of machine time in a step."""
        return 1 / self.rate

    @property
    def cycles(self) -> int:
        """Clock cycles that a step takes."""
        # All the lines, then the last pass's neurons, then the pipeline.
        pipeline = 14 + (self.engines > 1) + self.curves * (BEND_CYCLES + SHAPE_CYCLES)
        return self.depth * passes(self) * LINES + CURVE_WORDS * self.lanes + pipeline


def passes(emulator: Emulator) -> int:
    """How often an engine goes through the lines of each tile."""
    return NEURONS // emulator.lanes


def index_bits(emulator: Emulator) -> int:
    """Bits that number a neuron within its engine."""
    return (emulator.depth * NEURONS - 1).bit_length()


def neuron_source(emulator: Emulator, neuron: int) -> int:
    """The source word of a neuron. From the top: engine, 0, 0, index."""
    engine, index = divmod(neuron, emulator.depth * NEURONS)
    return engine << index_bits(emulator) + 2 | index


def channel_source(emulator: Emulator, channel: int) -> int:
    """The source word of an input. From the top: engine, 1, and an index one bit longer."""
    bits = index_bits(emulator)
    engine, index = divmod(channel, 2 << bits)
    return engine << bits + 2 | 2 << bits | index


def page_number(emulator: Emulator, tile: int, part: int) -> int:
    """The number by which the protocol addresses `PAGE_ROWS` rows of a tile."""
    engine, place = divmod(tile, emulator.depth)
    return engine << 16 | place << 8 | part


def emulator_identity(emulator: Emulator, board: ControlBoard) -> Identity:
    """What an emulator says about itself, behind the buffers of `board`."""
    version = CURVED_FORMAT if emulator.curves else FORMAT
    extra = _EXTRA.pack(version, emulator.engines, emulator.depth, emulator.lanes)
    return Identity(
        target=Target.EMULATOR,
        fingerprint=zlib.crc32(extra),
        rate=emulator.rate,
        neurons=emulator.neurons,
        channels=emulator.channels,
        program=board.program,
        samples=max(board.samples, emulator.neurons),
        payload=PAGE_ROWS * ROW_BYTES,
        extra=extra,
    )


def identified_emulator(identity: Identity) -> Emulator:
    """The inverse of `emulator_identity`."""
    if len(identity.extra) != _EXTRA.size or identity.extra[0] not in (FORMAT, CURVED_FORMAT):
        raise HostError(
            f"the board's emulator is not of format {FORMAT} or {CURVED_FORMAT}; "
            "run `neurotile build` again, and program the board"
        )
    version, engines, depth, lanes = _EXTRA.unpack(identity.extra)
    curves = version == CURVED_FORMAT
    return Emulator(engines=engines, depth=depth, lanes=lanes, rate=identity.rate, curves=curves)
