"""`neurotile yield`: Monte Carlo over chips, sweeps, and the cost of each effect."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import click

from neurotile._runtime.lazy import optional
from neurotile.cli._loading import load_cells, load_machine, names_cells
from neurotile.cli._options import device_option, machine_options, seed_option, stimulus_options
from neurotile.cli._outputs import FILE, check_kind, check_outputs, check_picture, write_outputs
from neurotile.cli._runs import prepare_run
from neurotile.errors import ToolError

_UNITS = {"%": 100, "um2": 1e12, "uA": 1e6, "nA": 1e9}


def _axis(text: str) -> tuple[str, list[object]]:
    """`mismatch=0.02,0.1` as a name and its values."""
    name, _, values = (part.strip() for part in text.partition("="))
    if not (name and (words := values.replace(",", " ").split())):
        raise ValueError(f"{text!r} is not AXIS=VALUES, such as mismatch=0.02,0.05,0.1.")
    return name, [*map(_value, words)]


def _value(word: str) -> object:
    for kind in (int, float):
        with suppress(ValueError):
            return kind(word)
    for unit, parts in _UNITS.items():
        with suppress(ValueError):
            return float(word.replace("µ", "u").replace("²", "2").removesuffix(unit)) / parts
    return word


@contextmanager
def _client(address: str | None) -> Iterator[Any]:
    if address is None:
        yield None
        return
    try:
        client = optional("distributed", "dask").Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ToolError(
            f"--cluster: no Dask scheduler answers at {address} ({error}); check the address"
        ) from None
    with client:
        yield client


@click.command("yield")
@stimulus_options
@click.option("--record", multiple=True, metavar="NAME,...", help="Judge only these populations.")
@device_option("typical")
@seed_option("the first set of chips")
@click.option("--max-rms", type=float, metavar="VOLTS", help="The largest RMS error that passes.")
@click.option("--max-peak", type=float, metavar="VOLTS", help="The largest error that passes.")
@click.option(
    "--chips", type=click.IntRange(1), default=100, metavar="N", help="Sets of chips: 100."
)
@click.option(
    "--sweep",
    type=_axis,
    multiple=True,
    metavar="AXIS=V,V,...",
    help="Vary a figure, such as mismatch, gain_bits, switch.tracks, mirror_area or unit_current.",
)
@click.option("--rank", is_flag=True, help="Rank the device's effects by what they cost.")
@click.option("--calibrated", is_flag=True, help="Calibrate each chip, and compile for it.")
@machine_options
@click.option("--workers", type=click.IntRange(1), metavar="N", help="Processes: one per core.")
@click.option("--cluster", metavar="ADDRESS", help="Run on this Dask scheduler instead.")
@click.option("--out", type=FILE, metavar="RESULTS.csv", help="Save the results.")
@click.option("--plot", type=FILE, metavar="PICTURE.png", help="Draw them, as PNG, SVG or PDF.")
def command(
    max_rms: float | None,
    max_peak: float | None,
    chips: int,
    sweep: tuple[tuple[str, list[object]], ...],
    rank: bool,
    calibrated: bool,
    machine: str | None,
    rows: int | None,
    columns: int | None,
    workers: int | None,
    cluster: str | None,
    out: Path | None,
    plot: Path | None,
    **options: Any,
) -> None:
    """Estimate what share of the chips will run a network well enough.

    Errors are measured against the network as written, or a configuration on ideal chips. With
    --device gf180, or a file of cells, each design is costed too.
    """
    if max_rms is None and max_peak is None:
        raise click.UsageError("Say which chips pass, such as --max-rms 0.05.")
    if rank and sweep:
        raise click.UsageError("Give --rank or --sweep, not both.")
    if len(dict(sweep)) < len(sweep):
        raise click.UsageError("Give each axis once, with all of its values: AXIS=V,V,...")
    check_kind(out, "the results", ".csv")
    from neurotile.explore import Study

    check_picture(plot)
    opened: list[Path] = []
    chosen = load_machine(machine, rows, columns, opened)
    check_outputs([out, plot], opened)
    run = prepare_run(**options, other_outputs=[out, plot])
    with _client(cluster) as client:
        study = Study(
            run.source,
            run.inputs,
            run.duration,
            run.sample,
            max_rms=max_rms,
            max_peak=max_peak,
            record=run.record,
            cells=load_cells(options["device"], []) if names_cells(options["device"]) else None,
            device=run.device,
            machine=chosen,
            calibrated=calibrated,
            chips=chips,
            seed=run.seed,
            workers=workers,
            client=client,
        )
        ask = study.rank_effects if rank else study.estimate_yield
        result = study.sweep(dict(sweep)) if sweep else ask()

    def draw() -> Any:
        from neurotile.plot import study

        return study(result, title=run.title)

    click.echo(str(result))
    write_outputs(out, result.save, plot, draw)
