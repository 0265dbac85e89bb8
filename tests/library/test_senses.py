"""Vision behind the retina, and temporal pattern analysers."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import neurotile as nt
from neurotile import library
from neurotile.sim import Retina


@pytest.mark.parametrize("light", [0.3, 1.0])
def test_each_orientation_prefers_its_own_bar_in_any_light(light):
    retina, config = Retina(shape=(7, 7)), nt.compile(library.oriented_fields((7, 7)))
    across = np.tile(np.arange(7) == 3, (7, 1))
    for k, bar in enumerate([across.T, np.eye(7)[::-1], across, np.eye(7)]):
        seen = retina.still(light * (0.2 + 0.8 * bar))
        y = nt.simulate(config, {"on": seen["on"], "off": seen["off"]}, 1e-3)["y"]
        centre = y[-1].reshape(4, 3, 3)[:, 1, 1]
        assert centre[k] > 0.5
        assert np.delete(centre, k).max() < centre[k] / 4


@pytest.fixture(scope="module")
def motion():
    retina, config = Retina(shape=(4, 5)), nt.compile(library.motion_detectors((4, 5)))

    def watch(frames):
        trace = nt.simulate(config, {"x": retina.film(frames, 25)["level"]}, 0.4)
        return {name: trace[name].max() for name in ("right", "left", "down", "up")}

    return watch


@pytest.mark.parametrize("way", ["right", "left", "down", "up"])
def test_a_moving_edge_excites_one_direction(motion, way):
    row, column = np.indices((4, 5))
    place = {"right": column, "left": 4 - column, "down": row, "up": 3 - row}[way]
    peaks = motion([0.5 * (place < k) for k in range(7)])
    assert peaks.pop(way) > 0.8
    assert max(peaks.values()) < 0.1


def test_flicker_is_not_motion(motion):
    assert max(motion([np.full((4, 5), k % 2 / 2) for k in range(7)]).values()) < 0.01


def test_transients_decay_exponentially():
    pulse = ([0, 0.2, 0.2], [2, 2, 0])
    trace = nt.simulate(nt.compile(library.transients(1, tau=5e-3)), {"x": pulse}, 0.22)
    decay = 2 * np.exp(-trace.t[1:21] / 5e-3)
    assert_allclose(trace["on"][1:21, 0], decay, atol=0.01)
    assert_allclose(trace["off"][201:, 0], decay, atol=0.01)
    assert trace["off"][:200].max() == trace["on"][201:].max() == 0


def test_coincidence_is_the_minimum():
    a, b = np.random.default_rng(0).uniform(0, 4, (2, 20, 3))
    rest = nt.settle(nt.compile(library.coincidence(3)), {"a": a, "b": b})
    assert_allclose(rest["y"], np.minimum(a, b), atol=1e-9)


def test_a_delay_line_answers_a_step_with_gamma_distributions():
    trace = nt.simulate(nt.compile(library.delay_line(4, 2)), {"x": [1, 2]}, 0.06)
    rises = stats.gamma.cdf(trace.t[:, None], np.arange(1, 5), scale=5e-3)
    assert_allclose(trace["y"], np.kron(rises, [1, 2]), atol=0.01)


def test_a_sequence_is_found_only_in_order_and_in_time():
    macro = library.sequence_detector(3)
    config, t = nt.compile(macro), np.arange(0, 1, 1e-3)

    def peak(starts):
        pulses = 2.0 * ((t[:, None] >= starts) & (t[:, None] < np.add(starts, 0.04)))
        return nt.simulate(config, {"x": (t, pulses)}, 1.0)[macro["y"].name].max()

    right, *wrong = itertools.permutations([0.01, 0.06, 0.11])
    assert peak(right) > 1.5
    assert max(map(peak, [*wrong, [0.01] * 3, [0.01, 0.4, 0.8]])) < 0.05
