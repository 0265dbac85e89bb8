"""The figures of the gallery's scripts over several seeds, which draw both data and chips.

python benchmarks/gallery.py [--seeds 5] [NAME ...]
"""

import argparse
import contextlib
import io
import re
import tempfile
import time
from pathlib import Path

import common

FOLDER = Path(__file__).parents[1] / "examples" / "gallery"


def run(script, seed):
    """The script's `scores`, and its seconds of processor time."""
    text = re.sub(r"(?m)^(SEED\b.*? = )0", rf"\g<1>{seed}", script.read_text(encoding="utf-8"))
    names = {"__name__": "__main__"}
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        contextlib.redirect_stdout(io.StringIO()),
    ):
        spent, _ = common.timed(lambda: exec(text, names), time.process_time)
    names["plt"].close("all")
    return names["scores"], spent


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=sorted(k.stem for k in FOLDER.glob("*.py")))
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    common.one_core_libraries()
    import numpy as np

    print(common.hardware())
    for name in options.names:
        runs = [run(FOLDER / f"{name}.py", seed) for seed in range(options.seeds)]
        print(f"{name}, in {np.median([spent for _, spent in runs]):.1f} s")
        for key in runs[0][0]:
            values = np.array([scores[key] for scores, _ in runs])
            low, mean, high = (f(values, axis=0).round(4) for f in (np.min, np.mean, np.max))
            print(f"  {key}: mean {mean}, from {low} to {high}", flush=True)
