"""How far rows lie from their mean, which sets a kernel's default width."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse

from skl_svm._runtime.arrays import CACHED_VALUES, Floats, Rows, spans
from skl_svm.kernels.rows import OVERFLOW, RemoteRows, on_columns, used_columns
from skl_svm.kernels.terms import Term


def spread(term: Term, X: Rows, weights: Floats) -> float:
    """Return the weighted mean of Σⱼ term(xⱼ, meanⱼ). For squares it is the total variance."""
    return float(_by_column(term, X, weights)[1].sum())


def variance_of_entries(X: Rows, weights: Floats) -> float:
    """Return ``X.var()``, with each row repeated by its weight."""
    means, variances = _by_column(Term.SQUARED_DIFFERENCE, X, weights)
    mean, n_unused = means.sum() / X.shape[1], X.shape[1] - len(means)
    return float((variances.sum() + np.sum((means - mean) ** 2) + n_unused * mean**2) / X.shape[1])


@np.errstate(over="ignore", invalid="ignore")
def _by_column(term: Term, X: Rows, weights: Floats) -> tuple[Floats, Floats]:
    """Return each used column's mean, and the mean of its terms against that."""
    X = on_columns(X, used_columns(X))
    if not (weights.all() or isinstance(X, RemoteRows)):
        X, weights = X[weights > 0], weights[weights > 0]
    means, spreads = (_sparse if sparse.issparse(X) else _dense)(term, X, weights / weights.sum())
    if not np.isfinite(spreads.sum()):
        raise ValueError(OVERFLOW)
    return means, spreads


def _dense(term: Term, X: Rows, shares: Floats) -> tuple[Floats, Floats]:
    # Measured from its first row, a constant column has exactly no spread.
    first = X[np.flatnonzero(shares)[:1]][0]
    means = first + _averaged(np.subtract, first, X, shares)
    return means, _averaged(term, means, X, shares)


@np.errstate(over="ignore", invalid="ignore")
def _averaged(term: Callable[..., Floats], point: Floats, X: Rows, shares: Floats) -> Floats:
    """Return each column's mean of term(xⱼ, pointⱼ)."""
    zeros = np.zeros(X.shape[1])
    if isinstance(X, RemoteRows):
        return sum(X.in_parts(partial(_averaged, term, point), shares), zeros)
    if isinstance(term, Term):
        term.check(X)
    blocks = spans(len(X), CACHED_VALUES // X.shape[1])
    return sum((shares[rows] @ term(X[rows], point) for rows in blocks), zeros)


def _sparse(term: Term, X: Rows, shares: Floats) -> tuple[Floats, Floats]:
    term.check(X)
    entry_shares = np.repeat(shares, np.diff(X.indptr))

    def averaged(values: Floats | float) -> Floats:
        return np.bincount(X.indices, entry_shares * values, X.shape[1])

    is_full = np.bincount(X.indices, minlength=X.shape[1]) == X.shape[0]
    first = np.where(is_full, X[[0]].toarray()[0], 0.0)
    means = first + averaged(X.data - first[X.indices])
    share_of_zeros = np.where(is_full, 0.0, np.maximum(1 - averaged(1.0), 0))
    return means, averaged(term(X.data, means[X.indices])) + share_of_zeros * term(0.0, means)
