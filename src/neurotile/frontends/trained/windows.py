"""Convolution and pooling for signals `(..., channels, *space)` of any rank."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from neurotile._checks.arrays import Array, Ints
from neurotile.frontends.trained.refusals import MAX_WEIGHTS, Malformed, check_size
from neurotile.frontends.trained.signals import Signal, Weigh


class Window(NamedTuple):
    """How a kernel moves over each axis of space."""

    kernel: Sequence[int]
    strides: Sequence[int]
    dilations: Sequence[int]
    pads: Sequence[tuple[int, int]]

    @property
    def reach(self) -> list[int]:
        """The kernel's extent, with its gaps."""
        return [(k - 1) * d + 1 for k, d in zip(self.kernel, self.dilations, strict=True)]

    def same(self, space: Sequence[int], *, extra_first: bool = False) -> "Window":
        """The window with the padding that gives one output for each stride."""
        self._check(space)
        pads = []
        for size, reach, stride in zip(space, self.reach, self.strides, strict=True):
            total = max((math.ceil(size / stride) - 1) * stride + reach - size, 0)
            first = (total + extra_first) // 2
            pads.append((first, total - first))
        return self._replace(pads=pads)

    def positions(self, shape: Sequence[int]) -> list[int]:
        """How many places the kernel takes along each axis of a tensor."""
        self._check(space := shape[-len(self.kernel) :])
        padded = [size + sum(both) for size, both in zip(space, self.pads, strict=True)]
        check_size([*shape[: -len(space)], *padded], 2 * MAX_WEIGHTS)
        axes = zip(padded, self.reach, self.strides, strict=True)
        return [max((size - reach) // stride + 1, 1) for size, reach, stride in axes]

    def _check(self, space: Sequence[int]) -> None:
        sizes = [*self.kernel, *self.strides, *self.dilations]
        if (
            set(map(len, self)) != {len(space)}
            or min(sizes, default=0) < 1
            or np.min(self.pads) < 0
        ):
            raise Malformed(f"{self} does not fit a space of {tuple(space)}")


def pad(signal: Signal, pads: Sequence[tuple[int, int]]) -> Signal:
    """Zeros before and after each of the last axes."""
    return signal.take(_padded(signal, pads))


def convolve(signal: Signal, weights: Array, window: Window, groups: int, weigh: Weigh) -> Signal:
    """Cross-correlation with `weights` of shape `(out, channels / groups, *kernel)`."""
    heard = patches(signal, window)
    stacked, channels, *space, taps = heard.shape
    if groups < 1 or weights.shape[1] * groups != channels or len(weights) % groups:
        raise Malformed(
            f"weights of shape {weights.shape} in {groups} group(s) do not fit a signal of "
            f"shape {signal.shape}"
        )
    heard = heard.reshape(stacked, groups, channels // groups, -1, taps).swapaxes(2, 3)
    result = weigh(
        signal,
        heard.reshape(stacked, groups, 1, math.prod(space), -1),
        weights.reshape(groups, len(weights) // groups, 1, -1),
    )
    return replace(result, shape=(*signal.shape[: -len(space) - 1], len(weights), *space))


def pool(signal: Signal, window: Window, *, mean: bool) -> Signal:
    """The sum over each window, or the mean over the part of it that is not padding."""
    heard = patches(signal, window)
    counts = np.maximum((heard >= 0).sum(axis=-1, keepdims=True), 1)
    result = signal.sums(heard, 1 / counts if mean else np.ones(1))
    return replace(result, shape=(*signal.shape[: 2 - len(result.shape)], *result.shape[2:]))


def _padded(signal: Signal, pads: Sequence[tuple[int, int]]) -> Ints:
    widths = [(0, 0)] * (len(signal.shape) - len(pads)) + list(pads)
    check_size([size + sum(both) for size, both in zip(signal.shape, widths, strict=True)])
    return np.pad(signal.places, widths, constant_values=-1)


def patches(signal: Signal, window: Window) -> Ints:
    """The element `[stack, channel, *position, tap]` under the kernel, or -1 for padding."""
    rank = len(window.kernel)
    if len(signal.shape) <= rank:
        raise Malformed(f"a signal of shape {signal.shape} has too few axes for its kernel")
    space = window.positions(signal.shape)
    check_size([*signal.shape[:-rank], *space, *window.kernel], MAX_WEIGHTS)
    places = _padded(signal, window.pads)
    places = places.reshape(-1, *places.shape[-rank - 1 :])
    if np.greater(window.reach, places.shape[2:]).any():
        raise Malformed(f"its kernel is larger than its input, of shape {signal.shape}")
    views = sliding_window_view(places, window.reach, axis=tuple(range(2, rank + 2)))
    views = views[tuple(slice(None, None, n) for n in (1, 1, *window.strides, *window.dilations))]
    return views.reshape(*views.shape[: rank + 2], -1)
