"""The silicon neuron of Patel, Cymbalyuk, Calabrese and DeWeerth (NIPS 1999).

It is a Morris–Lecar oscillator without a leak. All parameters are published. The equation of the
slow variable is rebuilt as a follower-integrator, which gives the published Hopf points.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from neurotile.errors import ParameterError
from neurotile.sim.blocks.block import Block, parameter
from neurotile.sim.blocks.ports import Port, Ports, Values

_CAP = 50.0  # on exponents, which only a solver's trial steps reach


class Constants(NamedTuple):
    """One neuron's parameters, with its mismatch."""

    i_bh: float
    i_bl: float
    i_t: float
    c1: float
    c2: float
    kappa: float
    u_t: float
    v_h: float
    v_l: float
    v_low: float
    v_high: float
    v_dd: float


VARIED = Constants._fields[:5]
"""The parameters that mismatch changes: the bias currents and the capacitors."""


def rates(v: Any, w: Any, i_ext: Any, i_inh: Any, c: Constants) -> tuple[Any, Any]:
    """dV/dt and dW/dt. NumPy runs this as it is; the swimmer has numba compile it."""
    slope = c.kappa / c.u_t
    inward = i_ext + c.i_bh / (1 + np.exp(slope * (c.v_h - v)))
    outward = i_inh + c.i_bl / (1 + np.exp(slope * (c.v_l - w)))
    # A transistor's current fails as its drain nears the rail that it draws from.
    inward = inward * (1 - np.exp(np.minimum((v - c.v_high) / c.u_t, _CAP)))
    outward = outward * (1 - np.exp(np.minimum((c.v_low - v) / c.u_t, _CAP)))
    room = (v > w) * (c.v_dd - w) + (v <= w) * w
    follow = c.i_t * np.tanh(slope * (v - w) / 2) * (1 - np.exp(np.minimum(-room / c.u_t, _CAP)))
    return (inward - outward) / c.c1, follow / c.c2


@dataclass(frozen=True, kw_only=True)
class SiliconNeuron(Block):
    """The current `i_ext` drives a membrane voltage `v` and a slow variable `w`.

    Parameters
    ----------
    mismatch
        The standard deviation of the three currents and the two capacitors, as a share of each.
    seed
        Names one physical chip.
    i_bh, i_bl
        The largest fast inward current, and the largest slow outward one, in amperes.
    i_t
        The largest current into the slow variable, in amperes.
    c1, c2
        The capacitors of the membrane and of the slow variable, in farads.
    kappa
        The transistors' slope factor.
    u_t
        The thermal voltage, in volts.
    v_h, v_l
        Volts at which the inward current and the outward one are half on.
    v_low, v_high
        Volts of the rail that the outward current flows to, and of the one that feeds the inward.
    v_dd
        The supply, in volts.
    """

    i_bh: float = parameter(6.5e-9, "A")
    i_bl: float = parameter(42e-9, "A")
    i_t: float = parameter(2.2e-9, "A")
    c1: float = parameter(28e-12, "F")
    c2: float = parameter(28e-12, "F")
    kappa: float = parameter(0.65, "1", high=1)
    u_t: float = parameter(0.025, "V")
    v_h: float = parameter(2.5, "V")
    v_l: float = parameter(2.5, "V")
    v_low: float = parameter(0.0, "V", low=0)
    v_high: float = parameter(5.0, "V")
    v_dd: float = parameter(5.0, "V")

    vectorised: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        middle = sorted([self.v_h, self.v_l])
        if not self.v_low < middle[0] <= middle[1] < self.v_high <= self.v_dd:
            raise ParameterError(
                f"SiliconNeuron has v_low={self.v_low:g}, v_h={self.v_h:g}, v_l={self.v_l:g}, "
                f"v_high={self.v_high:g} and v_dd={self.v_dd:g} V; put v_h and v_l between v_low "
                "and v_high, and v_high at or below v_dd"
            )

    def ports(self) -> Ports:
        span = self.v_high - self.v_low
        return Ports(
            # The chip works below threshold: a microampere is surely a wrong unit.
            inputs={"i_ext": Port("A", low=0, high=1e-6)},
            states={
                "v": Port("V", default=self.v_low + 0.1 * span, low=0, high=self.v_dd),
                "w": Port("V", default=self.v_low + 0.4 * span, low=0, high=self.v_dd),
            },
        )

    def derivative(self, t: float, x: Values, u: Values) -> Values:
        v, w = rates(x["v"], x["w"], u["i_ext"], 0.0, self._constants)
        return {"v": v, "w": w}

    @cached_property
    def _constants(self) -> Constants:
        return Constants(
            *(self.actual(k) if k in VARIED else getattr(self, k) for k in Constants._fields)
        )
