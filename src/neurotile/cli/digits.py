"""`neurotile digits`: learn spoken digits on the 800-neuron prototype."""

from pathlib import Path
from typing import Any

import click

from neurotile.cli._applications import application_options, prepare, score
from neurotile.cli._outputs import FILE, write_outputs
from neurotile.cli._program import working


@click.command("digits")
@click.argument("folder", type=FILE, metavar="FOLDER")
@application_options("digits.png")
@click.option("--leave-out", metavar="SPEAKER", help="Do not train on this speaker.")
def command(
    folder: Path,
    device: str,
    seed: int,
    updates: int | None,
    out: Path | None,
    plot: Path,
    leave_out: str | None,
) -> None:
    """Train the prototype to recognise spoken digits.

    FOLDER holds DIGIT_SPEAKER_TAKE.wav, as in the Free Spoken Digit Dataset. Takes 0 to 4 are the
    test set.
    """
    physics = prepare(folder, device, out, plot)
    import numpy as np

    from neurotile.host import connect
    from neurotile.learn import compile_trainable
    from neurotile.learn.applications import spoken_digits as digits
    from neurotile.machine import Machine

    recordings, test = digits.split(digits.read(folder), leave_out)
    click.echo(f"Training on {len(recordings):,} recordings")
    training = digits.fit(recordings, device=physics, updates=updates or digits.UPDATES, seed=seed)
    with working("Placing and routing"):
        config = compile_trainable(training.network, Machine.prototype(), seed=seed)
    used = sum(map(len, config.symbols.populations.values()))
    click.echo(f"Routed on the prototype, with {used} of its {config.machine.neurons} neurons")
    example = test[len(test) * 3 // 4]
    with connect(config, device=physics, seed=seed) as chips:
        answers, trace = digits.recognise(chips, test), digits.listen(chips, example)
    labels, speakers = np.array([r.digit for r in test]), np.array([r.speaker for r in test])
    score("Test set", labels, answers)
    for speaker in np.unique(speakers).tolist():
        name = click.format_filename(speaker) + (" (left out)" if speaker == leave_out else "")
        score(f"  {name}", labels[speakers == speaker], answers[speakers == speaker])

    def draw() -> Any:
        from neurotile.plot.learning import speech

        note, title = f"a spoken {example.digit}", "Spoken digits on the simulated prototype"
        return speech(
            training.losses, labels, answers, example.volts, trace, example=note, title=title
        )

    write_outputs(out, config.save, plot, draw)
