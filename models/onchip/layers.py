"""Feed-forward circuits for trained models, in gains that the machine has.

Weights are rounded one input at a time, and each error is passed to the inputs not yet rounded,
as far as sample data say that they can make up for it. The threshold synapse is too coarse for a
bias, so three constant inputs carry it, each finer than the last.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import check_array

from neurotile.compiler import compile
from neurotile.errors import ParameterError
from neurotile.host.driver import Driver
from neurotile.library.competition import winner_take_all
from neurotile.machine import Configuration, Machine
from neurotile.models._estimators import Floats, Indices, own_errors
from neurotile.network import Macro

CHIPS = Machine(1, 1)
CEILING = CHIPS.neuron.ceiling
MIDDLE = CEILING / 2
TOP = 7 / 8 * CEILING  # the largest planned voltage, which leaves room for mismatch
BIAS_VOLTS = np.array([4.0, 0.5, 0.062])
SETTLE = 1e-3  # seconds for direct layers, and the relays between them
TAU = float(CHIPS.switch.taus[0])

_GAINS = CHIPS.synapse.gains
_MARGIN = 0.25  # of the samples' range, allowed for on each side
_DAMPING = 0.01


@dataclass(frozen=True, eq=False)
class Encoder:
    """Turns rows into the inputs `x` and `bias`: `x = (row - low) * gain`, clipped to range."""

    low: Floats
    gain: Floats

    @classmethod
    def fit(cls, samples: Floats, weights: Floats) -> "Encoder":
        """Gains that bring each input's largest weight to 1, if its voltage then fits."""
        span = np.ptp(samples, axis=0)
        span = np.where(span > 0, span, 1)
        fitting = CEILING / (span * (1 + 2 * _MARGIN))
        largest = np.abs(weights).max(axis=0)
        gain = np.where(largest > 0, np.minimum(largest, fitting), fitting)
        return cls(samples.min(axis=0) - _MARGIN * span, gain)

    def __call__(self, rows: Floats) -> dict[str, Floats]:
        """Inputs for `Driver.measure`."""
        return {"x": np.clip((rows - self.low) * self.gain, 0, CEILING), "bias": BIAS_VOLTS}


class Layers:
    """A network under construction, and what each part of it does on the samples."""

    def __init__(self, samples: Floats, name: str, weights: Floats, bias: Floats) -> None:
        """Start with a layer `name` whose sum, in volts, is `weights @ row + bias`."""
        self.encoder = encoder = Encoder.fit(samples, weights)
        self.network = Macro()
        self.network.input("x", samples.shape[1])
        self.network.input("bias", len(BIAS_VOLTS))
        self.volts = {"x": encoder(samples)["x"]}
        self.add(name, "x", weights / encoder.gain, bias + weights @ encoder.low)

    def add(self, name: str, source: str, weights: Floats, bias: ArrayLike = 0.0) -> None:
        """Add neurons whose sum is `weights @ source + bias`."""
        volts, gains = self.volts[source], np.zeros_like(weights)
        patterns, kinds = np.unique(weights != 0, axis=0, return_inverse=True)
        for kind, heard in enumerate(patterns):
            block = np.ix_(kinds.ravel() == kind, heard)
            paired = 2 * heard.sum() + len(BIAS_VOLTS) <= CHIPS.lines
            gains[block] = round_gains(weights[block], volts[:, heard], paired=bool(paired))
        offsets = bias_gains(bias + (weights - gains) @ volts.mean(axis=0))
        self.network.population(name, len(weights))
        self.network.connect(source, name, gains)
        self.network.connect("bias", name, offsets)
        self.volts[name] = np.clip(volts @ gains.T + offsets @ BIAS_VOLTS, 0, CEILING)

    def curve(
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


def winners(chip: Driver, inputs: dict[str, Floats], wait: float) -> Indices:
    """The cell that leads the competition after `wait`, for each row."""
    cells = chip.measure(inputs, wait, record="winner.y", discharge=True)["winner.y"]
    return np.asarray(cells.argmax(axis=1))


def round_gains(weights: Floats, volts: Floats, *, paired: bool = False) -> Floats:
    """Gains of one synapse each, or of two, whose sums on `volts` vary as those of `weights` do."""
    table = _GAINS.table
    levels = np.unique(np.add.outer(table, table).round(12) if paired else table)
    centred = volts - volts.mean(axis=0)
    spread = centred.T @ centred
    spread += np.eye(len(spread)) * (_DAMPING * np.trace(spread) / max(len(spread), 1) + 1e-12)
    carry = np.linalg.cholesky(np.linalg.inv(spread)).T
    gains = weights.copy()
    for k, wanted in enumerate(gains.T):
        nearest = levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, np.abs(wanted))]
        nearest = np.copysign(nearest, wanted)
        gains[:, k + 1 :] -= np.outer(wanted - nearest, carry[k, k + 1 :] / carry[k, k])
        gains[:, k] = nearest
    return gains


def bias_gains(bias: ArrayLike, first: int = 0) -> Floats:
    """Gains `(neuron, input)` that add up to each bias, on the constant inputs from `first`."""
    rest, columns = np.array(bias, np.float64), []
    if np.abs(rest).max() > (reach := _GAINS.largest * BIAS_VOLTS.sum()):
        raise ParameterError(
            f"this model needs a bias of {np.abs(rest).max():.0f} V, and the machine reaches "
            f"{reach:.0f} V; standardise the data and drop outliers, or fit a smoother model"
        )
    for volts in BIAS_VOLTS[first:]:
        columns.append(_GAINS.decode(_GAINS.encode(rest / volts)))
        rest -= columns[-1] * volts
    return np.column_stack(columns)


def as_rows(X: Any, width: int | None = None) -> Floats:
    """Finite, dense rows."""
    with own_errors():
        rows = check_array(X.toarray() if sparse.issparse(X) else X, dtype=np.float64)
    if width not in (None, rows.shape[1]):
        raise ParameterError(f"the rows must have {width} columns, not {rows.shape[1]}")
    return np.asarray(rows)
