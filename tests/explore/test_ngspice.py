"""The simulator against ngspice. If ngspice is missing it is installed, so nothing here skips."""

import numpy as np
import pytest

import neurotile as nt
from neurotile.errors import ToolError
from neurotile.explore import run_ngspice
from neurotile.library import workloads
from neurotile.machine import Settings, Symbols
from neurotile.machine.fabric import fabric_of
from neurotile.sim.device import Bandwidth, Compression, Converters, Faults, Mismatch, Noise, Wiring
from neurotile.sim.spice import output_nodes, spice_netlist

pytestmark = pytest.mark.filterwarnings("ignore:neurons clipped")

LIMIT = 0.04  # 1% of full scale
ANALOG = nt.Device.typical().without(Noise, Converters)
EDGES = {
    "x": (
        np.array([0, 10, 11, 100, 101, 200, 260]) * 1e-6,
        [[0, 0, 1], [0, 0, 1], [3, 0, 1], [3, 0, 1], [3, 3, 0], [3, 3, 0], [0, 1, 3]],
    )
}


def gap(one, other):
    return max(np.abs(one[name] - other[name]).max() for name in one)


def check(config, inputs, duration, sample, device, *, without):
    """The two agree, and would not if the simulator ignored what `without` lacks."""
    spice = run_ngspice(config, inputs, duration, sample, device=device, seed=3)
    ours, lacking = (
        nt.simulate(config, inputs, duration, sample, device=each, seed=3)
        for each in (device, without)
    )
    assert np.array_equal(spice.t, ours.t)
    assert gap(spice, ours) < LIMIT
    assert gap(spice, lacking) > 2 * LIMIT


@pytest.fixture(scope="module")
def layers():
    rng = np.random.default_rng(0)
    net = nt.Network()
    net.input("x", 3)
    net.population("h", 20, threshold=0.25)
    net.population("y", 6, threshold=-0.5)
    net.connect("x", "h", rng.integers(-2, 7, (20, 3)) / 8)
    net.connect("h", "y", rng.integers(-3, 4, (6, 20)) / 8)
    return nt.compile(net, nt.Machine(2, 2))


@pytest.mark.parametrize(
    "effect",
    [
        Mismatch.level(0.1),
        Compression(start=1.5),
        Bandwidth(cutoff=30e3, slew_rate=5e4),
        Faults(dead_neurons=0.1, stuck_open=0.02, stuck_bits=0.002),
        Wiring(capacitance=50e-12),
        Wiring(capacitance=1e-12, off_resistance=1e7),
        Wiring(capacitance=1e-12, coupling=12e-12),
    ],
    ids=["mismatch", "compression", "bandwidth", "faults", "delay", "leakage", "crosstalk"],
)
def test_two_layers_under_microsecond_edges(layers, effect):
    check(layers, EDGES, 4e-4, 2e-6, nt.Device(effect), without=nt.Device())


def test_one_pole_for_a_long_ladder_stays_within_its_documented_error(layers):
    """With 200 times the real capacitance, a 1 µs edge shows the ladder's higher poles."""
    run, device = (layers, EDGES, 4e-4, 2e-6), nt.Device(Wiring(capacitance=200e-12))
    assert gap(run_ngspice(*run, device=device), nt.simulate(*run, device=device)) < 2 * LIMIT


def test_delays_within_a_direct_loop():
    """There, a delay below 2.5 µs is only added to its listeners' time constants."""
    rng = np.random.default_rng(0)
    net = nt.Network()
    net.connect(net.input("x", 3), net.population("h", 24), rng.integers(0, 7, (24, 3)) / 8)
    net.connect("h", "h", rng.integers(-4, 3, (24, 24)) / 32)
    run = nt.compile(net, nt.Machine(2, 2)), EDGES, 4e-4, 2e-6
    device = nt.Device(Wiring(capacitance=50e-12))
    check(*run, device, without=nt.Device())


def test_a_recurrent_sheet_with_filters_on_typical_chips():
    net = workloads.grid(6)
    check(nt.compile(net), workloads.stimulus(net, 0.04), 0.04, 5e-4, ANALOG, without=nt.Device())


def test_direct_competition_with_floors_and_an_off_response():
    net = nt.Network()
    net.input("x", 3)
    net.population("rivals", 3, threshold=0.25)
    net.population("off", 3, threshold=0.25, floor=1.0)
    net.connect("x", "rivals", np.eye(3))
    net.connect("rivals", "rivals", 1.5 * (np.eye(3) - 1))
    net.connect("rivals", "off", np.eye(3), tau=5e-3)
    net.connect("rivals", "off", -np.eye(3))
    times = np.array([0, 10, 10.1, 20, 20.1]) * 1e-3
    inputs = {"x": (times, [[3, 1, 1], [3, 1, 1], [1, 3, 1], [1, 3, 1], [1, 1, 3]])}
    check(nt.compile(net), inputs, 0.03, 1e-3, ANALOG + Mismatch.level(0.05), without=nt.Device())


def lopsided(near, far):
    """One input runs east along a switch row, then south: neuron `near` hears it at once."""
    machine = nt.Machine(3, 2)
    fabric, settings = fabric_of(machine), Settings.blank(machine)
    settings.west[0, 0, 5] = True
    settings.east[0, :5, 5] = True
    settings.crosspoints[0, 0, 5, 9] = settings.south[0, 0, 9] = True
    settings.crosspoints[0, 5, 5, 2] = True
    settings.south[:3, 5, 2] = settings.north[1:3, 5, 2] = True
    settings.weights[0, 9, 0] = settings.weights[5, 32 + 2, 0] = machine.synapse.gains.encode(1)
    pad = int(fabric.west_pads[0, 5]) - fabric.first_pad
    symbols = Symbols({"x": 1}, {near: (0,), far: (5 * 16,)}, {pad: 0})
    return nt.Configuration(machine, settings.to_bits(), symbols)


def test_an_asymmetric_route_delays_its_far_end_more():
    device = nt.Device(Wiring(on_resistance=3e3, capacitance=100e-12))
    times = np.arange(0, 1.001e-3, 5e-6)
    inputs = {"x": (times, 1.75 - 1.75 * np.cos(2 * np.pi * 1500 * times))}
    run = inputs, 1e-3, 5e-6
    config = lopsided("near", "far")
    check(config, *run, device, without=nt.Device())

    spice = run_ngspice(config, *run, device=device)
    swapped = nt.simulate(lopsided("far", "near"), *run, device=device)
    assert gap(spice, swapped) > 5 * LIMIT
    # Elmore's sums by hand, over 14 wires: 1 is shared, 2 are near and 11 are far.
    lags = {"near": 14 + 2 + 1, "far": 14 + sum(range(1, 12))}
    for name, units in lags.items():
        crossing = np.interp(1.75, spice[name][:60, 0], spice.t[:60])
        assert crossing - 1 / 6000 - 10e-6 == pytest.approx(units * 3e3 * 100e-12, rel=0.1)


def test_the_netlist_has_a_resistor_for_each_switch_and_a_capacitor_for_each_wire():
    text = spice_netlist(
        lopsided("a", "b"), {"x": 1.0}, device=nt.Device(Wiring(capacitance=1e-12))
    )
    cards = [line.split() for line in text.splitlines() if line]
    assert [card[3] for card in cards if card[0].startswith("Rswitch")] == ["3000"] * 14
    assert sum(card[-1] == "1e-12" for card in cards) == 14 + 1 + 2  # with the pad and outputs


def test_any_names_stay_apart_and_stay_comments():
    names = ["h", "H", "h.0", "é", "0", "a\n.end\n", "sum0"]
    config = lopsided("a", "b")
    populations = {name: (80 * (k % 2),) for k, name in enumerate(names)}
    symbols = Symbols({"x\n.end": 1}, populations, config.symbols.pads)
    assert output_nodes(symbols)["h"] == ["h_0"]
    renamed = nt.Configuration(config.machine, config.bits, symbols)
    trace = run_ngspice(renamed, {"x\n.end": 2.0}, 1e-3, 1e-3)
    assert [trace[name][-1, 0] for name in names] == pytest.approx([2.0] * len(names))


def test_a_failure_of_ngspice_is_an_error(monkeypatch):
    monkeypatch.setattr(
        "neurotile.explore.ngspice.spice_netlist", lambda *_, **__: "title\nX1 a b c\n"
    )
    with pytest.raises(ToolError, match="ngspice stopped at 0 s"):
        run_ngspice(lopsided("a", "b"), {"x": 1.0})


@pytest.mark.parametrize("option", [{"duration": 0}, {"sample": np.nan}, {"seed": -1}])
def test_bad_arguments_are_refused_by_name(option):
    with pytest.raises(nt.NeurotileError, match=next(iter(option))):
        spice_netlist(lopsided("a", "b"), {"x": 1.0}, **option)
