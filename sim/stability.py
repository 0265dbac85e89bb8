"""Proofs that a circuit's loops forget, whichever of its neurons are active."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from neurotile._checks.arrays import Floats, Ints
from neurotile.machine.curve import slopes_of, steepest
from neurotile.sim.circuit import Circuit
from neurotile.sim.device.mirrors import STEEPEST_BOW
from neurotile.sim.structure import Structure, find_loops, masked, owners

_DENSE = 256  # units in a loop whose eigenvalues are all found
_BALANCINGS = 12


def at_steepest(circuit: Circuit) -> Circuit:
    """The circuit with the greatest slopes of its curves in its neurons' gains."""
    slope = steepest(circuit.machine.neuron.curve) * steepest(circuit.machine.synapse.curve)
    if slope == 1 and circuit.bows is None:
        return circuit
    gains = circuit.gains.copy()
    if circuit.bows is not None:  # a bow is steepest at 0 V, and falls far more gently
        bows = circuit.bows.copy()
        bows.resize(gains.shape)
        gains += STEEPEST_BOW * abs(bows).multiply(gains.sign())
    gains.data[: gains.indptr[circuit.neurons]] *= slope
    return replace(circuit, gains=gains)


def loop_gain(circuit: Circuit) -> float:
    """A bound on the gain around the circuit's loops, whichever neurons are active.

    Below 1, every error dies away (the small-gain theorem).
    """
    hears = circuit.gains[:, circuit.channels :]
    component, _ = find_loops(hears)
    listener = owners(hears)
    is_filter = np.zeros(circuit.units, dtype=bool)
    is_filter[circuit.filters] = True
    inner = (component[listener] == component[hears.indices]) & ~is_filter[listener]
    filtered = masked(hears, inner & is_filter[hears.indices])
    # Several filters on one signal carry its error several times over.
    sources = circuit.gains.indices[circuit.gains.indptr[circuit.filters]]
    filtered.data *= np.sqrt(np.bincount(sources)[sources])[filtered.indices - circuit.neurons]
    return _norm(filtered) + _norm(masked(hears, inner & ~is_filter[hears.indices]))


def _norm(matrix: csr_array) -> float:
    """The largest singular value, by power iteration, with a margin for its slow approach."""
    if not matrix.nnz:
        return 0.0
    vector: Floats = np.random.default_rng(0).standard_normal(matrix.shape[1])
    for _ in range(16):
        vector = matrix.T @ (matrix @ (vector / np.sqrt(np.sum(vector**2))))
    return 1.1 * float(np.sum(vector**2) ** 0.25)


def margins(circuit: Circuit, direct: Structure) -> Floats:
    """For each unit of a direct loop, by how much the loop is diagonally stable, or else 0.

    That is 1 less the largest eigenvalue of the symmetric part of its gains. Such a loop has one
    rest for any constant input, and always reaches it (Forti and Tesi, 1995). Its curves must
    never fall or jump.
    """
    found, machine = np.zeros(circuit.units), circuit.machine
    curves = machine.neuron.curve, machine.synapse.curve
    if not direct.looped.any() or any(curve and slopes_of(curve).min() < 0 for curve in curves):
        return found
    units = np.flatnonzero(direct.looped)
    _, loop, sizes = np.unique(direct.component[units], return_inverse=True, return_counts=True)
    gains = at_steepest(circuit).gains[units][:, circuit.channels + units]
    gains = masked(gains, loop[owners(gains)] == loop[gains.indices])
    largest = np.minimum(*(_largest(each, loop, sizes) for each in (gains, _balanced(gains))))
    neurons = units < circuit.neurons
    largest[loop[neurons][circuit.floors[units[neurons]] > 0]] = 1
    found[units] = np.clip(1 - largest[loop], 0, 1)
    return found


def _balanced(gains: csr_array) -> csr_array:
    """The same loops in other units, in which each unit gives about as much as it takes."""
    listener, source, data = owners(gains), gains.indices, gains.data
    for _ in range(_BALANCINGS):
        scale = (np.bincount(source, data**2) / np.bincount(listener, data**2)) ** (1 / 8)
        data = data * scale[listener] / scale[source]
    return csr_array((data, source, gains.indptr), shape=gains.shape)


def _largest(gains: csr_array, loop: Ints, sizes: Ints) -> Floats:
    """The largest eigenvalue of the symmetric part of each loop."""
    from scipy.sparse.linalg import eigsh

    order = np.argsort(loop, kind="stable")
    place = np.empty_like(order)
    place[order] = np.arange(len(loop)) - np.searchsorted(loop[order], loop[order])
    listener, largest = owners(gains), np.empty(len(sizes))
    for size in np.unique(sizes[sizes <= _DENSE]):
        alike, own = np.flatnonzero(sizes == size), sizes[loop[listener]] == size
        rows, stack = listener[own], np.zeros((len(alike), size, size))
        stack[alike.searchsorted(loop[rows]), place[rows], place[gains.indices[own]]] = gains.data[
            own
        ]
        largest[alike] = np.linalg.eigvalsh(stack + stack.transpose(0, 2, 1))[:, -1] / 2
    for large in np.flatnonzero(sizes > _DENSE):
        one = gains[loop == large][:, loop == large]
        start = np.random.default_rng(0).standard_normal(sizes[large])
        (value,) = eigsh(one + one.T, 1, which="LA", v0=start, tol=1e-2, return_eigenvectors=False)
        largest[large] = value / 2 + 1e-2 * abs(value)
    return largest
