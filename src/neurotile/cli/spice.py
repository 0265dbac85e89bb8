"""`neurotile spice`: export a configured circuit, and check the simulator against ngspice."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from neurotile._files.disk import write_text
from neurotile.cli._loading import load_cells, names_cells
from neurotile.cli._options import device_options, pdk_option, stimulus_options
from neurotile.cli._outputs import FILE, announce, check_kind
from neurotile.cli._program import working
from neurotile.cli._runs import Request, prepare_run

if TYPE_CHECKING:
    from neurotile import Cells, Trace

_AGREEMENT = 0.01  # of full scale
_TRANSISTORS_AGREEMENT = 0.02
_POWER_AGREEMENT = 0.1


@click.command("spice")
@stimulus_options
@device_options
@click.option("--transistors", is_flag=True, help="Write a transistor-level netlist, with the kit.")
@pdk_option
@click.option("--out", type=FILE, metavar="NET.cir", help="Save the netlist.")
@click.option("--check", is_flag=True, help="Run ngspice, and compare it with the simulator.")
def command(
    transistors: bool, pdk: Path | None, check: bool, out: Path | None, **options: Any
) -> None:
    """Export a run on one set of chips as a netlist for ngspice.

    Without --out or --check, the netlist goes to standard output. --check fails if the two
    simulators differ by more than 1% of full scale.

    With --transistors, the device is gf180 or a file of `neurotile characterise`, and may name a
    corner and a temperature, as in gf180:ss:125. The netlist has mismatch only if --seed is given.
    --check runs it without, and allows 2% of full scale and 10% of the supply's power.
    """
    from neurotile.process import transistor_netlist
    from neurotile.process.kit import find_kit
    from neurotile.sim import spice_netlist

    check_kind(out, "a netlist", ".cir")
    if transistors:
        options["device"] = options["device"] if _given("device") else "gf180"
        if not names_cells(options["device"]):
            raise click.UsageError(
                f"The device {options['device']} has no transistors, so give --device gf180, or a "
                "file of `neurotile characterise`."
            )
        find_kit(pdk)
    elif pdk:
        raise click.UsageError("--pdk serves only a netlist of transistors, so give --transistors.")
    run = prepare_run(**options, other_outputs=[out])
    arguments, text = (run.config, run.inputs, run.duration, run.sample), ""
    if transistors:
        cells, seed = load_cells(options["device"], []), run.seed if _given("seed") else None
        if out or not check:
            text = transistor_netlist(*arguments, cells=cells, seed=seed, pdk=pdk)
        if check:
            _check_transistors(run, cells, pdk)
    else:
        text = spice_netlist(*arguments, device=run.device, seed=run.seed)
        if check:
            _check(run)
    if out:
        write_text(out, text)
        announce(out)
    elif not check:
        click.echo(text, nl=False)


def _given(option: str) -> bool:
    source = click.get_current_context().get_parameter_source(option)
    return source != click.core.ParameterSource.DEFAULT


def _check(run: Request) -> None:
    from neurotile.explore import run_ngspice
    from neurotile.sim import simulate
    from neurotile.sim.device import Converters, Noise

    arguments = run.config, run.inputs, run.duration, run.sample
    device = run.device.without(Noise, Converters)
    with working("Running ngspice"):
        theirs = run_ngspice(*arguments, device=device, seed=run.seed)
    verdict, share = _compare(run, simulate(*arguments, device=device, seed=run.seed), theirs)
    _report(verdict, share <= _AGREEMENT)


def _check_transistors(run: Request, cells: "Cells", pdk: Path | None) -> None:
    from neurotile.process import run_transistors
    from neurotile.process.supply import supply_power
    from neurotile.sim.device import Mismatch, Noise

    arguments = run.config, run.inputs, run.duration, run.sample
    with working("Running ngspice"):
        theirs = run_transistors(*arguments, cells=cells, pdk=pdk)
    ours = supply_power(*arguments, cells=cells, device=run.device.without(Mismatch, Noise))
    verdict, share = _compare(run, ours.trace, theirs.trace)
    # At the first sample, the netlist's sources have yet to rise.
    real, model = (sum(each.watts[k][1:].mean() for k in theirs.watts) for each in (theirs, ours))
    verdict = (
        f"At the {cells.corner} corner and {cells.temperature:g} °C, without mismatch, {verdict}; "
        f"the transistors draw {real * 1e6:,.1f} µW, and the simulator gives {model * 1e6:,.1f} µW "
        f"({model / real - 1:+.1%})"
    )
    _report(verdict, share <= _TRANSISTORS_AGREEMENT and abs(model / real - 1) <= _POWER_AGREEMENT)


def _compare(run: Request, ours: "Trace", theirs: "Trace") -> tuple[str, float]:
    """The largest difference, in words and as a part of full scale."""
    from neurotile.machine.transfer import ceiling_of

    gaps = {name: abs(theirs[name] - ours[name]) for name in ours}
    name = max(gaps, key=lambda each: gaps[each].max())
    row, column = divmod(int(gaps[name].argmax()), gaps[name].shape[1])
    share = gaps[name][row, column] / ceiling_of(run.config.machine.neuron)
    verdict = (
        f"ngspice and the simulator differ by at most {1e3 * gaps[name][row, column]:.2f} mV, "
        f"{share:.3%} of full scale, in {name}[{column}] at {ours.t[row]:g} s"
    )
    return verdict, share


def _report(verdict: str, agreed: bool) -> None:
    from neurotile.errors import SimulationError

    if not agreed:
        raise SimulationError(f"{verdict}; docs/spice.md lists where they are expected to differ")
    click.echo(verdict)
