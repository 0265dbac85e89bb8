import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import neurotile as nt
from neurotile.errors import ClippingWarning, HostError, ParameterError
from neurotile.learn import SignedLayer
from neurotile.machine import NeuronChip
from support import curves

pytestmark = pytest.mark.filterwarnings("error", "default::pytest.PytestUnraisableExceptionWarning")


@given(
    seed=st.integers(0, 10**6),
    shape=st.sampled_from([(1, 1), (3, 7), (20, 62)]),
    unit=st.sampled_from([1e-6, 1.0, 1e4]),
    span=st.sampled_from([(-1, 1), (0, 16), (-3, 0), (2, 3)]),
    mean=st.sampled_from([0, 1]),
)
@settings(max_examples=15)
def test_it_multiplies_in_any_units(seed, shape, unit, span, mean):
    rng = np.random.default_rng(seed)
    first, second = unit * rng.normal(mean, 1, (2, *shape))
    x = rng.uniform(*span, (20, shape[1]))
    reach = 1.2 * max(np.abs(x @ each.T).max() for each in (first, second))
    rounding = 0.18 if shape[1] > 31 else 0.02
    with SignedLayer(first, inputs=span, outputs=reach) as layer:
        for weights in (first, second):
            assert np.abs(layer.weights - weights).max() <= rounding * np.abs(weights).max()
            np.testing.assert_allclose(layer(x), x @ layer.weights.T, atol=0.02 * reach)
            layer.write(second)
        assert layer(x[0]).shape == shape[:1]


def test_flawed_chips_other_cells_and_the_emulator_come_close():
    rng = np.random.default_rng(0)
    weights, x = rng.normal(size=(4, 4)), rng.uniform(-1, 1, (30, 4))
    steep = nt.Machine(1, 1, neuron=NeuronChip(slope=2.0, ceiling=3.0))
    for options in (
        {"device": nt.Device.typical(), "seed": 1},
        {"machine": steep},
        {"backend": "emulator", "board": "icebreaker"},
    ):
        with SignedLayer(weights, inputs=1, outputs=5, **options) as layer:
            error = np.std(layer(x) - x @ layer.weights.T)
        assert 0.02 < error < 0.08 if "device" in options else error < 0.015


def test_weights_of_zero_give_zero():
    with SignedLayer(np.zeros((2, 3)), inputs=1, outputs=(0, 1)) as layer:
        assert not layer([1, -1, 1]).any()
        assert not layer.weights.any()
        assert layer(np.empty((0, 3))).shape == (0, 2)


def test_clipping_warns_once_in_the_users_units():
    with SignedLayer([[1.0], [8.0]], inputs=1, outputs=4) as layer:
        with pytest.warns(ClippingWarning, match=r"output 1 is clipped, beyond \(-4, 4\); widen"):
            layer([-0.9])
        with pytest.warns(ClippingWarning, match=r"an input of 3 is clipped to \(-1, 1\); widen"):
            assert layer([3.0])[0] == pytest.approx(1, abs=0.1)
        layer([3.0])


def test_mistakes_are_named():
    ranges = {"inputs": 1, "outputs": 1}
    for weights, options, said in (
        ([1, 2], {}, r"shape \(2,\); give \(outputs, inputs\)"),
        (np.ones((1, 63)), {}, "63 inputs, but a tile has lines for 62"),
        ([[np.nan]], {}, "weights holds nan"),
        ([[1]], {"inputs": (2, 1)}, r"inputs is \(2, 1\); give \(low, high\)"),
        ([[1]], {"outputs": 0}, "outputs is 0"),
        ([[1]], {"machine": curves.machine(curves.SIGMOID)}, "leave out NeuronChip.curve"),
    ):
        with pytest.raises(ParameterError, match=said):
            SignedLayer(weights, **ranges | options)
    with SignedLayer([[1, 0]], **ranges) as layer:
        with pytest.raises(ParameterError, match=r"shape \(2, 1\); give \(1, 2\)"):
            layer.write([[1], [0]])
        with pytest.raises(ParameterError, match="give rows of 2"):
            layer([1, 2, 3])
    with pytest.raises(HostError, match="closed"):
        layer([0, 0])
