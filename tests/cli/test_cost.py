"""The command cost, and costs in the command yield."""

import csv
import shlex
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

import neurotile as nt
from neurotile.cli import main
from neurotile.sim import read_stimulus


@pytest.fixture(autouse=True)
def _in_a_copy_of_the_examples(tmp_path, monkeypatch):
    monkeypatch.delenv("PDK_ROOT", raising=False)
    monkeypatch.chdir(shutil.copytree(Path(__file__).parents[2] / "examples", tmp_path / "copy"))


def invoke(line):
    return CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)


def rows(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def test_cost_gives_the_bill_of_the_library():
    result = invoke("cost on_off.toml --input flash.csv --duration 0.1 --out a.csv --plot a.svg")
    config = nt.compile(nt.Network.load("on_off.toml"))
    bill = nt.cost(config, read_stimulus("flash.csv", config.symbols.inputs), 0.1)
    assert result.stdout.startswith(str(bill))
    assert str(bill.energy) in [row["value"] for row in rows("a.csv")]
    assert "<svg" in Path("a.svg").read_text()


def test_cost_needs_only_a_network():
    result = invoke("cost on_off.toml --rows 2 --columns 1")
    assert "100 ms on 2 × 1 tiles" in result.stdout
    assert "held at 0 V" in result.stderr


def test_a_bus_that_cannot_keep_up_is_warned_of():
    line = "cost on_off.toml --duration 1ms --sample 50us"
    assert "cannot keep up" in invoke(line).stderr
    assert "cannot keep up" not in invoke(f"{line} --bus wishbone").stderr


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("cost on_off.toml --device typical", "gf180"),
        ("cost on_off.toml --input flash.csv --out flash.csv", "would replace an input"),
        ("cost net.ntc --rows 2 --columns 2", "its own machine"),
        (
            "yield on_off.toml --duration 0.01 --max-rms 1 --sweep unit_current=1uA",
            "--device gf180",
        ),
    ],
)
def test_a_mistake_is_named(line, words):
    nt.compile(nt.Network.load("on_off.toml")).save("net.ntc")
    result = invoke(line)
    assert result.exit_code
    assert words in result.stderr


def test_yield_sweeps_the_cells_in_their_own_units():
    axes = "--sweep mirror_area=10um2,40µm² --sweep unit_current=200nA"
    result = invoke(
        f"yield on_off.toml --input flash.csv --duration 0.02 --device gf180 --max-rms 0.1 {axes} "
        "--chips 2 --workers 1 --out a.csv --plot a.svg"
    )
    assert "mm²" in result.stdout
    small, large = rows("a.csv")
    assert (float(small["mirror_area"]), float(large["unit_current"])) == (10e-12, 200e-9)
    assert float(small["area"]) < float(large["area"])
