"""A Gram in which rows stand more than once, as in regression. Each entry is computed once."""

from collections.abc import Callable

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices, Mask
from skl_svm.gram.base import Gram, Part
from skl_svm.gram.linear import LinearGram


class RepeatedGram(Gram):
    """K[rows, rows], where `rows` holds each row of K at least once."""

    def __init__(self, gram: Gram, rows: Indices) -> None:
        self.gram, self.rows, self.scales = gram, rows, gram.scales[rows]
        self.dtype, self.entry_cost, self.compiled = gram.dtype, gram.entry_cost, gram.compiled
        self.is_streamed = gram.is_streamed

    def rebuilt(self, distinct: Gram) -> Gram:
        return repeated(distinct, self.rows)

    def distinct(self) -> Gram:
        return self.gram

    def block(self, rows: Indices, columns: Indices | None = None) -> Floats:
        return self.gram.block(
            self.rows[rows], self.rows[slice(None) if columns is None else columns]
        )

    def held(self, rows: Indices) -> tuple[Floats, Indices]:
        used, places = compacted(self.rows[rows], len(self.gram))
        if len(used) == len(rows):
            return self.gram.held(self.rows[rows])
        matrix, positions = self.gram.held(used)
        return matrix, positions[places]

    def product(
        self, columns: Indices, coefficients: Floats, rows: Indices | None = None
    ) -> Floats:
        if rows is None:
            return self.gram.product(*self._merged(columns, coefficients))[self.rows]
        wanted, places = compacted(self.rows[rows], len(self.gram))
        return self.gram.product(*self._merged(columns, coefficients), wanted)[places]

    def start_product(
        self, columns: Indices, coefficients: Floats, rows: Indices
    ) -> Callable[[], Floats]:
        wanted, places = compacted(self.rows[rows], len(self.gram))
        finish = self.gram.start_product(*self._merged(columns, coefficients), wanted)
        return lambda: finish()[places]

    def _merged(self, columns: Indices, coefficients: Floats) -> tuple[Indices, Floats]:
        support, places = compacted(self.rows[columns], len(self.gram))
        return support, np.bincount(places, coefficients, len(support))

    def subset(self, rows: Indices) -> Gram:
        used, places = compacted(self.rows[rows], len(self.gram))
        return RepeatedGram(self.gram.subset(used), places)

    def in_float32(self) -> Gram:
        single = self.gram.in_float32()
        return self if single is self.gram else RepeatedGram(single, self.rows)

    def stored(self) -> Gram:
        return RepeatedGram(self.gram.stored(), self.rows)

    def every(self, stride: int) -> Indices:
        return np.flatnonzero(self.rows % stride == 0)

    def with_repeats(self, marks: Mask) -> Mask:
        is_used = np.zeros(len(self.gram), dtype=bool)
        is_used[self.rows[marks.nonzero()[0]]] = True
        return is_used.take(self.rows)

    def retain(self, rows: Indices, part: Part | None = None) -> None:
        if part is not None:
            assert isinstance(part.gram, RepeatedGram)
            part = Part(compacted(self.rows[part.rows], len(self.gram))[0], part.gram.gram)
        self.gram.retain(compacted(self.rows[rows], len(self.gram))[0], part)

    def shrink_to(self, most_bytes: float) -> int:
        return self.gram.shrink_to(most_bytes)


def repeated(gram: Gram, rows: Indices) -> Gram:
    """Return the Gram of these rows, among which each row of `gram` stands at least once."""
    has_no_entries_to_share = len(rows) == len(gram) or isinstance(gram, LinearGram)
    return gram.subset(rows) if has_no_entries_to_share else RepeatedGram(gram, rows)


def compacted(rows: Indices, n_rows: int) -> tuple[Indices, Indices]:
    """Return the distinct rows in rising order, and the place of each given row among them."""
    is_used, places = np.zeros(n_rows, dtype=bool), np.empty(n_rows, np.intp)
    is_used[rows] = True
    used = np.flatnonzero(is_used)
    places[used] = np.arange(len(used))
    return used, places[rows]
