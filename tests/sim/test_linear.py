import itertools
import pickle
import re
import subprocess
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, signal

import neurotile as nt
from neurotile import library, plot
from neurotile.errors import ClippingWarning, NeurotileWarning, ParameterError, SimulationError
from neurotile.hw.tools import ngspice
from neurotile.sim import spice_netlist
from neurotile.sim.blocks import MachineBlock, equilibria
from neurotile.sim.device import Converters, Noise
from neurotile.sim.linear import point
from neurotile.sim.spice import output_nodes
from support import curves
from support.simple import layer

TAU, LAG = 5e-3, 10e-6
QUIET = nt.Device.typical().without(Noise, Converters)


def ring(gain):
    """Three filters with negative feedback, whose loop gain is `gain / (1 + s TAU)³`."""
    net = nt.Network()
    x = net.input("x", 1)
    a, b, c = (net.population(name, 1) for name in "abc")
    net.connect(x, a, [[gain]], tau=TAU)
    net.connect(c, a, [[-gain]], tau=TAU)
    net.connect(a, b, [[1.0]], tau=TAU)
    net.connect(b, c, [[1.0]], tau=TAU)
    return nt.compile(net)


def stage(rate):
    return 1 / ((1 + rate * TAU) * (1 + rate * LAG))


def recurrent(seed, machine=None):
    rng, net = np.random.default_rng(seed), nt.Network()
    x, h = net.input("x", 2), net.population("h", 6, threshold=rng.uniform(-1.5, 0, 6))
    net.connect(x, h, rng.uniform(-0.3, 0.6, (6, 2)))
    net.connect(h, h, rng.normal(0, 0.3, (6, 6)), tau=rng.uniform(5e-3, 0.2))
    net.connect(h, h, rng.normal(0, 0.1, (6, 6)))
    net.connect(h, net.population("y", 2, threshold=-1.5), rng.normal(0, 0.2, (2, 6)), tau=TAU)
    with warnings.catch_warnings(action="ignore"):  # of rounding
        return nt.compile(net, machine)


def ngspice_ac(config, inputs, channel, folder, **chips):
    """The hertz, and the gains `[frequency, output]` from one channel."""
    deck = spice_netlist(config, inputs, **chips)
    for pad in (pad for pad, each in config.symbols.pads.items() if each == channel):
        deck = re.sub(rf"(?m)^Vpad{pad} .*", r"\g<0> AC 1", deck)
    nodes = " ".join(
        f"v({node})" for each in output_nodes(config.symbols).values() for node in each
    )
    control = f".control\nac dec 4 0.1 10k\nwrdata ac.txt {nodes}\nquit\n.endc"
    (folder / "net.cir").write_text(re.sub(r"(?m)^\.tran .*", control, deck))
    subprocess.run([ngspice(), "-b", "-n", "net.cir"], cwd=folder, check=True, capture_output=True)
    table = np.loadtxt(folder / "ac.txt")
    return table[:, 0], table[:, 1::3] + 1j * table[:, 2::3]


@pytest.mark.parametrize(
    ("seed", "machine", "device"),
    [
        (0, None, None),
        (1, None, QUIET),
        (2, nt.Machine(2, 2), QUIET + nt.Mismatch.level(0.1)),
        (3, curves.machine(curves.SIGMOID, curves.COMPRESSING), None),
        (4, curves.machine(curves.NEURONS["signed"]), QUIET),
        (5, None, nt.Cells.gf180().device().without(Noise, Converters)),
    ],
)
def test_it_agrees_with_ngspices_ac_analysis(seed, machine, device, tmp_path):
    config, inputs = recurrent(seed, machine), {"x": [1.0, 2.0]}
    model = nt.linearise(config, inputs, device=device, seed=seed)
    for channel in range(2):
        hertz, theirs = ngspice_ac(config, inputs, channel, tmp_path, device=device, seed=seed)
        ours, on = model.response(hertz)[..., channel], theirs.any(axis=0)
        assert on.sum() >= 4
        assert not ours[:, ~on].any()
        # Faint crosstalk is left out, as the manual says.
        clear = on & ((hertz[:, None] < 1001) | (np.abs(theirs) > 1e-3) | (device is None))
        ratio = ours[clear] / theirs[clear]
        assert np.abs(np.abs(ratio) - 1).max() < 0.01
        assert np.abs(np.angle(ratio, deg=True)).max() < 1


def test_a_ring_has_the_response_the_poles_and_the_margins_of_its_closed_form():
    model = nt.linearise(ring(3), {"x": 2.0}, record="c")
    hertz = np.geomspace(0.1, 1e6, 29)
    forward = 3 * stage(2j * np.pi * hertz) ** 3
    np.testing.assert_allclose(model.response(hertz)[:, 0, 0], forward / (1 + forward), rtol=1e-9)
    np.testing.assert_allclose(1 / stage(model.poles[[0, 1, 3]]) ** 3, -3, rtol=1e-9)
    assert model.point["a"] == pytest.approx(1.5)

    turn = optimize.brentq(lambda w: np.angle(stage(1j * w)) + np.pi / 3, 1, 1e3)
    unity = optimize.brentq(lambda w: 3 * abs(stage(1j * w)) ** 3 - 1, 1, 1e3)
    margins = model.margins("c")
    assert margins.gain == pytest.approx(1 / (3 * abs(stage(1j * turn)) ** 3))
    assert margins.low_gain == 0
    assert margins.phase == pytest.approx(180 + 3 * np.angle(stage(1j * unity), deg=True))
    assert margins.crossover == pytest.approx(unity / (2 * np.pi))


@given(st.integers(0, 10**6))
@settings(max_examples=6)
def test_a_loop_turns_unstable_just_past_its_gain_margin(seed):
    model = nt.linearise(recurrent(seed), {"x": 0.5})
    row = int(np.abs(model.point["h"] - 2).argmin())  # one that is on
    unit, gain = model.C[row].argmax(), model.margins(f"h[{row}]").gain

    def growth(factor):
        a = model.A.copy()
        a[:, unit] *= factor
        a[unit, unit] += (factor - 1) / LAG
        return np.linalg.eigvals(a).real.max()

    assert all(growth(factor) < 0 for factor in np.linspace(1, min(0.999 * gain, 1e3), 20))
    assert gain == np.inf or growth(1.001 * gain) > 0


def test_a_loop_that_holds_up_an_unstable_one_has_a_low_gain_margin():
    net = nt.Network()
    plant, servo = net.population("plant", 1, threshold=-1.0), net.population("servo", 1)
    net.connect(plant, plant, [[2.0]], tau=TAU)
    net.connect(plant, servo, [[1.0]])
    net.connect(servo, plant, [[-3.0]], tau=TAU)
    assert nt.linearise(nt.compile(net)).margins("servo").low_gain == pytest.approx(1 / 3)


def test_an_oscillator_is_taken_about_the_rest_that_it_circles():
    model = nt.linearise(ring(10), {"x": 2.0})
    assert model.point["c"] == pytest.approx(20 / 11)
    assert not model.stable
    with pytest.raises(SimulationError, match=r"unstable, with a pole at 1\d\.\d+\+37\d"):
        model.margins("c")
    assert plot.bode(model).axes[2].get_title("right").startswith("unstable")


def test_an_integrator_has_a_pole_at_zero_and_no_margin():
    net = nt.Network()
    h = net.population("h", 1)
    net.connect(h, h, [[1.0]], tau=TAU)
    net.connect(net.input("x", 2), h, [[0.25, -0.25]], tau=TAU)
    model = nt.linearise(nt.compile(net), {"x": 1.0}, near={"h": 2.0})
    assert model.point["h"] == 2
    assert abs(model.poles[0]) < 1e-9
    assert model.stable
    assert model.margins("h").gain == 1
    assert model.response(1.0)[0, 0] == pytest.approx(0.25 / (2j * np.pi * TAU), rel=3e-3)


def test_it_is_a_state_space_that_scipy_can_use():
    config = ring(1.5)
    model = nt.linearise(config, {"x": 2.0})
    assert isinstance(model, signal.StateSpace)
    assert (model.input_labels, model.output_labels) == (["x[0]"], ["a[0]", "b[0]", "c[0]"])
    t = np.linspace(0, 0.05, 51)
    trace = nt.simulate(config, {"x": ([0, 0.5, 0.5], [2, 2, 2.5])}, 0.55)
    _, step = signal.step(model.between("x", "c"), T=t)
    np.testing.assert_allclose(model.point["c"] + 0.5 * step, trace["c"][500:, 0], atol=4e-3)
    _, every, _ = signal.lsim(pickle.loads(pickle.dumps(model)), np.ones(51), t)
    np.testing.assert_allclose(every[:, 2], step, atol=1e-9)
    assert model.to_discrete(1e-3).dt == 1e-3


def test_a_neuron_that_is_off_or_clipped_passes_nothing_and_a_corner_is_named():
    config = layer([[1.0], [-1.0], [4.0], [0.5]], threshold=[0, 0, 0, 1.0])
    with (
        pytest.warns(ClippingWarning, match="1 of h"),
        pytest.warns(NeurotileWarning, match=r"^h\[3\] would answer a rise and a fall"),
    ):
        model = nt.linearise(config, {"x": 2.0})
    assert model.response(0)[:, 0].tolist() == [1, 0, 0, 0.25]


def test_mistakes_are_named(monkeypatch):
    config, held = ring(2), {"x": 2.0}
    with pytest.raises(ParameterError, match="2 rows, but an operating point has one"):
        nt.linearise(config, {"x": [[1.0], [2.0]]})
    with pytest.raises(ParameterError, match="near names 'd', which is no population"):
        nt.linearise(config, held, near={"d": 1.0})
    with pytest.raises(ParameterError, match=r"the model has no output 'c\[1\]'"):
        nt.linearise(config, held).margins("c[1]")
    with pytest.raises(ParameterError, match="no loop passes through h"):
        nt.linearise(layer([[1.0]]), held).margins("h")
    with pytest.raises(ParameterError, match="would have no output"):
        nt.linearise(config, held, record=[])
    with pytest.raises(ParameterError, match=r"dt \(s\) must be"):
        nt.linearise(config, held).to_discrete(-1)
    with pytest.raises(ParameterError, match="above 0 Hz and rising"):
        plot.bode(nt.linearise(config, held), [0, 1])
    net = nt.Network()
    h = net.population("h", 1, threshold=-0.5, floor=1.0)
    net.connect(h, h, [[-1.0]], tau=TAU)
    with pytest.raises(SimulationError, match="no state of rest was found"):
        nt.linearise(nt.compile(net))
    monkeypatch.setattr(point, "MAX_STATES", 6)
    with pytest.raises(ParameterError, match="would have 7 states, past the limit of 6"):
        nt.linearise(config, held)


def fixed_points(weights, bias):
    """Every rest of a threshold-linear network, by trying each set of active neurons."""
    found = []
    for on in map(np.array, itertools.product([False, True], repeat=len(weights))):
        x = np.zeros(len(on))
        x[on] = np.linalg.solve(np.eye(on.sum()) - weights[np.ix_(on, on)], bias[on])
        if (x[on] > 0).all() and (weights @ x + bias)[~on].max(initial=-1) < 0:
            found.append(x)
    return sorted(found, key=tuple)


@given(st.integers(0, 10**6))
@settings(max_examples=5)
def test_equilibria_finds_every_rest_of_an_inhibitory_network(seed):
    rng, net = np.random.default_rng(seed), nt.Network()
    weights = -rng.choice([3 / 8, 3 / 4, 10 / 7, 20 / 7], (4, 4)) * (1 - np.eye(4))
    y, bias = net.population("y", 4), rng.uniform(0.8, 1.2, 4)
    net.connect(y, y, weights, tau=TAU)
    net.connect(net.input("x", 4), y, np.eye(4))
    rests = equilibria(nt.compile(net), x=bias, starts=16)
    np.testing.assert_allclose([each.state["y"] for each in rests], fixed_points(weights, bias))
    for rest in rests:
        on = rest.state["y"] > 0
        assert rest.stable == (np.linalg.eigvals(weights[np.ix_(on, on)]).real.max() < 1)


def test_equilibria_on_flawed_chips_are_where_runs_end():
    config = nt.compile(library.ctln(np.zeros((2, 2))))
    low, saddle, high = equilibria(MachineBlock(config, device=QUIET, seed=5))
    assert (low.stable, saddle.stable, high.stable) == (True, False, True)
    for rest, first in ((low, [0, 2]), (high, [2, 0])):
        trace = nt.simulate(config, None, 0.3, device=QUIET, seed=5, initial={"y": first})
        np.testing.assert_allclose(trace["y"][-1], rest.state["y"], atol=1e-3)
    near = nt.linearise(config, device=QUIET, seed=5, near={"y": 0.4})
    np.testing.assert_allclose(near.point["y"], saddle.state["y"])
    np.testing.assert_allclose(near.poles, saddle.eigenvalues)
    assert plot.bode(near).axes[0].get_title("right") == "no input moves an output at this rest"


def test_the_bode_plot_draws_the_response():
    model = nt.linearise(ring(3), {"x": 2.0}, record="c")
    gain, phase, _ = plot.bode(model).axes
    hertz, decibels = gain.lines[0].get_data()
    _, size, turn = signal.bode(model.between("x", "c"), 2 * np.pi * hertz[hertz < 1e3])
    np.testing.assert_allclose(decibels[hertz < 1e3], size, atol=1e-3)
    np.testing.assert_allclose(phase.lines[0].get_ydata()[hertz < 1e3], turn, atol=1e-2)
