"""`neurotile view`: a network or a configuration as an interactive page."""

from pathlib import Path
from typing import Any

import click

from neurotile.cli._outputs import FILE, check_outputs
from neurotile.cli._program import warn
from neurotile.cli._shared import (
    configuration_of,
    device_options,
    load_device,
    load_machine,
    load_source,
    machine_options,
    seconds,
)
from neurotile.errors import FileError


@click.command("view")
@click.argument("source", type=FILE, metavar="NET.toml|NET.ntc")
@click.option("--out", type=FILE, metavar="PAGE.html", help="The page: NET.html by default.")
@click.option("--constraints", type=FILE, metavar="PINS.toml", help="Start from these pins.")
@machine_options
@click.option("--input", "stimulus", type=FILE, metavar="STIM.csv", help="Show a run on these.")
@click.option("--duration", type=seconds, help="Show a run this long.")
@click.option("--sample", type=seconds, default=1e-3, help="Time between samples: 1ms.")
@device_options
def command(
    source: Path,
    out: Path | None,
    constraints: Path | None,
    stimulus: Path | None,
    duration: float | None,
    sample: float,
    device: str,
    seed: int,
    **size: Any,
) -> None:
    """Write a web page to explore a machine, and move its neurons.

    With --input or --duration it also shows activity. If the network does not route, the page
    shows where it is congested.
    """
    from neurotile.compiler import RoutingError
    from neurotile.machine import Configuration
    from neurotile.plot import view

    opened: list[Path] = []
    loaded = load_source(source, opened)
    if isinstance(loaded, Configuration) and any(size.values()):
        raise click.UsageError(f"{source} is compiled already, so its machine cannot be chosen.")
    machine, physics = load_machine(**size, opened=opened), load_device(device, opened)
    out = out or Path(source.with_suffix(".html").name)
    check_outputs([out], [*opened, constraints, stimulus])
    if out.suffix.lower() not in (".html", ".htm"):
        raise FileError(f"{out}: this names no web page; end it in .html")

    shown: Configuration | RoutingError
    trace = None
    try:
        shown = configuration_of(loaded, machine=machine, constraints=constraints)
    except RoutingError as error:
        shown = error
        warn(str(error))
    else:
        if stimulus or duration:
            trace = _run(shown, stimulus, duration, sample=sample, device=physics, seed=seed)
    view(shown, trace, constraints=constraints, title=click.format_filename(source.name)).save(out)
    click.echo(f"Wrote {click.format_filename(out)}")


def _run(config: Any, stimulus: Path | None, duration: float | None, **options: Any) -> Any:
    from neurotile.sim import simulate
    from neurotile.sim.stimulus_file import read_stimulus

    sizes = config.symbols.inputs
    inputs: dict[str, Any] = dict.fromkeys(sizes, 0.0)
    if stimulus:
        inputs = read_stimulus(stimulus, sizes)
    elif sizes:
        warn(f"no --input was given, so {', '.join(sizes)} will be held at 0 V")
    duration = duration or max(float(times[-1]) for times, _ in inputs.values())
    return simulate(config, inputs, duration, **options)
