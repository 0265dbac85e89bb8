"""The description of an FPGA board. Each file in `boards` holds one, as `BOARD`."""

import importlib
import os
import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

from neurotile._checks.fields import check_fields, integer, part, word
from neurotile._checks.names import lookup
from neurotile._checks.scalars import choices, positive
from neurotile._files.disk import StrPath
from neurotile._runtime.lazy import optional
from neurotile.errors import ParameterError
from neurotile.fpga import boards
from neurotile.fpga.board_file import read_board
from neurotile.fpga.bridge import BRIDGES, check_baud
from neurotile.fpga.design import Emulator
from neurotile.fpga.pinout import Pinout, check_attributes, check_pinout, check_pins, make_platform
from neurotile.machine import ControlBoard, Machine
from neurotile.machine.transfer import name_curves


@dataclass(frozen=True, kw_only=True)
class Board:
    """An FPGA board with an oscillator and a serial port, and the largest emulator that it holds.

    Parameters
    ----------
    title
        Its name in messages.
    platform
        The dotted name of an Amaranth platform that has a default clock and a `uart`; or a
        `Pinout`.
    family
        The FPGA's family: `"ice40"`, `"ecp5"`, `"gowin"` or `"xc7"`.
    programmer
        openFPGALoader's name for the board.
    emulator
        The size of the emulator to build.
    soft_multipliers
        Whether the multipliers of the filters and the neurons are built from logic, to save DSP
        blocks.
    clock
        The emulator's clock in hertz, which the PLL must make exactly.
    baud
        Bits a second on the serial line.
    bridge
        The FTDI chip between USB and the serial line, such as `"FT231X"`. With None, `baud` is not
        checked against one.
    program, samples
        How many instructions and readings the controller's buffers hold.
    pins
        The pins that are free for other chips. Each is `connector_number:pin`, or with a `Pinout` a
        pin of the package.
    pin_attributes
        The Amaranth attributes of those pins, such as their I/O standard.
    """

    title: str = part(str)
    platform: str | Pinout
    family: Literal["ice40", "ecp5", "gowin", "xc7"] = word(("ice40", "ecp5", "gowin", "xc7"))
    programmer: str = part(str)
    emulator: Emulator = part(Emulator)
    soft_multipliers: bool = part(bool, False)
    clock: int = integer(low=1)
    baud: int = integer(3_000_000, low=1)
    bridge: str | None = word(BRIDGES, None)
    program: int = integer(256, low=1)
    samples: int = integer(1024, low=1)
    pins: tuple[str, ...] = ()
    pin_attributes: Mapping[str, str] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        check_fields(self)
        check_pins("Board.pins", self.pins)
        check_attributes("Board.pin_attributes", self.pin_attributes)
        if isinstance(self.platform, Pinout):
            check_pinout(self.platform, self.family, self.pins)

    @staticmethod
    def named(name: str) -> "Board":
        """A board that comes with neurotile.

        Parameters
        ----------
        name
            `"icebreaker"`, `"ulx3s"`, `"tang_nano_9k"` or `"arty_a7"`.
        """
        lookup(name, board_names(), "there is no board {}")
        board: Board = importlib.import_module(f"{boards.__name__}.{name}").BOARD
        return board

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Read a board's TOML file, whose keys are these fields. It cannot run any code.

        Parameters
        ----------
        path
            The file to read.
        """
        board: Self = read_board(path, cls)
        return board

    def with_step(self, step: float) -> Self:
        """The same board with another time step, less any tiles that would not keep real time.

        `largest_emulator` also adds tiles where there is room.

        Parameters
        ----------
        step
            The emulator's time step, in seconds.
        """
        rate = steps_in_second(step, self.clock)
        for depth in range(self.emulator.depth, 0, -1):
            emulator = replace(self.emulator, depth=depth, rate=rate)
            if emulator.cycles * rate <= self.clock:
                return replace(self, emulator=emulator)
        raise ParameterError(
            f"the {self.title} needs {emulator.cycles / self.clock * 1e6:.3g} µs for a step, "
            f"not {step * 1e6:g} µs; choose a longer step"
        )


def board_names() -> list[str]:
    """The boards that come with neurotile."""
    return sorted(module.name for module in pkgutil.iter_modules(boards.__path__))


def names_a_file(board: str) -> bool:
    """Whether a text is a path, as no board's name has a suffix or a folder."""
    return any(mark in board for mark in (".", "/", os.sep))


def as_board(board: object) -> Board:
    """A board, from itself, its name or its file."""
    if isinstance(board, Board):
        return board
    if isinstance(board, os.PathLike) or (isinstance(board, str) and names_a_file(board)):
        return Board.load(board)
    if isinstance(board, str):
        return Board.named(board)
    raise ParameterError(
        f"board must be a neurotile.fpga.Board, its file or the name of one, not {board!r:.60}; "
        f"{choices('', board_names())}"
    )


def with_curves(board: Board) -> Board:
    """The same board, with an emulator that holds curves."""
    return replace(board, emulator=replace(board.emulator, curves=True))


def board_for(board: Board, machine: Machine) -> Board:
    """The board as it is built for a machine, whose curves need their tables."""
    return with_curves(board) if name_curves(machine) else board


def controller_of(board: Board) -> ControlBoard:
    """The figures of the controller in front of a board's emulator."""
    figures = ControlBoard(clock=board.clock, program=board.program, samples=board.samples)
    check_baud(board.bridge, board.clock, board.baud)
    return figures.with_baud(board.baud)


def platform_of(board: Board) -> Any:
    """A fresh Amaranth platform."""
    if isinstance(board.platform, Pinout):
        return make_platform(board.platform, board.family, board.pin_attributes)
    if str(board.platform).startswith("amaranth_boards."):
        optional("amaranth_boards", "fpga")
    try:
        platform = pkgutil.resolve_name(board.platform)()
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        raise ParameterError(
            f"Board.platform is {board.platform!r}, which cannot be loaded ({error}); "
            "give the dotted name of an Amaranth platform's class"
        ) from None
    if not getattr(platform, "default_clk", None) or ("uart", 0) not in platform.resources:
        raise ParameterError(
            f"{board.platform} has no `uart` or no default clock; add them in a subclass"
        )
    known = {name for connector in platform.connectors.values() for name, _ in connector}
    for pin in board.pins:
        if board.pins.count(pin) > 1:
            raise ParameterError(f"Board.pins holds {pin!r} twice; remove one")
        if pin not in known:
            raise ParameterError(
                f"Board.pins holds {pin!r}, which {board.platform} lacks; "
                "write each as connector_number:pin, such as 'pmod_0:1'"
            )
    return platform


def steps_in_second(step: float, clock: int) -> int:
    """The rate of a step of `step` seconds, which must be whole cycles of `clock` Hz."""
    rate = round(1 / positive("step", step))
    if not rate or abs(rate * step - 1) > 1e-6 or clock % rate:
        raise ParameterError(
            f"a step must divide a second, and be whole cycles at {clock / 1e6:g} MHz; "
            f"{step * 1e6:g} µs does not, so try 10us, 20us or 50us"
        )
    return rate
