import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neurotile import Configuration, Machine, NeurotileError
from neurotile.machine import NeuronChip, Settings, SwitchChip, Symbols, SynapseChip
from neurotile.machine.fabric import fabric_of
from neurotile.machine.netlist import FIRST_CHANNEL, UNDRIVEN, trace_nets
from neurotile.machine.registers import layout_of

machines = st.builds(
    Machine,
    st.integers(1, 3),
    st.integers(1, 2),
    neuron=st.builds(NeuronChip, neurons=st.integers(1, 3), floor_bits=st.integers(1, 10)),
    synapse=st.builds(SynapseChip, lines=st.integers(3, 5)),
    switch=st.builds(SwitchChip, tracks=st.integers(2, 5), filters=st.integers(0, 2)),
    synapse_chips=st.integers(1, 2),
    line_modules=st.integers(0, 1),
)


def pack_bit_by_bit(settings):
    machine, layout, stream = settings.machine, layout_of(settings.machine), b""
    for chip in layout.chips:
        column, place = divmod(chip.column, machine.tile_width)
        tile, side = chip.row * machine.columns + column, machine.synapse_chips
        first = (place - (place > side)) * machine.synapse.lines
        number = at = 0
        for field in layout.registers[chip.kind].fields:
            if chip.kind == "switch":
                words = getattr(settings, field.name)[chip.row, chip.column]
            elif chip.kind == "synapse":
                words = settings.weights[tile, first : first + machine.synapse.lines]
            else:
                words = settings.floors[tile]
            for word in np.ravel(words):
                number, at = number | int(word) << at, at + field.width
        assert chip.offset == len(stream)
        stream += number.to_bytes(chip.size, "little")
    return stream


@given(machines, st.integers(0, 99))
def test_packing_follows_the_documented_order(machine, seed):
    noise = np.random.default_rng(seed).bytes(layout_of(machine).size)
    settings = Settings.from_bits(machine, noise)
    bits = settings.to_bits()
    assert bits == pack_bit_by_bit(settings)
    assert Settings.from_bits(machine, bits).to_bits() == bits
    assert all(kept & ~given == 0 for kept, given in zip(bits, noise, strict=True))


def test_a_code_that_does_not_fit_its_field_is_refused():
    settings = Settings.blank(Machine(1, 1))
    settings.weights[0, 0, 0] = 64
    with pytest.raises(NeurotileError, match="weights holds codes from 0 to 63, not 64"):
        settings.to_bits()


def test_bits_of_another_machine_are_refused():
    with pytest.raises(NeurotileError, match="compile the network for this machine"):
        Configuration(Machine(2, 1), Settings.blank(Machine(1, 1)).to_bits())


@pytest.fixture
def wired():
    """West pad 3 of row 0, over a crosspoint, onto line 5."""
    machine = Machine(1, 1)
    settings, fabric = Settings.blank(machine), fabric_of(machine)
    settings.west[0, 0, 3] = settings.crosspoints[0, 0, 3, 5] = settings.south[0, 0, 5] = True
    return settings, Symbols({"x": 1}, {"h": (2,)}, {fabric.west_pads[0, 3] - fabric.first_pad: 0})


def test_a_signal_follows_the_closed_switches(wired):
    assert np.argwhere(trace_nets(*wired).lines == FIRST_CHANNEL).tolist() == [[0, 5]]


@pytest.mark.parametrize("westward", [False, True])
def test_a_filter_replaces_its_cut_and_faces_one_way(wired, westward):
    settings, symbols = wired
    settings.west[0, 0, 3] = not westward  # else the pad would be shorted to the filter
    settings.east[0, 0, 3] = settings.filter_on[0, 0, 3] = True
    settings.filter_west[0, 0, 3], settings.filter_tau[0, 0, 3] = westward, 15
    netlist = trace_nets(settings, symbols)
    assert netlist.filter_taus == pytest.approx([0.5])
    assert netlist.filter_sources == [UNDRIVEN if westward else FIRST_CHANNEL]
    assert netlist.lines[0, 5] == (netlist.first_filter if westward else FIRST_CHANNEL)


def test_a_short_circuit_names_both_drivers(wired):
    settings, symbols = wired
    settings.east[0, 0, 3] = settings.crosspoints[0, 1, 3, 2] = settings.south[0, 1, 2] = True
    with pytest.raises(NeurotileError, match=r"short circuit: x\[0\] \(west pad 3.* and h\[0\]"):
        trace_nets(settings, symbols)


def test_only_lines_that_are_heard_count_as_floating(wired):
    settings, symbols = wired
    settings.weights[0, [5, 6, 7], 0] = 1, 1, 32  # the last is minus zero
    assert trace_nets(settings, symbols).floating.tolist() == [[0, 6]]
