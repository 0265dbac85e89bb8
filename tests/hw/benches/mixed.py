"""The machine with its analog half, through the public `Bench`."""

from collections import Counter

import cocotb
import numpy as np
import pytest

import neurotile as nt
from neurotile.errors import HostError
from neurotile.host import Bench, Command
from neurotile.host.rtl import reply_timeout
from neurotile.hw import ConfigDriver, SerialPort
from neurotile.hw.pins import now
from neurotile.machine.board import page_of
from neurotile.machine.registers import layout_of
from support.benches import bounded_test, subject

CONFIG, OTHER, BOARD = subject()
INPUTS = {"x": [2.0, 2.0]}
CHANGED = {
    page_of(chip): OTHER.bits[span]
    for chip in layout_of(CONFIG.machine).chips
    if OTHER.bits[span := slice(chip.offset, chip.offset + chip.size)] != CONFIG.bits[span]
}


class Noise:
    """Damages the first attempt at every request on a port, and the reply to the second."""

    def __init__(self, port):
        self.port, self.attempts = port, Counter()
        port.write, port.read = self.write, self.read

    async def write(self, data):
        self.attempts[data] += 1
        self.attempt = self.attempts[data]
        await SerialPort.write(self.port, data[:3] + data[4:] if self.attempt == 1 else data)

    async def read(self, timeout):
        data = await SerialPort.read(self.port, timeout)
        return data[:2] + data[3:] if self.attempt == 2 else data

    def stop(self):
        del self.port.write, self.port.read


@bounded_test()
async def weights_rewritten_while_the_machine_runs_act_from_the_latch(dut):
    bench = await Bench.start(dut, CONFIG, board=BOARD)
    assert bench.configuration == CONFIG
    await bench.stimulate(INPUTS)
    await bench.wait(1e-6)  # sets the DACs
    await bench.request(Command.PROGRAM, 0, (1 << 30 | 10**6).to_bytes(4, "little"))
    await bench.request(Command.START)
    seen, earlier = [], bench.changes

    async def watch():
        while True:
            await bench.port.sleep(50e-6)
            assert dut.run.value == 1
            seen.append([bench.time, *bench.probe("h"), *bench.probe("g")])

    watching = cocotb.start_soon(watch())
    for page, content in CHANGED.items():
        await bench.request(Command.WRITE, page, content)
    assert bench.changes == earlier
    asked = bench.time
    await bench.request(Command.LATCH)
    watching.cancel()
    (latched,) = bench.changes[len(earlier) :]
    assert asked < latched < seen[-1][0]

    model, seen = nt.Simulator(CONFIG), np.array(seen)
    for time, *volts in seen:
        if model.time <= latched < time and model.configuration == CONFIG:
            model.advance(INPUTS["x"], latched - model.time)
            model.reconfigure(OTHER)
        model.advance(INPUTS["x"], time - model.time)
        places = [*CONFIG.symbols.populations["h"], *CONFIG.symbols.populations["g"]]
        np.testing.assert_allclose(volts, model.outputs[places], atol=4e-3)
    first = seen[4:, 1]
    np.testing.assert_allclose(first[seen[4:, 0] <= latched], 1.75, atol=1e-3)
    assert (first[seen[4:, 0] > latched + 20e-6] < 1.1).all()


@bounded_test()
async def the_analog_model_obeys_the_registers_not_the_host(dut):
    bench = await Bench.start(dut, CONFIG, board=BOARD)
    local = ConfigDriver(dut)
    for page, content in CHANGED.items():
        await local.write(page, content)
    await local.latch()
    answer = await bench.measure(INPUTS, 200e-6, record="h")
    np.testing.assert_allclose(answer["h"], nt.settle(OTHER, {"x": [[2, 2]]})["h"], atol=1e-3)
    assert bench.configuration == OTHER


@bounded_test()
async def the_driver_survives_a_noisy_line_and_reports_a_dead_one(dut):
    bench = await Bench.start(dut, CONFIG, board=BOARD)
    noise = Noise(bench.port)
    await bench.stimulate(INPUTS)
    await bench.update(OTHER)
    trace = await bench.record(0.004)
    noise.stop()
    assert noise.attempts.total() - len(noise.attempts) >= 12
    assert bench.time == pytest.approx(0.004)
    np.testing.assert_allclose(trace["g"], nt.simulate(OTHER, INPUTS, 0.004)["g"], atol=5e-3)

    dut.rst.value, started = 1, now()
    with pytest.raises(HostError, match="did not answer"):
        await bench.record(0.001)
    assert now() - started < 8 * reply_timeout(CONFIG.machine, BOARD)
    dut.rst.value = 0
    with pytest.raises(HostError, match="configure again"):
        await bench.record(0.001)
    with pytest.raises(HostError, match="has been reset"):
        await bench.read_back()
