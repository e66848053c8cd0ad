"""Tiles by one compiled loop, which goes from the rows to the finished values or their sum."""

import math
from itertools import pairwise

import numpy as np

from skl_svm._runtime.arrays import MOST_LANES, Floats, Indices, spans
from skl_svm._runtime.threads import idle_threads
from skl_svm.kernels import Kernel
from skl_svm.kernels.points import Points
from skl_svm.kernels.tile import FAR_FROM_ORIGIN
from skl_svm.tiling import loops
from skl_svm.tiling.batch import Batch, Source
from skl_svm.tiling.formula import EXP2_CONSTANTS, steepness, steps_of
from skl_svm.tiling.plain import PASS_COST, TILE_SIDE, Cuts, Tiling
from skl_svm.tiling.products import Routes

# A streamed tile never exists whole. Its left side's non-zeros stay in the processor's cache, and
# its work must repay waking a thread and be done in time for Ctrl-C.
_LEFT_NONZEROS, _LEAST_WORK, _MOST_WORK = 2**18, 2**21, 2**27
# The rare columns of this many rows are indexed together, so that a look-up finds several.
_INDEXED_ROWS = 2048
# With more columns of weights than this, BLAS multiplies a finished tile sooner than the loop.
_MOST_SUMS = 32
_NO_SLOTS, _NO_SUMS = np.empty(0, np.intp), np.empty((0, 0))
_NO_MATRIX = {dtype: np.empty((0, 0), dtype) for dtype in EXP2_CONSTANTS}


class FusedTiling(Tiling):
    """Evaluates a kernel whose leaves all read points, in float64 or float32."""

    def __init__(self, kernel: Kernel, typical: Points) -> None:
        super().__init__(kernel, typical)
        self._plain, self._steps = Tiling(kernel, typical), steps_of(kernel)
        self._routes = Routes.of(typical)
        self._copies_rows = self._routes.leave_the_loop
        if self._routes.is_indexed:
            self._strip_rows = _INDEXED_ROWS
        elif self._routes.n_wide > TILE_SIDE:  # BLAS then outweighs the tile's trip through memory.
            self._strip_rows *= 2
        self.entry_cost = PASS_COST + self._routes.cost

    def source(self, points: Points) -> Source:
        with np.errstate(over="ignore"):
            is_far = steepness(self._steps) * points.norms > FAR_FROM_ORIGIN
        return Source(
            points,
            table=self._routes.table(points),
            wide=points.dense if self._routes.n_wide else None,
            is_far=is_far if is_far.any() else None,
        )

    def _cuts(self, left: Batch, right: Batch, n_sums: int = 0) -> Cuts:
        if n_sums > _MOST_SUMS or not self._is_streamed(left, right):
            return super()._cuts(left, right)
        return self._left_cuts(left), _cut_at(right, self._shares(len(left) * len(right)))

    def _square_cuts(self, batch: Batch) -> Cuts:
        if not self._is_streamed(batch, batch):
            return super()._square_cuts(batch)
        shares = self._shares(len(batch) ** 2 // 2)
        return self._left_cuts(batch), _cut_at(batch, [math.sqrt(share) for share in shares])

    def _is_streamed(self, left: Batch, right: Batch) -> bool:
        """Tell whether the loop does it all. Only then are results the same for any strips."""
        return not self._copies_rows and (left.source.is_far is None or right.source.is_far is None)

    def _left_cuts(self, left: Batch) -> list[slice]:
        return spans(len(left), max(TILE_SIDE, int(_LEFT_NONZEROS / (self._routes.n_nonzeros + 1))))

    def _shares(self, n_entries: int) -> list[float]:
        """Return where each strip's share of the work starts, with as many for each free thread."""
        work, n_threads = n_entries * self.entry_cost, 1 + idle_threads()
        count = n_threads * math.ceil(work / n_threads / _MOST_WORK)
        count = max(1, min(count, int(work / _LEAST_WORK)))
        return [strip / count for strip in range(count)]

    def _tile(self, left: Batch, right: Batch) -> Floats:
        values = np.empty((len(left), len(right)), left.source.dtype)
        self._write_tile(left, right, values, np.arange(len(left)), 0, mirrored=False)
        return values

    def _write_tile(
        self, left: Batch, right: Batch, target: Floats, slots: Indices, first: int, mirrored: bool
    ) -> None:
        no_weights = _NO_MATRIX[target.dtype]
        self._evaluate(left, right, no_weights, _NO_SUMS, target, slots, first, mirrored)
        if len(columns := right.far) and len(rows := left.far):
            exact = self._plain.block(left[rows], right[columns])
            target[np.ix_(slots[rows], first + columns)] = exact
            if mirrored:
                target[np.ix_(first + columns, slots[rows])] = exact.T

    def _add_tile(self, left: Batch, weights: Floats, right: Batch, result: Floats) -> None:
        dtype = left.source.dtype
        if weights.shape[1] > _MOST_SUMS or (len(right.far) and len(left.far)):
            result += self._tile(left, right).T @ weights.astype(dtype, copy=False)
        else:
            no_target = _NO_MATRIX[dtype], _NO_SLOTS, 0, False
            self._evaluate(left, right, np.array(weights.T, dtype, order="C"), result, *no_target)

    def _evaluate(self, left: Batch, right: Batch, *output: object) -> None:
        steps, table, nothing = self._steps, left.source.table, _NO_MATRIX[left.source.dtype]
        loops.evaluate(
            steps,
            EXP2_CONSTANTS[left.source.dtype],
            left.keep("pairs", lambda: loops.in_pairs(steps, table, left.rows, nothing)),
            right.source.table,
            right.rows,
            self._routes.other_products(left, right) if self._copies_rows else nothing,
            *output,
        )


def _cut_at(batch: Batch, shares: list[float]) -> list[slice]:
    """Cut a batch at these shares of its rows, into whole lanes."""
    starts = {int(share * len(batch)) // MOST_LANES * MOST_LANES for share in shares}
    return [slice(start, stop) for start, stop in pairwise(sorted({*starts, len(batch)}))]
