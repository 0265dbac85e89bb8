"""What ngspice found of some cells under one condition."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from neurotile._checks.fields import check_fields, parameter, part, table, word
from neurotile.process.design import record_of
from neurotile.process.kit import CORNERS
from neurotile.sim.device import Transistors
from neurotile.sim.device.effects import Rows


def _figure(unit: str, low: float = 0.0) -> Any:
    return parameter(np.nan, unit, low=low)  # a file that lacks it is refused


@dataclass(frozen=True, kw_only=True)
class Figures:
    """A *unit* is the current for 1 V at a gain of 1. Spreads are as in `Transistors`."""

    corner: str = word(CORNERS)
    temperature: float = _figure("°C", -273)
    unit: float = _figure("A")
    transistors: Transistors = part(Transistors)
    misfit: float = _figure("relative")  # how far any range strays from the synapses' one curve
    slope_spread: float = _figure("relative")
    slope_knee: float = _figure("V", 1e-9)
    offset_spread: float = _figure("V")
    ceiling_spread: float = _figure("V")
    lag: float = _figure("s", 1e-12)  # beside the neuron's own time constant
    white: float = _figure("V/√Hz")
    flicker: float = _figure("V/√Hz at 1 Hz")
    on_resistance: float = _figure("Ω")  # the mean from 0 to 4 V
    worst_on_resistance: float = _figure("Ω")
    switch_capacitance: float = _figure("F")  # at one side of an open switch

    # Currents from the supply: amperes at rest, and then units for each volt that is heard.
    converter_idle: float = _figure("A", -1e-6)
    converter_draw: float = _figure("units/V", -1)
    # A ratio, those two figures of its range, and what a synapse draws for each unit of gain.
    excite_draws: Rows = table(4)
    inhibit_draws: Rows = table(4)
    neuron_idle: float = _figure("A", -1e-6)
    neuron_draws: Rows = table(2)  # volts of sum, and units beyond the idle current
    floor_draw: float = _figure("units/V", -1)  # below the threshold

    def __post_init__(self) -> None:
        check_fields(self, "figures")

    def to_dict(self) -> dict[str, Any]:
        """As numbers and rows of numbers."""
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return values | {"transistors": self.transistors.figures()}

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Self:
        """The inverse of `to_dict`."""
        effect = record_of(Transistors, "transistors", values["transistors"])
        return record_of(cls, "a condition", values | {"transistors": effect})

    def scaled(self, area: float, current: float) -> Self:
        """With the mirrors' areas and all signal currents multiplied by some factors.

        Spreads fall as the root of the area (Pelgrom, Duinmaijer and Welbers, 1989). A transistor
        of the same shape leaves weak inversion at the same current, and so at fewer volts.
        """
        cells, root = self.transistors, area**0.5
        columns = np.array([1, 1, root, current, root, current])
        cells = replace(
            cells,
            floor_spread=cells.floor_spread / root,
            line_spread=cells.line_spread / root,
            line_knee=cells.line_knee / current,
            excite=np.array(cells.excite) / columns,
            inhibit=np.array(cells.inhibit) / columns,
        )
        return replace(
            self,
            unit=self.unit * current,
            transistors=cells,
            slope_spread=self.slope_spread / root,
            slope_knee=self.slope_knee / current,
            lag=self.lag * max(area / current, 1 / current, 1),
            white=self.white / current**0.5,
            flicker=self.flicker / root,
            converter_idle=self.converter_idle * current,
        )
