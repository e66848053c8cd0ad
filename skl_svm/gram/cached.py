"""A Gram that keeps the rows which one solver will need again."""

import numpy as np

from skl_svm._runtime.arrays import MOST_LANES, Floats, Indices, spans
from skl_svm._runtime.threads import Job, run
from skl_svm.gram.base import ENTRIES_IN_TRANSIT, Gram, Part
from skl_svm.gram.linear import LinearGram
from skl_svm.gram.repeated import RepeatedGram
from skl_svm.gram.stored import READ_COST, StoredGram, copy_block, place_block, read_product, stored

# Entries that cost no more than this are computed again, since fresh memory is slow to write.
_CHEAP = 4 * READ_COST


class RowCache:
    """Whole rows of a Gram, in a fixed number of slots. It belongs to one solver."""

    def __init__(self, gram: Gram, budget_bytes: float) -> None:
        self._row_bytes, self._budget_bytes = len(gram) * gram.dtype.itemsize, budget_bytes
        n_slots = min(len(gram), int(budget_bytes / self._row_bytes))
        self.slots = np.empty((n_slots, len(gram)), gram.dtype)
        self.slot_of = np.full(len(gram), -1)
        self._gram = gram
        self._row_in = np.full(n_slots, -1)
        self._last_retained = np.zeros(n_slots, np.intp)
        self._clock = self._n_used = 0

    @property
    def n_bytes(self) -> int:
        return min(self._n_used, len(self.slots)) * self._row_bytes

    def retain(self, rows: Indices, part: Part | None) -> None:
        due = rows[: len(self.slots)]
        self._clock += 1
        held = self.slot_of[due]
        self._last_retained[held[held >= 0]] = self._clock
        missing = due[held < 0]
        if part is not None:  # Its rows and ours share one budget.
            part.gram.shrink_to(self._budget_bytes - self.n_bytes - len(missing) * self._row_bytes)
        if len(missing):
            slots = self._vacate(len(missing))
            if part is None:
                self._gram.write_rows(missing, self.slots, slots)
            else:
                self._complete(missing, slots, part)
            self.slot_of[missing], self._row_in[slots] = slots, missing
            self._last_retained[slots] = self._clock

    def _complete(self, rows: Indices, slots: Indices, part: Part) -> None:
        """Fill slots with what a part has of these rows, and compute only their other columns."""
        inner = part.rows.searchsorted(rows)
        others = np.delete(np.arange(len(self._gram)), part.rows)
        for span in spans(len(rows), ENTRIES_IN_TRANSIT // len(part.rows)):
            place_block(part.gram.block(inner[span]), self.slots, slots[span], part.rows)
        for span in spans(len(others), ENTRIES_IN_TRANSIT // len(rows)):
            place_block(self._gram.block(rows, others[span]), self.slots, slots, others[span])

    def shrink_to(self, most_bytes: float) -> int:
        """Forget every row if they take more than this, and return the bytes still in use."""
        if self.n_bytes <= most_bytes:
            return self.n_bytes
        self.slots, self._n_used = np.empty_like(self.slots), 0  # Untouched pages take no memory.
        self.slot_of[:] = self._row_in[:] = -1
        self._last_retained[:] = 0
        return 0

    def _vacate(self, count: int) -> Indices:
        """Return slots that were never used, or else those that were retained longest ago."""
        self._n_used += count
        if self._n_used <= len(self.slots):
            return np.arange(self._n_used - count, self._n_used)
        slots = np.argsort(self._last_retained, kind="stable")[:count]
        evicted = self._row_in[slots]
        self.slot_of[evicted[evicted >= 0]] = -1
        return slots


class CachedGram(Gram):
    """A Gram that reads what it can from a cache: its own, or that of a Gram it is a subset of."""

    def __init__(self, gram: Gram, cache: RowCache, index: Indices | None = None) -> None:
        self._gram, self._cache, self._index = gram, cache, index
        self.scales, self.dtype = gram.scales, gram.dtype
        self.entry_cost, self.compiled = gram.entry_cost, gram.compiled

    def _positions(self, rows: Indices) -> Indices:
        return rows if self._index is None else self._index[rows]

    def retain(self, rows: Indices, part: Part | None = None) -> None:
        if self._index is None:
            self._cache.retain(rows, part)

    def shrink_to(self, most_bytes: float) -> int:
        return self._cache.shrink_to(most_bytes) if self._index is None else 0

    def block(self, rows: Indices, columns: Indices | None = None) -> Floats:
        sources = self._cache.slot_of[self._positions(rows)]
        held = np.flatnonzero(sources >= 0)
        if len(held) == 0:
            return self._gram.block(rows, columns)
        places = self._positions(np.arange(len(self)) if columns is None else columns)
        result = np.empty((len(rows), len(places)), self.dtype)
        copy_block(self._cache.slots, sources[held], places, result, held)
        result[sources < 0] = self._gram.block(rows[sources < 0], columns)
        return result

    def write_rows(self, rows: Indices, target: Floats, slots: Indices) -> None:
        sources = self._cache.slot_of[self._positions(rows)]
        held, columns = sources >= 0, self._positions(np.arange(len(self)))
        copy_block(self._cache.slots, sources[held], columns, target, slots[held])
        if not held.all():
            self._gram.write_rows(rows[~held], target, slots[~held])

    def write_square(self, rows: Indices, target: Floats) -> None:
        from skl_svm.gram import loops

        positions = self._positions(rows)
        slots = self._cache.slot_of[positions]
        held, missing = (slots >= 0).nonzero()[0], (slots < 0).nonzero()[0]
        if len(held) == 0:
            self._gram.write_square(rows, target)
            return
        copy_block(self._cache.slots, slots[held], positions, target, held)
        rest = self._gram.square(rows[missing])
        work, n_runs = READ_COST * len(missing) * len(rows), len(missing) // MOST_LANES
        run(Job(loops.complete_square, (held, missing, rest, target), work, n_runs))

    def product(
        self, columns: Indices, coefficients: Floats, rows: Indices | None = None
    ) -> Floats:
        slots = self._cache.slot_of[self._positions(columns)]
        held = slots >= 0
        if not held.any():
            return self._gram.product(columns, coefficients, rows)
        targets = self._positions(np.arange(len(self)) if rows is None else rows)
        result = read_product(self._cache.slots, slots[held], coefficients[held], targets)
        if not held.all():
            result += self._gram.product(columns[~held], coefficients[~held], rows)
        return result

    def subset(self, rows: Indices) -> Gram:
        return CachedGram(self._gram.subset(rows), self._cache, self._positions(rows))


def cached(gram: Gram, budget_bytes: float, few_rows: int) -> Gram:
    """Return the Gram with a cache where entries are dear, or stored whole if its rows are few."""
    if isinstance(gram, RepeatedGram):
        return RepeatedGram(cached(gram.gram, budget_bytes, few_rows), gram.rows)
    row_bytes = len(gram) * gram.dtype.itemsize
    # A linear Gram's products are cheaper than its rows.
    if budget_bytes < row_bytes or gram.is_remote or isinstance(gram, LinearGram | StoredGram):
        return gram
    fits_twice = 2 * len(gram) * row_bytes <= budget_bytes
    if fits_twice and len(gram) <= few_rows:
        return stored(gram)
    return gram if gram.entry_cost <= _CHEAP else CachedGram(gram, RowCache(gram, budget_bytes))
