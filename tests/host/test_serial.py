"""What is special to the serial back end. `test_serial_suite` runs what all share."""

import os
import sys
import threading
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import neurotile as nt
from neurotile.cli import main
from neurotile.errors import HostError, NeurotileWarning, ParameterError, ToolError
from neurotile.fpga import Emulator
from neurotile.host import Schedule
from neurotile.host.emulated import _cut
from neurotile.host.serial_port import connect_serial
from neurotile.library import workloads
from neurotile.machine.protocol import Command, frame, unframe
from neurotile.sim.device import Device, Mismatch
from support.hardware import SMALL, TIGHT, largest_gap, two_layers
from support.terminals import PATIENCE, answering, emulated, terminal

BOUND = 0.005 * 4.0  # V


def play(port, folder, *flags):
    two_layers().save(folder / "net.ntc")
    line = ["play", str(folder / "net.ntc"), "--port", port, "--duration", "3ms", *flags]
    return CliRunner().invoke(main, [*line, "--out", str(folder / "trace.csv")])


def greeter(identity):
    return lambda request: frame(bytes([unframe(request)[0], 0]) + identity.pack())


def test_the_emulator_takes_on_mismatch_checks_its_memory_and_serves_play(tmp_path):
    with emulated(tmp_path) as port:
        config, device, inputs = two_layers(), Device(Mismatch.level(0.1)), {"x": [2.0, 3.0]}
        with connect_serial(config, port, timeout=PATIENCE, device=device, seed=3) as chip:
            chip.stimulate(inputs)
            trace = chip.record(0.003)
            flawed, ideal = (
                nt.simulate(config, inputs, 0.003, device=it, seed=3) for it in (device, None)
            )
            assert largest_gap(trace, flawed) < BOUND / 2 < 5 * BOUND < largest_gap(trace, ideal)

            chip.backend.link.request(Command.WRITE, 0, bytes([1]) * 512)
            with pytest.raises(HostError, match=r"page 0x0 .* is not what was written"):
                chip.read_back()

        with pytest.raises(ParameterError, match="the emulator holds 4"):
            connect_serial(nt.compile(workloads.grid(9)), port, timeout=PATIENCE)

        (tmp_path / "in.csv").write_text("t,x[0],x[1]\n0,2,3\n")
        result = play(port, tmp_path, "--input", str(tmp_path / "in.csv"), "--timeout", "600")
        assert result.exit_code == 0, result.output
        table = np.loadtxt(tmp_path / "trace.csv", delimiter=",", skiprows=1)
        np.testing.assert_allclose(table[:, 1:], np.hstack([ideal["h"], ideal["g"]]), atol=BOUND)


def test_a_port_that_is_absent_silent_or_pulled_out_is_a_clear_error(tmp_path):
    def failure(port):
        result = play(str(port), tmp_path, "--timeout", "50ms")
        assert result.exit_code == 1
        assert not (tmp_path / "trace.csv").exists()
        assert result.stderr.count(str(port)) == 1 or "ports found" in result.stderr
        return result.stderr

    assert "No such file or directory; check that the board is plugged" in failure(tmp_path / "tty")
    (tmp_path / "plain").write_text("kept")
    assert "cannot open it as a serial port" in failure(tmp_path / "plain")
    assert (tmp_path / "plain").read_text() == "kept"
    with answering(lambda request: b"") as port:
        assert "at 3,000,000 baud: the board did not answer HELLO within 0.05 s" in failure(port)
    with answering(lambda request: None) as port, pytest.raises(HostError, match="stopped working"):
        connect_serial(SMALL, port, timeout=PATIENCE)


def test_a_port_that_babbles_does_not_hang_the_host():
    done = threading.Event()
    with terminal() as (port, far), far:
        os.set_blocking(far.fileno(), False)

        def babble():
            while not done.wait(0.001):
                far.write(b"login: ")

        (thread := threading.Thread(target=babble)).start()
        try:
            with pytest.raises(HostError, match=r"baud"):
                connect_serial(SMALL, port, timeout=0.02)
        finally:
            done.set()
            thread.join()


def test_the_board_is_checked_against_what_is_asked_of_it():
    options = {"timeout": PATIENCE}
    emulator = Emulator().identity(program=8, samples=8)
    with answering(greeter(replace(emulator, extra=b"\x09abc"))) as port:
        with pytest.raises(HostError, match="run `neurotile build` again"):
            connect_serial(SMALL, port, **options)
    with answering(greeter(emulator)) as port:
        with pytest.warns(NeurotileWarning, match="out the device's compression, wiring, noise"):
            first = connect_serial(SMALL, port, device=Device.typical(), **options)
        with first, pytest.raises(HostError, match="no other program"):
            connect_serial(SMALL, port, **options)
    with answering(greeter(TIGHT.identity(SMALL))) as port:
        with pytest.raises(ParameterError, match="leads to analog chips"):
            connect_serial(SMALL, port, device=Device.typical(), **options)
        with pytest.raises(HostError, match="was not built for"):
            connect_serial(nt.Machine(1, 1), port, **options)


def test_a_port_needs_pyserial(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "serial", None)
    with pytest.raises(ToolError, match=r"pip install '.\[serial\]'"):
        connect_serial(SMALL, tmp_path / "tty")


TIMES = st.sets(st.integers(0, 12)).map(lambda times: np.array(sorted(times), np.int64))


@given(steps=TIMES, scans=TIMES, discharges=TIMES, at=st.integers(0, 12))
def test_cutting_a_schedule_loses_and_moves_nothing(steps, scans, discharges, at):
    steps = np.union1d([0], steps)
    whole = Schedule(
        end=12, steps=steps, codes=steps[:, None], scans=scans, probes=scans, discharges=discharges
    )
    before, after = _cut(whole, at)
    assert [*before.scans, *after.scans + at] == [*scans]
    assert [*before.discharges, *after.discharges + at] == [*discharges]

    def held(it):
        return [it.codes[np.searchsorted(it.steps, t, "right") - 1, 0] for t in range(it.end)]

    assert held(before) + held(after) == held(whole)
