"""`neurotile listen`: a recording through the cochlea and the acoustic network."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from neurotile._files.disk import atomic
from neurotile.cli._loading import configuration_of, load_device
from neurotile.cli._options import channel_option, device_options, result_options
from neurotile.cli._outputs import FILE, announce, check_outputs, check_picture, check_trace
from neurotile.cli._runs import summary
from neurotile.errors import FileError, ParameterError

if TYPE_CHECKING:
    from neurotile import Device, Trace
    from neurotile.sim import Cochlea
    from neurotile.sim.sensors.cochlea import Pieces
    from neurotile.sim.sensors.recording import Recording

_TAIL = 0.15  # s of silence after the sound, in which the OFF detectors answer


@click.command("listen")
@click.argument("recording", type=FILE, metavar="SOUND.wav")
@result_options
@click.option(
    "--bands",
    type=click.IntRange(2, 128),
    default=18,
    metavar="N",
    help="Cochlea bands: 18 by default.",
)
@channel_option
@device_options
def command(
    recording: Path,
    out: Path | None,
    plot: Path | None,
    bands: int,
    channel: int | None,
    device: str,
    seed: int,
) -> None:
    """Find the onsets, offsets and sweeps in a recording.

    A silicon cochlea feeds an acoustic network, which is compiled and simulated. The recording
    and the trace may be larger than memory.
    """
    from neurotile.sim import Cochlea
    from neurotile.sim.sensors.recording import open_recording

    check_trace(out)
    check_picture(plot)
    opened = [recording]
    physics = load_device(device, opened)
    check_outputs([out, plot], opened)
    with open_recording(recording, channel) as sound:
        try:
            Cochlea(bands=bands).frequencies(sound.rate)
        except ParameterError as error:
            raise FileError(f"{recording}: {error}") from None
        title = click.format_filename(recording.name)
        hear(sound, title, out, plot, bands=bands, device=physics, seed=seed)


def hear(
    sound: "Recording",
    title: str,
    out: Path | None,
    plot: Path | None,
    *,
    bands: int = 18,
    device: "Device | None" = None,
    seed: int = 0,
) -> None:
    """Run a sound through the machine in pieces, and write or print what its detectors did."""
    from neurotile.sim import Cochlea
    from neurotile.sim.sensors.cochlea import count_times, stream_volts

    cochlea = Cochlea(bands=bands)
    count = count_times(cochlea, sound, _TAIL)
    volts = stream_volts(cochlea, sound, _TAIL)
    if plot:
        from neurotile.plot._figure import render
        from neurotile.plot.acoustic import Overview

        overview = Overview(sound, cochlea, count)
        volts = overview.of_cochlea(volts)
    pieces = _detect(cochlea, volts, (count - 1) * cochlea.sample, device, seed)
    # The picture takes its place last, so if either file cannot be written, neither changes.
    with ExitStack() as picture, ExitStack() as trace:
        pieces = overview.of_detectors(pieces) if plot else pieces
        table = summary(_saved(pieces, out, trace) if out else pieces)
        if plot:
            drawn = render(overview.draw(title), plot)
            picture.enter_context(atomic(plot)).write_bytes(drawn)
    if not out:
        click.echo(table)
    announce(out, plot)


def _detect(
    cochlea: "Cochlea", volts: "Pieces", duration: float, device: "Device | None", seed: int
) -> Iterator["Trace"]:
    from neurotile.library.acoustic import DETECTORS, acoustic_network
    from neurotile.sim import Simulator
    from neurotile.sim.clipping import merged, warn_of
    from neurotile.sim.stimulus import Feed

    config = configuration_of(acoustic_network(cochlea.bands))
    simulator, clipped = Simulator(config, device=device, seed=seed), merged()
    inputs: dict[str, Any] = {"cochlea": Feed(volts)}
    for piece in simulator.stream(inputs, duration, cochlea.sample, record=list(DETECTORS)):
        clipped = merged(clipped, piece.clipped)
        yield piece
    warn_of(config, clipped)


def _saved(pieces: Iterator["Trace"], out: Path, stack: ExitStack) -> Iterator["Trace"]:
    """Pass the pieces on, and write them to a file that is finished when `stack` closes."""
    from neurotile.sim.trace_file import appending

    append = None
    for piece in pieces:
        labels = [label for name in piece for label in piece.labels(name)]
        append = append or stack.enter_context(appending(out, labels, piece.elements))
        append(piece.t, {name: piece[name] for name in piece})
        yield piece
