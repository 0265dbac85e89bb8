"""Turns a linear system from SciPy or python-control into equations that bear rounding.

The realisation is the balanced one, in which each variable is as easy to excite as it is to see.
Errors in its coefficients move the response least, it stays stable under them, and variables that
do not matter can be dropped.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, signal

from neurotile._checks.arrays import Floats, floats
from neurotile._checks.scalars import positive
from neurotile.errors import CompileError, ParameterError
from neurotile.frontends.equations.expressions import Expression, Symbol, add
from neurotile.frontends.equations.system import System

MOST_VARIABLES = 50
_NEGLIGIBLE = 1e-6  # of the largest Hankel singular value
_STILL = 1e-7  # of the fastest pole: a slower decay counts as none
_SETTLED = 5.0  # time constants
_MOST_RADIANS = 400.0  # of the fastest ringing, in a probe
_DRIFT = 20.0, 5.0  # by default an integrator has room for so many amplitudes, or seconds
_STEPS = 300  # of each length, in the sum over an impulse response


class Realisation(NamedTuple):
    """`dx/dt = a x + b u` and `y = c x + d u`."""

    a: Floats
    b: Floats
    c: Floats
    d: Floats


def system_of_lti(given: object, amplitude: object, duration: float | None) -> tuple[System, bool]:
    """The equations, scaled for any input within `amplitude`; and whether all their poles decay."""
    a, b, c, d = _realised(given)
    reach = floats("amplitude", amplitude)
    if reach.shape not in ((), (b.shape[1],)) or (reach <= 0).any():
        raise ParameterError(
            f"amplitude must be above 0, as one number or one for each of the {b.shape[1]} "
            f"input(s), not {amplitude!r:.60}"
        )
    reach = np.broadcast_to(reach, b.shape[1])
    duration = None if duration is None else positive("duration", duration)
    if len(a) > 10 * MOST_VARIABLES:
        raise CompileError(f"the system has {len(a):,} variables; reduce it to {MOST_VARIABLES}")
    poles = np.linalg.eigvals(a)
    lasting = poles.real > -_STILL * np.abs(poles).max(initial=1e-9)
    _refuse_growth(poles, duration)
    shift = lasting.any() * (2 * poles.real.max(initial=0) + 1 / (duration or _DRIFT[1]))
    a, b, c, d = scaled = _balanced(Realisation(a, b * reach, c, d * reach), shift)
    settling = _SETTLED / -poles.real[~lasting].max(initial=-np.inf) or 1.0
    if lasting.any():
        duration = duration or _drifting_time(scaled, poles, reach.max())
    bounds = _peaks(scaled, duration if lasting.any() else 2 * settling)
    ringing = np.abs(poles.imag).max(initial=1e-9)
    states, inputs, outputs = _labels("x", len(a)), _labels("u", len(reach)), _labels("y", len(c))
    matrix = np.block([[a, b / reach], [c, d / reach]])
    rows: list[Expression] = [
        add(zip(map(Symbol, states + inputs), row, strict=True)) for row in matrix
    ]
    system = System(
        rates=dict(zip(states, rows, strict=False)),
        initial=np.zeros(len(a)),
        inputs={name: (-each, each) for name, each in zip(inputs, reach.tolist(), strict=True)},
        outputs=dict(zip(outputs, rows[len(a) :], strict=True)),
        duration=duration or min(settling, _MOST_RADIANS / ringing),
        ranges={name: (-each, each) for name, each in zip(states + outputs, bounds, strict=True)},
        matrix=matrix[: len(a)],
    )
    return system, not lasting.any()


def _labels(port: str, size: int) -> list[str]:
    return [port] if size == 1 else [f"{port}[{k}]" for k in range(size)]


def _realised(given: Any) -> Realisation:
    """Any realisation of what a user gives."""
    if getattr(given, "dt", None):
        raise ParameterError(
            "the system is in discrete time, and the machine works in continuous time; design it "
            "with analog=True, or convert it"
        )
    if all(hasattr(given, name) for name in "ABCD"):
        parts = [getattr(given, name) for name in "ABCD"]
    elif isinstance(given, signal.ZerosPolesGain):
        parts = [given.zeros, given.poles, given.gain]
    elif isinstance(given, signal.TransferFunction):
        parts = [given.num, given.den]
    elif hasattr(given, "num") and hasattr(given, "den"):  # python-control: [output][input]
        return _joined([list(map(_ratio, *row)) for row in zip(given.num, given.den, strict=True)])
    elif isinstance(given, tuple | list) and len(given) in (2, 3, 4):
        parts = list(given)
    elif isinstance(given, np.ndarray) and given.shape[1:] == (6,):
        raise ParameterError(
            'the system looks like second-order sections; design it with output="zpk" instead'
        )
    else:
        raise ParameterError(
            "the system must be a SciPy or python-control system, (num, den), (zeros, poles, gain) "
            f"or (A, B, C, D), not {given!r:.60}"
        )
    if len(parts) == 3:
        try:
            parts = list(signal.zpk2tf(*parts))
        except (TypeError, ValueError) as error:
            raise ParameterError(
                f"(zeros, poles, gain) cannot be read: {error}; correct them"
            ) from None
        if any(map(np.iscomplexobj, parts)):
            raise ParameterError("a complex zero or pole has no conjugate; give them in pairs")
    if len(parts) == 2:
        return _joined(
            [[_ratio(each, parts[1])] for each in np.atleast_2d(floats("num", parts[0]))]
        )
    a, b, c, d = (
        np.atleast_2d(floats(name, part)) for name, part in zip("ABCD", parts, strict=True)
    )
    if len(b) == 1 != len(a):  # a flat list, for one input
        b = b.T
    if not a.size:  # a plain gain
        a, b, c = np.empty((0, 0)), np.empty((0, d.shape[1])), np.empty((len(d), 0))
    elif not d.any():
        d = np.zeros((len(c), b.shape[1]))
    if (a.shape, b.shape, c.shape) != ((len(a),) * 2, (len(a), d.shape[1]), (len(d), len(a))):
        raise ParameterError(
            f"A, B, C and D have the shapes {a.shape}, {b.shape}, {c.shape} and {d.shape}; give "
            "(n, n), (n, inputs), (outputs, n) and (outputs, inputs)"
        )
    return Realisation(a, b, c, d)


def _ratio(num: object, den: object) -> Realisation:
    """The companion form of one transfer function."""
    above, below = (
        np.trim_zeros(np.ravel(floats(k, v)), "f") for k, v in (("num", num), ("den", den))
    )
    if not len(below):
        raise ParameterError("the denominator is 0; give its coefficients, highest power first")
    if len(above) > len(below):
        raise CompileError(
            f"the system has {len(above) - 1} zero(s) and only {len(below) - 1} pole(s), so its "
            "gain grows without limit; add a pole above the band of interest"
        )
    above, below = np.pad(above, (len(below) - len(above), 0)) / below[0], below / below[0]
    a = np.eye(len(below) - 1, k=-1)
    a[:1] = -below[1:]
    return Realisation(a, np.eye(len(a), 1), (above - above[0] * below)[None, 1:], above[None, :1])


def _joined(table: list[list[Realisation]]) -> Realisation:
    """One system from one for each output and input."""
    parts = [
        (row, column, each) for row, line in enumerate(table) for column, each in enumerate(line)
    ]
    outputs, inputs = np.eye(len(table)), np.eye(len(table[0]))
    size = sum(len(each.a) for _, _, each in parts)
    return Realisation(
        linalg.block_diag(*(each.a for _, _, each in parts)).reshape(size, size),
        np.vstack([each.b * inputs[column] for _, column, each in parts]),
        np.hstack([outputs[:, [row]] * each.c for row, _, each in parts]),
        np.array([[each.d.item() for each in line] for line in table]),
    )


def _balanced(system: Realisation, shift: float) -> Realisation:
    """By square roots of the Gramians. For those, the poles are moved left by `shift`."""
    a, b, c, d = system
    for _ in range(2 * bool(len(a))):  # the second round mends the rounding of the first
        scale = linalg.matrix_balance(a, permute=False, separate=True)[1][0]
        a, b, c = a * scale / scale[:, None], b / scale[:, None], c * scale
        moved = a - shift * np.eye(len(a))
        reached = _root(linalg.solve_continuous_lyapunov(moved, -b @ b.T))
        each = np.linalg.norm(c @ reached, axis=1, keepdims=True)  # every output counts alike
        seen = c / np.where(each > 0, each, 1)
        seen = _root(linalg.solve_continuous_lyapunov(moved.T, -seen.T @ seen))
        left, values, right = np.linalg.svd(seen.T @ reached)
        kept = values > _NEGLIGIBLE * values[0]
        into = (seen @ left[:, kept] / np.sqrt(values[kept])).T
        back = reached @ right[kept].T / np.sqrt(values[kept])
        a, b, c = into @ a @ back, into @ b, c @ back
        if not len(a):
            break
    if len(a) > MOST_VARIABLES:
        raise CompileError(f"the system needs {len(a)} variables; reduce it to {MOST_VARIABLES}")
    return Realisation(a, b, c, d)


def _root(gramian: Floats) -> Floats:
    sizes = np.sqrt(np.abs(gramian.diagonal()))
    sizes[sizes == 0] = 1
    values, vectors = np.linalg.eigh(gramian / sizes / sizes[:, None])
    return np.asarray(sizes[:, None] * vectors * np.sqrt(values.clip(0)))


def _refuse_growth(poles: Any, duration: float | None) -> None:
    if len(poles) and (pole := poles[poles.real.argmax()]).real * (duration or 1e3) > np.log(1e3):
        digital = ", or design it with analog=True if it is a digital filter" * bool(
            np.abs(poles).max() < 1
        )
        raise CompileError(
            f"the solution blows up: the pole at {np.real_if_close(pole).item():.4g} rad/s grows "
            f"a thousandfold in {np.log(1e3) / pole.real:.3g} s; stabilise the system, or give a "
            f"shorter duration{digital}"
        )


def _drifting_time(system: Realisation, poles: Any, amplitude: float) -> float:
    """How long an output may take to drift by some amplitudes, or to ring for a few periods."""
    ringing = np.abs(poles.imag).max()
    least = 8 * np.pi / ringing if ringing > 1e-3 else 0
    room = _DRIFT[0] * amplitude + np.abs(system.d).max()
    for seconds in _DRIFT[1] / 2.0 ** np.arange(10):
        if seconds < 2 * least or max(_peaks(system, seconds)[len(system.a) :]) <= room:
            break
    return float(max(seconds, least))


def _peaks(system: Realisation, duration: Any) -> list[float]:
    """The most that each variable and output can reach: the area under its impulse responses."""
    a, response, c, d = system
    areas, t = np.r_[np.zeros(len(a)), np.abs(d).sum(axis=1)], 0.0
    step = min(0.05 / np.linalg.norm(a) if a.any() else np.inf, duration / _STEPS)
    while len(a) and t < duration * (1 - 1e-9):
        step = min(step, (duration - t) / _STEPS)
        half = linalg.expm(a * step / 2)
        for _ in range(_STEPS):
            response = half @ response
            areas += step * np.abs(np.vstack([response, c @ response])).sum(axis=1)
            response = half @ response
        t, step = t + _STEPS * step, step * 1.7
    return [each or 1.0 for each in areas.tolist()]
