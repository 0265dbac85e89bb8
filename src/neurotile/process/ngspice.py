"""Runs a deck in ngspice, and reads its binary raw file."""

import re
import subprocess
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from neurotile._checks.arrays import Floats
from neurotile._runtime.scratch import Scratch
from neurotile.errors import ToolError
from neurotile.hw.tools import ngspice
from neurotile.machine import Symbols
from neurotile.process.kit import VARIANT
from neurotile.sim import Trace
from neurotile.sim.probes import Timetable
from neurotile.sim.spice import output_nodes

Vectors = dict[str, Floats]

LINKED_KIT = Path(VARIANT)
"""Where a deck finds the kit when `run_deck` runs it, so that no user's path enters the deck."""

_CHATTER = re.compile(r"Reference value|^Note|Trying gmin|Supplies reduced|Further gmin|^\s*$")


def run_deck(
    text: str, end: float | None, failure: Callable[[float, str], str], kit: Path | None = None
) -> Vectors:
    """The vectors of a deck's one analysis, whose first vector must reach `end`.

    `failure` words the error, from how far it came and what ngspice said.
    """
    command = [ngspice(), "--batch", "--no-spiceinit", "--rawfile=net.raw", "net.cir"]
    with Scratch() as scratch:
        (scratch.path / "net.cir").write_text(text, "utf-8")
        if kit:
            (scratch.path / LINKED_KIT).symlink_to(kit, target_is_directory=True)
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
        process = scratch.start(command, cwd=scratch.path, stderr=subprocess.PIPE, **pipes)
        errors = process.communicate()[1].decode(errors="replace")
        raw = scratch.path / "net.raw"
        vectors = _read_raw(raw.read_bytes()) if raw.exists() else {}
    sweep = next(iter(vectors.values()), np.empty(0))
    if process.returncode or not len(sweep) or (end and sweep[-1] < end - 1e-6 * abs(end)):
        said = [line for line in errors.splitlines() if not _CHATTER.search(line)]
        first = next((k for k, line in enumerate(said) if "rror" in line or "doAn" in line), -3)
        words = " ".join(" ".join(said[first:][:3]).split())
        raise ToolError(failure(sweep[-1] if len(sweep) else 0, words[:300]))
    return vectors


def run_transient(text: str, duration: float, kit: Path | None = None) -> Vectors:
    """As `run_deck`, for the netlist of a run."""

    def failure(reached: float, said: str) -> str:
        return (
            f"ngspice stopped at {reached:g} s of {duration:g} s ({said}); "
            "export the netlist and run it by hand"
        )

    return run_deck(text, duration, failure, kit)


def trace_of(
    vectors: Mapping[str, Floats], symbols: Symbols, duration: float, sample: float
) -> Trace:
    """The populations' voltages at each sample."""
    table, time = Timetable(0, duration, sample), vectors["time"]
    t = table.times(0, table.samples)
    signals = {
        name: np.column_stack([np.interp(t, time, vectors[f"v({node})"], left=0) for node in nodes])
        for name, nodes in output_nodes(symbols).items()
    }
    return Trace(t, signals, solver="ngspice", steps=len(time))


def _read_raw(data: bytes) -> Vectors:
    """The vectors of the first analysis: a text header, then a row of doubles for each point."""
    head, _, body = data.partition(b"Binary:\n")
    header = head.decode("ascii", "replace")
    names = re.findall(r"^\t\d+\t(\S+)\t", header, re.MULTILINE)
    if not names:
        return {}
    kind = np.dtype(np.complex128 if "Flags: complex" in header else np.float64)
    points = len(body) // (kind.itemsize * len(names))
    if stated := re.search(r"No. Points: *([1-9]\d*)", header):
        points = min(points, int(stated[1]))
    values = np.frombuffer(body, kind, points * len(names))
    return dict(zip(names, values.reshape(-1, len(names)).T, strict=True))
