"""Circuits that compute a formula: a PID controller, a Legendre memory, a product and a function.

A neuron cannot go below 0 V, so a signed signal rides on `zero` volts. Every weight is an exact
code of `machine`, so these compile without rounding.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from neurotile._checks.arrays import Floats, real
from neurotile._checks.scalars import finite, instance, positive, whole
from neurotile.errors import ParameterError
from neurotile.library.analog.patch import INNER, Patch
from neurotile.library.analog.sizing import TooFast
from neurotile.library.layers.functions import fit_hinges
from neurotile.machine import Machine
from neurotile.network import Macro

_AMPLIFIER = 4.0  # the gain of a controller's last stage, if its weights need one
_LEAST_TAU, _DERIVATIVE_GAIN = 0.01, 20.0  # of the default filter of a derivative
_MOST_ORDER = 32


def pid(
    kp: float,
    ki: float = 0.0,
    kd: float = 0.0,
    *,
    tau: float | None = None,
    zero: float = 2.0,
    machine: Machine | None = None,
) -> Macro:
    """A controller: `y = zero + (kp + ki / s + kd s / (1 + tau s)) (target - measured)`.

    The integral starts at 0, and stops at the ends of the neurons' range, which limits wind-up.

    Parameters
    ----------
    kp, ki, kd
        The gains: in V/V, in 1/s and in s.
    tau
        Seconds: the filter of the derivative. By default `kd / 20`, or 10 ms if that is longer.
    zero
        The volts at `y` for no effort.
    machine
        The machine whose gain and time-constant codes to use, if not the default.
    """
    kp, ki, kd = finite("kp", kp), finite("ki", ki), finite("kd", kd)
    tau = max(abs(kd) / _DERIVATIVE_GAIN, _LEAST_TAU) if tau is None else positive("tau", tau)
    patch, zero = _patch(machine, zero)
    top, middle = patch.top, patch.top / 2
    target, measured = patch.input("target"), patch.input("measured")
    weights, bias = {target: kp + kd / tau, measured: -kp - kd / tau}, zero
    try:
        if ki:  # its state is the output that the integral alone would give
            state, most = patch.signal(f"{INNER}.variables"), abs(ki) * middle
            patch.integrate(state, zero, {target: ki, measured: -ki}, 0, (0, top), (-most, most))
            weights[state], bias = 1.0, 0.0
        if kd:  # its state is half the filtered error, about the middle
            state = patch.signal(f"{INNER}.variables")
            rate = {target: 0.5 / tau, measured: -0.5 / tau, state: -1 / tau}
            patch.integrate(state, middle, rate, middle / tau, (0, top), (-top / tau, top / tau))
            weights[state], bias = -2 * kd / tau, bias + top * kd / tau
    except TooFast as error:
        raise ParameterError(f"{error}, with a smaller ki or a longer tau") from None
    largest, limit = max(map(abs, weights.values())), patch.largest
    if largest > limit * _AMPLIFIER:
        raise ParameterError(
            f"kp + kd / tau and 2 kd / tau must be within {limit * _AMPLIFIER:g}, but one is "
            f"{largest:g}; lower the gains or lengthen tau, and amplify in the plant"
        )
    if largest > limit / 2:
        smaller = {signal: weight / _AMPLIFIER for signal, weight in weights.items()}
        inner = patch.sum(smaller, middle + (bias - middle) / _AMPLIFIER)
        weights, bias = {inner: _AMPLIFIER}, middle * (1 - _AMPLIFIER)
    patch.sum(weights, bias, "y")
    return patch.network()


def legendre_memory(
    order: int = 6,
    window: float = 0.5,
    *,
    gain: float = 0.5,
    zero: float = 2.0,
    machine: Machine | None = None,
) -> Macro:
    """Holds the recent past of `x` as Legendre coefficients (Voelker and others, NeurIPS 2019).

    `x - zero`, as it was `r * window` ago, is about the sum of `P_k(2 r - 1) (y[k] - zero) / gain`.

    Parameters
    ----------
    order
        How many coefficients `y` has.
    window
        Seconds of the past to hold.
    gain
        Volts at `y` for each volt of a coefficient. With a rough input, a coefficient can be twice
        as large as the input, or more.
    zero
        The volts that stand for 0, at `x` and at `y`.
    machine
        The machine whose gain and time-constant codes to use, if not the default.
    """
    order, window = whole("order", order, 1, _MOST_ORDER), positive("window", window)
    gain, (patch, zero) = positive("gain", gain), _patch(machine, zero)
    row, column = np.indices((order, order + 1))  # the last column is for the input
    rates = (2 * row + 1) * np.where(row < column, -1.0, (-1.0) ** (row - column + 1)) / window
    rates[:, -1] = -gain * rates[:, 0]
    signals = [*(patch.signal("y") for _ in range(order)), patch.input("x")]
    # Each variable hears the others two neurons late, so it listens to where they are heading.
    rates += 2 * patch.machine.neuron.tau * rates[:, :-1] @ rates
    span = min(zero, patch.top / 8), max(zero, patch.top * 7 / 8)
    for state, rate in zip(signals, rates, strict=False):
        most = float(np.linalg.norm(rate)) * patch.top * 3 / 8
        weights = dict(zip(signals, rate.tolist(), strict=True))
        try:
            patch.integrate(state, zero, weights, -zero * rate.sum(), span, (-most, most))
        except TooFast as error:
            raise ParameterError(f"{error}, with a longer window or a lower order") from None
    return patch.network()


def multiplier(
    *, zero: float = 2.0, tolerance: float = 0.01, machine: Machine | None = None
) -> Macro:
    """`y - zero = (a - zero) (b - zero) / reach`, as a difference of two squares.

    `reach` is the distance from `zero` to the far end of the neurons' range. So by default all
    three signals are signed and `reach` is 2 V; with `zero=0`, `y = a b / 4 V`.

    Parameters
    ----------
    zero
        The volts that stand for 0.
    tolerance
        Volts: the largest error on ideal chips.
    machine
        The machine whose gain and time-constant codes to use, if not the default.
    """
    patch, zero = _patch(machine, zero, finer=-1)
    top, middle, reach = patch.top, patch.top / 2, max(zero, patch.top - zero)
    a, b = patch.input("a"), patch.input("b")
    scale, low = 0.9 * top / middle**2, 0.05 * top  # of a square, which then stays off the rails
    weights = {a: (middle - zero) / reach, b: (middle - zero) / reach}
    for sign in (1, -1):
        half = patch.sum({a: 0.5, b: sign / 2}, (1 - sign) * middle / 2)
        square = _fitted(
            patch,
            half,
            lambda volts: low + scale * (volts - middle) ** 2,
            (0, top),
            positive("tolerance", tolerance) * scale * reach / 2,
        )
        weights[square] = sign / scale / reach
    patch.sum(weights, zero + (zero**2 - middle**2) / reach, "y")
    return patch.network()


def static_function(
    function: Callable[[Floats], ArrayLike],
    low: float = 0.0,
    high: float = 4.0,
    *,
    tolerance: float = 0.01,
    machine: Machine | None = None,
) -> Macro:
    """`y = function(x)`, from as few rectifiers as the tolerance allows.

    Parameters
    ----------
    function
        From an array of volts to volts, within the neurons' range. A `Curve` serves.
    low, high
        Volts: the range of `x`. Outside it, `y` goes on in a straight line.
    tolerance
        Volts: the largest error on ideal chips.
    machine
        The machine whose gain and time-constant codes to use, if not the default.
    """
    patch, _ = _patch(machine, 0, finer=-1)
    span = finite("low", low, 0, patch.top), finite("high", high, low, patch.top)
    if not callable(function):
        raise ParameterError(f"function must be a function, such as np.sqrt, not {function!r:.60}")

    def volts(x: Floats) -> Floats:
        try:
            values = function(x)
        except (TypeError, ValueError) as error:
            raise ParameterError(
                f"the function fails on an array ({error}); if it takes one number at a time, wrap "
                "it in np.vectorize"
            ) from error
        found = real("the function's value", values) + 0 * x
        for k in np.flatnonzero(np.abs(found - patch.top / 2) > patch.top / 2 + 1e-9):
            raise ParameterError(
                f"the function gives {found[k]:g} V at {x[k]:g} V, but a neuron reaches from 0 to "
                f"{patch.top:g} V; scale it, or add an offset"
            )
        return np.asarray(found)

    _fitted(patch, patch.input("x"), volts, span, positive("tolerance", tolerance), "y")
    return patch.network()


def _patch(machine: Machine | None, zero: float, finer: int = 0) -> tuple[Patch, float]:
    patch = Patch(instance("machine", machine, Machine | None), finer)
    return patch, finite("zero", zero, 0, patch.top)


def _fitted(
    patch: Patch,
    source: int,
    function: Callable[[Floats], Floats],
    span: tuple[float, float],
    tolerance: float,
    name: str = f"{INNER}.functions",
) -> int:
    """A function within `tolerance`. The weights fit in the mean, so the knots need a margin."""
    fit = fit_hinges(function, *span, tolerance / 2, most=patch.fan_in - 1)
    if fit.error > tolerance / 2 or np.abs(fit.bends).max(initial=0) > 4 * patch.largest:
        raise ParameterError(
            f"{patch.fan_in - 1} rectifiers cannot follow the function that closely, as it bends "
            "too much or too sharply; raise the tolerance, or smooth the function"
        )
    return patch.function(source, function, fit, span, name=name)
