"""How the pairs of two batches are cut into tiles and spread over the threads."""

from collections.abc import Callable
from functools import partial

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices, spans
from skl_svm._runtime.threads import check_cancelled, parallel_map
from skl_svm.kernels import Kernel
from skl_svm.kernels.points import Points
from skl_svm.kernels.tile import Tile
from skl_svm.tiling.batch import Batch, Source

TILE_SIDE = 256
TILE_ENTRIES = 2**17
"""A tile should stay in the processor's cache, and still outweigh its Python calls."""
# What an entry costs beside its products, and what a user's kernel is taken to cost.
PASS_COST, RARE_COST, _USER_COST = 24, 100, 10_000

Cuts = tuple[list[slice], list[slice]]
TileWork = Callable[[slice, Batch, slice, Batch], None]
"""Takes a tile's rows of the left batch, then those of the right, each as a slice and a batch."""


class Tiling:
    """Evaluates any kernel in NumPy. Every result is the same whatever the number of threads."""

    _copies_rows, _strip_rows = True, TILE_ENTRIES // TILE_SIDE

    def __init__(self, kernel: Kernel, typical: Points) -> None:
        self._kernel = kernel
        self.entry_cost: float = sum(
            PASS_COST + points.dense.shape[1] + RARE_COST * (points.sparse is not None)
            for points in typical.in_each_view
        )
        """The work to produce one entry, in multiply-adds of a matrix product."""
        self.entry_cost += _USER_COST * (not kernel._is_trusted)

    def source(self, points: Points) -> Source:
        """Prepare points for tiles in float64."""
        return Source(points)

    def block(self, left: Batch, right: Batch) -> Floats:
        """Return k(left, right)."""
        result = np.empty((len(left), len(right)), left.source.dtype)
        self.write(left, right, result, np.arange(len(left)))
        return result

    def write(self, left: Batch, right: Batch, target: Floats, slots: Indices) -> None:
        """Set target[slots] = k(left, right)."""

        def fill(down: slice, rows: Batch, across: slice, columns: Batch) -> None:
            self._write_tile(rows, columns, target, slots[down], across.start, mirrored=False)

        self._cover(left, right, fill, self._cuts(left, right))

    def write_square(self, batch: Batch, target: Floats) -> None:
        """Write k(batch, batch), from the tiles on and above its diagonal."""
        slots = np.arange(len(batch))

        def fill(down: slice, rows: Batch, across: slice, columns: Batch) -> None:
            if down.start < across.stop:
                self._write_tile(rows, columns, target, slots[down], across.start, mirrored=True)

        self._cover(batch, batch, fill, self._square_cuts(batch))

    def product(self, left: Batch, weights: Floats, right: Batch) -> Floats:
        """Return k(right, left) @ weights, a vector or a matrix in float64."""
        matrix = weights[:, np.newaxis] if weights.ndim == 1 else weights
        result = np.zeros((len(right), matrix.shape[1]))

        def add(down: slice, rows: Batch, across: slice, columns: Batch) -> None:
            self._add_tile(rows, matrix[down], columns, result[across])

        if result.size:
            self._cover(left, right, add, self._cuts(left, right, matrix.shape[1]))
        return result[:, 0] if weights.ndim == 1 else result

    def start_product(self, left: Batch, weights: Floats, right: Batch) -> Callable[[], Floats]:
        """Return a function that gives a vector's `product`. Idle threads may begin it before."""
        return partial(self.product, left, weights, right)

    def _cover(self, left: Batch, right: Batch, work: TileWork, cuts: Cuts) -> None:
        """Work on every tile. A thread takes a strip of the right side, from top to bottom."""
        downs, strips = cuts
        keeps_strips = self._copies_rows and (right.is_lasting or right is left)

        def cover_strip(across: slice) -> None:
            columns = right.part(across) if keeps_strips else right[across]
            for down in downs:
                check_cancelled()
                work(down, left.part(down), across, columns)

        parallel_map(cover_strip, strips[::-1])  # A symmetric block's last strips are its longest.

    def _cuts(self, left: Batch, right: Batch, n_sums: int = 0) -> Cuts:
        """Cut both sides into tiles, which may go into so many weighted sums."""
        n_left, n_right = len(left), len(right)
        if n_left * n_right <= TILE_ENTRIES:
            return spans(n_left, n_left), spans(n_right, n_right)
        return spans(n_left, TILE_SIDE), spans(n_right, self._strip_rows)

    def _square_cuts(self, batch: Batch) -> Cuts:
        cuts = spans(len(batch), len(batch) if len(batch) ** 2 <= TILE_ENTRIES else TILE_SIDE)
        return cuts, cuts

    def _tile(self, left: Batch, right: Batch) -> Floats:
        with np.errstate(
            over="ignore", invalid="ignore"
        ):  # Only in far pairs, which the tile then does again.
            return self._kernel._on_tile(Tile(left.points, right.points))

    def _write_tile(
        self, left: Batch, right: Batch, target: Floats, slots: Indices, first: int, mirrored: bool
    ) -> None:
        """Write to the columns from `first` on. If `mirrored`, also write across the diagonal."""
        across, values = slice(first, first + len(right)), self._tile(left, right)
        target[slots, across] = values
        if mirrored and slots[0] < first:
            target[across, slots] = values.T

    def _add_tile(self, left: Batch, weights: Floats, right: Batch, result: Floats) -> None:
        result += self._tile(left, right).T @ weights
