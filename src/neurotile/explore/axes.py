"""The figures that a sweep can vary, by name."""

from collections.abc import Iterator, Mapping
from dataclasses import fields, replace
from typing import Any, NamedTuple

from neurotile._checks.names import lookup
from neurotile._checks.scalars import choices, whole
from neurotile.errors import ParameterError
from neurotile.machine import GainCode, Machine
from neurotile.machine.gains import MAX_BITS
from neurotile.process.cells import Cells
from neurotile.sim.device import Device, Mismatch
from neurotile.sim.device.effects import EFFECTS

_CODES = {"exponent": GainCode.exponent, "sum": GainCode.sum}
_FIGURES = [
    f"{name}.{each.name}"
    for name, kind in EFFECTS.items()
    for each in fields(kind)
    if "unit" in each.metadata  # not curves and tables
]
_FIRST = ("mismatch", "gain_code")  # they set the figures that other axes refine
_SIZES = ("mirror_area", "unit_current")  # of the cells


class DesignPoint(NamedTuple):
    """One point of the design space."""

    device: Device
    machine: Machine
    combine: int
    cells: Cells | None = None


def _leaves(values: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from _leaves(value, f"{prefix}{key}.")
        elif not isinstance(value, tuple):
            yield prefix + key


_FIELDS = list(_leaves(Machine(1, 1).to_dict()))
_AXES = (*_FIRST, *_SIZES, "gain_bits", "combine", *_FIELDS, *_FIGURES)


def is_physics(axis: str) -> bool:
    """Whether an axis leaves the bits alone."""
    return axis in ("mismatch", *_SIZES, *_FIGURES)


def check_axis(axis: object) -> None:
    """Refuse an unknown name."""
    if axis not in _AXES:
        parts = [name for name in _AXES if name.endswith((f".{axis}", f"_{axis}"))]
        raise ParameterError(f"there is no axis {axis!r}; {choices(axis, parts or _AXES)}")


def vary(design: DesignPoint, point: Mapping[str, Any]) -> DesignPoint:
    """`design` with the figures of `point`."""
    if sizes := {axis: point[axis] for axis in _SIZES if axis in point}:
        design = _resized(design, sizes)
    device, machine, combine, cells = design
    values, code = machine.to_dict(), machine.synapse.gains
    for axis in sorted(
        [axis for axis in point if axis not in sizes], key=lambda axis: axis not in _FIRST
    ):
        (part, _, figure), value = axis.rpartition("."), point[axis]
        if axis == "mismatch":
            device += Mismatch.level(value)
        elif axis == "gain_code":
            code = _gain_code(value)
        elif axis == "gain_bits":
            code = _with_bits(code, value)
        elif axis == "combine":
            combine = whole("combine", value, 1)
        elif axis in _FIGURES:
            device += replace(device.get(EFFECTS[part]) or EFFECTS[part](), **{figure: value})
        else:
            (values[part] if part else values)[figure] = value
    # All at once, since a machine may be valid only with several of its changes.
    values["synapse"]["gains"] = {"mirrors": code.mirrors, "ranges": code.ranges}
    return DesignPoint(device, Machine.from_dict(values), combine, cells)


def _resized(design: DesignPoint, sizes: Mapping[str, Any]) -> DesignPoint:
    """With other cells, whose effects take the place of those that came from the present ones."""
    own = design.cells.device().effects if design.cells else ()
    if not design.cells or not any(effect in own for effect in design.device.effects):
        raise ParameterError(
            f"the axis {next(iter(sizes))!r} resizes the cells, but these chips are not made of "
            "any; give cells=Cells.gf180() and no device, or --device gf180"
        )
    cells = design.cells.resized(**sizes)
    resized = cells.device()
    effects = [resized.get(type(each)) if each in own else each for each in design.device.effects]
    return design._replace(device=Device(*filter(None, effects)), cells=cells)


def _gain_code(value: object) -> GainCode:
    if isinstance(value, GainCode):
        return value
    return _CODES[lookup(value, _CODES, "there is no gain_code {}")]()


def _with_bits(code: GainCode, bits: object) -> GainCode:
    """The code without its weakest mirrors, or with more that are each half the weakest."""
    if not code.mirrors:
        raise ParameterError("gain_bits needs a code with mirrors; sweep gain_code over tables")
    fixed = code.bits - len(code.mirrors)
    count = whole("gain_bits", bits, fixed + 1, MAX_BITS) - fixed
    mirrors = sorted(code.mirrors)
    while len(mirrors) < count:
        mirrors.insert(0, mirrors[0] / 2)
    return GainCode(tuple(mirrors[-count:]), code.ranges)
