"""What a simulation recorded."""

from collections.abc import Hashable, Iterator, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from neurotile._checks.arrays import Floats, Ints
from neurotile._checks.names import Name, by_name, name_of
from neurotile._checks.scalars import choices
from neurotile._display import html
from neurotile._files.disk import StrPath
from neurotile.errors import ParameterError
from neurotile.sim import trace_file, trace_reader


class UnknownName(ParameterError, KeyError):
    """A trace does not hold the name that was asked for."""

    __str__ = Exception.__str__  # KeyError would put the message in quotes


class Trace(Mapping[Any, Floats]):
    """Signals sampled at the times `t`: `trace[name]` has one row for each time.

    It is a read-only mapping, by names or handles, and is equal only to itself. Each argument but
    `signals` is also an attribute.

    Parameters
    ----------
    t
        The times of the samples, in seconds.
    signals
        An array for each name: volts for a population, or the unit of a block's port.
    solver, steps
        The name of the solver, and the number of steps that it took.
    clipped
        For each population, the indices of the neurons that were driven past their ceiling.
    elements
        For a population that was recorded in part, the index of the neuron in each column.
    error
        The solver's estimate of the largest error of any neuron, in volts at each time. It is None
        where there is no estimate.
    """

    def __init__(
        self,
        t: ArrayLike,
        signals: Mapping[Any, ArrayLike],
        *,
        solver: str = "",
        steps: int = 0,
        clipped: Mapping[str, Ints] | None = None,
        elements: Mapping[str, Ints] | None = None,
        error: ArrayLike | None = None,
    ) -> None:
        self.t: Floats = np.asarray(t, dtype=np.float64)
        self._signals: dict[Any, Floats] = {
            name_of(name): np.asanyarray(values) for name, values in signals.items()
        }
        for name, values in self._signals.items():
            if values.shape[:1] != self.t.shape:
                raise ParameterError(
                    f"{name!r} has shape {values.shape}; give a row for each of {self.t.size} times"
                )
        self.solver = solver
        self.steps = steps
        self.error: Floats | None = None if error is None else np.asarray(error, dtype=np.float64)
        self.clipped = dict(clipped or {})
        self.elements: dict[str, Ints] = by_name("elements", elements, "names to indices")

    @property
    def names(self) -> tuple[str, ...]:
        """What was recorded."""
        return tuple(self._signals)

    def __getitem__(self, name: Name) -> Floats:
        key = name_of(name)
        if not isinstance(key, Hashable) or key not in self._signals:
            raise UnknownName(f"the trace holds no {key!r}; {choices(key, self._signals)}")
        return self._signals[key]

    def __contains__(self, name: object) -> bool:
        return name in self._signals

    def __iter__(self) -> Iterator[str]:
        return iter(self._signals)

    def __len__(self) -> int:
        return len(self._signals)

    __eq__, __hash__ = object.__eq__, object.__hash__  # arrays have no one truth value

    def __repr__(self) -> str:
        shapes = ", ".join(f"{name} {values.shape}" for name, values in self._signals.items())
        span = f"{self.t[0]:g} to {self.t[-1]:g} s" if len(self.t) else "no samples"
        work = f"; {self.steps:,} steps of the {self.solver} solver" if self.steps else ""
        return f"<Trace, {span}: {shapes}{work}>"

    def _repr_html_(self) -> str:
        rows = []
        for name, values in self._signals.items():
            # A streamed trace may be larger than memory, so only its last sample is read.
            last = np.ravel(values[-1:])
            figures = [float(f(last)) for f in (np.min, np.mean, np.max) if last.size]
            rows.append((name, last.size, len(self.clipped.get(name, ())), *figures))
        span = f" from {self.t[0]:g} to {self.t[-1]:g} s" if len(self.t) else ""
        heads = ("name", "size", "clipped", "final least", "final mean", "final most")
        return html.table(f"Trace: {len(self.t):,} samples{span}", heads, rows)

    def labels(self, name: Name) -> list[str]:
        """The name of each column of `trace[name]`, such as `h[2]`.

        Parameters
        ----------
        name
            A recorded signal, or its handle.
        """
        name = name_of(name)
        if self[name].ndim == 1:
            return [name]
        return [f"{name}[{k}]" for k in self.elements.get(name, range(self[name].shape[1]))]

    def save(self, path: StrPath) -> None:
        """Write the times and the signals to a file.

        Parameters
        ----------
        path
            A .npz or .npy file for NumPy, or else CSV with the header `t,h[0],h[1],...`.
        """
        labels = [label for name in self for label in self.labels(name)]
        trace_file.write(path, self.t, self._signals, labels, self.elements)

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Read a file that `save` or `simulate(out=...)` wrote.

        Parameters
        ----------
        path
            A .npz or .npy file, or a table headed like `t,h[0],h[1]`. A .npy file is mapped, not
            read, so it may be larger than memory.

        Returns
        -------
        Trace
            With `t` in seconds, the signals and `elements`. No file holds `solver`, `steps`,
            `error` or `clipped`.
        """
        t, signals, elements = trace_reader.read(path)
        return cls(t, signals, elements=elements)
