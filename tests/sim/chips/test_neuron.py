import numpy as np
import pytest
from numpy.testing import assert_allclose

from neurotile.errors import ParameterError
from neurotile.sim.blocks import bifurcations, equilibria, frequency, sweep
from neurotile.sim.chips import SiliconNeuron

NANO = 1e-9
HERTZ = {5: 38.87, 10: 52.34, 20: 59.91, 30: 40.89}


@pytest.fixture(scope="module")
def diagram():
    return bifurcations(SiliconNeuron(), "i_ext", 1 * NANO, 40 * NANO)


def hopf_currents(i_bh, i_bl, i_t):
    """Where the trace of the Jacobian vanishes: s (1 - s) = i_t / (2 i_bh)."""
    return (i_bl - i_bh) * np.sort(np.roots([1, -1, i_t / (2 * i_bh)]))


@pytest.mark.parametrize(("current", "hertz"), HERTZ.items())
def test_frequency(current, hertz):
    trace = SiliconNeuron().simulate(i_ext=current * NANO, duration=0.5, sample=1e-5)
    assert trace.t.shape == trace["v"].shape == (50_001,)
    assert frequency(trace.t, trace["v"], after=0.2) == pytest.approx(hertz, abs=0.01)


def test_hopf_points(diagram):
    found = np.divide(diagram.hopf, NANO)
    assert_allclose(found, hopf_currents(6.5, 42, 2.2), atol=1e-3)
    assert_allclose(found, [7.7, 27.8], rtol=0.01)  # published
    volts = [equilibria(SiliconNeuron(), i_ext=each)[0].state["v"] for each in diagram.hopf]
    assert_allclose(volts, [2.4504, 2.5496], atol=1e-4)


def test_folds_of_cycles(diagram):
    found = np.divide(diagram.cycle_folds, NANO)
    assert_allclose(found, [3.383, 32.117], atol=0.01)
    assert_allclose(found, [3.4, 32.1], rtol=0.01)  # published
    assert not diagram.folds


def test_the_hopf_points_are_subcritical_and_the_large_cycles_match_simulation(diagram):
    (cycles,) = diagram.cycles
    changes = cycles.values[1:][np.diff(cycles.stable)]
    assert not cycles.stable[0]
    assert_allclose(changes, diagram.cycle_folds, atol=0.05 * NANO)
    large = cycles.values[cycles.stable] / NANO, cycles.frequency[cycles.stable]
    assert_allclose(np.interp(list(HERTZ), *large), list(HERTZ.values()), rtol=0.01)


def test_rest_and_oscillation_coexist_at_32_nanoamperes():
    (rest,) = equilibria(SiliconNeuron(), i_ext=32 * NANO)
    assert rest.stable
    assert rest.state["v"] == pytest.approx(2.585, abs=1e-3)
    trace = SiliconNeuron().simulate(i_ext=32 * NANO, duration=0.6, sample=2e-5)
    late = trace["v"][trace.t > 0.4]
    assert (late.min(), late.max()) == pytest.approx((2.18, 3.03), abs=0.01)
    assert frequency(trace.t, trace["v"], after=0.4) == pytest.approx(117.8, rel=0.01)


@pytest.mark.parametrize("path", [[3, 5, 12, 5, 3], [33, 30, 23, 30, 33]])
def test_a_sweep_shows_hysteresis_between_each_fold_and_its_hopf_point(path):
    # Small moves, so that no jump of the current throws a resting neuron onto the cycle.
    currents = np.interp(np.arange(0, 4.01, 1 / 8), range(5), path) * NANO
    (rest,) = equilibria(SiliconNeuron(), i_ext=currents[0])
    swings = sweep(
        SiliconNeuron(), "i_ext", currents, lambda run: np.ptp(run["v"][-300:]),
        duration=0.06, sample=1e-4, initial=rest.state, carry=True,
    )  # fmt: skip
    assert (swings[::8] > 0.5).tolist() == [False, False, True, True, False]


def test_a_large_current_holds_it_near_the_top_rail():
    assert SiliconNeuron().simulate(i_ext=40 * NANO, duration=0.2)["v"][-50:].min() > 4.9


def test_mismatch_changes_the_chip_and_the_seed_names_it():
    one, same, other = (
        SiliconNeuron(mismatch=0.05, seed=seed).simulate(i_ext=20 * NANO, duration=0.03)["v"]
        for seed in (1, 1, 2)
    )
    assert (one == same).all()
    assert np.abs(one - other).max() > 0.1


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: SiliconNeuron(c1=0),
        lambda: SiliconNeuron(kappa=1.5),
        lambda: SiliconNeuron(v_h=6),
        lambda: SiliconNeuron().simulate(i_ext=20, duration=0.1),
        lambda: SiliconNeuron().simulate(i_ext=0, duration=0.1, initial={"v": 9}),
    ],
)
def test_the_unphysical_is_refused(mistake):
    with pytest.raises(ParameterError):
        mistake()
