"""The commands calibrate, yield and spice."""

import csv
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from neurotile.cli import main
from support.cluster import local_client

RUN = "on_off.toml --input flash.csv --duration 0.1"
YIELD = f"yield {RUN} --max-peak 0.3 --chips 4"


@pytest.fixture(autouse=True)
def _in_a_copy_of_the_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).parents[2] / "examples", tmp_path / "copy"))


def invoke(line):
    return CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)


def output(line):
    result = invoke(line)
    assert result.exit_code == 0, result.output
    return result.stdout


def column(path, name):
    return [row[name] for row in csv.DictReader(Path(path).read_text().splitlines())]


def is_picture(path):
    return Path(path).read_bytes().startswith(b"\x89PNG")


def test_calibrate_then_compile_mends_a_run():
    Path("bad.toml").write_text("[faults]\ndead_neurons = 0.5\n[corner]\ngain = 0.7\n")
    chips = "--device bad.toml --seed 3"
    assert "crosspoints" in output(f"calibrate --rows 1 --columns 1 {chips} --out c --plot c.png")
    output("compile on_off.toml --calibration c --combine 2 --out net.ntc")
    output(f"run {RUN} --out ideal.csv")
    output(f"run {RUN} {chips} --out blind.csv")
    output(f"run net.ntc --input flash.csv --duration 0.1 {chips} --out mended.csv")
    ideal, blind, mended = (
        np.array(column(f"{name}.csv", "on[0]"), float) for name in ("ideal", "blind", "mended")
    )
    assert abs(mended - ideal).max() < 0.1 < 0.5 < abs(blind - ideal).max()
    assert is_picture("c.png")
    other = invoke("compile on_off.toml --calibration c --rows 2 --columns 1")
    assert "calibration is of Machine(rows=1, columns=1), not of" in other.stderr


def test_yield_sweep_and_rank():
    assert "4 of 4 chips pass" in output(f"{YIELD} --seed 7 --out a.csv --plot a.png")
    assert column("a.csv", "seed") == ["7", "8", "9", "10"]
    axes = "--sweep mismatch=0,50% --sweep switch.filters=0,8"
    assert "no fit" in output(f"{YIELD} {axes} --out b.csv --plot b.png")
    assert column("b.csv", "yield") == ["0.0", "1.0", "0.0", "0.0"]
    output(f"{YIELD} --rank --out c.csv --plot c.png")
    assert column("c.csv", "effect")[0] == "mismatch"
    assert all(map(is_picture, ("a.png", "b.png", "c.png")))


@pytest.mark.parametrize("device", ["", "[faults]\nstuck_closed = 0.5\n"], ids=["ideal", "shorted"])
def test_chips_that_are_all_alike_can_be_drawn(device):
    Path("device.toml").write_text(f"format = 1\n{device}")
    passing = 0 if device else 4
    assert f"{passing} of 4" in output(f"{YIELD} --device device.toml --plot a.png")
    assert is_picture("a.png")


def test_a_cluster_prints_the_same():
    with local_client(processes=False) as client:
        assert output(f"{YIELD} --cluster {client.scheduler.address}") == output(YIELD)


def test_spice_exports_and_checks():
    assert "differ by at most 0." in output(f"spice {RUN} --device typical --check --out net.cir")
    assert Path("net.cir").read_text() == output(f"spice {RUN} --device typical")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (f"yield {RUN}", "--max-rms"),
        (f"{YIELD} --max-rms nan", "max_rms"),
        (f"{YIELD} --sweep mismatch", "AXIS=VALUES"),
        (f"{YIELD} --sweep mismach=0.1", "did you mean 'mismatch'"),
        (f"{YIELD} --sweep rows=1 --sweep rows=2", "each axis once"),
        (f"{YIELD} --sweep rows=1 --rank", "not both"),
        (f"{YIELD} --out flash.csv", "replace an input"),
        (f"spice {RUN} --out on_off.toml", "cannot be saved as .toml"),
        ("calibrate", "--rows"),
        ("compile on_off.toml --calibration flash.csv", "not a neurotile calibration"),
    ],
)
def test_mistakes_get_one_line(line, words):
    result = invoke(line)
    assert result.exit_code
    assert words in result.stderr
    assert len(result.stderr.splitlines()) == 1
