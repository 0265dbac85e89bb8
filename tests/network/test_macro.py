from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import neurotile as nt
from neurotile.errors import ParameterError


def layer(weights, tau=None):
    macro = nt.Macro()
    x = macro.input("x", np.shape(weights)[1])
    macro.link(x, macro.output(macro.population("y", len(weights))), weights, tau=tau)
    return macro


def wrap(part, weights):
    macro = nt.Macro()
    inner = macro.add("inner", part)
    macro.link(macro.input("x", weights.shape[1]), inner["x"], weights)
    macro.output(inner["y"], "y")
    return macro


@given(st.lists(st.integers(1, 4), min_size=2, max_size=6), st.integers(0, 99))
def test_nesting_multiplies_the_links_and_adds_no_neuron(sizes, seed):
    rng = np.random.default_rng(seed)
    factors = [rng.normal(size=shape) for shape in pairwise(sizes)]
    macro, product = layer(factors[0]), factors[0]
    for factor in factors[1:]:
        macro, product = wrap(macro, factor), product @ factor
    name = "inner." * (len(factors) - 1) + "y"
    assert list(macro) == ["x", name]
    assert macro["y"] is macro.outputs["y"] is macro.populations[name]
    (connection,) = macro.connections
    np.testing.assert_allclose(connection.weights.toarray(), product)


def test_parts_link_in_a_loop_and_links_add_up():
    macro = nt.Macro()
    half = layer([[0.5]], tau=5e-3)
    a = macro.add("a", half, x=macro.input("drive", 1))
    b = macro.add("b", half, x=a["y"])
    macro.link(b["y"], "a.x")
    rest = nt.settle(nt.compile(macro), {"drive": [3.0]})
    np.testing.assert_allclose([rest["a.y"][0], rest["b.y"][0]], [2, 1], atol=1e-3)
    assert list(half) == ["x", "y"]


def test_an_unlinked_port_stays_an_input_and_survives_a_file(tmp_path):
    macro = nt.Macro()
    macro.add("a", layer([[2.0]]))
    macro.save(tmp_path / "net.toml")
    rest = nt.settle(nt.compile(nt.Network.load(tmp_path / "net.toml")), {"a.x": [1.5]})
    assert rest["a.y"] == pytest.approx([3.0])


def test_a_filter_on_a_link_reaches_into_the_part():
    macro = nt.Macro()
    macro.link(macro.input("x", 1), macro.add("a", layer([[2.0]]))["x"], tau=5e-3)
    trace = nt.simulate(nt.compile(macro), {"x": 1.0}, 0.02)
    np.testing.assert_allclose(trace["a.y"][:, 0], -2 * np.expm1(-trace.t / 5e-3), atol=8e-3)


def test_a_plain_network_offers_every_population():
    net = nt.Network()
    net.connect(net.input("x", 1), net.population("h", 1, threshold=0.5, floor=0.25), [[1]])
    part = nt.Macro().add("plain", net)
    assert (part["h"].threshold[0], part["h"].floor[0]) == (0.5, 0.25)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda m: m.add("a", layer([[1]])), "already the name of a part"),
        (lambda m: m.add("b", layer), "call it"),
        (lambda m: m.add("b", m), "another Network"),
        (lambda m: m.add("2b", layer([[1]])), "cannot be a name"),
        (lambda m: m.add("b", layer([[1]]), xx="a.y"), "did you mean 'x'"),
        (lambda m: m.add("b", layer([[1]]), x="wide"), "size 3.*size 1"),
        (lambda m: m.link("wide", "a.x", np.ones((2, 3))), r"shape \(to, from\)"),
        (lambda m: m.link("a.y", "a.x", tau=0.01), "holds only one"),
        (lambda m: m.link("a.x", "a.y"), "cannot be a source"),
        (lambda m: m.link("a.y", "a.y", np.nan), "finite"),
        (lambda m: m.link("a.y", "wide", np.ones(3)), "which is an input"),
        (lambda m: m.link(layer([[1]])["y"], "a.x"), "another network"),
        (lambda m: m.connect("a.y", "a.x", [[1]]), r"link\(\)"),
        (lambda m: m.output("wide"), "must be a population"),
        (lambda m: m.output("a.y", "wide"), "already the name"),
    ],
)
def test_a_mistake_is_refused_and_changes_nothing(mistake, message):
    macro = nt.Macro()
    macro.input("wide", 3)
    macro.add("a", layer([[1.0]], tau=5e-3))
    before = list(macro), macro.connections
    with pytest.raises(ParameterError, match=message):
        mistake(macro)
    assert (list(macro), macro.connections) == before
