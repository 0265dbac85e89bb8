"""What a notebook shows of the core objects."""

from xml.etree import ElementTree

import numpy as np
import pytest

import neurotile as nt
from neurotile.machine import Symbols

NAME = "</td><script>alert('&')</script>"


def rows(value):
    root = ElementTree.fromstring(f"<div>{value._repr_html_()}</div>")
    return [[cell.text or "" for cell in row] for row in root.iter("tr")]


@pytest.fixture(scope="module")
def net():
    net = nt.Network()
    h = net.population("h", 2, threshold=[0.5, 1])
    net.connect(net.input("x", 1), h, [[1], [4]], tau=0.005)
    return net


def test_network(net):
    assert ["h", "population", "2", "0.5 to 1", "0"] in rows(net)
    assert ["x", "h", "2", "0.005"] in rows(net)
    assert rows(nt.Network()) == []


def test_machine():
    counts = {row[0]: row[1] for row in rows(nt.Machine.prototype())}
    assert (counts["neurons"], counts["synapses"]) == ("800", "51,200")


def test_configuration_and_report(net):
    config = nt.compile(net)
    assert ["h", "population", "2", "1"] in rows(config)
    assert ["neurons", "2", "16", "12%"] in rows(config.report)
    assert ["weights", "2", "0.286", "0.202"] in rows(config.report)


def test_trace():
    trace = nt.Trace([0, 1], {"h": np.array([[9.0, 9], [1, 2]])}, clipped={"h": np.array([0])})
    assert rows(trace)[1] == ["h", "2", "1", "1", "1.5", "2"]
    assert rows(nt.Trace([], {"h": np.empty((0, 2))}))[1][0] == "h"


def test_device():
    assert "cutoff = 300000" in dict(rows(nt.Device.typical()))["bandwidth"]
    assert "ideal" in nt.Device.ideal()._repr_html_()


def test_names_stay_text(net):
    config = nt.compile(net)
    renamed = nt.Configuration(config.machine, config.bits, Symbols({NAME: 1}))
    assert rows(renamed)[1][0] == rows(nt.Trace([0], {NAME: np.ones((1, 1))}))[1][0] == NAME


def test_a_long_table_is_cut():
    trace = nt.Trace([0], {f"h{k}": np.ones((1, 1)) for k in range(100)})
    assert rows(trace)[-1] == ["and 60 more"]
