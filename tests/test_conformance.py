"""Every back end, with every effect and curve, agrees with SciPy or says what it leaves out."""

import warnings
from functools import cache, partial
from itertools import product

import numpy as np
import pytest

import neurotile as nt
from neurotile.explore import run_ngspice
from neurotile.host import connect
from neurotile.host.connection import BACKENDS
from neurotile.machine import Curve, NeuronChip, SwitchChip, SynapseChip
from neurotile.sim import device as effects
from neurotile.sim.device.effects import EFFECTS
from neurotile.sim.engine import ENGINES
from neurotile.sim.support import CURVES
from support.curves import COMPRESSING, SIGMOID, SYNAPSES
from support.equations import RAMP, integrate

pytestmark = pytest.mark.filterwarnings("ignore::neurotile.errors.ClippingWarning")

DURATION, SAMPLE, SEED = 4e-3, 2.5e-4, 1
VOLTS = [3.0, 1.0]
WIRES = effects.Wiring(on_resistance=1e6, capacitance=2e-11, coupling=2e-12, off_resistance=2e9)
TRANSISTORS = effects.Transistors(
    neuron_curve=[[0, 0.02], [3, 2.7], [4.5, 4]],
    synapse_curve=[[0, 0], [2, 2.1], [5, 4.5]],
    tau=2,
    floor_spread=0.2,
    line_offset=0.05,
    line_spread=0.3,
    line_knee=0.1,
    excite=[[0.1, 1.1, 0.2, 1, 0.3, 0.2]],
    inhibit=[[0.1, 0.9, 0.2, 0.1, 0.3, 2]],
)

# The effects and the curves of each case. Each is strong enough to show far above every bound.
CASES = {
    "mismatch": ([effects.Mismatch.level(0.1)], None, None),
    "corner": ([effects.Corner(gain=1.1, tau=0.8, offset=0.1)], None, None),
    "temperature": ([effects.Temperature(rise=40, gain_drift=-3e-3, tau_drift=5e-3)], None, None),
    "compression": ([effects.Compression(start=0.8, headroom=2)], None, None),
    "bandwidth": ([effects.Bandwidth(cutoff=1.5e3)], None, None),
    "slew rate": ([effects.Bandwidth(slew_rate=3e3)], None, None),
    "wiring": ([WIRES], None, None),
    "noise": ([effects.Noise(white=2e-3, bandwidth=500)], None, None),
    "converters": ([effects.Converters(adc_inl=100, dac_inl=50)], None, None),
    "faults": ([effects.Faults(dead_neurons=0.2, stuck_bits=0.002)], None, None),
    "transistors": ([TRANSISTORS, effects.Mismatch.level(0.1)], None, None),
    "neuron curve": ([effects.Mismatch(ceiling=0.2)], SIGMOID, None),
    "synapse curve": ([], None, SYNAPSES["offset"]),
    "both curves": ([], SIGMOID, COMPRESSING),
}
EVERY_EFFECT = nt.Device(
    *(effect for flaws, _, _ in reversed(CASES.values()) for effect in flaws),
    effects.Bandwidth(cutoff=1.5e3, slew_rate=3e3),
).effects
CASES["everything"] = EVERY_EFFECT, SIGMOID, SYNAPSES["offset"]


def network():
    net = nt.Network()
    x = net.input("x", 2)
    h = net.population("h", 4, threshold=[0.5, -0.5, 1, 0.25], floor=0.25)
    y = net.population("y", 2, threshold=-0.5, floor=0.25)
    net.connect(x, h, [[0.75, 0.25], [-0.5, 1.5], [0.5, 1], [0.25, 0.5]])
    net.connect(h, y, [[0.5, 0.25, 0.5, 0], [0.25, -0.25, 0, 1]], tau=5e-3)
    net.connect(y, h, [[-0.5, 0], [0.5, 0.25], [0, -0.25], [0, 0.5]], tau=5e-3)
    return net


def small_machine(neuron, synapse):
    """Few registers keep the RTL quick."""
    return nt.Machine(
        1,
        1,
        neuron=NeuronChip(neurons=6, curve=neuron and Curve(*neuron)),
        synapse=SynapseChip(lines=8, curve=synapse and Curve(*synapse)),
        switch=SwitchChip(tracks=8, filters=4),
    )


@pytest.fixture(scope="module")
def chips(tmp_path_factory):
    """The configuration of a case, by way of its file, and its device."""

    @cache
    def of(case):
        flaws, neuron, synapse = CASES.get(case, ([], None, None))
        path = tmp_path_factory.mktemp("conformance") / "net.ntc"
        nt.compile(network(), small_machine(neuron, synapse)).save(path)
        return nt.Configuration.load(path), nt.Device(*flaws)

    return of


def simulated(config, device, run=nt.simulate, duration=DURATION, sample=SAMPLE, **options):
    return run(config, {"x": VOLTS}, duration, sample, device=device, seed=SEED, **options)


def driven(backend, config, device, **options):
    with connect(config, backend, device=device, seed=SEED, **options) as driver:
        driver.stimulate({"x": VOLTS})
        return driver.record(DURATION, SAMPLE)


RUNS = {  # with the bound that the manual states, in volts
    "auto": (simulated, 4e-3),
    "fixed steps": (partial(simulated, step=10e-6), 4e-3),
    "behavioural": (partial(driven, "behavioural"), 8e-3),
    "rtl": (partial(driven, "rtl"), 8e-3),
    "emulator": (partial(driven, "emulator", board="ulx3s"), 20e-3),
    "ngspice": (partial(simulated, run=run_ngspice), 40e-3),
}
LEFT_OUT = {
    "emulator": {"compression", "slew rate", "wiring", "noise", "transistors", "everything"},
    "ngspice": {"noise", "converters", "everything"},
}
reference = cache(partial(simulated, solver="reference"))


def gap(one, other):
    return max(np.abs(one[name] - other[name]).max() for name in other)


def test_the_suite_has_every_feature_and_every_back_end():
    assert {*EFFECTS, *CURVES} <= set(CASES)
    # A serial port leads to the RTL or to the emulator, as tests/host/test_serial.py shows.
    assert {*ENGINES, *BACKENDS} - {"reference", "serial"} <= set(RUNS)


@pytest.mark.parametrize("case", CASES)
def test_each_case_differs_from_ideal_chips_by_more_than_any_bound(chips, case):
    assert gap(reference(*chips(case)), reference(*chips("ideal"))) > 0.08


@pytest.mark.parametrize("case", ["synapse curve", "both curves"])
def test_the_reference_solves_the_networks_own_equations(chips, case):
    _, neuron, synapse = CASES[case]
    trace, inputs = reference(*chips(case)), {"x": ([0, 1], np.array([VOLTS] * 2))}
    exact = integrate(network(), inputs, trace.t, neuron=neuron or RAMP, synapse=synapse)
    assert gap(trace, exact) < 1e-5


def test_each_effect_shows_among_all_the_others(chips):
    config, device = chips("everything")
    for effect in EVERY_EFFECT:
        others = device.without(type(effect))
        assert gap(simulated(config, device), simulated(config, others)) > 0.02


# The RTL is slow to start, so it meets all the effects in one run.
@pytest.mark.parametrize(
    ("case", "backend"),
    [*product(CASES, sorted(set(RUNS) - {"rtl"})), ("both curves", "rtl"), ("everything", "rtl")],
)
def test_a_back_end_agrees_or_says_what_it_leaves_out(chips, case, backend):
    run, bound = RUNS[backend]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        trace = run(*chips(case))
    said = " ".join(str(each.message) for each in caught if "leaves out" in str(each.message))
    if case in LEFT_OUT.get(backend, ()):
        assert case.replace("everything", "noise") in said
    else:
        assert not said
        assert gap(trace, reference(*chips(case))) < bound


@pytest.mark.parametrize("case", sorted(set(CASES) - {"noise", "converters", "everything"}))
def test_settle_finds_where_the_reference_comes_to_rest(chips, case):
    config, device = chips(case)
    trace = simulated(config, device, duration=0.15, sample=0.15, solver="reference")
    rest = nt.settle(config, {"x": VOLTS}, device=device, seed=SEED)
    assert gap(rest, {name: trace[name][-1] for name in trace}) < 4e-3
