"""Tiles by one compiled loop, which goes from the rows to the finished values or their sum."""

from collections.abc import Callable
from typing import Any

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices, padded, spans
from skl_svm._runtime.lanes import LANE_BYTES
from skl_svm._runtime.threads import Job, run, start
from skl_svm.kernels import Kernel
from skl_svm.kernels.points import Points
from skl_svm.kernels.tile import FAR_FROM_ORIGIN
from skl_svm.tiling import loops
from skl_svm.tiling.batch import Batch, Source
from skl_svm.tiling.formula import EXP2_CONSTANTS, STEP, Formula
from skl_svm.tiling.plain import PASS_COST, TILE_SIDE, Cuts, Tiling
from skl_svm.tiling.products import Routes
from skl_svm.tiling.sums import TermSums

# A streamed tile never exists whole. Its left side's non-zeros stay in the processor's cache.
_LEFT_NONZEROS = 2**20
# The rare columns of this many rows are indexed together, so that a look-up finds several.
_INDEXED_ROWS = 2048
# With more columns of weights than this, BLAS multiplies a finished tile sooner than the loop.
_MOST_SUMS = 32
# What it costs to lay out a non-zero of the left side, in multiply-adds.
_PAIRING_COST = 200
_NO_SLOTS, _NO_SUMS = np.empty(0, np.intp), np.empty((0, 0))
_NO_MATRIX = {dtype: np.empty((0, 0), dtype) for dtype in EXP2_CONSTANTS}


class FusedTiling(Tiling):
    """Evaluates a kernel whose leaves all read points, in float64 or float32."""

    def __init__(self, kernel: Kernel, typical: Points) -> None:
        super().__init__(kernel, typical)
        self._plain, self._formula = Tiling(kernel, typical), Formula.of(kernel)
        self._steps = np.array(self._formula.steps, STEP)
        self._routes: list[Routes | TermSums] = [
            Routes.of(typical.of(view)) if term is None else TermSums.of(term, typical.of(view))
            for view, term in self._formula.quantities
        ]
        self._copies_rows = len(self._routes) > 1 or self._routes[0].leave_the_loop
        # Numba can leave a branch out for None, but not for False.
        self._is_general = self._copies_rows or not self._formula.only_exponentiates or None
        if any(routes.is_indexed for routes in self._routes):
            self._strip_rows = _INDEXED_ROWS
        elif any(isinstance(r, Routes) and r.n_wide > TILE_SIDE for r in self._routes):
            self._strip_rows *= 2  # BLAS then outweighs the tile's trip through memory.
        self.entry_cost = sum(PASS_COST + routes.cost for routes in self._routes)

    def source(self, points: Points) -> Source:
        formula, is_far = self._formula, np.zeros(len(points), bool)
        for view, steepness in formula.steepness.items():
            is_far |= points.of(view).norms > FAR_FROM_ORIGIN / steepness
        quantities = zip(self._routes, formula.quantities, strict=True)
        row_values = [each.of(points) for each in formula.row_values] or [np.zeros(len(points))]
        return Source(
            points,
            operands=tuple(routes.operand(points.of(view)) for routes, (view, _) in quantities),
            row_values=np.array(row_values),
            is_far=is_far if is_far.any() else None,
        )

    def start_product(self, left: Batch, weights: Floats, right: Batch) -> Callable[[], Floats]:
        if not self._is_streamed(left, right) or len(self._left_cuts(left)) != 1:
            return super().start_product(left, weights, right)
        sums = np.zeros((len(right), 1))
        finish = start(self._job(left, right, *_adding(left, weights[:, np.newaxis], sums)))

        def result() -> Floats:
            finish()
            return sums[:, 0]

        return result

    def _cuts(self, left: Batch, right: Batch, n_sums: int = 0) -> Cuts:
        if n_sums > _MOST_SUMS or not self._is_streamed(left, right):
            return super()._cuts(left, right)
        return self._left_cuts(left), spans(len(right), len(right))

    def _square_cuts(self, batch: Batch) -> Cuts:
        if not self._is_streamed(batch, batch):
            return super()._square_cuts(batch)
        return self._left_cuts(batch), spans(len(batch), len(batch))

    def _is_streamed(self, left: Batch, right: Batch) -> bool:
        """Tell whether the loop does it all. Only then are results the same for any strips."""
        return not self._copies_rows and (left.source.is_far is None or right.source.is_far is None)

    def _left_cuts(self, left: Batch) -> list[slice]:
        return spans(len(left), max(TILE_SIDE, int(_LEFT_NONZEROS / (self._routes[0].cost + 1))))

    def _tile(self, left: Batch, right: Batch) -> Floats:
        values = np.empty((len(left), len(right)), left.source.dtype)
        self._write_tile(left, right, values, np.arange(len(left)), 0, mirrored=False)
        return values

    def _write_tile(
        self, left: Batch, right: Batch, target: Floats, slots: Indices, first: int, mirrored: bool
    ) -> None:
        no_weights = _NO_MATRIX[target.dtype]
        run(self._job(left, right, no_weights, _NO_SUMS, target, slots, first, mirrored))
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
            run(self._job(left, right, *_adding(left, weights, result)))

    def _job(self, left: Batch, right: Batch, *output: object) -> Job:
        given = self._given(left, right) if self._copies_rows else _NO_MATRIX[left.source.dtype]
        return self._following(self._steps, 0, left, right, given, *output)

    def _given(self, left: Batch, right: Batch) -> Floats:
        """Return the quantities, one below the other, but for what the loop adds to the first."""
        dtype, slots = left.source.dtype, np.arange(len(left))
        given = np.empty((len(self._routes), len(left), padded(len(right), dtype)), dtype)
        for number, (routes, target) in enumerate(zip(self._routes, given, strict=True)):
            routes.write(number, left, right, target)
            if number and left.source.operands[number].table.width:
                output = _NO_MATRIX[dtype], _NO_SUMS, target, slots, 0, False
                run(self._following(self._steps[:0], number, left, right, target, *output))
        return given.reshape(-1, given.shape[2])

    def _following(self, steps: Any, number: int, left: Batch, right: Batch, *rest: object) -> Job:
        """Follow steps that start from the product of one quantity's tables."""
        ours, theirs = left.source, right.source
        pairs = left.keep(("pairs", number), lambda: _in_pairs(steps, left, number))
        right_side = theirs.operands[number].table, theirs.row_values, right.rows
        formula = steps, EXP2_CONSTANTS[ours.dtype], self._is_general
        # Tiles that are not streamed are spread over the threads whole.
        n_strips = self._is_streamed(left, right) * len(right) * ours.dtype.itemsize // LANE_BYTES
        work = len(left) * len(right) * self.entry_cost
        return Job(loops.evaluate, (*formula, pairs, *right_side, *rest), work, n_strips)


def _in_pairs(steps: Any, left: Batch, number: int) -> tuple[Any, ...]:
    """Return the left side as the loop reads it."""
    table, dtype, rows = left.source.operands[number].table, left.source.dtype, left.rows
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
