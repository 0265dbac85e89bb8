"""The real parts that a configuration uses on one set of chips.

This is the only step from a device and a seed to figures. Extraction, the SPICE netlist and the
emulator's image all read its result.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.sparse import csr_array

from neurotile._checks.arrays import Floats
from neurotile._checks.scalars import whole
from neurotile.machine import Configuration, Machine, Settings
from neurotile.machine.netlist import VREF, Netlist, trace_nets
from neurotile.sim.device import Compression, Device, Wiring
from neurotile.sim.device.device import as_device
from neurotile.sim.device.mirrors import bow_of
from neurotile.sim.device.silicon import Silicon
from neurotile.sim.structure import owners

_silicon = lru_cache(maxsize=2)(Silicon)  # a host writes many configurations to the same chips


@dataclass(frozen=True, eq=False, kw_only=True)
class Parts:
    """The true figures of configured chips. A neuron's slope is in its gains and its offset."""

    config: Configuration
    device: Device
    machine: Machine  # with the curves that the device gives it
    settings: Settings  # as the chips obey them
    netlist: Netlist  # of those settings
    gains: csr_array  # [neuron, line of its tile]
    bows: Floats | None  # for each stored gain, as `device.mirrors` explains
    offsets: Floats  # [neuron], V
    floors: Floats  # [neuron], V
    ceilings: Floats  # [neuron], V
    neuron_tau: float  # s
    slew_rate: float  # V/s
    filter_taus: Floats  # s, in the order of `netlist.filter_sites`
    compression: Compression | None
    wiring: Wiring | None


def realise(
    config: Configuration, device: Device | None = None, seed: int = 0, like: Parts | None = None
) -> Parts:
    """The parts of `config` on the chips that `device` and `seed` name.

    The parts `like` them, of another seed, lend their netlist unless a fault could change it.
    """
    device, chip = as_device(device), config.machine.neuron
    silicon = _silicon(device, config.machine, whole("seed", seed))
    if like and silicon.with_faults(like.settings) is like.settings:
        settings, netlist = like.settings, like.netlist
    else:
        settings = silicon.with_faults(config.settings())
        netlist = trace_nets(settings, config.symbols)
    (gains, bows), offsets = _gains(settings, silicon), silicon.offsets * silicon.slopes
    if bows is not None:
        machine, neurons = config.machine, owners(gains)
        lines = neurons // chip.neurons * machine.lines + gains.indices
        steady = netlist.lines.flat[lines] == VREF  # there, a bow is only another gain
        gains.data[steady] += bows[steady] * bow_of(machine.reference) / machine.reference
        bows[steady] = 0
        offsets += np.bincount(neurons, gains.data * silicon.line_offsets(lines), machine.neurons)
    return Parts(
        config=config,
        device=device,
        machine=silicon.machine,
        settings=settings,
        netlist=netlist,
        gains=gains,
        bows=bows,
        offsets=offsets,
        floors=silicon.floors(np.repeat(chip.floors[settings.floors], chip.neurons)),
        ceilings=silicon.ceilings,
        neuron_tau=silicon.neuron_tau.item(),
        slew_rate=silicon.slew_rate,
        filter_taus=netlist.filter_taus * silicon.filter_factors(netlist.filter_sites),
        compression=device.get(Compression),
        wiring=device.get(Wiring),
    )


def _gains(settings: Settings, silicon: Silicon) -> tuple[csr_array, Floats | None]:
    machine, per_tile = settings.machine, settings.machine.neuron.neurons
    gains, bows, lines = [], [], []
    for first in range(0, machine.tiles, 256):  # in pieces, to bound the memory
        words = settings.weights[first : first + 256].transpose(0, 2, 1).ravel()
        used = np.flatnonzero(words != 0).astype(np.int32)
        row = used // machine.lines
        line, tile = used - row * machine.lines, row // per_tile
        synapses = ((first + tile) * machine.lines + line) * per_tile + row - tile * per_tile
        gain, bow = silicon.synapses(synapses, words[used])
        slopes = silicon.slopes[first * per_tile :][row]
        gains.append(gain * slopes)
        if bow is not None:
            bows.append(bow * slopes)
        lines.append(line)
    starts = np.append(0, np.cumsum((settings.weights != 0).sum(axis=1, dtype=np.int32)))
    entries = np.concatenate(gains), np.concatenate(lines), starts.astype(np.int32)
    matrix = csr_array(entries, shape=(machine.neurons, machine.lines))
    return matrix, np.concatenate(bows) if bows else None
