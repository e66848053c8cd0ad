"""Tiles by one compiled loop, which goes from the rows to the finished values or their sum."""

import math
from itertools import pairwise
from typing import Any

import numpy as np

from skl_svm._runtime.arrays import MOST_LANES, Floats, Indices, padded, spans
from skl_svm._runtime.threads import idle_threads
from skl_svm.kernels import Kernel
from skl_svm.kernels.points import Points
from skl_svm.kernels.tile import FAR_FROM_ORIGIN
from skl_svm.tiling import loops
from skl_svm.tiling.batch import Batch, Source
from skl_svm.tiling.formula import EXP2_CONSTANTS, STEP, Formula
from skl_svm.tiling.plain import PASS_COST, TILE_SIDE, Cuts, Tiling
from skl_svm.tiling.products import Routes
from skl_svm.tiling.sums import TermSums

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
        self._plain, self._formula = Tiling(kernel, typical), Formula.of(kernel)
        self._steps = np.array(self._formula.steps, STEP)
        self._divides = self._formula.divides or None
        self._routes: list[Routes | TermSums] = [
            Routes.of(typical.of(view)) if term is None else TermSums.of(term, typical.of(view))
            for view, term in self._formula.quantities
        ]
        self._copies_rows = len(self._routes) > 1 or self._routes[0].leave_the_loop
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
        return spans(len(left), max(TILE_SIDE, int(_LEFT_NONZEROS / (self._routes[0].cost + 1))))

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
        given = self._given(left, right) if self._copies_rows else _NO_MATRIX[left.source.dtype]
        self._run(self._steps, 0, left, right, given, *output)

    def _given(self, left: Batch, right: Batch) -> Floats:
        """Return the quantities, one below the other, but for what the loop adds to the first."""
        dtype, slots = left.source.dtype, np.arange(len(left))
        given = np.empty((len(self._routes), len(left), padded(len(right), dtype)), dtype)
        for number, (routes, target) in enumerate(zip(self._routes, given, strict=True)):
            routes.write(number, left, right, target)
            if number and left.source.operands[number].table.width:
                output = _NO_MATRIX[dtype], _NO_SUMS, target, slots, 0, False
                self._run(self._steps[:0], number, left, right, target, *output)
        return given.reshape(-1, given.shape[2])

    def _run(self, steps: Any, number: int, left: Batch, right: Batch, *rest: object) -> None:
        """Follow steps that start from the product of one quantity's tables."""
        ours, theirs = left.source, right.source

        def in_pairs() -> tuple[Any, ...]:  # Rounding afterwards spares a second compilation.
            table = ours.operands[number].table
            starts, columns, *floats = loops.in_pairs(steps, table, ours.row_values, left.rows)
            return starts, columns, *(each.astype(ours.dtype, copy=False) for each in floats)

        pairs = left.keep(("pairs", number), in_pairs)
        right_side = theirs.operands[number].table, theirs.row_values, right.rows
        loops.evaluate(steps, EXP2_CONSTANTS[ours.dtype], self._divides, pairs, *right_side, *rest)


def _cut_at(batch: Batch, shares: list[float]) -> list[slice]:
    """Cut a batch at these shares of its rows, into whole lanes."""
    starts = {int(share * len(batch)) // MOST_LANES * MOST_LANES for share in shares}
    return [slice(start, stop) for start, stop in pairwise(sorted({*starts, len(batch)}))]
