"""Builds a board's logic: Verilog and constraints, then synthesis, place and route, and packing.

The work is done in a scratch folder, so a failed build leaves the last good one as it was.
"""

import json
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Literal

from neurotile._checks import choices, whole
from neurotile._files import StrPath, atomic
from neurotile.errors import FileError, ParameterError, ToolError
from neurotile.fpga import control, gateware
from neurotile.fpga.board import Board
from neurotile.fpga.image import make_image
from neurotile.fpga.report import BuildReport
from neurotile.fpga.toolchain import find_tool, run_tool
from neurotile.fpga.top import Top
from neurotile.fpga.verilog import convert
from neurotile.machine import Configuration
from neurotile.machine.board import ControlBoard
from neurotile.machine.configuration import require_configuration

__all__ = ["build"]

LOGICS = ("emulator", "control")
_NAME = "neurotile_top"
_SEEDS, _NEAR = 3, 0.85  # another placement is worth a try from this part of the clock


def build(
    config: Configuration,
    board: Board | str,
    out: StrPath,
    *,
    logic: Literal["emulator", "control"] = "emulator",
    synthesise: bool = True,
    seed: int = 0,
    progress: Callable[[str], None] | None = None,
) -> BuildReport:
    """Write a bitstream, its sources and a report to the folder `out`.

    The emulator is the board's largest, whatever `config` is, provided that `config` fits it.
    The control logic is for `config.machine`. `seed` is the placer's first. `progress` is told the
    name of each tool as it starts.
    """
    board, out = Board.named(board) if isinstance(board, str) else board, Path(out)
    config, seed = require_configuration(config), whole("seed", seed, 0, 2**30)
    if logic not in LOGICS:
        raise ParameterError(f"unknown logic {logic!r}; {choices(logic, LOGICS)}")
    if out.exists() and not out.is_dir():
        raise FileError(f"{out}: this is a file; name a folder")
    platform = board.make_platform()
    if logic == "emulator":
        _check_emulator(config, board)
    if synthesise:
        for tool in board.family.tools:
            find_tool(tool)

    if logic == "emulator":
        figures, module = board.control, gateware.TOP
        design = gateware.EmulatorLogic(board.emulator, figures, soft=board.soft)
    else:
        source = round(platform.default_clk_frequency)
        board = replace(board, clock=round(control.SHIFT_CLOCK / source) * source)
        figures = ControlBoard(
            clock=board.clock // control.FRAME, program=board.program, samples=board.samples
        )
        design, module = control.ControlLogic(config.machine, figures), control.TOP
    platform.add_file(f"{module}.v", convert(design, module))
    top = Top(board, module, design)
    with _amaranths_own_yosys():
        plan = platform.prepare(
            top,
            _NAME,
            emit_src=False,
            debug_verilog=True,
            synth_opts=board.family.synthesis,
            script_after_synth="setundef -zero -params; write_verilog -noattr netlist.v",
            nextpnr_opts="--timing-allow-fail --report timing.json",
        )

    report = BuildReport(
        board=board.title,
        emulator=board.emulator if logic == "emulator" else None,
        clock=board.clock,
        baud=figures.baud,
        max_clock=None,
        resources={},
        bitstream=None,
    )
    constraints, bitstream = _NAME + board.family.constraints, _NAME + board.family.bitstream
    kept = {name: name for name in (f"{module}.v", constraints)}
    kept[f"{_NAME}.v"] = f"{_NAME}.debug.v"
    with tempfile.TemporaryDirectory(prefix="neurotile-") as scratch:
        folder = Path(plan.extract(scratch))
        if synthesise:
            commands = json.loads(plan.files[f"build_{_NAME}.json"])["commands"]
            reached, resources = _implement(commands, folder, board, seed, progress)
            report = replace(
                report, max_clock=reached, resources=resources, bitstream=out / bitstream
            )
            kept |= {"synthesis.log": f"{_NAME}.rpt", "place_and_route.log": f"{_NAME}.tim"}
            kept |= {name: name for name in ("netlist.v", bitstream)}
        files = {name: (folder / made).read_bytes() for name, made in kept.items()}
    files["report.txt"] = f"{report}\n".encode()
    files["report.json"] = json.dumps(report.to_dict(), indent=2).encode() + b"\n"
    if isinstance(design, control.ControlLogic):
        files["wiring.md"] = _wiring(top, design).encode()
    for name, content in files.items():
        with atomic(out / name) as scratch_file:
            scratch_file.write_bytes(content)
    return report


def _check_emulator(config: Configuration, board: Board) -> None:
    emulator = board.emulator
    try:
        make_image(config, emulator)
    except ParameterError as error:
        raise ParameterError(f"{board.title}: {error}") from None
    if board.clock % emulator.rate or emulator.cycles * emulator.rate > board.clock:
        raise ParameterError(
            f"{board.title}: a step of {emulator.step * 1e6:g} µs is "
            f"{board.clock / emulator.rate:g} cycles, and must be a whole number of at least "
            f"{emulator.cycles}; change the clock or the step"
        )


def _implement(
    commands: list[list[str]],
    folder: Path,
    board: Board,
    seed: int,
    progress: Callable[[str], None] | None,
) -> tuple[float, dict[str, tuple[int, int]]]:
    """Run the tools. Return the maximum clock and the resources; missed timing is an error."""

    def run(tool: str, *arguments: str) -> None:
        if progress:
            progress(tool)
        run_tool(tool, arguments, folder)

    synthesise, route, pack = commands
    run(*synthesise)
    best = 0.0
    for attempt in range(_SEEDS):
        run(*route, "--seed", str(seed + attempt + 1))  # its generator cannot start from 0
        timing = json.loads((folder / "timing.json").read_bytes())
        clocks = [clock["achieved"] * 1e6 for clock in timing["fmax"].values()]
        best = max(best, min(clocks, default=0.0))
        if not _NEAR * board.clock < best < board.clock:
            break
    if best < board.clock:
        raise ToolError(
            f"timing is missed on the {board.title}: the logic reaches {best / 1e6:.1f} MHz, "
            f"and needs {board.clock / 1e6:g} MHz, so no bitstream was written; "
            f"try --seed {seed + attempt + 1}, or a slower --clock with a longer --step"
        )
    run(*pack)
    cells = timing["utilization"]
    return best, {
        name: (cells[cell]["used"], cells[cell]["available"])
        for cell, name in board.family.resources.items()
    }


def _wiring(top: Top, design: control.ControlLogic) -> str:
    """Tables of what to connect to the board's pins, and to the shift registers."""
    lines = ["# Wiring", "", "| signal | connector pin |", "|---|---|"]
    lines += [f"| `{signal}` | `{pin}` |" for signal, pin in top.wiring.items()]
    for chip, port, names in (
        ("74HC595", "send", design.outputs),
        ("74HC165", "receive", design.inputs),
    ):
        lines += ["", f"| {chip} on | {' | '.join('ABCDEFGH')} |", "|---" * 9 + "|"]
        cells = [f"`{name}`" for name in names] + [""] * (-len(names) % 8)
        for k in range(len(cells) // 8):
            lines.append(f"| `{port}[{k}]` | {' | '.join(cells[8 * k :][:8])} |")
    return "\n".join(lines) + "\n"


@contextmanager
def _amaranths_own_yosys() -> Iterator[None]:
    """Keep Amaranth from probing the user's Yosys, whose faults `run_tool` words better."""
    name = "AMARANTH_USE_YOSYS"
    before, os.environ[name] = os.environ.get(name), "builtin"
    try:
        yield
    finally:
        if before is None:
            del os.environ[name]
        else:
            os.environ[name] = before
