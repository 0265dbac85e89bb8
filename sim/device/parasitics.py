"""Delay, leakage and crosstalk along each net's real route, to first order (Elmore's method).

A net is a tree of wires joined by switches, with an ideal driver at its root. A current drawn
at one wire lowers another by the resistance that their paths from the root have in common.
"""

from typing import NamedTuple, TypeVar, cast

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order

from neurotile._checks.arrays import Floats, Ints
from neurotile.machine import Settings
from neurotile.machine.fabric import Fabric, Wires, fabric_of
from neurotile.machine.netlist import FIRST_CHANNEL, Netlist
from neurotile.sim.device.effects import Wiring
from neurotile.sim.structure import one_hot

_Loads = TypeVar("_Loads", Floats, csr_array)


class Parasitics(NamedTuple):
    """At each wire asked about, `delay dv/dt + v = gain * source + coupling @ d(signals)/dt`."""

    gain: Floats
    delay: Floats  # seconds
    coupling: csr_array  # [wire, signal], in seconds


def parasitics(wiring: Wiring, settings: Settings, netlist: Netlist, ends: Wires) -> Parasitics:
    """What the routes do to the signals at the wires `ends`."""
    fabric = fabric_of(settings.machine)
    wires, parents = _trees(fabric, settings, netlist.driver_wires)
    hops = _hops(parents)
    place = np.full(fabric.wires, -1, dtype=np.int32)
    place[wires] = np.arange(len(wires))
    at_ends = one_hot(place[ends], len(wires)) * wiring.on_resistance

    def drop(loads: _Loads) -> _Loads:
        """At each end, the sum of the wires' loads times the resistance shared with each."""
        for hop in hops:  # what passes through each switch
            loads = loads + hop.T @ loads
        for hop in hops:  # and its sum on the way from the root
            loads = loads + hop @ loads
        return cast("_Loads", at_ends @ loads)

    switches, tracks, track = _geometry(fabric, wires)
    wire = np.tile(np.arange(len(wires)), 2)
    neighbour = np.r_[wires - 1, wires + 1]
    exists = np.r_[track > 0, track + 1 < tracks]
    wire, signal = wire[exists], netlist.wires[neighbour[exists]]
    foreign = signal != netlist.wires[wires[wire]]
    farads = wiring.capacitance + wiring.coupling * np.bincount(wire[foreign], minlength=len(wires))
    moving = foreign & (signal >= FIRST_CHANNEL) & (wiring.coupling > 0)
    beside = csr_array(
        (np.full(moving.sum(), wiring.coupling), (wire[moving], signal[moving])),
        shape=(len(wires), netlist.signals),
    )

    gain = 1 / (1 + drop(switches / (wiring.off_resistance or np.inf)))
    return Parasitics(gain, gain * drop(farads), drop(beside).multiply(gain[:, None]).tocsr())


def _trees(fabric: Fabric, settings: Settings, drivers: Wires) -> tuple[Wires, csr_array]:
    """The driven wires past a switch, and `[wire, wire]`: the one of them that feeds each."""
    ones, others = fabric.links(settings)
    root = fabric.wires
    ones, others = np.r_[ones, np.full(len(drivers), root)], np.r_[others, drivers]
    graph = csr_array((np.ones(len(ones), bool), (ones, others)), shape=(root + 1, root + 1))
    order, parent = breadth_first_order(graph, root, directed=False)
    wires = order[1 + len(drivers) :]
    place = np.full(root + 1, -1, dtype=np.int32)
    place[wires] = np.arange(len(wires))
    return wires, one_hot(place[parent[wires]], len(wires))


def _hops(parents: csr_array) -> list[csr_array]:
    """`[wire, wire]`: the one that is 1, 2, 4, 8... switches nearer the root.

    Adding over each in turn sums a whole path. A list of every path would grow with the square
    of a route's length.
    """
    hops = []
    while parents.nnz:
        hops.append(parents)
        parents = parents @ parents
    return hops


def _geometry(fabric: Fabric, wires: Wires) -> tuple[Ints, ...]:
    """For each wire: the switches on it, the tracks in its bundle, and which of them it is."""
    across, down = fabric.machine.switch.tracks, fabric.machine.synapse.lines
    starts = np.array([0, fabric.vertical.flat[0], fabric.through.flat[0], fabric.first_pad])
    sort = np.searchsorted(starts, wires, "right") - 1
    switches = np.array([down + 2, across + 2, 2, 1])[sort]
    tracks = np.array([across, down, down, 1])[sort]
    return switches, tracks, (wires - starts[sort]) % tracks
