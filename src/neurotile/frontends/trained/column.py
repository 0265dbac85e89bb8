"""Stands a model in one column of wide tiles, where it is wired without a search.

No sum then needs a chain, and every signal keeps one vertical track from its neuron to its last
listener. Each tile comes as late as it can, just before the first that hears it, so that a
convolution has only a few rows of its image under way at a time.
"""

import math

import numpy as np
from scipy import sparse

from neurotile._checks.arrays import Ints
from neurotile._display.words import cause
from neurotile.compiler import Constraints, compile
from neurotile.errors import CompileError, ParameterError
from neurotile.frontends.trained.graph import Graph
from neurotile.machine import Configuration, Machine, SynapseChip
from neurotile.network import Network

_CHIPS = Machine(1, 1)
_LARGE = 3000  # neurons of a model, without its partial sums
_WIDEST = 32  # synapse chips on each side of a tile
_SPARE = 24  # lines, for the reference, the trim neurons and the links of a finer pass


def is_large(graph: Graph) -> bool:
    """Whether the search for routes on ordinary tiles would be long, and might well fail."""
    return graph.columns - graph.inputs > _LARGE


def wide_chips(graph: Graph) -> Machine | None:
    """Tiles that hear each sum whole. A column has too few filters for a model that has any."""
    if any(layer.taus is not None for layer in graph.layers):
        return None
    widest = max(int(np.diff(layer.weights.indptr).max()) for layer in graph.layers)
    return Machine(1, 1, synapse_chips=min(math.ceil((widest + _SPARE) / _CHIPS.lines), _WIDEST))


def in_one_column(network: Network) -> Configuration:
    """The network on the narrowest such machine."""
    size, signals, tiles, tile_of = _CHIPS.neuron.neurons, 0, 0, {}
    first = {}
    for name in network:
        first[name], signals = signals, signals + network[name].size
    for name, each in network.populations.items():
        tile_of[name] = tiles + np.arange(each.size) // size
        tiles = int(tile_of[name][-1]) + 1
    heard = [(x, x.weights.tocoo()) for x in network.connections]
    listeners = np.concatenate([tile_of[x.target.name][at.row] for x, at in heard])
    sources = np.concatenate([first[x.source.name] + at.col for x, at in heard])
    home = np.concatenate(list(tile_of.values()))
    inputs = signals - len(home)
    inner = sources >= inputs
    links = np.ones(inner.sum()), (listeners[inner], home[sources[inner] - inputs])
    row = _order(sparse.csr_array(links, (tiles, tiles)))

    top, bottom = np.r_[np.full(inputs, tiles), row[home]], np.zeros(signals, np.int64)
    np.minimum.at(top, sources, row[listeners])
    np.maximum.at(bottom, sources, row[listeners])
    passing = (
        np.bincount(top, None, tiles + 2)
        - np.bincount(np.maximum(top, bottom) + 2, None, tiles + 3)[:-1]
    )
    pairs = math.ceil((passing.cumsum().max() + _SPARE) / _CHIPS.lines)
    factor = math.ceil(pairs / _WIDEST)
    try:
        chip = SynapseChip(lines=factor * _CHIPS.synapse.lines)
        machine = Machine(tiles, 1, synapse=chip, synapse_chips=math.ceil(pairs / factor))
    except ParameterError as limit:
        raise CompileError(f"no machine is large enough for the network: {cause(limit)}") from None
    pins = {
        f"{name}[{k}]": (int(place), 0)
        for name, own in tile_of.items()
        for k, place in enumerate(row[own])
    }
    return compile(network, constraints=Constraints(machine, pins))


def _order(hears: sparse.csr_array) -> Ints:
    """The row of each tile: depth first from those that nothing hears, each after its sources."""
    count = hears.shape[0]
    row, done, seen = np.empty(count, np.int64), 0, np.zeros(count, np.bool_)
    ends = np.setdiff1d(np.arange(count), hears.indices)
    pending = [(int(tile), False) for tile in np.r_[ends, :count][::-1]]
    while pending:
        tile, ready = pending.pop()
        if ready:
            row[tile], done = done, done + 1
        elif not seen[tile]:
            seen[tile], sources = True, hears.indices[hears.indptr[tile] : hears.indptr[tile + 1]]
            pending += [(tile, True), *((int(each), False) for each in sources[::-1])]
    return row
