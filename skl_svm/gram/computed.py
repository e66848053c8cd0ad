"""A Gram whose entries are computed when they are asked for, tile by tile."""

import copy
from functools import cached_property

import numpy as np

from skl_svm._runtime.arrays import EPSILON, EPSILON32, Floats, Indices, Rows, spans
from skl_svm._runtime.threads import check_cancelled, parallel_map
from skl_svm.gram.base import SMALL_ROWS, Gram, Scales
from skl_svm.kernels.base import OVERFLOW, Kernel
from skl_svm.kernels.points import Points
from skl_svm.kernels.reduction import linear_slope, reduced
from skl_svm.kernels.tile import DiagonalTile, Tile

# A tile should stay in the processor's cache, and still outweigh its Python calls.
TILE_ENTRIES = 2**17
TILE_SIDE = 256
# What the passes after the matrix product cost, and what a user's kernel is taken to cost.
_PASS_COST, _SPARSE_COST, _USER_COST = 24, 100, 10_000
# Sums of products of entries must stay finite in float64, and in float32.
_LARGEST = 1e140
_SINGLE_RANGE = 1e-15, 1e15
# float32 is tried only where it keeps this much of every entry.
_SINGLE_ERROR = 1e-3


def single_precision_error(kernel: Kernel, points: Points, diagonal: Floats) -> Floats | None:
    """Return each row's relative error in float32, or None if float32 is not to be used."""
    least, most = _SINGLE_RANGE
    if points.rows is not None or not least < diagonal.max() < most:
        return None
    if not least < points.norms.max() + np.abs(points.shifts).max() < most:
        return None
    error = EPSILON32 * kernel._amplification(points, exact=False) * np.ones(len(points))
    return error if error.max() < _SINGLE_ERROR else None


def _add_product(result: Floats, values: Floats, coefficients: Floats) -> None:
    """Add valuesᵀ @ coefficients to the result."""
    if values.dtype == np.float32 and coefficients.ndim == 1:
        from skl_svm.gram import loops

        # BLAS would sum in float32, which costs one more digit than the entries do.
        loops.add_rows(values, np.arange(len(values)), coefficients.copy(), 0, result)
    else:
        result += values.T @ coefficients.astype(values.dtype, copy=False)


def _mirror(values: Floats, result: Floats, top: int, left: int) -> None:
    from skl_svm.gram import loops

    loops.write_transposed(values, result, top, left)


class ComputedGram(Gram):
    """A kernel on rows. A subset shares its parent's points until it needs them all at once."""

    def __init__(self, kernel: Kernel, X: Rows) -> None:
        self._kernel = reduced(kernel)
        self._slope = linear_slope(kernel)
        self.frame = self._kernel._frame(X)
        with np.errstate(over="ignore", invalid="ignore"):
            self._all_points = points = self._kernel._place(X, self.frame)
            diagonal = self._kernel._on_tile(DiagonalTile(points))
        if not (np.abs(diagonal).max() < _LARGEST and np.isfinite(2 * points.norms.max())):
            raise ValueError(OVERFLOW)
        self._index: Indices | None = None
        self.dtype = np.dtype(np.float64)
        self.compiled = len(points) > SMALL_ROWS
        self.entry_cost = _PASS_COST + points.dense.shape[1]
        self.entry_cost += _SPARSE_COST * (points.sparse is not None)
        if not kernel._is_trusted:
            self.entry_cost += _USER_COST
            # An indefinite kernel's diagonal need not bound its rows.
            diagonal = np.maximum(np.abs(diagonal), np.abs(self._tile(points[:1], points)[0]))
        self.scales = Scales.of(diagonal, EPSILON * self._kernel._amplification(points, True))
        self._single = self._in_single_precision(diagonal) if self.compiled else None

    def _in_single_precision(self, diagonal: Floats) -> "Gram | None":
        error = single_precision_error(self._kernel, self._all_points, diagonal)
        if error is None:
            return None
        single = copy.copy(self)
        single._all_points = self._all_points.in_single_precision()
        single.dtype = np.dtype(np.float32)
        single.scales = Scales.of(diagonal, error)
        single._single = None
        return single

    def rough(self) -> Gram:
        if self._single is None:
            return self
        return self._single if self._index is None else self._single.subset(self._index)

    def subset(self, rows: Indices) -> Gram:
        subset = copy.copy(self)
        subset.__dict__.pop("points", None)
        subset._index = rows if self._index is None else self._index[rows]
        subset.scales = self.scales[rows]
        return subset

    @cached_property
    def points(self) -> Points:
        """This Gram's points, side by side in memory."""
        return self._all_points if self._index is None else self._all_points[self._index]

    def _points_at(self, rows: Indices | None, span: slice = slice(None)) -> Points:
        if rows is None:
            return self.points[span]
        return self._all_points[rows[span] if self._index is None else self._index[rows[span]]]

    def _tile(self, left: Points, right: Points) -> Floats:
        check_cancelled()
        with np.errstate(over="ignore"):  # Only in far pairs, which the tile then does again.
            return self._kernel._on_tile(Tile(left, right, compiled=self.compiled))

    def _pieces(self, rows: Indices) -> list[tuple[slice, Points]]:
        return [(span, self._points_at(rows, span)) for span in spans(len(rows), TILE_SIDE)]

    def _strips(self, rows: Indices | None, n_others: int) -> list[slice]:
        """Cut the long side so that each piece of the other side makes one tile with a strip."""
        width = TILE_ENTRIES // min(max(n_others, 16), TILE_SIDE)
        return spans(len(self) if rows is None else len(rows), width)

    def block(self, rows: Indices, columns: Indices | None = None) -> Floats:
        result = np.empty((len(rows), len(self if columns is None else columns)), self.dtype)
        self._write(rows, columns, result, np.arange(len(rows)))
        return result

    def write_rows(self, rows: Indices, target: Floats, slots: Indices) -> None:
        self._write(rows, None, target, slots)

    def _write(
        self, rows: Indices, columns: Indices | None, target: Floats, slots: Indices
    ) -> None:
        pieces = self._pieces(rows)

        def fill(strip: slice) -> None:
            right = self._points_at(columns, strip)
            for span, left in pieces:
                target[slots[span], strip] = self._tile(left, right)

        parallel_map(fill, self._strips(columns, len(rows)))

    def square(self, rows: Indices) -> Floats:
        pieces = self._pieces(rows)
        if len(pieces) == 1:
            return self._tile(pieces[0][1], pieces[0][1])
        result = np.empty((len(rows), len(rows)), self.dtype)

        def fill(pair: tuple[int, int]) -> None:
            (down, left), (across, right) = pieces[pair[0]], pieces[pair[1]]
            result[down, across] = values = self._tile(left, right)
            if left is not right:
                _mirror(values, result, across.start, down.start)

        parallel_map(fill, [(i, j) for i in range(len(pieces)) for j in range(i, len(pieces))])
        return result

    def product(
        self, columns: Indices, coefficients: Floats, rows: Indices | None = None
    ) -> Floats:
        result = np.zeros((len(self if rows is None else rows), *coefficients.shape[1:]))
        pieces = self._pieces(columns)

        def fill(strip: slice) -> None:
            right = self._points_at(rows, strip)
            for span, left in pieces:
                _add_product(result[strip], self._tile(left, right), coefficients[span])

        if pieces:
            parallel_map(fill, self._strips(rows, len(columns)))
        return result

    def intercept_shift(self, columns: Indices, coefficients: Floats) -> Floats | float:
        if not self._slope or self.frame is None:
            return 0.0
        return self._slope * (coefficients.T @ self._points_at(columns).dense) @ self.frame.origin
