"""A network's trainable values as one vector, and the synapses that hold them.

Every weight that is not zero is trainable, and so is every threshold. Their synapses are found
from a configuration's own bits, so new codes can be written without routing again.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from neurotile._checks.arrays import Floats, Ints
from neurotile.compiler import compile
from neurotile.errors import CompileError, ParameterError
from neurotile.learn.checks import chips_of
from neurotile.machine import Configuration, Machine
from neurotile.machine.chips import nearest_tau_code
from neurotile.machine.configuration import require_configuration
from neurotile.machine.netlist import FIRST_CHANNEL, VREF, trace_nets
from neurotile.machine.settings import with_weights
from neurotile.network import Network
from neurotile.network.language import require_network

_REMEDY = "get the configuration from learn.compile_trainable(network)"


def gains_of(network: Network, machine: Machine) -> Floats:
    """The weights of each connection in turn, then every neuron's gain on the reference line."""
    parts = [each.weights.data for each in network.connections]
    parts += [-each.threshold / machine.reference for each in network.populations.values()]
    largest = machine.synapse.gains.largest
    for label, part in zip(_labels(network), parts, strict=True):
        if (most := np.abs(part).max(initial=0)) > largest * (1 + 1e-6):
            raise ParameterError(
                f"{label} needs a gain of {most:g}, but a trainable value is one synapse, which "
                f"reaches {largest:g}; scale it down"
            )
    return np.concatenate(parts)


def connection_names(network: Network) -> list[str]:
    """A name for each connection: "x->h", then "x->h#2" for a second with the same ends."""
    seen: Counter[str] = Counter()
    names = []
    for each in network.connections:
        seen[name := f"{each.source.name}->{each.target.name}"] += 1
        names.append(name if seen[name] == 1 else f"{name}#{seen[name]}")
    return names


def with_gains(
    network: Network,
    machine: Machine,
    gains: Floats,
    zero: float = 1e-30,
    taus: Sequence[float | None] | None = None,
) -> Network:
    """The inverse of `gains_of`. A weight of 0 would leave the structure, so it becomes `zero`."""
    taus = taus or [each.tau for each in network.connections]
    sizes = [each.weights.nnz for each in network.connections]
    sizes += [each.size for each in network.populations.values()]
    parts = np.split(np.asarray(gains, np.float64), np.cumsum(sizes)[:-1])
    result = Network()
    for source in network.inputs.values():
        result.input(source.name, source.size)
    for each, bias in zip(
        network.populations.values(), parts[len(network.connections) :], strict=True
    ):
        threshold = 0 - bias * machine.reference
        result.population(each.name, each.size, threshold=threshold, floor=each.floor)
    for link, data, tau in zip(network.connections, parts, taus, strict=False):
        entries = np.where(data == 0, zero, data), link.weights.indices, link.weights.indptr
        weights = csr_array(entries, link.weights.shape)
        result.connect(link.source.name, link.target.name, weights, tau=tau)
    return result


def rounded(network: Network, machine: Machine | None = None) -> Network:
    """The network that the chips will hold: each weight and threshold at its nearest code.

    Parameters
    ----------
    network
        A network whose weights and thresholds each fit one synapse.
    machine
        Gives the gain code. By default, that of the default chips.
    """
    network, chips = require_network(network), chips_of(machine)
    code = chips.synapse.gains
    return with_gains(network, chips, code.nearest(gains_of(network, chips)), 0)


def compile_trainable(
    network: Network, machine: Machine | None = None, *, seed: int = 0
) -> Configuration:
    """As `compile`, but give every weight and threshold a synapse, even if it rounds to zero.

    Parameters
    ----------
    network
        A network in which each neuron has fewer weights than a tile has lines.
    machine
        By default, the smallest that fits.
    seed
        Seed of the placement and routing.
    """
    chips = chips_of(machine)
    for name in require_network(network).populations:
        heard = [np.diff(c.weights.indptr) for c in network.connections if c.target.name == name]
        if (widest := np.max(sum(heard))) >= chips.lines:
            raise CompileError(
                f"a neuron of {name!r} has {widest} weights and a threshold, but a tile has "
                f"{chips.lines} lines, and weights behind relays cannot be trained; use sparser "
                "connections, or more synapse_chips"
            )
    placeholders = np.full(len(gains_of(network, chips)), chips.synapse.gains.levels[1])
    config = compile(with_gains(network, chips, placeholders), machine, seed=seed)
    return rewrite(config, network)


def rewrite(config: Configuration, network: Network) -> Configuration:
    """A configuration with the same routes, and other weights and thresholds.

    Parameters
    ----------
    config
        From `compile_trainable`.
    network
        The network that was compiled, with its new values.
    """
    return Synapses(config, require_network(network)).write(gains_of(network, config.machine))


class Synapses:
    """Where each value of `gains_of(network)` is held in one configuration."""

    def __init__(self, config: Configuration, network: Network) -> None:
        machine, symbols = require_configuration(config).machine, config.symbols
        sizes = {name: len(neurons) for name, neurons in symbols.populations.items()}
        if {**symbols.inputs, **sizes} != {name: network[name].size for name in network}:
            raise ParameterError(f"{config!r} was compiled from another network; {_REMEDY}")
        self._config, self._settings = config, config.settings()
        netlist = trace_nets(self._settings, symbols)

        origin = np.r_[np.arange(netlist.first_filter), netlist.filter_sources]
        codes = self._settings.filter_tau.ravel()[netlist.filter_sites].astype(np.int64)
        delay = np.r_[np.zeros(netlist.first_filter, np.int64), 1 + codes]
        tiles = np.arange(machine.tiles)[:, None]
        keys = _key(delay[netlist.lines], tiles, origin[netlist.lines]).ravel()
        # A signal may also pass through a tile on a second line: prefer the one in use.
        order = np.lexsort((~self._settings.weights.any(axis=2).ravel(), keys))

        places, width = [], machine.neuron.neurons
        wanted = _wanted(config, network, netlist.first_neuron)
        for label, (listeners, code, signals) in zip(_labels(network), wanted, strict=True):
            key = _key(code, listeners // width, signals)
            line = order[np.minimum(np.searchsorted(keys[order], key), len(keys) - 1)]
            if (keys[line] != key).any():
                raise ParameterError(f"the configuration has no line for {label}; {_REMEDY}")
            places.append(line * width + listeners % width)
        self._places, self._shared = np.unique(np.concatenate(places), return_inverse=True)
        self._settings.weights[...] = 0

    @property
    def places(self) -> Ints:
        """The flat index in `Settings.weights` of each value's synapse."""
        return np.asarray(self._places[self._shared])

    def read(self) -> Floats:
        """The gains that the configuration holds. Values that share a synapse get equal parts."""
        words = self._config.settings().weights.flat[self._places]
        gains = self._config.machine.synapse.gains.decode(words) / np.bincount(self._shared)
        return np.asarray(gains[self._shared])

    def write(self, gains: Floats) -> Configuration:
        """The configuration that holds the codes nearest to `gains`."""
        code = self._config.machine.synapse.gains
        self._settings.weights.flat[self._places] = code.encode(np.bincount(self._shared, gains))
        bits = with_weights(self._config.machine, self._config.bits, self._settings.weights)
        return replace(self._config, bits=bits)


def _wanted(
    config: Configuration, network: Network, first_neuron: int
) -> Iterator[tuple[Ints, int, ArrayLike]]:
    """For each stretch of `gains_of`: who listens, through what delay, and to which signals."""
    neurons = {name: np.array(each) for name, each in config.symbols.populations.items()}
    signals = {name: first_neuron + each for name, each in neurons.items()}
    first = FIRST_CHANNEL
    for name, size in config.symbols.inputs.items():
        signals[name], first = first + np.arange(size), first + size
    for link in network.connections:
        entries = link.weights.tocoo()
        delay = 1 + nearest_tau_code(config.machine.switch, link.tau) if link.tau else 0
        yield neurons[link.target.name][entries.row], delay, signals[link.source.name][entries.col]
    for name in network.populations:
        yield neurons[name], 0, VREF


def _labels(network: Network) -> list[str]:
    """What each stretch of `gains_of` holds, for messages."""
    links = ((each.source.name, each.target.name) for each in network.connections)
    weights = [f"a weight from {source!r} to {target!r}" for source, target in links]
    return weights + [f"a threshold of {name!r}" for name in network.populations]


def _key(delay: ArrayLike, tile: ArrayLike, signal: ArrayLike) -> Ints:
    """One number for a line: 0 or 1 + its filter's code, its tile, and its unfiltered signal."""
    delay, tile, signal = (np.asarray(each, np.int64) for each in (delay, tile, signal))
    return np.asarray(delay << 48 | tile << 24 | signal)
