"""Spends neurons on a system until its routed bits follow SciPy's solution within a tolerance."""

from contextlib import suppress
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from neurotile.compiler import FitError
from neurotile.frontends.equations.design import Design, Effort, choose_speed, lay_out
from neurotile.frontends.equations.routing import Routes
from neurotile.frontends.equations.running import Chips, Verdict, judge
from neurotile.frontends.equations.survey import survey
from neurotile.frontends.equations.system import System
from neurotile.frontends.equations.variables import with_logarithms, without_conserved
from neurotile.machine import Calibration, Machine

_FIRST_ACCURACY = 0.2, 0.05  # of each function: a share of the tolerance, and the most
_FINER = (0, 1, 2)  # further fine neurons for each sum, in each attempt after the first
_LOOSE = 0.04  # a tolerance from which one less will do at first
_MOST_NEURONS = 4000  # that further attempts may take, without a machine
_TRIMS = 2
_SLIGHT = 0.03  # the most by which the rates are trimmed


class Fit(NamedTuple):
    """A routed design, and how it did on ideal chips."""

    routes: Routes
    effort: Effort
    verdict: Verdict

    @property
    def error(self) -> float:
        return max(self.verdict.errors.values())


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

    def attempt(effort: Effort, design: Design | None = None) -> Fit:
        design = design or lay_out(found, chips, chosen, effort)
        routes = Routes(design, machine, calibration)
        ideal = routes.configuration(design.patch.codes().words)
        return Fit(routes, effort, judge(design, ideal, Chips()))

    share, most = _FIRST_ACCURACY
    try:
        best = last = attempt(Effort(min(share * tolerance, most), -(tolerance >= _LOOSE)))
    except FitError as error:
        error.args = (f"{error}; a larger tolerance takes fewer neurons for each function",)
        raise
    room = machine.neurons if machine else _MOST_NEURONS
    for finer in _FINER:
        if best.error <= tolerance:
            return best
        closer = float(np.clip(tolerance / last.error / 2, 1 / 16, 1 / 2))
        effort = Effort(closer * last.effort.accuracy, finer)
        design = lay_out(found, chips, chosen, effort)
        if last.routes.design.neurons < design.neurons <= room:
            with suppress(FitError):
                last = attempt(effort, design)
        best = min(best, last, key=attrgetter("error"))
    # What is left of an oscillator's error is mostly in its period, which one factor mends.
    for _ in range(_TRIMS):
        if best.error > tolerance and abs(best.verdict.haste) < _SLIGHT:
            effort = best.effort._replace(trim=best.effort.trim / (1 + best.verdict.haste))
            with suppress(FitError):
                best = min(best, attempt(effort), key=attrgetter("error"))
    return best
