"""Stimulus files: a time column, and a column of volts for each element of each input."""

from collections.abc import Mapping

import numpy as np

from neurotile._checks.arrays import Floats
from neurotile._checks.names import by_name
from neurotile._checks.scalars import whole
from neurotile._files.columns import Column, read_columns
from neurotile._files.disk import StrPath
from neurotile._files.labels import elements
from neurotile._files.units import Quantity
from neurotile.errors import FileError, ParameterError
from neurotile.sim.stimulus import LARGEST
from neurotile.sim.stimulus_columns import Choice, assign, channels, parse_choice

_LATEST = 1e6  # s: a first time past this is a date


def read_stimulus(
    path: StrPath, sizes: Mapping[str, int], *, columns: Choice | None = None
) -> dict[str, tuple[Floats, Floats]]:
    """Read the inputs of a run from a table, such as an oscilloscope or SPICE exports.

    Parameters
    ----------
    path
        A text table, usually headed `t,x[0],x[1]`. A repeated time is a step.
    sizes
        The size of each input. For a compiled network, this is `config.symbols.inputs`.
    columns
        Which column is which and in what unit, where the file does not say or is wrong:
        `"t=1:ms,x[0]=CH2:mV"`, or `{"t": "1:ms", "x[0]": "CH2:mV"}`. A column is its heading or
        its number from 1. A whole input takes a range, `x=2..5`, and `x:mV` gives only a unit.

    Returns
    -------
    dict
        `{name: (times, values)}` in seconds and volts, as `simulate` takes it.
    """
    if not isinstance(sizes, Mapping):
        raise ParameterError(f"sizes cannot be {sizes!r:.60}; give config.symbols.inputs")
    sizes = by_name("sizes", sizes, "inputs to sizes")
    sizes = {name: whole(f"sizes[{name!r}]", size) for name, size in sizes.items()}
    if not (names := channels(sizes)):
        raise FileError(f"{path}: the network has no inputs; run it without a stimulus")
    chosen = parse_choice("" if columns is None else columns, sizes)
    remedy = (
        ". You can also say which column is which and in what unit, as in "
        f"--input-columns 't=1:ms,{names[0]}=2:mV' (columns= in Python)"
    )
    file = read_columns(
        path, lambda title: bool(elements(title, sizes)), remedy, skip_text=bool(chosen)
    )
    clock, *signals = assign(file, sizes, chosen).values()
    wanted: dict[Column, Quantity] = {clock: "seconds", **dict.fromkeys(signals, "volts")}
    converted = file.convert(wanted)
    times = converted[clock]
    if (back := np.flatnonzero(np.diff(times) < 0)).size:
        row = back[0] + 1
        raise FileError(
            f"{path}, line {file.lines[row]}: time goes back from {times[row - 1]:g} s to "
            f"{times[row]:g} s; sort the rows by time{'' if clock.title else remedy}"
        )
    if times[0] > _LATEST:
        raise FileError(
            f"{path}, line {file.lines[0]}: time starts at {times[0]:g} s, but a run starts at 0; "
            "subtract the first time from them all"
        )
    for name, each in zip(names, signals, strict=True):
        if (far := np.flatnonzero(np.abs(converted[each]) >= LARGEST)).size:
            raise FileError(
                f"{path}, line {file.lines[far[0]]}: {each} is {converted[each][far[0]]:g} V, and "
                f"the machine works with a few; for millivolts, head it '{name} (mV)'{remedy}"
            )
    values = np.column_stack([converted[each] for each in signals])
    parts = np.split(values, np.cumsum(list(sizes.values()))[:-1], axis=1)
    return {name: (times, part) for name, part in zip(sizes, parts, strict=True)}
