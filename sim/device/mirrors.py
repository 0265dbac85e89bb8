"""The current mirrors of `Transistors`, whose mismatch depends on the signal.

A threshold error ΔV changes a mirror's current by the part ΔV × gm/Id. That ratio is constant in
weak inversion and falls as the current rises, so a mirror's error is no plain error of gain. The
simulator gives each synapse two figures: its gain with `LEVEL` volts on its line, and its *bow*,
which multiplies `bow_of(line)`.
"""

import warnings
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from neurotile._checks.arrays import Floats
from neurotile.errors import NeurotileWarning
from neurotile.machine import Curve, GainCode, Machine
from neurotile.machine.chips import NeuronChip
from neurotile.sim.device.device import Device
from neurotile.sim.device.effects import Transistors

LEVEL = 2.0  # V
SOFTNESS = 0.5  # V: with this, a gain and a bow follow gm/Id within 10% from 0.25 to 4 V
STEEPEST_BOW = LEVEL / SOFTNESS

_FITTED = np.linspace(0.25, 4, 16)  # V


def bow_of(volts: Any) -> Any:
    """The shape of a bow, in volts, for NumPy or JAX arrays. It is 0 at 0 V and at `LEVEL`."""
    return volts * (LEVEL - abs(volts)) / (abs(volts) + SOFTNESS)


def falling(volts: Any, knee: Any) -> Any:
    """gm/Id as a part of its value in weak inversion (Enz, Krummenacher and Vittoz, 1995)."""
    return 2 / (1 + np.sqrt(1 + volts / knee))


class Spread(NamedTuple):
    """The relative deviation of a gain at `LEVEL`, and the bow that comes with each unit of it."""

    gain: Floats
    bow: Floats

    @classmethod
    def of(cls, weak: Any, knee: Any) -> "Spread":
        """From the deviation in weak inversion, and the line's voltage at which that ends."""
        at_level = falling(LEVEL, np.asarray(knee))
        wanted = falling(_FITTED, np.asarray(knee)[..., None]) / at_level[..., None]
        shape = bow_of(_FITTED) / _FITTED / wanted
        bow = ((1 - 1 / wanted) * shape).sum(axis=-1) / np.square(shape).sum(axis=-1)
        return cls(weak * at_level, bow)


class Mirrors(NamedTuple):
    """The mirrors that hold a gain code. Arrays are `[sign, range]`, with excitation first."""

    gains: Floats  # as parts of what they should be
    line: Spread  # shared by all synapses on a line
    rail: Spread  # shared by those of one sign and range
    unit: Spread  # of each unit transistor in a synapse


def units_of(code: GainCode) -> tuple[Floats, Floats]:
    """The unit transistors in each magnitude code, and the gain of one unit in each range."""
    least = min(code.mirrors, default=1.0)
    units = GainCode(code.mirrors).table / least if code.mirrors else np.ones(1)
    return units, np.array(code.ranges) * least


def at_ratios(table: tuple[tuple[float, ...], ...], ratios: Floats) -> Floats:
    """The other columns `[column, ratio]` of a table whose rows start with a ratio."""
    known, *columns = np.array(table).T
    wanted = np.log(np.maximum(ratios, known[0]))
    return np.array([np.interp(wanted, np.log(known), column) for column in columns])


@lru_cache(maxsize=8)
def mirrors_of(cells: Transistors, code: GainCode) -> Mirrors:
    """The figures of `cells` for the ranges of a gain code."""
    ratios, largest = units_of(code)[1], cells.excite[-1][0]
    if len(cells.excite) > 1 and ratios.max() > 1.01 * largest:
        warnings.warn(
            f"this gain code asks one unit transistor for a gain of {ratios.max():.3g}, but the "
            f"cells were measured only up to {largest:.3g}, and real ones would run out of "
            "voltage; give the code more mirrors, or smaller ranges",
            NeurotileWarning,
            stacklevel=2,
        )
    tables = [at_ratios(table, ratios) for table in (cells.excite, cells.inhibit)]
    gains, rail, rail_knee, unit, unit_knee = np.stack(tables, axis=1)
    line = Spread.of(cells.line_spread, cells.line_knee)
    return Mirrors(gains, line, Spread.of(rail, rail_knee), Spread.of(unit, unit_knee))


@lru_cache(maxsize=8)
def with_curves(machine: Machine, device: Device) -> Machine:
    """The machine with the curves of a device's transistors, where it has none of its own."""
    if not (cells := device.get(Transistors)):
        return machine
    neuron, synapse = machine.neuron, machine.synapse
    if (curve := cells.neuron_curve) and not neuron.curve:
        scale = neuron.ceiling / NeuronChip.ceiling
        curve = Curve(curve.x * scale, curve.y * scale)
        neuron = replace(neuron, curve=curve, ceiling=NeuronChip.ceiling)
    synapse = replace(synapse, curve=synapse.curve or cells.synapse_curve)
    return replace(machine, neuron=neuron, synapse=synapse)
