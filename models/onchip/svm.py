"""An SVM's decision function as neurons.

The Gaussian kernel's exponent is linear in a row and its squared length, which the host supplies
as one more input. Each support vector has a neuron for that exponent, and a few more that bend
it into the exponential.
"""

import copy
from typing import Any

import numpy as np

from neurotile._checks.arrays import Array, Floats
from neurotile.errors import ParameterError
from neurotile.host import connect
from neurotile.models._estimators import require_fitted
from neurotile.models.cascade import pairs
from neurotile.models.cascade.estimator import CascadeSVC
from neurotile.models.onchip.layers import CEILING, MIDDLE, SETTLE, TOP, Layers
from neurotile.models.onchip.rows import as_rows, rows_for
from neurotile.sim import Device

_REACH = 6.0  # a kernel value under exp(-6) is taken as zero
# Knots evenly spaced in the kernel's square root give every piece the same error.
_KNOTS = CEILING * np.append(0, 1 + 2 * np.log([0.15, 0.3, 0.45, 0.62, 0.8]) / _REACH)


class SVMCircuit:
    """An SVM compiled to a `configuration`, with a decision neuron for each pair of classes.

    Parameters
    ----------
    model
        A fitted `CascadeSVC`, with a linear or a Gaussian kernel.
    samples
        Typical rows, in the units of its training data. They set the voltage scales.
    """

    def __init__(self, model: CascadeSVC, samples: Any) -> None:
        if not isinstance(model, CascadeSVC) or model.kernel not in ("linear", "rbf"):
            raise ParameterError(
                f"the model must be a CascadeSVC with kernel 'linear' or 'rbf', not {model!r}"
            )
        require_fitted(model)
        self._model = copy.copy(model)  # which a later fit leaves alone
        rows = rows_for(model, samples)
        self._centre = rows.mean(axis=0)
        vectors, (weights, intercepts) = as_rows(model.support_vectors_), pairs.margin_terms(model)
        # The usual margin gets a volt, on either side of the middle of the range.
        margins = pairs.margins_of(model, samples)
        self._scale = 1 / max(float(np.median(np.abs(margins))), 1)
        if model.kernel == "linear":
            bias = MIDDLE + self._scale * intercepts
            layers = Layers(rows, "decision", self._scale * weights @ vectors, bias)
        else:
            vectors, slope = vectors - self._centre, model.gamma_ * CEILING / _REACH
            exponents = slope * np.column_stack([2 * vectors, -np.ones(len(vectors))])
            bias = CEILING - slope * np.square(vectors).sum(axis=1)
            layers = Layers(self._extend(rows), "exponent", exponents, bias)
            layers.piecewise(
                "kernel", "exponent", lambda u: TOP * np.exp(_REACH * (u / CEILING - 1)), _KNOTS
            )
            unit = TOP / np.abs(weights).max()  # the scale that makes the largest gain 1
            self._scale = float(np.clip(self._scale, unit / 4, 7 * unit))
            # The bias takes up the mean error of the kernels' straight pieces.
            rest = margins - layers.volts["kernel"] @ weights.T / TOP
            bias = MIDDLE + self._scale * rest.mean(axis=0)
            layers.add("decision", "kernel", self._scale * weights / TOP, bias)
        self._encoder, self.configuration = layers.encoder, layers.compile()

    def decision_function(self, X: Any, *, device: Device | None = None, seed: int = 0) -> Floats:
        """The model's scores, as the decision neurons give them: large ones are clipped.

        Parameters
        ----------
        X
            Rows `(samples, features)`, in the units of the training data.
        device, seed
            The flaws of the simulated chips (none by default), and the number that names one set of
            them.
        """
        model, margins = self._model, self._margins(X, device, seed)
        return pairs.decisions(margins, len(model.classes_), model.decision_function_shape)

    def predict(self, X: Any, *, device: Device | None = None, seed: int = 0) -> Array:
        """The class that wins the most of the machine's decisions.

        Parameters
        ----------
        X
            Rows `(samples, features)`, in the units of the training data.
        device, seed
            The flaws of the simulated chips (none by default), and the number that names one set of
            them.
        """
        classes = self._model.classes_
        return np.asarray(classes[pairs.elect(self._margins(X, device, seed), len(classes))])

    def _margins(self, X: Any, device: Device | None, seed: int) -> Floats:
        inputs = self._encoder(self._extend(rows_for(self._model, X)))
        with connect(self.configuration, device=device, seed=seed) as driver:
            volts = driver.measure(inputs, SETTLE, record="decision")["decision"]
        return (volts - MIDDLE) / self._scale

    def _extend(self, rows: Floats) -> Floats:
        if self._model.kernel == "linear":
            return rows
        centred = rows - self._centre
        return np.column_stack([centred, np.square(centred).sum(axis=1)])
