"""Feed-forward circuits for trained models, built layer by layer beside sample data."""

from collections.abc import Callable
from functools import partial

import numpy as np

from neurotile._checks.arrays import Floats, Ints
from neurotile.compiler import compile
from neurotile.host import Driver
from neurotile.library.competition import winner_take_all
from neurotile.library.layers.builder import Coding, LayerBuilder
from neurotile.library.layers.scaling import Scaling, scaling_for
from neurotile.machine import Configuration, Machine
from neurotile.network import Macro
from neurotile.network.records import Approximate

CHIPS = Machine(1, 1)
BIAS_VOLTS = np.array([4.0, 0.5, 0.062])  # inputs: the threshold synapse is too coarse for a bias
BUILDER = LayerBuilder(CHIPS, BIAS_VOLTS)
CEILING = BUILDER.ceiling
MIDDLE = CEILING / 2
TOP = 7 / 8 * CEILING  # the largest planned voltage, which leaves room for mismatch
SETTLE = 1e-3  # seconds for direct layers, and the relays between them
TAU = Approximate(CHIPS.switch.taus[0])

_MARGIN = 0.25  # of the samples' range, allowed for on each side


def _encode(scaling: Scaling, rows: Floats) -> dict[str, Floats]:
    return {"x": np.clip(scaling.to_volts(rows), 0, CEILING), "bias": BIAS_VOLTS}


class Layers:
    """A network under construction, and what each part of it does on the samples."""

    def __init__(self, samples: Floats, name: str, weights: Floats, bias: Floats) -> None:
        """Start with a layer `name` whose sum, in volts, is `weights @ row + bias`."""
        span = np.where(np.ptp(samples, axis=0) > 0, np.ptp(samples, axis=0), 1)
        low, high = samples.min(axis=0) + np.outer([-_MARGIN, 1 + _MARGIN], span)
        scaling = scaling_for(low, high, CEILING, np.abs(weights).max(axis=0))
        self.encoder = partial(_encode, scaling)  # from rows to inputs for `Driver.measure`
        self.network = Macro()
        self.network.input("x", samples.shape[1])
        self.network.input("bias", len(BIAS_VOLTS))
        self.volts = {"x": self.encoder(samples)["x"]}
        self.add(name, "x", weights / scaling.gain, bias + weights @ low)

    def add(self, name: str, source: str, weights: Floats, bias: Floats | float = 0) -> None:
        """Add neurons whose sum is `weights @ source + bias`."""
        stage = BUILDER.direct(weights, bias, volts := self.volts[source].T, combine=True)
        self.network.population(name, len(weights))
        self.network.connect(source, name, stage.weights)
        self.network.connect("bias", name, stage.constants)
        self.volts[name] = BUILDER.run([stage], volts, Coding.RECTIFIED).volts.T

    def piecewise(
        self, name: str, source: str, function: Callable[[Floats], Floats], knots: Floats
    ) -> None:
        """Add neurons that apply `function` to each of `source`, straight between the `knots`."""
        grid = np.linspace(0, CEILING, 201)
        slopes = np.linalg.lstsq(np.maximum(grid[:, None] - knots, 0), function(grid))[0]
        each = np.eye(self.volts[source].shape[1])
        hinges = f"{name}_hinge"
        self.add(hinges, source, np.repeat(each, len(knots), axis=0), np.tile(-knots, len(each)))
        self.add(name, hinges, np.kron(each, slopes))

    def compete(self, source: str) -> None:
        """Add a winner-take-all circuit on `source`, for `winners` to read."""
        # Strong inhibition keeps the winner small, and with it the mismatch of its own feedback.
        circuit = winner_take_all(self.volts[source].shape[1], inhibition=3.5, tau=TAU)
        self.network.add("winner", circuit, x=source)

    def compile(self) -> Configuration:
        """Place and route, on the smallest machine that fits."""
        return compile(self.network, combine=2)


def winners(driver: Driver, inputs: dict[str, Floats], wait: float) -> Ints:
    """The cell that leads the competition after `wait`, for each row."""
    cells = driver.measure(inputs, wait, record="winner.y", discharge=True)["winner.y"]
    return np.asarray(cells.argmax(axis=1))
