"""What the routes of a configuration bring to each line and filter. No chip's flaws change it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csr_array

from neurotile._checks.arrays import Floats, Ints, Mask
from neurotile.machine.fabric import fabric_of
from neurotile.machine.netlist import FIRST_CHANNEL, UNDRIVEN, VREF, Netlist
from neurotile.sim.device import Corner, Wiring
from neurotile.sim.device.parasitics import parasitics
from neurotile.sim.parts import Parts
from neurotile.sim.structure import find_loops, masked, one_hot, owners, stacked

_LONG_DELAY = 1 / 4  # of a neuron's time constant: from here a wire gets a state of its own
_LONG_PAD_DELAY = 1 / 64  # the same from a pad, whose voltage can jump: 1% of that jump
_LONG_OPEN_DELAY = 1 / 16  # and from a neuron outside direct loops, where a state is cheap
_LOUD = 1e-3  # of full scale: weaker crosstalk is within the simulator's tolerance
_BRIEF = 1 / 200  # of a neuron's time constant: that of a buffer that may be in a loop
_LOSSLESS = 1e-5  # the loss on a wire that makes no difference to a synapse's curve
_INSTANT = 1e-9  # seconds: the time constant of a buffer


class Routes(NamedTuple):
    """The *ends* are the lines that a synapse hears. The *passive* units are filters, then wires.

    Their gains are from the signals of a `Circuit`.
    """

    netlist: Netlist
    ends: Ints  # the end that each stored gain of `Parts.gains` hears
    gains: csr_array  # [end, signal]
    offsets: Floats  # [end], V
    delays: Floats  # [end], s
    paces: Floats  # [end], 1/s: how quickly its signal can move
    passive_gains: csr_array
    passive_offsets: Floats
    passive_delays: Floats  # s: the time constant of a wire, and what is added to a filter's
    bent: Mask  # as in `Circuit`


class _Wires(NamedTuple):
    """Equations over the netlist's signals and any wire units, which come after them."""

    at_ends: csr_array  # of lines, and then of the filters' inputs
    delays: Floats  # [end]
    gains: csr_array  # [wire unit, signal]
    taus: Floats
    references: Ints  # the signals of wire units that carry the reference


def routes_of(parts: Parts) -> Routes:
    """The routes of some parts."""
    machine, netlist, gains = parts.machine, parts.netlist, parts.gains
    lines = gains.indices + owners(gains) // machine.neuron.neurons * machine.lines
    used = np.r_[np.zeros(netlist.lines.size, bool), np.ones(len(netlist.filter_sites), bool)]
    used[lines] = True
    heard, ends = np.flatnonzero(used), (np.cumsum(used, dtype=np.int32) - 1)[lines]
    sources = np.r_[netlist.lines.ravel(), netlist.filter_sources][heard]
    count = len(heard) - len(netlist.filter_sites)

    # An input may be as quick as a neuron, and the reference does not move at all.
    quickest = np.r_[np.full(netlist.first_filter, machine.neuron.tau), netlist.filter_taus]
    quickest *= (parts.device.get(Corner) or Corner()).tau
    paces = np.where(sources >= FIRST_CHANNEL, 1 / quickest[sources], 0)
    if parts.wiring:
        listens = csr_array((np.ones(len(ends)), ends, gains.indptr), (machine.neurons, len(heard)))
        wires = _through_wires(parts, parts.wiring, listens, heard, sources, quickest)
    else:
        at_ends, nothing = one_hot(sources, netlist.signals), np.empty(0, np.int64)
        wires = _Wires(at_ends, np.zeros(len(heard)), at_ends[:0], np.empty(0), nothing)
    passive = stacked(wires.at_ends[count:], wires.gains)
    delays = np.r_[(wires.delays * (paces > 0))[count:], wires.taus]
    passive, delays = _buffer_filters(passive, delays, netlist)
    at_ends = wires.at_ends[:count]
    at_ends.resize(count, passive.shape[1])

    bent = np.full(passive.shape[1], bool(parts.compression or machine.synapse.curve))
    bent[wires.references] = False
    steady = np.zeros(passive.shape[1])
    steady[VREF] = machine.reference
    passive_offsets = passive @ steady
    if bend := machine.synapse.curve:  # a line that nothing drives is at 0 V
        steady[UNDRIVEN] = bend(0)
    return Routes(
        netlist=netlist,
        ends=ends,
        gains=at_ends[:, FIRST_CHANNEL:],
        offsets=at_ends @ steady,
        delays=wires.delays[:count],
        paces=paces[:count],
        passive_gains=passive[:, FIRST_CHANNEL:],
        passive_offsets=passive_offsets,
        passive_delays=delays,
        bent=bent[FIRST_CHANNEL:],
    )


def _through_wires(
    parts: Parts,
    wiring: Wiring,
    listens: csr_array,
    heard: Ints,
    sources: NDArray[np.int32],
    quickest: Floats,
) -> _Wires:
    """The equations with the routes' parasitics.

    A short delay is added to its listeners' time constants. A wire with a long delay, or with
    crosstalk that can be seen, becomes a unit `y` with `delay dy/dt = source - k @ others - y`.
    It is heard as `y + k @ others`, where `k = coupling / delay`.
    """
    settings, netlist = parts.settings, parts.netlist
    machine, fabric = parts.machine, fabric_of(settings.machine)
    ends = np.r_[fabric.lines.ravel(), fabric.filters(settings)[1]]
    gain, delay, coupling = parasitics(wiring, settings, netlist, ends[heard])
    coupling = masked(coupling, coupling.data > _LOUD * quickest[coupling.indices])
    longest = _longest_folded(netlist, listens, sources) * machine.neuron.tau
    coupled = np.diff(coupling.indptr) > 0
    own = np.flatnonzero((delay > longest) | coupled)
    # Wires of one signal share a unit where their delays differ by less than can be folded.
    bucket = np.where(coupled[own], -1 - own, delay[own] // longest[own])
    _, first, unit = np.unique(sources[own] + 1j * bucket, return_index=True, return_inverse=True)
    first, width = own[first], netlist.signals + len(first)
    wire_taus = delay[first]
    coupling.data /= (delay * gain)[owners(coupling)]
    coupling.resize(len(heard), width)
    carried = sources.copy()
    carried[own], delay[own] = netlist.signals + unit, delay[own] - wire_taus[unit]

    # A filter is linear, so the loss on the way to it can be applied after it instead.
    after = np.ones(width)
    feeding = np.flatnonzero(heard >= netlist.lines.size)
    after[netlist.first_filter + heard[feeding] - netlist.lines.size] = gain[feeding]
    gain[feeding] = 1
    at_ends = sparse.diags_array(gain) @ (one_hot(carried, width) + coupling)
    wires = one_hot(sources[first], width) - coupling[first]
    origins = sources[first]
    if machine.synapse.curve:
        # A curve acts on the whole voltage of a line, so a mixture needs a unit that forms it.
        lossy = (np.abs(at_ends @ after - 1) > _LOSSLESS) & (sources != VREF)
        mixed = np.flatnonzero((coupled | lossy) & (heard < netlist.lines.size))
        at_ends, buffers = _buffered(at_ends, mixed)
        wires.resize(len(first), width + len(mixed))
        wires = stacked(wires, buffers)
        brief = np.full(len(mixed), _BRIEF * machine.neuron.tau)
        delay[mixed] -= brief
        after, wire_taus = np.r_[after, np.ones(len(mixed))], np.r_[wire_taus, brief]
        origins = np.r_[origins, sources[mixed]]
    for matrix in (at_ends, wires):
        matrix.data *= after[matrix.indices]
    return _Wires(
        at_ends, delay, wires, wire_taus, netlist.signals + np.flatnonzero(origins == VREF)
    )


def _longest_folded(netlist: Netlist, listens: csr_array, sources: NDArray[np.int32]) -> Floats:
    """For each end, the longest delay that gets no state, in time constants of a neuron."""
    first, count = netlist.first_neuron, netlist.first_filter - netlist.first_neuron
    longest = np.where((sources >= VREF) & (sources < first), _LONG_PAD_DELAY, _LONG_DELAY)
    direct = np.flatnonzero((sources >= first) & (sources < first + count))
    if len(direct):
        neurons = sources[direct] - first
        _, looped = find_loops(listens[:, direct] @ one_hot(neurons, count))
        longest[direct[~looped[neurons]]] = _LONG_OPEN_DELAY
    return longest


def _buffer_filters(gains: csr_array, taus: Floats, netlist: Netlist) -> tuple[csr_array, Floats]:
    """Put a buffer before each filter that does not simply hear one input, neuron or wire."""
    rows = np.arange(len(netlist.filter_sites))
    entry = np.minimum(gains.indptr[rows], gains.nnz - 1)
    source = gains.indices[entry]
    is_filter = (source >= netlist.first_filter) & (source < netlist.signals)
    simple = (np.diff(gains.indptr)[rows] == 1) & (gains.data[entry] == 1)
    rows = rows[~simple | is_filter | (source < FIRST_CHANNEL)]
    if not len(rows):
        return gains, taus
    gains = stacked(*_buffered(gains, rows))
    return gains, np.r_[taus, np.full(len(rows), _INSTANT)]


def _buffered(gains: csr_array, rows: Ints) -> tuple[csr_array, csr_array]:
    """Gains in which some rows hear only a new signal each, and the gains that form those."""
    count, width = gains.shape
    gains.resize(count, width + len(rows))
    order = np.arange(count)
    order[rows] = count + np.arange(len(rows))
    heard = one_hot(width + np.arange(len(rows)), width + len(rows))
    return stacked(gains, heard)[order], gains[rows]
