"""The Hessian of a squared loss: a Gram with a ridge on its diagonal."""

from collections.abc import Callable
from typing import Any

import numpy as np

from skl_svm._runtime.arrays import EPSILON, Floats, Indices, Mask
from skl_svm.gram.base import Gram
from skl_svm.tiling import Scales


class Ridged(Gram):
    """Q + D, for a diagonal D > 0. If Q has a rest, D is part of that."""

    def __init__(self, gram: Gram, ridge: Floats) -> None:
        self.gram, self.ridge = gram, ridge
        self.dtype, self.entry_cost, self.compiled = gram.dtype, gram.entry_cost, gram.compiled
        self.width, self.row_entries, self.has_rest = gram.width, gram.row_entries, gram.has_rest
        self.is_streamed, self.is_remote = gram.is_streamed, gram.is_remote
        # Products add Dβ in float64, whatever the precision of Q.
        sizes = np.sqrt(gram.scales.sizes**2 + ridge)
        self.scales = Scales(sizes, gram.scales.noise * gram.scales.sizes / sizes + EPSILON * sizes)

    @property
    def features(self) -> Any:
        return self.gram.features

    @property
    def rest(self) -> Gram:
        return self._around(self.gram.rest)

    def _around(self, gram: Gram) -> Gram:
        return self if gram is self.gram else Ridged(gram, self.ridge)

    def rebuilt(self, distinct: Gram) -> Gram:
        return self._around(self.gram.rebuilt(distinct))

    def distinct(self) -> Gram:
        return self.gram.distinct()

    def in_float32(self) -> Gram:
        return self._around(self.gram.in_float32())

    def subset(self, rows: Indices) -> Gram:
        return Ridged(self.gram.subset(rows), self.ridge[rows])

    def diagonal(self) -> Floats:
        return self.gram.diagonal() + self.ridge

    def block(self, rows: Indices, columns: Indices | None = None) -> Floats:
        is_diagonal = rows[:, np.newaxis] == (np.arange(len(self)) if columns is None else columns)
        return self.gram.block(rows, columns) + is_diagonal * self.ridge[rows, np.newaxis]

    def write_square(self, rows: Indices, target: Floats) -> None:
        self.gram.write_square(rows, target)
        target[np.diag_indices(len(rows))] += self.ridge[rows]

    def product(
        self, columns: Indices, coefficients: Floats, rows: Indices | None = None
    ) -> Floats:
        own = self._own_terms(columns, coefficients)
        return self.gram.product(columns, coefficients, rows) + (own if rows is None else own[rows])

    def start_product(
        self, columns: Indices, coefficients: Floats, rows: Indices
    ) -> Callable[[], Floats]:
        finish = self.gram.start_product(columns, coefficients, rows)
        own = self._own_terms(columns, coefficients)[rows]
        return lambda: finish() + own

    def _own_terms(self, columns: Indices, coefficients: Floats) -> Floats:
        return np.bincount(columns, coefficients * self.ridge[columns], len(self))

    def every(self, stride: int) -> Indices:
        return self.gram.every(stride)

    def with_repeats(self, marks: Mask) -> Mask:
        return self.gram.with_repeats(marks)

    def retain(self, rows: Indices) -> None:
        self.gram.retain(rows)

    def shrink_to(self, most_bytes: float) -> int:
        return self.gram.shrink_to(most_bytes)
