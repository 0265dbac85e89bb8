"""Curves through sparse data (Harris, 1988), found by descending a quadratic energy."""

from collections.abc import Sequence

import numpy as np

from neurotile._checks.arrays import Floats
from neurotile._checks.scalars import whole
from neurotile.errors import ParameterError
from neurotile.network import Macro
from neurotile.network.records import Approximate

_TAU = Approximate(5e-3)
_LEVEL = 2.0  # V: a slope of zero, since outputs cannot be negative
_CONFIDENCE = 2.0  # in a datum. With the rates below, every gain is an exact code


def thin_plate(size: int = 8, known: Sequence[int] = (1, 4, 7), *, tau: float = _TAU) -> Macro:
    """A smooth curve `z` near the depths `data`, which are given at the nodes `known`.

    `slope` is 2 V plus the rise from each node to the next. The curve extrapolates, so scale the
    data to keep it within the neurons' range.

    Parameters
    ----------
    size
        How many nodes the curve has.
    known
        The index of each node that has a value in `data`, in the same order: at least two.
    tau
        Seconds: the time constant of the connections between nodes.
    """
    select = _select(size, known, least=2)
    rise, bend = np.diff(np.eye(size), axis=0), np.diff(np.eye(size - 1), axis=0)
    macro = _fitting(select, rise, tau, threshold=_LEVEL / 4 * rise.sum(axis=0))
    slope = macro.output(macro.population("slope", size - 1, threshold=-_LEVEL / 2))
    macro.link(slope, "z", rise.T / 4, tau=tau)
    macro.link("z", slope, rise / 2, tau=tau)
    macro.link(slope, slope, np.eye(size - 1) / 2 - bend.T @ bend / 4, tau=tau)
    return macro


def membrane(size: int = 8, known: Sequence[int] = (1, 4, 7), *, tau: float = _TAU) -> Macro:
    """As `thin_plate`, but of first order: `z` has kinks at the data, and is flat beyond them.

    Parameters
    ----------
    size
        How many nodes the curve has.
    known
        The index of each node that has a value in `data`, in the same order: at least one.
    tau
        Seconds: the time constant of the connections between nodes.
    """
    select = _select(size, known, least=1)
    return _fitting(select, np.diff(np.eye(size), axis=0), tau, threshold=np.zeros(size))


def _fitting(select: Floats, rise: Floats, tau: float, threshold: Floats) -> Macro:
    """Depths `z` that are drawn to their data and to their neighbours."""
    macro = Macro()
    data = macro.input("data", select.shape[1])
    z = macro.output(macro.population("z", len(select), threshold=threshold))
    macro.link(data, z, _CONFIDENCE / 4 * select)
    stiffness = _CONFIDENCE * select @ select.T + rise.T @ rise
    macro.link(z, z, np.eye(len(select)) - stiffness / 4, tau=tau)
    return macro


def _select(size: int, known: Sequence[int], least: int) -> Floats:
    """The matrix that puts each datum at its node."""
    size = whole("size", size, 2, 4096)
    given = known if np.iterable(known) else [known]
    nodes = [whole("each known node", node, 0, size - 1) for node in given]
    if len(set(nodes)) != len(nodes) or len(nodes) < least:
        raise ParameterError(
            f"known must list at least {least} different nodes to fix the curve, not {nodes}"
        )
    return np.eye(size)[:, nodes]
