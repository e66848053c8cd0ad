"""The monomials of x − m, in a basis that gives each far row a coordinate of its own.

One row that is far out is huge in every monomial. Its score is then a small difference of huge
terms, which no weights in float64 can set. So Gaussian elimination takes that row's multiple out of
every row, and keeps the multiple in place of one monomial. The far row itself becomes exactly
(0, …, 1, …, 0), in a fit and in a prediction alike.
"""

from dataclasses import replace
from typing import Self

import numpy as np

from skl_svm._runtime.arrays import Floats, Rows, dense
from skl_svm.gram import SMALL_ROWS
from skl_svm.prepare.monomials import graded_triangle, monomials
from skl_svm.prepare.origin import Origin

LEAST_SIZE = 1e-150
"""A monomial of this size is pivoted on after all others, and can still be divided by."""
# A row is far if it is this many times the typical row in some monomial. A nearer one loses fewer
# digits than a solver can spare.
_FAR = 1e5
# So many of the farthest rows are looked at, and so many get a coordinate, at a pass each.
_MOST_CANDIDATES, _MOST_FAR_ROWS = 1024, 32
# A constant column counts as this much narrower than any other, so that it is pivoted on last.
_CONSTANT_SPREAD = 1e-8


class Basis:
    """The coordinates ψ(x), of which the first is 1."""

    def __init__(self, origin: Origin, n_columns: int, degree: int) -> None:
        self.origin, self.n_columns = origin, n_columns
        self.monomials = monomials(n_columns, degree)

    @classmethod
    def around(cls, X: Rows, degree: int) -> Self:
        """Return the basis for these rows."""
        origin, psi = Origin.among(X), monomials(X.shape[1], degree)
        centred = dense(origin.taken_from(X))
        spreads = _spreads(centred)
        sizes, reach = psi(spreads[np.newaxis])[0], np.abs(centred / spreads).max(axis=1)
        sizes = np.maximum(sizes, LEAST_SIZE)
        far = np.flatnonzero(reach > _FAR ** (1 / degree))
        values = psi(centred[far[np.argsort(-reach[far])[:_MOST_CANDIDATES]]])
        pivots: list[int] = []
        terms, is_open = [], np.arange(len(psi)) > 0
        while len(pivots) < _MOST_FAR_ROWS:
            ratios = np.abs(values) * is_open / sizes
            if not ratios.max(initial=0) > _FAR:
                break
            row, pivot = np.unravel_index(ratios.argmax(), ratios.shape)
            pivots.append(int(pivot))
            terms.append(values[row] * is_open)
            _eliminate(values, terms[-1], pivots[-1])
            is_open[pivot] = False
        origin = replace(origin, far_pivots=np.array(pivots, np.intp), far_terms=np.array(terms))
        return cls(origin, X.shape[1], degree)

    def __len__(self) -> int:
        return len(self.monomials)

    def __call__(self, X: Rows) -> Floats:
        """Return ψ(x) for each row."""
        values = self.monomials(self.origin.taken_from(X))
        for terms, pivot in zip(self.origin.far_terms, self.origin.far_pivots, strict=True):
            _eliminate(values, terms, pivot)
        return values

    def sizes(self, X: Rows) -> Floats:
        """Return how large each monomial is on a typical one of these rows."""
        spreads = _spreads(dense(self.origin.taken_from(X)))
        return np.maximum(self.monomials(spreads[np.newaxis])[0], LEAST_SIZE)

    def taylor(self, series: Floats) -> Floats:
        """Return the usual features of the kernel Σ cₚ(x·z)ᵖ, by the monomials of x − m."""
        return self.monomials.taylor(series, self.origin.row(self.n_columns))

    def graded(self, features: Floats, sizes: Floats) -> Floats:
        """Restate features by ψ, and rotate them so that none has a part along a larger one."""
        R = graded_triangle(features, sizes)
        if len(self.origin.far_pivots) == 0:
            return R
        sizes = sizes.copy()
        R[:, self.origin.far_pivots], sizes[self.origin.far_pivots] = R @ self.origin.far_terms.T, 1
        return graded_triangle(R, sizes)


def _eliminate(values: Floats, terms: Floats, pivot: int) -> None:
    """Work entry by entry, so that no row's result depends on the others or on the BLAS."""
    multiples = values[:, pivot] / terms[pivot]
    values -= multiples[:, np.newaxis] * terms
    values[:, pivot] = multiples


def _spreads(centred: Floats) -> Floats:
    """Return the median of each column's sizes other than 0."""
    sizes = np.sort(np.abs(centred[:: max(1, len(centred) // SMALL_ROWS)]), axis=0)
    middles = len(sizes) - 1 - np.count_nonzero(sizes, axis=0) // 2
    spreads = sizes[middles, np.arange(sizes.shape[1])]
    spreads = np.where(spreads > 0, spreads, np.abs(centred).max(axis=0))
    spreads[spreads == 0] = _CONSTANT_SPREAD * spreads.min(where=spreads > 0, initial=1.0)
    return spreads
