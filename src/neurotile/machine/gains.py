"""Gain codes: how a synapse's stored bits select its gain."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neurotile._checks.arrays import real
from neurotile._checks.scalars import finite, positive, whole
from neurotile.errors import ParameterError

MAX_BITS = 12


@dataclass(frozen=True)
class GainCode:
    """The gain magnitude of every code. The sign is a separate bit.

    Each low bit of a code switches one of `mirrors` into a sum, and the high bits pick one of
    `ranges` to multiply it. Without mirrors, `ranges` is a plain table.

    Parameters
    ----------
    mirrors
        The gain of each current mirror, from the lowest bit up.
    ranges
        The factors that the high bits choose from. Their number must be a power of two.
    """

    mirrors: tuple[float, ...]
    ranges: tuple[float, ...] = (1.0,)

    def __post_init__(self) -> None:
        mirrors = tuple(positive("a mirror's gain", gain) for gain in self.mirrors)
        ranges = tuple(finite("a gain", gain, low=0) for gain in self.ranges)
        object.__setattr__(self, "mirrors", mirrors)
        object.__setattr__(self, "ranges", ranges)
        if len(ranges).bit_count() != 1:
            raise ParameterError(f"a gain code needs 1, 2, 4, 8, ... ranges, not {len(ranges)}")
        if not 1 <= self.bits <= MAX_BITS:
            raise ParameterError(f"a gain code must have 1 to {MAX_BITS} bits, not {self.bits}")
        if self.table[0] != 0 or self.largest == 0:
            raise ParameterError("a gain table must start with 0 and hold a gain above 0")

    @classmethod
    def exponent(cls) -> Self:
        """A 3-bit linear gain times one of four constants: the default."""
        return cls((1, 2, 4), (1 / 32, 1 / 8, 1 / 2, 10 / 7))

    @classmethod
    def sum(cls) -> Self:
        """Five gains, one switched by each bit: the scheme of the chip that was built."""
        return cls((1 / 32, 7 / 32, 3 / 4, 2, 7))

    @classmethod
    def from_table(cls, gains: Iterable[float]) -> Self:
        """A code that selects from any table of magnitudes.

        Parameters
        ----------
        gains
            Magnitudes of gain, in the order of their codes. Zero is put first if it is absent, and
            fills any spare codes.
        """
        table = list(gains)
        if not table or table[0] != 0:
            table.insert(0, 0.0)
        spare = (1 << (len(table) - 1).bit_length()) - len(table)
        return cls((), (*table, *[0.0] * spare))

    @property
    def bits(self) -> int:
        """Bits of magnitude."""
        return len(self.mirrors) + len(self.ranges).bit_length() - 1

    @cached_property
    def table(self) -> NDArray[np.float64]:
        """The magnitude of each code."""
        sums = np.zeros(1) if self.mirrors else np.ones(1)
        for mirror in self.mirrors:
            sums = np.concatenate([sums, sums + mirror])
        table = np.outer(self.ranges, sums).ravel()
        table.flags.writeable = False
        return table

    @cached_property
    def levels(self) -> NDArray[np.float64]:
        """The distinct magnitudes, rising from 0."""
        levels = np.unique(self.table)
        levels.flags.writeable = False
        return levels

    @cached_property
    def _codes(self) -> NDArray[np.int64]:
        """The first code of each level."""
        return np.unique(self.table, return_index=True)[1]

    @property
    def largest(self) -> float:
        """The largest gain of one synapse."""
        return float(self.table.max())

    def decode(self, words: ArrayLike) -> NDArray[np.float64]:
        """The signed gains that synapse words stand for.

        Parameters
        ----------
        words
            Codes as in `Settings.weights`: the magnitude's code, with the sign bit above it.
        """
        gains, words = np.concatenate([self.table, 0.0 - self.table]), np.asarray(words)
        for end in (words.min(initial=0), words.max(initial=0)):
            whole("a synapse word", end.item(), 0, len(gains) - 1)
        return np.asarray(gains[words])

    def nearest(self, gains: ArrayLike) -> NDArray[np.float64]:
        """The nearest signed gains that one synapse holds. A tie goes to the smaller magnitude.

        Parameters
        ----------
        gains
            Signed gains, of any shape.
        """
        gains = real("gains", gains).astype(np.float64, copy=False)
        return np.asarray(np.sign(gains) * self.levels[nearest_level(self.levels, gains)] + 0.0)

    def encode(self, gains: ArrayLike) -> NDArray[np.uint16]:
        """The synapse words of the `nearest` gains, as `Settings.weights` holds them.

        Parameters
        ----------
        gains
            Signed gains, of any shape.
        """
        gains = real("gains", gains).astype(np.float64, copy=False)
        if np.isnan(gains).any():
            raise ParameterError("gains holds nan, which no synapse can store; give numbers")
        code = self._codes[nearest_level(self.levels, gains)]
        return np.asarray(code | ((gains < 0) & (code > 0)) << self.bits, dtype=np.uint16)


def nearest_level(levels: NDArray[np.floating], gains: Any) -> Any:
    """Which of some rising magnitudes is nearest to each gain, in NumPy or JAX arrays.

    This is the only rounding of gains. A tie goes to the smaller magnitude.
    """
    xp = gains.__array_namespace__()
    return xp.searchsorted((levels[1:] + levels[:-1]) / 2, abs(gains))
