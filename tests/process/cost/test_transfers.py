"""The times to load and to read, beside the cycles that the RTL takes."""

import numpy as np
import pytest

import neurotile as nt
from neurotile.host import Driver
from neurotile.host.rtl import RtlTransport, rtl_backend
from neurotile.machine import ControlBoard, Machine, NeuronChip, SwitchChip, SynapseChip
from neurotile.machine.protocol import Command
from neurotile.process.cost.transfers import load_time, pages_of, readout_time
from support.simple import layer


@pytest.mark.parametrize(("bus", "slack"), [("uart", 0.01), ("axi4-lite", 0.08)])
def test_the_times_are_those_of_the_rtl(bus, slack):
    chips = {"synapse": SynapseChip(lines=6), "switch": SwitchChip(tracks=9, filters=1)}
    machine, board = Machine(1, 1, neuron=NeuronChip(neurons=5), **chips), ControlBoard()
    config, changed = (layer(np.full((5, 1), gain), machine=machine) for gain in (1, 0.5))
    pins = RtlTransport(machine, board, nt.Device.ideal(), 0, bus=bus)
    backend = rtl_backend(machine, board, pins)

    def seconds(call, *arguments):
        before = pins.cycles
        call(*arguments)
        return (pins.cycles - before) / board.clock

    with Driver(backend) as driver:
        for new, after in ((config, None), (changed, config)):
            expected = load_time(list(pages_of(new, after)), board, bus)
            assert seconds(backend.update, new) / expected == pytest.approx(1, abs=slack)

        driver.configure(config)
        driver.record(0)
        scan = driver.skew()["h"].max()
        backend.remote.link.request(Command.START)  # the same scan again
        pins.sleep(2 * scan)
        fetch = seconds(backend.remote._collect, 0, 5)
        expected = readout_time(np.array(config.symbols.populations["h"]), board, bus)
        assert (scan + fetch) / expected == pytest.approx(1, abs=slack)


def test_the_prototype_loads_in_the_cycles_that_the_benchmark_counts():
    pages, board = list(pages_of(layer([[1]], machine=Machine.prototype()), None)), ControlBoard()
    assert load_time(pages, board, "wishbone") * board.clock == pytest.approx(209_212, rel=0.02)
    assert load_time(pages, board, "uart") == pytest.approx(0.25, rel=0.02)
