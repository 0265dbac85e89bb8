"""What each FPGA holds, and whether an emulator fits it, known without synthesis."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from amaranth import Elaboratable, Fragment, Shape
from amaranth.lib.memory import Memory

from neurotile._display.words import count
from neurotile._files.disk import StrPath
from neurotile.errors import ParameterError
from neurotile.fpga.board import Board, as_board, controller_of, platform_of
from neurotile.fpga.design import DEEPEST, TABLE_MEMORIES, Emulator
from neurotile.fpga.families import FAMILIES, Family, Part, device_of
from neurotile.fpga.gateware import EmulatorLogic
from neurotile.fpga.pipeline import SPRAM

_REMEDY = "choose fewer engines or lanes, less depth or smaller buffers, or a larger part"
_ALONE = "use a smaller network, a longer --step or a larger board"


class Needs(NamedTuple):
    """The cells that an emulator takes."""

    multipliers: int
    block_rams: int


def part_of(board: Board, platform: Any) -> Part:
    """The FPGA on a board's platform, which must be of the board's family."""
    device = device_of(platform)
    owner = next((name for name, family in FAMILIES.items() if device in family.parts), None)
    if owner != board.family:
        remedy = (
            f"write family={owner!r}"
            if owner
            else f"builds are for the {', '.join(FAMILIES)} parts in docs/boards.md; "
            "`neurotile hdl` serves others"
        )
        raise ParameterError(
            f"Board.family is {board.family!r}, but the FPGA of {board.platform} is "
            f"{device}; {remedy}"
        )
    return FAMILIES[board.family].parts[device]


def logic_of(board: Board) -> EmulatorLogic:
    """A board's emulator with its controller, laid out for the board's FPGA."""
    emulator, part = board.emulator, part_of(board, platform_of(board))
    memories = TABLE_MEMORIES if emulator.curves else emulator.lanes
    spram = emulator.engines * memories <= part.single_port_rams
    return EmulatorLogic(emulator, controller_of(board), soft=board.soft_multipliers, spram=spram)


def needs_of(board: Board, logic: Elaboratable | None = None) -> Needs:
    """Those of a board's emulator within `logic`: by default, with its controller."""
    emulator, family = board.emulator, FAMILIES[board.family]
    # Those of the filters, of the neurons and of the synapses' table.
    others = 0 if board.soft_multipliers else 2 + emulator.curves
    memories = _memories(Fragment.get(logic or logic_of(board), None))
    return Needs(
        multipliers=emulator.engines * (emulator.lanes + others),
        block_rams=sum(_blocks(each, family) for each in memories),
    )


def check_fit(board: Board, platform: Any, logic: Elaboratable | None = None) -> None:
    """Refuse an emulator that has more multipliers or memory than the board's FPGA."""
    part, needs = part_of(board, platform), needs_of(board, logic)
    for noun, needed, held in (
        ("multiplier", needs.multipliers, part.multipliers),
        ("block RAM", needs.block_rams, part.block_rams),
    ):
        if needed > held:
            raise ParameterError(
                f"{board.title}: the emulator needs {count(needed, noun)}, but the "
                f"{device_of(platform)} has room for {held}; {_ALONE if logic else _REMEDY}"
            )


def largest_emulator(board: Board | StrPath, *, step: float | None = None) -> Board:
    """The same board, with the most neurons that its FPGA holds and runs in real time.

    It keeps its engines, which may get fewer lanes. Its buffer of readings shrinks to one scan if
    that makes room for more tiles.

    Parameters
    ----------
    board
        A `Board`, its TOML file, or the name of one.
    step
        In seconds. With None the step stays, and no tile is added.
    """
    board = as_board(board)
    timely = board.with_step(board.emulator.step if step is None else step)
    part = part_of(board, platform_of(board))
    for emulator in _shapes(timely, board.emulator.depth if step is None else DEEPEST):
        scan = 1 << (emulator.neurons - 1).bit_length()
        for samples in dict.fromkeys((board.samples, min(board.samples, scan))):
            needs = needs_of(larger := replace(board, emulator=emulator, samples=samples))
            if needs.multipliers <= part.multipliers and needs.block_rams <= part.block_rams:
                return larger
    return timely  # which a build refuses, naming what it lacks


def _shapes(board: Board, deepest: int) -> list[Emulator]:
    """The emulators that keep real time and are worth a try, the largest and widest first."""
    shapes: list[Emulator] = []
    for lanes in (board.emulator.lanes >> k for k in range(board.emulator.lanes.bit_length())):
        depths = (replace(board.emulator, lanes=lanes, depth=k + 1) for k in range(deepest))
        timely = [each for each in depths if each.cycles * each.rate <= board.clock]
        # Memories double at each power of two.
        known = (each for each in timely if each.depth.bit_count() == 1 or each == board.emulator)
        shapes += {*known, *timely[-1:]}
    return sorted(shapes, key=lambda each: (each.depth, each.lanes), reverse=True)


def _memories(fragment: Fragment) -> Iterator[Memory]:
    yield from (origin for origin in fragment.origins or () if isinstance(origin, Memory))
    for inner, *_ in fragment.subfragments:
        yield from _memories(inner)


def _blocks(memory: Memory, family: Family) -> int:
    """The fewest block RAMs, all of one shape, that hold a memory."""
    width = Shape.cast(memory.shape).width
    if width * memory.depth <= family.logic_ram or memory.attrs == SPRAM:
        return 0
    return int(min(-(-width // wide) * -(-memory.depth // deep) for wide, deep in family.blocks))
