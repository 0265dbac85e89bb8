"""`neurotile run`: simulate a network or a configuration."""

from typing import Any

import click

from neurotile.cli._options import run_options, seconds
from neurotile.cli._runs import prepare_run


@click.command("run")
@run_options
@click.option("--step", type=seconds, help="Force a fixed solver step, such as 10us.")
def command(step: float | None, **options: Any) -> None:
    """Simulate a network or a configuration.

    Without --out, this prints a summary of each population. An --out that ends in .npy is
    written as the run goes, so it may be larger than memory.
    """
    run = prepare_run(**options)

    from neurotile.sim import simulate

    streamed = run.out is not None and run.out.suffix.lower() == ".npy"
    trace = simulate(
        run.config,
        run.inputs,
        run.duration,
        run.sample,
        device=run.device,
        seed=run.seed,
        record=run.record,
        step=step,
        out=run.out if streamed else None,
    )
    run.finish(trace, saved=streamed)
