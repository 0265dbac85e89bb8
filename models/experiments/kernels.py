"""The string kernels' experiment: rank test documents by category, scored by average precision."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import average_precision_score
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from neurotile._progress import reporting
from neurotile.errors import ParameterError
from neurotile.models._estimators import own_errors
from neurotile.models.datasets import Story
from neurotile.models.experiments.outcome import Cell, Chart, Outcome, Table
from neurotile.models.strings import FSAKernel, NGramKernel

_NGRAMS = {"n-gram": "uniform", "n-gram 1/p": "inverse", "n-gram log": "log"}
_AUTOMATA = {"FSA": "uniform", "FSA log": "log"}


def plain(text: str) -> str:
    """Lower case, with single spaces."""
    return " ".join(text.lower().split())


def run(
    stories: list[Story], categories: int = 10, length: int = 5, min_count: int = 10
) -> Outcome:
    """An SVM with C = 1 for each of the largest `categories`, on each kernel's unit vectors."""
    train, test = ([story for story in stories if story.train == side] for side in (True, False))
    known, asked = (Counter(t for s in side for t in sorted(s.topics)) for side in (train, test))
    topics = [t for t, n in known.most_common() if n < len(train) and asked[t]][:categories]
    if not topics:
        raise ParameterError(
            f"no topic of these {len(train):,} training and {len(test):,} test documents can be "
            "learned; one must be in a test document, and in some but not all of the others"
        )
    texts = [[plain(story.text) for story in side] for side in (train, test)]
    scores: dict[str, list[float]] = {}
    with reporting("Ranking") as report:
        for name, seen, unseen in _features(texts[0], texts[1], length, min_count):
            scores[name] = []
            for topic in topics:
                # These features are explicit and sparse, so no Gram matrix is needed.
                model = LinearSVC(loss="hinge", tol=0.1, random_state=0)
                model.fit(seen, [topic in story.topics for story in train])
                truth = [topic in story.topics for story in test]
                scores[name].append(average_precision_score(truth, model.decision_function(unseen)))
            report(len(scores) / (1 + len(_NGRAMS) + len(_AUTOMATA)))
    rows: list[list[Cell]] = [
        [topic, known[topic], asked[topic], *figures]
        for topic, *figures in zip(topics, *scores.values(), strict=True)
    ]
    rows.append(["mean", np.nan, np.nan, *(float(np.mean(each)) for each in scores.values())])
    table = Table(
        f"Average precision, with {length}-grams and a least count of {min_count}",
        {"category": "", "train": ",.0f", "test": ",.0f"} | dict.fromkeys(scores, ".4f"),
        rows,
        "Published: the automaton (FSA) matched or beat the others, and ranked one category "
        "perfectly.",
    )
    series = {name: table.column(name) for name in scores}
    chart = Chart(
        "Ranking of test documents", "", "average precision", [*topics, "mean"], {**series}
    )
    return Outcome("String, Fisher and automaton kernels", [table], [chart])


def _features(
    train: list[str], test: list[str], length: int, min_count: int
) -> Iterator[tuple[str, Any, Any]]:
    with own_errors():
        counts = (words := CountVectorizer()).fit_transform(train)
    idf = np.log(len(train) / np.bincount(counts.indices))
    seen, unseen = (normalize(c.multiply(idf).tocsr()) for c in (counts, words.transform(test)))
    yield "words", seen, unseen
    kernels = {k: NGramKernel(length, weighting=w, min_count=min_count) for k, w in _NGRAMS.items()}
    automata = {name: FSAKernel(min_count, weighting=w) for name, w in _AUTOMATA.items()}
    for name, kernel in [*kernels.items(), *automata.items()]:
        yield name, kernel.fit_transform(train), kernel.transform(test)
