"""Finds the term at fault when equations cannot be solved, and words the error."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from neurotile._checks.arrays import Floats
from neurotile.errors import CompileError
from neurotile.frontends.equations.expressions import Call, Expression, Product, Values, add, as_sum
from neurotile.frontends.equations.system import System, equation_of

_NEAR = 1e-3  # of its largest size: a divisor this small counts as 0
_OVERSTEP = 1e-4  # of its size: how far a solver's error may take a value out of its domain


def singularity(term: object, where: str, place: str) -> CompileError:
    """The error for a term that has no finite value at `place`."""
    return CompileError(
        f"{term} in {where} is singular or undefined {place}, which is in range; keep the solution "
        "away from there with other initial values, input ranges or a shorter duration, or add a "
        "small constant that keeps the term finite"
    )


def check_domains(system: System, values: Values) -> None:
    """Refuse roots, logarithms and arcs that the `values` of some runs take out of their domain."""
    for where, whole in system.expressions().items():
        for part in whole.walk():
            for inner, room in _domains(part, values):
                if np.min(room) < -_OVERSTEP * np.abs(room).max():
                    value = np.ravel(inner(values))[np.argmin(room)]
                    raise singularity(part, where, f"where {inner} = {value:.3g}")


def breakdown(system: System, values: Values, state: Floats, setting: str) -> CompileError:
    """Why a run ended at the last of its `values`. `setting` describes its inputs."""
    when = f"at t = {values['t'][-1]:.4g}{setting}"
    for name, rate in system.rates.items():
        for part in rate.walk():
            for inner, gap in _poles(part, values):
                if gap[-1] <= _NEAR * np.abs(gap).max():
                    value = np.ravel(inner(values))[-1]
                    place = f"near {inner} = {round(value, 3) + 0:.4g} (reached {when})"
                    return singularity(part, equation_of(name), place)
    sizes = np.nan_to_num(np.abs(state), nan=np.inf)
    growth = np.nan_to_num(sizes[:, -1] / sizes[:, : (sizes.shape[1] + 1) // 2].max(axis=1))
    last = {symbol: each[-1] for symbol, each in values.items()}
    grown = [k for k, each in zip(system.rates, growth, strict=True) if each >= growth.max() / 100]
    terms = {name: largest_term(system.rates[name], last) for name in grown}
    name = max(grown, key=lambda k: (terms[k].symbols == {k}, np.abs(terms[k](last) / last[k])))
    return CompileError(
        f"the solution blows up: {name} reaches {last[name]:.3g} {when}, driven by the term "
        f"{terms[name]} in its equation; check that term's sign, or "
        "shorten the duration"
    )


def largest_term(rate: Expression, values: Values, others: Values | None = None) -> Expression:
    """The term that is largest at some `values`, or that differs most from those to `others`."""

    def size(term: Expression) -> float:
        change = term(values) - (term(others) if others else 0)
        return float(np.nan_to_num(np.abs(change), nan=np.inf).max())

    return max((add([term]) for term in as_sum(rate).terms), key=size, default=rate)


def _domains(part: Expression, values: Values) -> Iterator[tuple[Expression, Any]]:
    """Each argument of `part` that has a limit, and how far it is inside that."""
    if isinstance(part, Product):
        yield from ((base, base(values)) for base, power in part.factors if power % 1)
    elif isinstance(part, Call) and part.name == "log":
        yield part.argument, part.argument(values)
    elif isinstance(part, Call) and part.name in ("acos", "asin", "atanh"):
        yield part.argument, 1 - np.abs(part.argument(values))


def _poles(part: Expression, values: Values) -> Iterator[tuple[Expression, Floats]]:
    """Each argument that can make `part` infinite, and how far it is from doing so."""
    if isinstance(part, Product):
        yield from ((base, np.abs(base(values))) for base, power in part.factors if power < 0)
    elif isinstance(part, Call) and part.name == "tan":
        yield part.argument, np.abs(np.cos(part.argument(values)))
    elif isinstance(part, Call) and part.name in ("log", "atanh"):
        yield from _domains(part, values)
