"""Rounding, combined synapses and the report."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import neurotile as nt
from neurotile.compiler.quantise import split
from neurotile.machine import GainCode
from support.flood import circuit
from support.simple import layer_network

CODES = [GainCode.exponent(), GainCode.sum(), GainCode.from_table([0.2, 1, 3, 10])]


@given(st.integers(-9973, 9973).map(lambda n: n / 997.3), st.sampled_from(CODES), st.integers(1, 3))
def test_combined_words_are_the_fewest_that_come_nearest(gain, code, combine):
    levels = np.unique([code.table, -code.table])
    sums, sizes = (
        itertools.accumulate([each] * combine, np.add.outer, initial=np.zeros(1))
        for each in (levels, np.abs(levels))
    )
    sound = [net[size <= 3 * np.abs(net) + 1e-9] for net, size in zip(sums, sizes, strict=True)]
    errors = np.array([np.abs(each - gain).min() for each in sound])
    words, _ = split(code, np.array([gain]), combine)
    assert abs(code.decode(words).sum() - gain) == pytest.approx(errors[-1], abs=1e-8)
    assert len(words) == np.argmax(errors <= errors[-1] + 1e-9)


def test_a_fine_gain_table_still_combines():
    code = GainCode.from_table(np.geomspace(1e-2, 10, 2000))
    gains = np.linspace(-9, 9, 101)
    errors = []
    for combine in (1, 2):
        words, owner = split(code, gains, combine)
        errors.append(np.abs(np.bincount(owner, code.decode(words)) - gains).max())
    assert errors[1] < errors[0] / 10


def test_combine_spends_synapses_only_where_they_help():
    net = layer_network([[1.0, 4.0, 1.03125]])
    assert nt.compile(net).report.rounding["weights"].worst == pytest.approx(30 / 7 - 4)
    report = nt.compile(net, combine=3).report
    assert report.rounding["weights"].worst == 0
    assert report.resources["synapses"].used == 1 + 2 + 2


@pytest.mark.parametrize("gain", [10.5, -15, 20, 25, -103.5, 600])
def test_a_weight_or_threshold_out_of_range_takes_several_lines(gain):
    as_weight, as_threshold = (
        layer_network([[gain]], tau=0.1),
        layer_network([[0]], threshold=-gain),
    )
    for net in (as_weight, as_threshold):
        assert list(circuit(nt.compile(net)).values()) == [pytest.approx(gain)]


def test_connections_with_one_code_add_up_before_rounding():
    net = layer_network([[0.012]], tau=5e-3)
    net.connect("x", "h", [[0.012]], tau=5.1e-3)
    net.connect("x", "h", [[1]])
    net.connect("x", "h", [[-1]])
    assert circuit(nt.compile(net)) == {(("h", 0), ("x", 0), 0): 1 / 32}


def test_lost_weights_are_counted_and_named():
    net = layer_network([[0.01, 1], [-0.001, 0]])
    net.connect("h", net.population("out", 1), [[0.5, 0.015]])
    words = r"2 from 'x' to 'h', 1 from 'h' to 'out'.*0.03125; scale them up"
    with pytest.warns(nt.NeurotileWarning, match=words) as caught:
        report = nt.compile(net).report
    assert caught[0].filename == __file__
    assert report.lost == {("x", "h"): 2, ("h", "out"): 1}
    assert "weights lost to zero: 3" in str(report)


def test_the_report_matches_the_bits_and_a_hand_calculation():
    net = layer_network([[0.3, 1], [0, 1]], tau=0.01, threshold=[1.3, 0], floor=0.3)
    config = nt.compile(net, nt.Machine(1, 2, reference=2))
    report, settings = config.report, config.settings()
    assert report.rounding == {
        "weights": pytest.approx((3, 0.05, 0.05 / np.sqrt(3))),
        "thresholds": pytest.approx((1, 0.05, 0.05)),
        "floors": pytest.approx((2, 0.05, 0.05)),
        "time constants": pytest.approx((1, *[0.01 - 5e-3 * 100 ** (2 / 15)] * 2)),
    }
    used = {name: use.used for name, use in report.resources.items()}
    wires = used.pop("horizontal tracks") + used.pop("vertical tracks")
    assert used == {
        "tiles": 1,
        "neurons": 2,
        "relays": 0,
        "lines": 3,
        "synapses": 4,
        "filters": 2,
        "crosspoints": settings.crosspoints.sum(),
        "pads": len(config.symbols.pads),
    }
    # In a tree that starts at a pad, every wire is entered through one switch or filter.
    fields = ("crosspoints", "north", "south", "east", "west", "filter_on")
    assert wires == sum(getattr(settings, field).sum() for field in fields)
    assert all(name in str(report) for name in (*report.resources, *report.rounding))
