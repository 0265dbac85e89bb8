"""`Differentiable` in training: its gradients beside finite differences, and whole loops."""

import warnings

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from jax.flatten_util import ravel_pytree

import neurotile as nt
from neurotile.errors import NeurotileWarning
from neurotile.learn import Differentiable
from neurotile.network import patterns
from neurotile.sim.device import Bandwidth, Compression, Mismatch
from support.differentiable import (
    CURVED,
    EVERYTHING,
    KEY,
    NETWORKS,
    ROWS,
    SIGNED,
    TAUS,
    amplifier,
    assert_like,
    layers,
)

pytestmark = pytest.mark.filterwarnings(
    "ignore:neurons clipped", "ignore:weights were rounded to zero"
)


def double_precision():
    return (jax if hasattr(jax, "enable_x64") else jax.experimental).enable_x64()


def test_one_model_serves_in_both_precisions():
    net = amplifier(0.5, 40, tau=TAUS[1], floor=0.25)
    for weight in (0.25, 0.125):
        net.connect("y", "y", patterns.one_to_one(40, weight)[::-1], tau=TAUS[2])
    model = Differentiable(net, machine=CURVED, device=EVERYTHING, sample=1e-3, train_taus=True)
    inputs = {"x": np.ones((3, 1))}
    single = model.apply(model.params, inputs, KEY)["y"]
    with double_precision():
        double = np.asarray(model.apply(model.params, inputs, KEY)["y"])
    assert double.dtype == np.float64
    np.testing.assert_allclose(single, double, atol=1e-5)


def slopes(function, point, step):
    """The gradient by JAX, and by central differences."""
    flat, rebuild = ravel_pytree(point)
    at = jax.jit(lambda vector: function(rebuild(vector)))
    differences = [
        (at(flat + each) - at(flat - each)) / (2 * step) for each in step * np.eye(len(flat))
    ]
    return jax.jit(jax.grad(at))(flat), np.array(differences)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("floors", {"machine": CURVED, "per_row": True}),
        ("direct loop", {}),
        ("filtered loop", {"machine": SIGNED}),
        ("filtered loop", {"sample": 2e-3, "train_taus": True}),
    ],
)
def test_gradients_agree_with_finite_differences(name, options):
    device = EVERYTHING + Bandwidth(cutoff=300, slew_rate=400)
    with double_precision():
        model = Differentiable(NETWORKS[name], device=device, rounding=False, **options)

        def loss(point):
            return jnp.square(model.apply(*point, KEY)["y"]).sum()

        found, expected = slopes(loss, (model.params, {"x": ROWS[:6]}), 1e-6)
    assert np.count_nonzero(expected) > 0.9 * len(expected)
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-4)


def test_the_gradient_passes_straight_through_the_rounding():
    model, rows = Differentiable(layers()), {"x": ROWS}
    smooth = Differentiable(model.network(model.params), rounding=False)

    def loss(model, params):
        return jnp.square(model.apply(params, rows)["y"]).mean()

    expected = slopes(lambda params: loss(smooth, params), smooth.params, 1e-3)[1]
    found = ravel_pytree(jax.grad(lambda params: loss(model, params))(model.params))[0]
    np.testing.assert_allclose(found, expected, atol=2e-3)


def fit(model, loss, updates, rate):
    params, adam = model.params, optax.adam(optax.cosine_decay_schedule(rate, updates))

    def update(carry, key):
        steps, state = adam.update(jax.grad(loss)(carry[0], key), carry[1])
        return (optax.apply_updates(carry[0], steps), state), None

    return jax.lax.scan(update, (params, adam.init(params)), jax.random.split(KEY, updates))[0][0]


@pytest.mark.parametrize("machine", [None, CURVED])
def test_an_optax_loop_trains_a_network_that_works_from_its_bitstream(machine, tmp_path):
    rng, net = np.random.default_rng(0), nt.Network()
    x, h, y = net.input("x", 2), net.population("h", 16), net.population("y", 2, threshold=-2)
    net.connect(x, h, rng.normal(0.3, 1, (16, 2)))
    net.connect(h, y, rng.normal(0, 0.1, (2, 16)))
    points = rng.uniform(0, 2, (800, 2))
    inside = (np.hypot(*(points - 1).T) < 0.8).astype(int)
    device = nt.Device(Mismatch.level(0.02), Compression(start=2))
    model = Differentiable(net, device=device, machine=machine)

    def loss(params, key):
        volts = model.apply(params, {"x": points[:400]}, key)["y"]
        return optax.softmax_cross_entropy_with_integer_labels(4 * volts, inside[:400]).mean()

    params = fit(model, loss, 2000, 0.03)
    with warnings.catch_warnings(action="error"):
        nt.compile(model.network(params), machine).save(tmp_path / "net.ntc")
    config = nt.Configuration.load(tmp_path / "net.ntc")
    volts = [nt.settle(config, {"x": points[400:]}, device=device, seed=k)["y"] for k in range(8)]
    assert np.mean(np.argmax(volts, axis=2) == inside[400:]) > 0.9
    ideal = Differentiable(net, machine=machine).apply(params, {"x": points})
    assert_like(ideal, nt.settle(config, {"x": points}), 1e-4)


def test_a_time_constant_is_learnt():
    times, volts = np.arange(40) * 5e-3, np.ones((1, 40, 1))
    wanted = 1.5 * (1 - np.exp(-times / TAUS[8]))
    model = Differentiable(amplifier(tau=TAUS[2]), sample=5e-3, train_taus=True)

    def loss(params, key):
        return jnp.square(model.apply(params, {"x": volts})["y"][0, :, 0] - wanted).mean()

    net = model.network(fit(model, loss, 300, 0.05))
    assert net.connections[0].tau == TAUS[8]
    trace = nt.simulate(nt.compile(net), {"x": 1}, times[-1], 5e-3)
    np.testing.assert_allclose(trace["y"][:, 0], wanted, atol=4e-3)


def test_connections_whose_time_constants_meet_share_their_synapses():
    net = amplifier(0.875, tau=TAUS[1])
    net.connect("x", "y", [[0.5]], tau=TAUS[5])
    model = Differentiable(net, sample=0.01, train_taus=True)
    params = model.params
    params["log_taus"]["x->y#2"] = np.log(1.02 * TAUS[1])
    found = model.apply(params, {"x": np.ones((20, 1))})["y"]
    trace = nt.simulate(nt.compile(model.network(params)), {"x": 1}, 0.19, 0.01)
    assert found[-1, 0] == pytest.approx(10 / 7)  # the code nearest to their sum
    np.testing.assert_allclose(found, trace["y"], atol=4e-3)


def test_an_unrounded_time_constant_is_brought_into_range_with_a_warning():
    model = Differentiable(amplifier(tau=5e-3), sample=1e-3, train_taus=True, rounding=False)
    with warnings.catch_warnings(action="error"):
        nt.compile(model.network(params := model.params))
    params["log_taus"]["x->y"] -= 1
    with pytest.warns(NeurotileWarning, match="'x->y' left the filters' range"):
        assert model.network(params).connections[0].tau == 5e-3
