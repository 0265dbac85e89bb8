"""`neurotile spot`: a recording through the bit-exact model of the always-on gateware."""

from pathlib import Path
from typing import Any

import click

from neurotile.cli._loading import configuration_of, load_source
from neurotile.cli._options import channel_option, seconds
from neurotile.cli._outputs import (
    FILE,
    check_kind,
    check_outputs,
    check_picture,
    is_stream,
    write_outputs,
)
from neurotile.errors import FileError, ParameterError

_TAIL = 0.5  # s of silence after the sound, in which its last word is answered


@click.command("spot")
@click.argument("source", type=FILE, metavar="NET.ntc")
@click.argument("recording", type=FILE, metavar="SOUND.wav")
@click.option(
    "--board", "name", default="ulx3s", metavar="BOARD", help="The board: ulx3s by default."
)
@click.option("--step", type=seconds, help="The emulator's step, if the build had one.")
@channel_option
@click.option("--out", type=FILE, metavar="WORDS.csv", help="Save each word with its time.")
@click.option("--plot", type=FILE, metavar="PICTURE.png", help="Draw them, as PNG, SVG or PDF.")
def command(
    source: Path,
    recording: Path,
    name: str,
    step: float | None,
    channel: int | None,
    out: Path | None,
    plot: Path | None,
) -> None:
    """Find the spoken digits in a recording, as a stand-alone board would.

    NET.ntc comes from `neurotile digits --always-on` or `neurotile enrol`. The answers are those
    of the gateware's bit-exact model.
    """
    check_kind(out, "a table of words", ".csv")
    check_picture(plot)
    import numpy as np

    from neurotile._files.sheets import write_csv
    from neurotile.fpga.board import as_board, steps_in_second
    from neurotile.fpga.core.sizing import smallest_emulator
    from neurotile.fpga.hearing.chain import check_recogniser, read_samples, spot, to_pcm
    from neurotile.fpga.hearing.frames import SAMPLE_RATE

    board, opened = as_board(name), [recording]
    loaded = load_source(source, opened)
    check_outputs([out, plot], opened)
    try:
        check_recogniser(config := configuration_of(loaded, source))
    except ParameterError as error:
        raise FileError(f"{source}: {error}") from None
    rate = steps_in_second(step or board.emulator.step, board.clock)
    emulator = smallest_emulator(config, clock=board.clock, rate=rate, spare=lambda _: 0)
    pcm = np.pad(to_pcm(read_samples(recording, channel)), (0, round(_TAIL * SAMPLE_RATE)))
    heard = spot(pcm, config, emulator)
    rows = list(zip(heard.times.tolist(), heard.words.tolist(), strict=True))

    def draw() -> Any:
        from neurotile.plot.learning import spotted

        return spotted(heard, title=click.format_filename(recording.name))

    write_outputs(out, lambda path: write_csv(path, [("t", "word"), *rows]), plot, draw)
    if not any(is_stream(path) for path in (out, plot) if path):
        click.echo("\n".join(f"{t:8.3f} s  {word}" for t, word in rows) or "No word was found.")
