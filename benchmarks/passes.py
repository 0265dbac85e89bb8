"""Runs each public ONNX model in passes on the prototype, and compares it with onnxruntime.

    python benchmarks/passes.py DATA [PART OF A NAME ...]

DATA holds `onnx/`, `onnx-more/`, `mnist/` and `fsdd/`. Scales are set on other rows than are
scored. MNIST models meet the 10,000 test images. MLPerf Tiny's own data is not used: its audio
models hear spectra of spoken digits, and its vision model sees crops of scikit-learn's two
photographs. The rest get rows uniform on [-1, 1]. The error is the worst output's RMS, as a share
of the range of all outputs, after any softmax. Times are CPU seconds, and memory is the peak so
far.
"""

import resource
import sys
import warnings
from pathlib import Path

import numpy as np
import onnx
import soundfile
from importing import reference, timed
from scipy import fft, signal
from sklearn.datasets import load_sample_images

import neurotile as nt


def spectra(data, bands, frames, count):
    """The logarithm of the power in bands of equal mel width: `[recording, frame, band]`."""
    paths, found = sorted(Path(data, "fsdd").rglob("*.wav")), []
    edges = 700 * (np.geomspace(1.03, 1 + 4000 / 700, bands + 2) - 1)
    for number in np.random.default_rng(0).permutation(len(paths))[:count]:
        sound = np.resize(soundfile.read(paths[number])[0], 160 * frames + 80)
        hertz, _, power = signal.spectrogram(sound, 8000, "hann", 240, 80, 1024)
        filters = [np.interp(hertz, edges[k : k + 3], [0, 1, 0]) for k in range(bands)]
        found.append(np.log(filters @ power + 1e-12).T)
    return np.array(found)


def crops(count):
    rng, photographs = np.random.default_rng(0), load_sample_images().images
    corners = zip(rng.integers(230, size=count), rng.integers(440, size=count), strict=True)
    cut = [photographs[k % 2][y : y + 192, x : x + 192] for k, (y, x) in enumerate(corners)]
    return np.array(cut)[:, ::2, ::2] / 255


def case(data, path):
    """Samples, rows to score, and any labels."""
    model = onnx.load(path)
    if "mnist" in path.stem:
        mnist = np.load(Path(data, "mnist", "mnist.npz"))
        return mnist["x_train"][:1000] / 255, mnist["x_test"] / 255, mnist["y_test"]
    if "kws" in path.stem:
        rows = fft.dct(spectra(data, 40, 49, 200) / 2 + 8, norm="ortho")[..., :10]
    elif "ad01" in path.stem:
        rows = spectra(data, 128, 5, 200) * 10 / np.log(10) + 50
    elif "vww" in path.stem:
        rows = crops(100)
    else:
        constants = {each.name for each in model.graph.initializer}
        (entry,) = (each for each in model.graph.input if each.name not in constants)
        size = np.prod([each.dim_value for each in entry.type.tensor_type.shape.dim[1:]])
        rows = np.random.default_rng(0).uniform(-1, 1, (2000, size))
    if "int8" in path.stem:
        values = {x.name: onnx.numpy_helper.to_array(x) for x in model.graph.initializer}
        first = model.graph.input[0].name
        for node in model.graph.node:
            if node.input[0] == first and node.op_type == "DequantizeLinear":
                rows = np.rint(rows / values[node.input[1]] + values[node.input[2]])
            elif node.input[0] == first:
                first = node.output[0]
        rows = rows.clip(-128, 127)
    return *np.split(rows.reshape(len(rows), -1), 2), None


def measure(path, samples, rows, labels):
    """One row of the table."""
    model, importing = timed(lambda: nt.import_onnx(path, samples, reuse=True))
    ideal, predicting = timed(model.predict, rows)
    exact, work = reference(path, rows).astype(float), model.workload()

    def score(y):
        if labels is not None:
            return (y.argmax(axis=1) == labels).mean()
        return np.sqrt(np.square(y - exact).mean(axis=0)).max() / np.ptp(exact)

    typical = model.predict(rows, device=nt.Device.typical(), seed=1)
    shares = score(exact), score(ideal), score(typical), model.error, model.analog_share
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return (
        f"{len(rows):9}{importing:9.1f}{predicting:9.1f}{memory:9.0f}{work.passes:9}"
        f"{work.adc_conversions:9}" + "".join(f"{each:9.2%}" for each in shares)
    )


def main(data, *wanted):
    warnings.simplefilter("ignore", nt.NeurotileWarning)  # the table has the errors
    heads = "rows import predict MB passes readings runtime ideal typical .error analog"
    print(f"{'model':24}" + "".join(f"{head:>9}" for head in heads.split()))
    for path in sorted(Path(data).glob("onnx*/*.onnx")):
        if not wanted or any(part in path.stem for part in wanted):
            print(f"{path.stem:24}{measure(path, *case(data, path))}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] else sys.exit(__doc__)
