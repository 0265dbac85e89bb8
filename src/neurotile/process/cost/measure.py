"""Measures the logic on a cell library, and fits the laws of `laws` to what it finds.

Each chip is synthesised from its RTL, and then driven at its pins as the board drives it.
"""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from neurotile.errors import FileError
from neurotile.hw.chips import CHIPS
from neurotile.hw.ports import ChainOp
from neurotile.hw.verilog import convert
from neurotile.machine import GainCode, Machine, NeuronChip, SwitchChip, SynapseChip
from neurotile.machine.registers import ChipKind, layout_of
from neurotile.process.cost import digital, laws
from neurotile.process.cost.gates import Gates, synthesise
from neurotile.process.cost.liberty import Library

Sample = tuple[str, laws.Terms, float]
"""A law, its terms, and the value that was measured."""

_LIBRARY = "libs.ref/gf180mcu_fd_sc_mcu7t5v0/lib/gf180mcu_fd_sc_mcu7t5v0__tt_025C_5v00.lib"
_OPERATIONS = 256  # of the digital array, to average over


def library_of(kit: Path) -> Library:
    """The 5 V cells of the folder `gf180mcuD`, at the typical corner."""
    if not (path := kit / _LIBRARY).is_file():
        raise FileError(f"{path}: the kit has no such cell library; install the whole kit")
    return Library(path)


def chips_of(neurons: int, lines: int, mirrors: int = 3, range_bits: int = 2) -> Machine:
    """A machine whose chips have these sizes."""
    gains = GainCode(tuple(2.0 ** np.arange(mirrors)), tuple(np.arange(1.0 * 2**range_bits) + 1))
    return Machine(
        1, 1, neuron=NeuronChip(neurons=neurons), synapse=SynapseChip(lines=lines, gains=gains),
        switch=SwitchChip(tracks=lines, filters=lines // 4),
    )  # fmt: skip


FITTED: tuple[tuple[ChipKind, Machine], ...] = (
    *(("switch", chips_of(1, lines)) for lines in (2, 6, 16, 32)),
    *(("neuron", chips_of(neurons, 64)) for neurons in (2, 16, 64)),
    *(("synapse", chips_of(4, 8, 4, bits)) for bits in range(6)),
    ("synapse", chips_of(16, 32)),
)
"""The chips to which the shipped laws were fitted."""


def _pulse(gates: Gates, **pins: int) -> float:
    return gates.set(**pins) + gates.set(ck=1) + gates.set(ck=0)


def write(gates: Gates, data: bytes) -> float:
    """Shift a page into a chip and commit it. Return the joules."""
    spent = gates.set(select=1)
    spent += sum(_pulse(gates, op=ChainOp.SHIFT.value, din=byte) for byte in data)
    return spent + _pulse(gates, op=ChainOp.COMMIT.value) + gates.set(select=0)


def latch(gates: Gates) -> float:
    """Latch a chip. Return the joules."""
    return _pulse(gates, op=ChainOp.LATCH.value) + gates.set(op=ChainOp.SHIFT.value)


def measure_chip(library: Library, machine: Machine, kind: ChipKind) -> list[Sample]:
    """A sample of each law that applies to one kind of chip."""
    gates = synthesise(library, convert(CHIPS[kind](machine), "top"))
    size, rng = layout_of(machine).registers[kind].size, np.random.default_rng(0)
    held = laws.store_terms(machine, kind)
    if kind != "switch":
        held |= laws.decoder_terms(machine) if kind == "synapse" else laws.token_terms(machine)
    samples = [("area", held, gates.area), ("leakage", held, gates.leakage)]

    idle = float(np.mean([_pulse(gates, din=byte) for byte in rng.bytes(16)]))
    samples.append(("pulse", laws.pulse_terms(size), idle))
    old = bytes(size)
    for density in (0.1, 0.5, 0.5):
        new = np.packbits(rng.random(8 * size) < density).tobytes()
        samples += [
            ("write", laws.write_terms(old, new), write(gates, new) - (size + 1) * idle),
            ("latch", laws.latch_terms(machine, kind, old, new), latch(gates)),
            ("latch", laws.latch_terms(machine, kind, new, new), latch(gates)),
        ]
        old = new
    if kind == "neuron":
        step = gates.set(mux_ck=1) + gates.set(mux_ck=0)
        samples.append(("step", laws.token_terms(machine), step))
    return samples


def fit(samples: Iterable[Sample]) -> dict[str, dict[str, float]]:
    """The prices, none below zero, that give each law the least relative error."""
    from scipy.optimize import nnls

    rows = defaultdict(list)
    for law, terms, value in samples:
        if value > 0:
            rows[law].append({term: count / value for term, count in terms.items()})
    fitted = {}
    for law, shares in rows.items():
        names = list(dict.fromkeys(term for row in shares for term in row))
        matrix = np.array([[row.get(term, 0) for term in names] for row in shares])
        scales = np.maximum(matrix.max(axis=0), 1)
        prices = nnls(matrix / scales, np.ones(len(matrix)))[0] / scales
        fitted[law] = dict(zip(names, map(_short, prices), strict=True))
    return fitted


def measure_array(library: Library) -> dict[str, dict[str, float]]:
    """The digital array's `unit` for each operation, and its `memory` for each bit."""
    rng, half = np.random.default_rng(0), 1 << digital.BITS - 1
    unit, spent = synthesise(library, digital.UNIT), 0.0
    for k, (weight, value) in enumerate(rng.integers(-half, half, (_OPERATIONS, 2)).tolist()):
        spent += _pulse(unit, weight=weight, value=value + half, first=k % 32 == 0)

    bank, addresses = synthesise(library, digital.BANK), rng.permutation(digital.WORDS).tolist()
    writes = 0.0
    for _ in range(2):  # the first round only fills it
        writes = sum(_pulse(bank, to=to, data=int(rng.integers(2 * half))) for to in addresses)
    reads = sum(bank.set(source=source) for source in addresses)
    bits = digital.WORDS * digital.BITS
    figures = {
        "unit": {"area": unit.area, "leakage": unit.leakage, "energy": spent / _OPERATIONS},
        "memory": {"area": bank.area, "leakage": bank.leakage, "read": reads, "write": writes},
    }
    figures["memory"] = {name: value / bits for name, value in figures["memory"].items()}
    return {part: {k: _short(v) for k, v in each.items()} for part, each in figures.items()}


def measure(library: Library) -> dict[str, Any]:
    """The content of `logic.toml`."""
    samples = [each for kind, machine in FITTED for each in measure_chip(library, machine, kind)]
    return {"format": 1, "library": library.name, **fit(samples), **measure_array(library)}


def _short(value: float) -> float:
    return float(f"{value:.4g}")
