"""Imports each public ONNX model, and compares the routed machine with onnxruntime.

    python benchmarks/importing.py DATA [PART OF A NAME ...]

DATA holds `onnx/*.onnx` and `mnist/mnist.npz`. MNIST models are scaled on 1,000 training images
and scored on the 10,000 test images. The others are scaled and scored on separate sets of 1,000
rows, uniform on [-1, 1], by the worst output's RMS error as a share of its range. Flawed chips
are scored by the mean of 5 sets for MNIST and 20 for the rest, without calibration. `worst` is
the largest error on any one sample. Times are CPU seconds, and memory is the peak so far.

The name `zoo` adds the CNN in `onnx-more/zoo_mnist-8.onnx`, which is slow unrolled.
"""

import resource
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

import neurotile as nt
from neurotile.sim.device import Mismatch

FLAWED = {"typical": nt.Device.typical(), "10%": nt.Device.typical() + Mismatch.level(0.1)}


def reference(path, rows):
    """onnxruntime's outputs, one example at a time, since some files fix the batch size."""
    model = onnx.load(path)
    if model.opset_import[0].version == 6:
        # MATLAB fed Gemm a tensor of rank 4, which onnxruntime refuses. Declare it of rank 2.
        model.opset_import[0].version, model.ir_version = 9, 4
        for node in model.graph.node:
            kept = [each for each in node.attribute if each.name != "broadcast"]
            node.ClearField("attribute")
            node.attribute.extend(kept)
        for each in (*model.graph.input, *model.graph.output):
            del each.type.tensor_type.shape.dim[:-2]
        for tensor in model.graph.initializer:
            del tensor.dims[:-2]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    (entry,) = session.get_inputs()
    kind = np.int8 if "int8" in entry.type else np.float32
    cases = rows.astype(kind).reshape(len(rows), 1, *entry.shape[1:])
    results = (session.run(None, {entry.name: case})[-1][0] for case in cases)
    return np.array([list(r.values()) if isinstance(r, dict) else r.ravel() for r in results])


def timed(work, *arguments):
    start = time.process_time()
    return work(*arguments), time.process_time() - start


def measure(path, samples, rows, labels):
    """One row of the table. Without `labels`, the score is the error."""
    model, importing = timed(nt.import_onnx, path, samples)
    config, compiling = timed(getattr, model, "configuration")
    warnings.simplefilter("ignore", nt.errors.ClippingWarning)  # the score counts it
    ideal, predicting = timed(model.predict, rows)
    exact = reference(path, rows)

    def score(y):
        if labels is not None:
            return (y.argmax(axis=1) == labels).mean()
        return (np.sqrt(np.square(y - exact).mean(axis=0)) / np.ptp(exact, axis=0)).max()

    scores, seeds = [score(exact), score(ideal)], range(20 if labels is None else 5)
    for device in FLAWED.values():
        chips = (model.predict(rows, device=device, seed=seed) for seed in seeds)
        scores.append(np.mean([score(y) for y in chips]))
    return (
        f"{config.report.resources['tiles'].used:6}"
        + "".join(f"{seconds:9.1f}" for seconds in (importing, compiling, predicting))
        + f"{'error' if labels is None else 'right':>9}"
        + "".join(f"{each:9.2%}" for each in (*scores, model.worst_error))
        + f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:9.0f}"
    )


def main(data, *wanted):
    mnist = np.load(Path(data, "mnist", "mnist.npz"))
    shapes = np.load(Path(data, "onnx", "reference_outputs.npz"))
    heads = "import", "compile", "predict", "score", "runtime", "ideal", *FLAWED, "worst", "MiB"
    print(f"{'model':24}{'tiles':>6}" + "".join(f"{head:>9}" for head in heads))
    cnn = [Path(data, "onnx-more", "zoo_mnist-8.onnx")] if "zoo" in wanted else []
    for path in sorted(Path(data, "onnx").glob("*.onnx")) + cnn:
        if wanted and not any(part in path.stem for part in wanted):
            continue
        if "mnist" in path.stem:
            case = mnist["x_train"][:1000] / 255, mnist["x_test"] / 255, mnist["y_test"]
        else:
            size = shapes[f"{path.stem}.input"][0].size
            case = *np.random.default_rng(0).uniform(-1, 1, (2, 1000, size)), None
        print(f"{path.stem:24}{measure(path, *case)}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] else sys.exit(__doc__)
