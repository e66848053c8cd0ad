"""Rows as a formula's leaves read them: a matrix of features for each view."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import row_norms

from skl_svm._runtime.arrays import BLOCK_VALUES, Floats, Indices, Mask, Rows, index_type, spans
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
        n_rare = 0 if self.sparse is None else self.sparse.nnz
        return (self.dense.size + n_rare) / max(len(self), 1)

    @cached_property
    def arrays(self) -> tuple[Floats, Indices, Indices, Floats]:
        """For compiled loops: the dense part, and the sparse one's starts, columns and values."""
        if (rare := self.sparse) is not None:
            return self.dense, rare.indptr, rare.indices, rare.data
        return self.dense, np.zeros(len(self) + 1, np.int32), np.zeros(0, np.int32), np.zeros(0)

    def __getitem__(self, rows: Indices | slice) -> "Features":
        rare = None if self.sparse is None else self.sparse[rows]
        if isinstance(rows, slice):
            return Features(self.dense[rows], rare)
        dense = np.empty((len(rows), self.dense.shape[1]))
        # The mode that checks the bounds would go through a buffer.
        by_blocks(dense, lambda at: self.dense.take(rows[at], 0, dense[at], mode="wrap"))
        return Features(dense, rare)

    def columns(self, rows: Indices, columns: Indices) -> "Features":
        """Return some rows on some columns, which are in rising order."""
        cut = self.dense.shape[1]
        dense, rare = np.split(columns, [columns.searchsorted(cut)])
        part = self.dense[np.ix_(rows, dense)]
        return Features(part, self.sparse[rows][:, rare - cut] if len(rare) else None)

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

    def thinned(self) -> "Features":
        """Return a dense matrix as a sparse one. SciPy's conversion takes four times as long."""
        Z, index = self.dense, index_type(self.dense.size)
        places = np.flatnonzero(Z != 0)
        starts = places.searchsorted(np.arange(0, Z.size + 1, self.width)).astype(index)
        entries = Z.take(places), (places % self.width).astype(index), starts
        return Features(np.empty((len(Z), 0)), sparse.csr_array(entries, Z.shape))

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
        Z = self.dense
        norms = np.concatenate(by_blocks(Z, lambda at: np.einsum("ij,ij->i", Z[at], Z[at])))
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
    n_rows = max(BLOCK_VALUES // matrix.shape[1], _BLOCK_ROWS)
    return parallel_map(function, spans(len(matrix), n_rows))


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


class Operand(NamedTuple):
    """The forms of one view's features from which compiled loops take its quantity."""

    table: Any
    """The non-zeros that the fused loop multiplies."""
    wide: Floats
    """The columns that BLAS multiplies, in the source's precision."""
    against_zero: Floats | None = None
    """Σ term(xⱼ, 0) over the rare columns, for a sum of terms."""


@dataclass(frozen=True)
class Source:
    """Points, and the forms in which compiled tiles read them."""

    points: Points
    dtype: np.dtype = np.dtype(np.float64)  # noqa: RUF009
    operands: dict[View, Operand] = field(default_factory=dict)
    row_values: Floats | None = None
    """A row for each of the program's."""
    is_far: Mask | None = None
    """Marks the rows among which float64 takes distances by difference, if there are any."""

    def in_float32(self) -> "Source":
        single = np.dtype(np.float32)
        operands = {v: x._replace(wide=x.wide.astype(single)) for v, x in self.operands.items()}
        return replace(self, dtype=single, operands=operands, is_far=None)


class Batch:
    """Rows of a source, named by position. It keeps the copies that tiles need, for the next."""

    def __init__(self, source: Source, rows: Indices | None = None) -> None:
        self.source = source
        self.rows = np.arange(len(source.points)) if rows is None else rows
        self.is_lasting = True
        """Whether it serves more than one call, so that its parts are worth keeping."""
        self._first: int | None = 0 if rows is None else None  # Of a run, which needs no copy.
        self._kept: dict[Any, Any] = {}

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Indices | slice | None) -> "Batch":
        """Return some rows for one call. None is all."""
        if index is None or (isinstance(index, slice) and index == slice(0, len(self.rows))):
            return self
        batch = Batch(self.source, self.rows[index])
        batch.is_lasting = False
        if isinstance(index, slice) and self._first is not None:
            batch._first = self._first + index.start
        return batch

    def part(self, span: slice) -> "Batch":
        """Return a run of rows, and the same object when it is asked for again."""
        is_all = span == slice(0, len(self.rows))  # A batch that kept itself would linger.
        return self if is_all else self.keep((span.start, span.stop), lambda: self[span])

    def keep(self, key: Any, make: Callable[[], Any]) -> Any:
        """Return what `make` gives, which is called only once for each key."""
        # Before Python 3.12, `cached_property` would make all threads wait for each copy.
        if key not in self._kept:
            self._kept[key] = make()
        return self._kept[key]

    def rows_of(self, whole: Any) -> Any:
        """Return this batch's rows of something that has a row for each of the source's."""
        if self._first is None:
            return whole[self.rows]
        return whole if self.is_whole else whole[self._first : self._first + len(self)]

    @property
    def is_whole(self) -> bool:
        return self._first == 0 and len(self.rows) == len(self.source.points)

    @property
    def points(self) -> Points:
        return self.keep("points", lambda: self.rows_of(self.source.points))

    @property
    def far(self) -> Indices:
        """The positions in this batch of the rows that are far from the origin."""
        is_far = self.source.is_far
        return self.rows[:0] if is_far is None else np.flatnonzero(is_far[self.rows])
