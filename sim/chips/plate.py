"""Harris's thin-plate interpolator (NIPS 1988): a line of depth nodes and slope nodes.

The network descends the power in three kinds of conductance, which tie each depth to its datum,
each slope to the rise between two depths, and each slope to its neighbours. That energy is
rebuilt from the paper's circuit. The elements are linear, and their values are assumed.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.linalg import spsolve

from neurotile._checks.arrays import Floats
from neurotile._checks.fields import integer
from neurotile._checks.scalars import finite, whole
from neurotile._display.words import count
from neurotile.errors import ParameterError
from neurotile.sim.blocks.block import Block, parameter
from neurotile.sim.blocks.ports import Port, Ports, Values, checked


@dataclass(frozen=True, kw_only=True)
class ThinPlate(Block):
    """Fits depths `z` and slopes `p` to the data `d`, held with confidences `g` (0 where missing).

    Parameters
    ----------
    mismatch
        The standard deviation of every conductance and capacitor, as a share of each.
    seed
        Names one physical chip.
    size
        How many depths.
    k
        Siemens that tie a slope to the rise between its two depths.
    stiffness
        Siemens that tie neighbouring slopes, or in a membrane neighbouring depths: the paper's λ.
    c
        Farads of each node.
    membrane
        Whether to build the first-order network instead, which has no slopes.
    clamp_z, clamp_p
        The volts at which some depths, and some slopes, are held, by the index of the node.
    """

    size: int = integer(8, low=3, high=100_000)
    k: float = parameter(1e-9, "S")
    stiffness: float = parameter(0.1e-9, "S")
    c: float = parameter(1e-12, "F")
    membrane: bool = False
    clamp_z: Mapping[int, float] = field(default_factory=dict)
    clamp_p: Mapping[int, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.membrane and self.clamp_p:
            raise ParameterError("a membrane has no slopes to clamp; leave out clamp_p")
        for name, last in (("clamp_z", self.size - 1), ("clamp_p", self.size - 2)):
            what, given = f"ThinPlate.{name}", getattr(self, name)
            if not isinstance(given, Mapping):
                raise ParameterError(f"{what} must map nodes to volts, not be {given!r:.60}")
            held = {
                whole(f"each node of {what}", k, 0, last): finite(what, v) for k, v in given.items()
            }
            object.__setattr__(self, name, held)

    def ports(self) -> Ports:
        starts = self._split(np.nan_to_num(self._clamps))
        return Ports(
            inputs={"d": Port("V", self.size), "g": Port("S", self.size, low=0)},
            states={name: Port("V", len(volts), default=volts) for name, volts in starts.items()},
        )

    def derivative(self, t: float, x: Values, u: Values) -> Values:
        nodes, free = np.concatenate(list(x.values())), np.isnan(self._clamps)
        currents = -(self._conductances @ np.where(free, nodes, self._clamps))
        currents[: self.size] += self._trust * u["g"] * (u["d"] - x["z"])
        currents = np.where(free, currents, self.k * (self._clamps - nodes))
        return self._split(currents / self.actual("c", len(nodes)))

    def rest(self, d: ArrayLike, g: ArrayLike) -> dict[str, Floats]:
        """The steady volts of the depths `z` and the slopes `p`, without a simulation.

        Parameters
        ----------
        d
            The measured depth at each node, in volts.
        g
            The confidence in each, in siemens.
        """
        inputs = self.ports().inputs
        data = checked(inputs["d"], "input 'd' of ThinPlate", d)
        trust = self._trust * checked(inputs["g"], "input 'g' of ThinPlate", g)
        depths = len({*np.flatnonzero(trust), *self.clamp_z})
        if depths < (1 if self.membrane or self.clamp_p else 2):
            need = "a depth" if self.membrane else "two depths, or a depth and a slope"
            raise ParameterError(
                f"ThinPlate knows {count(depths, 'depth')}, so many curves fit; give it {need}"
            )
        nodes, free = np.nan_to_num(self._clamps), np.flatnonzero(np.isnan(self._clamps))
        spare = 0, len(nodes) - self.size
        matrix = (self._conductances + sparse.diags_array(np.pad(trust, spare))).tocsr()
        currents = np.pad(trust * data, spare) - matrix @ nodes
        if len(free):
            nodes[free] = spsolve(matrix[free][:, free], currents[free])
        return self._split(nodes)

    def _split(self, nodes: Floats) -> dict[str, Floats]:
        return {"z": nodes} if self.membrane else {"z": nodes[: self.size], "p": nodes[self.size :]}

    @cached_property
    def _trust(self) -> Floats:
        return self.variation("g", self.size)

    @cached_property
    def _clamps(self) -> Floats:
        """The voltage of each depth and then each slope, or NaN where it is free."""
        volts = np.full(self.size if self.membrane else 2 * self.size - 1, np.nan)
        for first, held in ((0, self.clamp_z), (self.size, self.clamp_p)):
            for node, value in held.items():
                volts[first + node] = value
        return volts

    @cached_property
    def _conductances(self) -> sparse.csr_array:
        """The current that leaves each node, per volt on each node, without the data."""
        size = self.size
        if self.membrane:
            drops, values = _differences(size), self.actual("stiffness", size - 1)
        else:
            drops = sparse.block_array(
                [[_differences(size), -sparse.eye_array(size - 1)], [None, _differences(size - 1)]]
            )
            values = np.append(self.actual("k", size - 1), self.actual("stiffness", size - 2))
        return sparse.csr_array(drops.T @ sparse.diags_array(values) @ drops)


def _differences(size: int) -> sparse.sparray:
    return sparse.eye_array(size - 1, size, k=1) - sparse.eye_array(size - 1, size)
