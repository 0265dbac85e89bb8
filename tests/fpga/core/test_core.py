import re
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import neurotile as nt
from neurotile.errors import ClippingWarning, ParameterError
from neurotile.fpga import Core, Emulator
from neurotile.hw import convert, run_cocotb
from neurotile.learn import compile_trainable, rewrite
from support import curves
from support.clocked import hand_over, run_clocked
from support.hardware import two_layers

STREAMS, HOST = (Path(__file__).with_name(f"{name}_bench.py") for name in ("streams", "host"))
SIGNED = curves.machine(curves.NEURONS["signed"])


def tangle(neurons, inputs, machine=None):
    """Neurons that hear the inputs directly, and each other through filters."""
    rng, net = np.random.default_rng(0), nt.Network()
    cells = net.population("cells", neurons, threshold=rng.uniform(-1, 0.2, neurons))
    weights = rng.choice([-0.5, -0.25, 0.25, 0.5], (neurons, neurons))
    net.connect(cells, cells, weights * (np.arange(neurons) % 4 == 0), tau=5e-3)
    if inputs:
        heard = rng.choice([-0.125, 0.125, 0.25], (neurons, inputs))
        net.connect(net.input("x", inputs), cells, heard)
    return nt.compile(net, machine)


@pytest.mark.parametrize(
    ("network", "shape", "options"),
    [
        pytest.param((3, 20), {"lanes": 8}, {"soft_multipliers": True}, marks=pytest.mark.long),
        ((20, 1), {"engines": 2}, {"buffer": 4}),
        ((5, 2, SIGNED), {"curves": True}, {"order": ["x[1]", "x[0]"]}),
        ((1, 0), {"depth": 2}, {}),
    ],
    ids=["more inputs than outputs", "two engines", "signed curves", "no input"],
)
def test_with_no_cycle_to_spare_it_equals_its_model(network, shape, options, tmp_path):
    emulator = Emulator(**shape, rate=30_000)
    clock = (emulator.cycles + max(network[:2])) * emulator.rate
    make = partial(Core, tangle(*network), clock=clock, step=emulator, **options)
    run_clocked(STREAMS, make, clock, tmp_path, only="the_model")


def test_a_second_of_streaming_loses_nothing_and_losses_are_counted(tmp_path):
    make = partial(Core, tangle(2, 2), clock=7_500_000, step=20e-6)
    ran = run_clocked(STREAMS, make, 7_500_000, tmp_path, only=r"\.a_", simulator="verilator")
    assert len(ran) == 3


@pytest.mark.parametrize(
    ("bus", "only"),
    [("wishbone", None), pytest.param("axi4-lite", "watches", marks=pytest.mark.long)],
)
def test_a_host_reaches_it_on_a_bus(bus, only, tmp_path):
    def network(gain):
        net, weights = nt.Network(), np.zeros((18, 2))
        weights[[0, 17]] = [[0.5 * gain, 0.25], [0.25, -0.125 * gain]]
        net.connect(net.input("x", 2), net.population("y", 18), weights)
        return net

    config, emulator = compile_trainable(network(1)), Emulator(engines=2, rate=10_000)
    options = {"clock": 1_800_000, "rate": 500, "step": emulator, "buffer": 4}
    make = partial(Core, config, bus=bus, mapped=True, **options)
    (source := tmp_path / "core.v").write_text(convert(make(), "core"))
    variables = hand_over((make, rewrite(config, network(2))), tmp_path)
    run_cocotb(HOST, source, "core", only=only, variables=variables)


def test_synthesis_is_told_of_gains_that_are_all_zero():
    """A tool may make anything of an empty memory."""
    verilog = convert(Core(tangle(1, 1), clock=30_000_000, step=Emulator(lanes=4)), "core")
    seen = re.sub(r"`ifndef SYNTHESIS.*?`endif", "", verilog, flags=re.DOTALL)
    assert all(f"gain_{lane}s[255] = 16'h0000;" in seen for lane in range(4))
    assert "filters[0]" not in seen


def test_the_model_follows_the_simulator_a_frame_later():
    config = two_layers()
    core, volts = Core(config, clock=30_000_000, record="g"), [1.5, 3.0]
    assert (core.inputs, core.outputs) == (["x[0]", "x[1]"], ["g[0]", "g[1]"])
    scans = core.decode(core.predict(core.encode([volts] * 100)))
    assert scans == pytest.approx(nt.simulate(config, {"x": volts}, 0.01, 1e-4)["g"][1:], abs=8e-3)


def test_the_emulator_is_the_least_that_keeps_time():
    def shape(config, **options):
        it = Core(config, **options).emulator
        return it.engines, it.depth, it.lanes

    assert shape(tangle(3, 2), clock=30_000_000, step=1e-4) == (1, 1, 1)
    assert shape(tangle(3, 2), clock=30_000_000) == (1, 1, 4)
    assert shape(tangle(3, 40), clock=30_000_000, step=1e-4) == (1, 2, 1)  # for its inputs
    assert shape(tangle(40, 1), clock=18_000_000, record=[]) == (3, 1, 8)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"clock": 1_000_000}, "takes at least 1.. cycles, but 10 µs is 10 at 1 MHz"),
        ({"step": Emulator(depth=4, lanes=1)}, "takes 4,119 cycles with its frames, but has 300"),
        ({"step": 7e-6}, "a step must divide a second"),
        ({"rate": 8000}, "a frame lasts 12.5 steps of 10 µs"),
        ({"rate": 1e6}, "a frame lasts 0.1 steps"),
        ({"record": ["gg"]}, "no population 'gg'; did you mean 'g'"),
        ({"record": "g[2]"}, "as 'g' has 2 elements"),
        ({"record": {"g": [1]}}, 'write one element as "x.3."'),
        ({"order": "x[1]"}, "leaves out x.0.; name every input"),
        ({"order": ["x", "x[1]"]}, "x.1. is driven twice"),
        ({"bus": "uart"}, "bus cannot be 'uart'"),
        ({"mapped": True}, "name the bus too"),
        ({"buffer": 3}, "a power of two"),
    ],
)
def test_mistakes_are_refused(options, words):
    with pytest.raises(ParameterError, match=words):
        Core(two_layers(), **{"clock": 30_000_000} | options)


def test_the_model_and_the_changes_refuse_what_is_not_the_cores():
    core = Core(two_layers(), clock=30_000_000)
    for frames, words in [([1, 2], "shape"), ([[0.5, 1]], "`encode`"), ([[-1, 0]], "from 0 to")]:
        with pytest.raises(ParameterError, match=words):
            core.predict(np.array(frames))
    with pytest.raises(ParameterError, match="another machine, other names"):
        core.changes(tangle(3, 2))
    with pytest.raises(ParameterError, match="rows of one length"):
        core.predict([[1, 2], [3]])


def test_a_voltage_that_has_no_code_is_not_encoded_in_silence():
    core = Core(two_layers(), clock=30_000_000)
    assert core.encode([0, 1, 4.096]).tolist() == [0, 8000, 32767]
    for volts, code in ((-1, 0), (5, 32767)):
        with pytest.warns(ClippingWarning, match=f"{volts} V is beyond the core's range"):
            assert core.encode(volts) == code
    with pytest.raises(ParameterError, match="volts holds nan"):
        core.encode([1, np.nan])
