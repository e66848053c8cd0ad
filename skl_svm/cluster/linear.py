"""Explicit features on a cluster. Products go through w, which is all that a round sends."""

from functools import cached_property

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm.cluster.gram import FEW_ROWS, ShardedGram
from skl_svm.cluster.shard import Shard
from skl_svm.gram import LinearGram
from skl_svm.gram.base import ENTRIES_IN_TRANSIT
from skl_svm.gram.linear import Features


class ShardedLinearGram(ShardedGram, LinearGram):  # type: ignore[misc]
    """K = ZZᵀ, with the rows of Z on the workers."""

    _sample: LinearGram

    @property
    def origin(self) -> Floats:  # type: ignore[override]
        return self._sample.origin

    @property
    def width(self) -> int:  # type: ignore[override]
        return self._sample.width

    @property
    def row_entries(self) -> float:  # type: ignore[override]
        return self._sample.row_entries

    @property
    def is_plain(self) -> bool:
        return self._sample.is_plain

    @property
    def features(self) -> Features:
        return ShardedFeatures(self)

    def to_columns(self, w: Floats) -> Floats:
        return self._sample.to_columns(w)

    def product(
        self, columns: Indices, coefficients: Floats, rows: Indices | None = None
    ) -> Floats:
        return self._times(self._combination(columns, coefficients), rows)

    def weights_of(self, machines: Indices, rows: Indices, beta: Floats, n_machines: int) -> Floats:
        order, ends = machines.argsort(), np.bincount(machines, minlength=n_machines).cumsum()
        return np.array(
            [self._combination(rows[at], beta[at]) for at in np.split(order, ends[:-1])]
        )

    def _times(self, w: Floats, rows: Indices | None = None) -> Floats:
        """Return Z[rows]w."""
        if len(targets := self._rows[rows]) == 0:
            return np.zeros((0, *w.shape[1:]))
        return self._shards.by_row(_times, targets, w)

    def _combination(self, rows: Indices, beta: Floats) -> Floats:
        """Return Z[rows]ᵀβ."""
        if len(rows) <= FEW_ROWS:
            return self._features_of(rows).combination(beta)
        return np.sum(self._shards.each(_combination, self._rows[rows], along=beta), axis=0)

    def _features_of(self, rows: Indices) -> Features:
        return self._on_client(rows).features if len(rows) else self._sample.features[rows]


class ShardedFeatures(Features):
    """Z, which is multiplied where it is. Its rows come to the client when they are read."""

    sparse = None

    def __init__(self, gram: ShardedLinearGram) -> None:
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

    def __getitem__(self, rows: Indices) -> Features:
        if len(rows) * self.width <= ENTRIES_IN_TRANSIT:
            return self._gram._features_of(rows)
        return self._gram.subset(rows).features  # type: ignore[attr-defined]

    def times(self, w: Floats) -> Floats:
        return self._gram._times(w)

    def combination(self, beta: Floats) -> Floats:
        support = np.flatnonzero(beta.reshape(len(beta), -1).any(axis=1))
        return self._gram._combination(support, beta[support])


def _times(shard: Shard, rows: Indices, w: Floats) -> Floats:
    return shard.gram(rows).features.times(w)


def _combination(shard: Shard, rows: Indices, beta: Floats) -> Floats:
    return shard.gram(rows).features.combination(beta)
