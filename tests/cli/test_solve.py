"""`neurotile solve`, and the equations file."""

import shlex
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import neurotile as nt
from neurotile.cli import main

FILE = """format = 1
duration = 4
sample = 0.1
[equations]
x = "rate*(u - x)"
[constants]
rate = "4/2"
[initial]
x = -1
[inputs]
u = [-30, 30]
[stimulus]
u = "10*rate*step(t - 1)"
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("lag.toml").write_text(FILE)


def solve(line, status=0):
    result = CliRunner().invoke(main, ["solve", *shlex.split(line)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def test_a_file_is_solved_saved_and_drawn():
    assert "RMS from SciPy" in solve("lag.toml --out x.csv --plot x.png --save x.ntc").stdout
    assert Path("x.csv").read_text().startswith("t,x\n")
    t, x = np.loadtxt("x.csv", delimiter=",", skiprows=1).T
    assert t == pytest.approx(np.arange(41) / 10)
    assert x == pytest.approx(-np.exp(-2 * t) + 20 * (1 - np.exp(2 - 2 * t)).clip(0), abs=0.1)
    assert Path("x.png").read_bytes().startswith(b"\x89PNG")
    assert nt.Configuration.load("x.ntc") == nt.import_ode("lag.toml").configuration


def test_a_table_of_inputs_on_tuned_chips():
    Path("u.csv").write_text("t,u\n0,-25\n")
    solve("lag.toml --input u.csv --duration 2 --device typical --seed 4 --tune --out x.csv")
    t, x = np.loadtxt("x.csv", delimiter=",", skiprows=1).T
    assert x == pytest.approx(-25 + 24 * np.exp(-2 * t), abs=0.2)


def test_arguments_add_to_a_file():
    result = nt.import_ode("lag.toml", constants={"rate": 1}).solve({"u": 0})
    assert result["x"] == pytest.approx(-np.exp(-result.t), abs=0.02)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("rate*(u", "rat*(u", "'rat' is unknown"),
        ("rate*(u - x)", "x**3", "blows up"),
        ("[initial]", "[initials]", "did you mean 'initial'"),
        ("duration = 4", "", "it has no duration"),
        ("format = 1", "format = 2", "format"),
        ('u = "10', 'w = "10', "[stimulus] names 'w'"),
        ('"rate*(u - x)"', "rate*(u - x)", "put text in quotes"),
        ("[equations]", "[populations]", "it has no equations"),
    ],
)
def test_a_bad_file_is_named_and_harms_nothing(old, new, message):
    Path("lag.toml").write_text(FILE.replace(old, new))
    Path("x.csv").write_text("kept")
    said = " ".join(solve("lag.toml --out x.csv", 1).stderr.split())
    assert "lag.toml: " in said
    assert message in said
    assert Path("x.csv").read_text() == "kept"
