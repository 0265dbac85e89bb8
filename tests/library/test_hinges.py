"""The function fitter, against closed forms."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neurotile.errors import ParameterError
from neurotile.library.layers.functions import fit_hinges


def worst(fit, function, low, high):
    x = np.linspace(low, high, 20_001)
    return np.abs(fit(x) - function(x)).max()


@pytest.mark.parametrize("pieces", [1, 2, 5, 16])
def test_a_parabola_takes_at_most_one_knot_more_than_the_best_fit(pieces):
    best = (4 / pieces) ** 2 / 8  # Chebyshev's error on a piece of that width
    fit = fit_hinges(np.square, -1, 3, 1.1 * best)
    assert pieces - 1 <= len(fit.knots) <= pieces
    assert worst(fit, np.square, -1, 3) <= 1.1 * best


def test_corners_get_a_knot_each():
    fit = fit_hinges(lambda x: np.clip(x, -0.37, 6) + 0.1 * np.abs(x - 2), -9, 11, 1e-4)
    assert fit.knots == pytest.approx([-0.37, 2, 6], abs=1e-4)
    assert fit.bends == pytest.approx([1, 0.2, -1], abs=1e-4)


def test_a_line_and_a_constant_take_none():
    assert fit_hinges(lambda x: 3 - 2 * x, 5, 9, 1e-9)[:2] == pytest.approx((3, -2))
    assert fit_hinges(lambda x: 7.0, 5, 9, 1e-9)[:2] == pytest.approx((7, 0))


@settings(max_examples=15, deadline=None, derandomize=True)
@given(
    st.sampled_from([np.tanh, np.sin, np.arctan, lambda x: np.logaddexp(0, x)]),
    st.floats(-9, 1),
    st.floats(0.1, 15),
    st.floats(0.005, 0.1),
)
def test_the_stated_error_is_true_and_within_the_tolerance(function, low, width, tolerance):
    fit = fit_hinges(function, low, low + width, tolerance)
    assert fit.error <= tolerance
    assert worst(fit, function, low, low + width) == pytest.approx(fit.error, rel=0.02, abs=1e-9)


def test_the_outward_form_is_the_same_function():
    fit, x = fit_hinges(np.tanh, -4, 4, 0.01), np.linspace(-6, 6, 99)
    constant, slope, signs = fit.outward(0.0)
    hinges = np.maximum(signs * (x[:, None] - fit.knots), 0)
    assert constant + slope * x + hinges @ fit.bends == pytest.approx(fit(x))
    assert not hinges[49].any()


def test_too_few_knots_show_in_the_error():
    fit = fit_hinges(np.sin, 0, 30, 1e-3, most=6)
    assert len(fit.knots) == 6
    assert fit.error == pytest.approx(worst(fit, np.sin, 0, 30), rel=0.01)


def test_a_range_with_a_hole_is_refused():
    with pytest.raises(ParameterError, match="no finite value at -1"):
        fit_hinges(np.log, -1, 1, 0.01)
