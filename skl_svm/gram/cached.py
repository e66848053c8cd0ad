"""Keeping a Gram's entries: the rows that one solver will need again, or all for many solvers."""

from typing import Any

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices, Mask
from skl_svm.gram.base import (
    READ_COST,
    SMALL_ROWS,
    Gram,
    StoredGram,
    copy_block,
    read_product,
)

# Entries that cost no more than this are computed again, since fresh memory is slow to write.
CHEAP_ENTRY = 4 * READ_COST
# Most rows of wide data are on the margin, so an exact solve on their entries is cubic in them.
# Up to so many, it beats sweeps over the features: for one fit, and for many that share entries.
_WIDE_ROWS_OF_ONE, _WIDE_ROWS_OF_MANY = 512, 1280
USES_OF_A_FIT = 0.5
"""One fit computes about this share of its Gram: a triangle, or the rows that it moves."""


class RowCache:
    """Rows of a matrix, in a fixed number of slots. It belongs to one solver."""

    def __init__(self, shape: tuple[int, int], dtype: np.dtype, budget_bytes: float) -> None:
        self.row_bytes, self.budget_bytes = shape[1] * dtype.itemsize, budget_bytes
        n_slots = min(shape[0], int(budget_bytes / self.row_bytes))
        self.slots, self.slot_of = np.empty((n_slots, shape[1]), dtype), np.full(shape[0], -1)
        self._row_in, self._last_retained = np.full(n_slots, -1), np.zeros(n_slots, np.intp)
        self._clock = 0

    @property
    def n_bytes(self) -> int:
        return int(np.count_nonzero(self._last_retained)) * self.row_bytes

    def admit(self, rows: Indices) -> tuple[Indices, Indices]:
        """Make room for rows. Return where the new ones are in `rows`, and their empty slots.

        A row keeps its slot until all could have had a turn. Rows that take turns would else push
        each other out before any is read.
        """
        self._clock += len(rows)
        held = self.slot_of[rows]
        self._last_retained[held[held >= 0]] = self._clock
        new = np.flatnonzero(held < 0)
        # Slots that were never used come first, and then those that were retained longest ago.
        slots = np.argsort(self._last_retained, kind="stable")[: len(new)] if len(new) else new
        last = self._last_retained[slots]
        slots = slots[(last == 0) | (self._clock - last > len(self.slot_of))]
        new = new[: len(slots)]
        evicted = self._row_in[slots]
        self.slot_of[evicted[evicted >= 0]] = -1
        self.slot_of[rows[new]], self._row_in[slots] = slots, rows[new]
        self._last_retained[slots] = self._clock
        return new, slots

    def product(self, rows: Indices, weights: Floats, columns: Indices) -> tuple[Any, Mask]:
        """Return the part of weightsᵀ[rows, columns] that is here, and mark the other rows."""
        slots = self.slot_of[rows]
        if not (held := slots >= 0).any():
            return 0.0, ~held
        return read_product(self.slots, slots[held], weights[held], columns), ~held

    def shrink_to(self, most_bytes: float) -> int:
        """Forget every row if they take more than this, and return the bytes still in use."""
        if self.n_bytes <= most_bytes:
            return self.n_bytes
        self.slots = np.empty_like(self.slots)  # Untouched pages take no memory.
        self.slot_of[:] = self._row_in[:] = -1
        self._last_retained[:] = 0
        return 0


class CachedGram(Gram):
    """A Gram that reads what it can from a cache: its own, or that of a Gram it is a subset of."""

    def __init__(self, gram: Gram, cache: RowCache, index: Indices | None = None) -> None:
        self._gram, self._cache, self._index = gram, cache, index
        self.scales, self.dtype = gram.scales, gram.dtype
        self.entry_cost, self.compiled = gram.entry_cost, gram.compiled

    def _positions(self, rows: Indices | None) -> Indices:
        rows = np.arange(len(self)) if rows is None else rows
        return rows if self._index is None else self._index[rows]

    def retain(self, rows: Indices) -> None:
        if self._index is None:
            new, slots = self._cache.admit(rows)
            if len(new):
                self._gram.write(rows[new], None, self._cache.slots, slots)

    def shrink_to(self, most_bytes: float) -> int:
        return self._cache.shrink_to(most_bytes) if self._index is None else 0

    def write(self, rows: Indices, columns: Indices | None, target: Floats, slots: Indices) -> None:
        sources = self._cache.slot_of[self._positions(rows)]
        held = sources >= 0
        if held.any():
            places = self._positions(columns)
            copy_block(self._cache.slots, sources[held], places, target, slots[held])
        if not held.all():
            self._gram.write(rows[~held], columns, target, slots[~held])

    def write_square(self, rows: Indices, target: Floats) -> None:
        if (self._cache.slot_of[self._positions(rows)] < 0).all():
            self._gram.write_square(rows, target)
        else:
            super().write_square(rows, target)

    def product(
        self, columns: Indices, coefficients: Floats, rows: Indices | None = None
    ) -> Floats:
        targets = self._positions(rows)
        result, left = self._cache.product(self._positions(columns), coefficients, targets)
        if left.any() or len(columns) == 0:
            result += self._gram.product(columns[left], coefficients[left], rows)
        return result

    def diagonal(self) -> Floats:
        return self._gram.diagonal()

    def subset(self, rows: Indices) -> Gram:
        return CachedGram(self._gram.subset(rows), self._cache, self._positions(rows))


def cached(gram: Gram, budget_bytes: float, few_rows: int) -> Gram:
    """Return the Gram with a cache where entries are dear, or stored whole if its rows are few."""
    if (distinct := gram.distinct()) is not gram:
        return gram.rebuilt(cached(distinct, budget_bytes, few_rows))
    row_bytes = len(gram) * gram.dtype.itemsize
    # Products by features alone are cheaper than rows of K.
    if budget_bytes < row_bytes or gram.is_remote or gram.is_stored or not gram.has_rest:
        return gram
    if len(gram) <= few_rows and 2 * len(gram) * row_bytes <= budget_bytes:
        return gram.stored()
    if gram.entry_cost <= CHEAP_ENTRY:
        return gram
    return CachedGram(gram, RowCache((len(gram), len(gram)), gram.dtype, budget_bytes))


def shared(
    gram: Gram, uses: float, budget_bytes: float, groups: Indices | None = None
) -> tuple[Gram, float]:
    """Store a Gram's entries where it pays, if solvers would compute each about `uses` times.

    Rows of one group, such as a class, are laid side by side, so that a subset reads few runs.
    Return the Gram to solve on, and the bytes that are left of the budget.
    """
    single = gram.in_float32()
    n_bytes = len(gram) ** 2 * single.dtype.itemsize
    if gram.is_remote or single.is_stored or n_bytes > budget_bytes or not _repays(single, uses):
        return gram, budget_bytes
    if not gram.has_rest:
        return gram.stored(), budget_bytes - n_bytes
    order = np.arange(len(gram)) if groups is None else np.argsort(groups, kind="stable")
    whole = StoredGram(single.square(order), single.scales, gram.compiled, order.argsort(), gram)
    return whole if single is gram else gram.sharing(whole), budget_bytes - n_bytes


def _repays(gram: Gram, uses: float) -> bool:
    if gram.has_rest:
        # Symmetry halves the cost of computing, and first touching memory costs about two reads.
        return gram.entry_cost / 2 + (2 + uses) * READ_COST < uses * gram.entry_cost
    # A linear problem with far more columns than rows is a kernel problem on ZZᵀ.
    most = _WIDE_ROWS_OF_MANY if uses > USES_OF_A_FIT else _WIDE_ROWS_OF_ONE
    return len(gram) <= most and gram.width > max(2 * len(gram), SMALL_ROWS)
