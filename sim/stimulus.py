"""Inputs as users give them to machines and blocks: constants, samples or functions of time."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from copy import copy
from functools import partial
from typing import Any, NamedTuple, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from neurotile._checks.arrays import Array, Floats, bounded, floats
from neurotile._checks.names import by_name, lookup
from neurotile.errors import NeurotileWarning, ParameterError
from neurotile.sim.clock import BRIEFEST, NANOSECOND, Ticks, to_ticks

Inputs = Mapping[Any, ArrayLike | Callable[[float], ArrayLike] | tuple[ArrayLike, ArrayLike]]
"""A signal for each input, by its name or its handle."""
Check = Callable[[str, object, int | None], Floats]
"""Takes a description, values, and how many times they are for, or None for one instant."""

LARGEST = 1e3
"""Volts. More is surely a wrong unit, and would swamp single-precision sums."""
TOLERANCE = 4e-3
"""Volts: the default for a run, which is 0.1% of full scale."""
_IN_VOLTS = "signals are in volts, and the machine works from 0 to a few"
_GRID = 10_000 * NANOSECOND  # between calls of a function: the default neuron's time constant
_STRAIGHT = 1 / 40  # of the tolerance: how near to a chord a function counts as straight
_REFINED = 16  # knots to plan for, in each interval of a function's grid
_MOST_VALUES = 1 << 24  # in a function's table


class Waveform(NamedTuple):
    """Values joined by straight lines, and held outside their times. A repeated time is a jump."""

    times: Array  # in ticks for a machine's engine, and in seconds for a block
    values: Floats  # [time, ...]

    def __call__(self, t: float) -> Any:
        """The value just before `t`: what a solver sees as it arrives there."""
        times, values = self
        if (after := int(times.searchsorted(t))) in (0, len(times)):
            return values[min(after, len(times) - 1)]
        start, before = times[after - 1], values[after - 1]
        return before + (t - start) / (times[after] - start) * (values[after] - before)

    def at(self, times: Array) -> Floats:
        """The values just after each of `times`."""
        if len(self.times) == 1:
            return np.repeat(self.values, len(times), axis=0)
        after = self.times.searchsorted(times, "right")
        left, right = np.maximum(after - 1, 0), np.minimum(after, len(self.times) - 1)
        spans = np.where(left == right, np.inf, self.times[right] - self.times[left])
        share = ((times - self.times[left]) / spans).reshape(-1, *[1] * (self.values.ndim - 1))
        before = self.values[left].astype(np.float64, copy=False)
        return np.asarray(before + share * (self.values[right] - before))

    def window(self, start: float, stop: float) -> "Waveform":
        """The fewest samples that decide the values from `start` to `stop`."""
        kept = _enclosing(self.times, start, stop)
        return Waveform(self.times[kept], self.values[kept])

    def by_input(self, sizes: Mapping[str, int]) -> dict[str, tuple[Floats, Floats]]:
        """The channels as a pair `(times, values)` for each input."""
        parts = np.split(self.values, np.cumsum(list(sizes.values()), dtype=int), axis=1)
        return {name: (self.times, part) for name, part in zip(sizes, parts, strict=False)}


def _enclosing(times: Array, start: float, stop: float) -> slice:
    first = max(int(times.searchsorted(start, "right")) - 1, 0)
    return slice(first, max(int(times.searchsorted(stop)), first) + 1)


class Function:
    """A user's function of time in seconds, whose answers are checked."""

    def __init__(self, what: str, function: Callable[[float], Any], check: Check) -> None:
        self._what, self._function, self._check = what, function, check

    def __call__(self, t: float) -> Any:
        """The value at `t`."""
        return self._checked(t, self._function(t)).copy()[()]

    def at(self, times: Floats) -> Floats:
        """The values at each of `times`."""
        # Copy each answer, in case the function fills and returns the same array every time.
        rows = [copy(self._function(t)) for t in times.tolist()]
        try:
            return np.array(self._check(self._what, rows, len(rows)), np.float64)
        except ParameterError:  # the slow way finds the time at fault
            return np.array(list(map(self._checked, times, rows)))

    def window(self, start: float, stop: float) -> Self:
        """Itself: it has no samples to leave out."""
        return self

    def _checked(self, t: float, value: object) -> Floats:
        return self._check(f"{self._what} at {t:g} s", value, None)


Signal = Waveform | Function


def as_signal(what: str, value: Any, check: Check) -> Signal:
    """A constant, a function of time or a pair `(times, values)`, checked, in seconds."""
    if not is_pair(value):
        if callable(value):
            return Function(what, value, check)
        return Waveform(np.zeros(1), check(what, value, None)[None])
    times = floats(f"the times of {what}", value[0])
    if times.ndim != 1 or not len(times):
        raise ParameterError(f"{what} has times of shape {times.shape}; give at least one time")
    for k in np.flatnonzero(np.diff(times) < 0):
        raise ParameterError(
            f"the times of {what} fall from {times[k]:g} to {times[k + 1]:g} s "
            f"at index {k + 1}; sort them"
        )
    return Waveform(times, check(what, value[1], len(times)))


class Feed:
    """An input too long for memory: pieces `(times, volts)`, taken as one run needs them."""

    def __init__(self, pieces: Iterable[tuple[Floats, Floats]]) -> None:
        self._pieces = (Waveform(to_ticks(times), volts) for times, volts in pieces)
        self._held = next(self._pieces)

    def at(self, ticks: Ticks) -> Floats:
        return self.window(int(ticks.min()), int(ticks.max())).at(ticks)

    def window(self, start: int, stop: int) -> Waveform:
        parts = [self._held.window(start, self._held.times[-1])]
        while parts[-1].times[-1] < stop and (piece := next(self._pieces, None)):
            parts.append(piece)
        self._held = Waveform(*map(np.concatenate, zip(*parts, strict=True)))
        return self._held.window(start, stop)


class _Tables(NamedTuple):
    """Inputs that are sampled at the same ticks."""

    times: Ticks
    values: list[Floats]

    def at(self, ticks: Ticks) -> Floats:
        return np.hstack([Waveform(self.times, each).at(ticks) for each in self.values])

    def window(self, start: int, stop: int) -> Waveform:
        kept = _enclosing(self.times, start, stop)
        return Waveform(self.times[kept], np.concatenate([v[kept] for v in self.values], axis=1))


class Stimulus:
    """The checked inputs of a run, for a configuration whose inputs have the given `sizes`.

    A `tolerance` below the default sharpens jumps, and follows functions more closely.
    """

    def __init__(
        self, sizes: Mapping[str, int], inputs: Inputs | None, tolerance: float = TOLERANCE
    ) -> None:
        given, tolerance = match_inputs(sizes, inputs), min(tolerance, TOLERANCE)
        self._sources: list[_Source] = []
        seconds = np.empty(0)  # the times of the last source, if it has any
        for name, size in sizes.items():
            signal = _signal(name, size, given[name])
            times = signal.times if isinstance(signal, Waveform) else np.empty(0)
            if isinstance(signal, Waveform) and np.array_equal(times, seconds):
                cast(_Tables, self._sources[-1]).values.append(signal.values)
            else:
                self._sources.append(_source(name, signal, tolerance))
            seconds = times

    @property
    def repeatable(self) -> bool:
        """Whether it can be read again from its start."""
        return not any(isinstance(each, Feed) for each in self._sources)

    @property
    def density(self) -> float:
        """About how many knots its table has in a second. Sources may share their times."""
        tables = [each.times for each in self._sources if isinstance(each, _Tables)]
        grids = {(len(knots) - 1, int(knots[-1] - knots[0])) for knots in tables}
        sampled = sum(count / max(span, _GRID * count, 1) for count, span in grids)
        return 1e12 * (sampled + (len(tables) < len(self._sources)) * _REFINED / _GRID)

    def at(self, times: ArrayLike) -> Floats:
        """The voltages `[time, channel]` at `times` in seconds."""
        ticks = np.atleast_1d(to_ticks(times))
        return np.hstack([np.empty((len(ticks), 0)), *(each.at(ticks) for each in self._sources)])

    def table(self, start: int, stop: int) -> Waveform:
        """Every channel over a span of ticks. The first and last knots enclose the span."""
        parts = [source.window(start, stop) for source in self._sources]
        knots = parts[0].times if parts else np.empty(0, np.int64)
        for part in parts[1:]:
            if not np.array_equal(part.times, knots):
                knots = np.union1d(knots, part.times)
        if not len(knots) or knots[0] > start:
            knots = np.append(start, knots)
        if len(knots) == 1 or knots[-1] < stop:
            knots = np.append(knots, max(stop, knots[-1] + 1))
        knots = knots[_enclosing(knots, start, max(stop, start + 1))]
        volts = [p.values if np.array_equal(p.times, knots) else p.at(knots) for p in parts]
        if len(volts) != 1:
            volts = [np.hstack([np.empty((len(knots), 0)), *volts])]
        return Waveform(knots, volts[0].astype(np.float64, copy=False))


def sampled(inputs: Inputs | None, times: Floats) -> dict[str, Floats]:
    """Each input at `times`, with as many columns as it has itself."""
    found = {}
    for name, value in by_name("inputs", inputs, "names to signals").items():
        row: Any = value
        if callable(value):
            row = value(float(times[0]))
        elif is_pair(value):
            row = as_volts(f"input {name!r}", row[1][:1])
        size = max(as_volts(f"input {name!r}", row).size, 1)
        found[name] = _source(name, _signal(name, size, value), TOLERANCE).at(to_ticks(times))
    return found


def match_inputs(sizes: Mapping[str, int], inputs: Mapping[str, Any] | None) -> dict[str, Any]:
    """`inputs` in the order of `sizes`. Refuse a name that only one of them has."""
    example = next(iter(sizes), "x")
    inputs = by_name("inputs", inputs, f"names to signals, such as {{{example!r}: ...}}")
    for name in inputs:
        lookup(name, sizes, "there is no input {}")
    for name in sizes:
        if name not in inputs:
            raise ParameterError(
                f"input {name!r} has no signal; to ground it, give {{{name!r}: 0}}"
            )
    return {name: inputs[name] for name in sizes}


def constant_rows(
    sizes: Mapping[str, int], inputs: Mapping[str, ArrayLike] | None
) -> tuple[Floats, bool]:
    """The voltages `[case, channel]`, and whether only one case was given, as plain vectors."""
    given = {
        name: as_volts(f"input {name!r}", value)
        for name, value in match_inputs(sizes, inputs).items()
    }
    lengths = [len(volts) for volts in given.values() if volts.ndim == 2]
    cases = lengths[0] if lengths else 1
    for name, volts in given.items():
        if volts.shape not in ((), (sizes[name],), (cases, sizes[name])):
            raise ParameterError(
                f"input {name!r} has shape {volts.shape}; give {sizes[name]} voltages, "
                "or a row of as many for each case"
            )
    columns = (np.broadcast_to(volts, (cases, sizes[name])) for name, volts in given.items())
    return np.hstack([np.empty((cases, 0)), *columns]), not lengths


def as_volts(what: str, values: object) -> Floats:
    """`values` as an array of voltages. Refuse what is not one."""
    return bounded(what, values, LARGEST, _IN_VOLTS).astype(np.float64, copy=False)


def as_vector(what: str, values: object, size: int) -> Floats:
    """`size` voltages, from as many or from one for all."""
    volts = as_volts(what, values)
    if volts.shape not in ((), (size,)):
        raise ParameterError(
            f"{what} has shape {volts.shape}; give {size} voltages, or one number for all"
        )
    return np.broadcast_to(volts, size)


def is_pair(value: object) -> bool:
    """Whether a signal is `(times, values)`, and not two constants."""
    return isinstance(value, tuple | list) and len(value) == 2 and np.iterable(value[0])


def _signal(name: str, size: int, value: object) -> Signal | Feed:
    if isinstance(value, Feed):
        return value
    return as_signal(f"input {name!r}", value, partial(_channels, size))


def _source(name: str, signal: Signal | Feed, tolerance: float) -> "_Source":
    if isinstance(signal, Feed):
        return signal
    edge = max(round(NANOSECOND * tolerance / TOLERANCE), BRIEFEST)
    if isinstance(signal, Function):
        return _Sampler(name, signal, _STRAIGHT * tolerance, edge)
    ticks = to_ticks(signal.times)
    if (np.diff(ticks) < edge).any():  # an engine takes no jumps, so each becomes a brief ramp
        spacing = edge * np.arange(len(ticks))
        ticks = np.minimum.accumulate((ticks - spacing)[::-1])[::-1] + spacing
    return _Tables(ticks, [signal.values])


def _channels(size: int, what: str, values: object, rows: int | None) -> Floats:
    """The `Check` of a machine's input."""
    if rows is None:
        return as_vector(what, values, size)
    volts = bounded(what, values, LARGEST, _IN_VOLTS)
    if volts.shape not in ((rows, size), (rows,)) or volts.size != rows * size:
        raise ParameterError(
            f"{what} has times of shape {(rows,)} and values of shape {volts.shape}; "
            f"give one row of {size} for each time"
        )
    return volts.reshape(rows, size)


class _Sampler(NamedTuple):
    """Calls a function on a grid of ticks, and more finely wherever it is not straight."""

    name: str
    function: Function
    straight: float  # volts
    edge: int  # ticks to which a jump is located

    def at(self, ticks: Ticks) -> Floats:
        return self.function.at(ticks / 1e12)

    def window(self, start: int, stop: int) -> Waveform:
        knots = np.unique(np.r_[start, np.arange(-(-start // _GRID) * _GRID, stop, _GRID), stop])
        volts = self.at(knots)
        # A function that draws random numbers is straight nowhere, however often it is called.
        steady = np.ones(volts.shape[1], bool)
        bent = np.abs(np.diff(volts, 2, axis=0)) > self.straight
        if (some := np.flatnonzero(bent.any(axis=1))[:8] + 1).size:
            steady = (self.at(knots[some]) == volts[some]).all(axis=0)
        corner = np.r_[True, (bent & steady).any(axis=1), True]
        doubtful = np.flatnonzero((corner[:-1] | corner[1:])[: len(knots) - 1])
        most = max(_MOST_VALUES, 4 * volts.size)
        while len(doubtful := doubtful[knots[doubtful + 1] - knots[doubtful] > self.edge]):
            if volts.size + 2 * len(doubtful) * volts.shape[1] > most:
                warnings.warn(
                    f"input {self.name!r} has too many edges or bends to follow, so the run may be "
                    f"off from {start / 1e12:g} s; use a shorter sample, or give (times, values)",
                    NeurotileWarning,
                    stacklevel=2,
                )
                break
            # Look at the thirds: a wave crosses its chord in the middle, where it changes its bend.
            thirds = knots[doubtful, None] + np.diff(knots)[doubtful, None] * [1, 2] // 3
            found, chords = self.at(thirds.ravel()), Waveform(knots, volts).at(thirds.ravel())
            keep = (
                ((np.abs(found - chords) > self.straight) & steady).reshape(len(thirds), -1).any(1)
            )
            split = doubtful[keep]
            knots = np.insert(knots, split.repeat(2) + 1, thirds[keep].ravel())
            volts = np.insert(volts, split.repeat(2) + 1, found[keep.repeat(2)], axis=0)
            doubtful = ((split + 2 * np.arange(len(split)))[:, None] + [0, 1, 2]).ravel()
        return Waveform(knots, volts)


_Source = _Tables | Feed | _Sampler
