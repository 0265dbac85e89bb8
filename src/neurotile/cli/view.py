"""`neurotile view`: a network or a configuration as an interactive page."""

from pathlib import Path
from typing import Any

import click

from neurotile.cli._live import LiveOptions, live_options, serve
from neurotile.cli._loading import (
    configuration_of,
    load_device,
    load_inputs,
    load_machine,
    load_source,
)
from neurotile.cli._options import device_options, machine_options, stimulus_options
from neurotile.cli._outputs import FILE, announce, check_kind, check_outputs
from neurotile.cli._program import warn

_LIVE_DURATION = 0.2  # s, where neither a stimulus nor --duration gives one


@click.command("view")
@stimulus_options
@click.option("--out", type=FILE, metavar="PAGE.html", help="The page: NET.html by default.")
@click.option("--constraints", type=FILE, metavar="PINS.toml", help="Start from these pins.")
@machine_options
@device_options
@live_options
def command(
    source: Path,
    out: Path | None,
    constraints: Path | None,
    stimulus: Path | None,
    input_columns: tuple[str, ...],
    duration: float | None,
    sample: float,
    device: str,
    seed: int,
    live: bool,
    port: int | None,
    backend: str | None,
    serial: str | None,
    **size: Any,
) -> None:
    """Explore a machine on a web page, or tune it live.

    With --input or --duration the page also shows activity. If the network does not route, it
    shows where it is congested. With --live it is served on this computer, and runs again whenever
    you change a setting.
    """
    from neurotile.compiler import RoutingError
    from neurotile.machine import Configuration
    from neurotile.plot.viewer.page import contents, page_of, recompile_command
    from neurotile.sim import simulate

    options = LiveOptions.of(live, port, backend, serial, out)
    opened: list[Path] = []
    loaded = load_source(source, opened)
    if isinstance(loaded, Configuration) and any(size.values()):
        raise click.UsageError(f"{source} is compiled already, so its machine cannot be chosen.")
    machine, physics = load_machine(**size, opened=opened), load_device(device, opened)
    if options:
        duration = duration or (None if stimulus else max(_LIVE_DURATION, sample))
        timed = load_inputs(loaded, stimulus, duration, sample, input_columns)
        config = configuration_of(loaded, source, machine=machine, constraints=constraints)
        flags = ["--input", str(stimulus)] if stimulus else []
        flags += [word for each in input_columns for word in ("--input-columns", each)]
        serve(options, source, loaded, config, constraints, *timed, sample, flags, device, seed)
        return

    out = out or Path(source.with_suffix(".html").name)
    check_outputs([out], [*opened, constraints, stimulus])
    check_kind(out, "a web page", ".html")
    active = stimulus or duration or input_columns
    run = load_inputs(loaded, stimulus, duration, sample, input_columns) if active else None
    shown: Configuration | RoutingError
    trace = inputs = None
    try:
        shown = configuration_of(loaded, source, machine=machine, constraints=constraints)
    except RoutingError as error:
        shown = error
        warn(str(error))
    else:
        if run:
            trace, inputs = simulate(shown, *run, sample, device=physics, seed=seed), run[0]
    title = click.format_filename(source.name)
    page_of(contents(shown, trace, inputs, constraints, title, recompile_command(source))).save(out)
    announce(out)
