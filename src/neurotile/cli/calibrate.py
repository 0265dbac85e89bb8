"""`neurotile calibrate`: measure a simulated set of chips through the host driver."""

from pathlib import Path
from typing import Any

import click

from neurotile.cli._loading import load_device, load_machine
from neurotile.cli._options import device_options, machine_options, seconds
from neurotile.cli._outputs import FILE, check_kind, check_outputs, check_picture, write_outputs


@click.command("calibrate")
@machine_options
@device_options
@click.option("--wait", type=seconds, help="Time for the neurons to settle before a reading.")
@click.option("--out", type=FILE, metavar="CHIPS.ntcal", help="Save it, for compile --calibration.")
@click.option("--plot", type=FILE, metavar="PICTURE.png", help="Draw the spreads and the defects.")
def command(
    device: str, seed: int, wait: float | None, out: Path | None, plot: Path | None, **size: Any
) -> None:
    """Measure a simulated machine's gains, offsets and defects.

    Only ADC readings are used. --device and --seed name the chips, as they do for `run`.
    """
    from neurotile.host import connect
    from neurotile.learn import calibrate

    check_kind(out, "a calibration", ".ntcal")
    check_picture(plot)
    opened: list[Path] = []
    if (machine := load_machine(**size, opened=opened)) is None:
        raise click.UsageError("Give --machine prototype, or --rows and --columns.")
    physics = load_device(device, opened)
    check_outputs([out, plot], opened)
    with connect(machine, device=physics, seed=seed) as driver:
        measured = calibrate(driver, wait=wait)

    def draw() -> Any:
        from neurotile.plot import calibration

        return calibration(measured, title=f"{machine.rows} × {machine.columns} tiles, seed {seed}")

    click.echo(str(measured))
    write_outputs(out, measured.save, plot, draw)
