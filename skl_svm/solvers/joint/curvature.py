"""The matrix Q of the joint dual, as a Gram on its variables."""

from dataclasses import replace

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm.gram import Gram
from skl_svm.gram.base import Scales
from skl_svm.solvers.active_set import centred
from skl_svm.solvers.joint.problem import JointProblem, Rivalries
from skl_svm.solvers.solution import Solution, Status


class Curvature(Gram):
    """Q_vw = K_ii' a_v·a_w, up to terms that the intercepts absorb."""

    def __init__(self, gram: Gram, rivalries: Rivalries) -> None:
        self.gram, self.rivalries = gram, rivalries
        self.dtype, self.entry_cost, self.compiled = gram.dtype, gram.entry_cost, gram.compiled
        scales = gram.scales[rivalries.rows]
        self.scales = Scales(2**0.5 * scales.sizes, 2**0.5 * scales.noise)  # ‖a‖ = √2

    def block(self, rows: Indices, columns: Indices | None = None) -> Floats:
        left, right = self.rivalries[rows], self._at(columns)
        return self.gram.block(left.rows, right.rows) * (left.incidence().T @ right.incidence())

    def semidefinite(self) -> Floats:
        """Return a whole matrix with Q's curvature along Aα = 0, and no negative curvature."""
        rows, position = np.unique(self.rivalries.rows, return_inverse=True)
        K = centred(self.gram.square(rows), self.gram.scales.sizes[rows])
        A = self.rivalries.incidence()
        Q = A.T @ A
        Q *= K.take(position, axis=0).take(position, axis=1)
        return Q

    def product(
        self, columns: Indices, coefficients: Floats, rows: Indices | None = None
    ) -> Floats:
        support, sources = _compact(self.rivalries[columns], len(self.gram))
        wanted, targets = _compact(self._at(rows), len(self.gram))
        B = sources.coefficients(coefficients, len(support))
        everywhere = len(wanted) == len(self.gram)
        return targets.margins(self.gram.product(support, B, None if everywhere else wanted))

    def subset(self, rows: Indices) -> "Curvature":
        return Curvature(self.gram, self.rivalries[rows])

    def scores(self, B: Floats) -> Floats:
        """Return KB."""
        support = np.flatnonzero(B.any(axis=1))
        return self.gram.product(support, B[support])

    def solution_at(
        self, problem: JointProblem, alpha: Floats, n_iter: int, status: Status
    ) -> Solution:
        """Put a feasible α's dust on its bounds, and compute its gradient anew."""
        alpha = problem.box.snapped(alpha, self.scales.sizes)
        gradient = problem.box.targets - self.times(alpha)
        return Solution(alpha, gradient, self.scales.product_error(alpha), n_iter, status)

    def scaled(self, solution: Solution, scale: float) -> Solution:
        """Scale a whole problem's model by a factor of at most 1, which keeps α feasible."""
        alpha, gradient = scale * solution.beta, 1 - scale * (1 - solution.gradient)
        return replace(solution, beta=alpha, gradient=gradient, error=scale * solution.error)

    def intercept_shifts(self, solution: Solution) -> Floats:
        """Return what the Gram's centring adds to each intercept, less the mean of that."""
        B = self.rivalries.coefficients(solution.beta, len(self.gram))
        shifts = self.gram.dropped_terms() @ B
        return shifts - shifts.mean()

    def _at(self, variables: Indices | None) -> Rivalries:
        return self.rivalries if variables is None else self.rivalries[variables]


def _compact(rivalries: Rivalries, n_rows: int) -> tuple[Indices, Rivalries]:
    """Return the rows that the variables are on, and the variables by position among those."""
    is_used = np.zeros(n_rows, dtype=bool)
    is_used[rivalries.rows] = True
    return np.flatnonzero(is_used), replace(rivalries, rows=(is_used.cumsum() - 1)[rivalries.rows])
