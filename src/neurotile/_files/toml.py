"""Reading and writing TOML files, and checks of their keys and their format version."""

import re
import tomllib
from collections.abc import Collection, Mapping
from typing import Any

from neurotile._checks.scalars import choices
from neurotile._files.disk import StrPath, check_version, write_text
from neurotile._files.text import read_text
from neurotile.errors import FileError, ParameterError

_SLIPS = (
    (r"^```", "remove the Markdown fences around it"),
    (r"[\u201c\u201d\u2018\u2019]", "use straight quotes"),
    (r"[\u00a0\u2212\u200b]", "retype its spaces and minus signs, which are typographic ones"),
    (r"=\s*-?\d+,\d", "write decimals with a point"),
    (r"[\s=,\[-]\.\d|\d\.(?!\d)", "put a digit on both sides of a decimal point"),
    (r'"[^"]*\\', "write paths with forward slashes"),
    (r"=\s*[^\W\d]", "put text in quotes"),
)


def read_toml(path: StrPath) -> dict[str, Any]:
    """The tables of a TOML file. A syntax error quotes its line, with the likely remedy."""
    text = read_text(path)
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        shown, remedy = "", "correct it"
        if place := re.search(r"at line (\d+)", str(error)):
            line = text.split("\n")[int(place[1]) - 1].strip()
            shown = f" in {line[:60]!r}"
            code = line.partition("#")[0]
            remedy = next((fix for slip, fix in _SLIPS if re.search(slip, code)), remedy)
        raise FileError(f"{path}: not valid TOML: {error}{shown}; {remedy}") from None


def write_toml(path: StrPath, tables: dict[str, Any]) -> None:
    """Store some tables."""
    import tomli_w

    write_text(path, tomli_w.dumps(tables))


def check_keys(
    table: object,
    known: Collection[str] | None = None,
    *,
    required: Collection[str] = (),
    what: str = "it",
) -> dict[str, Any]:
    """A copy of a table that has only `known` keys (any, for None), and all the `required` ones.

    The caller adds the file and the place to a refusal.
    """
    if not isinstance(table, Mapping):
        raise ParameterError(f"{what} must be a table, not {table!r:.60}")
    for key in table:
        if known is not None and key not in known:
            raise ParameterError(f"unknown key {key!r:.80}; {choices(key, known)}")
    for key in required:
        if key not in table:
            raise ParameterError(f"the key {key!r} is missing; add it")
    return dict(table)


def check_format(path: StrPath, version: object, newest: int) -> None:
    """Refuse a file whose `format` key is absent (None), malformed or past `newest`."""
    if version is None:
        raise FileError(f"{path}: it must start with `format = {newest}`; add that line")
    check_version(path, version, newest)
