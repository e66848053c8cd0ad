"""A model with far fewer vectors."""

import copy
from typing import Any

import numpy as np
from sklearn.base import is_regressor

from skl_svm._runtime.caller import default_errstate
from skl_svm._runtime.threads import team
from skl_svm.estimators.auto.estimators import BaseAuto
from skl_svm.estimators.base import check_positive, checked_random_state
from skl_svm.estimators.machine import KernelMachine
from skl_svm.estimators.search.validation import take
from skl_svm.fitting.reduced_set import reduced
from skl_svm.inspection.unwrapped import Unwrapped

# So many rows at most are fitted. A fifth of X, and any rows past those, judge the result.
_MOST_ROWS, _FEWEST_ROWS = 10_000, 10
# Under `max_change`, the first try keeps this share of the vectors, and each next one twice that.
_FIRST_SHARE = 1 / 64


@default_errstate
def compress(
    model: Any,
    X: Any,
    n_vectors: int | None = None,
    *,
    max_change: float | None = None,
    random_state: Any = 0,
) -> Any:
    """Return a copy of a fitted model that predicts nearly the same from fewer vectors.

    All its machines share the new vectors, which move freely if the kernel has a gradient. The copy
    has no certificate. In its place, the estimator of this package has `compression_`, a dict
    of "n_vectors", "n_vectors_before", "change" and "n_rows_judged".

    Parameters
    ----------
    model : estimator
        A kernel machine, `AutoSVC` or `AutoSVR`, or a Pipeline or refitted search that ends in one.
    X : array-like
        Rows like those that it will meet, such as its training rows. They need no labels.
    n_vectors : int, default=None
        How many to keep.
    max_change : float, default=None
        In place of that, the most "change" to bear, on rows of X that were not fitted. That is the
        share of predictions that change. For a regressor it is the root mean square of the change,
        over the predictions' standard deviation.
    random_state : int, RandomState or None, default=0

    Returns
    -------
    estimator

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from skl_svm import SVC, compress
    >>> X, y = make_moons(2000, noise=0.3, random_state=0)
    >>> small = compress(SVC().fit(X, y), X, 8)
    >>> small.support_vectors_.shape, small.compression_["change"] < 0.01
    ((8, 2), True)
    """
    if (n_vectors is None) == (max_change is None):
        raise ValueError("Give either n_vectors or max_change.")
    if max_change is not None:
        check_positive("max_change", max_change, or_zero=True)
    else:
        check_positive("n_vectors", n_vectors, whole=True)
    n_before, random = _count(model), checked_random_state(random_state)
    order = random.permutation(X.shape[0] if hasattr(X, "shape") else len(X))
    n_fitted = min(4 * len(order) // 5, _MOST_ROWS)
    fitted, judged = take(X, order[:n_fitted]), take(X, order[n_fitted:][:_MOST_ROWS])
    if n_fitted < (n_needed := max(min(n_vectors or 0, n_before), _FEWEST_ROWS)):
        raise ValueError(f"X has {len(order)} rows, and this needs {n_needed * 5 // 4 + 1}.")
    expected, count = model.predict(judged), n_vectors or max(int(_FIRST_SHARE * n_before), 1)
    while True:
        smaller = _compressed(model, fitted, count if count <= n_fitted else n_before, random)
        change = _change(model, expected, smaller.predict(judged))
        if max_change is None or change <= max_change or count >= min(n_before, n_fitted + 1):
            break
        count *= 2
    Unwrapped.of(smaller, KernelMachine | BaseAuto).model.compression_ = {
        "n_vectors": _count(smaller),
        "n_vectors_before": n_before,
        "change": change,
        "n_rows_judged": len(expected),
    }
    return smaller


def _machines(model: Any) -> list[KernelMachine]:
    inner = Unwrapped.of(model, KernelMachine | BaseAuto).model
    return inner.estimators_ if isinstance(inner, BaseAuto) else [inner]


def _count(model: Any) -> int:
    return sum(len(machine.support_) for machine in _machines(model))


def _compressed(model: Any, X: Any, n_vectors: int, random: np.random.RandomState) -> Any:
    """The parts of a mean have different kernels, so they divide the vectors among them."""
    found = Unwrapped.of(twin := copy.deepcopy(model), KernelMachine | BaseAuto)
    X, machines = found.rows(X), _machines(twin)
    X = found.model.encoder_.transform(X) if isinstance(found.model, BaseAuto) else X
    for machine in machines if n_vectors < _count(model) else ():
        with team(parallel=machine._model.expansion.is_trusted):
            share = max(n_vectors // len(machines), 1)
            machine._hold(reduced(machine._model, machine._new_rows(X), share, random))
    return twin


def _change(model: Any, expected: Any, found: Any) -> float:
    if not is_regressor(model):
        return float(np.mean(expected != found))
    spreads = np.std(expected, axis=0)
    errors = np.sqrt(np.mean((found - expected) ** 2, axis=0))
    return float(np.max(errors / np.where(spreads > 0, spreads, 1.0)))
