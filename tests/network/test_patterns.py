import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, signal

from neurotile.errors import ParameterError
from neurotile.network import patterns

shapes = st.tuples(st.integers(1, 6), st.integers(1, 6))


@given(shapes, shapes, st.integers(1, 3), st.sampled_from(["zero", "wrap", "nearest", "valid"]))
def test_convolution_matches_scipy(shape, reach, stride, edges):
    rng = np.random.default_rng(0)
    if edges == "valid":
        reach = tuple(np.minimum(shape, reach))
    image, kernel = rng.normal(size=shape), rng.normal(size=reach)
    if edges == "valid":
        expected = signal.correlate2d(image, kernel, "valid")
    else:
        expected = ndimage.correlate(image, kernel, mode=edges.replace("zero", "constant"))
    weights = patterns.convolution(shape, kernel, stride=stride, edges=edges)
    np.testing.assert_allclose(weights @ image.ravel(), expected[::stride, ::stride].ravel())


def test_centre_surround_ignores_a_uniform_sheet():
    weights = patterns.centre_surround((4, 5)).toarray()
    np.testing.assert_allclose(weights.sum(axis=1), 0, atol=1e-12)
    np.testing.assert_array_equal(
        weights[6].reshape(4, 5)[:3, :3] * 8, [[-1] * 3, [-1, 8, -1], [-1] * 3]
    )


@pytest.mark.parametrize("size", [5, 6])
def test_ring_counts_steps_from_source_to_target(size):
    listed = patterns.ring(size, [1, 2, 3]).toarray()
    np.testing.assert_array_equal(listed[[-1, 0, 1], 0], [1, 2, 3])
    np.testing.assert_array_equal(listed, np.roll(listed, (1, 1), axis=(0, 1)))
    called = patterns.ring(size, lambda steps: (steps + 2) * (abs(steps) < 2))
    np.testing.assert_array_equal(called.toarray(), listed)


def test_random_is_seeded_with_an_exact_fan_in():
    one, same, other = (
        patterns.random(50, 9, 4, low=1, high=2, seed=s).toarray() for s in (0, 0, 1)
    )
    assert (np.count_nonzero(one, axis=1) == 4).all()
    assert 1 <= one[one != 0].min() < one.max() <= 2
    assert (one == same).all()
    assert (one != other).any()


def test_one_to_one():
    np.testing.assert_array_equal(patterns.one_to_one(2, [3, 4]).toarray(), [[3, 0], [0, 4]])


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: patterns.convolution((3, 3), [1, 2]),
        lambda: patterns.convolution(3, np.ones(4), edges="valid"),
        lambda: patterns.convolution(3, [1], edges="same"),
        lambda: patterns.convolution((3, 0), [[1]]),
        lambda: patterns.ring(5, [1, 2]),
        lambda: patterns.random(2, 2, 3),
    ],
)
def test_mistakes_are_refused(mistake):
    with pytest.raises(ParameterError):
        mistake()
