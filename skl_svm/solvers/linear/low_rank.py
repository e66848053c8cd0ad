"""CVXOPT's interior point on K = ZZᵀ, in O(nd²) an iteration and with no n×n matrix.

By Woodbury's identity, (D + ZZᵀ)⁻¹ = S − SZ(I + ZᵀSZ)⁻¹ZᵀS with S = D⁻¹ (Ferris and Munson,
"Interior-point methods for massive support vector machines", 2002).

That identity cancels digits as C‖z‖² grows. So CVXOPT gets a tamer neighbour of the problem, with
outsized columns scaled down and a huge C capped, and `newton` goes on from its answer.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from skl_svm._runtime.arrays import Floats
from skl_svm.gram import LinearGram
from skl_svm.gram.base import Scales
from skl_svm.gram.linear import Features
from skl_svm.solvers import interior_point
from skl_svm.solvers.linear import newton
from skl_svm.solvers.linear.judging import solution_at
from skl_svm.solvers.linear.systems import inverse_on_columns
from skl_svm.solvers.problem import Problem
from skl_svm.solvers.solution import Budget, Solution, Status

# In the tamer problem, C‖z‖² is at most this, and no column is this many times the smallest.
_WIDEST_BOX, _WIDEST_RATIO = 1e6, 100.0
# This share of Kᵢᵢ is added to D. It shortens the last steps, and keeps four digits of them.
_RIDGE = 1e-12
# CVXOPT's vectors, and the d×d matrices of a factorisation.
_VECTORS, _MATRICES = 60, 4


def bytes_needed(n_rows: int, width: int) -> int:
    """Return the peak memory of a solve, beside copies of the rows."""
    return 8 * (_VECTORS * n_rows + _MATRICES * width**2)


class LowRankHessian:
    """K = ZZᵀ"""

    def __init__(self, Z: Features, sizes: Floats) -> None:
        self._Z, self.sizes = Z, sizes

    def times(self, beta: Floats) -> Floats:
        return self._Z.times(self._Z.combination(beta))

    def inverse(self, diagonal: Floats) -> Callable[[Floats], Floats]:
        Z, S = self._Z, 1 / (diagonal + _RIDGE * self.sizes**2)
        solve_H = inverse_on_columns(Z, np.arange(len(Z)), S)
        return lambda right_side: S * (right_side - Z.times(solve_H(Z.combination(S * right_side))))


def solve(gram: LinearGram, problem: Problem, budget: Budget) -> Solution:
    """Solve exactly. An interior point has no use for a start."""
    Z, factors = _tamed(gram.features, float(np.median(problem.upper - problem.lower)))
    sizes = Scales.of(Z.squared_norms(), 0.0).sizes
    cap = _WIDEST_BOX / sizes.min() ** 2
    boxed = replace(problem, lower=problem.lower.clip(min=-cap), upper=problem.upper.clip(max=cap))
    point = interior_point.solve(LowRankHessian(Z, sizes), boxed, budget)

    w = factors * Z.combination(point.interior)
    if point.status is not Status.DONE:
        beta = problem.feasible(point.interior, problem.targets - gram.features.times(w))
        return solution_at(gram, problem, beta, w, point.n_iter, point.status)
    beta = point.rounded.clip(boxed.lower, boxed.upper)
    return newton.solve(gram, problem, budget, beta, w, point.n_iter, exact=True)


def _tamed(Z: Features, C: float) -> tuple[Features, Floats]:
    """Scale down the columns that are so large that their weights hardly feel the penalty."""
    spreads = np.sqrt(Z.mapped(np.square).combination(np.ones(len(Z))) / len(Z))
    largest = _WIDEST_RATIO * max(spreads.min(where=spreads > 0, initial=np.inf), C**-0.5)
    if spreads.max() <= largest:
        return Z, np.ones(Z.width)
    factors = largest / np.maximum(spreads, largest)
    return Z.scaled(factors), factors
