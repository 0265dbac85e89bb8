import numpy as np
import pytest
from numpy.testing import assert_allclose

from neurotile.errors import ParameterError, SimulationError
from neurotile.sim.blocks import System
from neurotile.sim.chips import SiliconNeuron, Swimmer

NANO = 1e-9


def gait(chip, after=2.0, **options):
    return chip.gait(chip.simulate(duration=after + 0.3, sample=1e-4, **options), after=after)


@pytest.mark.parametrize("seed", [None, 0])
def test_a_wave_runs_to_the_tail_from_any_start(seed):
    rng = np.random.default_rng(seed or 0)
    initial = None if seed is None else {"v": rng.uniform(0, 5, 24), "w": rng.uniform(2, 3, 24)}
    found = gait(Swimmer(), initial=initial)
    assert (found.period, found.sides, found.lags[5], found.lags.sum()) == pytest.approx(
        (20.57e-3, 0.5, 0.283, 3.10), rel=0.01
    )


def test_stronger_ascending_links_reverse_it():
    backward = Swimmer(weights={0: 5 * NANO, 1: 0.5 * NANO, -1: 2 * NANO})
    assert gait(backward).lags.sum() == pytest.approx(-3.10, rel=0.01)


@pytest.mark.parametrize(
    ("current", "period", "total"), [(10, 27.16e-3, 4.08), (21.9, 19.07e-3, 2.07)]
)
def test_drive_changes_the_lag(current, period, total):
    found = gait(Swimmer(), i_ext=current * NANO)
    assert (found.period, found.lags.sum()) == pytest.approx((period, total), rel=0.01)


@pytest.mark.parametrize(("current", "period"), [(6.7, 68.7e-3), (32.8, 36.3e-3)])
def test_one_segment(current, period):
    found = gait(Swimmer(segments=1, weights={0: 10 * NANO}), i_ext=current * NANO)
    assert found.period == pytest.approx(period, rel=0.01)


def test_uncoupled_neurons_match_the_silicon_neuron_under_another_solver():
    own = Swimmer(segments=1, weights={}).simulate(duration=0.05, sample=3.3e-5)
    alone = SiliconNeuron().simulate(
        i_ext=15 * NANO, duration=0.05, sample=3.3e-5, initial={"v": 4, "w": 2.4}
    )
    assert_allclose(own["v"][:, 0], alone["v"], atol=5e-3)


def test_many_short_advances_equal_one_long_one():
    chip, system = Swimmer(segments=3, mismatch=0.05), System()
    system.add("cord", chip)
    whole = chip.simulate(duration=0.06, sample=7.77e-4)
    assert_allclose(system.simulate(None, 0.06, 7.77e-4)["cord.v"], whole["v"], atol=1e-9)
    assert (
        np.abs(whole["v"] - Swimmer(segments=3).simulate(duration=0.06, sample=7.77e-4)["v"]).max()
        > 0.1
    )


def test_events_mark_each_start_and_end_of_a_burst():
    chip = Swimmer(segments=2)
    trace = chip.simulate(duration=0.1, sample=1e-4)
    events = chip.events(trace)
    assert len(events) == np.diff(trace["v"] > 2.5, axis=0).sum() > 20
    for each in events:
        v = trace["v"][trace.t.searchsorted(each.time), 2 * each.segment + each.side]
        assert (v > 2.5) == each.rising
    with pytest.raises(ParameterError, match="has 24 neurons"):
        Swimmer().gait(trace)


def test_a_step_that_is_too_long_is_refused():
    with pytest.raises(SimulationError, match="set step to"):
        Swimmer(step=1e-4).simulate(duration=0.1)


@pytest.mark.parametrize(
    "options", [{"weights": {8: NANO}}, {"weights": {0: 5}}, {"weights": [NANO]}, {"delay": -1}]
)
def test_the_unphysical_is_refused(options):
    with pytest.raises(ParameterError):
        Swimmer(**options)
