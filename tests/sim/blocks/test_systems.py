"""Whole systems: sensors, chips and plants around the machine."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import neurotile as nt
from neurotile.sim import Cochlea, Sound
from neurotile.sim.blocks import System
from neurotile.sim.chips import Swimmer

EXAMPLES = Path(__file__).parents[3] / "examples"


def test_the_tracker_catches_and_follows_a_moving_target():
    example = runpy.run_path(str(EXAMPLES / "tracker.py"))
    target, system = example["target"], example["tracker"](nt.Device.typical())
    trace = system.simulate({"scene.target": target}, 1.5, 4e-3)
    error = np.abs(trace["eye.gaze"] - target(trace.t)) / example["PITCH"]
    assert error[0] == pytest.approx(4)
    assert error[trace.t > 0.3].max() < 1
    assert np.ptp(trace["eye.gaze"]) > 1.1


def test_the_machine_steers_the_swimmer_both_ways():
    example = runpy.run_path(str(EXAMPLES / "locomotion.py"))
    times, course = example["COURSE"]
    system = example["swimming"](nt.Device.typical())
    trace = system.simulate(
        {"machine.course": (times, example["NORTH"] + example["COMPASS"] * course)}, 2.0, 2e-3
    )
    assert_allclose(
        np.interp([0.6, 1.3, 2], trace.t, trace["body.heading"]), [0, 0.3, -0.2], atol=0.05
    )
    assert (Swimmer().gait(trace, "cord.v", after=1.8).lags > 0.1).all()


def test_a_chip_in_a_loop_with_the_machine_converges_on_one_integration():
    benchmark = runpy.run_path(str(EXAMPLES.parent / "benchmarks" / "chips.py"))
    errors = benchmark["coupling_errors"]([2.5e-4, 1.25e-4, 6.25e-5])
    assert errors[-1] < 1e-3
    assert (np.log2(np.divide(errors[:-1], errors[1:])) > 1.6).all()


def test_the_cochlea_as_a_block_is_the_same_filter_without_the_look_ahead():
    cochlea, system = Cochlea(bands=4, level=0.5), System()
    samples = Sound.sweep(200, 5000, 0.1).samples
    sound = Sound(samples - samples.mean(), 16_000)
    signal = np.arange(len(samples)) / 16_000, sound.samples
    causal = cochlea.simulate(sound=signal, duration=0.1, sample=1 / 16_000)
    times, volts = cochlea(sound)
    centres = cochlea.frequencies(16_000)
    delays = 3 / (2 * np.pi * 0.6 * np.log(centres[1] / centres[0]) * centres)
    reads = np.rint((times[:90, None] + delays) * 16_000).astype(int) + 1
    assert volts.max() > 3
    assert_allclose(np.take_along_axis(causal["volts"], reads, 0), volts[:90], atol=1e-6)
    system.add("ear", cochlea)
    stepped = system.simulate({"ear.sound": signal}, 0.1, 2e-3)
    assert_allclose(stepped["ear.volts"], causal["volts"][::32], atol=1e-9)
    assert np.abs(cochlea.replace(mismatch=0.1)(sound)[1] - volts).max() > 0.05


def test_clipping_in_a_system_is_reported_once():
    net, system = nt.Network(), System()
    net.connect(net.input("x", 1), net.population("h", 1), [[3]])
    system.add("machine", nt.compile(net))
    with pytest.warns(nt.NeurotileWarning, match="of h clipped") as caught:
        system.simulate({"machine.x": 2}, 0.01)
    assert len(caught) == 1
