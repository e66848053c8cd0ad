"""Explicit features of a kernel Σ cₚ(x·z)ᵖ, which keep their digits far from 0.

The usual features φ(x) are weighted monomials of x. About an origin m they are φ(x) = Tψ(x − m),
where ψ holds the plain monomials. Far from 0 those of φ are nearly parallel, and what tells them
apart is lost in their rounding. But features may be rotated: with T = QR, the features Rψ(x − m)
give the same kernel, and the triangle R has taken out each one's part along the larger ones.

Householder's QR with sorted rows and pivoted columns keeps the small rows of such a matrix accurate
(Cox and Higham, "Stability of Householder QR factorization for weighted least squares problems").
"""

import math
from collections import Counter
from functools import lru_cache, reduce
from itertools import combinations_with_replacement

import numpy as np
from numpy.polynomial import polynomial
from scipy import linalg

from skl_svm._runtime.arrays import Floats, Indices, Rows, dense
from skl_svm.kernels import Kernel, Linear, Polynomial, Power, Product, Scaled, Shifted, Sum


def power_series(kernel: Kernel) -> Floats | None:
    """Return the cₚ of a kernel Σ cₚ(x·z)ᵖ, from c₀ on, or None if it is not one."""
    if not all(type(leaf) in (Linear, Polynomial) for leaf in kernel._leaves()):
        return None
    try:
        with np.errstate(over="ignore", invalid="ignore"):
            return _series(kernel)
    except TypeError:
        return None


def _series(kernel: Kernel) -> Floats:
    match kernel:
        case _ if not kernel._is_built_in:
            pass
        case Linear():
            return np.array([0.0, 1.0])
        case Polynomial():
            base = float(kernel.offset), float(kernel.scale)
            return polynomial.polypow(base, int(kernel.degree), maxpower=None)
        case Power():
            return polynomial.polypow(_series(kernel.operand), int(kernel.exponent), maxpower=None)
        case Sum():
            return reduce(polynomial.polyadd, map(_series, kernel.operands))
        case Product():
            return reduce(polynomial.polymul, map(_series, kernel.operands))
        case Scaled():
            return float(kernel.factor) * _series(kernel.operand)
        case Shifted():
            return polynomial.polyadd(_series(kernel.operand), [float(kernel.constant)])
    raise TypeError(f"{kernel!r} is no polynomial in x·z.")


def count_monomials(n_columns: int, degree: int) -> int:
    """Return the number of monomials up to a degree, with 1 among them."""
    return math.comb(n_columns + degree, degree)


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
