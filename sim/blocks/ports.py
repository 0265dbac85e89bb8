"""Ports: the named, dimensioned quantities of a block, and their packing into one vector."""

import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from neurotile._checks.arrays import Floats, floats
from neurotile._checks.fields import check_fields, integer, parameter
from neurotile._checks.names import by_name, lookup
from neurotile._display.words import count
from neurotile.errors import ParameterError
from neurotile.sim.stimulus import Signal, as_signal

Values = Mapping[str, Any]
"""A number or an array for each name."""


@dataclass(frozen=True, eq=False)
class Port:
    """An input, a state or an output of a block: one number, or several of one unit.

    Parameters
    ----------
    unit
        Such as `"V"`, or `"1"` for a pure number. It is compared as text, and never converted.
    size
        How many numbers. None is a plain number, whose trace has one dimension.
    default
        The first value of a state, or the value of an input that is given no signal, in the unit of
        the port.
    scale
        A typical magnitude, in the same unit. The solver's tolerances are relative to it.
    low, high
        The physical range, in the same unit. Values outside it are refused, and wires saturate at
        it.
    """

    unit: str
    size: int | None = integer(None, low=1)
    _: KW_ONLY
    default: ArrayLike | None = None
    scale: float = parameter(1.0, "")
    low: float = -math.inf
    high: float = math.inf

    def __post_init__(self) -> None:
        if not isinstance(self.unit, str) or not self.unit:
            raise ParameterError(f"a port's unit must be text, such as 'V', not {self.unit!r}")
        check_fields(self)
        if (
            not (isinstance(self.low, Real) and isinstance(self.high, Real))
            or self.low >= self.high
        ):
            raise ParameterError(
                f"a port's low must be a number below its high, not {self.low!r} and {self.high!r}"
            )

    @property
    def shape(self) -> tuple[int, ...]:
        """Of its value at one instant."""
        return () if self.size is None else (self.size,)

    @property
    def width(self) -> int:
        """How many numbers."""
        return self.size or 1


def checked(port: Port, what: str, values: object, rows: int | None = None) -> Floats:
    """A port's `values` for one instant, or for each of `rows` instants. Refuse what is unfit."""
    array, lead = floats(what, values), () if rows is None else (rows,)
    if array.shape not in (lead, (*lead, port.width)):
        each = "" if rows is None else f" at each of {rows} times"
        raise ParameterError(
            f"{what} has shape {array.shape}; give {count(port.width, 'value')}{each}"
        )
    if (outside := (array < port.low) | (array > port.high)).any():
        raise ParameterError(
            f"{what} holds {array[outside].flat[0]:g}; "
            f"give values from {port.low:g} to {port.high:g} (unit: {port.unit})"
        )
    full = np.broadcast_to(array[..., None] if array.shape == lead else array, (*lead, port.width))
    return full.reshape(lead + port.shape)


def bind(owner: str, ports: Mapping[str, Port], given: Mapping[str, Any]) -> dict[str, Signal]:
    """A checked signal for each of `ports`."""
    for name in given:
        lookup(name, ports, f"{owner} has no input {{}}")
    signals = {}
    for name, port in ports.items():
        what = f"input {name!r} of {owner}"
        if (value := given.get(name, port.default)) is None:
            raise ParameterError(f"{what} has no signal; give it one (unit: {port.unit})")
        signals[name] = as_signal(what, value, partial(checked, port))
    return signals


@dataclass(frozen=True, kw_only=True)
class Ports:
    """The ports of a block, by name. Every state is also an output.

    Parameters
    ----------
    inputs
        What the block must be given, by a signal or a wire.
    states
        What `derivative` gives the rates of.
    outputs
        What `observe` gives.
    """

    inputs: Mapping[str, Port] = field(default_factory=dict)
    states: Mapping[str, Port] = field(default_factory=dict)
    outputs: Mapping[str, Port] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, port in (*self.inputs.items(), *self.states.items(), *self.outputs.items()):
            if not isinstance(name, str) or not isinstance(port, Port):
                raise ParameterError(f"ports map names to Port(unit), not {name!r} to {port!r}")
        for name in self.states.keys() & self.outputs.keys():
            raise ParameterError(f"{name!r} is a state, and so an output already; list it once")


def offered(ports: Ports) -> dict[str, Port]:
    """The states and the other outputs."""
    return {**ports.states, **ports.outputs}


class Packing:
    """A block's states, side by side on the last axis of one array."""

    def __init__(self, owner: str, states: Mapping[str, Port]) -> None:
        self._owner, self._states = owner, states
        self._places: dict[str, int | slice] = {}
        self.width = 0
        for name, port in states.items():
            first, self.width = self.width, self.width + port.width
            self._places[name] = first if port.size is None else slice(first, self.width)
        self.scales = self.pack({name: port.scale for name, port in states.items()})

    def first(self, initial: Mapping[str, ArrayLike] | None) -> Floats:
        """The vector at time 0."""
        given: dict[str, Any] = {}
        for name, port in self._states.items():
            given[name] = 0.0
            if port.default is not None:
                given[name] = checked(port, f"the default {name!r} of {self._owner}", port.default)
        for name, value in by_name("initial", initial, "names of states to values").items():
            lookup(name, given, f"{self._owner} has no state {{}}")
            given[name] = checked(self._states[name], f"the initial {name!r}", value)
        return self.pack(given)

    def pack(self, values: Values, cases: tuple[int, ...] = ()) -> Floats:
        """One array, from a value for each state."""
        vector = np.empty((*cases, self.width))
        try:
            for name, place in self._places.items():
                vector[..., place] = values[name]
        except (KeyError, TypeError, ValueError, IndexError):
            raise ParameterError(
                f"{self._owner} must give a dict with "
                f"{count(self._states[name].width, 'number')} for the state {name!r}, "
                f"not {values!r:.80}"
            ) from None
        return vector

    def unpack(self, vector: Floats) -> dict[str, Any]:
        """The value of each state."""
        if vector.ndim == 1:  # plain indexing gives scalars, whose arithmetic is quicker
            return {name: vector[place] for name, place in self._places.items()}
        return {name: vector[..., place] for name, place in self._places.items()}
