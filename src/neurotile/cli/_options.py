"""Options that several commands have in common."""

import math
import re
from collections.abc import Callable
from typing import Any, TypeVar

import click

from neurotile.cli._outputs import FILE

F = TypeVar("F", bound=Callable[..., Any])


def seconds(value: str | float) -> float:
    """A time above zero, written as `0.005` or `5ms`."""
    number, unit = re.split(r"\s*([muµn]?s|)$", str(value), maxsplit=1)[:2]
    try:
        time = float(number) / {"ms": 1e3, "us": 1e6, "µs": 1e6, "ns": 1e9}.get(unit, 1)
    except ValueError:
        time = math.nan
    if not 0 < time < math.inf:
        raise ValueError(f"{value!r} is not a time above 0, such as 0.2 or 5ms.")
    return time


def options(*each: Callable[[Any], Any]) -> Callable[[F], F]:
    """Several options as one decorator, in the order given."""

    def decorate(command: F) -> F:
        for option in reversed(each):
            command = option(command)
        return command

    return decorate


def seed_option(purpose: str) -> Callable[[F], F]:
    """`--seed`."""
    return click.option(
        "--seed", type=click.IntRange(0), default=0, metavar="N", help=f"Seed for {purpose}."
    )


def device_option(default: str) -> Callable[[F], F]:
    """`--device`."""
    return click.option(
        "--device",
        default=default,
        metavar="ideal|typical|gf180|FILE",
        help=f"The chips' physics: {default} by default.",
    )


pdk_option = click.option(
    "--pdk", type=FILE, metavar="DIR", help="The folder that holds gf180mcuD: $PDK_ROOT by default."
)
channel_option = click.option(
    "--channel", type=click.IntRange(0), metavar="N", help="Use only this audio channel, from 0."
)
device_options = options(device_option("ideal"), seed_option("the device's mismatch and noise"))
result_options = options(
    click.option(
        "--out", type=FILE, metavar="TRACE.csv", help="Save the trace, as CSV, .npz or .npy."
    ),
    click.option("--plot", type=FILE, metavar="PICTURE.png", help="Draw it, as PNG, SVG or PDF."),
)
columns_option = click.option(
    "--input-columns",
    multiple=True,
    metavar="NAME=COLUMN:UNIT,...",
    help="The columns of --input and their units, such as 't=1:ms,x[0]=CH2:mV'.",
)
stimulus_options = options(
    click.argument("source", type=FILE, metavar="NET.toml|NET.ntc"),
    click.option("--input", "stimulus", type=FILE, metavar="STIM.csv", help="Input voltages."),
    columns_option,
    click.option(
        "--duration", type=seconds, help="Time to run: by default, to the end of --input."
    ),
    click.option(
        "--sample", type=seconds, default=1e-3, help="Time between samples: 1ms by default."
    ),
)
run_options = options(
    stimulus_options,
    click.option(
        "--record", multiple=True, metavar="NAME,...", help="Keep only these populations."
    ),
    device_options,
    result_options,
)
"""The arguments of `prepare_run`."""
machine_options = options(
    click.option("--machine", metavar="prototype|FILE.toml", help="The machine's description."),
    click.option("--rows", type=click.IntRange(1), metavar="R", help="Rows of tiles."),
    click.option("--columns", type=click.IntRange(1), metavar="C", help="Columns of tiles."),
)
"""The arguments of `load_machine`."""
