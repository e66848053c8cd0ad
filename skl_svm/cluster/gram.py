"""A Gram whose rows are on the workers.

For K[rows, columns] @ β, the client sends the columns' rows of X with their β, and each worker
returns the entries of its own rows. The Gram of a few rows is computed on the client.
"""

import copy
from typing import Any

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices, spans
from skl_svm.cluster.fetching import Fetcher
from skl_svm.cluster.shard import GramMaker, Shard
from skl_svm.cluster.shards import Selection, Shards
from skl_svm.gram import ComputedGram, Gram
from skl_svm.gram.base import ENTRIES_IN_TRANSIT, Scales
from skl_svm.gram.origin import Origin

FEW_ROWS = 4096
"""The client works on up to this many rows itself: two working sets. Their rounds are too short
to repay a call."""
# One call does at most this much work, which is seconds, unless it has so few columns.
_LONGEST_CALL, _FEWEST_COLUMNS = 2**37, 1024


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
    ) -> None:
        """`sample` is the Gram of the rows that the frame was made around."""
        self._shards, self._fetcher, self._rows = shards, fetcher, rows
        self._gram_of, self._sample = gram_of, sample
        self.dtype, self.entry_cost, self.compiled = sample.dtype, sample.entry_cost, True
        shards.bind(rows, gram_of)
        sizes, noise, rough_sizes, rough_noise = shards.by_row(_scales, rows).T.copy()
        self.scales = Scales(sizes, noise)
        self._rough_scales = (
            None if np.isnan(rough_noise).any() else Scales(rough_sizes, rough_noise)
        )

    def rough(self) -> Gram:
        if self._rough_scales is None:
            return self
        single = copy.copy(self)
        single.dtype, single.scales = np.dtype(np.float32), self._rough_scales
        single._rough_scales = None
        return single

    def subset(self, rows: Indices) -> Gram:
        if 0 < len(rows) <= FEW_ROWS:
            return self._on_client(rows)
        subset = copy.copy(self)
        subset._rows, subset.scales = self._rows[rows], self.scales[rows]
        subset._rough_scales = self._rough_scales and self._rough_scales[rows]
        return subset

    def _on_client(self, rows: Indices) -> Any:
        gram = self._gram_of(self._fetched(rows))
        return gram.rough() if self.dtype == np.float32 else gram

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
        by_work = max(_FEWEST_COLUMNS, int(_LONGEST_CALL / len(targets) / self.entry_cost))
        by_bytes = ENTRIES_IN_TRANSIT // self._fetcher.n_columns
        for span in spans(len(columns), min(by_work, by_bytes)):
            arguments = self._fetched(columns[span]), coefficients[span], self.dtype == np.float32
            result += self._shards.by_row(_product, targets, *arguments)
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
    rough = exact.rough()
    noise = np.full(len(rows), np.nan) if rough is exact else rough.scales.noise
    return np.column_stack([exact.scales.sizes, exact.scales.noise, rough.scales.sizes, noise])


def _product(shard: Shard, rows: Indices, X: Floats, coefficients: Floats, rough: bool) -> Floats:
    gram = shard.gram(rows)
    # A message's arrays may be unaligned or read-only, for which loops would be compiled again.
    return (gram.rough() if rough else gram).product_with(X.copy(), coefficients)


def _diagonal(shard: Shard, rows: Indices) -> Floats:
    return shard.gram(rows).diagonal()


def _dropped_terms(shard: Shard, rows: Indices) -> Floats:
    return shard.gram(rows).dropped_terms()
