"""MNIST test accuracy under mismatch: naive, calibrated, mismatch-aware and trained in the loop.

    python benchmarks/mnist.py mnist.npz [--levels 0 0.02 0.05 0.1 0.2] [--chips 5]

Every figure is the steady state of a routed bitstream on all 10,000 test images: the mean over
chips, with the worst chip in brackets. The naive network knows the gain codes but no mismatch.
The calibrated one is that network, compiled for each chip's measurements. Training in the loop
starts from the mismatch-aware network. It takes about 40 CPU seconds for each chip and level.
"""

import argparse
import sys
import warnings

import numpy as np

import neurotile as nt
from neurotile import learn
from neurotile.host import connect
from neurotile.learn.applications import mnist
from neurotile.sim.device import Mismatch

METHODS = ("naive", "calibrated", "mismatch-aware", "in the loop")


def one_chip(naive, aware, examples, test, **chip):
    """The accuracy of each method on one set of chips."""
    blind = learn.compile_trainable(naive)
    prepared = learn.rewrite(blind, aware)
    with connect(prepared, **chip) as driver:
        mnist.fit_in_loop(driver, aware, examples, seed=chip["seed"])
        tuned = driver.configuration
        calibration = learn.calibrate(driver)
    calibrated = nt.compile(naive, calibration=calibration)
    return [
        np.mean(
            nt.settle(each, test.inputs, record=["digit"], **chip)["digit"].argmax(1)
            == test.targets
        )
        for each in (blind, calibrated, prepared, tuned)
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--levels", type=float, nargs="+", default=[0, 0.02, 0.05, 0.1, 0.2])
    parser.add_argument("--chips", type=int, default=5)
    options = parser.parse_args()
    examples, test = mnist.read(options.data)
    naive = mnist.fit(examples).network
    print(f"| mismatch | chips | {' | '.join(METHODS)} |\n|{'---|' * (2 + len(METHODS))}")
    for level in options.levels:
        device, scores = nt.Device(Mismatch.level(level)), []
        aware = mnist.fit(examples, device=device).network if level else naive
        for seed in range(options.chips if level else 1):
            scores.append(one_chip(naive, aware, examples, test, device=device, seed=seed))
            print(f"{level:.0%}, chip {seed}:", *scores[-1], file=sys.stderr, flush=True)
        cells = [f"{np.mean(each):.2%} ({min(each):.2%})" for each in zip(*scores, strict=True)]
        print(f"| {level:.0%} | {len(scores)} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    # Some weights are meant to round to zero, and some neurons to clip.
    warnings.simplefilter("ignore", nt.NeurotileWarning)
    main()
