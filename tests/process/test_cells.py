"""The shipped cells: their file, their sizes, and their device in every use. No kit is needed."""

import json
import pickle
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import neurotile as nt
from neurotile.errors import FileError
from neurotile.machine import GainCode, SynapseChip
from neurotile.process.supply import supply_power
from neurotile.sim.device import Mismatch, Noise, Transistors
from neurotile.sim.device.mirrors import Spread, bow_of, falling
from support.simple import layer
from support.transistors import random_run

pytestmark = pytest.mark.filterwarnings("ignore:neurons clipped")
CELLS = nt.Cells.gf180()
MACHINE = nt.Machine(1, 1)


def test_the_files_of_cells_and_of_their_device_hold_them_whole(tmp_path):
    cells = CELLS.at("fs", -40).resized(mirror_area=30e-12)
    cells.save(tmp_path / "cells.json")
    assert nt.Cells.load(tmp_path / "cells.json") == cells == pickle.loads(pickle.dumps(cells))
    cells.device().save(tmp_path / "device.toml")
    assert (tmp_path / "device.toml").read_text().startswith("format = 2")
    assert nt.Device.load(tmp_path / "device.toml") == cells.device() != CELLS.device()
    assert cells.conditions == CELLS.conditions
    assert cells.conditions[:2] == (("ff", -40), ("ff", 27))
    assert "kΩ" in cells._repr_html_()
    assert "6 rows" in cells.device()._repr_html_()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda t: t.update(format=2), "newer"),
        (lambda t: t.pop("kind"), "not a file of cells"),
        (lambda t: t.pop("areas"), "lacks 'areas'"),
        (lambda t: t.update(conditions=[]), "number of conditions"),
        (lambda t: t.update(conditions=[3]), "damaged"),
        (lambda t: t["conditions"][1].pop("lag"), r"figures\.lag"),
        (lambda t: t["conditions"][0]["transistors"].update(excite=[[1, 2]]), "rows of 6"),
        (lambda t: t["conditions"][0]["transistors"].update(excite=[[0] * 6]), "above 0"),
        (lambda t: t["subcircuits"].append(" .Control"), "no place among subcircuits"),
        (lambda t: t["subcircuits"].append("*# shell true"), "no place among subcircuits"),
    ],
)
def test_a_damaged_file_is_refused_by_name(tmp_path, change, words):
    CELLS.save(path := tmp_path / "cells.json")
    change(tables := json.loads(path.read_text()))
    path.write_text(json.dumps(tables))
    with pytest.raises(FileError, match=rf"cells\.json: .*{words}"):
        nt.Cells.load(path)


@given(st.floats(-3, 3))
def test_a_gain_and_a_bow_follow_gm_over_id(power):
    volts, (gain, bow) = np.linspace(0.25, 4, 50), Spread.of(1.0, 10**power)
    assert gain * (1 + bow * bow_of(volts) / volts) == pytest.approx(
        falling(volts, 10**power), rel=0.1
    )


def spreads(effect, weights, volts, machine=None):
    """The outputs `[chip, case, neuron]`, as parts of what they should be."""
    config, device = layer(weights, machine=machine), nt.Device(effect, Mismatch())
    rows = np.array(volts)[:, None]
    ends = [nt.settle(config, {"x": rows}, device=device, seed=seed)["h"] for seed in range(60)]
    return np.array(ends) / (rows * np.ravel(weights))


@pytest.mark.parametrize("code", [GainCode((1, 2, 4), (0.25,)), GainCode.from_table([1])])
def test_the_mismatch_of_a_synapse_falls_with_its_signal_and_its_units(code):
    table, units = [[1, 1, 0, 1, 0.1, 0.2]], 4 if code.mirrors else 1
    machine = nt.Machine(2, 1, synapse=SynapseChip(gains=code))
    found = spreads(Transistors(excite=table), np.ones((32, 1)), [0.5, 3], machine).std(axis=(0, 2))
    assert found == pytest.approx(0.1 * falling(np.array([0.5, 3]), 0.2) / units**0.5, rel=0.08)


def test_synapses_share_the_errors_of_their_line_and_of_their_range():
    weights = [[1], [1.5], [0.25]]  # the first two are in one range
    line = spreads(Transistors(line_spread=0.1), weights, [2])[:, 0]
    assert line.std() > 0.04
    assert np.ptp(line, axis=1).max() < 1e-9
    rail = spreads(Transistors(excite=[[1, 1, 0.1, 1, 0, 1]]), weights, [2])[:, 0]
    assert rail[:, 0] == pytest.approx(rail[:, 1])
    assert abs(np.corrcoef(rail[:, 0], rail[:, 2])[0, 1]) < 0.4


def test_chips_side_by_side_are_those_of_their_seeds():
    run, device = random_run("filtered loop", 0, 0.01), CELLS.device()
    for seed, trace in enumerate(nt.simulate_batch(*run, device=device, seeds=range(3))):
        assert trace["h"] == pytest.approx(
            nt.simulate(*run, device=device, seed=seed)["h"], abs=4e-3
        )


def test_without_mismatch_every_seed_is_the_same_chip():
    run, device = random_run("floors", 0, 0.005), CELLS.device().without(Mismatch, Noise)
    one, other = (nt.simulate(*run, device=device, seed=seed)["h"] for seed in (1, 2))
    assert np.array_equal(one, other)


def test_resizing_follows_pelgrom_and_gm_over_id():
    def spread(cells, volts):
        device = nt.Device(cells._data.figures.transistors, Mismatch())
        config = layer(np.eye(64))
        return nt.settle(config, {"x": np.full(64, volts)}, device=device)["h"].std() / volts

    large, frugal = CELLS.resized(mirror_area=80e-12), CELLS.resized(unit_current=0.125e-6)
    assert spread(large, 2) == pytest.approx(spread(CELLS, 2) / 2, rel=0.06)
    assert spread(frugal, 2) == pytest.approx(spread(CELLS, 0.5), rel=0.15)
    assert 2.5 < large.areas(MACHINE)["synapse"] / CELLS.areas(MACHINE)["synapse"] < 4
    assert (CELLS.provenance["mismatch"], large.provenance["mismatch"]) == ("simulated", "computed")
    with pytest.raises(nt.NeurotileError, match=r"mirror_area \(m²\).* not 40"):
        CELLS.resized(mirror_area=40)


def test_a_gain_code_beyond_the_measured_ranges_warns():
    machine = nt.Machine(1, 1, synapse=SynapseChip(gains=GainCode.from_table([1, 9])))
    with pytest.warns(nt.NeurotileWarning, match="gain of 9, but .* only up to 2.86"):
        nt.settle(layer(1, machine=machine), {"x": 1}, device=CELLS.device())


def test_the_power_of_one_synapse_by_hand():
    watts = supply_power(layer([[-1]], threshold=-3), {"x": 2}, 1e-3, cells=CELLS).watts
    microamperes = {part: each[-1] / 5 * 1e6 for part, each in watts.items()}
    # A line of 2 V feeds its converter and, twice, an inhibiting range. The reference has 1 V.
    converters = 2 * 0.27 + 0.5 * (2 * 3 + 1 * 2)
    expected = {
        "converters": converters,
        "synapses": 1,
        "neurons": 3.7 + 0.95,
        "filters": 0,
        "bias": 1,
    }
    assert microamperes == pytest.approx(expected, rel=0.03)


def test_calibration_removes_most_of_the_mismatch():
    device, net = CELLS.resized(mirror_area=10e-12).device(), nt.Network()
    net.connect(net.input("x", 1), net.population("y", 16), np.full((16, 1), 1.0))
    with nt.connect(MACHINE, device=device, seed=3) as driver:
        measured = nt.calibrate(driver)
    assert "none" in repr(measured.defects)
    plain, trimmed = (
        np.abs(nt.settle(config, {"x": [2]}, device=device, seed=3)["y"] - 2).mean()
        for config in (nt.compile(net, MACHINE), nt.compile(net, calibration=measured, combine=2))
    )
    assert trimmed < plain / 2


@pytest.mark.parametrize("per_row", [False, True])
def test_training_meets_the_simulators_means_and_spreads(per_row):
    jax = pytest.importorskip("jax")
    net, volts = nt.Network(), np.outer([0.25, 2.5], np.ones(400))
    net.connect(net.input("x", 400), net.population("h", 400), np.eye(400) * 10 / 7)
    device = nt.Device(CELLS.at("ss", -40)._data.figures.transistors, Mismatch())
    with warnings.catch_warnings(action="error"):
        model = nt.learn.Differentiable(net, device=device, per_row=per_row)
    ours = np.asarray(model.apply(model.params, {"x": volts}, jax.random.key(0))["h"])
    config = layer(np.eye(32) * 10 / 7)
    chips = [nt.settle(config, {"x": volts[:, :32]}, device=device, seed=k)["h"] for k in range(15)]
    assert ours.mean(axis=1) == pytest.approx(np.hstack(chips).mean(axis=1), abs=0.012)
    assert ours.std(axis=1) == pytest.approx(np.hstack(chips).std(axis=1), rel=0.25)
