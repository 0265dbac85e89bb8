"""Zip archives of NumPy arrays. Reading does not trust the sizes that they declare."""

import io
import math
import tokenize
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

DAMAGE = (
    zipfile.BadZipFile, zlib.error, tokenize.TokenError, EOFError, OSError,
    ValueError, KeyError, TypeError, RuntimeError, OverflowError, SyntaxError, MemoryError,
)  # fmt: skip
"""What reading a damaged archive can raise."""


def write_arrays(archive: zipfile.ZipFile, arrays: Mapping[str, ArrayLike]) -> None:
    """As `np.savez`, which takes the names as keywords and so cannot store one called "file"."""
    for name, values in arrays.items():
        with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
            np.save(member, values)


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
