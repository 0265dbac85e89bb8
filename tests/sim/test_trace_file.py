import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

import neurotile as nt
from support.simple import layer


@pytest.fixture(scope="module")
def config():
    return layer(np.linspace(0.25, 1, 4)[:, None].repeat(50, axis=0), tau=0.5)


def test_csv_and_npz_hold_the_trace(tmp_path):
    trace = nt.Trace([0, 0.1], {"file": np.array([[1, 2.5], [3, 4]]), "=x": np.array([5.0, 6])})
    trace.save(tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text() == "t,file[0],file[1],'=x\n0,1,2.5,5\n0.1,3,4,6\n"
    trace.save(tmp_path / "a.npz")
    with np.load(tmp_path / "a.npz") as arrays:
        assert np.array_equal(arrays["file"], trace["file"])
    with pytest.raises(nt.NeurotileError, match="no 'fil'; did you mean 'file'"):
        trace["fil"]


def test_a_streamed_file_equals_the_trace_in_memory(config, tmp_path):
    kept = nt.simulate(config, {"x": 2}, 1.0)
    streamed = nt.simulate(config, {"x": 2}, 1.0, out=tmp_path / "run.npy")
    records = np.load(tmp_path / "run.npy")
    for result in (streamed["h"], records["h"]):
        assert np.array_equal(result, kept["h"])
    assert np.array_equal(records["t"], kept.t)
    assert streamed.steps == kept.steps


def test_streaming_holds_far_less_than_the_whole_run(config):
    simulator = nt.Simulator(config)
    simulator.run({"x": 2}, 1e-3)
    tracemalloc.start()
    samples = sum(len(chunk.t) for chunk in simulator.stream({"x": 2}, 15.0, 1e-4))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert samples == 150_001
    assert peak < samples * 200 * 8 / 4


def test_a_long_input_is_read_from_disk_in_pieces(tmp_path):
    times = np.arange(400_001) * 1e-4
    np.save(tmp_path / "x.npy", np.repeat(times[:, None] / 40, 32, axis=1).astype(np.float32))
    volts = np.load(tmp_path / "x.npy", mmap_mode="r")
    simulator = nt.Simulator(layer(np.full((1, 32), 1 / 32)))
    simulator.run({"x": 0}, 0)
    tracemalloc.start()
    trace = simulator.run({"x": (times, volts)}, 40, 1.0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert trace["h"][:, 0] == pytest.approx(trace.t / 40, abs=1e-5)
    assert peak < volts.nbytes / 2


def test_a_killed_run_leaves_a_readable_file(config, tmp_path):
    config.save(tmp_path / "net.ntc")
    script = (
        "import os, neurotile as nt\n"
        "nt.simulate(nt.Configuration.load('net.ntc'), {'x': 2}, 60, out='run.npy',\n"
        "            progress=lambda done: done > 0.3 and os._exit(9))"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 9
    records = np.load(tmp_path / "run.npy")
    assert 0 < len(records) < 60_001
    assert np.array_equal(records["h"], nt.simulate(config, {"x": 2}, records["t"][-1])["h"])


def test_a_run_that_is_refused_leaves_the_old_file(config, tmp_path):
    (tmp_path / "run.npy").write_text("old")
    with pytest.raises(nt.NeurotileError, match="no input 'y'"):
        nt.simulate(config, {"y": 2}, 1.0, out=tmp_path / "run.npy")
    assert (tmp_path / "run.npy").read_text() == "old"


def test_an_old_file_is_replaced_only_by_a_run_that_ends(config, tmp_path):
    def interrupt(part):
        if part > 0.5:
            raise KeyboardInterrupt

    (path := tmp_path / "run.npy").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        nt.simulate(config, {"x": 2}, 60, out=path, progress=interrupt)
    assert path.read_text() == "old"
    assert 0 < len(np.load(tmp_path / "run.partial.npy")) < 60_001
    trace = nt.simulate(config, {"x": 2}, 1.0, out=path)
    assert np.array_equal(np.load(path)["h"], trace["h"])
    assert list(tmp_path.iterdir()) == [path]
