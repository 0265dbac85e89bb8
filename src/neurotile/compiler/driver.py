"""The compiler's passes, in order: lower, add relays, fit, assemble, trim, check, account."""

import warnings
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from neurotile._checks.scalars import instance, one_of, whole
from neurotile._display.words import some
from neurotile._files.disk import StrPath
from neurotile.compiler.account import account
from neurotile.compiler.assemble import assemble, symbols_of
from neurotile.compiler.check import check
from neurotile.compiler.constraints import Constraints, constraints_for
from neurotile.compiler.job import DEFAULT_CHIPS, SAFE_RELAYS, Job
from neurotile.compiler.loops import detuned_loops
from neurotile.compiler.lower import lower
from neurotile.compiler.report import Report
from neurotile.compiler.trim import Taus, trim
from neurotile.errors import CompileError, NeurotileWarning, ParameterError
from neurotile.machine import Calibration, Configuration, Machine
from neurotile.machine.description import MAX_NEURONS
from neurotile.network import Network
from neurotile.network.language import require_network

_MAX_COMBINE = 4


@dataclass(frozen=True, eq=False, repr=False)
class Compiled(Configuration):
    """A configuration fresh from the compiler, with its report. `save` leaves the report out."""

    report: Report = field(kw_only=True)


def compile(
    network: Network,
    machine: Machine | None = None,
    *,
    seed: int = 0,
    combine: int = 1,
    relays: Literal["auto", "safe", "pairs"] = "auto",
    calibration: Calibration | None = None,
    constraints: Constraints | StrPath | None = None,
) -> Compiled:
    """Round a network to a machine's codes, then place and route it. Nothing is rescaled.

    Parameters
    ----------
    network
        What to compile.
    machine
        The chips to compile for: by default, the smallest machine found that fits. Its
        tiles have 64 lines unless wider ones save many chips.
    seed
        The same seed gives the same bits.
    combine
        How many synapses a weight may take, for finer resolution.
    relays
        How a neuron gets more inputs than its tile has lines: through "safe" relays, which cannot
        clip; through "pairs", which are fewer; or, with "auto", through safe ones where they are
        affordable. With "auto" and no machine, wider tiles may take their place.
    calibration
        Measurements of one machine. The result avoids its defects, and codes are chosen by their
        measured values.
    constraints
        Pins of neurons to tiles and of inputs to pads, or the path of their file. The result is
        for their machine.

    Returns
    -------
    Compiled
        A `Configuration`, with a `report` of resources and rounding.

    Raises
    ------
    FitError
        If the network does not fit `machine`. Its `alternative` is a machine that it does fit.
    """
    seed, combine = whole("seed", seed), whole("combine", combine, 1, _MAX_COMBINE)
    one_of("relays", relays, SAFE_RELAYS)
    _check_size(require_network(network))
    machine = machine_of(machine, calibration)
    if pinned := constraints_for(machine, constraints):
        machine = pinned.machine
    lowered = lower(network, machine or DEFAULT_CHIPS, combine, trim=calibration is not None)
    fit = Job(lowered, seed, relays, calibration, pinned).fit(machine)

    machine, design = fit.machine, fit.packing.design
    settings, symbols = assemble(fit), symbols_of(fit, lowered)
    nominal_taus = None
    if calibration is None:
        gains = machine.synapse.gains.decode(design.synapses.word)
        filtered = ~np.isnan(lowered.taus)
        taus = Taus(lowered.taus[filtered], machine.switch.taus[lowered.tau_codes[filtered]])
    else:
        nominal_taus = settings.filter_tau.copy()
        design, gains, taus = trim(settings, fit, lowered, calibration)
    report = account(lowered, fit, settings, gains, taus)
    config = Compiled(machine, settings.to_bits(), symbols, report=report)
    check(config, design, fit.places, nominal_taus)
    if report.lost:
        warnings.warn(_loss(report), NeurotileWarning, stacklevel=2)
    if detuned := detuned_loops(lowered, fit, settings, calibration):
        warnings.warn(detuned, NeurotileWarning, stacklevel=2)
    return config


def _check_size(network: Network) -> None:
    if (size := sum(each.size for each in network.populations.values())) > MAX_NEURONS:
        raise CompileError(
            f"the network needs {size:,} neurons, but the largest machine has {MAX_NEURONS:,}; "
            "make it smaller"
        )


def machine_of(machine: object, calibration: object) -> Machine | None:
    """The machine that the arguments of these names ask for, if any. They must agree."""
    machine = None if machine is None else instance("machine", machine, Machine)
    if calibration is None:
        return machine
    calibration = instance("calibration", calibration, Calibration)
    if machine not in (None, calibration.machine):
        raise ParameterError(
            f"the calibration is of {calibration.machine!r}, not of {machine!r}; "
            "leave the machine out, or calibrate that one"
        )
    return calibration.machine


def _loss(report: Report) -> str:
    table = report.machine.synapse.gains.table
    places = [f"{n:,} from {source!r} to {target!r}" for (source, target), n in report.lost.items()]
    return (
        f"weights were rounded to zero ({some(places)}), "
        f"because the smallest gain is {table[table > 0].min():g}; scale them up, raise combine, "
        "or use a finer gain code"
    )
