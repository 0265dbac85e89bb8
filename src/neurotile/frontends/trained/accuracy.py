"""How far the outputs of a layout are from the model's own, over all the samples."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from neurotile._checks.arrays import Floats, Ints
from neurotile.frontends.trained.graph import Graph

WORST = 10
"""How many times the RMS tolerance a single row may be off."""


class Accuracy(NamedTuple):
    """On ideal chips. Errors are shares of each output's range."""

    rms: float
    worst: float
    changed: float | None  # the share of rows whose class differs
    clipped: Ints  # the rows in which a neuron reaches a limit
    severity: Floats  # for each row: its worst error, plus the volts by which it clips


class Ranges(NamedTuple):
    """Of each output."""

    whole: Floats
    central: Floats  # without the rarest 5% of its values

    @classmethod
    def of(cls, outputs: Floats, fair: int) -> "Ranges":
        """For `[output, example]`, whose first `fair` examples are typical."""
        central = np.ptp(np.quantile(outputs[:, :fair], [0.025, 0.975], axis=1), axis=0)
        return cls(np.ptp(outputs, axis=1), central)

    def rms(self, errors: Floats) -> float:
        """The largest of RMS `errors`. A few extreme outputs must not excuse one on the rest."""
        trimmed = np.clip(1.5 * self.central, self.whole / 10, self.whole)
        return float((errors / _floored(trimmed)).max())

    def worst(self, errors: Floats) -> Floats:
        """The largest of `errors[output, example]`, for each example."""
        return np.asarray((np.abs(errors) / _floored(self.whole)[:, None]).max(axis=0))


def _floored(ranges: Floats) -> Floats:
    return np.maximum(ranges, ranges.max() / 100) if ranges.any() else ranges + np.inf


def measure(
    graph: Graph,
    samples: Floats,
    ranges: Ranges,
    run: Callable[[Floats], tuple[Floats, Floats]],
    step: int,
) -> Accuracy:
    """Compare `graph` with `run`, which gives outputs `[output, example]` and each row's excess.

    It takes `step` rows at a time.
    """
    outputs, changed = len(ranges.whole), 0
    low, high, squares, largest = np.repeat([[np.inf], [-np.inf], [0], [0]], outputs, axis=1)
    excess, severity = np.zeros((2, len(samples)))
    for block in (slice(first, first + step) for first in range(0, len(samples), step)):
        exact = graph.evaluate(samples[block].T)
        got, excess[block] = run(samples[block])
        low, high = np.minimum(low, exact.min(axis=1)), np.maximum(high, exact.max(axis=1))
        squares += np.square(got - exact).sum(axis=1)
        largest = np.maximum(largest, np.abs(got - exact).max(axis=1))
        severity[block] = ranges.worst(got - exact) + excess[block]
        if graph.has_classes:
            differ = graph.classify(got.T) != graph.classify(exact.T)
            changed += int(differ.reshape(len(differ), -1).any(axis=1).sum())
    ranges = ranges._replace(whole=np.maximum(high - low, ranges.whole))
    return Accuracy(
        rms=ranges.rms(np.sqrt(squares / len(samples))),
        worst=float(ranges.worst(largest[:, None])[0]),
        changed=changed / len(samples) if graph.has_classes else None,
        clipped=np.flatnonzero(excess),
        severity=severity,
    )
