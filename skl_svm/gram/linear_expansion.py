"""The scores of linear machines: by their weights, or by the support vectors that imply them."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from skl_svm._runtime.arrays import Floats, Indices, Rows, dense
from skl_svm.gram.columns import on_columns, used_columns
from skl_svm.gram.expansion import BLOCK_SCORES, HARMLESS_OFFSET, Expansion
from skl_svm.gram.origin import Origin
from skl_svm.tiling import TILE_SIDE


class LinearExpansion(Expansion):
    """Scores W(x − m) + b. `columns` are those that W is on, in rising order, or None for all."""

    def __init__(
        self, weights: Any, intercepts: Floats, origin: Origin, columns: Indices | None = None
    ) -> None:
        self._weights, self.intercepts, self.columns = weights, intercepts, columns
        self._origin = _on_columns(origin, columns)
        terms_at_origin = dense(self.weights(self._origin.columns)) * origin.values
        self._shifts = terms_at_origin.sum(axis=1)
        self._is_far = np.abs(terms_at_origin).sum(axis=1).max() > HARMLESS_OFFSET
        if columns is not None:
            self._block_rows = TILE_SIDE

    def weights(self, places: Indices | None = None) -> Any:
        """Return W, or these columns of it. It may be sparse."""
        return self._weights if places is None else self._weights[:, places]

    def intercept_shifts(self) -> Floats:
        return self._shifts

    def _scores(self, X: Rows, *, float32: bool, n_rows: int) -> tuple[Floats, float]:
        X = on_columns(X, self.columns)
        if self._is_far:
            return self._products(self._origin.taken_from(X)) + self.intercepts[:, np.newaxis], 0.0
        return self._products(X) + (self.intercepts - self._shifts)[:, np.newaxis], 0.0

    def _products(self, X: Rows) -> Floats:
        weights = self._weights
        if sparse.issparse(X) and not (sparse.issparse(weights) or weights.flags.f_contiguous):
            used = np.unique(X.indices)  # SciPy would copy all of the weights.
            X, weights = X[:, used], weights[:, used]
        return dense(X @ weights.T).T

    def only(self, machine: int) -> Expansion:
        single, one = copy.copy(self), slice(machine, machine + 1)
        single._weights, single._shifts = self._weights[one], self._shifts[one]
        single.intercepts = self.intercepts[one]
        return single


class ImpliedExpansion(LinearExpansion):
    """W is BV, and is never formed: the rows of V are the support vectors less m, and then m."""

    def __init__(
        self, vectors: Rows, coefficients: Any, sums: Floats, intercepts: Floats, origin: Origin
    ) -> None:
        """`coefficients` and their `sums` are for the plain dot product."""
        columns = used_columns(vectors)
        if columns is not None:
            columns = np.union1d(columns, origin.columns).astype(columns.dtype)
        V, own = on_columns(vectors, columns), _on_columns(origin, columns)
        parts = [own.taken_from(V), own.row(V.shape[1])[np.newaxis]]
        self._by_column = (
            sparse.vstack(parts).T.tocsr() if sparse.issparse(V) else np.vstack(parts).T
        )
        B = sparse.hstack([sparse.csr_array(coefficients), sums[:, np.newaxis]], "csr")
        super().__init__(B, intercepts, origin, columns)
        self._block_rows = min(self._block_rows, max(1, BLOCK_SCORES // B.shape[1]))

    def weights(self, places: Indices | None = None) -> Any:
        return self._weights @ (self._by_column if places is None else self._by_column[places]).T

    def _products(self, X: Rows) -> Floats:
        return self._weights @ dense(X @ self._by_column).T


class PrecomputedExpansion(LinearExpansion):
    """Scores Bk + b, where k is the part of a precomputed kernel's row at the support vectors."""

    def __init__(self, coefficients: Any, intercepts: Floats, support: Indices) -> None:
        super().__init__(coefficients, intercepts, Origin())
        self._support, self._block_rows = support, TILE_SIDE

    def _products(self, X: Rows) -> Floats:
        return super()._products(X[:, self._support])


def _on_columns(origin: Origin, columns: Indices | None) -> Origin:
    return (
        origin if columns is None else replace(origin, columns=columns.searchsorted(origin.columns))
    )
