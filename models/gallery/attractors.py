"""Two weakly coupled attractor memories of cortex (Renart, Parga and Rolls, 1999)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.integrate import solve_ivp

from neurotile._checks.arrays import Floats, floats
from neurotile._checks.fields import check_fields, parameter
from neurotile.errors import ParameterError
from neurotile.models._estimators import measured

_MEMBERS = np.array([[0, 0], [1, 0], [0, 1], [1, 1]])  # of each group, in patterns A and B


@dataclass(frozen=True, kw_only=True)
class CoupledAttractors:
    """Inferotemporal and prefrontal modules, which both store the patterns A and B.

    Each module has four groups of cells: those of neither pattern, of A, of B, and of both. The
    inferotemporal groups come first. The defaults are the paper's.

    Parameters
    ----------
    gain
        The gain from a cell's current to its rate, just above its threshold.
    threshold
        The current below which a cell is silent. Currents are without a unit.
    density
        The share of the cells that are in a pattern.
    coupling
        The ratio of the synapses between the modules to those within one.
    tau
        The time constant of the currents, in seconds.
    """

    gain: float = parameter(1.3, "factor")
    threshold: float = parameter(0.001, "of the current", low=0)
    density: float = parameter(0.2, "share", low=0.001, high=0.999)
    coupling: float = parameter(0.01, "factor", low=0)
    tau: float = parameter(0.01, "s")

    def __post_init__(self) -> None:
        check_fields(self)

    @property
    def weights(self) -> Floats:
        """From the rate of each group to the current of each, `(8, 8)`."""
        c, g = self.density, self.coupling
        within = (_MEMBERS - c) @ (_MEMBERS - c).T * self._shares / (c * (1 - c))
        return np.kron([[1, g], [g, 1]], within) / (1 + g)

    @property
    def pooling(self) -> Floats:
        """From the rates of the groups to the mean rates of A and B in each module, `(4, 8)`."""
        return np.kron(np.eye(2), _MEMBERS.T * self._shares / self.density)

    @property
    def _shares(self) -> Floats:
        return np.asarray(np.where(_MEMBERS, self.density, 1 - self.density).prod(axis=1))

    def rate(self, currents: ArrayLike) -> Floats:
        """The firing rates of cells, from 0 to 1.

        Parameters
        ----------
        currents
            The input of each, without a unit.
        """
        return np.tanh(self.gain * np.maximum(floats("currents", currents) - self.threshold, 0))

    def simulate(self, stimulus: Callable[[float], ArrayLike], times: ArrayLike) -> Floats:
        """The rates `(times, 8)` of the groups, which start without any current.

        Parameters
        ----------
        stimulus
            A function from a time in seconds to the current into each group. It must not change and
            change back within `tau`.
        times
            Seconds, rising.
        """
        t, weights = floats("times", times), self.weights
        if t.ndim != 1 or len(t) < 2 or (np.diff(t) <= 0).any():
            raise ParameterError("times must be two or more, and rising")
        if not callable(stimulus):
            raise ParameterError(f"stimulus must be a function of time, not {stimulus!r:.60}")

        def slopes(now: float, currents: Floats) -> Floats:
            given = measured("the stimulus", stimulus(now), (8,))
            return (weights @ self.rate(currents) + given - currents) / self.tau

        run = solve_ivp(slopes, t[[0, -1]], np.zeros(8), t_eval=t, max_step=self.tau, rtol=1e-6)
        return self.rate(run.y.T)
