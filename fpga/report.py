"""What a build achieved: resources, clock and speed."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from neurotile.fpga.design import LINES, Emulator

__all__ = ["BuildReport"]

FORMAT = 1

# A reading is 2 bytes of 10 bits, and 3 byte values in 256 are stuffed. Asking for 512 and
# framing them takes 16 bytes more.
_BITS_PER_READING = 10 * (2 * (1 + 3 / 256) + 16 / 512)


@dataclass(frozen=True, kw_only=True)
class BuildReport:
    """The outcome of `build`. Without synthesis, `bitstream` and `max_clock` are None."""

    board: str
    emulator: Emulator | None  # None for the control logic alone
    clock: int  # Hz
    baud: float
    max_clock: float | None  # Hz, by nextpnr's timing analysis
    resources: Mapping[str, tuple[int, int]]  # used, and available
    bitstream: Path | None

    @property
    def real_time_factor(self) -> float | None:
        """How much faster than real time the emulator could step at `clock`. It keeps to 1."""
        it = self.emulator
        return self.clock / (it.cycles * it.rate) if it else None

    @property
    def probe_rate(self) -> float:
        """Readings a second that the serial line can carry."""
        return self.baud / _BITS_PER_READING

    def to_dict(self) -> dict[str, Any]:
        """The content of `report.json`."""
        it = self.emulator
        sizes = it and {"neurons": it.neurons, "step": it.step, "cycles_per_step": it.cycles}
        names = ("board", "clock", "max_clock", "real_time_factor", "baud", "probe_rate")
        figures = {name: getattr(self, name) for name in (*names, "resources")}
        return {"format": FORMAT, "emulator": sizes, **figures}

    def __str__(self) -> str:
        rows = {"board": self.board, "logic": "control logic for analog chips"}
        if it := self.emulator:
            rows["logic"] = (
                f"emulator of {it.neurons:,} neurons × {LINES} synapses, {it.channels:,} inputs"
            )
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
        rows["serial line"] = f"{self.baud:,.0f} baud: {round(self.probe_rate, -2):,.0f} readings/s"
        for name, (used, available) in self.resources.items():
            rows[name] = f"{used:,} of {available:,} ({used / available:.0%})"
        return "\n".join(f"{name:18}{text}" for name, text in rows.items())
