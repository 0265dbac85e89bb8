"""A linear read-out, trained on what one set of chips really does and written back as codes."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from neurotile._checks import whole
from neurotile.compiler import compile
from neurotile.errors import ParameterError
from neurotile.host.driver import Driver
from neurotile.machine.netlist import FIRST_CHANNEL, trace_nets
from neurotile.models._estimators import Floats, generator, own_errors, require_fitted
from neurotile.models.cascade import CascadeSVC
from neurotile.models.onchip.layers import (
    BIAS_VOLTS,
    CEILING,
    CHIPS,
    MIDDLE,
    SETTLE,
    Layers,
    as_rows,
    bias_gains,
    round_gains,
)

_LARGEST_GAIN = 0.875  # the codes are finest below it


class ChipReadout:
    """Random rectified `features` of a row, and a decision neuron for each pair of `classes`.

    Connect to `configuration`, and `fit` on that driver. `samples` set the voltage scales.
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
        network, pairs = layers.network, classes * (classes - 1) // 2
        # These gains only reserve a synapse for each weight.
        network.population("decision", pairs)
        for source in ("feature", "bias"):
            network.connect(source, "decision", np.full((pairs, network[source].size), 1 / 32))
        self._encoder, self.configuration = layers.encoder, compile(network, combine=2)

    def features(self, X: Any, chip: Driver | None = None) -> Floats:
        """The features' voltages as `chip` reads them, or without one, in exact arithmetic."""
        if chip is not None:
            return self._measure(chip, X, "feature")
        rows = as_rows(X, self._weights.shape[1])
        return np.asarray(np.clip(rows @ self._weights.T + self._bias, 0, CEILING))

    def fit(self, chip: Driver, X: Any, y: Any, model: CascadeSVC | None = None) -> Self:
        """Train `model_`, a linear cascade, on measured features, and write it into `chip`."""
        with own_errors():
            trained = CascadeSVC() if model is None else clone(model)
        volts = self.features(X, chip)
        trained.set_params(kernel="linear").fit(volts, y)
        if len(trained.classes_) != self._classes:
            raise ParameterError(
                f"y holds {len(trained.classes_)} classes, but this read-out was built for "
                f"{self._classes}; build it with classes={len(trained.classes_)}"
            )
        weights = trained._weights @ trained.support_vectors_
        scale = _LARGEST_GAIN / np.maximum(np.abs(weights).max(axis=1), 1e-12)
        gains = round_gains(weights * scale[:, None], volts)
        wanted = MIDDLE + trained._margins(volts) * scale
        offsets = bias_gains((wanted - volts @ gains.T).mean(axis=0))
        self._write(chip, np.hstack([gains, offsets]))
        # The read-out's own synapses are mismatched too, so their mean error near the boundary
        # comes off the bias. A new code has a new error, which is left to the finer inputs.
        near = np.argsort(np.abs(wanted - MIDDLE), axis=0)[: max(len(wanted) // 10, 1)]
        for first in range(1, len(BIAS_VOLTS)):
            errors = self._measure(chip, X, "decision") - wanted.clip(0, CEILING)
            error = np.take_along_axis(errors, near, axis=0).mean(axis=0)
            offsets[:, first:] = bias_gains(offsets[:, first:] @ BIAS_VOLTS[first:] - error, first)
            self._write(chip, np.hstack([gains, offsets]))
        self.model_, self._fitted = trained, True
        return self

    def predict(self, chip: Driver, X: Any) -> NDArray[Any]:
        """The class that wins the most decisions, on the chip that `fit` wrote to."""
        require_fitted(self)
        if isinstance(chip, Driver) and chip.configuration == self.configuration:
            raise ParameterError("this chip has no read-out in it yet; call fit with it first")
        return self.model_._elect(self._measure(chip, X, "decision") - MIDDLE)

    def _measure(self, chip: Driver, X: Any, name: str) -> Floats:
        if not isinstance(chip, Driver) or chip.configuration.symbols != self.configuration.symbols:
            raise ParameterError(
                "chip must be a driver for this read-out; get one with connect(it.configuration)"
            )
        inputs = self._encoder(as_rows(X, self._weights.shape[1]))
        return chip.measure(inputs, SETTLE, record=name)[name]

    def _write(self, chip: Driver, gains: Floats) -> None:
        """Change the decision neurons' synapse codes, and no switch."""
        settings, symbols = chip.configuration.settings(), chip.configuration.symbols
        netlist = trace_nets(settings, symbols)
        features = netlist.first_neuron + np.array(symbols.populations["feature"])
        constants = FIRST_CHANNEL + symbols.inputs["x"] + np.arange(len(BIAS_VOLTS))
        words = chip.machine.synapse.gains.encode(gains)
        for neuron, row in zip(symbols.populations["decision"], words, strict=True):
            tile, place = divmod(neuron, chip.machine.neuron.neurons)
            carries = netlist.lines[tile] == np.append(features, constants)[:, None]
            settings.weights[tile, :, place] = 0
            settings.weights[tile, carries.argmax(axis=1), place] = row
        chip.update(settings)
