"""A system of first-order equations, checked and parsed from what a user gives."""

import numbers
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from neurotile._checks.arrays import Floats, floats
from neurotile._checks.names import by_name, lookup
from neurotile._checks.scalars import finite, positive
from neurotile.errors import ParameterError
from neurotile.frontends.equations.expressions import JUMPS, Call, Expression, Sum, Symbol
from neurotile.frontends.equations.parser import TIME, parse

Range = tuple[float, float]
MOST_VARIABLES = 200
FORCING_POINTS = 20_001
"""Of a run, at which the functions of time alone are examined."""


@dataclass(frozen=True, eq=False, kw_only=True)
class System:
    """`d variable / dt = rate`, in the user's units. A name such as `u[1]` is part of port `u`."""

    rates: dict[str, Expression]
    initial: Floats
    inputs: dict[str, Range]
    outputs: dict[str, Expression]
    duration: float
    ranges: dict[str, Range] = field(default_factory=dict)  # where they are not left to the runs
    matrix: Floats | None = None  # of a filter: its rates, from its variables and then its inputs

    def values(self, t: Any, state: Floats, inputs: Floats) -> dict[str, Any]:
        """Every symbol, from rows for the variables and for the inputs."""
        return {TIME: t, **dict(zip((*self.rates, *self.inputs), (*state, *inputs), strict=True))}

    def slopes(self, t: Any, state: Floats, inputs: Floats) -> Floats:
        """The rates, shaped like `state`."""
        if self.matrix is not None:
            return np.asarray(self.matrix @ np.concatenate([state, inputs]))
        values, slopes = self.values(t, state, inputs), np.empty(state.shape)
        for k, rate in enumerate(self.rates.values()):
            slopes[k] = rate(values)
        return slopes

    def expressions(self) -> dict[str, Expression]:
        """The rates and the outputs, each by the words that name it in a message."""
        rates = {equation_of(name): rate for name, rate in self.rates.items()}
        return rates | {f"the output {name}": each for name, each in self.outputs.items()}

    def forcing(self, end: float) -> Iterator[tuple[Floats, Floats]]:
        """The times up to `end`, and the values, of each function of time alone that varies."""
        t = np.linspace(0, end, FORCING_POINTS)
        parts = (part for whole in self.expressions().values() for part in whole.walk())
        for part in dict.fromkeys(part for part in parts if part.symbols == {TIME}):
            with np.errstate(all="ignore"):
                span = np.ptp(values := part({TIME: t}))
            if 0 < span < np.inf:
                yield t, values


def equation_of(variable: str) -> str:
    """The words that name a variable's equation."""
    return f"the equation for {variable}"


def port_of(name: str) -> str:
    """The port that holds a signal."""
    return name.partition("[")[0]


def members(names: Iterable[str]) -> dict[str, list[str]]:
    """Some signals, by their ports."""
    found: dict[str, list[str]] = {}
    for name in names:
        found.setdefault(port_of(name), []).append(name)
    return found


def system_of(
    equations: object,
    constants: object,
    initial: object,
    inputs: object,
    outputs: object,
    ranges: object,
    duration: object,
) -> System:
    """The system that the arguments of `import_ode` describe."""
    roles: dict[str, str] = {TIME: "time"}
    given = _named("equations", equations, "variables to their rates", roles, "a variable")
    if not 1 <= len(given) <= MOST_VARIABLES:
        raise ParameterError(f"give from 1 to {MOST_VARIABLES} equations, not {len(given):,}")
    spans = _named("inputs", inputs, "names to ranges", roles, "an input")
    known: dict[str, Expression] = {}
    for name, value in _named(
        "constants", constants, "names to numbers", roles, "a constant"
    ).items():
        known[name] = Sum(number(f"the constant {name}", value, known))
    fixed, variables = dict(known), [*given, *spans]
    shown: dict[str, Expression] = {name: Symbol(name) for name in given}
    for name, value in _named("outputs", outputs, "names to formulas", roles, "an output").items():
        shown[name] = known[name] = expression(f"the output {name}", value, variables, known)
    starts = dict.fromkeys(given, 0.0)
    for name, value in _named("initial", initial, "variables to numbers").items():
        lookup(name, given, "initial names {}, which has no equation")
        starts[name] = number(f"the initial value of {name}", value, fixed)
    limits = {}
    for name, value in _named("ranges", ranges, "variables to ranges").items():
        lookup(name, shown, "ranges names {}, which is no variable or output")
        limits[name] = low, high = span(f"the range of {name}", value)
        finite(f"the initial value of {name}, given its range,", starts.get(name, low), low, high)
    system = System(
        rates={k: expression(equation_of(k), each, variables, known) for k, each in given.items()},
        initial=np.array(list(starts.values())),
        inputs={k: span(f"the range of the input {k}", each) for k, each in spans.items()},
        outputs=shown,
        duration=positive("duration", duration),
        ranges=limits,
    )
    _refuse_jumps(system)
    _refuse_rest(system)
    return system


def expression(
    where: str, given: Any, variables: list[str], known: Mapping[str, Expression]
) -> Expression:
    """From text, a number or a SymPy expression."""
    if hasattr(given, "free_symbols"):  # SymPy's own constants become numbers, and cannot clash
        given = str(given.evalf(17))
    if isinstance(given, numbers.Real):
        return Sum(finite(where, given))
    if not isinstance(given, str):
        raise ParameterError(
            f"{where} must be text, a number or a SymPy expression, not {given!r:.60}"
        )
    return parse(where, given, variables, known)


def number(where: str, given: object, known: Mapping[str, Expression]) -> float:
    """From a number, or from a formula of the constants `known`."""
    found = expression(where, given, [], known)
    if found.symbols:
        raise ParameterError(f"{where}, {given!r:.60}, changes with time; give a number")
    return float(found({}))


def span(what: str, given: object) -> Range:
    """A checked pair `(low, high)`."""
    ends = floats(what, given)
    if ends.shape != (2,) or not ends[0] < ends[1]:
        raise ParameterError(f"{what} must be a pair (low, high) that rises, not {given!r:.60}")
    return float(ends[0]), float(ends[1])


def plain_name(key: object) -> str:
    """The name in a key: text, a handle, or a SymPy symbol or function of time."""
    return str(getattr(key, "name", key)).strip()


def _named(
    what: str, given: object, form: str, roles: dict[str, str] | None = None, role: str = ""
) -> dict[str, Any]:
    """A mapping by plain names. With `roles`, those must be new ones, and they take `role`."""
    found = {}
    for key, value in by_name(what, given, form).items():
        found[name := plain_name(key)] = value
        if roles is None:
            continue
        if not name.isidentifier():
            raise ParameterError(
                f"{name!r:.60} cannot be the name of {role}; give the name alone, in letters, "
                "digits and underscores with no digit first"
            )
        if name in roles:
            raise ParameterError(f"{name!r} is both {roles[name]} and {role}; rename one")
        roles[name] = role
    return found


def _refuse_rest(system: System) -> None:
    """A system that stays at 0 shows no ranges. Its initial values were most likely forgotten."""
    timed = any(TIME in each.symbols for each in system.expressions().values())
    if timed or system.inputs or system.ranges or system.initial.any():
        return
    with np.errstate(all="ignore"):
        if not system.slopes(0.0, system.initial, np.empty(0)).any():
            raise ParameterError(
                "every variable and every rate is 0 at the start, so nothing would ever move; give "
                "initial values, or an input"
            )


def _refuse_jumps(system: System) -> None:
    """The host can play a function of time that jumps, but rectifiers cannot follow one."""
    for where, whole in system.expressions().items():
        for part in whole.walk():
            if isinstance(part, Call) and part.name in JUMPS and part.symbols != {TIME}:
                raise ParameterError(
                    f"{part} in {where} jumps, and the machine's functions are continuous; use a "
                    f"steep, smooth one such as tanh(10*({part.argument}))"
                )
