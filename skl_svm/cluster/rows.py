"""The training rows of a fit on a cluster."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils.extmath import row_norms

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm.cluster.blocks import Blocks
from skl_svm.cluster.fetching import Fetcher
from skl_svm.cluster.gram import ShardedGram
from skl_svm.cluster.linear import ShardedLinearGram
from skl_svm.cluster.shard import Shard
from skl_svm.cluster.shards import Selection, Shards
from skl_svm.gram import ComputedGram, Gram, LinearGram, gram_of
from skl_svm.kernels import Kernel
from skl_svm.kernels.points import ORIGIN_SAMPLE
from skl_svm.kernels.rows import RemoteRows

# The sample that sets the frame has so many of the longest rows, which a polynomial must allow for.
_LONGEST_ROWS = 16


class ShardedRows(RemoteRows):
    """Rows in the workers' shards."""

    def __init__(self, shards: Shards, n_columns: int, cache_bytes: float) -> None:
        self.shape, self._cache_bytes = (len(shards), n_columns), cache_bytes
        self._shards, self._fetcher = shards, Fetcher(shards, self.shape)

    def __getitem__(self, rows: Indices) -> Floats:
        return self._fetcher.rows(rows)

    def in_parts(self, function: Callable[[Floats, Floats], Any], weights: Floats) -> list[Any]:
        rows = np.flatnonzero(weights)
        return self._shards.each(_applied, Selection(rows), function, along=weights[rows])

    def gram(self, kernel: Kernel, rows: Indices) -> Gram:
        selection = Selection(rows)
        longest = self._shards.by_row(_squared_norms, selection).argsort()[-_LONGEST_ROWS:]
        evenly = np.arange(0, len(rows), max(1, len(rows) // ORIGIN_SAMPLE))
        around = self[rows[np.union1d(evenly, longest)]]
        sample, held = gram_of(kernel, around, len(rows)), (self._shards, self._fetcher, selection)
        if isinstance(sample, LinearGram):
            return ShardedLinearGram(*held, sample.on, sample, cache_bytes=0)
        maker = partial(ComputedGram, kernel, around=around)
        return ShardedGram(*held, maker, sample, self._cache_bytes)


def _squared_norms(shard: Shard, rows: Indices) -> Floats:
    return row_norms(shard.X, squared=True)[rows]


def _applied(shard: Shard, rows: Indices, weights: Floats, function: Callable[..., Any]) -> Any:
    return function(shard.X if len(rows) == len(shard.X) else shard.X[rows], weights)


@contextmanager
def sharded(blocks: Blocks, cache_bytes: float) -> Iterator[ShardedRows]:
    """Keep the rows on the workers for the length of the `with`, and then leave nothing there."""
    with closing(Shards(blocks)) as shards:
        yield ShardedRows(shards, blocks.n_columns, cache_bytes)
