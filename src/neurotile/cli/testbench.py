"""`neurotile testbench`: write a folder in which a cocotb testbench runs at once."""

import shlex
from pathlib import Path

import click

from neurotile.cli._loading import configuration_of, load_source
from neurotile.cli._outputs import FILE
from neurotile.cli._program import working
from neurotile.cli.cosim import bus_option
from neurotile.machine.bus_map import Bus


@click.command("testbench")
@click.argument("source", type=FILE, metavar="NET.toml|NET.ntc")
@bus_option
@click.option("--out", type=FILE, required=True, metavar="DIR", help="The folder to write to.")
def command(source: Path, bus: Bus, out: Path) -> None:
    """Write a working cocotb testbench for a network.

    It has the machine's Verilog, a top module, tests, a Makefile and a pytest version. Run it
    again to regenerate the Verilog and the network: your own files are kept.
    """
    from neurotile.hw.folders import check_folder

    check_folder(out)
    config = configuration_of(load_source(source, []), source)

    from neurotile.host.scaffold import write_scaffold

    with working("Writing Verilog"):
        kept = write_scaffold(config, out, bus)
    folder = click.format_filename(out)
    click.echo(f"Wrote a testbench of {config.machine.neurons:,} neurons on {bus} to {folder}.")
    if kept:
        click.echo(f"Kept your {', '.join(kept)}.")
    click.echo(f"Run it with `make -C {shlex.quote(folder)}` or `pytest {shlex.quote(folder)}`.")
