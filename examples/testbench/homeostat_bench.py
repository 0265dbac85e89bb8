"""Tests a weight updater in Verilog against the analog machine.

Run it with `python examples/testbench/homeostat_bench.py`.
"""

from pathlib import Path

import cocotb
import numpy as np

import neurotile as nt
from neurotile.host import Bench, run_testbench
from neurotile.hw import locate_synapse

MACHINE = nt.Machine(rows=1, columns=1)


@cocotb.test()
async def the_output_is_steered_to_its_target(dut):
    net = nt.Network()
    net.connect(net.input("x", 1), net.population("y", 1), [[1 / 8]])
    config = nt.compile(net, MACHINE)
    # 1/8 has several codes. Start from 1 × 1/8, from which the updater can count up to 7/8.
    settings = config.settings()
    tile, line, neuron = np.argwhere(settings.weights)[0]
    settings.weights[tile, line, neuron] = 0b01_001

    dut.enable.value, dut.neuron.value = 1, config.symbols.populations["y"][0]
    dut.target.value, dut.tolerance.value = 1250, 100  # ADC codes: 1.25 ± 0.1 V
    dut.page.value, dut.synapse.value = locate_synapse(MACHINE, tile, line, neuron)

    bench = await Bench.start(dut, config.with_settings(settings), instance=dut.machine)
    await bench.stimulate({"x": [2.0]})
    await bench.wait(1e-3)
    trace = await bench.record(0.024, sample=0.004)

    np.testing.assert_allclose(trace["y"][:, 0], [0.25, 0.5, 0.75, 1, 1.25, 1.25, 1.25], atol=1e-3)
    gains = MACHINE.synapse.gains.decode(bench.configuration.settings().weights)
    assert gains[tile, line, neuron] == gains.sum() == 5 / 8


if __name__ == "__main__":
    block = Path(__file__).with_name("homeostat.v")
    print("passed:", *run_testbench(__file__, MACHINE, sources=block, top="top"))
