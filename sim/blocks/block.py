"""The continuous-time block: parameters, ports with units, a state, and its derivative."""

import dataclasses
import math
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from neurotile._checks.arrays import Floats
from neurotile._checks.fields import check_fields, integer
from neurotile._checks.fields import parameter as parameter
from neurotile._checks.names import lookup
from neurotile.errors import ParameterError, SimulationError
from neurotile.sim.blocks.ports import Ports, Values, bind, offered
from neurotile.sim.probes import sample_times
from neurotile.sim.stimulus import Signal
from neurotile.sim.trace import Trace


class Run(Protocol):
    """One simulation of one block, under way."""

    def advance(self, times: Floats, inputs: Mapping[str, Signal]) -> dict[str, Floats]:
        """Go on, and return each output at each time, by name.

        Parameters
        ----------
        times
            Seconds. The first is the present, and the last is where to stop.
        inputs
            The signal on each input port. Its method `at(times)` gives its values.
        """


@dataclass(frozen=True, kw_only=True)
class Block:
    """A system of differential equations. A subclass is a frozen dataclass of its parameters.

    It defines `ports` and `derivative`, and `observe` if it has outputs besides its states. A block
    with delays or events defines `start` instead.

    Parameters
    ----------
    mismatch
        The standard deviation of each parameter that the block reads through `actual`, as a share
        of it.
    seed
        Names one physical chip.
    """

    mismatch: float = parameter(0.0, "relative", low=0, high=1)
    seed: int = integer(0, low=0)

    vectorised: ClassVar[bool] = False
    """Whether `derivative` takes values with a leading axis of cases, which speeds up analyses."""
    band: ClassVar[int | None] = None
    """How far the Jacobian reaches from its diagonal, if that is known. It helps large blocks."""

    def __post_init__(self) -> None:
        kind = type(self).__name__
        if any(isinstance(getattr(type(self), k, None), dataclasses.Field) for k in dir(self)):
            raise ParameterError(f"put @dataclass(frozen=True, kw_only=True) above class {kind}")
        check_fields(self)

    def ports(self) -> Ports:
        """The names and units of the inputs, the states and any other outputs."""
        raise ParameterError(f"{type(self).__name__} must define ports(self), which returns Ports")

    def derivative(self, t: float, x: Values, u: Values) -> Mapping[str, ArrayLike]:
        """The rate of change of each state, by name, in its port's unit per second.

        Parameters
        ----------
        t
            The time, in seconds.
        x, u
            The value of each state and of each input, by name, in the units of their ports.
        """
        raise ParameterError(
            f"{type(self).__name__} has no derivative(self, t, x, u); define it, or if the block "
            "has delays or events, study it through simulate()"
        )

    def observe(self, t: float, x: Values, u: Values) -> Mapping[str, ArrayLike]:
        """The value of each output that is not a state, by name.

        Parameters
        ----------
        t
            The time, in seconds.
        x, u
            The value of each state and of each input, by name, in the units of their ports.
        """
        return {}

    def start(self, initial: Mapping[Any, ArrayLike] | None = None) -> Run:
        """Begin a run at time 0, and return an object whose `advance` carries it on.

        Parameters
        ----------
        initial
            First values for some states, by name, in the units of their ports.
        """
        from neurotile.sim.blocks.integration import Integration

        kind = type(self).__name__
        return Integration(kind, self.ports(), self.derivative, self.observe, self.band, initial)

    def simulate(
        self,
        /,
        *,
        duration: float,
        sample: float = 1e-3,
        initial: Mapping[Any, ArrayLike] | None = None,
        **inputs: Any,
    ) -> Trace:
        """Run the block alone, and trace every state and output.

        Parameters
        ----------
        duration, sample
            Seconds. The trace has the times 0, `sample`, ... up to `duration`.
        initial
            First values for some states, by name, in the units of their ports.
        **inputs
            For each input, in the unit of its port: a constant, a function of time, or a pair
            `(times, values)`.
        """
        kind, ports = type(self).__name__, self.ports()
        times = sample_times(duration, sample, sum(each.width for each in offered(ports).values()))
        signals = bind(kind, ports.inputs, inputs)
        return Trace(
            times, require_finite(kind, times, self.start(initial).advance(times, signals))
        )

    def replace(self, /, **changes: Any) -> Self:
        """A copy with other parameters.

        Parameters
        ----------
        **changes
            The new values, by name.
        """
        for name in changes:
            self._require_parameter(name)
        return dataclasses.replace(self, **changes)

    def actual(self, name: str, size: int | None = None) -> Any:
        """A parameter as this chip has it, with its mismatch.

        Parameters
        ----------
        name
            The parameter.
        size
            How many parts have it. They then get an array of values, one each.
        """
        if (name, size) not in self._actual:
            self._require_parameter(name)
            value = getattr(self, name) * self.variation(name, size)
            self._actual[name, size] = float(value) if size is None else value
        return self._actual[name, size]

    def variation(self, name: str, size: int | None = None) -> Floats:
        """Log-normal factors of mean 1, which depend only on `mismatch`, `seed` and `name`.

        Parameters
        ----------
        name
            Any text, which tells one kind of variation from another.
        size
            How many factors. None gives a single one.
        """
        variance = math.log1p(self.mismatch**2)
        rng = np.random.default_rng([self.seed, zlib.crc32(name.encode())])
        return np.asarray(rng.lognormal(-variance / 2, math.sqrt(variance), size))

    @cached_property
    def _actual(self) -> dict[tuple[str, int | None], Any]:
        return {}

    def _require_parameter(self, name: str) -> None:
        known = [each.name for each in dataclasses.fields(self)]
        lookup(name, known, f"{type(self).__name__} has no parameter {{}}")


def require_block(value: object) -> Block:
    """Return `value`, or refuse what is not a block, such as its class."""
    if not isinstance(value, Block):
        hint = "; call the class to make one" if isinstance(value, type) else ""
        raise ParameterError(f"expected a Block, not {value!r:.60}{hint}")
    return value


def require_finite(owner: str, times: Floats, outputs: dict[str, Floats]) -> dict[str, Floats]:
    """Return `outputs`, or refuse them if any holds NaN or infinity."""
    for name, values in outputs.items():
        if not (is_finite := np.isfinite(values)).all():
            place = tuple(np.argwhere(~is_finite)[0])
            raise SimulationError(
                f"{owner}: {name!r} is {values[place]} at {times[place[0]]:g} s; "
                "check the block's equations, parameters and inputs"
            )
    return outputs
