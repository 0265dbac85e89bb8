"""Networks and benches for the cells, which the tests and benchmarks/process.py share."""

import re

import numpy as np

import neurotile as nt
from neurotile.process import run_transistors
from neurotile.process.benches import Bench
from neurotile.process.kit import find_kit
from neurotile.process.netlist import _Transistors
from neurotile.process.ngspice import LINKED_KIT, run_deck
from neurotile.process.supply import supply_power
from neurotile.sim.device import Mismatch, Noise
from neurotile.sim.spice import output_nodes

KINDS = ("layer", "two layers", "filtered loop", "direct loop", "floors", "large gains")


def random_run(kind, seed, duration=0.03, machine=None):
    """Four neurons that hear four inputs, and more by `kind`. The inputs turn every 5 ms."""
    rng, net = np.random.default_rng(seed), nt.Network()

    def weights(mean, spread, rows=4):
        drawn = rng.normal(mean, spread, (rows, 4))
        return drawn + np.sign(drawn) / 32  # so that none is rounded to 0

    x = net.input("x", 4)
    h = net.population("h", 4, threshold=rng.uniform(-1, 1, 4), floor=0.5 * (kind == "floors"))
    tau = 5e-3 if kind == "two layers" else None
    net.connect(x, h, weights(0.2, 0.6) * (4 if kind == "large gains" else 1), tau=tau)
    if kind == "two layers":
        net.connect(h, net.population("y", 2, threshold=-1), weights(0, 0.7, 2))
    elif kind == "filtered loop":
        net.connect(h, h, weights(0, 0.5), tau=5e-3)
    elif kind == "direct loop":
        net.connect(h, h, weights(-0.2, 0.3))
    times = np.arange(round(duration / 5e-3) + 1) * 5e-3
    inputs = {"x": (times, rng.uniform(-1, 4, (len(times), 4)).clip(0))}
    return nt.compile(net, machine), inputs, duration


def differences(run, cells, pdk):
    """The simulator against the transistors: its worst output, and its mean power by part."""
    theirs = run_transistors(*run, cells=cells, pdk=pdk)
    ours = supply_power(*run, cells=cells, device=cells.device().without(Mismatch, Noise))
    worst = max(np.abs(theirs.trace[name] - ours.trace[name]).max() for name in ours.trace) / 4
    watts = {
        k: np.array([each.watts[k][1:].mean() for each in (ours, theirs)]) for k in theirs.watts
    }
    watts["all"] = sum(watts.values())
    return worst, {part: (one - other) / max(other, 1e-9) for part, (one, other) in watts.items()}


def rests(config, volts, cells, pdk, seeds):
    """The outputs `[chip, case, neuron]` of ngspice's chips, at 1/8 of `volts` and at all of them.

    This is the netlist of a run with an operating point for its analysis, which is far quicker.
    Each chip starts from that of one without mismatch.
    """
    nodes = [node for each in output_nodes(config.symbols).values() for node in each]

    def point(part, seed, dropped, start):
        text = _Transistors(config, cells, seed).deck(LINKED_KIT, {"x": volts}, 1e-3, 1e-3)
        text = re.sub(rf"(?m)^\.(ic|{dropped}) .*\n|^Vpad.*\n(\+.*\n)*", "", text)
        pads = config.symbols.pads.items()
        sources = (f"Vpad{pad} pad{pad} 0 {1 if k < 0 else part * volts[k]}" for pad, k in pads)
        text = re.sub(r"\.tran .*", "\n".join([*sources, *start, ".op"]), text)
        return run_deck(text, None, lambda _, said: said, find_kit(pdk))

    def chips(part):
        exact = point(part, None, "save", [])
        start = [f".nodeset {k}={v[0]}" for k, v in exact.items() if k[0] == "v" and "#" not in k]
        points = (point(part, seed, "nodeset", start) for seed in seeds)
        return [[found[f"v({node})"][0] for node in nodes] for found in points]

    return np.stack([chips(1 / 8), chips(1)], axis=1)


def simulated_rests(config, volts, cells, seed):
    """As `rests`, on one of the simulator's chips."""
    found = nt.settle(config, {"x": np.outer([1 / 8, 1], volts)}, device=cells.device(), seed=seed)
    return np.hstack(list(found.values()))


def bench_of(cells, kit, text=None):
    return Bench(
        kit,
        text or cells._data.subcircuits.text,
        cells._data.sizes,
        cells.corner,
        cells.temperature,
    )


def phase_margins(cells, kit, loads, levels):
    """Degrees `[load, level]`, for the loop of the neuron's buffer. A load is a list of cards.

    They hang on the node `OUT`, and have `#` in each name. The loop is cut at a transistor's gate.
    """
    text = cells._data.subcircuits.text.replace(" a buffered tail ", " a heard tail ")
    text = text.replace("vdd tau=1\n", "vdd tau=1\nVcut heard buffered DC 0 AC 1\n")
    cards, names = [], [[f"{i}x{j}" for j in range(len(levels))] for i in range(len(loads))]
    for load, row in zip(loads, names, strict=True):
        for level, name in zip(levels, row, strict=True):
            cards += [
                f"I{name} sum{name} 0 {level * cells._data.figures.unit}",
                f"X{name} sum{name} floor{name} ceiling out{name} vdd nt_neuron tau=1e-5",
                f".save v(x{name}.buffered) v(x{name}.heard)",
                *(card.replace("OUT", "out#").replace("#", name) for card in load),
            ]
    found = bench_of(cells, kit, text).run("the loop", [*cards, ".ac dec 30 10 1e8"], None)

    def margin(name):
        gain = -found[f"v(x{name}.buffered)"] / found[f"v(x{name}.heard)"]
        assert abs(gain[0]) > 10
        return 180 + np.degrees(np.unwrap(np.angle(gain))[np.flatnonzero(abs(gain) > 1)[-1] + 1])

    return np.array([[margin(name) for name in row] for row in names])


def cascode_spreads(cells, kit, sides, currents, draws, seed=0):
    """Relative deviations `[side, current]` of square 1:1 NMOS cascode mirrors, by Monte Carlo."""
    spreads = []
    for k, side in enumerate(sides):
        size, cards = f"0 nfet_06v0 w={side} l={side}", ["Vlog log 0 0"]
        for n in range(draws):
            cards += [
                f"B{n} 0 top{n} I = 10 ** v(log)",
                f"Xa{n} top{n} top{n} gate{n} {size}",
                f"Xb{n} gate{n} gate{n} 0 {size}",
                f"Xc{n} out{n} top{n} under{n} {size}",
                f"Xd{n} under{n} gate{n} 0 {size}",
                f"Vout{n} out{n} 0 2.5",
            ]
        found = bench_of(cells, kit).run("mirrors", [*cards, ".dc Vlog -8 -5 0.25"], None, seed + k)
        out = -np.array([found[f"i(vout{n})"] for n in range(draws)])
        spreads.append(
            np.interp(np.log10(currents), found["v(log)"], out.std(0, ddof=1) / out.mean(0))
        )
    return np.array(spreads)


def gm_over_id(cells, kit, side, currents):
    """Of a square NMOS in saturation, in 1/V."""
    cards = ["Vg g 0 0", "Vd d 0 1", f"X1 d g 0 0 nfet_06v0 w={side} l={side}", ".dc Vg 0.3 1.6 5m"]
    found = bench_of(cells, kit).run("a transistor", cards, None)
    logs = np.log(-found["i(vd)"])
    return np.interp(np.log(currents), logs, np.gradient(logs, found["v(g)"]))
