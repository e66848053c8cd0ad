"""The containers in which kernels receive rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from numbers import Number
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from skl_svm._runtime.arrays import CACHED_VALUES, EPSILON, Floats, Indices, Rows, refined, spans

OVERFLOW = "The kernel overflows on these rows. Scale the features, say with StandardScaler."
UNDERFLOW = "The differences between rows are too small for float64 to square. Scale the features."

# Up to so many columns for each entry, a table of the columns beats sorting or searching.
_COLUMNS_PER_ENTRY = 64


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
    def read(self, view: Any) -> "RemoteRows":
        """Return the table whose `in_parts` sees only the numbers that a `View` reads."""

    @abstractmethod
    def sample(self, rows: Indices) -> Floats:
        """Fetch a few of these rows that show their middle and their extremes."""

    @abstractmethod
    def gram(self, space: Any, rows: Indices) -> Any:
        """Return the `Gram` of these rows where they lie, in a `Space`."""


def canonical(X: Rows) -> Rows:
    """Return a sparse matrix as a sorted CSR array without zeros. `X` itself is never changed."""
    if not sparse.issparse(X):
        return X
    is_canonical = X.format == "csr" and X.has_canonical_format and X.data.all()
    # Compiled loops would take read-only arrays for another type.
    if is_canonical and all(each.flags.carray for each in (X.data, X.indices, X.indptr)):
        return sparse.csr_array(X)
    X = sparse.csr_array(X, copy=True)
    X.sum_duplicates()
    X.eliminate_zeros()
    return X


def is_clean(X: Any) -> bool:
    """Tell whether `X` is an array or a CSR matrix of finite numbers, and needs no more checks."""
    is_csr = sparse.issparse(X) and X.format == "csr"
    is_table = (is_csr or type(X) is np.ndarray) and X.ndim == 2 and 0 not in X.shape
    if not (is_table and np.can_cast(X.dtype, np.float64)):
        return False
    values = X.data[:, np.newaxis] if is_csr else X
    parts = spans(len(values), CACHED_VALUES // values.shape[1])
    return all(np.isfinite(values[part]).all() for part in parts)


def in_float64(X: Rows) -> Rows:
    """Return clean rows in the form that fits and kernels take. They may share memory."""
    if sparse.issparse(X):
        return canonical(X.astype(np.float64, copy=False))
    return np.ascontiguousarray(X, np.float64)


def same_entries(X: Rows, Z: Rows) -> bool:
    """Tell whether two matrices of one shape, dense or sparse, are equal. A gap equals a gap."""
    if not (sparse.issparse(X) or sparse.issparse(Z)):
        return np.array_equal(X, Z, equal_nan=True)
    X, Z = (canonical(sparse.csr_array(matrix)) for matrix in (X, Z))
    arrays = (X.indptr, Z.indptr), (X.indices, Z.indices), (X.data, Z.data)
    return all(np.array_equal(*pair, equal_nan=True) for pair in arrays)


@np.errstate(all="ignore")
def numbered(classes: Indices, *tables: Rows) -> Indices:
    """Give equal rows of a class equal numbers, by their product with a random vector."""
    probe = np.random.default_rng(0).uniform(1, 2, tables[0].shape[1])
    products, sizes = np.nan_to_num(np.hstack([[X @ probe, abs(X) @ probe] for X in tables]))
    return refined(classes, products, EPSILON * sizes)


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


def checked_rows(X: Any, needs_vectors: bool) -> Rows:
    """Return `X` as a float64 matrix or, unless every cell must be a finite number, as objects."""
    if not needs_vectors and (X := as_rows(X)).dtype == object:
        return X
    if is_clean(X):
        return in_float64(X)
    rules = {"ensure_all_finite": needs_vectors, "ensure_min_samples": 0}
    return canonical(check_array(X, "csr", dtype=np.float64, **rules))


def empty_like(X: Any) -> Any:
    """Return no rows in the container of `X`, or None if a kernel's usual blocks will serve."""
    if sparse.issparse(X):
        return sparse.csr_matrix((0, X.shape[1])) if sparse.isspmatrix(X) else None
    if hasattr(X, "iloc"):
        return X.iloc[:0].copy()
    try:
        table = np.asarray(X)
    except ValueError:  # Rows of different lengths.
        return None
    is_usual = table.ndim == 0 or (table.ndim == 2 and table.dtype.kind == "f")
    return table[:0].copy() if table.dtype.kind in "biuf" and not is_usual else None


def in_container(rows: Rows, like: Any) -> Any:
    """Return rows in the container and the types of `empty_like`."""
    if sparse.issparse(like) or sparse.issparse(rows):
        return type(like)(rows) if sparse.issparse(like) else rows
    if hasattr(like, "columns"):
        columns = {j: _typed(rows[:, j], like.iloc[:, j]) for j in range(like.shape[1])}
        return type(like)(columns).set_axis(like.columns, axis=1)
    return _typed(rows, like)


def _typed(values: Rows, like: Any) -> Any:
    """Give values the type of `like`, unless they are new ones that this would change."""
    if hasattr(like, "iloc"):
        plain = type(like)(values, name=like.name).infer_objects()
    else:
        plain = np.array(values.tolist()) if values.dtype == object else values
    try:
        typed = plain.astype(like.dtype)
    except (TypeError, ValueError):
        return plain
    return typed if np.all(typed == plain) else plain


def column_names(X: Any) -> list[str]:
    """Return the names of a data frame's columns, or none."""
    return list(getattr(X, "columns", ()))


def used_columns(X: Rows, also: Any = 0) -> Indices | None:
    """Return the columns that are not all 0, and `also` these, unless that is most of them.

    Hashed text has millions of columns, and the others must cost nothing.
    """
    if not sparse.issparse(X):
        return None
    if X.shape[1] <= _COLUMNS_PER_ENTRY * X.nnz:
        is_used = np.zeros(X.shape[1], dtype=bool)
        is_used[X.indices] = is_used[also] = True
        used = np.flatnonzero(is_used)
    else:
        used = np.union1d(X.indices, also).astype(np.intp)
    return used if 2 * len(used) < X.shape[1] else None


def places_among(columns: Indices, X: Rows) -> Indices:
    """Return where each entry's column is among rising `columns`, or past them if it is not."""
    if X.shape[1] > _COLUMNS_PER_ENTRY * X.nnz:
        places = columns.searchsorted(X.indices)
        return np.where(columns.take(places, mode="clip") == X.indices, places, len(columns))
    table = np.full(X.shape[1], len(columns), X.indices.dtype)
    table[columns] = np.arange(len(columns))
    return table.take(X.indices)


def on_columns(X: Rows, columns: Indices | None) -> Rows:
    """Return X[:, columns] for rising columns, at no cost for the others. None is all."""
    if columns is None or not sparse.issparse(X):
        return X if columns is None else X[:, columns]
    places = places_among(columns, X)
    is_kept = places < len(columns)
    starts = np.append(0, is_kept.cumsum())[X.indptr]
    indices = (each.astype(X.indices.dtype) for each in (places[is_kept], starts))
    return sparse.csr_array((X.data[is_kept], *indices), (X.shape[0], len(columns)))
