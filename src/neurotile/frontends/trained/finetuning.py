"""Finetuning: train the real weights where they stand, then fit the result afresh."""

import numpy as np
from numpy.typing import ArrayLike

from neurotile._checks.arrays import Floats
from neurotile._display.progress import Report
from neurotile.errors import ParameterError
from neurotile.frontends.trained.accuracy import Ranges
from neurotile.frontends.trained.fitted import Fitted, fit
from neurotile.frontends.trained.flawed import Chance
from neurotile.frontends.trained.goals import goal_for
from neurotile.frontends.trained.layout import Layout
from neurotile.frontends.trained.tuning import InPasses, Unrolled, descend
from neurotile.host import Driver
from neurotile.machine import Calibration, Machine
from neurotile.sim import Device
from neurotile.sim.device import Mismatch

NAME = "the finetuned model"
_VALUES = 1 << 23  # of all the layers, for the rows that the result is fitted to
_THROUGH_DRIVER = 200  # of those rows, when a driver runs them
_FEW = 1000  # of them, from which training takes its scales
_FRAYED = 0.2  # the mismatch along a chain for which wider tiles are taken, if there is a choice
_NOTE = "finetuned: "


def finetune(
    fitted: Fitted,
    rows: Floats,
    labels: ArrayLike | None,
    device: Device,
    chips: Calibration | Driver | None,
    updates: int | None,
    rng: np.random.Generator,
    report: Report,
) -> Fitted:
    """For the statistics of `device`, or for one set of `chips`."""
    graph, form, flawed = fitted.graph, fitted.form, device.get(Mismatch) not in (None, Mismatch())
    if fitted.measured and not chips:
        raise ParameterError(
            "the model is rounded for one set of chips, and finetuning would lose that; give "
            "their calibration or driver, or finetune the model as imported without one"
        )
    if labels is None and not (flawed or chips):
        raise ParameterError(
            "there is nothing to learn; give labels, a device with Mismatch, or the calibration or "
            "driver of one set of chips"
        )
    machine = form.machine if isinstance(form, Layout) else form.frame.machine
    machine = chips.machine if chips else machine
    count = _THROUGH_DRIVER if isinstance(chips, Driver) and graph.reuse else 5000
    samples = rows[rng.permutation(len(rows))[: min(max(_VALUES // graph.columns, 100), count)]]
    chance, wide = Chance(device, machine or Machine(1, 1), rng), False
    if isinstance(form, Layout) and not machine:
        links = max(
            len(x.chains.stages) // form.passes[k] for k in form.layers for x in form.layers[k]
        )
        wide = form.wide or np.hypot(chance.gain, chance.slope) * np.sqrt(links - 1) > _FRAYED
        if wide and not form.wide:
            form = fit(
                NAME, form.graph, samples[:_FEW], None, fitted.tolerance, None, wide=True
            ).form
    if labels is not None or flawed:
        goal, few = goal_for(graph, rows, labels), samples[:_FEW]
        model = Unrolled(form, few) if isinstance(form, Layout) else InPasses(graph, form, few)
        before = graph.evaluate(few.T)
        graph = descend(model, rows, goal, chance, updates, rng, report)
        errors = np.sqrt(np.square(graph.evaluate(few.T) - before).mean(axis=1))
        note = (
            f"{_NOTE}that moved an output by {Ranges.of(before, len(few)).rms(errors):.2%} of its "
            "range (RMS), and the errors above are measured from the new weights"
        )
        graph.caveats = [*(each for each in graph.caveats if not each.startswith(_NOTE)), note]
    return fit(NAME, graph, samples, machine, fitted.tolerance, chips, wide=bool(wide))
