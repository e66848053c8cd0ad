"""Who multiplies which columns of the points.

The fused loop takes narrow rows, and wide ones that are mostly at their columns' medians, as
one-hot columns are. BLAS takes other dense parts. Many rare columns go through an index.
"""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from skl_svm._runtime.arrays import Floats
from skl_svm._runtime.lanes import LANE_BYTES
from skl_svm._runtime.threads import Job, run
from skl_svm.kernels.points import Points
from skl_svm.tiling import sparse_loops
from skl_svm.tiling.batch import Batch, Operand
from skl_svm.tiling.plain import RARE_COST
from skl_svm.tiling.sparse_loops import Table

_SAMPLE = 256
# The loop takes a dense part if a pair of rows fills at most this share of it, plus a few columns.
# With `lanes` as wide as the processor needs, it comes this near BLAS's rate, and makes no copies.
_NONZERO_SHARE, _FEW_COLUMNS = 0.8, 32
# A panel's slice stays in the fastest cache, if a pair of rows reads about this much of it.
_SLICE_BYTES = 2**14
# With more non-zeros than this, a table of them alone would be larger than the rows.
_FULL_SHARE = 2 / 3
# What it costs to see whether a value is 0 and to copy it, in multiply-adds.
_SCAN_COST = 32
# Up to this many rare columns join the loop's.
_MOST_RARE_COLUMNS = 1024


@dataclass(frozen=True)
class Routes:
    n_nonzeros: float
    """The columns that the loop multiplies for a typical pair of left rows."""
    n_wide: int
    """The columns that BLAS multiplies: all the dense ones, or none."""
    is_indexed: bool
    is_full: bool
    """Whether the rows are dense, with too few zeros to repay a copy without them."""

    @classmethod
    def of(cls, typical: Points) -> Self:
        is_nonzero = typical.dense[:: max(1, len(typical) // _SAMPLE)] != 0
        width, rare = is_nonzero.shape[1], typical.sparse
        is_full = rare is None and bool(is_nonzero.sum() > _FULL_SHARE * is_nonzero.size)
        n_nonzeros = width if is_full else (is_nonzero | is_nonzero[::-1]).sum() / len(is_nonzero)
        is_indexed = rare is not None and rare.shape[1] > _MOST_RARE_COLUMNS
        n_rare = 0.0 if rare is None or is_indexed else 2 * rare.nnz / len(typical)
        if n_nonzeros > _NONZERO_SHARE * width + _FEW_COLUMNS:
            return cls(n_rare, width, is_indexed, is_full=False)
        return cls(n_nonzeros + n_rare, 0, is_indexed, is_full)

    @property
    def cost(self) -> float:
        return self.n_nonzeros + self.n_wide + RARE_COST * self.is_indexed

    @property
    def leave_the_loop(self) -> bool:
        return self.n_wide > 0 or self.is_indexed

    def operand(self, points: Points) -> Operand:
        dense, rare = np.ascontiguousarray(points.dense[:, self.n_wide :]), points.sparse
        rare = None if self.is_indexed else rare
        table = _whole(dense) if self.is_full else _nonzeros(dense, rare)
        table = table._replace(
            n_slices=max(1, math.ceil(self.n_nonzeros * LANE_BYTES / _SLICE_BYTES))
        )
        return Operand(points, table, points.dense if self.n_wide else None)

    def write(self, number: int, left: Batch, right: Batch, target: Floats) -> None:
        """Write the products of the columns that the loop leaves, for the formula's quantity."""
        target[:, len(right) if self.n_wide else 0 :] = 0
        if self.n_wide:
            np.matmul(_wide(left, number), _wide(right, number).T, out=target[:, : len(right)])
        if self.is_indexed:
            index = rare_index(right, number, target.dtype)
            sparse_loops.add_sparse_products(target, left.rows, rare_rows(left, number), index)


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
        run(Job(sparse_loops.nonzeros, (dense, by_row, table), _SCAN_COST * dense.size, len(dense)))
        return table

    written(0)
    return written(np.cumsum(starts, out=starts)[-1])


def _wide(batch: Batch, number: int) -> Floats:
    return batch.keep(("wide", number), lambda: batch.rows_of(batch.source.operands[number].wide))


def rare_rows(batch: Batch, number: int) -> tuple[Any, ...]:
    """Return the rare columns of all the source's rows, as the arrays of a CSR matrix."""
    rare = batch.source.operands[number].points.sparse
    return rare.indptr, rare.indices, rare.data


def rare_index(batch: Batch, number: int, dtype: DTypeLike) -> Any:
    """Return the batch's rare values by column."""
    width, like = batch.source.operands[number].points.sparse.shape[1], np.empty(0, dtype)
    return batch.keep(
        ("index", number),
        lambda: sparse_loops.index(batch.rows, rare_rows(batch, number), width, like),
    )
