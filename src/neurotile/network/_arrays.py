"""Turning a user's numbers into checked, private, read-only arrays."""

import reprlib
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from neurotile.errors import ParameterError


def per_neuron(what: str, value: object, size: int, low: float = -np.inf) -> NDArray[np.float64]:
    """One finite value for each neuron, from one number or `size` of them."""
    values = real(what, value)
    if isinstance(value, bool):
        raise ParameterError(f"{what} must be in volts, not {value!r}")
    if values.shape not in ((), (size,)):
        raise ParameterError(
            f"{what} must be one number or {size} of them, but has shape {values.shape}"
        )
    if (wrong := np.flatnonzero(~np.isfinite(values) | (values < low))).size:
        span = f" and at least {low:g}" if low > -np.inf else ""
        place = f" at [{wrong[0]}]" if values.ndim else ""
        raise ParameterError(f"{what} must be finite{span}, not {values.flat[wrong[0]]:g}{place}")
    values = np.full(size, values)
    values.flags.writeable = False
    return values


def matrix(what: str, value: Any, shape: tuple[int, int]) -> sparse.csr_array:
    """A finite matrix in canonical form: indices sorted, no repeats and no stored zeros."""
    if sparse.issparse(value):
        real(what, np.zeros(0, value.dtype))
    else:
        value = real(what, value)
    if len(value.shape) < 2 and min(shape) == 1 and np.prod(value.shape) == max(shape):
        value = value.reshape(shape)  # a single row or column can be read only one way
    if value.shape != shape:
        raise ParameterError(
            f"{what} must have shape (to, from) = {shape}, not {value.shape}"
            + _hint(value.shape, shape)
        )
    weights = sparse.csr_array(value.astype(np.float64), copy=True)
    weights.sum_duplicates()
    weights.eliminate_zeros()
    if (wrong := np.flatnonzero(~np.isfinite(weights.data))).size:
        row = np.searchsorted(weights.indptr, wrong[0], side="right") - 1
        raise ParameterError(
            f"{what} must be finite, not {weights.data[wrong[0]]} "
            f"at [{row}, {weights.indices[wrong[0]]}]"
        )
    for part in (weights.data, weights.indices, weights.indptr):
        part.flags.writeable = False
    return weights


def _hint(found: tuple[int, ...], wanted: tuple[int, int]) -> str:
    if found == wanted[::-1]:
        return "; transpose them"
    return "; give a row for each target neuron, with a number for each source"


def real(what: str, value: object) -> NDArray[np.float64]:
    try:
        values = np.asarray(value)
    except ValueError:
        raise ParameterError(f"{what} must have rows of one length, but they differ") from None
    if np.ma.is_masked(value):
        raise ParameterError(f"{what} must have no masked entries; fill them first")
    if values.dtype.kind == "c":
        raise ParameterError(f"{what} must be real, not complex")
    if values.dtype.kind not in "biuf":
        for entry in np.asarray(value, dtype=object).flat:
            if isinstance(entry, str | bytes | complex) or not _converts(entry):
                raise ParameterError(f"{what} must hold only numbers, not {reprlib.repr(entry)}")
    return values.astype(np.float64)


def _converts(entry: Any) -> bool:
    try:
        float(entry)
    except (TypeError, ValueError, OverflowError):
        return False
    return True
