"""Readers of data sets: LIBSVM text, tables and JSON lines, each plain or gzipped."""

import gzip
import json
import math
import os
import re
import reprlib
import tempfile
import unicodedata
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from neurotile._checks import choices
from neurotile._files import StrPath, read_bytes
from neurotile._tables import number, read_table
from neurotile._text import read_text
from neurotile.errors import FileError

__all__ = ["Story", "read_labelled", "read_points", "read_stories"]

_LIBSVM = re.compile(
    r"^[ \t]*[-+\u2212]?[\d.,]+[ \t]+(qid:\d+[ \t]+)?\d+:[-+.\d][^\s:;]*([ \t]|$)", re.M
)
_MOST_FEATURES = 2**31 - 2


class Story(NamedTuple):
    """A document, its categories, and whether it is for training."""

    text: str
    topics: frozenset[str]
    train: bool


def read_points(path: StrPath) -> NDArray[np.float64]:
    """A table of numbers, with a row for each point. A first column of text is left out."""
    with _unzipped(path) as plain:
        return read_table(plain, labels=True).values


def read_labelled(path: StrPath, label: str | None = None) -> tuple[Any, NDArray[Any]]:
    """Rows and their classes: sparse from LIBSVM text, or dense from a table.

    A table's classes are in the column headed `label`. By default they are in its first column if
    that is text, and otherwise in its last.
    """
    with _unzipped(path) as plain:
        text = read_text(plain)
        if _LIBSVM.search(text[:100_000]):
            if label is not None:
                raise FileError(f"{path}: LIBSVM text has no column {label!r}; name no column")
            return _libsvm(path, text)
        table = read_table(plain, labels=True)
    width = table.values.shape[1]
    if label is None and table.labels:
        return table.values, np.array(table.labels)
    headers = [row.cells for row in table.heading if len(row.cells) == width]
    column = width - 1
    if label is not None:
        if not (found := [cells.index(label) for cells in headers if label in cells]):
            remedy = choices(label, headers[-1] if headers else [])
            raise FileError(f"{path}: no column of numbers is headed {label!r}; {remedy}")
        column = found[0]
    if width < 2:
        raise FileError(f"{path}: it has one column; give features, and then the class")
    classes = table.values[:, column]
    if len(odd := np.flatnonzero(classes % 1)):
        raise FileError(
            f"{path}, line {table.lines[odd[0]]}: the class {classes[odd[0]]:g} is not a whole "
            "number; name the column that holds the classes, or put it last"
        )
    return np.delete(table.values, column, axis=1), classes


def read_stories(path: StrPath) -> list[Story]:
    """JSON objects with `topics`, a `split` of train or test, and `title`, `body` or `text`."""
    with _unzipped(path) as plain:
        text = read_text(plain)
    stories = [_story(f"{path}, line {line}", value) for line, value in _json_values(path, text)]
    if not stories:
        raise FileError(f"{path}: it holds no documents; check that it is the right file")
    return stories


@dataclass(frozen=True)
class _Copy(os.PathLike[str]):
    """A scratch file that messages call by the name of its original."""

    scratch: Path
    original: StrPath

    def __fspath__(self) -> str:
        return str(self.scratch)

    def __str__(self) -> str:
        return str(self.original)


@contextmanager
def _unzipped(path: StrPath) -> Iterator[StrPath]:
    data = read_bytes(path)  # once, for it may be a pipe
    try:
        data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
    except (OSError, EOFError, zlib.error) as error:
        raise FileError(f"{path}: this gzip file is damaged ({error}); fetch it again") from None
    with tempfile.TemporaryDirectory() as folder:
        (scratch := Path(folder) / "data").write_bytes(data)
        yield _Copy(scratch, path)


def _libsvm(path: StrPath, text: str) -> tuple[Any, NDArray[np.float64]]:
    classes, starts = [], [0]
    indices: list[int] = []
    values: list[float] = []
    entries: dict[str, tuple[int, float]] = {}  # most files repeat a few of them
    for line, content in enumerate(text.replace("\u2212", "-").split("\n"), start=1):
        if not (words := content.partition("#")[0].split()):
            continue
        if (label := number(words[0])) is None or "," in words[0] or math.isinf(label):
            raise FileError(
                f"{path}, line {line}: {words[0][:40]!r} is not a class; start with one number"
            )
        for word in words[1:]:
            if word.startswith("qid:"):
                continue
            if (entry := entries.get(word)) is None:
                entry = _entry(f"{path}, line {line}", word)
                if len(entries) < 100_000:
                    entries[word] = entry
            indices.append(entry[0])
            values.append(entry[1])
        if len(set(own := indices[starts[-1] :])) < len(own):
            twice = next(index for index in own if own.count(index) > 1)
            raise FileError(f"{path}, line {line}: feature {twice} is there twice; keep one")
        classes.append(label)
        starts.append(len(indices))
    columns = np.array(indices, np.int32)
    columns -= columns.min(initial=1)  # LIBSVM counts from 1, but scikit-learn writes from 0
    shape = len(classes), int(columns.max(initial=0)) + 1
    rows = sparse.csr_array((values, columns, np.array(starts, np.int32)), shape)
    rows.sort_indices()
    return rows, np.array(classes)


def _entry(place: str, word: str) -> tuple[int, float]:
    index, _, written = word.partition(":")
    value = None if "," in written else number(written)
    if not re.fullmatch(r"\d{1,10}", index) or int(index) > _MOST_FEATURES or value is None:
        raise FileError(f"{place}: {word[:40]!r} is not index:value; write it like 3:0.25")
    if math.isinf(value):
        raise FileError(f"{place}: the value of {word[:40]!r} is too large; scale the data")
    return int(index), value


def _json_values(path: StrPath, text: str) -> Iterator[tuple[int, Any]]:
    """The values of a file, or the items of its array, each with the line where it starts."""
    decoder, gap = json.JSONDecoder(strict=False), re.compile(r"[\s,]*")
    line, last, end = 1, 0, 0
    while (start := gap.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        line, last = line + text.count("\n", last, start), start
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise FileError(
                f"{path}, line {error.lineno}, column {error.colno}: {error.msg}; "
                "write one JSON object on each line"
            ) from None
        yield from ((line, item) for item in (value if isinstance(value, list) else [value]))


def _story(place: str, record: Any) -> Story:
    if not isinstance(record, dict):
        raise FileError(f"{place}: {reprlib.repr(record)} is not an object; write one on each line")

    def refuse(key: str, wanted: str) -> FileError:
        found = f"is {reprlib.repr(record[key])}" if key in record else "is missing"
        return FileError(f"{place}: {key!r} {found}; give {wanted}")

    split, topics = str(record.get("split")).strip().lower(), record.get("topics", 0)
    if split not in ("train", "test"):
        raise refuse("split", '"train" or "test"')
    topics = [topics] if isinstance(topics, str) else [] if topics is None else topics
    if not isinstance(topics, list) or not all(isinstance(topic, str) for topic in topics):
        raise refuse("topics", 'a list of names, such as ["corn"]')
    keys = [key for key in ("title", "body", "text") if key in record]
    for key in keys or ["text"]:
        if not isinstance(record.get(key, 0), str | None):
            raise refuse(key, "the document as a string")
    text = " ".join(record[key] for key in keys if record[key])
    names = (unicodedata.normalize("NFKC", topic).strip().lower() for topic in topics)
    return Story(unicodedata.normalize("NFKC", text), frozenset(names) - {""}, split == "train")
