import numpy as np
import pytest
from numpy.testing import assert_allclose

from neurotile.errors import ParameterError
from neurotile.sim.blocks import equilibria
from neurotile.sim.chips import ThinPlate

NANO = 1e-9


def known(depths):
    d, g = np.zeros((2, 8))
    d[list(depths)], g[list(depths)] = list(depths.values()), 10 * NANO
    return {"d": d, "g": g}


DATA = known({1: 1.5, 4: 1.75, 7: 1.4})


def test_the_plate_is_smooth_and_extrapolates():
    expected = [1.380, 1.500, 1.624, 1.717, 1.749, 1.684, 1.557, 1.400]
    assert_allclose(ThinPlate().rest(**DATA)["z"], expected, atol=1e-3)


def test_the_membrane_is_kinked_and_stays_flat():
    z = ThinPlate(membrane=True).rest(**DATA)["z"]
    assert_allclose(z[:2], 1.501, atol=1e-3)
    assert np.flatnonzero(np.abs(np.diff(z, 2)) > 1e-9).tolist() == [0, 3]


def test_the_slowest_time_constant():
    (rest,) = equilibria(ThinPlate(), starts=2, **DATA)
    assert -1 / rest.eigenvalues.real.max() == pytest.approx(38.3e-3, abs=1e-4)


@pytest.mark.parametrize(
    ("chip", "depths"),
    [
        (ThinPlate(), {1: 1.5, 4: 1.8}),
        (ThinPlate(clamp_p={5: 0.1}), {1: 1.5}),
        (ThinPlate(clamp_z={1: 1.5, 4: 1.8}), {}),
    ],
)
def test_two_facts_give_a_straight_line(chip, depths):
    rest = chip.rest(**known(depths))
    assert_allclose(rest["z"], np.linspace(1.4, 2.1, 8))
    assert_allclose(rest["p"], 0.1)


@pytest.mark.parametrize(
    "options", [{}, {"membrane": True}, {"clamp_p": {0: -0.2}, "mismatch": 0.2}]
)
def test_it_settles_at_its_rest(options):
    chip = ThinPlate(**options)
    trace, rest = chip.simulate(duration=1.0, **DATA), chip.rest(**DATA)
    assert_allclose(trace["z"][-1], rest["z"], atol=1e-6)


def test_the_impulse_response_is_close_to_a_gaussian():
    nodes = np.arange(-100, 101)
    z = ThinPlate(size=201, k=1e6 * NANO, stiffness=256 * NANO).rest(nodes == 0, NANO)["z"]
    assert (z.max(), z.sum(), z.min() / z.max()) == pytest.approx((0.0891, 1, -0.042), rel=0.015)
    assert np.corrcoef(z, np.exp(-np.pi * (z.max() * nodes) ** 2))[0, 1] > 0.99


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: ThinPlate().rest(**known({3: 1.0})),
        lambda: ThinPlate(clamp_z={3: 1.0}).rest(**known({3: 1.0})),
        lambda: ThinPlate(clamp_p={0: 0, 1: 0}).rest(0, 0),
        lambda: ThinPlate().rest(1, -NANO),
        lambda: ThinPlate(clamp_p={7: 0}),
    ],
)
def test_the_undetermined_and_the_unphysical_are_refused(mistake):
    with pytest.raises(ParameterError):
        mistake()
