"""Differential equations from the routed bits, against SciPy."""

import warnings

import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import linalg

import neurotile as nt
from neurotile.errors import AccuracyWarning, ClippingWarning, CompileError, ParameterError
from neurotile.frontends.equations.design import Effort, lay_out
from neurotile.frontends.equations.routing import Routes
from neurotile.frontends.equations.running import Chips, judge
from neurotile.frontends.equations.survey import survey
from neurotile.frontends.equations.system import system_of
from neurotile.machine import Curve, GainCode, NeuronChip, SynapseChip
from support.systems import LORENZ, STANDARD, Ode, lorenz_figures, worst_share

pytestmark = pytest.mark.filterwarnings("error", "default::pytest.PytestUnraisableExceptionWarning")
OTHERS = {
    "forcing": Ode(
        {"x": "v", "v": "-0.2*v - x - x**3 + 0.8*cos(1.2*t) + Heaviside(t - 9)"}, {}, 20
    ),
    "a tiny start": Ode({"S": "-S*I/2000", "I": "S*I/2000 - I/10"}, {"S": 999, "I": 0.01}, 100),
    "a quotient": Ode({"x": "-x*y/(1 + x + y)", "y": "x - y"}, {"x": 3}, 10),
    "a root that reaches 0": Ode({"h": "-sqrt(abs(h))*tanh(h*99)"}, {"h": 4}, 3.9),
    "relaxation": Ode({"x": "v", "v": "7*(1 - x**2)*v - x"}, {"x": 2}, 16),
    "small units": Ode({"x": "1e6*(2e-9 - x)"}, {}, 5e-6),
    "stiff": Ode({"x": "-1000*(x - y)", "y": "-y"}, {"y": 1}, 5),
    "0 / 0 on the way": Ode({"x": "1", "y": "sin(x)/x"}, {"x": -3.3}, 8),
}


@pytest.fixture(scope="module")
def van_der_pol():
    return STANDARD["Van der Pol"].program()


@pytest.mark.parametrize("name", [*STANDARD, *OTHERS])
def test_ideal_chips_follow_scipy(name):
    case = (STANDARD | OTHERS)[name]
    program = case.program()
    assert case.error(program) < 0.01
    assert program.error < 0.01
    assert program.configuration.machine.tiles <= 50


@settings(max_examples=5, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.integers(1, 4), st.floats(-4, 4), st.floats(-4, 4))
def test_any_stable_linear_system_in_any_units(seed, size, log_speed, log_size):
    rng, pace, names = np.random.default_rng(seed), 10**log_speed, list("abcd"[:size])
    a = rng.normal(size=(size, size))
    a = pace * (a - a.T - np.diag(rng.uniform(0.2, 1, size)))
    start = 10**log_size * rng.normal(size=size)
    rates = [" + ".join(f"{w:.17g}*{k}" for w, k in zip(row, names, strict=True)) for row in a]
    program = nt.import_ode(
        dict(zip(names, rates, strict=True)),
        initial=dict(zip(names, start, strict=True)),
        duration=8 / pace,
    )
    result = program.solve(sample=0.1 / pace)
    exact = np.array([linalg.expm(a * t) @ start for t in result.t])
    assert worst_share(np.transpose([result[k] for k in names]), exact) < 0.003


def test_the_reported_error_is_the_true_one_and_a_tolerance_buys_less():
    case = STANDARD["pendulum"]
    loose, tight = case.program(tolerance=0.2), case.program(tolerance=0.001)
    assert loose.error == pytest.approx(case.error(loose), rel=0.1)
    assert case.error(tight) < 0.001 < loose.error < 0.2
    assert tight.network["inner.rectifiers"].size > loose.network["inner.rectifiers"].size


def test_a_period_that_is_off_is_measured_for_the_trim():
    found = survey(system_of({"x": "v", "v": "-x"}, None, {"x": 1}, None, None, None, 19))
    design = lay_out(found, nt.Machine(1, 1), 30, Effort(0.01, 0, trim=1.004))
    routes = Routes(design, None)
    verdict = judge(design, routes.configuration(routes.codes().words), Chips())
    assert verdict.haste == pytest.approx(0.004, rel=0.05)


def test_a_tolerance_out_of_reach_warns():
    with pytest.warns(nt.NeurotileWarning, match="above the tolerance"):
        nt.import_ode({"x": "-sin(x)"}, initial={"x": 3}, duration=9, tolerance=1e-5)


def test_the_bits_start_themselves_from_a_discharge(van_der_pol, tmp_path):
    van_der_pol.configuration.save(tmp_path / "net.ntc")
    config, scales = nt.Configuration.load(tmp_path / "net.ntc"), van_der_pol.scales
    assert list(config.symbols.inputs) == ["u"]
    step = 0.05 / van_der_pol.speed
    trace = nt.simulate(config, {"u": scales["u"].to_volts(0.2)}, 400 * step, step, tolerance=0.02)
    truth = STANDARD["Van der Pol"].truth(trace.t * van_der_pol.speed)
    assert worst_share(scales["x"].from_volts(trace["x"])[1:], truth[1:, :1]) < 0.01


def test_inputs_come_in_every_form_and_in_their_own_time(van_der_pol):
    t = np.linspace(0, 20, 201)
    played = van_der_pol.solve({"u": (t, 0.4 * np.sin(t))}, duration=20, sample=0.05)
    called = van_der_pol.solve({"u": lambda t: 0.4 * np.sin(t)}, duration=20, sample=0.05)
    case = Ode(**vars(STANDARD["Van der Pol"]) | {"drive": {"u": lambda t: 0.4 * np.sin(t)}})
    truth = case.truth(played.t)[:, 0]
    assert played.t.shape == played["x"].shape == (401,)
    assert played["x"][0] == pytest.approx(1, abs=0.005)
    assert max(worst_share(played["x"], truth), worst_share(called["x"], truth)) < 0.01
    assert worst_share(van_der_pol.reference(case.drive, 20, 0.05)["x"], truth) < 1e-4


def test_sympy_expressions_and_outputs():
    x, v, k = sympy.symbols("x v k")
    program = nt.import_ode(
        {x: v, v: -k * x}, {k: 4}, {x: 1}, duration=6, outputs={"strain": k * x**2 / 2}
    )
    result = program.solve()
    assert worst_share(result["strain"], 2 * np.cos(2 * result.t) ** 2) < 0.005


def test_a_conserved_sum_takes_no_integrator():
    program = nt.import_ode({"a": "b - 2*a", "b": "2*a - b"}, initial={"a": 3}, duration=2)
    assert "1 integrator " in str(program)
    result = program.solve()
    assert worst_share(result["b"], 2 - 2 * np.exp(-3 * result.t)) < 0.002


def test_two_programs_link_as_macros():
    same = {"speed": 1, "duration": 1}
    source = nt.import_ode(
        {"x": "20*v", "v": "-20*x"}, initial={"x": 1}, ranges={"x": (-2, 2)}, **same
    )
    follower = nt.import_ode({"y": "20*(u**2 - y)"}, inputs={"u": (-2, 2)}, **same)
    macro = nt.Macro()
    macro.add("b", follower.network, u=macro.add("a", source.network)["x"])
    config = nt.compile(macro)
    assert config.report.rounding["weights"].worst == 0
    trace = nt.simulate(config, duration=0.6, tolerance=0.02)
    whole = Ode({"y": "20*(cos(20*t)**2 - y)"}, {}, 0.6).truth(trace.t)
    assert worst_share(follower.scales["y"].from_volts(trace["b.y"])[1:], whole[1:]) < 0.01


@pytest.mark.parametrize(
    "machine",
    [
        nt.Machine.prototype(),
        nt.Machine(3, 2, synapse=SynapseChip(gains=GainCode.sum())),
        nt.Machine(2, 2, neuron=NeuronChip(slope=0.7, ceiling=3), reference=0.5),
    ],
)
def test_other_machines(machine):
    program = (case := STANDARD["FitzHugh-Nagumo"]).program(machine=machine)
    assert program.configuration.machine == machine
    assert case.error(program) < 0.01


def test_lorenz_keeps_its_spread_and_switches_lobes_on_ideal_chips_and_on_the_emulator():
    program = LORENZ.program()
    with pytest.warns(AccuracyWarning, match="as chaos does"):
        ideal = program.solve(duration=60, sample=0.02)
    with (
        nt.connect(program.configuration, "emulator", board="ulx3s") as board,
        warnings.catch_warnings(action="ignore", category=AccuracyWarning),
    ):
        emulated = program.solve(duration=25, sample=0.02, driver=board)
    for result in (ideal, emulated):
        spread, switches = lorenz_figures(result)
        assert spread < 0.1
        assert switches >= 3
    early = program.solve(duration=program.horizon, sample=program.horizon / 100)
    assert worst_share(early["x"], LORENZ.truth(early.t)[:, 0]) < 0.01


@pytest.mark.parametrize(
    ("equations", "initial", "message"),
    [
        ({"x": "x**2 - x"}, {"x": 2}, r"blows up: .* at t = 0.69.* the term x\*\*2 .*; check"),
        ({"x": "v", "v": "3*v - x"}, {"x": 1}, r"blows up: .* the term 3\*v"),
        ({"x": "-1/x"}, {"x": 1}, "1/x in the equation for x is singular .* near x = 0 .*; keep"),
        ({"x": "-1", "y": "log(x)"}, {"x": 1}, r"log\(x\) in the equation for y is singular"),
        ({"x": "-1", "y": "sqrt(x)"}, {"x": 1}, r"sqrt\(x\) in .* where x = -9"),
        ({"x": "1", "y": "tan(x)"}, {}, r"tan\(x\) .* near x = 1.571"),
        ({"x": "1/(t - 3)"}, {}, r"1/\(t - 3\) .* singular"),
        ({"x": "1e6*(y - x)", "y": "-y"}, {"y": 1}, r"too stiff .* the term -1e\+06\*x .*; slow"),
        ({"x": "-1e9*x"}, {"x": 1}, r"-1e\+09\*x .* too fast for so long a duration"),
        ({"x": "-1e6*x", "y": "-y"}, {"x": 1, "y": 1}, r"too stiff .* the term -1e\+06\*x"),
    ],
)
def test_what_the_machine_cannot_solve_names_the_term(equations, initial, message):
    with pytest.raises(CompileError, match=message):
        nt.import_ode(equations, initial=initial, duration=10)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"outputs": {"q": "1/(x - 0.3)"}}, r"1/\(x - 0.3\) in the output q is singular"),
        ({"outputs": {"q": "1/u"}, "inputs": {"u": (-1, 2)}}, "singular or undefined near u = 0"),
        ({"speed": 1e5}, "the term -x in the equation for x is too fast .*; give a lower speed"),
        ({"speed": 1e-6}, "too slow for the filters"),
        ({"outputs": {"q": "sign(x)"}}, r"sign\(x\) in the output q jumps.*tanh"),
        ({"constants": {"x": 1}}, "'x' is both a variable and a constant"),
        ({"constants": {"t": 1}}, "'t' is both time and a constant"),
        ({"initial": {"y": 1}}, "initial names 'y', which has no equation"),
        ({"inputs": {"u": (1, 0)}}, "must be a pair .* that rises"),
        ({"ranges": {"x": (2, 3)}}, "the initial value of x, given its range"),
        ({"duration": None}, "need a duration"),
        ({"machine": nt.Machine(1, 1, neuron=NeuronChip(curve=Curve([0, 1], [0, 1])))}, "curve"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(nt.NeurotileError, match=message):
        nt.import_ode({"x": "-x"}, **{"initial": {"x": 1}, "duration": 5, **options})


def test_a_run_that_leaves_its_range_warns(van_der_pol):
    with pytest.warns(ClippingWarning, match="the input u left its range at t = 0,"):
        van_der_pol.solve({"u": 0.9})
    for rate in ("1", "-1"):  # the simulator itself says nothing of a neuron that falls to 0 V
        with pytest.warns(ClippingWarning, match=r"x left its range at t = 1\.\d"):
            nt.import_ode({"x": rate}, duration=1).solve(duration=3, sample=1)
    with pytest.raises(ParameterError, match="input 'u' has no signal"):
        van_der_pol.solve()


def test_variables_that_stand_still():
    result = nt.import_ode({"x": 0, "y": "x - y"}, initial={"x": 3, "y": 3}, duration=1).solve()
    assert np.abs([result["x"] - 3, result["y"] - 3]).max() < 0.002


def test_forgotten_initial_values_are_named_but_one_variable_may_stay_at_0():
    with pytest.raises(ParameterError, match="nothing would ever move; give initial values"):
        nt.import_ode({"x": "v", "v": "(1 - x**2)*v - x"}, duration=20)
    result = nt.import_ode({"x": "y - x", "y": "-y"}, initial={"x": 1}, duration=4).solve()
    assert result["x"] == pytest.approx(np.exp(-result.t), abs=0.002)
    assert result["y"] == pytest.approx(0, abs=0.002)
