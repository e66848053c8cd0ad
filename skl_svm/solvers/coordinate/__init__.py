"""Dual coordinate descent, with free intercepts by the method of multipliers.

    maximise  tᵀβ − ½‖Zᵀβ‖² − ½βᵀDβ − b₀ᵀδ − ½ρ‖δ‖²   within the bounds, for δ = Aβ − totals,

one β at a time, with w = Zᵀβ kept up to date (Hsieh and others, "A dual coordinate descent method
for large-scale linear SVM", 2008). The multipliers are b₀ + ρδ, and after each sweep b₀ takes that
value, which drives δ to 0.

Sweeps are cheap, but they crawl on correlated or unscaled columns. So their work is counted.
With a ridge, they take turns with conjugate gradients on the free variables (Moré and Toraldo, "On
the solution of large quadratic programming problems with bound constraints", 1991).
"""

import math
from dataclasses import replace

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from skl_svm._runtime.arrays import EPSILON, Floats, Indices
from skl_svm.gram import Gram
from skl_svm.problems import Problem
from skl_svm.problems.certificate import least_tol
from skl_svm.problems.primal import Primal
from skl_svm.problems.solution import Solution, Status
from skl_svm.solvers import costs
from skl_svm.solvers.budget import Budget

# ρ as a share of the typical ‖z‖². More slows every step, and less slows the intercept.
_RHO = 0.1
# Stopping a little inside tol saves most second checks.
_TOL_SHARE = 0.8
# All rows come back each time that the violation falls by this factor.
_FALL = 10
# So many sweeps repay themselves as a start for the next method.
_FIRST_SWEEPS = 2
# Sweeps may spend this share of the next method's cost. Less gives up on problems that they would
# solve, and more is wasted on the rest.
_PATIENCE = 1 / 3
# A turn has so many sweeps, and then so many steps of conjugate gradients.
_TURN_SWEEPS, _TURN_STEPS = 20, 120


def solve(Q: Gram, problem: Problem, budget: Budget, start: Solution) -> Solution:
    """Solve to `budget.tol`, and to a relative gap that is smaller still."""
    sweeps, goal = _Sweeps(Q, problem, start), _TOL_SHARE * budget.tol
    while (allowance := sweeps.allowance(budget)) > 0:
        sweeps.run(goal, allowance, budget.max_iter)
        if sweeps.violation <= goal:
            met = least_tol(problem, sweeps.beta, sweeps.gradient())
            if met <= budget.tol:  # Restoring the equalities may still spoil it.
                solution = sweeps.solution(Status.DONE)
                met = least_tol(problem, solution.beta, solution.gradient, solution.error)
                if met <= budget.tol:
                    return solution
            if sweeps.first_violation <= 3 * goal:  # No row that had left is to blame.
                goal *= max(_TOL_SHARE * budget.tol / met, 1 / _FALL)
        if status := budget.spent(sweeps.count, sweeps.violation):
            return sweeps.solution(status)
    return sweeps.solution(Status.SLOW)


def roughly(Q: Gram, problem: Problem, goal: float, allowance: float) -> tuple[Floats, bool]:
    """Sweep from zeros for so much work at most. Return β, and whether it seems within `goal`."""
    zeros = np.zeros(len(problem))
    sweeps = _Sweeps(Q, problem, Solution(zeros, problem.targets, zeros))
    while sweeps.violation > goal and sweeps.work < allowance:
        sweeps.run(goal, allowance - sweeps.work, math.inf)
    return sweeps.beta, sweeps.violation <= goal


class _Sweeps:
    """The state of the descent, and the work that it has cost."""

    def __init__(self, Q: Gram, problem: Problem, start: Solution) -> None:
        Z, n_rows, equalities = Q.features, len(problem), problem.equalities
        self._Q, self._problem, self._Z, self._start = Q, problem, Z, start
        self._visit_cost = costs.sweep(n_rows, len(Z.arrays[-1]), Z.dense.size) / n_rows

        beta, self.w, self._b = start.beta, np.zeros(Z.width), np.zeros(len(equalities.totals))
        if not beta.any() and equalities.totals.any():
            widths = problem.upper - problem.lower
            beta = widths * equalities.spread(equalities.totals / equalities.sums(widths))
            beta = beta.clip(problem.lower, problem.upper)
        # Under a tiny C, δ stays so small that only a large ρ moves the intercept.
        rho = max(_RHO * Q.scales.sizes.min() ** 2, 1 / (problem.upper - problem.lower).sum())
        self._rho = float(rho) if len(equalities.independent()) else 0.0
        self._table, self._order = np.zeros((n_rows, 7)), np.arange(n_rows)
        curvatures = np.maximum(Q.diagonal() + self._rho, EPSILON**2 * rho)
        groups, ridge = equalities.spread(np.arange(len(self._b))), problem.slacks(np.ones(1))
        columns = beta, problem.targets, problem.lower, problem.upper, curvatures, ridge, groups
        for place, column in enumerate(columns):
            self._table[:, place] = column
        self.beta, self.work = self._table[:, 0], 0.0
        if beta.any():
            self.w = Z.combination(beta)
            self._b = problem.multipliers(beta, self.gradient())

        self.count = start.n_iter
        self.first_violation = self.violation = self._firm = math.inf
        self.work = -_FIRST_SWEEPS * n_rows * self._visit_cost

    def allowance(self, budget: Budget) -> float:
        """Return the work that may still be spent before the next method is the better buy."""
        rival = budget.next_cost(int(self._problem.is_free(self.beta).sum()), math.inf)
        return _PATIENCE * rival - self.work

    def run(self, goal: float, allowance: float, most_sweeps: float) -> None:
        """Sweep over all rows, and then over those that still move."""
        from skl_svm.solvers.coordinate import loops

        equalities = self._problem.equalities
        # The sweep over all rows is wasted on a round that ends with it.
        most_visits = max(min(allowance, costs.LONGEST_CALL) / self._visit_cost, len(self.beta) + 1)
        longest = 10_000 if self._problem.ridge is None else _TURN_SWEEPS
        self._firm, self.first_violation, self.violation, n_sweeps, n_visits = loops.sweep(
            *self._Z.arrays,
            self._table,
            self._order,
            self.w,
            self._b,
            equalities.sums(self.beta) - equalities.totals,
            self._rho,
            max(self._firm, _FALL * goal),
            max(goal, min(self.violation, 3.0) / _FALL),
            self.count,
            int(min(most_sweeps - self.count, longest)),
            float(most_visits),
        )
        self.count += n_sweeps
        self.work += n_visits * self._visit_cost + costs.CALL / 2
        if n_sweeps == _TURN_SWEEPS == longest and self.violation > goal:
            self._step_on_face(np.flatnonzero(self._problem.is_free(self.beta)))

    def _step_on_face(self, free: Indices) -> None:
        """Run conjugate gradients, and go as far along their step as clipping it still gains."""
        beta, targets, lower, upper, curvatures, ridge, groups = self._table[free].T.copy()
        Z, groups, shape = self._Z[free], groups.astype(np.intp), (len(free), len(free))

        def moves(step: Floats) -> tuple[Floats, Floats]:
            return Z.combination(step), self._rho * np.bincount(groups, step, len(self._b))

        def scores(beta: Floats, w: Floats, b: Floats) -> Floats:
            return Z.times(w) + b[groups] + ridge * beta

        gradient = targets - scores(beta, self.w, self._b)
        H = LinearOperator(shape, lambda step: scores(step, *moves(step)), dtype=float)
        jacobi = LinearOperator(shape, lambda residual: residual / curvatures, dtype=float)
        direction = cg(H, gradient, maxiter=_TURN_STEPS, M=jacobi)[0]
        self.work += _TURN_STEPS * len(free) * self._visit_cost + 10 * costs.CALL
        for length in 0.5 ** np.arange(6):
            moved = (beta + length * direction).clip(lower, upper)
            dw, db = moves(step := moved - beta)
            if step @ gradient > step @ scores(step, dw, db) / 2:
                self.beta[free], self.w, self._b = moved, self.w + dw, self._b + db
                return

    def gradient(self) -> Floats:
        self.work += len(self._table) * self._visit_cost
        return self._problem.targets - self._Z.times(self.w) - self._problem.slacks(self.beta)

    def solution(self, status: Status) -> Solution:
        """Restore the equalities. That moves Zᵀβ, so a run that stops short keeps its own w."""
        gradient = self.gradient()
        beta = self._problem.feasible(self.beta, gradient)
        if status is Status.SLOW:  # The next method needs no proof, which costs several sweeps.
            unknown = np.full(len(beta), np.inf)
            squared_norm = float(self.w @ self.w + np.sum(beta * self._problem.slacks(beta)))
            primal = Primal(self.w, gradient, unknown, unknown, squared_norm, math.inf)
            return Solution(beta, gradient, unknown, self.count, status, primal)
        bare = replace(self._start, beta=beta, n_iter=self.count, status=status)
        return bare.with_weights(self._Q, self._problem, None if status is Status.DONE else self.w)
