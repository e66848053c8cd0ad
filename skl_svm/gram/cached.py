"""A Gram that keeps the rows which one solver will need again."""

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices, spans
from skl_svm.gram.base import Gram
from skl_svm.gram.linear import LinearGram
from skl_svm.gram.stored import READ_COST, read_block, read_product

# Rows are computed in batches of about this many entries, which bounds the memory in transit.
_BATCH_ENTRIES = 2**23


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
        self._clock = 0

    def retain(self, rows: Indices) -> None:
        rows = rows[: len(self._slots)]
        self._clock += 1
        held = self._slot_of[rows]
        self._last_retained[held[held >= 0]] = self._clock
        missing = rows[held < 0]
        slots = np.argsort(self._last_retained, kind="stable")[: len(missing)]
        evicted = self._row_in[slots]
        self._slot_of[evicted[evicted >= 0]] = -1
        for span in spans(len(missing), _BATCH_ENTRIES // len(self)):
            self._slots[slots[span]] = self._gram.block(missing[span])
        self._slot_of[missing], self._row_in[slots] = slots, missing
        self._last_retained[slots] = self._clock

    def block(self, rows: Indices, columns: Indices | None = None) -> Floats:
        return self._gram.block(rows, columns)

    def square(self, rows: Indices) -> Floats:
        slots = self._slot_of[rows]
        held, missing = np.flatnonzero(slots >= 0), np.flatnonzero(slots < 0)
        if len(held) == 0:
            return self._gram.square(rows)
        result = np.empty((len(rows), len(rows)), self.dtype)
        result[held] = known = read_block(self._slots, slots[held], rows)
        if len(missing):
            rest = np.empty((len(missing), len(rows)), self.dtype)
            rest[:, held] = known[:, missing].T
            rest[:, missing] = self._gram.square(rows[missing])
            result[missing] = rest
        return result

    def product(
        self, columns: Indices, coefficients: Floats, rows: Indices | None = None
    ) -> Floats:
        if coefficients.ndim > 1:
            return self._gram.product(columns, coefficients, rows)
        slots = self._slot_of[columns]
        held = slots >= 0
        result = self._gram.product(columns[~held], coefficients[~held], rows)
        return result + read_product(self._slots, slots[held], coefficients[held], rows)

    def subset(self, rows: Indices) -> Gram:
        return self._gram.subset(rows)


def cached(gram: Gram, budget_bytes: float) -> Gram:
    """Give a Gram a cache, unless its entries are about as cheap to compute as to read."""
    n_slots = min(len(gram), int(budget_bytes / (len(gram) * gram.dtype.itemsize)))
    if gram.entry_cost < 4 * READ_COST or n_slots == 0 or isinstance(gram, LinearGram):
        return gram
    return CachedGram(gram, n_slots)
