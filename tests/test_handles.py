"""A handle serves wherever a name does. Each call is compared with the same call by name."""

import pickle
import subprocess
import sys

import numpy as np
import pytest

import neurotile as nt
from neurotile import learn, library, plot
from neurotile.compiler import Constraints
from neurotile.errors import ClippingWarning
from neurotile.explore import Study
from neurotile.machine import Symbols
from neurotile.sim import read_stimulus, spice_netlist
from neurotile.sim.blocks import MachineBlock, System, sweep

NET = nt.Network()
X, H, Y = NET.input("x", 2), NET.population("h", 3), NET.population("y", 2)
NET.connect(X, H, [[1, 0], [0, 1], [0.5, 0.5]], tau=5e-3)
NET.connect(H, Y, [[1, 0, 0.5], [0, 1, -0.5]])
ROWS = np.array([[1.0, 2.0], [0.5, 0.25]])
MACHINE = nt.Machine(2, 2)


@pytest.fixture(scope="module")
def config():
    return nt.compile(NET)


def driven(config, x, h):
    with nt.connect(config) as chip:
        chip.stimulate({x: [1, 2]})
        trace, rows = chip.record(0.002, record=[h]), chip.measure({x: ROWS}, 0.01, record=h)
        return trace[h], rows[h], chip.skew({h: [1]})[h], list(trace), list(rows)


def stepped(config, x, h):
    simulator = nt.Simulator(config, initial={h: 1})
    first = simulator.run({x: 1}, 0.002, record={h: [2]})
    piece = next(simulator.stream({x: lambda t: 2}, 0.002, record=(h,)))
    return first[h], first.labels(h), first.elements[h], h in first, piece.get(h)[0]


def wired(config, x, h):
    system = System()
    system.add("m", config, initial={h: 1})
    return system.simulate({"m.x": 1}, 0.002)["m.h"]


def drawn(config, x, h):
    inputs = {x: ([0, 0.005], ROWS)}
    trace = nt.simulate(config, inputs, 0.005)
    figures = plot.traces(trace, h, inputs=inputs), plot.traces(trace, [h, "y"])
    return [[axes.get_title("left") for axes in figure.axes] for figure in figures]


def trained(config, x, h):
    examples = learn.Examples({x: ROWS}, [0, 2])
    found = [list(examples.inputs), examples.inputs[x]]
    with nt.connect(learn.compile_trainable(NET)) as chip:
        return [*found, learn.perturb(chip, NET, examples, output=h, updates=2).losses]


CALLS = {
    "simulate": lambda c, x, h: dict(nt.simulate(c, {x: [1, 2]}, 0.01, record=h, initial={h: 1})),
    "batch": lambda c, x, h: nt.simulate_batch(c, [{x: 1}], 0.01, record=[h], initial={h: 1})[0][h],
    "settle": lambda c, x, h: nt.settle(c, {x: ROWS}, record=[h])[h],
    "spice": lambda c, x, h: spice_netlist(c, {x: [1, 2]}),
    "symbols": lambda c, x, h: (c.symbols.populations[h], repr(Symbols({x: 1}, {h: (0,)}))),
    "network": lambda c, x, h: (NET[h].size, NET.populations[h].size, NET.inputs[x].size),
    "trace": lambda c, x, h: repr(nt.Trace([0], {h: [[1]]}, elements={h: [2]}).labels("h")),
    "block": lambda c, x, h: MachineBlock(c).simulate(duration=0.002, initial={h: 1}, x=1)[h],
    "sweep": lambda c, x, h: sweep(MachineBlock(c), x, [1], lambda run: run[h][-1], duration=0.002),
    "study": lambda c, x, h: (
        Study(c, {x: 1}, 0.005, max_rms=1, record=h, chips=2, workers=1).estimate_yield().rms
    ),
    "driver": driven,
    "simulator": stepped,
    "system": wired,
    "plot": drawn,
    "perturb": trained,
}


@pytest.mark.parametrize("call", CALLS)
def test_a_handle_does_what_its_name_does(config, call):
    by_handle, by_name = CALLS[call](config, X, H), CALLS[call](config, "x", "h")
    np.testing.assert_equal(by_handle, by_name)
    assert repr(by_handle) == repr(by_name)  # results are keyed by plain names


def test_training_takes_handles():
    pytest.importorskip("jax")
    examples = learn.Examples({X: ROWS}, [0, 2])  # only h has a class 2
    assert len(nt.train(NET, examples, output=H, updates=1).losses) == 1
    with nt.connect(learn.compile_trainable(NET)) as chip:
        assert len(learn.train_in_loop(chip, NET, examples, output=H, updates=1).losses) == 1


def test_clipped_neurons_and_stimulus_files_go_by_handles(config, tmp_path):
    with pytest.warns(ClippingWarning):
        assert nt.simulate(config, {X: [5, 0]}).clipped[H].tolist() == [0]
    (path := tmp_path / "x.csv").write_text("a,b,c\n0,1,2\n")
    inputs = read_stimulus(path, {X: 2}, columns={"t": "1", X: "2..3"})
    assert inputs[X][1].tolist() == [[1, 2]]


def test_constraints_pin_an_element_of_a_handle_or_all_of_it():
    pins = Constraints(MACHINE, {(H, 2): (0, 1), H: (1, 1)}, {(X, 0): ("west", 0, 5)})
    tiles = {"h[0]": (1, 1), "h[1]": (1, 1), "h[2]": (0, 1)}
    assert pins == Constraints(MACHINE, tiles, {"x[0]": ("west", 0, 5)})
    places = nt.compile(NET, constraints=pins).symbols.populations[H]
    assert [place // 16 for place in places] == [3, 3, 1]


def test_a_part_names_a_memory():
    macro = nt.Macro()
    part = macro.add("store", library.analog_memory(weight=0.9))
    with nt.connect(nt.compile(macro)) as chip:
        assert learn.MemoryTuner(chip, part=part).weight == pytest.approx(0.9, abs=0.01)
        assert list(chip.record(0, record=part["y"])) == ["store.y"]


def test_a_handle_equals_its_name_and_itself_alone():
    twin = nt.Network().population("h", 3)
    assert H == "h" != X
    assert len({H, twin, pickle.loads(pickle.dumps(H))}) == 3
    assert sorted([Y, "i", X, H, "a"]) == ["a", "h", "i", "x", "y"]
    with pytest.raises(nt.NeurotileError, match="belongs to another network"):
        NET.connect(X, twin, np.ones((3, 2)))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda c: nt.simulate(c, {H: 1}), "no input 'h'"),
        (lambda c: nt.simulate(c, {X: [1, 2, 3]}), "input 'x' has shape"),
        (lambda c: nt.simulate(c, {X: 1}, record=X), "no population 'x' to record"),
        (lambda c: nt.simulate(c, {X: 1}, initial={X: 1}), "initial names 'x', which is no"),
        (lambda c: nt.simulate(c, {X: 1}, record=H)[Y], "holds no 'y'"),
        (lambda c: nt.train(NET, learn.Examples({X: ROWS}, [0, 1]), output=X), "cannot be 'x'"),
        (lambda c: Constraints(MACHINE, pads={X: ("west", 0, 5)}), r"x\[0\] and x\[1\] are both"),
        (lambda c: Constraints(MACHINE, {(H, -1): (0, 0)}), "names no single element"),
    ],
)
def test_a_refusal_speaks_of_the_name(config, call, words):
    with pytest.raises(nt.NeurotileError, match=words):
        call(config)


def test_the_top_level_offers_the_driver_and_learning_without_loading_them():
    script = (
        "import sys, neurotile as nt\n"
        "assert not {'neurotile.host', 'neurotile.learn', 'neurotile.sim'} & set(sys.modules)\n"
        "assert (nt.connect, nt.Mismatch) == (nt.host.connect, nt.sim.device.Mismatch)\n"
        "assert (nt.train, nt.calibrate) == (nt.learn.train, nt.learn.calibrate)\n"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
