"""A linear read-out, trained on what one set of chips really does and written back as codes."""

from typing import Any, Self

import numpy as np
from sklearn.base import clone

from neurotile._checks.arrays import Array, Floats
from neurotile._checks.scalars import instance, whole
from neurotile.errors import ParameterError
from neurotile.host import Driver
from neurotile.machine.netlist import FIRST_CHANNEL, trace_nets
from neurotile.machine.transfer import name_curves
from neurotile.models._estimators import NotFittedError, generator
from neurotile.models.cascade import pairs
from neurotile.models.cascade.estimator import CascadeSVC
from neurotile.models.onchip.layers import (
    BIAS_VOLTS,
    BUILDER,
    CEILING,
    CHIPS,
    MIDDLE,
    SETTLE,
    Layers,
)
from neurotile.models.onchip.rows import as_rows

_LARGEST_GAIN = 0.875  # the codes are finest below it


class ChipReadout:
    """A classifier that is trained on what one set of chips really does.

    It has random rectified features of a row, and a decision neuron for each pair of classes.
    Connect to its `configuration`, and `fit` on that driver.

    Parameters
    ----------
    samples
        Typical rows, in any unit, which set the voltage scales.
    classes
        How many classes.
    features
        How many features, up to 61.
    random_state
        A seed or a generator, for the features' weights.
    """

    def __init__(
        self, samples: Any, classes: int, *, features: int = 48, random_state: Any = 0
    ) -> None:
        samples = as_rows(samples)
        self._classes = whole("classes", classes, 2, 64)
        count = whole("features", features, 1, CHIPS.lines - len(BIAS_VOLTS))
        weights = generator(random_state).normal(size=(count, samples.shape[1]))
        sums = samples @ weights.T
        # Each feature is silent a standard deviation below its mean, and full five above.
        scale = CEILING / 6 / np.maximum(sums.std(axis=0), 1e-12)
        self._weights = weights * scale[:, None]
        self._bias = CEILING / 6 - sums.mean(axis=0) * scale
        layers = Layers(samples, "feature", self._weights, self._bias)
        network, decisions = layers.network, len(pairs.pairs(classes))
        # These gains only reserve a synapse for each weight.
        network.population("decision", decisions)
        for source in ("feature", "bias"):
            gains = np.full((decisions, network[source].size), 1 / 32)
            network.connect(source, "decision", gains)
        self._encoder, self.configuration = layers.encoder, layers.compile()
        self._labels: Array | None = None

    def features(self, X: Any, *, driver: Driver | None = None) -> Floats:
        """The volts `(samples, features)` of the feature neurons.

        Parameters
        ----------
        X
            Rows `(samples, features)`, in the units of `samples`.
        driver
            The chips on which to measure them. Without it they are computed exactly.
        """
        if driver is not None:
            return self._measure(driver, X, "feature")
        rows = as_rows(X, self._weights.shape[1])
        return np.asarray(np.clip(rows @ self._weights.T + self._bias, 0, CEILING))

    def fit(self, X: Any, y: Any, *, driver: Driver, model: CascadeSVC | None = None) -> Self:
        """Train a linear cascade on measured features, and write it into the machine's synapses.

        Parameters
        ----------
        X, y
            Rows in the units of `samples`, and their labels.
        driver
            From `connect(readout.configuration)`.
        model
            An unfitted `CascadeSVC` that lends its settings, such as `C`.
        """
        instance("the model", model, CascadeSVC | None)
        trained = CascadeSVC() if model is None else clone(model)
        volts = self._measure(driver, X, "feature")
        trained.set_params(kernel="linear").fit(volts, y)
        if len(trained.classes_) != self._classes:
            raise ParameterError(
                f"y holds {len(trained.classes_)} classes, but this read-out was built for "
                f"{self._classes}; build it with classes={len(trained.classes_)}"
            )
        coefficients, intercepts = pairs.margin_terms(trained)
        weights = coefficients @ trained.support_vectors_
        scale = _LARGEST_GAIN / np.maximum(np.abs(weights).max(axis=1), 1e-12)
        weights, bias = weights * scale[:, None], MIDDLE + intercepts * scale
        stage = BUILDER.direct(weights, bias, volts.T, combine=False)
        gains, offsets, wanted = stage.weights, stage.constants, volts @ weights.T + bias
        self._write(driver, np.hstack([gains, offsets]))
        # The read-out's own synapses are mismatched too, so their mean error near the boundary
        # comes off the bias. A new code has a new error, which is left to the finer inputs.
        near = np.argsort(np.abs(wanted - MIDDLE), axis=0)[: max(len(wanted) // 10, 1)]
        for first in range(1, len(BIAS_VOLTS)):
            errors = self._measure(driver, X, "decision") - wanted.clip(0, CEILING)
            error = np.take_along_axis(errors, near, axis=0).mean(axis=0)
            bias = offsets[:, first:] @ BIAS_VOLTS[first:] - error
            offsets[:, first:] = BUILDER.gains.for_bias(bias, slice(first, None))
            self._write(driver, np.hstack([gains, offsets]))
        self._labels = trained.classes_
        return self

    def predict(self, X: Any, *, driver: Driver) -> Array:
        """The class that wins the most decisions, for each row.

        Parameters
        ----------
        X
            Rows `(samples, features)`, in the units of `samples`.
        driver
            The one that `fit` wrote to.
        """
        if self._labels is None:
            raise NotFittedError("this ChipReadout is not fitted yet; call fit first")
        if isinstance(driver, Driver) and driver.configuration == self.configuration:
            raise ParameterError("this machine holds no read-out yet; call fit with its driver")
        margins = self._measure(driver, X, "decision") - MIDDLE
        return np.asarray(self._labels[pairs.elect(margins, self._classes)])

    def _measure(self, driver: Driver, X: Any, name: str) -> Floats:
        symbols = driver.configuration.symbols if isinstance(driver, Driver) else None
        if symbols != self.configuration.symbols:
            raise ParameterError(
                "expected a driver for this read-out; get one with connect(readout.configuration)"
            )
        if curves := name_curves(driver.machine):
            raise ParameterError(
                f"a read-out needs linear rectifiers, but the driver's machine has {curves}; "
                "use connect(readout.configuration)"
            )
        inputs = self._encoder(as_rows(X, self._weights.shape[1]))
        return driver.measure(inputs, SETTLE, record=name)[name]

    def _write(self, driver: Driver, gains: Floats) -> None:
        """Change the decision neurons' synapse codes, and no switch."""
        settings, symbols = driver.configuration.settings(), driver.configuration.symbols
        netlist = trace_nets(settings, symbols)
        features = netlist.first_neuron + np.array(symbols.populations["feature"])
        constants = FIRST_CHANNEL + symbols.inputs["x"] + np.arange(len(BIAS_VOLTS))
        words = driver.machine.synapse.gains.encode(gains)
        for neuron, row in zip(symbols.populations["decision"], words, strict=True):
            tile, place = divmod(neuron, driver.machine.neuron.neurons)
            carries = netlist.lines[tile] == np.append(features, constants)[:, None]
            settings.weights[tile, :, place] = 0
            settings.weights[tile, carries.argmax(axis=1), place] = row
        driver.update(settings)
