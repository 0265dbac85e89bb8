"""What the driver asks of a back end."""

from dataclasses import dataclass, field, replace
from typing import Protocol, Self, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from neurotile._checks.arrays import Ints
from neurotile.machine import Configuration, ControlBoard, Machine
from neurotile.machine.board import ScanTiming
from neurotile.sim.probes import Record
from neurotile.sim.stimulus import Waveform
from neurotile.sim.trace import Trace

Codes = NDArray[np.uint16]

SIMULATED_BOARD = ControlBoard(clock=1_000_000)
"""The simulated back ends' default. A slow clock leaves fewer idle cycles to simulate."""


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """A stretch of machine time, counted in ticks from its start. All times rise strictly.

    At one instant the order is: scan, latch, discharge, new DAC codes.
    """

    end: int
    steps: Ints  # from 0: when the DACs take each row of `codes`
    codes: Codes  # [step, channel]
    scans: Ints
    probes: Ints  # neurons, rising
    discharges: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    latch: tuple[int, Configuration] | None = None
    live: bool = False  # the machine runs on during scans

    def instants(self) -> Ints:
        """Every time at which something happens, from 0 to `end`."""
        others = [self.end, self.latch[0]] if self.latch else [self.end]
        return np.unique(np.concatenate([self.steps, self.scans, self.discharges, others]))

    def is_measure(self) -> bool:
        """Whether it is steps of equal length, each read at its end, as `Driver.measure` makes."""
        if self.latch or self.live or not 0 < len(self.scans) == len(self.steps):
            return False
        ends = self.scans[0] * np.arange(1, len(self.scans) + 1)
        even = (self.scans == ends).all() and (self.steps == ends - ends[0]).all()
        drains = not len(self.discharges) or np.array_equal(self.discharges, self.steps)
        return bool(even and drains and 0 < self.end == ends[-1])

    def cut(self, at: int) -> tuple[Self, Self]:
        """What comes before a latch at tick `at`, and what after. Neither has the latch."""
        steps, scans, discharges = self.steps, self.scans, self.discharges
        current = int(np.searchsorted(steps, at, "right")) - 1
        before = replace(
            self,
            end=at,
            steps=steps[: current + 1],
            codes=self.codes[: current + 1],
            scans=scans[scans <= at],
            discharges=discharges[discharges < at],
            latch=None,
        )
        after = replace(
            self,
            end=self.end - at,
            steps=np.maximum(steps[current:] - at, 0),
            codes=self.codes[current:],
            scans=scans[scans > at] - at,
            discharges=discharges[discharges >= at] - at,
            latch=None,
        )
        return before, after


class Backend(Protocol):
    """A machine that the driver can work. It stands still except during `play`.

    A call that raises `ParameterError` or `ConfigurationError` has changed nothing.
    """

    @property
    def machine(self) -> Machine:
        """What it is, or stands in for."""

    @property
    def rate(self) -> int:
        """Ticks in a second."""

    def configure(self, config: Configuration) -> None:
        """Load every register, wire the pads, and discharge neurons and filters."""

    def check(self, config: Configuration) -> None:
        """Refuse now what `update` would refuse."""

    def update(self, config: Configuration) -> None:
        """Latch other bits behind the same pads. Neurons and filters keep their state."""

    def read_back(self) -> bytes:
        """The live bitstream."""

    def play(self, schedule: Schedule) -> Codes:
        """Run a schedule, and return the ADC codes `[scan, probe]`."""

    def skew(self, probes: Ints) -> Ints:
        """How many ticks after the start of a live scan each probe is read."""

    def close(self) -> None:
        """Free whatever the back end holds."""


@runtime_checkable
class Follower(Protocol):
    """A back end whose inputs can move smoothly, and need no staircase."""

    def follow(self, inputs: Waveform, duration: float, sample: float, record: Record) -> Trace:
        """Run under some inputs, whose times are seconds from now."""


def scan_skew(probes: Ints, timing: ScanTiming) -> Ints:
    """The skew of a board's multiplexer."""
    return timing.lead + timing.stride * probes + timing.dwell * np.arange(len(probes))
