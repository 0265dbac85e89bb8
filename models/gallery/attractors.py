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
    """

    gain: float = parameter(1.3, "factor")
    """The slope of a cell's rate at its threshold."""
    threshold: float = parameter(0.001, "of the current", low=0)
    """Below which a cell is silent."""
    density: float = parameter(0.2, "share", low=0.001, high=0.999)
    """Of the cells in a pattern."""
    coupling: float = parameter(0.01, "factor", low=0)
    """The synapses between the modules, as a part of those within one."""
    tau: float = parameter(0.01, "s")
    """Of the currents."""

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
        """The rates, from 0 to 1, of cells with some `currents`."""
        return np.tanh(self.gain * np.maximum(floats("currents", currents) - self.threshold, 0))

    def simulate(self, stimulus: Callable[[float], ArrayLike], times: ArrayLike) -> Floats:
        """The rates `(times, 8)` at rising `times`, in seconds, from rest at the first.

        `stimulus` gives the current into each group at a time. It must not change and change back
        within `tau`.
        """
        t, weights = floats("times", times), self.weights
        if t.ndim != 1 or len(t) < 2 or (np.diff(t) <= 0).any():
            raise ParameterError("times must be two or more, and rising")

        def slopes(now: float, currents: Floats) -> Floats:
            given = measured("the stimulus", stimulus(now), (8,))
            return (weights @ self.rate(currents) + given - currents) / self.tau

        run = solve_ivp(slopes, t[[0, -1]], np.zeros(8), t_eval=t, max_step=self.tau, rtol=1e-6)
        return self.rate(run.y.T)
