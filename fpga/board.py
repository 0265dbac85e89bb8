"""The description of an FPGA board. Each file in `boards` holds one, as `BOARD`."""

import importlib
import pkgutil
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

from neurotile._checks import choices, positive
from neurotile._lazy import optional
from neurotile.errors import ParameterError
from neurotile.fpga import boards
from neurotile.fpga.design import Emulator
from neurotile.machine.board import ControlBoard

if TYPE_CHECKING:
    from neurotile.fpga.families import Family

__all__ = ["Board", "board_names"]


@dataclass(frozen=True, kw_only=True)
class Board:
    """A board with an oscillator and a serial port, and the largest emulator that it holds."""

    title: str
    platform: str  # the dotted name of its Amaranth platform
    family: "Family"
    programmer: str  # openFPGALoader's name for it
    emulator: Emulator
    soft: bool = False  # the lanes take all of its multipliers
    clock: int  # Hz, from the PLL
    baud: int = 3_000_000
    program: int  # the controller's buffers, as in `ControlBoard`
    samples: int
    pins: tuple[str, ...] = ()  # free ones, as `connector_number:pin`, for analog chips
    pin_attributes: tuple[tuple[str, str], ...] = ()

    @classmethod
    def named(cls, name: str) -> "Board":
        """One of `board_names()`."""
        if name not in (known := board_names()):
            raise ParameterError(f"there is no board {name!r}; {choices(name, known)}")
        board: Board = importlib.import_module(f"{boards.__name__}.{name}").BOARD
        return board

    @property
    def control(self) -> ControlBoard:
        """The figures of its controller."""
        figures = ControlBoard(clock=self.clock, program=self.program, samples=self.samples)
        return figures.at_baud(self.baud)

    def with_step(self, step: float) -> Self:
        """The same board at another step, with as many of its tiles as run in real time."""
        rate = round(1 / positive("step", step))
        if not rate or abs(rate * step - 1) > 1e-6 or self.clock % rate:
            raise ParameterError(
                f"a step must divide a second, and be whole cycles at {self.clock / 1e6:g} MHz; "
                f"{step * 1e6:g} µs does not, so try 10us, 20us or 50us"
            )
        for depth in range(self.emulator.depth, 0, -1):
            emulator = replace(self.emulator, depth=depth, rate=rate)
            if emulator.cycles * rate <= self.clock:
                return replace(self, emulator=emulator)
        raise ParameterError(
            f"the {self.title} needs {emulator.cycles / self.clock * 1e6:.3g} µs for a step, "
            f"not {step * 1e6:g} µs; choose a longer step"
        )

    def make_platform(self) -> Any:
        """A fresh Amaranth platform."""
        module, _, name = self.platform.rpartition(".")
        return getattr(optional(module, "fpga"), name)()


def board_names() -> list[str]:
    """The boards that are known."""
    return sorted(module.name for module in pkgutil.iter_modules(boards.__path__))
