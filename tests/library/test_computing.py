"""The circuits that compute a formula, against that formula."""

import numpy as np
import pytest
from scipy import signal, special

import neurotile as nt
from neurotile import library
from neurotile.errors import ParameterError

pytestmark = pytest.mark.filterwarnings("error", "default::pytest.PytestUnraisableExceptionWarning")
T = np.linspace(0, 1, 2001)


def exactly(macro):
    config = nt.compile(macro)
    assert config.report.rounding["weights"].worst == 0
    return config


@pytest.mark.parametrize(
    ("kp", "ki", "kd"), [(1.7, 0, 0), (0, 13, 0), (-2.2, -9, -0.03), (17, 40, 0.11), (1, 0.2, 0.5)]
)
def test_pid_has_its_transfer_function(kp, ki, kd):
    tau = max(abs(kd) / 20, 0.01)
    error = np.sin(11 * T) / (abs(kp) + abs(ki) / 5 + 11 * abs(kd))
    inputs = {"target": (T, 1.5 + error + T), "measured": (T, 1.5 + T)}
    found = nt.simulate(exactly(library.pid(kp, ki, kd)), inputs, 1, T[1])["y"][1:, 0] - 2
    parts = ([ki], [1, 0]), ([kd, 0], [tau, 1])
    wanted = kp * error + sum(signal.lsim(each, error, T)[1] for each in parts if each[0][0])
    assert np.abs(found - wanted[1:]).max() < 0.015


def test_pid_brings_a_plant_to_its_target():
    macro = nt.Macro()
    plant = macro.population("plant", 1)
    pid = macro.add(
        "pid", library.pid(1.5, 20, zero=0.5), target=macro.input("x", 1), measured=plant
    )
    macro.link(pid["y"], plant, 0.75, tau=0.108)
    assert nt.simulate(nt.compile(macro), {"x": 1.3}, 1.5)["plant"][-1] == pytest.approx(
        1.3, abs=0.003
    )


def test_the_legendre_memory_gives_back_the_past():
    def past(t):
        return np.sin(7 * t) + 0.4 * np.cos(12 * t)

    config = exactly(library.legendre_memory(8, 0.3))
    held = (nt.simulate(config, {"x": (T, 2 + past(T))}, 1)["y"][-1] - 2) / 0.5
    ago = np.linspace(0, 1, 11)
    recalled = special.eval_legendre(np.arange(8), 2 * ago[:, None] - 1) @ held
    assert recalled == pytest.approx(past(1 - 0.3 * ago), abs=0.01)


@pytest.mark.parametrize(("zero", "reach"), [(2, 2), (0, 4), (1, 3)])
def test_the_multiplier_is_within_its_tolerance(zero, reach):
    a, b = np.random.default_rng(0).uniform(0.01, 3.99, (2, 500, 1))
    found = nt.settle(exactly(library.multiplier(zero=zero)), {"a": a, "b": b})["y"]
    assert np.abs(found - zero - (a - zero) * (b - zero) / reach).max() < 0.01


@pytest.mark.parametrize("tolerance", [0.1, 0.01])
@pytest.mark.parametrize(
    "function", [np.sqrt, lambda x: 2 + 1.5 * np.sin(2 * x), lambda x: np.abs(x - 1.234)]
)
def test_a_static_function_is_within_its_tolerance(function, tolerance):
    x = np.linspace(0.05, 4, 400)[:, None]
    config = exactly(library.static_function(function, 0.05, 4, tolerance=tolerance))
    assert np.abs(nt.settle(config, {"x": x})["y"] - function(x)).max() < tolerance


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: library.pid(100), "must be within 40"),
        (lambda: library.pid(1, 1e5), "smaller ki"),
        (lambda: library.legendre_memory(12, 0.01), "longer window"),
        (lambda: library.static_function(np.sin), "gives -.* add an offset"),
        (lambda: library.static_function(lambda x: x > 2), "cannot follow"),
        (lambda: library.static_function(3), "must be a function"),
        (lambda: library.multiplier(tolerance=1e-5), "raise the tolerance"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(ParameterError, match=message):
        make()


def test_a_function_of_one_number_gets_the_remedy():
    with pytest.raises(nt.NeurotileError, match=r"np\.vectorize"):
        library.static_function(lambda x: max(x, 1))
