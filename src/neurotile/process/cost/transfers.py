"""What it takes to load the chips and to read them, through the control board.

The host is taken to answer at once, and the ADC to convert within a cycle.
"""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from neurotile._checks.arrays import Ints
from neurotile.machine import Configuration, ControlBoard, Machine
from neurotile.machine.board import scan_timing
from neurotile.machine.bus_map import Bus
from neurotile.machine.protocol import REPLY, REQUEST, frame
from neurotile.machine.registers import Chip, layout_of
from neurotile.process.cost import laws

_ACCESS = {"wishbone": 2, "axi4-lite": 4, "spi": 384}  # cycles of the quickest
_FRAMING = len(frame(bytes(REQUEST.size)) + frame(bytes(REPLY.size)))  # bytes
_SHIFT = 3  # cycles in which a byte enters a chain
_TURN = 6  # cycles to select a page and to commit it


class Page(NamedTuple):
    """A chip's register, before and after a load."""

    chip: Chip
    old: bytes
    new: bytes
    written: bool


def pages_of(config: Configuration, after: Configuration | None) -> Iterator[Page]:
    """Every chip. Blank ones are all written; `after` another load, only those that differ."""
    before = after.bits if after else bytes(len(config.bits))
    for chip in layout_of(config.machine).chips:
        old, new = (bits[chip.offset : chip.offset + chip.size] for bits in (before, config.bits))
        yield Page(chip, old, new, after is None or old != new)


def load_time(pages: list[Page], board: ControlBoard, bus: Bus) -> float:
    """Seconds to write the pages and latch them."""
    if not (written := [page.new for page in pages if page.written]):
        return 0.0
    if bus == "uart":
        stuffed = sum(len(frame(data)) - len(frame(b"")) for data in written)
        line = (stuffed + (len(written) + 1) * _FRAMING) * 10 * board.divisor
        return (line + sum((_SHIFT + 1) * len(data) + _TURN for data in written)) / board.clock
    cycles = access = 2 * _ACCESS[bus]  # an order and its answer; a page's number and its size
    for data in written:
        words = -(-len(data) // 4)
        cycles += access + max(words * _ACCESS[bus], _SHIFT * len(data) + words + _TURN)
    return cycles / board.clock


def load_energy(machine: Machine, pages: list[Page]) -> float:
    """Joules in the chips' logic. Each pulse of a column's clock reaches all of its chips."""
    pulses: Counter[int] = Counter()
    for page in pages:
        pulses[page.chip.column] += (page.chip.size + 1) * page.written
    if not pulses.total():
        return 0.0
    return sum(
        pulses[chip.column] * laws.price("pulse", laws.pulse_terms(chip.size))
        + (laws.price("write", laws.write_terms(old, new)) if written else 0)
        + laws.price("latch", laws.latch_terms(machine, chip.kind, old, new))
        for chip, old, new, written in pages
    )


def readout_time(neurons: Ints, board: ControlBoard, bus: Bus) -> float:
    """Seconds to scan some distinct neurons once, and to bring their readings to the host."""
    if not (count := len(neurons)):
        return 0.0
    timing = scan_timing(board)
    scan = timing.lead + timing.stride * int(neurons.max()) + timing.dwell * (count - 1)
    if bus == "uart":  # a status of four bytes, then the readings
        return (scan + (2 * _FRAMING + 4 + 2 * count) * 10 * board.divisor) / board.clock
    return (scan + (2 + count) * _ACCESS[bus]) / board.clock


def scan_energy(machine: Machine, neurons: Ints) -> float:
    """Joules in the multiplexer. Each step of the token clocks every neuron chip."""
    steps = int(neurons.max(initial=-1)) + 1
    return steps * machine.tiles * laws.price("step", laws.token_terms(machine))
