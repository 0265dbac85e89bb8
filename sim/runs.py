"""Whole runs in one call: one stimulus, or a batch of stimuli or of chips."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from threading import local
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from neurotile._checks.arrays import Ints
from neurotile._checks.scalars import whole
from neurotile._display.progress import Progress
from neurotile._files.disk import StrPath
from neurotile._runtime.parallel import parallel_map
from neurotile.errors import ParameterError
from neurotile.machine.configuration import Configuration, require_configuration
from neurotile.sim.clipping import merged, warn_of
from neurotile.sim.device import Device
from neurotile.sim.lots import Lot, in_lots
from neurotile.sim.probes import Probes, Record, Timetable, check_memory
from neurotile.sim.simulator import Simulator
from neurotile.sim.stimulus import Inputs
from neurotile.sim.trace import Trace
from neurotile.sim.trace_file import Recorder


def simulate(
    config: Configuration,
    inputs: Inputs | None = None,
    duration: float = 0.1,
    sample: float = 1e-3,
    *,
    device: Device | None = None,
    seed: int = 0,
    record: Record = None,
    step: float | None = None,
    tolerance: float = 4e-3,
    solver: str = "auto",
    initial: Mapping[Any, ArrayLike] | None = None,
    threads: int | None = None,
    out: StrPath | None = None,
    progress: Progress = None,
) -> Trace:
    """Simulate a configuration, starting from 0 V.

    Parameters
    ----------
    config
        The result of `compile`, or of `Configuration.load`.
    inputs
        Volts for each input, by name: a constant vector, a function of time in seconds, or a pair
        `(times, values)` that is interpolated linearly and held outside its range.
    duration, sample
        Seconds. The trace has the times 0, `sample`, ... up to `duration`.
    device, seed
        The flaws of the simulated chips (none by default), and the number that names one set of
        them.
    record
        The populations to keep, or a map from each name to some of its indices. All by default.
    step, tolerance, solver, initial, threads
        As for `Simulator`: `step` is in seconds, and `tolerance` and `initial` are in volts.
    out
        A `.npy` file to which the trace streams instead of filling memory.
    progress
        Whether to draw a bar, or a function that is called with the share done, from 0 to 1. By
        default a terminal shows a bar.

    Returns
    -------
    Trace
        The times `t` in seconds, and volts `(samples, size)` for each population.
    """
    simulator = Simulator(
        config,
        device=device,
        seed=seed,
        step=step,
        tolerance=tolerance,
        solver=solver,
        initial=initial,
        threads=threads,
    )
    if out is None:
        trace = simulator.run(inputs, duration, sample, record=record, progress=progress)
    else:
        chunks = simulator.stream(inputs, duration, sample, record=record, progress=progress)
        trace = _stream_to(out, chunks)
    warn_of(config, trace.clipped)
    return trace


def _stream_to(path: StrPath, chunks: Iterable[Trace]) -> Trace:
    """Write the chunks of one run as they come. Return the whole, mapped from the file."""
    recorder, steps = Recorder(path), 0
    clipped: dict[str, Ints] = {}
    errors = []
    for chunk in chunks:
        recorder.append(chunk.t, {name: chunk[name] for name in chunk})
        steps, clipped = steps + chunk.steps, merged(clipped, chunk.clipped)
        errors += [] if chunk.error is None else [chunk.error]
    records = recorder.finish(chunk.elements)
    return Trace(
        records["t"],
        {name: records[name] for name in chunk},
        solver=chunk.solver,
        steps=steps,
        clipped=clipped,
        elements=chunk.elements,
        error=np.concatenate(errors) if errors else None,
    )


def simulate_batch(
    config: Configuration,
    inputs: Inputs | Sequence[Inputs] | None = None,
    duration: float = 0.1,
    sample: float = 1e-3,
    *,
    device: Device | None = None,
    seeds: int | Iterable[int] = 0,
    record: Record = None,
    step: float | None = None,
    tolerance: float = 4e-3,
    solver: str = "auto",
    initial: Mapping[Any, ArrayLike] | None = None,
    threads: int | None = None,
    progress: Progress = None,
) -> list[Trace]:
    """Simulate many stimuli, many sets of chips, or both in pairs, on all cores.

    Parameters
    ----------
    inputs
        Volts as for `simulate`: one stimulus for all runs, or a list with one for each.
    seeds
        One set of chips for all runs, or a list with one for each.
    threads
        How many runs go side by side.
    config, duration, sample, device, record, step, tolerance, solver, initial, progress
        As for `simulate`, in seconds and volts.

    Returns
    -------
    list of Trace
        What `simulate` would give for each run. Chips that share one stimulus also share their
        steps, so they agree with it only within the tolerance.
    """
    stimuli: list[Any] = (
        list(inputs) if np.iterable(inputs) and not isinstance(inputs, Mapping) else [inputs]
    )
    chips = list(seeds) if isinstance(seeds, Iterable) else [seeds]
    runs = len(chips) if len(stimuli) == 1 else len(stimuli)
    if len(chips) not in (1, runs):
        raise ParameterError(
            f"{len(stimuli)} stimuli do not pair up with {len(chips)} seeds; "
            "give as many of each, or one of either"
        )
    width = len(Probes(require_configuration(config).symbols.populations, record).neurons)
    samples = Timetable(0, duration, sample).samples
    check_memory(samples, width, runs)
    options: dict[str, Any] = {
        "device": device, "step": step, "tolerance": tolerance, "solver": solver, "initial": initial
    }  # fmt: skip
    mine = local()  # each thread keeps its simulator for as long as the chip stays the same

    def run(k: int) -> list[Trace]:
        seed = chips[k % len(chips)]
        if not hasattr(mine, "seed") or mine.seed != seed:
            mine.simulator = Simulator(config, seed=seed, threads=1, **options)
            mine.seed, mine.start = seed, mine.simulator.snapshot()
        else:
            mine.simulator.restore(mine.start)
        stimulus = stimuli[k % len(stimuli)]
        return [mine.simulator.run(stimulus, duration, sample, record=record, progress=False)]

    def run_lot(lot: Sequence[int]) -> list[Trace]:
        return Lot(config, lot, **options).run_each(stimuli[0], duration, sample, record)

    workers = None if threads is None else whole("threads", threads, 1, 256)
    each = partial(
        parallel_map, workers=workers, threads=True, label="simulating", progress=progress
    )
    if len(stimuli) == 1 and solver == "auto":
        groups = each(run_lot, in_lots(config, chips, samples * width))
    else:
        groups = each(run, range(runs))
    traces = [trace for group in groups for trace in group]
    warn_of(config, merged(*(trace.clipped for trace in traces)))
    return traces
