"""Builds a board's logic: Verilog and constraints, then synthesis, place and route, and packing.

The work is done in a scratch folder, so a failed build leaves the last good one as it was.
"""

import json
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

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
    The control logic is for `config.machine`. `seed` is the placer's, and `progress` is told the
    name of each tool as it starts.
    """
    board, out = Board.named(board) if isinstance(board, str) else board, Path(out)
    config, seed = require_configuration(config), whole("seed", seed, 0, 2**31 - 2)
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
    plan = platform.prepare(
        top,
        _NAME,
        emit_src=False,
        synth_opts=board.family.synthesis,
        script_after_synth="setundef -zero -params; write_verilog -noattr netlist.v",
        nextpnr_opts=f"--seed {seed + 1} --timing-allow-fail --report timing.json",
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
            for tool, *arguments in json.loads(plan.files[f"build_{_NAME}.json"])["commands"]:
                if progress:
                    progress(tool)
                run_tool(tool, arguments, folder)
            timing = json.loads((folder / "timing.json").read_bytes())
            report = replace(_measured(report, board, timing), bitstream=out / bitstream)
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


def _measured(report: BuildReport, board: Board, timing: dict[str, Any]) -> BuildReport:
    """The report with nextpnr's figures. Missed timing is an error."""
    reached = min((clock["achieved"] * 1e6 for clock in timing["fmax"].values()), default=0.0)
    if reached < board.clock:
        raise ToolError(
            f"timing is missed on the {board.title}: the logic reaches {reached / 1e6:.1f} MHz, "
            f"and needs {board.clock / 1e6:g} MHz, so no bitstream was written; "
            "try another --seed, or a slower --clock with a longer --step"
        )
    cells = timing["utilization"]
    resources = {
        name: (cells[cell]["used"], cells[cell]["available"])
        for cell, name in board.family.resources.items()
    }
    return replace(report, max_clock=reached, resources=resources)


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
