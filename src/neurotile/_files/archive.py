"""NumPy's files. For neurotile's own archives, reading trusts no size that they declare."""

import io
import math
import tokenize
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neurotile._files.disk import StrPath, read_bytes
from neurotile.errors import FileError

DAMAGE = (
    zipfile.BadZipFile, zlib.error, tokenize.TokenError, EOFError, OSError,
    ValueError, KeyError, TypeError, RuntimeError, OverflowError, SyntaxError, MemoryError,
)  # fmt: skip
"""What reading a damaged archive can raise."""


@contextmanager
def own_archive(
    path: StrPath, member: str, foreign: FileError, remedy: str, *damage: type[Exception]
) -> Iterator[zipfile.ZipFile]:
    """Open an archive that has `member`, or raise `foreign`. The block's failures mean damage."""
    if not (data := read_bytes(path)).startswith(b"PK"):
        raise foreign
    causes = DAMAGE + damage
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if member not in archive.namelist():
                raise foreign
            yield archive
    except causes as error:
        raise FileError(f"{path}: damaged ({error}); {remedy}") from None


def write_arrays(archive: zipfile.ZipFile, arrays: Mapping[str, ArrayLike]) -> None:
    """As `np.savez`, which takes the names as keywords and so cannot store one called "file"."""
    for name, values in arrays.items():
        with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
            np.save(member, values)


def read_npy(path: StrPath) -> NDArray[Any]:
    """The one array of a user's `.npy` file."""
    stream = io.BytesIO(read_bytes(path))
    try:
        return np.lib.format.read_array(stream, allow_pickle=False)
    except DAMAGE:
        raise FileError(
            f"{path}: it is damaged, or is not one plain array of numbers; write it with numpy.save"
        ) from None


def read_npz(path: StrPath, names: Sequence[str], remedy: str) -> list[NDArray[Any]]:
    """Some arrays of a user's `.npz` file."""
    stream = io.BytesIO(read_bytes(path))
    try:
        with np.load(stream) as arrays:
            return [arrays[name] for name in names]
    except DAMAGE:
        raise FileError(
            f"{path}: it is damaged, or lacks one of the arrays {', '.join(names)}; {remedy}"
        ) from None


def read_named(path: StrPath) -> dict[str, NDArray[Any]]:
    """Every array of a user's `.npz` file."""
    stream = io.BytesIO(read_bytes(path))
    try:
        with np.lib.npyio.NpzFile(stream) as arrays:
            return {name: np.asarray(arrays[name]) for name in arrays}
    except DAMAGE:
        raise FileError(
            f"{path}: it is damaged, or holds more than plain arrays; write it with numpy.savez"
        ) from None


def read_member(archive: zipfile.ZipFile, name: str, most: int) -> bytes:
    """The content of a member, unless it unpacks to more than `most` bytes."""
    info = archive.getinfo(name)
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{name} is neither stored nor deflated")  # others unpack without bound
    if info.file_size > most:
        raise ValueError(f"{name} unpacks to {info.file_size:,} bytes, more than it can need")
    with archive.open(info) as member:
        return member.read(info.file_size + 1)


def read_arrays(archive: zipfile.ZipFile, most: int) -> dict[str, NDArray[Any]]:
    """Every `.npy` member by name, unless together they unpack to more than `most` bytes."""
    arrays = {}
    for name in archive.namelist():
        if name.endswith(".npy"):
            data = read_member(archive, name, most)
            most -= len(data)
            arrays[name.removesuffix(".npy")] = _array(name, data)
    return arrays


def _array(name: str, data: bytes) -> NDArray[Any]:
    # NumPy would set aside all the memory that a header asks for before it reads the values.
    stream = io.BytesIO(data)
    if np.lib.format.read_magic(stream) != (1, 0):
        raise ValueError(f"{name} is not of version 1.0")
    shape, _, kind = np.lib.format.read_array_header_1_0(stream)
    if kind.kind not in "biufU" or kind.itemsize == 0:
        raise ValueError(f"{name} holds {kind}, not numbers")
    if math.prod(shape) * kind.itemsize != len(data) - stream.tell():
        raise ValueError(f"{name} does not hold the {shape} values that it declares")
    return np.asarray(np.load(io.BytesIO(data)))
