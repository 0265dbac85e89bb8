"""What the commands of the two applications have in common."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from neurotile._runtime.lazy import optional
from neurotile.cli._loading import load_device
from neurotile.cli._options import F, device_option, options, seed_option
from neurotile.cli._outputs import FILE, check_kind, check_outputs, check_picture

if TYPE_CHECKING:
    from neurotile import Device
    from neurotile._checks.arrays import Array


def application_options(picture: str) -> Callable[[F], F]:
    """`--device`, `--seed`, `--updates`, `--out` and `--plot`."""
    return options(
        device_option("typical"),
        seed_option("training, and for the chips' flaws"),
        click.option(
            "--updates", type=click.IntRange(1), metavar="N", help="Steps of training in software."
        ),
        click.option("--out", type=FILE, metavar="NET.ntc", help="Save the configuration."),
        click.option(
            "--plot", type=FILE, default=picture, metavar="PICTURE.png", help=f"Draw to {picture}."
        ),
    )


def prepare(data: Path, device: str, out: Path | None, plot: Path) -> "Device":
    """Refuse whatever would fail only after minutes of training, and load the device."""
    check_picture(plot)
    opened = [data]
    physics = load_device(device, opened)
    check_outputs([out, plot], opened)
    check_kind(out, "a configuration", ".ntc")
    optional("optax", "learn")
    return physics


def score(what: str, labels: "Array", answers: "Array") -> None:
    """Print an accuracy."""
    right = int((labels == answers).sum())
    click.echo(f"{what}: {right / len(labels):.2%} ({right:,} of {len(labels):,})")
