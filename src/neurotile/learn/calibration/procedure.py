"""The stages of a calibration, in order. Each relies only on parts that an earlier one cleared."""

import numpy as np

from neurotile._checks import positive
from neurotile._progress import Progress, Report, reporting
from neurotile.errors import HostError, ParameterError
from neurotile.host import Driver
from neurotile.learn.calibration.outputs import working_outputs
from neurotile.learn.calibration.rig import Rig
from neurotile.learn.calibration.switches import time_filters, working_switches
from neurotile.learn.calibration.synapses import find_neurons, measure_synapses
from neurotile.machine import Configuration, Settings
from neurotile.machine.calibration import Calibration, Defects

_SETTLING = 50  # time constants of a neuron, which leaves time for the wires too


def calibrate(
    driver: Driver, *, wait: float | None = None, progress: Progress = None
) -> Calibration:
    """Measure the machine behind `driver`, from its ADC readings alone, and leave it blank.

    `wait` is the time from setting the inputs to reading: by default 50 time constants of a
    neuron. Raise it if the wires or the neurons are slow.
    """
    if not isinstance(driver, Driver):
        raise ParameterError(
            f"expected a Driver, not a {type(driver).__name__}; "
            "get one from neurotile.host.connect(machine, device=...)"
        )
    machine = driver.machine
    default = max(_SETTLING * machine.neuron.tau, 1 / driver.backend.rate)
    rig = Rig(driver, default if wait is None else positive("wait (s)", wait))
    with reporting("calibrating", progress) as report:
        calibration = _measure(rig, report)
        report(1.0)
    driver.configure(Configuration(machine, Settings.blank(machine).to_bits()))
    return calibration


def _measure(rig: Rig, report: Report) -> Calibration:
    machine, graph = rig.machine, rig.graph
    rng = np.random.default_rng(0)  # the patterns depend on nothing but the readings

    alive = find_neurons(rig)
    if not alive.any():
        raise HostError(
            f"no neuron of {machine!r} answered when its lines were driven; "
            "check the supply and the pads, or raise wait"
        )
    good = working_switches(rig, alive, rng, lambda done: report(0.6 * done))
    synapses = measure_synapses(rig, good, lambda done: report(0.6 + 0.3 * done))

    # A neuron that fails on most lines is the fault itself, and must not condemn them all.
    failures = (~synapses.sound & synapses.fed[:, :, None]).sum(axis=1)
    alive &= (2 * failures < synapses.fed.sum(axis=1, keepdims=True)).ravel()
    live = alive.reshape(machine.tiles, 1, -1)
    broken = ~synapses.sound & synapses.fed[:, :, None] & live
    lines = synapses.fed & ~broken.any(axis=2)

    outputs = working_outputs(rig, good, alive, lines, synapses, rng)
    filters, taus = time_filters(rig, good, alive, lines, rng, lambda d: report(0.9 + 0.1 * d))
    unusable = ~(good | outputs | filters)
    switches = ("crosspoints", "north", "south", "east", "west")
    defects = Defects(
        machine,
        neurons=~alive,
        filters=graph.field("filter_on", unusable),
        lines=~synapses.fed,
        synapses=broken,
        **{name: graph.field(name, unusable) for name in switches},
    )
    nominal, taus = Calibration.nominal(machine), graph.field("filter_on", taus)
    gains_ok, offsets_ok = synapses.sound & live, np.isfinite(synapses.offsets) & alive
    return Calibration(
        machine,
        gains=np.where(gains_ok[..., None], synapses.gains, nominal.gains),
        gains_ok=gains_ok,
        offsets=np.where(offsets_ok, synapses.offsets, 0),
        offsets_ok=offsets_ok,
        taus=np.nan_to_num(taus, nan=1),
        taus_ok=np.isfinite(taus),
        defects=defects,
    )
