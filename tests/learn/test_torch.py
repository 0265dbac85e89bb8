"""The PyTorch module. These tests need the `torch` extra."""

import copy
import re
from pathlib import Path

import jax
import numpy as np
import pytest

import neurotile as nt
from neurotile import learn
from neurotile.errors import ParameterError
from neurotile.sim.device import Compression, Mismatch

torch = pytest.importorskip("torch", reason="the torch extra is not installed")

DEVICE = nt.Device(Mismatch.level(0.05), Compression(start=1))
ROWS = np.random.default_rng(0).uniform(0.2, 2, (3, 2))


def network():
    net = nt.Network()
    x = net.input("x", 2)
    h, y = net.population("part.h", 2, threshold=-0.3), net.population("values", 1, threshold=-1)
    net.connect(x, h, [[1.1, 0], [0.4, 0.7]])
    net.connect(h, y, [[0.6, -0.3]], tau=0.02)
    return net


def test_values_and_gradients_are_those_of_jax():
    model = learn.Differentiable(network(), device=DEVICE)
    module, x = model.to_torch(), torch.tensor(ROWS, dtype=torch.float32, requires_grad=True)
    loss = module({"x": x}, seed=3)["values"].square().sum()
    loss.backward()
    value, (params, rows) = jax.value_and_grad(
        lambda params, x: (model.apply(params, {"x": x}, jax.random.key(3))["values"] ** 2).sum(),
        (0, 1),
    )(model.params, ROWS)
    assert isinstance(module, torch.nn.Module)
    assert loss.item() == pytest.approx(value)
    for found, expected in (
        (x, rows),
        (module.weights["x->part/h"], params["weights"]["x->part.h"]),
        (module.thresholds["values/"], params["thresholds"]["values"]),
    ):
        np.testing.assert_allclose(found.grad, expected, rtol=1e-5)


def test_gradients_through_time_pass_the_check_of_pytorch():
    model = learn.Differentiable(
        network(), device=DEVICE, sample=2e-3, train_taus=True, rounding=False
    )
    module = model.to_torch().double()
    names, values = zip(*module.named_parameters(), strict=True)

    def volts(x, *values):
        params = dict(zip(names, values, strict=True))
        return torch.func.functional_call(module, params, ({"x": x}, 0))["values"]

    assert "log_taus.part/h->values" in names
    assert torch.autograd.gradcheck(volts, (torch.tensor(ROWS, requires_grad=True), *values))


def test_it_behaves_as_other_modules_do():
    net = network()
    module, rows = learn.Differentiable(net, device=DEVICE).to_torch(), {net["x"]: ROWS.tolist()}
    torch.manual_seed(0)
    first, second = module(rows)["values"], module(rows)["values"]
    torch.manual_seed(0)
    with torch.no_grad():
        assert torch.equal(module(rows)[net["values"]], first)
        assert not torch.equal(first, second)
        twin = copy.deepcopy(module)
        module.thresholds["values/"] -= 1
    assert twin.network()["values"].threshold == -1
    twin.load_state_dict(module.state_dict())
    assert twin.network()["values"].threshold == -2
    with pytest.raises(ParameterError, match="size of 2"):
        module({"x": torch.ones(3, 5)})
    with pytest.raises(ParameterError, match="holds nan"):
        module({"x": torch.full((3, 2), torch.nan)})


def test_the_manuals_loop_trains_a_network_that_works_from_its_bitstream():
    page = (Path(__file__).resolve().parents[2] / "docs" / "training.md").read_text("utf-8")
    setting, loop = (re.search(f"```{kind}\n(.*?)```", page, re.S)[1] for kind in ("python", "py"))
    names = {}
    torch.manual_seed(0)
    exec(setting + loop, names)
    config, inputs = names["config"], {"x": names["points"]}
    volts = [nt.settle(config, inputs, device=names["device"], seed=k)["y"] for k in range(10)]
    assert np.mean(np.argmax(volts, axis=2) == names["inside"]) > 0.85
