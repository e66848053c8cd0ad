"""The point that a fit measures its rows from, and that its predictions must measure from too."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from scipy import sparse

from skl_svm._runtime.arrays import Floats, Indices, Rows
from skl_svm.kernels.points import Frame


@dataclass(frozen=True)
class Origin:
    """A row m, by its non-zeros. By default it is 0."""

    columns: Indices = field(default_factory=lambda: np.empty(0, np.intp))
    values: Floats = field(default_factory=lambda: np.empty(0))
    far_pivots: Indices = field(default_factory=lambda: np.empty(0, np.intp))
    far_terms: Floats = field(default_factory=lambda: np.empty(0))
    """The far rows that a polynomial's explicit features are also measured from: see `basis`."""

    @classmethod
    def of(cls, frame: Frame | None) -> Self:
        if frame is None:
            return cls()
        places = np.flatnonzero(frame.origin)
        columns = places if frame.dense_columns is None else frame.dense_columns[places]
        return cls(columns, frame.origin[places])

    def row(self, n_columns: int) -> Floats:
        """Return m with its zeros."""
        row = np.zeros(n_columns)
        row[self.columns] = self.values
        return row

    def taken_from(self, X: Rows) -> Rows:
        """Return the rows x − m. Sparse ones stay sparse."""
        if not sparse.issparse(X):
            return X - self.row(X.shape[1])
        n_rows, starts = X.shape[0], np.arange(X.shape[0] + 1) * len(self.columns)
        repeated = np.tile(self.values, n_rows), np.tile(self.columns, n_rows), starts
        return X - sparse.csr_array(repeated, X.shape)

    def in_frame(self, frame: Frame) -> Frame:
        """Return the frame about m whose columns are split as in `frame`, as far as m allows."""
        return frame.about(self.columns, self.values)
