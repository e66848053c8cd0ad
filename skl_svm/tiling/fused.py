"""Tiles by one compiled loop, which goes from the rows to the finished values or their sum.

Narrow rows, and wide ones that are mostly at their columns' medians (as one-hot columns are), are
multiplied in that loop. Other rows' products come from BLAS, and those of many rare columns
from an index.
"""

from itertools import pairwise
from typing import Any

import numpy as np

from skl_svm._runtime.arrays import LANE_BYTES, Floats, Indices, spans
from skl_svm._runtime.threads import idle_threads
from skl_svm.kernels import Kernel
from skl_svm.kernels.points import ORIGIN_SAMPLE, Points
from skl_svm.kernels.tile import FAR_FROM_ORIGIN
from skl_svm.tiling import loops
from skl_svm.tiling.batch import Batch, Source
from skl_svm.tiling.formula import EXP2_CONSTANTS, steepness, steps_of
from skl_svm.tiling.plain import PASS_COST, RARE_COST, TILE_SIDE, Cuts, Tiling

# The loop multiplies rows if a pair's non-zeros are at most this share of the width, plus a few.
_NONZERO_SHARE, _FEW = 0.65, 16
# The non-zeros of a tile's left side stay in the processor's cache.
_LEFT_NONZEROS = 2**18
# A tile that never exists whole must repay waking a thread, and be done in time for Ctrl-C.
_LEAST_WORK, _MOST_WORK = 2**22, 2**27
# Up to this many rare columns join the loop's. More are indexed, for so many rows together that a
# look-up finds several.
_PANEL_COLUMNS, _INDEXED_ROWS = 1024, 2048
# With more columns of weights than this, BLAS multiplies a finished tile sooner than the loop.
_FUSED_COLUMNS = 32
_LANES = LANE_BYTES // 4
_NO_SLOTS = np.empty(0, np.intp)
_NO_MATRIX = {dtype: np.empty((0, 0), dtype) for dtype in EXP2_CONSTANTS}


class FusedTiling(Tiling):
    """Evaluates a kernel whose leaves all read points, in float64 or float32."""

    def __init__(self, kernel: Kernel, typical: Points) -> None:
        super().__init__(kernel, typical)
        self._plain, self._steps = Tiling(kernel, typical), steps_of(kernel)
        is_nonzero = typical.dense[:: max(1, len(typical) // (4 * ORIGIN_SAMPLE))] != 0
        n_nonzeros = (is_nonzero | is_nonzero[::-1]).sum() / len(is_nonzero)
        self._is_wide = n_nonzeros > _NONZERO_SHARE * is_nonzero.shape[1] + _FEW
        rare = typical.sparse
        self._is_indexed = rare is not None and rare.shape[1] > _PANEL_COLUMNS
        self._n_nonzeros = 0.0 if self._is_wide else float(n_nonzeros)
        if rare is not None and not self._is_indexed:
            self._n_nonzeros += 2 * rare.nnz / len(typical)
        self._copies_rows = self._is_wide or self._is_indexed
        if self._is_indexed:
            self._strip_rows = _INDEXED_ROWS
        self.entry_cost = PASS_COST + self._n_nonzeros + RARE_COST * self._is_indexed
        self.entry_cost += typical.dense.shape[1] * self._is_wide

    def source(self, points: Points) -> Source:
        thin = np.ascontiguousarray(points.dense[:, :0] if self._is_wide else points.dense)
        rare, width = points.sparse, thin.shape[1]
        by_row = np.zeros(len(points) + 1, np.intp), np.empty(0, np.intp), np.empty(0)
        if rare is not None and not self._is_indexed:
            by_row = rare.indptr.astype(np.intp), rare.indices.astype(np.intp), rare.data
            width += rare.shape[1]
        with np.errstate(over="ignore"):
            is_far = steepness(self._steps) * points.norms > FAR_FROM_ORIGIN
        return Source(
            points,
            table=loops.Table(*loops.nonzeros(thin, *by_row), width, points.norms, points.shifts),
            wide=points.dense if self._is_wide else None,
            is_far=is_far if is_far.any() else None,
        )

    def _cuts(self, n_left: int, n_right: int, n_sums: int = 0) -> Cuts:
        if self._copies_rows or n_sums > _FUSED_COLUMNS:
            return super()._cuts(n_left, n_right)
        count = self._n_strips(n_left * n_right)
        return self._long_cuts(n_left), _cut_at(n_right, [k / count for k in range(count)])

    def _square_cuts(self, n_rows: int) -> Cuts:
        if self._copies_rows:
            return super()._square_cuts(n_rows)
        count = self._n_strips(n_rows**2 // 2)
        return self._long_cuts(n_rows), _cut_at(n_rows, [(k / count) ** 0.5 for k in range(count)])

    def _long_cuts(self, n_left: int) -> list[slice]:
        return spans(n_left, max(TILE_SIDE, int(_LEFT_NONZEROS / (self._n_nonzeros + 1))))

    def _n_strips(self, n_entries: int) -> int:
        """Give equal work to each thread that is free. The loop's sums do not depend on strips."""
        work, n_threads = n_entries * self.entry_cost, 1 + idle_threads()
        return int(max(1, min(n_threads * -(-work // (n_threads * _MOST_WORK)), work // _LEAST_WORK)))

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
        no_sums = _NO_MATRIX[target.dtype], _NO_MATRIX[np.dtype(np.float64)]
        self._evaluate(left, right, *no_sums, target, slots, first, is_mirrored)
        if len(columns := right.far) and len(rows := left.far):
            exact = self._plain.block(left[rows], right[columns])
            target[np.ix_(slots[rows], first + columns)] = exact
            if is_mirrored:
                target[np.ix_(first + columns, slots[rows])] = exact.T

    def _add_tile(self, left: Batch, weights: Floats, right: Batch, result: Floats) -> None:
        dtype = left.source.dtype
        if weights.shape[1] > _FUSED_COLUMNS or (len(right.far) and len(left.far)):
            result += self._tile(left, right).T @ weights.astype(dtype, copy=False)
        else:
            no_target = _NO_MATRIX[dtype], _NO_SLOTS, 0, False
            self._evaluate(left, right, np.array(weights.T, dtype, order="C"), result, *no_target)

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
        if not self._copies_rows:
            return _NO_MATRIX[dtype]
        padding = -len(right) % (LANE_BYTES // dtype.itemsize)
        products = np.empty((len(left), len(right) + padding), dtype)
        products[:, len(right) * self._is_wide :] = 0
        if self._is_wide:
            np.matmul(_wide(left), _wide(right).T, out=products[:, : len(right)])
        if self._is_indexed:
            rare = left.source.points.sparse
            by_row = rare.indptr, rare.indices, rare.data
            loops.add_sparse_products(products, left.rows, *by_row, *_rare_by_column(right))
        return products


def _cut_at(length: int, shares: list[float]) -> list[slice]:
    """Cut ``range(length)`` at these shares of it, on the boundaries of lanes."""
    starts = {int(share * length) // _LANES * _LANES for share in shares}
    return [slice(start, stop) for start, stop in pairwise(sorted({*starts, length}))]


def _wide(batch: Batch) -> Floats:
    return batch.keep("wide", lambda: batch.rows_of(batch.source.wide))


def _rare_by_column(batch: Batch) -> tuple[Indices, Indices, Floats]:
    def indexed() -> tuple[Indices, Indices, Floats]:
        columns = batch.rows_of(batch.source.points.sparse).tocsc()
        return columns.indptr, columns.indices, columns.data.astype(batch.source.dtype)

    return batch.keep("rare", indexed)
