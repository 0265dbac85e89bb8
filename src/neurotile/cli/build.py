"""`neurotile build`: make an FPGA board's bitstream."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

from neurotile.cli._loading import configuration_of, load_source
from neurotile.cli._options import seconds, seed_option
from neurotile.cli._outputs import FILE, check_outputs
from neurotile.cli._program import working

if TYPE_CHECKING:
    from neurotile import Configuration
    from neurotile.fpga import Board


@click.command("build")
@click.argument("source", type=FILE, metavar="NET.toml|NET.ntc")
@click.option(
    "--board",
    "name",
    required=True,
    metavar="NAME|FILE",
    help="icebreaker, ulx3s, tang_nano_9k, arty_a7, or the TOML file of another FPGA board.",
)
@click.option("--out", type=FILE, required=True, metavar="DIR", help="The folder to write to.")
@click.option(
    "--logic",
    type=click.Choice(["emulator", "control", "core"]),
    default="emulator",
    help="The emulator, by default; the control logic, for analog chips; or a core in Verilog.",
)
@click.option("--standalone", is_flag=True, help="Build this network in, to run with no host.")
@click.option("--wiring", type=FILE, metavar="FILE.toml", help="The devices for --standalone.")
@click.option("--rate", type=float, metavar="HZ", help="The core's frame rate: 10000 by default.")
@click.option("--record", multiple=True, metavar="NAME", help="A population that the core outputs.")
@click.option(
    "--bus",
    type=click.Choice(["wishbone", "axi4-lite", "spi"]),
    help="Give the core registers on this bus.",
)
@click.option("--mapped", is_flag=True, help="Map the core's streams into its registers.")
@click.option("--step", type=seconds, help="The time step. A longer one fits more neurons.")
@click.option("--clock", type=click.IntRange(1), metavar="HZ", help="The emulator's clock.")
@click.option("--baud", type=click.IntRange(1), help="The serial rate: 3000000 by default.")
@click.option(
    "--curves", is_flag=True, help="Add lookup tables for curves, even if this network has none."
)
@seed_option("the FPGA's placer")
@click.option("--export", is_flag=True, help="Write only Verilog and constraints, for other tools.")
@click.option("--program", "load", is_flag=True, help="Then load the board, by openFPGALoader.")
@click.option("--flash", is_flag=True, help="As --program, but write the board's flash.")
def command(
    source: Path,
    name: str,
    out: Path,
    logic: Literal["emulator", "control", "core"],
    standalone: bool,
    wiring: Path | None,
    step: float | None,
    clock: int | None,
    baud: int | None,
    curves: bool,
    seed: int,
    export: bool,
    load: bool,
    flash: bool,
    **core: Any,
) -> None:
    """Build a bitstream for an FPGA board, with open tools.

    The emulator runs this network, and any other that fits, in real time. Networks are loaded
    over the serial port by `neurotile play`. With --standalone the board needs no host.
    No build has been tried on a physical board.
    """
    load, flag = load or flash, "--flash" if flash else "--program"
    if load and (export or logic == "core"):
        cause = "--export" if export else "--logic core"
        raise click.UsageError(f"{cause} makes no bitstream, so leave out {flag}.")
    if logic == "control" and (step or clock or baud or curves):
        raise click.UsageError(
            "--step, --clock, --baud and --curves are the emulator's; leave them out."
        )
    core = {key: value for key, value in core.items() if value or type(value) is float}  # 0.0 too
    _check_flags(logic, standalone, wiring, core, serial=bool(baud or curves))
    from neurotile.fpga import build, largest_emulator, program, vivado
    from neurotile.fpga.board import as_board, board_for, steps_in_second, with_curves
    from neurotile.fpga.toolchain import PROGRAMMER, find_tool
    from neurotile.hw.folders import check_folder

    board = as_board(name)
    board = replace(board, clock=clock or board.clock, baud=baud or board.baud)
    if load and board.family == "xc7":
        raise click.UsageError(f"Vivado makes the {board.title}'s bitstream, so leave out {flag}.")
    if load:
        find_tool(PROGRAMMER)
    opened = [wiring] if wiring else []
    loaded, saved = load_source(source, opened), out / f"{source.stem}.ntc"
    is_source = saved.exists() and saved.samefile(source)
    check_outputs([check_folder(out) / "report.txt", None if is_source else saved], opened)
    config = configuration_of(loaded, source)
    if logic == "core" or standalone:  # whose emulator is sized to the network
        rate = steps_in_second(step or board.emulator.step, board.clock)
        board = replace(board, emulator=replace(board.emulator, rate=rate))
    elif logic == "emulator":
        wanted = with_curves(board) if curves else board_for(board, config.machine)
        board = largest_emulator(wanted, step=step) if step or clock or wanted != board else board
    if logic == "core":
        _write_core(config, board, out, core)
        return
    how: dict[str, Any] = {"logic": logic, "standalone": standalone, "wiring": wiring}
    report = build(config, board, out, **how, synthesise=not export, seed=seed)
    if not is_source:
        config.save(saved)
    click.echo(report)
    made = click.format_filename(report.bitstream) + ", " if report.bitstream else ""
    click.echo(f"Wrote {made}{click.format_filename(saved)}, the Verilog and the constraints.")
    if standalone:
        click.echo(f"{click.format_filename(out / 'wiring.md')} says what to connect to each pin.")
    if board.family == "xc7":
        click.echo(f"For a bitstream, run `{vivado.COMMAND}` in {click.format_filename(out)}.")
    if load and report.bitstream:
        flash |= standalone  # which is to run from power-up
        with working("Programming"):
            program(report.bitstream, board, flash=flash)
        click.echo(f"Programmed the {'flash of the ' * flash}{board.title}.")


def _check_flags(
    logic: str, standalone: bool, wiring: Path | None, core: dict[str, Any], *, serial: bool
) -> None:
    """Refuse flags that the kind of build would pass over."""
    clashes = {
        "--wiring describes a board that works alone, so give --standalone too": (
            wiring and not standalone
        ),
        f"--standalone is a build of its own, so leave out --logic {logic}": (
            standalone and logic != "emulator"
        ),
        "--rate, --record, --bus and --mapped are for --logic core; leave them out": (
            core and logic != "core"
        ),
        "--baud and --curves are for an emulator that a host loads; leave them out": (
            serial and (standalone or logic == "core")
        ),
    }
    for message, clash in clashes.items():
        if clash:
            raise click.UsageError(f"{message}.")


def _write_core(config: "Configuration", board: "Board", out: Path, flags: dict[str, Any]) -> None:
    from neurotile.fpga import Core
    from neurotile.fpga.core.export import export_core

    step, soft = board.emulator.step, board.soft_multipliers
    core = Core(config, clock=board.clock, step=step, soft_multipliers=soft, **flags)
    files = export_core(core, out)
    click.echo(f"Wrote {' and '.join(map(click.format_filename, files))}.")
