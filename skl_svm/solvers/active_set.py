"""Finish a nearly optimal β exactly, by an active-set method.

If the bounded variables are the right ones, the optimum solves a linear system on the free ones:

    Q_FF Δβ + A_Fᵀb = g_F,   A_F Δβ = 0.

Each round frees the worst violators, takes that Newton step, and fixes each variable that meets a
bound on the way (Nocedal and Wright, "Numerical Optimization", section 16.5).
"""

import numpy as np
from scipy import linalg

from skl_svm._runtime.arrays import Floats, Indices, Mask
from skl_svm._runtime.threads import check_cancelled
from skl_svm.gram import Gram
from skl_svm.problems import Problem, Solution
from skl_svm.solvers.systems import cholesky

# A good start needs one to three rounds. These bound the cost of a bad one.
_MOST_ROUNDS, _MOST_IDLE_ROUNDS = 60, 3
_FEWEST_FREED = 32


def finish(Q: Gram, problem: Problem, solution: Solution) -> Solution:
    """Improve a solution until only rounding is left of its violation."""
    best, least_violation, idle_rounds = solution, solution.violation(problem), 0
    for _ in range(_MOST_ROUNDS):
        if idle_rounds == _MOST_IDLE_ROUNDS or solution.is_exact(problem):
            break
        # A wide face can be too ill-conditioned to give any gain, where a narrow one still does.
        face = _face(problem, solution, is_narrow=idle_rounds == 1)
        beta, gradient = solution.beta.copy(), solution.gradient[face]
        part = problem.on(face, beta, gradient)
        matrix = Q.subset(face).centred().square(np.arange(len(face)))
        beta[face], change = ascend(matrix, Q.scales.sizes[face], part, beta[face], gradient)
        solution = Solution.at(Q, problem, beta, solution.n_iter, solution.status)

        gain = change @ (gradient + solution.gradient[face]) / 2
        violation = solution.violation(problem)
        has_gained = gain > np.abs(change) @ solution.error[face] or violation < least_violation / 2
        idle_rounds = 0 if has_gained else idle_rounds + 1
        if violation < least_violation:
            best, least_violation = solution, violation
    return best


def _face(problem: Problem, solution: Solution, *, is_narrow: bool) -> Indices:
    """Return the free variables and the worst violators."""
    beta, residuals = solution.beta, problem.residuals(solution.beta, solution.gradient)
    n_free, n_movable = (
        problem.is_free(beta).sum(),
        np.sum(problem.violations(beta, residuals) >= 0),
    )
    n_freed = 2 * len(problem.equalities.totals) if is_narrow else max(_FEWEST_FREED, n_free // 2)
    return problem.working_set(beta, residuals, int(min(n_free + n_freed, n_movable)))


def ascend(
    matrix: Floats, sizes: Floats, problem: Problem, beta: Floats, gradient: Floats
) -> tuple[Floats, Floats]:
    """Follow the Newton step to its end, bending it at each bound that it meets.

    Return the new β, and its change with the digits that a large β cannot hold.
    """
    n = len(beta)
    is_moving, change = np.ones(n, dtype=bool), np.zeros(n)
    tableau = _Tableau(problem.equalities.matrix(), sizes)
    # The step is JJᵀg, and the columns of J span the directions that are still open.
    J = linalg.lapack.dtrtri(cholesky(matrix, sizes), lower=True, overwrite_c=True)[0].T
    for row in tableau.rows:
        _close_direction(J, row @ J)
    while True:
        check_cancelled()
        step = tableau.completed(is_moving * (J @ (is_moving * tableau.reduced(gradient) @ J)))
        bounds = np.where(step > 0, problem.upper, problem.lower)
        reach = np.divide(bounds - beta, step, out=np.full(n, np.inf), where=step != 0)
        blocker = reach.argmin()
        length = min(reach[blocker], 1.0)
        beta = (beta + length * step).clip(problem.lower, problem.upper)
        change = change + length * step
        if length == 1:
            return beta, change
        gradient = gradient - length * (matrix @ step)
        beta[blocker], is_moving[blocker] = bounds[blocker], False
        tableau.fix(blocker, is_moving)
        _close_direction(J, J[blocker])


def _close_direction(J: Floats, normal: Floats) -> None:
    """Make aᵀJ = 0 in place, given the `normal` aᵀJ."""
    unit = normal / (np.linalg.norm(normal) or 1.0)
    linalg.blas.dger(-1.0, unit, J @ unit, a=J.T, overwrite_a=True)


class _Tableau:
    """The equalities, each solved for a basic variable as in the simplex method.

    A's entries stay 0, 1 or −1, so steps keep Aβ exactly. The smallest rows are basic, since a
    large one's β is tiny and could not take up the others' rounding.
    """

    def __init__(self, A: Floats, sizes: Floats) -> None:
        self.rows, self._basic, self._sizes = A.copy(), np.zeros(len(A), np.intp), sizes
        is_independent = [self._pivot(row, sizes) for row in range(len(A))]
        self.rows, self._basic = self.rows[is_independent], self._basic[is_independent]

    def _pivot(self, row: int, sizes: Floats) -> bool:
        sizes = np.where(self.rows[row] != 0, sizes, np.inf)
        column = sizes.argmin()
        if np.isinf(sizes[column]):
            return False
        solved = self.rows[row] / self.rows[row, column]
        self.rows -= np.outer(self.rows[:, column], solved)
        self.rows[row], self._basic[row] = solved, column
        return True

    def fix(self, variable: np.intp, is_moving: Mask) -> None:
        """Replace a variable that has met its bound, if it is basic."""
        for row in np.flatnonzero(self._basic == variable):
            self._pivot(int(row), np.where(is_moving, self._sizes, np.inf))

    def reduced(self, gradient: Floats) -> Floats:
        """Return the reduced gradient, which is 0 on the basic variables."""
        return gradient - gradient[self._basic] @ self.rows

    def completed(self, step: Floats) -> Floats:
        """Set the basic variables' steps from the others'."""
        step[self._basic] = 0.0
        step[self._basic] = -(self.rows @ step)
        return step
