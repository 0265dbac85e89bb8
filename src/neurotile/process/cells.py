"""Characterised cells: their file, their areas, and the device that they make."""

import json
import re
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from importlib import resources
from math import pi

from neurotile._checks.scalars import finite, instance, one_of, whole
from neurotile._display import html
from neurotile._files.disk import StrPath, check_version, write_text
from neurotile._files.text import read_text
from neurotile.errors import FileError, ParameterError
from neurotile.machine import Machine, SwitchChip
from neurotile.process.design import record_of
from neurotile.process.figures import Figures
from neurotile.process.reference import FLOOR_RATIO, PORTS, SIGNS
from neurotile.process.sizes import Assumed, Sizes
from neurotile.process.subcircuits import Subcircuits, assemble, check_cards
from neurotile.sim.device import Bandwidth, Device, Mismatch, Noise, Wiring
from neurotile.sim.device.mirrors import LEVEL, falling, units_of

FORMAT = 1

_KIND = "neurotile cells"
_AREAS = 1 / 8, 32.0  # the factors by which cells can be resized
_CURRENTS = 1 / 20, 4.0
_SELECTOR = 3e-12  # m², assumed: a least transistor, which chooses a rail or turns a mirror on


@dataclass(frozen=True, repr=False)
class Cells:
    """Cells of transistors as ngspice found them, under one of several conditions.

    Get them from `Cells.gf180`, `Cells.load` or `neurotile.process.characterise`. They are
    immutable. Their figures are those of a schematic: there is no layout, and no silicon.
    """

    sizes: Sizes
    assumed: Assumed
    subcircuits: Subcircuits
    conditions: tuple[Figures, ...]  # the first is in force
    draws: int
    scaled: bool = field(default=False, kw_only=True)  # whether `resized` made them

    @staticmethod
    @cache
    def gf180() -> "Cells":
        """The reference cells in GF180MCU, at the typical corner and 27 °C. They need no kit."""
        with resources.as_file(resources.files(__package__) / "gf180.json") as path:
            return Cells.load(path)

    @property
    def figures(self) -> Figures:
        """Those of the condition in force."""
        return self.conditions[0]

    @property
    def corner(self) -> str:
        """The process corner."""
        return self.figures.corner

    @property
    def temperature(self) -> float:
        """In °C."""
        return self.figures.temperature

    @property
    def supply(self) -> float:
        """In volts."""
        return self.sizes.supply

    @property
    def mirror_area(self) -> float:
        """The gate of a mirror's unit transistor, in m²: the mean of the two kinds."""
        sizes = self.sizes
        return (sizes.n_width * sizes.n_length + sizes.p_width * sizes.p_length) / 2

    @property
    def unit_current(self) -> float:
        """The amperes that 1 V is designed to give through a gain of 1."""
        return self.sizes.unit_current

    def at(self, corner: str | None = None, temperature: float | None = None) -> "Cells":
        """The same cells under another of the conditions that were characterised.

        Parameters
        ----------
        corner : str, optional
            Such as "typical", "ff", "ss", "fs" or "sf".
        temperature : float, optional
            In °C. The reference cells have -40, 27 and 125.
        """
        corners = dict.fromkeys(each.corner for each in self.conditions)
        corner = self.corner if corner is None else one_of("corner", corner, corners)
        celsius = self.temperature if temperature is None else finite("temperature", temperature)
        known = {each.temperature: each for each in self.conditions if each.corner == corner}
        if celsius not in known:
            raise ParameterError(
                f"these cells were not characterised at {celsius:g} °C; choose from "
                f"{', '.join(f'{each:g}' for each in sorted(known))}, or characterise them there"
            )
        others = [each for each in self.conditions if each is not known[celsius]]
        others.sort(key=lambda each: (each.corner, each.temperature))
        return replace(self, conditions=(known[celsius], *others))

    def resized(
        self, *, mirror_area: float | None = None, unit_current: float | None = None
    ) -> "Cells":
        """The cells with other mirrors or currents, by Pelgrom's law and gm/Id. It needs no kit.

        Mismatch, noise, currents and areas follow. The curves stay as they were measured.

        Parameters
        ----------
        mirror_area : float, optional
            In m², from 1/8 to 32 times the present one. The transistors keep their shape.
        unit_current : float, optional
            In A, from 1/20 to 4 times the present one. The converter's bias follows it.
        """
        area = _factor("mirror_area (m²)", mirror_area, self.mirror_area, _AREAS)
        current = _factor("unit_current (A)", unit_current, self.unit_current, _CURRENTS)
        if area == current == 1:
            return self
        if own := self.subcircuits.own:
            raise ParameterError(
                f"cells with a subcircuit of your own ({', '.join(own)}) cannot be resized; "
                "change the subcircuit, and characterise it again"
            )
        factors = dict.fromkeys(("n_width", "n_length", "p_width", "p_length"), area**0.5)
        factors |= dict.fromkeys(("unit_current", "converter_bias"), current)
        sizes = replace(self.sizes, **{k: getattr(self.sizes, k) * x for k, x in factors.items()})
        conditions = tuple(each.scaled(area, current) for each in self.conditions)
        return replace(
            self, sizes=sizes, subcircuits=assemble(sizes), conditions=conditions, scaled=True
        )

    def device(self, corner: str | None = None, temperature: float | None = None) -> Device:
        """The physics of chips that are made of these cells. The arguments are those of `at`.

        `device.without(Mismatch, Noise)` is the chip whose transistors all match.
        """
        found = self.at(corner, temperature).figures
        switches = SwitchChip.tracks + 2  # on a wire
        return Device(
            found.transistors,
            Mismatch(
                slope=float(found.slope_spread * falling(LEVEL, found.slope_knee)),
                tau=self.assumed.filter_spread,
                offset=found.offset_spread,
                ceiling=found.ceiling_spread,
            ),
            Bandwidth(cutoff=1 / (2 * pi * found.lag)),
            Wiring(
                on_resistance=found.on_resistance,
                capacitance=switches * found.switch_capacitance + self.assumed.wire_capacitance,
            ),
            Noise(white=found.white, flicker=found.flicker),
        )

    def lag(self, machine: Machine) -> float:
        """The time constant, in seconds, from a line of `machine` to a neuron's output."""
        return machine.neuron.tau * self.figures.transistors.tau + self.figures.lag

    def areas(self, machine: Machine) -> dict[str, float]:
        """The m² of one of each cell of `machine`, without storage, decoding or wires.

        There is a "converter", with its ranges, on each line of each synapse chip, and a "bias" on
        each neuron chip. The others are "synapse", "neuron", "switch" and "filter".
        """
        code, area = instance("machine", machine, Machine).synapse.gains, self.subcircuits.area
        units, ratios = units_of(code)
        ratios = ratios[ratios > 0]
        ranges = sum(area(f"{sign}_range", ratio) for sign in SIGNS for ratio in ratios)
        selectors = 2 * (len(ratios) + 2 * len(code.mirrors)) * _SELECTOR
        return {
            "converter": area("converter") + ranges,
            "synapse": sum(area(sign, units.max()) for sign in SIGNS) + selectors,
            "neuron": area("neuron", machine.neuron.tau) + area("excite", 1 / FLOOR_RATIO),
            "switch": area("switch"),
            "filter": self.assumed.filter_area,
            "bias": area("converter") + area("excite_range", FLOOR_RATIO),
        }

    @property
    def provenance(self) -> dict[str, str]:
        """Whether each figure is "simulated", "computed" or "assumed"."""
        measured = "computed" if self.scaled else "simulated"
        made_of = {
            "converter": {"converter", "excite_range", "inhibit_range"},
            "synapse": set(SIGNS),
            "neuron": {"neuron"},
            "switch": {"switch"},
            "bias": {"converter", "excite_range"},
        }
        found = {
            f"{name} area": "assumed" if cells & set(self.subcircuits.own) else "computed"
            for name, cells in made_of.items()
        }
        powers = (f"{part} power" for part in ("converters", "synapses", "neurons", "bias"))
        found |= dict.fromkeys((*powers, "mismatch", "noise", "curves", "lag"), measured)
        found |= dict.fromkeys(("curves", "lag") if self.scaled else (), "assumed")
        found |= {"on-resistance": "simulated", "wire capacitance": "computed"}
        return found | {"filter area": "assumed", "filters power": "assumed"}

    def save(self, path: StrPath) -> None:
        """Write a JSON file."""
        tables = {
            "format": FORMAT,
            "kind": _KIND,
            "draws": self.draws,
            "scaled": self.scaled,
            "sizes": asdict(self.sizes),
            "assumed": asdict(self.assumed),
            "own": self.subcircuits.own,
            "areas": self.subcircuits.areas,
            "subcircuits": self.subcircuits.text.split("\n"),
            "conditions": [each.to_dict() for each in self.conditions],
        }
        text = json.dumps(tables, indent=1)
        rows = r"\[\n(?:\s+\[?-?[\d.e+-]*\]?,?\n)+?\s+\](?=,?\n\s+[\"}])"  # each table on one line
        write_text(path, re.sub(rows, lambda found: "".join(found[0].split()), text) + "\n")

    @staticmethod
    def load(path: StrPath) -> "Cells":
        """Read a file of `neurotile characterise`."""
        remedy = "make one with `neurotile characterise`"
        try:
            tables = json.loads(read_text(path))
        except (ValueError, RecursionError) as error:
            raise FileError(f"{path}: not a file of cells ({error}); {remedy}") from None
        if not isinstance(tables, dict) or tables.get("kind") != _KIND:
            raise FileError(f"{path}: not a file of cells; {remedy}")
        check_version(path, tables.get("format"), FORMAT)
        try:
            check_cards(text := "\n".join(tables["subcircuits"]))
            areas = tuple(
                (
                    one_of("a cell", cell, PORTS),
                    finite("an area", m2, 0),
                    finite("a power", n, -2, 2),
                )
                for cell, m2, n in tables["areas"]
            )
            own = tuple(one_of("a cell", cell, PORTS) for cell in tables["own"])
            whole("the number of conditions", len(tables["conditions"]), 1)
            return Cells(
                record_of(Sizes, "sizes", tables["sizes"]),
                record_of(Assumed, "assumed", tables["assumed"]),
                Subcircuits(text, areas, own),
                tuple(map(Figures.from_dict, tables["conditions"])),
                whole("draws", tables["draws"]),
                scaled=instance("scaled", tables["scaled"], bool),
            )
        except (KeyError, TypeError, ValueError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise FileError(f"{path}: it is damaged: {cause}; {remedy}") from None

    def summary(self) -> list[tuple[str, str]]:
        """The main figures of the condition in force, in words."""
        from neurotile.sim.device.silicon import Silicon

        found, machine = self.figures, Machine(1, 1)
        levels = machine.synapse.gains.levels.tolist()
        spread = Silicon(self.device(), machine, 0).gain_spreads[levels.index(1)]
        areas = (f"{name} {m2 * 1e12:,.0f}" for name, m2 in self.areas(machine).items())
        return [
            ("current for 1 V", f"{found.unit * 1e9:,.0f} nA"),
            ("spread of a gain of 1, at 2 V", f"{spread:.1%}"),
            ("from a line to an output", f"{self.lag(machine) * 1e6:.1f} µs"),
            ("noise", f"{found.white * 1e6:.1f} µV/√Hz"),
            ("worst on-resistance", f"{found.worst_on_resistance / 1e3:.2f} kΩ"),
            ("idle neuron", f"{found.neuron_idle * self.supply * 1e6:.1f} µW"),
            ("areas in µm²", ", ".join(areas)),
        ]

    def __repr__(self) -> str:
        return (
            f"<Cells at the {self.corner} corner and {self.temperature:g} °C: mirrors of "
            f"{self.mirror_area * 1e12:.3g} µm², {self.unit_current * 1e9:.4g} nA for 1 V>"
        )

    def _repr_html_(self) -> str:
        return html.table(repr(self).strip("<>"), ("figure", "value"), self.summary())


def _factor(name: str, wanted: float | None, present: float, span: tuple[float, float]) -> float:
    if wanted is None:
        return 1.0
    low, high = present * span[0] * (1 - 1e-9), present * span[1] * (1 + 1e-9)
    return round(finite(name, wanted, low, high) / present, 12)
