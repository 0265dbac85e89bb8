"""The network language: inputs, populations of neurons, and the connections between them.

A network knows no machine. Everything is checked where it is set, and cannot change afterwards.
"""

import reprlib
from collections.abc import Iterator, Mapping, Sequence
from types import MappingProxyType

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from neurotile._checks.arrays import per_neuron
from neurotile._checks.names import Name, name_of
from neurotile._checks.scalars import choices, expect, positive, whole
from neurotile._display import html
from neurotile._display.words import count
from neurotile._files.disk import StrPath
from neurotile.errors import ParameterError
from neurotile.network import file
from neurotile.network.records import Approximate, Connection, Input, Population
from neurotile.network.weights import matrix

MAX_SIZE = 1 << 24  # far past any machine; it stops a slip of the finger from filling the memory


class Network:
    """A network under construction. Units are volts and seconds."""

    def __init__(self) -> None:
        self._inputs: dict[str, Input] = {}
        self._populations: dict[str, Population] = {}
        self._connections: list[Connection] = []

    @property
    def inputs(self) -> Mapping[str, Input]:
        """The inputs by name, in the order of their declaration."""
        return MappingProxyType(self._inputs)

    @property
    def populations(self) -> Mapping[str, Population]:
        """The populations by name, in the order of their declaration."""
        return MappingProxyType(self._populations)

    @property
    def connections(self) -> Sequence[Connection]:
        """The connections, in the order of their declaration."""
        return tuple(self._connections)

    def input(self, name: str, size: int) -> Input:
        """Declare `size` voltages that the host or a sensor supplies.

        Parameters
        ----------
        name
            A Python identifier, or several joined by dots. No population may have the same name.
        size
            How many voltages the input has.
        """
        name = self._new_name(name)
        self._inputs[name] = Input(name, whole(f"the size of {name!r}", size, 1, MAX_SIZE))
        return self._inputs[name]

    def population(
        self, name: str, size: int, *, threshold: ArrayLike = 0.0, floor: ArrayLike = 0.0
    ) -> Population:
        """Declare some neurons.

        Parameters
        ----------
        name, size
            What they are called, and how many they are.
        threshold
            Volts, as one number or one for each neuron. A negative threshold is a bias.
        floor
            The volts that the output jumps to at the threshold, given likewise.
        """
        name = self._new_name(name)
        size = whole(f"the size of {name!r}", size, 1, MAX_SIZE)
        self._populations[name] = Population(
            name,
            size,
            per_neuron(f"the threshold of {name!r}", threshold, size),
            per_neuron(f"the floor of {name!r}", floor, size, low=0.0),
        )
        return self._populations[name]

    def connect(
        self,
        source: Input | Population | str,
        target: Population | str,
        weights: ArrayLike | sparse.sparray | sparse.spmatrix,
        *,
        tau: float | None = None,
    ) -> Connection:
        """Feed an input or a population to a population. Connections between one pair add up.

        Parameters
        ----------
        source, target
            Handles or names.
        weights
            Volts for each volt, as a dense or sparse matrix `(to, from)`.
        tau
            Seconds: the time constant of the low-pass filters that the signals first pass.
            Without it the connection is direct.
        """
        start, end = self._find(source), self._find(target)
        if isinstance(end, Input):
            raise ParameterError(
                f"cannot connect {start.name!r} to {end.name!r}, which is an input; "
                "the source comes first, and the target must be a population"
            )
        route = f"from {start.name!r} to {end.name!r}"
        checked = matrix(f"the weights {route}", weights, (end.size, start.size))
        if tau is not None and not isinstance(tau, Approximate):
            try:
                tau = positive(f"tau {route}", tau)
            except ParameterError as error:
                raise ParameterError(f"{error}; leave it out for a direct connection") from None
        self._connections.append(Connection(start, end, checked, tau))
        return self._connections[-1]

    def save(self, path: StrPath) -> None:
        """Write the network as one TOML file, without loss.

        Parameters
        ----------
        path
            The file to write.
        """
        file.save(path, self._inputs.values(), self._populations.values(), self._connections)

    @staticmethod
    def load(path: StrPath) -> "Network":
        """Read a network from a TOML file.

        Parameters
        ----------
        path
            A network file. Any weight files that it names are looked for relative to it.
        """
        file.load(network := Network(), path)
        return network

    def __getitem__(self, name: Name) -> Input | Population:
        """The input or population with a name."""
        name = name_of(name)
        if isinstance(name, str) and (found := self._inputs.get(name, self._populations.get(name))):
            return found
        remedy = choices(name, self)
        raise ParameterError(f"no input or population is named {reprlib.repr(name)}; {remedy}")

    def __iter__(self) -> Iterator[str]:
        """The names of the inputs, then of the populations."""
        return iter([*self._inputs, *self._populations])

    def __repr__(self) -> str:
        channels = sum(each.size for each in self._inputs.values())
        neurons = sum(each.size for each in self._populations.values())
        weights = sum(each.weights.nnz for each in self._connections)
        return (
            f"<Network: {count(channels, 'input channel')}, {count(neurons, 'neuron')} in "
            f"{count(len(self._populations), 'population')}, {count(weights, 'weight')}>"
        )

    def _repr_html_(self) -> str:
        def span(volts: NDArray[np.float64]) -> str:
            return " to ".join(dict.fromkeys(f"{end:.4g}" for end in (volts.min(), volts.max())))

        parts = [(each.name, "input", each.size, "", "") for each in self._inputs.values()]
        parts += [
            (each.name, "population", each.size, span(each.threshold), span(each.floor))
            for each in self._populations.values()
        ]
        links = [
            (each.source.name, each.target.name, each.weights.nnz, each.tau or "direct")
            for each in self._connections
        ]
        heads = ("name", "kind", "size", "threshold (V)", "floor (V)")
        declared = html.table(repr(self)[1:-1], heads, parts)
        return declared + html.table("", ("from", "to", "weights", "tau (s)"), links)

    def _new_name(self, name: object) -> str:
        # Identifiers are inert in CSV, HTML and plot labels, so no output has to escape them.
        if not isinstance(name, str) or not all(part.isidentifier() for part in name.split(".")):
            raise ParameterError(
                f"{name!r} cannot be a name; use letters, digits and underscores with no digit "
                "first, or join such names by dots"
            )
        if name in self._inputs or name in self._populations:
            kind = "an input" if name in self._inputs else "a population"
            raise ParameterError(f"{name!r} is already the name of {kind}; choose another")
        return str(name)

    def _find(self, end: Input | Population | str) -> Input | Population:
        if not isinstance(end, Input | Population):
            return self[end]
        if end is not self._inputs.get(end.name) and end is not self._populations.get(end.name):
            raise ParameterError(f"{end.name!r} belongs to another network; declare it in this one")
        return end


def require_network(value: object) -> Network:
    """Return `value`, or refuse what is not a network with neurons."""
    value = expect(value, Network, "Network(), Network.load(path) or a result's `network`")
    if not value.populations:
        raise ParameterError("the network has no neurons; add some with population(name, size)")
    return value
