"""The bill: what a design costs, part by part, and how each figure was found."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, NamedTuple

from neurotile._checks.scalars import positive
from neurotile._display import html
from neurotile._files.disk import StrPath
from neurotile._files.sheets import aligned, write_csv
from neurotile.errors import ParameterError
from neurotile.machine import Machine
from neurotile.process.cost.digital import Digital, together

_ADDED = ("duration", "settling", "readout", "loading", "loading_energy", "conversions")
_TIMES = {"settling": "simulated", "readout": "computed", "loading": "computed"}
_HEADS = ("part", "mm²", "share", "area is", "power", "energy", "share", "energy is")
_CAVEAT = "These are schematic-level figures: no wires, layout, pads or silicon."


class Item(NamedTuple):
    """The cost of one part of a `Bill`.

    Attributes
    ----------
    area, power, energy
        In m², watts and joules.
    area_basis, energy_basis
        "simulated", "computed" or "assumed"; empty where the part has no area, or no energy.
    """

    area: float
    power: float
    energy: float
    area_basis: str
    energy_basis: str


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Bill:
    """What a run costs. Get one from `cost`.

    `a + b` is the bill of two runs on the same chips, one after the other, and `n * a` that of `n`
    such runs. Times, energies and counts add up, and the area stays.

    Attributes
    ----------
    machine
        The machine whose chips were costed.
    duration
        Seconds that `energy` covers: the run, and any reloading before it.
    parts
        The `area`, `power`, `energy`, `area_basis` and `energy_basis` of each part, by name.
    settling
        Seconds in which the recorded neurons come within 1% of rest after a step of the inputs.
        It is infinite if they do not.
    readout
        Seconds to read the recorded neurons once, and bring the readings to the host.
    loading, loading_energy
        Seconds to configure the chips, and the joules that their logic spends on it.
    conversions
        The number of conversions that the ADC and the DACs make.
    digital
        The `area`, `energy`, `units` and `operations` of a multiply-add array for the same work.
    """

    machine: Machine
    duration: float
    parts: Mapping[str, Item]
    settling: float
    readout: float
    loading: float
    loading_energy: float
    conversions: float
    digital: Digital

    @property
    def area(self) -> float:
        """The area of all the machine's chips, used or not, in m²."""
        return sum(item.area for item in self.parts.values())

    @property
    def energy(self) -> float:
        """The energy over `duration`, in joules."""
        return sum(item.energy for item in self.parts.values())

    @property
    def power(self) -> float:
        """The mean power over `duration`, in watts."""
        return self.energy / self.duration

    @property
    def basis(self) -> dict[str, str]:
        """Whether each figure is simulated, computed or assumed. A total gives their shares."""
        items = self.parts.values()
        energy = _shares([(item.energy_basis, item.energy) for item in items])
        totals = {"area": _shares([(item.area_basis, item.area) for item in items])}
        others = dict.fromkeys(("loading_energy", "digital"), "computed")
        return totals | {"power": energy, "energy": energy} | _TIMES | others

    def __add__(self, other: "Bill") -> "Bill":
        if not isinstance(other, Bill):
            return NotImplemented
        if other.machine != self.machine or not math.isclose(other.area, self.area):
            raise ParameterError(
                f"these bills are of different chips, of {1e6 * self.area:.4g} mm² and "
                f"{1e6 * other.area:.4g} mm²; cost both on one machine with the same cells"
            )
        return weighted((self, 1), (other, 1))

    def __radd__(self, other: int) -> "Bill":
        return self if other == 0 else NotImplemented  # as `sum` starts

    def __mul__(self, times: float) -> "Bill":
        if not isinstance(times, Real):
            return NotImplemented
        return weighted((self, positive("the count of runs", times)))

    __rmul__ = __mul__

    def save(self, path: StrPath) -> None:
        """Write a row for each figure: its part, name, value, SI unit and basis.

        Parameters
        ----------
        path
            The CSV file.
        """
        basis, rows = self.basis, [("part", "figure", "value", "unit", "basis")]
        whole = Item(self.area, self.power, self.energy, basis["area"], basis["energy"])
        figures: list[tuple[str, str, float, str, str]] = []
        for name, item in {**self.parts, "total": whole, "digital array": self._array()}.items():
            figures += [
                (name, "area", item.area, "m2", item.area_basis),
                (name, "power", item.power, "W", item.energy_basis),
                (name, "energy", item.energy, "J", item.energy_basis),
            ]
        figures += [("total", name, getattr(self, name), "s", basis[name]) for name in _TIMES]
        figures.append(("total", "loading_energy", self.loading_energy, "J", "computed"))
        write_csv(path, [*rows, *figures])

    def _array(self) -> Item:
        array = self.digital
        return Item(array.area, array.energy / self.duration, array.energy, "computed", "computed")

    def _rows(self) -> list[list[str]]:
        whole = Item(self.area, self.power, self.energy, "", "")
        rows = []
        for name, item in {**self.parts, "total": whole, "digital array": self._array()}.items():
            area = [f"{1e6 * item.area:,.4f}", f"{item.area / whole.area:.1%}"]
            spent = [with_prefix(item.power, "W"), with_prefix(item.energy, "J")]
            spent.append(f"{item.energy / whole.energy:,.1%}")
            area, spent = area if item.area else [""] * 2, spent if item.energy else [""] * 3
            rows.append([name, *area, item.area_basis, *spent, item.energy_basis])
        return rows

    def _caption(self) -> str:
        size = f"{self.machine.rows} × {self.machine.columns}"
        return f"The cost of {with_prefix(self.duration, 's')} on {size} tiles"

    def _notes(self) -> list[str]:
        basis, array = self.basis, self.digital
        settling = with_prefix(self.settling, "s") if self.settling < math.inf else "not reached"
        loading = f"{with_prefix(self.loading, 's')} and {with_prefix(self.loading_energy, 'J')}"
        return [
            f"The total area is {basis['area']}. Its energy is {basis['energy']}.",
            f"The digital array does {array.operations:,.0f} multiply-adds, {array.units:,} at "
            "a time, and holds only this network.",
            f"Settling to 1%: {settling} ({basis['settling']})",
            f"Reading out: {with_prefix(self.readout, 's')} ({basis['readout']})",
            f"Configuring: {loading} ({basis['loading']})",
            _CAVEAT,
        ]

    def __str__(self) -> str:
        table = aligned([_HEADS, *self._rows()], [k in (1, 2, 4, 5, 6) for k in range(len(_HEADS))])
        return "\n".join([self._caption(), *table, "", *self._notes()])

    __repr__ = __str__

    def _repr_html_(self) -> str:
        table = html.table(self._caption(), _HEADS, self._rows())
        return table + "".join(map(html.paragraph, self._notes()))


def weighted(*bills: tuple[Bill, float]) -> Bill:
    """The sum of some bills of the same chips, each so many times."""
    sums: dict[str, Any] = {k: sum(getattr(each, k) * n for each, n in bills) for k in _ADDED}
    parts = {}
    for name, item in {k: v for each, _ in bills for k, v in each.parts.items()}.items():
        energy = sum(each.parts[name].energy * times for each, times in bills if name in each.parts)
        parts[name] = item._replace(energy=energy, power=energy / sums["duration"])
    digital = together(*((each.digital, times) for each, times in bills))
    return replace(bills[0][0], parts=parts, digital=digital, **sums)


def with_prefix(value: float, unit: str) -> str:
    """Such as "12.3 µJ"."""
    value = float(f"{value:.3g}")
    power = min(max(math.floor(math.log10(value) / 3 + 1e-9), -5), 0) if value else 0
    return f"{value / 1e3**power:g} {['', 'm', 'µ', 'n', 'p', 'f'][-power]}{unit}"


def _shares(figures: list[tuple[str, float]]) -> str:
    """Such as "97% computed, 3% assumed"."""
    total = sum(value for _, value in figures)
    shares = {
        basis: sum(value for kind, value in figures if kind == basis) / total
        for basis in ("simulated", "computed", "assumed")
    }
    return ", ".join(f"{share:.1%} {basis}" for basis, share in shares.items() if share)
