"""`neurotile reproduce`: the experiments of the papers behind `neurotile.models`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from neurotile.cli._loading import load_device
from neurotile.cli._options import F, seed_option
from neurotile.cli._outputs import FILE, check_kind, check_outputs, check_picture, write_outputs
from neurotile.errors import FileError, ParameterError

if TYPE_CHECKING:
    from neurotile.models.experiments.outcome import Outcome

_out = click.option("--out", type=FILE, metavar="TABLE.csv", help="Save the tables as CSV.")
_plot = click.option("--plot", type=FILE, metavar="PICTURE.png", help="Draw the results.")


def _count(name: str, default: int | None, purpose: str, least: int = 1) -> Callable[[F], F]:
    return click.option(
        name, type=click.IntRange(least), default=default, metavar="N", help=purpose
    )


@click.group("reproduce")
def command() -> None:
    """Repeat the experiments of the reference algorithms' papers."""


@command.command()
@click.argument("data", type=FILE)
@click.option("--test", type=FILE, help="Test rows. By default a fifth of DATA is held out.")
@click.option(
    "--label",
    metavar="COLUMN",
    help="A table's column of classes: by default its column of text, or else its last.",
)
@click.option(
    "--positive", metavar="CLASS", help="The class to tell from the rest: by default the largest."
)
@_count("--rows", None, "Train on a random sample of this many rows.", 2)
@click.option("-C", "cost", type=float, default=1.0, help="The cost of an error: 1 by default.")
@click.option(
    "--gamma", type=float, help="The Gaussian kernel's factor: by default from the variance."
)
@_count("--partitions", 8, "Leaves of the cascade: 8 by default.")
@seed_option("the split and the leaves")
@_out
@_plot
def cascade(
    data: Path,
    test: Path | None,
    cost: float,
    gamma: float | None,
    partitions: int,
    out: Path | None,
    plot: Path | None,
    **choice: Any,
) -> None:
    """Cascade SVM: one pass, and passes to the optimum, beside one SVM.

    DATA is LIBSVM text or a table, plain or gzipped; or MNIST as .npz, for odd against even.
    """
    _check(out, plot, [data, test])
    from neurotile.models import CascadeSVC
    from neurotile.models.experiments.cascade import load, run

    width = "scale" if gamma is None else gamma
    model = CascadeSVC(C=cost, gamma=width, n_partitions=partitions, random_state=choice["seed"])
    _finish(run(load(data, test, **choice), model), out, plot)


@command.command()
@click.argument("data", type=FILE)
@_count("--components", 2, "Gaussians in the mixture: 2 by default.")
@_count("--nodes", 100_000, "The largest network to average on: 100000 by default.", 100)
@seed_option("the gossip and the start")
@_out
@_plot
def newscast(
    data: Path, components: int, nodes: int, seed: int, out: Path | None, plot: Path | None
) -> None:
    """Newscast EM: the speed of gossip, and a mixture beside central EM's.

    DATA is a table with a row for each point, plain or gzipped.
    """
    _check(out, plot, [data])
    from neurotile.models.datasets.tables import read_points
    from neurotile.models.experiments.newscast import run

    sizes = sorted({*(10**power for power in range(2, len(str(nodes)))), nodes})
    _finish(run(read_points(data), components, sizes, seed), out, plot)


@command.command()
@click.argument("data", type=FILE)
@_count("--categories", 10, "How many of the largest categories to rank: 10 by default.")
@_count("--length", 5, "Symbols in an n-gram: 5 by default.")
@_count("--min-count", 10, "How often an n-gram or a state must occur: 10 by default.")
@_out
@_plot
def kernels(data: Path, out: Path | None, plot: Path | None, **options: int) -> None:
    """String kernels: words, n-grams and the automaton, by average precision.

    DATA is JSON lines, plain or gzipped, each with split, topics, and title, body or text.
    """
    _check(out, plot, [data])
    from neurotile.models.datasets.stories import read_stories
    from neurotile.models.experiments.kernels import run

    try:
        outcome = run(read_stories(data), **options)
    except ParameterError as error:
        raise FileError(f"{data}: {error}") from None
    _finish(outcome, out, plot)


@command.command()
@click.option("--speech", type=FILE, metavar="FOLDER", help="Recordings WORD_SPEAKER_TAKE.wav.")
@click.option(
    "--device",
    default="typical",
    metavar="typical|FILE.toml",
    help="The flawed chips to compare with ideal ones: typical by default.",
)
@_count("--chips", 1, "Sets of those chips to try: 1 by default.")
@seed_option("the first set")
@_out
@_plot
def machine(
    speech: Path | None, device: str, chips: int, seed: int, out: Path | None, plot: Path | None
) -> None:
    """Each algorithm on the simulated machine, beside its software reference."""
    opened: list[Path] = []
    physics = load_device(device, opened)
    _check(out, plot, [*opened])
    from neurotile.models.experiments.machine import read_words, run

    words = read_words(speech) if speech else None
    _finish(run(words, physics, range(seed, seed + chips)), out, plot)


def _check(out: Path | None, plot: Path | None, inputs: list[Path | None]) -> None:
    check_kind(out, "the tables", ".csv")
    check_picture(plot)
    check_outputs([out, plot], inputs)


def _finish(outcome: "Outcome", out: Path | None, plot: Path | None) -> None:
    def draw() -> Any:
        from neurotile.plot.experiments import experiment

        return experiment(outcome)

    if not out:
        click.echo(outcome)
    write_outputs(out, outcome.save, plot, draw)
