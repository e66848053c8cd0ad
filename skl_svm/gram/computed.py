"""A Gram whose entries are computed when they are asked for."""

import copy
from collections.abc import Callable
from typing import Self

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices, Rows
from skl_svm.gram.base import SMALL_ROWS, Gram, Scales
from skl_svm.gram.framed import FramedKernel
from skl_svm.gram.origin import Origin
from skl_svm.kernels.base import OVERFLOW, Kernel
from skl_svm.kernels.points import Points
from skl_svm.tiling import TILE_ENTRIES, Batch

# Sums of products of entries must stay finite.
LARGEST_ENTRY = 1e140
# So must a distance, which adds two squared norms.
_LARGEST_NORM = np.finfo(float).max / 2
# Between two rows that are many widths from the origin, float64 takes an entry again in NumPy.
_FAR_COST = 800
# Up to this many rows, a fit is short beside the compilation of its loops in float64.
_BRIEF_ROWS = 6000


class ComputedGram(Gram):
    """A kernel on rows. A subset shares its parent's points."""

    is_streamed = _is_tiled_often = True

    def __init__(self, kernel: Kernel, X: Rows, around: Rows = None) -> None:
        """Grams whose frames are made `around` the same rows are parts of one matrix."""
        self._framed = framed = FramedKernel(kernel, X, around=around)
        points, diagonal = framed.points, framed.diagonal(framed.points)
        if not (np.abs(diagonal).max() < LARGEST_ENTRY and points.norms.max() < _LARGEST_NORM):
            raise ValueError(OVERFLOW)
        self._diagonal = diagonal
        self.compiled = len(points) > SMALL_ROWS
        is_fused = self.compiled and self._is_tiled_often
        self._tiling, self._batch = framed.tiled(compiled=is_fused)
        self.dtype, self.entry_cost = np.dtype(np.float64), self._tiling.entry_cost
        if not kernel._is_trusted:  # An indefinite kernel's diagonal need not bound its rows.
            first_row = self._tiling.block(self._batch[0:1], self._batch)[0]
            diagonal = np.maximum(np.abs(diagonal), np.abs(first_row))
        self.scales = framed.scales(points, diagonal)
        scales = framed.float32_scales(points, diagonal) if is_fused else None
        self._single = None if scales is None else self._float32_twin(scales)
        self.entry_cost += _FAR_COST * (len(self._batch.far) / len(points)) ** 2

    def _float32_twin(self, scales: Scales) -> "ComputedGram":
        single = copy.copy(self)
        single._batch = self._framed.tiled(compiled=True, float32=True)[1]
        single.dtype, single.scales, single._single = np.dtype(np.float32), scales, None
        return single

    def in_float32(self) -> "ComputedGram":
        if self._single is None:
            return self
        return self._single if self._batch.is_whole else self._single.subset(self._batch.rows)

    def subset(self, rows: Indices) -> Self:
        subset = copy.copy(self)
        subset._batch = Batch(self._batch.source, self._batch.rows[rows])
        subset.scales = self.scales[rows]
        return subset

    @property
    def points(self) -> Points:
        """This Gram's points, side by side in memory."""
        return self._batch.points

    def block(self, rows: Indices, columns: Indices | None = None) -> Floats:
        return self._tiling.block(self._batch[rows], self._batch[columns])

    def diagonal(self) -> Floats:
        return self._batch.rows_of(self._diagonal)

    def write_rows(self, rows: Indices, target: Floats, slots: Indices) -> None:
        self._tiling.write(self._batch[rows], self._batch, target, slots)

    def write_square(self, rows: Indices, target: Floats) -> None:
        self._tiling.write_square(self._batch[rows], target)

    def product(
        self, columns: Indices, coefficients: Floats, rows: Indices | None = None
    ) -> Floats:
        is_few = rows is not None and len(rows) * len(columns) <= TILE_ENTRIES
        is_brief = is_few and self._single is not None and len(self._diagonal) < _BRIEF_ROWS
        # NumPy checks a few rows soon enough, so most fits compile their loops in float32 alone.
        tiling = self._framed.tiled(compiled=False)[0] if is_brief else self._tiling
        return tiling.product(self._batch[columns], coefficients, self._batch[rows])

    def start_product(
        self, columns: Indices, coefficients: Floats, rows: Indices
    ) -> Callable[[], Floats]:
        return self._tiling.start_product(self._batch[columns], coefficients, self._batch[rows])

    def product_with(self, X: Rows, coefficients: Floats) -> Floats:
        """Return K(own rows, X) @ coefficients, for other data `X`."""
        return self._tiling.product(self._batch_of(X), coefficients, self._batch)

    def block_with(self, X: Rows, columns: Indices | None = None) -> Floats:
        """Return the kernel between other data and its own rows, with a row for each of `X`."""
        return self._tiling.block(self._batch_of(X), self._batch[columns])

    def _batch_of(self, X: Rows) -> Batch:
        source = self._tiling.source(self._framed.place(X))
        return Batch(source.in_single_precision() if self.dtype == np.float32 else source)

    def row_origin(self) -> Origin:
        return self._framed.origin

    def dropped_terms(self, rows: Indices | None = None) -> Floats:
        terms = self._batch.rows_of(self._framed.own_dropped_terms)
        return terms.copy() if rows is None else terms[rows]

    def dropped_at_origin(self) -> float:
        return self._framed.dropped_at_origin()
