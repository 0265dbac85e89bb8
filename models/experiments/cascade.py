"""The Cascade SVM's experiment: one machine, one pass, and passes to the optimum."""

import time
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import clone
from sklearn.preprocessing import StandardScaler

from neurotile._checks import choices
from neurotile._files import StrPath
from neurotile.errors import FileError, ParameterError
from neurotile.models.cascade import CascadeSVC
from neurotile.models.datasets import read_labelled
from neurotile.models.experiments.outcome import Cell, Chart, Outcome, Table

_PUBLISHED = (
    "Published: one pass on 100,000 rows is 5 to 10 times faster than one SVM on one processor, "
    "needs about 30% of its kernel evaluations with 9 layers, and on MNIST and NORB is as accurate "
    "as the optimum. That takes 3 passes on MNIST and NORB, and 5 on FOREST."
)


class Problem(NamedTuple):
    """Two classes, with rows for training and for testing."""

    name: str
    X: Any
    y: NDArray[np.bool_]
    X_test: Any
    y_test: NDArray[np.bool_]


def load(
    path: StrPath,
    test: StrPath | None = None,
    *,
    label: str | None = None,
    positive: str | None = None,
    rows: int | None = None,
    seed: int = 0,
) -> Problem:
    """The class `positive` against the rest: by default the largest, or odd digits for MNIST.

    Without `test`, a fifth of the rows is held out. The columns of a table are standardised.
    """
    rng = np.random.default_rng(seed)
    images = Path(path).suffix.lower() == ".npz"
    if images:
        if test is not None or label is not None:
            raise ParameterError(f"{path} has its own test rows and labels; name neither")
        X, y, X_test, y_test = _images(path)
    elif test is None:
        X, y = read_labelled(path, label)
        held, kept = np.split(rng.permutation(len(y)), [max(len(y) // 5, 1)])
        X, y, X_test, y_test = X[kept], y[kept], X[held], y[held]
    else:
        (X, y), (X_test, y_test) = read_labelled(path, label), read_labelled(test, label)
        if sparse.issparse(X) and sparse.issparse(X_test):  # a file shows only the features it uses
            for each in (X, X_test):
                each.resize(each.shape[0], max(X.shape[1], X_test.shape[1]))
        elif X.shape[1] != X_test.shape[1] or sparse.issparse(X) or sparse.issparse(X_test):
            raise FileError(
                f"{test}: its format or its columns differ from {path}; make them alike"
            )
    classes, counts = np.unique(y, return_counts=True)
    if len(classes) < 2:
        raise FileError(f"{path}: its training rows are of fewer than two classes; add rows")
    names = [each if isinstance(each, str) else f"{each:g}" for each in classes.tolist()]
    if positive is None and images:
        name, y, y_test = "odd against even", y % 2 == 1, y_test % 2 == 1
    else:
        positive = names[counts.argmax()] if positive is None else positive.removeprefix("+")
        if positive not in names:
            raise ParameterError(f"{path} has no class {positive!r}; {choices(positive, names)}")
        chosen = classes[names.index(positive)]
        name, y, y_test = f"class {positive} against the rest", y == chosen, y_test == chosen
    if rows is not None and rows < len(y):
        kept = rng.permutation(len(y))[:rows]
        X, y = X[kept], y[kept]
    if not (images or sparse.issparse(X)):
        scaler = StandardScaler().fit(X)
        X, X_test = scaler.transform(X), scaler.transform(X_test)
    return Problem(f"{Path(path).name}, {name}", X, y, X_test, y_test)


def run(problem: Problem, model: CascadeSVC) -> Outcome:
    """Train `model` three ways. The single SVM is the same solver, on all the rows."""
    clone(model).set_params(n_partitions=1).fit(*warm_up())
    rows: list[list[Cell]] = []
    for name, change in (
        ("one SVM", {"n_partitions": 1}),
        ("cascade, one pass", {"max_passes": 1}),
        ("cascade, optimum", {}),
    ):
        started = time.perf_counter()
        fitted = clone(model).set_params(**change).fit(problem.X, problem.y)
        seconds, passes = time.perf_counter() - started, fitted.history_[0]
        last, largest = passes[-1], max(each.largest for each in passes)
        accuracy = 100 * fitted.score(problem.X_test, problem.y_test)
        figures = last.evaluations / 1e6, largest, last.support, last.objective, accuracy
        rows.append([name, len(passes), seconds, *figures])
    columns = {
        "method": "", "passes": "d", "seconds": ".2f", "kernel values, 10^6": ",.1f",
        "largest solve": ",d", "support": ",d", "objective": ",.4f", "test %": ".2f",
    }  # fmt: skip
    title = f"{problem.name}: {len(problem.y):,} rows, {model.n_partitions} leaves"
    numbers = list(range(1, len(passes) + 1))
    objectives = {"cascade": [p.objective for p in passes], "one SVM": [rows[0][-2]] * len(passes)}
    gaps = {"gap": [max(p.gap, 1e-12) for p in passes], "tolerance": [model.tol] * len(passes)}
    return Outcome(
        f"Cascade SVM on {problem.name}",
        [Table(title, columns, rows, _PUBLISHED)],
        [
            Chart("Dual objective at the root", "pass", "objective", numbers, {**objectives}),
            Chart("Largest violation over all rows", "pass", "gap", numbers, {**gaps}, "y"),
        ],
    )


def warm_up() -> tuple[Any, Any]:
    """A problem just large enough to load every compiled loop before a timing."""
    points = np.random.default_rng(0).normal(size=(600, 2))
    return points, points[:, 0] > 0


def _images(path: StrPath) -> list[Any]:
    keys = ("x_train", "y_train", "x_test", "y_test")
    try:
        with Path(path).open("rb") as stream, np.load(stream) as arrays:
            X, y, X_test, y_test = (arrays[key] for key in keys)
        top = np.abs(X).max() or 1
        return [X.reshape(len(y), -1) / top, y, X_test.reshape(len(y_test), -1) / top, y_test]
    except (OSError, KeyError, ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise FileError(
            f"{path}: cannot read it ({error}); it must hold the arrays {', '.join(keys)}"
        ) from None
