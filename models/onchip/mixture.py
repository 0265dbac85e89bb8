"""A Gaussian mixture, learned from many chips' readings and compiled to a winner-take-all.

A component's log-density is a constant less the squares of a few whitened coordinates. Each
coordinate is rectified both ways, and bent into its square by a few more neurons.
"""

from typing import Any

import numpy as np

from neurotile._checks import whole
from neurotile.compiler import compile
from neurotile.errors import ParameterError
from neurotile.host import connect
from neurotile.models._estimators import Floats, Indices, require_fitted
from neurotile.models.newscast import NewscastEM
from neurotile.models.onchip.layers import CEILING, TAU, TOP, Layers, as_rows, winners
from neurotile.network import Network
from neurotile.sim import Device

_KNOTS = CEILING * np.array([0, 0.1, 0.22, 0.36, 0.52, 0.72])
_WAIT = 20 * TAU
_LEAST_RANGE = 8.0  # nats


def read_sensors(
    X: Any, chips: int, *, device: Device | None = None, seed: int = 0
) -> tuple[Floats, Indices]:
    """Rows as many sets of chips read them, and the set that read each: `nodes` for `NewscastEM`.

    The sets take turns. Each has its own mismatch, and passes a row through its DACs, a neuron
    for each column, and its ADC.
    """
    rows = as_rows(X)
    owners = np.arange(len(rows)) % whole("chips", chips, 1, len(rows))
    network = Network()
    network.input("x", rows.shape[1])
    network.population("sensor", rows.shape[1])
    network.connect("x", "sensor", np.eye(rows.shape[1]))
    configuration, floor, span = compile(network), CEILING - TOP, np.ptp(rows, axis=0)
    volts = floor + (rows - rows.min(axis=0)) * (TOP - floor) / np.where(span > 0, span, 1)
    for number in range(chips):
        with connect(
            configuration, device=device, seed=whole("seed", seed) * chips + number
        ) as chip:
            own = owners == number
            volts[own] = chip.measure({"x": volts[own]}, 2e-4)["sensor"]
    return rows.min(axis=0) + (volts - floor) * span / (TOP - floor), owners


class MixtureCircuit:
    """A fitted `NewscastEM` compiled to `configuration`, where its components compete for a row.

    `samples` set the range of log-densities. A row far less likely than all of them silences
    every component, and is given to the first.
    """

    def __init__(self, model: NewscastEM, samples: Any) -> None:
        if not isinstance(model, NewscastEM):
            raise ParameterError(f"the model must be a fitted NewscastEM, not {model!r}")
        require_fitted(model)
        self.model = model
        samples = as_rows(samples, model.n_features_in_)
        count, size = model.means_.shape
        peaks = model._log_joint(model.means_).diagonal()
        depths = peaks.max() - model._log_joint(samples).max(axis=1)
        per_nat = TOP / max(1.25 * float(np.quantile(depths, 0.999)), _LEAST_RANGE)
        # A coordinate u, in volts, costs u² / CEILING volts of score.
        whiten = np.sqrt(CEILING * per_nat / 2) * model.precisions_cholesky_.mT
        weights, bias = whiten.reshape(-1, size), -(whiten @ model.means_[:, :, None]).ravel()
        layers = Layers(samples, "side", np.vstack([weights, -weights]), np.append(bias, -bias))
        layers.add("distance", "side", np.tile(np.eye(count * size), 2))
        layers.curve("square", "distance", lambda u: u * u / CEILING, _KNOTS)
        sums = -np.repeat(np.eye(count), size, axis=1)
        layers.add("score", "square", sums, np.maximum(TOP + per_nat * (peaks - peaks.max()), 0))
        layers.compete("score")
        self._encoder, self.configuration = layers.encoder, layers.compile()

    def predict(self, X: Any, *, device: Device | None = None, seed: int = 0) -> Indices:
        """The component that wins each row."""
        inputs = self._encoder(as_rows(X, self.model.n_features_in_))
        with connect(self.configuration, device=device, seed=seed) as chip:
            return winners(chip, inputs, _WAIT)
