"""What was measured on one physical machine, in the form that the compiler uses."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from neurotile._checks.arrays import Array, Floats, Mask
from neurotile._checks.scalars import instance
from neurotile._files.disk import StrPath
from neurotile.errors import FileError, ParameterError
from neurotile.machine import calibration_file
from neurotile.machine.description import Machine
from neurotile.machine.settings import SWITCHES

_PARTS = ("neurons", *SWITCHES, "filters", "lines", "synapses")  # the arrays of `Defects`
_VALUES = {"gains": np.float32, "offsets": np.float64, "taus": np.float64}
_MASKS = tuple(f"{name}_ok" for name in _VALUES)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Defects:
    """The parts of a machine that must not be used.

    The arrays are boolean and read-only.

    Parameters
    ----------
    machine
        The machine that was tested.
    neurons
        Whether each neuron is broken, shape `(machine.neurons,)`.
    crosspoints, north, south, east, west
        Whether each switch never closes, shaped like the field of that name in `Settings`.
    filters
        Whether each filter is broken, shaped like `Settings.filter_on`.
    lines
        Whether each line is broken, indexed `[tile, line]`.
    synapses
        Whether each synapse is broken, indexed `[tile, line, neuron]`.
    """

    machine: Machine
    neurons: Mask
    crosspoints: Mask
    north: Mask
    south: Mask
    east: Mask
    west: Mask
    filters: Mask
    lines: Mask
    synapses: Mask

    def __post_init__(self) -> None:
        for name in _PARTS:
            _freeze(self, name, _checked(self, name, np.bool_))

    @classmethod
    def none(cls, machine: Machine) -> Self:
        """A flawless machine. `dataclasses.replace` adds defects to it.

        Parameters
        ----------
        machine
            The machine, which sets the shapes of the arrays.
        """
        shapes = _shapes(machine)
        return cls(machine=machine, **{name: np.zeros(shapes[name], np.bool_) for name in _PARTS})

    @property
    def unusable_lines(self) -> Mask:
        """[tile, line]: lines that are broken, or have a broken synapse onto a live neuron."""
        alive = ~self.neurons.reshape(self.machine.tiles, 1, -1)
        return np.asarray(self.lines | (self.synapses & alive).any(axis=2))

    def __repr__(self) -> str:
        counts = [f"{name} {n:,}" for name in _PARTS if (n := getattr(self, name).sum())]
        return f"<Defects of {self.machine!r}: {', '.join(counts) or 'none'}>"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Calibration:
    """The measured gains, offsets and time constants of one set of chips, and its defects.

    Gains and offsets include the neuron's slope relative to the nominal one: a neuron's curve acts
    on `machine.neuron.slope * (gains @ lines + offset)`, where `lines` are the lines' voltages
    after any synapse curve. All arrays are read-only.

    Parameters
    ----------
    machine
        The machine that was measured.
    gains
        The signed gain of each synapse for each word that it can store, indexed `[tile, line,
        neuron, word]`.
    offsets
        The volts added to each neuron's sum.
    taus
        The ratio of each filter's time constant to the nominal one, shaped like
        `Settings.filter_tau`.
    gains_ok, offsets_ok, taus_ok
        Whether each synapse, neuron and filter was measured. Where one is false, the measurement
        failed or was not made, and the array holds the nominal value.
    defects
        The parts that were found to be broken.
    """

    machine: Machine
    gains: NDArray[np.float32]
    gains_ok: Mask
    offsets: Floats
    offsets_ok: Mask
    taus: Floats
    taus_ok: Mask
    defects: Defects

    def __post_init__(self) -> None:
        for name, kind in _VALUES.items():
            values, ok = _checked(self, name, kind), _checked(self, f"{name}_ok", np.bool_)
            values[~ok] = _nominal(self.machine)[name]
            low, needs = (0, "finite and above 0") if name == "taus" else (-np.inf, "finite")
            if len(bad := values[~(np.isfinite(values) & (values > low))]):
                raise ParameterError(
                    f"Calibration.{name} must be {needs}, not {bad[0]}; "
                    f"mark a failed measurement in {name}_ok"
                )
            _freeze(self, name, values)
            _freeze(self, f"{name}_ok", ok)
        if not isinstance(self.defects, Defects) or self.defects.machine != self.machine:
            raise ParameterError(
                f"Calibration.defects must be the Defects of {self.machine!r}, not {self.defects!r}"
            )

    @classmethod
    def nominal(cls, machine: Machine) -> Self:
        """What a perfect machine would measure. `dataclasses.replace` changes parts of it.

        Parameters
        ----------
        machine
            The machine, which sets the shapes and the nominal values.
        """
        shapes = _shapes(machine)
        values = _nominal(machine) | dict.fromkeys(_MASKS, True)
        arrays = {name: np.broadcast_to(value, shapes[name]) for name, value in values.items()}
        return cls(machine=machine, defects=Defects.none(machine), **arrays)

    def save(self, path: StrPath) -> None:
        """Write a `.ntcal` file.

        Parameters
        ----------
        path
            The file to write.
        """
        arrays = {name: getattr(self, name) for name in (*_VALUES, *_MASKS)}
        arrays |= {f"defects.{name}": getattr(self.defects, name) for name in _PARTS}
        calibration_file.write(path, self.machine, arrays)

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Read a `.ntcal` file.

        Parameters
        ----------
        path
            The file to read.
        """
        machine, arrays = calibration_file.read(path)
        try:
            masks = {name: arrays[f"defects.{name}"] for name in _PARTS}
            values = {name: arrays[name] for name in (*_VALUES, *_MASKS)}
            return cls(machine=machine, defects=Defects(machine=machine, **masks), **values)
        except (KeyError, ParameterError) as error:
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


def _shapes(machine: Machine) -> dict[str, tuple[int, ...]]:
    """The shape of every array of `Defects` and `Calibration`."""
    machine = instance("machine", machine, Machine)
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


def _nominal(machine: Machine) -> dict[str, Any]:
    """What one perfect synapse, neuron and filter would measure."""
    code = machine.synapse.gains
    return {"gains": code.decode(np.arange(2 << code.bits)), "offsets": 0.0, "taus": 1.0}


def _checked(owner: Defects | Calibration, name: str, kind: type) -> Array:
    """A copy of a field as an array of `kind`, unless it has the wrong shape or type."""
    shape, array = _shapes(owner.machine)[name], np.asarray(getattr(owner, name))
    field = f"{type(owner).__name__}.{name}"
    if array.shape != shape:
        raise ParameterError(
            f"{field} must have shape {shape} for {owner.machine!r}, not {array.shape}"
        )
    kinds, words = ("b", "True and False") if kind is np.bool_ else ("iuf", "numbers")
    if array.dtype.kind not in kinds:
        raise ParameterError(f"{field} must hold {words}, not {array.dtype}")
    return array.astype(kind, order="C")


def _freeze(owner: Defects | Calibration, name: str, array: Array) -> None:
    array.flags.writeable = False
    object.__setattr__(owner, name, array)
