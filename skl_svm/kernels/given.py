"""A callable kernel that gets its rows in the container that the user held them in."""

from typing import Any

import numpy as np
from scipy import sparse

from skl_svm._runtime.arrays import Rows
from skl_svm.kernels.algebra import Function
from skl_svm.kernels.formula import BlockFunction


class AsGiven(Function):
    """A callable on blocks of the kind of `like`. `SVC` and its kin wrap one for you.

    Parameters
    ----------
    function : callable
        ``function(X, Z)`` returns the matrix of k(x, z).
    like : ndarray, sparse matrix, or pandas frame or series
        It gives the container, the types and the column names, and needs no rows.

    Examples
    --------
    >>> import numpy as np
    >>> from skl_svm.kernels import AsGiven
    >>> table = np.array([[2.0, 1.0], [1.0, 3.0]])
    >>> AsGiven(lambda i, j: table[np.ix_(i, j)], like=np.empty(0, int))([1], [0, 1])
    array([[1., 3.]])
    """

    def __init__(self, function: BlockFunction, like: Any) -> None:
        self.function = function
        self.like = like

    def block(self, X: Rows, Z: Rows) -> Any:
        return self.function(self._restored(X), self._restored(Z))

    def _restored(self, rows: Rows) -> Any:
        like = self.like
        if sparse.issparse(like) or sparse.issparse(rows):
            return type(like)(rows) if sparse.issparse(like) else rows
        if hasattr(like, "columns"):
            columns = {
                place: _typed(rows[:, place], like.iloc[:, place]) for place in range(like.shape[1])
            }
            return type(like)(columns).set_axis(like.columns, axis=1)
        return _typed(rows, like)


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
