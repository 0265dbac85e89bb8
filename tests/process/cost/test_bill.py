"""`nt.cost`, against closed forms and figures that were worked out apart from it."""

import csv
import math
import warnings
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq

import neurotile as nt
from neurotile.errors import ParameterError
from neurotile.explore import Study
from neurotile.machine import ControlBoard, Converter, GainCode, SwitchChip, SynapseChip
from neurotile.process.cost import laws
from neurotile.process.cost.bill import with_prefix
from support.simple import layer, layer_network, two_lags

ONE = nt.Machine(1, 1)
IDEAL = nt.Device.ideal()
UNIT = layer([[1]], machine=ONE)


def areas(machine):
    bill = nt.cost(layer([[1]], machine=machine), {"x": 1}, 1e-3)
    return {name: 1e6 * item.area for name, item in bill.parts.items()}


def test_the_default_chips_have_the_areas_that_yosys_reports():
    mm2 = areas(ONE)
    assert (mm2["synapse storage"] + mm2["synapse decoders"]) / 2 == pytest.approx(0.7625, rel=0.02)
    assert mm2["switch storage"] / 6 == pytest.approx(0.2823, rel=0.01)
    assert mm2["neuron logic"] == pytest.approx(0.00415, rel=0.01)


def test_every_cell_of_an_odd_machine_is_counted():
    chips = {"switch": SwitchChip(tracks=10, filters=3), "synapse": SynapseChip(lines=20)}
    machine = nt.Machine(2, 3, synapse_chips=2, line_modules=1, **chips)
    mm2, each = areas(machine), nt.Cells.gf180().areas(machine)
    switch_chips = 3 * 3 * 6
    for part, cell, count in [
        ("synapses", "synapse", 6 * 4 * 20 * 16),
        ("line converters", "converter", 6 * 4 * 20),
        ("neurons", "neuron", 96),
        ("filters", "filter", switch_chips * 3),
        ("switches", "switch", switch_chips * (200 + 2 * 20 + 2 * 10) + 96),
        ("bias", "bias", 6),
    ]:
        assert mm2[part] == pytest.approx(1e6 * count * each[cell]), part
    # Two flip-flops and three multiplexers of the library, for each of 280 bits.
    assert mm2["switch storage"] / switch_chips == pytest.approx(280 * 234.9e-6, rel=0.01)


def test_fewer_gain_bits_and_tracks_shrink_only_their_own_parts():
    before = areas(ONE)
    fewer = areas(replace(ONE, synapse=SynapseChip(gains=GainCode((1, 2)))))
    assert fewer["synapse storage"] / before["synapse storage"] == pytest.approx(3 / 6, rel=0.01)
    assert fewer["switch storage"] == before["switch storage"]
    narrow = areas(replace(ONE, switch=SwitchChip(tracks=16)))
    ratio = narrow["switch storage"] / before["switch storage"]
    assert ratio == pytest.approx((512 + 64 + 32 + 48) / 1200, rel=0.01)


def test_synapses_draw_the_current_that_their_signal_asks_for():
    cells, config = nt.Cells.gf180(), layer(-np.ones((4, 1)), machine=ONE)  # these source it

    def watts(signal):
        return nt.cost(config, {"x": signal}, 0.02).parts["synapses"].power

    ramp, in_step = ([0, 0.02], [0, 3.0]), lambda t: 1.5 + 1.4 * math.cos(2e3 * math.pi * t)
    assert watts(3.0) / watts(1.5) == pytest.approx(2, rel=0.03)
    assert watts(ramp) / watts(1.5) == pytest.approx(1, rel=0.03)
    assert watts(in_step) / watts(1.5) == pytest.approx(1, rel=0.03)
    assert watts(2.0) / (4 * 2 * cells.unit_current * cells.supply) == pytest.approx(1, rel=0.1)


def test_a_device_of_another_condition_than_the_cells_is_warned_of():
    hot = nt.Cells.gf180().at("ff", 125)
    with pytest.warns(nt.NeurotileWarning, match="power are those of <Cells at the typical"):
        nt.cost(UNIT, {"x": 1}, 1e-3, device=hot.device())
    with pytest.warns(nt.NeurotileWarning, match="power are those of <Cells at the ff"):
        Study(UNIT, {"x": 1}, max_rms=1, cells=hot, device=hot.device("ss"))
    with warnings.catch_warnings(action="error"):
        nt.cost(UNIT, {"x": 1}, 1e-3, cells=hot, device=hot.device() + nt.Mismatch.level(0.1))


@pytest.mark.parametrize(
    ("neuron", "words"),
    [
        ({"curve": nt.machine.Curve([0, 1, 4], [0, 2, 3])}, "NeuronChip.curve"),
        ({"slope": 2}, "a slope of 2"),
    ],
)
def test_a_neuron_that_the_cells_do_not_make_is_warned_of(neuron, words):
    net = nt.Network()
    net.connect(net.input("x", 1), net.population("h", 1), [[1]])
    config = nt.compile(net, nt.Machine(1, 1, neuron=nt.machine.NeuronChip(**neuron)))
    with pytest.warns(nt.NeurotileWarning, match=f"has {words}.* area are those of the cells"):
        nt.cost(config, {"x": 1}, 1e-3)


def test_the_totals_are_those_of_the_parts_and_say_how_they_were_found(tmp_path):
    bill = nt.cost(layer([[1], [-1]], tau=5e-3), {"x": 1}, 0.05)
    assert bill.energy / bill.power == pytest.approx(0.05)
    assert sum(item.power for item in bill.parts.values()) == pytest.approx(bill.power)
    for item in bill.parts.values():
        assert bool(item.area) == (item.area_basis in ("simulated", "computed", "assumed"))
        assert bool(item.energy) == (item.energy_basis in ("simulated", "computed", "assumed"))
    assert bill.parts["filters"].energy_basis == bill.parts["ADC"].energy_basis == "assumed"
    assert "no wires, layout" in str(bill)
    assert "synapse storage" in bill._repr_html_()
    bill.save(tmp_path / "bill.csv")
    rows = csv.DictReader((tmp_path / "bill.csv").read_text().splitlines())
    totals = {row["figure"]: float(row["value"]) for row in rows if row["part"] == "total"}
    assert totals == {name: getattr(bill, name) for name in totals}
    assert {"area", "power", "energy", "settling", "readout"} < set(totals)


def test_conversions_follow_the_samples_the_probes_and_the_changes():
    config = layer(np.ones((3, 2)), machine=replace(ONE, adc=Converter(bits=8)))
    bill = nt.cost(config, {"x": ([0, 0.02], [[0, 1], [1, 1]])}, 0.02, 2e-3, record={"h": [0, 2]})
    assert bill.conversions == 10 * 2 + 10 + 1
    assert bill.parts["ADC"].energy * 1e12 == pytest.approx(20 * 25.6)
    assert bill.parts["DACs"].energy * 1e12 == pytest.approx(11 * 409.6)


@pytest.mark.parametrize("tau", [None, 5e-3, 0.5])
def test_settling_is_that_of_the_lags(tau):
    pulse = [0, 0.01, 0.02], [0, 2, 0]
    found = nt.cost(layer([[1]], tau=tau), {"x": pulse}, 0.02, device=IDEAL).settling
    exact = brentq(lambda t: two_lags(t, tau) - 0.99, 0, 10) if tau else 10e-6 * math.log(100)
    assert found == pytest.approx(exact, rel=0.02)


def test_a_loop_settles_slowly_and_an_oscillator_never():
    net = layer_network([[0.125]], tau=5e-3)
    net.connect("h", "h", [[0.875]], tau=5e-3)
    slow = nt.cost(nt.compile(net), {"x": 2}, 0.01, device=IDEAL)
    assert slow.settling == pytest.approx(8 * 5e-3 * math.log(100), rel=0.03)

    ring = nt.Network()
    cells = ring.population("h", 3, threshold=[-1, -0.5, -0.75])
    ring.connect(cells, cells, -3 * np.roll(np.eye(3), 1, axis=0))
    ring.connect(cells, ring.population("slow", 1), [[1, 0, 0]], tau=0.5)  # a long search is cut
    restless = nt.cost(nt.compile(ring), None, 1e-3)
    assert restless.settling == math.inf
    assert "not reached" in str(restless)


def test_a_faster_board_and_bus_shorten_only_the_transfers():
    slow, fast = (
        nt.cost(UNIT, {"x": 1}, 0.01, board=ControlBoard(clock=k)) for k in (10**7, 10**8)
    )
    assert slow.loading / fast.loading == pytest.approx(10)
    bus = nt.cost(UNIT, {"x": 1}, 0.01, bus="wishbone")
    assert bus.readout < fast.readout < slow.readout
    assert bus.energy == slow.energy


def test_passes_add_up_with_their_reloads():
    other = layer([[0.5]], machine=ONE)
    plain, again, reloaded = (nt.cost(UNIT, {"x": 1}, 1e-3, after=k) for k in (None, UNIT, other))
    assert (again.loading, again.duration, again.energy) == (0, plain.duration, plain.energy)
    assert reloaded.loading == pytest.approx((384 + 32) * 10 / 3e6 + 384 * 4 / 12e6, rel=0.01)
    assert reloaded.duration == 1e-3 + reloaded.loading
    assert reloaded.loading_energy < reloaded.energy - plain.energy < plain.loading_energy
    # 385 pulses clock the 5,472 flip-flops of a column, at 0.64 pJ each.
    assert reloaded.loading_energy * 1e6 == pytest.approx(385 * 5472 * 0.64e-6, rel=0.03)

    back = nt.cost(other, {"x": 1}, 1e-3, after=UNIT)
    whole = sum([reloaded, 99 * again, back])
    for name in ("energy", "duration", "conversions", "readout"):
        each = [getattr(bill, name) for bill in (reloaded, again, back)]
        assert getattr(whole, name) / np.dot(each, [1, 99, 1]) == pytest.approx(1)
    assert whole.area == plain.area
    assert (3 * plain).digital.area == plain.digital.area < whole.digital.area
    with pytest.raises(ParameterError, match="different chips"):
        plain + nt.cost(layer([[1]], machine=nt.Machine(2, 1)), {"x": 1}, 1e-3)


def test_the_digital_array_keeps_pace_with_the_same_work():
    config, unit = layer(np.ones((16, 30)) / 16, tau=5e-3), laws.shipped()["unit"]
    slow, fast = (nt.cost(config, {"x": 1}, 0.01, sample).digital for sample in (1e-3, 1e-5))
    assert (slow.operations, slow.units) == (10 * 510, 1)
    assert (fast.operations, fast.units) == (1000 * 510, math.ceil(510e5 / 12e6))
    assert (fast.area - slow.area) / unit["area"] == pytest.approx(4)
    assert 1 < fast.energy / (fast.operations * unit["energy"]) < 1.5


@given(st.floats(1e-15, 999))
def test_a_prefix_keeps_three_digits(value):
    number, unit = with_prefix(value, "J").split()
    assert 1 <= float(number) < 1000
    assert float(number) / 1e3 ** "Jmµnpf".index(unit[0]) / value == pytest.approx(1, rel=5e-3)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"config": layer_network([[1]])}, "compile"),
        ({"cells": "gf180"}, r"Cells\.gf180"),
        ({"duration": 0}, "duration"),
        ({"sample": math.nan}, "sample"),
        ({"bus": "i2c"}, "wishbone"),
        ({"record": ["g"]}, "no population 'g'"),
        ({"inputs": {"y": 1}}, "no input 'y'"),
        ({"after": layer([[1]], machine=nt.Machine(2, 1))}, "same machine"),
    ],
)
def test_a_bad_argument_is_named(options, words):
    with pytest.raises(ParameterError, match=words):
        nt.cost(**{"config": UNIT, "inputs": {"x": 1}, **options})
