"""The signal generators of the workbench: what each input plays, as one table of volts."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from neurotile._checks.arrays import Floats
from neurotile._checks.scalars import finite, one_of
from neurotile.errors import ParameterError
from neurotile.sim.stimulus import LARGEST, Waveform, is_pair

SHAPES: dict[str, dict[str, tuple[str, float]]] = {
    "as opened": {"scale": ("", 1), "offset": ("V", 0)},
    "constant": {"level": ("V", 1)},
    "pulse": {"low": ("V", 0), "high": ("V", 2), "start": ("s", 0.01), "width": ("s", 0.05)},
    "square": {"low": ("V", 0), "high": ("V", 2), "frequency": ("Hz", 20)},
    "sine": {"low": ("V", 0), "high": ("V", 2), "frequency": ("Hz", 20)},
}
"""The settings of each shape, with the unit and the first value of each."""
_SINE = 128  # samples in a cycle: the chords then lie within 0.02% of the swing
_MAX_VALUES = 1 << 23  # in the table


class Generator(NamedTuple):
    """One of `SHAPES`, with its settings."""

    shape: str
    settings: dict[str, float]


AS_OPENED = Generator("as opened", {"scale": 1.0, "offset": 0.0})


def generator(name: str, shape: object, settings: object) -> Generator:
    """A checked generator for the input `name`."""
    shape = one_of(f"the shape of {name}", shape, SHAPES)
    if not isinstance(settings, dict) or settings.keys() != SHAPES[shape].keys():
        raise ParameterError(
            f"a {shape!r} signal takes {', '.join(SHAPES[shape])}, not {settings!r:.80}"
        )
    checked = {}
    for key, (unit, _) in SHAPES[shape].items():
        low, high = (0, 1e6) if unit in ("s", "Hz") else (-LARGEST, LARGEST)
        what = f"the {key} of {name}" + (f" ({unit})" if unit else "")
        checked[key] = finite(what, settings[key], low, high)
    return Generator(shape, checked)


def joined(inputs: Mapping[str, Any]) -> Waveform:
    """Every channel of some inputs: constant vectors, or pairs `(times, volts)` of equal times."""
    pairs = [each if is_pair(each) else (np.zeros(1), [each]) for each in inputs.values()]
    times = pairs[0][0] if pairs else np.zeros(1)
    return Waveform(times, np.hstack([np.empty((len(times), 0)), *(each[1] for each in pairs)]))


def table(opened: Waveform, generators: Mapping[int, Generator], duration: float) -> Waveform:
    """The volts `[time, channel]` of `opened`, with some channels played by generators."""
    channels = opened.values.shape[1]
    played = {
        channel: _waveform(each, opened, channel, duration, _MAX_VALUES // channels)
        for channel, each in generators.items()
    }
    if not played:
        return opened
    times = np.unique(np.concatenate([each.times for each in (opened, *played.values())]))
    if len(times) > len(opened.times) + _MAX_VALUES // channels:
        raise ParameterError(f"the inputs would need {len(times):,} samples; lower a frequency")
    sides = _either_side(opened, times)
    for channel, waveform in played.items():
        sides[..., channel] = _either_side(waveform, times)
    jumps = ~np.isclose(sides[:, 0], sides[:, 1]).all(axis=1)
    kept = np.column_stack([jumps, np.ones_like(jumps)])
    return Waveform(times.repeat(2)[kept.ravel()], sides[kept])


def _either_side(waveform: Waveform, times: Floats) -> Floats:
    """The values `[time, side, ...]` just before and just after each time."""
    backwards = Waveform(-waveform.times[::-1], waveform.values[::-1])
    return np.stack([backwards.at(-times), waveform.at(times)], axis=1).astype(np.float64)


def _waveform(of: Generator, opened: Waveform, channel: int, end: float, most: int) -> Waveform:
    shape, set_to = of
    if shape == "as opened":
        return Waveform(
            opened.times, opened.values[:, channel] * set_to["scale"] + set_to["offset"]
        )
    if shape == "constant":
        return Waveform(np.zeros(1), np.array([set_to["level"]]))
    if shape == "pulse":
        times = set_to["start"] + np.array([0, 0, 1, 1]) * set_to["width"]
        heights = np.array([0, 1, 1, 0]) * (set_to["width"] > 0)
    else:
        points = _SINE if shape == "sine" else 2
        if (hertz := set_to["frequency"]) < 1e-3 or hertz * end * points > most:
            raise ParameterError(
                f"in a run of {end:g} s, a {shape} wave can have 0.001 to "
                f"{most / points / end:g} Hz, not {hertz:g}"
            )
        steps = np.arange(int(hertz * end * points) + 2)
        times, heights = steps / (hertz * points), (1 + np.sin(2 * np.pi * steps / _SINE)) / 2
        if shape == "square":
            times, heights = times.repeat(2)[1:], 1 - steps.repeat(2)[:-1] % 2
    return Waveform(times, set_to["low"] + heights * (set_to["high"] - set_to["low"]))
