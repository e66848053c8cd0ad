"""What one worker holds of a fit, and does for it."""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np
from scipy.spatial.distance import cdist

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


class Sent(NamedTuple):
    """Rows of X on their way to every worker."""

    X: Floats
    variant: Variant
    cache: int | None
    """The key of the cache that may have their entries."""
    numbers: Indices
    """Their positions in that cache's Gram."""


class Shard:
    """A Dask actor with some of the rows. It holds nothing that cannot be made again."""

    def __init__(self, blocks: list[Floats], spans: list[slice], n_threads: int) -> None:
        self.X = np.concatenate([block[span] for block, span in zip(blocks, spans, strict=True)])
        self._n_threads = n_threads
        self._caches: dict[int, tuple[RowCache, Indices]] = {}
        """Each cache by its key, with the column in it of each of the shard's rows."""

    @default_errstate
    def run(self, job: Callable[..., Any], rows: Indices, *arguments: Any) -> Any:
        """Do a job on some of the rows, with as many threads as the worker has."""
        with team(size=self._n_threads):
            return job(self, rows, *arguments)

    def rows(self, rows: Indices) -> Floats:
        return self.X[rows]

    def apply(
        self, rows: Indices, weights: Floats, view: View, function: Callable[..., Any]
    ) -> Any:
        return function(view.numbers(self._of(rows)), weights)

    def distances(self, rows: Indices, points: Floats) -> Floats:
        return cdist(self._of(rows), points, "sqeuclidean")

    def _of(self, rows: Indices) -> Floats:
        return self.X if len(rows) == len(self.X) else self.X[rows]

    def bind(self, rows: Indices, space: Space) -> None:
        """Make the Gram of these rows, which are in order. Later jobs name none but these."""
        self._space, self._gram = space, ComputedGram(space.split, space.place(self._of(rows)))
        self._position = np.empty(len(self.X), np.intp)
        self._position[rows] = np.arange(len(rows))

    def _gram_of(self, rows: Indices, variant: Variant) -> Any:
        gram, positions = variant.of(self._gram), self._position[rows]
        return gram if np.array_equal(positions, np.arange(len(gram))) else gram.subset(positions)

    def scales(self, rows: Indices, variant: Variant) -> Floats:
        """Return each row's diagonal, size and noise, and its noise in float32 or else NaN."""
        exact = self._gram_of(rows, variant)
        single = exact.in_float32()
        noise = np.full(len(rows), np.nan) if single is exact else single.scales.noise
        return np.column_stack([exact.diagonal(), exact.scales.sizes, exact.scales.noise, noise])

    def product(self, rows: Indices, sent: Sent, coefficients: Floats) -> Floats:
        result, left = 0.0, np.ones(len(coefficients), dtype=bool)
        if sent.cache in self._caches:
            cache, column_of = self._caches[sent.cache]
            result, left = cache.product(sent.numbers, coefficients, column_of[rows])
        if left.any():
            gram = self._gram_of(rows, sent.variant)
            result += gram.product_with(self._space.place(sent.X[left]), coefficients[left])
        return cast(Floats, result)

    def retain(
        self, rows: Indices, sent: Sent, n_rows: int, live: list[int], n_bytes: float
    ) -> None:
        """Add to a cache. A later key than any that is `live` is another thread's."""
        caches = self._caches = {
            k: c for k, c in self._caches.items() if k in live or k > max(live)
        }
        gram, key = self._gram_of(rows, sent.variant), cast(int, sent.cache)
        if key not in caches:  # It leaves half of the room to those of other machines.
            room = n_bytes - sum(cache.budget_bytes for cache, _ in caches.values())
            caches[key] = (
                RowCache((n_rows, len(rows)), gram.dtype, room / 2),
                np.full(len(self.X), -1),
            )
            caches[key][1][rows] = np.arange(len(rows))
        new, slots = caches[key][0].admit(sent.numbers)
        if len(new):
            caches[key][0].slots[slots] = gram.block_with(self._space.place(sent.X[new]))

    def times(self, rows: Indices, w: Floats) -> Floats:
        return self._gram_of(rows, Variant()).features.times(w)

    def combination(self, rows: Indices, beta: Floats) -> Floats:
        return self._gram_of(rows, Variant()).features.combination(beta)
