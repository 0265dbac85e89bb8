"""The shipped cells against the foundry's models. These tests skip without the kit."""

import numpy as np
import pytest

import neurotile as nt
from neurotile.process import run_transistors
from neurotile.process.kit import find_kit
from support.simple import layer
from support.transistors import cascode_spreads, differences, gm_over_id, phase_margins, random_run

pytestmark = pytest.mark.filterwarnings("ignore:neurons clipped")
CONDITIONS = [("typical", 27), ("ss", 125), ("ff", -40)]


@pytest.mark.parametrize(
    ("kind", "condition"), [*zip(("layer", "two layers", "filtered loop"), CONDITIONS, strict=True)]
)
def test_the_simulator_agrees_with_the_transistors(data, kind, condition):
    cells = nt.Cells.gf180().at(*condition)
    volts, watts = differences(random_run(kind, 5, 0.015), cells, data("pdk"))
    assert volts < 0.02
    assert max(map(abs, watts.values())) < 0.1


def test_the_papers_neuron_curve(data):
    config = layer(1.5, threshold=1.5, floor=1.0)
    trace = run_transistors(config, {"x": ([0, 0.1], [0, 4])}, 0.1, 2e-3, pdk=data("pdk")).trace
    sums = 60 * trace.t
    assert trace["h"][:, 0] == pytest.approx(
        np.where(sums > 1.5, np.minimum(sums - 0.5, 4), 0), abs=0.06
    )


def test_the_neuron_is_stable_in_its_worst_corner(data):
    loads = [[f"C# OUT 0 {farads}"] for farads in (1e-12, 1e-11, 3e-11, 1e-9)]
    cells = nt.Cells.gf180().at("ff", 125)
    assert phase_margins(cells, find_kit(data("pdk")), loads, [0.5, 3.9]).min() > 50


def test_mirrors_follow_pelgroms_law(data):
    cells, kit, currents = nt.Cells.gf180(), find_kit(data("pdk")), [1e-8, 1e-6, 1e-5]
    (found,) = cascode_spreads(cells, kit, [4e-6], currents, 200)
    law = 11.55e-9 / np.sqrt(3.6e-6 * 4.5e-6) * gm_over_id(cells, kit, 4e-6, currents)
    assert found == pytest.approx(law, rel=0.15)
    assert law == pytest.approx([0.064, 0.034, 0.011], rel=0.05)
