import numpy as np
import pytest
from scipy import signal

import neurotile as nt
from neurotile.library import acoustic_network
from neurotile.sim import Cochlea, Sound


@pytest.fixture(scope="module")
def config():
    return nt.compile(acoustic_network())


def hear(config, sound, **options):
    times, volts = Cochlea()(sound, tail=0.15)
    return nt.simulate(config, {"cochlea": (times, volts)}, times[-1], **options)


def test_every_value_is_an_exact_code():
    machine, net = nt.Machine(1, 1), acoustic_network()
    values = [link.weights.data for link in net.connections]
    values += [group.threshold for group in net.populations.values()]
    assert np.isin(abs(np.concatenate(values)), machine.synapse.gains.table).all()
    for tau in {link.tau for link in net.connections} - {None}:
        assert abs(machine.switch.taus / tau - 1).min() < 1e-12


@pytest.mark.parametrize(("wanted", "other"), [("rising", "falling"), ("falling", "rising")])
@pytest.mark.parametrize(
    ("rate", "ends", "duration", "method", "amplitude", "noise", "device"),
    [
        (8000, (200, 3500), 0.15, "logarithmic", 0.9, 0, "ideal"),
        (8000, (300, 3000), 0.5, "linear", 0.005, 0, "ideal"),
        (16_000, (200, 6000), 2.0, "linear", 0.5, 0, "ideal"),
        (16_000, (800, 1600), 0.1, "linear", 0.5, 0, "ideal"),
        (16_000, (300, 4000), 0.5, "logarithmic", 0.3, 0.07, "typical"),
        (44_100, (100, 10_000), 1.0, "logarithmic", 0.05, 0, "ideal"),
    ],
)
def test_sweeps_are_told_apart(
    config, wanted, other, rate, ends, duration, method, amplitude, noise, device
):
    start, end = ends if wanted == "rising" else ends[::-1]
    wave = amplitude * signal.chirp(np.arange(duration * rate) / rate, start, duration, end, method)
    wave += np.random.default_rng(0).normal(0, noise, len(wave))
    trace = hear(config, Sound(wave, rate), device=getattr(nt.Device, device)())
    assert trace[wanted].max() > 0.3
    assert trace[wanted].sum() > 3 * trace[other].sum()


def test_a_steady_tone_has_one_band_an_onset_an_offset_and_no_sweep(config):
    hertz = Cochlea().frequencies(16_000)[9]
    trace = hear(config, Sound.sweep(hertz, hertz, 0.3))
    assert np.flatnonzero(trace["sharp"][200] > 0.5).tolist() == [9]
    on, off = trace["on"][:, 9], trace["off"][:, 9]
    assert min(on[:30].max(), off[300:350].max()) > 2
    assert max(on[200:].max(), off[:290].max()) < 0.01
    assert max(trace["rising"].max(), trace["falling"].max()) < 0.25


def test_each_sweep_detector_peaks_as_the_tone_reaches_the_next_band(config):
    trace = hear(config, Sound.sweep(180, 6000, 0.85))  # 50 ms a band
    peaks = trace.t[trace["rising"].argmax(axis=0)]
    np.testing.assert_allclose(peaks, 0.05 * np.arange(1, 18), atol=0.01)
