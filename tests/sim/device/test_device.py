"""The device as a value, and what a seed names."""

from dataclasses import dataclass

import numpy as np
import pytest

import neurotile as nt
from neurotile.sim.device import Bandwidth, Effect, Faults, Mismatch, Noise, Temperature, Wiring
from support.simple import layer


def test_effects_compose():
    device = nt.Device(Noise(white=1e-5)) + Mismatch(gain=0.1) + nt.Device(Noise(flicker=1e-4))
    assert device.effects == (Mismatch(gain=0.1), Noise(flicker=1e-4))
    assert device.without(Noise, Mismatch) == nt.Device.ideal()


def test_the_file_round_trips_and_can_start_from_a_preset(tmp_path):
    nt.Device.typical().save(path := tmp_path / "device.toml")
    assert nt.Device.load(path) == nt.Device.typical()
    path.write_bytes(b'\xef\xbb\xbfpreset = "Typical"\r\n[mismatch]\r\ngain = 0.1\r\n')
    mismatch = nt.Device.load(path).get(Mismatch)
    assert (mismatch.gain, mismatch.slope) == (0.1, 0.02)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[mismatch]\ngain = -0.1", r"mismatch\.gain \(relative\).*from 0 to 1, not -0.1"),
        ("[noise]\nwhite = nan", r"noise\.white.*not nan"),
        ("[wiring]\ncapacitance = inf", r"wiring\.capacitance \(F\).*not inf"),
        ("[faults]\ndead_neurons = '2%'", "not '2%'"),
        ("[mismatch]\ngains = 0.1", "no figure 'gains'; did you mean 'gain'"),
        ("[nois]", "no effect 'nois'; did you mean 'noise'"),
        ("noise = 3", "must be a table"),
        ("preset = 'best'", "no preset 'best'"),
        ("format = 3", "newer"),
        ("", "empty"),
    ],
)
def test_a_bad_file_is_refused_by_name(tmp_path, text, words):
    (tmp_path / "device.toml").write_text(text)
    with pytest.raises(nt.NeurotileError, match=rf"device\.toml: .*{words}"):
        nt.Device.load(tmp_path / "device.toml")


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Bandwidth(slew_rate=-1), "slew_rate"),
        (lambda: Temperature(rise=None), "rise"),
        (lambda: Wiring(resistance=1), "no figure 'resistance'; did you mean 'on_resistance'"),
        (lambda: nt.Device(Noise), "made of effects"),
    ],
)
def test_bad_effects_are_refused_by_name(make, words):
    with pytest.raises(nt.NeurotileError, match=words):
        make()


def test_flaws_belong_to_places_and_not_to_networks():
    machine, device = nt.Machine(2, 2), nt.Device(Mismatch(offset=0.1), Faults(dead_neurons=0.2))

    def outputs(config, seed, extra=()):
        simulator = nt.Simulator(config, device=device + nt.Device(*extra), seed=seed)
        simulator.advance(np.zeros(config.symbols.channels), 1e-3)
        return simulator.outputs

    one, other = layer(np.ones((40, 1)), machine=machine), layer(np.eye(3), machine=machine)
    assert outputs(one, 1) == pytest.approx(outputs(other, 1), abs=1e-7)
    assert outputs(one, 1) == pytest.approx(outputs(one, 1, [Noise(white=1e-9)]), abs=1e-6)
    assert np.abs(outputs(one, 1) - outputs(one, 2)).max() > 0.05


def test_noise_has_its_own_stream():
    device = nt.Device(Mismatch.level(0.1), Noise(white=1e-4))
    one, two = (
        nt.Simulator(layer(np.ones((8, 1))), device=device, noise_seed=k).run({"x": 1}, 0.5)["h"][
            1:
        ]
        for k in (1, 2)
    )
    assert one.mean(axis=0) == pytest.approx(two.mean(axis=0), abs=2e-3)
    assert abs(np.corrcoef(one[:, 0], two[:, 0])[0, 1]) < 0.15


def test_loading_other_bits_leaves_the_chip_as_it_was():
    machine, device = nt.Machine(1, 1), nt.Device(Mismatch.level(0.1))
    simulator = nt.Simulator(layer(2, machine=machine), device=device, seed=7)
    simulator.reconfigure(config := layer([[1], [0.5]], machine=machine))
    fresh = nt.simulate(config, {"x": 1}, 1e-3, device=device, seed=7)
    assert np.array_equal(simulator.run({"x": 1}, 1e-3)["h"], fresh["h"])


def test_a_users_own_effect_is_refused_by_name():
    @dataclass(frozen=True)
    class Leak(Effect):
        rate: float = 0.1

    class Drift(Mismatch):
        def __init__(self, volts):
            pass

    for effect in Leak(rate=0.2), Leak(0.2), Drift(volts=1):
        with pytest.raises(nt.NeurotileError, match=f"{type(effect).__name__} is not .*Curve"):
            nt.Device.typical() + effect
