"""`neurotile mnist`: learn handwritten digits, with flawed chips in the loop."""

from pathlib import Path
from typing import Any

import click

from neurotile.cli._applications import application_options, prepare, score
from neurotile.cli._outputs import FILE, write_outputs
from neurotile.cli._program import working


@click.command("mnist")
@click.argument("data", type=FILE, metavar="mnist.npz|FOLDER")
@application_options("mnist.png")
@click.option(
    "--mismatch",
    type=click.FloatRange(0, 1),
    metavar="LEVEL",
    help="Replace the device's mismatch: 0.1 is 10%.",
)
@click.option(
    "--loop-updates", type=click.IntRange(1), metavar="N", help="Steps of training in the loop."
)
def command(
    data: Path,
    device: str,
    seed: int,
    updates: int | None,
    out: Path | None,
    plot: Path,
    mismatch: float | None,
    loop_updates: int | None,
) -> None:
    """Train on MNIST, first in software and then on simulated chips.

    Give Keras's mnist.npz, or a folder with the four IDX files.
    """
    physics = prepare(data, device, out, plot)
    from neurotile.host import connect
    from neurotile.learn import compile_trainable
    from neurotile.learn.applications import mnist
    from neurotile.sim.device import Mismatch

    if mismatch is not None:
        physics += Mismatch.level(mismatch)
    examples, test = mnist.read(data)
    click.echo(f"Training on {len(examples):,} images")
    first = mnist.fit(examples, device=physics, updates=updates or mnist.UPDATES, seed=seed)
    with working("Placing and routing"):
        config = compile_trainable(first.network, seed=seed)
    click.echo(f"Routed on {config.machine!r}")
    with connect(config, device=physics, seed=seed) as chips:
        score("Test set, before training in the loop", test.targets, mnist.classify(chips, test))
        count = loop_updates or mnist.LOOP_UPDATES
        second = mnist.fit_in_loop(chips, first.network, examples, updates=count, seed=seed)
        answers, config = mnist.classify(chips, test), chips.configuration
    score("Test set, after training in the loop", test.targets, answers)

    def draw() -> Any:
        from neurotile.plot.learning import handwriting

        losses = {"training in software": first.losses, "training in the loop": second.losses}
        images = test.inputs["pixels"].reshape(-1, mnist.SIDE, mnist.SIDE)
        return handwriting(losses, images, test.targets, answers, title="MNIST on simulated chips")

    write_outputs(out, config.save, plot, draw)
