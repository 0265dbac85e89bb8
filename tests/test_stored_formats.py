"""Files of every format version ever released still open, whole.

The samples are never written again. A new version gets a new folder beside them.
"""

import json
from pathlib import Path

import numpy as np
import pytest

import neurotile as nt
from neurotile.compiler import Constraints
from neurotile.fpga import Board, BuildReport, Emulator, Standalone
from neurotile.fpga.design import identified_emulator
from neurotile.fpga.image import make_image
from neurotile.fpga.report import report_json
from neurotile.frontends.equations.file import read_equations
from neurotile.machine import Calibration, Curve, NeuronChip, SwitchChip, SynapseChip
from neurotile.machine.protocol import Identity
from neurotile.process.design import load_design
from neurotile.sim import Snapshot, read_stimulus
from neurotile.sim.device import Mismatch, Noise, Wiring
from support.onnx_models import every_kind, runtime
from support.register_maps import register_maps
from support.simple import two_lags

ONE, TWO = (Path(__file__).parent / "samples" / version for version in "12")
SIZE = {"engines": 2, "depth": 3, "lanes": 4, "rate": 50_000}  # of the samples' emulator


def test_configuration():
    config = nt.Configuration.load(ONE / "configuration.ntc")
    assert (config.machine.neurons, config.machine.lines) == (4, 12)
    trace = nt.simulate(config, {"x": [2, 1]}, 0.02, 0.01)
    expected = np.outer(two_lags(trace.t, 5e-3), [2, 0.875]) + np.array([-0.25, 0.5])
    assert trace["h"][1:] == pytest.approx(expected[1:], abs=1e-4)


def test_network():
    net = nt.Network.load(ONE / "network.toml")
    assert net.populations["h"].threshold.tolist() == [0.5, -0.25]
    assert net.populations["h"].floor.tolist() == [0.25, 0.25]
    rows, entries, packed = net.connections
    assert (rows.weights.toarray().tolist(), rows.tau) == ([[1, 0], [0.5, -0.125]], 5e-3)
    assert dict(entries.weights.todok()) == {(5, 0): 2, (5999, 1): -3}
    assert dict(packed.weights.todok()) == {(k, k): 0.25 for k in range(6000)}


def test_device():
    effects = Mismatch(gain=0.1, offset=0.02), Noise(white=1e-4), Wiring(capacitance=1e-12)
    assert nt.Device.load(ONE / "device.toml") == nt.Device(*effects)


@pytest.mark.parametrize("folder", [ONE, TWO])
def test_snapshot_and_the_chip_that_its_seed_names(folder):
    config, device = (
        nt.Configuration.load(ONE / "configuration.ntc"),
        nt.Device.load(ONE / "device.toml"),
    )
    resumed, unbroken = (nt.Simulator(config, device=device, seed=7) for _ in range(2))
    resumed.restore(Snapshot.load(folder / "snapshot.npz"))
    assert resumed.time == 5e-3
    end = unbroken.run({"x": [2, 1]}, 0.01)["h"][-1]
    assert resumed.run({"x": [2, 1]}, 5e-3)["h"][-1] == pytest.approx(end, abs=1e-5)


def test_machine():
    machine = nt.Machine.load(ONE / "machine.toml")
    assert machine == nt.Machine(1, 2, synapse_chips=2, switch=SwitchChip(tracks=48))


def test_calibration():
    calibration = Calibration.load(ONE / "calibration.ntcal")
    assert calibration.offsets.tolist() == [0.125, 0, 0, -0.25]
    assert calibration.gains[0, 3, 1, [18, 50]].tolist() == [1, -1]


def test_constraints():
    config = nt.Configuration.load(ONE / "configuration.ntc")
    pins = Constraints.load(ONE / "constraints.toml")
    assert pins == Constraints(config.machine, {"h[1]": (0, 0)}, {"x[0]": ("west", 1, 5)})


def test_a_machine_with_curves_in_each_file():
    neuron = NeuronChip(neurons=4, curve=Curve([-1, 0, 3], [0.5, 1, 2.5]))
    synapse = SynapseChip(lines=4, curve=Curve([0, 2, 4], [0, 2, 3]))
    machine = nt.Machine(1, 1, neuron=neuron, synapse=synapse)
    config = nt.Configuration.load(TWO / "configuration.ntc")
    assert config.machine == nt.Machine.load(TWO / "machine.toml") == machine
    assert Constraints.load(TWO / "constraints.toml") == Constraints(machine, {"h[1]": (0, 0)})
    calibration = Calibration.load(TWO / "calibration.ntcal")
    assert (calibration.machine, calibration.offsets.tolist()) == (machine, [0.125, 0, 0, -0.25])
    # The synapses hear 3 V as 2.5 V, so that the sums are 2 V and -0.5 V.
    assert nt.settle(config, {"x": [3]})["h"] == pytest.approx([2, 0.75])


@pytest.mark.parametrize("form", ["unrolled", "passes"])
def test_imported_model(form, tmp_path):
    model, x = nt.ImportedModel.load(ONE / f"{form}.ntm"), [[1, -0.5, 0.25], [-1, 1, 0.5]]
    source = every_kind(form == "passes").save(tmp_path, ["label", "chances"])
    labels, chances = runtime(source, np.array(x))
    assert model.classify(x).tolist() == labels.tolist() == ["no", "yes"]
    assert model.predict(x) == pytest.approx(chances, abs=0.03)


def test_wiring():
    config = nt.Configuration.load(ONE / "configuration.ntc")
    design = Standalone(config, "icebreaker", wiring=ONE / "wiring.toml")
    assert (design.core.rate, design.core.inputs) == (5000, ["x[1]", "x[0]"])
    named = {"lost": "pmod_2:1", "adc_sck": "pmod_1:2", "lamps_out[0]": "led_1"}
    assert named.items() <= design.pins.items()
    # 2 V and 1 V give 1.75 V and 1.375 V, of 4.096 V in 3,000 cycles.
    high = design.predict({"adc": [[250]] * 300})["lamps"][-1]
    assert high == pytest.approx([1282, 1007], abs=1)


def test_board():
    board = Board.load(ONE / "board.toml")
    assert (board.title, board.family, board.clock) == ("Bench board", "ecp5", 50_000_000)
    assert (board.emulator.neurons, board.emulator.step) == (96, 20e-6)
    assert (board.platform.device, board.platform.speed) == ("LFE5U-25F", "6")
    assert (board.platform.leds, board.pins) == (("T6",), ("C4", "D4", "E4"))


def test_equations():
    file = read_equations(ONE / "equations.toml")
    system, at = file.system, {"x": 2, "v": 1, "u": 0.5, "t": 6}
    assert [rate(at) for rate in system.rates.values()] == [1, -4.5]
    assert (system.initial.tolist(), system.inputs) == ([1, 0], {"u": (-0.5, 0.5)})
    assert (system.duration, file.sample, file.stimulus["u"](at)) == (20, 0.05, 0.2)


def test_cells_and_the_chip_that_a_seed_names():
    cells = nt.Cells.load(ONE / "cells.json")
    assert (cells._data.figures.unit, cells._data.figures.lag) == (4.99349e-07, 9.13804e-07)
    assert load_design(ONE / "cells.toml").sizes == cells._data.sizes
    assert nt.Device.load(TWO / "device.toml") == cells.device()
    config = nt.Configuration.load(ONE / "configuration.ntc")
    rest = nt.settle(config, {"x": [2, 1]}, device=cells.device(), seed=7)
    assert rest["h"] == pytest.approx([1.7551, 1.3245], abs=1e-4)


@pytest.mark.parametrize("suffix", [".csv", ".npz", ".npy"])
@pytest.mark.parametrize(("name", "elements"), [("trace", {}), ("trace_in_part", {"h": [0, 2]})])
def test_trace(name, elements, suffix):
    trace = nt.Trace.load(ONE / f"{name}{suffix}")
    assert (trace.t.tolist(), list(trace)) == ([0, 0.001, 0.002], ["h"])
    assert trace["h"].tolist() == [[0, 0.5], [1.25, 4], [2, 0.125]]
    assert {key: each.tolist() for key, each in trace.elements.items()} == elements


def test_stimulus():
    times, volts = read_stimulus(ONE / "stimulus.csv", {"x": 2})["x"]
    assert (times.tolist(), volts.tolist()) == ([0, 0.05, 0.05], [[0, 1], [0, 1], [3, 0.5]])


@pytest.mark.parametrize("folder", [ONE, TWO])
def test_the_greeting_of_a_board_that_was_programmed_long_ago(folder):
    identity = Identity.unpack((folder / "greeting.bin").read_bytes())
    emulator = Emulator(**SIZE, curves=folder == TWO)
    assert identified_emulator(identity) == emulator
    assert (identity.neurons, identity.channels) == (emulator.neurons, emulator.channels)


@pytest.mark.parametrize("folder", [ONE, TWO])
def test_such_a_board_is_still_sent_the_image_that_it_understands(folder):
    config = nt.Configuration.load(folder / "configuration.ntc")
    pages = make_image(config, Emulator(**SIZE, curves=folder == TWO)).pages()
    lines = [f"{number} {words.hex()}" for number, words in pages.items()]
    assert lines == (folder / "image.txt").read_text().splitlines()


def test_firmware_finds_every_register_where_it_was():
    assert set((ONE / "registers.txt").read_text().splitlines()) - set(register_maps()) == set()


def test_a_build_s_report_keeps_its_keys():
    figures = {"clock": 50_000_000, "baud": 3e6, "max_clock": 60e6}
    used = {"multipliers": (8, 28)}
    report = BuildReport(board="Bench board", emulator=Emulator(**SIZE), resources=used, **figures)
    old, new = json.loads((ONE / "report.json").read_text()), json.loads(report_json(report))
    assert old.pop("emulator").items() <= new["emulator"].items()
    assert old.items() <= new.items()
