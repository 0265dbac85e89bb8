"""Documents as numbers, and what all string kernels share."""

import itertools
import reprlib
from collections.abc import Hashable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin

from neurotile.errors import ParameterError
from neurotile.models._estimators import Floats, Indices, InputTypeError, is_fitted

Document = Sequence[Hashable]
Documents = Iterable[Any]
Symbols = NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class Corpus:
    """Documents end to end: document `k` is `symbols[starts[k]:starts[k + 1]]`."""

    symbols: Symbols
    starts: Indices

    def __len__(self) -> int:
        return len(self.starts) - 1

    def owners(self) -> Indices:
        """The document of each symbol."""
        return np.repeat(np.arange(len(self)), np.diff(self.starts))


class Alphabet:
    """Numbers the symbols of some documents. Every other symbol gets the number `size`."""

    def __init__(self, documents: list[Document]) -> None:
        if (points := _code_points(documents)) is not None:
            symbols: Iterable[Hashable] = map(chr, np.flatnonzero(np.bincount(points)))
        else:
            symbols = dict.fromkeys(itertools.chain.from_iterable(documents))
        self.numbers = {symbol: number for number, symbol in enumerate(symbols)}
        self.size = len(self.numbers)

    def encode(self, documents: list[Document]) -> Corpus:
        """The documents in numbers."""
        starts = np.cumsum([0, *map(len, documents)])
        if (points := _code_points(documents)) is not None:
            table = np.zeros(points.max(initial=0) + 1, np.int32)
            used = np.flatnonzero(np.bincount(points))
            table[used] = [self.numbers.get(chr(point), self.size) for point in used]
            return Corpus(table[points], starts)
        every = itertools.chain.from_iterable(documents)
        numbers = map(self.numbers.get, every, itertools.repeat(self.size))
        return Corpus(np.fromiter(numbers, np.int32, starts[-1]), starts)


class StringKernel(TransformerMixin, BaseEstimator):
    """A scikit-learn transformer of documents, which can also be called for a Gram matrix."""

    def __sklearn_is_fitted__(self) -> bool:
        return is_fitted(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags


def as_documents(X: Documents) -> list[Document]:
    """A list of texts or of sequences of hashable symbols, or a clear refusal."""
    if isinstance(X, str | bytes | Mapping) or not isinstance(X, Iterable):
        raise InputTypeError(
            f"expected a list of documents, not {reprlib.repr(X)}; put a single one in a list"
        )
    if hasattr(X, "columns"):
        raise InputTypeError("expected a list of documents, not a table; pass one of its columns")
    return [_document(place, item) for place, item in enumerate(X)]


def unit_scales(squares: Floats) -> Floats:
    """What brings vectors with these squared norms to length 1, and leaves a zero vector alone."""
    return 1 / np.sqrt(np.where(squares > 0, squares, 1))


def _document(place: int, item: Any) -> Document:
    if isinstance(item, str | bytes):
        return item
    try:
        if not isinstance(item, Set | Mapping):
            symbols = tuple(item.tolist() if isinstance(item, np.ndarray) else item)
            if any(symbol != symbol for symbol in set(symbols)):
                raise ParameterError(f"document {place} holds NaN, which is no symbol; remove it")
            return symbols
    except TypeError:
        pass
    raise InputTypeError(
        f"document {place} is {reprlib.repr(item)}; each must be text, or a sequence of hashable "
        "symbols, and '' stands for a missing one"
    )


def _code_points(documents: list[Any]) -> NDArray[np.uint32] | None:
    if not all(isinstance(each, str) for each in documents):
        return None
    return np.frombuffer("".join(documents).encode("utf-32-le", "surrogatepass"), "<u4")
