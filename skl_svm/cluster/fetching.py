"""The few rows that the client has at hand. A solver asks for the same ones round after round."""

import threading

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm.cluster.shard import Shard
from skl_svm.cluster.shards import Selection, Shards

# The client keeps up to this many values of the rows that it has fetched: 128 MB.
_KEPT_VALUES = 2**24


class Fetcher:
    """Fetches rows from the shards, and keeps the latest in a ring. Threads may share it."""

    def __init__(self, shards: Shards, shape: tuple[int, int]) -> None:
        self._shards, (n_rows, self.n_columns) = shards, shape
        self._n_slots = max(1, min(n_rows, _KEPT_VALUES // self.n_columns))
        self._slots = np.empty((1, self.n_columns))
        self._slot_of, self._row_in = np.zeros(n_rows, np.int32), np.full(self._n_slots, -1)
        self._n_kept, self._lock = 0, threading.Lock()

    def rows(self, rows: Indices) -> Floats:
        """Return X[rows] as a new array."""
        with self._lock:
            slots = self._slot_of[rows]
            result, is_missing = self._slots[slots], self._row_in[slots] != rows
        if is_missing.any():
            missing = rows[is_missing]
            result[is_missing] = values = self._shards.by_row(Shard.rows, Selection(missing))
            self._keep(missing[: self._n_slots], values[: self._n_slots])
        return result

    def _keep(self, rows: Indices, values: Floats) -> None:
        with self._lock:
            slots = (self._n_kept + np.arange(len(rows))) % self._n_slots
            if (needed := slots.max() + 1) > len(self._slots):
                grown = np.empty((min(2 * needed, self._n_slots), self.n_columns))
                grown[: len(self._slots)] = self._slots
                self._slots = grown
            self._slots[slots], self._row_in[slots], self._slot_of[rows] = values, rows, slots
            self._n_kept += len(rows)
