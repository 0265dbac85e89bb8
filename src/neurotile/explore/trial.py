"""One chip's run and its verdict. Everything here is pure, and can be sent to another process."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from neurotile._checks.scalars import finite
from neurotile._display.words import cause
from neurotile.compiler import compile
from neurotile.errors import (
    AccuracyWarning,
    ClippingWarning,
    CompileError,
    ConfigurationError,
    HostError,
    NeurotileWarning,
    ParameterError,
    SimulationError,
)
from neurotile.explore.axes import DesignPoint
from neurotile.machine import Calibration, Configuration, GainCode, Machine
from neurotile.network import Network
from neurotile.process.cost.bill import Bill
from neurotile.process.cost.estimate import Costing, Run
from neurotile.sim import Device, Trace
from neurotile.sim.device import Faults
from neurotile.sim.lots import Lot
from neurotile.sim.probes import Record

# A 9-bit mantissa in eight octaves: within 0.2% from 1/16 to 16, and within 0.0001 below.
_FINE = GainCode(tuple(2.0**k for k in range(9)), tuple(2.0**k for k in range(-12, -4)))
_GROWTHS = 4
_SHOWN: dict[Any, Any] = {}  # the warnings that this process has passed on


class Verdict(NamedTuple):
    """The verdict on one chip, its errors in volts, why it could not run, and its score."""

    passed: bool = False
    rms: float = np.nan
    peak: float = np.nan
    fault: str = ""
    score: float = np.nan


@dataclass(frozen=True, kw_only=True)
class Trial:
    """Some runs, each from rest, and what it takes to pass."""

    runs: Sequence[Run]
    listed: bool  # whether the user's functions take a list of traces
    sample: float
    record: Record
    max_rms: float
    max_peak: float
    passes: Callable[[Any], bool] | None
    score: Callable[[Any], float] | None
    min_score: float

    def run(
        self, config: Configuration, device: Device | None = None, seeds: Sequence[int] = (0,)
    ) -> list[list[Trace]]:
        """The traces of each chip. What its ADC clips shows in its errors."""
        lot, runs = Lot(config, seeds, device=device), list[list[Trace]]()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".* of the ADC's range", ClippingWarning)
            for inputs, duration in self.runs:
                if runs:
                    lot.rewind()
                runs.append(lot.run_each(inputs, duration, self.sample, self.record))
        return [list(traces) for traces in zip(*runs, strict=True)]

    def judge(self, traces: list[Trace], reference: Sequence[Trace]) -> Verdict:
        """Compare a chip's traces with those that were meant."""
        pairs = zip(traces, reference, strict=True)
        errors = np.hstack([(got[k] - meant[k]).ravel() for got, meant in pairs for k in meant])
        rms, peak = float(np.sqrt(np.mean(errors**2))), float(np.abs(errors).max())
        shown = traces if self.listed else traces[0]
        score = finite("what score returns", self.score(shown)) if self.score else np.nan
        verdict = self.passes(shown) if self.passes else True
        if not isinstance(verdict, bool | np.bool_):
            raise ParameterError(f"passes must return True or False, not {verdict!r:.60}")
        within = rms <= self.max_rms and peak <= self.max_peak and not score < self.min_score
        return Verdict(bool(verdict) and within, rms, peak, score=score)


class Batch(NamedTuple):
    """Chips of some designs, each given the same trial."""

    trial: Trial
    reference: Sequence[Trace]
    designs: Sequence[tuple[DesignPoint, Configuration]]
    recompiled: Network | None  # for each chip, after calibrating it

    def test(self, lot: tuple[int, Sequence[int]]) -> tuple[list[Verdict], str]:
        """Try the chips of a design number and some seeds. Also return any doubt of the solver."""
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", AccuracyWarning)
            verdicts = self._verdicts(*lot)
        doubts = [str(each.message) for each in caught if each.category is AccuracyWarning]
        for each in caught:
            if each.category is not AccuracyWarning:
                warnings.warn_explicit(
                    each.message, each.category, each.filename, each.lineno, registry=_SHOWN
                )
        return verdicts, doubts[0] if doubts else ""

    def _verdicts(self, number: int, seeds: Sequence[int]) -> list[Verdict]:
        """A chip that cannot run fails."""
        design, config = self.designs[number]
        try:
            if self.recompiled is not None:
                (seed,) = seeds
                config = build(self.recompiled, design, _calibration(design, seed))
            traces = self.trial.run(config, design.device, seeds)
        except (CompileError, ConfigurationError, HostError, SimulationError) as error:
            if len(seeds) == 1:
                return [Verdict(fault=cause(error))]
            return [verdict for seed in seeds for verdict in self._verdicts(number, [seed])]
        return [self.trial.judge(each, self.reference) for each in traces]

    def bill(self, chip: tuple[int, int]) -> Bill | None:
        """What the mean run costs on the chips of a design number and a seed, but for faults."""
        (design, config), seed, trial = self.designs[chip[0]], chip[1], self.trial
        if (cells := design.cells) is None:
            return None
        design = design._replace(device=design.device.without(Faults))
        with warnings.catch_warnings(action="ignore", category=NeurotileWarning):
            if self.recompiled is not None:
                with suppress(CompileError, HostError):  # that shows in the yield
                    config = build(self.recompiled, design, _calibration(design, seed))
            return Costing(
                config=config, cells=cells, device=design.device, seed=seed,
                sample=trial.sample, record=trial.record,
            ).bill(trial.runs)  # fmt: skip


def _calibration(design: DesignPoint, seed: int) -> Calibration:
    from neurotile.host import connect
    from neurotile.learn import calibrate

    with connect(design.machine, device=design.device, seed=seed) as driver:
        return calibrate(driver, progress=False)


def build(
    network: Network, design: DesignPoint, calibration: Calibration | None = None
) -> Configuration:
    """Compile without warnings: what rounding loses shows in the errors."""
    with warnings.catch_warnings(action="ignore", category=NeurotileWarning):
        config = compile(network, design.machine, combine=design.combine, calibration=calibration)
    return Configuration(config.machine, config.bits, config.symbols)


def try_build(network: Network, design: DesignPoint) -> Configuration | str:
    """The configuration, or the reason that there is none."""
    try:
        return build(network, design)
    except CompileError as error:
        return cause(error)


def unrounded(network: Network, like: Machine) -> Configuration:
    """The network as it was written: on a machine whose codes are too fine to matter."""
    machine = replace(
        like,
        neuron=replace(like.neuron, floor_bits=12, floor_step=like.neuron.floors[-1] / 4095),
        synapse=replace(like.synapse, gains=_FINE),
        switch=replace(like.switch, tau_bits=12),
    )
    # Weights that the real codes round to zero now need synapses, and so perhaps more room.
    for _ in range(_GROWTHS):
        if not isinstance(config := try_build(network, DesignPoint(Device(), machine, 1)), str):
            return config
        switch = machine.switch
        tracks = min(2 * switch.tracks, 1024)
        machine = replace(
            machine,
            rows=2 * machine.rows,
            line_modules=min(machine.line_modules + 1, 32),
            switch=replace(switch, tracks=tracks, filters=min(2 * switch.filters + 1, tracks)),
        )
    return build(network, DesignPoint(Device(), machine, 1))
