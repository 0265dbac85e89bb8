"""The fast back end: the analog simulator and its converters, with no logic and no serial line."""

from itertools import pairwise

import numpy as np

from neurotile._checks.arrays import Ints
from neurotile._checks.scalars import instance
from neurotile.host.analog import Analog
from neurotile.host.backend import SIMULATED_BOARD, Codes, Schedule, scan_skew
from neurotile.machine import Configuration, Machine, Settings
from neurotile.machine.board import ControlBoard, scan_timing, settle_cycles
from neurotile.machine.netlist import trace_nets
from neurotile.sim import Device
from neurotile.sim.layer import Layer

_BLOCK = 1 << 18  # readings converted at once: few calls, on arrays that stay in cache


class BehaviouralBackend:
    """Does to the simulator what the board does to the chips, at the same instants."""

    def __init__(
        self, machine: Machine, device: Device, seed: int, board: ControlBoard = SIMULATED_BOARD
    ) -> None:
        instance("board", board, ControlBoard)
        self.machine, self._board, self.rate = machine, board, board.clock
        self._analog = Analog(machine, device, seed)
        self._config: Configuration | None = None

    def configure(self, config: Configuration) -> None:
        """Load a configuration, and discharge."""
        self.update(config)
        self._analog.discharge()

    def check(self, config: Configuration) -> None:
        """Refuse a short circuit."""
        trace_nets(config.settings(), config.symbols)

    def update(self, config: Configuration) -> None:
        """Change the bits at this instant."""
        self._analog.load(config)
        self._config = config

    def read_back(self) -> bytes:
        """The live bitstream."""
        return self._config.bits if self._config else Settings.blank(self.machine).to_bits()

    def skew(self, probes: Ints) -> Ints:
        """How long after the start of a live scan each probe is read."""
        return scan_skew(probes, scan_timing(self._board))

    def play(self, schedule: Schedule) -> Codes:
        """Step the simulator from one instant of the schedule to the next."""
        analog, probes = self._analog, schedule.probes
        settling = settle_cycles(self._board) / self.rate
        if isinstance(analog.simulator, Layer) and len(probes) and schedule.is_measure():
            return self._measure(analog.simulator, schedule, settling)
        # A read takes a whole scan at once, or one neuron of a live scan.
        reads, width = schedule.scans, len(probes)
        if schedule.live and width:
            reads, width = (reads[:, None] + self.skew(probes)).ravel(), 1
        groups = probes.reshape(-1, width) if width else probes[None]
        reading, draining, stepping = (
            set(each.tolist()) for each in (reads, schedule.discharges, schedule.steps)
        )
        latch, latched = schedule.latch or (schedule.end, None)
        instants = sorted({latch, schedule.end}.union(reading, draining, stepping))

        inputs = iter(analog.converters.dac(schedule.codes))
        codes = np.empty((len(reads), width), np.uint16)
        block = np.empty((min(len(reads), _BLOCK // max(width, 1) + 1), width))
        done = held = 0
        for now, then in pairwise([*instants, instants[-1]]):
            if now in reading:
                block[held] = analog.simulator.outputs[groups[(done + held) % len(groups)]]
                held += 1
                if held == len(block) or done + held == len(reads):
                    converted = analog.convert(block[:held].ravel(), settling)
                    codes[done : done + held] = converted.reshape(held, width)
                    done, held = done + held, 0
            if latched and now == latch:
                self.update(latched)
            if now in draining:
                analog.discharge()
            if now in stepping:
                volts = next(inputs)
            if then > now:
                analog.simulator.advance(volts, (then - now) / self.rate)
        return codes.reshape(len(schedule.scans), len(probes))

    def _measure(self, layer: Layer, schedule: Schedule, settling: float) -> Codes:
        """Many rows at a time."""
        analog, wait = self._analog, schedule.end // len(schedule.steps) / self.rate
        codes = np.empty((len(schedule.scans), len(schedule.probes)), np.uint16)
        size = _BLOCK // (self.machine.tiles * self.machine.lines) + 1
        for rows in (slice(first, first + size) for first in range(0, len(codes), size)):
            volts = analog.converters.dac(schedule.codes[rows])
            outputs = layer.run(volts, wait, discharge=bool(len(schedule.discharges)))
            codes[rows].flat[:] = analog.convert(outputs[:, schedule.probes].ravel(), settling)
        return codes

    def close(self) -> None:
        """There is nothing to free."""
