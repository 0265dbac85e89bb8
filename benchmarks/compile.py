"""Times the compiler on the standard workloads: `python benchmarks/compile.py [NAME ...]`.

Each workload runs in a fresh process, so that its peak memory is its own. The last lines give
the growth from grid(100) to grid(316), and the cost of a first compilation with no Numba cache.
"""

import itertools
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
import warnings

import numpy as np

import neurotile as nt
from neurotile.library import workloads


def dense_layers(*sizes: int) -> nt.Network:
    """A rectifier network with random weights of the usual initial size."""
    rng, net = np.random.default_rng(0), nt.Network()
    net.input("layer0", sizes[0])
    for depth, (inputs, size) in enumerate(itertools.pairwise(sizes)):
        layer = net.population(f"layer{depth + 1}", size, threshold=rng.normal(0, 0.2, size))
        net.connect(f"layer{depth}", layer, rng.normal(0, np.sqrt(2 / inputs), (size, inputs)))
    return net


PROTOTYPE = nt.Machine.prototype()
WORKLOADS = {  # the network, the machine, and how many seeds to try
    "dense63": (workloads.dense63, nt.Machine(2, 2), 20),
    "columns800": (workloads.columns800, PROTOTYPE, 10),
    "ring800": (workloads.ring800, PROTOTYPE, 10),
    "ring800-shuffled": (lambda: workloads.ring800(shuffle=True), PROTOTYPE, 10),
    "grid100": (lambda: workloads.grid(100), None, 3),
    "grid316": (lambda: workloads.grid(316), None, 1),
    "columns100000": (lambda: workloads.columns(625), None, 1),
    "784-256-256-10": (lambda: dense_layers(784, 256, 256, 10), None, 1),
}


def measure(name: str) -> dict[str, object]:
    """Compile one workload in this process, after a small network has loaded the kernels."""
    warnings.simplefilter("ignore", nt.NeurotileWarning)
    start = time.perf_counter()
    nt.compile(workloads.grid(3))
    first = time.perf_counter() - start
    build, machine, seeds = WORKLOADS[name]
    net, times = build(), []
    for seed in range(seeds):
        start = time.perf_counter()
        chosen = nt.compile(net, machine, seed=seed).machine
        times.append(time.perf_counter() - start)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {
        "first": first,
        "median": np.median(times),
        "worst": max(times),
        "mib": peak / (1 << 20 if sys.platform == "darwin" else 1 << 10),
        "machine": f"{chosen.rows} x {chosen.columns}, {chosen.switch.tracks} tracks",
    }


def in_fresh_process(name: str, **environment: str) -> dict[str, float]:
    command = [sys.executable, __file__, "--child", name]
    return json.loads(subprocess.check_output(command, env=os.environ | environment))


def main(names: list[str]) -> None:
    if unknown := set(names) - set(WORKLOADS):
        sys.exit(f"there is no workload {unknown.pop()!r}; choose from {', '.join(WORKLOADS)}")
    print(f"{'workload':<18}{'seeds':>6}{'median s':>10}{'worst s':>9}{'peak MiB':>10}  machine")
    results = {}
    for name in names or WORKLOADS:
        results[name] = result = in_fresh_process(name)
        row = "{median:>10.2f}{worst:>9.2f}{mib:>10.0f}  {machine}".format(**result)
        print(f"{name:<18}{WORKLOADS[name][2]:>6}{row}", flush=True)
    if {"grid100", "grid316"} <= set(results):
        growth = results["grid316"]["median"] / results["grid100"]["median"]
        print(f"grid(100) to grid(316): {growth:.1f} times as long for 10 times the neurons")
    with tempfile.TemporaryDirectory() as empty:
        cold = in_fresh_process("dense63", NUMBA_CACHE_DIR=empty)["first"]
    print(f"first in a process, imports included: {result['first']:.2f} s; uncached {cold:.1f} s")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--child"]:
        print(json.dumps(measure(sys.argv[2])))
    else:
        main(sys.argv[1:])
