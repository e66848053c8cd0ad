"""Dual coordinate descent, with a free intercept by the method of multipliers.

    maximise  yᵀβ − ½‖Zᵀβ‖² − b₀Σβ − ½ρ(Σβ)²   within the bounds,

one β at a time, with w = Zᵀβ kept up to date (Hsieh and others, "A dual coordinate descent method
for large-scale linear SVM", 2008). The intercept is b₀ + ρΣβ, and after each sweep b₀ takes that
value, which drives Σβ to 0.

Sweeps are cheap, but they crawl on correlated or unscaled columns. So their work is counted, and
`newton` takes over once it promises to be done sooner. No clock takes part in that choice.
"""

import math

import numpy as np
from scipy import sparse

from skl_svm._runtime.arrays import Floats
from skl_svm.gram import SMALL_ROWS, LinearGram
from skl_svm.solvers.linear import newton
from skl_svm.solvers.linear.judging import balanced, shortfall, solution_at
from skl_svm.solvers.problem import Problem
from skl_svm.solvers.solution import Budget, Solution, Status

# ρ as a share of the typical ‖z‖². More slows every step, and less slows the intercept.
_RHO = 0.1
# Stopping a little inside tol saves most second checks.
_TOL_SHARE = 0.8
# All rows come back each time that the violation falls by this factor.
_FALL = 10
# Measured costs, in multiply-adds of BLAS (about 0.1 ns): a visit to a row, each of its entries,
# a return to Python, and the most work between two returns, which keeps Ctrl-C prompt.
_VISIT_COST, _DENSE_COST, _SPARSE_COST, _ROUND_COST, _LONGEST_ROUND = 400, 6, 20, 1e6, 2e9
# So many sweeps repay themselves as a start for Newton's method.
_FIRST_SWEEPS = 2
# Sweeps may spend this share of the cost of Newton's method in all, and this much on one halving
# of the violation. Less gives up on problems that they would solve, and more is wasted on the rest.
_PATIENCE, _PATIENCE_PER_HALVING = 0.5, 0.1


def solve(
    gram: LinearGram, problem: Problem, budget: Budget, start: Floats | None = None
) -> Solution:
    """Solve to `budget.tol`, or exactly where the problem is small."""
    is_small = len(problem) <= SMALL_ROWS
    sweeps, goal = _Sweeps(gram, problem, start), _TOL_SHARE * budget.tol
    while (allowance := sweeps.allowance()) > 0:
        sweeps.run(goal, allowance, budget.max_iter)
        if sweeps.violation <= goal:
            if is_small:
                break
            met = shortfall(problem, sweeps.beta, sweeps.gradient())
            if met <= budget.tol:  # Restoring Σβ = 0 may still spoil it.
                solution = sweeps.solution(Status.DONE)
                met = shortfall(problem, solution.beta, solution.gradient, solution.error)
                if met <= budget.tol:
                    return solution
            if sweeps.first_violation <= 3 * goal:  # No row that had left is to blame.
                goal *= max(_TOL_SHARE * budget.tol / met, 1 / _FALL)
        if status := budget.spent(sweeps.count, sweeps.violation):
            return sweeps.solution(status)
    return newton.solve(gram, problem, budget, sweeps.beta, sweeps.w, sweeps.count, exact=is_small)


class _Sweeps:
    """The state of the descent, and the work that it has cost."""

    def __init__(self, gram: LinearGram, problem: Problem, start: Floats | None) -> None:
        Z, n_rows = gram.features, len(problem)
        self._gram, self._problem, self._Z = gram, problem, Z
        rare = sparse.csr_array((n_rows, 0)) if Z.sparse is None else Z.sparse
        self._rows = Z.dense, rare.indptr, rare.indices, rare.data
        self._visit_cost = (
            _VISIT_COST + (_DENSE_COST * Z.dense.size + _SPARSE_COST * rare.nnz) / n_rows
        )
        self.w, self._intercept = np.zeros(Z.width), 0.0
        if start is None:
            start = np.zeros(n_rows)
        else:
            self.w = Z.combination(start)
            self._intercept = problem.intercept(start, problem.targets - Z.times(self.w))
        columns = start, problem.targets, problem.lower, problem.upper, gram.points.norms
        self._table, self._order = np.column_stack(columns), np.arange(n_rows)
        self.beta = self._table[:, 0]
        # Under a tiny C, Σβ stays so small that only a large ρ moves the intercept.
        least_rho = 1 / (problem.upper - problem.lower).sum()
        self._rho = float(max(_RHO * gram.scales.sizes.min() ** 2, least_rho))

        self.count = 0
        self.first_violation = self.violation = self._firm = self._milestone = math.inf
        self._work = self._work_at_milestone = -_FIRST_SWEEPS * n_rows * self._visit_cost

    def allowance(self) -> float:
        """Return the work that may still be spent before Newton's method is the better buy."""
        rival = newton.cost(self._Z, int(self._problem.is_free(self.beta).sum()))
        most = min(
            _PATIENCE * rival, max(self._work_at_milestone, 0) + _PATIENCE_PER_HALVING * rival
        )
        return most - self._work

    def run(self, goal: float, allowance: float, most_sweeps: float) -> None:
        """Sweep over all rows, and then over those that still move."""
        from skl_svm.solvers.linear import loops

        n_rows = len(self._table)
        # The sweep over all rows is wasted on a round that ends with it.
        most_visits = max(min(allowance, _LONGEST_ROUND) / self._visit_cost, n_rows + 1.0)
        outcome = loops.sweep(
            *self._rows,
            self._table,
            self._order,
            self.w,
            self._intercept,
            self._rho,
            max(self._firm, _FALL * goal),
            max(goal, min(self.violation, 3.0) / _FALL),
            self.count,
            int(min(most_sweeps - self.count, 10_000)),
            most_visits,
        )
        self._intercept, self._firm, self.first_violation, self.violation, n_sweeps, n_visits = (
            outcome
        )
        self.count += n_sweeps
        self._work += n_visits * self._visit_cost + _ROUND_COST
        if self.violation < self._milestone / 2:
            self._milestone, self._work_at_milestone = self.violation, self._work

    def gradient(self) -> Floats:
        self._work += len(self._table) * self._visit_cost
        return self._problem.targets - self._Z.times(self.w)

    def solution(self, status: Status) -> Solution:
        """Restore Σβ = 0. That moves Zᵀβ, so a fit that stops short keeps the w that it had."""
        problem = self._problem
        beta = balanced(problem, self.beta, self.gradient())
        w = None if status is Status.DONE else self.w
        return solution_at(self._gram, problem, beta, w, self.count, status)
