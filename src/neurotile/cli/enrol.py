"""`neurotile enrol`: adapt the always-on recogniser to a voice."""

from collections import Counter
from pathlib import Path

import click

from neurotile._display.words import count
from neurotile.cli._options import seed_option
from neurotile.cli._outputs import FILE, announce, check_kind, check_outputs
from neurotile.cli._program import warn
from neurotile.errors import FileError, ParameterError

_TAKES = 3


@click.command("enrol")
@click.argument("source", type=FILE, metavar="NET.ntc")
@click.argument("folder", type=FILE, metavar="FOLDER")
@click.option("--out", type=FILE, required=True, metavar="MINE.ntc", help="Save the result.")
@click.option("--updates", type=click.IntRange(1), metavar="N", help="Steps of training.")
@seed_option("training")
def command(source: Path, folder: Path, out: Path, updates: int | None, seed: int) -> None:
    """Teach the always-on recogniser your own voice.

    NET.ntc comes from `neurotile digits --always-on`. FOLDER holds three takes of each digit, one
    word in a file, with names from 0_me_0.wav to 9_me_2.wav.
    """
    check_kind(out, "a configuration", ".ntc")
    check_outputs([out], [source])
    from neurotile.fpga.hearing.frames import WORDS
    from neurotile.learn.applications.recordings import find
    from neurotile.learn.applications.spotting import training, words
    from neurotile.machine import Configuration

    config = Configuration.load(source)
    entries = find(folder, "name each file DIGIT_SPEAKER_TAKE.wav")
    takes = Counter(each.digit for each in entries)
    if missing := [str(digit) for digit in range(WORDS) if not takes[digit]]:
        raise FileError(
            f"{folder}: there is no recording of {', '.join(missing)}, and the recogniser would "
            f"forget what it does not hear; record {_TAKES} takes of every digit"
        )
    digit, fewest = takes.most_common()[-1]
    if fewest < _TAKES:
        warn(f"{folder} has only {count(fewest, 'take')} of {digit}; {_TAKES} of each do better")
    spoken, updates = words.read(entries), updates or training.ENROLMENT_UPDATES
    try:
        adapted = training.enrol(config, spoken, updates=updates, seed=seed)
    except ParameterError as error:
        raise FileError(f"{source}: {error}") from None
    adapted.save(out)
    announce(out)
