"""The impulse neuron of Meador and Cole (NIPS 1988).

Synapse transistors charge a capacitor until a Schmitt trigger fires. The axon's pulse first pulls
the capacitor up, and after a delay discharges it. The paper gives no component values, so all are
assumed. The equation is integrated from one event to the next: a threshold, or a delayed edge.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.integrate import solve_ivp

from neurotile._checks.arrays import Floats, floats
from neurotile.errors import ParameterError, SimulationError
from neurotile.sim.blocks.block import Block, Run, parameter
from neurotile.sim.blocks.measures import rises
from neurotile.sim.blocks.ports import Packing, Port, Ports
from neurotile.sim.chips.impulse_rates import RateModel
from neurotile.sim.stimulus import Signal, Waveform

_MOST_PULSES = 100  # between two samples


@dataclass(frozen=True, kw_only=True)
class ImpulseNeuron(Block):
    """Pulses on the `gates` charge `v`, and the axon `q` fires. Both swing from 0 to `v_dd`.

    Scaling `c` and `delay` together scales time.

    Parameters
    ----------
    mismatch
        The standard deviation of `c`, `delay` and every transconductance, as a share of each.
    seed
        Names one physical chip.
    weights
        Each synapse's transconductance, in units of `beta_ref`. A negative one inhibits.
    beta_ref
        The transconductance of a weight of 1, in amperes per volt squared.
    beta_23
        That of the pull-up which makes the spike, in the same unit. The paper's compact variant has
        none.
    beta_4
        That of the refractory discharge, in the same unit.
    c
        Farads of the capacitor that the synapses charge.
    delay
        Seconds from an edge of the axon's pulse until the discharge turns on or off.
    v_dd
        The supply, in volts.
    v_tn, v_tp
        The magnitudes of the n-channel and p-channel thresholds, in volts.
    v_tl, v_th
        Volts at which the Schmitt trigger turns off, and at which it fires.
    """

    weights: Sequence[float] = (1.0,)
    beta_ref: float = parameter(1e-6, "A/V²")
    beta_23: float = parameter(100e-6, "A/V²", low=0)
    beta_4: float = parameter(50e-6, "A/V²")
    c: float = parameter(1e-12, "F")
    delay: float = parameter(5e-9, "s")
    v_dd: float = parameter(5.0, "V")
    v_tn: float = parameter(0.8, "V")
    v_tp: float = parameter(0.8, "V")
    v_tl: float = parameter(1.0, "V")
    v_th: float = parameter(2.0, "V")

    def __post_init__(self) -> None:
        super().__post_init__()
        weights = np.atleast_1d(floats("ImpulseNeuron.weights", self.weights))
        if weights.ndim != 1 or not weights.size:
            raise ParameterError("ImpulseNeuron.weights must list one number for each synapse")
        object.__setattr__(self, "weights", tuple(weights.tolist()))
        top = self.v_dd - 2 * max(self.v_tn, self.v_tp)
        if not self.v_tl < self.v_th < top:
            raise ParameterError(
                f"ImpulseNeuron.v_th is {self.v_th:g} V, so it cannot fire and recover; put it "
                f"above v_tl ({self.v_tl:g} V), and below v_dd less two thresholds ({top:g} V)"
            )

    def ports(self) -> Ports:
        return Ports(
            inputs={"gates": Port("V", len(self.weights), low=0, high=self.v_dd)},
            states={"v": Port("V", default=self.v_tl, low=0, high=self.v_dd)},
            outputs={"q": Port("V")},
        )

    def start(self, initial: Mapping[str, ArrayLike] | None = None) -> Run:
        return _Firing(self, float(Packing("ImpulseNeuron", self.ports().states).first(initial)[0]))

    def rate_model(self) -> RateModel:
        """The paper's rate model, with the width of a simulated pulse.

        Its count of pulses treats a synapse as a resistor, which is crude: see `RateModel.fit`.
        """
        span = 2 * self.delay + 10 * self.c / (self.beta_4 * self.v_tn)
        trace = self.simulate(gates=0, duration=span, sample=span / 1e5, initial={"v": self.v_th})
        width = float(rises(trace.t, -trace["q"])[0])
        charging = math.log((self.v_dd - self.v_tl) / (self.v_dd - self.v_th))
        seconds = self.c * charging / (self.beta_ref * (self.v_dd - self.v_tn))
        return RateModel(width=width, pulses=seconds / width)


class _Firing:
    def __init__(self, chip: ImpulseNeuron, v: float) -> None:
        self._chip, self._v = chip, v
        betas = np.array(chip.weights) * chip.actual("beta_ref", len(chip.weights))
        self._exciting, self._inhibiting = np.maximum(betas, 0), np.maximum(-betas, 0)
        self._q, self._delayed = v >= chip.v_th, False
        self._edges = [chip.actual("delay")] if self._q else []  # when `_delayed` will flip

    def advance(self, times: Floats, inputs: Mapping[str, Signal]) -> dict[str, Floats]:
        chip, gates, now, end = self._chip, inputs["gates"], float(times[0]), float(times[-1])
        v, q = np.full(len(times), self._v), np.full(len(times), self._q * chip.v_dd)
        corners = gates.times if isinstance(gates, Waveform) else times
        done, unsampled = 1, 0

        def threshold(t: float, y: Floats) -> float:
            return float(chip.v_tl - y[0] if self._q else y[0] - chip.v_th)

        threshold.terminal, threshold.direction = True, 1  # type: ignore[attr-defined]
        while now < end:
            corner = corners[corners.searchsorted(now, "right") :][:1]
            stop, begun = min(end, *corner, *self._edges, math.inf), np.nextafter(now, math.inf)
            piece = solve_ivp(
                lambda t, y, begun=begun: [self._rate(y[0], gates(max(t, begun)))],
                (now, stop),
                [self._v],
                events=threshold,
                dense_output=True,
                rtol=1e-8,
                atol=1e-9,
            )
            now, self._v = float(piece.t[-1]), float(piece.y[0, -1])
            due = slice(done, done := int(times.searchsorted(now, "right")))
            unsampled = 0 if due.stop > due.start else unsampled + piece.status
            if piece.status < 0 or unsampled > 2 * _MOST_PULSES:
                raise SimulationError(
                    f"ImpulseNeuron: it gave up at {now:g} s, many pulses from the next sample; "
                    f"this neuron's pulses last a few times {chip.delay:g} s, so shorten sample "
                    "and duration, or scale c and delay up"
                )
            if due.stop > due.start:
                v[due], q[due] = piece.sol(times[due])[0], self._q * chip.v_dd
            if piece.status:
                self._q = not self._q
                self._edges.append(now + chip.actual("delay"))
            while self._edges and self._edges[0] <= now:
                self._edges.pop(0)
                self._delayed = not self._delayed
        return {"v": v, "q": q}

    def _rate(self, v: float, gates: Any) -> float:
        chip = self._chip
        up, down = chip.v_dd - v, (chip.v_dd - chip.v_tn) * v - v * v / 2
        current = self._exciting @ np.maximum((gates - v - chip.v_tn) * up - up * up / 2, 0)
        current -= self._inhibiting @ (gates > chip.v_dd / 2) * down
        if self._delayed:
            current -= chip.actual("beta_4") * down
        elif self._q:
            current += chip.actual("beta_23") * ((chip.v_dd - chip.v_tp) * up - up * up / 2)
        return float(current / chip.actual("c"))
