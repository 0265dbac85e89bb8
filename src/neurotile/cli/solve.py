"""`neurotile solve`: differential equations, solved on the machine."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from neurotile.cli._loading import load_device, load_machine
from neurotile.cli._options import columns_option, device_options, result_options
from neurotile.cli._outputs import (
    FILE,
    announce,
    check_kind,
    check_outputs,
    check_picture,
    check_trace,
    is_stream,
    write_outputs,
)
from neurotile.cli._program import warn, working
from neurotile.errors import SimulationError

if TYPE_CHECKING:
    from neurotile import Trace
    from neurotile.frontends.equations.file import EquationsFile

_ABOVE_0 = click.FloatRange(0, min_open=True)


@click.command("solve")
@click.argument("source", type=FILE, metavar="EQUATIONS.toml")
@click.option("--input", "stimulus", type=FILE, metavar="STIM.csv", help="Inputs, in own units.")
@columns_option
@click.option("--duration", type=_ABOVE_0, metavar="T", help="In place of the file's.")
@click.option("--sample", type=_ABOVE_0, metavar="T", help="Time between samples.")
@click.option("--tolerance", type=_ABOVE_0, metavar="SHARE", help="RMS error to allow: 0.01.")
@click.option("--machine", metavar="prototype|FILE.toml", help="By default, the smallest.")
@click.option("--calibration", type=FILE, metavar="CHIPS.ntcal", help="Allow for measured chips.")
@device_options
@click.option("--tune", is_flag=True, help="Tune the program to the device's chips first.")
@result_options
@click.option("--save", type=FILE, metavar="NET.ntc", help="Save the configuration.")
def command(
    source: Path,
    stimulus: Path | None,
    input_columns: tuple[str, ...],
    machine: str | None,
    calibration: Path | None,
    device: str,
    seed: int,
    tune: bool,
    out: Path | None,
    plot: Path | None,
    save: Path | None,
    **numbers: float | None,
) -> None:
    """Solve differential equations on the machine.

    The equations are scaled, routed and simulated, and the run is compared with SciPy's. Times and
    values are in the equations' own units.
    """
    from neurotile.frontends.equations.file import read_equations
    from neurotile.frontends.equations.importing import program_of
    from neurotile.machine import Calibration

    check_trace(out)
    check_picture(plot)
    check_kind(save, "a configuration", ".ntc")
    opened = [source, *filter(None, [stimulus, calibration])]
    chips, physics = load_machine(machine, None, None, opened), load_device(device, opened)
    check_outputs([out, plot, save], opened)
    file = read_equations(source, numbers)
    inputs = _inputs(file, stimulus, ",".join(input_columns))
    measured = Calibration.load(calibration) if calibration else None
    with working("Scaling and routing"), file.blamed():
        program = program_of(file.system, file.tolerance, file.speed, chips, measured)
    if tune:
        with working("Tuning"):
            program = program.tune(device=physics, seed=seed)
    with working("Solving"):
        result = program.solve(inputs, sample=file.sample, device=physics, seed=seed)
        reference = None
        if program.horizon >= file.system.duration:
            with suppress(SimulationError):
                reference = program.reference(inputs, sample=file.sample)

    def draw() -> Any:
        from neurotile.plot.solutions import solution

        title = click.format_filename(source.name)
        if device != "ideal":
            title += f" on {'tuned ' * tune}{click.format_filename(Path(device).name)} chips"
        return solution(result, reference, title=title)

    piped = any(path.exists() and is_stream(path) for path in (out, plot, save) if path)
    click.echo(f"{program}\n\n{_summary(result, reference)}", err=piped)
    write_outputs(out, result.save, plot, draw)
    if save:
        program.configuration.save(save)
        announce(save)


def _inputs(file: "EquationsFile", stimulus: Path | None, columns: str) -> dict[str, Any]:
    """From a table, or else from the file. What neither gives stays as near to 0 as it may."""
    from neurotile.sim import read_stimulus

    if stimulus:
        return read_stimulus(stimulus, dict.fromkeys(file.system.inputs, 1), columns=columns)
    if columns:
        raise click.UsageError("--input-columns describes a file, so give --input too.")
    inputs: dict[str, Any] = {}
    for name, (low, high) in file.system.inputs.items():
        if (formula := file.stimulus.get(name)) is None:
            inputs[name] = min(max(0.0, low), high)
            warn(f"neither [stimulus] nor --input gives {name}, so it stays at {inputs[name]:g}")
        else:
            inputs[name] = (lambda t, f=formula: f({"t": t})) if formula.symbols else formula({})
    return inputs


def _summary(result: "Trace", reference: "Trace | None") -> str:
    import numpy as np

    width = max(map(len, ["this run", *result]))
    heads = "".join(f"{head:>12}" for head in ("least", "most", "final"))
    lines = [f"{'this run':{width}}{heads}{'  RMS from SciPy' if reference else ''}"]
    for name, values in result.items():
        figures = [values.min(), values.max(), values[-1]]
        gap = f"{np.sqrt(np.mean((values - reference[name]) ** 2)):16.2g}" if reference else ""
        lines.append(f"{name:{width}}{''.join(f'{each:12.4g}' for each in figures)}{gap}")
    return "\n".join(lines)
