"""The point that a fit measures its rows from, and that its predictions must measure from too."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from scipy import sparse

from skl_svm._runtime.arrays import Floats, Indices, Rows
from skl_svm.kernels.rows import on_columns

# The origin is the median of this many rows: no outlier moves it, and it costs next to nothing.
_SAMPLE = 65


def sample_of(X: Rows) -> Rows:
    """Return a few rows, spread evenly."""
    return X[:: max(1, X.shape[0] // _SAMPLE)]


@dataclass(frozen=True)
class Origin:
    """A row m, by its non-zeros. By default it is 0."""

    columns: Indices = field(default_factory=lambda: np.empty(0, np.intp))
    values: Floats = field(default_factory=lambda: np.empty(0))
    far_pivots: Indices = field(default_factory=lambda: np.empty(0, np.intp))
    far_terms: Floats = field(default_factory=lambda: np.empty(0))
    """The far rows that a polynomial's explicit features are also measured from: see `Basis`."""

    @classmethod
    def among(cls, X: Rows) -> Self:
        """Return the median of a sample of the rows."""
        sample = sample_of(X)
        if not sparse.issparse(sample):
            columns = np.arange(X.shape[1] if len(sample) else 0)
        else:  # The median of any other column is 0.
            columns, counts = np.unique(sample.indices, return_counts=True)
            columns = columns[2 * counts >= sample.shape[0]].astype(np.intp)
            sample = on_columns(sample, columns).toarray() if len(columns) else sample
        if len(columns) == 0:
            return cls()
        middle = np.partition(sample, len(sample) // 2, axis=0)[len(sample) // 2]
        return cls(columns[middle != 0], middle[middle != 0])

    def row(self, n_columns: int) -> Floats:
        """Return m with its zeros."""
        row = np.zeros(n_columns)
        row[self.columns] = self.values
        return row

    def taken_from(self, X: Rows) -> Rows:
        """Return the rows x − m. Sparse ones stay sparse."""
        if not sparse.issparse(X):
            return X - self.row(X.shape[1])
        if len(self.columns) == 0:
            return X
        n_rows, starts = X.shape[0], np.arange(X.shape[0] + 1) * len(self.columns)
        repeated = np.tile(self.values, n_rows), np.tile(self.columns, n_rows), starts
        return X - sparse.csr_array(repeated, X.shape)
