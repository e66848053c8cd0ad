"""Grams that are held whole in memory."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skl_svm._runtime.arrays import EPSILON, Floats, Indices, spans
from skl_svm._runtime.threads import Job, run
from skl_svm.gram.base import SMALL_ROWS, Gram, Scales
from skl_svm.gram.origin import Origin

READ_COST = 16
"""Reading an entry back from memory, in the units of `Gram.entry_cost`."""
# A thread sums at least so many whole rows, into one of so many partial sums at most.
_ROWS_OF_A_SUM, _MOST_SUMS = 192, 32
# A matrix of weights meets this many entries at a time.
_ENTRIES_AT_ONCE = 2**18
# The float64 Gram of so many rows takes 50 MB.
_FEW_ROWS = 2560


def copy_block(
    matrix: Floats, rows: Indices, columns: Indices, target: Floats, slots: Indices
) -> None:
    """Set target[slots] = matrix[rows, columns]."""
    from skl_svm.gram import loops

    work = READ_COST * len(rows) * len(columns)
    run(Job(loops.gather, (matrix, rows, columns, target, slots), work, len(rows)))


def place_block(block: Floats, target: Floats, slots: Indices, columns: Indices) -> None:
    """Set target[slots, columns] = block."""
    from skl_svm.gram import loops

    run(Job(loops.scatter, (block, target, slots, columns), READ_COST * block.size, len(slots)))


def read_block(matrix: Floats, rows: Indices, columns: Indices) -> Floats:
    """Return matrix[rows, columns]."""
    result = np.empty((len(rows), len(columns)), matrix.dtype)
    copy_block(matrix, rows, columns, result, np.arange(len(rows)))
    return result


def read_product(matrix: Floats, rows: Indices, weights: Floats, columns: Indices) -> Floats:
    """Return matrix[rows, columns]ᵀ @ weights, in float64."""
    from skl_svm.gram import loops

    if weights.ndim == 1:
        n_sums = min(len(rows) // _ROWS_OF_A_SUM, _MOST_SUMS)
        sums = np.zeros((max(n_sums, 1), len(columns)))
        arguments = matrix, rows, weights.copy(), columns, sums
        run(Job(loops.weighted_rows, arguments, READ_COST * len(rows) * len(columns), n_sums))
        return sums.sum(axis=0)
    result = np.zeros((len(columns), weights.shape[1]))
    for span in spans(len(rows), _ENTRIES_AT_ONCE // (len(columns) + 1)):
        result += read_block(matrix, rows[span], columns).T @ weights[span].astype(matrix.dtype)
    return result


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
        self._index, self._source = np.arange(len(scales.sizes)) if index is None else index, source

    def _positions(self, rows: Indices | None) -> Indices:
        return self._index if rows is None else self._index[rows]

    def block(self, rows: Indices, columns: Indices | None = None) -> Floats:
        rows, columns = self._positions(rows), self._positions(columns)
        if self.compiled:
            return read_block(self.matrix, rows, columns)
        return self.matrix.take(rows, axis=0).take(columns, axis=1)

    def write_square(self, rows: Indices, target: Floats) -> None:
        if self.compiled:
            places = self._positions(rows)
            copy_block(self.matrix, places, places, target, np.arange(len(rows)))
        else:
            super().write_square(rows, target)

    def diagonal(self) -> Floats:
        return self.matrix[self._index, self._index]

    def stored(self) -> Gram:
        return self

    def held(self, rows: Indices) -> tuple[Floats, Indices]:
        return self.matrix, self._positions(rows)

    def write_rows(self, rows: Indices, target: Floats, slots: Indices) -> None:
        copy_block(self.matrix, self._positions(rows), self._positions(None), target, slots)

    def product(
        self, columns: Indices, coefficients: Floats, rows: Indices | None = None
    ) -> Floats:
        if not self.compiled:
            return self.block(columns, rows).T @ coefficients
        return read_product(self.matrix, self._index[columns], coefficients, self._positions(rows))

    def subset(self, rows: Indices) -> Gram:
        index, scales = self._index[rows], self.scales[rows]
        return StoredGram(
            self.matrix, scales, compiled=self.compiled, index=index, source=self._source
        )

    def row_origin(self) -> Origin:
        return super().row_origin() if self._source is None else self._source.row_origin()

    def dropped_at_origin(self) -> float:
        return 0.0 if self._source is None else self._source.dropped_at_origin()

    def dropped_terms(self, rows: Indices | None = None) -> Floats:
        if self._source is None:
            return super().dropped_terms(rows)
        return self._source.dropped_terms(self._positions(rows))


@dataclass
class _Root:
    gram: Gram

    @cached_property
    def stored(self) -> Gram:
        return self.gram.stored()


class SharedGram(Gram):
    """An exact Gram whose float32 entries were computed once, for all of its subsets."""

    def __init__(
        self, exact: Gram, single: Gram, root: "_Root | None" = None, rows: Indices | None = None
    ) -> None:
        self._root, self._rows = (
            root or _Root(exact),
            np.arange(len(exact)) if rows is None else rows,
        )
        self._exact, self._single = exact, single
        self.scales, self.dtype = exact.scales, exact.dtype
        self.entry_cost, self.compiled = exact.entry_cost, exact.compiled

    def block(self, rows: Indices, columns: Indices | None = None) -> Floats:
        return self._exact.block(rows, columns)

    def write_square(self, rows: Indices, target: Floats) -> None:
        self._exact.write_square(rows, target)

    def product(
        self, columns: Indices, coefficients: Floats, rows: Indices | None = None
    ) -> Floats:
        return self._exact.product(columns, coefficients, rows)

    def subset(self, rows: Indices) -> Gram:
        return SharedGram(
            self._exact.subset(rows), self._single.subset(rows), self._root, self._rows[rows]
        )

    def stored(self) -> Gram:
        """Where they are few, the float64 entries too are computed once for all subsets."""
        if len(self._root.gram) > _FEW_ROWS:
            return super().stored()
        return self._root.stored.subset(self._rows)

    def in_float32(self) -> Gram:
        return self._single

    def row_origin(self) -> Origin:
        return self._exact.row_origin()

    def dropped_at_origin(self) -> float:
        return self._exact.dropped_at_origin()

    def diagonal(self) -> Floats:
        return self._exact.diagonal()

    def dropped_terms(self, rows: Indices | None = None) -> Floats:
        return self._exact.dropped_terms(rows)


def precomputed(matrix: Floats) -> Gram:
    """Return the Gram of a user's symmetric float64 matrix."""
    # An indefinite matrix's diagonal need not bound its rows.
    scales = Scales.of(np.maximum(np.abs(matrix.diagonal()), np.abs(matrix[0])), EPSILON)
    return StoredGram(matrix, scales, compiled=len(matrix) > SMALL_ROWS)


def stored(gram: Gram) -> StoredGram:
    """Compute every entry of a Gram. The matrix may have more columns, which are zero."""
    matrix = Gram.held(gram, np.arange(len(gram)))[0]
    return StoredGram(matrix, gram.scales, compiled=gram.compiled)


def shared(
    gram: Gram, uses: float, budget_bytes: float, groups: Indices | None = None
) -> tuple[Gram, float]:
    """Store a Gram's entries where it pays, if solvers would compute each about `uses` times.

    Rows of one group, such as a class, are laid side by side, so that a subset reads few runs.
    Return the Gram to solve on, and the bytes that are left of the budget.
    """
    single = gram.in_float32()
    n_bytes = len(gram) ** 2 * single.dtype.itemsize
    # Symmetry halves the cost of computing, and first touching the memory costs about two reads.
    cost_if_stored = single.entry_cost / 2 + (2 + uses) * READ_COST
    if gram.is_remote or n_bytes > budget_bytes or cost_if_stored >= uses * single.entry_cost:
        return gram, budget_bytes
    order = np.arange(len(gram)) if groups is None else np.argsort(groups, kind="stable")
    whole = StoredGram(
        single.square(order),
        single.scales,
        compiled=single.compiled,
        index=order.argsort(),
        source=gram.subset(order),
    )
    return whole if single is gram else SharedGram(gram, whole), budget_bytes - n_bytes
