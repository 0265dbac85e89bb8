"""From a design to its figures and back to transistors, on the stand-in kit."""

from pathlib import Path

import numpy as np
import pytest

import neurotile as nt
from neurotile.errors import FileError, SimulationError, ToolError
from neurotile.process import benches, characterisation, characterise, spreads
from neurotile.process.design import load_design
from neurotile.process.kit import find_kit
from neurotile.sim.device.mirrors import falling, mirrors_of
from support.kits import PELGROM
from support.transistors import bench_of, differences, gm_over_id, random_run

pytestmark = pytest.mark.filterwarnings("ignore:neurons clipped")

SMALL = 'corners = "typical"\ntemperatures = 27\ndraws = 10\n'
OWN = SMALL + '[cells.neuron]\nfile = "mine.cir"\narea = 2e-9\n'
HALF = """\
* A neuron of half the usual slope, with its ports in another order
.SUBCKT Neuron out vdd sum floor
+ ceiling params: tau = 1
Vmeter held sum 0 ; the current that the synapses sink
Vheld held 0 1.5
Rfloor floor held 1k
Bstate 0 state I = 0.5 * max(i(Vmeter), 0)
Rstate state 0 2Meg
Cstate state 0 {tau / 2Meg}
Bout out 0 V = min(v(state), v(ceiling))
Ridle vdd 0 1Meg
.ENDS
.end
"""


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def files(design, subcircuits=HALF):
    Path("cells.toml").write_text(design)
    Path("mine.cir").write_text(subcircuits)
    return "cells.toml", "cells.json"


def test_the_figures_follow_from_the_kits_own(measured):
    typical, slow = nt.Cells.load(measured)._data.conditions
    assert typical.unit == pytest.approx(0.5e-6 * 3140 / 3000, rel=0.01)
    assert typical.unit / slow.unit == pytest.approx(1.2, rel=0.01)
    assert slow.transistors.tau / typical.transistors.tau == pytest.approx(1.2**2, rel=0.02)
    assert slow.on_resistance > typical.on_resistance
    assert typical.neuron_idle == pytest.approx(3.5e-6, rel=0.1)
    assert typical.transistors.neuron_curve(np.array([-1, 1, 3, 5])) == pytest.approx(
        [0, 1, 3, 4], abs=0.04
    )


def test_a_units_mismatch_is_pelgroms_times_gm_over_id(measured, pdk):
    cells = nt.Cells.load(measured)
    ratio, _, _, _, weak, knee = np.array(cells._data.figures.transistors.excite).T
    # The unit is 2.5 × 8 µm, so a square one has its gm/Id at 3.2 times its current.
    amperes = 2 * ratio * cells._data.figures.unit * 3.2
    law = PELGROM / np.sqrt(20e-12) * gm_over_id(cells, find_kit(pdk), 8e-6, amperes)
    found = weak * falling(2, knee) / law
    assert law[0] > 3 * law[-1]
    assert found.mean() == pytest.approx(1, abs=0.15)
    assert found == pytest.approx(np.ones(6), abs=0.35)


@pytest.mark.parametrize(
    ("kind", "corner"),
    [
        ("two layers", "typical"),
        ("filtered loop", "ss"),
        ("direct loop", "typical"),
        ("floors", "ss"),
    ],
)
def test_the_simulator_agrees_with_the_transistors(measured, pdk, kind, corner):
    volts, watts = differences(random_run(kind, 1, 0.01), nt.Cells.load(measured).at(corner), pdk)
    assert volts < 0.005
    assert max(map(abs, watts.values())) < 0.02


def test_another_gain_code_and_a_lower_ceiling(measured, pdk):
    neuron = nt.machine.NeuronChip(ceiling=2.5, tau=2e-5)
    machine = nt.Machine(
        1, 1, neuron=neuron, synapse=nt.machine.SynapseChip(gains=nt.machine.GainCode.sum())
    )
    volts, watts = differences(random_run("layer", 2, 0.01, machine), nt.Cells.load(measured), pdk)
    assert volts < 0.01
    assert abs(watts["all"]) < 0.02


def test_a_users_own_neuron_reaches_the_simulator_and_the_netlist(pdk):
    cells = characterise(*files(OWN), pdk=pdk)
    assert cells == nt.Cells.load("cells.json")
    assert cells._data.figures.transistors.neuron_curve(np.array([2, 6, 10])) == pytest.approx(
        [1, 3, 4], rel=0.06
    )
    assert cells._data.figures.neuron_idle == pytest.approx(5e-6)
    assert (
        cells._data.figures.slope_spread
        == 0
        < mirrors_of(cells._data.figures.transistors, nt.Machine(1, 1).synapse.gains).line.gain
    )
    assert cells.provenance["neuron area"] == "assumed"
    assert 2e-9 < cells.areas(nt.Machine(1, 1))["neuron"] < 2.5e-9
    assert differences(random_run("layer", 3, 0.005), cells, pdk)[0] < 0.005
    with pytest.raises(nt.NeurotileError, match=r"\(neuron\) cannot be resized"):
        cells.resized(mirror_area=40e-12)


def test_an_interrupted_run_goes_on_from_where_it_stopped(pdk, monkeypatch):
    calls, seen, draw = [], [], spreads.draw

    def interrupted(bench, cell, *rest):
        calls.append(cell)
        if len(calls) == 5:
            raise KeyboardInterrupt
        return draw(bench, cell, *rest)

    monkeypatch.setattr(spreads, "draw", interrupted)
    with pytest.raises(KeyboardInterrupt):
        characterise(*files(SMALL), pdk=pdk, workers=1)
    assert not Path("cells.json").exists()
    monkeypatch.setattr(characterisation, "measure", None)  # it must not be needed again
    resumed = characterise(*files(SMALL), pdk=pdk, workers=1, progress=seen.append)
    assert calls[5:] == ["excite", "inhibit"]
    assert seen == pytest.approx(np.arange(1, 8) / 7)
    assert not Path("cells.json.partial").exists()
    monkeypatch.setattr(characterisation, "measure", benches.measure)
    assert resumed == characterise("cells.toml", "again.json", pdk=pdk, workers=2)


@pytest.mark.parametrize(
    ("old", "new", "error", "words"),
    [
        (
            "Ridle vdd 0 1Meg",
            "Vshort vdd 0 1",
            ToolError,
            "did not converge on .* typical corner and 27 °C",
        ),
        ("Ridle vdd 0 1Meg", "X1 a b absent", ToolError, "unknown subckt"),
        ("0.5 * max", "0 * max", SimulationError, "do not work .* its neuron give 0 V"),
        (
            "Rstate state 0 2Meg",
            "Rstate state 0 2Meg\nCslow state 0 1n",
            SimulationError,
            "has not settled",
        ),
    ],
)
def test_cells_that_fail_give_one_error(pdk, old, new, error, words):
    with pytest.raises(error, match=words) as caught:
        characterise(*files(OWN, HALF.replace(old, new)), pdk=pdk, workers=1)
    assert "\n" not in str(caught.value)
    assert not Path("cells.json").exists()


@pytest.mark.parametrize(
    ("design", "old", "new", "words"),
    [
        (
            OWN,
            "sum floor",
            "sum",
            r"mine\.cir: .* ports out vdd sum ceiling, but the neuron must have sum floor",
        ),
        (OWN, "sum floor", "sum sum", "has the ports out vdd sum sum"),
        (OWN + 'ports = ["out"]', "", "", "has 5 ports .* lists 1"),
        (OWN + 'subcircuit = "other"', "", "", "no subcircuit 'other'.* neuron"),
        (OWN, " params: tau = 1", "", "lacks the parameter tau"),
        (
            OWN,
            ".end\n",
            ".control\nshell true\n.endc",
            r"mine\.cir, line 13: '\.control' has no place",
        ),
        (OWN, ".end\n", "V1 a 0 1", "outside any subcircuit"),
        (OWN, ".end\n", ".subckt nt_switch a\n.ends", "neurotile has a subcircuit 'nt_switch'"),
        (OWN, ".ENDS", "", "do not pair up"),
        (OWN.replace("mine", "absent"), "", "", r"absent\.cir: cannot read"),
        (OWN.replace("area = 2e-9", ""), "", "", "cells.neuron: the key 'area' is missing"),
        (OWN.replace("neuron", "nueron"), "", "", "did you mean 'neuron'"),
        ("[sizes]\nn_width = 4", "", "", r"cells\.toml: sizes\.n_width \(m\).* not 4"),
        ("corners = ['tt']", "", "", "cannot be 'tt'"),
        ("temperatures = []", "", "", "temperatures is empty"),
        ("draws = 1000000000", "", "", "draws must be"),
        ("format = 2", "", "", "newer"),
    ],
)
def test_a_bad_design_is_refused_before_the_kit_is_sought(monkeypatch, design, old, new, words):
    monkeypatch.delenv("PDK_ROOT", raising=False)
    with pytest.raises(FileError, match=words):
        characterise(*files(design, HALF.replace(old, new)))


def test_ports_may_be_stated():
    theirs = ".subckt tg x y en enb vcc vss\nR1 x y 1k\n.ends"
    design = '[cells.switch]\nfile="mine.cir"\nsubcircuit="tg"\narea=0\n'
    design += 'ports=["b","a","on","off","vdd","0"]'
    assert "\nXown b a on off vdd 0 tg\n" in load_design(files(design, theirs)[0]).subcircuits.text


def test_a_missing_kit_gives_one_error(monkeypatch, pdk):
    monkeypatch.delenv("PDK_ROOT", raising=False)
    with pytest.raises(FileError, match="PDK_ROOT is not set; give --pdk"):
        characterise(*files(""))
    with pytest.raises(FileError, match=r"nowhere: no GF180MCU kit here.*design\.ngspice"):
        characterise(*files(""), pdk="nowhere")
    monkeypatch.setenv("PDK_ROOT", str(pdk))
    assert find_kit() == find_kit(pdk / "gf180mcuD") == pdk / "gf180mcuD"


def test_the_shipped_file_is_of_the_example_and_todays_cells():
    design, cells = load_design(Path(__file__).parents[2] / "examples/cells.toml"), nt.Cells.gf180()
    assert design == load_design(files("")[0])
    assert (cells._data.sizes, cells._data.assumed, cells._data.draws) == (
        design.sizes,
        design.assumed,
        design.draws,
    )
    assert cells._data.subcircuits.text == design.subcircuits.text
    assert len(cells.conditions) == 15


def test_the_shipped_figures_are_the_real_kits(data):
    cells = nt.Cells.gf180().at("ss", 125)
    found = benches.measure(bench_of(cells, find_kit(data("pdk"))))
    for name in ("unit", "lag", "white", "flicker", "worst_on_resistance", "neuron_idle"):
        assert found[name] == pytest.approx(getattr(cells._data.figures, name), rel=0.01)
