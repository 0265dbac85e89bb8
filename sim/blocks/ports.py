"""Ports: the named, dimensioned quantities of a block, and their packing into one vector."""

import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neurotile._checks import choices, positive, whole
from neurotile.errors import ParameterError

Array = NDArray[np.float64]
Values = Mapping[str, Any]
"""A number or an array for each name."""


def numbers(what: str, values: object) -> Array:
    """`values` as floats in any unit. Refuse what is ragged, not numeric or not finite."""
    try:
        array = np.asarray(values).astype(np.float64, casting="same_kind", copy=False)
    except (TypeError, ValueError):
        raise ParameterError(f"{what} must be an array of numbers, not {values!r:.60}") from None
    if not (sound := np.isfinite(array)).all():
        raise ParameterError(f"{what} holds {array[~sound].flat[0]}; give finite numbers")
    return array


@dataclass(frozen=True, eq=False)
class Port:
    """One number in `unit`, or `size` of them. Use `"1"` for a pure number."""

    unit: str
    size: int | None = None
    _: KW_ONLY
    default: ArrayLike | None = None
    """The first value of a state, or the value of an input that is given no signal."""
    scale: float = 1.0
    """A typical magnitude. Tolerances are relative to it."""
    low: float = -math.inf
    high: float = math.inf
    """The physical range. Given values outside it are refused, and wires saturate at it."""

    def __post_init__(self) -> None:
        if not isinstance(self.unit, str) or not self.unit:
            raise ParameterError(f"a port's unit must be text, such as 'V', not {self.unit!r}")
        if self.size is not None:
            whole("a port's size", self.size, 1)
        positive("a port's scale", self.scale)

    @property
    def shape(self) -> tuple[int, ...]:
        """Of its value at one instant."""
        return () if self.size is None else (self.size,)

    @property
    def width(self) -> int:
        """How many numbers."""
        return self.size or 1

    def check(self, what: str, values: object, rows: int | None = None) -> Array:
        """`values` for one instant, or for each of `rows` instants. Refuse what does not fit."""
        array, lead = numbers(what, values), () if rows is None else (rows,)
        if array.shape not in (lead, (*lead, self.width)):
            each = "" if rows is None else f" at each of {rows} times"
            raise ParameterError(
                f"{what} has shape {array.shape}; give {self.width} value(s){each}"
            )
        if (outside := (array < self.low) | (array > self.high)).any():
            raise ParameterError(
                f"{what} holds {array[outside].flat[0]:g}; "
                f"give values from {self.low:g} to {self.high:g} (unit: {self.unit})"
            )
        full = np.broadcast_to(array.reshape(*lead, -1), (*lead, self.width))
        return full.reshape(lead + self.shape)


@dataclass(frozen=True, kw_only=True)
class Ports:
    """What a block hears, remembers and tells. Every state is also an output."""

    inputs: Mapping[str, Port] = field(default_factory=dict)
    states: Mapping[str, Port] = field(default_factory=dict)
    outputs: Mapping[str, Port] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, port in (*self.inputs.items(), *self.states.items(), *self.outputs.items()):
            if not isinstance(name, str) or not isinstance(port, Port):
                raise ParameterError(f"ports map names to Port(unit), not {name!r} to {port!r}")
        for name in self.states.keys() & self.outputs.keys():
            raise ParameterError(f"{name!r} is a state, and so an output already; list it once")

    @property
    def offered(self) -> dict[str, Port]:
        """The states and the other outputs."""
        return {**self.states, **self.outputs}


class Packing:
    """A block's states, side by side on the last axis of one array."""

    def __init__(self, owner: str, states: Mapping[str, Port]) -> None:
        self._owner, self._states = owner, states
        self.places: dict[str, int | slice] = {}
        self.width = 0
        for name, port in states.items():
            first, self.width = self.width, self.width + port.width
            self.places[name] = first if port.size is None else slice(first, self.width)
        self.scales = self.pack({name: port.scale for name, port in states.items()})

    def first(self, initial: Mapping[str, ArrayLike] | None) -> Array:
        """The vector at time 0."""
        if not isinstance(initial, Mapping | None):
            raise ParameterError(f"initial must map names of states to values, not {initial!r:.60}")
        given = {
            k: 0.0 if port.default is None else port.default for k, port in self._states.items()
        }
        for name, value in (initial or {}).items():
            if name not in given:
                raise ParameterError(f"{self._owner} has no state {name!r}; {choices(name, given)}")
            given[name] = self._states[name].check(f"the initial {name!r}", value)
        return self.pack(given)

    def pack(self, values: Values, cases: tuple[int, ...] = ()) -> Array:
        """One array, from a value for each state."""
        vector = np.empty((*cases, self.width))
        try:
            for name, place in self.places.items():
                vector[..., place] = values[name]
        except (KeyError, TypeError, ValueError, IndexError):
            raise ParameterError(
                f"{self._owner} must give a dict with {self._states[name].width} number(s) for "
                f"the state {name!r}, not {values!r:.80}"
            ) from None
        return vector

    def unpack(self, vector: Array) -> dict[str, Any]:
        """The value of each state."""
        if vector.ndim == 1:  # plain indexing gives scalars, whose arithmetic is quicker
            return {name: vector[place] for name, place in self.places.items()}
        return {name: vector[..., place] for name, place in self.places.items()}
