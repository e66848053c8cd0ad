"""The containers in which kernels receive rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence, Sized
from numbers import Number
from typing import Any

import numpy as np
from scipy import sparse

from skl_svm._runtime.arrays import Floats, Indices, Rows

OVERFLOW = "The kernel overflows on these rows. Scale the features, say with StandardScaler."


class RemoteRows(ABC):
    """A dense float64 table that lies on other machines, and may be too large for this one."""

    shape: tuple[int, int]
    dtype = np.dtype(np.float64)

    @abstractmethod
    def __getitem__(self, rows: Indices) -> Floats:
        """Fetch these rows."""

    @abstractmethod
    def in_parts(self, function: Callable[[Floats, Floats], Any], weights: Floats) -> list[Any]:
        """Have each machine apply a function to its rows that carry weight, and their weights."""

    @abstractmethod
    def gram(self, kernel: Any, rows: Indices) -> Any:
        """Bind a kernel to these rows where they lie, and return its `Gram`."""


def canonical(X: Rows) -> Rows:
    """Return a sparse matrix as a sorted CSR array of its own, and a dense one as it is."""
    if not sparse.issparse(X):
        return X
    X = sparse.csr_array(X, copy=True)
    X.sum_duplicates()
    X.eliminate_zeros()
    return X


def same_entries(X: Rows, Z: Rows) -> bool:
    """Tell whether two matrices of one shape, dense or sparse, are equal. A gap equals a gap."""
    if not (sparse.issparse(X) or sparse.issparse(Z)):
        return np.array_equal(X, Z, equal_nan=True)
    X, Z = (canonical(sparse.csr_array(matrix)) for matrix in (X, Z))
    arrays = (X.indptr, Z.indptr), (X.indices, Z.indices), (X.data, Z.data)
    return all(np.array_equal(*pair, equal_nan=True) for pair in arrays)


def as_objects(X: Any) -> Rows:
    """Return an array of objects with an entry per row of `X`. A table keeps its columns."""
    if isinstance(X, str) or not hasattr(X, "__len__"):
        raise ValueError(f"X must be a collection of rows, not {type(X).__name__}.")
    if isinstance(X, Sequence):
        return np.fromiter(X, dtype=object, count=len(X))
    return np.asarray(X).astype(object)


def as_rows(X: Any) -> Rows:
    """Return `X` for a user's kernel: as numbers if it is a table of numbers, else as objects."""
    if sparse.issparse(X):
        return X
    try:
        table = np.asarray(X)
    except ValueError:  # Rows of different lengths.
        return as_objects(X)
    if table.ndim != 2:
        return as_objects(X)
    if table.dtype == object and all(isinstance(cell, Number | np.bool_) for cell in table.flat):
        return table.astype(np.float64)
    return table if table.dtype.kind in "biufc" else as_objects(X)


def as_table(X: Rows) -> Rows:
    """Return rows with their columns as an axis, even where each row is a list or a tuple."""
    table = X if X.ndim == 2 else np.array(X.tolist(), dtype=object)
    if table.ndim != 2:
        raise ValueError(
            "A kernel is on some columns, so X must be a table, with rows of one size."
        )
    return table


def column_names(X: Any) -> list[str] | None:
    """Return the names of a data frame's columns."""
    return list(X.columns) if hasattr(X, "columns") else None


def check_widths(widths: Sized, X: Rows) -> None:
    if len(widths) != X.shape[1]:
        raise ValueError(f"sigma has {len(widths)} widths, but the rows have {X.shape[1]} columns.")
