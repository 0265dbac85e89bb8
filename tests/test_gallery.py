"""Every script of the gallery runs whole, draws its picture, and meets its check."""

import ast
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

from neurotile.sim import Sound
from support.surface import LISTED

SCRIPTS = sorted((Path(__file__).parents[1] / "examples" / "gallery").glob("*.py"))
BOTH = ("reference", "ideal chips")

CHECKS = {
    "attractors": lambda s: all(
        np.allclose(s[k], [0.054, 0.267, 0.267, 0.054], atol=0.03) for k in BOTH
    ),
    "committee": lambda s: all(10 < s[k] <= 62 for k in BOTH),
    "deconvolution": lambda s: s["reference"] < 0.003 and s["ideal chips"] < 0.03,
    "dendrites": lambda s: s["ideal chips"] == s["reference"] < 0.6 * s["linear cell"],
    "figure_ground": lambda s: all(
        np.allclose(s[k], [0.627, 0.576, 0.554], atol=0.03) for k in BOTH
    ),
    "lightness": lambda s: all(s[k] < 0.125 for k in BOTH),
    "online_ica": lambda s: all(s[k] < 0.15 for k in BOTH),
    "policy_gradient": lambda s: all(abs(s[k] - (2 - 2**0.5)) < 0.04 for k in BOTH),
    "romma": lambda s: all(s[k] < 0.11 for k in BOTH),
    "talkers": lambda s: min(s["behavioural"], s["RTL"]) >= 15,
    "topographic_ica": lambda s: min(s[k] for k in BOTH) > 0.03 > 5 * abs(s["untrained"]),
}


@pytest.mark.filterwarnings("error::neurotile.errors.NeurotileWarning")
@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.stem)
def test_a_script_meets_its_check(script, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("NEUROTILE_DATA", raising=False)
    plt.switch_backend("agg")
    scores = runpy.run_path(str(script), run_name="__main__")["scores"]
    plt.close("all")
    assert CHECKS[script.stem](scores), scores
    assert plt.imread(f"{script.stem}.png").std() > 0.05
    if script.stem == "talkers":
        assert Sound.load("output_1.wav").duration == 3


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.stem)
def test_a_script_is_short_and_uses_only_public_names(script):
    text = script.read_text(encoding="utf-8")
    assert text.count("\n") < 80
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("neurotile"):
            assert {each.name for each in node.names} <= set(LISTED[node.module])
        assert not (isinstance(node, ast.Attribute) and node.attr.startswith("_"))
