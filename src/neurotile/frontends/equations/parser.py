"""Reads the text of an expression, by recursive descent. Nothing in it is ever run as Python."""

import math
import re
from collections.abc import Callable, Collection, Mapping
from functools import reduce
from typing import NoReturn

from neurotile._checks.scalars import choices
from neurotile.errors import ParameterError
from neurotile.frontends.equations.expressions import (
    FUNCTIONS,
    Expression,
    Sum,
    Symbol,
    add,
    as_sum,
    call,
    multiply,
)

TIME = "t"
_LONGEST = 10_000  # characters
_DEEPEST = 40  # brackets, signs and powers within each other
_MOST_PARTS = 2_000  # once `max` and `min` have repeated their arguments
_TOKEN = re.compile(r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|[^\W\d]\w*|\*\*|\S")
_TYPOGRAPHY = str.maketrans(
    {"\u2212": "-", "\u2013": "-", "×": "*", "·": "*", "\u22c5": "*", "²": "^2", "³": "^3"}
)
_NUMBERS = {"pi": math.pi, "π": math.pi}
_SPELLINGS = {
    **{"Abs": "abs", "Max": "max", "Min": "min", "Heaviside": "step", "heaviside": "step"},
    **{"ln": "log", "arcsin": "asin", "arccos": "acos", "arctan": "atan"},
}


def _power(base: Expression, exponent: Expression) -> Expression:
    if exponent.symbols:
        return call("exp", multiply([(exponent, 1), (call("log", base), 1)]))
    return multiply([(base, exponent({}))])


def _excess(one: Expression, other: Expression) -> Expression:
    return call("relu", add([(one, 1), (other, -1)]))


_DERIVED: dict[str, Callable[[Expression], Expression]] = {
    "sqrt": lambda x: multiply([(x, 0.5)]),
    "log10": lambda x: add([(call("log", x), 1 / math.log(10))]),
    "log2": lambda x: add([(call("log", x), 1 / math.log(2))]),
}
_PAIRED: dict[str, Callable[[Expression, Expression], Expression]] = {
    "max": lambda a, b: add([(b, 1), (_excess(a, b), 1)]),
    "min": lambda a, b: add([(a, 1), (_excess(a, b), -1)]),
    "hypot": lambda a, b: multiply([(add([(multiply([(x, 2)]), 1) for x in (a, b)]), 0.5)]),
    "pow": _power,
}


def parse(
    where: str, text: str, variables: Collection[str], known: Mapping[str, Expression]
) -> Expression:
    """The expression in `text`, of `variables`, time and the names `known`. Errors say `where`."""
    if len(text) > _LONGEST:
        raise ParameterError(f"{where} has {len(text):,} characters; the limit is {_LONGEST:,}")
    names: dict[str, Expression] = {name: Sum(value) for name, value in _NUMBERS.items()}
    names |= {**{name: Symbol(name) for name in (TIME, *variables)}, **known}
    return _Parser(where, text.translate(_TYPOGRAPHY), names).whole()


class _Parser:
    def __init__(self, where: str, text: str, names: Mapping[str, Expression]) -> None:
        self._where, self._text, self._names = where, text, names
        self._tokens = [(found[0], found.start()) for found in _TOKEN.finditer(text)]
        self._tokens.append(("", len(text)))
        self._at = self._depth = 0

    def whole(self) -> Expression:
        expression = self._sum()
        if self._next:
            self._unexpected("an operator")
        return expression

    @property
    def _next(self) -> str:
        return self._tokens[self._at][0]

    def _take(self, *tokens: str) -> str:
        token = self._next if self._next in tokens else ""
        self._at += bool(token)
        return token

    def _sum(self) -> Expression:
        terms = [(self._product(), 1.0)]
        while sign := self._take("+", "-"):
            terms.append((self._product(), 1.0 if sign == "+" else -1.0))
        return add(terms)

    def _product(self) -> Expression:
        start, factors = self._at, [(self._signed(), 1.0)]
        while operator := self._take("*", "/"):
            factors.append((self._signed(), 1.0 if operator == "*" else -1.0))
        return self._checked(multiply(factors), start)

    def _signed(self) -> Expression:
        start, self._depth = self._at, self._depth + 1
        if self._depth > _DEEPEST:
            self._fail(f"it is nested over {_DEEPEST} deep; simplify it")
        if sign := self._take("+", "-"):
            found = add([(self._signed(), 1.0 if sign == "+" else -1.0)])
        else:
            found = self._checked(self._atom(), start)
            if self._take("**", "^"):
                found = self._checked(_power(found, self._signed()), start)
        self._depth -= 1
        return found

    def _atom(self) -> Expression:
        if self._take("("):
            return self._arguments(most=1)[0]
        token = self._next
        if re.match(r"\.?[0-9]", token):
            self._at += 1
            return Sum(float(token))
        if not token.isidentifier():
            self._unexpected("a number, a name or a bracket")
        self._at += 1
        if [each for each, _ in self._tokens[self._at :][:3]] == ["(", TIME, ")"] and (
            isinstance(self._names.get(token), Symbol)  # x(t), as SymPy writes a variable
        ):
            self._at += 3
        elif self._take("("):
            return self._call(token)
        # Anywhere but under a power, `e` may be a constant that was forgotten.
        if token not in self._names and (token != "e" or self._next not in ("**", "^")):
            hint = choices(token, self._names)
            self._fail(
                f"{token!r} is unknown; give it an equation, or list it among the constants or the "
                f"inputs{f' ({hint})' * hint.endswith('?')}"
            )
        return self._names.get(token) or Sum(math.e)

    def _call(self, written: str) -> Expression:
        name, functions = _SPELLINGS.get(written, written), [*FUNCTIONS, *_DERIVED, *_PAIRED]
        if name not in functions:
            remedy = f"write {written}*(...) for a product"
            if self._next == TIME:
                remedy += ", but a delayed variable cannot be computed"
            if written not in self._names:
                remedy = choices(written, sorted(functions)).replace(
                    "choose from", "use one such as"
                )
            self._fail(f"there is no function {written!r}; {remedy}")
        arguments = self._arguments(most=8)
        many = name in ("max", "min") and len(arguments) > 2
        if len(arguments) != (needed := 1 + (name in _PAIRED)) and not many:
            self._fail(f"{written} takes {needed} argument(s), not {len(arguments)}; correct it")
        if name in _PAIRED:
            return reduce(_PAIRED[name], arguments)
        return _DERIVED[name](*arguments) if name in _DERIVED else call(name, *arguments)

    def _arguments(self, most: int) -> list[Expression]:
        found = [self._sum()]
        while len(found) < most and self._take(","):
            found.append(self._sum())
        if not self._take(")"):
            self._unexpected("a closing bracket")
        return found

    def _checked(self, expression: Expression, start: int) -> Expression:
        total = as_sum(expression)
        if not all(map(math.isfinite, [total.constant, *(each for _, each in total.terms)])):
            term = self._text[self._tokens[start][1] : self._tokens[self._at][1]].strip()
            self._fail(f"{term!r:.60} has no finite value; change it, or its constants")
        if any(count > _MOST_PARTS for count, _ in enumerate(expression.walk())):
            self._fail(f"it has over {_MOST_PARTS:,} parts; simplify it")
        return expression

    def _unexpected(self, wanted: str) -> NoReturn:
        token, place = self._tokens[self._at]
        if not token:
            self._fail(f"it ends where {wanted} should follow; complete it")
        remedy = "use only numbers, names, functions, brackets and + - * / **"
        if token == "(" or token.isidentifier() or token[0].isdigit():
            remedy = "write * for a product"
        elif token in ",=":
            remedy = "write decimals with a point" if token == "," else "give only the right side"
        self._fail(f"{token!r:.30} at character {place + 1} stands where {wanted} should; {remedy}")

    def _fail(self, fault: str) -> NoReturn:
        raise ParameterError(f"{self._where}, {self._text!r:.80}: {fault}")
