"""A Gram whose rows are on the workers.

For K[rows, columns] @ β, the client sends the columns' rows of X with their β, and each worker
returns the entries of its own rows. The Gram of a few rows is computed on the client. With
features, a round sends only w.
"""

import copy
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from skl_svm._runtime.arrays import BLOCK_VALUES, Floats, Indices, Mask, spans
from skl_svm.cluster.blocks import Blocks
from skl_svm.cluster.shard import Sent, Shard, Variant
from skl_svm.cluster.shards import Fetcher, Selection, Shards, kept_awake
from skl_svm.gram import ComputedGram, Gram, Part
from skl_svm.gram.cached import CHEAP_ENTRY
from skl_svm.kernels.rows import RemoteRows
from skl_svm.kernels.views import WHOLE_ROWS, View
from skl_svm.prepare import Space
from skl_svm.prepare.origin import sample_of
from skl_svm.tiling import Features, Scales

FEW_ROWS = 4096
"""The client works on up to this many rows itself: two working sets. Their rounds are too short
to repay a call."""
# One call does at most this much work, which is seconds, unless it has so few columns.
_LONGEST_CALL, _FEWEST_COLUMNS = 2**37, 1024
# The sample that sets the space has so many rows that lie farthest from 0, and from its first row.
_EXTREME_ROWS = 16


@contextmanager
def sharded(blocks: Blocks, cache_bytes: float) -> Iterator["ShardedRows"]:
    """Keep the rows on the workers for the length of the `with`, and then leave nothing there."""
    with closing(Shards(blocks)) as shards, kept_awake(blocks.client):
        shape = len(shards), blocks.n_columns
        yield ShardedRows(shape, shards, Fetcher(shards, shape), cache_bytes)


@dataclass(frozen=True)
class ShardedRows(RemoteRows):
    """Rows in the workers' shards."""

    shape: tuple[int, int]
    shards: Shards
    fetcher: Fetcher
    cache_bytes: float
    """What each worker may keep of kernel values."""
    view: View = WHOLE_ROWS

    def __getitem__(self, rows: Indices) -> Floats:
        return self.view.numbers(self.fetcher.rows(rows))

    def read(self, view: View) -> "ShardedRows":
        return replace(self, shape=(self.shape[0], len(view.positions(self.shape[1]))), view=view)

    def in_parts(self, function: Callable[[Floats, Floats], Any], weights: Floats) -> list[Any]:
        rows = np.flatnonzero(weights)
        return self.shards.each(
            Shard.apply, Selection(rows), self.view, function, along=weights[rows]
        )

    def sample(self, rows: Indices) -> Floats:
        points = np.vstack([np.zeros(self.shape[1]), self[rows[:1]]])
        distances = self.shards.by_row(Shard.distances, Selection(rows), points)
        return self[np.union1d(sample_of(rows), rows[distances.argsort(axis=0)[-_EXTREME_ROWS:]])]

    def gram(self, space: Space, rows: Indices) -> Gram:
        sample = ComputedGram(space.split, space.points)
        self.shards.bind(selection := Selection(rows), space)
        return ShardedGram(self, space, sample, selection)


@dataclass(frozen=True)
class _Cache:
    """Stands for rows of K that the workers keep, and they keep them for as long as it lives."""

    number_of: Indices
    """The position of each row of X in the Gram that it belongs to."""
    was_sent: Mask
    key: int = field(default_factory=count().__next__)


class ShardedGram(Gram):
    """A kernel on some rows of the shards."""

    is_remote = compiled = True

    def __init__(
        self,
        X: ShardedRows,
        space: Space,
        sample: Gram,
        rows: Selection,
        variant: Variant = Variant(),  # noqa: B008
    ) -> None:
        """`sample` is the Gram of the rows that the space was made around."""
        self._X, self._space, self._sample, self._rows, self._variant = (
            X,
            space,
            sample,
            rows,
            variant,
        )
        self.dtype, self.entry_cost, self.has_rest = (
            sample.dtype,
            sample.entry_cost,
            sample.has_rest,
        )
        self.width, self.row_entries = sample.width, sample.row_entries
        self._live_caches: WeakValueDictionary[int, _Cache] = WeakValueDictionary()
        self._cache: _Cache | None = None
        """Its own, or that of the Gram that it is a subset of."""
        self._measure(X.shards.by_row(Shard.scales, rows, variant).T.copy())

    def _measure(self, table: Floats) -> None:
        """Take the columns of `Shard.scales`."""
        self._table, self.scales = (
            table,
            Scales(table[1], table[3 if self._variant.is_float32 else 2]),
        )

    @property
    def features(self) -> Features:
        return ShardedFeatures(self)

    @property
    def rest(self) -> Gram:
        if not self.width:
            return self
        if getattr(self, "_rest", (None,))[0] is not self._rows:
            variant = Variant(is_rest=True)
            self._rest = (
                self._rows,
                ShardedGram(self._X, self._space, self._sample.rest, self._rows, variant),
            )
        return self._rest[1]

    def in_float32(self) -> Gram:
        if self._variant.is_float32 or np.isnan(self._table[3]).any():
            return self
        single = copy.copy(self)
        single.dtype, single._cache = np.dtype(np.float32), None
        single._variant = self._variant._replace(is_float32=True)
        single._measure(self._table)
        return single

    def subset(self, rows: Indices) -> Gram:
        if 0 < len(rows) <= FEW_ROWS:
            return self._on_client(rows)
        subset = copy.copy(self)
        subset._rows = self._rows[rows]
        subset._measure(self._table[:, rows])
        return subset

    def diagonal(self) -> Floats:
        return self._table[0]

    def retain(self, rows: Indices, part: Part | None = None) -> None:
        if self.entry_cost <= CHEAP_ENTRY:
            return
        if (cache := self._cache) is None:
            cache = self._cache = _Cache(
                np.zeros(self._X.shape[0], np.int32), np.zeros(len(self), bool)
            )
            cache.number_of[self._rows.rows], self._live_caches[cache.key] = (
                np.arange(len(self)),
                cache,
            )
        if len(cache.was_sent) != len(self):
            return
        new = rows[~cache.was_sent[rows]]
        cache.was_sent[new] = True
        for span in self._spans(len(new), len(self)):
            live = [reference.key for reference in self._live_caches.valuerefs()]
            sent = self._sent(new[span])
            self._X.shards.each(
                Shard.retain, self._rows, sent, len(self), live, self._X.cache_bytes
            )

    def _spans(self, n_sent: int, n_targets: int) -> list[slice]:
        """Cut the rows that are to be sent into calls that are neither large nor long."""
        by_work = max(_FEWEST_COLUMNS, int(_LONGEST_CALL / n_targets / self.entry_cost))
        return spans(n_sent, min(by_work, 2 * BLOCK_VALUES // self._X.shape[1]))

    def _sent(self, rows: Indices) -> Sent:
        cache, rows = self._cache, self._rows.rows[rows]
        key, numbers = (None, rows) if cache is None else (cache.key, cache.number_of[rows])
        return Sent(self._X[rows], self._variant, key, numbers)

    def _on_client(self, rows: Indices) -> Gram:
        points = self._space.place(self._X[self._rows.rows[rows]])
        return self._variant.of(ComputedGram(self._space.split, points))

    def held(self, rows: Indices) -> tuple[Floats, Indices]:
        return self._on_client(rows).held(np.arange(len(rows)))

    def write_square(self, rows: Indices, target: Floats) -> None:
        if len(rows):
            target[:, : len(rows)] = self._on_client(rows).square(np.arange(len(rows)))

    def block(self, rows: Indices, columns: Indices | None = None) -> Floats:
        return self.product(rows, np.eye(len(rows)), columns).T.astype(self.dtype, order="C")

    def product(
        self, columns: Indices, coefficients: Floats, rows: Indices | None = None
    ) -> Floats:
        targets = self._rows[rows]
        result = np.zeros((len(targets), *coefficients.shape[1:]))
        if result.size and not self.has_rest:
            return self._X.shards.by_row(
                Shard.times, targets, self._combination(columns, coefficients)
            )
        for span in self._spans(len(columns), len(targets)) if result.size else ():
            sent = self._sent(columns[span])
            result += self._X.shards.by_row(Shard.product, targets, sent, coefficients[span])
        return result

    def _combination(self, rows: Indices, beta: Floats) -> Floats:
        """Return Z[rows]ᵀβ."""
        if len(rows) <= FEW_ROWS:
            return self._features_of(rows).combination(beta)
        return np.sum(self._X.shards.each(Shard.combination, self._rows[rows], along=beta), axis=0)

    def _features_of(self, rows: Indices) -> Features:
        return self._space.split.features(self._space.place(self._X[self._rows.rows[rows]]))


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
        return self._gram._features_of(np.arange(len(self))).dense

    def __getitem__(self, rows: Indices | slice) -> Features:
        rows = np.arange(len(self))[rows]
        if len(rows) * self.width <= 2 * BLOCK_VALUES:
            return self._gram._features_of(rows)
        return self._gram.subset(rows).features

    def times(self, w: Floats) -> Floats:
        return self._gram._X.shards.by_row(Shard.times, self._gram._rows, w)

    def combination(self, beta: Floats) -> Floats:
        support = np.flatnonzero(beta.reshape(len(beta), -1).any(axis=1))
        return self._gram._combination(support, beta[support])
