"""Builds a board's logic: Verilog and constraints, then synthesis, place and route, and packing.

The work is done in a scratch folder, so a failed build leaves the last good one as it was.
"""

import json
import math
import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

from neurotile._checks.scalars import one_of, whole
from neurotile._display.progress import Progress, Report, reporting
from neurotile._files.disk import StrPath
from neurotile._runtime.scratch import Scratch
from neurotile.errors import NeurotileWarning, ParameterError, ToolError
from neurotile.fpga import control, gateware, vivado
from neurotile.fpga.board import Board, as_board, board_for, platform_of
from neurotile.fpga.bridge import check_baud
from neurotile.fpga.capacity import check_fit, largest_emulator, logic_of, part_of
from neurotile.fpga.families import FAMILIES, Part
from neurotile.fpga.image import make_image
from neurotile.fpga.report import BuildReport, report_json
from neurotile.fpga.standalone import component as alone
from neurotile.fpga.standalone.plan import Wiring
from neurotile.fpga.toolchain import find_tool, run_tool
from neurotile.fpga.top import Top
from neurotile.hw.folders import check_folder, write_files
from neurotile.hw.verilog import convert
from neurotile.machine import Configuration, ControlBoard, Machine
from neurotile.machine.configuration import require_configuration

_NAME = "neurotile_top"
_SEEDS, _NEAR = 3, 0.85  # another placement is worth a try from this part of the clock
_GENERATED, _SYNTHESISED, _ROUTED = 0.05, 0.3, 0.95  # rough parts of the work


def build(
    config: Configuration,
    board: Board | StrPath,
    folder: StrPath,
    *,
    logic: Literal["emulator", "control"] = "emulator",
    standalone: bool = False,
    wiring: Wiring = None,
    synthesise: bool = True,
    seed: int = 0,
    progress: Progress = None,
) -> BuildReport:
    """Write a bitstream for a board, with its sources and a report.

    For an AMD part it writes a Vivado project instead, whose sources Yosys checks.

    Parameters
    ----------
    config
        A network that must fit. The emulator has the board's full size whatever `config` is, and
        has tables for curves if `config.machine` has one or the board's `emulator` asks for them.
    board
        A `Board`, its TOML file, or the name of one.
    folder
        Where the files go.
    logic
        The emulator, or the control logic for the analog chips of `config.machine`.
    standalone, wiring
        Whether the bitstream holds `config` and runs it from power-up, on an emulator just large
        enough; and its sensors and actuators, as `Standalone` takes them.
    synthesise
        Without it, only the Verilog and the constraints are made.
    seed
        The first of up to three seeds that the placer tries.
    progress
        Whether to draw a progress bar; or a function to call with the share done, from 0 to 1.

    Returns
    -------
    BuildReport
        The resources, the maximum clock and the path of the bitstream.
    """
    config, board, folder = require_configuration(config), as_board(board), check_folder(folder)
    emulating = one_of("logic", logic, ("emulator", "control")) == "emulator"
    seed, platform = whole("seed", seed, 0, 2**30), platform_of(board)
    part = part_of(board, platform)
    if standalone and not emulating:
        raise ParameterError("a stand-alone build is of the emulator; leave out logic")
    if wiring is not None and not standalone:
        raise ParameterError("wiring is for a stand-alone build; pass standalone=True")
    if emulating and not standalone:
        if (curved := board_for(board, config.machine)) != board:
            board = largest_emulator(curved)  # the tables may take the place of tiles
        _check_emulator(config, board)
    family = FAMILIES[board.family]
    for tool in family.tools if synthesise else ():
        find_tool(tool)

    with (
        reporting("building", progress) as advance,
        Scratch() as scratch,
    ):
        if standalone:
            design = _standalone(config, board, wiring, platform)
        elif emulating:
            design = _emulator(board, platform)
        else:
            design = _control(board, config.machine, platform)
        work = Path(_plan(design, platform, part).extract(scratch.path))
        report = BuildReport(
            board=board.title,
            emulator=design.board.emulator if emulating else None,
            clock=design.board.clock,
            baud=design.baud,
        )
        kept = {name: name for name in (f"{design.module}.v", _NAME + family.constraints)}
        kept[f"{_NAME}.v"] = f"{_NAME}.debug.v"
        notes = dict(design.notes)
        if synthesise:
            report = replace(report, caveat=family.caveat)
            kept |= {"synthesis.log": f"{_NAME}.rpt", "netlist.v": "netlist.v"}
        if board.family == "xc7":
            sources = [f"{design.module}.v", f"{_NAME}.v"]
            kept[f"{_NAME}.v"] = f"{_NAME}.v"
            notes[vivado.SCRIPT] = vivado.project_script(platform, _NAME, sources)
            if synthesise:
                advance(_GENERATED)
                cells = vivado.check_with_yosys(work, _NAME, sources, part)
                report = replace(report, resources=cells)
        elif synthesise:
            reached, resources = _implement(work, design.board, seed, advance)
            bitstream = _NAME + family.bitstream
            report = replace(
                report, max_clock=reached, resources=resources, bitstream=folder / bitstream
            )
            kept |= {"place_and_route.log": f"{_NAME}.tim", bitstream: bitstream}
        files = {name: (work / made).read_bytes() for name, made in kept.items()}
        texts = {"report.txt": f"{report}\n", "report.json": report_json(report), **notes}
        write_files(folder, files | {name: text.encode() for name, text in texts.items()})
        advance(1.0)
    for old in folder.glob(f"{_NAME}.*"):
        if old != report.bitstream and any(old.suffix == f.bitstream for f in FAMILIES.values()):
            message = f"{old} is from an earlier build, not from these sources; delete it"
            warnings.warn(message, NeurotileWarning, stacklevel=2)
    return report


class _Project(NamedTuple):
    """One kind of logic, made for one board."""

    board: Board  # at the clock that this logic takes
    baud: float
    module: str
    verilog: str
    top: Top
    notes: dict[str, str]  # further files, by name


def _emulator(board: Board, platform: Any) -> _Project:
    check_fit(board, platform)
    logic = logic_of(board)
    verilog, top = convert(logic, gateware.TOP), Top(board, gateware.TOP, logic)
    return _Project(board, logic.board.baud, gateware.TOP, verilog, top, {})


def _standalone(config: Configuration, board: Board, wiring: Wiring, platform: Any) -> _Project:
    logic = alone.Standalone(config, board, wiring=wiring)
    board = replace(board, emulator=logic.core.emulator)
    check_fit(board, platform, logic)
    verilog, top = convert(logic, alone.TOP), Top(board, alone.TOP, logic, logic.pins)
    return _Project(board, 0, alone.TOP, verilog, top, {"wiring.md": logic.wiring_table})


def _control(board: Board, machine: Machine, platform: Any) -> _Project:
    source = round(platform.default_clk_frequency)
    # A multiple or a part of the oscillator's clock, at most 5% above `SHIFT_CLOCK`.
    multiple = max(1, round(control.SHIFT_CLOCK / source)) * source
    board = replace(board, clock=multiple // math.ceil(multiple / control.SHIFT_CLOCK - 0.05))
    figures = ControlBoard(
        clock=board.clock // control.FRAME, program=board.program, samples=board.samples
    )
    check_baud(board.bridge, figures.clock, figures.baud)
    logic = control.ControlLogic(machine, figures)
    verilog, top = convert(logic, control.TOP), Top(board, control.TOP, logic)
    notes = {"wiring.md": control.wiring_document(logic, top.wiring)}
    return _Project(board, figures.baud, control.TOP, verilog, top, notes)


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


def _plan(design: _Project, platform: Any, part: Part) -> Any:
    """Amaranth's files and commands for the build."""
    platform.add_file(f"{design.module}.v", design.verilog)
    with _amaranths_own_yosys():
        return platform.prepare(
            design.top,
            _NAME,
            emit_src=False,
            debug_verilog=True,
            # No memory is read at an address that is being written and then used, so Yosys need
            # not spend logic on that case.
            synth_opts=f"{part.synthesis} -no-rw-check",
            script_after_synth="setundef -zero -params; write_verilog -noattr netlist.v",
            nextpnr_opts="--timing-allow-fail --report timing.json",
        )


def _implement(
    work: Path, board: Board, seed: int, advance: Report
) -> tuple[float, dict[str, tuple[int, int]]]:
    """Run the tools. Return the maximum clock and the resources; missed timing is an error."""

    def run(tool: str, *arguments: str) -> None:
        run_tool(tool, arguments, work)

    synthesise, route, pack = json.loads((work / f"build_{_NAME}.json").read_bytes())["commands"]
    advance(_GENERATED)
    run(*synthesise)
    advance(_SYNTHESISED)
    if board.family == "ecp5" and "static" in run_tool(route[0], ["--help"], work):
        # The default placer, which is all that an old nextpnr has, crowds the wires around the
        # block RAMs. Routing then takes several times as long, and often misses timing.
        route += ["--placer", "static"]
    if board.family == "gowin":
        route = _for_himbaechel(route, pack, board.clock)
    best = 0.0
    for attempt in range(_SEEDS):
        try:
            run(*route, "--seed", str(seed + attempt + 1))  # its generator cannot start from 0
        except ToolError:
            _refuse_excess(work / f"{_NAME}.tim", board)
            raise
        timing = json.loads((work / "timing.json").read_bytes())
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
    advance(_ROUTED)
    run(*pack)
    cells = timing["utilization"]
    return best, {
        name: (cells[cell]["used"], cells[cell]["available"])
        for cell, name in FAMILIES[board.family].resources.items()
        if cell in cells
    }


def _refuse_excess(log: Path, board: Board) -> None:
    """Name what the FPGA lacks, if the counts in the log of a failed nextpnr show it."""
    text = log.read_text("ascii", "replace") if log.exists() else ""
    for cell, name in FAMILIES[board.family].resources.items():
        found = re.search(rf" {cell}: +(\d+)/ *(\d+)", text)
        needed, held = map(int, found.groups() if found else (0, 0))
        if needed > held:
            raise ToolError(
                f"{board.title}: the design needs {needed:,} {name}, but the FPGA has {held:,}; "
                "use fewer devices, a smaller emulator or a larger board"
            ) from None


def _for_himbaechel(route: list[str], pack: list[str], clock: int) -> list[str]:
    """Amaranth's command for nextpnr-gowin, as the router that succeeded it takes it."""
    command, words = [FAMILIES["gowin"].tools[1], "--freq", f"{clock / 1e6:g}"], iter(route[1:])
    for word in words:
        command += (
            ["--vopt", f"{word[2:]}={next(words)}"] if word in ("--family", "--cst") else [word]
        )
    return command + ["--vopt", "sspi_as_gpio"] * ("--sspi_as_gpio" in pack)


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
