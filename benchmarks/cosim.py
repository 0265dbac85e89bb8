"""Co-simulation and the host driver: `python benchmarks/cosim.py [two-tiles] [prototype] [driver]`.

Add `--simulator verilator` for the other HDL simulator. Installing one is not timed.
"""

import argparse
import time

import numpy as np

import neurotile as nt
from neurotile.host import Driver, connect
from neurotile.host.backend import SIMULATED_BOARD
from neurotile.host.rtl import RtlTransport, rtl_backend
from neurotile.hw.tools import environment
from neurotile.library.workloads import columns800
from neurotile.machine import ControlBoard

PUBLISHED_DOWNLOAD = 2e-6  # s, for one switch chip


def cosimulate(machine, board, simulator):
    """What `connect(machine, "rtl")` gives, and its serial line, which counts clock cycles."""
    line = RtlTransport(machine, board, nt.Device.ideal(), 0, simulator=simulator)
    return Driver(rtl_backend(machine, board, line)), line


def two_tiles(simulator):
    """100 ms of 32 neurons with filters, under a sine and a step, from nothing built."""
    rng, net = np.random.default_rng(0), nt.Network()
    x, h, g = net.input("x", 2), net.population("h", 16, threshold=0.25), net.population("g", 16)
    net.connect(x, h, rng.uniform(0.1, 0.7, (16, 2)))
    signs = rng.choice([1, 1, -1], (16, 16))
    net.connect(h, g, signs * rng.uniform(0.03, 0.2, (16, 16)), tau=5e-3)
    config = nt.compile(net)
    assert config.machine.tiles == 2
    inputs = {"x": lambda t: [1 + np.sin(2 * np.pi * 20 * t), 2.0 * (t > 0.0305)]}
    exact = nt.simulate(config, inputs, 0.1)

    started = time.perf_counter()
    chip, line = cosimulate(config.machine, SIMULATED_BOARD, simulator)
    with chip:
        chip.configure(config)
        chip.stimulate(inputs)
        trace = chip.record(0.1)
        cycles = line.cycles
    seconds = time.perf_counter() - started
    gap = max(np.abs(trace[name] - exact[name]).max() for name in "hg")
    print(f"two tiles, 100 ms: {seconds:.1f} s with the build, {cycles:,} cycles")
    print(f"  largest difference from simulate: {gap * 1e3:.2f} mV")


def prototype(simulator):
    """Load every chip of the prototype through the serial pins, and read them back."""
    config, board = nt.compile(columns800(), nt.Machine.prototype()), ControlBoard()
    settings = config.settings()
    settings.filter_tau[0, 0, 0] ^= 1
    other = config.with_settings(settings)

    started = time.perf_counter()
    chip, line = cosimulate(config.machine, board, simulator)
    with chip:
        print(f"prototype, {8 * len(config.bits):,} bits, {board.baud / 1e6:g} Mbaud:")
        print(f"  build: {time.perf_counter() - started:.1f} s")

        def timed(what, call):
            started, before = time.perf_counter(), line.cycles
            result = call()
            cycles = line.cycles - before
            print(
                f"  {what}: {cycles:,} cycles, {1e3 * cycles / board.clock:.3g} ms at "
                f"{board.clock / 1e6:g} MHz, simulated in {time.perf_counter() - started:.1f} s"
            )
            return result

        timed("load", lambda: chip.configure(config))
        if timed("read-back", chip.read_back) != config:
            raise SystemExit("the bits that came back differ")
        timed("rewrite one switch chip", lambda: chip.update(other))
        print(f"  read back equal; the published download time is {PUBLISHED_DOWNLOAD * 1e6:g} µs")


def driver(_):
    """What the behavioural back end adds to the simulator's own work."""
    config = nt.compile(columns800(), nt.Machine.prototype())
    rng, count, wait = np.random.default_rng(0), 2000, 200e-6
    rows = {name: rng.uniform(0, 2, (count, n)) for name, n in config.symbols.inputs.items()}
    flat, simulator = np.hstack(list(rows.values())), nt.Simulator(config)

    def by_hand():
        for row in flat:
            simulator.advance(row, wait)
            simulator.outputs.copy()

    with connect(config) as chip:
        best = {}
        for name, call in [("driver", lambda: chip.measure(rows, wait)), ("bare", by_hand)] * 3:
            started = time.perf_counter()
            call()
            best[name] = min(best.get(name, np.inf), (time.perf_counter() - started) / count)
    print(
        f"measure, 800 neurons, {wait * 1e6:g} µs a row: {best['driver'] * 1e6:.0f} µs a row, "
        f"{best['driver'] / best['bare']:.2f}× the bare simulator"
    )


if __name__ == "__main__":
    parts = {"two-tiles": two_tiles, "prototype": prototype, "driver": driver}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=[[], *parts])
    parser.add_argument("--simulator", default="icarus", choices=["icarus", "verilator"])
    options = parser.parse_args()
    environment(options.simulator)
    for part in options.parts or parts:
        parts[part](options.simulator)
