"""Verilog mapped to standard cells by Yosys, and a simulation of them that counts every edge.

Every cell takes one unit of time, so glitches count too. There are no wires and no buffer trees.
"""

import json
import shutil
from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from neurotile._checks.arrays import Array, Ints, Mask
from neurotile._runtime.scratch import Scratch
from neurotile.fpga.toolchain import run_tool
from neurotile.process.cost.liberty import Cell, Library

CELLS = (
    *("and2_1", "aoi21_1", "aoi22_1", "buf_1", "buf_4", "dffq_1", "dffrnq_1", "inv_1", "inv_4"),
    *("latq_1", "mux2_1", "nand2_1", "nand3_1", "nor2_1", "nor3_1", "oai21_1", "oai22_1", "or2_1"),
    *("tieh", "tiel", "xnor2_1", "xor2_1"),
)
"""What Yosys may choose from, so that a whole library gives the same figures as this part of it."""

_LATCH = """module \\$_DLATCH_P_ (input E, input D, output Q);
  {} _TECHMAP_REPLACE_ (.E(E), .D(D), .Q(Q));
endmodule
"""


class _Batch(NamedTuple):
    """All the instances of one cell."""

    cell: Cell
    inputs: Ints  # [pin, instance]: nets
    outputs: Ints

    def states(self, nets: Mask) -> Array:
        """Each one's row of the truth tables."""
        rows = np.zeros(len(self.outputs), np.uint8)
        for pin in nets.view(np.uint8).take(self.inputs)[::-1]:
            rows += rows + pin
        return rows


def synthesise(library: Library, verilog: str, top: str = "top") -> "Gates":
    """One module of some Verilog, with all that it holds."""
    short = {name.rpartition("__")[2]: name for name in library.names()}
    banned = "".join(f" -dont_use {name}" for key, name in short.items() if key not in CELLS)
    # Without `opt_merge`, each flip-flop would keep an inverter of its own for its reset.
    script = f"""read_verilog -sv top.v
        synth -flatten -top {top}
        dfflegalize -cell $_DLATCH_P_ x t:$_DLATCH_*
        techmap -map latch.v
        dfflibmap -liberty cells.lib{banned}
        opt_merge
        abc -liberty cells.lib{banned}
        read_liberty -lib cells.lib
        opt_clean -purge
        json -o top.json {top}
    """
    with Scratch() as scratch:
        files = {"top.v": verilog, "latch.v": _LATCH.format(short["latq_1"]), "top.ys": script}
        for name, text in files.items():
            (scratch.path / name).write_text(text, encoding="utf-8")
        shutil.copyfile(library.path, scratch.path / "cells.lib")
        run_tool("yosys", ["-q", "top.ys"], scratch.path)
        netlist = json.loads((scratch.path / "top.json").read_text(encoding="utf-8"))
    return Gates(library, netlist["modules"][top])


class Gates:
    """A netlist in Yosys's JSON, with its `area` in m² and its `leakage` in watts."""

    def __init__(self, library: Library, module: Mapping[str, Any]) -> None:
        self._ports = {name: _nets(port["bits"]) for name, port in module["ports"].items()}
        instances = defaultdict(list)
        for each in module["cells"].values():
            instances[each["type"]].append(each["connections"])
        self._batches = []
        for name, wired in instances.items():
            cell = library.cell(name)
            pins = np.array([_nets([w[p][0] for w in wired]) for p in (*cell.inputs, cell.output)])
            self._batches.append(_Batch(cell, pins[:-1], pins[-1]))
        self.area = sum(each.cell.area * len(each.outputs) for each in self._batches)
        self.leakage = sum(each.cell.leakage * len(each.outputs) for each in self._batches)

        used = [*self._ports.values(), *(each.outputs for each in self._batches)]
        self._values = np.arange(max(nets.max() for nets in used) + 1) == 1
        loads, self._joules = np.zeros((2, len(self._values)))  # for an edge of each net
        for cell, inputs, _ in self._batches:
            for pin, nets in zip(cell.inputs, inputs, strict=True):
                np.add.at(loads, nets, cell.capacitance(pin))
                np.add.at(self._joules, nets, cell.input_energy(pin))
        for cell, _, outputs in self._batches:
            self._joules[outputs] += cell.output_energy(loads[outputs])
        self._joules += loads * library.supply**2 / 2

        self._gates = [(each, each.cell.table()) for each in self._batches if not each.cell.store]
        self._stores = [_Store(each) for each in self._batches if each.cell.store]
        self.set()

    def get(self, port: str) -> int:
        """The value of a port."""
        return sum(1 << int(k) for k in np.flatnonzero(self._values[self._ports[port]]))

    def set(self, **ports: int) -> float:
        """Drive some inputs, and return the joules that are spent until all is still."""
        values = self._values.copy()
        for name, number in ports.items():
            values[self._ports[name]] = [number >> k & 1 for k in range(len(self._ports[name]))]
        spent = self._move(values)
        while True:
            values = self._values.copy()
            for batch, table in self._gates:
                values[batch.outputs] = table.take(batch.states(self._values))
            if (values == self._values).all():  # clocks wait for the gates, as if without skew
                for store in self._stores:
                    values[store.batch.outputs] = store.following(self._values)
                if (values == self._values).all():
                    return spent
            spent += self._move(values)

    def _move(self, values: Mask) -> float:
        moved, self._values = values != self._values, values
        return float(self._joules @ moved)


class _Store:
    """Flip-flops or latches of one kind."""

    def __init__(self, batch: _Batch) -> None:
        cell, group = batch.cell, batch.cell.store
        assert group
        self.batch, self._edged = batch, group.kind == "ff"
        keys = ("clocked_on", "next_state") if self._edged else ("enable", "data_in")
        self._tables = np.array([cell.table(group.text(key, "0")) for key in (*keys, "clear")])
        self._clocks = np.zeros(len(batch.outputs), bool)

    def following(self, nets: Mask) -> Mask:
        """Their next outputs."""
        clocks, data, clear = self._tables.take(self.batch.states(nets), axis=1)
        taken, self._clocks = clocks & ~(self._clocks & self._edged), clocks
        return np.asarray(np.where(taken, data, nets[self.batch.outputs]) & ~clear)


def _nets(bits: list[int | str]) -> Ints:
    """Yosys numbers its nets from 2, which leaves 0 and 1 to the constants."""
    return np.array([0 if bit == "x" else int(bit) for bit in bits])
