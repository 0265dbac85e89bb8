"""A configured set of chips as a SPICE netlist: behavioural neurons, real R and C.

The netlist is written from the settings, wire by wire, and uses none of the simulator's reduced
equations. A circuit simulator is therefore an independent check of them.
"""

import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from neurotile._checks.arrays import Floats
from neurotile._checks.scalars import finite
from neurotile.machine.configuration import Configuration, require_configuration
from neurotile.machine.curve import Curve, simplified
from neurotile.machine.fabric import fabric_of
from neurotile.machine.netlist import UNDRIVEN, VREF
from neurotile.machine.settings import SWITCHES, Settings
from neurotile.machine.symbols import REFERENCE, Symbols
from neurotile.machine.transfer import ceiling_of
from neurotile.sim.clock import LONGEST, TICK, to_ticks
from neurotile.sim.device import Converters, Device, Noise, Wiring
from neurotile.sim.device.mirrors import LEVEL, SOFTNESS
from neurotile.sim.parts import Parts, realise
from neurotile.sim.stimulus import Inputs, Stimulus
from neurotile.sim.support import IN_CIRCUIT, Support

SUPPORT = Support("the SPICE netlist", IN_CIRCUIT)

_FARADS = 1e-9  # of the capacitor that holds each neuron's and each filter's state
_OHMS = 1e6  # of the resistor on which a neuron's synapse currents add up
_CLOSED = 1e-3  # ohms of an ideal switch: SPICE has no resistor of 0
_TABLE_ERROR = 1e-5  # volts by which a curve may move when points are left out
_STEPS = 10  # at least, for each sample

FILTER = (
    ".subckt filter in out tau=5m",
    "Ein u 0 in 0 1",
    f"Rlag u x {{tau / {_FARADS:g}}}",
    f"Cstate x 0 {_FARADS:g}",
    "Eout out 0 x 0 1",
    ".ends",
)


def spice_netlist(
    config: Configuration,
    inputs: Inputs | None = None,
    duration: float = 0.1,
    sample: float = 1e-3,
    *,
    device: Device | None = None,
    seed: int = 0,
) -> str:
    """The ngspice netlist of a transient run from 0 V, as text.

    It has every effect of the device but `Noise` and `Converters`, and warns of those.

    Parameters
    ----------
    config
        The result of `compile`, or of `Configuration.load`.
    inputs
        Volts for each input, as for `simulate`.
    duration
        Seconds to simulate.
    sample
        Seconds. SPICE takes at least ten steps in each such interval.
    device, seed
        The flaws of the simulated chips (none by default), and the number that names one set of
        them.
    """
    parts = realise(require_configuration(config), device, seed)
    stimulus = Stimulus(config.symbols.inputs, inputs)
    duration = finite("duration (s)", duration, 1e-9, LONGEST)
    sample = finite("sample (s)", sample, 1e-9, LONGEST)
    SUPPORT.warn(config.machine, parts.device, stacklevel=2)
    writer = Writer(parts)
    step = min(sample, duration) / _STEPS
    lines = [
        *writer.heading(seed),
        *writer.models(),
        *section("The host's sources, on the pads", writer.sources(stimulus, duration)),
        *section("Closed switches", writer.switches()),
        *section("Capacitance, leakage and coupling of the driven wires", writer.parasitics()),
        *section("Filters", writer.filters()),
        *section("Synapses and neurons", writer.neurons()),
        "",
        *(f".save v({node})" for nodes in output_nodes(config.symbols).values() for node in nodes),
        ".options method=gear reltol=1e-4 vntol=1e-5",
        f".tran {step:.9g} {duration:.12g} 0 {step:.9g} uic",
        ".end",
    ]
    return "\n".join(lines) + "\n"


def output_nodes(symbols: Symbols) -> dict[str, list[str]]:
    """The node of each element of each population: `h[2]` is `h_2`.

    SPICE knows no case and few characters, so a name may lose some, or gain a prefix.
    """
    nodes: dict[str, list[str]] = {}
    taken = set[str]()
    for name, neurons in symbols.populations.items():
        stem = re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")
        while stem in taken or not stem[:1].isalpha():
            stem = f"p{stem}"
        taken.add(stem)
        nodes[name] = [f"{stem}_{k}" for k in range(len(neurons))]
    return nodes


def section(title: str, cards: Iterator[str]) -> list[str]:
    """Some cards under a title, if there are any."""
    return ["", f"* {title}", *body] if (body := list(cards)) else []


def _table(start: str, argument: str, curve: Curve) -> list[str]:
    """A card that ends in a curve. SPICE carries the end segments on, so flat ones are added."""
    curve = simplified(curve, _TABLE_ERROR)
    x = np.r_[curve.x[0] - 1, curve.x, curve.x[-1] + 1]
    pairs = [f", {a!r}, {b:.9g}" for a, b in zip(x.tolist(), curve(x), strict=True)]
    rows = ("+ " + "".join(pairs[k : k + 4]) for k in range(0, len(pairs), 4))
    return [f"{start} pwl({argument}", *rows, "+ )"]


class Writer:
    """The cards of one configuration. Only the user's nodes have an underscore in their names."""

    def __init__(self, parts: Parts) -> None:
        self.machine, self.symbols, self.parts = parts.machine, parts.config.symbols, parts
        self.fabric = fabric = fabric_of(parts.config.machine)
        self.wiring = parts.wiring or Wiring(on_resistance=0)
        self.bends = bool(parts.compression or self.machine.synapse.curve)
        self.links = np.column_stack(fabric.links(parts.settings))

        # A neuron that nothing hears or records is left out, and its wire counts as undriven.
        named = [neuron for each in self.symbols.populations.values() for neuron in each]
        heard = np.isin(fabric.outputs, self.links)
        self.used = np.union1d(np.array(named, np.int64), np.flatnonzero(heard))
        driven = parts.netlist.wires != UNDRIVEN
        driven[np.delete(fabric.outputs, self.used)] = False

        self.nodes = {int(w): f"pad{w - fabric.first_pad}" for w in np.flatnonzero(driven)}
        for kind, wires in zip("hvt", self._bundles(), strict=True):
            for row, column, track in np.argwhere(driven[wires]):
                self.nodes[int(wires[row, column, track])] = f"{kind}{row}c{column}t{track}"
        self.aliases: list[tuple[str, int]] = []
        for name, nodes in output_nodes(self.symbols).items():
            self.aliases += zip(nodes, self.symbols.populations[name], strict=True)

    def _bundles(self) -> tuple[NDArray[np.int32], ...]:
        return self.fabric.horizontal, self.fabric.vertical, self.fabric.through

    def node(self, wire: int | np.integer) -> str:
        """A wire without a driver is at 0 V, which is SPICE's ground."""
        return self.nodes.get(int(wire), "0")

    def heading(self, seed: int) -> Iterator[str]:
        yield f"neurotile netlist, format 1: {self.parts.config.machine!r}"
        yield f"* Chip seed {seed} of {self.parts.device.without(Noise, Converters)!r}"
        yield from self.legend()

    def legend(self) -> Iterator[str]:
        yield "* Run it with: ngspice -b -r trace.raw THIS_FILE"
        yield "* Wires are named by kind (h and v in a switch chip, t through a tile), row,"
        yield "* chip column and track. A wire that nothing drives is ground."
        for name, nodes in output_nodes(self.symbols).items():
            if nodes:
                yield f"* Population {name!a} is nodes {nodes[0]} to {nodes[-1]}"

    def models(self) -> Iterator[str]:
        chip, target = self.machine.neuron, "(v(sum) > 0 ? min(low + v(sum), high) : 0)"
        cards = []
        if chip.curve:
            scale, target = f"(high / {ceiling_of(chip):.9g})", "v(target)"
            raised = f"(v(sum) + (v(sum) > 0 ? low : 0)) / max({scale}, 1e-9)"
            cards = _table(f"Btarget target 0 V = {scale} *", raised, chip.curve)
        rate = f"({target} - v(x)) / {self.parts.neuron_tau:.9g}"
        if (slew := self.parts.slew_rate) < np.inf:
            rate = f"max(min({rate}, {slew:.9g}), {-slew:.9g})"
        yield from (
            "",
            ".subckt neuron sum out low=0 high=4 offset=0",
            f"Rsum sum 0 {_OHMS:g}",
            f"Ioffset 0 sum {{offset / {_OHMS:g}}}",
            *cards,
            f"Bcharge 0 x I = {_FARADS:g} * ({rate})",
            f"Cstate x 0 {_FARADS:g}",
            "Eout out 0 x 0 1",
            ".ends",
            "",
            *FILTER,
        )
        heard = "v(in)"
        if knee := self.parts.compression:
            within = f"max(min(v(in), {knee.start:.9g}), {-knee.start:.9g})"
            excess = f"(v(in) - {within})"
            heard = f"{within} + {excess} / (1 + abs{excess} / {knee.headroom:.9g})"
        if self.bends:
            curve = self.machine.synapse.curve
            cards = _table("Bout out 0 V =", heard, curve) if curve else [f"Bout out 0 V = {heard}"]
            yield from ("", ".subckt compress in out", *cards, ".ends")

    def sources(self, stimulus: Stimulus, duration: float) -> Iterator[str]:
        end = int(to_ticks(duration))
        table = stimulus.table(0, end)
        ticks = np.unique(np.clip(np.r_[0, table.times, end], 0, end))
        times, volts = ticks * TICK, table.at(ticks)
        for pad, channel in self.symbols.pads.items():
            yield f"* {self.symbols.channel_name(channel)!a}"
            steady = np.full(len(times), self.machine.reference)
            wave = steady if channel == REFERENCE else volts[:, channel]
            yield from self.source(f"pad{pad}", times, wave)

    def source(self, node: str, times: Floats, wave: Floats) -> Iterator[str]:
        if np.ptp(wave) == 0:
            yield f"V{node} {node} 0 DC {wave[0]:.9g}"
            return
        corner = np.r_[True, (wave[1:-1] != wave[:-2]) | (wave[1:-1] != wave[2:]), True]
        pairs = [f"{t:.15g} {v:.7g}" for t, v in zip(times[corner], wave[corner], strict=True)]
        yield f"V{node} {node} 0 PWL("
        yield from ("+ " + "  ".join(pairs[k : k + 4]) for k in range(0, len(pairs), 4))
        yield "+ )"

    def switches(self) -> Iterator[str]:
        ohms = max(self.wiring.on_resistance, _CLOSED)
        for k, (one, other) in enumerate(self.links):
            if one in self.nodes:
                yield f"Rswitch{k} {self.node(one)} {self.node(other)} {ohms:.9g}"

    def parasitics(self) -> Iterator[str]:
        wiring = self.wiring
        everything = Settings.blank(self.parts.config.machine)
        for name in SWITCHES:
            getattr(everything, name)[:] = True
        switches = np.bincount(np.concatenate(self.fabric.links(everything)))
        for wire, node in self.nodes.items():
            if wiring.capacitance:
                yield f"C{node} {node} 0 {wiring.capacitance:.9g}"
            if wiring.off_resistance:
                yield f"Rleak{node} {node} 0 {wiring.off_resistance / switches[wire]:.9g}"
        for wires in self._bundles() if wiring.coupling else ():
            pairs = np.column_stack([wires[..., :-1].ravel(), wires[..., 1:].ravel()])
            for one, other in pairs[np.isin(pairs, list(self.nodes)).any(axis=1)]:
                yield f"Cbeside{one} {self.node(one)} {self.node(other)} {wiring.coupling:.9g}"

    def filters(self) -> Iterator[str]:
        sites, inputs, outputs = self.fabric.filters(self.parts.settings)
        taus = self.parts.filter_taus
        for site, one, other, tau in zip(sites, inputs, outputs, taus, strict=True):
            yield f"Xfilter{site} {self.node(one)} {self.node(other)} filter tau={tau:.9g}"

    def neurons(self) -> Iterator[str]:
        parts, compressed = self.parts, set[str]()
        for neuron in self.used.tolist():
            tile, row = neuron // self.machine.neuron.neurons, parts.gains[[neuron]]
            yield f"* {self.symbols.neuron_name(neuron)!a}"
            first = parts.gains.indptr[neuron]
            for entry, (line, gain) in enumerate(zip(row.indices, row.data, strict=True), first):
                heard = self.node(self.fabric.lines[tile, line])
                if self.bends and parts.netlist.lines[tile, line] != VREF:
                    if heard not in compressed:
                        compressed.add(heard)
                        yield f"Xcompress{heard} {heard} soft{heard} compress"
                        if parts.bows is not None:
                            v = f"v(soft{heard})"
                            bow = f"{v} * ({LEVEL} - abs({v})) / (abs({v}) + {SOFTNESS})"
                            yield f"Bbow{heard} bow{heard} 0 V = {bow}"
                    if parts.bows is not None:
                        siemens = parts.bows[entry] / _OHMS
                        yield f"Gbow{neuron}l{line} 0 sum{neuron} bow{heard} 0 {siemens:.9g}"
                    heard = f"soft{heard}"
                yield f"Gn{neuron}l{line} 0 sum{neuron} {heard} 0 {gain / _OHMS:.9g}"
            yield (
                f"Xneuron{neuron} sum{neuron} {self.node(self.fabric.outputs[neuron])} neuron "
                f"low={parts.floors[neuron]:.9g} high={parts.ceilings[neuron]:.9g} "
                f"offset={parts.offsets[neuron]:.9g}"
            )
        yield from self.probes()

    def probes(self) -> Iterator[str]:
        for alias, neuron in self.aliases:
            yield f"Eprobe{alias} {alias} 0 {self.node(self.fabric.outputs[neuron])} 0 1"
