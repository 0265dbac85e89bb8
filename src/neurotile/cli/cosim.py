"""`neurotile cosim`: run a network through the control logic's RTL, and read it by the ADC."""

import math
from pathlib import Path
from typing import Any

import click

from neurotile.cli._options import run_options
from neurotile.cli._outputs import FILE
from neurotile.cli._program import working
from neurotile.cli._runs import prepare_run
from neurotile.machine.bus_map import BUSES

_TICK = 1e-6  # s, at most
_FINEST = 1e-9  # s: a cycle of the fastest control board

bus_option = click.option(
    "--bus",
    type=click.Choice(BUSES),
    default="wishbone",
    help="The host interface: wishbone by default.",
)


@click.command("cosim")
@run_options
@click.option(
    "--simulator",
    type=click.Choice(["icarus", "verilator"]),
    default="icarus",
    help="The HDL simulator: icarus by default.",
)
@bus_option
@click.option("--waves", type=FILE, metavar="WAVES.fst", help="Save waveforms, as FST or VCD.")
def command(simulator: str, bus: Any, waves: Path | None, **options: Any) -> None:
    """Run through the control logic's RTL in cocotb.

    The bits go in through the bus, and the trace comes back through the multiplexer and
    the ADC. Inputs pass the DACs on any device, so they are clipped to their range, with a warning.
    A missing HDL simulator is installed from conda-forge into a cache folder.
    """
    if options["sample"] < _FINEST:
        raise click.UsageError(f"Give a --sample of at least 1ns, not {options['sample']:g} s.")
    if waves:
        from neurotile.hw.runner import wave_format

        wave_format(waves)
    run = prepare_run(**options, other_outputs=[waves])
    config = run.config

    from neurotile.host import connect
    from neurotile.machine import ControlBoard

    # A whole number of cycles in a sample puts every scan where `run` has its row.
    clock = math.ceil(math.ceil(run.sample / _TICK - 1e-6) / run.sample - 1e-6)
    with (
        working("Co-simulating"),
        connect(
            config,
            "rtl",
            device=run.device,
            seed=run.seed,
            board=ControlBoard(clock=clock),
            simulator=simulator,
            waves=waves,
            bus=bus,
        ) as chip,
    ):
        chip.stimulate(run.inputs)
        trace = chip.record(run.duration, run.sample, record=run.record)
    run.finish(trace)
