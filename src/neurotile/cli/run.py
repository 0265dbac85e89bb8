"""`neurotile run`: simulate a network or a configuration."""

from typing import Any

import click

from neurotile.cli._shared import prepare_run, run_options, seconds


@click.command("run")
@run_options
@click.option("--step", type=seconds, help="Force a fixed solver step, such as 10us.")
def command(step: float | None, **options: Any) -> None:
    """Simulate a network or a configuration.

    Without --out, this prints a summary of each population.
    """
    run = prepare_run(**options)

    from neurotile.sim import simulate

    trace = simulate(
        run.config,
        run.inputs,
        run.duration,
        run.sample,
        device=run.device,
        seed=run.seed,
        record=run.record,
        step=step,
    )
    run.finish(trace)
