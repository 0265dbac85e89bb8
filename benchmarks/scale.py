"""The simulator from 1,000 to 100,000 neurons: `python benchmarks/scale.py [PLOT.png]`.

Each size runs in a fresh process, so that its peak memory is its own. The default solver is
compared with fixed 5 µs steps, whose own error is shown by doubling them. The last lines set the
kernel against what one core can do, measured here with the same vector instructions.
"""

import common

common.one_core_libraries()

import multiprocessing
import re
import sys
import tempfile
from functools import partial
from pathlib import Path

import numba
import numpy as np

import neurotile as nt
from neurotile.library import workloads
from neurotile.sim.solver.vector import LANES, load, peak, splat, zeros

NETWORKS = {
    "grid(32)": (workloads.grid, 32),
    "grid(100)": (workloads.grid, 100),
    "grid(178)": (workloads.grid, 178),
    "grid(316)": (workloads.grid, 316),
    "columns800": (workloads.columns, 5),
    "columns(625)": (workloads.columns, 625),
}
CHECKED, TIMED, ROUNDS = 0.04, 0.4, 7


def build(name, path):
    make, size = NETWORKS[name]
    net = make(size)
    nt.compile(workloads.grid(3))  # loads the compiler's kernels
    seconds, config = common.timed(lambda: nt.compile(net))
    config.save(path)
    return {"compile": seconds, "compile MiB": peak_memory()}


def peak_memory():
    """MiB. Linux's ru_maxrss would include the parent's."""
    status = Path("/proc/self/status")
    return int(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1]) / 1024 if status.exists() else 0


def simulate(path):
    config = nt.Configuration.load(path)
    ports = nt.Network()
    for name, size in list(config.symbols.inputs.items())[:5]:
        ports.input(name, size)
    # Beyond five inputs, the groups share their waveforms. Each still has its own channels.
    waves = list(workloads.stimulus(ports, CHECKED + TIMED * ROUNDS).values())
    inputs = {name: waves[k % 5] for k, name in enumerate(config.symbols.inputs)}
    probes = {name: slice(0, None, 100) for name in config.symbols.populations}

    def opening(simulator):
        trace = simulator.run(inputs, CHECKED, 2e-3)
        return np.hstack([trace[name] for name in trace]).astype(np.float32)

    result = {"neurons": sum(map(len, config.symbols.populations.values()))}
    result["set-up"], two = common.timed(lambda: nt.Simulator(config, threads=2))
    traces = {2: opening(two)}
    result["MiB"] = peak_memory()
    one = nt.Simulator(config, threads=1)
    traces[1] = opening(one)

    # Rounds are interleaved and the best counts, so that a busy moment harms neither alone.
    runs = {1: [], 2: []}
    for _ in range(ROUNDS):
        rows = slice(round(one.time * 1e4), round((one.time + TIMED) * 1e4) + 1)
        piece = {name: (times[rows], volts[rows]) for name, (times, volts) in inputs.items()}
        for threads, simulator in ((1, one), (2, two)):
            seconds, trace = common.timed(partial(simulator.run, piece, TIMED, record=probes))
            runs[threads].append((seconds, seconds / trace.steps))
    for threads, timings in runs.items():
        seconds, result[f"step {threads}"] = min(timings)
        result[threads] = TIMED / seconds

    program, memory = one._engine._program, one._engine._memory
    result["products"] = len(program.lines) * LANES
    parts = program.weights, program.lines, program.offsets, memory.state
    result["bytes"] = sum(part.nbytes for part in parts) + memory.signals.nbytes // 2
    coarse, fine = (opening(nt.Simulator(config, step=step)) for step in (10e-6, 5e-6))
    return result | {
        "identical": np.array_equal(traces[1], traces[2]),
        "error": np.abs(traces[1] - fine).max(),
        "reference": np.abs(coarse - fine).max(),
        "linear": ((fine > 0.01) & (fine < 3.99))[1:].mean(axis=1).min(),
    }


@numba.njit
def multiply_add(values, rounds):
    """Six chains of 16-lane multiply-adds, with nothing to load."""
    x = load(values, 0)
    a, b, c, d, e, f = x, x + 1, x + 2, x + 3, x + 4, x + 5
    for _ in range(rounds):
        a, b, c, d, e, f = a * x + x, b * x + x, c * x + x, d * x + x, e * x + x, f * x + x
    return peak(a + b + c + d + e + f)


@numba.njit
def read(values, rounds):
    a = b = c = d = splat(0)
    for _ in range(rounds):
        for k in range(0, len(values) - 3, 4):
            a, b = a + load(values, k), b + load(values, k + 1)
            c, d = c + load(values, k + 2), d + load(values, k + 3)
    return peak(a + b + c + d)


def rate(work, values, rounds, amount):
    values[:] = 0.5
    return amount * rounds / min(common.timed(lambda: work(values, rounds))[0] for _ in range(6))


def in_fresh_process(function, *arguments):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


def draw(results, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.4, 3.8), layout="constrained")
    axes = figure.subplots()
    for family, label, colour in (("grid", "grid", "C0"), ("columns", "all 64 synapses", "C1")):
        rows = [row for name, row in results.items() if name.startswith(family)]
        for threads, style in ((1, "o--"), (2, "s-")):
            speeds = [row[threads] for row in rows]
            name = f"{label}, {threads} thread{'s' * (threads > 1)}"
            axes.loglog([row["neurons"] for row in rows], speeds, style, color=colour, label=name)
    axes.axhline(1, color="0.4", linewidth=1)
    axes.text(800, 1.08, "real time", color="0.4")
    axes.set(xlabel="neurons", ylabel="simulated time / wall time")
    axes.set_title(common.hardware(), fontsize=9)
    axes.legend(frameon=False)
    figure.savefig(path, dpi=110)


def main():
    print(common.hardware())
    print(
        f"{'':<14}{'compile s':>10}{'MiB':>6}{'set-up s':>9}{'× real time: 1':>16}{'2 threads':>10}"
        f"{'gain':>6}{'MiB':>6}{'error mV':>9}{'10/5 µs':>8}{'linear':>7}"
    )
    results = {}
    with tempfile.TemporaryDirectory() as folder:
        for name in NETWORKS:
            path = Path(folder, "net.ntc")
            row = results[name] = in_fresh_process(build, name, path) | in_fresh_process(
                simulate, path
            )
            print(
                f"{name:<14}{row['compile']:>10.2f}{row['compile MiB']:>6.0f}{row['set-up']:>9.2f}"
                f"{row[1]:>16.2f}{row[2]:>10.2f}{row[2] / row[1]:>6.2f}{row['MiB']:>6.0f}"
                f"{1e3 * row['error']:>9.2f}{1e3 * row['reference']:>8.2f}{row['linear']:>7.0%}",
                flush=True,
            )
    small, large = results["grid(100)"], results["grid(316)"]
    print(
        f"grid(100) to grid(316): compiling takes {large['compile'] / small['compile']:.1f}×, "
        f"simulating {small[1] / large[1]:.1f}× on one thread and {small[2] / large[2]:.1f}× on two"
    )

    best = rate(multiply_add, zeros(1), 10**7, 6 * LANES)
    print(f"one core multiplies and adds {best / 1e9:.1f} G times a second; a whole step reaches")
    for name in ("columns800", "grid(316)", "columns(625)"):
        row = results[name]
        bandwidth = rate(read, zeros(row["bytes"] // 64), 10**9 // row["bytes"], row["bytes"])
        print(
            f"  {name}: {row['products'] / row['step 1'] / best:.0%} of that, and "
            f"{row['bytes'] / row['step 1'] / bandwidth:.0%} of the {bandwidth / 1e9:.0f} GB/s "
            f"at which it reads {row['bytes'] / 1e6:.1f} MB"
        )
    if sys.argv[1:]:
        draw(results, sys.argv[1])
    if wrong := [k for k, row in results.items() if not (row["identical"] and row["error"] < 4e-3)]:
        sys.exit(f"wrong traces, or traces that depend on the threads: {', '.join(wrong)}")


if __name__ == "__main__":
    main()
