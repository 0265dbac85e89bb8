"""What was measured on one physical machine, in the form that the compiler uses."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neurotile._files import StrPath
from neurotile.errors import FileError, ParameterError
from neurotile.machine import calibration_file
from neurotile.machine.description import Machine

Mask = NDArray[np.bool_]


def _shapes(machine: Machine) -> dict[str, tuple[int, ...]]:
    """The shape of every array of `Defects` and `Calibration`."""
    chips = (machine.rows + 1, machine.chip_columns)
    across, down = machine.switch.tracks, machine.synapse.lines
    synapses = (machine.tiles, machine.lines, machine.neuron.neurons)
    return {
        "crosspoints": (*chips, across, down),
        "lines": synapses[:2],
        "gains": (*synapses, 2 << machine.synapse.gains.bits),
        **dict.fromkeys(("north", "south"), (*chips, down)),
        **dict.fromkeys(("east", "west"), (*chips, across)),
        **dict.fromkeys(("filters", "taus", "taus_ok"), (*chips, machine.switch.filters)),
        **dict.fromkeys(("synapses", "gains_ok"), synapses),
        **dict.fromkeys(("neurons", "offsets", "offsets_ok"), (machine.neurons,)),
    }


def _freeze(value: Any, **kinds: type) -> None:
    """Replace the named fields by read-only copies, or refuse their shape."""
    if not isinstance(value.machine, Machine):
        raise ParameterError(f"machine must be a Machine, not {value.machine!r}")
    shapes = _shapes(value.machine)
    for name, kind in kinds.items():
        array: NDArray[Any] = np.array(getattr(value, name), dtype=kind)
        if array.shape != shapes[name]:
            raise ParameterError(
                f"{type(value).__name__}.{name} must have shape {shapes[name]} for "
                f"{value.machine!r}, not {array.shape}"
            )
        array.flags.writeable = False
        object.__setattr__(value, name, array)


@dataclass(frozen=True, eq=False, repr=False)
class Defects:
    """The parts that must not be used: true where a part is broken.

    The switch arrays are shaped like the fields of `Settings`, and mark switches that never close.
    """

    machine: Machine
    neurons: Mask  # [neuron]
    crosspoints: Mask
    north: Mask
    south: Mask
    east: Mask
    west: Mask
    filters: Mask  # like `Settings.filter_on`
    lines: Mask  # [tile, line]
    synapses: Mask  # [tile, line, neuron]

    def __post_init__(self) -> None:
        _freeze(self, **{each.name: np.bool_ for each in fields(self)[1:]})

    @classmethod
    def none(cls, machine: Machine) -> Self:
        """A flawless machine. `dataclasses.replace` adds defects to it."""
        shapes = _shapes(machine)
        return cls(machine, *(np.zeros(shapes[each.name], np.bool_) for each in fields(cls)[1:]))

    @property
    def unusable_lines(self) -> Mask:
        """[tile, line]: lines that are broken, or have a broken synapse onto a live neuron."""
        alive = ~self.neurons.reshape(self.machine.tiles, 1, -1)
        return np.asarray(self.lines | (self.synapses & alive).any(axis=2))

    def __repr__(self) -> str:
        counts = {each.name: int(getattr(self, each.name).sum()) for each in fields(self)[1:]}
        return f"<Defects of {self.machine!r}: { {k: n for k, n in counts.items() if n} }>"


@dataclass(frozen=True, eq=False, repr=False)
class Calibration:
    """Measured gains, offsets and time constants, and the defects found.

    Where a `*_ok` mask is false the measurement failed or was not made, and the nominal value
    stands in. Gains and offsets include their neuron's slope relative to the nominal one: a
    neuron above threshold gives `floor + machine.neuron.slope * (gains @ lines + offset)`.
    """

    machine: Machine
    gains: NDArray[np.float32]  # signed, [tile, line, neuron, word]
    gains_ok: Mask  # [tile, line, neuron]
    offsets: NDArray[np.float64]  # volts of sum, [neuron]
    offsets_ok: Mask
    taus: NDArray[np.float64]  # measured over nominal, like `Settings.filter_tau`
    taus_ok: Mask
    defects: Defects

    def __post_init__(self) -> None:
        _freeze(self, gains=np.float32, offsets=np.float64, taus=np.float64)
        _freeze(self, gains_ok=np.bool_, offsets_ok=np.bool_, taus_ok=np.bool_)
        if not isinstance(self.defects, Defects) or self.defects.machine != self.machine:
            raise ParameterError(
                f"Calibration.defects must be the Defects of {self.machine!r}, not {self.defects!r}"
            )
        for name, low, needs in (
            ("gains", -np.inf, "finite"),
            ("offsets", -np.inf, "finite"),
            ("taus", 0.0, "finite and above 0"),
        ):
            values = getattr(self, name)[getattr(self, f"{name}_ok")]
            if len(bad := values[~(np.isfinite(values) & (values > low))]):
                raise ParameterError(
                    f"Calibration.{name} must be {needs}, not {bad[0]}; "
                    f"mark a failed measurement in {name}_ok"
                )

    @classmethod
    def nominal(cls, machine: Machine) -> Self:
        """What a perfect machine would measure. `dataclasses.replace` changes parts of it."""
        shapes = _shapes(machine)
        words = machine.synapse.gains.decode(np.arange(shapes["gains"][-1]))
        return cls(
            machine,
            gains=np.broadcast_to(words.astype(np.float32), shapes["gains"]),
            offsets=np.zeros(shapes["offsets"]),
            taus=np.ones(shapes["taus"]),
            defects=Defects.none(machine),
            **{name: np.ones(shapes[name], np.bool_) for name in shapes if name.endswith("_ok")},
        )

    def gains_of(self, tile: ArrayLike, line: ArrayLike, neuron: ArrayLike) -> NDArray[np.float64]:
        """The signed gain of every word of the given synapses, along a new last axis."""
        at = np.asarray(tile), np.asarray(line), np.asarray(neuron)
        nominal = self.machine.synapse.gains.decode(np.arange(self.gains.shape[-1]))
        return np.where(self.gains_ok[at][..., None], self.gains[at], nominal)

    def save(self, path: StrPath) -> None:
        """Write a `.ntcal` file."""
        arrays = {each.name: getattr(self, each.name) for each in fields(self)[1:-1]}
        for each in fields(Defects)[1:]:
            arrays[f"defects.{each.name}"] = getattr(self.defects, each.name)
        calibration_file.write(path, self.machine, arrays)

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Read a `.ntcal` file."""
        machine, arrays = calibration_file.read(path)
        try:
            masks = {each.name: arrays[f"defects.{each.name}"] for each in fields(Defects)[1:]}
            values = {each.name: arrays[each.name] for each in fields(cls)[1:-1]}
            return cls(machine, defects=Defects(machine, **masks), **values)
        except (KeyError, ValueError) as error:
            fault = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise FileError(f"{path}: malformed: {fault}; {calibration_file.REMEDY}") from None

    def __str__(self) -> str:
        defects = self.defects
        cuts = (defects.north, defects.south, defects.east, defects.west)
        lines = [f"calibration of {self.machine!r}", "part          measured  unusable"]
        for name, measured, unusable in (
            ("neurons", self.offsets_ok, [defects.neurons]),
            ("synapses", self.gains_ok, [defects.synapses]),
            ("filters", self.taus_ok, [defects.filters]),
            ("lines", None, [defects.unusable_lines]),
            ("crosspoints", None, [defects.crosspoints]),
            ("cuts", None, cuts),
        ):
            count = "" if measured is None else f"{measured.sum():,}"
            lines.append(f"{name:12}{count:>10}{sum(mask.sum() for mask in unusable):10,}")
        return "\n".join(lines)

    def __repr__(self) -> str:
        return (
            f"<Calibration of {self.machine!r}: {self.gains_ok.sum():,} synapses, "
            f"{self.offsets_ok.sum():,} neurons and {self.taus_ok.sum():,} filters measured>"
        )
