"""A digital multiply-add array in the same process, that does the work of one configuration.

Once a sample it works out every synapse in use and every filter, with one multiply-add each. It has
as many units as it needs to keep pace, and only the memory that this configuration needs. Its
control logic and any converters are left out, which favours it.
"""

import math
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from neurotile.machine import Configuration
from neurotile.machine.netlist import trace_nets
from neurotile.process.cost.laws import shipped

BITS = 8
"""Of a weight, and of a signal."""
WORDS = 32
"""In a bank of latches. Only one bank is at work at a time."""

UNIT = f"""module top (input ck, input first, input signed [{BITS - 1}:0] weight,
    input [{BITS - 1}:0] value, output reg signed [{3 * BITS - 1}:0] sum);
  reg signed [{BITS - 1}:0] w;
  reg [{BITS - 1}:0] x;
  always @(posedge ck) begin
    w <= weight;
    x <= value;
    sum <= (first ? 0 : sum) + w * $signed({{1'b0, x}});
  end
endmodule
"""
BANK = f"""module top (input ck, input [$clog2({WORDS}) - 1:0] to, source,
    input [{BITS - 1}:0] data, output reg [{BITS - 1}:0] word);
  reg [{WORDS * BITS - 1}:0] words;
  genvar g;
  for (g = 0; g < {WORDS}; g = g + 1) begin
    wire open = ck && to == g;
    always @* if (open) words[{BITS} * g +: {BITS}] = data;
  end
  integer k;
  always @* begin
    word = 0;
    for (k = 0; k < {WORDS}; k = k + 1)
      word = word | words[{BITS} * k +: {BITS}] & {{{BITS}{{source == k}}}};
  end
endmodule
"""


@dataclass(frozen=True, kw_only=True)
class Digital:
    """The cost of a digital multiply-add array that does the same work.

    Attributes
    ----------
    units
        The number of multiply-add units that it needs to keep pace.
    operations
        The number of multiply-adds in the run.
    energy
        Joules for the run.
    """

    units: int
    operations: float
    energy: float
    _memories: Mapping[int, int] = field(repr=False)  # bits, by the checksum of a configuration

    @property
    def area(self) -> float:
        """The area of its units and its memory, in m²."""
        bits, figures = sum(self._memories.values()), shipped()
        return float(self.units * figures["unit"]["area"] + bits * figures["memory"]["area"])


def together(*arrays: tuple[Digital, float]) -> Digital:
    """The array that does the work of several, each so many times."""
    return Digital(
        units=max(each.units for each, _ in arrays),
        operations=sum(each.operations * times for each, times in arrays),
        energy=sum(each.energy * times for each, times in arrays),
        _memories={key: bits for each, _ in arrays for key, bits in each._memories.items()},
    )


def digital_array(config: Configuration, updates: float, duration: float, clock: float) -> Digital:
    """The cost of so many `updates` of everything in `duration` seconds, at `clock` Hz."""
    unit, memory, settings = shipped()["unit"], shipped()["memory"], config.settings()
    used = config.machine.synapse.gains.decode(settings.weights) != 0  # [tile, line, neuron]
    lines, neurons = used.any(axis=2).sum(axis=1), used.any(axis=1).sum(axis=1)
    synapses = int(np.count_nonzero(used))
    filters = len(trace_nets(settings, config.symbols).filter_sites)

    narrow, wide = config.symbols.channels + int(neurons.sum()), 2 * BITS  # filters move by little
    address = max(narrow + filters - 1, 1).bit_length()
    # Weights are kept as a matrix for each tile, or as a list with addresses if that is smaller.
    dense = int(lines @ (neurons * BITS + address))
    fixed = min(dense, synapses * (BITS + address)) + filters * (wide + address)
    written = narrow * BITS + filters * wide
    read = fixed + (synapses + filters) * BITS + filters * wide

    operations = (synapses + filters) * updates
    units = max(math.ceil(operations / (duration * clock)), 1)
    leakage = units * unit["leakage"] + (fixed + written) * memory["leakage"]
    traffic = updates * (read * memory["read"] + written * memory["write"])
    return Digital(
        units=units,
        operations=operations,
        energy=operations * unit["energy"] + traffic + leakage * duration,
        _memories={zlib.crc32(config.bits): fixed + written},
    )
