"""`neurotile cost`: the area, energy and time of a network on chips of a real process."""

from pathlib import Path
from typing import Any

import click

from neurotile.cli._loading import configuration_of, load_cells, load_machine
from neurotile.cli._options import machine_options, seed_option, stimulus_options
from neurotile.cli._outputs import FILE, check_kind, check_outputs, check_picture, write_outputs
from neurotile.cli._program import warn, working
from neurotile.cli._runs import prepare_run

_DURATION = 0.1  # s, as for `nt.cost`


@click.command("cost")
@stimulus_options
@click.option("--record", multiple=True, metavar="NAME,...", help="Read only these populations.")
@click.option(
    "--device",
    default="gf180",
    metavar="gf180|CELLS.json",
    help="The cells: gf180 by default, or a file of `neurotile characterise`.",
)
@seed_option("the cells' mismatch")
@machine_options
@click.option(
    "--bus",
    type=click.Choice(["uart", "wishbone", "axi4-lite", "spi"]),
    default="uart",
    help="The host's interface: uart by default.",
)
@click.option("--out", type=FILE, metavar="BILL.csv", help="Save the figures, in SI units.")
@click.option("--plot", type=FILE, metavar="PICTURE.png", help="Draw them, as PNG, SVG or PDF.")
def command(
    machine: str | None,
    rows: int | None,
    columns: int | None,
    bus: Any,
    out: Path | None,
    plot: Path | None,
    **options: Any,
) -> None:
    """Work out the area, energy and time of a run, part by part.

    Without --input or --duration, the run lasts 0.1 s. The figures are of schematics in the
    GF180MCU process, with no layout and no silicon behind them.
    """
    check_kind(out, "the bill", ".csv")
    check_picture(plot)
    opened: list[Path] = []
    cells = load_cells(options["device"], opened)
    chosen = load_machine(machine, rows, columns, opened)
    check_outputs([out, plot], opened)
    if options["stimulus"] is None and options["duration"] is None:
        options["duration"] = max(_DURATION, options["sample"])
    run = prepare_run(**options, other_outputs=[out, plot])

    from neurotile.machine import Configuration
    from neurotile.process.cost.estimate import cost

    if chosen and isinstance(run.source, Configuration):
        raise click.UsageError(
            f"{run.path} is compiled for its own machine, so leave out --machine, --rows and "
            "--columns, or give the network."
        )
    config = configuration_of(run.source, run.path, machine=chosen)
    with working("Costing"):
        result = cost(
            config, run.inputs, run.duration, run.sample,
            cells=cells, record=run.record, seed=run.seed, bus=bus,
        )  # fmt: skip

    def draw() -> Any:
        from neurotile.plot import bill

        return bill(result, title=run.title)

    click.echo(str(result))
    if result.readout > run.sample:
        warn(
            f"reading out through the {bus} takes {result.readout:.3g} s, so it cannot keep up "
            f"with a sample of {run.sample:g} s; raise --sample, or change --bus or --record"
        )
    write_outputs(out, result.save, plot, draw)
