"""The slopes of a circuit's equations at one point."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, diags_array
from scipy.sparse.csgraph import dijkstra

from neurotile._checks.arrays import Array, Floats, Ints, Mask
from neurotile.sim.circuit import Circuit
from neurotile.sim.device.mirrors import bow_of
from neurotile.sim.structure import find_loops, owners

LEAK = 1e-10
"""Given to every unit, so that a perfect integrator has a Newton step too."""
_NUDGE = 1e-8  # volts, over which slopes are taken
_SHARP = 0.1  # the change of a slope, as a part of it, that makes a corner
_STILL = 1e-6  # of the slowest unit's rate: a mode that grows more slowly counts as still


class Slopes(NamedTuple):
    """Small changes obey `sums = hears @ signals` and `targets = gains * sums`.

    On a corner of a curve, the slope is the mean of the two sides.
    """

    hears: csr_array  # [unit, signal]
    gains: Floats  # [unit]
    sharp_signals: Mask  # those on a corner of the synapses' curve
    sharp_units: Mask  # those on a corner of their own

    @property
    def targets(self) -> csr_array:
        """`[unit, signal]`, with no stored zeros."""
        product = csr_array(diags_array(self.gains) @ self.hears)
        product.eliminate_zeros()
        return product


def slopes_at(circuit: Circuit, signals: Floats, sums: Floats | None = None) -> Slopes:
    """Those at some signals, and at the sums that they make unless others are given."""
    bends, sharp_signals = _slope(circuit.heard, signals)
    gains, sharp_units = _slope(circuit.targets, circuit.sums(signals) if sums is None else sums)
    hears = circuit.gains.copy()
    if circuit.bows is not None:
        bowed = circuit.bows @ diags_array(_slope(bow_of, circuit.heard(signals))[0])
        bowed.resize(hears.shape)
        hears = csr_array(hears + bowed)
    hears.data *= np.where(owners(hears) < circuit.neurons, bends[hears.indices], 1)
    return Slopes(hears, gains, sharp_signals, sharp_units)


def _slope(curve: Callable[[Floats], Floats], x: Floats) -> tuple[Floats, Mask]:
    """Each side is taken a little way off, to miss a jump, and rounded, to make lines exact."""
    below, above = (
        ((curve(x + 2 * side) - curve(x + side)) / side).round(6) for side in (-_NUDGE, _NUDGE)
    )
    return (below + above) / 2, np.abs(above - below) > _SHARP * np.abs([below, above]).max(axis=0)


def on_corners(circuit: Circuit, slopes: Slopes) -> Ints:
    """The neurons whose slope is in doubt, and which an input or a loop can move."""
    links, channels = abs(slopes.targets), circuit.channels
    _, looped = find_loops(links[:, channels:])
    first = np.flatnonzero(looped | (links[:, :channels].sum(axis=1) > 0))
    moves = np.isfinite(dijkstra(links[:, channels:].T, indices=first, min_only=True))
    bent = links @ (slopes.sharp_signals & np.r_[np.ones(channels, bool), moves]) > 0
    return np.flatnonzero((moves & slopes.sharp_units | bent)[: circuit.neurons])


def eigenvalues_of(rates: csr_array) -> Array:
    """Those of a Jacobian, from the least damped. Outside loops they are exact."""
    component, looped = find_loops(csr_array(rates - diags_array(rates.diagonal())))
    values = rates.diagonal().astype(complex)
    for loop in np.unique(component[looped]):
        units = np.flatnonzero(component == loop)
        values[units] = np.linalg.eigvals(rates[units][:, units].toarray())
    return np.asarray(np.sort_complex(values)[::-1])


def is_stable(eigenvalues: Array, taus: Floats) -> bool:
    """Whether no mode grows, among units with these time constants."""
    return bool(np.all(eigenvalues.real * taus.max(initial=0) <= _STILL))
