"""The Gram of a linear kernel, K = ZZᵀ, which multiplies through w = Zᵀβ."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import row_norms

from skl_svm._runtime.arrays import Floats, Indices, Rows, spans
from skl_svm._runtime.threads import check_cancelled, parallel_map
from skl_svm.gram.columns import on_columns, used_columns
from skl_svm.gram.computed import ComputedGram
from skl_svm.gram.origin import Origin
from skl_svm.kernels import Kernel
from skl_svm.kernels.points import ORIGIN_SAMPLE, Frame, Points
from skl_svm.kernels.reduction import CentredLinear, linear_map

# From this share of non-zeros on, an array is about as small as CSR, and much faster.
_DENSE_SHARE = 1 / 3
# An origin whose ‖m‖² is under this share of the other columns' ‖x‖² does not repay a split of X.
_SLIGHT_ORIGIN = 0.01
# Up to this size, a matrix of coefficients is built sooner dense than sparse.
_DENSE_COEFFICIENTS = 2**16
# A thread takes rows of this many entries at a time, which also bounds the memory in transit.
_BLOCK_ENTRIES = 2**20
# Each block of a product has its own Zᵀβ. With fewer rows, those could outgrow Z.
_BLOCK_ROWS = 1024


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
        dense = np.empty((len(rows), self.dense.shape[1]))
        # The mode that checks the bounds would go through a buffer.
        _by_blocks(dense, lambda at: self.dense.take(rows[at], 0, dense[at], mode="wrap"))
        return Features(dense, rare)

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
        dense, cut = self.dense, self.dense.shape[1]
        if cut == 0 and self.sparse is not None:
            return self.sparse @ w
        scores = np.concatenate(_by_blocks(dense, lambda rows: dense[rows] @ w[:cut]))
        return scores if self.sparse is None else scores + self.sparse @ w[cut:]

    def combination(self, beta: Floats) -> Floats:
        """Return Zᵀβ."""
        w = reduce(np.add, _by_blocks(self.dense, lambda rows: self.dense[rows].T @ beta[rows]))
        return w if self.sparse is None else np.concatenate([w, self._sparse_transposed @ beta])


def _by_blocks(matrix: Floats, function: Callable[[slice], Floats]) -> list[Floats]:
    """Apply a function to each block of a matrix's rows, on the idle threads."""
    if matrix.size <= _BLOCK_ENTRIES:
        return [function(slice(None))]
    return parallel_map(
        function, spans(len(matrix), max(_BLOCK_ENTRIES // matrix.shape[1], _BLOCK_ROWS))
    )


class _FeatureProducts(CentredLinear):
    """The dot product of rows that are `Features` already, and so need no frame."""

    def _frame(self, X: Rows) -> None:
        return None

    def _place(self, X: Features, frame: Frame | None) -> Points:
        return Points(X.dense, X.sparse, X.squared_norms())


def _lean_frame(X: Rows) -> Frame:
    """Keep sparse columns sparse unless they may carry an offset. Products with w need no more."""
    if not sparse.issparse(X):
        return Frame.around(X)
    n_rows, n_columns = X.shape
    sample = X[:: max(1, n_rows // ORIGIN_SAMPLE)]
    if X.nnz >= _DENSE_SHARE * n_rows * n_columns:
        return Frame.around(sample.toarray())
    is_dense = np.bincount(sample.indices, minlength=n_columns) > sample.shape[0] / 2
    columns = np.flatnonzero(is_dense)
    sample_of_dense = sample[:, columns].toarray()
    origin = Frame.around(sample_of_dense).origin
    rest = row_norms(sample, squared=True) - row_norms(sample_of_dense, squared=True)
    if origin @ origin < _SLIGHT_ORIGIN * np.median(rest):
        return Frame(origin[:0], columns[:0], np.arange(n_columns))
    return Frame(origin, columns, np.flatnonzero(~is_dense))


def _centred(X: Rows, frame: Frame) -> Features:
    if frame.dense_columns is None:
        given = X.toarray() if sparse.issparse(X) else X
        dense = np.empty(given.shape)
        _by_blocks(dense, lambda rows: np.subtract(given[rows], frame.origin, out=dense[rows]))
        return Features(dense, None)
    if len(frame.dense_columns) == 0:
        return Features(np.empty((X.shape[0], 0)), sparse.csr_array(X))
    dense = X[:, frame.dense_columns].toarray() - frame.origin
    return Features(dense, sparse.csr_array(X[:, frame.sparse_columns]))


class LinearGram(ComputedGram):
    """The kernel (xL)·(zL). The rows of Z are the features (x − m)L, for an origin m."""

    is_streamed = _is_tiled_often = False
    columns: Indices | None = None
    """The columns of the rows as given that Z is made from, or None for all. The others are 0."""

    def __init__(self, kernel: Kernel, X: Rows) -> None:
        self._root = linear_map(kernel, X.shape[1])
        self.columns = None if np.ndim(self._root) else used_columns(X)
        X = on_columns(X, self.columns)
        frame = _lean_frame(X)
        self._order: Indices | slice = slice(None)
        self._kernel, self._n_columns, origin = kernel, X.shape[1], Origin.of(frame)
        with np.errstate(over="ignore", invalid="ignore"):
            if np.ndim(self._root):
                Z = Features(origin.taken_from(X) @ self._root, None)
            else:
                Z = _centred(X, frame)
                Z = Z if self._root == 1 else Z.mapped(lambda values: values * self._root)
                if Z.sparse is not None and len(frame.origin):
                    self._order = np.concatenate([frame.dense_columns, frame.sparse_columns])
            self._bind(Z, origin, np.dot(origin.row(X.shape[1]), self._root)[self._order])

    def _bind(self, Z: Features, row_origin: Origin, feature_origin: Floats) -> None:
        super().__init__(_FeatureProducts(), Z)
        self.entry_cost = 1  # Products go through w, so keeping some rows of K never pays.
        self.row_entries = Z.row_entries
        self.width, self._row_origin = Z.width, row_origin
        self.origin = feature_origin
        """The point among the features that Z is measured from."""

    def on(self, X: Floats) -> "LinearGram":
        """Return the Gram of other rows by the same features. Both sets of rows must be dense."""
        other = copy.copy(self)
        with np.errstate(over="ignore", invalid="ignore"):
            Z = np.dot(self._coordinates(X), self._root)
        other._bind(Features(Z, None), self._row_origin, self.origin)
        return other

    def _coordinates(self, X: Floats) -> Floats:
        return self._row_origin.taken_from(X)

    def row_origin(self) -> Origin:
        if self.columns is None:
            return self._row_origin
        return replace(self._row_origin, columns=self.columns[self._row_origin.columns])

    @property
    def is_plain(self) -> bool:
        """Whether the kernel is a multiple of x·z, so that each feature is one column."""
        return not np.ndim(self._root)

    @property
    def features(self) -> Features:
        return Features(self.points.dense, self.points.sparse)

    def features_at(self, rows: Indices | None) -> Features:
        points = self._batch[rows].points
        return Features(points.dense, points.sparse)

    def product(
        self, columns: Indices, coefficients: Floats, rows: Indices | None = None
    ) -> Floats:
        return self.features_at(rows).times(self.features_at(columns).combination(coefficients))

    def dropped_terms(self, rows: Indices | None = None) -> Floats:
        return self.features_at(rows).times(self.origin)

    def dropped_at_origin(self) -> float:
        return float(self._kernel([self._row_origin.row(self._n_columns)])[0, 0]) / 2

    def weights_of(self, machines: Indices, rows: Indices, beta: Floats, n_machines: int) -> Floats:
        """Return each machine's Zᵀβ, given each coefficient's machine and row."""
        Z, shape = self.features, (len(self), n_machines)
        if Z.sparse is None and len(self) * n_machines <= _DENSE_COEFFICIENTS:
            B = np.zeros(shape)
            B[rows, machines] = beta
            return Z.combination(B).T
        B = sparse.csc_array((beta, (rows, machines)), shape)
        if Z.sparse is None:
            return B.T @ Z.dense
        rare = (B.T @ Z.sparse).toarray(order="F")
        return np.hstack([B.T @ Z.dense, rare]) if Z.dense.size else rare

    def to_columns(self, w: Floats) -> Floats:
        """Turn weights on Z into weights on `columns`. A matrix has a column for each machine."""
        if not isinstance(self._order, slice):
            w = w[self._order.argsort()]
        return w if np.array_equal(self._root, 1) else np.dot(self._root, w)
