"""Changes of variables that make a system bear errors better. Each gives None if it has none."""

from dataclasses import replace

import numpy as np

from neurotile._checks.arrays import Floats
from neurotile.frontends.equations.expressions import (
    Expression,
    Product,
    Symbol,
    add,
    as_sum,
    call,
    multiply,
)
from neurotile.frontends.equations.survey import Survey
from neurotile.frontends.equations.system import System

_GROWTH = 20.0  # from a low to a later high, at which the logarithm is the better variable
_CANCELLING = 4.0  # the most by which the ranges that give a variable may exceed its own
_WIDEST = 1e14  # from the least value to the greatest: a wider logarithm is too coarse


def with_logarithms(survey: Survey) -> System | None:
    """Integrate the logarithm of whatever grows in proportion to itself, from very little.

    A population at a thousandth of its peak would be three millivolts, and an error of one would
    delay all that follows. Its logarithm is as exact when it is small as when it is large.
    """
    system, changes = survey.system, dict[Expression, Expression]()
    rates, initial = {}, system.initial.copy()
    for k, (name, rate) in enumerate(system.rates.items()):
        courses = [probe.run.state[k] * np.sign(initial[k]) for probe in survey.probes]
        least, most = min(map(np.min, courses)), max(map(np.max, courses))
        relative = _divided(rate, Symbol(name))
        if (
            relative
            and name not in system.ranges
            and 0 < most < _WIDEST * least
            and any((each > _GROWTH * np.minimum.accumulate(each)).any() for each in courses)
        ):
            changes[Symbol(name)] = add(
                [(call("exp", Symbol(f"log({name})")), np.sign(initial[k]))]
            )
            name, rate, initial[k] = f"log({name})", relative, np.log(abs(initial[k]))
        rates[name] = rate
    return _changed(system, rates, initial, changes)


def without_conserved(survey: Survey) -> System | None:
    """Compute a variable from the others wherever their weighted sum is constant.

    Nothing would pull such a sum back, so the least offset would make it drift.
    """
    system, spans = survey.system, survey.high - survey.low
    names, totals = list(system.rates), [as_sum(each) for each in system.rates.values()]
    terms = list(dict.fromkeys(term for total in totals for term in total.parts))
    table = np.array([[t.constant, *(dict(t.terms).get(k, 0) for k in terms)] for t in totals])
    table /= spans[:, None]
    table /= np.abs(table).max(axis=0, initial=1e-300)
    kept, changes = list[int](), dict[Expression, Expression]()
    for k, name in enumerate(names):
        shares = np.linalg.lstsq(table[kept].T, table[k], rcond=None)[0]
        exact = np.abs(shares @ table[kept] - table[k]).max() <= 1e-12 * np.abs(table[k]).max()
        if not exact or name in system.ranges or np.abs(shares).sum() > _CANCELLING:
            kept.append(k)
            continue
        weights = np.where(np.abs(shares) > 1e-9, shares, 0) * spans[k] / spans[kept]
        others = zip((Symbol(names[j]) for j in kept), weights.tolist(), strict=True)
        changes[Symbol(name)] = add(others, system.initial[k] - weights @ system.initial[kept])
    rates = {names[k]: system.rates[names[k]] for k in kept}
    return _changed(system, rates, system.initial[kept], changes)


def _changed(
    system: System,
    rates: dict[str, Expression],
    initial: Floats,
    changes: dict[Expression, Expression],
) -> System | None:
    if not changes:
        return None
    return replace(
        system,
        rates={name: each.replace(changes) for name, each in rates.items()},
        outputs={name: each.replace(changes) for name, each in system.outputs.items()},
        initial=initial,
    )


def _divided(rate: Expression, variable: Symbol) -> Expression | None:
    """A rate over its variable, if that is a factor of every term, and something else is too."""
    total = as_sum(rate)
    for term in total.parts:
        if term != variable and not (
            isinstance(term, Product) and dict(term.factors).get(variable, 0) >= 1
        ):
            return None
    relative = add((multiply([(term, 1), (variable, -1)]), each) for term, each in total.terms)
    return relative if relative.symbols and not total.constant else None
