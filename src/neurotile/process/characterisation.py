"""From a design to its `Cells`: many runs of ngspice, side by side, each kept as it ends."""

import hashlib
import json
import re
import warnings
from contextlib import suppress
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from neurotile._display.progress import Progress
from neurotile._files.disk import StrPath, read_bytes, write_text
from neurotile._runtime.parallel import parallel_map
from neurotile.errors import NeurotileWarning
from neurotile.hw.tools import ngspice
from neurotile.process import spreads
from neurotile.process.benches import RATIOS, Bench, measure
from neurotile.process.cells import Cells
from neurotile.process.cells_file import CellData
from neurotile.process.design import Design, load_design
from neurotile.process.figures import Figures
from neurotile.process.kit import MODEL_FILES, MODELS, find_kit
from neurotile.process.reference import SIGNS
from neurotile.sim.device import Transistors

_METHOD = 1  # raise it when a bench changes, so that no older result is resumed
_MISFIT = 0.01  # of full scale


class _Job(NamedTuple):
    """The plain benches under one condition, or some copies of a cell."""

    bench: Bench
    cell: str = ""
    copies: int = 0
    seed: int = 0


def characterise(
    design: StrPath,
    out: StrPath,
    *,
    pdk: StrPath | None = None,
    workers: int | None = None,
    progress: Progress = None,
) -> Cells:
    """Measure cells in ngspice, over corners and temperatures, and save their figures.

    Each finished run of ngspice is kept in the folder `out` + ".partial", from which an
    interrupted call resumes. The folder is removed at the end.

    Parameters
    ----------
    design : path
        A TOML file of sizes, conditions and subcircuits. An empty one means the reference cells.
    out : path
        The JSON file to write, which `Cells.load` reads.
    pdk : path, optional
        The folder that holds `gf180mcuD`. The default is `$PDK_ROOT`.
    workers : int, optional
        How many copies of ngspice run at once. The default is one for each core.
    progress : bool or callable, optional
        Whether to draw a progress bar, or a function of the share of the work done.
    """
    wanted, kit = load_design(design), find_kit(pdk)
    ngspice()  # installs it, if need be, before the threads ask
    models = hashlib.sha256(b"".join(read_bytes(kit / MODELS / name) for name in MODEL_FILES))
    folder, jobs = Path(f"{out}.partial"), _jobs(wanted, kit)
    work = partial(_resumed, folder, models.hexdigest())
    options: dict[str, Any] = {"workers": workers, "threads": True, "progress": progress}
    results = dict(
        zip(jobs, parallel_map(work, jobs, label="characterising", **options), strict=True)
    )
    found = _conditions(results)
    cells = Cells(CellData(wanted.sizes, wanted.assumed, wanted.subcircuits, found, wanted.draws))
    cells.save(out)
    with suppress(OSError):
        for path in folder.iterdir():
            if re.fullmatch(r"[0-9a-f]{32}\.json", path.name):
                path.unlink()
        folder.rmdir()
    if (worst := max(found, key=lambda each: each.misfit)).misfit > _MISFIT:
        warnings.warn(
            f"at the {worst.corner} corner and {worst.temperature:g} °C the synapses' curves "
            f"differ by {worst.misfit:.1%} of full scale, but the simulator gives them all one; "
            "check your networks with `neurotile spice --transistors --check`",
            NeurotileWarning,
            stacklevel=2,
        )
    return cells


def _jobs(design: Design, kit: Path) -> list[_Job]:
    """Mismatch is drawn at the first corner. Every temperature meets the same transistors."""
    bench = partial(Bench, kit, design.subcircuits.text, design.sizes)
    jobs = [_Job(bench(each, t)) for each in design.corners for t in design.temperatures]
    batches = [
        (cell, min(most, design.draws - first))
        for cell, most in spreads.COPIES.items()
        for first in range(0, design.draws, most)
    ]
    seeds = np.random.SeedSequence(design.seed).generate_state(len(batches)).tolist()
    return jobs + [
        _Job(bench(design.corners[0], t), *batch, seed)
        for t in design.temperatures
        for batch, seed in zip(batches, seeds, strict=True)
    ]


def _resumed(folder: Path, models: str, job: _Job) -> Any:
    name = repr((_METHOD, models, job.bench[1:], job[1:]))
    path = folder / f"{hashlib.sha256(name.encode()).hexdigest()[:32]}.json"
    with suppress(OSError, ValueError):
        return json.loads(path.read_bytes())
    text = json.dumps(spreads.draw(*job) if job.cell else measure(job.bench))
    write_text(path, text)
    return json.loads(text)


def _conditions(results: dict[_Job, Any]) -> tuple[Figures, ...]:
    plain = {job.bench: found for job, found in results.items() if not job.cell}
    drawn: dict[Bench, dict[str, list[Any]]] = {}
    for job, found in results.items():
        if job.cell:
            drawn.setdefault(job.bench, {}).setdefault(job.cell, []).append(found)
    fitted = {
        bench.temperature: (
            plain[bench]["unit"],
            spreads.summarise({cell: np.concatenate(each, axis=1) for cell, each in cells.items()}),
        )
        for bench, cells in drawn.items()
    }
    return tuple(
        _figures(bench, found, *fitted[bench.temperature]) for bench, found in plain.items()
    )


def _figures(bench: Bench, found: dict[str, Any], unit: float, spread: dict[str, Any]) -> Figures:
    """The `spread` was found with another `unit`. Its knees lie at the same currents here."""
    values, shift = found | spread, unit / found["unit"]
    for sign, gains in zip(SIGNS, values.pop("gains"), strict=True):
        values[sign] = np.column_stack(
            [RATIOS, gains, np.array(values[sign]) * [1, shift, 1, shift]]
        )
    values["line_knee"] *= shift
    values["slope_knee"] *= shift
    values = {name: _rounded(value) for name, value in values.items()}
    effect = Transistors(**{each.name: values.pop(each.name) for each in fields(Transistors)})
    return Figures(corner=bench.corner, temperature=bench.temperature, transistors=effect, **values)


def _rounded(value: Any) -> Any:
    return [_rounded(each) for each in value] if np.ndim(value) else float(f"{value:.6g}")
