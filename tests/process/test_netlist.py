"""The netlist of transistors and its command, on the stand-in kit."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import neurotile as nt
from neurotile.cli import main
from neurotile.hw.tools import ngspice
from neurotile.machine import NeuronChip
from neurotile.process import run_transistors, transistor_netlist
from support.kits import stand_in
from support.simple import layer
from support.transistors import rests, simulated_rests

RUN = ["on_off.toml", "--input", "flash.csv", "--duration", "0.03"]


@pytest.fixture(autouse=True)
def _in_a_copy_of_the_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).parents[2] / "examples", tmp_path / "copy"))
    monkeypatch.delenv("PDK_ROOT", raising=False)


def invoke(*words):
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


def test_the_spread_over_chips_is_that_of_ngspice_at_small_and_large_signals(measured, pdk):
    # Each neuron has a line of its own, so one run draws 16 chips.
    run = layer(np.eye(16) * 10 / 7), np.full(16, 2.5), nt.Cells.load(measured)
    theirs = rests(*run, pdk, range(6))
    ours = [simulated_rests(*run, seed) for seed in range(30)]
    real, model = (np.hstack(list(each)).std(axis=1) for each in (theirs, ours))
    assert model == pytest.approx(real, rel=0.25)
    assert real[1] < 5 * real[0]  # a constant error of gain would give 8 times


def test_names_and_paths_stay_text(measured, pdk):
    hostile = "a\n.control\nshell touch hacked\n.endc"
    symbols = (config := layer([[1]])).symbols
    names = type(symbols)({hostile: 1}, {f"{hostile}µ": symbols.populations["h"]}, symbols.pads)
    config = nt.Configuration(config.machine, config.bits, names)
    with pytest.warns(nt.NeurotileWarning, match="looks for gf180mcuD in the folder where it runs"):
        text = transistor_netlist(
            config, {hostile: 1}, 1e-3, cells=nt.Cells.load(measured), pdk=pdk
        )
    assert text.isascii()
    assert "$HOME" not in text
    assert not re.search(r"(?m)^\s*(\.control|shell)", text)


def test_the_exported_netlist_runs_by_itself(measured, tmp_path):
    root = stand_in(tmp_path / "Kit-1.0")
    options = "--device", f"{measured}:ss", "--transistors", "--pdk", root
    assert invoke("spice", *RUN, *options, "--out", "net.cir").exit_code == 0
    text = Path("net.cir").read_text()
    assert "sm141064.ngspice ss\n" in text
    assert "sw_stat_mismatch=0" in text
    assert "sw_stat_mismatch=1" in invoke("spice", *RUN, *options, "--seed", "0").stdout
    subprocess.run([ngspice(), "-b", "-r", "trace.raw", "net.cir"], check=True, capture_output=True)
    assert Path("trace.raw").stat().st_size > 10_000


def test_check_passes_on_the_right_figures_and_fails_on_others(measured, pdk):
    options = "--transistors", "--pdk", pdk, "--check"
    result = invoke("spice", *RUN, "--device", measured, *options)
    assert result.exit_code == 0
    assert re.search(r"differ by at most .* 0\.\d+% of full scale.* draw .* µW", result.stdout)
    Path("wrong").write_text(
        re.sub(r'"neuron_idle": [^,]*', '"neuron_idle": 1e-5', measured.read_text())
    )
    result = invoke("spice", *RUN, "--device", "wrong", *options)
    assert result.exit_code == 1
    assert "expected to differ" in result.stderr


def test_the_command_characterises(pdk):
    Path("few.toml").write_text('corners = "ff"\ntemperatures = 60\ndraws = 10')
    result = invoke("characterise", "few.toml", "--pdk", pdk, "--out", "few.json")
    assert "At the ff corner and 60 °C" in result.stdout
    assert "population" in invoke("run", *RUN, "--device", "few.json:ff:60").stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["spice", *RUN, "--transistors"], "PDK_ROOT is not set"),
        (["spice", *RUN, "--transistors", "--device", "typical"], "has no transistors"),
        (["spice", *RUN, "--pdk", "."], "give --transistors"),
        (["characterise", "cells.toml", "--out", "cells.toml"], "would replace an input"),
        (["characterise", "cells.toml", "--out", "x.json", "--pdk", "."], "no GF180MCU kit here"),
        (["run", *RUN, "--device", "gf18"], "did you mean 'gf180'"),
        (["run", *RUN, "--device", "gf180:ss:30"], "choose from -40, 27, 125"),
        (["run", *RUN, "--device", "gf180:slow"], "corner cannot be 'slow'"),
    ],
)
def test_errors_are_one_line(words, message):
    result = invoke(*words)
    assert result.exit_code
    assert message in result.stderr.splitlines()[-1]


def test_a_machine_that_the_cells_cannot_make_is_refused(pdk):
    config = layer(1, machine=nt.Machine(1, 1, neuron=NeuronChip(slope=2)))
    with pytest.raises(nt.NeurotileError, match="a slope of 2"):
        run_transistors(config, {"x": 1}, pdk=pdk)
