"""Turns expressions into the elements of a patch, and scales every signal into its volts.

Whatever depends on one quantity alone is a single function of it, however it is written. A product
of two quantities is a difference of two squares, and a quotient is a product with a reciprocal.
"""

from collections.abc import Callable, Iterable
from functools import reduce
from typing import NamedTuple

import numpy as np

from neurotile._checks.arrays import Floats
from neurotile.errors import CompileError
from neurotile.frontends.equations.expressions import (
    Expression,
    Product,
    Sum,
    Symbol,
    add,
    multiply,
)
from neurotile.frontends.equations.faults import singularity
from neurotile.frontends.equations.parser import TIME
from neurotile.frontends.equations.shapes import Singular, usable
from neurotile.frontends.equations.survey import Survey
from neurotile.frontends.equations.system import FORCING_POINTS, Range
from neurotile.library.analog.patch import Patch
from neurotile.library.layers.functions import fit_hinges

FILL = 0.75
"""The share of the volts that a signal's range takes."""
_FITTED = 0.875  # the share over which a function is fitted, where it stays tame
_CANCELLING = 3.0  # the most by which the ranges of a sum's terms may exceed its own
_MOST_KNOTS = 54
_MOMENT = 1e-4  # of the time in which the fastest variable crosses half its range


class Form(NamedTuple):
    """A quantity in its own units: the volts of some signals, weighted, plus a constant."""

    weights: dict[int, float]
    constant: float = 0.0


class Watch(NamedTuple):
    """A signal that must stay between some volts, and the words for it."""

    signal: int
    low: float
    high: float
    what: str


def mix(parts: Iterable[tuple[Form, float]], constant: float = 0.0) -> Form:
    """A weighted sum."""
    weights: dict[int, float] = {}
    for form, share in parts:
        constant += share * form.constant
        for signal, weight in form.weights.items():
            weights[signal] = weights.get(signal, 0.0) + share * weight
    return Form({signal: weight for signal, weight in weights.items() if weight}, constant)


class Lowering:
    """Builds expressions into `patch`. A function errs by at most `accuracy` of its range."""

    def __init__(self, survey: Survey, patch: Patch, accuracy: float) -> None:
        self.patch, self._survey, self._accuracy = patch, survey, accuracy
        self.forms: dict[Expression, Form] = {}
        self.volts: dict[int, Floats] = {}
        """Each signal at the survey's points, and a `moment` later: `[2, point]`."""
        self.moment = _MOMENT / (survey.fastest.rate or 1 / survey.system.duration)
        self.lags: dict[int, int] = {}
        """How many neurons each signal has passed since the variables."""
        self.forcing: list[tuple[Expression, Form]] = []
        """The functions of time alone, which the host plays."""
        self.watches: list[Watch] = []
        self.where = ""
        """The words for the equation in hand."""
        self._sums: dict[tuple[float, ...], int] = {}
        self._squares: dict[int, Form] = {}

    def scale(self, low: float, high: float, fill: float = FILL) -> tuple[float, float]:
        """The gain and the offset that take a range to the middle of the volts."""
        gain = fill * self.patch.top / (high - low)
        return gain, self.patch.top / 2 - gain * (high + low) / 2

    def declare(self, signal: int, values: Floats, gain: float, offset: float, lag: int) -> Form:
        """Note that a signal carries `gain * values + offset` volts, and return their form."""
        self.volts[signal] = np.broadcast_to(gain * values + offset, (2, len(self._survey.t)))
        self.lags[signal] = lag
        return Form({signal: 1 / gain}, -offset / gain)

    def watch(self, signal: int, what: str, span: Range | None = None) -> None:
        """Have runs check that a neuron does not clip, or stray far from some `span` of volts."""
        top = self.patch.top
        low, high = span or (0, top)
        low, high = max(low - top / 40, top / 200), min(high + top / 40, top - top / 200)
        self.watches.append(Watch(signal, low, high, what))

    def values(self, form: Form) -> Floats:
        """A form at the survey's points, and a moment later."""
        start = np.full((2, len(self._survey.t)), form.constant)
        return sum((weight * self.volts[k] for k, weight in form.weights.items()), start)

    def range(self, form: Form) -> Range:
        """What to allow for a form. It is wider where large terms cancel, since they may not."""
        if len(form.weights) > self.patch.fan_in - 1:
            raise CompileError(
                f"{self.where} has {len(form.weights)} terms in one sum, but a neuron has lines "
                f"for {self.patch.fan_in - 1}; use fewer, or a machine with more synapse_chips"
            )
        values = self.values(form)[0]
        terms = sum(abs(weight) * np.ptp(self.volts[k]) for k, weight in form.weights.items())
        least = max(terms / _CANCELLING, sum(map(abs, form.weights.values())) * self.patch.top / 20)
        room = max((least or abs(form.constant) or 1) - np.ptp(values), 0) / 2
        return float(values.min() - room), float(values.max() + room)

    def form(self, expression: Expression) -> Form:
        """Any expression, from the elements that it needs."""
        if expression not in self.forms:
            self.forms[expression] = self._build(expression)
        return self.forms[expression]

    def _build(self, expression: Expression) -> Form:
        if expression.symbols == {TIME}:
            return self._played(expression)
        if isinstance(expression, Sum):
            groups: dict[object, list[tuple[Expression, float]]] = {}
            for term, weight in expression.terms:
                alone = term.core == term and term.symbols != {TIME}
                groups.setdefault((term.core, alone), []).append((term, weight))
            return mix(map(self._group, groups.values()), expression.constant)
        if expression.core != expression:
            return self._function(expression)
        assert isinstance(expression, Product), "every symbol is declared"
        factors: dict[Expression, list[tuple[Expression, float]]] = {}
        for base, power in expression.factors:
            factors.setdefault(base.core, []).append((base, power))
        forms = [self.form(multiply(each)) for each in factors.values()]
        return reduce(lambda one, other: self._product(one, other, expression), forms)

    def _group(self, terms: list[tuple[Expression, float]]) -> tuple[Form, float]:
        """Terms of one quantity as one element, which multiples of them share."""
        first = terms[0][1]
        total = add((term, weight / first) for term, weight in terms)
        if len(terms) > 1 and total.symbols != {TIME} and total not in self.forms:
            self.forms[total] = self._function(total)
        return self.form(total), first

    def _played(self, expression: Expression) -> Form:
        t = np.linspace(0, self._survey.system.duration, FORCING_POINTS)
        with np.errstate(all="ignore"):
            values, now = expression({TIME: t}), expression({TIME: self._survey.t})
        if not np.isfinite(values).all():
            raise singularity(expression, self.where, f"at t = {t[~np.isfinite(values)][0]:g}")
        low, high = min(values.min(), now.min()), max(values.max(), now.max())
        scale = self.scale(low, high) if low < high else self.scale(low - 1, high + 1)
        self.forcing.append((expression, self.declare(self.patch.input(TIME), now, *scale, lag=0)))
        return self.forcing[-1][1]

    def _function(self, expression: Expression) -> Form:
        outer = expression.replace({expression.core: Symbol("")})
        signal, gain, offset = self._carrier(self.form(expression.core), expression)
        try:
            return self._shaped(signal, lambda v: outer({"": gain * v + offset}), expression)
        except Singular as fault:
            value = round(fault.volts + offset / gain, 3) * gain + 0
            place = f"near {expression.core} = {value:.3g}"
            raise singularity(expression, self.where, place) from None

    def _product(self, one: Form, other: Form, whole: Expression) -> Form:
        """About the middles of their ranges, `a b` is `((a + b)² - (a - b)²) / 4`."""
        spans = map(self.range, (one, other))
        (a, p), (b, q) = (((high + low) / 2, (high - low) / 2) for low, high in spans)
        parts = [(one, b), (other, a)]
        for sign in (1, -1):
            both = mix([(one, 1 / p), (other, sign / q)], -a / p - sign * b / q)
            parts.append((self._square(both, whole), sign * p * q / 4))
        return mix(parts, -a * b)

    def _square(self, form: Form, whole: Expression) -> Form:
        if not form.weights:
            return Form({}, form.constant**2)
        signal, gain, offset = self._carrier(form, whole)
        middle = self.patch.top / 2
        if signal not in self._squares:
            self._squares[signal] = self._shaped(signal, lambda v: (v - middle) ** 2, whole)
        centre = gain * middle + offset
        parts = (self._squares[signal], gain**2), (form, 2 * centre)
        return mix(parts, -(centre**2))

    def _carrier(self, form: Form, whole: Expression) -> tuple[int, float, float]:
        """One signal that holds a form, as `gain * volts + offset`."""
        signals = sorted(form.weights)
        first = form.weights[signals[0]]
        if len(signals) == 1:
            return signals[0], first, form.constant
        unit = Form({k: form.weights[k] / first for k in signals})
        key = (*signals, *(float(f"{each:.9g}") for each in unit.weights.values()))
        gain, offset = self.scale(*self.range(unit))
        if key not in self._sums:
            signal = self._sums[key] = self.patch.sum(mix([(unit, gain)]).weights, offset)
            lag = 1 + max(self.lags[k] for k in signals)
            self.declare(signal, self.values(unit), gain, offset, lag)
        return self._sums[key], first / gain, form.constant - first * offset / gain

    def _shaped(self, source: int, function: Callable[[Floats], Floats], whole: Expression) -> Form:
        """A function of a signal's volts."""
        top, visited = self.patch.top, self.volts[source]
        shape = usable(function, visited[0], (top * (1 - _FITTED) / 2, top * (1 + _FITTED) / 2))
        gain, offset = self.scale(shape.least, shape.most, _FITTED)

        def volts(heard: Floats) -> Floats:
            return gain * shape.function(heard) + offset

        most = min(_MOST_KNOTS, self.patch.fan_in - 1)
        fit = fit_hinges(volts, *shape.span, self._accuracy * _FITTED * top, most=most)
        signal = self.patch.function(source, volts, fit, shape.span, visited[0])
        if self.patch.names[source] not in self.patch.inputs:
            self.watch(source, f"the term {whole} in {self.where}", shape.span)
        values = shape.function(visited.clip(*shape.span))
        return self.declare(signal, values, gain, offset, self.lags[source] + 2)
