"""The one step from a kernel and a user's rows to a Gram.

It owns the columns that are read, the widths that were left unsaid, the origin, and the split of
the kernel into explicit features and a rest. Nothing below it knows any of those.
"""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from skl_svm._runtime.arrays import EPSILON, Floats, Indices, Rows, dense
from skl_svm._runtime.memory import check_memory
from skl_svm.gram import ComputedGram, Gram, StoredGram, shared
from skl_svm.kernels import Kernel
from skl_svm.kernels.algebra import as_kernel
from skl_svm.kernels.distances import set_unsaid_widths
from skl_svm.kernels.mercer import JUDGED_ROWS, is_semidefinite_when_centred
from skl_svm.kernels.plain import is_symmetric
from skl_svm.kernels.rows import OVERFLOW, UNDERFLOW, RemoteRows, as_objects, canonical
from skl_svm.prepare.origin import Origin
from skl_svm.prepare.space import Choices, Space
from skl_svm.tiling import Points

__all__ = ["Choices", "Prepared", "Space", "prepare"]

# A distance adds two squared norms, and must stay finite. Under the least, squares underflow.
_LARGEST_NORM, _LEAST_NORM = np.finfo(float).max / 2, np.finfo(float).tiny / EPSILON


def fitted_kernel(kernel: Kernel, X: Rows, weights: Floats, names: Sequence[str]) -> Kernel:
    """Return a copy of a kernel with positions for the names of columns, and with all widths."""
    kernel = as_kernel(kernel)._with_positions(names)
    set_unsaid_widths(kernel, X, weights)
    return kernel


def prepare(
    kernel: Kernel | str, X: Rows, rows: Indices | None = None, *, is_centred: bool = True
) -> "Prepared":
    """Take a `fitted_kernel` or "precomputed", on these rows of `X`, which are in rising order.

    Only a free intercept makes up for an origin, so a linear model without one is not centred.
    """
    rows = np.arange(X.shape[0]) if rows is None else rows
    is_whole, is_remote = len(rows) == X.shape[0], isinstance(X, RemoteRows)
    if not isinstance(kernel, Kernel):
        matrix = _checked_precomputed(X)
        gram: Gram = StoredGram.of(matrix if is_whole else matrix[np.ix_(rows, rows)])
        return Prepared(kernel, None, X, rows, gram, _looks_definite(gram))
    sample = X.sample(rows) if is_remote else X if is_whole else X[rows]
    space = Space(kernel, sample, None if is_centred else Choices({"linear": Origin()}), len(rows))
    check_range(space.points)
    gram = X.gram(space, rows) if is_remote else ComputedGram(space.split, space.points)
    return Prepared(kernel, space, X, rows, gram, not space.points.rows or _looks_definite(gram))


@dataclass(frozen=True)
class Prepared:
    """The Gram of some of the user's rows. Fits of any labels, folds and objectives share it."""

    kernel: Kernel | str
    space: Space | None
    X: Rows
    rows: Indices
    """The position in `X` of each of the Gram's rows."""
    gram: Gram
    is_definite: bool
    """Whether the kernel is positive semidefinite, as far as a sample of rows can show."""
    scoring_gram: Gram | None = None
    """If there is one, `X` and any new rows are positions in it."""

    def subset(self, rows: Indices) -> Self:
        """Keep these rows of the Gram."""
        return replace(self, rows=self.rows[rows], gram=self.gram.subset(rows))

    def shared(
        self, uses: float, cache_bytes: float, groups: Indices | None = None
    ) -> tuple[Self, float]:
        """Store the entries if so many uses of each repay it. Also return the bytes left."""
        gram, bytes_left = shared(self.gram, uses, cache_bytes, groups)
        return self if gram is self.gram else replace(self, gram=gram), bytes_left

    def by_position(self) -> Self:
        """If its entries are stored, let the models of any subset score its rows by them."""
        if not self.gram.in_float32().is_stored:
            return self
        positions = np.arange(len(self.gram))
        return replace(self, X=positions, rows=positions, scoring_gram=self.gram)

    def judged_on(self, n_rows: int) -> Self:
        """Look at so many rows for `is_definite`, if that is more than it has."""
        if n_rows <= JUDGED_ROWS or (self.space is not None and not self.space.points.rows):
            return self
        return replace(self, is_definite=_looks_definite(self.gram, n_rows))

    def vectors(self, rows: Indices) -> Rows:
        """Return what a model must keep of these rows of the Gram, to score new ones."""
        if self.scoring_gram is not None:
            return self.rows[rows]
        if not isinstance(self.kernel, Kernel):
            return np.empty((0, 0))
        return cells_read(self.kernel, self.X[self.rows[rows]])

    def offsets(self, rows: Indices | None = None) -> Floats:
        """Return u(x), by which the kernel exceeds the Gram on each side."""
        if self.space is None or not self.gram.width:
            return np.zeros(len(self.gram) if rows is None else len(rows))
        Z = self.gram.features
        return (Z if rows is None else Z[rows]).times(self.space.at_origin)


def cells_read(kernel: Kernel, X: Rows) -> Rows:
    """Return rows of a model's own. Cells that the kernel does not read become 0, or None."""
    views = [leaf.view for leaf in kernel._recorded().leaves]
    if X.shape[0] and all(view.picks for view in views):
        n_columns = X.shape[1] if X.ndim == 2 else len(X[0])
        is_read = np.zeros(n_columns, dtype=bool)
        is_read[np.concatenate([view.positions(n_columns) for view in views])] = True
        if sparse.issparse(X):
            values = np.where(is_read[X.indices], X.data, 0)
            return canonical(sparse.csr_array((values, X.indices, X.indptr), X.shape))
        if X.ndim == 2:
            X = np.where(is_read, X, None if X.dtype == object else 0)
        elif not is_read.all():
            cells = [[x if r else None for x, r in zip(row, is_read, strict=True)] for row in X]
            X = as_objects(cells)
    return copy.deepcopy(X) if X.dtype == object else X


def may_use_threads(kernel: Kernel | str) -> bool:
    """A user's kernel may not be safe to call from threads."""
    return not isinstance(kernel, Kernel) or kernel._is_trusted


def check_range(points: Points) -> None:
    """Refuse rows whose squares float64 cannot hold."""
    for view, Z in points.features.items():
        if not (largest := points.values[view].max()) < _LARGEST_NORM:
            raise ValueError(OVERFLOW)
        if largest < _LEAST_NORM and Z.row_sums(np.abs).any():
            raise ValueError(UNDERFLOW)


def _looks_definite(gram: Gram, least_rows: int = 0) -> bool:
    n_rows = min(len(gram), max(least_rows, JUDGED_ROWS))
    rows = np.linspace(0, len(gram) - 1, n_rows).round().astype(np.intp)
    return is_semidefinite_when_centred(gram.block(rows, rows))


def _checked_precomputed(X: Rows) -> Floats:
    if X.shape[0] != X.shape[1]:
        raise ValueError(f"A precomputed kernel must be a square matrix, not of shape {X.shape}.")
    if sparse.issparse(X):
        cure = "Give the rows and a kernel instead, whose values are computed as they are needed."
        check_memory(8 * X.shape[0] ** 2, "This precomputed kernel, made dense,", cure)
    matrix = dense(X)
    if not is_symmetric(matrix):
        raise ValueError("A precomputed kernel must be a symmetric matrix, and this one is not.")
    return matrix
