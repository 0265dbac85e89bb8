import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import neurotile as nt
from neurotile import library
from neurotile.errors import ParameterError
from neurotile.sim.chips import WinnerTakeAll

NANO = 1e-9


def settled(chip, currents):
    trace = chip.simulate(i=np.multiply(currents, NANO), duration=0.3, sample=0.1)
    return {name: trace[name][-1] for name in trace}


@pytest.mark.parametrize(
    ("variant", "totals"), [(1, [5, 8.333, 9.524]), (2, [6.180, 8.541, 9.545])]
)
def test_inhibition_saturates_at_a_level_that_rises_with_the_inputs(variant, totals):
    chip = WinnerTakeAll(variant=variant)
    found = [settled(chip, 10 * (np.arange(20) < n))["i_t"] / NANO for n in (1, 5, 20)]
    assert_allclose(found, totals, atol=1e-3)
    assert settled(chip, 20)["i_t"] > 1.8 * totals[-1] * NANO


@pytest.mark.parametrize(
    ("variant", "i_a", "outputs"),
    [
        (1, 1, [4.417, 3.875, 1.708]),
        (1, 10, [5.789, 4.211, 0]),
        (1, 100, [10, 0, 0]),
        (2, 1, [1.760, 1.484, 0.380]),
        (2, 10, [4.226, 2.803, 0]),
        (2, 100, [9.161, 0, 0]),
    ],
)
def test_the_bias_turns_a_soft_max_into_one_winner(variant, i_a, outputs):
    rest = settled(WinnerTakeAll(size=3, variant=variant, i_a=i_a * NANO), [10, 9, 5])
    assert_allclose(rest["i_out"] / NANO, outputs, atol=1e-3)
    assert rest["active"].tolist() == [each > 0 for each in outputs]


@given(st.lists(st.integers(0, 50), min_size=1, max_size=6), st.integers(1, 2), st.integers(1, 200))
def test_the_closed_form_is_where_it_settles(currents, variant, i_a):
    chip = WinnerTakeAll(size=len(currents), variant=variant, i_a=i_a * NANO, mismatch=0.05)
    rest = chip.rest(np.multiply(currents, NANO))
    assert_allclose(settled(chip, currents)["i_out"], rest["i_out"], atol=1e-3 * NANO)


def test_only_mismatch_breaks_a_tie():
    chip = WinnerTakeAll(size=2, i_a=10e-6)
    assert chip.rest(10 * NANO)["active"].sum() == 2
    assert chip.replace(mismatch=0.05).rest(10 * NANO)["active"].sum() == 1


@pytest.mark.parametrize("hardness", [0.25, 1, 10])
def test_the_machine_agrees_on_the_same_inputs(hardness):
    chip, scale = WinnerTakeAll(i_a=hardness * 10 * NANO), 0.2 / NANO
    config = nt.compile(library.winner_take_all(20, self_excitation=0, inhibition=hardness))
    for currents in np.random.default_rng(0).uniform(0, 18, (3, 20)):
        rest, trace = settled(chip, currents), nt.simulate(config, {"x": 0.2 * currents}, 0.2, 0.2)
        assert_allclose(trace["y"][-1], scale * np.maximum(rest["y"], 0), atol=4e-3)
        assert_allclose(trace["total"][-1], scale * rest["i_t"], atol=4e-3)


def test_the_unphysical_is_refused():
    with pytest.raises(ParameterError, match="variant"):
        WinnerTakeAll(variant=3)
    with pytest.raises(ParameterError, match="from 0"):
        WinnerTakeAll().rest(-NANO)
