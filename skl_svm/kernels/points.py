"""Rows made ready for matrix products: centred, and with their norms.

A distance taken as ‖x‖² + ‖z‖² − 2x·z loses the digits that an offset occupies, so rows are
first moved to an origin m among them. Sparse input is split: its frequent columns become a dense
part, which is centred, and the rest stay sparse.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from skl_svm._runtime.arrays import Floats, Indices, Rows, spans
from skl_svm._runtime.threads import parallel_map

# The origin is the median of this many rows: no outlier moves it, and it costs next to nothing.
ORIGIN_SAMPLE = 65
# From this share of non-zeros on, a column is faster dense, while the copy stays this small.
FREQUENT_SHARE = 1 / 16
FREQUENT_ENTRIES = 2**23
_VALUES_AT_ONCE = 2**19


@dataclass(frozen=True)
class Points:
    """Rows x, as the parts of x − m."""

    dense: Floats
    sparse: Any
    """The rare columns in CSR form, or None."""
    norms: Floats
    """‖x − m‖²"""
    shifts: Floats
    """m·(x − m) + ½‖m‖², so that x·z = (x − m)·(z − m) + shift(x) + shift(z)."""
    rows: Rows
    """The rows as they were given, or None where no kernel reads them."""

    def __len__(self) -> int:
        return len(self.norms)

    def __getitem__(self, index: Indices | slice) -> "Points":
        return Points(
            self.dense[index] if isinstance(index, slice) else self.dense.take(index, axis=0),
            None if self.sparse is None else self.sparse[index],
            self.norms[index],
            self.shifts[index],
            None if self.rows is None else self.rows[index],
        )


@dataclass(frozen=True)
class Frame:
    """An origin and a split of the columns. Points can meet only if one frame placed them."""

    origin: Floats
    """m, on the dense columns. It is 0 on the others."""
    dense_columns: Indices | None = None
    """None where all columns are dense."""
    sparse_columns: Indices | None = None

    @classmethod
    def around(cls, X: Rows) -> Self:
        """Return the frame that suits the numeric rows `X`."""
        n_rows, n_columns = X.shape
        sample = X[:: max(1, n_rows // ORIGIN_SAMPLE)]
        if not sparse.issparse(X):
            return cls(_middle(sample))
        is_dense = _frequent(np.bincount(X.indices, minlength=n_columns), n_rows)
        if is_dense.all():
            return cls(_middle(sample.toarray()))
        dense_columns = np.flatnonzero(is_dense)
        origin = _middle(sample[:, dense_columns].toarray())
        return cls(origin, dense_columns, np.flatnonzero(~is_dense))

    def place(self, X: Rows, *, keep_rows: bool = False) -> Points:
        """Return `X`, dense or sparse, as points."""
        given = X if self.dense_columns is None else X[:, self.dense_columns]
        given = given.toarray() if sparse.issparse(given) else given
        dense, norms, shifts = np.empty(given.shape), np.empty(len(given)), np.empty(len(given))

        def centre(span: slice) -> None:
            part = np.subtract(given[span], self.origin, out=dense[span])
            norms[span] = np.einsum("ij,ij->i", part, part)
            shifts[span] = part @ self.origin + self.origin @ self.origin / 2

        parallel_map(centre, spans(len(given), _VALUES_AT_ONCE // (given.shape[1] + 1)))
        rare = None
        if self.sparse_columns is not None:
            rare = sparse.csr_array(X[:, self.sparse_columns])
            norms += rare.power(2).sum(axis=1)
        return Points(dense, rare, norms, shifts, X if keep_rows else None)


def opaque_points(X: Rows) -> Points:
    """Return points for kernels that read nothing but the rows, which may be any objects."""
    zeros = np.zeros(X.shape[0])
    return Points(np.empty((len(zeros), 0)), None, zeros, zeros, X)


def _middle(sample: Floats) -> Floats:
    if len(sample) == 0:
        return np.zeros(sample.shape[1])
    return np.partition(sample, len(sample) // 2, axis=0)[len(sample) // 2].copy()


def _frequent(counts: Indices, n_rows: int) -> Any:
    """Mark the columns to hold dense. A mostly non-zero one always is: it may carry an offset."""
    is_dense = counts > n_rows / 2
    candidates = np.flatnonzero(counts >= max(1, FREQUENT_SHARE * n_rows))
    fullest_first = candidates[np.argsort(-counts[candidates], kind="stable")]
    is_dense[fullest_first[: FREQUENT_ENTRIES // max(n_rows, 1)]] = True
    return is_dense
