"""A Gaussian mixture, compiled to a winner-take-all.

A component's log-density is a constant less the squares of a few whitened coordinates. Each
coordinate is rectified both ways, and bent into its square by a few more neurons.
"""

import copy
from typing import Any

import numpy as np

from neurotile._checks.arrays import Ints
from neurotile._checks.scalars import instance
from neurotile.host import connect
from neurotile.models._estimators import require_fitted
from neurotile.models.newscast.density import log_joint
from neurotile.models.newscast.estimator import NewscastEM
from neurotile.models.onchip.layers import CEILING, TAU, TOP, Layers, winners
from neurotile.models.onchip.rows import rows_for
from neurotile.sim import Device

_KNOTS = CEILING * np.array([0, 0.1, 0.22, 0.36, 0.52, 0.72])
_WAIT = 20 * TAU
_LEAST_RANGE = 8.0  # nats


class MixtureCircuit:
    """A Gaussian mixture compiled to a `configuration`, in which its components compete for a row.

    Parameters
    ----------
    model
        A fitted `NewscastEM`.
    samples
        Typical rows, in the units of its training data. They set the range of log-densities. A row
        far less likely than all of them silences every component, and is given to the first.
    """

    def __init__(self, model: NewscastEM, samples: Any) -> None:
        require_fitted(instance("the model", model, NewscastEM))
        self._model = copy.copy(model)  # which a later fit leaves alone
        samples = rows_for(model, samples)
        count, size = model.means_.shape
        parameters = model.weights_, model.means_, model.precisions_cholesky_
        peaks = log_joint(model.means_, *parameters).diagonal()
        depths = peaks.max() - log_joint(samples, *parameters).max(axis=1)
        per_nat = TOP / max(1.25 * float(np.quantile(depths, 0.999)), _LEAST_RANGE)
        # A coordinate u, in volts, costs u² / CEILING volts of score.
        whiten = np.sqrt(CEILING * per_nat / 2) * model.precisions_cholesky_.mT
        weights, bias = whiten.reshape(-1, size), -(whiten @ model.means_[:, :, None]).ravel()
        layers = Layers(samples, "side", np.vstack([weights, -weights]), np.append(bias, -bias))
        layers.add("distance", "side", np.tile(np.eye(count * size), 2))
        layers.piecewise("square", "distance", lambda u: u * u / CEILING, _KNOTS)
        sums = -np.repeat(np.eye(count), size, axis=1)
        layers.add("score", "square", sums, np.maximum(TOP + per_nat * (peaks - peaks.max()), 0))
        layers.compete("score")
        self._encoder, self.configuration = layers.encoder, layers.compile()

    def predict(self, X: Any, *, device: Device | None = None, seed: int = 0) -> Ints:
        """The component that wins each row.

        Parameters
        ----------
        X
            Rows `(samples, features)`, in the units of the training data.
        device, seed
            The flaws of the simulated chips (none by default), and the number that names one set of
            them.
        """
        inputs = self._encoder(rows_for(self._model, X))
        with connect(self.configuration, device=device, seed=seed) as driver:
            return winners(driver, inputs, _WAIT)
