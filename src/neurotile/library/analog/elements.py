"""The computing elements. Each works out its words from what `Codes` knows of the chips."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from neurotile._checks.arrays import Floats
from neurotile.library.analog.codes import Codes, Neuron

_REACH = 0.45  # of the volts: how far a signal may stray from the middle
_TRIM_LINK = 1 / 16
_RIDGE = 2e-5  # volts of error that are worth a unit less of weight on a rectifier


class Element(Protocol):
    """Some neurons with one job."""

    def program(self, codes: Codes) -> None:
        """Choose the words of its synapses."""


@dataclass(frozen=True, eq=False)
class Constant:
    """A neuron that stays near `volts`."""

    neuron: Neuron
    volts: float

    def program(self, codes: Codes) -> None:
        codes.bias(self.neuron, self.volts)


@dataclass(frozen=True, eq=False)
class Sum:
    """`weights @ lines + bias`."""

    chain: list[Neuron]
    weights: Floats
    bias: float

    def program(self, codes: Codes) -> None:
        centres = np.full(len(self.weights), codes.top / 2)
        codes.chain(self.chain, self.weights, self.bias, centres, _anywhere(codes))


@dataclass(frozen=True, eq=False)
class Function:
    """A chain that hears a signal and some rectifiers of it, fitted to `values` at `points`."""

    chain: list[Neuron]
    rectifiers: list[Neuron]
    slopes: Floats  # of the rectifiers, with their signs
    knots: Floats
    points: Floats
    values: Floats
    shares: Floats  # of each point in the squared error

    def program(self, codes: Codes) -> None:
        lines = [self.points]
        for neuron, slope, knot in zip(self.rectifiers, self.slopes, self.knots, strict=True):
            (gain,) = codes.choose(neuron.lines, slope)
            lines.append((gain * self.points + codes.bias(neuron, -gain * knot)).clip(0, codes.top))
        heard = np.column_stack(lines)
        centres, mean = self.shares @ heard, self.shares @ self.values
        heard -= centres
        normal = (heard.T * self.shares) @ heard + _RIDGE**2 * np.eye(len(lines))
        weights: Floats = np.linalg.solve(
            normal, (self.shares * (self.values - mean)) @ heard
        ).astype(np.float64)
        bias = float(mean - weights @ centres)
        codes.chain(self.chain, weights, bias, centres, lambda w: np.abs(heard @ w).max())


@dataclass(frozen=True, eq=False)
class Ramp:
    """A neuron that hears a constant through a filter, and so rises after every discharge."""

    neuron: Neuron
    start: float  # volts

    def program(self, codes: Codes) -> None:
        codes.choose(self.neuron.lines, 1.0)
        codes.bias(self.neuron, self.start)

    def course(self, codes: Codes) -> tuple[float, float, float]:
        """Its true first voltage, its rise, and its time constant."""
        (line,) = self.neuron.lines
        rise = codes.gains(line) * codes.biases[codes.sources[line]]
        return codes.biases[self.neuron.signal], float(rise), float(codes.taus[line])


@dataclass(frozen=True, eq=False)
class Integrator:
    """A state that starts at `initial` volts, and moves at `weights @ lines + bias` V/s.

    The state's neuron gives `gain * filtered(drive) + cancel * ramp + constant`. Filters start
    empty, so the constant sets the initial value. The ramp rises as fast as the filter fills, and
    takes away the offset on which the drive rides. The drive undoes the filter's leak: it is the
    state plus `tau` times its rate, over the gain.
    """

    state: Neuron  # hears the drive, then the ramp
    trim: Neuron  # the fine part of the state's constant
    drive: list[Neuron]  # hears the state, then the ramp, then the other lines
    ramp: Ramp
    gain: float
    cancel: float
    initial: float
    weights: Floats
    bias: float

    def program(self, codes: Codes) -> None:
        gain, cancel = codes.choose(self.state.lines, [self.gain, self.cancel])
        start, rise, ramp_tau = self.ramp.course(codes)
        first = self.initial - codes.kicks[self.state.signal]
        constant = self._constant(codes, first - cancel * start)
        tau = codes.taus[self.state.lines[0]]
        lag, ratio = tau + 2 * codes.machine.neuron.tau, tau / ramp_tau
        weights = lag * self.weights
        weights[:2] += 1, cancel * (ratio - 1)
        bias = lag * self.bias - constant - cancel * ratio * (start + rise)
        centres = np.full(len(weights), codes.top / 2)
        centres[1] = start + rise
        codes.chain(self.drive, weights / gain, bias / gain, centres, _anywhere(codes))

    def _constant(self, codes: Codes, wanted: float) -> float:
        """Bring the state's constant near `wanted` volts, and return what it is."""
        assert self.state.link is not None
        (link,) = codes.choose([self.state.link], _TRIM_LINK)
        coarse = codes.bias(self.state, wanted - link * codes.top / 2)
        fine = np.clip((wanted - coarse) / link, codes.top / 20, codes.top * 0.95)
        return float(coarse + link * codes.bias(self.trim, fine))

    def allow_for_start(self, codes: Codes, first: float, lost: float) -> None:
        """Set its kick, for a drive that is `lost` volt-seconds short as it rises to `first` V."""
        lag, (gain, cancel) = codes.machine.neuron.tau, codes.gains(self.state.lines)
        _, rise, ramp_tau = self.ramp.course(codes)
        late = gain * (lost + lag * first) / codes.taus[self.state.lines[0]]
        late += 3 * lag * cancel * rise / ramp_tau  # the ramp passes three neurons
        codes.kicks[self.state.signal] = -late


def _anywhere(codes: Codes) -> Callable[[Floats], float]:
    """The swing of a sum whose lines move independently."""
    return lambda weights: float(np.abs(weights).sum() * _REACH * codes.top)
