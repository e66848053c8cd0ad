"""Explicit features of a kernel Σ cₚ(x·z)ᵖ, which keep their digits far from 0.

The usual features φ(x) are weighted monomials of x. About an origin m they are φ(x) = Tψ(x − m),
where ψ holds the plain monomials. Far from 0 those of φ are nearly parallel, and what tells them
apart is lost in their rounding. But features may be rotated: with T = QR, the features Rψ(x − m)
give the same kernel, and the triangle R has taken out each one's part along the larger ones.

Householder's QR with sorted rows and pivoted columns keeps the small rows of such a matrix accurate
(Cox and Higham, "Stability of Householder QR factorization for weighted least squares problems").

One row that is far out is huge in every monomial. Its score is then a small difference of huge
terms, which no weights in float64 can set. So Gaussian elimination takes that row's multiple out of
every row, and keeps the multiple in place of one monomial. The far row itself becomes exactly
(0, …, 1, …, 0), in a fit and in a prediction alike.
"""

import math
import operator
from collections import Counter
from dataclasses import replace
from functools import lru_cache, reduce
from itertools import combinations_with_replacement
from typing import Self

import numpy as np
from numpy.polynomial import polynomial
from scipy import linalg
from sklearn.utils.extmath import row_norms

from skl_svm._runtime.arrays import Floats, Indices, Rows, dense
from skl_svm.gram import SMALL_ROWS
from skl_svm.gram.computed import LARGEST_ENTRY
from skl_svm.kernels.formula import Apply, Dot, Formula, evaluate, nodes, whole_power
from skl_svm.kernels.views import View
from skl_svm.prepare.origin import Origin, sample_of

# Past this many features, or this many values of theirs, their time and memory are too much.
_MOST_FEATURES, _MOST_VALUES = 2048, 2**26
# The range of a kernel is its largest value over the finest detail that a fit must resolve. From a
# wide one on, features are faster if they are few. From the widest on, only they keep the digits.
_WIDE_RANGE, _WIDEST_RANGE = 1e3, 1e6
# Where classes overlap β is about C, so the margin tells details of 1/C. These are C = 1e6 and 1.
_DETAILS = 1e-6, 1.0
# Features are few from this many rows for each.
_ROWS_PER_FEATURE = 10
LEAST_SIZE = 1e-150
"""A monomial of this size is pivoted on after all others, and can still be divided by."""
# A row is far if it is this many times the typical row in some monomial. A nearer one loses fewer
# digits than a solver can spare.
_FAR = 1e5
# So many of the farthest rows are looked at, and so many get a coordinate, at a pass each.
_MOST_CANDIDATES, _MOST_FAR_ROWS = 1024, 32
# A constant column counts as this much narrower than any other, so that it is pivoted on last.
_CONSTANT_SPREAD = 1e-8


def power_series(formula: Formula) -> tuple[View, Floats] | None:
    """Return the columns and the cₚ of a formula Σ cₚ(x·z)ᵖ, or None if it is not one."""
    maps = {
        operator.add: np.polyadd,
        operator.mul: np.convolve,
        whole_power: lambda factor, exponent: reduce(np.convolve, [factor] * exponent, np.ones(1)),
    }
    leaves = [n for n in nodes(formula) if not (isinstance(n, Apply) and n.function in maps)]
    views = {leaf.view if isinstance(leaf, Dot) else None for leaf in leaves}
    if len(views) > 1 or (view := views.pop()) is None or view != View(view.selections):
        return None
    highest_first = evaluate(formula, lambda _: np.array([1.0, 0.0]), maps)
    return view, polynomial.polytrim(highest_first[::-1])


def count_monomials(n_columns: int, degree: int) -> int:
    """Return the number of monomials up to a degree, with 1 among them."""
    return math.comb(n_columns + degree, degree)


def features_fit(n_rows: int, n_columns: int, degree: int) -> bool:
    """Tell whether explicit features are few enough to hold."""
    count = count_monomials(n_columns, degree)
    return count <= _MOST_FEATURES and n_rows * count <= _MOST_VALUES


def needs_features(series: Floats, X: Rows, n_rows: int, *, is_alone: bool) -> bool:
    """Tell whether the term Σ cₚ(x·z)ᵖ is badly scaled on `X`, and has features few enough.

    Beside another term they are never faster, since its entries must be computed anyway.
    """
    n_columns, degree = X.shape[1], len(series) - 1
    if degree < 1 or not features_fit(n_rows, n_columns, degree):
        return False
    sample, varying = sample_of(X), np.append(0.0, series[1:])
    with np.errstate(over="ignore", invalid="ignore"):
        largest = polynomial.polyval(row_norms(X, squared=True).max(), varying)
    if not largest < LARGEST_ENTRY:
        return False  # Any Gram refuses it.
    K = polynomial.polyval(dense(sample @ sample.T), varying)
    typical_distance = np.median(K.diagonal() + K.diagonal()[:, np.newaxis] - 2 * K)
    detail = np.clip(typical_distance, *_DETAILS)
    rows_per_feature = n_rows / count_monomials(n_columns, degree)
    if is_alone and rows_per_feature >= _ROWS_PER_FEATURE:
        return bool(largest > _WIDE_RANGE * detail)
    if rows_per_feature < 2 and largest > _WIDEST_RANGE * detail:
        # So few rows can be separated (Cover, 1965), with a β that shrinks as the kernel grows.
        detail = max(detail, np.linalg.eigvalsh(K)[0])
    return bool(largest > _WIDEST_RANGE * detail)


class Monomials:
    """The monomials ψ up to a degree: by degree from 1 itself, then in lexicographic order.

    Stored weights follow that order, so it must not change.
    """

    def __init__(self, n_columns: int, degree: int) -> None:
        levels = [[*combinations_with_replacement(range(n_columns), p)] for p in range(degree + 1)]
        terms = [term for level in levels for term in level]
        place = {term: position for position, term in enumerate(terms)}
        self._levels = [slice(place[level[0]], place[level[-1]] + 1) for level in levels[1:]]
        # Each monomial is its parent times one column.
        self._parents = np.array([place[term[:-1]] for term in terms])
        self._columns = np.array([0, *(term[-1] for term in terms[1:])])
        lower = terms[: len(terms) - len(levels[-1])]
        self._times_column = np.array(
            [[place[tuple(sorted((*term, j)))] for term in lower] for j in range(n_columns)], int
        )
        self._degrees = np.array([len(term) for term in terms])
        self._multiplicities = np.array([_orderings(term) for term in terms], float)

    def __len__(self) -> int:
        return len(self._parents)

    def __call__(self, X: Rows) -> Floats:
        """Return ψ(x) for each row."""
        columns = np.ascontiguousarray(dense(X).T)
        values = np.ones((len(self), X.shape[0]))
        for level in self._levels:
            values[level] = values[self._parents[level]] * columns[self._columns[level]]
        return values.T

    def sizes(self, spreads: Floats) -> Floats:
        """Return how large each monomial is on columns of these sizes."""
        return np.maximum(self(spreads[np.newaxis])[0], LEAST_SIZE)

    def factors(self) -> list[tuple[Indices, Indices]]:
        """For each degree from 1 on, return the parent and the column of each monomial."""
        return [(self._parents[level], self._columns[level]) for level in self._levels]

    def taylor(self, series: Floats, origin: Floats) -> Floats:
        """Return T, with a row for each of the kernel's features and a column for each of ψ."""
        T, n_lower = np.zeros((len(self), len(self))), self._times_column.shape[1]
        T[0, 0] = 1.0
        for level in self._levels:  # Multiply each parent by mⱼ + (xⱼ − mⱼ).
            parents, columns = T[self._parents[level]], self._columns[level]
            T[level] = origin[columns, np.newaxis] * parents
            rows = np.arange(level.start, level.stop)[:, np.newaxis]
            T[rows, self._times_column[columns]] += parents[:, :n_lower]
        weights = np.sqrt(series[self._degrees] * self._multiplicities)
        return (weights[:, np.newaxis] * T)[weights > 0]


# Its tables are made once for many fits.
_monomials = lru_cache(maxsize=8)(Monomials)


class Basis:
    """The coordinates ψ(x), of which the first is 1."""

    def __init__(self, origin: Origin, n_columns: int, degree: int) -> None:
        self.origin, self.n_columns = origin, n_columns
        self.monomials = _monomials(n_columns, degree)

    @classmethod
    def around(cls, X: Rows, degree: int) -> Self:
        """Return the basis for these rows."""
        origin, psi = Origin.among(X), _monomials(X.shape[1], degree)
        centred = dense(origin.taken_from(X))
        spreads = _spreads(centred)
        sizes, reach = psi.sizes(spreads), np.abs(centred / spreads).max(axis=1)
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
        return self.monomials.sizes(_spreads(dense(self.origin.taken_from(X))))

    def taylor(self, series: Floats) -> Floats:
        """Return the usual features of the kernel Σ cₚ(x·z)ᵖ, by the monomials of x − m."""
        return self.monomials.taylor(series, self.origin.row(self.n_columns))

    def graded(self, features: Floats, sizes: Floats) -> Floats:
        """Restate features by ψ, and rotate them so that none has a part along a larger one."""
        R = _graded_triangle(features, sizes)
        if len(self.origin.far_pivots) == 0:
            return R
        sizes = sizes.copy()
        R[:, self.origin.far_pivots], sizes[self.origin.far_pivots] = R @ self.origin.far_terms.T, 1
        return _graded_triangle(R, sizes)


def _graded_triangle(matrix: Floats, sizes: Floats) -> Floats:
    """Return the R of matrix = QR, for columns that meet values of these sizes."""
    scaled = matrix * sizes
    order = np.argsort(-np.abs(scaled).max(axis=1), kind="stable")
    R, pivots = linalg.qr(scaled[order], mode="r", pivoting=True, check_finite=False)
    return R[:, pivots.argsort()] / sizes


def _orderings(term: tuple[int, ...]) -> int:
    return math.factorial(len(term)) // math.prod(map(math.factorial, Counter(term).values()))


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
