"""A Gram that keeps the rows which one solver will need again."""

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm.gram.base import Gram
from skl_svm.gram.linear import LinearGram
from skl_svm.gram.stored import READ_COST, read_product, stored

# Storing an entry costs about two reads. Where computing it costs less than this many, a row is
# stored only when it is asked for a second time.
_CHEAP_READS = 16
# Up to this much work, one pass over the whole matrix beats fetching rows in many small calls.
_WHOLE_COST = 2**27


class CachedGram(Gram):
    """Whole rows of another Gram, in a fixed number of slots. It belongs to one thread."""

    def __init__(self, gram: Gram, n_slots: int) -> None:
        self._gram = gram
        self.scales, self.dtype = gram.scales, gram.dtype
        self.entry_cost, self.compiled = gram.entry_cost, gram.compiled
        self._slots = np.empty((n_slots, len(gram)), gram.dtype)
        self._slot_of = np.full(len(gram), -1)
        self._row_in = np.full(n_slots, -1)
        self._last_retained = np.zeros(n_slots, np.intp)
        self._clock = self._n_used = 0
        self._is_due = np.full(len(gram), gram.entry_cost > _CHEAP_READS * READ_COST)

    def retain(self, rows: Indices) -> None:
        due = rows[self._is_due[rows]][: len(self._slots)]
        self._is_due[rows] = True
        self._clock += 1
        held = self._slot_of[due]
        self._last_retained[held[held >= 0]] = self._clock
        missing = due[held < 0]
        if len(missing):
            slots = self._vacate(len(missing))
            self._gram.write_rows(missing, self._slots, slots)
            self._slot_of[missing], self._row_in[slots] = slots, missing
            self._last_retained[slots] = self._clock

    def _vacate(self, count: int) -> Indices:
        """Return slots that were never used, or else those that were retained longest ago."""
        self._n_used += count
        if self._n_used <= len(self._slots):
            return np.arange(self._n_used - count, self._n_used)
        slots = np.argsort(self._last_retained, kind="stable")[:count]
        evicted = self._row_in[slots]
        self._slot_of[evicted[evicted >= 0]] = -1
        return slots

    def block(self, rows: Indices, columns: Indices | None = None) -> Floats:
        return self._gram.block(rows, columns)

    def square(self, rows: Indices) -> Floats:
        from skl_svm.gram import loops

        slots = self._slot_of[rows]
        missing = rows[slots < 0]
        rest = self._gram.square(missing)
        if len(missing) == len(rows):
            return rest
        result = np.empty((len(rows), len(rows)), self.dtype)
        loops.gather_square(self._slots, slots, rows, rest, result)
        return result

    def product(
        self, columns: Indices, coefficients: Floats, rows: Indices | None = None
    ) -> Floats:
        slots = self._slot_of[columns]
        held = slots >= 0
        if not held.any():
            return self._gram.product(columns, coefficients, rows)
        result = read_product(self._slots, slots[held], coefficients[held], rows)
        if not held.all():
            result += self._gram.product(columns[~held], coefficients[~held], rows)
        return result

    def subset(self, rows: Indices) -> Gram:
        return self._gram.subset(rows)


def cached(gram: Gram, budget_bytes: float) -> Gram:
    """Return the Gram with a cache, or stored whole where that is soon done."""
    n_slots = min(len(gram), int(budget_bytes / (len(gram) * gram.dtype.itemsize)))
    if n_slots == 0 or isinstance(gram, LinearGram):  # Its products are cheaper than its rows.
        return gram
    if n_slots == len(gram) and len(gram) ** 2 * gram.entry_cost <= _WHOLE_COST:
        return stored(gram)
    return CachedGram(gram, n_slots)
