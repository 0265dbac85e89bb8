"""The gap-weighted subsequence kernel, by dynamic programming in O(length · |s| · |t|).

Along a row of the table each cell waits for the one before it, so the vector lanes go to other
documents instead: one document meets `_LANES` of about equal size at once.
"""

from typing import Any, Self

import numpy as np

from neurotile._checks.arrays import Floats
from neurotile._checks.scalars import finite, positive, whole
from neurotile._runtime.jit import kernel
from neurotile._runtime.parallel import parallel_map
from neurotile.errors import ParameterError
from neurotile.models._estimators import flag, require_fitted, worker_count
from neurotile.models.strings.base import StringKernel, unit_scales
from neurotile.models.strings.corpus import Alphabet, Documents, Symbols, as_documents

_LANES = 32
_WORTH_THREADS = 1e8  # cells of the tables


class SubsequenceKernel(StringKernel):
    """Subsequences of one `length`, each weighted by `decay` to the power of its span.

    The features are too many to list, so `transform` gives the Gram matrix against the training
    documents, for a precomputed kernel.

    Parameters
    ----------
    length
        Symbols in a subsequence.
    decay
        The factor, above 0 and up to 1, for each symbol that a subsequence spans.
    normalize
        Whether feature vectors are scaled to length 1.
    n_jobs
        Threads for a large matrix. By default there is one for each core.
    """

    def __init__(
        self,
        length: int = 3,
        *,
        decay: float = 0.5,
        normalize: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        self.length = length
        self.decay = decay
        self.normalize = normalize
        self.n_jobs = n_jobs

    def fit(self, X: Documents, y: Any = None) -> Self:
        """Keep the training documents.

        Parameters
        ----------
        X
            Documents: strings, or sequences of any hashable symbols.
        y
            Ignored.
        """
        self._fitted = False
        self._settings()
        self._documents = as_documents(X)
        self._fitted = True
        return self

    def fit_transform(self, X: Documents, y: Any = None) -> Floats:
        """`fit(X).transform(X)`, computing each pair once.

        Parameters
        ----------
        X
            Documents: strings, or sequences of any hashable symbols.
        y
            Ignored.
        """
        return self(self.fit(X)._documents)

    def transform(self, X: Documents) -> Floats:
        """The Gram matrix `(X, training documents)`.

        Parameters
        ----------
        X
            Documents: strings, or sequences of any hashable symbols.
        """
        require_fitted(self)
        return self(X, self._documents)

    def __call__(self, X: Documents, Y: Documents | None = None) -> Floats:
        """The Gram matrix `(X, Y)`, or `(X, X)`.

        Parameters
        ----------
        X, Y
            Documents: strings, or sequences of any hashable symbols. `Y` defaults to `X`.
        """
        length, decay = self._settings()
        square, first = Y is None or Y is X, as_documents(X)
        both = first if Y is None or square else first + as_documents(Y)
        corpus = Alphabet(both).encode(both)
        texts = np.split(corpus.symbols, corpus.starts[1:])[:-1]
        rows = texts[: len(first)]
        columns = rows if square else texts[len(first) :]
        gram = _gram(rows, columns, length, decay, worker_count(self.n_jobs))
        if not np.isfinite(gram).all():
            raise ParameterError(f"the kernel overflows at length {length}; lower it, or decay")
        if not self.normalize:
            return gram * decay ** (2 * length)
        if square:
            own = gram.diagonal()
        else:
            own = np.array([_against([text], _pack([text]), length, decay)[0, 0] for text in texts])
        scales = unit_scales(own)
        return np.asarray(gram * scales[: len(rows), None] * scales[len(texts) - len(columns) :])

    def _settings(self) -> tuple[int, float]:
        flag("normalize", self.normalize)
        return whole("length", self.length, 1), finite("decay", positive("decay", self.decay), 0, 1)


def _gram(
    rows: list[Symbols], columns: list[Symbols], length: int, decay: float, threads: int
) -> Floats:
    """Without the factor `decay ** (2 * length)` that all values share."""
    square = rows is columns  # then each pair is computed once
    order = np.argsort([len(text) for text in columns], kind="stable")
    gram = np.zeros((len(rows), len(columns)))

    def fill(start: int) -> None:
        lanes = order[start : start + _LANES]
        others = order[start:] if square else np.arange(len(rows))
        packed = _pack([columns[k] for k in lanes])
        gram[np.ix_(others, lanes)] = _against([rows[k] for k in others], packed, length, decay)

    cells = sum(map(len, rows)) * sum(map(len, columns)) * length
    workers, starts = threads if cells > _WORTH_THREADS else 1, range(0, len(columns), _LANES)
    parallel_map(fill, starts, workers=workers, threads=True, label="subsequence kernel")
    if square:
        rank = np.argsort(order)
        gram = np.where(rank[:, None] >= rank, gram, gram.T)
    return gram


def _pack(texts: list[Symbols]) -> Symbols:
    """`[place, lane]`, padded with a symbol that matches none."""
    packed = np.full((max(map(len, texts)), len(texts)), -1, np.int32)
    for lane, text in enumerate(texts):
        packed[: len(text), lane] = text
    return packed


def _against(texts: list[Symbols], packed: Symbols, length: int, decay: float) -> Floats:
    """`[text, lane]`."""
    places, lanes = packed.shape
    totals = np.zeros((len(texts), lanes))
    if length <= places:
        table, running = np.empty((length, packed.size + lanes)), np.empty(lanes)
        for text, total in zip(texts, totals, strict=True):
            table[0], table[1:], sums = 1, 0, np.zeros(packed.size)
            _recur(text, packed.ravel(), decay, table, running, sums)
            total[:] = sums.reshape(places, lanes).sum(axis=0)
    return totals


@kernel
def _recur(
    text: Symbols,
    packed: Symbols,
    decay: float,
    table: Floats,
    running: Floats,
    sums: Floats,
) -> None:
    """Add to `sums` the weight of the common subsequences that end at each packed place.

    `table[r]` weighs those of length `r` so far, decayed up to each place, and lags by one place.
    """
    size, lanes = len(packed), len(running)
    for symbol in text:
        last = table[len(table) - 1]
        for k in range(size):
            weight = last[k]
            sums[k] += weight if packed[k] == symbol else 0.0
        for level in range(len(table) - 1, 0, -1):
            running[:] = 0.0
            for start in range(0, size, lanes):
                shorter, row = table[level - 1, start:], table[level, start + lanes :]
                others = packed[start:]
                for k in range(lanes):
                    weight = shorter[k]
                    along = decay * running[k] + (weight if others[k] == symbol else 0.0)
                    running[k], row[k] = along, decay * row[k] + along
