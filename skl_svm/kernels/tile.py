"""The tiles on which a fit evaluates a kernel in NumPy. See `operations` for what they answer."""

from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from skl_svm._runtime.arrays import EPSILON, Floats, Indices, spans
from skl_svm.kernels.blocks import ArrayMaps
from skl_svm.kernels.memory import asked
from skl_svm.kernels.operations import BlockFunction
from skl_svm.kernels.points import Points
from skl_svm.kernels.terms import Term, summed
from skl_svm.kernels.views import View, Viewer

if TYPE_CHECKING:
    from skl_svm.kernels.base import Kernel

# Where ‖x − m‖²/σ² passes this for both rows of a pair, their distance by matrix product has
# lost two digits, and float64 takes it from their difference instead. Lower is slower.
FAR_FROM_ORIGIN = 64.0
# exp(−d) for any larger d is lost beside 1.
_NEGLIGIBLE_DISTANCE = 40.0
_DIFFERENCES_AT_ONCE = 2**20


class Tile(Viewer, ArrayMaps):
    """Every pair of a point on the left and one on the right. A view's product is taken once."""

    def __init__(self, left: Points, right: Points) -> None:
        self._left, self._right = left, right
        self._products: dict[View, Floats] = {}

    def _sides(self, view: View) -> tuple[Points, Points]:
        return self._left.of(view), self._right.of(view)

    def _shared_products(self, view: View) -> Floats:
        if view not in self._products:
            left, right = self._sides(view)
            self._products[view] = products = left.dense @ right.dense.T
            if left.sparse is not None:
                products += (right.sparse @ left.sparse.T).toarray().T
        return self._products[view]

    def products(self) -> Floats:
        return self._shared_products(self._view).copy()

    def centred_products(self) -> Floats:
        return self._shared_products(self._view.centred).copy()

    def squared_distances(self, sigma: float | Floats) -> Floats:
        view, scale = self._distance_view(sigma)
        left, right = self._sides(view)
        by_row, by_column = scale * left.norms, scale * right.norms
        distances = -2 * scale * self._shared_products(view)
        distances += by_row[:, np.newaxis]
        distances += by_column
        if min(by_row.max(), by_column.max()) > FAR_FROM_ORIGIN:
            rows, columns = (np.flatnonzero(by > FAR_FROM_ORIGIN) for by in (by_row, by_column))
            width = left.dense.shape[1] + 16
            error = width * EPSILON * (by_row[rows, np.newaxis] + by_column[columns])
            i, j = np.nonzero(~(distances[np.ix_(rows, columns)] - error > _NEGLIGIBLE_DISTANCE))
            for span in spans(len(i), _DIFFERENCES_AT_ONCE // width):
                x, z = rows[i[span]], columns[j[span]]
                distances[x, z] = scale * _paired_distances(left, x, right, z)
        return distances

    def summed(self, term: Term) -> Floats:
        left, right = self._sides(self._view)
        sums = summed(term, left.dense, right.dense)
        return sums if left.sparse is None else sums + summed(term, left.sparse, right.sparse)

    def diagonals(self, kernel: "Kernel") -> tuple[Floats, Floats]:
        key = self._view, kernel
        return self._left.diagonals[key][:, np.newaxis], self._right.diagonals[key]

    def of_rows(self, function: BlockFunction) -> Floats:
        left, right = self._sides(self._view.as_given)
        return asked(function, self._view.as_given).block(left.rows, right.rows)


def _paired_distances(left: Points, x: Indices, right: Points, z: Indices) -> Floats:
    """Subtract the rows as they were given: centring a far row has rounded it."""
    X, Z = left.uncentred(x), right.uncentred(z)
    if sparse.issparse(X) or sparse.issparse(Z):
        X, Z = sparse.csr_array(X), sparse.csr_array(Z)
    squares, widths = (X - Z) ** 2, left.view.widths
    return squares.sum(axis=1) if widths is None else squares @ (1 / np.square(widths))


class DiagonalTile(Viewer, ArrayMaps):
    """Every point paired with itself. It answers with vectors."""

    def __init__(self, points: Points) -> None:
        self._points = points

    @property
    def points(self) -> Points:
        """The rows as this tile's view has them, not centred."""
        return self._points.of(self._view)

    def reach(self, sigma: float | Floats) -> Floats:
        """Return Σ (xⱼ − mⱼ)² / σⱼ², the size of the numbers that cancel in a squared distance."""
        view, scale = self._distance_view(sigma)
        return scale * self._points.of(view).norms

    def products(self) -> Floats:
        return self.points.norms.copy()

    def centred_products(self) -> Floats:
        return self._points.of(self._view.centred).norms.copy()

    def squared_distances(self, sigma: float | Floats) -> Floats:
        return np.zeros(len(self._points))

    def summed(self, term: Term) -> Floats:
        return self.points.row_sums(lambda x: term(x, x))

    def diagonals(self, kernel: "Kernel") -> tuple[Floats, Floats]:
        diagonal = self._points.diagonals[self._view, kernel]
        return diagonal, diagonal

    def of_rows(self, function: BlockFunction) -> Floats:
        view = self._view.as_given
        return asked(function, view).diagonal(self._points.of(view).rows)
