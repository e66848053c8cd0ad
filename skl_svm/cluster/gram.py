"""A Gram whose rows are on the workers.

For K[rows, columns] @ β, the client sends the columns' rows of X with their β, and each worker
returns the entries of its own rows. The Gram of a few rows is computed on the client.
"""

import copy
from dataclasses import dataclass, field
from itertools import count
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices, Mask, spans
from skl_svm.cluster.fetching import Fetcher
from skl_svm.cluster.kept import KeptRows
from skl_svm.cluster.shard import GramMaker, Shard
from skl_svm.cluster.shards import Selection, Shards
from skl_svm.gram import ComputedGram, Gram, Part
from skl_svm.gram.base import ENTRIES_IN_TRANSIT, Scales
from skl_svm.gram.origin import Origin
from skl_svm.gram.stored import READ_COST

FEW_ROWS = 4096
"""The client works on up to this many rows itself: two working sets. Their rounds are too short
to repay a call."""
# One call does at most this much work, which is seconds, unless it has so few columns.
_LONGEST_CALL, _FEWEST_COLUMNS = 2**37, 1024
# Workers keep entries that cost more than this. Cheaper ones do not repay the call that asks it.
_WORTH_KEEPING = 4 * READ_COST


@dataclass(frozen=True)
class _Cache:
    """Stands for rows of K that the workers keep, and they keep them for as long as it lives."""

    was_sent: Mask
    key: int = field(default_factory=count().__next__)


@dataclass(frozen=True)
class _Sent:
    """Rows of X on their way to every worker."""

    numbers: Indices
    X: Floats
    float32: bool
    keys: list[int]
    """The caches that may have their entries."""

    def kept_by(self, shard: Shard) -> list[KeptRows]:
        return [shard.kept[key] for key in self.keys if key in shard.kept]


class ShardedGram(Gram):
    """A kernel on some rows of the shards."""

    is_remote = True

    def __init__(
        self,
        shards: Shards,
        fetcher: Fetcher,
        rows: Selection,
        gram_of: GramMaker,
        sample: ComputedGram,
        cache_bytes: float,
    ) -> None:
        """`sample` is the Gram of the rows that the frame was made around.

        Each worker may keep `cache_bytes` of entries.
        """
        self._cache_bytes = cache_bytes
        self._live_caches: WeakValueDictionary[int, _Cache] = WeakValueDictionary()
        self._own_cache: _Cache | None = None
        self._caches: tuple[_Cache, ...] = ()
        """Its own, and those of the Grams that it is a subset of."""
        self._shards, self._fetcher, self._rows = shards, fetcher, rows
        self._gram_of, self._sample = gram_of, sample
        self.dtype, self.entry_cost, self.compiled = sample.dtype, sample.entry_cost, True
        shards.bind(rows, gram_of)
        sizes, noise, single_sizes, single_noise = shards.by_row(_scales, rows).T.copy()
        self.scales = Scales(sizes, noise)
        self._single_scales = (
            None if np.isnan(single_noise).any() else Scales(single_sizes, single_noise)
        )

    def in_float32(self) -> Gram:
        if self._single_scales is None:
            return self
        single = copy.copy(self)
        single.dtype, single.scales = np.dtype(np.float32), self._single_scales
        single._single_scales, single._own_cache, single._caches = None, None, ()
        return single

    def subset(self, rows: Indices) -> Gram:
        if 0 < len(rows) <= FEW_ROWS:
            return self._on_client(rows)
        subset = copy.copy(self)
        subset._rows, subset.scales = self._rows[rows], self.scales[rows]
        subset._single_scales = self._single_scales and self._single_scales[rows]
        subset._own_cache = None
        return subset

    def retain(self, rows: Indices, part: Part | None = None) -> None:
        if self.entry_cost <= _WORTH_KEEPING:
            return
        if (cache := self._own_cache) is None:
            cache = self._own_cache = _Cache(np.zeros(len(self), bool))
            self._caches, self._live_caches[cache.key] = (cache, *self._caches), cache
        new = rows[~cache.was_sent[rows]]
        cache.was_sent[new] = True
        inner = part.gram._caches if part and isinstance(part.gram, ShardedGram) else ()
        keys = [each.key for each in (cache, *self._caches, *inner)]
        for span in self._spans(len(new), len(self)):
            live = [reference.key for reference in self._live_caches.valuerefs()]
            self._shards.each(
                _keep, self._rows, self._sent(new[span], keys), live, self._cache_bytes
            )

    def _spans(self, n_sent: int, n_targets: int) -> list[slice]:
        """Cut the rows that are to be sent into calls that are neither large nor long."""
        by_work = max(_FEWEST_COLUMNS, int(_LONGEST_CALL / n_targets / self.entry_cost))
        return spans(n_sent, min(by_work, ENTRIES_IN_TRANSIT // self._fetcher.n_columns))

    def _sent(self, rows: Indices, keys: list[int]) -> _Sent:
        return _Sent(self._rows.rows[rows], self._fetched(rows), self.dtype == np.float32, keys)

    def _on_client(self, rows: Indices) -> Any:
        gram = self._gram_of(self._fetched(rows))
        return gram.in_float32() if self.dtype == np.float32 else gram

    def _fetched(self, rows: Indices) -> Floats:
        return self._fetcher.rows(self._rows.rows[rows])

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
        if result.size == 0:
            return result
        for span in self._spans(len(columns), len(targets)):
            sent = self._sent(columns[span], [cache.key for cache in self._caches])
            result += self._shards.by_row(_product, targets, sent, coefficients[span])
        return result

    def diagonal(self) -> Floats:
        return self._shards.by_row(_diagonal, self._rows)

    def row_origin(self) -> Origin:
        return self._sample.row_origin()

    def dropped_at_origin(self) -> float:
        return self._sample.dropped_at_origin()

    def dropped_terms(self, rows: Indices | None = None) -> Floats:
        return self._shards.by_row(_dropped_terms, self._rows[rows])


def _scales(shard: Shard, rows: Indices) -> Floats:
    """Return each row's size and noise in float64, then in float32 or as NaN if it is unsafe."""
    exact = shard.gram(rows)
    single = exact.in_float32()
    noise = np.full(len(rows), np.nan) if single is exact else single.scales.noise
    return np.column_stack([exact.scales.sizes, exact.scales.noise, single.scales.sizes, noise])


def _product(shard: Shard, rows: Indices, sent: _Sent, coefficients: Floats) -> Floats:
    result, left = np.zeros((len(rows), *coefficients.shape[1:])), np.arange(len(coefficients))
    for kept in sent.kept_by(shard):
        part, missing = kept.product(sent.numbers[left], coefficients[left], rows)
        result, left = result + part, left[missing]
    if len(left):
        result += shard.gram(rows, float32=sent.float32).product_with(
            sent.X[left], coefficients[left]
        )
    return result


def _keep(shard: Shard, rows: Indices, sent: _Sent, live: list[int], cache_bytes: float) -> None:
    """Add to the first of the caches. A later key than any that is `live` is another thread's."""
    shard.kept = {key: kept for key, kept in shard.kept.items() if key in live or key > max(live)}
    room = max(cache_bytes - sum(kept.n_bytes for kept in shard.kept.values()), 0)
    if sent.keys[0] not in shard.kept:  # It leaves half of the room for its subsets.
        gram = shard.gram(rows, float32=sent.float32)
        shard.kept[sent.keys[0]] = KeptRows(gram, rows, len(shard.X), room / 2)
    own, *others = sent.kept_by(shard)
    own.add(sent.numbers, sent.X, others, room)


def _diagonal(shard: Shard, rows: Indices) -> Floats:
    return shard.gram(rows).diagonal()


def _dropped_terms(shard: Shard, rows: Indices) -> Floats:
    return shard.gram(rows).dropped_terms()
