"""Each effect, alone, against its closed form or its statistics."""

import tracemalloc

import numpy as np
import pytest
from scipy import signal, stats

import neurotile as nt
from neurotile.machine import GainCode, Settings, Symbols, SynapseChip
from neurotile.machine.fabric import fabric_of
from neurotile.machine.netlist import trace_nets
from neurotile.sim import device as effects
from neurotile.sim.device import (
    Bandwidth,
    Compression,
    Converters,
    Corner,
    Faults,
    Mismatch,
    Noise,
    Temperature,
    Transistors,
    Wiring,
)
from neurotile.sim.device.parasitics import parasitics
from neurotile.sim.device.silicon import Silicon
from support.simple import SOLVERS, layer, two_lags

pytestmark = pytest.mark.filterwarnings("ignore:neurons clipped")
EVERY_SOLVER = pytest.mark.parametrize("options", SOLVERS.values(), ids=SOLVERS)


def run(config, x, effect, duration=1e-3, sample=1e-3, **options):
    return nt.simulate(config, {"x": x}, duration, sample, device=nt.Device(effect), **options)


def crowd(gain=1.0, **options):
    return layer(np.full((800, 1), gain), **options)


def assert_spread(values, mean, spread):
    """Within four standard errors."""
    assert values.mean() == pytest.approx(mean, abs=4 * spread / np.sqrt(values.size))
    assert values.std() == pytest.approx(spread, rel=4 / np.sqrt(2 * values.size))


@pytest.mark.parametrize(
    ("effect", "x", "population", "mean", "spread"),
    [
        (Mismatch(gain=0.1), 1, {}, 1, np.sqrt(1.01**2 - 1)),  # one mirror, then one range
        (Mismatch(slope=0.1), 2, {"threshold": 1}, 1, 0.1),
        (Mismatch(offset=0.05), 1, {}, 1, 0.05),
        (Mismatch(floor=0.05), 1, {"floor": 1}, 2, 0.05),
        (Mismatch(ceiling=0.05), 6, {}, 4, 0.05),
        (Temperature(rise=-20, offset_drift=1e-3), 1, {}, 1, 0.02),
    ],
)
def test_random_parts(effect, x, population, mean, spread):
    assert_spread(run(crowd(**population), x, effect)["h"][-1], mean, spread)


def test_mirrors_err_one_by_one_so_codes_can_turn_non_monotonic():
    machine = nt.Machine(1, 1, synapse=SynapseChip(gains=GainCode((1, 2, 4, 8, 16))))
    silicon, every = Silicon(nt.Device(Mismatch(gain=0.1)), machine, 0), np.arange(1024)
    gains = np.array([silicon.synapse_gains(every, np.full(1024, word)) for word in range(64)])
    assert gains[13] == pytest.approx(gains[1] + gains[4] + gains[8])
    assert_spread(gains[15], 15, 0.1 * np.sqrt(85))
    backward = stats.norm.cdf(-1 / (0.1 * np.sqrt(85 + 256)))
    assert (gains[16] < gains[15]).mean() == pytest.approx(backward, abs=0.06)
    assert_spread(gains[32 + 16], -16, 1.6)
    assert abs(np.corrcoef(gains[16], gains[32 + 16])[0, 1]) < 0.12


def test_filter_time_constants():
    trace = run(layer(np.eye(300), tau=0.5), 1, Mismatch(tau=0.1), 0.5, 0.5)
    assert_spread(-0.5 / np.log(1 - trace["h"][-1]), 0.5, 0.05)


@EVERY_SOLVER
@pytest.mark.parametrize(
    ("effect", "gain", "tau", "offset"),
    [
        (Corner(gain=1.2, tau=0.7, offset=0.1), 1.2, 0.7, 0.1),
        (Temperature(rise=50, gain_drift=-2e-3, tau_drift=4e-3), np.exp(-0.1), np.exp(0.2), 0),
    ],
)
def test_shifts_of_a_whole_chip(effect, gain, tau, offset, options):
    trace = run(layer(1, tau=5e-3), 2, effect, 0.01, **options)
    expected = 2 * gain * two_lags(trace.t[1:], 5e-3 * tau, 1e-5 * tau) + offset
    assert trace["h"][1:, 0] == pytest.approx(expected, abs=1e-4)


def test_a_corner_differs_between_chip_sets_but_not_within_one():
    device = nt.Device(Corner(gain_spread=0.1))
    traces = nt.simulate_batch(layer([[1], [1]]), {"x": 1}, 1e-3, seeds=range(150), device=device)
    ends = np.array([trace["h"][-1] for trace in traces])
    assert np.array_equal(ends[:, 0], ends[:, 1])
    assert_spread(ends[:, 0], 1, 0.1)


@EVERY_SOLVER
def test_compression_acts_at_the_synapse_and_not_before_a_filter(options):
    trace = run(layer(1, tau=5e-3), 5, Compression(start=2, headroom=1), 0.02, **options)
    line = 5 * (1 - np.exp(-(trace.t[1:] - 1e-5) / 5e-3))
    over = np.maximum(line - 2, 0)
    assert trace["h"][1:, 0] == pytest.approx(line - over + over / (1 + over), abs=1e-4)


@EVERY_SOLVER
def test_bandwidth_and_slew_rate(options):
    trace = run(layer(1), 2, Bandwidth(cutoff=1e3), 1e-3, 1e-4, **options)
    tau = 1e-5 + 1 / (2e3 * np.pi)
    assert trace["h"][:, 0] == pytest.approx(2 * (1 - np.exp(-trace.t / tau)), abs=1e-4)
    trace = run(layer(1), 2, Bandwidth(slew_rate=3e3), 1e-3, 1e-4, **options)
    assert trace["h"][:, 0] == pytest.approx(np.minimum(3e3 * trace.t, 2), abs=1e-3)


def test_slow_neurons_follow_a_wave_as_the_reference_does():
    wave = np.linspace(0, 0.02, 201), 2 + 2 * np.sin(np.linspace(0, 6, 201))
    usual, exact = (
        run(layer(1), wave, Bandwidth(cutoff=50), 0.02, 5e-3, solver=solver)["h"]
        for solver in ("auto", "reference")
    )
    assert usual == pytest.approx(exact, abs=4e-3)


def column_of(tiles):
    """Channel 0 runs down track 0 of a column of tiles, and channel 1 beside it on track 1.

    The first neuron of each tile hears channel 0.
    """
    machine = nt.Machine(tiles, 1)
    settings, fabric = Settings.blank(machine), fabric_of(machine)
    settings.north[:tiles, 0, :2] = settings.south[:tiles, 0, :2] = True
    settings.weights[:, 0, 0] = machine.synapse.gains.encode(1)
    pads = {fabric.north_pads[0, track] - fabric.first_pad: track for track in (0, 1)}
    symbols = Symbols({"x": 2}, {"h": list(range(0, 16 * tiles, 16))}, pads)
    return nt.Configuration(machine, settings.to_bits(), symbols)


@pytest.fixture(scope="module")
def column():
    return column_of(3)


def ladder(loads):
    """For unit resistors in series, the voltage lost at the lines to a current at each wire."""
    return np.cumsum(np.cumsum(loads[::-1])[::-1])[1::2]


@EVERY_SOLVER
@pytest.mark.parametrize("capacitance", [1e-11, 2e-9], ids=["folded", "with states"])
def test_a_ramp_is_late_by_the_elmore_delay_of_its_route(column, capacitance, options):
    ramp = [0, 4e-3], [[0, 0], [4, 0]]
    trace = run(column, ramp, Wiring(capacitance=capacitance), 3e-3, **options)
    late = 3e-3 - trace["h"][-1] / 1e3 - 1e-5
    assert late == pytest.approx(3e3 * capacitance * ladder(np.ones(6)), rel=5e-3)


def test_long_routes_have_their_elmore_delays_in_little_memory():
    """Listing the path to each of their 4,000 wires would take over 100 MB."""
    config = column_of(1000)
    settings = config.settings()
    netlist = trace_nets(settings, config.symbols)
    ends = fabric_of(config.machine).lines.reshape(1000, -1)[:, 0]
    tracemalloc.start()
    try:
        found = parasitics(Wiring(capacitance=1e-12), settings, netlist, ends)
        assert tracemalloc.get_traced_memory()[1] < 30e6
    finally:
        tracemalloc.stop()
    assert found.delay == pytest.approx(3e3 * 1e-12 * ladder(np.ones(2000)), rel=1e-9)


@EVERY_SOLVER
def test_leakage_divides_the_voltage_along_the_route(column, options):
    conductance = np.tile([34, 2], 3) / 1e8  # the open and closed switches on each wire
    chain = np.diag([2, 2, 2, 2, 2, 1] + 3e3 * conductance) - np.eye(6, k=1) - np.eye(6, k=-1)
    expected = np.linalg.solve(chain, 4 * np.eye(6)[0])[1::2]
    trace = run(column, [4, 0], Wiring(off_resistance=1e8), **options)
    assert 4 - trace["h"][-1] == pytest.approx(4 - expected, rel=0.01)


@EVERY_SOLVER
def test_a_ramp_on_the_next_track_is_heard_by_its_slope(column, options):
    ramp = [0, 4e-3], [[1, 0], [1, 4]]
    trace = run(column, ramp, Wiring(coupling=1e-9), 3e-3, **options)
    assert trace["h"][-1] - 1 == pytest.approx(1e3 * 3e3 * 1e-9 * ladder(np.ones(6)), rel=5e-3)


def spectrum(noise):
    trace = run(layer(np.ones((16, 1))), 1, noise, 8, 2.5e-4)
    hertz, power = signal.welch(trace["h"][4:], 4000, nperseg=4000, axis=0)
    return hertz, power.mean(axis=1)


def test_white_noise_has_its_density_up_to_its_bandwidth():
    hertz, power = spectrum(Noise(white=1e-4, bandwidth=500))
    for band in (slice(2, 50), slice(300, 400)):
        shape = np.sinc(hertz[band] / 1000) ** 4  # of straight lines between the knots
        assert np.mean(power[band] / shape) == pytest.approx(1e-8, rel=0.06)


def test_flicker_noise_falls_as_one_over_f():
    hertz, power = spectrum(Noise(flicker=1e-3, bandwidth=2000))
    for band in (slice(2, 8), slice(20, 80), slice(100, 200)):
        assert np.mean(power[band] * hertz[band]) == pytest.approx(1e-6, rel=0.2)


@pytest.mark.parametrize("options", [{"step": 1e-5}, {"step": 1e-6}, {"solver": "reference"}])
def test_noise_does_not_depend_on_the_solver_or_its_step(options):
    noise = Noise(white=1e-3, flicker=1e-2)
    usual, other = (run(layer(1), 2, noise, 0.02, 3e-4, **each)["h"] for each in ({}, options))
    assert usual[1:].std() > 0.02
    assert other == pytest.approx(usual, abs=2e-4)


def test_converters_round_and_bow():
    assert run(layer(0.25), 1.0027, Converters())["h"][-1] == pytest.approx(0.251)  # 1.003 / 4
    assert run(layer(10), 0.1004, Converters())["h"][-1] == pytest.approx(1.0)
    for x, bow in ((2.048, 8), (1.024, 6)):
        for effect in (Converters(adc_inl=8), Converters(dac_inl=8)):
            assert run(layer(1), x, effect)["h"][-1] == pytest.approx(x + bow * 1e-3)


def test_an_input_beyond_the_dac_is_clipped_and_reported():
    with pytest.warns(nt.NeurotileWarning, match=r"x\[0\] reaches -1 V, but the DAC stops"):
        trace = run(layer(1, threshold=-2), -1, Converters())
    assert trace["h"][-1] == pytest.approx(2)


def test_a_ramp_through_the_dac_clips_where_it_leaves_the_range():
    ramp, device = {"x": ([0, 1], [-4, 8])}, nt.Device(Converters())
    with pytest.warns(nt.NeurotileWarning, match="the DAC stops"):
        trace = nt.simulate(layer(0.5), ramp, 1, 0.05, device=device)
    expected = 0.5 * np.clip(12 * trace.t - 4, 0, 4.096)
    assert trace["h"][:, 0] == pytest.approx(expected, abs=2e-3)


def test_the_multiplexer_keeps_part_of_the_neuron_before(column):
    config = nt.Configuration(
        column.machine, column.bits, Symbols({"x": 2}, {"h": [16, 17]}, column.symbols.pads)
    )
    trace = run(config, [2, 0], Converters(settling=1e-6, dwell=2e-6))
    assert trace["h"][-1] == pytest.approx([2 - 2 * np.exp(-2), 2 * np.exp(-2)], abs=5e-4)


def test_dead_neurons_are_silent():
    ends = run(crowd(), 1, Faults(dead_neurons=0.1))["h"][-1]
    assert set(ends.round(6)) == {0, 1}
    assert stats.binomtest(int((ends == 0).sum()), 800, 0.1).pvalue > 1e-3


def test_switches_and_bits_stick_at_their_rates():
    machine = nt.Machine.prototype()
    faults = Faults(stuck_open=0.01, stuck_closed=0.002, stuck_bits=0.01)
    silicon = Silicon(nt.Device(faults), machine, 0)
    size = len(Settings.blank(machine).to_bits())
    low, high = (
        silicon.with_faults(Settings.from_bits(machine, bytes([b]) * size)) for b in (0, 255)
    )
    for flawed, chance in (
        (low.crosspoints, 0.002),
        (~high.crosspoints, 0.01),
        (~high.east, 0.01),
        (low.weights & 4 > 0, 0.005),
        (high.weights & 32 == 0, 0.005),
    ):
        assert stats.binomtest(int(flawed.sum()), flawed.size, chance).pvalue > 1e-3


def test_a_switch_that_sticks_closed_can_short_the_machine():
    with pytest.raises(nt.NeurotileError, match="short circuit"):
        run(layer(1), 1, Faults(stuck_closed=0.5))


STRONG = [
    *(Mismatch(**{name: 0.1}) for name in ("gain", "slope", "tau", "offset", "floor", "ceiling")),
    Corner(tau_spread=0.2),
    Temperature(rise=50, gain_drift=1e-3),
    Compression(start=1),
    Bandwidth(cutoff=300),
    Bandwidth(slew_rate=1e3),
    Wiring(capacitance=1e-8),
    Wiring(coupling=1e-8),
    Wiring(off_resistance=1e7),
    Noise(white=1e-3),
    Noise(flicker=1e-2),
    Converters(adc_inl=20),
    Converters(dac_inl=20),
    Converters(settling=1e-6),
    Faults(dead_neurons=0.5),
    Faults(stuck_open=0.7),
    Faults(stuck_bits=0.3),
    Transistors(excite=[[1, 1.1, 0, 1, 0, 1]]),
    Transistors(neuron_curve=[[0, 0], [4, 3]], tau=3),
]


def test_that_list_covers_every_kind_of_effect():
    assert {type(effect).__name__ for effect in STRONG} == {*effects.__all__} - {"Device", "Effect"}


@pytest.mark.parametrize("effect", STRONG, ids=lambda effect: effect.name())
def test_every_effect_changes_the_output_alike_in_every_solver(effect):
    net = nt.Network()
    x, h = net.input("x", 2), net.population("h", 3, threshold=-0.5, floor=0.5)
    net.connect(x, h, [[1, 0], [0.5, 0.5], [2, 1]])
    net.connect(x, h, [[0, 1], [0, 0], [1, 0]], tau=5e-3)
    config, ramp = nt.compile(net), ([0, 3e-3], [[0.5, 2], [2, 0.5]])
    ideal = nt.simulate(config, {"x": ramp}, 3e-3)["h"]
    adaptive, *others = (run(config, ramp, effect, 3e-3, **each)["h"] for each in SOLVERS.values())
    assert np.abs(adaptive - ideal).max() > 5e-3
    for other in others:
        assert other == pytest.approx(adaptive, abs=2e-3)
