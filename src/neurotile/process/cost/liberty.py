"""A library of standard cells, from its Liberty file: functions, areas, leakage and energies.

Figures are in SI units, and are means over the states of a cell in which it is not being reset.
"""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from neurotile._checks.arrays import Floats, Mask
from neurotile._files.text import read_text
from neurotile.errors import FileError

EDGE = 0.3e-9
"""Seconds that every edge is assumed to take."""

_TOKEN = re.compile(r'/\*.*?\*/|("[^"]*"|[(){}:;]|[^\s(){}:;",\\]+)', re.DOTALL)
_PREFIXES = {"": 1.0, "m": 1e-3, "u": 1e-6, "n": 1e-9, "p": 1e-12, "f": 1e-15}
_OPERATORS = {"|": "|", "+": "|", "&": "&", "*": "&", "^": "^"}


@dataclass
class Group:
    """`kind(name) { ... }`. Each attribute is a list of words."""

    kind: str
    name: str
    attributes: dict[str, list[str]] = field(default_factory=dict)
    groups: list["Group"] = field(default_factory=list)

    def all(self, *kinds: str) -> list["Group"]:
        """The groups of some kinds that it holds."""
        return [group for group in self.groups if group.kind in kinds]

    def text(self, key: str, default: str = "") -> str:
        """A simple attribute."""
        return self.attributes.get(key, [default])[0]

    def numbers(self, key: str) -> Floats:
        """The rows of a table."""
        rows = [re.split(r"[\s,\\]+", row.strip()) for row in self.attributes[key]]
        return np.array(rows, np.float64)


class Units(NamedTuple):
    """Of the file's numbers."""

    seconds: float
    farads: float
    watts: float


def evaluate(expression: str, pins: Mapping[str, Mask]) -> Mask:
    """A Liberty function of some pins."""
    tokens = re.findall(r"\w+|\S", expression)[::-1]

    def term() -> Mask:
        if (token := tokens.pop()) == "!":
            return ~term()
        if token != "(":
            return np.array(token == "1") if token.isdigit() else pins[token]
        value = joined("|&^")
        tokens.pop()
        return value

    def joined(operators: str) -> Mask:
        """The weakest operator comes first."""
        if not operators:
            return term()
        value = joined(operators[1:])
        while tokens and _OPERATORS.get(tokens[-1]) == operators[0]:
            tokens.pop()
            other = joined(operators[1:])
            value = {"|": value | other, "&": value & other, "^": value ^ other}[operators[0]]
        return value

    return joined("|&^")


class Cell:
    """A gate, flip-flop or latch with one output."""

    def __init__(self, group: Group, units: Units) -> None:
        self._group, self._units = group, units
        pins = group.all("pin")
        self._inputs = {pin.name: pin for pin in pins if pin.text("direction") == "input"}
        (self._output,) = (pin for pin in pins if pin.text("direction") == "output")
        self.name, self.output, self.inputs = group.name, self._output.name, list(self._inputs)
        self.area = float(group.text("area")) * 1e-12
        self.store = next(iter(group.all("ff", "latch")), None)
        rows = list(itertools.product([False, True], repeat=len(self.inputs)))
        self._states = dict(zip(self.inputs, np.array(rows, bool).T[::-1], strict=True))
        self._working = ~self.table(self.store.text("clear", "0") if self.store else "0")

    def table(self, expression: str | None = None) -> Mask:
        """The truth table of an expression, or of the output. Input `k` is bit `k` of its index."""
        values = evaluate(expression or self._output.text("function"), self._states)
        return np.broadcast_to(values, 1 << len(self.inputs))

    @cached_property
    def leakage(self) -> float:
        """Watts."""
        groups = self._group.all("leakage_power")
        return self._mean((each, float(each.text("value"))) for each in groups) * self._units.watts

    def capacitance(self, pin: str) -> float:
        """Farads of an input."""
        return float(self._inputs[pin].text("capacitance")) * self._units.farads

    def input_energy(self, pin: str) -> float:
        """Joules inside the cell for one edge at an input, apart from what the output takes."""
        groups = self._inputs[pin].all("internal_power")
        return self._mean((each, float(self._edge(each, np.zeros(1))[0])) for each in groups)

    def output_energy(self, loads: Floats) -> Floats:
        """Joules inside the cell for one edge of its output, into each of `loads` farads."""
        reset = re.findall(r"\w+", self.store.text("clear")) if self.store else []
        groups = self._output.all("internal_power")
        arcs = [self._edge(each, loads) for each in groups if each.text("related_pin") not in reset]
        return np.asarray(np.mean(arcs, axis=0)) if arcs else np.zeros(len(loads))

    def _mean(self, figures: Iterable[tuple[Group, float]]) -> float:
        """Over the states. A figure with a condition takes the place of one without."""
        values = np.zeros(len(self._working))
        for group, value in sorted(figures, key=lambda each: "when" in each[0].attributes):
            values[self.table(group.text("when", "1"))] = value
        return float(values[self._working].mean())

    def _edge(self, group: Group, loads: Floats) -> Floats:
        """The mean of a rise and a fall. A load beyond the table counts as its last."""
        seconds, farads, _ = self._units
        energies = []
        for table in group.all("rise_power", "fall_power"):
            edges = table.numbers("index_1")[0] * seconds
            columns = table.numbers("values").reshape(len(edges), -1).T
            row = [np.interp(EDGE, edges, column) for column in columns]
            sizes = table.numbers("index_2")[0] * farads if len(row) > 1 else np.zeros(1)
            energies.append(np.interp(loads, sizes, row))
        return np.asarray(np.mean(energies, axis=0) * farads)  # its unit is farads × volts²


class Library:
    """The cells of one Liberty file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        words = (word for word in _TOKEN.findall(read_text(path)) if word)
        try:
            (self._top,) = _fill(Group("", ""), words).all("library")
            count, farads = self._top.attributes["capacitive_load_unit"]
            time, power = (self._top.text(key) for key in ("time_unit", "leakage_power_unit"))
            self._units = Units(_unit(time), _unit(count + farads), _unit(power))
            self.name, self.supply = self._top.name, float(self._top.text("nom_voltage"))
        except (KeyError, StopIteration, ValueError):
            raise FileError(
                f"{path}: this is no whole Liberty library; install the kit again"
            ) from None
        self._groups = {group.name: group for group in self._top.all("cell")}

    def cell(self, name: str) -> Cell:
        """One cell, by its full name."""
        return Cell(self._groups[name], self._units)

    def names(self) -> list[str]:
        """Of all its cells."""
        return list(self._groups)


def _unit(text: str) -> float:
    """Such as `1ns`."""
    number, prefix = re.split(r"(?=[a-z])", text.lower()[:-1] + "z", maxsplit=1)
    return float(number) * _PREFIXES[prefix[:-1]]


def _fill(group: Group, words: Iterator[str]) -> Group:
    """Read statements up to the end of a group."""
    for key in words:
        if key == "}":
            return group
        if next(words) == ":":
            group.attributes[key] = _until(";", words)
            continue
        arguments = _until(")", words)
        if next(words) == "{":
            group.groups.append(_fill(Group(key, "".join(arguments)), words))
        else:
            group.attributes[key] = arguments
    if group.kind:
        raise ValueError("the file ends inside a group")
    return group


def _until(end: str, words: Iterator[str]) -> list[str]:
    return [word.strip('"') for word in itertools.takewhile(end.__ne__, words)]
