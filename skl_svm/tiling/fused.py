"""Tiles by one compiled loop, which goes from the rows to the finished values or their sum.

Narrow rows, and wide ones that are mostly at their columns' medians (as one-hot columns are), are
multiplied in that loop. Other rows' products come from BLAS, and rare columns' from an index.
"""

from typing import Any

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm._runtime.lanes import LANE_BYTES
from skl_svm.kernels import Kernel
from skl_svm.kernels.points import ORIGIN_SAMPLE, Points
from skl_svm.kernels.tile import FAR_FROM_ORIGIN
from skl_svm.tiling import loops
from skl_svm.tiling.batch import Batch, Source
from skl_svm.tiling.formula import EXP2_CONSTANTS, steepness, steps_of
from skl_svm.tiling.plain import PASS_COST, RARE_COST, TILE_SIDE, Tiling

# The loop multiplies rows if so many times their non-zeros is at most their width plus this. That
# is cautious, since BLAS gains more than the loop does from wider registers.
_NONZERO_WEIGHT, _BLAS_HANDICAP = 3, 96
_NONZERO_COST = 1.5
# A tile that never exists whole need only be short enough to share between threads.
_STREAMED_ENTRIES = 2**18
# The rare columns of this many rows are indexed together, so that a look-up finds several.
_INDEXED_ROWS = 2048
_NO_SLOTS, _NO_FLOATS = np.empty(0, np.intp), np.empty(0)
_NO_MATRIX = {dtype: np.empty((0, 0), dtype) for dtype in EXP2_CONSTANTS}


class FusedTiling(Tiling):
    """Evaluates a kernel whose leaves all read points, in float64 or float32."""

    def __init__(self, kernel: Kernel, typical: Points) -> None:
        super().__init__(kernel, typical)
        self._plain, self._steps = Tiling(kernel, typical), steps_of(kernel)
        sample = typical.dense[:: max(1, len(typical) // (4 * ORIGIN_SAMPLE))]
        n_nonzeros = np.count_nonzero(sample) / len(sample)
        self._is_wide = _NONZERO_WEIGHT * n_nonzeros > sample.shape[1] + _BLAS_HANDICAP
        self._has_rare = typical.sparse is not None
        if not self._is_wide:
            self.entry_cost = PASS_COST + _NONZERO_COST * n_nonzeros + RARE_COST * self._has_rare

    def source(self, points: Points) -> Source:
        thin = points.dense[:, :0] if self._is_wide else points.dense
        nonzeros = loops.nonzeros(np.ascontiguousarray(thin))
        with np.errstate(over="ignore"):
            is_far = steepness(self._steps) * points.norms > FAR_FROM_ORIGIN
        return Source(
            points,
            table=loops.Table(*nonzeros, thin.shape[1], points.norms, points.shifts),
            wide=points.dense if self._is_wide else None,
            is_far=is_far if is_far.any() else None,
        )

    def _tile_shape(self, n_left: int, *, is_held: bool) -> tuple[int, int]:
        if self._has_rare:
            return TILE_SIDE, _INDEXED_ROWS
        if self._is_wide or is_held:
            return super()._tile_shape(n_left, is_held=True)
        return max(n_left, 1), max(64, _STREAMED_ENTRIES >> max(n_left - 1, 0).bit_length())

    def _holds_tiles(self, left: Batch, weights: Floats, right: Batch) -> bool:
        return weights.ndim > 1

    def _tile(self, left: Batch, right: Batch) -> Floats:
        values = np.empty((len(left), len(right)), left.source.dtype)
        self._write_tile(left, right, values, np.arange(len(left)), 0, is_mirrored=False)
        return values

    def _write_tile(
        self,
        left: Batch,
        right: Batch,
        target: Floats,
        slots: Indices,
        first: int,
        is_mirrored: bool,
    ) -> None:
        self._evaluate(left, right, _NO_FLOATS, _NO_FLOATS, target, slots, first, is_mirrored)
        if len(columns := right.far) and len(rows := left.far):
            exact = self._plain.block(left[rows], right[columns])
            target[np.ix_(slots[rows], first + columns)] = exact
            if is_mirrored:
                target[np.ix_(first + columns, slots[rows])] = exact.T

    def _add_tile(self, left: Batch, weights: Floats, right: Batch, result: Floats) -> None:
        dtype = left.source.dtype
        if weights.ndim > 1 or (len(right.far) and len(left.far)):
            result += self._tile(left, right).T @ weights.astype(dtype, copy=False)
        else:
            no_target = _NO_MATRIX[dtype], _NO_SLOTS, 0, False
            self._evaluate(left, right, weights.copy(), result, *no_target)

    def _evaluate(self, left: Batch, right: Batch, *output: object) -> None:
        steps, table, dtype = self._steps, left.source.table, left.source.dtype
        loops.evaluate(
            steps,
            EXP2_CONSTANTS[dtype],
            left.keep("pairs", lambda: loops.in_pairs(steps, table, left.rows, _NO_MATRIX[dtype])),
            right.source.table,
            right.rows,
            self._outside_products(left, right),
            *output,
        )

    def _outside_products(self, left: Batch, right: Batch) -> Floats:
        """Return the products that the loop does not take itself, in rows of whole lanes."""
        dtype = left.source.dtype
        if not (self._is_wide or self._has_rare):
            return _NO_MATRIX[dtype]
        padding = -len(right) % (LANE_BYTES // dtype.itemsize)
        products = np.empty((len(left), len(right) + padding), dtype)
        products[:, len(right) * self._is_wide :] = 0
        if self._is_wide:
            np.matmul(_wide(left), _wide(right).T, out=products[:, : len(right)])
        if self._has_rare:
            rows, columns = left.source.points.sparse, _rare_by_column(right)
            loops.add_sparse_products(
                products,
                left.rows,
                *(rows.indptr, rows.indices, rows.data),
                *(columns.indptr, columns.indices, columns.data),
            )
        return products


def _wide(batch: Batch) -> Floats:
    return batch.keep("wide", lambda: batch.rows_of(batch.source.wide))


def _rare_by_column(batch: Batch) -> Any:
    rare, dtype = batch.source.points.sparse, batch.source.dtype
    return batch.keep("rare", lambda: batch.rows_of(rare).tocsc().astype(dtype, copy=False))
