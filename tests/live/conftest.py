"""A workbench on a small network, and a client of its web application."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import neurotile as nt
from neurotile.cli._live import LiveOptions
from neurotile.compiler import Constraints
from neurotile.live.designs import Bits, Routed
from neurotile.live.server import application
from neurotile.live.session import Session
from neurotile.live.workbench import Setup, Workbench


@pytest.fixture(scope="session")
def net():
    net = nt.Network()
    h = net.population("h", 2, threshold=0.5)
    net.connect(net.input("x", 2), h, [[1, 0], [0.5, 1]])
    net.connect(h, net.population("y", 1), [[0, 1]], tau=0.005)
    return net


@pytest.fixture
def bench_of(net):
    def bench_of(*, bits=False, backend="simulator", serial=None, network=net, **chips):
        config = nt.compile(network, nt.Machine(2, 2, **chips))
        pins, live = Constraints(config.machine), LiveOptions(0, backend, serial)
        design = Bits(config, pins, None) if bits else Routed(config, pins, None, network)
        benches.append(
            Workbench(
                Setup(design, "ideal", 0),
                {"x": (np.array([0.0, 1.0]), np.array([[2.0, 1.0], [2.0, 1.0]]))},
                0.02,
                1e-3,
                ["ideal", "typical"],
                lambda *chips: live.connect(config.machine, *chips),
            )
        )
        return benches[-1]

    benches = []
    yield bench_of
    for bench in benches:
        bench.close()


@pytest.fixture
def bench(bench_of):
    return bench_of()


@pytest.fixture
def client(bench, tmp_path):
    """It bears the token "secret", and saves into `tmp_path`."""
    flags = ["--input", str(tmp_path / "x.csv")]
    session = Session(bench, Path("net.toml"), flags, "the simulator", tmp_path)
    with ThreadPoolExecutor(1) as worker:
        client = application(session, "secret", worker).test_client()
        client.environ_base["HTTP_AUTHORIZATION"] = "Bearer secret"
        yield client
