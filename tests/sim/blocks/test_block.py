from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from neurotile.errors import ParameterError, SimulationError
from neurotile.sim.blocks import Block, Port, Ports, System, parameter
from support.plants import Cart


@dataclass(frozen=True, kw_only=True)
class Scalar(Block):
    """dx/dt = rate(x, u), and y = seen(x, u)."""

    rate: object = lambda x, u: u
    seen: object = lambda x, u: u

    def ports(self):
        return Ports(
            inputs={"u": Port("V", default=0, low=-10)},
            states={"x": Port("V")},
            outputs={"y": Port("V")},
        )

    def derivative(self, t, x, u):
        return {"x": self.rate(x["x"], u["u"])}

    def observe(self, t, x, u):
        return {"y": self.seen(x["x"], u["u"])}


def test_a_spring_swings_as_a_cosine():
    trace = Cart(mass=1, drag=0, spring=4).simulate(
        force=0, duration=3.0, sample=0.1, initial={"x": 1}
    )
    assert trace.t.shape == trace["x"].shape == (31,)
    assert_allclose(trace["x"], np.cos(2 * trace.t), atol=1e-6)


@given(st.integers(1, 98), st.sampled_from([1e-6, 1e-4, 1e-2]), st.sampled_from([0.01, 0.1, 1.0]))
def test_no_pulse_is_stepped_over(start, width, sample):
    times = start / 100 + np.array([0, 0, width, width])
    trace = Scalar().simulate(u=(times, [0, 5, 5, 0]), duration=1.0, sample=sample)
    assert trace["x"][-1] == pytest.approx(5 * width, rel=1e-4, abs=1e-7)


def test_a_function_is_looked_at_between_samples():
    trace = Scalar().simulate(u=lambda t: float(0.7 < t < 0.703), duration=1.0)
    assert trace["x"][-1] == pytest.approx(0.003, abs=1e-6)


def test_mismatch_is_seeded_positive_and_of_the_stated_size():
    masses = Cart(mass=2, mismatch=0.2).actual("mass", 20_000)
    assert (masses.mean(), masses.std()) == pytest.approx((2, 0.4), rel=0.02)
    one, same, other = (Cart(mismatch=0.2, seed=seed).actual("mass") for seed in (1, 1, 2))
    assert one == same != other
    assert Cart().actual("mass") == 0.02


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: Cart(mass=0), r"Cart.mass \(kg\) must be a finite number above 0"),
        (lambda: Cart(drag=float("nan")), "Cart.drag"),
        (lambda: Cart(mismatch=10), "from 0 to 1"),
        (lambda: Cart().replace(mas=1), "did you mean 'mass'"),
        (lambda: Cart().simulate(duration=1), r"no signal.*unit: N"),
        (lambda: Cart().simulate(duration=1, forse=1), "did you mean 'force'"),
        (lambda: Cart().simulate(duration=1, force=[1, 2]), "give 1 value"),
        (lambda: Cart().simulate(duration=1, force=([1, 0], [1, 2])), "sort them"),
        (lambda: Cart().simulate(duration=1, force=lambda t: np.nan), "at 0 s holds nan"),
        (lambda: Cart().simulate(duration=-1, force=1), "duration"),
        (lambda: Cart().simulate(duration=1, force=1, initial={"y": 1}), "no state 'y'"),
        (lambda: Scalar().simulate(duration=1, u=-11), "from -10"),
        (lambda: Scalar(rate=lambda x, u: [1, 2]).simulate(duration=1), "1 number.*'x'"),
        (lambda: Port("V", low=1, high=0), "below its high"),
        (lambda: Block().simulate(duration=1), "must define ports"),
        (type("Bare", (Block,), {"k": parameter(1, "V")}), "put @dataclass"),
    ],
)
def test_mistakes_are_refused(mistake, message):
    with pytest.raises(ParameterError, match=message):
        mistake()


@pytest.mark.parametrize(
    ("block", "message"),
    [
        (Scalar(rate=lambda x, u: 1 + x**2), r"1\.57"),
        (Scalar(rate=lambda x, u: np.sqrt(1 - x) + 1), "derivative of 'x' is not finite"),
        (Scalar(rate=lambda x, u: 1.0 if x < 1 else -1.0), "gave up near 1"),
        (Scalar(seen=lambda x, u: np.log(x)), "'y' is -inf at 0 s"),
    ],
)
def test_a_failure_is_an_error_and_never_a_trace(block, message):
    with pytest.raises(SimulationError, match=message):
        block.simulate(duration=2.0, sample=0.5)


class TestSystem:
    def loop(self):
        """Two integrators in a loop: a sine and a cosine."""
        system = System()
        system.add("cos", Scalar(), initial={"x": 1})
        system.add("sin", Scalar())
        system.wire("cos.x", "sin.u")
        system.wire("sin.x", "cos.u", -1)
        return system

    def test_the_error_falls_as_the_square_of_the_step(self):
        traces = [self.loop().simulate(None, 4, 0.2, step=step) for step in (0.2, 0.1, 0.05, 0.025)]
        errors = [np.abs(trace["sin.x"] - np.sin(trace.t)).max() for trace in traces]
        assert_allclose(np.log2(np.divide(errors[:-1], errors[1:])), 2, atol=0.15)

    def test_a_chain_has_no_lag_in_whatever_order_it_was_added(self):
        system = System()
        for name in "cab":
            system.add(name, Scalar())
        system.wire("a.y", "b.u", 2, offset=1)
        system.wire("b.y", "c.u", -4)
        trace = system.simulate({"a.u": np.sin}, 2, 0.25, record="c.y")
        assert trace.names == ("c.y",)
        assert_allclose(trace["c.y"], np.maximum(-4 * (2 * np.sin(trace.t) + 1), -10))

    def test_an_empty_record_keeps_nothing(self):
        assert self.loop().simulate(record=[]).names == ()

    def test_a_block_that_fails_is_named(self):
        system = System()
        system.add("runaway", Scalar(rate=lambda x, u: 1 + x**2))
        with pytest.raises(SimulationError, match="block 'runaway'"):
            system.simulate(None, 2, 0.5)

    @pytest.mark.parametrize(
        ("mistake", "message"),
        [
            (lambda s: s.wire("cart.x", "sin.u"), "joins m to V.*unit='V/m'"),
            (lambda s: s.wire("cart.v", "sin.u", 2, "V/m"), r"cannot be in V/m.*'V/\(m/s\)'"),
            (lambda s: s.wire("cos.x", "sin.u", 2, "V/m"), "cannot be in V/m"),
            (lambda s: s.wire("cos.x", "sin.u", [1, 2]), r"\(to, from\) = \(1, 1\)"),
            (lambda s: s.wire("sin.u", "cos.x"), "no output 'sin.u'"),
            (lambda s: s.add("cart", Cart()), "new name"),
            (lambda s: s.add("other", Cart), "call the class"),
            (lambda s: s.simulate(), "'cart.force' of the system has no signal"),
            (lambda s: s.simulate({"cart.force": 0, "sin.u": 0}), "has a wire"),
            (lambda s: s.simulate({"cart.force": 0}, step=0), "step"),
        ],
    )
    def test_mistakes_are_refused(self, mistake, message):
        system = self.loop()
        system.add("cart", Cart())
        with pytest.raises(ParameterError, match=message):
            mistake(system)
