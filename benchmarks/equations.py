"""Equations and filters from the routed bits, against SciPy.

    python benchmarks/equations.py standard|other|hard|lorenz [CHIPS [PART OF A NAME ...]]

Every program is imported with the default arguments. An error is the worst variable's RMS, as a
share of its range in that run. Each of CHIPS sets of `typical` chips (10 by default) is tuned
through the driver, and then simulated afresh. The design was not fitted to the `other` systems.
The `hard` ones show its limits. Times are CPU seconds.
"""

import sys
import time
import warnings

from common import TESTS, one_core_libraries, timed

one_core_libraries()
sys.path.insert(0, str(TESTS))

import numpy as np
from scipy import signal

import neurotile as nt
from support.systems import LORENZ, OMEGA, STANDARD, Filter, Ode, lorenz_figures, sines, step

TYPICAL = nt.Device.typical()


def two_inputs(t):
    return np.c_[np.sin(9 * t), np.cos(20 * t)]


OTHER = {
    "Rössler": Ode(
        {"x": "-y - z", "y": "x + 0.2*y", "z": "0.2 + z*(x - 5.7)"}, {"x": 5, "y": -5}, 18
    ),
    "Duffing, two wells": Ode({"x": "v", "v": "x - x**3 - 0.25*v + 0.2*cos(t)"}, {"x": 1.8}, 25),
    "SEIR": Ode(
        {"S": "-0.6*S*I", "E": "0.6*S*I - E/5", "I": "E/5 - I/7", "R": "I/7"},
        {"S": 0.99, "E": 0.01},
        120,
    ),
    "Sel'kov glycolysis": Ode(
        {"x": "-x + 0.08*y + x**2*y", "y": "0.6 - 0.08*y - x**2*y"}, {"x": 1, "y": 1}, 30
    ),
    "Rosenzweig-MacArthur": Ode(
        {"x": "x*(1 - x/4) - x*y/(1 + x)", "y": "x*y/(1 + x) - 0.55*y"}, {"x": 1, "y": 1}, 50
    ),
    "repressilator": Ode(
        {a: f"10/(1 + {b}**3) - {a}" for a, b in ("ac", "ba", "cb")}, {"a": 1, "b": 2, "c": 4}, 14
    ),
    "Wilson-Cowan": Ode(
        {
            "E": "-E + 1/(1 + exp(2 - 10*E + 10*I - u))",
            "I": "-I + 1/(1 + exp(7 - 10*E - 2*I))",
        },
        {"E": 0.2},
        20,
        inputs={"u": (-1, 1)},
        drive={"u": 0.4},
    ),
    "Euler's top": Ode({"p": "q*r", "q": "-p*r", "r": "-0.51*p*q"}, {"q": 1, "r": 1}, 23),
    "Kuramoto, 3": Ode(
        {
            "a": "1.2 + sin(b - a) + sin(c - a)",
            "b": "0.1 + sin(a - b) + sin(c - b)",
            "c": "-0.7 + sin(a - c) + sin(b - c)",
        },
        {"b": 2, "c": -1},
        8,
    ),
    "Mathieu": Ode({"x": "v", "v": "-(2 + 0.6*cos(2*t))*x"}, {"x": 1}, 14),
    "projectile with drag": Ode(
        {"h": "w", "v": "-0.02*v*sqrt(v**2 + w**2)", "w": "-9.81 - 0.02*w*sqrt(v**2 + w**2)"},
        {"v": 30, "w": 30},
        4.5,
    ),
    "two tanks": Ode(
        {"a": "u - 0.5*sqrt(a)", "b": "0.5*sqrt(a) - 0.4*sqrt(b)"},
        {"a": 0.2, "b": 2},
        40,
        inputs={"u": (0.1, 1)},
        drive={"u": lambda t: 0.5 + 0.3 * np.sin(0.4 * t)},
    ),
    "Gompertz": Ode({"n": "0.5*n*log(1000/n)"}, {"n": 2}, 14),
    "mass-action triple": Ode(
        {"a": "-a*b*c", "b": "0.2 - a*b*c - 0.1*b", "c": "a*b*c - 0.5*c"},
        {"a": 2, "b": 1.5, "c": 0.3},
        12,
    ),
    "Chebyshev high-pass": Filter(
        signal.cheby1(4, 1, OMEGA, "high", analog=True), 1, (step, sines(4, 12, 31))
    ),
    "Bessel, order 8": Filter(signal.bessel(8, 2 * OMEGA, analog=True), 0.4, (step, sines(5, 13))),
    "band-stop": Filter(
        signal.butter(2, [50, 80], "stop", analog=True), 1, (step, sines(3, 10, 21))
    ),
    "resonator, Q 30": Filter(([OMEGA / 30, 0], [1, OMEGA / 30, OMEGA**2]), 4, (sines(10),)),
    "Padé delay": Filter(([-1, 120, -6e3, 1.2e5], [1, 120, 6e3, 1.2e5]), 0.6, (step, sines(2, 7))),
    "PI with a lag": Filter(([20, 30], [1, 20, 0]), 3, (step, sines(1)), {"duration": 3}),
    "2 inputs, 2 outputs": Filter(
        (
            [[-5.0, 30, 0], [-30, -5, 4], [0, 0, -12]],
            [[1, 0], [0, 9], [6, 6]],
            np.eye(2, 3),
            np.eye(2) / 4,
        ),
        1.5,
        (two_inputs,),
    ),
}


HARD = {
    "Brusselator": Ode({"x": "1 + x**2*y - 4*x", "y": "3*x - x**2*y"}, {"x": 1, "y": 1}, 22),
    "Van der Pol, mu 10": Ode({"x": "v", "v": "10*(1 - x**2)*v - x"}, {"x": 2}, 58),
}


def table(cases, chips, parts):
    print("| System | Neurons | Import | Ideal | Untuned | Tuned: median | Worst | Within 5% |")
    print("|---|---|---|---|---|---|---|---|")
    for name, case in cases.items():
        if parts and not any(part in name for part in parts):
            continue
        seconds, program = timed(case.program, time.process_time)
        case.program(machine=nt.Machine.prototype())
        raw = [case.error(program, device=TYPICAL, seed=k) for k in range(chips)]
        tuned = [
            case.error(program.tune(device=TYPICAL, seed=k), device=TYPICAL, seed=k)
            for k in range(chips)
        ]
        cells = [name, str(program).split()[0], f"{seconds:.1f} s", f"{case.error(program):.2%}"]
        if chips:
            cells += [f"{np.median(raw):.0%}", f"{np.median(tuned):.2%}", f"{max(tuned):.2%}"]
            cells.append(f"{sum(each < 0.05 for each in tuned)} of {chips}")
        print("|", " | ".join(cells), "|", flush=True)


def lorenz(chips):
    def show(where, program, **options):
        spread, switches = lorenz_figures(program.solve(duration=150, sample=0.02, **options))
        print(f"{where}: deviations within {spread:.1%}; {switches} switches in the last third")

    print(program := LORENZ.program())
    show("ideal", program)
    with nt.connect(program.configuration, "emulator", board="ulx3s") as board:
        show("emulator", program, driver=board)
    for k in range(chips):
        show(f"tuned {k}", program.tune(device=TYPICAL, seed=k), device=TYPICAL, seed=k)


if __name__ == "__main__":
    which, count = sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else 10
    warnings.simplefilter("ignore", nt.NeurotileWarning)
    STANDARD["pendulum"].program()  # loads the kernels
    if which == "lorenz":
        lorenz(count)
    else:
        table({"standard": STANDARD, "other": OTHER, "hard": HARD}[which], count, sys.argv[3:])
