"""Imported models on flawed chips: after `finetune`, and with a calibration.

    python benchmarks/finetuning.py DATA mnist [passes] [unlabelled] [PART OF A NAME ...]
    python benchmarks/finetuning.py DATA small

`mnist` finetunes the two deep MNIST models on the 60,000 training images, for `typical` chips with
10% mismatch, and scores the 10,000 test images on five sets of chips. With `passes` the model runs
in passes on the prototype.

`small` calibrates a prototype of `typical` chips, and gives the worst output's RMS error, as a
share of its range, for the six small models. Times are CPU seconds.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
from importing import FLAWED, reference, timed
from passes import case

import neurotile as nt


def mnist(data, *words):
    images, device = np.load(Path(data, "mnist", "mnist.npz")), FLAWED["10%"]
    x, rows = images["x_train"] / 255, images["x_test"] / 255
    labels = None if "unlabelled" in words else images["y_train"]
    wanted = set(words) - {"passes", "unlabelled"}
    for path in sorted(Path(data).glob("onnx*/mnist_256x*.onnx")):
        if wanted and not any(part in path.stem for part in wanted):
            continue
        model = nt.import_onnx(path, x[:1000], reuse="passes" in words)
        tuned, seconds = timed(lambda model=model: model.finetune(x, labels, device=device))
        for name, each in [("as imported", model)] * ("passes" in words) + [("finetuned", tuned)]:
            chips = [(None, 0), *((device, seed) for seed in range(5))]
            answers = (each.classify(rows, device=kind, seed=seed) for kind, seed in chips)
            ideal, *scores = (np.mean(found == images["y_test"]) for found in answers)
            print(
                f"{path.stem}, {name}: ideal {ideal:.2%}, flawed {np.mean(scores):.2%} "
                f"({min(scores):.2%} to {max(scores):.2%})"
            )
        print(f"  {seconds:.0f} s, on {tuned.configuration.machine}", flush=True)


def small(data):
    chips = {"device": FLAWED["typical"], "seed": 1}
    with nt.connect(nt.Machine.prototype(), **chips) as driver:
        measured = nt.calibrate(driver)
    print(f"{'model':24}{'unrolled':>10}{'in passes':>10}")
    for path in sorted(Path(data, "onnx").glob("*.onnx")):
        if "mnist" not in path.stem:
            samples, rows, _ = case(data, path)
            exact, line = reference(path, rows), f"{path.stem:24}"
            for reuse in (False, True):
                model = nt.import_onnx(path, samples, calibration=measured, reuse=reuse)
                errors = np.sqrt(np.square(model.predict(rows, **chips) - exact).mean(axis=0))
                line += f"{(errors / np.ptp(exact, axis=0)).max():10.2%}"
            print(line, flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", nt.NeurotileWarning)  # the scores count what clips
    if len(sys.argv) < 3 or sys.argv[2] not in ("mnist", "small"):
        sys.exit(__doc__)
    {"mnist": mnist, "small": small}[sys.argv[2]](sys.argv[1], *sys.argv[3:])
