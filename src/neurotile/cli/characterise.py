"""`neurotile characterise`: measure cells of transistors in ngspice."""

from pathlib import Path

import click

from neurotile.cli._options import pdk_option
from neurotile.cli._outputs import FILE, announce, check_outputs


@click.command("characterise")
@click.argument("source", type=FILE, metavar="CELLS.toml")
@pdk_option
@click.option("--out", type=FILE, required=True, metavar="FILE.json", help="Save the figures.")
@click.option("--workers", type=click.IntRange(1), metavar="N", help="Parallel runs: one per core.")
def command(source: Path, pdk: Path | None, out: Path, workers: int | None) -> None:
    """Measure transistor cells in ngspice, for --device FILE.json.

    CELLS.toml holds sizes, corners, temperatures and any subcircuits of your own. An empty file
    means the reference cells. An interrupted run resumes where it stopped.
    """
    from neurotile.process import characterise
    from neurotile.process.design import load_design

    load_design(source, opened := [source])
    check_outputs([out], opened)
    cells = characterise(source, out, pdk=pdk, workers=workers)
    click.echo(f"At the {cells.corner} corner and {cells.temperature:g} °C, from the schematic:")
    for figure, value in cells.summary():
        click.echo(f"  {figure}: {value}")
    announce(out)
