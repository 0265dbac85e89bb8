"""`Differentiable` and its arguments: what it accepts, warns of and refuses."""

import pickle
import subprocess
import sys
import warnings

import jax
import numpy as np
import pytest

import neurotile as nt
from neurotile import learn
from neurotile.errors import NeurotileError, NeurotileWarning
from neurotile.learn import Differentiable
from neurotile.sim.device import Faults
from support.differentiable import (
    CURVED,
    EVERYTHING,
    KEY,
    SHIFTED,
    amplifier,
    layers,
)

pytestmark = pytest.mark.filterwarnings(
    "ignore:neurons clipped", "ignore:weights were rounded to zero"
)


AMPLIFIER = Differentiable(amplifier())


def test_it_names_what_it_leaves_out():
    with pytest.warns(
        NeurotileWarning, match="leaves out the chips' wiring, noise, conv"
    ) as caught:
        Differentiable(layers(), device=nt.Device.typical())
    with pytest.warns(NeurotileWarning, match="leaves out the chips' faults") as also:
        learn.train(
            amplifier(),
            learn.Examples({"x": [[1]]}, [[1]]),
            device=nt.Device(Faults(stuck_bits=0.1)),
            updates=1,
        )
    assert {each.filename for each in [*caught, *also]} == {__file__}
    wide = nt.Network()
    wide.connect(wide.input("x", 70), wide.population("y", 1), np.full(70, 1 / 32))
    with pytest.warns(NeurotileWarning, match="leaves out relays"):
        Differentiable(wide, device=SHIFTED)
    with warnings.catch_warnings(action="error"):
        Differentiable(wide)
        Differentiable(layers(), device=EVERYTHING + Faults(dead_neurons=0.1), machine=CURVED)


def test_inputs_broadcast_and_handles_serve_as_names():
    net = nt.Network()
    a, b, y = net.input("a", 2), net.input("b", 1), net.population("y", 1)
    net.connect(a, y, [[1, 0.5]])
    net.connect(b, y, [[0.25]])
    model = Differentiable(net)
    net.population("later", 1)  # the model keeps the network as it was
    for apply in (model.apply, jax.jit(model.apply), pickle.loads(pickle.dumps(model)).apply):
        assert apply(model.params, {a: [[1, 2], [0, 1]], b: 4})[y].tolist() == [[3], [1.5]]
    assert model.apply(model.params, {"a": [1, 2], "b": [0]})["y"].tolist() == [2]
    assert model.apply(model.params, {"a": np.empty((0, 2)), "b": 0})["y"].shape == (0, 1)
    assert list(model.network(model.params)) == ["a", "b", "y"]


def test_a_network_needs_no_inputs():
    net = nt.Network()
    net.population("y", 2, threshold=[-1, 1])
    assert Differentiable(net).apply(Differentiable(net).params)["y"].tolist() == [1, 0]


def spoilt(**groups):
    return AMPLIFIER.params | groups


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: Differentiable("net.toml"), "expected a Network"),
        (lambda: Differentiable(amplifier(), device="typical"), "device must be"),
        (lambda: Differentiable(amplifier(), sample=0), "sample must be"),
        (lambda: Differentiable(amplifier(), rounding="no"), "rounding must be"),
        (lambda: Differentiable(amplifier(), train_taus=True), "train_taus has no effect"),
        (lambda: Differentiable(amplifier(), sample=1, step=1e-9), "past the limit"),
        (lambda: Differentiable(amplifier(20)), "needs a gain of 20"),
        (lambda: Differentiable(amplifier(tau=3)), "time constant of 3 s"),
        (lambda: AMPLIFIER.apply({"x": 1}, AMPLIFIER.params), "params cannot have 'x'"),
        (lambda: AMPLIFIER.apply(amplifier(), {"x": 1}), "params must be a dictionary"),
        (lambda: AMPLIFIER.apply(spoilt(weights={}), {"x": 1}), "lacks 'x->y'"),
        (lambda: AMPLIFIER.apply(spoilt(thresholds={"y": np.ones(2)}), {"x": 1}), r"shape \(1,\)"),
        (lambda: AMPLIFIER.network(spoilt(thresholds={"y": np.full(1, np.nan)})), "'y'] holds nan"),
        (lambda: AMPLIFIER.apply(AMPLIFIER.params, {"z": 1}), "no input 'z'"),
        (lambda: AMPLIFIER.apply(AMPLIFIER.params, np.ones((3, 1))), "inputs must map"),
        (lambda: AMPLIFIER.apply(AMPLIFIER.params, {"x": np.ones((3, 2))}), "size of 1"),
        (lambda: AMPLIFIER.apply(AMPLIFIER.params, {"x": np.ones((3, 4, 1))}), "with `sample`"),
        (lambda: AMPLIFIER.apply(AMPLIFIER.params, {"x": np.sin}), "with `sample`"),
        (lambda: AMPLIFIER.apply(AMPLIFIER.params, {"x": ([0, 1], [[0], [1]])}), "with `sample`"),
        (lambda: AMPLIFIER.apply(AMPLIFIER.params, {"x": [np.nan]}), "holds nan"),
        (lambda: AMPLIFIER.apply(AMPLIFIER.params, {"x": 1}, 0), "jax.random.key"),
        (lambda: AMPLIFIER.apply(AMPLIFIER.params, {"x": 1}, jax.random.split(KEY)), "vmap"),
        (lambda: Differentiable(amplifier(), sample=1).apply(spoilt(), {"x": 1}), "a sequence"),
        (lambda: Differentiable(amplifier(), device=EVERYTHING).apply(spoilt(), {"x": 1}), "a key"),
    ],
)
def test_mistakes_get_one_clear_error(call, words):
    with pytest.raises(NeurotileError, match=words):
        call()


def test_missing_extras_are_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(NeurotileError, match=r"\[torch\]"):
        AMPLIFIER.to_torch()
    code = "import sys; sys.modules['jax'] = None; from neurotile.learn import *; Differentiable(0)"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "ToolError: this needs jax" in result.stderr
