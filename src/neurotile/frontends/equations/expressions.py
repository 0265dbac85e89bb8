"""Expressions in a normal form: symbols, sums, products of powers, and functions of one value."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

Values = Mapping[str, Any]
"""A number or an array for each symbol."""

# A solver may step just outside a closed domain, so roots and arcs take the nearest value inside.
FUNCTIONS: dict[str, Callable[[Any], Any]] = {
    "abs": np.abs,
    "acos": lambda x: np.arccos(np.clip(x, -1, 1)),
    "asin": lambda x: np.arcsin(np.clip(x, -1, 1)),
    "asinh": np.arcsinh,
    "atan": np.arctan,
    "atanh": np.arctanh,
    "cos": np.cos,
    "cosh": np.cosh,
    "erf": special.erf,
    "exp": np.exp,
    "floor": np.floor,
    "log": np.log,
    "relu": lambda x: np.maximum(x, 0),
    "sigmoid": special.expit,
    "sign": np.sign,
    "sin": np.sin,
    "sinh": np.sinh,
    "step": lambda x: np.heaviside(x, 1),
    "tan": np.tan,
    "tanh": np.tanh,
}
JUMPS = ("floor", "sign", "step")


@dataclass(frozen=True)
class Expression:
    """Call one with the values of its symbols."""

    def __call__(self, values: Values) -> Any:
        raise NotImplementedError

    @property
    def parts(self) -> tuple["Expression", ...]:
        """What it is made of."""
        return ()

    def rebuilt(self, change: Callable[["Expression"], "Expression"]) -> "Expression":
        """The same, with each part changed."""
        return self

    @cached_property
    def symbols(self) -> frozenset[str]:
        """The names that it depends on."""
        return frozenset().union(*(part.symbols for part in self.parts))

    @cached_property
    def core(self) -> "Expression":
        """The innermost expression of which this is a function alone. It may be this one."""
        cores = {part.core for part in self.parts}
        return cores.pop() if len(cores) == 1 else self

    def walk(self) -> Iterator["Expression"]:
        """Everything within it, inner parts first, and then itself."""
        for part in self.parts:
            yield from part.walk()
        yield self

    def replace(self, changes: Mapping["Expression", "Expression"]) -> "Expression":
        """The same, with some of what is within it replaced."""
        return changes.get(self) or self.rebuilt(lambda part: part.replace(changes))


@dataclass(frozen=True)
class Symbol(Expression):
    """A variable, an input or time."""

    name: str

    def __call__(self, values: Values) -> Any:
        return values[self.name]

    @cached_property
    def symbols(self) -> frozenset[str]:
        return frozenset([self.name])

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Sum(Expression):
    """A constant, plus terms with their coefficients. Without terms it is a number."""

    constant: float
    terms: tuple[tuple[Expression, float], ...] = ()

    def __call__(self, values: Values) -> Any:
        total = self.constant
        for term, coefficient in self.terms:
            total = total + coefficient * term(values)
        return total

    @property
    def parts(self) -> tuple[Expression, ...]:
        return tuple(term for term, _ in self.terms)

    def rebuilt(self, change: Callable[[Expression], Expression]) -> Expression:
        return add([(change(term), each) for term, each in self.terms], self.constant)

    def __str__(self) -> str:
        words = [f"{each:g}*{term}" for term, each in self.terms]
        if self.constant or not words:
            words.insert(0 if words and words[0][0] == "-" else len(words), f"{self.constant:g}")
        text = f" {' + '.join(words)}".replace("+ -", "- ").replace("*1/", "/")
        return text.replace(" 1*", " ").replace("-1*", "-")[1:]


@dataclass(frozen=True)
class Product(Expression):
    """Factors, each to a constant power."""

    factors: tuple[tuple[Expression, float], ...]

    def __call__(self, values: Values) -> Any:
        total = 1.0
        for base, exponent in self.factors:
            value = base(values)
            if exponent != 1:
                value = np.power(np.maximum(value, 0) if exponent % 1 else value, exponent)
            total = total * value
        return total

    @property
    def parts(self) -> tuple[Expression, ...]:
        return tuple(base for base, _ in self.factors)

    def rebuilt(self, change: Callable[[Expression], Expression]) -> Expression:
        return multiply((change(base), each) for base, each in self.factors)

    def __str__(self) -> str:
        def word(base: Expression, exponent: float) -> str:
            if exponent == 0.5:
                return f"sqrt({base})"
            text = str(base) if isinstance(base, Symbol | Call) else f"({base})"
            return text if exponent == 1 else f"{text}**{exponent:g}"

        above = "*".join(word(base, each) for base, each in self.factors if each > 0) or "1"
        return above + "".join(f"/{word(base, -each)}" for base, each in self.factors if each < 0)


@dataclass(frozen=True)
class Call(Expression):
    """One of `FUNCTIONS`."""

    name: str
    argument: Expression

    def __call__(self, values: Values) -> Any:
        return FUNCTIONS[self.name](self.argument(values))

    @property
    def parts(self) -> tuple[Expression, ...]:
        return (self.argument,)

    def rebuilt(self, change: Callable[[Expression], Expression]) -> Expression:
        return call(self.name, change(self.argument))

    def __str__(self) -> str:
        return f"{self.name}({self.argument})"


def as_sum(expression: Expression) -> Sum:
    """Any expression as a constant and terms."""
    return expression if isinstance(expression, Sum) else Sum(0.0, ((expression, 1.0),))


def add(terms: Iterable[tuple[Expression, float]], constant: float = 0.0) -> Expression:
    """A weighted sum, with like terms gathered."""
    found: dict[Expression, float] = {}
    for expression, weight in terms:
        constant += weight * as_sum(expression).constant
        for term, coefficient in as_sum(expression).terms:
            found[term] = found.get(term, 0.0) + weight * coefficient
    kept = _in_order(found)
    if not constant and len(kept) == 1 and kept[0][1] == 1:
        return kept[0][0]
    return Sum(float(constant), kept)


def multiply(factors: Iterable[tuple[Expression, float]]) -> Expression:
    """A product of powers, with its numbers drawn out. A power without a value gives NaN or inf."""
    found: dict[Expression, float] = {}
    scale = np.float64(1)
    with np.errstate(all="ignore"):
        for base, exponent in factors:
            whole, (constant, terms) = not exponent % 1, (as_sum(base).constant, as_sum(base).terms)
            if not terms:
                scale *= np.float64(constant) ** exponent
                continue
            if not constant and len(terms) == 1 and (whole or terms[0][1] > 0):
                base, scale = terms[0][0], scale * np.float64(terms[0][1]) ** exponent
            inner = base.factors if isinstance(base, Product) and whole else ((base, 1.0),)
            for each, power in inner:
                found[each] = found.get(each, 0.0) + power * exponent
    kept = _in_order(found)
    if not kept:
        return Sum(float(scale))
    lone = len(kept) == 1 and kept[0][1] == 1
    return add([(kept[0][0] if lone else Product(kept), float(scale))])


def call(name: str, argument: Expression) -> Expression:
    """A function of an expression, which is worked out if that is a number."""
    if argument.symbols:
        return Call(name, argument)
    with np.errstate(all="ignore"):
        value = argument({})
        outside = name in ("acos", "asin") and abs(value) > 1
        return Sum(np.nan if outside else float(FUNCTIONS[name](value)))


def _in_order(found: Mapping[Expression, float]) -> tuple[tuple[Expression, float], ...]:
    """Equal expressions must list their parts alike."""
    kept = [(each, float(number)) for each, number in found.items() if number]
    return tuple(sorted(kept, key=lambda item: str(item[0])))
