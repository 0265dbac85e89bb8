"""An unrolled model: the chains of every layer, and the voltage scale of every signal."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from neurotile._checks.arrays import Floats, Ints
from neurotile.compiler import compile
from neurotile.frontends.trained.column import in_one_column
from neurotile.frontends.trained.graph import Graph
from neurotile.library.layers.builder import Coding, LayerBuilder
from neurotile.library.layers.scaling import Scaling
from neurotile.library.layers.wiring import FINE, OUTPUT, Group, wire
from neurotile.machine import Configuration, Machine
from neurotile.network import Network


@dataclass(frozen=True, eq=False, kw_only=True)
class Layout:
    """A graph of plain layers as chains, whose weights are all exact codes."""

    graph: Graph
    machine: Machine | None
    layers: dict[str, list[Group]]
    passes: dict[str, int]
    """The synapses that hold each weight, by layer."""
    scaling: Scaling
    """Of every column, in the volts that synapses hear."""
    wide: bool
    """Whether it is for one column of wide tiles, in the absence of a machine."""

    @cached_property
    def builder(self) -> LayerBuilder:
        """For the machine's chips."""
        return LayerBuilder(self.machine or Machine(1, 1))

    @cached_property
    def network(self) -> Network:
        """From `INPUT` to `OUTPUT`."""
        return wire(self.builder, self.graph.inputs, self.layers)

    @property
    def neurons(self) -> int:
        """How many the network has."""
        return sum(each.size for each in self.network.populations.values())

    @cached_property
    def inputs(self) -> Scaling:
        """In the volts that the host drives."""
        return self._on_lines(slice(self.graph.inputs), paired=False)

    @cached_property
    def outputs(self) -> Scaling:
        """In the volts that it reads."""
        paired = self.layers[OUTPUT][0].chains.coding is Coding.PAIRED
        return self._on_lines(self.graph.layers[-1].span, paired=paired)

    @property
    def on_offset(self) -> set[str]:
        """The populations that ride on an offset, and so clip at 0 V too."""
        own = {name for name, x in self.layers.items() if x[0].chains.coding is Coding.OFFSET}
        return own | {name + FINE for name in self.layers}

    def compiled(self) -> Configuration:
        """The network, placed and routed."""
        return in_one_column(self.network) if self.wide else compile(self.network, self.machine)

    def run(self, rows: Floats) -> tuple[Floats, Floats]:
        """The outputs `[output, example]` on ideal chips, and the volts by which each row clips."""
        volts = self.graph.padded(self.builder.rectifier.heard(self.inputs.to_volts(rows)).T)
        excess = np.zeros(len(rows))
        for layer, groups in zip(self.graph.layers, self.layers.values(), strict=True):
            read = layer is self.graph.layers[-1]
            for group in groups:
                chains, heard = group.chains, volts[group.columns]
                out, beyond = self.builder.run(chains.stages, heard, chains.coding, read=read)
                volts[layer.span][group.rows], excess = out, np.maximum(excess, beyond)
        return part_of(self.scaling, layer.span).from_volts(volts[layer.span].T).T, excess

    def _on_lines(self, columns: slice, *, paired: bool) -> Scaling:
        heard, gain = part_of(self.scaling, columns), self.builder.rectifier.synapse_gain
        return Scaling(gain=heard.gain / gain, offset=heard.offset / gain, paired=paired)


def part_of(scaling: Scaling, columns: slice | Ints) -> Scaling:
    """The scaling of some columns."""
    return Scaling(gain=scaling.gain[columns], offset=scaling.offset[columns])
