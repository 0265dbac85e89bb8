"""Traces that grow on disk, in NumPy's .npy format, readable at every moment.

The array has one record for each sample, with the field `t` and a field for each population.
Rows are written first and counted in the header afterwards, so that a run that is killed leaves
a shorter file that is whole.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

from neurotile._files import StrPath, atomic
from neurotile.errors import FileError, ParameterError
from neurotile.sim.trace import Trace


def record_to(path: StrPath, chunks: Iterable[Trace]) -> Trace:
    """Write the chunks of one run as they come. Return the whole, mapped from the file."""
    if Path(path).suffix.lower() != ".npy":
        raise ParameterError(f"{path}: a run streams to a NumPy file; end the name in .npy")
    steps, rows = 0, 0
    clipped: dict[str, Any] = {}
    for chunk in chunks:
        if "t" in chunk:
            raise ParameterError("a population named 't' would hide the times; rename it")
        layout = [("t", "<f8"), *((name, "<f4", chunk[name].shape[1:]) for name in chunk)]
        records = np.empty(len(chunk.t), dtype=layout)
        records["t"] = chunk.t
        for name in chunk:
            records[name] = chunk[name]
        if not rows:  # an older file stays until there is something to put in its place
            with atomic(path) as scratch:
                scratch.write_bytes(_header(records.dtype, 0))
        rows += len(records)
        try:
            with Path(path).open("r+b") as file:
                file.seek(0, 2)
                file.write(records.data)
                file.seek(0)
                file.write(_header(records.dtype, rows))
        except OSError as error:
            raise FileError(
                f"{path}: cannot write past {chunk.t[0]:g} s: {error.strerror}; "
                "the samples before that are readable"
            ) from None
        steps += chunk.steps
        for name, neurons in chunk.clipped.items():
            clipped[name] = np.union1d(clipped.get(name, neurons), neurons)
    records = npy.open_memmap(path, mode="r", max_header_size=1 << 24)
    return Trace(
        records["t"],
        {name: records[name] for name in chunk},
        solver=chunk.solver,
        steps=steps,
        clipped=clipped,
        elements=chunk.elements,
    )


def _header(dtype: np.dtype[Any], rows: int) -> bytes:
    """A version 3 header, which allows any names, of the same length for any number of rows."""
    text = f"{{'descr': {dtype.descr!r}, 'fortran_order': False, 'shape': ({rows:20},)}}".encode()
    text += b" " * (-(len(text) + 13) % 64) + b"\n"
    return bytes(npy.magic(3, 0)) + len(text).to_bytes(4, "little") + text
