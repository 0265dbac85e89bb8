"""What a build achieved: resources, clock and speed."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from neurotile.fpga.design import LINES, Emulator

FORMAT = 1

# A reading is 2 bytes of 10 bits, and 3 byte values in 256 are stuffed. Asking for 512 and
# framing them takes 16 bytes more.
_BITS_PER_READING = 10 * (2 * (1 + 3 / 256) + 16 / 512)


@dataclass(frozen=True, kw_only=True)
class BuildReport:
    """The outcome of `build`. Printed, it is the text of `report.txt`.

    Attributes
    ----------
    board
        The board's title.
    emulator
        The emulator's size, or None for the control logic alone.
    clock
        The logic's clock, in hertz.
    baud
        Bits a second on the serial line, or 0 in a stand-alone build.
    max_clock
        The fastest clock by nextpnr's timing analysis, in hertz. It is None without synthesis, and
        for a Vivado project.
    resources
        For each kind of cell, how many are used and how many there are. It is empty without
        synthesis.
    bitstream
        The bitstream's path. It is None whenever `max_clock` is.
    caveat
        What the tools have left unchecked.
    """

    board: str
    emulator: Emulator | None
    clock: int
    baud: float
    max_clock: float | None = None
    resources: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    bitstream: Path | None = None
    caveat: str = ""

    @property
    def real_time_factor(self) -> float | None:
        """How much faster than real time the emulator could step at `clock`. It runs at 1."""
        it = self.emulator
        return self.clock / (it.cycles * it.rate) if it else None

    @property
    def probe_rate(self) -> float:
        """Readings a second that the serial line can carry."""
        return self.baud / _BITS_PER_READING

    def __str__(self) -> str:
        rows = {"board": self.board, "logic": "control logic for analog chips"}
        if it := self.emulator:
            rows["logic"] = (
                f"emulator of {it.neurons:,} neurons × {LINES} synapses, {it.channels:,} inputs"
            ) + ", with curves" * it.curves
            rows["step"] = f"{it.step * 1e6:g} µs, in {it.cycles:,} cycles"
        rows["clock"] = f"{self.clock / 1e6:g} MHz"
        if self.max_clock:
            rows["maximum clock"] = f"{self.max_clock / 1e6:.1f} MHz"
        if factor := self.real_time_factor:
            rows["real-time factor"] = f"{factor:.2f}" + (
                f", and {factor * self.max_clock / self.clock:.2f} at the maximum clock"
                if self.max_clock
                else ", if timing is met"
            )
        line = f"{self.baud:,.0f} baud: {round(self.probe_rate, -2):,.0f} readings/s"
        rows["serial line"] = line if self.baud else "none: the network runs from power-up"
        for name, (used, available) in self.resources.items():
            rows[name] = f"{used:,} of {available:,} ({used / available:.0%})"
        if self.caveat:
            rows["caveat"] = self.caveat
        return "\n".join(f"{name:18}{text}" for name, text in rows.items())


def report_json(report: BuildReport) -> str:
    """The text of `report.json`."""
    it = report.emulator
    sizes = it and {
        "neurons": it.neurons,
        "step": it.step,
        "cycles_per_step": it.cycles,
        "curves": it.curves,
    }
    names = ("board", "clock", "max_clock", "real_time_factor", "baud", "probe_rate", "resources")
    figures = {name: getattr(report, name) for name in (*names, "caveat")}
    return json.dumps({"format": FORMAT, "emulator": sizes, **figures}, indent=2) + "\n"
