"""`Differentiable` under constant inputs, beside `settle`."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jax.flatten_util import ravel_pytree
from scipy import sparse

import neurotile as nt
from neurotile.errors import NeurotileWarning
from neurotile.learn import Differentiable
from neurotile.machine import GainCode, Machine, SynapseChip
from neurotile.network import patterns
from neurotile.sim.device import Bandwidth
from support.differentiable import (
    CURVED,
    NETWORKS,
    ROWS,
    SHIFTED,
    SIGNED,
    TAUS,
    amplifier,
    assert_like,
)

pytestmark = pytest.mark.filterwarnings(
    "ignore:neurons clipped", "ignore:weights were rounded to zero"
)


@pytest.mark.parametrize(
    ("name", "machine", "device"),
    [
        *((name, None, None) for name in NETWORKS),
        ("floors", CURVED, SHIFTED),
        ("direct loop", CURVED, None),
        ("filtered loop", SIGNED, SHIFTED),
        ("direct loop", None, nt.Device(Bandwidth(slew_rate=1))),
    ],
)
def test_constant_inputs_come_to_rest_where_the_bitstream_does(name, machine, device):
    model = Differentiable(NETWORKS[name], machine=machine, device=device)
    expected = nt.settle(nt.compile(NETWORKS[name], machine), {"x": ROWS}, device=device)
    assert_like(model.apply(model.params, {"x": ROWS}), expected, 2e-4)


@pytest.mark.parametrize("gains", [GainCode.exponent(), GainCode.from_table(np.arange(128) / 32)])
def test_sparse_patterned_and_repeated_connections(gains):
    rng, net = np.random.default_rng(0), nt.Network()
    x, h, y = net.input("x", 40), net.population("h", 40), net.population("y", 32, threshold=-1)
    net.connect(x, h, sparse.csr_array(rng.random((40, 40)) * (rng.random((40, 40)) < 0.05)))
    net.connect(x, h, patterns.one_to_one(40, 0.3))
    net.connect(x, h, patterns.one_to_one(40, 0.27))
    net.connect(h, y, np.kron(np.eye(8), np.ones((4, 5))) * rng.normal(0, 0.3, (32, 40)))
    net.connect(x, y, np.zeros((32, 40)))
    machine, rows = Machine(4, 4, synapse=SynapseChip(gains=gains)), rng.uniform(0, 2, (5, 40))
    model = Differentiable(net, machine=machine)
    assert set(model.params["weights"]) == {"x->h", "x->h#2", "x->h#3", "h->y", "x->y"}
    for each in (net, model.network(model.params)):
        expected = nt.settle(nt.compile(each, machine), {"x": rows})
        assert_like(model.apply(model.params, {"x": rows}), expected, 1e-5)


AMPLIFIER = Differentiable(amplifier())


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.floats(-12, 12, width=32) | st.sampled_from([3 / 64, -3 / 64, 1.25, 5.0, -5.0]))
def test_any_weight_rounds_as_in_the_compiler(weight):
    params = {"weights": {"x->y": np.array([[weight]])}, "thresholds": {"y": np.array([-2.0])}}
    held = GainCode.exponent().nearest(weight)
    assert AMPLIFIER.apply(params, {"x": [0.125]})["y"][0] == pytest.approx(2 + held / 8, abs=1e-6)
    assert AMPLIFIER.network(params).connections[0].weights.toarray() == held


def test_of_several_states_of_rest_it_reaches_that_of_the_bitstream():
    net = nt.Network()
    x, y = net.input("x", 2), net.population("y", 2)
    net.connect(x, y, [[1, 0], [0, 0]])
    net.connect(x, y, [[0, 0], [0, 1]], tau=TAUS[0])  # late, so it wins only by a wide margin
    net.connect(y, y, [[0, -2], [-2, 0]])
    rows, model = np.array([[1, 1.5], [1, 2.5], [2, 1]]), Differentiable(net)
    found = model.apply(model.params, {"x": rows})
    np.testing.assert_allclose(found["y"], [[1, 0], [0, 2.5], [2, 0]], atol=2e-4)
    assert_like(found, nt.settle(nt.compile(net), {"x": rows}), 2e-4)


def test_a_row_that_oscillates_is_nan_and_spoils_no_gradient():
    net = nt.Network()
    x, y = net.input("x", 1), net.population("y", 3)
    net.connect(x, y, [[1], [0.875], [0.75]])
    net.connect(y, y, [[0, -1.5, -0.75], [-0.75, 0, -1.5], [-1.5, -0.75, 0]])
    net.connect(x, y, [[0], [0.125], [0.25]], tau=TAUS[0])
    model, rows = Differentiable(net), {"x": np.array([[1.0], [-1.0]])}
    with pytest.warns(NeurotileWarning, match="does not come to rest in 1 row"):
        volts = model.apply(model.params, rows)["y"]
    assert np.isnan(volts[0]).all()
    assert not volts[1].any()
    gradient = jax.grad(lambda params: jnp.square(model.apply(params, rows)["y"]).sum())
    assert np.isfinite(ravel_pytree(gradient(model.params))[0]).all()
