"""A proximal step under the penalty ‖w‖₁, by the proximal Newton method.

Each direction minimises the loss's quadratic model plus ‖w‖₁, on a working set of columns: those in
use, and the worst violators (Yuan, Ho and Lin, "An improved GLMNET", 2012). With their signs fixed,
that is a dual `Problem` again, whose variables are the weights and whose rows are the columns of Z.
Along the direction, the chord of ‖w‖₁ bounds it from above, so the line search needs no change.
"""

from typing import Any

import numpy as np
from scipy import sparse

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm.gram import ComputedGram
from skl_svm.problems import Problem
from skl_svm.problems.equalities import NoSums
from skl_svm.problems.primal import l1_violations
from skl_svm.solvers import active_set, coordinate, costs
from skl_svm.solvers.proximal_step import Direction, ProximalStep
from skl_svm.solvers.systems import column_products, symmetric
from skl_svm.tiling import Features

# The working set has at least so many new columns, and else as many as are in use.
_FEWEST_NEW = 32
# Sweeps stop at this share of the columns' violation.
_INEXACTNESS = 0.1
# A ridge on the change, as a share of each column's curvature over all rows, bounds the model where
# the free rows are too few (Levenberg and Marquardt). It follows the length of the last step.
_FIRST_DAMPING, _LEAST_DAMPING, _DAMPING_FACTOR = 1e-6, 1e-13, 8.0
_MOST_ORTHANTS = 20


class LassoStep(ProximalStep):
    """It takes no rest, and one intercept at most. `tol` is for the columns' violation."""

    def __init__(self, *arguments: Any, tol: float, squares: Floats) -> None:
        """`squares` has each column's mean square."""
        super().__init__(*arguments)
        self._tol, self._damping, self._violation = tol, _FIRST_DAMPING, np.inf
        self._curvatures = np.append(squares, 1.0) * self._sigma.sum()

    def improve(self) -> bool:
        is_exact = super().improve()
        factor = 1 / _DAMPING_FACTOR if self.length > 0.5 else _DAMPING_FACTOR
        self._damping = min(factor * self._damping, 1.0)
        return is_exact and (self._violation <= self._tol or not self.decrement > 0)

    def _squared_norm(self) -> float:
        return 2 * float(np.abs(self._w).sum())

    def _promise(self, descent: Floats, change: Floats) -> tuple[float, float]:
        w, signs = self._w, np.sign(2 * self._w + change[:-1])  # No weight changes its sign.
        return float(descent @ change + (w - signs) @ change[:-1]), 0.0

    def _direction(self, free: Indices, descent: Floats) -> Direction:
        x, slopes = np.append(self._w, 0.0), descent + np.append(self._w, 0.0)
        unknowns, problem, self._violation = _orthant(x, slopes, self._damping * self._curvatures)
        Z, r = self._Z.columns(free, unknowns[:-1]), self._problem.equalities.spread(self._E[0])
        S, r, change = self._sigma[free], r[free], np.zeros(len(x))
        rival, is_done = costs.active_set(Z.width, Z.row_entries, len(Z)), False
        if rival > costs.FEWEST_SWEEPS * costs.sweep(Z.width, len(Z) * Z.row_entries):
            Q = problem.hessian(ComputedGram.on_features(_transposed(Z, r, np.sqrt(S))))
            goal = _INEXACTNESS * max(self._violation, self._tol)
            change[unknowns], is_done = coordinate.roughly(Q, problem, goal, rival)
        if not is_done and Z.width <= costs.LARGEST_SIDE:
            H = symmetric(column_products(Z, np.arange(len(Z)), S, r))
            change[unknowns] = _exactly(H, problem, change[unknowns])
        return Direction(change, 0.0, 0.0)


def least_point(H: Floats, x: Floats, slopes: Floats, tol: float) -> tuple[Floats, bool]:
    """Return the step from x = (w, b) that minimises ½ΔᵀHΔ − slopes·Δ + ‖w + Δw‖₁, and whether it
    is within `tol`."""
    ridge, moved = _LEAST_DAMPING * np.where(H.diagonal() > 0, H.diagonal(), 1.0), x.copy()
    for n_solved in range(_MOST_ORTHANTS):
        unknowns, problem, violation = _orthant(moved, slopes - H @ (moved - x), ridge)
        if n_solved and violation <= tol:  # Under a tiny C, any b has a slope within tol.
            break
        moved[unknowns] += _exactly(H[np.ix_(unknowns, unknowns)], problem, 0 * problem.targets)
    return moved - x, violation <= tol


def _orthant(x: Floats, slopes: Floats, ridge: Floats) -> tuple[Indices, Problem, float]:
    """Return a working set of x = (w, b), the problem of its change, and the worst violation."""
    w, violations = x[:-1], l1_violations(x[:-1], slopes[:-1])
    used, new = np.flatnonzero(w), np.flatnonzero((violations > 0) & (w == 0))
    new = new[np.argsort(-violations[new], kind="stable")[: max(_FEWEST_NEW, len(used))]]
    columns = np.sort(np.append(used, new))
    signs = np.append(np.sign(np.where(w == 0, slopes[:-1], w)[columns]), 0.0)
    unknowns = np.append(columns, len(w))
    problem = Problem(
        slopes[unknowns] - signs,
        lower=np.where(signs > 0, -x[unknowns], -np.inf),
        upper=np.where(signs < 0, -x[unknowns], np.inf),
        equalities=NoSums(np.array([len(unknowns)]), np.zeros(1)),
        ridge=ridge[unknowns],
    )
    return unknowns, problem, max(violations.max(), abs(slopes[-1]))


def _transposed(Z: Features, r: Floats, factors: Floats) -> Features:
    """Return [Z r]ᵀ, with each row of that matrix times its factor."""
    if Z.sparse is None:
        return Features(np.vstack([Z.dense.T, r]) * factors)
    parts = sparse.csr_array(Z.dense.T), Z.sparse.T.tocsr(), sparse.csr_array(r[np.newaxis])
    rows = sparse.vstack(parts, "csr")
    rows.data *= factors[rows.indices]
    return Features(np.empty((rows.shape[0], 0)), rows)


def _exactly(H: Floats, problem: Problem, change: Floats) -> Floats:
    """Solve for the variables that are free at this change, or would be."""
    H = H + np.diag(problem.slacks(np.ones(1)))
    gradient = problem.targets - H @ change
    face = np.flatnonzero(problem.violations(change, gradient) >= 0)
    H, part = H[np.ix_(face, face)], problem.on(face, change, gradient[face])
    change[face] = active_set.ascend(H, H.diagonal() ** 0.5, part, change[face], gradient[face])[0]
    return change
