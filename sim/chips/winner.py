"""Liu's winner-take-all with an adjustable soft-max (NIPS 1999).

Rectifying cells share one inhibitory current. The equations are re-derived from the paper's
relations between currents; `tau` and `i_b` are assumed.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from neurotile._checks.arrays import Floats
from neurotile._checks.fields import integer
from neurotile.sim.blocks.block import Block, parameter
from neurotile.sim.blocks.ports import Port, Ports, Values, checked


@dataclass(frozen=True, kw_only=True)
class WinnerTakeAll(Block):
    """Input currents `i` compete. It gives `i_out`, the inhibition `i_t`, and who is `active`.

    Parameters
    ----------
    mismatch
        The standard deviation of the gain of each input, as a share of it.
    seed
        Names one physical chip.
    size
        How many cells.
    variant
        1 has a fixed bias, so its outputs total `i_b`. 2 has a diode, so they total `i_t`.
    i_a
        Amperes: `I0 exp(κ Va / UT)` for the chip's bias voltage `Va`. More makes a harder maximum.
    i_b
        The fixed bias of variant 1, in amperes.
    tau
        The time constant of each cell, in seconds.
    """

    size: int = integer(20, low=1, high=4096)
    variant: int = integer(1, low=1, high=2)
    i_a: float = parameter(10e-9, "A")
    i_b: float = parameter(10e-9, "A")
    tau: float = parameter(10e-3, "s")

    def ports(self) -> Ports:
        size = self.size
        return Ports(
            inputs={"i": Port("A", size, low=0, high=1e-3)},
            states={"y": Port("A", size, scale=self.i_b)},
            outputs={"i_out": Port("A", size), "i_t": Port("A"), "active": Port("1", size)},
        )

    def derivative(self, t: float, x: Values, u: Values) -> Values:
        inhibition = self._inhibition(np.maximum(x["y"], 0).sum())
        return {"y": (self._gains * u["i"] - inhibition - x["y"]) / self.tau}

    def observe(self, t: float, x: Values, u: Values) -> Values:
        cells = np.maximum(x["y"], 0)
        inhibition = self._inhibition(cells.sum())
        shares = cells * self.i_a / inhibition if inhibition else cells
        return {"i_out": shares, "i_t": inhibition, "active": cells > 0}

    def rest(self, i: ArrayLike) -> dict[str, Any]:
        """The steady state and outputs, by name, in closed form.

        Parameters
        ----------
        i
            The input of each cell, in amperes.
        """
        currents = self._gains * checked(self.ports().inputs["i"], "input 'i' of WinnerTakeAll", i)
        sums, loads = np.cumsum(np.sort(currents)[::-1]), self.i_a * np.arange(1, self.size + 1)
        if self.variant == 1:
            candidates = self.i_a * sums / (self.i_b + loads)
        else:
            candidates = 2 * self.i_a * sums / (np.sqrt(loads**2 + 4 * self.i_a * sums) + loads)
        # Counting a silent cell as active, or the reverse, can only lower the inhibition.
        state = {"y": currents - candidates.max()}
        return {**state, **self.observe(0.0, state, {})}

    def _inhibition(self, total: float) -> float:
        return float(
            self.i_a * total / self.i_b if self.variant == 1 else np.sqrt(self.i_a * total)
        )

    @cached_property
    def _gains(self) -> Floats:
        return self.variation("input gain", self.size)
