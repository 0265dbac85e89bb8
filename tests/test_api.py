"""The public surface is the one that docs/api.md lists, and keeps what each release offered."""

import importlib
import inspect
import json
import math
import re
from pathlib import Path

import pytest

from support.surface import LISTED, members, public, surface

ROOT = Path(__file__).resolve().parents[1]
RELEASES = sorted((ROOT / "tests" / "samples").glob("*/api.txt"))


@pytest.mark.parametrize("module", LISTED)
def test_the_page_lists_exactly_what_a_module_exports(module):
    assert sorted(LISTED[module]) == sorted(importlib.import_module(module).__all__)


def test_help_has_something_to_say_of_everything_public():
    found = public()
    for name, value in public().items():
        if inspect.isclass(value):
            found |= {f"{name}.{key}": each for key, each in members(value).items() if each}
    assert [name for name, value in found.items() if not inspect.getdoc(value)] == []


def parameters(arguments):
    return list(
        inspect.signature(
            eval(f"lambda {arguments[1:-1]}: 0", {"inf": math.inf})
        ).parameters.values()
    )


def still_serves(old, new):
    """Whether every call that suited the arguments `old` means the same under `new`."""
    before, after = parameters(old or "()"), parameters(new or "()")
    by_name = {each.name: each for each in after}
    for place, each in enumerate(before):
        now = by_name.pop(each.name, None)
        if now is None or each.default not in (each.empty, now.default):
            return False
        if each.kind != each.KEYWORD_ONLY and (now.kind, after.index(now)) != (each.kind, place):
            return False
    starred = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    return all(each.default is not each.empty or each.kind in starred for each in by_name.values())


@pytest.mark.parametrize(
    ("new", "serves"),
    [
        ("(a, b=1, *, c=2)", True),
        ("(a=0, b=1, c=2, *, d=3, **rest)", True),
        ("(b, a=1, *, c=2)", False),
        ("(a, *, b=1, c=2)", False),
        ("(a, b=1, *, c=3)", False),
        ("(a, b=1, *, c=2, d)", False),
        ("(a, b=1)", False),
    ],
)
def test_what_counts_as_a_break(new, serves):
    assert still_serves("(a, b=1, *, c=2)", new) == serves


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.parent.name)
def test_what_a_release_offered_is_still_there(release):
    now, broken = surface(), []
    for line in release.read_text(encoding="utf-8").splitlines():
        name, bracket, rest = line.partition("(")
        if name not in now or not still_serves(bracket + rest, now[name]):
            broken.append(line)
    assert broken == []


def code_of(path):
    text = path.read_text(encoding="utf-8")
    if path.suffix == ".ipynb":
        return "\n".join("".join(cell["source"]) for cell in json.loads(text)["cells"])
    return text


@pytest.mark.parametrize("pattern", ["docs/*.md", "notebooks/*.ipynb", "examples/**/*.py"])
def test_what_users_copy_imports_only_public_names(pattern):
    known, private = {*public(), *LISTED}, []
    for path in sorted(ROOT.glob(pattern)):
        code = code_of(path)
        imported = re.findall(r"^ *import (neurotile[\w.]*)", code, re.MULTILINE)
        for module, names in re.findall(r"from (neurotile[\w.]*) import (\([^)]*|.*)", code):
            names = re.sub(r"#.*| as \w+", "", names)
            imported += [f"{module}.{name}" for name in re.findall(r"\w+", names)]
        private += [f"{path.name}: {name}" for name in imported if name not in known]
    assert private == []
