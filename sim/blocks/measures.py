"""Measuring runs: crossings, frequency, phase lag, and sweeps of a parameter."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from neurotile._checks.arrays import Floats, floats
from neurotile._checks.names import Name
from neurotile._checks.scalars import finite
from neurotile._display.progress import Progress, reporting
from neurotile.errors import ParameterError
from neurotile.sim.blocks.block import Block, require_block
from neurotile.sim.blocks.field import setter
from neurotile.sim.trace import Trace

_FLAT = 1e-4  # of a signal's magnitude: a smaller swing is a solver's noise, not an oscillation


def rises(t: ArrayLike, y: ArrayLike, *, after: float = 0.0, level: float | None = None) -> Floats:
    """The times, in seconds, at which a signal rises through a level.

    Parameters
    ----------
    t
        The times of the samples, in seconds.
    y
        One value for each time, in any unit.
    after
        Seconds. Earlier samples are left out.
    level
        In the unit of the signal. By default it is the middle of the signal's swing.
    """
    times, values = floats("the times", t), floats("the signal", y)
    if times.ndim != 1 or values.shape != times.shape:
        raise ParameterError(
            f"the signal has shape {values.shape} and the times {times.shape}; "
            "give one column, such as trace['v'][:, 0], and trace.t"
        )
    if (late := times >= finite("after (s)", after)).sum() < 2:
        raise ParameterError(f"fewer than two samples lie after {after:g} s; run for longer")
    times, values = times[late], values[late]
    if level is None:
        if np.ptp(values) <= _FLAT * np.abs(values).max():
            return np.empty(0)
        level = (values.min() + values.max()) / 2
    k = np.flatnonzero((values[:-1] <= finite("level", level)) & (values[1:] > level))
    share = (level - values[k]) / (values[k + 1] - values[k])
    return np.asarray(times[k] + share * (times[k + 1] - times[k]))


def frequency(
    t: ArrayLike, y: ArrayLike, *, after: float = 0.0, level: float | None = None
) -> float:
    """The mean rate of `rises`, in hertz, or 0 if there are fewer than two.

    Parameters
    ----------
    t, y, after, level
        As for `rises`, with times in seconds.
    """
    times = rises(t, y, after=after, level=level)
    return float((len(times) - 1) / np.ptp(times)) if len(times) > 1 else 0.0


def phase_lag(
    t: ArrayLike,
    lead: ArrayLike,
    follow: ArrayLike,
    *,
    after: float = 0.0,
    level: float | None = None,
) -> float:
    """The mean time from a rise of one signal to the nearest rise of another: -0.5 to 0.5 cycles.

    Parameters
    ----------
    lead, follow
        The two signals, in any unit. The lag is positive when `follow` rises later.
    t, after, level
        As for `rises`, with times in seconds.
    """
    first, second = (rises(t, y, after=after, level=level) for y in (lead, follow))
    if min(len(first), len(second)) < 2:
        raise ParameterError(
            f"the signals rise {len(first)} and {len(second)} times, so they have no phase; "
            "run for longer, or check that both oscillate"
        )
    nearest = second[np.searchsorted((second[1:] + second[:-1]) / 2, first)]
    # A circular mean, since lags near half a cycle come with either sign.
    turns = np.exp(2j * np.pi * (nearest - first) / np.diff(first).mean())
    return float(np.angle(turns.sum()) / (2 * np.pi))


def sweep(
    block: Block,
    name: Name,
    values: Iterable[Any],
    measure: Callable[[Trace], ArrayLike],
    /,
    *,
    duration: float,
    sample: float = 1e-3,
    initial: Mapping[Any, ArrayLike] | None = None,
    carry: bool = False,
    progress: Progress = None,
    **inputs: Any,
) -> Floats:
    """Run a block once for each of some values, and return an array of what was measured.

    Parameters
    ----------
    block
        What to run.
    name
        The parameter or the input that changes.
    values
        Its values, in its own unit.
    measure
        A function from the trace of a run to a number or an array, in any unit.
    duration, sample, initial, **inputs
        As for `Block.simulate`, with times in seconds.
    carry
        Whether each run starts in the state where the last one ended, which shows hysteresis.
    progress
        Whether to draw a bar, or a function that is called with the share done, from 0 to 1. By
        default a terminal shows a bar.
    """
    case, results = setter(require_block(block), name, inputs), []
    if not np.iterable(values) or not callable(measure):
        raise ParameterError(
            f"sweep needs a list of values and then a function of a trace, not {values!r:.40} "
            f"and {measure!r:.40}"
        )
    values = list(values)
    with reporting("sweeping", progress) as report:
        for value in values:
            chip, given = case(value)
            trace = chip.simulate(duration=duration, sample=sample, initial=initial, **given)
            results.append(measure(trace))
            if carry:
                states = chip.ports().states.items()
                initial = {k: np.clip(trace[k][-1], port.low, port.high) for k, port in states}
            report(len(results) / len(values))
    return np.array(results, dtype=np.float64)
