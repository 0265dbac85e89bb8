"""A model's trainable weights, with the errors that mismatch would give them where they stand.

Each class has the `values` to learn, the size of a fair step for each, and a `forward` pass on
freshly drawn chips that returns its own backward pass.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from neurotile._checks.arrays import Array, Floats, Ints
from neurotile.frontends.trained.layers import Layer, Product
from neurotile.library.layers.scaling import Scaling
from neurotile.library.layers.wiring import Group
from neurotile.machine import Machine
from neurotile.sim import Device
from neurotile.sim.device import Mismatch
from neurotile.sim.device.silicon import Silicon

Backward = Callable[[Array], tuple[Array | None, list[Array]]]
"""From the gradient by a result, to those by the operand and by the `values`."""
_POOL = 1 << 18  # random numbers, of which overlapping stretches are far cheaper than fresh ones


class Chance:
    """The spreads of a device, and random numbers for them."""

    def __init__(self, device: Device, machine: Machine, rng: np.random.Generator) -> None:
        mismatch, self._rng = device.get(Mismatch) or Mismatch(), rng
        self.gain = float(Silicon(device, machine, 0).gain_spreads[1:].mean())
        self.slope, self.offset = mismatch.slope, mismatch.offset
        self._pool = np.empty(0, np.float32)

    def normal(self, *shape: int) -> Array:
        """Standard normal numbers."""
        if len(self._pool) < (size := int(np.prod(shape))) + _POOL:
            self._pool = self._rng.standard_normal(size + _POOL, np.float32)
        return self._pool[self._rng.integers(len(self._pool) - size) :][:size].reshape(shape)

    def factors(self, spread: float, *shape: int) -> Array:
        """Log-normal numbers with a mean of 1."""
        variance = float(np.log1p(spread**2))
        return np.asarray(np.exp(variance**0.5 * self.normal(*shape) - variance / 2))


class FlawedKernel:
    """A kernel in passes. Offsets cancel there, but a flaw recurs at every position."""

    def __init__(self, layer: Product, sums: Floats, lines: int) -> None:
        patches = layer.patches(sums)
        self.values = [layer.kernel.copy()]
        self.steps = [_steps(layer.kernel, np.ptp(patches, axis=2)[:, None], (2,))]
        self._mean, terms = patches.mean(axis=2, keepdims=True), layer.kernel.shape[2]
        self._windows = np.arange(terms) * -(-terms // lines) // terms

    def forward(self, layer: Product, sums: Array, chance: Chance) -> tuple[Array, Backward]:
        """For the sums of one of the layers that have this kernel."""
        (kernel,), moves = self.values, layer.patches(sums) - self._mean
        slopes = chance.factors(chance.slope, *kernel.shape)[..., self._windows]
        flaws = chance.factors(chance.gain, *kernel.shape) * slopes

        def backward(gradient: Array) -> tuple[Array, list[Array]]:
            gradient = gradient.reshape(*kernel.shape[:2], -1)
            by_patch = ((kernel * flaws).swapaxes(1, 2) @ gradient).reshape(layer.places.size, -1)
            own = gradient @ moves.swapaxes(1, 2) * flaws
            own += gradient.sum(axis=2, keepdims=True) * self._mean.swapaxes(1, 2)
            return _gathering(layer.places, len(sums)) @ by_patch, [own]

        return (kernel * flaws @ moves + kernel @ self._mean).reshape(layer.size, -1), backward


class Sample(NamedTuple):
    """What a layout and some examples say of every column."""

    scaling: Scaling
    values: Floats  # [column, example]
    inputs: int  # how many of the columns


class FlawedChains:
    """Groups of one layer with as many chains and stages each. Arrays are `[group, stage, ...]`.

    Each link multiplies the partial sum so far by its own mismatch. The errors of the weights, of
    the constants and of the neurons' offsets add up to one normal error for each sum.
    """

    def __init__(self, layer: Layer, groups: list[Group], passes: int, sample: Sample) -> None:
        self.rows = np.array([each.rows for each in groups])
        windows = [
            [x.columns[stage.window] for stage in x.chains.stages[: len(x.chains.stages) // passes]]
            for x in groups
        ]
        width = max(len(each) for own in windows for each in own)
        self._columns = columns = np.array(
            [[np.r_[x, np.full(width - len(x), -1)] for x in own] for own in windows], np.int64
        )
        rows, heard = np.broadcast_arrays(self.rows[:, None, :, None], columns[:, :, None])
        weights = np.zeros(rows.shape)
        if (heard >= 0).any():
            weights[heard >= 0] = layer.weights[rows[heard >= 0], heard[heard >= 0]]
        self._entries, self._used = (rows[weights != 0], heard[weights != 0]), weights != 0
        gain, offset = sample.scaling.gain, sample.scaling.offset
        self._offsets = (offset / gain)[columns][..., None].astype(np.float32)
        bias = layer.bias[self.rows] - (weights @ self._offsets).sum(axis=1)[..., 0]
        deviation = layer.sums(sample.values).std(axis=1)[self.rows] + 1e-12
        self._volt = (1 / gain[layer.span][self.rows] / deviation).clip(0, 10).astype(np.float32)
        self.values = [weights.astype(np.float32), bias.astype(np.float32)]
        spans = np.ptp(sample.values, axis=1)[columns][:, :, None]
        self.steps = [_steps(weights, spans, (1, 3)), deviation / 2]
        self._first = bool(columns.max(initial=0) < sample.inputs)
        self._gathering = _gathering(columns, len(sample.values))

    def learnt(self) -> tuple[Floats, tuple[Ints, Ints], Floats]:
        """The weights with their rows and columns, and the bias of each of `rows`."""
        weights, bias = (each.astype(np.float64) for each in self.values)
        return weights[self._used], self._entries, bias + (weights @ self._offsets).sum(1)[..., 0]

    def forward(self, columns: Array, chance: Chance) -> tuple[Array, Backward]:
        """The sums `[group, chain, example]`."""
        (weights, bias), heard = self.values, columns[self._columns] + self._offsets
        parts, examples, stages = weights @ heard, columns.shape[-1], self._columns.shape[1]
        means = parts.mean(axis=3)
        parts -= means[..., None]
        onward = chance.factors(float(np.hypot(chance.gain, chance.slope)), *parts.shape)
        onward[:, -1] = 1
        for stage in reversed(range(stages - 2)):
            onward[:, stage] *= onward[:, stage + 1]
        constants = means.copy()  # each stage takes its mean away, and the last gives all back
        constants[:, -1] = bias + means[:, :-1].sum(axis=1)
        squares, heard_squares, whole = np.square(weights), np.square(heard), parts.sum(axis=1)
        variance = (squares @ heard_squares).sum(axis=1) + np.square(constants).sum(1)[..., None]
        # The next layout will scale each neuron afresh, so a volt follows its sum's deviation.
        offsets = stages * np.square(chance.offset * self._volt)[..., None]
        variance = chance.gain**2 * variance + offsets * np.square(whole).mean(2, keepdims=True)
        deviation, normal = np.sqrt(variance + 1e-20), chance.normal(*variance.shape)
        slopes = chance.factors(chance.slope, *variance.shape)
        total = (onward * parts).sum(axis=1) + (bias + means.sum(axis=1))[..., None]

        def backward(gradient: Array) -> tuple[Array | None, list[Array]]:
            gradient = gradient * slopes
            twice = gradient * normal / deviation  # the gradient by the variance
            by_whole = twice.mean(axis=2, keepdims=True) * offsets * whole
            twice *= chance.gain**2
            by_constant = twice.sum(axis=2)[:, None] * constants
            by_bias = gradient.sum(axis=2) + by_constant[:, -1]
            by_mean = by_bias[:, None] + by_constant
            by_mean[:, -1] = gradient.sum(axis=2)
            by_part = onward * gradient[:, None] + by_whole[:, None]
            by_part += (by_mean / examples - by_part.mean(axis=3))[..., None]
            own = by_part @ heard.swapaxes(2, 3)
            own += weights * (twice[:, None] @ heard_squares.swapaxes(2, 3))
            if self._first:
                return None, [own, by_bias]
            by_heard = weights.swapaxes(2, 3) @ by_part
            by_heard += heard * (squares.swapaxes(2, 3) @ twice[:, None])
            return self._gathering @ by_heard.reshape(-1, examples), [own, by_bias]

        return slopes * (total + deviation * normal), backward


def _steps(weights: Floats, spans: Floats, terms: tuple[int, ...]) -> Floats:
    """For each weight, what would give its input the usual share of its sum. 0 stays 0."""
    spans = np.broadcast_to(spans, weights.shape)
    heard = (weights != 0) & (spans > 0)
    counts = heard.sum(axis=terms, keepdims=True).clip(1)
    usual = np.sqrt(np.square(weights * spans).sum(axis=terms, keepdims=True) / counts)
    # An input that hardly moved must not get a huge weight for it.
    sizes = np.sqrt(np.square(weights).sum(axis=terms, keepdims=True) / counts)
    steps = np.divide(usual, spans, np.zeros(weights.shape), where=heard)
    return np.asarray(np.minimum(steps, np.maximum(2 * sizes, np.abs(weights))))


def _gathering(places: Ints, size: int) -> sparse.csr_array:
    """Adds up what was taken from each of `size` places. -1 is none."""
    taken = np.flatnonzero(places >= 0)
    ones = np.ones(len(taken), np.float32)
    return sparse.csr_array((ones, (places.ravel()[taken], taken)), (size, places.size))
