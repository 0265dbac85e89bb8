"""The network file: TOML, both ways and without loss."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Protocol

from neurotile._files.disk import StrPath, write_text
from neurotile._files.toml import check_format, check_keys, read_toml
from neurotile.errors import FileError, NeurotileError, ParameterError
from neurotile.network import weights_file
from neurotile.network.records import Connection, Input, Population

FORMAT = 1


class Declarations(Protocol):
    """What a file needs of the `Network` that it fills."""

    def __getitem__(self, name: str) -> Input | Population: ...
    def input(self, name: str, size: int) -> Input: ...
    def population(self, name: str, size: int) -> Population: ...
    def connect(self, source: str, target: str, weights: Any, *, tau: Any) -> Connection: ...


def save(
    path: StrPath, inputs: Iterable[Input], cells: Iterable[Population], links: Iterable[Connection]
) -> None:
    """Write one self-contained file. It is laid out here so that a matrix looks like one."""
    lines = [f"format = {FORMAT}"]
    for each in inputs:
        lines += ["", f"[inputs.{_key(each.name)}]", f"size = {each.size}"]
    for group in cells:
        lines += ["", f"[populations.{_key(group.name)}]", f"size = {group.size}"]
        for key, values in (("threshold", group.threshold), ("floor", group.floor)):
            if (values != values[0]).any():
                lines.append(f"{key} = {weights_file.write_numbers(values)}")
            elif values[0]:
                lines.append(f"{key} = {float(values[0])!r}")
    for link in links:
        lines += ["", "[[connections]]"]
        lines += [f'from = "{link.source.name}"', f'to = "{link.target.name}"']
        if link.tau is not None:
            lines.append(f"tau = {link.tau!r}")
        lines.append(weights_file.write_weights(link.weights))
    write_text(path, "\n".join(lines) + "\n")


def load(network: Declarations, path: StrPath, opened: list[Path] | None = None) -> None:
    """Fill an empty network from a file. The weight files that it names are added to `opened`."""
    document = read_toml(path)
    check_format(path, document.get("format"), FORMAT)
    place = ""
    try:
        check_keys(document, ["format", "inputs", "populations", "connections"])
        for name, table in _named(document, "inputs").items():
            place = f", [inputs.{_key(name)}]"
            network.input(name, **_declaration(table))
        place = ""
        for name, table in _named(document, "populations").items():
            place = f", [populations.{_key(name)}]"
            network.population(name, **_declaration(table, "threshold", "floor"))
        place = ""
        if not isinstance(connections := document.get("connections", []), list):
            raise ParameterError("start each connection with [[connections]], in double brackets")
        for count, table in enumerate(connections, start=1):
            place = f", connection {count}"
            check_keys(table, ["from", "to", "weights", "tau"], required=["from", "to", "weights"])
            weights = _weights(network, table, Path(path).parent, [] if opened is None else opened)
            if isinstance(table["weights"], str):
                place += f" ({table['weights']})"
            network.connect(table["from"], table["to"], weights, tau=table.get("tau"))
    except NeurotileError as error:
        raise FileError(f"{path}{place}: {error}") from None


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_]+", name) else f'"{name}"'


def _named(document: dict[str, Any], section: str) -> dict[str, Any]:
    if not isinstance(tables := document.get(section, {}), dict):
        raise ParameterError(f"start each of the {section} with [{section}.NAME]")
    return tables


def _declaration(table: object, *optional: str) -> dict[str, Any]:
    """The arguments of an input or a population."""
    known = ("size", *optional)
    for key, value in check_keys(table).items():
        if key not in known and isinstance(value, dict):  # as [inputs.a.b] is read
            raise ParameterError(f"unknown key {key!r}; put a name with dots in quotes")
    return check_keys(table, known, required=["size"])


def _weights(network: Declarations, table: dict[str, Any], folder: Path, opened: list[Path]) -> Any:
    value = table["weights"]
    source, target = network[table["from"]], network[table["to"]]
    if isinstance(value, str):
        opened.append(folder / value)
        return weights_file.from_file(folder / value, source, target)
    if not isinstance(value, dict):
        return value
    forms = {"entries": weights_file.from_entries, "packed": weights_file.from_packed}
    if len(check_keys(value, forms)) != 1:
        raise ParameterError("give either weights.entries or weights.packed")
    ((form, content),) = value.items()
    return forms[form](content, (target.size, source.size))
