"""Changes on the workbench, against closed forms and against compiling the changed network."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import neurotile as nt
from neurotile.compiler import Constraints
from neurotile.live.designs import Bits, Routed
from neurotile.live.generators import Generator, table
from neurotile.sim.stimulus import Waveform

MV = 4e-3


def change(bench, kind, **fields):
    if "source" in fields:
        links = bench.settings(fields["neuron"])["links"]
        fields["path"] = next(k["path"] for k in links if k["source"] == fields["source"])
    bench.change(kind, fields)
    return bench.trace


def routes(config):
    settings = config.settings()
    settings.weights[:] = settings.filter_tau[:] = 0
    return config.with_settings(settings)


@pytest.mark.parametrize("bits", [False, True], ids=["network", "bits"])
def test_each_setting_does_what_it_says_and_keeps_the_routes(bench_of, bits):
    bench = bench_of(bits=bits)
    first, opened = bench.trace, bench.setup.design.config
    assert first["h"][-1] == pytest.approx([1.5, 1.5], abs=MV)
    for gain in (0, -0.25, 1.5):  # a gain that was set to zero can be set again
        trace = change(bench, "gain", neuron="h[1]", source="x[0]", value=gain)
        assert trace["h"][-1] == pytest.approx([1.5, 2 * gain + 0.5], abs=MV)
    trace = change(bench, "threshold", neuron="h[1]", value=2)
    assert trace["h"][-1] == pytest.approx([1.5, 2], abs=MV)
    assert bench.settings("h[1]")["threshold"] == (2, 2)
    trace = change(bench, "tau", neuron="y[0]", source="h[1]", value=0.02)
    tau = next(k["held_tau"] for k in bench.settings("y[0]")["links"] if k["source"] == "h[1]")
    assert tau == pytest.approx(0.02, rel=0.16)
    assert trace["y"][:, 0] == pytest.approx(2 - 2 * np.exp(-trace.t / tau), abs=MV)
    trace = change(bench, "input", name="x[0]", shape="constant", settings={"level": 1})
    assert trace["h"][-1] == pytest.approx([0.5, 0.5], abs=MV)
    assert routes(bench.setup.design.config) == routes(opened)

    for _ in range(6):
        change(bench, "undo")
    assert bench.setup.design.config == opened
    assert (bench.trace["y"] == first["y"]).all()
    assert change(bench, "redo")["h"][-1] == pytest.approx([1.5, 0.5], abs=MV)
    change(bench, "threshold", neuron="h[0]", value=0)
    with pytest.raises(nt.NeurotileError, match="nothing to redo"):
        change(bench, "redo")


@pytest.mark.parametrize("bits", [False, True], ids=["network", "bits"])
def test_settings_act_through_a_machine_s_own_curves(bench_of, bits):
    bend = nt.machine.Curve([0, 2, 4], [0, 2, 3])
    bench = bench_of(
        bits=bits,
        neuron=nt.machine.NeuronChip(curve=nt.machine.Curve([0, 1, 5], [0, 2, 4])),
        synapse=nt.machine.SynapseChip(curve=bend),
    )
    change(bench, "input", name="x[0]", shape="constant", settings={"level": 4})  # heard as 3 V
    change(bench, "gain", neuron="h[1]", source="x[0]", value=1)
    trace = change(bench, "threshold", neuron="h[1]", value=2)
    assert trace["h"][-1] == pytest.approx([2.75, 2.5], abs=MV)  # of sums of 2.5 and 2 V
    assert bench.settings("h[1]")["threshold"] == (2, 2)


def test_on_flawed_chips_the_trace_is_simulate_s_and_only_the_change_moves_it(bench):
    before = change(bench, "chips", device="typical", seed=3)
    after = change(bench, "gain", neuron="h[1]", source="x[0]", value=0)
    config = bench.setup.design.config
    wanted = nt.simulate(config, {"x": [2, 1]}, 0.02, device=nt.Device.typical(), seed=3)
    assert after["y"] == pytest.approx(wanted["y"], abs=1e-6)
    assert after["h"][1:, 0] == pytest.approx(before["h"][1:, 0], abs=1.1e-3)
    other = change(bench, "chips", device="typical", seed=4)
    assert abs(other["h"][-1, 0] - after["h"][-1, 0]) > 5e-3


def test_what_needs_new_routes_is_compiled_again_or_refused_for_bits(bench_of):
    bench, bits = bench_of(), bench_of(bits=True)
    tiles = bench.setup.design.held(bench.setup.design.pins)
    assert change(bench, "tau", neuron="y[0]", source="h[1]", value=None)["y"][1] == pytest.approx(
        1.5, abs=MV
    )
    assert change(bench, "gain", neuron="y[0]", source="h[0]", value=1)["y"][1] == pytest.approx(
        3, abs=MV
    )
    assert bench.setup.design.held(bench.setup.design.pins) == tiles
    with pytest.raises(nt.NeurotileError, match="open the network's TOML file"):
        change(bits, "tau", neuron="y[0]", source="h[1]", value=None)
    with pytest.raises(nt.NeurotileError, match="from -10 to 10, not 11"):
        change(bits, "gain", neuron="y[0]", source="h[1]", value=11)


def test_a_change_that_outgrows_the_machine_says_how_to_get_a_larger_one():
    net = nt.Network()
    net.connect(net.input("x", 60), net.population("h", 1), np.ones((1, 60)) / 16)
    design = Routed(nt.compile(net, machine := nt.Machine(1, 1)), Constraints(machine), None, net)
    with pytest.raises(nt.NeurotileError, match=r"needs 60 filters.* more --rows and --columns"):
        design.with_tau("h[0]", design.links("h[0]")[0], 0.01)


def test_connections_that_share_a_synapse_show_the_gain_that_it_really_has():
    net = nt.Network()
    x, h = net.input("x", 1), net.population("h", 1)
    net.connect(x, h, [[1]])
    net.connect(x, h, [[0.25]])  # each is a gain of the chips, but their sum is not
    config = nt.compile(net)
    one, other = Routed(config, Constraints(config.machine), None, net).links("h[0]")
    measured = nt.simulate(config, {"x": [1]}, 0.002)["h"][-1, 0]
    assert abs(measured - 1.25) > 0.1
    assert [one.held_gain + 0.25, other.held_gain + 1] == pytest.approx([measured] * 2, abs=MV)


def test_a_threshold_in_bits_uses_all_the_synapses_that_it_has():
    net = nt.Network()
    net.population("h", 1, threshold=-1.25)
    config = nt.compile(net, combine=2)
    design = Bits(config, Constraints(config.machine), None)
    for volts in (design.threshold("h[0]")[0], 1.25, 20):
        assert design.with_threshold("h[0]", volts).threshold("h[0]")[1] == pytest.approx(volts)


def test_a_neuron_moves_and_the_others_can_be_held(bench):
    tiles = np.array(bench.setup.design.config.symbols.populations["h"]) // 16
    far = divmod(3 - int(tiles[0]), 2)
    trace = change(bench, "pins", neurons={"h[0]": list(far)}, pads={}, hold=True)
    moved = np.array(bench.setup.design.config.symbols.populations["h"]) // 16
    assert moved.tolist() == [3 - tiles[0], tiles[1]]
    assert trace["h"][-1] == pytest.approx([1.5, 1.5], abs=MV)
    assert bench.setup.design.pins.neurons == {"h[0]": far}


def test_a_warning_is_kept_until_the_next_change(bench):
    change(bench, "gain", neuron="h[0]", source="x[0]", value=10)
    assert ["clipped" in each for each in bench.warnings] == [True]
    change(bench, "undo")
    assert bench.warnings == []


@pytest.mark.parametrize("backend", ["behavioural", "emulator"])
def test_a_board_can_be_behind_it(bench_of, backend):
    trace = change(bench_of(backend=backend), "gain", neuron="h[1]", source="x[0]", value=1)
    assert trace["h"][-1] == pytest.approx([1.5, 2.5], abs=0.01)


def tangled():
    """Connections that share synapses and filters, and a neuron that needs relays."""
    net = nt.Network()
    x, h, y = net.input("x", 70), net.population("h", 2, threshold=0.25), net.population("y", 1)
    some = np.zeros((2, 70))
    some[:, :2] = [[0.5, 0.25], [0, 0.3]]
    net.connect(x, h, some, tau=0.005)
    net.connect(x, h, some / 2, tau=0.0051)
    net.connect(h, y, [[0.25, 0]], tau=0.005)
    net.connect(h, h, [[0, 0.125], [0, 0]], tau=0.005)
    net.connect(x, y, np.full((1, 70), 1 / 32))
    config = nt.compile(net, nt.Machine(2, 2))
    return Routed(config, Constraints(config.machine), None, net)


EDITS = st.tuples(
    st.sampled_from(["h[0]", "h[1]", "y[0]"]),
    st.sampled_from(["gain", "tau", "threshold"]),
    st.integers(0, 80),
    st.sampled_from([0, 0.001, 0.2, -0.3, 0.5, -12.5]),
    st.sampled_from([None, 0.005, 0.02]),
)


@pytest.mark.filterwarnings("ignore:weights were rounded")
@settings(max_examples=12)
@given(st.lists(EDITS, min_size=1, max_size=3))
def test_edited_bits_compute_what_the_edited_network_compiles_to(edits):
    design = tangled()
    for name, kind, k, value, tau in edits:
        link = (links := design.links(name))[k % len(links)]
        if kind == "threshold":
            design = design.with_threshold(name, abs(value))
        elif kind == "gain":
            design = design.with_gain(name, link, value)
        elif not (link.source.startswith("x") and name == "y[0]"):  # too many filters
            design = design.with_tau(name, link, tau)
    inputs = {"x": np.linspace(0.25, 0.05, 70) + 2 * (np.arange(70) == 1) / 10}
    fresh = nt.compile(design.network, design.config.machine)
    ours, theirs = (nt.simulate(each, inputs, 0.02) for each in (design.config, fresh))
    for name in ours:
        assert ours[name] == pytest.approx(theirs[name], abs=2e-3)


@pytest.mark.parametrize(
    ("shape", "set_to", "wanted"),
    [
        ("as opened", {"scale": 2, "offset": 1}, lambda t: 1 + 2 * np.where(t < 0.05, 0, 3)),
        (
            "pulse",
            {"low": 1, "high": 3, "start": 0.02, "width": 0.03},
            lambda t: np.where((t > 0.02) & (t < 0.05), 3, 1),
        ),
        (
            "square",
            {"low": 1, "high": 3, "frequency": 25},
            lambda t: 2 + np.sign(np.sin(50 * np.pi * t)),
        ),
        ("sine", {"low": 1, "high": 3, "frequency": 25}, lambda t: 2 + np.sin(50 * np.pi * t)),
    ],
)
def test_a_generator_plays_its_shape_and_leaves_other_channels_alone(shape, set_to, wanted):
    opened = Waveform(np.array([0, 0.05, 0.05, 0.1]), np.array([[0, 0], [0, 1], [3, 2], [3, 0.0]]))
    t = np.random.default_rng(0).uniform(0, 0.1, 500)
    played = table(opened, {0: Generator(shape, set_to)}, 0.1).at(t)
    assert played[:, 0] == pytest.approx(wanted(t), abs=4e-4)
    assert played[:, 1] == pytest.approx(opened.at(t)[:, 1])
