"""What the estimators share: scikit-learn's input checks, with neurotile's errors."""

import reprlib
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn import exceptions
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import validate_data

from neurotile._checks.arrays import Floats, Ints, floats
from neurotile._checks.scalars import whole
from neurotile.errors import NeurotileError, NeurotileWarning, ParameterError


class NotFittedError(NeurotileError, exceptions.NotFittedError):
    """An estimator was used before `fit`."""


class InputTypeError(ParameterError, TypeError):
    """Data of a kind that an estimator cannot take."""


class ConvergenceWarning(NeurotileWarning, exceptions.ConvergenceWarning):
    """An estimator stopped at a limit, short of its tolerance."""


class Estimator(BaseEstimator):
    """An estimator whose `fit` clears `_fitted` as it starts, and sets it when it has finished."""

    _fitted = False

    def __sklearn_is_fitted__(self) -> bool:
        return self._fitted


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
        raise ParameterError(reason.rstrip()) from None


def require_fitted(estimator: Estimator) -> None:
    """Refuse an estimator whose `fit` has not finished."""
    if not estimator.__sklearn_is_fitted__():
        raise NotFittedError(f"this {type(estimator).__name__} is not fitted yet; call fit first")


def rows_of(estimator: Estimator, X: Any, *y: Any, reset: bool, **options: Any) -> Any:
    """Data as scikit-learn checks it. Without `reset`, the estimator must be fitted."""
    if not reset:
        require_fitted(estimator)
        if _is_plain(estimator, X, *y):  # the whole check would take longer than an online step
            return (X, *y) if y else X
    with own_errors():
        return validate_data(estimator, X, *y, reset=reset, dtype=np.float64, **options)


def _is_plain(estimator: Estimator, X: Any, y: Any = None) -> bool:
    """Whether rows and their labels are already what the check would return."""
    if (
        type(X) is not np.ndarray
        or X.dtype != np.float64
        or hasattr(estimator, "feature_names_in_")
    ):
        return False
    rows = X.shape[1:] == (estimator.n_features_in_,) and len(X) > 0 and np.isfinite(X).all()
    return bool(rows) and (y is None or (type(y) is np.ndarray and y.shape == X.shape[:1]))


def measured(name: str, given: object, shape: tuple[int, ...]) -> Floats:
    """What other hardware computed in a rule's place."""
    if (values := floats(name, given)).shape != shape:
        raise ParameterError(f"{name} has shape {values.shape}; give {shape}")
    return values


def flag(name: str, value: object) -> bool:
    """Return `value`, or refuse it unless it is True or False."""
    if not isinstance(value, bool | np.bool_):
        raise ParameterError(f"{name} must be True or False, not {value!r}")
    return bool(value)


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


def group_numbers(name: str, groups: Any, rows: int) -> Ints:
    """A label for each row, as numbers from 0."""
    try:
        labels = np.asarray(groups)
        numbers = np.unique(labels, return_inverse=True)[1]
    except (TypeError, ValueError):
        raise ParameterError(
            f"{name} must be all numbers or all text, with none missing, not {reprlib.repr(groups)}"
        ) from None
    if labels.shape != (rows,):
        raise ParameterError(
            f"{name} must hold one label for each of the {rows:,} rows, not shape {labels.shape}"
        )
    return numbers.astype(np.int64)


def k_means(points: Floats, count: int, random_state: Any, weights: Floats | None = None) -> Any:
    """A fitted `KMeans`, as `GaussianMixture` would start from."""
    from sklearn.cluster import KMeans

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", exceptions.ConvergenceWarning)  # of a spare centre
        return KMeans(count, n_init=1, random_state=random_state).fit(points, sample_weight=weights)
