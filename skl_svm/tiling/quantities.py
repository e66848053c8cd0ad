"""How compiled tiles get each pairwise quantity: who takes which of its columns.

The fused loop takes narrow rows, and wide ones that are mostly at their columns' medians, as
one-hot columns are. BLAS takes other dense parts. Many rare columns go through an index.
"""

import math
from typing import Any

import numpy as np

from skl_svm._runtime.arrays import Floats
from skl_svm._runtime.board import Job
from skl_svm._runtime.lanes import LANE_BYTES
from skl_svm._runtime.threads import run
from skl_svm.kernels.terms import Term
from skl_svm.kernels.views import View
from skl_svm.tiling import sparse_loops, sum_loops
from skl_svm.tiling.plain import PASS_COST, RARE_COST, TILE_SIDE
from skl_svm.tiling.points import Batch, Features, Operand
from skl_svm.tiling.rounding import LEAST_REMAINDER
from skl_svm.tiling.sparse_loops import Table

# The loop takes a dense part if a pair of rows fills at most this share of it, plus a few columns.
# With `lanes` as wide as the processor needs, it comes this near BLAS's rate, and makes no copies.
_NONZERO_SHARE, _FEW_COLUMNS = 0.8, 32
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
