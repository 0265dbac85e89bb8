"""What the driver asks of a back end."""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from neurotile.machine import Configuration, Machine
from neurotile.machine.board import ControlBoard

Ticks = NDArray[np.int64]
Codes = NDArray[np.uint16]
Neurons = NDArray[np.int64]

SIMULATED_BOARD = ControlBoard(clock=1_000_000)
"""The simulated back ends' default. A slow clock leaves fewer idle cycles to simulate."""


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """A stretch of machine time, counted in ticks from its start. All times rise strictly.

    At one instant the order is: scan, latch, discharge, new DAC codes.
    """

    end: int
    steps: Ticks  # from 0: when the DACs take each row of `codes`
    codes: Codes  # [step, channel]
    scans: Ticks
    probes: Neurons  # rising
    discharges: Ticks = field(default_factory=lambda: np.empty(0, np.int64))
    latch: tuple[int, Configuration] | None = None
    live: bool = False  # the machine runs on during scans

    def instants(self) -> Ticks:
        """Every time at which something happens, from 0 to `end`."""
        others = [self.end, self.latch[0]] if self.latch else [self.end]
        return np.unique(np.concatenate([self.steps, self.scans, self.discharges, others]))


class Backend(Protocol):
    """A machine that the driver can work. It stands still except during `play`."""

    @property
    def machine(self) -> Machine: ...

    @property
    def rate(self) -> int:
        """Ticks in a second."""

    def configure(self, config: Configuration) -> None:
        """Load every register, wire the pads, and discharge neurons and filters."""

    def update(self, config: Configuration) -> None:
        """Latch other bits behind the same pads. Neurons and filters keep their state."""

    def read_back(self) -> bytes:
        """The live bitstream."""

    def play(self, schedule: Schedule) -> Codes:
        """Run a schedule, and return the ADC codes `[scan, probe]`."""

    def skew(self, probes: Neurons) -> Ticks:
        """How long after the start of a live scan each probe is read."""

    def close(self) -> None:
        """Free whatever the back end holds."""


def scan_skew(probes: Neurons, *, lead: int, stride: int, dwell: int) -> Ticks:
    """The skew of a board with the given scan timing."""
    return lead + stride * probes + dwell * np.arange(len(probes))
