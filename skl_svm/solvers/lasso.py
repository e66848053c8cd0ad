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
from skl_svm.solvers.systems import column_products
from skl_svm.tiling import Features

# The working set has at least so many new columns, and else as many as are in use.
_FEWEST_NEW = 32
# Sweeps stop at this share of the columns' violation. They begin only if so many are affordable.
_INEXACTNESS, _FEWEST_SWEEPS = 0.1, 20
# A ridge on the change, as a share of each column's curvature over all rows, bounds the model where
# the free rows are too few (Levenberg and Marquardt). It follows the length of the last step.
_FIRST_DAMPING, _DAMPING_FACTOR = 1e-6, 8.0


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
        w, implied = self._w, descent[:-1] + self._w
        violations = l1_violations(w, implied)
        self._violation = max(violations.max(), abs(descent[-1]))
        used, new = np.flatnonzero(w), np.flatnonzero((violations > 0) & (w == 0))
        new = new[np.argsort(-violations[new], kind="stable")[: max(_FEWEST_NEW, len(used))]]
        columns = np.sort(np.append(used, new))
        signs = np.append(np.sign(np.where(w == 0, implied, w)[columns]), 0.0)
        unknowns, at = np.append(columns, len(w)), np.append(w[columns], 0.0)
        problem = Problem(
            np.append(implied[columns], descent[-1]) - signs,
            lower=np.where(signs > 0, -at, -np.inf),
            upper=np.where(signs < 0, -at, np.inf),
            equalities=NoSums(np.array([len(at)]), np.zeros(1)),
            ridge=self._damping * self._curvatures[unknowns],
        )
        Z, r = self._Z.columns(free, columns), self._problem.equalities.spread(self._E[0])[free]
        change = np.zeros(len(descent))
        goal = _INEXACTNESS * max(self._violation, self._tol)
        change[unknowns] = _solved(Z, self._sigma[free], r, problem, goal)
        return Direction(change, 0.0, 0.0)


def _solved(Z: Features, S: Floats, r: Floats, problem: Problem, goal: float) -> Floats:
    """Solve with the Hessian [Z r]ᵀS[Z r] + D: by sweeps, for as long as they are the cheaper."""
    change, rival = np.zeros(len(problem)), costs.active_set(Z.width, Z.row_entries, len(Z))
    if rival > _FEWEST_SWEEPS * costs.sweep(Z.width, len(Z) * Z.row_entries) + 5 * costs.CALL:
        roots = np.sqrt(S)
        if Z.sparse is None:
            transposed = Features(np.vstack([Z.dense.T, r]) * roots)
        else:
            rows = sparse.vstack([sparse.csr_array(Z.dense.T), Z.sparse.T.tocsr(), r], "csr")
            rows.data *= roots[rows.indices]
            transposed = Features(np.empty((len(problem), 0)), rows)
        Q = problem.hessian(ComputedGram.on_features(transposed))
        change, is_done = coordinate.roughly(Q, problem, goal, rival)
        if is_done or Z.width > costs.LARGEST_SIDE:
            return change
    H = np.triu(column_products(Z, np.arange(len(Z)), S, r))
    H += np.triu(H, 1).T + np.diag(problem.slacks(np.ones(1)))
    gradient = problem.targets - H @ change
    face = np.flatnonzero(problem.violations(change, gradient) >= 0)
    H, part = H[np.ix_(face, face)], problem.on(face, change, gradient[face])
    change[face] = active_set.ascend(H, H.diagonal() ** 0.5, part, change[face], gradient[face])[0]
    return change
