"""The kinds of layer. Each takes weighted sums of all earlier columns, and responds to them.

Only a plain `Layer` is made of neurons. `unroll` restates other kinds as plain ones, and for a
model in passes the host computes them, all but `Product`.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from neurotile._checks.arrays import Floats, Ints
from neurotile.frontends.trained.signals import Signal


@dataclass(frozen=True, eq=False, kw_only=True)
class Layer:
    """Neurons, which hear through low-pass filters if they have `taus`."""

    node: str
    weights: sparse.csr_array
    bias: Floats
    rectified: bool = False
    taus: Floats | None = None

    @property
    def size(self) -> int:
        """How many columns it gives."""
        return len(self.bias)

    @property
    def span(self) -> slice:
        """The layer's own columns."""
        return slice(self.weights.shape[1], self.weights.shape[1] + self.size)

    @property
    def operand(self) -> Signal:
        """The weighted sums, as a signal."""
        return Signal(self.weights, self.bias, self.bias.shape)

    @property
    def operations(self) -> int:
        """How much arithmetic `respond` is for one example."""
        return self.size * self.rectified

    def sums(self, columns: Floats) -> Floats:
        """The weighted sums `[sum, example]` for columns `[column, example]`."""
        return self.operand.at(columns)

    def evaluate(self, columns: Floats) -> Floats:
        """The steady values, likewise."""
        return self.respond(self.sums(columns))

    def respond(self, sums: Floats) -> Floats:
        """The values for some sums."""
        return np.maximum(sums, 0) if self.rectified else sums

    def back(self, sums: Floats, gradient: Floats) -> Floats:
        """The gradient by the sums, given that by the values."""
        return gradient * (sums > 0) if self.rectified else gradient


@dataclass(frozen=True, eq=False, kw_only=True)
class _Nonlinear(Layer):
    @property
    def operations(self) -> int:
        return len(self.bias)


@dataclass(frozen=True, eq=False, kw_only=True)
class Leaky(_Nonlinear):
    """Each sum above 0 as it is, and each below 0 times its slope."""

    slopes: Floats

    def respond(self, sums: Floats) -> Floats:
        return self.back(sums, sums)

    def back(self, sums: Floats, gradient: Floats) -> Floats:
        return np.where(sums > 0, gradient, gradient * self.slopes[:, None])


@dataclass(frozen=True, eq=False, kw_only=True)
class Clipped(_Nonlinear):
    """Each sum within its limits, which may be infinite."""

    low: Floats
    high: Floats
    incidental: bool = False
    """Whether the limits are only the ends of an integer type."""

    def respond(self, sums: Floats) -> Floats:
        return np.clip(sums, self.low[:, None], self.high[:, None])

    def back(self, sums: Floats, gradient: Floats) -> Floats:
        return np.asarray(gradient * (self.respond(sums) == sums))


@dataclass(frozen=True, eq=False, kw_only=True)
class Rounded(_Nonlinear):
    """The whole numbers of a quantised signal. Gradients pass straight through."""

    def respond(self, sums: Floats) -> Floats:
        return np.rint(sums)


@dataclass(frozen=True, eq=False, kw_only=True)
class Largest(_Nonlinear):
    """The largest of the sums at each row of `places`."""

    places: Ints

    @property
    def size(self) -> int:
        return len(self.places)

    def respond(self, sums: Floats) -> Floats:
        return np.asarray(sums[self.places.T].max(axis=0))

    def back(self, sums: Floats, gradient: Floats) -> Floats:
        winners = np.take_along_axis(self.places, sums[self.places].argmax(axis=1), axis=1)
        np.add.at(total := np.zeros_like(sums), (winners, np.arange(sums.shape[1])), gradient)
        return total


@dataclass(frozen=True, eq=False, kw_only=True)
class Computed(_Nonlinear):
    """Any function from the sums to `results` values, both as `[element, example]`."""

    function: Callable[[Floats], Floats]
    results: int

    @property
    def size(self) -> int:
        return self.results

    def respond(self, sums: Floats) -> Floats:
        return self.function(sums) if sums.size else np.empty((self.size, 0))

    @property
    def has_gradient(self) -> bool:
        """Whether `back` works."""
        return bool(getattr(self.function, "has_gradient", False))

    def back(self, sums: Floats, gradient: Floats) -> Floats:
        return np.asarray(self.function.back(sums, gradient))  # type: ignore[attr-defined]


@dataclass(frozen=True, eq=False, kw_only=True)
class Elementwise(Computed):
    """One whose sums are operands of its own size, which `function` takes `[operand, ...]`."""

    @property
    def has_gradient(self) -> bool:
        return True

    def respond(self, sums: Floats) -> Floats:
        return self.function(sums.reshape(len(sums) // self.size, self.size, sums.shape[1]))

    def back(self, sums: Floats, gradient: Floats) -> Floats:
        operands = sums.reshape(-1, *gradient.shape)
        steps, slopes = 1e-4 * (np.abs(operands) + 1e-3), []
        for chosen, step in zip(np.eye(len(operands)), steps, strict=True):
            nudge = chosen[:, None, None] * step
            slopes.append(
                (self.function(operands + nudge) - self.function(operands - nudge)) / step
            )
        return np.asarray(np.nan_to_num(np.array(slopes) * gradient / 2).reshape(sums.shape))


@dataclass(frozen=True, eq=False, kw_only=True)
class Product(Layer):
    """A `kernel[group, row, term]` times the sums at `places[group and term, position]`.

    A place of -1 is padding. The values are in the order `[group, row, position]`.
    """

    kernel: Floats
    places: Ints

    @property
    def size(self) -> int:
        return int(self.kernel[..., 0].size * self.places.shape[1])

    @property
    def operations(self) -> int:
        heard = (self.places >= 0).sum(axis=1)
        return int(np.count_nonzero(self.kernel, axis=1).ravel() @ heard)

    def patches(self, sums: Floats) -> Floats:
        """What the kernel meets: `[group, term, position and example]`."""
        padded = np.pad(sums, ((0, 1), (0, 0)))
        return padded[self.places].reshape(*self.kernel.shape[::2], -1)

    def respond(self, sums: Floats) -> Floats:
        return (self.kernel @ self.patches(sums)).reshape(self.size, -1)
