"""Spends neurons on a system until its routed bits follow SciPy's solution within a tolerance."""

from typing import NamedTuple

import numpy as np

from neurotile.errors import CompileError
from neurotile.frontends.equations.design import choose_speed, lay_out
from neurotile.frontends.equations.routing import Routes
from neurotile.frontends.equations.running import Chips, errors_of
from neurotile.frontends.equations.survey import survey
from neurotile.frontends.equations.system import System
from neurotile.frontends.equations.variables import with_logarithms, without_conserved
from neurotile.machine import Calibration, Machine

_FIRST_ACCURACY = 0.2  # of the tolerance, for each function
_FINER = (0, 0, 1, 2)  # further fine neurons for each sum, in each attempt
_LOOSE = 0.04  # a tolerance from which one less will do at first


class Fit(NamedTuple):
    """A routed design, and the error of each output on ideal chips."""

    routes: Routes
    errors: dict[str, float]

    @property
    def error(self) -> float:
        return max(self.errors.values())


def fit(
    system: System,
    tolerance: float,
    speed: float | None,
    machine: Machine | None,
    calibration: Calibration | None,
) -> Fit:
    """The first design within `tolerance`, or else the best of a few."""
    chips, found = machine or Machine(1, 1), survey(system)
    chosen = speed or choose_speed(found, chips)  # a refusal names the terms as they were written
    for change in (with_logarithms, without_conserved) if system.matrix is None else ():
        if changed := change(found):
            found = survey(changed)
            chosen = speed or choose_speed(found, chips)
    accuracy, fits = min(_FIRST_ACCURACY * tolerance, 0.05), list[Fit]()
    for finer in _FINER:
        design = lay_out(found, chips, chosen, accuracy, finer - (tolerance >= _LOOSE and not fits))
        if any(each.routes.design.patch.names == design.patch.names for each in fits):
            continue
        try:
            routes = Routes(design, machine, calibration)
        except CompileError as error:
            if fits:
                break
            error.args = (f"{error}; a larger tolerance takes fewer neurons for each function",)
            raise
        ideal = routes.configuration(design.patch.codes().words)
        fits.append(Fit(routes, errors_of(design, ideal, Chips())))
        if fits[-1].error <= tolerance:
            break
        accuracy *= float(np.clip(tolerance / fits[-1].error / 2, 1 / 16, 1 / 2))
    return min(fits, key=lambda each: each.error)
