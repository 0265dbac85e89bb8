"""Races the simulator against its peers on `columns800`, on one core.

    python benchmarks/peers.py [--quick] [--environment FOLDER]

Nengo and Brian2 (which needs a C++ compiler) are installed into a virtual environment of their
own, since they need an older NumPy. `--quick` leaves them out. Every trace is compared with a
converged SciPy integration of the network's equations, and a wrong one fails the command.
"""

import common

common.one_core_libraries()

import argparse
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import peer_models
from scipy.linalg import block_diag

import neurotile as nt
from neurotile.library import workloads

CHECKED = 0.2  # seconds for which the peers run, and all traces are compared
OUR_ERROR = 4e-3
PEER_ERROR = 20e-3  # their first-order steps lag by microseconds, which is millivolts here
ROUNDS = 5


def plain_arrays(net, inputs):
    direct, filtered = (
        block_diag(*(link.weights.toarray() for link in net.connections if link.tau == tau))
        for tau in (None, peer_models.TAU)
    )
    return {
        "direct": direct,
        "filtered": filtered,
        "threshold": np.concatenate([cells.threshold for cells in net.populations.values()]),
        "times": next(iter(inputs.values()))[0],
        "volts": np.hstack([volts for _, volts in inputs.values()]),
        "duration": CHECKED,
    }


def peer_python(folder):
    python = folder / "bin" / "python"
    if not (folder / "ready").exists():
        print(f"installing Nengo and Brian2 into {folder}", flush=True)
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        packages = ["nengo", "brian2", "numpy<2.3", "scipy", "setuptools"]
        subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True)
        (folder / "ready").touch()
    return python


def in_own_environment(python, name, model):
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "model.npz"), Path(folder, "out.npz")
        np.savez(source, **model)
        subprocess.run([python, peer_models.__file__, name, source, target], check=True)
        with np.load(target) as result:
            return float(result["seconds"]), result["v"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--environment", type=Path, default=Path("build/peers"))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", nt.NeurotileWarning)

    net = workloads.columns800()
    config = nt.compile(net, nt.Machine.prototype())
    model = plain_arrays(net, workloads.stimulus(net, CHECKED))
    exact = peer_models.solve_ivp(model, CHECKED, "RK45", 1e-6)[1]
    linear = ((exact > 0.01) & (exact < 3.99) & (np.abs(np.gradient(exact, axis=0)) > 1e-4))[1:]
    print(
        f"{common.hardware()}\nat least {linear.mean(axis=1).min():.0%} of the neurons are "
        "in their linear range and changing"
    )

    def ours(duration, **options):
        inputs = workloads.stimulus(net, duration)

        def race():  # set-up is included here, unlike for the peers
            seconds, trace = common.timed(
                lambda: nt.simulate(config, inputs, duration, threads=1, **options)
            )
            return seconds / duration, np.hstack([trace[name][: len(exact)] for name in trace])

        return race

    def peer(name, python=None):
        def race():
            if python:
                seconds, v = in_own_environment(python, name, model)
            else:
                seconds, v = peer_models.PEERS[name](model, CHECKED)
            return seconds / CHECKED, v

        return race

    fixed, typical = "neurotile, 10 µs steps", "neurotile, 10 µs, typical"
    racers = {
        "neurotile, default": (ours(10.0), ROUNDS, OUR_ERROR),
        fixed: (ours(2.0, step=10e-6), ROUNDS, OUR_ERROR),
        typical: (ours(2.0, step=10e-6, device=nt.Device.typical()), ROUNDS, np.inf),
        "batched NumPy": (peer("batched_numpy"), ROUNDS, PEER_ERROR),
        "SciPy CSR": (peer("scipy_csr"), 2, PEER_ERROR),
        "SciPy solve_ivp": (peer("solve_ivp"), 2, PEER_ERROR),
    }
    if not arguments.quick:
        python = peer_python(arguments.environment)
        racers["Nengo"] = peer("nengo", python), 2, PEER_ERROR
        racers["Brian2, C++ standalone"] = peer("brian2", python), 2, PEER_ERROR

    # Rounds are interleaved and the best counts, so that a busy moment harms no one alone.
    cost, error = dict.fromkeys(racers, np.inf), {}
    for round_ in range(ROUNDS):
        for name, (race, rounds, _) in racers.items():
            if round_ < rounds:
                seconds, v = race()
                cost[name], error[name] = min(cost[name], seconds), np.abs(v - exact).max()

    print(f"{'':<28}{'× real time':>12}{'time / 10 µs run':>18}{'error, mV':>11}")
    for name in racers:
        shown = "(flawed)" if name == typical else f"{1e3 * error[name]:.2f}"
        print(f"{name:<28}{1 / cost[name]:>12.3f}{cost[name] / cost[fixed]:>18.2f}{shown:>11}")
    if wrong := [name for name, (*_, allowed) in racers.items() if not error[name] < allowed]:
        sys.exit(f"these disagree with the converged solution: {', '.join(wrong)}")


if __name__ == "__main__":
    main()
