import copy
from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse

from neurotile.errors import ParameterError
from neurotile.network import Network


@pytest.fixture
def net():
    net = Network()
    net.input("x", 2)
    net.population("hidden", 3, threshold=0.5, floor=[0, 1, 2])
    return net


def test_declarations_are_kept_in_order(net):
    net.population("größe.a", 1)
    link = net.connect(net["x"], "hidden", [[1, 0], [0, Fraction(1, 2)], [0, 0]], tau=5e-3)
    assert list(net) == ["x", "hidden", "größe.a"]
    assert net["hidden"].threshold.tolist() == [0.5] * 3
    assert link.weights.toarray().tolist() == [[1, 0], [0, 0.5], [0, 0]]
    assert repr(net) == "<Network: 2 input channels, 4 neurons in 2 populations, 2 weights>"
    twin = copy.deepcopy(net)
    assert twin.connections[0].source is twin["x"]


def test_arrays_are_copied_and_frozen(net):
    threshold, weights = np.ones(3), sparse.csr_array(np.eye(3))
    group = net.population("g", 3, threshold=threshold)
    link = net.connect(group, group, weights)
    threshold[0] = weights.data[0] = 7
    assert group.threshold[0] == link.weights[0, 0] == 1
    for frozen in (group.threshold, group.floor, link.weights.data):
        with pytest.raises(ValueError, match="read-only"):
            frozen[0] = 2


def test_sparse_repeats_add_up_and_zeros_vanish(net):
    weights = sparse.coo_matrix(([1, 2, 0], ([0, 0, 1], [1, 1, 0])), shape=(3, 2))
    assert net.connect("x", "hidden", weights).weights.data.tolist() == [3]


def test_a_vector_serves_where_one_end_is_single(net):
    net.population("one", 1)
    assert net.connect("x", "one", [1, 2]).weights.shape == (1, 2)
    assert net.connect("one", "hidden", [1, 2, 3]).weights.shape == (3, 1)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (np.ones((2, 3)), r"\(3, 2\), not \(2, 3\); transpose"),
        (sparse.eye(3), r"not \(3, 3\)"),
        (1.0, "a row for each target"),
        ([[1, 2], [3], [4, 5]], "one length, but the first has 2 and row 2 has 1"),
        ([[1, 2], [3, np.nan], [4, 5]], r"not nan at \[1, 1\]"),
        (sparse.coo_array(([np.inf], ([2], [0])), shape=(3, 2)), r"not inf at \[2, 0\]"),
        (np.ones((3, 2)) * 1j, "not complex"),
        (sparse.csr_array(np.ones((3, 2)) * 1j), "not complex"),
        ([[1, 2], [3, "4"], [4, 5]], "only numbers, not '4'"),
        (None, "only numbers, not None"),
        (np.ma.masked_equal(np.eye(3, 2), 1), "masked"),
    ],
)
def test_bad_weights(net, weights, message):
    with pytest.raises(ParameterError, match=message):
        net.connect("x", "hidden", weights)
    assert not net.connections


@pytest.mark.parametrize("name", ["", "1a", "a b", "</script>", "=1+1", "a..b", "x[0]", "$a$", 3])
def test_bad_names(net, name):
    with pytest.raises(ParameterError, match="cannot be a name"):
        net.input(name, 1)


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda net: net.population("x", 1), "already the name of an input"),
        (lambda net: net.population("p", 0), "size of 'p'"),
        (lambda net: net.input("p", 2.0), "size of 'p'"),
        (lambda net: net.population("p", 2, threshold=[1, 2, 3]), "one number or 2"),
        (lambda net: net.population("p", 2, threshold=[1, np.nan]), r"nan at \[1\]"),
        (lambda net: net.population("p", 2, threshold=True), "in volts"),
        (lambda net: net.population("p", 2, floor=-1), "at least 0"),
        (lambda net: net.connect("x", "hiden", 1), "did you mean 'hidden'"),
        (lambda net: net.connect("hidden", "x", np.ones((2, 3))), "which is an input"),
        (lambda net: net.connect(Network().input("x", 2), "hidden", 1), "another network"),
        (lambda net: net.connect("x", "hidden", np.ones((3, 2)), tau=0), "direct connection"),
        (lambda net: net.connect("x", "hidden", np.ones((3, 2)), tau=np.nan), "tau from 'x'"),
    ],
)
def test_bad_declarations_change_nothing(net, act, message):
    with pytest.raises(ParameterError, match=message):
        act(net)
    assert list(net) == ["x", "hidden"]
    assert not net.connections
