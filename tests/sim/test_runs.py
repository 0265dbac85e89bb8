"""Time, continuing, probes, threads, batches and bad arguments."""

import _thread
import signal
import threading
from dataclasses import asdict

import numpy as np
import pytest

import neurotile as nt
from neurotile.library import workloads
from neurotile.machine import Settings
from neurotile.machine.fabric import fabric_of
from neurotile.sim import Snapshot, read_stimulus
from neurotile.sim.device import Mismatch
from support.simple import SOLVERS, layer, layer_network, two_lags

pytestmark = pytest.mark.filterwarnings("ignore:neurons clipped")
FAST = pytest.mark.parametrize("options", [{}, {"step": 10e-6}], ids=["adaptive", "fixed"])


@pytest.fixture(scope="module")
def sheet():
    """Several tiles, two levels and a direct loop, with its stimulus."""
    net = workloads.grid(8)
    top = net.population("top", 20, threshold=0.25)
    net.connect("sheet", top, np.eye(20, 64))
    net.connect(top, top, -np.roll(np.eye(20), 1, axis=0) / 4)
    return nt.compile(net), workloads.stimulus(net, 0.1)


@pytest.fixture(scope="module")
def plain():
    net = workloads.grid(8)
    return nt.compile(net), workloads.stimulus(net, 0.1)


@pytest.fixture(params=["sheet", "plain"])
def case(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize("options", SOLVERS.values(), ids=SOLVERS)
@pytest.mark.parametrize(
    ("duration", "sample", "count"),
    [(0.3, 0.1, 4), (0.2, 1e-3, 201), (0.25, 0.1, 3), (0, 1e-3, 1), (0.01, 1, 1), (0.1, 1 / 30, 4)],
)
def test_samples_are_neither_gained_nor_lost(duration, sample, count, options):
    simulator = nt.Simulator(layer(1, tau=0.5), **options)
    trace = simulator.run({"x": 1}, duration, sample)
    assert trace.t == pytest.approx(np.arange(count) * sample, abs=1e-12)
    assert trace["h"][:, 0] == pytest.approx(two_lags(trace.t, 0.5), abs=1e-5)
    assert simulator.time == duration


@FAST
@pytest.mark.parametrize("device", [nt.Device.ideal(), nt.Device.typical()], ids=repr)
def test_two_half_runs_equal_one_whole(case, device, options):
    config, inputs = case
    whole = nt.simulate(config, inputs, 0.04, device=device, **options)
    simulator = nt.Simulator(config, device=device, **options)
    first, second = (simulator.run(inputs, 0.02) for _ in range(2))
    assert np.array_equal(np.r_[first.t, second.t[1:]], whole.t)
    assert np.array_equal(np.r_[first["sheet"], second["sheet"][1:]], whole["sheet"])


def test_time_is_kept_past_two_to_the_31_steps():
    simulator = nt.Simulator(config := layer(1, tau=0.5))
    start = 2**31 * 10e-6 - 0.005
    simulator.advance([0], start)
    fixed = nt.Simulator(config, step=10e-6)
    fixed.restore(simulator.snapshot())
    trace = fixed.run({"x": ([start + 0.006] * 2, [0, 4])}, 0.01)
    assert trace.t - start == pytest.approx(np.arange(11) * 1e-3, abs=1e-9)
    expected = 4 * two_lags(np.maximum(trace.t - start - 0.006, 0), 0.5)
    assert trace["h"][:, 0] == pytest.approx(expected, abs=1e-5)
    assert trace.steps == 1000


@FAST
def test_a_restored_noisy_run_continues_identically(case, options, tmp_path):
    config, inputs = case
    simulator = nt.Simulator(config, device=nt.Device.typical(), seed=3, **options)
    simulator.run(inputs, 0.0123)
    simulator.snapshot().save(tmp_path / "state.npz")
    other = nt.Simulator(config, device=nt.Device.typical(), seed=3, **options)
    other.restore(Snapshot.load(tmp_path / "state.npz"))
    for each in (simulator, other):
        each.run(inputs, 0.02)
    assert np.array_equal(simulator.outputs, other.outputs)
    assert other.time == 0.0323


def test_a_foreign_or_damaged_snapshot_is_refused(plain, tmp_path):
    snapshot = nt.Simulator(plain[0], device=nt.Device.typical(), seed=1).snapshot()
    with pytest.raises(nt.NeurotileError, match="not a snapshot of this"):
        nt.Simulator(plain[0], device=nt.Device.typical(), seed=2).restore(snapshot)
    snapshot.save(path := tmp_path / "state.npz")
    with np.load(path) as arrays:
        np.savez(tmp_path / "cut.npz", **{**arrays, "values": arrays["values"][1:]})
    simulator = nt.Simulator(plain[0], device=nt.Device.typical(), seed=1)
    with pytest.raises(nt.NeurotileError, match="does not fit its circuit"):
        simulator.restore(Snapshot.load(tmp_path / "cut.npz"))
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(nt.NeurotileError, match=r"state\.npz: damaged"):
        Snapshot.load(path)


def test_what_is_recorded_never_changes_the_result(sheet):
    config, inputs = sheet
    everything, one, some = (
        nt.simulate(config, inputs, 0.02, device=nt.Device.typical(), record=record)
        for record in (None, ["top"], {"top": [5, 2]})
    )
    assert (everything.names, one.names) == (("sheet", "top"), ("top",))
    assert np.array_equal(one["top"], everything["top"])
    assert np.array_equal(some["top"], everything["top"][:, [5, 2]])
    assert some.labels("top") == ["top[5]", "top[2]"]


@FAST
def test_threads_give_identical_traces(case, options):
    one, two, three = (
        nt.simulate(*case, 0.004, threads=threads, **options) for threads in (1, 2, 3)
    )
    for name in one:
        assert np.array_equal(one[name], two[name])
        assert np.array_equal(one[name], three[name])


@FAST
@pytest.mark.parametrize("threads", [1, 2])
def test_pausing_for_an_interrupt_changes_no_bit(sheet, plain, options, threads):
    for config, inputs in sheet, plain:
        whole, paused = (nt.Simulator(config, threads=threads, **options) for _ in range(2))
        paused._engine._control = paused._engine._control._replace(budget=500.0)
        one, other = (each.run(inputs, 3e-3) for each in (whole, paused))
        assert one.steps == other.steps
        assert all(np.array_equal(one[name], other[name]) for name in one)


@pytest.mark.parametrize("floor", [0, 1], ids=["tiny steps", "chatter"])
def test_an_interrupt_stops_a_run_between_two_samples(floor):
    net = layer_network([[1]], floor=floor)
    net.connect("h", "h", [[-2]], tau=None if floor else 5e-3)
    simulator = nt.Simulator(nt.compile(net), step=None if floor else 1e-9)
    simulator.run({"x": 1}, 1e-6)  # which compiles the kernel
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would ignore it
    threading.Timer(0.05, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        simulator.run({"x": 1}, 60, 0.05)
    assert 1e-6 < simulator.time < 0.05


def test_a_batch_equals_its_runs(plain):
    config, inputs = plain
    stimuli, device = [inputs, {"x": [1, 2]}, {"x": [3, 0]}, inputs], nt.Device.typical()
    for seeds in (5, [1, 2, 2, 3]):
        batch = nt.simulate_batch(config, stimuli, 0.01, seeds=seeds, device=device)
        for trace, stimulus, seed in zip(batch, stimuli, np.broadcast_to(seeds, 4), strict=True):
            alone = nt.simulate(config, stimulus, 0.01, device=device, seed=seed)
            assert np.array_equal(trace["sheet"], alone["sheet"])
    with pytest.raises(nt.NeurotileError, match="4 stimuli do not pair up with 2 seeds"):
        nt.simulate_batch(config, stimuli, 0.01, seeds=[1, 2])


def test_a_batch_reports_what_clipped_in_any_run():
    stimuli = [{"x": [5, 1, 1]}, {"x": [1, 1, 1]}, {"x": [1, 1, 5]}]
    with pytest.warns(nt.NeurotileWarning, match=r"\(2 of h\)") as caught:
        batch = nt.simulate_batch(layer(np.eye(3)), stimuli, 0.002)
    assert [each.filename for each in caught] == [__file__]
    assert [list(trace.clipped.get("h", [])) for trace in batch] == [[0], [], [2]]


def test_a_snapshot_outlives_a_new_figure_of_a_machine_or_an_effect(monkeypatch):
    config, device = layer(np.eye(2)), nt.Device.typical()
    snapshot = nt.Simulator(config, device=device).snapshot()
    monkeypatch.setattr(nt.Machine, "to_dict", lambda machine: asdict(machine) | {"novel": 1})
    monkeypatch.setattr("neurotile.sim.device.Effect.figures", lambda e: asdict(e) | {"novel": 1})
    nt.Simulator(config, device=device).restore(snapshot)
    with pytest.raises(nt.NeurotileError, match="not a snapshot of this"):
        nt.Simulator(config, device=device + Mismatch(gain=0.03)).restore(snapshot)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: nt.Trace([0, 1], {"h": [[1], [2], [3]]}), "a row for each of 2 times"),
        (lambda config: nt.simulate(config, {"x": 1}, record=[["h"]]), "each name to record"),
        (lambda config: nt.simulate(config, {"x": 1}, initial=[1]), "map populations to volts"),
        (lambda config: nt.simulate_batch(config, 1.0), "map names to signals"),
        (lambda config: nt.simulate(config, {"x": 1}).save("a.png"), "cannot be saved as .png"),
        (lambda config: read_stimulus("a.csv", config), "give config.symbols.inputs"),
        (lambda config: config.with_settings(Settings.blank(nt.Machine(2, 1))), "not the Settings"),
    ],
)
def test_a_slip_in_a_call_is_named(call, message):
    with pytest.raises(nt.NeurotileError, match=message):
        call(layer(1))


def test_the_three_kinds_of_input_agree():
    config = layer(np.eye(2), tau=5e-3)
    buffer = np.zeros(2)

    def refilled(t):
        buffer[:] = 1, min(max(100 * t, 1), 3)
        return buffer

    sampled = nt.simulate(config, {"x": ([0.01, 0.03], [[1, 1], [1, 3]])}, 0.05)["h"]
    assert nt.simulate(config, {"x": refilled}, 0.05)["h"] == pytest.approx(sampled, abs=1e-5)
    assert nt.simulate(config, {"x": (1, 1)}, 0.01)["h"] == pytest.approx(sampled[:11], abs=1e-5)


@pytest.mark.parametrize("options", SOLVERS.values(), ids=SOLVERS)
def test_new_bits_take_effect_at_once_and_filters_keep_their_charge(options):
    simulator = nt.Simulator(config := layer(1, tau=5e-3), **options)
    simulator.advance([1], 5e-3)
    settings = config.settings()
    settings.weights[settings.weights != 0] = config.machine.synapse.gains.encode(3)
    simulator.reconfigure(config.with_settings(settings))
    trace = simulator.run({"x": 1}, 5e-3)
    assert trace["h"][:, 0] == pytest.approx(two_lags(trace.t, 5e-3) * ([1] + [3] * 5), abs=1e-4)


def test_a_wrong_switch_gives_a_wrong_signal():
    config = layer(1)
    settings = config.settings()
    for cuts in (settings.north, settings.south):
        cuts[:] = False
    with pytest.warns(nt.NeurotileWarning, match="nothing drives"):
        assert not nt.simulate(config.with_settings(settings), {"x": 2}, 1e-3)["h"].any()
    assert nt.simulate(config, {"x": 2}, 1e-3)["h"][-1] == pytest.approx(2)


@pytest.mark.parametrize("options", SOLVERS.values(), ids=SOLVERS)
def test_two_filters_in_series_set_by_hand(options):
    machine = nt.Machine(1, 2)
    settings, fabric = nt.machine.Settings.blank(machine), fabric_of(machine)
    settings.west[0, 0, 0] = settings.east[0, 1:3, 0] = settings.filter_on[0, [0, 3], 0] = True
    settings.filter_tau[0, 3, 0] = 15
    settings.east[0, 4, 0] = settings.crosspoints[0, 5, 0, 0] = settings.south[0, 5, 0] = True
    settings.weights[1, 32, 0] = machine.synapse.gains.encode(1)
    symbols = nt.machine.Symbols(
        {"x": 1}, {"h": [16]}, {fabric.west_pads[0, 0] - fabric.first_pad: 0}
    )
    config = nt.Configuration(machine, settings.to_bits(), symbols)
    trace = nt.simulate(config, {"x": 4}, 0.05, 0.01, **options)
    assert trace["h"][:, 0] == pytest.approx(4 * two_lags(trace.t, 0.5, 5e-3), abs=2e-4)


@pytest.mark.parametrize("options", SOLVERS.values(), ids=SOLVERS)
def test_clipping_between_samples_is_reported(options):
    spike = [0.002, 0.003, 0.004], [0, 3, 0]
    with pytest.warns(nt.NeurotileWarning, match=r"4 V ceiling \(1 of h\)"):
        trace = nt.simulate(layer([[1], [2]]), {"x": spike}, 0.01, 0.01, **options)
    assert trace.clipped["h"].tolist() == [1]
    assert not nt.simulate(layer(1), {"x": 4}, 1e-3, **options).clipped


@pytest.mark.parametrize("options", SOLVERS.values(), ids=SOLVERS)
def test_a_glitch_that_the_output_never_follows_is_no_clipping(options):
    glitch = [1e-3, 1e-3, 1.01e-3, 1.01e-3], [0, 3, 3, 0]
    assert not nt.simulate(layer(2), {"x": glitch}, 2e-3, **options).clipped


def test_progress_rises_to_one(plain):
    seen = []
    nt.simulate(*plain, 2.0, progress=seen.append)
    assert len(seen) > 1
    assert seen == sorted(seen)
    assert seen[-1] == 1


@pytest.mark.parametrize(
    ("inputs", "options", "words"),
    [
        ({"y": 1}, {}, "no input 'y'"),
        ({}, {}, "'x' has no signal"),
        ([1, 2], {}, "must map names"),
        ({"x": [1, 2, 3]}, {}, r"shape \(3,\); give 2"),
        ({"x": [1, np.nan]}, {}, r"'x' holds nan at index \[1\]"),
        ({"x": "loud"}, {}, "only numbers, not 'loud'"),
        ({"x": [1, 2500]}, {}, "2500.*in volts"),
        ({"x": ([0, 1], [[1, 2]])}, {}, "one row of 2 for each"),
        ({"x": ([0, 1], [[1, 2], [1]])}, {}, "rows of one length"),
        ({"x": ([1, 0], np.eye(2))}, {}, "fall from 1 to 0"),
        ({"x": lambda t: [1, np.inf if t > 0.004 else 0]}, {}, "at 0.00401 s holds inf"),
        ({"x": lambda t: [1, 2, 3]}, {}, r"at 0 s has shape \(3,\)"),
        ({"x": 1}, {"duration": -1}, "duration"),
        ({"x": 1}, {"sample": 0}, "sample"),
        ({"x": 1}, {"step": float("nan")}, "step"),
        ({"x": 1}, {"seed": -1}, "seed"),
        ({"x": 1}, {"device": "typical"}, r"Device\.typical\(\)"),
        ({"x": 1}, {"solver": "referense"}, "did you mean 'reference'"),
        ({"x": 1}, {"record": ["g"]}, "no population 'g'"),
        ({"x": 1}, {"record": {"h": [2]}}, "from 0 to 1"),
        ({"x": 1}, {"initial": {"h": 5}}, "from 0 to 4"),
        ({"x": 1}, {"duration": 1e6, "sample": 1e-6}, "past the limit.*stream"),
    ],
)
def test_bad_arguments_get_one_clear_error(inputs, options, words):
    with pytest.raises(nt.NeurotileError, match=words):
        nt.simulate(layer(np.eye(2)), inputs, **{"duration": 0.01, **options})


def test_a_network_must_be_compiled_first():
    with pytest.raises(nt.NeurotileError, match=r"not a Network.*compile"):
        nt.simulate(nt.Network())
