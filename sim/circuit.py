"""The circuit: the differential equations of a configured machine, with the wires gone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from neurotile._checks.arrays import Floats, Ints, Mask
from neurotile.machine import Machine
from neurotile.machine.transfer import transfer
from neurotile.sim.device.effects import Compression, synapse_input
from neurotile.sim.device.mirrors import bow_of

# A neuron counts as clipped when its sum asks for OVERDRIVE volts more than its ceiling and its
# output is within ARRIVED volts of it. A glitch of microseconds in a sum is no clipping.
OVERDRIVE = 1e-3
ARRIVED = 0.05


class Limits(NamedTuple):
    """For each neuron: the sum past which it counts as clipped, and its output there."""

    sums: Floats
    outputs: Floats


@dataclass(frozen=True, eq=False)
class Circuit:
    """First-order units: `tau dx/dt = target - x`, with sums `s = gains @ signals + offsets`.

    The units are all neurons of the machine, then the filters in use, then any wires that need
    a state of their own. The signals are the host's channels, then the units. A neuron takes
    the signals as `heard` has them, and its target is the `transfer` of its sum. Any other unit's
    target is its sum. Each filter hears exactly one signal, with a gain of 1, and never another
    filter. With `bows`, a neuron's sum also has `bows @ bow_of(heard)`.
    """

    machine: Machine
    channels: int
    gains: csr_array  # [unit, signal]
    bows: csr_array | None  # [neuron, signal], only where there is a gain from a bent signal
    offsets: Floats  # [unit]
    taus: Floats  # [unit]
    floors: Floats  # [neuron]
    ceilings: Floats  # [neuron]
    limits: Limits
    filter_sites: Ints  # where on the machine each filter is
    bent: Mask  # [signal]: which ones synapses distort. Wires that carry the reference never are.
    compression: Compression | None
    slew_rate: float  # V/s, of the neurons

    @property
    def neurons(self) -> int:
        """How many units are neurons."""
        return len(self.floors)

    @property
    def filters(self) -> slice:
        """The units that are filters."""
        return slice(self.neurons, self.neurons + len(self.filter_sites))

    @property
    def units(self) -> int:
        """How many units."""
        return len(self.taus)

    def heard(self, volts: Floats, signals: Ints | slice = slice(None)) -> Floats:
        """What synapses make of the voltages `[signal, ...]` of some signals."""
        if not (bent := self.bent[signals]).any():
            return volts
        distorted = synapse_input(self.machine.synapse, self.compression, volts)
        return np.where(bent, distorted.T, volts.T).T

    def sums(self, signals: Floats) -> Floats:
        """The sum of each unit."""
        sums: Floats = self.gains @ signals
        if (heard := self.heard(signals)) is not signals:
            sums[: self.neurons] = (self.gains @ heard)[: self.neurons]
        if self.bows is not None:
            sums[: self.neurons] += self.bows @ bow_of(heard)
        return sums + self.offsets

    def targets(self, sums: Floats) -> Floats:
        """The voltage that each unit moves towards."""
        neurons = transfer(self.machine.neuron, sums[: self.neurons], self.floors, self.ceilings)
        return np.concatenate([neurons, sums[self.neurons :]])

    def clipping(self, sums: Floats) -> Mask:
        """Which neurons are driven past their limit. Dead ones, whose ceiling is 0, are not."""
        past = sums[: self.neurons] > np.maximum(self.limits.sums + OVERDRIVE, 0)
        return past & (self.ceilings > 0)


def side_by_side(circuits: Sequence[Circuit]) -> Circuit:
    """One circuit of several sets of chips that hear the same channels. Its neurons are theirs."""
    first, channels = circuits[0], circuits[0].channels
    if len(circuits) == 1:
        return first
    edges = [(0, each.neurons, each.filters.stop, each.units) for each in circuits]
    sorts = np.concatenate([np.repeat(range(3), np.diff(each)) for each in edges])
    order = np.argsort(sorts, kind="stable")
    places = np.split(channels + np.argsort(order), np.cumsum([each.units for each in circuits]))

    def joined(part: Callable[[Circuit], Any]) -> Any:
        return np.concatenate([part(each) for each in circuits])

    def matrix(part: Callable[[Circuit], Any]) -> csr_array:
        columns = [
            np.append(np.arange(channels), place)[part(each).indices]
            for each, place in zip(circuits, places, strict=False)
        ]
        starts = np.append(0, np.cumsum(joined(lambda each: np.diff(part(each).indptr))))
        entries = (
            joined(lambda each: part(each).data),
            np.concatenate(columns, dtype=np.int32),
            starts.astype(np.int32),
        )
        return csr_array(entries, shape=(len(starts) - 1, channels + len(order)))

    return replace(
        first,
        gains=matrix(lambda each: each.gains)[order],
        bows=None if first.bows is None else matrix(lambda each: each.bows),
        offsets=joined(lambda each: each.offsets)[order],
        taus=joined(lambda each: each.taus)[order],
        floors=joined(lambda each: each.floors),
        ceilings=joined(lambda each: each.ceilings),
        limits=Limits(*np.hstack([each.limits for each in circuits])),
        filter_sites=joined(lambda each: each.filter_sites),
        bent=np.r_[first.bent[:channels], joined(lambda each: each.bent[channels:])[order]],
    )
