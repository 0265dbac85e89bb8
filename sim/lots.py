"""Many sets of chips in one run, side by side. They share their routes, inputs and steps."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from neurotile.machine import Configuration
from neurotile.sim.circuit import Circuit, side_by_side
from neurotile.sim.clipping import by_population
from neurotile.sim.extract import extract
from neurotile.sim.parts import realise
from neurotile.sim.probes import Record
from neurotile.sim.routes import routes_of
from neurotile.sim.simulator import Simulator
from neurotile.sim.stimulus import Inputs
from neurotile.sim.trace import Trace

_NEURONS = 4096  # in a lot, so that its weights stay in the cache
_VALUES = 1 << 24  # in its traces


def in_lots(config: Configuration, seeds: Sequence[int], values: int) -> list[Sequence[int]]:
    """Divide chips whose traces have `values` each. No result depends on where a lot then runs."""
    size = max(min(_NEURONS // config.machine.neurons, _VALUES // max(values, 1), 64), 1)
    return [seeds[first : first + size] for first in range(0, len(seeds), size)]


class Lot(Simulator):
    """A simulator of the chips of several seeds, on one thread. `options` are `Simulator`'s."""

    def __init__(self, config: Configuration, seeds: Sequence[int], **options: Any) -> None:
        self._seeds = seeds
        super().__init__(config, threads=1, **options)
        self._rest = self._engine.save()

    def rewind(self) -> None:
        """Return to rest, at time 0."""
        self._engine.load(self._rest)

    def _noise_seeds(self) -> Sequence[int]:
        return self._seeds

    def _extract(self, config: Configuration) -> Circuit:
        first = realise(config, self._device, self._seeds[0])
        others = [realise(config, self._device, seed, first) for seed in self._seeds[1:]]
        routes = routes_of(first)
        return side_by_side([extract(parts, routes) for parts in (first, *others)])

    def run_each(
        self, inputs: Inputs | None, duration: float, sample: float, record: Record
    ) -> list[Trace]:
        """As `run`, for each seed. All have the lot's `steps`, and the `error` of its worst."""
        stimulus, probes, times = self._plan(inputs, duration, sample, record)
        count, engine = len(self._seeds), self._engine
        neurons = probes.neurons + self._config.machine.neurons * np.arange(count)[:, None]
        run = self._whole(stimulus, neurons.ravel(), times, False)
        t, clipping = times.times(0, times.samples), np.split(engine.take_clipped(), count)
        return [
            Trace(
                t,
                probes.split(table),
                solver=engine.name,
                steps=engine.steps,
                clipped=by_population(self._config, clipped),
                elements=probes.elements,
                error=run.error,
            )
            for table, clipped in zip(np.hsplit(run.table, count), clipping, strict=True)
        ]
