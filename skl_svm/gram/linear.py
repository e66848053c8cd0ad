"""The Gram of a linear kernel, K = ZZᵀ, which multiplies through w = Zᵀβ."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import row_norms

from skl_svm._runtime.arrays import Floats, Indices, Rows, spans
from skl_svm._runtime.threads import check_cancelled
from skl_svm.gram.base import Gram
from skl_svm.gram.computed import ComputedGram
from skl_svm.gram.origin import Origin
from skl_svm.kernels import Kernel
from skl_svm.kernels.points import ORIGIN_SAMPLE, Frame, Points
from skl_svm.kernels.reduction import CentredLinear, is_linear, linear_map

# From this share of non-zeros on, an array is about as small as CSR, and much faster.
_DENSE_SHARE = 1 / 3
# Copies of rows are made this many entries at a time, which bounds the memory in transit.
_BLOCK_ENTRIES = 2**20


@dataclass(frozen=True)
class Features:
    """The matrix Z: dense columns, then sparse ones. A vector w follows that order."""

    dense: Floats
    sparse: Any
    """In CSR form, or None."""

    def __len__(self) -> int:
        return len(self.dense)

    @property
    def width(self) -> int:
        return self.dense.shape[1] + (0 if self.sparse is None else self.sparse.shape[1])

    @property
    def row_entries(self) -> float:
        """The number of values that the average row stores."""
        return (self.dense.size + (0 if self.sparse is None else self.sparse.nnz)) / len(self)

    def __getitem__(self, rows: Indices) -> "Features":
        rare = None if self.sparse is None else self.sparse[rows]
        return Features(self.dense.take(rows, axis=0), rare)

    def blocks(self, rows: Indices) -> Iterator[tuple[slice, "Features"]]:
        """Yield copies of these rows, a few at a time, with their places in `rows`."""
        for span in spans(len(rows), int(_BLOCK_ENTRIES / (self.row_entries + 1))):
            check_cancelled()
            yield span, self[rows[span]]

    def mapped(self, function: Callable[[Floats], Floats]) -> "Features":
        """Apply to every entry a function that keeps 0 at 0."""
        rare = self.sparse
        if rare is not None:
            rare = sparse.csr_array((function(rare.data), rare.indices, rare.indptr), rare.shape)
        return Features(function(self.dense), rare)

    def scaled(self, factors: Floats) -> "Features":
        """Multiply each column by its factor."""
        cut = self.dense.shape[1]
        rare = None if self.sparse is None else self.sparse.multiply(factors[cut:]).tocsr()
        return Features(self.dense * factors[:cut], rare)

    def squared_norms(self) -> Floats:
        norms = row_norms(self.dense, squared=True)
        return norms if self.sparse is None else norms + row_norms(self.sparse, squared=True)

    def toarray(self) -> Floats:
        return self.dense if self.sparse is None else np.hstack([self.dense, self.sparse.toarray()])

    @cached_property
    def _sparse_transposed(self) -> Any:
        return self.sparse.T

    def times(self, w: Floats) -> Floats:
        """Return Zw."""
        if self.sparse is None:
            return self.dense @ w
        n_dense = self.dense.shape[1]
        scores = self.sparse @ w[n_dense:]
        return scores + self.dense @ w[:n_dense] if n_dense else scores

    def combination(self, beta: Floats) -> Floats:
        """Return Zᵀβ."""
        if self.sparse is None:
            return self.dense.T @ beta
        return np.concatenate([self.dense.T @ beta, self._sparse_transposed @ beta])


class _LeanLinear(CentredLinear):
    """Places rows at (x − m)L. Sparse columns stay sparse unless they may carry an offset."""

    def __init__(self, root: float | Floats) -> None:
        self.root = root

    def _frame(self, X: Rows) -> Frame:
        if not sparse.issparse(X):
            return Frame.around(X)
        n_rows, n_columns = X.shape
        sample = X[:: max(1, n_rows // ORIGIN_SAMPLE)]
        if X.nnz >= _DENSE_SHARE * n_rows * n_columns:
            return Frame.around(sample.toarray())
        is_dense = np.bincount(sample.indices, minlength=n_columns) > sample.shape[0] / 2
        columns = np.flatnonzero(is_dense)
        origin = Frame.around(sample[:, columns].toarray()).origin
        return Frame(origin, columns, np.flatnonzero(~is_dense))

    def _place(self, X: Rows, frame: Frame | None) -> Points:
        assert frame is not None
        if np.ndim(self.root):
            dense, rare = Origin.of(frame).taken_from(X) @ self.root, None
        elif len(frame.origin):
            points = super()._place(X, frame)
            if self.root == 1:
                return points
            dense = np.multiply(points.dense, self.root, out=points.dense)
            rare = None if points.sparse is None else points.sparse * self.root
        else:
            dense = np.empty((X.shape[0], 0))
            rare = sparse.csr_array(X if self.root == 1 else X * self.root)
        return Points(
            dense, rare, Features(dense, rare).squared_norms(), np.zeros(len(dense)), None
        )


class LinearGram(ComputedGram):
    """The kernel (xL)·(zL). The rows of Z are the features xL, centred."""

    frame: Frame
    _is_tiled_often = False

    def __init__(self, kernel: Kernel, X: Rows) -> None:
        self._map = linear_map(kernel, X.shape[1])
        super().__init__(_LeanLinear(self._map), X)
        self.entry_cost = 1  # Products go through w, so keeping entries never pays.
        self._columns: Indices | slice = slice(None)
        is_split = self.frame.sparse_columns is not None and len(self.frame.origin)
        if is_split and np.ndim(self._map) == 0:
            self._columns = np.concatenate([self.frame.dense_columns, self.frame.sparse_columns])
        self.origin = np.dot(self.row_origin().row(X.shape[1]), self._map)[self._columns]
        """The point among the features that Z is measured from."""
        self.width = len(self.origin)

    @property
    def features(self) -> Features:
        return Features(self.points.dense, self.points.sparse)

    def _features_at(self, rows: Indices | None) -> Features:
        points = self._batch[rows].points
        return Features(points.dense, points.sparse)

    def product(
        self, columns: Indices, coefficients: Floats, rows: Indices | None = None
    ) -> Floats:
        return self._features_at(rows).times(self._features_at(columns).combination(coefficients))

    def dropped_terms(self, rows: Indices | None = None) -> Floats:
        return self._features_at(rows).times(self.origin)

    def to_columns(self, w: Floats) -> Floats:
        """Turn weights on Z into weights on the columns of the rows as given."""
        in_order = np.empty_like(w)
        in_order[self._columns] = w
        return np.dot(self._map, in_order)

    def from_columns(self, weights: Floats) -> Floats:
        """Undo `to_columns`."""
        if np.ndim(self._map) == 0:
            return weights[self._columns] / self._map
        sizes = np.linalg.norm(self._map, axis=1)
        sizes[sizes == 0] = 1.0
        return np.linalg.lstsq(self._map / sizes[:, np.newaxis], weights / sizes)[0]


def gram_of(kernel: Kernel, X: Rows) -> Gram:
    """Bind a kernel to rows."""
    return LinearGram(kernel, X) if is_linear(kernel) else ComputedGram(kernel, X)
