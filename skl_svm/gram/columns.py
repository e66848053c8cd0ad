"""The columns that sparse rows use. Hashed text has millions, and the others must cost nothing."""

from typing import Any

import numpy as np
from scipy import sparse

from skl_svm._runtime.arrays import Indices, Rows


def used_columns(X: Rows) -> Indices | None:
    """Return the columns that are not all 0, in rising order, unless that is most of them."""
    if not sparse.issparse(X) or X.nnz == 0:
        return None
    is_short = X.shape[1] <= 16 * X.nnz  # Counting then beats sorting.
    used = np.flatnonzero(np.bincount(X.indices)) if is_short else np.unique(X.indices)
    return used.astype(X.indices.dtype) if 2 * len(used) < X.shape[1] else None


def on_columns(X: Rows, columns: Indices | None) -> Rows:
    """Return X[:, columns] for rising columns, at no cost for the others. None is all."""
    if columns is None or not sparse.issparse(X):
        return X if columns is None else X[:, columns]
    places = columns.searchsorted(X.indices).clip(max=len(columns) - 1)
    is_kept = columns[places] == X.indices
    starts = np.append(0, is_kept.cumsum())[X.indptr]
    indices = (each.astype(X.indices.dtype) for each in (places[is_kept], starts))
    return sparse.csr_array((X.data[is_kept], *indices), (X.shape[0], len(columns)))


def among_columns(matrix: Any, columns: Indices | None, n_columns: int) -> Any:
    """Undo `on_columns`. The result is sparse, unless there is nothing to undo."""
    if columns is None:
        return matrix
    matrix = sparse.csr_array(matrix)
    entries = matrix.data, columns[matrix.indices], matrix.indptr
    return sparse.csr_array(entries, (matrix.shape[0], n_columns))
