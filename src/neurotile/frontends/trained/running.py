"""Runs rows through an unrolled model: at rest on simulated chips, or through a driver."""

import warnings
from collections.abc import Callable

import numpy as np

from neurotile._checks.arrays import Floats, Mask
from neurotile._display.progress import Report
from neurotile.errors import ClippingWarning
from neurotile.frontends.trained.layout import Layout
from neurotile.frontends.trained.passes.bench import WAIT
from neurotile.host import Driver
from neurotile.library.layers.wiring import INPUT, OUTPUT
from neurotile.machine import Configuration
from neurotile.sim import Device, settle

_READINGS = 1 << 24  # voltages held at a time
_GRAZE = 1e-6  # volts from a limit at which a neuron counts as there
_FILTERING = 12  # time constants of a filter

Read = Callable[[Floats], dict[str, Floats]]
"""The volts of every population, for rows of volts."""


def at_rest(config: Configuration, device: Device | None, seed: int) -> Read:
    """The exact steady state."""
    return lambda volts: settle(config, {INPUT: volts}, device=device, seed=seed)


def through(driver: Driver, config: Configuration, layout: Layout) -> Read:
    """ADC readings, after time enough for the longest chain of every layer."""
    driver.configure(config)
    layers, tau = layout.layers.values(), config.machine.neuron.tau
    stages = sum(max(len(each.chains.stages) for each in groups) for groups in layers)
    filters = sum(max(each.tau for each in groups) for groups in layers)
    wait = (WAIT + 3 * stages) * max(tau, driver.tick) + _FILTERING * filters
    return lambda volts: driver.measure({INPUT: volts}, wait)


def run(layout: Layout, rows: Floats, read: Read, report: Report) -> tuple[Floats, Mask]:
    """Rows of the last layer in the model's own units, and in which of them a signal clips."""
    wanted, rectifier = layout.inputs.to_volts(rows), layout.builder.rectifier
    dac = layout.builder.machine.dac
    clipped = (np.abs(wanted.clip(0, rectifier.input_limit) - wanted) > dac.step).any(axis=1)
    out = np.empty((len(rows), layout.network[OUTPUT].size))
    block, on_offset = max(_READINGS // layout.neurons, 1), layout.on_offset
    for first in range(0, len(rows), block):
        some = slice(first, first + block)
        # Its warning would not say in how many rows.
        with warnings.catch_warnings(action="ignore", category=ClippingWarning):
            state = read(wanted[some].clip(0, dac.full_scale))
        for name, values in state.items():
            clipped[some] |= values.max(axis=1) >= rectifier.output_limit - _GRAZE
            if name in on_offset:
                clipped[some] |= values.min(axis=1) <= rectifier.output(np.zeros(1)) + _GRAZE
        out[some] = state[OUTPUT]
        report(min((first + block) / len(rows), 1))
    return layout.outputs.from_volts(out), clipped
