"""Equations and filters to try, and their solutions by SymPy and SciPy alone."""

from dataclasses import dataclass, field

import numpy as np
import sympy
from scipy import signal
from scipy.integrate import solve_ivp

import neurotile as nt


def worst_share(found, truth):
    """The worst variable's RMS error, as a share of its range in this run. Time runs down."""
    found, truth = (np.reshape(each, (len(truth), -1)) for each in (found, truth))
    return float((np.sqrt(np.mean((found - truth) ** 2, axis=0)) / np.ptp(truth, axis=0)).max())


@dataclass
class Ode:
    equations: dict
    initial: dict
    duration: float
    constants: dict = field(default_factory=dict)
    inputs: dict = field(default_factory=dict)
    drive: dict = field(default_factory=dict)  # a number or a function of time for each input

    def program(self, **options):
        return nt.import_ode(
            self.equations,
            constants=self.constants,
            initial=self.initial,
            inputs=self.inputs,
            duration=self.duration,
            **options,
        )

    def truth(self, t):
        names = {k: sympy.Symbol(k) for k in ("t", *self.equations, *self.drive)}
        rates = [sympy.sympify(each, names | self.constants) for each in self.equations.values()]
        rate = sympy.lambdify(list(names.values()), rates)

        def slopes(t, state):
            return rate(t, *state, *(u(t) if callable(u) else u for u in self.drive.values()))

        start = [self.initial.get(name, 0) for name in self.equations]
        limits = {"rtol": 1e-9, "atol": 1e-12, "max_step": t[-1] / 500}
        return solve_ivp(slopes, (0, t[-1]), start, "LSODA", t, **limits).y.T

    def error(self, program, **chips):
        result = program.solve(self.drive, self.duration, self.duration / 400, **chips)
        return worst_share(np.transpose([result[k] for k in self.equations]), self.truth(result.t))


@dataclass
class Filter:
    system: object
    duration: float
    drives: tuple  # functions of an array of times
    options: dict = field(default_factory=dict)

    def program(self, **options):
        return nt.import_lti(self.system, amplitude=1.0, **self.options, **options)

    def error(self, program, **chips):
        t, errors = np.linspace(0, self.duration, 2001), []
        for drive in self.drives:
            result = program.solve({"u": (t, drive(t))}, self.duration, 4 * t[1], **chips)
            errors.append(worst_share(result["y"], signal.lsim(self.system, drive(t), t)[1][::4]))
        return max(errors)


def step(t):
    return np.ones_like(t)


def sines(*hertz):
    return lambda t: np.mean([np.sin(2 * np.pi * each * t) for each in hertz], axis=0)


def legendre(order, window):
    """The Legendre memory of Voelker, Kajić and Eliasmith (2019), with every state an output."""
    i, j = np.indices((order, order))
    a = (2 * i + 1) * np.where(i < j, -1, (-1.0) ** (i - j + 1)) / window
    b = (2 * i[:, :1] + 1) * (-1.0) ** i[:, :1] / window
    return signal.lti(a, b, np.eye(order), np.zeros((order, 1)))


def heat(points):
    names = ["0", *(f"T{k}" for k in range(points)), "0"]
    return {b: f"{a} - 2*{b} + {c}" for a, b, c in zip(names, names[1:], names[2:], strict=False)}


OMEGA = 2 * np.pi * 10
LORENZ = Ode(
    {"x": "10*(y - x)", "y": "x*(28 - z) - y", "z": "x*y - 8/3*z"}, {"x": 1, "y": 1, "z": 20}, 40
)
STANDARD = {
    "damped oscillator": Ode({"x": "v", "v": "-x - 0.2*v"}, {"x": 1}, 19),
    "pendulum": Ode({"a": "w", "w": "-9.81*sin(a)"}, {"a": 2}, 8),
    "Van der Pol": Ode(
        {"x": "v", "v": "mu*(1 - x**2)*v - x + u"},
        {"x": 1},
        20,
        {"mu": 1.0},
        {"u": (-0.5, 0.5)},
        {"u": 0.2},
    ),
    "Lotka-Volterra": Ode({"x": "1.5*x - x*y", "y": "x*y - 3*y"}, {"x": 10, "y": 5}, 14),
    "FitzHugh-Nagumo": Ode(
        {"v": "v - v**3/3 - w + 0.5", "w": "0.08*(v + 0.7 - 0.8*w)"}, {"v": -1, "w": 1}, 130
    ),
    "Michaelis-Menten": Ode({"s": "-s/(0.5 + s)", "p": "s/(0.5 + s)"}, {"s": 5}, 10),
    "heat, 8 points": Ode(heat(8), {"T2": 1, "T3": 1}, 30),
    "low-pass, order 4": Filter(
        signal.lti(*signal.butter(4, OMEGA, analog=True)), 0.6, (step, sines(3, 9, 17))
    ),
    "band-pass, Q 5": Filter(
        signal.lti([OMEGA / 5, 0], [1, OMEGA / 5, OMEGA**2]), 1, (step, sines(10), sines(3, 9, 17))
    ),
    "Legendre, order 6": Filter(legendre(6, 0.5), 1.5, (step, sines(0.7, 2, 3.1))),
}


def lorenz_figures(result):
    """The worst relative error of a standard deviation, and the lobes changed in the last third."""
    usual = np.array([7.93, 9.01, 8.61])  # by SciPy, over 2,000 units of time
    spreads = np.array([result[name].std() for name in "xyz"])
    late = np.sign(result["x"][2 * len(result.t) // 3 :])
    return float(np.abs(spreads / usual - 1).max()), int(np.count_nonzero(np.diff(late)))
