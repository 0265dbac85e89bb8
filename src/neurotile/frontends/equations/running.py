"""Runs a design's bits on simulated chips or through a driver, in the equations' own units."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from neurotile._checks.arrays import Floats, floats
from neurotile.errors import AccuracyWarning, ClippingWarning, ParameterError
from neurotile.frontends.equations.design import Design
from neurotile.frontends.equations.lowering import Form
from neurotile.frontends.equations.parser import TIME
from neurotile.frontends.equations.system import System, members
from neurotile.host.driver import Driver
from neurotile.machine import Configuration
from neurotile.sim import Device, Simulator
from neurotile.sim.stimulus import Inputs, Waveform, as_signal, match_inputs

_GRID = 10  # time constants of a neuron, between the calls of an input's function
_MOST_CALLS = 200_000
_JUDGED = (200, 4000), (80, 240)  # samples of a probe: simulated, and through a slower driver
_HASTE = 1e-3  # by which a run is slowed, to see what that would change
_QUIETEST = 0.25  # of its whole range: the least by which an output's error is divided


@dataclass(frozen=True)
class Chips:
    """Where to run: behind a driver, or else on the simulated chips of a device and a seed."""

    driver: Driver | None = None
    device: Device | None = None
    seed: int = 0


class Readings(NamedTuple):
    """The volts of the signals that are outputs or are watched, at each sample."""

    volts: dict[int, Floats]
    drift: Floats  # the simulator's estimate of its own error, V

    def of(self, form: Form) -> Floats:
        """One quantity, in its own units."""
        ((signal, weight),) = form.weights.items()
        return weight * self.volts[signal] + form.constant


class Verdict(NamedTuple):
    """How some runs differ from SciPy's."""

    errors: dict[str, float]  # each output's worst RMS error, as a share of its range
    haste: float  # the share by which the machine's time seems to run fast


def to_volts(form: Form, values: Any) -> Floats:
    """The volts of the one signal that holds a quantity."""
    (weight,) = form.weights.values()
    return np.asarray((values - form.constant) / weight)


def input_grid(design: Design, duration: float, sample: float) -> Floats:
    """The times at which functions are called. They include those of the samples."""
    step = max(_GRID * design.patch.machine.neuron.tau * design.speed, duration / _MOST_CALLS)
    step = sample / np.ceil(sample / min(step, duration / 1000))
    return np.asarray(np.arange(np.ceil(duration / step) + 1) * step)


def waveforms(system: System, inputs: Inputs | None, grid: Floats) -> dict[str, Waveform]:
    """Each input port as samples `[time, element]` in its own units. Functions use the `grid`."""
    ports, found = members(system.inputs), {}
    for port, given in match_inputs(dict.fromkeys(ports, 1), inputs).items():
        signal = as_signal(f"input {port!r}", given, partial(_checked, len(ports[port])))
        found[port] = signal if isinstance(signal, Waveform) else Waveform(grid, signal.at(grid))
    return found


def stimulus(design: Design, waves: Mapping[str, Waveform], grid: Floats) -> dict[str, Waveform]:
    """Seconds and volts for every input of the configuration, with the functions of time."""
    found = {}
    for port, names in members(design.inputs).items():
        times, values = waves[port]
        volts = [to_volts(design.inputs[k], each) for k, each in zip(names, values.T, strict=True)]
        found[port] = Waveform(times / design.speed, np.column_stack(volts))
    if design.forcing:
        with np.errstate(all="ignore"):
            volts = [to_volts(form, each({TIME: grid})) for each, form in design.forcing]
        found[TIME] = Waveform(grid / design.speed, np.nan_to_num(np.column_stack(volts)))
    return found


def play(
    design: Design,
    config: Configuration,
    volts: Mapping[str, Waveform],
    samples: int,
    sample: float,
    chips: Chips,
) -> Readings:
    """Run from a discharge, and read every `sample` of the equations' time.

    For some microseconds the neurons are still rising from 0 V. Readings before then are carried
    back from two later ones.
    """
    patch, step = design.patch, sample / design.speed
    signals = {each.signal for each in design.watches}
    names = list(dict.fromkeys(patch.names[k] for k in sorted(signals)))
    inputs: Any = {name: (times, each.clip(0, patch.top)) for name, (times, each) in volts.items()}

    def record(count: int, step: float) -> tuple[Floats, Floats]:
        duration = (count - 1 + 1e-6) * step
        if driver := chips.driver:
            driver.discharge()
            driver.stimulate(inputs)
            pieces = [driver.record(duration, step, record=names)]
        else:
            simulator.restore(start)
            pieces = list(simulator.stream(inputs, duration, step, record=names))
        table = np.vstack([np.hstack([piece[name] for name in names]) for piece in pieces])
        drift = [0 * each.t if each.error is None else each.error for each in pieces]
        return table[:count], np.concatenate(drift)[:count]

    if chips.driver:
        chips.driver.configure(config)
    else:
        simulator = Simulator(config, device=chips.device, seed=chips.seed)
        start = simulator.snapshot()
    lead = design.lead
    with warnings.catch_warnings(action="ignore", category=AccuracyWarning):
        warnings.simplefilter("ignore", ClippingWarning)  # the watches say more
        (_, first, second), _ = record(3, lead)
        table, drift = record(samples, step)
    early = np.arange(min(np.ceil(lead / step), samples))[:, None] * step / lead
    table[: len(early)] = first + (early - 1) * (second - first)
    order = [k for name in names for k, each in enumerate(patch.names) if each == name]
    return Readings(dict(zip(order, table.T, strict=True)), drift)


def judge(design: Design, config: Configuration, chips: Chips) -> Verdict:
    """Repeat the survey's probes on the machine, and compare them with SciPy's runs."""
    survey = design.survey
    crossings = 2 * survey.fastest.rate * max(probe.horizon for probe in survey.probes)
    samples = int(np.clip(crossings, *_JUDGED[chips.driver is not None]))
    times = [np.linspace(0, probe.horizon, samples + 1) for probe in survey.probes]
    truths = [probe.run.outputs(t) for probe, t in zip(survey.probes, times, strict=True)]
    whole = np.array([design.extent(form) for form in design.outputs.values()])
    gaps, leads = [], []  # each run's errors, and those that a haste of 1 would give
    for probe, t, truth in zip(survey.probes, times, truths, strict=True):
        density = np.clip(
            np.ceil(20 * survey.fastest.rate * t[1]), 2400 // samples + 1, 60_000 // samples
        )
        grid = np.linspace(0, probe.horizon, samples * int(density) + 1)
        driven = dict(zip(design.inputs, probe.run.drive(grid), strict=True))
        waves = {
            port: Waveform(grid, np.column_stack([driven[name] for name in names]))
            for port, names in members(design.inputs).items()
        }
        readings = play(design, config, stimulus(design, waves, grid), len(t), t[1], chips)
        found = np.array([readings.of(form) for form in design.outputs.values()])
        spans = np.maximum(np.ptp(truth, axis=1), _QUIETEST * whole)
        gaps.append((found - truth) / spans[:, None])
        leads.append((truth - probe.run.outputs(t * (1 - _HASTE))) / _HASTE / spans[:, None])
    worst = np.sqrt(np.mean(np.square(gaps), axis=2)).max(axis=0)
    haste = np.vdot(gaps, leads) / (np.vdot(leads, leads) or 1)
    return Verdict(dict(zip(design.outputs, worst.tolist(), strict=True)), float(haste))


def _checked(size: int, what: str, values: object, rows: int | None) -> Floats:
    """The `Check` of an input in its own units."""
    found = floats(what, values)
    if rows is None and found.shape in ((), (size,)):
        return np.broadcast_to(found, size)
    if rows is not None and found.shape in ((rows, size), (rows,)) and found.size == rows * size:
        return found.reshape(rows, size)
    wanted = "one number" if size == 1 else f"{size} numbers"
    each = "" if rows is None else f" for each of its {rows} times"
    raise ParameterError(f"{what} has values of shape {found.shape}; give {wanted}{each}")
