"""Rows as a formula's leaves read them: a matrix of features for each view."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import row_norms

from skl_svm._runtime.arrays import BLOCK_VALUES, Floats, Indices, Rows, spans
from skl_svm._runtime.threads import check_cancelled, parallel_map
from skl_svm.kernels.views import View

# Each block of a product has its own Zᵀβ. With fewer rows, those could outgrow Z.
_BLOCK_ROWS = 1024


@dataclass(frozen=True)
class Features:
    """The matrix Z: dense columns, then sparse ones. A vector w follows that order."""

    dense: Floats
    sparse: Any = None
    """In CSR form, or None."""

    def __len__(self) -> int:
        return len(self.dense)

    @property
    def width(self) -> int:
        return self.dense.shape[1] + (0 if self.sparse is None else self.sparse.shape[1])

    @property
    def row_entries(self) -> float:
        """The number of values that the average row stores."""
        return (self.dense.size + (0 if self.sparse is None else self.sparse.nnz)) / max(
            len(self), 1
        )

    def __getitem__(self, rows: Indices | slice) -> "Features":
        rare = None if self.sparse is None else self.sparse[rows]
        if isinstance(rows, slice):
            return Features(self.dense[rows], rare)
        dense = np.empty((len(rows), self.dense.shape[1]))
        # The mode that checks the bounds would go through a buffer.
        by_blocks(dense, lambda at: self.dense.take(rows[at], 0, dense[at], mode="wrap"))
        return Features(dense, rare)

    def blocks(self, rows: Indices) -> Iterator[tuple[slice, "Features"]]:
        """Yield copies of these rows, a few at a time, with their places in `rows`."""
        for span in spans(len(rows), int(BLOCK_VALUES / (self.row_entries + 1))):
            check_cancelled()
            yield span, self[rows[span]]

    def mapped(self, function: Callable[[Floats], Floats]) -> "Features":
        """Apply to every entry a function that keeps 0 at 0."""
        rare = self.sparse
        if rare is not None:
            rare = sparse.csr_array((function(rare.data), rare.indices, rare.indptr), rare.shape)
        return Features(function(self.dense), rare)

    def row_sums(self, function: Callable[[Floats], Floats]) -> Floats:
        """Return Σⱼ function(zⱼ) for each row, given a function that keeps 0 at 0."""
        blocks = spans(len(self), int(BLOCK_VALUES / (self.row_entries + 1)))
        ones = np.ones(self.width)
        return np.concatenate([ones[:0], *(self[at].mapped(function).times(ones) for at in blocks)])

    def scaled(self, factors: Floats) -> "Features":
        """Multiply each column by its factor."""
        cut = self.dense.shape[1]
        rare = None if self.sparse is None else self.sparse.multiply(factors[cut:]).tocsr()
        return Features(self.dense * factors[:cut], rare)

    def inner(self, other: "Features") -> Floats:
        """Return the product of each of its rows with each of the other's."""
        products = self.dense @ other.dense.T
        if self.sparse is not None:
            products += (other.sparse @ self.sparse.T).toarray().T
        return products

    def explicit(self) -> "Features":
        """Return the matrix, written out."""
        return self

    @staticmethod
    def side_by_side(parts: Sequence["Features"]) -> "Features":
        """Join all dense columns, and then all sparse ones."""
        if len(parts) == 1:
            return parts[0]
        rare = [part.sparse for part in parts if part.sparse is not None]
        joined = np.hstack([part.dense for part in parts])
        return Features(joined, sparse.hstack(rare, format="csr") if rare else None)

    def squared_norms(self) -> Floats:
        norms = np.concatenate(by_blocks(self.dense, lambda at: row_norms(self.dense[at], True)))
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
        scores = np.concatenate(by_blocks(dense, lambda rows: dense[rows] @ w[:cut]))
        return scores if self.sparse is None else scores + self.sparse @ w[cut:]

    def combination(self, beta: Floats) -> Floats:
        """Return Zᵀβ."""
        w = reduce(np.add, by_blocks(self.dense, lambda rows: self.dense[rows].T @ beta[rows]))
        return w if self.sparse is None else np.concatenate([w, self._sparse_transposed @ beta])


def by_blocks(matrix: Floats, function: Callable[[slice], Any]) -> list[Any]:
    """Apply a function to each block of a matrix's rows, on the idle threads."""
    if matrix.size <= BLOCK_VALUES:
        return [function(slice(None))]
    return parallel_map(
        function, spans(len(matrix), max(BLOCK_VALUES // matrix.shape[1], _BLOCK_ROWS))
    )


@dataclass(frozen=True)
class Points:
    """Some rows, made ready for a formula. Only points that one `Space` has placed can meet."""

    positions: Indices
    """Where they are in `given`."""
    features: dict[View, Features]
    values: dict[Hashable, Floats] = field(default_factory=dict)
    """A number for each row: ‖z‖² by its view, and each `Diagonal` by its key."""
    rows: dict[View, Rows] = field(default_factory=dict)
    """What users' kernels get."""
    given: dict[View, Rows] = field(default_factory=dict)
    """The numbers before centring, which rounds a far row. They are never copied."""

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, index: Indices | slice) -> "Points":
        features = {view: Z[index] for view, Z in self.features.items()}
        values = {key: each[index] for key, each in self.values.items()}
        rows = {view: each[index] for view, each in self.rows.items()}
        return Points(self.positions[index], features, values, rows, self.given)
