"""The reader of cell libraries, the count of edges, and the laws beside real synthesis."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neurotile.errors import FileError
from neurotile.hw.ports import ChainOp
from neurotile.hw.verilog import modules
from neurotile.machine import Configuration, ControlBoard
from neurotile.machine.board import slot_of
from neurotile.machine.registers import layout_of
from neurotile.process.cost import digital, laws, transfers
from neurotile.process.cost.gates import Gates, synthesise
from neurotile.process.cost.liberty import Library, evaluate
from neurotile.process.cost.measure import FITTED, chips_of, fit, library_of, measure_chip

TOY = """/* 2 V; times in ns, and energies in pJ */
library(toy) {
  time_unit : "1ns"; leakage_power_unit : 1nW; capacitive_load_unit(1, pf); nom_voltage : 2;
  cell(inv) {
    area : 10;
    leakage_power() { when : "A"; value : 4; }
    leakage_power() { value : 2; }
    pin(A) { direction : input; capacitance : 0.5; }
    pin(Y) { direction : output; function : "(!A)";
      internal_power() { related_pin : "A";
        rise_power(t) { index_1("0.1, 0.5"); index_2("0, 1"); values("1, 2", \\
                                                                     "3, 4"); }
        fall_power(t) { index_1("0.1, 0.5"); index_2("0, 1"); values("0, 1", "0, 1"); } } }
  }
  cell(flop) {
    area : 50;
    ff(IQ, IQN) { clocked_on : "CK"; next_state : "D"; }
    pin(CK) { direction : input; capacitance : 0.1;
      internal_power() { when : "D"; rise_power(t) { index_1("0, 1"); values("6, 6"); } } }
    pin(D) { direction : input; capacitance : 0.25; }
    pin(Q) { direction : output; function : "IQ"; }
  }
}
"""


@pytest.fixture(scope="module")
def library(data):
    return library_of(data("pdk") / "gf180mcuD")


@given(*[st.booleans()] * 3)
def test_functions_keep_libertys_order_of_operators(a, b, c):
    pins = {"A": np.array(a), "B1": np.array(b), "C": np.array(c)}
    assert evaluate("!A&B1|C", pins) == ((not a and b) or c)
    assert evaluate("A + B1 * !(C^A)", pins) == (a or (b and c == a))
    assert evaluate("(A^B1&1)|0", pins) == (a != b)


def test_a_divider_spends_what_its_library_says(tmp_path):
    (path := tmp_path / "toy.lib").write_text(TOY)
    cells = {
        "f": {"type": "flop", "connections": {"CK": [2], "D": [3], "Q": [4]}},
        "i": {"type": "inv", "connections": {"A": [4], "Y": [3]}},
    }
    gates = Gates(
        Library(path), {"ports": {"ck": {"bits": [2]}, "q": {"bits": [4]}}, "cells": cells}
    )
    clock = 6 / 2 + 0.1 * 2**2 / 2  # its table holds in half of the states
    inverter = (2.25 + 0.25) / 2 + (0.5 + 0.25) * 2**2 / 2
    for expected in (1, 0, 1):
        assert gates.set(ck=1) * 1e12 == pytest.approx(clock + inverter)
        assert gates.set(ck=0) * 1e12 == pytest.approx(clock)
        assert gates.get("q") == expected
    assert (gates.area * 1e12, gates.leakage * 1e9) == pytest.approx((60, 3))


@pytest.mark.parametrize("text", ["", "hello", TOY[:400], TOY[:-3], TOY.replace("nom_v", "v")])
def test_a_broken_library_gets_one_error(text, tmp_path):
    (path := tmp_path / "toy.lib").write_text(text)
    with pytest.raises(FileError, match=r"toy\.lib: .*install the kit again"):
        Library(path)
    with pytest.raises(FileError, match="no such cell library"):
        library_of(tmp_path)


@given(st.integers(1, 12).flatmap(lambda n: st.tuples(*[st.binary(min_size=n, max_size=n)] * 2)))
def test_flips_are_those_of_a_shift_register(pages):
    held, flips = pages[0], 0
    for byte in pages[1]:
        moved = held[1:] + bytes([byte])
        held, flips = moved, flips + (int.from_bytes(held) ^ int.from_bytes(moved)).bit_count()
    assert laws.write_terms(*pages)["flips"] == flips


def test_a_fit_finds_the_prices_behind_exact_samples():
    samples = [("area", {"chips": 1, "bits": n}, 4e-10 + n * 2.5e-10) for n in (8, 64, 3000)]
    assert fit(samples) == {"area": {"chips": 4e-10, "bits": 2.5e-10}}


def test_the_laws_hold_for_a_chip_that_they_were_not_fitted_to(library):
    machine = chips_of(3, 5, mirrors=2, range_bits=3)
    assert ("synapse", machine) not in FITTED
    bounds = {"area": 0.02, "leakage": 0.02, "pulse": 0.01, "write": 0.12, "latch": 0.04}
    for law, terms, value in measure_chip(library, machine, "synapse"):
        assert laws.price(law, terms) / value == pytest.approx(1, abs=bounds[law]), law


def test_a_load_spends_what_the_gates_of_a_whole_machine_do(library):
    machine = chips_of(3, 5, mirrors=3, range_bits=0)
    files = modules(machine, ControlBoard())
    text = "".join(files[name] for name in files if name.endswith(("_chip", "_column", "_chips")))
    gates = synthesise(library, text, "neurotile_chips")

    def pulse(op, **pins):
        return sum(gates.set(**x) for x in ({"chain_op": op.value, **pins}, *edges))

    edges, rng = ({"chain_ck": 1}, {"chain_ck": 0}), np.random.default_rng(0)
    first = Configuration(machine, rng.bytes(layout_of(machine).size))
    second = Configuration(machine, rng.bytes(14) + first.bits[14:])
    for config, after in ((first, None), (second, first)):
        pages, spent = list(transfers.pages_of(config, after)), 0
        for chip, _, new, _ in (page for page in pages if page.written):
            spent += gates.set(chain_column=chip.column, chain_slot=slot_of(chip))
            spent += sum(pulse(ChainOp.SHIFT, chain_send=byte) for byte in new)
            spent += pulse(ChainOp.COMMIT)
        spent += pulse(ChainOp.LATCH)
        assert 0.85 < transfers.load_energy(machine, pages) / spent < 1  # it leaves out addressing

    gates.set(chain_column=0, chain_slot=0)
    pulse(ChainOp.CAPTURE)
    assert gates.get("chain_back") == second.bits[0]


def test_the_digital_unit_multiplies_and_adds(library):
    unit = synthesise(library, digital.UNIT)
    for k, (weight, value) in enumerate([(-128, 255), (77, 201), (-3, 9), (0, 0)]):
        unit.set(weight=weight, value=value, first=k == 1)
        unit.set(ck=1)
        unit.set(ck=0)
    assert unit.get("sum") == (-128 * 255 + 77 * 201 - 3 * 9) % 2**24
    assert unit.area / laws.shipped()["unit"]["area"] == pytest.approx(1, abs=0.05)
