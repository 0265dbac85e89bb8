"""`neurotile demo`: the whole chain, from a synthesised sound to one picture."""

from pathlib import Path

import click

from neurotile.cli._outputs import FILE, check_outputs
from neurotile.cli.listen import hear


@click.command("demo")
@click.option("--out", type=FILE, default="out", metavar="DIR", help="The folder: out by default.")
def command(out: Path) -> None:
    """Listen to a synthesised sound, and draw the result.

    This writes the sound as demo.wav and the picture as demo.png.
    """
    from neurotile.sim import Sound
    from neurotile.sim.sensors.sound import played

    recording, picture = out / "demo.wav", out / "demo.png"
    check_outputs([recording, picture], [])
    sound = Sound.demo()
    hear(played(sound), "A chord, a rising sweep, a falling sweep and a warble", None, picture)
    sound.save(recording)
    click.echo(f"The sound is in {click.format_filename(recording)}")
