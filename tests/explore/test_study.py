import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import neurotile as nt
from neurotile.errors import ParameterError
from neurotile.explore import Study, Yield
from neurotile.library import workloads
from neurotile.sim.device import Corner, Faults, Mismatch, Noise
from support.cluster import local_client


def amplifier(gain=1.0, size=1):
    net = nt.Network()
    net.connect(net.input("x", 1), net.population("y", size), np.full((size, 1), gain))
    return net


def study(source=None, **options):
    """One neuron at 2 V. Only the last of the two samples can be wrong."""
    options = {"max_peak": 0.05, "chips": 4, "workers": 1, **options}
    return Study(source or amplifier(), {"x": 2.0}, 1e-3, 1e-3, **options)


def test_yield_is_that_of_a_normal_offset():
    result = study(device=nt.Device(Mismatch(offset=0.05)), chips=400).estimate_yield()
    low, high = result.interval()
    assert low < stats.norm.cdf(1) - stats.norm.cdf(-1) < high < low + 0.1
    assert np.array_equal(result.passed, result.peak <= 0.05)
    np.testing.assert_allclose(result.rms, result.peak / np.sqrt(2))


@given(st.integers(1, 500), st.floats(0, 1), st.sampled_from([0.9, 0.95, 0.99]))
def test_the_interval_is_scipys_exact_one(chips, share, confidence):
    passed = np.arange(chips) < share * chips
    result = Yield(seeds=np.arange(chips), passed=passed, rms=0.0 * passed, peak=0.0 * passed)
    exact = stats.binomtest(int(passed.sum()), chips).proportion_ci(confidence)
    assert result.interval(confidence=confidence) == pytest.approx(tuple(exact), abs=1e-9)


def test_a_seed_is_the_chip_that_simulate_gives():
    def high(trace):
        return trace["y"][-1, 0] > 2

    config = nt.compile(amplifier())
    result = study(config, max_peak=None, passes=high, chips=8, seed=5).estimate_yield()
    traces = nt.simulate_batch(
        config, {"x": 2.0}, 1e-3, seeds=range(5, 13), device=nt.Device.typical()
    )
    assert result.passed.tolist() == [high(trace) for trace in traces]
    assert 0 < result.fraction < 1


def test_a_shorted_chip_fails_and_says_why(tmp_path):
    device = nt.Device(Faults(stuck_closed=0.08))
    result = study(amplifier(size=16), device=device, chips=20).estimate_yield()
    assert 0 < len(result.faults) < 20
    assert not result.passed[list(result.faults)].any()
    assert "short circuit" in str(result)
    result.save(tmp_path / "chips.csv")
    rows = list(csv.DictReader((tmp_path / "chips.csv").read_text().splitlines()))
    assert [int(row["seed"]) for row in rows if row["fault"]] == list(result.faults)


def test_a_network_is_judged_as_written_and_bits_as_they_are():
    net, ideal = amplifier(1.23), nt.Device.ideal()
    assert study(net, device=ideal).estimate_yield().peak == pytest.approx(2 * 0.2 * 0.9929, 0.01)
    assert not study(nt.compile(net), device=ideal).estimate_yield().peak.any()


def test_more_bits_round_less():
    result = study(amplifier(1.23), device=nt.Device.ideal(), chips=1).sweep(
        {"gain_code": ["exponent", "sum"], "gain_bits": [5, 6, 8]}
    )
    # The nearest gains: 10/7, 2.5/2 and 0.875 × 10/7; then 1, and 1 with every smaller mirror.
    nearest = [10 / 7, 1.25, 1.25, 1, 1 + 1 / 64, 1 + 7 / 256]
    errors = [each.peak[0] for each in result.yields]
    assert errors == pytest.approx(2 * np.abs(np.subtract(nearest, 1.23)), abs=5e-3)
    assert result.fractions.tolist() == [[0, 1, 1], [0, 0, 0]]


def test_a_figure_refines_the_level_of_mismatch_in_either_order():
    axes = {"mismatch.offset": [0.0], "mismatch": [0.1]}
    device = nt.Device(Mismatch(gain=0.1, slope=0.1, tau=0.1, floor=0.05, ceiling=0.05))
    swept = study(device=nt.Device.ideal()).sweep(axes).yields[0]
    assert np.array_equal(swept.rms, study(device=device).estimate_yield().rms)


def test_a_design_that_does_not_fit_is_a_result():
    net = workloads.grid(6)
    inputs = workloads.stimulus(net, 0.01)
    result = Study(
        net, inputs, 0.01, max_rms=0.2, chips=2, workers=1, machine=nt.Machine(3, 2)
    ).sweep({"switch.tracks": [2, 32], "switch.filters": [2]})
    assert result.fractions.tolist() == [[0], [1]]
    assert [bool(each.problem) for each in result.yields] == [True, False]
    assert "no fit" in str(result)


def test_the_dearest_effect_comes_first():
    device = nt.Device(Mismatch(offset=0.01), Corner(gain=1.1), Noise(white=1e-5))
    ranking = study(device=device, chips=10).rank_effects()
    assert ranking.effects == ("corner", "mismatch", "noise")
    assert (ranking.whole.fraction, ranking.ideal.fraction) == (0, 1)
    assert [ranking.without[name].fraction for name in ranking.effects] == [1, 0, 0]
    assert ranking.alone["corner"].peak == pytest.approx(0.2, abs=1e-3)


def test_an_effect_under_which_no_chip_runs_is_the_dearest():
    device = nt.Device(Corner(gain=1.1), Faults(stuck_closed=0.9))
    ranking = study(amplifier(size=16), device=device, chips=2).rank_effects()
    assert len(ranking.alone["faults"].faults) == 2
    assert ranking.effects == ("faults", "corner")


def test_calibrating_each_chip_rescues_it():
    options = {"device": nt.Device(Corner(gain=1.3)), "chips": 1, "combine": 2}
    assert study(**options).estimate_yield().fraction == 0
    assert study(**options, calibrated=True).estimate_yield().fraction == 1


def test_cores_and_a_cluster_give_identical_results():
    def sweep(**where):
        result = study(passes=lambda trace: trace["y"].max() > 1.9, **where).sweep(
            {"mismatch": [0.01, 0.1], "adc.bits": [8, 12]}
        )
        return [(each.passed.tolist(), each.rms.tolist()) for each in result.yields]

    alone = sweep()
    assert sweep(workers=2) == alone
    with local_client(processes=False) as client:
        assert sweep(workers=None, client=client) == alone


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"max_peak": None}, "say which chips pass"),
        ({"max_rms": -1}, "max_rms"),
        ({"max_peak": np.nan}, "max_peak"),
        ({"chips": 0}, "chips"),
        ({"device": "typical"}, "device must be"),
        ({"passes": lambda trace: trace["y"] > 0}, "must return True or False"),
        ({"record": []}, "nothing is recorded"),
    ],
)
def test_bad_options_are_refused_by_name(options, words):
    with pytest.raises(ParameterError, match=words):
        study(**options).estimate_yield()


@pytest.mark.parametrize(
    ("axes", "words"),
    [
        ({"tracks": [8]}, "did you mean 'switch.tracks'"),
        ({"mismatch": 0.1}, "needs a list"),
        ({"mismatch": [0.1, -0.1]}, "level of mismatch"),
        ({"noise.white": [np.inf]}, "noise.white"),
        ({"gain_code": ["log"]}, "no gain_code 'log'"),
        ({"gain_bits": [2]}, "gain_bits"),
        ({"combine": [9]}, "combine"),
    ],
)
def test_bad_axes_are_refused_by_name(axes, words):
    with pytest.raises(ParameterError, match=words):
        study().sweep(axes)


def test_a_confidence_in_per_cent_is_refused():
    with pytest.raises(ParameterError, match="confidence"):
        study(chips=1).estimate_yield().interval(confidence=95)


def test_bits_cannot_be_swept_over_machines():
    with pytest.raises(ParameterError, match="give the network"):
        study(nt.compile(amplifier())).sweep({"rows": [1, 2]})
