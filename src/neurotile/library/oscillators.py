"""Threshold-linear networks built from graphs, and oscillators."""

import numpy as np
from numpy.typing import ArrayLike

from neurotile._checks.arrays import real
from neurotile._checks.scalars import finite, positive, whole
from neurotile.errors import ParameterError
from neurotile.network import Macro


def ctln(
    adjacency: ArrayLike,
    *,
    epsilon: float = 0.25,
    delta: float = 0.5,
    theta: float | None = 1.0,
    tau: float = 5e-3,
) -> Macro:
    """The combinatorial threshold-linear network `y` of a directed graph (Morrison, 2024).

    Parameters
    ----------
    adjacency
        A square matrix without a unit: `adjacency[i][j]` is 1 if node `j` points to node `i`, and
        otherwise 0.
    epsilon
        A node inhibits those that it points to with a gain of `1 - epsilon`.
    delta
        It inhibits the others with a gain of `1 + delta`.
    theta
        The bias of every node, in volts. With None, the biases are the input `theta`.
    tau
        Seconds: the time constant of the inhibition.
    """
    edges = real("the adjacency matrix", adjacency).astype(np.float64)
    if edges.ndim != 2 or not edges.size or edges.shape[0] != edges.shape[1]:
        raise ParameterError(f"the adjacency matrix must be square, not of shape {edges.shape}")
    if not np.isin(edges, (0, 1)).all() or edges.diagonal().any():
        raise ParameterError("the adjacency matrix must hold only 0 and 1, with 0 on its diagonal")
    weights = np.where(edges, finite("epsilon", epsilon, 0, 1) - 1, -1 - positive("delta", delta))
    np.fill_diagonal(weights, 0)
    macro = Macro()
    bias = 0.0 if theta is None else positive("theta", theta)
    y = macro.output(macro.population("y", len(edges), threshold=-bias))
    macro.link(y, y, weights, tau=tau)
    if theta is None:
        macro.link(macro.input("theta", len(edges)), y)
    return macro


def ring_oscillator(size: int = 3, *, tau: float = 5e-3) -> Macro:
    """Cells `y` that fire in turn, with an amplitude in proportion to `drive`.

    Parameters
    ----------
    size
        How many cells, from 3 to 63.
    tau
        Seconds: the time constant of the inhibition. The period is about `3.75 * size * tau`.
    """
    size, tau = whole("size", size, 3, 63), positive("tau", tau)
    macro = Macro()
    drive = macro.input("drive", 1)
    cycle = macro.add("cycle", ctln(np.roll(np.eye(size), 1, axis=0), theta=None, tau=tau))
    # A symmetric start would never oscillate, so the drive reaches the first cell first.
    first = np.arange(size) == 0
    macro.link(drive, cycle["theta"], first)
    macro.link(drive, cycle["theta"], ~first, tau=tau)
    macro.output(cycle["y"], "y")
    return macro


def half_centre(
    *,
    inhibition: float = 2.0,
    adaptation: float = 2.5,
    tau: float = 23e-3,
    adaptation_tau: float = 0.2,
) -> Macro:
    """Two cells `y` that inhibit each other and adapt, and so alternate while `drive` is on.

    They oscillate if `1 + tau / adaptation_tau < inhibition < 1 + adaptation`.

    Parameters
    ----------
    inhibition
        The gain with which each cell inhibits the other.
    adaptation
        The gain with which each slowly inhibits itself.
    tau, adaptation_tau
        Seconds: the time constants of those two connections.
    """
    least = 1 + positive("tau", tau) / positive("adaptation_tau", adaptation_tau)
    most = 1 + positive("adaptation", adaptation)
    if not least < finite("inhibition", inhibition) < most:
        raise ParameterError(
            f"an inhibition of {inhibition:g} does not oscillate; it must lie between "
            f"1 + tau / adaptation_tau = {least:g} and 1 + adaptation = {most:g}"
        )
    macro = Macro()
    drive = macro.input("drive", 1)
    y = macro.output(macro.population("y", 2))
    macro.link(drive, y, [1, 0])
    macro.link(drive, y, [0, 1], tau=tau)  # later, to break the symmetry
    macro.link(y, y, [[0, -inhibition], [-inhibition, 0]], tau=tau)
    macro.link(y, y, -adaptation, tau=adaptation_tau)
    return macro
