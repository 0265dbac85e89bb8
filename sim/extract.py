"""Extracts the circuit from a configuration's bits, as one set of chips would build it."""

import warnings

import numpy as np
from scipy.sparse import csr_array

from neurotile.errors import NeurotileWarning
from neurotile.machine import Configuration
from neurotile.machine.fabric import fabric_of
from neurotile.machine.netlist import Netlist
from neurotile.machine.transfer import (
    ceiling_of,
    curve_of,
    linear_range,
    name_curves,
    saturation_of,
)
from neurotile.sim.circuit import Circuit, Limits
from neurotile.sim.device import Faults
from neurotile.sim.parts import Parts
from neurotile.sim.routes import Routes, routes_of
from neurotile.sim.structure import stacked

_NEVER = 1e20  # volts


def extract(parts: Parts, routes: Routes | None = None) -> Circuit:
    """The circuit that some parts make. `routes` spare work if they are of the same netlist."""
    config, machine, netlist = parts.config, parts.machine, parts.netlist
    if len(netlist.floating) and not parts.device.get(Faults):
        _warn_floating(config, netlist)
    if routes is None or routes.netlist is not netlist:
        routes = routes_of(parts)
    shape = machine.neurons, len(routes.delays)
    listens = csr_array((parts.gains.data, routes.ends, parts.gains.indptr), shape)
    gains = stacked(listens @ routes.gains, routes.passive_gains)
    gains.eliminate_zeros()
    gains.sort_indices()
    bows = None
    if parts.bows is not None:
        bows = csr_array((parts.bows, routes.ends, parts.gains.indptr), shape) @ routes.gains
    offsets = np.r_[listens @ routes.offsets + parts.offsets, routes.passive_offsets]

    taus = np.r_[np.full(machine.neurons, parts.neuron_tau), routes.passive_delays]
    taus[machine.neurons :][: len(parts.filter_taus)] += parts.filter_taus
    if parts.wiring:  # a delay matters as much as its signal moves
        listens.data = np.abs(listens.data)
        moving = np.maximum(listens @ routes.paces, 1e-300)
        taus[: machine.neurons] += listens @ (routes.paces * routes.delays) / moving
    return Circuit(
        machine=machine,
        channels=config.symbols.channels,
        gains=gains,
        bows=bows,
        offsets=offsets,
        taus=taus,
        floors=parts.floors,
        ceilings=parts.ceilings,
        limits=_limits(parts),
        bent=routes.bent,
        filter_sites=netlist.filter_sites,
        compression=parts.compression,
        slew_rate=parts.slew_rate,
    )


def _limits(parts: Parts) -> Limits:
    """A neuron clips where its curve ends. A relay does so where it stops being linear."""
    machine, chip = parts.machine, parts.machine.neuron
    sums = np.full(machine.neurons, saturation_of(chip))
    if name_curves(machine) and (linear := linear_range(machine)):
        named = [k for each in parts.config.symbols.populations.values() for k in each]
        sums[np.setdiff1d(np.arange(machine.neurons), named)] = linear.limit * chip.slope
    scale = parts.ceilings / ceiling_of(chip)
    outputs = curve_of(chip)(sums) * scale
    return Limits(np.minimum(sums, _NEVER) * scale - parts.floors, outputs)


def _warn_floating(config: Configuration, netlist: Netlist) -> None:
    fabric = fabric_of(config.machine)
    first = fabric.describe(int(fabric.lines[tuple(netlist.floating[0])]))
    warnings.warn(
        f"synapses listen to {len(netlist.floating)} line(s) that nothing drives, first to "
        f"{first}; such a line reads 0 V, so close the switches to it or clear its synapses",
        NeurotileWarning,
        stacklevel=2,
    )
