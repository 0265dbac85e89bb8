"""`neurotile play`: run a network on a board at the end of a serial port."""

from typing import Any

import click

from neurotile.cli._options import run_options, seconds
from neurotile.cli._program import working
from neurotile.cli._runs import prepare_run


@click.command("play")
@click.option("--port", required=True, help="The board's serial port, such as /dev/ttyUSB1.")
@click.option("--baud", type=click.IntRange(1), default=3_000_000, help="3000000 by default.")
@click.option("--timeout", type=seconds, default=1.0, help="For each reply: 1s by default.")
@run_options
def command(port: str, baud: int, timeout: float, **options: Any) -> None:
    """Run on a board that holds the logic from `neurotile build`.

    On the emulator, --device and --seed give the synapses and neurons one set of chips' mismatch.
    """
    run = prepare_run(**options)
    config = run.config

    from neurotile.host import connect

    with (
        working("Running on the board"),
        connect(
            config,
            "serial",
            port=port,
            baud=baud,
            timeout=timeout,
            device=run.device,
            seed=run.seed,
        ) as chip,
    ):
        chip.stimulate(run.inputs)
        trace = chip.record(run.duration, run.sample, record=run.record)
    run.finish(trace)
