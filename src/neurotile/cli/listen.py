"""`neurotile listen`: a recording through the cochlea and the acoustic network."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from neurotile.cli._loading import configuration_of, load_device
from neurotile.cli._options import device_options, result_options
from neurotile.cli._outputs import FILE, check_outputs, check_picture, check_trace, write_outputs
from neurotile.cli._program import working
from neurotile.cli._runs import summary
from neurotile.errors import FileError, ParameterError

if TYPE_CHECKING:
    from neurotile import Device
    from neurotile.sim import Sound

_TAIL = 0.15  # s of silence after the sound, in which the OFF detectors answer


@click.command("listen")
@click.argument("recording", type=FILE, metavar="SOUND.wav")
@result_options
@click.option(
    "--bands", type=click.IntRange(2, 128), default=18, metavar="N", help="Cochlea bands: 18."
)
@device_options
def command(
    recording: Path, out: Path | None, plot: Path | None, bands: int, device: str, seed: int
) -> None:
    """Find the onsets, offsets and sweeps in a recording.

    A silicon cochlea feeds an acoustic network, which is compiled and simulated.
    """
    from neurotile.sim import Cochlea, Sound

    check_trace(out)
    check_picture(plot)
    opened = [recording]
    physics = load_device(device, opened)
    check_outputs([out, plot], opened)
    sound = Sound.load(recording)
    try:
        Cochlea(bands=bands).frequencies(sound.rate)
    except ParameterError as error:
        raise FileError(f"{recording}: {error}") from None
    title = click.format_filename(recording.name)
    hear(sound, title, out, plot, bands=bands, device=physics, seed=seed)


def hear(
    sound: "Sound",
    title: str,
    out: Path | None,
    plot: Path | None,
    *,
    bands: int = 18,
    device: "Device | None" = None,
    seed: int = 0,
) -> None:
    """Run a sound through the machine, and write or print what its detectors did."""
    from neurotile.library.acoustic import DETECTORS, acoustic_network
    from neurotile.sim import Cochlea, simulate

    cochlea = Cochlea(bands=bands)
    with working("Filtering the sound"):
        times, volts = cochlea(sound, tail=_TAIL)
    config = configuration_of(acoustic_network(bands))
    trace = simulate(
        config,
        {"cochlea": (times, volts)},
        float(times[-1]),
        cochlea.sample,
        device=device,
        seed=seed,
        record=list(DETECTORS),
    )

    def draw() -> Any:
        from neurotile.plot import hearing

        return hearing(sound, trace, cochlea=cochlea, title=title)

    if not out:
        click.echo(summary(trace))
    write_outputs(out, trace.save, plot, draw)
