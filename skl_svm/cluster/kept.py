"""The rows of K that a worker keeps, each cut down to the columns of its own shard."""

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm.gram import ComputedGram
from skl_svm.gram.stored import place_block, read_block, read_product


class KeptRows:
    """Rows of K, by their numbers in the whole array. It takes no more once it is full."""

    def __init__(
        self, gram: ComputedGram, columns: Indices, n_columns: int, n_bytes: float
    ) -> None:
        """`gram` is that of `columns`, which are some of the shard's `n_columns` rows of X."""
        self._gram, self._columns = gram, columns
        self._place_of = np.full(n_columns, -1)
        self._place_of[columns] = np.arange(len(columns))
        self._row_bytes = len(columns) * gram.dtype.itemsize
        # Untouched pages take no memory.
        self._matrix = np.empty((int(n_bytes / self._row_bytes), len(columns)), gram.dtype)
        self._slot_of: dict[int, int] = {}

    @property
    def n_bytes(self) -> int:
        return len(self._slot_of) * self._row_bytes

    def _slots(self, numbers: Indices) -> Indices:
        return np.array([self._slot_of.get(number, -1) for number in numbers.tolist()], np.intp)

    def add(self, numbers: Indices, X: Floats, others: list["KeptRows"], n_bytes: float) -> None:
        """Keep new rows within so many more bytes. Entries that `others` have are copied."""
        first = len(self._slot_of)
        new = np.flatnonzero(self._slots(numbers) < 0)
        new = new[: min(len(self._matrix) - first, int(n_bytes / self._row_bytes))]
        numbers, X, slots = numbers[new], X[new], first + np.arange(len(new))
        is_missing = np.ones(len(new), bool)
        for other in others:
            sources, places = other._slots(numbers), other._place_of[self._columns]
            if (found := is_missing & (sources >= 0)).any():
                common, rest = np.flatnonzero(places >= 0), np.flatnonzero(places < 0)
                copied = read_block(other._matrix, sources[found], places[common])
                place_block(copied, self._matrix, slots[found], common)
                if len(rest):
                    computed = self._gram.block_with(X[found], rest)
                    place_block(computed, self._matrix, slots[found], rest)
                is_missing &= ~found
        if is_missing.any():
            self._matrix[slots[is_missing]] = self._gram.block_with(X[is_missing])
        self._slot_of.update(zip(numbers.tolist(), slots.tolist(), strict=True))

    def product(
        self, numbers: Indices, coefficients: Floats, columns: Indices
    ) -> tuple[Floats, Indices]:
        """Return the part of coefficientsᵀK[numbers, columns] that is here, and the rows left."""
        slots = self._slots(numbers)
        held = slots >= 0
        part = read_product(self._matrix, slots[held], coefficients[held], self._place_of[columns])
        return part, np.flatnonzero(~held)
