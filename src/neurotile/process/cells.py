"""Characterised cells: their conditions, their areas, and the device that they make."""

from dataclasses import dataclass, replace
from functools import cache
from importlib import resources
from math import pi

from neurotile._checks.scalars import finite, instance, one_of
from neurotile._display import html
from neurotile._files.disk import StrPath
from neurotile.errors import ParameterError
from neurotile.machine import Machine, SwitchChip
from neurotile.process.cells_file import CellData, read_cells, write_cells
from neurotile.process.reference import FLOOR_RATIO, SIGNS
from neurotile.process.subcircuits import assemble
from neurotile.sim.device import Bandwidth, Device, Mismatch, Noise, Wiring
from neurotile.sim.device.mirrors import LEVEL, falling, units_of

_AREAS = 1 / 8, 32.0  # the factors by which cells can be resized
_CURRENTS = 1 / 20, 4.0
_SELECTOR = 3e-12  # m², assumed: the smallest transistor, to select a rail or a mirror


@dataclass(frozen=True, repr=False)
class Cells:
    """Characterised transistor circuits of a neuron, a synapse and a switch.

    Get them from `Cells.gf180`, `Cells.load` or `neurotile.process.characterise`. They are
    immutable, and have one corner and temperature selected. Their figures are those of a schematic:
    there is no layout, and no silicon.
    """

    _data: CellData

    @staticmethod
    @cache
    def gf180() -> "Cells":
        """The reference cells in GF180MCU, at the typical corner and 27 °C. They need no kit."""
        with resources.as_file(resources.files(__package__) / "gf180.json") as path:
            return Cells.load(path)

    @property
    def conditions(self) -> tuple[tuple[str, float], ...]:
        """Each corner and temperature (°C) that was characterised, as arguments for `at`."""
        return tuple(sorted((each.corner, each.temperature) for each in self._data.conditions))

    @property
    def corner(self) -> str:
        """The selected process corner."""
        return self._data.figures.corner

    @property
    def temperature(self) -> float:
        """The selected temperature, in °C."""
        return self._data.figures.temperature

    @property
    def supply(self) -> float:
        """The supply voltage, in volts."""
        return self._data.sizes.supply

    @property
    def mirror_area(self) -> float:
        """The gate area of a mirror's unit transistor, in m²: the mean of NMOS and PMOS."""
        sizes = self._data.sizes
        return (sizes.n_width * sizes.n_length + sizes.p_width * sizes.p_length) / 2

    @property
    def unit_current(self) -> float:
        """The amperes that 1 V is designed to give through a gain of 1."""
        return self._data.sizes.unit_current

    def at(self, corner: str | None = None, temperature: float | None = None) -> "Cells":
        """The same cells at another of their `conditions`.

        Parameters
        ----------
        corner
            Such as "typical", "ff", "ss", "fs" or "sf". By default the selected one.
        temperature
            In degrees Celsius. The reference cells have -40, 27 and 125.
        """
        corners = dict.fromkeys(each.corner for each in self._data.conditions)
        corner = self.corner if corner is None else one_of("corner", corner, corners)
        celsius = self.temperature if temperature is None else finite("temperature", temperature)
        known = {each.temperature: each for each in self._data.conditions if each.corner == corner}
        if celsius not in known:
            raise ParameterError(
                f"these cells were not characterised at {celsius:g} °C; choose from "
                f"{', '.join(f'{each:g}' for each in sorted(known))}, or characterise them there"
            )
        others = [each for each in self._data.conditions if each is not known[celsius]]
        others.sort(key=lambda each: (each.corner, each.temperature))
        return Cells(self._data._replace(conditions=(known[celsius], *others)))

    def resized(
        self, *, mirror_area: float | None = None, unit_current: float | None = None
    ) -> "Cells":
        """The cells with other mirrors or currents, by Pelgrom's law and gm/Id. It needs no kit.

        Mismatch, noise, currents and areas follow. The curves stay as they were measured.

        Parameters
        ----------
        mirror_area
            The gate area of a unit transistor in square metres, from 1/8 to 32 times the present
            one. The ratio of width to length stays.
        unit_current
            Amperes for 1 V at a gain of 1, from 1/20 to 4 times the present value. The converter's
            bias current scales with it.
        """
        area = _factor("mirror_area (m²)", mirror_area, self.mirror_area, _AREAS)
        current = _factor("unit_current (A)", unit_current, self.unit_current, _CURRENTS)
        if area == current == 1:
            return self
        if own := self._data.subcircuits.own:
            raise ParameterError(
                f"cells with a subcircuit of your own ({', '.join(own)}) cannot be resized; "
                "change the subcircuit, and characterise it again"
            )
        factors = dict.fromkeys(("n_width", "n_length", "p_width", "p_length"), area**0.5)
        factors |= dict.fromkeys(("unit_current", "converter_bias"), current)
        before = self._data.sizes
        sizes = replace(before, **{k: getattr(before, k) * x for k, x in factors.items()})
        conditions = tuple(each.scaled(area, current) for each in self._data.conditions)
        assumed, draws = self._data.assumed, self._data.draws
        return Cells(CellData(sizes, assumed, assemble(sizes), conditions, draws, scaled=True))

    def device(self, corner: str | None = None, temperature: float | None = None) -> Device:
        """The `Device` of chips that are made of these cells.

        Use `device.without(Mismatch, Noise)` for a chip whose transistors all match.

        Parameters
        ----------
        corner, temperature
            As for `at`: a corner's name, and degrees Celsius. By default the selected ones.
        """
        found = self.at(corner, temperature)._data.figures
        switches = SwitchChip.tracks + 2  # on a wire
        return Device(
            found.transistors,
            Mismatch(
                slope=float(found.slope_spread * falling(LEVEL, found.slope_knee)),
                tau=self._data.assumed.filter_spread,
                offset=found.offset_spread,
                ceiling=found.ceiling_spread,
            ),
            Bandwidth(cutoff=1 / (2 * pi * found.lag)),
            Wiring(
                on_resistance=found.on_resistance,
                capacitance=switches * found.switch_capacitance
                + self._data.assumed.wire_capacitance,
            ),
            Noise(white=found.white, flicker=found.flicker),
        )

    def lag(self, machine: Machine) -> float:
        """The time constant, in seconds, from a line to a neuron's output.

        Parameters
        ----------
        machine
            Gives the neuron's nominal time constant.
        """
        found, tau = self._data.figures, instance("machine", machine, Machine).neuron.tau
        return tau * found.transistors.tau + found.lag

    def areas(self, machine: Machine) -> dict[str, float]:
        """The area of one cell of each kind, without its storage, decoding or wires.

        Parameters
        ----------
        machine
            Gives the gain code and the neuron's time constant, which set the cells' sizes.

        Returns
        -------
        dict
            The m² of a "synapse", "neuron", "switch" and "filter", of the "converter" and range
            mirrors of one line, and of the "bias" circuit of one neuron chip.
        """
        code, area = (
            instance("machine", machine, Machine).synapse.gains,
            self._data.subcircuits.area,
        )
        units, ratios = units_of(code)
        ratios = ratios[ratios > 0]
        ranges = sum(area(f"{sign}_range", ratio) for sign in SIGNS for ratio in ratios)
        selectors = 2 * (len(ratios) + 2 * len(code.mirrors)) * _SELECTOR
        return {
            "converter": area("converter") + ranges,
            "synapse": sum(area(sign, units.max()) for sign in SIGNS) + selectors,
            "neuron": area("neuron", machine.neuron.tau) + area("excite", 1 / FLOOR_RATIO),
            "switch": area("switch"),
            "filter": self._data.assumed.filter_area,
            "bias": area("converter") + area("excite_range", FLOOR_RATIO),
        }

    @property
    def provenance(self) -> dict[str, str]:
        """Whether each figure is "simulated", "computed" or "assumed"."""
        measured = "computed" if self._data.scaled else "simulated"
        made_of = {
            "converter": {"converter", "excite_range", "inhibit_range"},
            "synapse": set(SIGNS),
            "neuron": {"neuron"},
            "switch": {"switch"},
            "bias": {"converter", "excite_range"},
        }
        found = {
            f"{name} area": "assumed" if cells & set(self._data.subcircuits.own) else "computed"
            for name, cells in made_of.items()
        }
        powers = (f"{part} power" for part in ("converters", "synapses", "neurons", "bias"))
        found |= dict.fromkeys((*powers, "mismatch", "noise", "curves", "lag"), measured)
        found |= dict.fromkeys(("curves", "lag") if self._data.scaled else (), "assumed")
        found |= {"on-resistance": "simulated", "wire capacitance": "computed"}
        return found | {"filter area": "assumed", "filters power": "assumed"}

    def save(self, path: StrPath) -> None:
        """Write the cells, with all their conditions, for `load` or `--device`.

        Parameters
        ----------
        path
            The JSON file.
        """
        write_cells(path, self._data)

    @staticmethod
    def load(path: StrPath) -> "Cells":
        """Read saved cells.

        Parameters
        ----------
        path
            A JSON file from `neurotile characterise` or `save`.
        """
        return Cells(read_cells(path))

    def summary(self) -> list[tuple[str, str]]:
        """The name and value of each main figure at the selected condition, as text."""
        from neurotile.sim.device.silicon import Silicon

        found, machine = self._data.figures, Machine(1, 1)
        levels = machine.synapse.gains.levels.tolist()
        spread = Silicon(self.device(), machine, 0).gain_spreads[levels.index(1)]
        areas = (f"{name} {m2 * 1e12:,.0f}" for name, m2 in self.areas(machine).items())
        return [
            ("current for 1 V", f"{found.unit * 1e9:,.0f} nA"),
            ("spread of a gain of 1, at 2 V", f"{spread:.1%}"),
            ("time constant from a line to an output", f"{self.lag(machine) * 1e6:.1f} µs"),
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
