"""A kernel's value straight from its definition, in float64: what calling a kernel gives.

Each value comes from its own two rows alone. Nothing here is centred, cached or compiled, so it
is a second opinion on all that a fit computes.
"""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from skl_svm._runtime.arrays import Floats, Rows
from skl_svm.kernels.blocks import ArrayMaps, checked_block, checked_diagonal, diagonal_of
from skl_svm.kernels.operations import BlockFunction
from skl_svm.kernels.rows import check_widths
from skl_svm.kernels.substrings import Substrings
from skl_svm.kernels.terms import Term, summed
from skl_svm.kernels.views import Viewer

if TYPE_CHECKING:
    from skl_svm.kernels.base import Kernel


class PlainTile(Viewer, ArrayMaps):
    """Every pair of a row of X and a row of Z. See `operations` for what it answers."""

    def __init__(self, X: Rows, Z: Rows) -> None:
        self._X, self._Z = X, Z

    def _vectors(self) -> tuple[Rows, Rows]:
        view, sides = self._view, (self._X, self._Z)
        if view.substring_length:
            ours, theirs = (Substrings.of(view.selected(s), view.substring_length) for s in sides)
            return ours.counts, theirs.counts_of(ours.vocabulary)
        X, Z = map(view.numbers, sides)
        if X.shape[1] != Z.shape[1]:
            raise ValueError(f"X has {X.shape[1]} columns, but Z has {Z.shape[1]}.")
        return X, Z

    def products(self) -> Floats:
        X, Z = self._vectors()
        products = X @ Z.T
        return products.toarray() if sparse.issparse(products) else products

    def centred_products(self) -> Floats:
        raise NotImplementedError("Only a fit has an origin.")

    def squared_distances(self, sigma: float | Floats) -> Floats:
        X, Z = self._vectors()
        if isinstance(sigma, float):
            return summed(Term.SQUARED_DIFFERENCE, X, Z) / sigma**2
        check_widths(sigma, X)
        return summed(Term.SQUARED_DIFFERENCE, X, Z, 1 / sigma**2)

    def summed(self, term: Term) -> Floats:
        X, Z = self._vectors()
        term.check(X)
        term.check(Z)
        return summed(term, X, Z)

    def diagonals(self, kernel: "Kernel") -> tuple[Floats, Floats]:
        def square(rows: Rows) -> Any:
            return kernel._on_tile(PlainTile(rows, rows).seeing(self._view))

        left, right = (checked_diagonal(kernel, diagonal_of(square, s)) for s in (self._X, self._Z))
        return left[:, np.newaxis], right

    def of_rows(self, function: BlockFunction) -> Floats:
        return checked_block(function, self._view.rows(self._X), self._view.rows(self._Z))
