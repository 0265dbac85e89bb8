"""Kernels whose features are the weighted transitions of a Markov model of documents.

A Fisher feature is the derivative of a document's log-probability by the probability `p` of one
transition: its count over `p`. The contexts have one length in an n-gram model, and any length in
the automaton.
"""

from typing import Any, Self

import numpy as np
from sklearn.base import clone

from neurotile._checks.arrays import Floats, Ints
from neurotile._checks.scalars import one_of, positive, whole
from neurotile.errors import ParameterError
from neurotile.models._estimators import flag, require_fitted
from neurotile.models.strings.automaton import Automaton
from neurotile.models.strings.base import StringKernel
from neurotile.models.strings.chain import Chain, States, Walks
from neurotile.models.strings.corpus import Alphabet, Corpus, Document, Documents, as_documents
from neurotile.models.strings.features import Features, products, row_sums


class _TransitionKernel(StringKernel):
    """A subclass chooses the chain's states, and may change the transitions' weights."""

    weighting: str
    smoothing: float
    normalize: bool
    output: str

    def fit(self, X: Documents, y: Any = None) -> Self:
        """Learn the alphabet, the states and the transitions' probabilities.

        Parameters
        ----------
        X
            Documents: strings, or sequences of any hashable symbols.
        y
            Ignored.
        """
        self._learn(as_documents(X))
        return self

    def fit_transform(self, X: Documents, y: Any = None) -> Any:
        """`fit(X).transform(X)`, reading the documents once.

        Parameters
        ----------
        X
            Documents: strings, or sequences of any hashable symbols.
        y
            Ignored.
        """
        return self._output(self._learn(as_documents(X)))

    def transform(self, X: Documents) -> Any:
        """Sparse features, a column for each transition that `fit` met; or their Gram matrix.

        With `output="gram"`, the columns are the training documents.

        Parameters
        ----------
        X
            Documents: strings, or sequences of any hashable symbols.
        """
        require_fitted(self)
        return self._output(self._chain.read(as_documents(X)))

    def __call__(self, X: Documents, Y: Documents | None = None) -> Floats:
        """The Gram matrix `(X, Y)`, or `(X, X)`.

        A kernel that was never fitted learns from `Y`, where `SVC` passes the training documents.

        Parameters
        ----------
        X, Y
            Documents: strings, or sequences of any hashable symbols. `Y` defaults to `X`.
        """
        square, rows = Y is None or Y is X, as_documents(X)
        columns = [] if Y is None or square else as_documents(Y)
        model = self if self._fitted else clone(self).set_params(output="features")
        if self._fitted:
            walks = self._chain.read(rows + columns)
        elif square or self._needs_no_corpus():
            walks = model._learn(rows + columns)
        else:
            walks = model.fit(columns)._chain.read(rows + columns)
        vectors = model._features(walks).vectors
        if square:
            return products(vectors, vectors)
        return products(vectors[: len(rows)], vectors[len(rows) :])

    def score_samples(self, X: Documents) -> Floats:
        """The log-probability of each document, under the estimated probabilities.

        Parameters
        ----------
        X
            Documents: strings, or sequences of any hashable symbols.
        """
        require_fitted(self)
        walks = self._chain.read(as_documents(X))
        logarithms = np.log(self._chain.probabilities(walks.steps))
        return row_sums(logarithms, walks.starts)

    def _states(self, corpus: Corpus, alphabet: Alphabet) -> States:
        raise NotImplementedError

    def _needs_no_corpus(self) -> bool:
        return False

    def _weights(self, steps: Ints) -> Floats:
        if self.weighting == "uniform":
            return np.ones(len(steps))
        chances = self._chain.probabilities(steps)
        return 1 / chances if self.weighting == "inverse" else -np.log(chances)

    def _learn(self, documents: list[Document]) -> Walks:
        self._fitted = False
        one_of("weighting", self.weighting, ("uniform", "inverse", "log"))
        gram = one_of("output", self.output, ("features", "gram")) == "gram"
        flag("normalize", self.normalize)
        smoothing = positive("smoothing", self.smoothing)
        alphabet = Alphabet(documents)
        corpus = alphabet.encode(documents)
        states = self._states(corpus, alphabet)
        walks = states.walk(corpus)
        self._chain = Chain(states, walks, smoothing)
        self.alphabet_, self.n_states_ = list(alphabet.numbers), len(states.automaton)
        self._columns = self._chain.known[self._weights(self._chain.known) != 0]
        self._training = self._vectors(walks) if gram else None
        self._fitted = True
        return walks

    def _features(self, walks: Walks) -> Features:
        return Features.count(walks, self._weights, normalize=self.normalize)

    def _vectors(self, walks: Walks) -> Any:
        """Only the features that training documents have: no others count against those."""
        if not len(self._columns):
            raise ParameterError(
                "the training documents give no features; they are empty, shorter than length, "
                "or all of one symbol, or min_count is too high"
            )
        return self._features(walks).select(self._columns)

    def _output(self, walks: Walks) -> Any:
        vectors = self._vectors(walks)
        return vectors if self._training is None else products(vectors, self._training)


class NGramKernel(_TransitionKernel):
    """Counts of the substrings of one `length`, in texts or in any sequences of symbols.

    Parameters
    ----------
    length
        Symbols in an n-gram.
    weighting
        A count is multiplied by 1 (`"uniform"`), by `1 / p` (`"inverse"`) or by `-ln p` (`"log"`).
        `p` is the estimated probability of an n-gram's last symbol after the others.
    min_count
        N-grams that are met fewer times in training are dropped.
    smoothing
        The count that every transition starts from, when probabilities are estimated.
    normalize
        Whether feature vectors are scaled to length 1.
    output
        What `transform` gives: sparse `"features"`, or the `"gram"` matrix.

    Attributes
    ----------
    alphabet_ : list
        The symbols that `fit` met.
    n_states_ : int
        The number of substrings that it keeps as contexts.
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

    def _states(self, corpus: Corpus, alphabet: Alphabet) -> States:
        whole("min_count", self.min_count)
        context = whole("length", self.length, 1) - 1
        return States(alphabet, Automaton.build(corpus, alphabet.size, 1, context), context)

    def _needs_no_corpus(self) -> bool:
        return self.weighting == "uniform" and self.min_count == 0

    def _weights(self, steps: Ints) -> Floats:
        return super()._weights(steps) * (self._chain.uses(steps) >= self.min_count)


class FisherKernel(NGramKernel):
    """The Fisher kernel of a Markov model that emits a symbol after `length - 1` others.

    It is `NGramKernel` with another default weighting, and has the same attributes.

    Parameters
    ----------
    length, min_count, smoothing, normalize, output
        As for `NGramKernel`. `smoothing` is a count.
    weighting
        As for `NGramKernel`, but `"uniform"` multiplies a count by the size of the alphabet, as the
        derivative of a uniform model does.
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

    def _weights(self, steps: Ints) -> Floats:
        scale = len(self.alphabet_) if self.weighting == "uniform" else 1
        return super()._weights(steps) * scale


class FSAKernel(_TransitionKernel):
    """Counts of the transitions of an automaton whose states are the frequent substrings.

    It has the attributes of `NGramKernel`.

    Parameters
    ----------
    min_count
        A substring is a state if the training documents hold it so many times.
    max_length
        The most symbols in a state, or None for no limit.
    weighting, smoothing, normalize, output
        As for `NGramKernel`. `smoothing` is a count.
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
        spelled = self._chain.states.automaton.spell()
        return [tuple(self.alphabet_[k] for k in word) for word in spelled]

    def _states(self, corpus: Corpus, alphabet: Alphabet) -> States:
        longest = 2**31 if self.max_length is None else whole("max_length", self.max_length)
        least = whole("min_count", self.min_count, 1)
        return States(alphabet, Automaton.build(corpus, alphabet.size, least, longest))
