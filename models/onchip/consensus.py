"""Gossip averaging as an analog network, with a neuron for each node.

A node takes the mean of its peers' low-passed outputs, `tau de/dt = (W - I) e`. As `W` is
symmetric and its rows sum to 1, the sum over the nodes is kept. A value enters as a pulse, whose
area adds to that sum.
"""

from typing import Any

import numpy as np

from neurotile._checks.arrays import Floats
from neurotile._checks.scalars import whole
from neurotile.compiler import compile
from neurotile.errors import ParameterError
from neurotile.host import Driver, connect
from neurotile.models._estimators import generator, own_errors
from neurotile.models.onchip.layers import CEILING, TAU
from neurotile.models.onchip.rows import as_rows
from neurotile.network import Network
from neurotile.sim import Device

_CONTACTS = 4  # that each node makes, so each carries the exact gain 1/8
_AGREEMENT = 2e-3  # of the first disagreement
_PULSE = 2 * TAU
_RANGE = CEILING / 8, CEILING / 2  # volts, with room for the pulse and for drift


class Consensus:
    """A `configuration` of neurons that each settle at the mean of all their inputs.

    Parameters
    ----------
    nodes
        How many neurons.
    random_state
        A seed or a generator, which chooses who contacts whom.
    """

    def __init__(self, nodes: int, *, random_state: Any = 0) -> None:
        self._nodes = whole("nodes", nodes, 2, 1024)
        rng, same = generator(random_state), np.eye(self._nodes)
        weights = np.zeros_like(same)
        for _ in range(_CONTACTS):
            ring = rng.permutation(self._nodes)  # in a ring, every node is called once too
            weights[ring, np.roll(ring, 1)] += 1 / (2 * _CONTACTS)
        weights = weights + weights.T
        slowest = min(1 - np.linalg.eigvalsh(weights)[-2], 1)
        self._wait = float(-np.log(_AGREEMENT) * TAU / slowest)
        network = Network()
        network.input("x", self._nodes)
        network.population("node", self._nodes)
        network.connect("x", "node", same * TAU / _PULSE)
        network.connect("node", "node", weights, tau=TAU)
        self.configuration = compile(network)

    def average(
        self, values: Any, *, device: Device | None = None, seed: int = 0, calibrate: bool = True
    ) -> Floats:
        """Every node's estimate of the mean, in the shape of `values`.

        Parameters
        ----------
        values
            A number or a row of numbers for each node, in any unit.
        device, seed
            The flaws of the simulated chips (none by default), and the number that names one set of
            them.
        calibrate
            Whether to take out the drift that mismatch causes. It is measured in two more runs, in
            which all nodes start equal.
        """
        with own_errors():
            shape = np.shape(values)
        if len(shape) not in (1, 2) or shape[0] != self._nodes:
            raise ParameterError(
                f"values must have a number or a row for each of the {self._nodes} nodes, "
                f"not shape {shape}"
            )
        runs = as_rows(np.reshape(values, (self._nodes, -1))).T
        least, span = runs.min(axis=1, keepdims=True), np.ptp(runs, axis=1, keepdims=True)
        low, high = _RANGE
        volts = low + (high - low) * (runs - least) / np.where(span > 0, span, 1)
        level = np.repeat([[low], [high]], self._nodes, axis=1)
        with connect(self.configuration, device=device, seed=seed) as driver:
            read = np.array([self._settle(driver, start) for start in np.vstack([level, volts])])
        bottom, top = read[:2] if calibrate else level
        if (top <= bottom).any():
            raise ParameterError(
                "on these chips a node drifts to the end of its range; choose a device with less "
                "mismatch, or another seed"
            )
        return np.reshape((least + span * (read[2:] - bottom) / (top - bottom)).T, shape)

    def _settle(self, driver: Driver, volts: Floats) -> Floats:
        driver.measure({"x": volts}, _PULSE, record=(), discharge=True)
        return np.asarray(driver.measure({"x": 0.0}, self._wait)["node"][0])
