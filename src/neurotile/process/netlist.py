"""A routed configuration as a netlist of transistors, and its run in ngspice."""

import re
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from neurotile._checks.arrays import Floats
from neurotile._checks.scalars import expect, finite, whole
from neurotile._files.disk import StrPath
from neurotile.errors import NeurotileWarning, ParameterError
from neurotile.machine import Configuration
from neurotile.machine.configuration import require_configuration
from neurotile.process.benches import OPTIONS
from neurotile.process.cells import Cells
from neurotile.process.kit import find_kit, model_cards
from neurotile.process.ngspice import LINKED_KIT, run_transient, trace_of
from neurotile.process.reference import FLOOR_RATIO, SIGNS, bias_cards
from neurotile.process.supply import PARTS, PoweredRun, Usage, unlike_cells
from neurotile.sim.clock import LONGEST
from neurotile.sim.device import Mismatch
from neurotile.sim.parts import realise
from neurotile.sim.spice import FILTER, Writer, output_nodes, section
from neurotile.sim.stimulus import Inputs, Stimulus

_WAKING = 1e-7  # s in which the sources rise from 0 V
_STEPS = 10, 25  # at least, in each sample and in each filter's time constant
_SUPPLIED = tuple(part for part in PARTS if part != "filters")
_MOST_SYNAPSES = 5000  # in a run. ngspice would take hours over more.


def transistor_netlist(
    config: Configuration,
    inputs: Inputs | None = None,
    duration: float = 0.1,
    sample: float = 1e-3,
    *,
    cells: Cells | None = None,
    seed: int | None = None,
    pdk: StrPath | None = None,
) -> str:
    """The transistor-level ngspice netlist of a run from rest. The filters stay behavioural.

    Parameters
    ----------
    config
        The result of `compile`, or of `Configuration.load`.
    inputs
        Volts for each input, by name, as for `simulate`.
    duration, sample
        The length of the run and the time between samples, in seconds.
    cells
        The subcircuits, and the corner and temperature. The default is `Cells.gf180()`.
    seed
        Turns on the kit's mismatch. ngspice draws it, so the chip is not that of `simulate`.
    pdk
        The folder that holds `gf180mcuD`. The default is `$PDK_ROOT`.
    """
    writer, kit = _Transistors(config, cells, seed), find_kit(pdk)
    if not re.fullmatch(r"[A-Za-z0-9_./:+@~-]+", kit.as_posix()):
        warnings.warn(
            f"ngspice cannot read the path {str(kit)!r}, so the netlist looks for {LINKED_KIT} in "
            "the folder where it runs; put a link to the kit there",
            NeurotileWarning,
            stacklevel=2,
        )
        kit = LINKED_KIT
    return writer.deck(kit, inputs, duration, sample)


def run_transistors(
    config: Configuration,
    inputs: Inputs | None = None,
    duration: float = 0.1,
    sample: float = 1e-3,
    *,
    cells: Cells | None = None,
    seed: int | None = None,
    pdk: StrPath | None = None,
) -> PoweredRun:
    """Simulate a configuration at transistor level in ngspice, up to 5,000 synapses.

    Parameters
    ----------
    config, cells, seed, pdk
        As for `transistor_netlist`.
    inputs, duration, sample
        As for `simulate`: volts for each input, then the run and its sampling in seconds.

    Returns
    -------
    trace : Trace
        The volts of each population.
    watts : dict
        The supply power of the "converters", "synapses", "neurons" and "bias" at each sample.
    """
    writer, kit = _Transistors(config, cells, seed), find_kit(pdk)
    if (count := len(writer.usage.lines)) > _MOST_SYNAPSES:
        raise ParameterError(
            f"{count:,} synapses are too many to run as transistors, past the limit of "
            f"{_MOST_SYNAPSES:,}; check a part of the network, or export its netlist"
        )
    found = run_transient(writer.deck(LINKED_KIT, inputs, duration, sample), duration, kit)
    trace, volts = trace_of(found, config.symbols, duration, sample), writer.cells.supply
    watts = {k: -volts * np.interp(trace.t, found["time"], found[f"i(v{k})"]) for k in _SUPPLIED}
    return PoweredRun(trace, watts)


class _Transistors(Writer):
    """The behavioural netlist's wires, with cells for its switches, synapses and neurons."""

    def __init__(self, config: Configuration, cells: Cells | None, seed: int | None) -> None:
        machine = require_configuration(config).machine
        self.cells = Cells.gf180() if cells is None else expect(cells, Cells, "Cells.gf180()")
        self.seed = None if seed is None else whole("seed", seed)
        if why := unlike_cells(machine):
            raise ParameterError(f"{why}; compile for a machine without that")
        device = self.cells.device()
        super().__init__(
            realise(config, device.without(Mismatch) if seed is None else device, seed or 0)
        )
        self.usage = Usage(config)

    def deck(self, kit: Path, inputs: Inputs | None, duration: float, sample: float) -> str:
        cells, stimulus = self.cells, Stimulus(self.symbols.inputs, inputs)
        duration = finite("duration (s)", duration, 10 * _WAKING, LONGEST)
        sample = finite("sample (s)", sample, 1e-9, LONGEST)
        step = min(
            min(sample, duration) / _STEPS[0],
            self.parts.filter_taus.min(initial=np.inf) / _STEPS[1],
        )
        outputs = [node for nodes in output_nodes(self.symbols).values() for node in nodes]
        lines = [
            f"neurotile transistor netlist, format 1: {self.parts.config.machine!r}",
            "* A schematic, with no layout. The filters and the bias sources are behavioural.",
            *self.legend(),
            "",
            *model_cards(kit, cells.corner, cells.temperature, self.seed),
            "",
            cells._data.subcircuits.text,
            *FILTER,
            *section("Supplies, one for each kind of part", self.supplies()),
            *section("The host's sources, on the pads", self.sources(stimulus, duration)),
            *section("Closed switches", self.switches()),
            *section("Capacitance of the driven wires and their open switches", self.parasitics()),
            *section("Filters", self.filters()),
            *section("Converters, ranges and synapses", self.synapses()),
            *section("Floors and neurons", self.neurons()),
            *section("The run starts from rest", self.rest()),
            "",
            *(f".save v({node})" for node in outputs),
            *(f".save i(v{part})" for part in _SUPPLIED),
            f"{OPTIONS} method=gear",
            f".tran {step:.9g} {duration:.12g} 0 {step:.9g}",
            ".end",
        ]
        return "\n".join(lines) + "\n"

    def supplies(self) -> Iterator[str]:
        for part in _SUPPLIED:
            yield f"V{part} {part} 0 {self.cells.supply:g}"
        yield f"Vswitches on 0 {self.cells.supply:g}"
        yield f"Vceiling ceiling 0 {self.parts.config.machine.neuron.ceiling:.9g}"
        yield from bias_cards(self.cells.supply, "bias", max(len(self.usage.chips), 1))

    def source(self, node: str, times: Floats, wave: Floats) -> Iterator[str]:
        late = times > _WAKING
        first = np.interp(_WAKING, times, wave)
        return super().source(node, np.r_[0, _WAKING, times[late]], np.r_[0, first, wave[late]])

    def switches(self) -> Iterator[str]:
        for k, (one, other) in enumerate(self.links):
            if one in self.nodes:
                yield f"Xswitch{k} {self.node(one)} {self.node(other)} on 0 on nt_switch"

    def synapses(self) -> Iterator[str]:
        usage = self.usage
        for line in np.unique(usage.lines):
            heard = self.node(self.fabric.lines.flat[line])
            yield f"Xconverter{line} {heard} drive{line} converters nt_converter"
        firsts = set(usage.rails.tolist())
        for k, line in enumerate(usage.lines):
            sign, neuron = SIGNS[usage.signs[k]], usage.listeners[k]
            rail = f"{sign}{line}r{usage.ranges[k]}"
            if k in firsts:
                ratio = f"ratio={usage.ratios[k]:.9g}"
                yield f"X{rail} drive{line} {rail} converters nt_{sign}_range {ratio}"
            units = f"units={usage.units[k]:.9g}"
            yield f"Xn{neuron}l{line} {rail} sum{neuron} synapses nt_{sign} {units}"

    def neurons(self) -> Iterator[str]:
        usage, chip = self.usage, self.machine.neuron
        for k, volts in zip(usage.chips, usage.chip_floors, strict=True):
            if volts:
                yield from self.source(f"level{k}", np.array([0, 2 * _WAKING]), np.full(2, volts))
                yield f"Xlevel{k} level{k} lift{k} bias nt_converter"
                yield f"Xlift{k} lift{k} floors{k} bias nt_excite_range ratio={FLOOR_RATIO}"
        for k, floor in zip(usage.neurons.tolist(), usage.floors, strict=True):
            yield f"* {self.symbols.neuron_name(k)!a}"
            if floor:
                rail = f"floors{k // chip.neurons}"
                yield f"Xfloor{k} {rail} floor{k} neurons nt_excite units={1 / FLOOR_RATIO:g}"
            out = self.node(self.fabric.outputs[k])
            yield f"Xneuron{k} sum{k} floor{k} ceiling {out} neurons nt_neuron tau={chip.tau:.9g}"
        yield from self.probes()

    def rest(self) -> Iterator[str]:
        for neuron in self.usage.neurons:
            yield f".ic v({self.node(self.fabric.outputs[neuron])})=0"
        for site in self.parts.netlist.filter_sites:
            yield f".ic v(xfilter{site}.x)=0"
