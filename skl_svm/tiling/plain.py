"""A formula's tiles in NumPy, and how the pairs of two batches are cut into tiles for threads."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from skl_svm._runtime.arrays import BLOCK_VALUES, EPSILON, Floats, Indices, spans
from skl_svm._runtime.threads import check_cancelled, parallel_map
from skl_svm.kernels.formula import Called, Diagonal, Distance, Dot, Formula, evaluate
from skl_svm.kernels.memory import asked
from skl_svm.kernels.terms import summed
from skl_svm.kernels.views import View
from skl_svm.tiling.points import Batch, Features, Points, Source
from skl_svm.tiling.rounding import FAR_FROM_ORIGIN

TILE_SIDE = 256
TILE_ENTRIES = 2**17
"""A tile should stay in the processor's cache, and still outweigh its Python calls."""
# What an entry costs beside its products, and what a user's kernel is taken to cost.
PASS_COST, RARE_COST, _USER_COST = 24, 100, 10_000

TileWork = Callable[[slice, Batch, slice, Batch], None]
"""Takes a tile's rows of the left batch, then those of the right, each as a slice and a batch."""


class Tiling:
    """Evaluates any kernel in NumPy. Every result is the same whatever the number of threads."""

    _copies_rows, _strip_rows = True, TILE_ENTRIES // TILE_SIDE

    def __init__(self, formula: Formula, points: Points) -> None:
        """Its own points are a fit's rows, a model's vectors or a map's landmarks."""
        self.formula, self.points = formula, points
        self.entry_cost: float = _USER_COST * len(points.rows) + sum(
            PASS_COST + Z.dense.shape[1] + RARE_COST * (Z.sparse is not None)
            for Z in points.features.values()
        )
        """The work to produce one entry, in multiply-adds of a matrix product."""
        self._own: dict[bool, Batch] = {}

    def own(self, *, float32: bool = False) -> Batch:
        """Return its own points, made ready for tiles."""
        if float32 not in self._own:
            source = self.own().source.in_float32() if float32 else self._source(self.points)
            self._own[float32] = Batch(source)
        return self._own[float32]

    def batch(self, points: Points, *, float32: bool = False) -> Batch:
        """Make other points ready to meet its own. Only compiled tiles take float32."""
        source = self._source(points)
        return Batch(source.in_float32() if float32 else source)

    @property
    def in_numpy(self) -> "Tiling":
        """The same tiling without compiled loops."""
        return self

    def _source(self, points: Points) -> Source:
        return Source(points)

    def is_streamed(self, left: Batch, right: Batch) -> bool:
        """Tell whether one compiled loop does it all, so that no tile exists whole."""
        return False

    def block(self, left: Batch, right: Batch) -> Floats:
        """Return k(left, right)."""
        result = np.empty((len(left), len(right)), left.source.dtype)
        self.write(left, right, result, np.arange(len(left)))
        return result

    def write(self, left: Batch, right: Batch, target: Floats, slots: Indices) -> None:
        """Set target[slots] = k(left, right)."""

        def fill(down: slice, rows: Batch, across: slice, columns: Batch) -> None:
            self._write_tile(rows, columns, target, slots[down], across.start, mirrored=False)

        self._cover(left, right, fill, *self._tile_shape(left, right))

    def write_square(self, batch: Batch, target: Floats) -> None:
        """Write k(batch, batch), from the tiles on and above its diagonal."""
        slots, (height, width) = np.arange(len(batch)), self._tile_shape(batch, batch)

        def fill(down: slice, rows: Batch, across: slice, columns: Batch) -> None:
            if down.start < across.stop:
                self._write_tile(rows, columns, target, slots[down], across.start, mirrored=True)

        self._cover(batch, batch, fill, height, width if self.is_streamed(batch, batch) else height)

    def product(self, left: Batch, weights: Floats, right: Batch) -> Floats:
        """Return k(right, left) @ weights, a vector or a matrix in float64."""
        matrix = weights[:, np.newaxis] if weights.ndim == 1 else weights
        result = np.zeros((len(right), matrix.shape[1]))

        def add(down: slice, rows: Batch, across: slice, columns: Batch) -> None:
            self._add_tile(rows, matrix[down], columns, result[across])

        if result.size:
            self._cover(left, right, add, *self._tile_shape(left, right, matrix.shape[1]))
        return result[:, 0] if weights.ndim == 1 else result

    def start_product(self, left: Batch, weights: Floats, right: Batch) -> Callable[[], Floats]:
        """Return a function that gives a vector's `product`. Idle threads may begin it before."""
        return partial(self.product, left, weights, right)

    def _cover(self, left: Batch, right: Batch, work: TileWork, height: int, width: int) -> None:
        """Work on every tile. A thread takes a strip of the right side, from top to bottom."""
        downs, strips = spans(len(left), height), spans(len(right), width)
        keeps_strips = self._copies_rows and (right.is_lasting or right is left)

        def cover_strip(across: slice) -> None:
            columns = right.part(across) if keeps_strips else right[across]
            for down in downs:
                check_cancelled()
                work(down, left.part(down), across, columns)

        parallel_map(cover_strip, strips[::-1])  # A symmetric block's last strips are its longest.

    def _tile_shape(self, left: Batch, right: Batch, n_sums: int = 0) -> tuple[int, int]:
        """Return the most rows of each side in a tile, which may go into so many weighted sums."""
        is_small = len(left) * len(right) <= TILE_ENTRIES
        return (len(left), len(right)) if is_small else (TILE_SIDE, self._strip_rows)

    def _write_tile(
        self, left: Batch, right: Batch, target: Floats, slots: Indices, first: int, mirrored: bool
    ) -> None:
        """Write to the columns from `first` on. If `mirrored`, also write across the diagonal."""
        across = slice(first, first + len(right))
        target[slots, across] = values = tile(self.formula, left.points, right.points)
        if mirrored and slots[0] < first:
            target[across, slots] = values.T

    def _add_tile(self, left: Batch, weights: Floats, right: Batch, result: Floats) -> None:
        result += tile(self.formula, left.points, right.points).T @ weights


def tile(formula: Formula, left: Points, right: Points) -> Floats:
    """Return the formula for every pair of points."""
    return evaluate(formula, leaves_between(left, right))


def leaves_between(left: Points, right: Points) -> Callable[[Any], Floats]:
    """Return what gives a leaf for every pair of points. Each view's quantity is taken once."""
    quantities: dict[View, Floats] = {}

    def leaf(node: Any) -> Floats:
        if isinstance(node, Diagonal):
            return left.values[node.key][:, np.newaxis] if node.is_left else right.values[node.key]
        view = node.view
        if isinstance(node, Called):
            return asked(node).block(left.rows[view], right.rows[view])
        if view not in quantities:
            quantities[view] = _quantity(view, left.features[view], right.features[view])
        if isinstance(node, Distance):
            return _distances(node, quantities[view], left, right)
        return quantities[view] if isinstance(node, Dot) else node.scale * quantities[view]

    return leaf


def _quantity(view: View, left: Features, right: Features) -> Floats:
    if view.term is None:
        return left.inner(right)
    sums = summed(view.term, left.dense, right.dense)
    return sums if left.sparse is None else sums + summed(view.term, left.sparse, right.sparse)


def _distances(node: Distance, products: Floats, left: Points, right: Points) -> Floats:
    """Return ‖x‖² + ‖z‖² − 2x·z, or for two far rows the square of their difference as given."""
    view, scale = node.view, node.scale
    by_row, by_column = scale * left.values[view], scale * right.values[view]
    distances = -2 * scale * products
    distances += by_row[:, np.newaxis]
    distances += by_column
    if min(by_row.max(), by_column.max()) <= FAR_FROM_ORIGIN:
        return distances
    width = left.features[view].dense.shape[1] + 16
    reach = np.add.outer(_reach(by_row, width), _reach(by_column, width))
    i, j = np.divmod(np.flatnonzero(~(distances > reach)), len(by_column))
    for span in spans(len(i), BLOCK_VALUES // width):
        x, z = i[span], j[span]
        X, Z = left.given[view][left.positions[x]], right.given[view][right.positions[z]]
        if sparse.issparse(X) or sparse.issparse(Z):
            X, Z = sparse.csr_array(X), sparse.csr_array(Z)
        squares, metric = (X - Z) ** 2, view.metric(X.shape[1])
        distances[x, z] = scale * (squares.sum(axis=1) if metric is None else squares @ metric)
    return distances


def _reach(norms: Floats, width: int) -> Floats:
    """Return each far row's share of the d from which exp(−d) hides the rounding of its norm."""
    fade = 1 + np.log(np.maximum(norms / FAR_FROM_ORIGIN, 1))
    return np.where(norms > FAR_FROM_ORIGIN, width * EPSILON * norms + fade, -np.inf)
