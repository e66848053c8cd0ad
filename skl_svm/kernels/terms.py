"""Sums over the columns, Σⱼ term(xⱼ, zⱼ), taken entry by entry so that nothing cancels."""

from enum import Enum
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from skl_svm._runtime.arrays import BLOCK_VALUES, CACHED_VALUES, Floats, Rows, spans


class Term(Enum):
    """A symmetric function of two numbers that is never negative, and is 0 at (0, 0)."""

    ABSOLUTE_DIFFERENCE = "|x − z|"
    SQUARED_DIFFERENCE = "(x − z)²"
    CHI_SQUARED = "(x − z)² / (x + z), for x, z ≥ 0"
    MINIMUM = "min(x, z), for x, z ≥ 0"

    def __call__(self, x: Any, z: Any) -> Floats:
        match self:
            case Term.ABSOLUTE_DIFFERENCE:
                return np.abs(x - z)
            case Term.SQUARED_DIFFERENCE:
                return np.square(x - z)
            case Term.CHI_SQUARED:
                difference, total = x - z, x + z
                return difference * (difference / np.where(total > 0, total, 1.0))
            case Term.MINIMUM:
                return np.minimum(x, z)

    def slope(self, x: Floats, z: Floats) -> Floats:
        """Return the derivative by x. At a kink it is the mean of both sides'."""
        match self:
            case Term.ABSOLUTE_DIFFERENCE:
                return np.sign(x - z)
            case Term.SQUARED_DIFFERENCE:
                return 2 * (x - z)
            case Term.CHI_SQUARED:
                return 1 - np.square(2 * z / np.where(x + z > 0, x + z, 1.0))
            case Term.MINIMUM:
                return (1 - np.sign(x - z)) / 2

    @property
    def is_signed(self) -> bool:
        """Whether it is defined for negative numbers."""
        return self not in (Term.CHI_SQUARED, Term.MINIMUM)

    def check(self, X: Rows) -> None:
        """Refuse rows, dense or sparse, on which the term is not defined."""
        values = X.data if sparse.issparse(X) else X
        if not self.is_signed and (least := values.min(initial=0)) < 0:
            name = "ChiSquared" if self is Term.CHI_SQUARED else "Intersection"
            raise ValueError(
                f"Negative values in data passed to {name}, such as {least:g}. It compares "
                "histograms, so it takes counts or shares, which must not be centred."
            )


_SCIPY_METRICS = {Term.ABSOLUTE_DIFFERENCE: "cityblock", Term.SQUARED_DIFFERENCE: "sqeuclidean"}


def summed(term: Term, X: Rows, Z: Rows, weights: Floats | None = None) -> Floats:
    """Return Σⱼ weightⱼ term(xⱼ, zⱼ) for each row x of `X` and z of `Z`, dense or CSR."""
    if X.shape[0] > Z.shape[0]:
        return np.ascontiguousarray(summed(term, Z, X, weights).T)
    if sparse.issparse(X) or sparse.issparse(Z):
        return _summed_sparse(term, sparse.csr_array(X), sparse.csr_array(Z), weights)
    if term in _SCIPY_METRICS:
        return cdist(X, Z, _SCIPY_METRICS[term], w=weights)
    weights = np.ones(X.shape[1]) if weights is None else weights
    sums = np.empty((len(X), len(Z)))
    for across in spans(len(Z), CACHED_VALUES // (len(weights) + 1)):
        for down in spans(len(X), CACHED_VALUES // (Z[across].size + 1)):
            sums[down, across] = term(X[down, np.newaxis], Z[across]) @ weights
    return sums


def _summed_sparse(term: Term, X: Any, Z: Any, weights: Floats | None) -> Floats:
    """For each x, add the terms of its own columns to those of the columns where it is 0."""
    used, columns = np.unique(np.concatenate([X.indices, Z.indices]), return_inverse=True)
    weights = np.ones(len(used)) if weights is None else weights[used]
    layout, shape = (columns[X.nnz :], Z.indptr), (Z.shape[0], len(used))
    by_column = sparse.csr_array((Z.data, *layout), shape).tocsc()
    against_zero = sparse.csr_array((term(0.0, Z.data), *layout), shape)
    sums = np.empty((X.shape[0], Z.shape[0]))
    for i, (start, stop) in enumerate(pairwise(X.indptr)):
        own, elsewhere = columns[start:stop], weights.copy()
        elsewhere[own] = 0
        sums[i], x = against_zero @ elsewhere, X.data[start:stop]
        for some in spans(len(own), BLOCK_VALUES // Z.shape[0]):
            sums[i] += term(x[some], by_column[:, own[some]].toarray()) @ weights[own[some]]
    return sums
