"""Monte Carlo over chips: yield, sweeps of the design space, and the cost of each effect.

Every design meets the same seeds, so that a difference between two is not luck of the draw.
"""

import itertools
import math
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from neurotile._checks.scalars import finite, instance, positive, whole
from neurotile._display.progress import Progress
from neurotile._runtime.parallel import parallel_map
from neurotile.compiler import compile
from neurotile.errors import AccuracyWarning, ParameterError
from neurotile.explore.axes import DesignPoint, check_axis, is_physics, vary
from neurotile.explore.results import Ranking, Sweep, Yield, points_of
from neurotile.explore.trial import Batch, Trial, Verdict, try_build, unrounded
from neurotile.machine import Configuration, Machine
from neurotile.network import Network
from neurotile.process.cells import Cells
from neurotile.process.cost.bill import Bill
from neurotile.process.cost.estimate import Run, device_of, require_cells
from neurotile.sim import Device, Trace
from neurotile.sim.device.device import as_device
from neurotile.sim.lots import in_lots
from neurotile.sim.probes import Record
from neurotile.sim.stimulus import Inputs

T = TypeVar("T")

_MAX_RUNS = 10_000_000


class Study:
    """A Monte Carlo study: the same run on many sets of chips.

    Give at least one of `max_rms`, `max_peak`, `passes` and `min_score`. A set of chips passes if
    it meets all that are given.

    Parameters
    ----------
    source
        A network, or a configuration. Only a network can be compiled for other designs.
    inputs
        Volts for each input, as for `simulate`, or a list of such stimuli. Each starts from rest.
    duration, sample
        The length of the run and the time between samples, in seconds. A list of stimuli may have
        a list of durations.
    max_rms, max_peak
        The largest RMS error and the largest single error that pass, in volts from `reference`.
    passes
        A function of the trace, or of the list of traces, that returns whether the chips pass.
    score, min_score
        A function of the same that returns a number in any unit, and the lowest that passes.
    record
        The populations that are judged, or a map from each to some indices. All by default.
    cells
        With these, each design's area and energy are worked out too.
    device
        The statistics of the chips: by default those of `cells`, or else `Device.typical()`.
    machine, combine
        As for `compile`.
    calibrated
        Whether to calibrate each set of chips, and compile the network again for it.
    chips, seed
        The number of sets of chips, and the seed of the first. The others follow it in order.
    workers, client
        The number of local processes, or a Dask client. The results do not depend on them.
    progress
        Whether to draw a progress bar, or a function of the share of the work done.
    """

    def __init__(
        self,
        source: Network | Configuration,
        inputs: Inputs | Sequence[Inputs] | None = None,
        duration: float | Sequence[float] = 0.1,
        sample: float = 1e-3,
        *,
        max_rms: float | None = None,
        max_peak: float | None = None,
        passes: Callable[[Any], bool] | None = None,
        score: Callable[[Any], float] | None = None,
        min_score: float | None = None,
        record: Record = None,
        cells: Cells | None = None,
        device: Device | None = None,
        machine: Machine | None = None,
        combine: int = 1,
        calibrated: bool = False,
        chips: int = 100,
        seed: int = 0,
        workers: int | None = None,
        client: Any = None,
        progress: Progress = None,
    ) -> None:
        instance("source", source, Network | Configuration)
        if max_rms is None and max_peak is None and passes is None and min_score is None:
            raise ParameterError(
                "say which chips pass: give max_rms, max_peak or passes, or score and min_score"
            )
        for name, function in (("passes", passes), ("score", score)):
            if not (function is None or callable(function)):
                raise ParameterError(f"{name} must be a function of a Trace, not {function!r:.60}")
        if min_score is not None and score is None:
            raise ParameterError("min_score needs a score; give a function of a Trace as score")
        self._source, self._calibrated = source, calibrated
        self._machine = None if machine is None else instance("machine", machine, Machine)
        self._combine = whole("combine", combine, 1)
        if machine is not None or combine > 1 or calibrated:
            self._network("choosing machine, combine or calibrated")
        self._cells = None if cells is None else require_cells(cells)
        if self._cells:
            self._device = device_of(self._cells, device)
        else:
            self._device = Device.typical() if device is None else as_device(device)
        self._trial = Trial(
            runs=_runs(inputs, duration),
            listed=isinstance(inputs, list | tuple),
            sample=sample,
            record=record,
            max_rms=math.inf if max_rms is None else positive("max_rms (V)", max_rms),
            max_peak=math.inf if max_peak is None else positive("max_peak (V)", max_peak),
            passes=passes,
            score=score,
            min_score=-math.inf if min_score is None else finite("min_score", min_score),
        )
        first = whole("seed", seed, 0, 1 << 62)
        self._seeds = range(first, first + whole("chips", chips, 1, _MAX_RUNS))
        self._where = {"workers": workers, "client": client}
        self._progress = progress

    @property
    def reference(self) -> Any:
        """The intended response: the network without rounding, or a configuration on ideal chips.

        It is a `Trace`, or a list of them for a list of stimuli.
        """
        return self._reference if self._trial.listed else self._reference[0]

    @cached_property
    def _reference(self) -> list[Trace]:
        source = self._source
        if isinstance(source, Network):
            source = unrounded(source, self._design.machine)
        (traces,) = self._trial.run(source)
        if not any(volts.size for volts in traces[0].values()):
            raise ParameterError("nothing is recorded, so no chip can be judged; leave out record")
        return traces

    def estimate_yield(self) -> Yield:
        """Run every set of chips, and count those that pass."""
        return self._run([self._design])[0]

    def sweep(self, axes: Mapping[str, Iterable[Any]]) -> Sweep:
        """The yield at every combination of values. A design that does not fit has a yield of 0.

        Parameters
        ----------
        axes
            The values of each axis, such as `{"mismatch": [0.02, 0.1], "adc.bits": [8, 12]}`. An
            axis is a figure of the device or of the machine, or one of `mismatch`, `gain_code`,
            `gain_bits`, `combine`, `mirror_area` (m²) and `unit_current` (A).
        """
        if not isinstance(axes, Mapping) or not axes:
            raise ParameterError(f"axes must be like {{'mismatch': [0.02, 0.1]}}, not {axes!r:.60}")
        lists = {}
        for axis, values in axes.items():
            check_axis(axis)
            lists[axis] = (
                tuple(values) if np.iterable(values) and not isinstance(values, str) else ()
            )
            if not lists[axis]:
                raise ParameterError(f"axis {axis!r} needs a list of values, not {values!r}")
            if not is_physics(axis):
                self._network(f"the axis {axis!r}")
        whole("chips × points", math.prod(map(len, [self._seeds, *lists.values()])), 1, _MAX_RUNS)
        designs = [vary(self._design, point) for point in points_of(lists)]
        return Sweep(axes=lists, yields=tuple(self._run(designs)))

    def rank_effects(self) -> Ranking:
        """Rank the device's effects by their loss of yield: each is run alone, and left out."""
        device = self._device
        devices = [device, Device()]
        for effect in device.effects:
            devices += [Device(effect), device.without(type(effect))]
        designs = [self._design._replace(device=each, cells=None) for each in devices]
        every, ideal, *rest = self._run(designs)
        names = [effect.name() for effect in device.effects]
        alone, without = (dict(zip(names, rest[k::2], strict=True)) for k in (0, 1))
        return Ranking(whole=every, ideal=ideal, alone=alone, without=without)

    def _network(self, purpose: str) -> Network:
        if not isinstance(self._source, Network):
            raise ParameterError(f"{purpose} means compiling again; give the network, not its bits")
        return self._source

    @cached_property
    def _config(self) -> Configuration:
        """The source on its own machine. Here the compiler's errors and warnings get out."""
        if isinstance(self._source, Configuration):
            return self._source
        config = compile(self._source, self._machine, combine=self._combine)
        return Configuration(config.machine, config.bits, config.symbols)

    @cached_property
    def _design(self) -> DesignPoint:
        return DesignPoint(self._device, self._config.machine, self._combine, self._cells)

    def _compile(self, designs: Sequence[DesignPoint]) -> list[Configuration | str]:
        """The bits for each design, or why there are none. Its physics plays no part."""
        keys = [design._replace(device=self._device, cells=self._cells) for design in designs]
        built: dict[DesignPoint, Configuration | str] = {self._design: self._config}
        if others := [key for key in dict.fromkeys(keys) if key not in built]:
            build = partial(try_build, self._network("another machine"))
            built.update(zip(others, self._map_unreported(build, others, "compiling"), strict=True))
        return [built[key] for key in keys]

    def _map_unreported(
        self, function: Callable[[Any], T], items: Sequence[Any], label: str
    ) -> list[T]:
        """Work in parallel, without reporting to a user's own progress function."""
        quiet = False if callable(self._progress) else self._progress
        return parallel_map(function, items, label=label, progress=quiet, **self._where)

    def _run(self, designs: Sequence[DesignPoint]) -> list[Yield]:
        reference, distinct = self._reference, list(dict.fromkeys(designs))
        built = dict(zip(distinct, self._compile(distinct), strict=True))
        fitting = [(design, bits) for design, bits in built.items() if not isinstance(bits, str)]
        network = self._network("calibrated") if self._calibrated else None
        batch = Batch(self._trial, reference, fitting, network)
        values = sum(volts.size for trace in reference for volts in trace.values())
        lots = [
            (number, seeds)
            for number, (_, bits) in enumerate(fitting)
            for seeds in (
                [[k] for k in self._seeds]
                if self._calibrated
                else in_lots(bits, self._seeds, values)
            )
        ]
        tested = parallel_map(
            batch.test, lots, label="chips", progress=self._progress, **self._where
        )
        if doubts := [doubt for _, doubt in tested if doubt]:
            warnings.warn(f"on some chips, {doubts[0]}", AccuracyWarning, stacklevel=3)
        outcomes = (verdict for verdicts, _ in tested for verdict in verdicts)
        costed = [(k, self._seeds[0]) for k, (design, _) in enumerate(fitting) if design.cells]
        bills = iter(self._map_unreported(batch.bill, costed, "costing") if costed else [])
        results, count = {}, len(self._seeds)
        for design, bits in built.items():
            if isinstance(bits, str):
                results[design] = self._tally([Verdict()] * count, problem=bits)
            else:
                results[design] = self._tally(itertools.islice(outcomes, count), next(bills, None))
        return [results[design] for design in designs]

    def _tally(
        self, outcomes: Iterable[Verdict], bill: Bill | None = None, problem: str = ""
    ) -> Yield:
        passed, rms, peak, faults, scores = zip(*outcomes, strict=True)
        return Yield(
            seeds=np.array(self._seeds),
            passed=np.array(passed),
            rms=np.array(rms),
            peak=np.array(peak),
            faults={seed: fault for seed, fault in zip(self._seeds, faults, strict=True) if fault},
            problem=problem,
            scores=np.array(scores) if self._trial.score else None,
            bill=bill,
        )


def _runs(inputs: Any, duration: Any) -> list[Run]:
    """Each stimulus with its duration."""
    stimuli = list(inputs) if isinstance(inputs, list | tuple) else [inputs]
    if not stimuli:
        raise ParameterError("inputs is an empty list; give at least one stimulus")
    several = np.iterable(duration) and not isinstance(duration, str)
    durations = list(duration) if several else [duration] * len(stimuli)
    if len(durations) != len(stimuli):
        raise ParameterError(
            f"there are {len(durations):,} durations for {len(stimuli):,} stimuli; "
            "give one for each, or one number for all"
        )
    return list(zip(stimuli, durations, strict=True))
