"""Who multiplies which columns of the points.

The fused loop takes narrow rows, and wide ones that are mostly at their columns' medians, as
one-hot columns are. BLAS takes other dense parts. Many rare columns go through an index.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices, padded
from skl_svm.kernels.points import Points
from skl_svm.tiling import sparse_loops
from skl_svm.tiling.batch import Batch
from skl_svm.tiling.plain import RARE_COST

_SAMPLE = 256
# The loop takes a dense part if a pair of rows fills at most this share of it, plus a few columns.
_NONZERO_SHARE, _FEW_COLUMNS = 0.65, 16
# Up to this many rare columns join the loop's.
_MOST_RARE_COLUMNS = 1024


@dataclass(frozen=True)
class Routes:
    n_nonzeros: float
    """The columns that the loop multiplies for a typical pair of left rows."""
    n_wide: int
    """The columns that BLAS multiplies: all the dense ones, or none."""
    is_indexed: bool

    @classmethod
    def of(cls, typical: Points) -> Self:
        is_nonzero = typical.dense[:: max(1, len(typical) // _SAMPLE)] != 0
        n_nonzeros = (is_nonzero | is_nonzero[::-1]).sum() / len(is_nonzero)
        width, rare = is_nonzero.shape[1], typical.sparse
        is_wide = n_nonzeros > _NONZERO_SHARE * width + _FEW_COLUMNS
        is_indexed = rare is not None and rare.shape[1] > _MOST_RARE_COLUMNS
        n_rare = 0.0 if rare is None or is_indexed else 2 * rare.nnz / len(typical)
        if is_wide:
            return cls(n_rare, width, is_indexed)
        return cls(n_nonzeros + n_rare, 0, is_indexed)

    @property
    def cost(self) -> float:
        return self.n_nonzeros + self.n_wide + RARE_COST * self.is_indexed

    @property
    def leave_the_loop(self) -> bool:
        return self.n_wide > 0 or self.is_indexed

    def table(self, points: Points) -> sparse_loops.Table:
        """Return the points with the columns that the loop multiplies."""
        dense, rare = np.ascontiguousarray(points.dense[:, self.n_wide :]), points.sparse
        width = dense.shape[1]
        by_row = np.zeros(len(points) + 1, np.intp), np.empty(0, np.intp), np.empty(0)
        if rare is not None and not self.is_indexed:
            by_row = rare.indptr.astype(np.intp), rare.indices.astype(np.intp), rare.data
            width += rare.shape[1]
        starts, columns, values = sparse_loops.nonzeros(dense, *by_row)
        return sparse_loops.Table(starts, columns, values, width, points.norms, points.shifts)

    def other_products(self, left: Batch, right: Batch) -> Floats:
        """Return the products of the columns that the loop leaves, in rows of whole lanes."""
        dtype = left.source.dtype
        products = np.empty((len(left), padded(len(right), dtype)), dtype)
        products[:, len(right) if self.n_wide else 0 :] = 0
        if self.n_wide:
            np.matmul(_wide(left), _wide(right).T, out=products[:, : len(right)])
        if self.is_indexed:
            rare = left.source.points.sparse
            by_row = rare.indptr, rare.indices, rare.data
            sparse_loops.add_sparse_products(products, left.rows, *by_row, *_rare_by_column(right))
        return products


def _wide(batch: Batch) -> Floats:
    return batch.keep("wide", lambda: batch.rows_of(batch.source.wide))


def _rare_by_column(batch: Batch) -> tuple[Indices, Indices, Floats]:
    def indexed() -> tuple[Indices, Indices, Floats]:
        columns = batch.rows_of(batch.source.points.sparse).tocsc()
        return columns.indptr, columns.indices, columns.data.astype(batch.source.dtype)

    return batch.keep("rare", indexed)
