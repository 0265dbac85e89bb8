"""The compiler's passes, in order: lower, relay, fit, assemble, check, account."""

import warnings
from dataclasses import dataclass, field

from neurotile._checks import whole
from neurotile.compiler.account import account
from neurotile.compiler.assemble import assemble, symbols_of
from neurotile.compiler.check import check
from neurotile.compiler.design import DIRECT
from neurotile.compiler.fit import Fit, Fitter
from neurotile.compiler.lower import Lowered, lower
from neurotile.compiler.relays import add_relays
from neurotile.compiler.report import Report
from neurotile.errors import NeurotileWarning, ParameterError
from neurotile.machine import Configuration, Machine
from neurotile.network import Network

MAX_COMBINE = 4
_SAFE_RELAYS = 1024


@dataclass(frozen=True, eq=False, repr=False)
class Compiled(Configuration):
    """A configuration fresh from the compiler, with its report. The report is not saved."""

    report: Report = field(kw_only=True)


def compile(
    network: Network, machine: Machine | None = None, *, seed: int = 0, combine: int = 1
) -> Compiled:
    """Round, place and route a network."""
    if not isinstance(network, Network):
        raise ParameterError(f"expected a Network, not a {type(network).__name__}")
    seed, combine = whole("seed", seed), whole("combine", combine, 1, MAX_COMBINE)
    lowered = lower(network, machine or Machine(1, 1), combine)
    fit = _fit(lowered, machine, seed)
    design, settings, symbols = fit.packing.design, assemble(fit), symbols_of(fit, lowered)
    gains = fit.machine.synapse.gains.decode(design.synapses.word)
    tau_errors = (fit.machine.switch.taus[lowered.tau_codes] - lowered.taus)[
        lowered.tau_codes != DIRECT
    ]
    report = account(lowered, fit, settings, len(symbols.pads), gains, tau_errors)
    config = Compiled(fit.machine, settings.to_bits(), symbols, report=report)
    check(config, design, fit.places)
    if report.lost:
        warnings.warn(
            f"{report.lost_weights} weights round to zero", NeurotileWarning, stacklevel=2
        )
    return config


def _fit(lowered: Lowered, machine: Machine | None, seed: int) -> Fit:
    chips = machine or Machine(1, 1)
    fitter = Fitter(add_relays(lowered.design, chips, _SAFE_RELAYS), seed)
    return fitter.on(machine) if machine else fitter.anywhere(chips)
