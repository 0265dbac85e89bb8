"""The analyses, on systems whose answers are known in closed form."""

from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from neurotile.errors import ParameterError, SimulationError
from neurotile.sim.blocks import (
    Block,
    Port,
    Ports,
    bifurcations,
    equilibria,
    frequency,
    parameter,
    phase_lag,
    sweep,
)
from neurotile.sim.chips import Swimmer
from support.plants import Cart


@dataclass(frozen=True, kw_only=True)
class Cubic(Block):
    def ports(self):
        return Ports(inputs={"u": Port("1")}, states={"x": Port("1")})

    def derivative(self, t, x, u):
        return {"x": u["u"] + x["x"] - x["x"] ** 3}


@dataclass(frozen=True, kw_only=True)
class Bautin(Block):
    """A radius that obeys r' = r (mu + b r² - r⁴), turning at 1 Hz, and a third, decaying state."""

    mu: float = parameter(0.0, "1/s", low=-1, high=1)
    b: float = 1.0
    vectorised = True

    def ports(self):
        return Ports(states={"x": Port("1"), "y": Port("1"), "z": Port("1")})

    def derivative(self, t, x, u):
        square = x["x"] ** 2 + x["y"] ** 2
        rate = (self.mu + self.b * square - square**2 + 2j * np.pi) * (x["x"] + 1j * x["y"])
        return {"x": rate.real, "y": rate.imag, "z": x["x"] - 3 * x["z"]}


def test_every_equilibrium_of_a_cubic_is_found():
    found = equilibria(Cubic(), u=0.2)
    roots = np.sort(np.roots([-1, 0, 1, 0.2]))
    assert_allclose([each.state["x"] for each in found], roots)
    assert_allclose([each.eigenvalues[0] for each in found], 1 - 3 * roots**2, rtol=1e-6)
    assert [each.stable for each in found] == [True, False, True]


def test_a_cart_that_is_pushed_for_ever_has_none():
    assert equilibria(Cart(), force=1, starts=4) == []
    with pytest.raises(SimulationError, match="no isolated equilibrium"):
        bifurcations(Cart(), "force", 1, 2)


def test_the_folds_of_a_cubic():
    diagram = bifurcations(Cubic(), "u", -1, 1)
    assert_allclose(diagram.folds, np.array([-2, 2]) / 27**0.5, rtol=1e-6)
    (branch,) = diagram.rests
    assert branch.values[[0, -1]] == pytest.approx([-1, 1])
    assert (branch.stable == (np.abs(branch.low["x"]) > 3**-0.5)).all()
    assert not diagram.hopf


@pytest.mark.parametrize(("b", "folds"), [(1, [-0.25]), (-1, [])])
def test_cycles_from_a_subcritical_and_a_supercritical_hopf_point(b, folds):
    diagram = bifurcations(Bautin(b=b), "mu", -1, 1)
    assert diagram.hopf == pytest.approx([0], abs=1e-5)
    assert diagram.cycle_folds == pytest.approx(folds, abs=1e-3)
    (cycles,) = diagram.cycles
    square = cycles.high["x"] ** 2
    assert_allclose(cycles.values, square**2 - b * square, atol=5e-3)
    assert_allclose(cycles.frequency, 1, rtol=1e-5)
    assert (cycles.stable == (square > b / 2)).all()
    assert cycles.values[-1] == pytest.approx(1)


@given(st.floats(3, 40), st.floats(-0.49, 0.49))
def test_frequency_and_lag_of_sines(hertz, lag):
    t = np.linspace(0, 2, 4001)
    lead, follow = (3 + np.sin(2 * np.pi * (hertz * t - each)) for each in (0, lag))
    assert frequency(t, lead) == pytest.approx(hertz, rel=1e-3)
    assert phase_lag(t, lead, follow) == pytest.approx(lag, abs=2e-3)


def test_a_ripple_of_rounding_is_not_an_oscillation():
    t = np.linspace(0, 1, 100)
    assert frequency(t, 2.5 + 1e-9 * np.sin(50 * t)) == 0
    with pytest.raises(ParameterError, match="no phase"):
        phase_lag(t, np.sin(50 * t), 0 * t)


def test_a_sweep_of_a_parameter():
    springs = np.array([1.0, 4, 9])
    found = sweep(
        Cart(mass=0.01, drag=0), "spring", springs, lambda run: frequency(run.t, run["x"]),
        force=1, duration=2,
    )  # fmt: skip
    assert_allclose(found, np.sqrt(springs / 0.01) / (2 * np.pi), rtol=1e-4)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: bifurcations(Cubic(), "uu", 0, 1), "did you mean 'u'"),
        (lambda: bifurcations(Cubic(), "u", 1, 0), "above low"),
        (lambda: bifurcations(Cubic(), "u", 0, 1, u=0.5), "cannot be fixed too"),
        (lambda: sweep(Cubic(), "u", 3, len, duration=1), "list of values"),
        (lambda: equilibria(Cubic(), u=np.sin), "needs a constant"),
        (lambda: equilibria(Swimmer()), "delays or events"),
        (lambda: frequency([0, 1], [[1, 2], [3, 4]]), "one column"),
    ],
)
def test_mistakes_are_refused(mistake, message):
    with pytest.raises(ParameterError, match=message):
        mistake()
