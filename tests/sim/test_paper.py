"""The paper's measured curves, through compile and simulate."""

import numpy as np
import pytest

import neurotile as nt
from neurotile.machine import GainCode, SynapseChip
from support.simple import SOLVERS, layer, two_lags

pytestmark = pytest.mark.filterwarnings("ignore:neurons clipped")

SUM = [
    sum(gain for bit, gain in enumerate([1 / 32, 7 / 32, 3 / 4, 2, 7]) if code >> bit & 1)
    for code in range(32)
]
EXPONENT = [m * scale for scale in [1 / 32, 1 / 8, 1 / 2, 10 / 7] for m in range(8)]


@pytest.mark.parametrize("options", SOLVERS.values(), ids=SOLVERS)
def test_the_neuron_curve(options):
    volts = np.arange(0.05, 5.5, 0.1)
    steps = np.repeat(np.arange(len(volts) + 1), 2)[1:-1] * 1e-3 + 5e-4
    config = layer(1, threshold=1.5, floor=1.0)
    trace = nt.simulate(config, {"x": (steps, np.repeat(volts, 2))}, len(volts) * 1e-3, **options)
    expected = np.where(volts > 1.5, np.minimum(volts - 0.5, 4), 0)
    assert trace["h"][1:, 0] == pytest.approx(expected, abs=1e-5)


def test_synapses_are_linear_from_0_to_4_volts_in_both_signs():
    gains = np.array([1 / 32, 1 / 4, 1, -1 / 8, -1 / 2])
    bias = np.where(gains < 0, 3.0, 0.0)
    trace = nt.simulate(layer(gains[:, None], threshold=-bias), {"x": ([0, 1], [0, 4])}, 1, 0.05)
    expected = bias + np.outer(4 * (trace.t - 10e-6), gains)
    assert trace["h"][1:] == pytest.approx(expected[1:], abs=1e-5)


@pytest.mark.parametrize(("code", "gains"), [("sum", SUM), ("exponent", EXPONENT)])
def test_code_to_gain_curves(code, gains):
    machine = nt.Machine(2, 1, synapse=SynapseChip(gains=getattr(GainCode, code)()))
    config = layer(np.array(gains)[:, None], machine=machine)
    assert nt.simulate(config, {"x": 0.4}, 1e-3)["h"][-1] / 0.4 == pytest.approx(gains, rel=1e-6)

    # Now write each code itself, so that the curve does not rest on the compiler's choice.
    config = layer(np.ones((32, 1)), machine=machine)
    settings = config.settings()
    for word, neuron in enumerate(config.symbols.populations["h"]):
        column = settings.weights[neuron // 16, :, neuron % 16]
        column[column != 0] = word
    trace = nt.simulate(config.with_settings(settings), {"x": 0.4}, 1e-3)
    assert trace["h"][-1] / 0.4 == pytest.approx(gains, rel=1e-6)


@pytest.mark.parametrize("options", SOLVERS.values(), ids=SOLVERS)
def test_on_and_off_responses(options):
    net = nt.Network()
    x, cells = net.input("x", 1), net.population("cells", 2)
    net.connect(x, cells, [[1], [-1]])
    net.connect(x, cells, [[-1], [1]], tau=5e-3)
    flash = [0.0105, 0.0105, 0.0705, 0.0705], [0, 2, 2, 0]
    trace = nt.simulate(nt.compile(net), {"x": flash}, 0.1, **options)
    for column, edge in enumerate([0.0105, 0.0705]):
        since = np.maximum(trace.t - edge, 0)
        expected = 2 * (1 - two_lags(since, 5e-3)) * (since > 0)
        assert trace["cells"][:, column] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("options", [{}, {"step": 10e-6}])
@pytest.mark.parametrize("tau", [5e-3, 0.5])
def test_filters_reach_their_input_without_stalling(tau, options):
    trace = nt.simulate(layer(1, tau=tau), {"x": 3.9}, 12 * tau, tau / 4, **options)
    assert trace["h"][:, 0] == pytest.approx(3.9 * two_lags(trace.t, tau), abs=1e-4)
