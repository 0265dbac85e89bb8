"""An SVM's decision function as neurons.

The Gaussian kernel's exponent is linear in a row and its squared length, which the host supplies
as one more input. Each support vector has a neuron for that exponent, and a few more that bend
it into the exponential.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurotile.errors import ParameterError
from neurotile.host import connect
from neurotile.models._estimators import Floats, require_fitted
from neurotile.models.cascade import CascadeSVC
from neurotile.models.onchip.layers import CEILING, MIDDLE, SETTLE, TOP, Layers, as_rows
from neurotile.sim import Device

_REACH = 6.0  # a kernel value under exp(-6) is taken as zero
# Knots evenly spaced in the kernel's square root give every piece the same error.
_KNOTS = CEILING * np.append(0, 1 + 2 * np.log([0.15, 0.3, 0.45, 0.62, 0.8]) / _REACH)


class SVMCircuit:
    """A fitted `CascadeSVC`, linear or Gaussian, compiled to `configuration`.

    `samples` are typical rows, which set the voltage scales. A pair of classes has one neuron.
    """

    def __init__(self, model: CascadeSVC, samples: Any) -> None:
        if not isinstance(model, CascadeSVC) or model.kernel not in ("linear", "rbf"):
            raise ParameterError(
                f"the model must be a CascadeSVC with kernel 'linear' or 'rbf', not {model!r}"
            )
        require_fitted(model)
        self.model = model
        samples = as_rows(samples, model.n_features_in_)
        self._centre = samples.mean(axis=0)
        vectors, weights = as_rows(model.support_vectors_), model._weights
        # The usual margin gets a volt, on either side of the middle of the range.
        margins = model._margins(samples)
        self._scale = 1 / max(float(np.median(np.abs(margins))), 1)
        if model.kernel == "linear":
            bias = MIDDLE + self._scale * model._offsets
            layers = Layers(samples, "decision", self._scale * weights @ vectors, bias)
        else:
            vectors, slope = vectors - self._centre, model.gamma_ * CEILING / _REACH
            exponents = slope * np.column_stack([2 * vectors, -np.ones(len(vectors))])
            bias = CEILING - slope * np.square(vectors).sum(axis=1)
            layers = Layers(self._extend(samples), "exponent", exponents, bias)
            layers.curve(
                "kernel", "exponent", lambda u: TOP * np.exp(_REACH * (u / CEILING - 1)), _KNOTS
            )
            unit = TOP / np.abs(weights).max()  # the scale that makes the largest gain 1
            self._scale = float(np.clip(self._scale, unit / 4, 7 * unit))
            # The bias takes up the mean error of the kernels' straight pieces.
            rest = margins - layers.volts["kernel"] @ weights.T / TOP
            bias = MIDDLE + self._scale * rest.mean(axis=0)
            layers.add("decision", "kernel", self._scale * weights / TOP, bias)
        self._encoder, self.configuration = layers.encoder, layers.compile()

    def margins(self, X: Any, *, device: Device | None = None, seed: int = 0) -> Floats:
        """Measured `(row, pair)`: positive for the pair's first class, and clipped when large."""
        inputs = self._encoder(self._extend(as_rows(X, len(self._centre))))
        with connect(self.configuration, device=device, seed=seed) as chip:
            volts = chip.measure(inputs, SETTLE, record="decision")["decision"]
        return (volts - MIDDLE) / self._scale

    def predict(self, X: Any, *, device: Device | None = None, seed: int = 0) -> NDArray[Any]:
        """The class that wins the most of the machine's decisions."""
        return self.model._elect(self.margins(X, device=device, seed=seed))

    def _extend(self, rows: Floats) -> Floats:
        if self.model.kernel == "linear":
            return rows
        centred = rows - self._centre
        return np.column_stack([centred, np.square(centred).sum(axis=1)])
