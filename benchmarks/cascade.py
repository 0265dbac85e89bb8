"""The Cascade SVM beside scikit-learn's SVC (LIBSVM), with the same total cache.

    python benchmarks/cascade.py covertype_116k_8features.csv.gz --rows 50000 --gamma 0.5
    python benchmarks/cascade.py a9a --test a9a.t --gamma 0.05

The file is anything that `neurotile reproduce cascade` reads. The row "one SVM" is the cascade's
own solver without the tree, which separates what each of the two gains.
"""

import argparse
import time

import numpy as np
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from neurotile.models import CascadeSVC
from neurotile.models.experiments.cascade import load, warm_up


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def objective(model, gamma):
    """The dual objective of either estimator, from its public attributes."""
    vectors, beta = dense(model.support_vectors_), dense(model.dual_coef_)[0]
    blocks = np.array_split(np.arange(len(beta)), len(beta) // 200 + 1)
    square = sum(beta[b] @ rbf_kernel(vectors[b], vectors, gamma=gamma) @ beta for b in blocks)
    return np.abs(beta).sum() - square / 2


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data")
    parser.add_argument("--test")
    parser.add_argument("--rows", type=int)
    parser.add_argument("-C", type=float, default=1.0)
    parser.add_argument("--gamma", type=float, required=True)
    parser.add_argument("--partitions", type=int, default=8)
    parser.add_argument("--cache", type=float, default=200, help="MB")
    parser.add_argument("--test-rows", type=int, default=10_000)
    options = parser.parse_args()

    problem = load(options.data, options.test, rows=options.rows)
    test = problem.X_test[: options.test_rows], problem.y_test[: options.test_rows]
    common = {"C": options.C, "gamma": options.gamma, "cache_size": options.cache}
    warm_up()
    print(f"{problem.name}: {len(problem.y):,} rows, {common}")
    print(f"{'':18} seconds  speed-up  test %  support  passes  objective against SVC")
    first = None
    for name, model in {
        "SVC": SVC(**common),
        "cascade, one pass": CascadeSVC(n_partitions=options.partitions, max_passes=1, **common),
        "cascade, optimum": CascadeSVC(n_partitions=options.partitions, **common),
        "one SVM": CascadeSVC(n_partitions=1, **common),
    }.items():
        started = time.perf_counter()
        model.fit(problem.X, problem.y)
        seconds = time.perf_counter() - started
        value = model.objective_[0] if first else objective(model, options.gamma)
        first = first or (seconds, value)
        print(
            f"{name:18} {seconds:7.1f}  {first[0] / seconds:7.1f}x  {100 * model.score(*test):6.2f}"
            f"  {len(model.support_):7,}  {getattr(model, 'n_passes_', '-')[0]:>6}"
            f"  {value / first[1] - 1:+.1e}",
            flush=True,
        )


if __name__ == "__main__":
    main()
