"""Who multiplies which columns of the points.

The fused loop takes narrow rows, and wide ones that are mostly at their columns' medians, as
one-hot columns are. BLAS takes other dense parts. Many rare columns go through an index.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from llvmlite.binding import get_host_cpu_features
from numpy.typing import DTypeLike

from skl_svm._runtime.arrays import Floats
from skl_svm.kernels.points import Points
from skl_svm.tiling import sparse_loops
from skl_svm.tiling.batch import Batch, Operand
from skl_svm.tiling.plain import RARE_COST


def _widest_registers_are_avx2() -> bool:
    try:
        features = get_host_cpu_features()
    except RuntimeError:  # LLVM cannot list them on every platform.
        return False
    return bool(features.get("avx2") and not features.get("avx512f"))


_SAMPLE = 256
# The loop takes a dense part if a pair of rows fills at most this share of it, plus a few columns.
# It comes near BLAS's rate with AVX2's registers, and could not fill wider ones.
_NONZERO_SHARE = 0.8 if _widest_registers_are_avx2() else 0.4
_FEW_COLUMNS = 16
# With more non-zeros than this, a table of them alone would be larger than the rows.
_FULL_SHARE = 2 / 3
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
        width = dense.shape[1]
        if self.is_full:
            columns = np.tile(np.arange(width, dtype=np.uint32), len(dense))
            starts, values = width * np.arange(len(dense) + 1), dense.ravel()
        else:
            by_row = np.zeros(len(points) + 1, np.intp), np.empty(0, np.intp), np.empty(0)
            if rare is not None and not self.is_indexed:
                by_row = rare.indptr.astype(np.intp), rare.indices.astype(np.intp), rare.data
                width += rare.shape[1]
            starts, columns, values = sparse_loops.nonzeros(dense, *by_row)
        table = sparse_loops.Table(starts, columns, values, width)
        return Operand(points, table, points.dense if self.n_wide else None)

    def write(self, number: int, left: Batch, right: Batch, target: Floats) -> None:
        """Write the products of the columns that the loop leaves, for the formula's quantity."""
        target[:, len(right) if self.n_wide else 0 :] = 0
        if self.n_wide:
            np.matmul(_wide(left, number), _wide(right, number).T, out=target[:, : len(right)])
        if self.is_indexed:
            index = rare_index(right, number, target.dtype)
            sparse_loops.add_sparse_products(target, left.rows, rare_rows(left, number), index)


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
