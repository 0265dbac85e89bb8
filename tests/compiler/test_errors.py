"""What cannot be compiled gets one error, with the resource, the need, the supply and a remedy."""

import pickle

import numpy as np
import pytest

import neurotile as nt
from neurotile.compiler import RoutingError
from neurotile.errors import CompileError, ParameterError
from neurotile.library import workloads
from neurotile.machine import NeuronChip, SwitchChip, SynapseChip
from support.simple import layer_network

ONE = nt.Machine(1, 1)
TWO_LINES = nt.Machine(9, 9, neuron=NeuronChip(neurons=1), synapse=SynapseChip(lines=1))
FEW_PADS = nt.Machine(
    3,
    3,
    neuron=NeuronChip(neurons=1),
    synapse=SynapseChip(lines=1),
    switch=SwitchChip(tracks=1, filters=0),
)


@pytest.mark.parametrize(
    ("net", "machine", "words"),
    [
        (
            layer_network(np.ones((17, 1))),
            ONE,
            r"needs 17 neurons, but Machine.* has 16; use a machine",
        ),
        (layer_network(np.ones((2, 1)), floor=[0, 1]), ONE, "needs 2 tiles.*one floor.*has 1; use"),
        (
            layer_network(np.kron(np.eye(2), np.ones(40))),
            ONE,
            "needs 2 tiles.*64 lines.*has 1; use",
        ),
        (layer_network(np.ones((1, 50)), tau=0.1), ONE, "needs 50 filters.*has 48; use fewer"),
        (layer_network([[1]], tau=0.1), FEW_PADS, "needs 1 filters.*has 0; .*more filters"),
        (
            layer_network([[1]], tau=1e-3),
            None,
            "from 'x' to 'h'.* 0.001 s.*0.005 s to 0.5 s; choose",
        ),
        (layer_network([[1]], tau=0.6), None, "0.6 s.*0.005 s to 0.5 s; choose"),
        (layer_network([[1], [1]], floor=[0, 3.9]), None, r"h\[1\].* 3.9 V.*0 to 3.875 V; choose"),
        (
            layer_network([[1, 1e300]]),
            None,
            r"from x\[1\] to h\[0\], 1e\+300,.*has 64; scale it down",
        ),
        (layer_network([[1]], threshold=700), None, r"threshold of h\[0\], 700 V, needs 70"),
        (
            layer_network([[1, -1]], threshold=1),
            TWO_LINES,
            "needs 3 lines even with relays.*has 2; use",
        ),
    ],
)
def test_what_cannot_fit(net, machine, words):
    with pytest.raises(CompileError, match=words):
        nt.compile(net, machine)


def test_too_few_pads():
    machine = nt.Machine(
        12, 12, neuron=FEW_PADS.neuron, synapse=FEW_PADS.synapse, switch=FEW_PADS.switch
    )
    with pytest.raises(CompileError, match=r"needs 100 pads.* has 98; use"):
        nt.compile(layer_network(np.eye(100)), machine)


def test_a_network_without_neurons_is_refused():
    with pytest.raises(nt.NeurotileError, match="no neurons; add some"):
        nt.compile(nt.Network())


def test_a_network_past_the_largest_machine_is_refused_at_once():
    net = nt.Network()
    for name in "ab":
        net.population(name, 600_000)
    with pytest.raises(CompileError, match=r"1,200,000 neurons.*1,048,576"):
        nt.compile(net)


def test_the_router_gives_up_and_names_the_congested_place():
    machine = nt.Machine(2, 2, switch=SwitchChip(tracks=12))
    with pytest.raises(RoutingError, match=r"after \d+ rounds.*tracks can give; use") as caught:
        nt.compile(workloads.dense63(), machine)
    error = pickle.loads(pickle.dumps(caught.value))
    assert error.machine == machine
    assert error.congestion.shape == (3, 6)
    row, column = np.unravel_index(error.congestion.argmax(), (3, 6))
    assert f"at row {row}, column {column}, which needs {error.congestion.max()} more" in str(error)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"network": "net.toml"}, "expected a Network, not a str"),
        ({"machine": (2, 2)}, "machine must be a Machine"),
        ({"seed": -1}, "seed must be a whole number"),
        ({"combine": 0}, "combine must be a whole number from 1 to 4"),
        ({"combine": True}, "combine must be"),
        ({"relays": "pair"}, "did you mean 'pairs'"),
        ({"calibration": "chip.npz"}, "calibration must be a Calibration"),
    ],
)
def test_bad_arguments(arguments, words):
    with pytest.raises(ParameterError, match=words):
        nt.compile(**{"network": layer_network([[1]]), **arguments})
