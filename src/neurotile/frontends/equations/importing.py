"""The two ways in: differential equations, and linear systems."""

import os
import warnings
from collections.abc import Mapping
from typing import Any

from numpy.typing import ArrayLike

from neurotile._checks.scalars import finite, positive
from neurotile._files.disk import StrPath
from neurotile.compiler.driver import machine_of
from neurotile.errors import NeurotileWarning, ParameterError
from neurotile.frontends.equations.file import read_equations
from neurotile.frontends.equations.fitting import fit
from neurotile.frontends.equations.lti import system_of_lti
from neurotile.frontends.equations.program import Program
from neurotile.frontends.equations.system import System, system_of
from neurotile.machine import Calibration, Machine

TOLERANCE = 0.01


def import_ode(
    equations: Mapping[Any, Any] | StrPath,
    constants: Mapping[Any, Any] | None = None,
    initial: Mapping[Any, Any] | None = None,
    inputs: Mapping[Any, ArrayLike] | None = None,
    duration: float | None = None,
    *,
    outputs: Mapping[Any, Any] | None = None,
    ranges: Mapping[Any, ArrayLike] | None = None,
    tolerance: float | None = None,
    speed: float | None = None,
    machine: Machine | None = None,
    calibration: Calibration | None = None,
) -> Program:
    """Scale, place and route a system of differential equations, and check it against SciPy.

    Parameters
    ----------
    equations
        The rate of each variable, as text, a number or a SymPy expression; `t` is time. Or the
        path of a TOML file, to which the other arguments then add.
    constants
        A number for each name, or a formula of earlier ones.
    initial
        The first value of each variable: 0 by default.
    inputs
        The range `(low, high)` of each input, in its own units.
    duration
        The length of a run, in the equations' own unit of time. Variables are scaled for the values
        that they reach in that time.
    outputs
        Further formulas to compute. The equations and later outputs may use their names.
    ranges
        `(low, high)` for some variables or outputs, in their own units, in place of the ranges that
        trial runs find.
    tolerance
        The RMS error to allow, as a share of each variable's range: 0.01 by default.
    speed
        The units of the equations' time in a second on the machine: 1 is real time. By default it
        is chosen to suit the filters.
    machine
        The machine to route for: by default, the smallest that fits.
    calibration
        Measurements of one machine. The program avoids its defects, and allows for its gains,
        offsets and time constants.

    Raises
    ------
    ParameterError
        If the text cannot be read, or has an unknown name or function.
    CompileError
        If the solution blows up, meets a singularity, or is too fast or stiff for the filters.
    """
    given = {"constants": constants, "initial": initial, "inputs": inputs, "outputs": outputs}
    more: dict[str, Any] = {**given, "ranges": ranges, "duration": duration}
    if isinstance(equations, str | os.PathLike):
        found = read_equations(equations, more | {"tolerance": tolerance, "speed": speed})
        with found.blamed():
            return program_of(found.system, found.tolerance, found.speed, machine, calibration)
    if duration is None:
        raise ParameterError(
            "the equations need a duration, as variables are scaled for what they reach in a run; "
            "give one in their own unit of time, such as duration=10"
        )
    return program_of(system_of(equations, **more), tolerance, speed, machine, calibration)


def import_lti(
    system: Any,
    amplitude: ArrayLike = 1.0,
    *,
    duration: float | None = None,
    tolerance: float | None = None,
    speed: float = 1.0,
    machine: Machine | None = None,
    calibration: Calibration | None = None,
) -> Program:
    """A linear system in real time, from the input `u` to the output `y`. It starts at rest.

    Parameters
    ----------
    system
        In continuous time: a SciPy `lti`, a python-control system, or a tuple `(num, den)`,
        `(zeros, poles, gain)` or `(A, B, C, D)`. It may have several inputs and outputs.
    amplitude
        The largest magnitude of the input, or of each, in its own units. No signal within it makes
        a stable system clip.
    duration
        Seconds for which an integrator or an undamped resonance has room to grow. It is also the
        length of the trial runs, which by default last until the system has settled.
    speed
        A factor on time: below 1, the system runs in slow motion.
    tolerance
        The RMS error to allow, as a share of each output's range: 0.01 by default.
    machine, calibration
        As for `import_ode`.
    """
    found, decays = system_of_lti(system, amplitude, duration)
    program = program_of(found, tolerance, positive("speed", speed), machine, calibration)
    if not decays and duration is None:
        warnings.warn(
            f"the system has a pole that does not decay, so it has room for the full amplitude for "
            f"only {found.duration:.3g} s; give the duration that you need",
            NeurotileWarning,
            stacklevel=2,
        )
    return program


def program_of(
    system: System,
    tolerance: float | None,
    speed: float | None,
    machine: Machine | None,
    calibration: Calibration | None,
) -> Program:
    """The program for a checked system. It warns if that misses the tolerance."""
    tolerance = finite("tolerance", TOLERANCE if tolerance is None else tolerance, 1e-5, 1)
    machine = machine_of(machine, calibration)
    speed = None if speed is None else positive("speed", speed)
    best = fit(system, tolerance, speed, machine, calibration)
    routes, errors = best.routes, best.verdict.errors
    if best.error > tolerance:
        remedy = (
            "use a larger machine, " * bool(machine) + "shorten the duration, narrow the ranges,"
        )
        if system.matrix is not None:
            remedy = "change the speed, so that the poles lie nearer to 10 Hz,"
        warnings.warn(
            f"{max(errors, key=errors.__getitem__)} is off by {best.error:.2%} of its range on "
            f"ideal chips, above the tolerance of {tolerance:.2%}, and more neurons do not mend "
            f"that; {remedy} or raise the tolerance",
            NeurotileWarning,
            stacklevel=3,
        )
    return Program(routes, routes.codes(), errors, tolerance)
