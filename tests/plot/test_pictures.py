import dataclasses

import numpy as np
import pytest
from matplotlib.collections import LineCollection

import neurotile as nt
from neurotile import plot
from neurotile.errors import FileError, ParameterError
from neurotile.machine import Settings, Symbols
from neurotile.machine.fabric import fabric_of
from neurotile.sim import Cochlea, Sound


def texts(figure):
    return {text.get_text() for text in figure.findobj(lambda each: hasattr(each, "get_text"))}


def wired(machine):
    """A west pad, along track 3 and down track 5, to one synapse of neuron 2."""
    settings, fabric = Settings.blank(machine), fabric_of(machine)
    settings.west[0, 0, 3] = settings.crosspoints[0, 0, 3, 5] = settings.south[0, 0, 5] = True
    settings.weights[0, 5, 2] = machine.synapse.gains.encode(-1)
    pad = int(fabric.west_pads[0, 3]) - fabric.first_pad
    return nt.Configuration(machine, settings.to_bits(), Symbols({"x": 1}, {"h": (2,)}, {pad: 0}))


def wires(figure):
    lines = [each for each in figure.axes[0].collections if isinstance(each, LineCollection)]
    return [segment.ravel() for segment in lines[-1].get_segments()]


def test_few_neurons_are_lines_and_many_are_a_map():
    t = np.linspace(0, 1, 50)
    few, many = np.outer(t, [1, 2]), np.outer(t, np.linspace(0, 4, 30))
    figure = plot.traces(nt.Trace(t, {"_few": few, "many": many}), title="$a_^$ <b>")
    np.testing.assert_array_equal(figure.axes[0].lines[1].get_ydata(), few[:, 1])
    np.testing.assert_array_equal(figure.axes[1].images[0].get_array(), many.T)
    assert {"_few[0]", "_few[1]", "many", "time (s)", "$a_^$ <b>"} <= texts(figure)
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_inputs_are_drawn_on_top():
    trace = nt.Trace([0, 1, 2], {"h": np.zeros((3, 1))})
    inputs = {"a": [1, 2], "b": ([0, 2], [0, 3]), "c": lambda t: [t, -t, 1], "d": 0.5}
    figure = plot.traces(trace, inputs=inputs)
    drawn = {
        axes.get_title("left"): [line.get_ydata().tolist() for line in axes.lines]
        for axes in figure.axes
    }
    assert list(drawn.items()) == [
        ("a (input)", [[1, 1, 1], [2, 2, 2]]),
        ("b (input)", [[0, 1.5, 3]]),
        ("c (input)", [[0, 1, 2], [0, -1, -2], [1, 1, 1]]),
        ("d (input)", [[0.5, 0.5, 0.5]]),
        ("h", [[0, 0, 0]]),
    ]


def test_hearing_needs_the_cochlea_that_fed_the_network():
    sound, trace = Sound.sweep(300, 900, 0.05), nt.Trace([0, 0.1], {"on": np.ones((2, 6))})
    bands = plot.hearing(sound, trace, cochlea=Cochlea(bands=6)).axes[1].images[0]
    assert bands.get_array().shape == (6, 101)
    with pytest.raises(nt.NeurotileError, match="with 18 bands; record its detectors"):
        plot.hearing(sound, trace)


def test_a_one_sample_spike_survives_in_a_long_trace():
    volts = np.zeros((100_001, 1))
    volts[77_777] = 3
    trace = nt.Trace(np.arange(100_001) * 1e-3, {"h": volts})
    x, y = plot.traces(trace).axes[0].lines[0].get_data()
    assert len(x) < 5000
    assert (x[y.argmax()], y.max()) == pytest.approx((77.777, 3), abs=0.1)
    assert plot.traces(trace, maps=True).axes[0].images[0].get_array().max() == 3


def test_a_map_shows_volts_below_0():
    volts = np.full((20_000, 30), 0.5)
    volts[7_001, 3] = -2
    (image,) = plot.traces(nt.Trace(np.arange(20_000) * 1e-3, {"h": volts})).axes[0].images
    assert (image.get_array().min(), image.get_clim()) == (-2, (-2, 2))


def test_the_floor_plan_draws_the_wires_that_the_bits_close():
    config = wired(nt.Machine(1, 1))
    figure = plot.floor_plan(config)
    x, y, row = 0.1 + 0.8 * 5.5 / 32, 0.1 + 0.8 * 3.5 / 32, 1.1 + 0.8 * 2.5 / 16
    expected = [(0, y, x, y), (x, y, x, 1), (x, 1, x, row), (-0.08, y, 0, y)]
    np.testing.assert_allclose(wires(figure), expected)
    assert {"x (input)", "h", "1 × 1 tiles: 1 of 16 neurons, 1 synapse, 0 filters"} <= texts(figure)
    assert "no driver" not in texts(figure)
    unplugged = dataclasses.replace(config, symbols=Symbols({"x": 1}, {"h": (2,)}))
    assert "no driver" in texts(plot.floor_plan(unplugged))


def test_a_large_machine_gets_maps_of_its_use():
    load = plot.floor_plan(wired(nt.Machine(30, 2))).axes[1].images[0].get_array()
    assert np.argwhere(load).tolist() == [[0, 0], [1, 0]]
    assert load[0, 0] == pytest.approx(100 / 32)


def test_saving(tmp_path):
    figure = plot.floor_plan(wired(nt.Machine(1, 1, synapse_chips=2, line_modules=1)))
    plot.save(figure, tmp_path / "plan.SVG")
    assert "<svg" in (tmp_path / "plan.SVG").read_text()
    with pytest.raises(FileError, match="no picture format"):
        plot.save(figure, tmp_path / "plan.csv")
    assert [path.name for path in tmp_path.iterdir()] == ["plan.SVG"]


def test_a_pulse_between_two_samples_is_drawn():
    trace = nt.Trace(np.arange(21) * 1e-3, {"h": np.zeros((21, 1))})
    pulse = [0, 0.0102, 0.0102, 0.0109, 0.0109], [0, 0, 4, 4, 0]
    times, volts = plot.traces(trace, inputs={"x": pulse}).axes[0].lines[0].get_data()
    assert np.trapezoid(volts, times) == pytest.approx(4 * 0.0007, rel=1e-4)


def test_the_last_population_is_drawn_before_inner_parts():
    names = [f"h{k}{part}" for k in range(13) for part in ("", ".fine")] + ["y"]
    figure = plot.traces(nt.Trace([0, 1], dict.fromkeys(names, np.zeros((2, 1)))))
    assert texts(figure) & set(names) == {"y", *(f"h{k}" for k in range(11))}


def test_each_element_of_a_long_solution_has_its_own_panel():
    t = np.linspace(0, 1, 20_000)
    result = nt.Trace(t, {"y": np.column_stack([t, -2 * t])})
    first, second, portrait = plot.solution(result, result).axes
    assert (first.lines[0].get_ydata().max(), second.lines[0].get_ydata().min()) == (1, -2)
    assert (portrait.get_xlabel(), portrait.get_ylabel()) == ("y[0]", "y[1]")
    with pytest.raises(ParameterError, match="reference must be a Trace"):
        plot.solution(result, "a title")
    with pytest.raises(ParameterError, match="expected a Diagram"):
        plot.bifurcation(result, "y")
