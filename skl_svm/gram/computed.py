"""A Gram whose entries are computed when they are asked for."""

import copy
import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from typing import Self

import numpy as np

from skl_svm._runtime.arrays import EPSILON, FEW_VALUES, Floats, Indices
from skl_svm.gram.base import SMALL_ROWS, Gram
from skl_svm.kernels.formula import Dot, Formula
from skl_svm.kernels.rows import OVERFLOW
from skl_svm.kernels.views import View
from skl_svm.tiling import TILE_ENTRIES, Batch, Features, Points, Scales, tiling_for
from skl_svm.tiling.rounding import diagonal, float32_scales

# Sums of products of entries must stay finite.
LARGEST_ENTRY = 1e140
# Between two rows that are many widths from the origin, float64 takes an entry again in NumPy.
_FAR_COST = 800
# Up to this many rows, a fit is short beside the compilation of its loops in float64.
_BRIEF_ROWS = 6000
# Centred one-hot columns are mostly zeros. Under this share of others, passes are faster without.
_THIN_SHARE, _SAMPLED_ROWS = 0.15, 64


@dataclass(frozen=True)
class Split:
    """K(x, z) = Σ weight · Dot(view) + r(x, z): explicit features, and a rest."""

    weights: dict[View, float]
    rest: Formula | None = None

    @cached_property
    def formula(self) -> Formula:
        terms = [Dot(view) if w == 1 else Dot(view) * w for view, w in self.weights.items()]
        return reduce(operator.add, terms if self.rest is None else [self.rest, *terms])

    def features(self, points: Points) -> Features:
        """Return Z."""
        parts = [points.features[view] for view in self.weights]
        for place, weight in enumerate(self.weights.values()):
            if weight != 1:
                parts[place] = parts[place].mapped(partial(np.multiply, weight**0.5))
        return Features.side_by_side(parts)


class ComputedGram(Gram):
    """A kernel on points. A subset shares them with the whole."""

    def __init__(self, split: Split, points: Points) -> None:
        self._split, self.has_rest = split, split.rest is not None
        found = diagonal(split.formula, points)
        self._diagonal = sizes = found.values
        if not np.abs(sizes).max() < LARGEST_ENTRY:
            raise ValueError(OVERFLOW)
        self.dtype, self.compiled = np.dtype(np.float64), len(points) > SMALL_ROWS
        is_fused = self.compiled and self.has_rest
        self._tiling = tiling = tiling_for(split.formula, points, compiled=is_fused)
        self._batch = batch = tiling.own()
        if points.rows:  # An indefinite kernel's diagonal need not bound its rows.
            sizes = np.maximum(np.abs(sizes), np.abs(tiling.block(batch[0:1], batch)[0]))
        self.scales = Scales.of(sizes, EPSILON * found.relative_errors())
        self.width = sum(points.features[view].width for view in split.weights)
        self.row_entries = sum(points.features[view].row_entries for view in split.weights)
        self._is_thin = False
        if self.compiled and not self.has_rest and len(points) * self.width > FEW_VALUES:
            sample = split.features(points[:: len(points) // _SAMPLED_ROWS])
            share = np.count_nonzero(sample.dense) / max(sample.dense.size, 1)
            if sample.sparse is None and share < _THIN_SHARE:
                self._is_thin, self.row_entries = True, share * self.width
        # Without a rest, products go through w.
        self.entry_cost = tiling.entry_cost if self.has_rest else 1
        self._single: Gram | None = None
        if is_fused and (scales := float32_scales(split.formula, points)):
            self._single = single = self._on(tiling.own(float32=True), scales)
            single.dtype = np.dtype(np.float32)
        self.entry_cost += _FAR_COST * (len(batch.far) / len(points)) ** 2

    @classmethod
    def on_features(cls, Z: Features) -> Self:
        """Return ZZᵀ."""
        view = View(is_centred=True)
        points = Points(np.arange(len(Z)), {view: Z}, {view: Z.squared_norms()})
        return cls(Split({view: 1.0}), points)

    def _on(self, batch: Batch, scales: Scales) -> Self:
        twin = copy.copy(self)
        twin._batch, twin.scales = batch, scales
        return twin

    def _own_part(self, whole: Gram) -> Gram:
        """Return its rows of a Gram on all the points."""
        return whole if self._batch.is_whole else whole.subset(self._batch.rows)

    @property
    def is_streamed(self) -> bool:  # type: ignore[override]
        return self._tiling.is_streamed(self._batch, self._batch)

    @property
    def features(self) -> Features:
        def made() -> Features:
            Z = self._split.features(self._batch.points)
            return Z.thinned() if self._is_thin and Z.dense.size > FEW_VALUES else Z

        return self._batch.keep("features", made)

    @property
    def rest(self) -> Gram:
        if not self.width:
            return self
        whole = partial(ComputedGram, Split({}, self._split.rest), self._tiling.points)
        return self._own_part(self._tiling.own().keep("rest", whole))

    def in_float32(self) -> Gram:
        return self if self._single is None else self._own_part(self._single)

    def sharing(self, single: Gram) -> Gram:
        twin, places = copy.copy(self), np.zeros(len(self._diagonal), np.intp)
        places[self._batch.rows] = np.arange(len(self))
        twin._single = single.subset(places)
        return twin

    def subset(self, rows: Indices) -> Self:
        return self._on(Batch(self._batch.source, self._batch.rows[rows]), self.scales[rows])

    def diagonal(self) -> Floats:
        return self._batch.rows_of(self._diagonal)

    def write(self, rows: Indices, columns: Indices | None, target: Floats, slots: Indices) -> None:
        self._tiling.write(self._batch[rows], self._batch[columns], target, slots)

    def write_square(self, rows: Indices, target: Floats) -> None:
        self._tiling.write_square(self._batch[rows], target)

    def product(
        self, columns: Indices, coefficients: Floats, rows: Indices | None = None
    ) -> Floats:
        if not self.has_rest:
            Z = self.features
            return (Z if rows is None else Z[rows]).times(Z[columns].combination(coefficients))
        is_few = rows is not None and len(rows) * len(columns) <= TILE_ENTRIES
        is_brief = is_few and self._single is not None and len(self._diagonal) < _BRIEF_ROWS
        # NumPy checks a few rows soon enough, so most fits compile their loops in float32 alone.
        tiling = self._tiling.in_numpy if is_brief else self._tiling
        return tiling.product(self._batch[columns], coefficients, self._batch[rows])

    def start_product(
        self, columns: Indices, coefficients: Floats, rows: Indices
    ) -> Callable[[], Floats]:
        return self._tiling.start_product(self._batch[columns], coefficients, self._batch[rows])

    def product_with(self, others: Points, coefficients: Floats) -> Floats:
        """Return K(own rows, others) @ coefficients."""
        return self._tiling.product(self._batch_of(others), coefficients, self._batch)

    def block_with(self, others: Points) -> Floats:
        """Return K(others, own rows)."""
        return self._tiling.block(self._batch_of(others), self._batch)

    def _batch_of(self, others: Points) -> Batch:
        return self._tiling.batch(others, float32=self.dtype == np.float32)
