"""Grams that are held whole in memory."""

import copy

import numpy as np

from skl_svm._runtime.arrays import EPSILON, Floats, Indices, spans
from skl_svm._runtime.threads import parallel_map
from skl_svm.gram.base import SMALL_ROWS, Gram, Scales

READ_COST = 16
"""Reading an entry back from memory, in the units of `Gram.entry_cost`."""
# One thread's share of a read: a few milliseconds.
_READS_AT_ONCE = 2**21
# From this share of a stretch of a row on, streaming all of it is faster than picking entries.
_STREAMED_SHARE = 0.3


def copy_block(
    matrix: Floats, rows: Indices, columns: Indices, target: Floats, slots: Indices
) -> None:
    """Set target[slots] = matrix[rows, columns]."""
    from skl_svm.gram import loops

    parallel_map(
        lambda span: loops.gather(matrix, rows[span], columns, target, slots[span]),
        spans(len(rows), _READS_AT_ONCE // (4 * len(columns) + 1)),
    )


def read_block(matrix: Floats, rows: Indices, columns: Indices) -> Floats:
    """Return matrix[rows, columns]."""
    result = np.empty((len(rows), len(columns)), matrix.dtype)
    copy_block(matrix, rows, columns, result, np.arange(len(rows)))
    return result


def read_product(matrix: Floats, rows: Indices, weights: Floats, columns: Indices | None) -> Floats:
    """Return matrix[rows, columns]ᵀ @ weights, in float64. None is all columns."""
    from skl_svm.gram import loops

    if weights.ndim > 1:
        result = np.zeros((matrix.shape[1] if columns is None else len(columns), weights.shape[1]))
        for span in spans(len(rows), _READS_AT_ONCE // (8 * len(result) + 1)):
            block = (
                matrix[rows[span]] if columns is None else read_block(matrix, rows[span], columns)
            )
            result += block.T @ weights[span].astype(matrix.dtype)
        return result

    weights = np.ascontiguousarray(weights)
    first, last = 0, matrix.shape[1]
    if columns is not None and len(columns):
        first, last = int(columns.min()), int(columns.max()) + 1
    is_streamed = columns is None or len(columns) > _STREAMED_SHARE * (last - first)
    result = np.zeros(last - first if columns is None or is_streamed else len(columns))

    def fill(span: slice) -> None:
        if columns is None or is_streamed:
            loops.add_rows(matrix, rows, weights, first + span.start, result[span])
        else:
            loops.add_gathered_rows(matrix, rows, weights, columns[span], result[span])

    parallel_map(fill, spans(len(result), max(1024, _READS_AT_ONCE // (len(rows) + 1))))
    return result[columns - first] if columns is not None and is_streamed else result


class StoredGram(Gram):
    """Some rows of a matrix, and the same columns."""

    entry_cost = READ_COST

    def __init__(
        self,
        matrix: Floats,
        scales: Scales,
        *,
        compiled: bool,
        index: Indices | None = None,
        source: Gram | None = None,
    ) -> None:
        """`source` is the Gram that the entries came from, which knows what they leave out."""
        self.matrix = matrix
        self.scales = scales
        self.compiled = compiled
        self.dtype = matrix.dtype
        self._index, self._source = index, source

    def _positions(self, rows: Indices | None) -> Indices:
        if rows is None:
            return np.arange(len(self)) if self._index is None else self._index
        return rows if self._index is None else self._index[rows]

    def block(self, rows: Indices, columns: Indices | None = None) -> Floats:
        rows, columns = self._positions(rows), self._positions(columns)
        if self.compiled:
            return read_block(self.matrix, rows, columns)
        return self.matrix.take(rows, axis=0).take(columns, axis=1)

    def square(self, rows: Indices) -> Floats:
        is_whole = np.array_equal(self._positions(rows), np.arange(len(self.matrix)))
        return self.matrix if is_whole else self.block(rows, rows)

    def write_rows(self, rows: Indices, target: Floats, slots: Indices) -> None:
        copy_block(self.matrix, self._positions(rows), self._positions(None), target, slots)

    def product(
        self, columns: Indices, coefficients: Floats, rows: Indices | None = None
    ) -> Floats:
        if not self.compiled:
            return self.block(columns, rows).T @ coefficients
        targets = self._index if rows is None else self._positions(rows)
        return read_product(self.matrix, self._positions(columns), coefficients, targets)

    def subset(self, rows: Indices) -> Gram:
        subset = copy.copy(self)
        subset._index, subset.scales = self._positions(rows), self.scales[rows]
        return subset

    def intercept_shift(self, columns: Indices, coefficients: Floats) -> Floats | float:
        if self._source is None:
            return 0.0
        return self._source.intercept_shift(self._positions(columns), coefficients)


class SharedGram(Gram):
    """An exact Gram whose rough entries were computed once, for all of its subsets."""

    def __init__(self, exact: Gram, rough: Gram) -> None:
        self._exact, self._rough = exact, rough
        self.scales, self.dtype = exact.scales, exact.dtype
        self.entry_cost, self.compiled = exact.entry_cost, exact.compiled

    def block(self, rows: Indices, columns: Indices | None = None) -> Floats:
        return self._exact.block(rows, columns)

    def square(self, rows: Indices) -> Floats:
        return self._exact.square(rows)

    def product(
        self, columns: Indices, coefficients: Floats, rows: Indices | None = None
    ) -> Floats:
        return self._exact.product(columns, coefficients, rows)

    def subset(self, rows: Indices) -> Gram:
        return SharedGram(self._exact.subset(rows), self._rough.subset(rows))

    def rough(self) -> Gram:
        return self._rough

    def intercept_shift(self, columns: Indices, coefficients: Floats) -> Floats | float:
        return self._exact.intercept_shift(columns, coefficients)


def precomputed(matrix: Floats) -> Gram:
    """Return the Gram of a user's symmetric float64 matrix."""
    # An indefinite matrix's diagonal need not bound its rows.
    scales = Scales.of(np.maximum(np.abs(matrix.diagonal()), np.abs(matrix[0])), EPSILON)
    return StoredGram(matrix, scales, compiled=len(matrix) > SMALL_ROWS)


def stored(gram: Gram) -> StoredGram:
    """Compute every entry of a Gram."""
    return StoredGram(gram.square(np.arange(len(gram))), gram.scales, compiled=gram.compiled)


def shared(
    gram: Gram, uses: float, budget_bytes: float, groups: Indices | None = None
) -> tuple[Gram, float]:
    """Store a Gram's entries where it pays, if solvers would compute each about `uses` times.

    Rows of one group, such as a class, are laid side by side, so that a subset reads few runs.
    Return the Gram to solve on, and the bytes that are left of the budget.
    """
    rough = gram.rough()
    n_bytes = len(gram) ** 2 * rough.dtype.itemsize
    # Symmetry halves the cost of computing, and first touching the memory costs about two reads.
    cost_if_stored = rough.entry_cost / 2 + (2 + uses) * READ_COST
    if n_bytes > budget_bytes or cost_if_stored >= uses * rough.entry_cost:
        return gram, budget_bytes
    order = np.arange(len(gram)) if groups is None else np.argsort(groups, kind="stable")
    whole = StoredGram(
        rough.square(order),
        rough.scales,
        compiled=rough.compiled,
        index=order.argsort(),
        source=gram.subset(order),
    )
    return whole if rough is gram else SharedGram(gram, whole), budget_bytes - n_bytes
