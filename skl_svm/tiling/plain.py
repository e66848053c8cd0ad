"""How the pairs of two batches are cut into tiles and spread over the threads."""

from collections.abc import Callable

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm._runtime.threads import check_cancelled, parallel_map
from skl_svm.kernels import Kernel
from skl_svm.kernels.points import Points
from skl_svm.kernels.tile import Tile
from skl_svm.tiling.batch import Batch, Source

TILE_SIDE = 256
TILE_ENTRIES = 2**17
"""A tile should stay in the processor's cache, and still outweigh its Python calls."""
# The sides of a tile are whole vectors.
_UNIT = 64
# What an entry costs beside its products, and what a user's kernel is taken to cost.
PASS_COST, RARE_COST, _USER_COST = 24, 100, 10_000

TileWork = Callable[[slice, Batch, slice, Batch], None]
"""Takes a tile's rows of the left batch, then those of the right, each as a slice and a batch."""


class Tiling:
    """Evaluates any kernel in NumPy. Every result is the same whatever the number of threads."""

    def __init__(self, kernel: Kernel, typical: Points) -> None:
        self._kernel = kernel
        self.entry_cost: float = PASS_COST + typical.dense.shape[1]
        """The work to produce one entry, in multiply-adds of a matrix product."""
        self.entry_cost += RARE_COST * (typical.sparse is not None)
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
            self._write_tile(rows, columns, target, slots[down], across.start, is_mirrored=False)

        _cover(left, right, fill, *self._tile_shape(len(left), is_held=False))

    def square(self, batch: Batch) -> Floats:
        """Return k(batch, batch), from the tiles on and above its diagonal."""
        result, slots = (
            np.empty((len(batch), len(batch)), batch.source.dtype),
            np.arange(len(batch)),
        )

        def fill(down: slice, rows: Batch, across: slice, columns: Batch) -> None:
            if down.start <= across.start:
                self._write_tile(rows, columns, result, slots[down], across.start, is_mirrored=True)

        height, width = self._tile_shape(len(batch), is_held=False)
        if height < len(batch):
            height = width = _even_side(len(batch), height)
        _cover(batch, batch, fill, height, 2 * width if height >= len(batch) else width)
        return result

    def product(self, left: Batch, weights: Floats, right: Batch) -> Floats:
        """Return k(right, left) @ weights, a vector or a matrix in float64."""
        result = np.zeros((len(right), *weights.shape[1:]))

        def add(down: slice, rows: Batch, across: slice, columns: Batch) -> None:
            self._add_tile(rows, weights[down], columns, result[across])

        is_held = self._holds_tiles(left, weights, right)
        _cover(left, right, add, *self._tile_shape(len(left), is_held=is_held))
        return result

    def _tile_shape(self, n_left: int, *, is_held: bool) -> tuple[int, int]:
        """Return a tile's most rows and columns. `is_held` tells that it must exist whole."""
        return TILE_SIDE, TILE_ENTRIES // TILE_SIDE

    def _holds_tiles(self, left: Batch, weights: Floats, right: Batch) -> bool:
        return True

    def _tile(self, left: Batch, right: Batch) -> Floats:
        with np.errstate(over="ignore"):  # Only in far pairs, which the tile then does again.
            return self._kernel._on_tile(Tile(left.points, right.points))

    def _write_tile(
        self,
        left: Batch,
        right: Batch,
        target: Floats,
        slots: Indices,
        first: int,
        is_mirrored: bool,
    ) -> None:
        across, values = slice(first, first + len(right)), self._tile(left, right)
        target[slots, across] = values
        if is_mirrored and slots[0] < first:
            target[across, slots] = values.T

    def _add_tile(self, left: Batch, weights: Floats, right: Batch, result: Floats) -> None:
        result += self._tile(left, right).T @ weights


def _cover(left: Batch, right: Batch, work: TileWork, height: int, width: int) -> None:
    """Work on every tile. A thread takes a strip of the right side, from top to bottom."""
    n_left, n_right = len(left), len(right)
    if n_left * n_right == 0:
        return
    if n_left * n_right <= TILE_ENTRIES:
        height, width = n_left, n_right
    height = _even_side(n_left, height)

    def cover_strip(first: int) -> None:
        last = min(first + width, n_right)
        for top in range(0, n_left, height):
            check_cancelled()
            bottom = min(top + height, n_left)
            rows, columns = left.part(top, bottom), right.part(first, last)
            work(slice(top, bottom), rows, slice(first, last), columns)

    # From the right, where a symmetric block's strips are longest.
    parallel_map(cover_strip, range(0, n_right, width)[::-1])


def _even_side(length: int, longest: int) -> int:
    """Return a side of about `longest` at most that cuts `length` into near-equal parts."""
    count = max(1, -(-length // longest))
    return max(1, -(-length // (count * _UNIT))) * _UNIT
