"""The reference cells against their own transistors. It needs the GF180MCU kit in $PDK_ROOT.

Run it as `python benchmarks/process.py [PART ...]`. All parts take about 25 minutes of one core.
"""

import argparse
import os
import sys
import tempfile
import time
import warnings
from pathlib import Path

from common import TESTS, hardware, one_core_libraries, timed

one_core_libraries()
sys.path.insert(0, str(TESTS))

import numpy as np

import neurotile as nt
from neurotile.library import workloads
from neurotile.machine import GainCode, SynapseChip
from neurotile.machine.fabric import fabric_of
from neurotile.machine.netlist import trace_nets
from neurotile.plot._figure import COLOURS, dress, new_figure
from neurotile.process import characterise, run_transistors
from neurotile.process.kit import find_kit
from neurotile.sim.device import Mismatch, Noise, Wiring
from neurotile.sim.device.silicon import Silicon
from support.simple import layer
from support.transistors import (
    KINDS,
    cascode_spreads,
    differences,
    gm_over_id,
    phase_margins,
    random_run,
    rests,
    simulated_rests,
)

CELLS = nt.Cells.gf180()
CONDITIONS = ("typical", 27), ("ss", 125), ("ff", -40)
CURRENTS = [1e-8, 1e-7, 1e-6, 1e-5]


def agreement():
    """Each kind of network at three conditions, and then at each of the other twelve in turn."""
    others = [(each.corner, each.temperature) for each in CELLS._data.conditions]
    others = [each for each in others if each not in CONDITIONS]
    for k, kind in enumerate(KINDS):
        for n, condition in enumerate([*CONDITIONS, *others[k :: len(KINDS)]]):
            volts, watts = differences(random_run(kind, 100 * k + n), CELLS.at(*condition), None)
            part = max(watts, key=lambda each: abs(watts[each]))
            print(
                f"{kind:14} {condition!s:18} outputs {volts:6.2%}   power {watts['all']:+6.2%}, "
                f"worst part {watts[part]:+6.2%} ({part})"
            )


def speed():
    """CPU time of whole calls, so the simulator's includes its set-up."""
    device = CELLS.device().without(Mismatch, Noise)
    for kind in ("layer", "filtered loop", "direct loop"):
        for duration in (0.03, 0.5):
            run = random_run(kind, 7, duration)
            theirs, _ = timed(lambda r=run: run_transistors(*r), lambda: os.times().children_user)
            ours = min(
                timed(lambda r=run: nt.simulate(*r, device=device), time.process_time)[0]
                for _ in range(5)
            )
            print(
                f"{kind:14} {duration:4} s: ngspice {theirs:5.1f} s, "
                f"simulator {ours * 1e3:5.1f} ms, {theirs / ours:,.0f} times"
            )


def spread():
    """Deviations over 200 chips of where the outputs rest, for small inputs and for large ones."""
    for k, kind in enumerate(("layer", "two layers", "filtered loop")):
        volts, cells = np.random.default_rng(k).uniform(1, 4, 4), CELLS.at(*CONDITIONS[k])

        def active(config, volts=volts):
            ends = np.hstack([*nt.settle(config, {"x": np.outer([1 / 8, 1], volts)}).values()])
            return np.count_nonzero((ends > 0.1) & (ends < 3.8))

        # Neurons that are off or at their ceiling would hardly spread.
        config = max((random_run(kind, 40 + n)[0] for n in range(20)), key=active)
        theirs = np.std(rests(config, volts, cells, None, range(200)), 0, ddof=1)
        chips = [simulated_rests(config, volts, cells, n) for n in range(600)]
        ratios = (np.std(chips, 0, ddof=1) / theirs)[theirs > 0.01]
        real, ours = (np.sqrt(np.mean(s**2, 1)) * 1e3 for s in (theirs, np.std(chips[:200], 0)))
        print(
            f"{kind:14} {CONDITIONS[k]!s:18} ngspice {real.round(1)} mV RMS, simulator "
            f"{ours.round(1)} mV; each of {len(ratios)} outputs above 10 mV, against 600 "
            f"simulated chips: {ratios.min():.2f} to {ratios.max():.2f} times"
        )


def stability():
    """The largest net of a neuron in two full prototypes, and any capacitor on its output."""
    nets, broadcast = [], nt.Network()
    one = broadcast.population("one", 1, threshold=-1)
    broadcast.connect(one, broadcast.population("all", 799), np.ones((799, 1)))
    for net in workloads.direct800(), broadcast:
        config = nt.compile(net, nt.Machine.prototype())
        fabric, settings = fabric_of(config.machine), config.settings()
        netlist, links = (
            trace_nets(settings, config.symbols),
            np.column_stack(fabric.links(settings)),
        )
        neuron = np.bincount(netlist.wires)[netlist.first_neuron : netlist.first_filter].argmax()
        own = links[netlist.wires[links[:, 0]] == netlist.first_neuron + neuron]
        nets.append((own, fabric.outputs[neuron]))
    links, root = max(nets, key=lambda each: len(each[0]))
    node = {wire: "OUT" if wire == root else f"w{wire}n#" for wire in np.unique(links)}
    switches = [f"X{a}s{b}n# {node[a]} {node[b]} vdd 0 vdd nt_switch" for a, b in links]
    lumped = [[f"C# OUT 0 {farads}"] for farads in np.geomspace(1e-13, 1e-9, 9)]
    margins = []
    for each in CELLS._data.conditions:
        cells = CELLS.at(each.corner, each.temperature)
        routed = [
            [*switches, *(f"C{wire}n# {name} 0 {farads}" for wire, name in node.items())]
            for farads in (cells.device().get(Wiring).capacitance, 1e-12)
        ]
        found = [
            phase_margins(cells, find_kit(), loads, levels).min()
            for loads, levels in ((routed, [0.5, 2, 3.9]), (lumped, [0.05, 0.5, 2, 3.9, 5]))
        ]
        margins.append(found)
        print(f"{cells!r}: routed {margins[-1][0]:.0f}°, lumped {margins[-1][1]:.0f}°")
    print(f"{len(node)} wires; least margins {np.min(margins, axis=0).round()}")


def mirrors():
    """Monte Carlo of cascode mirrors, beside Pelgrom's law with the kit's coefficient."""
    kit, sides = find_kit(), np.array([2e-6, 4e-6, 10e-6, 20e-6])
    batches = [cascode_spreads(CELLS, kit, sides, CURRENTS, 200, 10 * k) for k in range(5)]
    for side, found in zip(sides, np.sqrt(np.mean(np.square(batches), axis=0)), strict=True):
        area = (side - 0.4e-6) * (side + 0.5e-6)  # as the kit counts it
        law = 11.55e-9 / np.sqrt(area) * gm_over_id(CELLS, kit, side, CURRENTS)
        print(
            f"{side * 1e6:2.0f} µm: σ {np.round(100 * found, 2)} %, law {np.round(100 * law, 2)} %"
        )
    for condition in ("ff", -40), ("typical", 27), ("ss", 125):
        ohms = CELLS.at(*condition)._data.figures.worst_on_resistance
        print(f"switch at {condition}: {ohms:,.0f} Ω")


def resizing():
    """`resized`, beside cells that are characterised at those sizes."""
    machine = nt.Machine(1, 1)
    for area, current in (1 / 4, 1), (16, 1), (1, 1 / 10), (4, 4):
        guess = CELLS.resized(mirror_area=area * 20e-12, unit_current=current * 5e-7)
        with tempfile.TemporaryDirectory() as folder:
            sizes = "".join(f"{key} = {value}\n" for key, value in vars(guess._data.sizes).items())
            design = Path(folder, "cells.toml")
            design.write_text(
                f'corners = "typical"\ntemperatures = 27\ndraws = 100\n[sizes]\n{sizes}'
            )
            real = characterise(design, Path(folder, "cells.json"), workers=1)
        spreads = [Silicon(each.device(), machine, 0).gain_spreads[1:] for each in (guess, real)]
        volts, watts = differences(random_run("two layers", 3), guess, None)
        print(
            f"area × {area:g}, current × {current:g}: spreads {np.divide(*spreads).min():.2f} to "
            f"{np.divide(*spreads).max():.2f} times, lag {guess.lag(machine) * 1e6:.1f} for "
            f"{real.lag(machine) * 1e6:.1f} µs, outputs {volts:.2%}, power {watts['all']:+.1%}"
        )


def curves():
    """Draw docs/images/transistors.png."""
    figure = new_figure(11, 3.5, "The paper's curves, from transistors")
    neuron, synapse, codes = figure.subplots(1, 3)
    ramp = {"x": ([0, 0.1], [0, 4])}, 0.1, 2.5e-4
    for (corner, celsius), colour, width in zip(CONDITIONS, COLOURS, (3.2, 1.9, 0.8), strict=False):
        style = {"color": colour, "lw": width}
        cells = CELLS.at(corner, celsius)
        net = nt.Network()
        net.connect(net.input("x", 1), net.population("h", 1, threshold=1.5, floor=1), [[1.5]])
        trace = run_transistors(nt.compile(net), *ramp, cells=cells).trace
        neuron.plot(60 * trace.t, trace["h"], label=f"{corner}, {celsius} °C", **style)
        gains = np.array([1 / 8, 1 / 4, 1 / 2, 3 / 4, -1 / 8, -1 / 4, -1 / 2, -3 / 4])
        config = layer(gains[:, None], threshold=np.where(gains < 0, -3.5, 0))
        trace = run_transistors(config, *ramp, cells=cells).trace
        synapse.plot(40 * trace.t[1:], trace["h"][1:] - 3.5 * (gains < 0), **style)
    for name, colour in zip(("sum", "exponent"), COLOURS[3:], strict=False):
        code = getattr(GainCode, name)()
        config = layer(
            code.table[:, None], machine=nt.Machine(2, 1, synapse=SynapseChip(gains=code))
        )
        found = run_transistors(config, {"x": 0.375}, 2e-3).trace["h"][-1] / 0.375
        codes.plot(code.table, color=colour, lw=0.8)
        codes.plot(found, "o", color=colour, ms=3.5, label=f"{name} code")
    neuron.set(xlabel="sum of the synapses (V)", ylabel="output (V)")
    synapse.set(xlabel="line (V)", ylabel="change of the output (V)")
    codes.set(xlabel="code", ylabel="gain")
    dress(neuron, "Neuron", "threshold 1.5 V, floor 1 V")
    dress(synapse, "Synapse", "gains of ±1/8, 1/4, 1/2, 3/4")
    dress(codes, "Gains", "lines are ideal")
    for axes in neuron, codes:
        axes.legend(fontsize=8.5, frameon=False)
    figure.savefig(Path(__file__).parents[1] / "docs" / "images" / "transistors.png", dpi=100)


PARTS = {f.__name__: f for f in (agreement, speed, spread, stability, mirrors, resizing, curves)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    chosen = parser.parse_args().parts or PARTS
    if unknown := set(chosen) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}; choose from {', '.join(PARTS)}")
    warnings.filterwarnings("ignore", "neurons clipped")
    print(hardware())
    for name in chosen:
        print(f"\n{name}: {PARTS[name].__doc__}")
        PARTS[name]()
