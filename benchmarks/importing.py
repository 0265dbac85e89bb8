"""Imports each public ONNX model, and compares the routed machine with onnxruntime.

    python benchmarks/importing.py DATA [PART OF A NAME ...]

DATA holds `onnx/*.onnx` and `mnist/mnist.npz`. MNIST models are scaled on 1,000 training images
and scored on the 10,000 test images. The others are scaled and scored on separate sets of 1,000
rows, uniform on [-1, 1]. Times are CPU seconds.
"""

import sys
import time
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

import neurotile as nt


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
    cases = rows.astype(np.float32).reshape(len(rows), 1, *entry.shape[1:])
    results = (session.run(None, {entry.name: case})[-1][0] for case in cases)
    return np.array([list(r.values()) if isinstance(r, dict) else r.ravel() for r in results])


def timed(work, *arguments):
    start = time.process_time()
    return work(*arguments), time.process_time() - start


def main(data, *wanted):
    mnist = np.load(Path(data, "mnist", "mnist.npz"))
    shapes = np.load(Path(data, "onnx", "reference_outputs.npz"))
    print(f"{'model':26}{'tiles':>6}{'import':>8}{'compile':>8}{'predict':>8}  result")
    for path in sorted(Path(data, "onnx").glob("*.onnx")):
        if wanted and not any(part in path.stem for part in wanted):
            continue
        if digits := path.stem.startswith("mnist"):
            samples, rows = mnist["x_train"][:1000] / 255, mnist["x_test"] / 255
        else:
            size = shapes[f"{path.stem}.input"][0].size
            samples, rows = np.random.default_rng(0).uniform(-1, 1, (2, 1000, size))
        model, importing = timed(nt.import_onnx, path, samples)
        config, compiling = timed(getattr, model, "configuration")
        got, predicting = timed(model.predict, rows)
        expected = reference(path, rows)
        if digits:
            typical = model.predict(rows, device=nt.Device.typical())
            scores = [(y.argmax(1) == mnist["y_test"]).mean() for y in (got, expected, typical)]
            result = "{:.2%}; onnxruntime {:.2%}; on the typical device {:.2%}".format(*scores)
        else:
            errors = np.sqrt(np.square(got - expected).mean(axis=0)) / np.ptp(expected, axis=0)
            result = f"worst output off by {errors.max():.2%} RMS of its range"
        times = f"{importing:8.1f}{compiling:8.1f}{predicting:8.1f}"
        print(
            f"{path.stem:26}{config.report.resources['tiles'].used:6}{times}  {result}", flush=True
        )


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] else sys.exit(__doc__)
