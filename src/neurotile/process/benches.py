"""The test benches that measure cells without mismatch. They see only the cells' ports."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from neurotile._checks.arrays import Floats
from neurotile.errors import SimulationError
from neurotile.machine import Curve, NeuronChip
from neurotile.machine.curve import simplified
from neurotile.process.kit import model_cards
from neurotile.process.ngspice import LINKED_KIT, Vectors, run_deck
from neurotile.process.reference import SIGNS, bias_cards
from neurotile.process.sizes import Sizes
from neurotile.sim.device.mirrors import LEVEL

RATIOS = (1 / 128, 1 / 32, 1 / 8, 1 / 2, 10 / 7, 20 / 7)
"""The gains of one unit transistor at which ranges are measured."""
OPTIONS = ".options num_threads=1 gmin=1e-14"  # ngspice's threads only wait for each other

_FULL_SCALE = NeuronChip.ceiling
_CURVE_ERROR = 5e-4  # V
_SETTLED = 0.01  # of a step


class Bench(NamedTuple):
    """Some cells under one condition."""

    kit: Path
    subcircuits: str
    sizes: Sizes
    corner: str
    temperature: float

    def run(
        self, what: str, cards: list[str], end: float | None, seed: int | None = None
    ) -> Vectors:
        """Run some cards, among which the nodes `vdd` and `ceiling` are driven."""
        deck = [
            "neurotile test bench",
            *model_cards(LINKED_KIT, self.corner, self.temperature, seed),
            self.subcircuits,
            *bias_cards(self.sizes.supply, "vdd"),
            f"Vdd vdd 0 {self.sizes.supply:g}",
            f"Vceiling ceiling 0 {_FULL_SCALE:g}",
            f"{OPTIONS} reltol=1e-4",
            *cards,
            ".end\n",
        ]

        def failure(_: float, said: str) -> str:
            return (
                f"ngspice did not converge on {what} {self.condition}, or could not read it "
                f"({said}); correct the cell or its sizes, and run again"
            )

        return run_deck("\n".join(deck), end, failure, self.kit)

    @property
    def condition(self) -> str:
        """For a message."""
        return f"at the {self.corner} corner and {self.temperature:g} °C"


def synapse_cards(
    name: str, drive: str, sign: str, ratio: float, units: float, out: str
) -> list[str]:
    """A range on a converter's `drive`, and a synapse from it to the node `out`."""
    return [
        f"Xrange{name} {drive} rail{name} vdd nt_{sign}_range ratio={ratio:.9g}",
        f"Xsynapse{name} rail{name} {out} vdd nt_{sign} units={units:.9g}",
    ]


def chain_cards(name: str, tau: float) -> list[str]:
    """A gain of 1 from the node `in` to a neuron, whose output is `out` and the name."""
    return [
        f"Xconverter{name} in drive{name} vdd nt_converter",
        *synapse_cards(name, f"drive{name}", "excite", 0.5, 2, f"sum{name}"),
        f"Xneuron{name} sum{name} floor{name} ceiling out{name} vdd nt_neuron tau={tau:g}",
        f"Cload{name} out{name} 0 5p",
    ]


def resting_sum(bench: Bench) -> tuple[float, float]:
    """The voltage at which an active neuron holds its sum, and the unit of current."""
    cards = [
        f"Vin in 0 {LEVEL}",
        "Xconverter in drive vdd nt_converter",
        *synapse_cards("", "drive", "excite", 0.5, 2, "meter"),
        "Vmeter sum meter 0",
        "Xneuron sum floor ceiling out vdd nt_neuron tau=1e-5",
        ".op",
    ]
    found = bench.run("a line, a synapse and a neuron", cards, None)
    unit, out = float(found["i(vmeter)"][0]) / LEVEL, float(found["v(out)"][0])
    if not (0.2 < unit / bench.sizes.unit_current < 5 and out > 0.1):
        raise SimulationError(
            f"the cells do not work {bench.condition}: {LEVEL:g} V on a line makes a synapse of "
            f"gain 1 sink {unit * LEVEL:.3g} A, and its neuron give {out:.3g} V; check their "
            "ports, and set sizes.unit_current to the current for 1 V"
        )
    return float(found["v(sum)"][0]), unit


def measure(bench: Bench) -> dict[str, Any]:
    """The figures that need no Monte Carlo, by their names in `Figures` or `Transistors`."""
    held, unit = resting_sum(bench)
    found = _lines(bench, held, unit) | _neuron(bench, unit)
    return {"unit": unit} | found | _lag(bench) | _noise(bench) | _switch(bench)


def _curve(x: Floats, y: Floats) -> list[list[float]]:
    """Few points, with flat ends, and without the falls that are only rounding."""
    if (np.maximum.accumulate(y) - y).max() < _CURVE_ERROR:
        y = np.maximum.accumulate(y).clip(y.min() + _CURVE_ERROR / 5, y.max() - _CURVE_ERROR)
    curve = simplified(Curve(x.round(5), y.round(5)), _CURVE_ERROR)
    return np.column_stack([curve.x, curve.y]).tolist()  # type: ignore[no-any-return]


def _lines(bench: Bench, held: float, unit: float) -> dict[str, Any]:
    cards = ["Vin in 0 0", "Vconverter vdd own 0", "Xconverter in drive own nt_converter"]
    for sign in SIGNS:
        for k, ratio in enumerate(RATIOS):
            name = f"{sign}{k}"
            cards += [
                f"Vrange{name} vdd range{name} 0",
                f"Xrange{name} drive rail{name} range{name} nt_{sign}_range ratio={ratio:.9g}",
                f"Vsynapse{name} vdd synapse{name} 0",
                f"Xsynapse{name} rail{name} sum{name} synapse{name} nt_{sign} units=1",
                f"Vsum{name} sum{name} 0 {held:.6g}",
            ]
    found = bench.run("the converter and the synapses", [*cards, ".dc Vin -0.2 5 0.02"], 4.99)
    volts, way = found["v(in)"], np.array([-1, 1])[:, None, None]

    def table(meter: str) -> Floats:
        return np.array([[found[f"i(v{meter}{s}{k})"] for k in range(len(RATIOS))] for s in SIGNS])

    heard = way * table("sum") / (unit * np.array(RATIOS)[:, None])  # [sign, ratio, point]
    common, used = heard[:, 2:4].mean(axis=(0, 1)), (volts >= 0) & (volts <= _FULL_SCALE)
    gains = heard[..., used] @ common[used] / (common[used] @ common[used])
    misfit = np.abs(heard - gains[..., None] * common)[:, 1:5, used].max() / _FULL_SCALE

    def line(amperes: Floats) -> list[float]:
        slope, idle = np.polyfit(common[used], amperes[used], 1)
        return [idle, slope / unit]

    figures = dict(
        zip(("converter_idle", "converter_draw"), line(found["i(vconverter)"]), strict=True)
    )
    draws = {
        f"{sign}_draws": [
            [ratio, *line(feed), line(own)[1] / ratio]
            for ratio, feed, own in zip(RATIOS, feeds, owns, strict=True)
        ]
        for sign, feeds, owns in zip(SIGNS, table("range"), table("synapse"), strict=True)
    }
    shape = {"synapse_curve": _curve(volts, common), "gains": gains.tolist(), "misfit": misfit}
    return figures | draws | shape


def _neuron(bench: Bench, unit: float) -> dict[str, Any]:
    # The sweep is finest around the threshold.
    cards = ["Vsweep u 0 0", "Bsum s 0 V = v(u) * (0.25 + abs(v(u)))"]
    for name, floor in (("plain", 0), ("floored", 1)):
        cards += [
            f"Gsum{name} sum{name} 0 s 0 {unit:.9g}",
            f"Ifloor{name} floor{name} 0 {floor * unit:.9g}",
            f"V{name} vdd own{name} 0",
            f"X{name} sum{name} floor{name} ceiling {name} own{name} nt_neuron tau=1e-5",
        ]
    found = bench.run("the neuron", [*cards, ".dc Vsweep -2.0025 3.5 0.005"], 3.49)
    sums, amperes = found["v(s)"], found["i(vplain)"]
    idle = float(np.interp(-1, sums, amperes))
    draws = simplified(Curve(sums, (amperes - idle) / unit + sums), 0.02)  # no Curve may be flat
    return {
        "neuron_curve": _curve(sums, found["v(plain)"]),
        "neuron_idle": idle,
        "neuron_draws": np.column_stack([draws.x, draws.y - draws.x]).tolist(),
        "floor_draw": (np.interp(-1, sums, found["i(vfloored)"]) - idle) / unit,
    }


def _lag(bench: Bench) -> dict[str, Any]:
    """The mean delay after a step, for two values of `tau`, gives its factor and what is added."""
    taus, end, edge = (1e-5, 2e-5), 4e-4, 1e-7
    cards = [f"Vin in 0 PWL(0 1.5 {edge} 2)", ".options method=gear", f".tran 1u {end}"]
    cards += [card for k, tau in enumerate(taus) for card in chain_cards(str(k), tau)]
    found = bench.run("a neuron's step response", cards, end)
    time, delays = found["time"], []
    for out in (found["v(out0)"], found["v(out1)"]):
        step = out[-1] - out[0]
        if not np.ptp(out[time > 0.75 * end]) < _SETTLED * step:
            raise SimulationError(
                f"a neuron has not settled {end:g} s after a step on its line {bench.condition}, "
                "so a cell oscillates or is too slow; compensate it, or raise its bias current"
            )
        delays.append(np.trapezoid((out[-1] - out) / step, time) - edge / 2)
    factor = max((delays[1] - delays[0]) / (taus[1] - taus[0]), 0.01)
    return {"tau": factor, "lag": max(delays[0] - factor * taus[0], 1e-9)}


def _noise(bench: Bench) -> dict[str, Any]:
    cards = [f"Vin in 0 DC {LEVEL} AC 1", *chain_cards("", 1e-5), ".noise v(out) Vin dec 1 1 1k"]
    power = bench.run("a neuron's noise", cards, 1e3)["onoise_spectrum"] ** 2
    flicker = max(power[0] - power[-1], 0) / (1 - 1e-3)
    return {"white": max(power[-1] - flicker / 1e3, 0) ** 0.5, "flicker": flicker**0.5}


def _switch(bench: Bench) -> dict[str, Any]:
    """A slow ramp takes a closed switch through its range, and charges an open one."""
    drop, seconds = 1e-2, 1e-5
    cards = [
        f"Vramp ramp 0 PWL(0 0 {seconds} {_FULL_SCALE})",
        f"Vdrop near ramp {drop}",
        "Vclosed far ramp 0",
        "Xclosed near far vdd 0 vdd nt_switch",
        "Vopen ramp open 0",
        "Xopen open 0 0 vdd vdd nt_switch",
        ".options method=gear",
        f".tran {seconds / 200} {seconds}",
    ]
    found = bench.run("the switch", cards, seconds)
    time, ohms = found["time"], drop / np.maximum(found["i(vclosed)"], 1e-15)
    return {
        "on_resistance": np.trapezoid(ohms, time) / seconds,
        "worst_on_resistance": ohms.max(),
        "switch_capacitance": max(np.trapezoid(found["i(vopen)"], time) / _FULL_SCALE, 0),
    }
