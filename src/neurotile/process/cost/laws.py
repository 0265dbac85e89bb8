"""The cost of the chips' logic for any machine, from laws that were fitted to synthesised chips.

A law gives a figure as a sum of terms, such as "so many m² for each stored bit". This module counts
the terms, and `logic.toml` holds the price of each. `measure` makes that file from a kit.
"""

import tomllib
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

from neurotile.machine import Machine
from neurotile.machine.registers import ChipKind, layout_of

Terms = dict[str, float]


@cache
def shipped() -> dict[str, Any]:
    """The tables of `logic.toml`."""
    return tomllib.loads(files(__package__).joinpath("logic.toml").read_text(encoding="utf-8"))


def price(law: str, terms: Terms, laws: Mapping[str, Mapping[str, float]] | None = None) -> float:
    """The value of a law: `area` (m²), `leakage` (W), or `pulse`, `write`, `latch`, `step` (J)."""
    prices = (laws or shipped())[law]
    return float(sum(prices[term] * count for term, count in terms.items()))


def store_terms(machine: Machine, kind: ChipKind) -> Terms:
    """Of the `area` and `leakage` of one chip's registers."""
    return {"chips": 1, "bits": 8 * layout_of(machine).registers[kind].size}


def decoder_terms(machine: Machine) -> Terms:
    """Of the `area` and `leakage` of one synapse chip's decoders."""
    synapses, gains = machine.neuron.neurons * machine.synapse.lines, machine.synapse.gains
    ranges = len(gains.ranges)
    simple = ranges <= 2  # then the sign, and any bit of range, need only an inverter each
    return {"inverters": synapses * ranges * simple, "ranges": synapses * ranges * (not simple)}


def token_terms(machine: Machine) -> Terms:
    """Of the `area` and `leakage` of one neuron chip's multiplexer, and of a `step` of a token."""
    return {"neurons": machine.neuron.neurons}


def pulse_terms(size: int) -> Terms:
    """Of one `pulse` of the chain's clock, in a chip of `size` bytes that is not selected."""
    return {"chips": 1, "bits": 8 * size}


def write_terms(old: bytes, new: bytes) -> Terms:
    """Of a `write` to one chip, beyond its pulses.

    A difference between neighbouring bytes flips the bits of each place that it passes.
    """
    stream = np.frombuffer(old + new, np.uint8)
    changes = np.bitwise_count(stream[1:] ^ stream[:-1]).astype(np.int64)
    passed = len(new) - np.abs(np.arange(1 - len(new), len(new)))
    return {"chips": 1, "bits": 8 * len(new), "flips": int(changes @ passed)}


def latch_terms(machine: Machine, kind: ChipKind, old: bytes, new: bytes) -> Terms:
    """Of a `latch` in one chip, written or not."""
    changed = (int.from_bytes(old) ^ int.from_bytes(new)).bit_count()
    bits, ranges = 8 * len(new), decoder_terms(machine)["ranges"] * (kind == "synapse")
    return {
        "chips": 1,
        "bits": bits,
        "written": bits * (old != new),
        "flips": changed,
        "ranges": ranges * changed / bits,
    }
