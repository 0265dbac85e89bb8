"""The string kernels' Gram matrices on the same documents, on one core and with fitting included.

python benchmarks/kernels.py reuters21578_modapte.jsonl.gz [--documents 100]
"""

import argparse
import time

from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

from neurotile.models import FSAKernel, NGramKernel, SubsequenceKernel
from neurotile.models.datasets.stories import read_stories
from neurotile.models.experiments.kernels import plain


def counted_ngrams(texts):
    counts = normalize(CountVectorizer(analyzer="char", ngram_range=(5, 5)).fit_transform(texts))
    return (counts @ counts.T).toarray()


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data")
    parser.add_argument("--documents", type=int, default=100)
    options = parser.parse_args()
    texts = [plain(story.text) for story in read_stories(options.data)[: options.documents]]
    print(f"{len(texts):,} documents, {sum(map(len, texts)):,} characters")
    first = None
    for name, gram in {
        "subsequences of 3": SubsequenceKernel(3, n_jobs=1),
        "automaton": FSAKernel(),
        "5-grams": NGramKernel(5),
        "5-grams by CountVectorizer": counted_ngrams,
    }.items():
        gram(["to load the compiled loops"] * 2)
        started = time.perf_counter()
        gram(texts)
        seconds = time.perf_counter() - started
        first = first or seconds
        print(f"{name:27} {seconds:8.3f} s  {first / seconds:6.0f}x")


if __name__ == "__main__":
    main()
