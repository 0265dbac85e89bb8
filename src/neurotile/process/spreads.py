"""Monte Carlo of the cells, one kind at a time, and the spreads that are fitted to it.

A deck holds many copies of one cell. Whatever drives or reads them has no mismatch, so each
spread is that of one kind of cell. It does not depend on what the cell holds.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from neurotile._checks.arrays import Floats
from neurotile.process.benches import RATIOS, Bench, resting_sum
from neurotile.process.reference import FLOOR_RATIO, PARAMETERS, PORTS, SIGNS, heading
from neurotile.sim.device.mirrors import falling

COPIES = {
    "converter": 50,
    "neuron": 50,
    "excite_range": 25,
    "inhibit_range": 25,
    "excite": 100,
    "inhibit": 100,
}
"""In one deck. ngspice takes longer for each transistor as a deck grows."""

_VOLTS = np.arange(0.25, 2, 0.25) ** 2  # of a line or a sum
_STRIDE = 5  # points of the sweep for each of those: longer strides cost more, to converge
_KNEES = np.geomspace(1e-3, 1e3, 241)  # V


def draw(bench: Bench, cell: str, copies: int, seed: int) -> list[Any]:
    """The outputs `[ratio, copy, point]` of some copies, in volts. Some cells have one ratio."""
    held, unit = resting_sum(bench)
    sign = "inhibit" if cell.startswith("inhibit") else "excite"
    ratios = (0.5,) if cell in ("converter", "neuron") else RATIOS
    cards = [
        *_exact_cells(),
        "Vsweep u 0 0",
        "Bin in 0 V = v(u) * v(u)",
        "Xshared in drive vdd exact_converter",
    ]

    def kind(name: str) -> str:
        return f"{'nt' if name == cell else 'exact'}_{name}"

    for r, ratio in enumerate(ratios):
        for k in range(copies):
            name, drive, rail = f"{r}c{k}", "drive", f"rail{r}c{0 if cell in SIGNS else k}"
            if cell == "neuron":
                cards += [
                    f"Gsum{name} sum{name} 0 in 0 {unit:.9g}",
                    f"X{name} sum{name} floor{name} ceiling out{name} vdd nt_neuron tau=1e-5",
                    f".save v(out{name})",
                ]
                continue
            if cell == "converter":
                cards.append(f"Xconverter{name} in {(drive := f'drive{name}')} vdd nt_converter")
            if rail == f"rail{name}":
                cards.append(
                    f"Xrange{name} {drive} {rail} vdd {kind(f'{sign}_range')} ratio={ratio:.9g}"
                )
            cards += [
                f"Xsynapse{name} {rail} sum{name} vdd {kind(sign)} units=1",
                f"Vout{name} sum{name} 0 {held:.6g}",
                f".save i(vout{name})",
            ]
    last = 2.25 if cell == "neuron" else 1.75  # past the ceiling, or short of it
    found = bench.run(
        f"the Monte Carlo of the {cell}",
        [*cards, f".dc Vsweep 0.25 {last} {0.25 / _STRIDE}"],
        last,
        seed,
    )
    found = {name: values[::_STRIDE] for name, values in found.items()}
    if cell == "neuron":
        return [[found[f"v(out0c{k})"].tolist() for k in range(copies)]]
    return [
        [(np.abs(found[f"i(vout{r}c{k})"]) / (unit * ratio)).tolist() for k in range(copies)]
        for r, ratio in enumerate(ratios)
    ]


def _exact_cells() -> list[str]:
    """The cells once more, as `exact_converter` and so on, with their mismatch turned off."""
    cards = []
    for cell, ports in PORTS.items():
        passed = f" {PARAMETERS[cell]}={{{PARAMETERS[cell]}}}" if cell in PARAMETERS else ""
        cards += [
            heading(cell).replace("nt_", "exact_", 1),
            ".param sw_stat_mismatch=0",
            f"X1 {' '.join(ports)} nt_{cell}{passed}",
            ".ends",
        ]
    return cards


def fit(outputs: Floats, with_offset: bool = False) -> tuple[float, float, float]:
    """The spread in weak inversion, its knee and the spread of an offset, from `[copy, point]`."""
    from scipy.optimize import nnls

    volts, variance = _VOLTS, outputs[:, : len(_VOLTS)].var(axis=0, ddof=1)
    if variance.min() < 1e-14:  # a cell without mismatch
        return 0.0, 1.0, 0.0
    best = np.inf, (0.0, 1.0, 0.0)
    for knee in _KNEES:
        terms = np.column_stack(
            [(volts * falling(volts, knee)) ** 2, np.full(len(volts), with_offset)]
        )
        (gain, offset), residual = nnls(terms / variance[:, None], np.ones(len(volts)))
        best = min(best, (residual, (gain**0.5, knee, offset**0.5)))
    return best[1]


def summarise(drawn: Mapping[str, Floats]) -> dict[str, Any]:
    """The spreads, by their names in `Figures` or `Transistors`, from each cell's `draw`."""
    line, line_knee, line_offset = fit(drawn["converter"][0], with_offset=True)
    slope, slope_knee, offset = fit(drawn["neuron"][0], with_offset=True)
    tables = {
        sign: [
            [*fit(rail)[:2], *fit(unit)[:2]]
            for rail, unit in zip(drawn[f"{sign}_range"], drawn[sign], strict=True)
        ]
        for sign in SIGNS
    }
    rail, rail_knee, unit, unit_knee = tables["excite"][RATIOS.index(FLOOR_RATIO)]
    stages = (line, line_knee), (rail, rail_knee), (unit * FLOOR_RATIO**0.5, unit_knee)
    return tables | {
        "line_spread": line,
        "line_knee": line_knee,
        "line_offset": line_offset,
        "slope_spread": slope,
        "slope_knee": slope_knee,
        "offset_spread": offset,
        "ceiling_spread": drawn["neuron"][0, :, -1].std(ddof=1),
        "floor_spread": np.linalg.norm([weak * falling(1.0, knee) for weak, knee in stages]),
    }
