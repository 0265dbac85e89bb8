"""`neurotile hdl`: write the control logic as Verilog."""

from pathlib import Path

import click

from neurotile.cli._loading import load_machine
from neurotile.cli._options import machine_options
from neurotile.cli._outputs import FILE
from neurotile.cli._program import working
from neurotile.machine.bus_map import BUSES, Bus


@click.command("hdl")
@machine_options
@click.option(
    "--bus", type=click.Choice(BUSES), default="uart", help="The host interface: uart by default."
)
@click.option("--settings", is_flag=True, help="Bring the gains and routes out to ports.")
@click.option(
    "--clock", type=click.IntRange(1), metavar="HZ", help="The clock: 12000000 by default."
)
@click.option("--baud", type=click.IntRange(1), help="The UART's rate: clock / 4 by default.")
@click.option("--out", type=FILE, required=True, metavar="DIR", help="The folder to write to.")
def command(
    machine: str | None,
    rows: int | None,
    columns: int | None,
    bus: Bus,
    settings: bool,
    clock: int | None,
    baud: int | None,
    out: Path,
) -> None:
    """Write Verilog for each chip and for a whole machine.

    With it come the register map, a C header, SystemRDL, timing constraints and a FuseSoC core.
    The machine is the 800-neuron prototype by default.
    """
    if baud and bus != "uart":
        raise click.UsageError(f"Leave out --baud: with --bus {bus} there is no serial line.")

    from neurotile.hw.verilog import TOP, write_hdl
    from neurotile.machine import ControlBoard, Machine

    chosen = load_machine(machine, rows, columns, []) or Machine.prototype()
    board = ControlBoard(clock=clock) if clock else ControlBoard()
    if baud:
        board = board.with_baud(baud)
    with working("Writing Verilog"):
        write_hdl(chosen, out, board=board, bus=bus, settings=settings)
    click.echo(
        f"Wrote the Verilog and register_map.md to {click.format_filename(out)}. "
        f"The top module is {TOP}, with {chosen.neurons:,} neurons."
    )
