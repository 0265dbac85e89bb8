"""Studies of several stimuli, with scores and costs, and their fronts."""

import csv
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import neurotile as nt
from neurotile.errors import ParameterError
from neurotile.explore import Study
from neurotile.explore.results import front_of
from neurotile.sim.device import Faults
from support.simple import layer_network

CELLS = nt.Cells.gf180()
WORDS, LENGTHS = [{"x": 2.0}, {"x": ([0, 0.01], [0, 1.0])}], [0.004, 0.01]


def study(inputs=WORDS[0], duration=1e-3, **options):
    options = {"max_rms": 0.03, "chips": 12, "workers": 1, **options}
    return Study(layer_network(np.ones((8, 1))), inputs, duration, **options)


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=1, max_size=12))
def test_the_front_is_what_nothing_beats(points):
    bills = [
        SimpleNamespace(area=area + 1 + 1e-5 * k, energy=-k) for k, (area, _) in enumerate(points)
    ]
    yields = [
        SimpleNamespace(bill=bill, fraction=merit, median_rms=-merit, median_score=0)
        for bill, (_, merit) in zip(bills, points, strict=True)
    ]
    places = front_of(yields, "area", "yield")
    assert places == front_of(yields, "area", "rms")
    assert all(points[k] not in points[k + 1 :] for k in places)  # of equals, the most frugal
    front = [points[k] for k in places]
    beaten = {p for p in points for q in points if q != p and q[0] <= p[0] and q[1] >= p[1]}
    assert front == sorted(set(points) - beaten)


def test_each_stimulus_starts_from_rest_and_the_bill_is_their_mean():
    def score(traces):
        return traces[0]["h"][-1, 0] + traces[1]["h"][-1, 0]

    config = nt.compile(layer_network([[1]], tau=5e-3))
    options = {"score": score, "min_score": 1.66, "cells": CELLS, "chips": 6, "workers": 1}
    result = Study(config, WORDS, LENGTHS, **options).estimate_yield()
    runs = list(zip(WORDS, LENGTHS, strict=True))
    alone = [
        score([nt.simulate(config, *run, device=CELLS.device(), seed=seed) for run in runs])
        for seed in range(6)
    ]
    np.testing.assert_allclose(result.scores, alone, atol=8e-3)
    assert result.passed.tolist() == (result.scores >= 1.66).tolist()
    mean = np.mean([nt.cost(config, *run).energy for run in runs])
    assert result.bill.energy / mean == pytest.approx(1)
    assert "score: median" in str(result)


def test_larger_mirrors_buy_accuracy_with_area_and_less_current_saves_energy(tmp_path):
    area, current = CELLS.mirror_area, CELLS.unit_current
    axes = {"mirror_area": [area / 8, 8 * area], "unit_current": [current / 4, current]}
    sweep = study(cells=CELLS).sweep(axes | {"switch.tracks": [8, 32]})
    rms, areas, energies = (
        np.reshape([figure(each) for each in sweep.yields], (2, 2, 2))
        for figure in (lambda y: y.median_rms, lambda y: y.bill.area, lambda y: y.bill.energy)
    )
    assert (rms[1] < rms[0] / 1.5).all()
    assert (areas[1] > areas[0]).all()
    assert (areas[..., 1] > areas[..., 0]).all()
    assert (energies[:, 1] > energies[:, 0]).all()

    cells = CELLS.resized(mirror_area=8 * area, unit_current=current / 4)
    direct = study(cells=cells).estimate_yield()
    assert (direct.median_rms, direct.bill.area) == (rms[1, 0, 1], areas[1, 0, 1])

    front = sweep.front(cost="area", merit="rms")
    assert (front[0], front[-1]) == (areas.argmin(), rms.argmin())
    assert "µm²" in str(sweep)
    sweep.save(tmp_path / "sweep.csv")
    rows = csv.DictReader((tmp_path / "sweep.csv").read_text().splitlines())
    assert [float(row["energy"]) for row in rows] == energies.ravel().tolist()

    panel = nt.plot.front({"a $": sweep}).axes[2]
    np.testing.assert_allclose(panel.lines[0].get_ydata()[:-1], 1e3 * rms.ravel()[list(front)])


def test_effects_of_ones_own_outlive_a_resizing_and_a_misfit_has_no_bill():
    dead = study(cells=CELLS, device=CELLS.device() + Faults(dead_neurons=1), chips=1)
    sweep = dead.sweep({"mirror_area": [2 * CELLS.mirror_area], "neuron.neurons": [4, 8]})
    assert [each.bill is None for each in sweep.yields] == [True, False]
    assert sweep.yields[1].peak[0] == pytest.approx(2, abs=0.01)
    assert sweep.front(cost="energy") == (1,)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: study().sweep({"mirror_area": [1e-11]}), "give cells="),
        (lambda: study(cells=CELLS, device=nt.Device()).sweep({"unit_current": [1e-7]}), "no dev"),
        (lambda: study(cells=CELLS).sweep({"mirror_area": [20]}), "m²"),
        (lambda: study(chips=1).sweep({"mismatch": [0.1]}).front(), "no costs"),
        (lambda: study(min_score=1), "needs a score"),
        (lambda: study(score=lambda trace: "good").estimate_yield(), "what score returns"),
        (lambda: study(WORDS, [1e-3] * 3), "3 durations for 2 stimuli"),
        (lambda: study([]), "empty"),
    ],
)
def test_a_mistake_is_named(call, words):
    with pytest.raises(ParameterError, match=words):
        call()
