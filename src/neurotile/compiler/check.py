"""Checks a finished bitstream against the design, sharing no code with the router.

The bits are unpacked and their closed switches followed as the simulator would follow them.
"""

from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array

from neurotile.compiler.design import DIRECT, REFERENCE_SOURCE, Design, Ints
from neurotile.compiler.quantise import EXACT
from neurotile.errors import ConfigurationError
from neurotile.machine import Configuration
from neurotile.machine.netlist import VREF, trace_nets


def check(
    config: Configuration, design: Design, places: Ints, taus: NDArray[Any] | None = None
) -> None:
    """Raise `ConfigurationError` unless `config` is `design` with its neurons at `places`.

    `taus`, shaped like `Settings.filter_tau`, gives the codes that the filters stand for, if
    calibration has moved them.
    """
    machine, settings = config.machine, config.settings()
    per_tile, code = machine.neuron.neurons, machine.synapse.gains
    netlist = trace_nets(settings, config.symbols)
    if len(netlist.floating):
        tile, line = netlist.floating[0]
        _fail(f"line {line} of tile {tile} has listeners but no driver")
    if len(np.unique(places)) < len(places):
        _fail("two neurons stand in one place")
    if len(wrong := np.flatnonzero(settings.floors[places // per_tile] != design.floors)):
        _fail(f"{config.symbols.neuron_name(int(places[wrong[0]]))} has the wrong floor")

    # Name every signal by the design's source and time constant. The rest share a spare name.
    stray = design.sources
    source = np.full(netlist.signals, stray)
    source[VREF : netlist.first_neuron] = REFERENCE_SOURCE + np.arange(design.first_neuron)
    source[netlist.first_neuron + places] = design.first_neuron + np.arange(design.neurons)
    source[netlist.first_filter :] = source[netlist.filter_sources]
    tau = np.full(netlist.signals, DIRECT)
    codes = settings.filter_tau if taus is None else taus
    tau[netlist.first_filter :] = codes.ravel()[netlist.filter_sites]

    tile, line, neuron = np.nonzero(settings.weights)
    signal, synapses = netlist.lines[tile, line], design.synapses
    gains = np.append(
        code.decode(settings.weights[tile, line, neuron]), -code.decode(synapses.word)
    )
    rows = np.append(tile * per_tile + neuron, places[synapses.neuron])
    stages = np.append(tau[signal], synapses.tau) - DIRECT
    columns = stages * (stray + 1) + np.append(source[signal], synapses.source)
    shape = (machine.neurons, (len(machine.switch.taus) + 1) * (stray + 1))
    excess = coo_array((gains, (rows, columns)), shape=shape).tocsr().tocoo()
    if len(wrong := np.flatnonzero(np.abs(excess.data) > EXACT)):
        name = config.symbols.neuron_name(int(excess.row[wrong[0]]))
        _fail(f"{name} hears a signal with a gain that is off by {excess.data[wrong[0]]:g}")


def _fail(fault: str) -> NoReturn:
    raise ConfigurationError(
        f"the compiled bits are not the network: {fault}; this is a fault in the compiler, "
        "so please report it, and try another seed meanwhile"
    )
