"""A kernel's value straight from its definition, in float64: what calling a kernel gives.

Each value comes from its own two rows alone. Nothing here is centred, cached or compiled, so it
is a second opinion on all that a fit computes.
"""

import numpy as np
from scipy import sparse

from skl_svm._runtime.arrays import Floats, Rows
from skl_svm.kernels.terms import Term, summed
from skl_svm.kernels.tile import BlockFunction, checked_block


class PlainTile:
    """Every pair of a row of X and a row of Z."""

    def __init__(self, X: Rows, Z: Rows) -> None:
        self._X, self._Z = X, Z

    def products(self, scale: float = 1.0, offset: float = 0.0) -> Floats:
        products = self._X @ self._Z.T
        return scale * (products.toarray() if sparse.issparse(products) else products) + offset

    def exp_of_squared_distances(self, scale: float) -> Floats:
        return np.exp(scale * summed(Term.SQUARED_DIFFERENCE, self._X, self._Z))

    def exp(self, values: Floats) -> Floats:
        return np.exp(values)

    def of_rows(self, function: BlockFunction) -> Floats:
        return checked_block(function, self._X, self._Z)
