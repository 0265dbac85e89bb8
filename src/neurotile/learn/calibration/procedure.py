"""The stages of a calibration, in order. Each relies only on parts that an earlier one cleared."""

import warnings

import numpy as np

from neurotile._checks.scalars import positive
from neurotile._display.progress import Progress, Report, reporting
from neurotile.errors import ClippingWarning, HostError
from neurotile.host import Driver
from neurotile.learn.calibration.curved import CurvedMethod
from neurotile.learn.calibration.method import Method
from neurotile.learn.calibration.outputs import working_outputs
from neurotile.learn.calibration.rectifier import RectifierMethod
from neurotile.learn.calibration.rig import Rig
from neurotile.learn.calibration.switches import time_filters, working_switches
from neurotile.learn.calibration.synapses import measure_synapses
from neurotile.learn.checks import require_driver
from neurotile.machine import Calibration, Configuration, Defects, Settings
from neurotile.machine.settings import SWITCHES
from neurotile.machine.transfer import name_curves

_SETTLING = 50  # time constants of a neuron, which leaves time for the wires too
_UNSETTLED = 0.0025  # of the range: the most that a reading may still move after a half-range step


def calibrate(
    driver: Driver, *, wait: float | None = None, progress: Progress = None
) -> Calibration:
    """Measure the machine behind `driver`, from its ADC readings alone, and leave it blank.

    Parameters
    ----------
    driver : Driver
        From `connect`. Its chips may have curves.
    wait : float, optional
        Seconds from setting the inputs to reading: by default 50 time constants of a neuron.
        Slow wires or neurons need more.
    progress : bool or callable, optional
        Whether to show a progress bar, or a function to call with the share done, from 0 to 1.

    Returns
    -------
    Calibration
        Gains, offsets, time constants and defects, for `compile`.

    Raises
    ------
    ParameterError
        If no sum can be read through the machine's curves. The machine is left as it was.
    HostError
        If no neuron answers, a switch is stuck closed, or `wait` proves too short.
    """
    machine = require_driver(driver).machine
    default = max(_SETTLING * machine.neuron.tau, driver.tick)
    rig = Rig(driver, default if wait is None else positive("wait (s)", wait))
    method = CurvedMethod(rig) if name_curves(machine) else RectifierMethod(rig)
    # The patterns drive neurons to their limits on purpose.
    quiet = warnings.catch_warnings(action="ignore", category=ClippingWarning)
    with quiet, reporting("calibrating", progress) as report:
        calibration = _measure(method, report)
        report(1.0)
    driver.configure(Configuration(machine, Settings.blank(machine).to_bits()))
    return calibration


def _measure(method: Method, report: Report) -> Calibration:
    machine, graph = method.rig.machine, method.rig.graph
    rng = np.random.default_rng(0)  # the patterns depend on nothing but the readings

    alive = method.find_neurons()
    if not alive.any():
        raise HostError(
            f"no neuron of {machine!r} answered when its lines were driven; "
            "check the supply and the pads, or raise wait"
        )
    if (lag := method.lag(alive)) > _UNSETTLED * method.reading_range:
        raise HostError(
            f"the neurons are still {1e3 * lag:.0f} mV or more from rest after "
            f"{method.rig.wait:g} s; raise wait"
        )
    observers = method.observers(alive)
    good = working_switches(method, observers, rng, lambda done: report(0.6 * done))
    measured = measure_synapses(method, good, lambda done: report(0.6 + 0.3 * done))

    # A neuron that fails on most lines is the fault itself, and must not condemn them all.
    failures = (~measured.working & measured.fed[:, :, None]).sum(axis=1)
    alive &= (2 * failures < measured.fed.sum(axis=1, keepdims=True)).ravel()
    live = alive.reshape(machine.tiles, 1, -1)
    broken = ~measured.working & measured.fed[:, :, None] & live
    lines = measured.fed & ~broken.any(axis=2)

    outputs = working_outputs(method, good, alive, lines, measured, rng)
    filters, taus = time_filters(
        method, good, alive & observers, lines, measured, rng, lambda d: report(0.9 + 0.1 * d)
    )
    unusable = ~(good | outputs | filters)
    defects = Defects(
        machine=machine,
        neurons=~alive,
        filters=graph.field("filter_on", unusable),
        lines=~measured.fed,
        synapses=broken,
        **{name: graph.field(name, unusable) for name in SWITCHES},
    )
    taus = graph.field("filter_on", taus)
    return Calibration(
        machine=machine,
        gains=measured.gains,
        gains_ok=measured.working & live,
        offsets=measured.offsets,
        offsets_ok=np.isfinite(measured.offsets) & alive,
        taus=taus,
        taus_ok=np.isfinite(taus),
        defects=defects,
    )
