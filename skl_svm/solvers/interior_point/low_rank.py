"""An interior point on Q = ZZᵀ, in O(nd²) an iteration and with no n×n matrix.

By Woodbury's identity, (D + ZZᵀ)⁻¹ = S − SZ(I + ZᵀSZ)⁻¹ZᵀS with S = D⁻¹ (Ferris and Munson,
"Interior-point methods for massive support vector machines", 2002).

That identity cancels digits as C‖z‖² grows. So CVXOPT gets a milder neighbour of the problem, with
outsized columns scaled down and a huge C capped, and its answer is a start for Newton's method.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from skl_svm._runtime.arrays import Floats
from skl_svm.gram.base import Scales
from skl_svm.gram.joint import AnyFeatures, Factored
from skl_svm.problems import Problem
from skl_svm.problems.solution import Solution, Status
from skl_svm.solvers.budget import Budget
from skl_svm.solvers.interior_point import cone
from skl_svm.solvers.systems import inverse_on_columns

# In the milder problem, C‖z‖² is at most this, and no column is this many times the smallest.
_WIDEST_BOX, _WIDEST_RATIO = 1e6, 100.0
# This share of Qᵢᵢ is added to D. It shortens the last steps, and keeps four digits of them.
_RIDGE = 1e-12


class LowRankHessian:
    """Q = Z diag(shares) Zᵀ"""

    def __init__(self, Z: AnyFeatures, shares: Floats) -> None:
        self._Z, self._shares = Z, shares
        self.sizes = Scales.of(Z.mapped(np.square).times(shares), 0.0).sizes

    def weights(self, beta: Floats) -> Floats:
        return self._shares * self._Z.combination(beta)

    def times(self, beta: Floats) -> Floats:
        return self._Z.times(self.weights(beta))

    def inverse(self, diagonal: Floats) -> Callable[[Floats], Floats]:
        Z, S = self._Z, 1 / (diagonal + _RIDGE * self.sizes**2)
        solve_H = inverse_on_columns(Z, np.arange(len(Z)), S, 1 / self._shares)
        return lambda right_side: S * (right_side - Z.times(solve_H(Z.combination(S * right_side))))


def solve(Q: Factored, problem: Problem, budget: Budget, start: Solution) -> Solution:
    """Come near the optimum. An interior point has no use for a start."""
    Z, widths = Q.features, problem.upper - problem.lower
    hessian = LowRankHessian(Z, _column_shares(Z, float(np.median(widths))))
    cap = _WIDEST_BOX / hessian.sizes.min() ** 2
    milder = problem
    if not problem.equalities.totals.any():  # A cap could put other totals out of reach.
        milder = replace(
            problem, lower=problem.lower.clip(min=-cap), upper=problem.upper.clip(max=cap)
        )
    point = cone.solve(hessian, milder, budget, start.n_iter)

    w, is_done = hessian.weights(point.interior), point.status is Status.DONE
    beta = (point.rounded if is_done else point.interior).clip(milder.lower, milder.upper)
    beta = problem.feasible(beta, problem.residuals(beta, problem.targets - Z.times(w)))
    status = Status.COARSE if is_done else point.status
    return replace(start, beta=beta, n_iter=point.n_iter, status=status).with_weights(Q, problem, w)


def _column_shares(Z: AnyFeatures, C: float) -> Floats:
    """Scale down the columns that are so large that their weights hardly feel the penalty."""
    squares = Z.mapped(np.square).combination(np.ones(len(Z))) / len(Z)
    largest = _WIDEST_RATIO**2 * max(squares.min(where=squares > 0, initial=np.inf), 1 / C)
    return np.divide(largest, squares, out=np.ones(Z.width), where=squares > largest)
