import json
import tomllib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neurotile import Machine, NeurotileError
from neurotile.machine import Converter, GainCode, NeuronChip, SwitchChip, SynapseChip


def test_the_prototype_has_the_published_size():
    machine = Machine.prototype()
    assert (machine.tiles, machine.neurons, machine.lines) == (50, 800, 64)
    assert machine.synapses == 51_200
    assert machine.switch.taus[[0, 5, 15]] == pytest.approx([5e-3, 5e-3 * 100 ** (1 / 3), 0.5])
    assert machine.neuron.floors[[0, 8, 31]].tolist() == [0, 1, 3.875]


@pytest.mark.parametrize("code", [GainCode.sum(), GainCode.exponent()])
def test_both_codes_span_the_published_range_and_hold_unity(code):
    assert code.bits == 5
    assert code.table[code.table > 0].min() == 1 / 32
    assert code.largest == pytest.approx(10)
    assert 1.0 in code.table


@given(st.floats(-12, 12), st.sampled_from([GainCode.sum(), GainCode.exponent()]))
def test_encoding_finds_the_nearest_gain(gain, code):
    best = np.abs(np.r_[code.table, -code.table] - gain).min()
    assert abs(code.decode(code.encode(gain)) - gain) == pytest.approx(best, abs=1e-12)


def test_a_gain_that_is_no_number_does_not_become_the_largest():
    with pytest.raises(NeurotileError, match="gains holds nan"):
        GainCode.exponent().encode([1, np.nan])
    with pytest.raises(NeurotileError, match="volts holds nan"):
        Machine(1, 1).dac.encode([1, np.nan])


@pytest.mark.parametrize("word", [-1, 1 << 12])
def test_a_word_out_of_range_has_no_gain(word):
    with pytest.raises(NeurotileError, match=f"from 0 to .*, not {word}"):
        GainCode.exponent().decode([0, word])


def test_any_table_makes_a_code():
    code = GainCode.from_table([0.5, 3, 1, 2])
    assert code.table.tolist() == [0, 0.5, 3, 1, 2, 0, 0, 0]
    assert code.decode(code.encode([-2.9, 0.1, 1.2])).tolist() == [-3, 0, 1]


def test_a_variant_survives_json():
    machine = Machine(
        3,
        2,
        neuron=NeuronChip(neurons=8, slope=2),
        synapse=SynapseChip(lines=12, gains=GainCode.sum()),
        switch=SwitchChip(tracks=20, filters=3),
        line_modules=1,
    )
    assert Machine.from_dict(json.loads(json.dumps(machine.to_dict()))) == machine


def test_a_converter_rounds_and_saturates():
    assert Converter().encode([-1, 0.0014, 0.0016, 9]).tolist() == [0, 1, 2, 4095]


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Machine(0, 1), "rows.*from 1.*not 0"),
        (lambda: Machine(1, 1.5), "columns.*not 1.5"),
        (lambda: Machine(4000, 4000), "past the limit.*fewer rows"),
        (lambda: Machine(1, 1, neuron=NeuronChip(neurons=40)), "40 neurons.*lines is 32"),
        (lambda: Machine(1, 1, switch=3), "must be a SwitchChip"),
        (lambda: NeuronChip(tau=float("nan")), "tau.*not nan"),
        (lambda: SwitchChip(tau_max=1e-3), "at least tau_min"),
        (lambda: SwitchChip(filters=33), "filters.*0 to 32"),
        (lambda: GainCode((1,), (1, 2, 3)), "ranges, not 3"),
        (lambda: GainCode.from_table([1, -2]), "not -2"),
        (lambda: Machine.from_dict({"rows": 1, "colums": 1}), "did you mean 'columns'"),
        (lambda: Machine.from_dict({"rows": 1}), "columns"),
    ],
)
def test_a_bad_description_is_refused_by_name(make, words):
    with pytest.raises(NeurotileError, match=words):
        make()


def test_a_machine_file_holds_only_what_differs_and_loads_back(tmp_path):
    machine = Machine(3, 2, switch=SwitchChip(tracks=48), synapse=SynapseChip(gains=GainCode.sum()))
    machine.save(path := tmp_path / "machine.toml")
    assert Machine.load(path) == machine
    tables = tomllib.loads(path.read_text())
    assert sorted(tables) == ["columns", "format", "rows", "switch", "synapse"]
    assert tables["switch"] == {"tracks": 48}
