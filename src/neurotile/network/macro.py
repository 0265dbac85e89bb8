"""The macro language: networks with named ports, which nest and link.

A macro is flat at every moment. `add` copies a part in under a prefix, and linking one of the
part's input ports multiplies the link's weights into the weights that listened to the port. So
nesting costs no neurons, and a macro compiles and saves like any other network.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from neurotile._checks.names import Handle, Name, lookup, name_of
from neurotile._checks.scalars import finite, positive
from neurotile.errors import ParameterError
from neurotile.network.language import Network
from neurotile.network.records import Connection, Input, Population
from neurotile.network.weights import matrix

End = Input | Population | str
Weights: TypeAlias = ArrayLike | sparse.sparray | sparse.spmatrix


@dataclass(frozen=True, eq=False)
class Part(Handle):
    """One copy of a subcircuit inside a macro. `part["y"]` is its port `y`."""

    ports: Mapping[str, Input | Population]

    def __getitem__(self, port: Name) -> Input | Population:
        return self.ports[lookup(port, self.ports, f"{self.name!r} has no port {{}}")]


class Macro(Network):
    """A network that can hold others. Its inputs and its `outputs` are its ports."""

    def __init__(self) -> None:
        super().__init__()
        self._outputs: dict[str, Population] = {}
        self._ports: dict[str, Input | Population] = {}  # of the parts, by dotted name
        self._listeners: dict[Input, list[Connection]] = {}  # of the parts' input ports
        self._parts: set[str] = set()

    @property
    def outputs(self) -> Mapping[str, Population]:
        """The population behind each output port. Traces use the population's own name."""
        return MappingProxyType(self._outputs)

    def output(self, source: End, name: str | None = None) -> Population:
        """Offer a population as an output port, under its own name or another.

        Parameters
        ----------
        source
            The population, as a handle or a name.
        name
            The port's name: by default, the population's.
        """
        found = self._find(source)
        if not isinstance(found, Population):
            raise ParameterError(f"{found.name!r} is an input; an output must be a population")
        name = found.name if name is None or name == found.name else self._new_name(name)
        self._outputs[name] = found
        return found

    def add(self, name: str, part: Network, /, **links: End) -> Part:
        """Copy a subcircuit into this macro.

        Parameters
        ----------
        name
            The name of the copy. It is put, with a dot, before each name in the part.
        part
            A macro, or a plain network, which offers every population as an output port.
        **links
            For any input port of the part, a source to link to it one to one. A port that is never
            linked stays an input of this macro.

        Returns
        -------
        Part
            A handle, whose item `"y"` is the port `y` of the copy.
        """
        if not isinstance(part, Network) or part is self:
            raise ParameterError(
                f"the part {name!r} must be another Network or Macro, not {part!r:.60}; "
                "if it is a function of the library, call it"
            )
        if isinstance(name, str) and name in self._parts:
            raise ParameterError(f"{name!r} is already the name of a part; choose another")
        offered = part.outputs if isinstance(part, Macro) and part.outputs else part.populations
        for inner in (*part, *offered):
            self._new_name(f"{name}.{inner}" if isinstance(name, str) else name)
        sources = {port: self._source(source) for port, source in links.items()}
        for port, source in sources.items():
            lookup(port, part.inputs, f"{name!r} has no input {{}}")
            _one_to_one(source, Input(f"{name}.{port}", part.inputs[port].size))

        inputs = {k: self.input(f"{name}.{k}", each.size) for k, each in part.inputs.items()}
        cells = {
            k: self.population(f"{name}.{k}", each.size, threshold=each.threshold, floor=each.floor)
            for k, each in part.populations.items()
        }
        self._listeners |= {port: [] for port in inputs.values()}
        for each in part.connections:
            source = inputs.get(each.source.name) or cells[each.source.name]
            self._connections.append(
                Connection(source, cells[each.target.name], each.weights, each.tau)
            )
            if isinstance(source, Input):
                self._listeners[source].append(self._connections[-1])
        ports: dict[str, Input | Population] = {**inputs}
        ports |= {port: cells[each.name] for port, each in offered.items()}
        self._ports |= {f"{name}.{port}": end for port, end in ports.items()}
        self._parts.add(name)
        for port, source in sources.items():
            self.link(source, inputs[port])
        return Part(name, MappingProxyType(ports))

    def link(
        self, source: End, target: End, weights: Weights = 1.0, *, tau: float | None = None
    ) -> None:
        """Feed a source to a population, or to an input port of a part. Links add up.

        Parameters
        ----------
        source
            An input, a population or an output port, as a handle or a name.
        target
            A population, or an input port of a part.
        weights
            Volts for each volt: a matrix `(to, from)`, or one gain for a one-to-one link.
        tau
            Seconds: the time constant of a low-pass filter on the link. A port can take one only if
            the part has no filter behind it.
        """
        start, end = self._source(source), self._find(target)
        route = f"from {start.name!r} to {end.name!r}"
        if np.isscalar(weights):
            weights = finite(f"the gain {route}", weights) * _one_to_one(start, end)
        if isinstance(end, Population) or end not in self._listeners:
            self.connect(start, end, weights, tau=tau)
            return
        checked = matrix(f"the weights {route}", weights, (end.size, start.size))
        listeners = self._listeners[end]
        if tau is not None:
            positive(f"tau {route}", tau)
            if any(each.tau for each in listeners):
                raise ParameterError(
                    f"the link {route} has a filter, and so has the part behind that port, but a "
                    "line holds only one; leave out tau, or put a population between them"
                )
        if self._inputs.pop(end.name, None):
            self._connections = [each for each in self._connections if each.source is not end]
        for each in listeners:
            self.connect(start, each.target, each.weights @ checked, tau=tau or each.tau)

    def connect(
        self, source: End, target: End, weights: Weights, *, tau: float | None = None
    ) -> Connection:
        """As `Network.connect`. To feed a port of a part, use `link`.

        Parameters
        ----------
        source, target
            Handles or names.
        weights
            Volts for each volt, as a dense or sparse matrix `(to, from)`.
        tau
            Seconds: the time constant of a low-pass filter. Without it the connection is direct.
        """
        if (end := self._find(target)) in self._listeners:
            raise ParameterError(f"{end.name!r} is a port of a part; feed it with link()")
        return super().connect(self._source(source), end, weights, tau=tau)  # type: ignore[arg-type]

    def __getitem__(self, name: Name) -> Input | Population:
        """The input, population or port with a name."""
        if isinstance(name := name_of(name), str) and (
            port := self._outputs.get(name) or self._ports.get(name)
        ):
            return port
        return super().__getitem__(name)

    def _new_name(self, name: object) -> str:
        if isinstance(name, str) and (name in self._outputs or name in self._ports):
            raise ParameterError(f"{name!r} is already the name of a port; choose another")
        return super()._new_name(name)

    def _find(self, end: End) -> Input | Population:
        return end if isinstance(end, Input) and end in self._listeners else super()._find(end)

    def _source(self, end: End) -> Input | Population:
        if (found := self._find(end)) in self._listeners:
            raise ParameterError(
                f"{found.name!r} is an input port of a part, and cannot be a source; "
                "the source comes first, and may be an input of this macro or a population"
            )
        return found


def _one_to_one(source: Input | Population, target: Input | Population) -> sparse.csr_array:
    if source.size != target.size:
        raise ParameterError(
            f"cannot link {source.name!r} (size {source.size}) to {target.name!r} "
            f"(size {target.size}) one to one; give link() a matrix of weights (to, from)"
        )
    return sparse.eye_array(source.size, format="csr")
