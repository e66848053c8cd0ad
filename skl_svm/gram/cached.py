"""A Gram that keeps the rows which one solver will need again."""

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm.gram.base import Gram
from skl_svm.gram.linear import LinearGram
from skl_svm.gram.stored import READ_COST, StoredGram, copy_block, read_product, stored

# Entries that cost less than this are computed again rather than picked out of a longer row, and
# their row is stored only once it has been asked for so often, since fresh memory is slow to write.
_CHEAP, _CHEAP_REQUESTS = 4 * READ_COST, 6
# Up to this much work, one pass over the whole matrix beats fetching rows in many small calls.
_WHOLE_COST = 2**27
# Rows of a stored matrix are copied out only if they are few enough to be solved as one block.
_COPIED_ROWS = 1400


class RowCache:
    """Whole rows of a Gram, in a fixed number of slots. It belongs to one solver."""

    def __init__(self, gram: Gram, n_slots: int) -> None:
        self.slots = np.empty((n_slots, len(gram)), gram.dtype)
        self.slot_of = np.full(len(gram), -1)
        self._gram = gram
        self._row_in = np.full(n_slots, -1)
        self._last_retained = np.zeros(n_slots, np.intp)
        self._clock = self._n_used = 0
        self._requests_to_go = np.full(
            len(gram), 1 if gram.entry_cost > _CHEAP else _CHEAP_REQUESTS
        )

    def retain(self, rows: Indices) -> None:
        self._requests_to_go[rows] -= 1
        due = rows[self._requests_to_go[rows] <= 0][: len(self.slots)]
        self._clock += 1
        held = self.slot_of[due]
        self._last_retained[held[held >= 0]] = self._clock
        missing = due[held < 0]
        if len(missing):
            slots = self._vacate(len(missing))
            self._gram.write_rows(missing, self.slots, slots)
            self.slot_of[missing], self._row_in[slots] = slots, missing
            self._last_retained[slots] = self._clock

    def shrink_to(self, most_bytes: float) -> int:
        """Forget every row if they take more than this, and return the bytes still in use."""
        n_bytes = min(self._n_used, len(self.slots)) * self.slots[0].nbytes
        if n_bytes <= most_bytes:
            return n_bytes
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

    def retain(self, rows: Indices) -> None:
        if self._index is None:
            self._cache.retain(rows)

    def make_room(self, budget_bytes: float) -> float:
        return budget_bytes - self._cache.shrink_to(budget_bytes / 2)

    def block(self, rows: Indices, columns: Indices | None = None) -> Floats:
        return self._gram.block(rows, columns)

    def write_rows(self, rows: Indices, target: Floats, slots: Indices) -> None:
        sources = self._cache.slot_of[self._positions(rows)]
        held, columns = sources >= 0, self._positions(np.arange(len(self)))
        copy_block(self._cache.slots, sources[held], columns, target, slots[held])
        if not held.all():
            self._gram.write_rows(rows[~held], target, slots[~held])

    def square(self, rows: Indices) -> Floats:
        from skl_svm.gram import loops

        if self.entry_cost <= _CHEAP:
            return self._gram.square(rows)
        positions = self._positions(rows)
        slots = self._cache.slot_of[positions]
        rest = self._gram.square(rows[slots < 0])
        if len(rest) == len(rows):
            return rest
        result = np.empty((len(rows), len(rows)), self.dtype)
        loops.gather_square(self._cache.slots, slots, positions, rest, result)
        return result

    def product(
        self, columns: Indices, coefficients: Floats, rows: Indices | None = None
    ) -> Floats:
        slots = self._cache.slot_of[self._positions(columns)]
        held = slots >= 0
        if not held.any():
            return self._gram.product(columns, coefficients, rows)
        targets = self._index if rows is None else self._positions(rows)
        result = read_product(self._cache.slots, slots[held], coefficients[held], targets)
        if not held.all():
            result += self._gram.product(columns[~held], coefficients[~held], rows)
        return result

    def subset(self, rows: Indices) -> Gram:
        subset = self._gram.subset(rows)
        if self.entry_cost <= _CHEAP:
            return subset
        return CachedGram(subset, self._cache, self._positions(rows))


def cached(gram: Gram, budget_bytes: float) -> Gram:
    """Return the Gram with a cache, or stored whole where that is soon done."""
    n_slots = min(len(gram), int(budget_bytes / (len(gram) * gram.dtype.itemsize)))
    if n_slots == 0 or isinstance(gram, LinearGram):  # Its products are cheaper than its rows.
        return gram
    if isinstance(gram, StoredGram) and len(gram) > _COPIED_ROWS:
        return gram
    if (
        2 * len(gram) ** 2 * gram.dtype.itemsize <= budget_bytes
        and len(gram) ** 2 * gram.entry_cost <= _WHOLE_COST
    ):
        return stored(gram)
    return CachedGram(gram, RowCache(gram, n_slots))
