"""Tiles by one compiled loop, which goes from the rows to the finished values or their sum.

That loop multiplies narrow rows, and wide ones that are mostly at their columns' medians, as
one-hot columns are. It is given the rest: BLAS multiplies other dense parts, many rare columns go
through an index, and sums of terms have a loop of their own.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from skl_svm._runtime.arrays import BLOCK_VALUES, MOST_LANE_BYTES, Floats, Indices, padded
from skl_svm._runtime.lanes import LANE_BYTES
from skl_svm._runtime.threads import Job, run, start
from skl_svm.kernels.formula import Distance, Formula
from skl_svm.kernels.terms import Term
from skl_svm.kernels.views import View
from skl_svm.tiling import loops, sparse_loops, sum_loops
from skl_svm.tiling.plain import PASS_COST, RARE_COST, TILE_SIDE, Tiling
from skl_svm.tiling.points import Batch, Features, Operand, Points, Source
from skl_svm.tiling.program import EXP2_CONSTANTS, STEP, Program
from skl_svm.tiling.rounding import FAR_FROM_ORIGIN, LEAST_REMAINDER
from skl_svm.tiling.sparse_loops import Table

# The loop takes a dense part if a pair of rows fills at most this share of it, plus a few columns.
# With `lanes` as wide as the processor needs, it comes this near BLAS's rate, and makes no copies.
# With AVX-512 it keeps up for longer, and BLAS does not always know that the processor has it.
_NONZERO_SHARE, _FEW_COLUMNS = 0.8, 200 if LANE_BYTES == MOST_LANE_BYTES else 32
# A panel's slice stays in the fastest cache, if a pair of rows reads about this much of it.
_SLICE_BYTES = 2**14
# Up to this many rare columns join the loop's.
_MOST_RARE_COLUMNS = 1024
# For each term: what names it to the loops, and its cost in multiply-adds of a matrix product.
_TERMS = {
    Term.ABSOLUTE_DIFFERENCE: (sum_loops.ABSOLUTE_DIFFERENCE, 2),
    Term.SQUARED_DIFFERENCE: (sum_loops.SQUARED_DIFFERENCE, 2),
    Term.CHI_SQUARED: (sum_loops.CHI_SQUARED, 8),
    Term.MINIMUM: (sum_loops.MINIMUM, 2),
}
# The rare columns of this many rows are indexed together, so that a look-up finds several.
_INDEXED_ROWS = 2048
# With more columns of weights than this, BLAS multiplies a finished tile sooner than the loop.
_MOST_SUMS = 128
# What it costs to lay out a non-zero of the left side, in multiply-adds.
_PAIRING_COST = 200
_NO_SLOTS, _NO_SUMS = np.empty(0, np.intp), np.empty((0, 0))
_NO_MATRIX = {dtype: np.empty((0, 0), dtype) for dtype in EXP2_CONSTANTS}


class FusedTiling(Tiling):
    """Evaluates a formula that calls no function of the user's, in float64 or float32."""

    def __init__(self, formula: Formula, points: Points) -> None:
        super().__init__(formula, points)
        self._in_numpy, self._program = Tiling(formula, points), Program(formula)
        self._steps, typical = np.array(self._program.steps, STEP), points.features
        self._quantities: list[Products | TermSums] = [
            TermSums(view, view.term, typical[view]) if view.term else Products(view, typical[view])
            for view in self._program.views
        ]
        first, *others = self._quantities
        self._copies_rows = bool(others) or first.leaves_the_loop
        # Numba can leave a branch out for None, but not for False.
        self._is_general = self._copies_rows or not self._program.only_exponentiates or None
        self._streamed_rows = max(TILE_SIDE, int(BLOCK_VALUES / (first.cost + 1)))
        if any(quantity.is_indexed for quantity in self._quantities):
            self._strip_rows = _INDEXED_ROWS
        self.entry_cost = sum(PASS_COST + quantity.cost for quantity in self._quantities)

    @property
    def in_numpy(self) -> Tiling:
        return self._in_numpy

    def _source(self, points: Points) -> Source:
        is_far = np.zeros(len(points), bool)
        for leaf in self.formula.leaves:
            if isinstance(leaf, Distance):
                is_far |= points.values[leaf.view] > FAR_FROM_ORIGIN / leaf.scale
        row_values = [points.values[key] for key in self._program.row_values]
        return Source(
            points,
            operands={q.view: q.operand(points.features[q.view]) for q in self._quantities},
            row_values=np.array(row_values or [np.zeros(len(points))]),
            is_far=is_far if is_far.any() else None,
        )

    def is_streamed(self, left: Batch, right: Batch) -> bool:
        """Only then are results the same for any strips."""
        return not self._copies_rows and not (len(left.far) and len(right.far))

    def product(self, left: Batch, weights: Floats, right: Batch) -> Floats:
        """Only pairs of two far rows go to NumPy."""
        if not (len(rows := left.far) and len(columns := right.far)):
            return super().product(left, weights, right)
        near = np.delete(np.arange(len(left)), rows)
        result, far = super().product(left[near], weights[near], right), left[rows]
        near = np.delete(np.arange(len(right)), columns)
        result[near] += super().product(far, weights[rows], right[near])
        result[columns] += self._in_numpy.product(far, weights[rows], right[columns])
        return result

    def start_product(self, left: Batch, weights: Floats, right: Batch) -> Callable[[], Floats]:
        if not (self.is_streamed(left, right) and 0 < len(left) <= self._streamed_rows):
            return super().start_product(left, weights, right)
        sums = np.zeros((len(right), 1))
        finish = start(self._job(left, right, *_adding(left, weights[:, np.newaxis], sums)))

        def result() -> Floats:
            finish()
            return sums[:, 0]

        return result

    def _tile_shape(self, left: Batch, right: Batch, n_sums: int = 0) -> tuple[int, int]:
        if n_sums <= _MOST_SUMS and self.is_streamed(left, right):
            return self._streamed_rows, len(right)
        return super()._tile_shape(left, right)

    def _write_tile(
        self, left: Batch, right: Batch, target: Floats, slots: Indices, first: int, mirrored: bool
    ) -> None:
        no_weights = _NO_MATRIX[target.dtype]
        run(self._job(left, right, no_weights, _NO_SUMS, target, slots, first, mirrored))
        if len(columns := right.far) and len(rows := left.far):
            exact = self._in_numpy.block(left[rows], right[columns])
            target[np.ix_(slots[rows], first + columns)] = exact
            if mirrored:
                target[np.ix_(first + columns, slots[rows])] = exact.T

    def _add_tile(self, left: Batch, weights: Floats, right: Batch, result: Floats) -> None:
        if weights.shape[1] > _MOST_SUMS:
            result += self.block(left, right).T @ weights.astype(left.source.dtype, copy=False)
        else:
            run(self._job(left, right, *_adding(left, weights, result)))

    def _job(self, left: Batch, right: Batch, *output: object) -> Job:
        given = self._given(left, right) if self._copies_rows else _NO_MATRIX[left.source.dtype]
        return self._following(self._steps, self._quantities[0].view, left, right, given, *output)

    def _given(self, left: Batch, right: Batch) -> Floats:
        """Return the quantities, one below the other, but for what the loop adds to the first."""
        dtype, slots = left.source.dtype, np.arange(len(left))
        given = np.empty((len(self._quantities), len(left), padded(len(right), dtype)), dtype)
        for quantity, target in zip(self._quantities, given, strict=True):
            quantity.write(left, right, target)
        for quantity, target in zip(self._quantities[1:], given[1:], strict=True):
            if left.source.operands[quantity.view].table.width:
                output = _NO_MATRIX[dtype], _NO_SUMS, target, slots, 0, False
                run(self._following(self._steps[:0], quantity.view, left, right, target, *output))
        return given.reshape(-1, given.shape[2])

    def _following(self, steps: Any, view: View, left: Batch, right: Batch, *rest: object) -> Job:
        """Follow steps that start from the product of one view's tables."""
        ours, theirs = left.source, right.source
        pairs = left.keep(("pairs", view), lambda: _in_pairs(steps, left, view))
        right_side = theirs.operands[view].table, theirs.row_values, right.rows
        formula = steps, EXP2_CONSTANTS[ours.dtype], self._is_general
        # Tiles that are not streamed are spread over the threads whole.
        n_strips = self.is_streamed(left, right) * len(right) * ours.dtype.itemsize // LANE_BYTES
        work = len(left) * len(right) * self.entry_cost
        return Job(loops.evaluate, (*formula, pairs, *right_side, *rest), work, n_strips)


def _in_pairs(steps: Any, left: Batch, view: View) -> tuple[Any, ...]:
    """Return the left side as the loop reads it."""
    table, dtype, rows = left.source.operands[view].table, left.source.dtype, left.rows
    ends = (table.starts[rows + 1] - table.starts[rows]).cumsum()
    n_blocks, n_entries = -(-len(rows) // loops.DEPTH), int(ends[-1])
    starts = np.empty((n_blocks, table.n_slices, loops.DEPTH // 2 + 1), np.uintp)
    columns, terms = np.empty(n_entries, np.uint32), np.empty((len(steps), len(rows)))
    values = _NO_MATRIX | {dtype: np.empty((n_entries, 2), dtype)}
    output = starts, columns, (values[np.dtype(np.float32)], values[np.dtype(np.float64)]), terms
    arguments = steps, table, left.source.row_values, rows, ends, output
    run(Job(loops.in_pairs, arguments, _PAIRING_COST * n_entries, n_blocks))
    return starts, columns, values[dtype], terms.astype(dtype, copy=False)


def _adding(left: Batch, weights: Floats, sums: Floats) -> tuple[object, ...]:
    """Return the loop's last arguments, where it is to add weighted values to `sums`."""
    dtype = left.source.dtype
    return np.array(weights.T, dtype, order="C"), sums, _NO_MATRIX[dtype], _NO_SLOTS, 0, False


class Products:
    """x·z"""

    def __init__(self, view: View, typical: Features) -> None:
        is_nonzero = typical.dense[:: max(1, len(typical) // TILE_SIDE)] != 0
        width, rare = is_nonzero.shape[1], typical.sparse
        # A non-zero takes 12 bytes in a table, so with few zeros the rows themselves are smaller.
        is_full = rare is None and 12 * is_nonzero.sum() > 8 * is_nonzero.size
        n_filled = width if is_full else (is_nonzero | is_nonzero[::-1]).sum() / len(is_nonzero)
        self.n_wide = width if n_filled > _NONZERO_SHARE * width + _FEW_COLUMNS else 0
        """The columns that BLAS multiplies: all the dense ones, or none."""
        self.is_indexed = rare is not None and rare.shape[1] > _MOST_RARE_COLUMNS
        n_rare = 0.0 if rare is None or self.is_indexed else 2 * rare.nnz / len(typical)
        n_looped = n_rare + (0 if self.n_wide else n_filled)  # For a typical pair of left rows.
        self.view, self.cost = view, n_looped + self.n_wide + RARE_COST * self.is_indexed
        self.leaves_the_loop, self._is_full = self.n_wide > 0 or self.is_indexed, is_full
        self._n_slices = max(1, math.ceil(n_looped * LANE_BYTES / _SLICE_BYTES))

    def operand(self, Z: Features) -> Operand:
        dense = np.empty((len(Z), 0)) if self.n_wide else np.ascontiguousarray(Z.dense)
        rare = None if self.is_indexed else Z.sparse
        table = _whole(dense) if self._is_full else _nonzeros(dense, rare)
        return Operand(table._replace(n_slices=self._n_slices), Z.dense[:, : self.n_wide])

    def write(self, left: Batch, right: Batch, target: Floats) -> None:
        """Write the products of the columns that the loop leaves."""
        target[:, len(right) if self.n_wide else 0 :] = 0
        if self.n_wide:
            np.matmul(self._wide(left), self._wide(right).T, out=target[:, : len(right)])
        if self.is_indexed:
            rare, index = _rare(left, self.view), _index(right, self.view, target.dtype)
            sparse_loops.add_sparse_products(target, left.rows, rare, index)

    def _wide(self, batch: Batch) -> Floats:
        wide = batch.source.operands[self.view].wide
        return batch.keep(("wide", self.view), lambda: batch.rows_of(wide))


class TermSums:
    """Σ term(xⱼ, zⱼ). Dense columns are summed in lanes, and rare ones go through an index."""

    leaves_the_loop = True

    def __init__(self, view: View, term: Term, typical: Features) -> None:
        self.view, self.is_indexed, self._term = view, typical.sparse is not None, term
        self.cost = _TERMS[term][1] * typical.dense.shape[1] + RARE_COST * self.is_indexed

    def operand(self, Z: Features) -> Operand:
        rare = Features(np.empty((len(Z), 0)), Z.sparse)
        return Operand(_whole(rare.dense), rare.dense, rare.row_sums(lambda x: self._term(x, 0.0)))

    def write(self, left: Batch, right: Batch, target: Floats) -> None:
        """Write the sums, in rows of whole lanes."""
        term, view, sides = _TERMS[self._term][0], self.view, (left, right)
        X, Z = (side.source.points.features[view].dense for side in sides)
        sum_loops.write_dense(term, X, left.rows, Z, right.rows, target)
        if self.is_indexed:
            rare = [(_rare(s, view), s.rows, s.source.operands[view].against_zero) for s in sides]
            index = _index(right, view, np.float64)
            sum_loops.add_rare(term, *rare, index, LEAST_REMAINDER, target)


def _whole(dense: Floats) -> Table:
    n_rows, width = dense.shape
    columns = np.tile(np.arange(width, dtype=np.uint32), n_rows)
    return Table(width * np.arange(n_rows + 1), columns, dense.ravel(), width)


def _nonzeros(dense: Floats, rare: Any) -> Table:
    starts, width = np.zeros(len(dense) + 1, np.intp), dense.shape[1]
    by_row = starts.copy(), np.empty(0, np.intp), np.empty(0)
    if rare is not None:
        by_row = rare.indptr.astype(np.intp), rare.indices.astype(np.intp), rare.data
        width += rare.shape[1]

    def written(n_entries: int) -> Table:
        table = Table(starts, np.empty(n_entries, np.uint32), np.empty(n_entries), width)
        run(Job(sparse_loops.nonzeros, (dense, by_row, table), PASS_COST * dense.size, len(dense)))
        return table

    written(0)
    return written(np.cumsum(starts, out=starts)[-1])


def _rare(batch: Batch, view: View) -> tuple[Any, ...]:
    """Return the rare columns of all the source's rows, as the arrays of a CSR matrix."""
    rare = batch.source.points.features[view].sparse
    return rare.indptr, rare.indices, rare.data


def _index(batch: Batch, view: View, dtype: Any) -> Any:
    """Return the batch's rare values by column."""
    width = batch.source.points.features[view].sparse.shape[1]
    arguments = batch.rows, _rare(batch, view), width, np.empty(0, dtype)
    return batch.keep(("index", view), lambda: sparse_loops.index(*arguments))
