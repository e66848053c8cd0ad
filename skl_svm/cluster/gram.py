"""A Gram whose rows are on the workers.

For K[rows, columns] @ β, the client sends the columns' rows of X with their β, and each worker
returns the entries of its own rows. The Gram of a few rows is computed on the client. With
features, a round sends only w.
"""

import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import count
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from skl_svm._runtime.arrays import BLOCK_VALUES, Floats, Indices, Mask, spans
from skl_svm.cluster.blocks import Blocks
from skl_svm.cluster.shard import Broadcast, Shard, Variant
from skl_svm.cluster.shards import Selection, Shards
from skl_svm.gram import ComputedGram, Gram
from skl_svm.gram.cached import CHEAP_ENTRY
from skl_svm.kernels.rows import RemoteRows
from skl_svm.kernels.views import WHOLE_ROWS, View
from skl_svm.prepare import Space
from skl_svm.prepare.origin import sample_of
from skl_svm.tiling import Features, Scales

# The client works on up to this many rows itself: two working sets. Their rounds are too short to
# repay a call.
_FEW_ROWS = 4096
# A call that sends more rows than those does at most this much work, which is seconds.
_LONGEST_CALL = 2**37
# The sample that sets the space has so many rows that lie farthest from 0, and from its first row.
_EXTREME_ROWS = 16
# The client keeps up to this many values of the rows that it has fetched: 128 MB.
_FETCHED_VALUES = 2**24


@contextmanager
def sharded(blocks: Blocks, cache_bytes: float) -> Iterator["ShardedRows"]:
    """Keep the rows on the workers for the length of the `with`, and then leave nothing there."""
    with Shards(blocks) as shards:
        shape = len(shards), blocks.n_columns
        yield ShardedRows(shape, shards, _Fetcher(shards, shape), cache_bytes)


class _Fetcher:
    """Fetches rows, and keeps the latest in a ring that grows as needed. Threads may share it."""

    def __init__(self, shards: Shards, shape: tuple[int, int]) -> None:
        self._shards, self._lock, self._n_kept = shards, threading.Lock(), 0
        self._n_slots = max(1, min(shape[0], _FETCHED_VALUES // shape[1]))
        self._slots = np.empty((1, shape[1]))
        self._slot_of, self._row_in = np.zeros(shape[0], np.int32), np.full(self._n_slots, -1)

    def __call__(self, rows: Indices) -> Floats:
        with self._lock:
            slots = self._slot_of[rows]
            result, is_missing = self._slots[slots], self._row_in[slots] != rows
        if len(missing := rows[is_missing]):
            result[is_missing] = values = self._shards.by_row(Shard.read, Selection(missing))
            self._keep(missing[: self._n_slots], values[: self._n_slots])
        return result

    def _keep(self, rows: Indices, values: Floats) -> None:
        with self._lock:
            slots = (self._n_kept + np.arange(len(rows))) % self._n_slots
            if (needed := slots.max() + 1) > len(self._slots):
                n_more = min(2 * needed, self._n_slots) - len(self._slots)
                self._slots = np.pad(self._slots, ((0, n_more), (0, 0)))
            self._slots[slots], self._row_in[slots], self._slot_of[rows] = values, rows, slots
            self._n_kept += len(rows)


@dataclass(frozen=True)
class ShardedRows(RemoteRows):
    """Rows in the workers' shards."""

    shape: tuple[int, int]
    shards: Shards
    fetch: _Fetcher
    cache_bytes: float
    """What each worker may keep of kernel values."""
    expired: list[int] = field(default_factory=list)
    """The keys of the workers' caches that no Gram reads any more."""
    view: View = WHOLE_ROWS

    def __getitem__(self, rows: Indices) -> Floats:
        return self.view.numbers(self.fetch(rows))

    def read(self, view: View) -> "ShardedRows":
        n_columns = view.numbers(np.zeros((1, self.shape[1]))).shape[1]
        return replace(self, shape=(self.shape[0], n_columns), view=view)

    def in_parts(self, function: Callable[[Floats, Floats], Any], weights: Floats) -> list[Any]:
        rows = Selection(np.flatnonzero(weights))
        return self.shards.each(Shard.apply, rows, self.view, function, along=weights[rows.rows])

    def sample(self, rows: Indices) -> Floats:
        from_points = partial(cdist, XB=np.vstack([np.zeros(self.shape[1]), self[rows[:1]]]))
        distances = self.shards.by_row(Shard.apply, Selection(rows), self.view, from_points)
        return self[np.union1d(sample_of(rows), rows[distances.argsort(axis=0)[-_EXTREME_ROWS:]])]

    def gram(self, space: Space, rows: Indices) -> Gram:
        sample = ComputedGram(space.split, space.points)
        self.shards.bind(selection := Selection(rows), space)
        measures = self.shards.by_row(Shard.measures, selection, Variant()).T.copy()
        return ShardedGram(self, space, sample, selection, Variant(), measures)


@dataclass(frozen=True)
class _WorkersCache:
    """Stands for rows of K that the workers keep, and they keep them for as long as it lives."""

    n_columns: int
    was_sent: Mask
    key: int = field(default_factory=count(1).__next__)


@dataclass(eq=False)
class ShardedGram(Gram):
    """A kernel on some rows of the shards."""

    X: ShardedRows
    space: Space
    sample: Gram
    """The Gram of the rows that the space was made around."""
    selection: Selection
    variant: Variant
    measures: Floats
    """The four columns of `Shard.measures`, as rows."""
    cache: _WorkersCache | None = None
    """Its own, or that of the Gram that it is a subset of."""

    is_remote = compiled = True

    def __post_init__(self) -> None:
        sample, is_float32 = self.sample, self.variant.is_float32
        self.entry_cost, self.has_rest = sample.entry_cost, sample.has_rest
        self.width, self.row_entries = sample.width, sample.row_entries
        self.dtype = np.dtype(np.float32 if is_float32 else np.float64)
        self._diagonal, sizes, noise, self._float32_noise = self.measures
        self.scales = Scales(sizes, self._float32_noise if is_float32 else noise)

    @property
    def features(self) -> Features:
        return ShardedFeatures(self)

    @property
    def rest(self) -> Gram:
        return self._rest if self.width else self

    @cached_property
    def _rest(self) -> Gram:
        variant = Variant(is_rest=True)
        measures = self.X.shards.by_row(Shard.measures, self.selection, variant).T.copy()
        return ShardedGram(self.X, self.space, self.sample.rest, self.selection, variant, measures)

    def in_float32(self) -> Gram:
        if self.variant.is_float32 or np.isnan(self._float32_noise).any():
            return self
        return replace(self, variant=self.variant._replace(is_float32=True), cache=None)

    def subset(self, rows: Indices) -> Gram:
        if 0 < len(rows) <= _FEW_ROWS:
            return self._on_client(rows)
        return replace(self, selection=self.selection[rows], measures=self.measures[:, rows])

    def diagonal(self) -> Floats:
        return self._diagonal

    def retain(self, rows: Indices) -> None:
        if self.entry_cost <= CHEAP_ENTRY:
            return
        X = self.X
        if self.cache is None:
            self.cache = _WorkersCache(len(self), np.zeros(X.shape[0], bool))
            weakref.finalize(self.cache, X.expired.append, self.cache.key)
        if self.cache.n_columns == len(self):
            new = rows[~self.cache.was_sent[self.selection.rows[rows]]]
            self.cache.was_sent[self.selection.rows[new]] = True
            for _, sent in self._broadcasts(new, len(self)):
                arguments = sent, X.shape[0], X.cache_bytes, X.expired.copy()
                X.shards.each(Shard.retain, self.selection, *arguments)

    def write_square(self, rows: Indices, target: Floats) -> None:
        if len(rows):
            self._on_client(rows).write_square(np.arange(len(rows)), target)

    def block(self, rows: Indices, columns: Indices | None = None) -> Floats:
        return self.product(rows, np.eye(len(rows)), columns).T.astype(self.dtype, order="C")

    def product(
        self, columns: Indices, coefficients: Floats, rows: Indices | None = None
    ) -> Floats:
        shards, targets = self.X.shards, self.selection[rows]
        result = np.zeros((len(targets), *coefficients.shape[1:]))
        if result.size == 0:
            return result
        if not self.has_rest:
            return shards.by_row(Shard.times, targets, self.combination(columns, coefficients))
        for span, sent in self._broadcasts(columns, len(targets)):
            result += shards.by_row(Shard.product, targets, sent, coefficients[span])
        return result

    def combination(self, rows: Indices, beta: Floats) -> Floats:
        """Return Z[rows]ᵀβ."""
        if len(rows) <= _FEW_ROWS:
            return self.fetched_features(rows).combination(beta)
        parts = self.X.shards.each(Shard.combination, self.selection[rows], along=beta)
        return np.sum(parts, axis=0)

    def fetched_features(self, rows: Indices) -> Features:
        return self.space.split.features(self.space.place(self.X[self.selection.rows[rows]]))

    def _on_client(self, rows: Indices) -> Gram:
        points = self.space.place(self.X[self.selection.rows[rows]])
        return self.variant.of(ComputedGram(self.space.split, points))

    def _broadcasts(self, rows: Indices, n_targets: int) -> Iterator[tuple[slice, Broadcast]]:
        """Cut the rows that are to be sent into calls that are neither large nor long."""
        by_work = max(_FEW_ROWS, int(_LONGEST_CALL / n_targets / self.entry_cost))
        key = 0 if self.cache is None else self.cache.key
        for span in spans(len(rows), min(by_work, 2 * BLOCK_VALUES // self.X.shape[1])):
            positions = self.selection.rows[rows[span]]
            yield span, Broadcast(self.X[positions], positions, self.variant, key)


class ShardedFeatures(Features):
    """Z, which is multiplied where it is. Its rows come to the client when they are read."""

    sparse = None

    def __init__(self, gram: ShardedGram) -> None:
        self._gram = gram

    def __len__(self) -> int:
        return len(self._gram)

    @property
    def width(self) -> int:
        return self._gram.width

    @property
    def row_entries(self) -> float:
        return self.width

    @cached_property
    def dense(self) -> Floats:
        return self._gram.fetched_features(np.arange(len(self))).dense

    def __getitem__(self, rows: Indices | slice) -> Features:
        rows = np.arange(len(self))[rows]
        if len(rows) * self.width <= 2 * BLOCK_VALUES:
            return self._gram.fetched_features(rows)
        return self._gram.subset(rows).features

    def times(self, w: Floats) -> Floats:
        return self._gram.X.shards.by_row(Shard.times, self._gram.selection, w)

    def combination(self, beta: Floats) -> Floats:
        support = np.flatnonzero(beta.reshape(len(beta), -1).any(axis=1))
        return self._gram.combination(support, beta[support])
