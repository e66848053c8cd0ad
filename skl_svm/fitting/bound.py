"""A kernel bound to the rows of a fit."""

import copy
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from skl_svm._runtime.arrays import Floats, Indices, Rows, dense
from skl_svm._runtime.memory import check_memory
from skl_svm.gram import Gram, LinearGram, gram_of, precomputed, shared
from skl_svm.gram.stored import StoredGram
from skl_svm.gram.wide import WideGram, stored_if_wide
from skl_svm.kernels import Kernel
from skl_svm.kernels.blocks import is_symmetric
from skl_svm.kernels.mercer import is_semidefinite_when_centred
from skl_svm.kernels.rows import RemoteRows

# A user's kernel is judged on this many rows, spread over the data. The cost is cubic.
_JUDGED_ROWS = 512
# One-vs-one on more classes than this leaves the coefficients mostly zeros, and they are sparse.
MOST_DENSE_CLASSES = 10


@dataclass(frozen=True)
class Bound:
    """The Gram of some of the user's rows. Fits of any labels, folds and objectives share it."""

    kernel: Kernel | str
    X: Rows
    rows: Indices
    """The position in `X` of each of the Gram's rows."""
    gram: Gram
    scoring_gram: Gram | None = None
    """If there is one, `X` and any new rows are positions in it."""

    @classmethod
    def of(cls, kernel: Kernel | str, X: Rows, rows: Indices | None = None) -> Self:
        """Bind a kernel to `rows`, which are distinct and in order. By default take all."""
        rows = np.arange(X.shape[0]) if rows is None else rows
        is_whole = len(rows) == X.shape[0]
        if isinstance(X, RemoteRows):
            return cls(kernel, X, rows, X.gram(kernel, rows))
        if isinstance(kernel, Kernel):
            return cls(kernel, X, rows, gram_of(kernel, X if is_whole else X[rows]))
        matrix = _checked_precomputed(X)
        return cls(kernel, X, rows, precomputed(matrix if is_whole else matrix[np.ix_(rows, rows)]))

    def subset(self, rows: Indices) -> Self:
        """Keep these rows of the Gram."""
        return replace(self, rows=self.rows[rows], gram=self.gram.subset(rows))

    def shared(
        self, uses: float, cache_bytes: float, groups: Indices | None = None
    ) -> tuple[Self, float]:
        """Store the entries if so many uses of each repay it. Also return the bytes left."""
        if isinstance(self.gram, LinearGram):
            gram, bytes_left = stored_if_wide(self.gram, uses, cache_bytes)
        else:
            gram, bytes_left = shared(self.gram, uses, cache_bytes, groups)
        return replace(self, gram=gram), bytes_left

    def repays_positions(self, n_classes: int) -> bool:
        """Tell whether held-out rows are best scored `by_position`, from stored entries."""
        is_stored = isinstance(self.gram.in_float32(), StoredGram | WideGram)
        return is_stored and n_classes <= MOST_DENSE_CLASSES

    def by_position(self) -> Self:
        """Let the models of any subset score this Gram's rows, given their positions as X."""
        positions = np.arange(len(self.gram))
        return replace(self, X=positions, rows=positions, scoring_gram=self.gram)

    def vectors(self, rows: Indices) -> Rows:
        """Return what a model must keep of these rows of the Gram, to score new ones."""
        if isinstance(self.kernel, str) and self.scoring_gram is None:
            return np.empty((0, 0))
        vectors = self.X[self.rows[rows]]
        return copy.deepcopy(vectors) if vectors.dtype == object else vectors

    def looks_definite(self, least_rows: int = 0) -> bool:
        """Tell whether the kernel is positive semidefinite, as far as a sample of rows can show."""
        if isinstance(self.kernel, Kernel) and self.kernel._is_trusted:
            return True
        n_rows = min(len(self.gram), max(least_rows, _JUDGED_ROWS))
        rows = np.linspace(0, len(self.gram) - 1, n_rows).round().astype(np.intp)
        return is_semidefinite_when_centred(self.gram.block(rows, rows))


def may_use_threads(kernel: Kernel | str) -> bool:
    """A user's kernel may not be safe to call from threads."""
    return not isinstance(kernel, Kernel) or kernel._is_trusted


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
