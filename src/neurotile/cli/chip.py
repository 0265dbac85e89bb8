"""`neurotile chip`: the figure of one of the other analog chips."""

from pathlib import Path

import click

from neurotile.cli._options import seed_option
from neurotile.cli._outputs import FILE, check_outputs, check_picture, write_outputs
from neurotile.cli._program import working

NAMES = ("neuron", "swimmer", "winner", "plate", "impulse")


@click.command("chip")
@click.argument("name", type=click.Choice(NAMES))
@click.option("--plot", type=FILE, metavar="PICTURE.png", help="The picture: NAME.png by default.")
@click.option(
    "--mismatch",
    type=click.FloatRange(0, 1),
    default=0.0,
    metavar="SPREAD",
    help="Relative spread of the chip's parts, such as 0.05: none by default.",
)
@seed_option("the mismatch")
def command(name: str, plot: Path | None, mismatch: float, seed: int) -> None:
    """Redraw a published analog chip's main result.

    The chips are a silicon neuron, a swimming pattern generator, a winner-take-all, a thin-plate
    interpolator and an impulse neuron.
    """
    plot = plot or Path(f"{name}.png")
    check_picture(plot)
    check_outputs([plot], [])
    from neurotile.plot.papers import chip

    with working("Simulating"):
        figure = chip(name, mismatch=mismatch, seed=seed)
    write_outputs(None, lambda _: None, plot, lambda: figure)
