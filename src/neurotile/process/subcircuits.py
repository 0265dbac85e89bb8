"""The subcircuits of a set of cells: the reference ones, with any of a user's in their place."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from neurotile._files.text import read_text
from neurotile.errors import FileError, ParameterError
from neurotile.process import reference
from neurotile.process.reference import PARAMETERS, PORTS, SHARED, SIGNS, Count
from neurotile.process.sizes import Sizes

_GROUNDS = ("0", "gnd", "vss")
_ALLOWED = (
    ".subckt",
    ".ends",
    ".param",
    ".model",
    ".func",
    ".nodeset",
    ".if",
    ".else",
    ".elseif",
    ".endif",
)


class Own(NamedTuple):
    """A user's subcircuit. `ports` says what each of its ports is, if their names do not."""

    file: Path
    subcircuit: str
    area: float  # m²; for a synapse, of one unit
    ports: tuple[str, ...] | None


class Subcircuits(NamedTuple):
    """The text that defines `nt_converter` and the other cells, and the terms of their areas."""

    text: str
    areas: tuple[tuple[str, float, float], ...]  # a cell, and the two fields of a `Count`
    own: tuple[str, ...] = ()  # the cells that are a user's

    def area(self, cell: str, parameter: float = 1.0) -> float:
        """Square metres."""
        return float(sum(m2 * parameter**power for name, m2, power in self.areas if name == cell))


def assemble(sizes: Sizes, own: Mapping[str, Own] | None = None) -> Subcircuits:
    """The cells at some sizes."""
    texts, own = reference.subcircuits(sizes), own or {}
    areas = {
        name: [each.area for each in parts] for name, parts in reference.parts_of(sizes).items()
    }
    files = {each.file: _definitions(each.file) for each in own.values()}
    defined = {f"{kind}_{cell}": "neurotile" for kind in ("nt", "exact") for cell in PORTS}
    for path, text in files.items():
        for name in _heads(text):
            if defined.setdefault(name, str(path)) != str(path):
                raise FileError(f"{path}: {defined[name]} has a subcircuit {name!r} too; rename it")
    for cell, each in own.items():
        texts[cell] = _wrapper(cell, each, files[each.file])
        areas[cell] = [Count(each.area, cell in SIGNS)]
    terms = [
        (cell, sum(each.factor for each in counts if each.power == power), float(power))
        for cell, counts in areas.items()
        for power in sorted({each.power for each in counts})
    ]
    return Subcircuits("\n".join([*files.values(), *texts.values()]), tuple(terms), tuple(own))


def check_cards(text: str) -> None:
    """Refuse text that would do more than define subcircuits, such as run a command."""
    for number, line in enumerate(text.split("\n"), 1):
        word = "".join(line.split()[:1]).lower()
        if (word.startswith(".") and word.partition("(")[0] not in _ALLOWED) or word[:2] == "*#":
            raise ParameterError(
                f"line {number}: {word!r:.40} has no place among subcircuits; keep only their "
                "definitions, since neurotile loads the kit and runs the analyses"
            )


def _definitions(path: Path) -> str:
    """A user's file, with its comments and its closing `.end` made blank."""
    text = re.sub(r"(?im)^\s*?(\*.*|\.end[ \t]*)$|(;|[ \t]\$ ).*", "", read_text(path))
    try:
        check_cards(text)
    except ParameterError as error:
        raise FileError(f"{path}, {error}") from None
    depth = 0
    for card in _cards(text):
        word = card.split()[0]
        if not depth and not word.startswith("."):
            raise FileError(f"{path}: {card!r:.60} lies outside any subcircuit; remove it")
        depth += (word == ".subckt") - (word == ".ends")
    if depth:
        raise FileError(f"{path}: its .subckt and .ends lines do not pair up; add the missing one")
    return re.sub(r"\n\s*\n", "\n", text).strip()


def _cards(text: str) -> Iterator[str]:
    joined = re.sub(r"\s*=\s*", "=", re.sub(r"\n\s*\+", " ", text.lower()))
    return filter(None, map(str.strip, joined.split("\n")))


def _heads(text: str) -> dict[str, list[str]]:
    """The ports and parameters of each subcircuit."""
    heads = [card.split()[1:] for card in _cards(text) if card.startswith(".subckt ")]
    return {head[0]: head[1:] for head in heads}


def _wrapper(cell: str, own: Own, text: str) -> str:
    """Our cell's subcircuit, with the user's inside it."""
    found, name = _heads(text), own.subcircuit.lower()
    if name not in found:
        raise FileError(
            f"{own.file}: it has no subcircuit {own.subcircuit!r}; for the {cell}, name one of "
            f"those that it has: {', '.join(found) or 'none'}"
        )
    place = f"{own.file}: subcircuit {own.subcircuit!r}"
    words = [word for word in found[name] if word != "params:"]
    count = next((k for k, word in enumerate(words) if "=" in word), len(words))
    ports = [port.lower() for port in own.ports or words[:count]]
    if len(ports) != count:
        raise FileError(
            f"{place} has {count} ports ({' '.join(words[:count])}), but cells.{cell}.ports "
            f"lists {len(ports)}; list one for each"
        )
    ours = PORTS[cell]
    signals = [port for port in ports if port not in (*_GROUNDS, *SHARED)]
    if sorted({*signals, "vdd"}) != sorted(ours):
        raise FileError(
            f"{place} has the ports {' '.join(ports)}, but the {cell} must have "
            f"{' '.join(ours)}; rename them, or say which is which in cells.{cell}.ports"
        )
    parameter = PARAMETERS.get(cell)
    if parameter and not any(word.startswith(f"{parameter}=") for word in words):
        raise FileError(f"{place} lacks the parameter {parameter}; add {parameter}=1 to its line")
    nodes = " ".join("0" if port in _GROUNDS else port for port in ports)
    passed = f" {parameter}={{{parameter}}}" if parameter else ""
    return f"{reference.heading(cell)}\nXown {nodes} {name}{passed}\n.ends"
