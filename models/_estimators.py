"""What the estimators share: scikit-learn's input checks, with neurotile's errors."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import exceptions
from sklearn.utils import check_random_state

from neurotile._checks import choices, whole
from neurotile.errors import NeurotileError, NeurotileWarning, ParameterError

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]


class NotFittedError(NeurotileError, exceptions.NotFittedError):
    """An estimator was used before `fit`."""


class InputTypeError(ParameterError, TypeError):
    """Data of a kind that an estimator cannot take."""


class ConvergenceWarning(NeurotileWarning, exceptions.ConvergenceWarning):
    """An estimator stopped at a limit, short of its tolerance."""


@contextmanager
def own_errors() -> Iterator[None]:
    """Let scikit-learn word a refusal, and raise it as one of ours."""
    try:
        yield
    except NeurotileError:
        raise
    except TypeError as error:
        raise InputTypeError(str(error)) from None
    except ValueError as error:
        # The advice to use gradient boosting on missing values does not apply here.
        first, advice, _ = str(error).partition(" does not accept missing values")
        reason = first.partition("\n")[0] + " Drop or impute those rows." if advice else first
        raise ParameterError(reason) from None


def is_fitted(estimator: object) -> bool:
    """Whether `fit` has finished."""
    return bool(getattr(estimator, "_fitted", False))


def require_fitted(estimator: object) -> None:
    """Refuse an estimator whose `fit` has not finished."""
    if not is_fitted(estimator):
        raise NotFittedError(f"this {type(estimator).__name__} is not fitted yet; call fit first")


def one_of(name: str, value: object, known: Iterable[str]) -> str:
    """Return `value`, or refuse it unless it is one of the `known` words."""
    words = list(known)
    if not isinstance(value, str) or value not in words:
        raise ParameterError(f"{name} cannot be {value!r}; {choices(value, words)}")
    return value


def generator(random_state: Any) -> np.random.Generator:
    """A generator from a seed, a generator, a `RandomState` or None."""
    if isinstance(random_state, np.random.Generator):
        return random_state
    with own_errors():
        return np.random.default_rng(check_random_state(random_state).randint(2**31, size=4))


def worker_count(n_jobs: object) -> int:
    """Threads for `n_jobs`: None and -1 are every core, -2 all but one, and so on."""
    from joblib import effective_n_jobs

    if n_jobs is not None and whole("n_jobs", n_jobs, -4096, 4096) == 0:
        raise ParameterError("n_jobs cannot be 0; give a number of threads, or None for all cores")
    return int(effective_n_jobs(-1 if n_jobs is None else n_jobs))


def group_numbers(name: str, groups: Any, rows: int) -> Indices:
    """A label for each row, as numbers from 0."""
    labels = np.asarray(groups)
    if labels.shape != (rows,):
        raise ParameterError(
            f"{name} must hold one label for each of the {rows:,} rows, not shape {labels.shape}"
        )
    with own_errors():
        return np.unique(labels, return_inverse=True)[1].astype(np.int64)
