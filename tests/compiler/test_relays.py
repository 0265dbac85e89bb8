"""Neurons with more inputs than lines compute the same sums as the plain equations."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import neurotile as nt
from neurotile.errors import CompileError
from neurotile.machine import GainCode, NeuronChip, SynapseChip
from support.flood import circuit, settle_feed_forward
from support.simple import layer_network

CODE = GainCode.exponent()
CHIPS = [
    {},
    {"neuron": NeuronChip(slope=2, ceiling=3), "reference": 2.0},
    {"neuron": NeuronChip(slope=0.5)},
    {"synapse": SynapseChip(gains=GainCode.sum())},
]


def exact(rng, shape, size, code=CODE):
    return code.decode(code.encode(rng.uniform(-size, size, shape)))


def cancelling(rng, weights, ceiling, count=12):
    """Inputs in range, half of them near the rails, whose huge partial sums nearly cancel."""
    rows = rng.random((count, len(weights)))
    rows[::2] = 0.99
    rising, falling = rows @ np.maximum(weights, 0), rows @ np.maximum(-weights, 0)
    both = np.minimum(rising, falling)
    return (
        ceiling * rows * np.where(weights > 0, (both / rising)[:, None], (both / falling)[:, None])
    )


@given(
    st.integers(0, 999),
    st.integers(90, 200),
    st.sampled_from([0.1, 0.4, 1]),
    st.sampled_from(CHIPS),
)
def test_safe_relays_are_exact_up_to_the_rails(seed, inputs, size, chips):
    rng, machine = np.random.default_rng(seed), nt.Machine(4, 4, **chips)
    weights = exact(rng, inputs, size, machine.synapse.gains)
    config = nt.compile(
        layer_network([weights], threshold=-1 * machine.reference), machine, relays="safe"
    )
    assert config.report.rounding["weights"].worst < 1e-12
    assert config.report.relay_peak <= machine.neuron.ceiling + 1e-9
    x = cancelling(rng, weights, machine.neuron.ceiling)
    x[-1] *= 0.995 + 0.005 * (weights < 0)
    expected = np.clip(
        machine.neuron.slope * (x @ weights + machine.reference), 0, machine.neuron.ceiling
    )
    assert settle_feed_forward(config, {"x": x})(("h", 0)) == pytest.approx(expected)


# At power-up the direct lines arrive 10 µs before the relays, which can clip `h` for a moment.
@pytest.mark.filterwarnings("ignore:neurons clipped")
@pytest.mark.parametrize("tau", [None, 5e-3])
@pytest.mark.parametrize(("inputs", "size"), [(100, 1.0), (200, 0.5)])
def test_a_simulated_trace_follows_the_plain_equations(inputs, size, tau):
    rng = np.random.default_rng(inputs)
    weights = exact(rng, inputs, size)
    config = nt.compile(layer_network([weights], tau=tau, threshold=-2.0))
    assert "no relay can clip" in str(config.report)
    assert list(config.symbols.populations) == ["h"]
    for x in cancelling(rng, weights, 4.0, count=2):
        x[weights < 0] *= 1 - 1.5 / (np.maximum(-weights, 0) @ x)
        trace = nt.simulate(config, {"x": x}, duration=0.03, sample=0.01)
        rise = 1 - np.exp(-trace.t[1:] / tau) if tau else 1
        assert trace["h"][1:, 0] == pytest.approx(2 + 1.5 * rise, abs=4e-3)
        assert set(trace.clipped) <= {"h"}


def test_a_change_common_to_all_inputs_does_not_lag():
    weights = np.repeat([0.25, -0.25], [77, 73])
    config = nt.compile(layer_network([weights], tau=5e-3))
    trace = nt.simulate(config, {"x": np.full(150, 3.0)}, duration=0.01)
    # Two lags in a row, of 5 ms and the neuron's own 10 µs.
    rise = 1 - (5e-3 * np.exp(-trace.t / 5e-3) - 1e-5 * np.exp(-trace.t / 1e-5)) / (5e-3 - 1e-5)
    assert trace["h"][:, 0] == pytest.approx(3 * rise, abs=4e-3)


def test_pairs_are_fewer_and_their_clipping_is_foreseen_and_reported():
    rng = np.random.default_rng(0)
    weights = exact(rng, 200, 1.0)
    net = layer_network([weights], threshold=-2.0)
    safe, pairs = (nt.compile(net, relays=policy) for policy in ("safe", "pairs"))
    assert pairs.report.resources["relays"].used == 6 < safe.report.resources["relays"].used
    assert pairs.report.unsafe_relays == 6
    assert "6 relays could clip" in str(pairs.report)
    assert pairs.report.rounding["weights"].worst < 1e-12
    x = 0.3 * rng.random((20, 200))
    expected = np.clip(x @ weights + 2, 0, 4)
    assert settle_feed_forward(pairs, {"x": x})(("h", 0)) == pytest.approx(expected)
    with pytest.warns(nt.NeurotileWarning, match="clipped"):
        trace = nt.simulate(pairs, {"x": 4.0 * (weights > 0)}, duration=2e-3)
    assert set(trace.clipped) - {"h"}


def test_pairs_stand_in_when_safe_relays_do_not_fit():
    net = layer_network(exact(np.random.default_rng(1), (16, 100), 1.0))
    with pytest.raises(CompileError, match="of them relays"):
        nt.compile(net, nt.Machine(3, 2), relays="safe")
    assert nt.compile(net, nt.Machine(3, 2)).report.unsafe_relays


def test_safe_relays_are_refused_when_they_cannot_be_heard():
    with pytest.raises(CompileError, match=r"could clip.*scale the weights down"):
        nt.compile(layer_network(np.full((1, 100), 10.0)), relays="safe")


@pytest.mark.parametrize("relays", ["auto", "pairs"])
def test_dense_layers_share_tiles_and_compute_their_sums(relays):
    rng = np.random.default_rng(2)
    first, second = exact(rng, (80, 150), 0.1), exact(rng, (5, 80), 0.2)
    net = layer_network(first, threshold=-0.5)
    net.connect("h", net.population("out", 5, threshold=-1), second)
    config = nt.compile(net, relays=relays)
    resources = config.report.resources
    assert resources["tiles"].used < 1.6 * resources["neurons"].used / 16
    x = 2 * rng.random((8, 150))
    output = settle_feed_forward(config, {"x": x})
    expected = np.clip(np.clip(x @ first.T + 0.5, 0, 4) @ second.T + 1, 0, 4)
    assert np.transpose([output(("out", i)) for i in range(5)]) == pytest.approx(expected)


def test_relays_of_relays_on_a_machine_with_few_lines():
    machine = nt.Machine(6, 6, neuron=NeuronChip(neurons=2), synapse=SynapseChip(lines=4))
    rng = np.random.default_rng(3)
    weights = exact(rng, 60, 0.9)
    config = nt.compile(layer_network([weights], threshold=-2), machine, relays="pairs")
    assert any(isinstance(to, int) and isinstance(source, int) for to, source, _ in circuit(config))
    assert config.report.rounding["weights"].worst < 1e-12
    x = 0.5 * rng.random((10, 60))
    expected = np.clip(x @ weights + 2, 0, 4)
    assert settle_feed_forward(config, {"x": x})(("h", 0)) == pytest.approx(expected)


def test_a_slope_without_an_exact_inverse_shows_in_the_report():
    machine = nt.Machine(3, 3, neuron=NeuronChip(slope=1.37))
    config = nt.compile(layer_network(np.full((1, 100), 1 / 8)), machine)
    output = settle_feed_forward(config, {"x": np.eye(100)})(("h", 0))
    worst = np.abs(output / 1.37 - 1 / 8).max()
    assert 0 < worst < 0.003 / 8
    assert config.report.rounding["weights"].worst == pytest.approx(worst)
