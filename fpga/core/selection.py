"""Chooses signals of a network by name: whole, as `x`, or one at a time, as `x[3]`."""

import re
from collections.abc import Iterable, Mapping, Sequence

from neurotile._checks.names import Name, lookup, name_of
from neurotile._display.words import count, some
from neurotile.errors import ParameterError
from neurotile.machine import Symbols

Names = Name | Iterable[Name]
Selection = list[tuple[str, int]]
"""Each signal's label, such as `x[3]`, with the number of its channel or its neuron."""


def select_inputs(symbols: Symbols, names: Names) -> Selection:
    """The input channels that `names` stand for."""
    channels, first = {}, 0
    for name, size in symbols.inputs.items():
        channels[name], first = range(first, first + size), first + size
    return _select(channels, names, "input")


def select_neurons(symbols: Symbols, names: Names) -> Selection:
    """The neurons that `names` stand for."""
    return _select(symbols.populations, names, "population")


def left_out(symbols: Symbols, chosen: Selection) -> list[str]:
    """The labels of the channels that are not `chosen`. Refuse a channel that is chosen twice."""
    seen: set[int] = set()
    for label, channel in chosen:
        if channel in seen:
            raise ParameterError(f"the input {label} is driven twice; name it once")
        seen.add(channel)
    return [symbols.channel_name(k) for k in range(symbols.channels) if k not in seen]


def _select(groups: Mapping[str, Sequence[int]], names: Names, kind: str) -> Selection:
    if isinstance(names, Mapping) or not isinstance(names, Name | Iterable):
        raise ParameterError(
            f"{names!r:.60} names no {kind}; give a name or a list of them, "
            'and write one element as "x[3]"'
        )
    chosen: Selection = []
    for given in [names] if isinstance(names, Name) else names:
        text = name_of(given)
        whole = not isinstance(text, str) or text in groups
        element = None if whole else re.fullmatch(r"(?s)(.+)\[([0-9]{1,9})\]", text)
        name = lookup(element[1] if element else text, groups, f"there is no {kind} {{}}")
        labelled = [(f"{name}[{k}]", number) for k, number in enumerate(groups[name])]
        if element and int(element[2]) >= len(labelled):
            raise ParameterError(
                f"there is no {text}, as {name!r} has {count(len(labelled), 'element')}; "
                f"choose from {some(label for label, _ in labelled)}"
            )
        chosen += [labelled[int(element[2])]] if element else labelled
    return chosen


def literal(label: str) -> str:
    """A signal's label as Markdown that shows it as text, in a table too."""
    return "`" + " ".join(label.replace("`", "'").replace("|", r"\|").split()) + "`"
