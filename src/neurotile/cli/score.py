"""`neurotile score`: an imported model on labelled data, over many sets of chips."""

import warnings
from pathlib import Path

import click

from neurotile.cli._loading import load_device
from neurotile.cli._options import device_option, seed_option
from neurotile.cli._outputs import FILE, announce, check_kind, check_outputs, is_stream
from neurotile.cli.import_ import read_rows
from neurotile.errors import ClippingWarning, FileError, ParameterError


@click.command("score")
@click.argument("source", type=FILE, metavar="MODEL.ntm")
@click.argument("inputs", type=FILE, metavar="X.npy")
@click.argument("labels", type=FILE, metavar="LABELS.npy")
@device_option("typical")
@seed_option("the first set of chips")
@click.option("--chips", type=click.IntRange(1), metavar="N", help="How many sets: 10.")
@click.option("--out", type=FILE, metavar="SCORES.csv", help="Save the score of each set.")
def command(
    source: Path,
    inputs: Path,
    labels: Path,
    device: str,
    seed: int,
    chips: int | None,
    out: Path | None,
) -> None:
    """Score an imported model on many sets of chips.

    X and LABELS have a row for each example, as .npy or CSV. If the labels are classes, the
    score is the share that are right. If they are the outputs wanted, it is the RMS error.
    """
    import numpy as np

    from neurotile._display.progress import reporting
    from neurotile._display.words import count
    from neurotile._files.sheets import write_csv
    from neurotile.frontends.trained import model_file
    from neurotile.frontends.trained.goals import as_labels
    from neurotile.frontends.trained.model import ImportedModel
    from neurotile.frontends.trained.samples import rows_for

    physics = load_device(device, opened := [source, inputs, labels])
    check_outputs([out], opened)
    check_kind(out, "the scores", ".csv")
    model = ImportedModel(fitted := model_file.read(source))
    try:
        culprit = inputs
        if not len(rows := rows_for(fitted.graph, "x", read_rows(inputs))):
            raise ParameterError("it has no rows; give at least one example")
        culprit = labels
        wanted = as_labels(fitted.graph, read_rows(labels), rows)
    except ParameterError as error:
        raise FileError(f"{culprit}: {error}") from None

    def score(outputs: np.ndarray) -> float:
        if wanted.ndim == 1:
            return float(np.mean(outputs == wanted))
        return float(np.sqrt(np.square(outputs - wanted).mean()))

    # A calibrated model means nothing on other chips, and ideal chips are all alike.
    seeds = range(seed, seed + (chips or (10 if physics.effects and not fitted.measured else 1)))
    run, scores = model.classify if wanted.ndim == 1 else model.predict, []
    with reporting("scoring") as report, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ClippingWarning)
        for each in seeds:
            scores.append(score(run(rows, device=physics, seed=each, progress=False)))
            report(len(scores) / len(seeds))
    for warning in {each.category: each for each in reversed(caught)}.values():
        warnings.warn(warning.message, stacklevel=1)  # the first of each kind
    last = np.hstack([fitted.graph.evaluate(rows[k : k + 64].T) for k in range(0, len(rows), 64)]).T
    exact = fitted.graph.classify(last) if wanted.ndim == 1 else fitted.graph.finish(last).values
    name, style = ("right", ".2%") if wanted.ndim == 1 else ("rms_error", ".4g")
    lines = [
        f"{'Share right' if wanted.ndim == 1 else 'RMS error'} of {len(rows):,} examples",
        f"in exact arithmetic: {score(exact):{style}}",
        f"on {count(len(seeds), 'set')} of chips: mean {np.mean(scores):{style}}, "
        f"from {min(scores):{style}} to {max(scores):{style}}",
    ]
    if fitted.measured:
        lines.append(
            "The model is rounded for one set of chips, which --device and --seed must name."
        )
    if out:
        write_csv(out, [("seed", name), *zip(seeds, scores, strict=True)])
    click.echo("\n".join(lines), err=bool(out and is_stream(out)))
    announce(out)
