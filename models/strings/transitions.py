"""Kernels whose features are the weighted transitions of a Markov model of documents.

A Fisher feature is the derivative of a document's log-probability by the probability `p` of one
transition: its count over `p`. The contexts have one length in an n-gram model, and any length in
the automaton.
"""

from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import sparse
from sklearn.base import clone

from neurotile._checks import positive, whole
from neurotile._jit import kernel
from neurotile.errors import ParameterError
from neurotile.models._estimators import Floats, Indices, is_fitted, one_of, require_fitted
from neurotile.models.strings.automaton import Automaton
from neurotile.models.strings.corpus import (
    Alphabet,
    Corpus,
    Document,
    Documents,
    StringKernel,
    as_documents,
    unit_scales,
)

WEIGHTINGS = ("uniform", "inverse", "log")


class _TransitionKernel(StringKernel):
    """A transition is numbered `state * (alphabet + 1) + symbol`; -1 is none."""

    weighting: str
    smoothing: float
    normalize: bool
    output: str

    def fit(self, X: Documents, y: Any = None) -> Self:
        """Learn the alphabet, the states and the transitions' probabilities."""
        self._learn(as_documents(X))
        return self

    def fit_transform(self, X: Documents, y: Any = None) -> Any:
        """`fit(X).transform(X)`, reading the documents once."""
        return self._project(*self._features(*self._learn(as_documents(X))))

    def transform(self, X: Documents) -> Any:
        """Sparse features, a column for each transition that `fit` met; or their Gram matrix.

        With `output="gram"`, the columns are the training documents.
        """
        require_fitted(self)
        return self._project(*self._features(*self._read(as_documents(X))))

    def __call__(self, X: Documents, Y: Documents | None = None) -> Floats:
        """The Gram matrix `(X, Y)`, or `(X, X)`.

        A kernel that was never fitted learns from `Y`, where `SVC` passes the training documents.
        """
        rows = as_documents(X)
        columns = [] if Y is None or Y is X else as_documents(Y)
        square, model = Y is None or Y is X, self if is_fitted(self) else clone(self)
        if model is not self and (square or self._needs_no_corpus()):
            features = model._features(*model._learn(rows + columns))[0]
        else:
            if model is not self:
                model._learn(columns)
            features = model._features(*model._read(rows + columns))[0]
        if square:
            return _products(features, features)
        return _products(features[: len(rows)], features[len(rows) :])

    def score_samples(self, X: Documents) -> Floats:
        """The log-probability of each document, under the estimated probabilities."""
        require_fitted(self)
        corpus, steps = self._read(as_documents(X))
        logarithms = np.log(self._probabilities(steps[steps >= 0]))
        return np.bincount(corpus.owners()[steps >= 0], logarithms, len(corpus)).astype(np.float64)

    def _limits(self) -> tuple[int, int]:
        """How often a state must occur, and how long it may be."""
        raise NotImplementedError

    def _needs_no_corpus(self) -> bool:
        return False

    def _steps(self, corpus: Corpus) -> Indices:
        """The transition that reads each symbol."""
        return self._automaton.run(corpus) * (self._alphabet.size + 1) + corpus.symbols

    def _weights(self, steps: Indices) -> Floats:
        if self.weighting == "uniform":
            return np.ones(len(steps))
        chances = self._probabilities(steps)
        return 1 / chances if self.weighting == "inverse" else -np.log(chances)

    def _learn(self, documents: list[Document]) -> tuple[Corpus, Indices]:
        self._fitted = False
        one_of("weighting", self.weighting, WEIGHTINGS)
        one_of("output", self.output, ("features", "gram"))
        positive("smoothing", self.smoothing)
        self._alphabet = Alphabet(documents)
        corpus = self._alphabet.encode(documents)
        self._automaton = Automaton.build(corpus, self._alphabet.size, *self._limits())
        steps = self._steps(corpus)
        self._known, self._counts = np.unique(steps[steps >= 0], return_counts=True)
        # The spare last entry is for contexts that the corpus lacks.
        states = self._known // (self._alphabet.size + 1)
        self._totals = np.bincount(states, self._counts, len(self._automaton) + 1)
        self._columns = self._known[self._weights(self._known) != 0]
        self.alphabet_, self.n_states_ = list(self._alphabet.numbers), len(self._automaton)
        self._training = None
        if self.output == "gram":
            self._training = self._project(*self._features(corpus, steps))
        self._fitted = True
        return corpus, steps

    def _read(self, documents: list[Document]) -> tuple[Corpus, Indices]:
        corpus = self._alphabet.encode(documents)
        return corpus, self._steps(corpus)

    def _uses(self, steps: Indices) -> Indices:
        """How often the training documents took each transition."""
        return np.asarray(np.append(self._counts, 0)[_find(self._known, steps)])

    def _probabilities(self, steps: Indices) -> Floats:
        size = self._alphabet.size
        totals = self._totals[np.minimum(steps // (size + 1), len(self._automaton))]
        uses = self._uses(steps) + self.smoothing
        return np.asarray(uses / (totals + self.smoothing * max(size, 1)))

    def _features(self, corpus: Corpus, steps: Indices) -> tuple[Any, Indices]:
        """The documents' whole feature vectors, and the transition of each column."""
        taken = steps >= 0
        starts = np.append(0, np.cumsum(taken))[corpus.starts]
        used, columns = np.unique(steps[taken], return_inverse=True)
        shape = len(corpus), len(used)
        features = sparse.csr_array((np.ones(len(columns)), columns, starts), shape)
        features.sum_duplicates()
        features.data *= self._weights(used)[features.indices]
        features.eliminate_zeros()
        if self.normalize:
            owners = np.repeat(np.arange(len(corpus)), np.diff(features.indptr))
            squares = np.bincount(owners, features.data**2).astype(np.float64)
            features.data *= unit_scales(squares)[owners]
        return features, used

    def _project(self, features: Any, used: Indices) -> Any:
        """Keep the columns that training documents have: no others count against those."""
        if not len(self._columns):
            raise ParameterError(
                "the training documents give no features; they are empty, shorter than length, "
                "or all of one symbol, or min_count is too high"
            )
        columns = _find(self._columns, used)[features.indices]
        kept = columns >= 0
        starts = np.append(0, np.cumsum(kept))[features.indptr]
        index = np.int32 if len(columns) < 2**31 else np.int64  # LIBLINEAR takes only the first
        parts = features.data[kept], columns[kept].astype(index), starts.astype(index)
        vectors = sparse.csr_array(parts, (features.shape[0], len(self._columns)))
        return vectors if self._training is None else _products(vectors, self._training)


class NGramKernel(_TransitionKernel):
    """Counts of the substrings of one `length`, in texts or in any sequences of symbols.

    `weighting` multiplies a count by 1 (`"uniform"`), by `1 / p` (`"inverse"`) or by `-ln p`
    (`"log"`). `p` is the chance of an n-gram's last symbol after the others, estimated from
    counts that start at `smoothing`. N-grams met under `min_count` times in training are dropped.
    `normalize` scales vectors to length 1, and `output` chooses what `transform` gives.
    """

    def __init__(
        self,
        length: int = 3,
        *,
        weighting: str = "uniform",
        min_count: int = 0,
        smoothing: float = 1.0,
        normalize: bool = True,
        output: str = "features",
    ) -> None:
        self.length = length
        self.weighting = weighting
        self.min_count = min_count
        self.smoothing = smoothing
        self.normalize = normalize
        self.output = output

    def _limits(self) -> tuple[int, int]:
        whole("min_count", self.min_count)
        return 1, whole("length", self.length, 1) - 1

    def _needs_no_corpus(self) -> bool:
        return self.weighting == "uniform" and self.min_count == 0

    def _steps(self, corpus: Corpus) -> Indices:
        states, context = self._automaton.run(corpus), self.length - 1
        early = np.arange(len(states)) - corpus.starts[corpus.owners()] < context
        # Contexts that the corpus lacks are numbered on from the automaton's states.
        if len(novel := np.flatnonzero(~early & (self._automaton.depths[states] < context))):
            windows = sliding_window_view(corpus.symbols, context)[novel - context]
            numbers = np.unique(windows, axis=0, return_inverse=True)[1].ravel()
            states[novel] = len(self._automaton) + numbers
        return np.where(early, -1, states * (self._alphabet.size + 1) + corpus.symbols)

    def _weights(self, steps: Indices) -> Floats:
        return super()._weights(steps) * (self._uses(steps) >= self.min_count)


class FisherKernel(NGramKernel):
    """The Fisher kernel of a Markov model that emits a symbol after `length - 1` others.

    It is `NGramKernel` with the estimated probabilities as its default. With `"uniform"` ones,
    a count is weighted by the size of the alphabet, as the derivative says.
    """

    def __init__(
        self,
        length: int = 3,
        *,
        weighting: str = "inverse",
        min_count: int = 0,
        smoothing: float = 1.0,
        normalize: bool = True,
        output: str = "features",
    ) -> None:
        super().__init__(
            length, weighting=weighting, min_count=min_count, smoothing=smoothing,
            normalize=normalize, output=output,
        )  # fmt: skip

    def _weights(self, steps: Indices) -> Floats:
        scale = self._alphabet.size if self.weighting == "uniform" else 1
        return super()._weights(steps) * scale


class FSAKernel(_TransitionKernel):
    """Counts of the transitions of an automaton whose states are the frequent substrings.

    A substring is a state if the training documents hold it `min_count` times, and it is no
    longer than `max_length` (None for no limit). The other arguments are `NGramKernel`'s.
    """

    def __init__(
        self,
        min_count: int = 10,
        *,
        weighting: str = "log",
        max_length: int | None = 64,
        smoothing: float = 1.0,
        normalize: bool = True,
        output: str = "features",
    ) -> None:
        self.min_count = min_count
        self.weighting = weighting
        self.max_length = max_length
        self.smoothing = smoothing
        self.normalize = normalize
        self.output = output

    def states(self) -> list[tuple[Any, ...]]:
        """The symbols of each state, shortest first."""
        require_fitted(self)
        return [tuple(self.alphabet_[k] for k in word) for word in self._automaton.spell()]

    def _limits(self) -> tuple[int, int]:
        longest = 2**31 if self.max_length is None else whole("max_length", self.max_length)
        return whole("min_count", self.min_count, 1), longest


def _find(ordered: Indices, wanted: Indices) -> Indices:
    """The place of each wanted number, or -1."""
    places = np.searchsorted(ordered, wanted)
    return np.where(np.append(ordered, -1)[places] == wanted, places, -1)


def _products(left: Any, right: Any) -> Floats:
    """`left @ right.T`, straight into a dense matrix."""
    gram, users = np.zeros((left.shape[0], right.shape[0])), right.tocsc()
    indices = (left.indptr, left.indices, users.indptr, users.indices)
    rows, features, starts, columns = (each.astype(np.int64, copy=False) for each in indices)
    _accumulate(rows, features, left.data, starts, columns, users.data, gram)
    return gram


@kernel
def _accumulate(
    rows: Indices,
    features: Indices,
    values: Floats,
    starts: Indices,
    columns: Indices,
    others: Floats,
    gram: Floats,
) -> None:
    for row in range(len(gram)):
        sums = gram[row]
        for k in range(rows[row], rows[row + 1]):
            value, first, last = values[k], starts[features[k]], starts[features[k] + 1]
            users, weights = columns[first:last], others[first:last]
            for t in range(len(users)):
                sums[users[t]] += value * weights[t]
