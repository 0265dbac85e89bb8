"""`Differentiable` on random chips, beside the simulator's."""

import jax
import numpy as np
import pytest

import neurotile as nt
from neurotile.learn import Differentiable
from neurotile.machine import GainCode, Machine, SynapseChip
from neurotile.sim.device import Bandwidth, Corner, Faults, Mismatch, Temperature
from neurotile.sim.device.silicon import Silicon
from support.differentiable import (
    CURVED,
    EVERYTHING,
    KEY,
    NETWORKS,
    ROWS,
    TAUS,
    amplifier,
    layers,
)

pytestmark = pytest.mark.filterwarnings(
    "ignore:neurons clipped", "ignore:weights were rounded to zero"
)


def assert_same_statistics(found, expected):
    """Means and deviations over the first axis agree, within 4.5 standard errors."""
    found, expected = np.asarray(found, float), np.asarray(expected)
    error = np.sqrt(1 / len(found) + 1 / len(expected)) * np.maximum(found.std(0), expected.std(0))
    assert (np.abs(found.mean(0) - expected.mean(0)) <= 4.5 * error + 2e-3).all()
    assert expected.std(0).max() > 0.01
    assert np.std(found, 0).sum() == pytest.approx(np.std(expected, 0).sum(), rel=0.1)


@pytest.mark.parametrize(
    ("name", "machine", "per_row"),
    [("floors", None, False), ("floors", CURVED, True), ("filtered loop", None, False)],
)
def test_mean_and_spread_over_keys_are_those_over_seeds(name, machine, per_row):
    model = Differentiable(NETWORKS[name], machine=machine, device=EVERYTHING, per_row=per_row)
    config, rows = nt.compile(NETWORKS[name], machine), {"x": ROWS[:3]}
    drawn = jax.vmap(lambda key: model.apply(model.params, rows, key))(jax.random.split(KEY, 2000))
    real = [nt.settle(config, rows, device=EVERYTHING, seed=seed)["y"] for seed in range(200)]
    assert_same_statistics(drawn["y"], real)


def test_so_are_those_of_sequences():
    device = nt.Device(Mismatch(tau=0.3), Corner(tau_spread=0.2), Bandwidth(cutoff=200))
    net, times = amplifier(tau=TAUS[2]), np.arange(9) * 2e-3
    model, config = Differentiable(net, device=device, sample=2e-3, per_row=True), nt.compile(net)
    drawn = model.apply(model.params, {"x": np.full((2000, 9, 1), 2)}, KEY)["y"]
    real = [
        nt.simulate(config, {"x": 2}, times[-1], 2e-3, device=device, seed=k) for k in range(200)
    ]
    assert_same_statistics(drawn, [trace["y"] for trace in real])


@pytest.fixture(scope="module")
def many_neurons():
    return (net := amplifier(0.875, 800, floor=0.5)), nt.compile(net)


@pytest.mark.parametrize(
    ("effect", "volts"),
    [
        (Mismatch(gain=0.2), 1),
        (Mismatch(slope=0.2), 1),
        (Mismatch(offset=0.1), 1),
        (Mismatch(floor=0.1), 1),
        (Mismatch(ceiling=0.1), 8),
        (Temperature(rise=10, offset_drift=0.01), 1),
        (Faults(dead_neurons=0.3), 1),
    ],
)
def test_each_flaw_alone_is_as_wide_as_in_the_simulator(effect, volts, many_neurons):
    net, config = many_neurons
    model = Differentiable(net, device=nt.Device(effect))
    real = [nt.settle(config, {"x": volts}, device=nt.Device(effect), seed=k) for k in range(5)]
    drawn = [model.apply(model.params, {"x": volts}, key) for key in jax.random.split(KEY, 5)]
    assert_same_statistics(*(np.ravel([each["y"] for each in sets]) for sets in (drawn, real)))


@pytest.mark.parametrize(
    "gains", [GainCode.exponent(), GainCode.sum(), GainCode.from_table([1, 2])]
)
def test_the_spread_of_each_code_is_that_of_its_mirrors(gains):
    silicon = Silicon(
        nt.Device(Mismatch(gain=0.3)), Machine(1, 1, synapse=SynapseChip(gains=gains)), 0
    )
    for level, spread in zip(gains.levels[1:], silicon.gain_spreads[1:], strict=True):
        found = silicon.synapse_gains(np.arange(20_000), np.full(20_000, gains.encode(level)))
        assert found.std() / level == pytest.approx(spread, rel=0.04)


def test_a_key_names_one_set_of_chips():
    model, rows = Differentiable(layers(), device=EVERYTHING), {"x": np.ones((4, 2))}
    one, again, other = (
        model.apply(model.params, rows, key)["y"]
        for key in (KEY, jax.random.PRNGKey(0), jax.random.key(1))
    )
    assert (one == one[0]).all()
    assert (one == again).all()
    assert (one != other).all()
    jitted = jax.jit(model.apply)(model.params, rows, KEY)["y"]
    mapped = jax.vmap(model.apply, (None, 0, None))(model.params, rows, KEY)["y"]
    np.testing.assert_allclose([jitted, mapped], [one, one], atol=1e-6)
