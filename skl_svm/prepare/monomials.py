"""Explicit features of a kernel Σ cₚ(x·z)ᵖ, which keep their digits far from 0.

The usual features φ(x) are weighted monomials of x. About an origin m they are φ(x) = Tψ(x − m),
where ψ holds the plain monomials. Far from 0 those of φ are nearly parallel, and what tells them
apart is lost in their rounding. But features may be rotated: with T = QR, the features Rψ(x − m)
give the same kernel, and the triangle R has taken out each one's part along the larger ones.

Householder's QR with sorted rows and pivoted columns keeps the small rows of such a matrix accurate
(Cox and Higham, "Stability of Householder QR factorization for weighted least squares problems").
"""

import math
import operator
from collections import Counter
from functools import lru_cache, partial
from itertools import combinations_with_replacement

import numpy as np
from numpy.polynomial import polynomial
from scipy import linalg
from sklearn.utils.extmath import row_norms

from skl_svm._runtime.arrays import Floats, Indices, Rows, dense
from skl_svm.gram.computed import LARGEST_ENTRY
from skl_svm.kernels.formula import Apply, Dot, Formula, evaluate, nodes, whole_power
from skl_svm.kernels.views import View
from skl_svm.prepare.origin import sample_of

# Past this many features, or this many values of theirs, their time and memory are too much.
_MOST_FEATURES, _MOST_VALUES = 2048, 2**26
# The range of a kernel is its largest value over the finest detail that a fit must resolve. From a
# wide one on, features are faster if they are few. From the widest on, only they keep the digits.
_WIDE_RANGE, _WIDEST_RANGE = 1e3, 1e6
# Where classes overlap β is about C, so the margin tells details of 1/C. These are C = 1e6 and 1.
_DETAILS = 1e-6, 1.0
# Features are few from this many rows for each.
_ROWS_PER_FEATURE = 10


def power_series(formula: Formula) -> tuple[View, Floats] | None:
    """Return the columns and the cₚ of a formula Σ cₚ(x·z)ᵖ, or None if it is not one."""
    maps = {
        operator.add: polynomial.polyadd,
        operator.mul: np.convolve,
        whole_power: partial(polynomial.polypow, maxpower=None),
    }
    leaves = [
        node for node in nodes(formula) if not (isinstance(node, Apply) and node.function in maps)
    ]
    views = {leaf.view if isinstance(leaf, Dot) else None for leaf in leaves}
    if len(views) > 1 or (view := views.pop()) is None or view != View(view.selections):
        return None
    return view, polynomial.polytrim(evaluate(formula, lambda _: np.array([0.0, 1.0]), maps))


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
        levels = [
            list(combinations_with_replacement(range(n_columns), p)) for p in range(degree + 1)
        ]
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


@lru_cache(maxsize=8)
def monomials(n_columns: int, degree: int) -> Monomials:
    """Return `Monomials`, whose tables are made once for many fits."""
    return Monomials(n_columns, degree)


def graded_triangle(matrix: Floats, sizes: Floats) -> Floats:
    """Return the R of matrix = QR, for columns that meet values of these sizes."""
    scaled = matrix * sizes
    order = np.argsort(-np.abs(scaled).max(axis=1), kind="stable")
    R, pivots = linalg.qr(scaled[order], mode="r", pivoting=True, check_finite=False)
    return R[:, pivots.argsort()] / sizes


def _orderings(term: tuple[int, ...]) -> int:
    return math.factorial(len(term)) // math.prod(map(math.factorial, Counter(term).values()))
