"""The few operations on a block of pairs from which every kernel is built.

One matrix product per tile serves all the leaves of a composite kernel. Each method returns a
new array, which its caller may overwrite.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from skl_svm._runtime.arrays import EPSILON, Floats, Rows, spans
from skl_svm.kernels.points import Points

BlockFunction = Callable[[Rows, Rows], Any]

# Where ‖x − m‖²/σ² passes this for both rows of a pair, their distance by matrix product has
# lost two digits, and float64 takes it from their difference instead. Lower is slower.
FAR_FROM_ORIGIN = 64.0
# exp of anything less is lost beside 1.
_NEGLIGIBLE_EXPONENT = -40.0
_DIFFERENCES_AT_ONCE = 2**20
# A user's kernel gives its diagonal in squares of this side: few calls, and little waste.
_DIAGONAL_SIDE = 32


class Tile:
    """Every pair of a row x on the left and a row z on the right."""

    def __init__(self, left: Points, right: Points) -> None:
        self._left, self._right = left, right
        self._products: Floats | None = None

    def _shared_products(self) -> Floats:
        if self._products is None:
            left, right = self._left, self._right
            self._products = left.dense @ right.dense.T
            if left.sparse is not None:
                self._products += (right.sparse @ left.sparse.T).toarray().T
        return self._products

    def centred_products(self) -> Floats:
        """(x − m)·(z − m)"""
        return self._shared_products().copy()

    def products(self, scale: float = 1.0, offset: float = 0.0) -> Floats:
        """scale x·z + offset"""
        by_row, by_column = scale * self._left.shifts + offset, scale * self._right.shifts
        return scale * self._shared_products() + by_row[:, np.newaxis] + by_column

    def exp_of_squared_distances(self, scale: float) -> Floats:
        """exp(scale ‖x − z‖²), for a negative scale"""
        by_row, by_column = scale * self._left.norms, scale * self._right.norms
        values = np.exp(-2 * scale * self._shared_products() + by_row[:, np.newaxis] + by_column)
        if max(by_row.min(), by_column.min()) < -FAR_FROM_ORIGIN:
            self._redo_far_pairs(values, scale, by_row, by_column)
        return values

    def _redo_far_pairs(
        self, values: Floats, scale: float, by_row: Floats, by_column: Floats
    ) -> None:
        left, right = self._left, self._right
        rows = np.flatnonzero(by_row < -FAR_FROM_ORIGIN)
        columns = np.flatnonzero(by_column < -FAR_FROM_ORIGIN)
        norms = by_row[rows, np.newaxis] + by_column[columns]
        exponents = norms - 2 * scale * self._shared_products()[np.ix_(rows, columns)]
        width = left.dense.shape[1] + 16
        i, j = np.nonzero(exponents - width * EPSILON * norms > _NEGLIGIBLE_EXPONENT)
        for span in spans(len(i), _DIFFERENCES_AT_ONCE // width):
            x, z = rows[i[span]], columns[j[span]]
            distances = np.square(left.dense[x] - right.dense[z]).sum(axis=1)
            if left.sparse is not None:
                distances += (left.sparse[x] - right.sparse[z]).power(2).sum(axis=1)
            values[x, z] = np.exp(scale * distances)

    def exp(self, values: Floats) -> Floats:
        """exp(values)"""
        return np.exp(values)

    def of_rows(self, function: BlockFunction) -> Floats:
        """function(X, Z), on the rows as they were given"""
        return checked_block(function, self._left.rows, self._right.rows)


class DiagonalTile:
    """Every row paired with itself. It answers as a `Tile` does, with vectors."""

    def __init__(self, points: Points) -> None:
        self._points = points

    def centred_products(self) -> Floats:
        return self._points.norms.copy()

    def products(self, scale: float = 1.0, offset: float = 0.0) -> Floats:
        return scale * (self._points.norms + 2 * self._points.shifts) + offset

    def exp_of_squared_distances(self, scale: float) -> Floats:
        return np.ones(len(self._points))

    def exp(self, values: Floats) -> Floats:
        return np.exp(values)

    def of_rows(self, function: BlockFunction) -> Floats:
        diagonal = np.empty(len(self._points))
        for span in spans(len(diagonal), _DIAGONAL_SIDE):
            rows = self._points.rows[span]
            diagonal[span] = checked_block(function, rows, rows).diagonal()
        return diagonal


AnyTile = Tile | DiagonalTile


def checked_block(function: BlockFunction, X: Rows, Z: Rows) -> Floats:
    """Call a user's kernel on copies, which it may spoil, and return a copy of its answer."""
    block = function(X.copy(), Z.copy())
    block = np.array(block.toarray() if sparse.issparse(block) else block, float, order="C")
    if block.shape != (X.shape[0], Z.shape[0]):
        raise ValueError(
            f"A kernel takes two blocks of rows and returns their matrix. For {X.shape[0]} and "
            f"{Z.shape[0]} rows, this one returned shape {block.shape}."
        )
    if not np.isfinite(block).all():
        raise ValueError(
            "The kernel returned NaN or infinity. If it overflows, scale the features."
        )
    return block
