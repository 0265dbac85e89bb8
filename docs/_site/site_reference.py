"""Writes docs/reference: a page for each module that docs/api.md lists, and one of the commands.

It shows the surface that the tests hold. Autodoc would show more: the constructors of results,
and all that is inherited from other libraries.
"""

import enum
import importlib
import inspect
import re
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from textwrap import indent
from typing import Any

from site_pages import contents
from site_signatures import signature, type_name
from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.ext.napoleon import NumpyDocstring
from sphinx.pycode import ModuleAnalyzer

from support.docstrings import SECTION, described
from support.surface import LISTED, RESULTS, members, public, records

COMMANDS = ".. click:: neurotile.cli:main\n   :prog: neurotile\n   :nested: full\n"
RECORDS = "Functions and methods return these records. Use their members, and do not import them."
HOMES = {value: name for name, value in public().items()}
"""A name that several modules export is described under the last, which is the most specific."""


def title(text: str) -> str:
    return f"{text}\n{'=' * len(text)}\n"


def type_text(kind: Any) -> str:
    """An annotation, in which the public classes are links."""
    links = {name.rpartition(".")[2]: f":py:class:`~{name}`" for name in HOMES.values()}
    return re.sub(r"\b[A-Z]\w+", lambda word: links.get(word[0], word[0]), type_name(kind))


def docstring(value: Any, config: Config) -> str:
    """The docstring as reStructuredText, with the types of the annotations."""

    def typed(names: re.Match[str]) -> str:
        arguments = inspect.signature(value).parameters
        named = [arguments[name] for name in re.findall(r"\w+", names[0]) if name in arguments]
        kinds = [each.annotation for each in named if each.annotation not in (each.empty, Any)]
        types = ", ".join(dict.fromkeys(map(type_text, kinds)))
        return f"{names[0]} : {types}" if types else names[0]

    def section(found: re.Match[str]) -> str:
        return re.sub(r"^[\w*][\w*, ]*$(?=\n )", typed, found[0], flags=re.M)

    return str(NumpyDocstring(SECTION.sub(section, inspect.getdoc(value) or ""), config))


def directive(head: str, options: Iterable[str], *body: str) -> str:
    flags = "".join(f":{option}:\n" for option in options)
    return f".. py:{head}\n" + indent("\n".join([flags, *(f"{part}\n" for part in body)]), "   ")


def routine(role: str, name: str, value: Any, config: Config, *options: str) -> str:
    awaited = ["async"] * inspect.iscoroutinefunction(value)
    head = f"{role}:: {name}{signature(value)}"
    return directive(head, [*awaited, *options], docstring(value, config))


def attribute_text(kind: type, name: str) -> str:
    """The string that follows an attribute's definition, or the meaning of a constant."""
    for base in kind.__mro__:
        if base.__module__.startswith("neurotile"):
            notes = ModuleAnalyzer.for_module(base.__module__).find_attr_docs()
            if lines := notes.get((base.__name__, name)):
                return "\n".join(lines)
    return getattr(getattr(kind, name, None), "meaning", "")


def member_entries(kind: type, config: Config) -> Iterator[str]:
    text, found = inspect.getdoc(kind) or "", members(kind)
    listed = described("".join(text.partition("Attributes\n-")[1:]))
    data = {k: attribute_text(kind, k) for k in found if found[k] is None and k not in listed}
    if plain := [f"`{name}`" for name, words in data.items() if not words]:
        yield f":{'Other attributes' if listed else 'Attributes'}: {', '.join(plain)}"
    for name, value in found.items():
        if callable(value):
            unbound = isinstance(inspect.getattr_static(kind, name), classmethod | staticmethod)
            yield routine("method", name, value, config, *["classmethod"] * unbound)
        elif value is not None:
            yield directive(f"property:: {name}", [], docstring(value, config))
        elif data.get(name):
            yield directive(f"attribute:: {name}", [], data[name])


def entry(name: str, value: Any, config: Config) -> str:
    if not inspect.isclass(value):
        return routine("function", name, value, config)
    role = "exception" if issubclass(value, Exception) else "class"
    hidden = name in RESULTS or value not in HOMES or issubclass(value, enum.Enum | Exception)
    bases = [f":py:class:`~{HOMES[base]}`" for base in value.__bases__ if base in HOMES]
    return directive(
        f"{role}:: {name}{'' if hidden else signature(value)}",
        [],
        docstring(value, config),
        f"A kind of {' and '.join(bases)}." if bases else "",
        *member_entries(value, config),
    )


def module_page(module: str, config: Config) -> str:
    """A table of the module's names, then those of them whose home it is."""
    source = importlib.import_module(module)
    values = {name: getattr(source, name) for name in LISTED[module]}
    table = ".. list-table::\n\n"
    for value in values.values():
        summary = " ".join((inspect.getdoc(value) or "").partition("\n\n")[0].split())
        table += f"   * - :py:obj:`~{HOMES[value]}`\n     - {summary}\n"
    own = [entry(k, each, config) for k, each in values.items() if HOMES[each] == f"{module}.{k}"]
    head = [title(module), f".. py:module:: {module}\n", f"{inspect.getdoc(source)}\n"]
    return "\n".join([*head, table, *own])


def write_pages(app: Sphinx, config: Config) -> None:
    pages = {module: module_page(module, config) for module in LISTED}
    small = [entry(name, kind, config) for name, kind in sorted(records().items())]
    pages["records"] = "\n".join([title("Small records"), f"{RECORDS}\n", *small])
    pages["flags"] = f"{title('Every command and flag')}\n{COMMANDS}"
    folder = Path(app.confdir, "reference")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for name, text in pages.items():
        (folder / f"{name}.rst").write_text(text, encoding="utf-8")


def linked(row: re.Match[str]) -> str:
    """A row of the API page, in which the module and its names lead to their descriptions."""
    module, source = row[1], importlib.import_module(row[1])
    names = [f"{{py:obj}}`~{HOMES[getattr(source, name)]}`" for name in LISTED[module]]
    return f"| {{py:mod}}`{module}` | {', '.join(names)} |"


def add_links(app: Sphinx, page: str, source: list[str]) -> None:
    if page == "docs/api":
        source[0] = re.sub(r"^\| `(neurotile[\w.]*)` \| .*? \|", linked, source[0], flags=re.M)
        source[0] += contents(f"reference/{name}" for name in [*LISTED, "records"])
    elif page == "docs/commands":
        source[0] += contents(["reference/flags"])


def setup(app: Sphinx) -> None:
    app.connect("config-inited", write_pages)
    app.connect("source-read", add_links)
