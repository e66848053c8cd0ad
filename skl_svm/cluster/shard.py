"""What one worker holds of a fit, and does for it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm._runtime.caller import default_errstate
from skl_svm._runtime.threads import team
from skl_svm.gram import ComputedGram
from skl_svm.gram.cached import RowCache
from skl_svm.kernels.views import View
from skl_svm.prepare import Space


class Variant(NamedTuple):
    """Which form of a Gram is meant."""

    is_rest: bool = False
    is_float32: bool = False

    def of(self, gram: Any) -> Any:
        gram = gram.rest if self.is_rest else gram
        return gram.in_float32() if self.is_float32 else gram


class Broadcast(NamedTuple):
    """Rows of X on their way to every worker, with their positions in the whole array."""

    X: Floats
    positions: Indices
    variant: Variant
    cache_key: int
    """The cache that may have their entries."""


class Shard:
    """A Dask actor with some of the rows. It holds nothing that cannot be made again."""

    def __init__(self, blocks: list[Floats], spans: list[slice], n_threads: int) -> None:
        self._X = np.concatenate([block[span] for block, span in zip(blocks, spans, strict=True)])
        self._n_threads = n_threads
        self._caches: dict[int, tuple[RowCache, Indices]] = {}
        """Each cache by its key, with the column in it of each of the shard's rows."""

    @default_errstate
    def run(self, job: Callable[..., Any], rows: Indices, *arguments: Any) -> Any:
        """Do a job on some of the rows, with as many threads as the worker has."""
        with team(size=self._n_threads):
            return job(self, rows, *arguments)

    def read(self, rows: Indices) -> Floats:
        return self._X if _is_all(rows, self._X) else self._X[rows]

    def apply(self, rows: Indices, view: View, function: Callable[..., Any], *others: Any) -> Any:
        return function(view.numbers(self.read(rows)), *others)

    def bind(self, rows: Indices, space: Space) -> None:
        """Make the Gram of these rows. Later jobs name none but these."""
        self._space, self._gram = space, ComputedGram(space.split, space.place(self.read(rows)))
        self._position_of = self._inverse(rows)

    def measures(self, rows: Indices, variant: Variant) -> Floats:
        """Return each row's diagonal, size and noise, and its noise in float32 or else NaN."""
        exact = self._gram_of(rows, variant)
        single = exact.in_float32()
        noise = np.full(len(rows), np.nan) if single is exact else single.scales.noise
        return np.column_stack([exact.diagonal(), exact.scales.sizes, exact.scales.noise, noise])

    def product(self, rows: Indices, sent: Broadcast, coefficients: Floats) -> Any:
        result, left = 0.0, np.ones(len(coefficients), dtype=bool)
        if sent.cache_key in self._caches:
            cache, column_of = self._caches[sent.cache_key]
            result, left = cache.product(sent.positions, coefficients, column_of[rows])
        if left.any():
            gram = self._gram_of(rows, sent.variant)
            result += gram.product_with(self._space.place(sent.X[left]), coefficients[left])
        return result

    def retain(
        self, rows: Indices, sent: Broadcast, n_rows: int, n_bytes: float, expired: list[int]
    ) -> None:
        """Add to a cache. All but the `expired` ones share `n_bytes`. The array has `n_rows`."""
        for key in expired:
            self._caches.pop(key, None)
        gram = self._gram_of(rows, sent.variant)
        if sent.cache_key not in self._caches:
            room = n_bytes - sum(cache.budget_bytes for cache, _ in self._caches.values())
            cache = RowCache((n_rows, len(rows)), gram.dtype, room / 2)  # Others may follow it.
            self._caches[sent.cache_key] = cache, self._inverse(rows)
        cache, _ = self._caches[sent.cache_key]
        new, slots = cache.admit(sent.positions)
        if len(new):
            cache.slots[slots] = gram.block_with(self._space.place(sent.X[new]))

    def times(self, rows: Indices, w: Floats) -> Floats:
        return self._gram_of(rows, Variant()).features.times(w)

    def combination(self, rows: Indices, beta: Floats) -> Floats:
        return self._gram_of(rows, Variant()).features.combination(beta)

    def _gram_of(self, rows: Indices, variant: Variant) -> Any:
        gram, positions = variant.of(self._gram), self._position_of[rows]
        return gram if _is_all(positions, gram) else gram.subset(positions)

    def _inverse(self, rows: Indices) -> Indices:
        positions = np.empty(len(self._X), np.intp)
        positions[rows] = np.arange(len(rows))
        return positions


def _is_all(rows: Indices, whole: Any) -> bool:
    return len(rows) == len(whole) and np.array_equal(rows, np.arange(len(rows)))
