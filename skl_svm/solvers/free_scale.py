"""Solve a problem whose unit is part of its solution, as the ν classifier's margin ρ is.

`tol` applies once β and b are divided by ρ. So the problem is solved loosely and divided by its ρ
until that settles at about 1, and only then to `tol`. Each pass goes on from the last.
"""

from dataclasses import replace

import numpy as np

from skl_svm._runtime.arrays import Floats
from skl_svm.gram import SMALL_ROWS, Gram, shared
from skl_svm.problems import Problem, Solution, Status
from skl_svm.problems.overlap import hulls_meet, is_unresolved
from skl_svm.solvers import policy
from skl_svm.solvers.budget import Budget
from skl_svm.solvers.smo.active import MOST_ROWS

# A pass to this tol tells ρ well enough, unless ρ falls below this share of the unit.
_LOOSE_TOL, _SETTLED = 0.1, 0.5
# Passes to tol. Each moves ρ a little, which may put the violation just past it.
_TIGHT_PASSES = 3
# The margin of the groups' means is usually about this many times the optimum's.
_USUAL_FALL = 10.0
# A fit of one block asks about so often for each entry, with its gradients and checks.
_PASSES_OVER_ENTRIES = 4
# Bounds this much short of a guess's own catch the variables that rounding would leave free.
_JUST_UNDER = 1 - 1e-12


def solve_in_own_scale(
    Q: Gram, problem: Problem, solver: str, budget: Budget, guess: Floats | None
) -> tuple[Problem, Solution]:
    """Return the problem and its solution, both divided by ρ."""
    if guess is not None and guess.any():
        scale = np.abs(guess).sum() / np.abs(problem.equalities.totals).sum()
        problem = problem.scaled(np.array([_JUST_UNDER * scale]))
    else:
        scale, guess = _USUAL_FALL / _margin_of_means(Q, problem), None
        problem = problem.scaled(np.array([scale]))
    if len(Q) <= MOST_ROWS:  # Each pass would compute all of it.
        Q = shared(Q, _PASSES_OVER_ENTRIES, budget.cache_bytes)[0]
    loose = replace(budget, tol=max(budget.tol, _LOOSE_TOL), needs_proof=False)
    is_tight = guess is not None or solver == "cvxopt" or policy.is_small(Q)
    solution, n_tight = policy.starting_point(Q, problem, guess), 0
    while n_tight < _TIGHT_PASSES:
        solution = policy.solve(Q, problem, solver, budget if is_tight else loose, solution)
        rho = float(_margins(problem, solution)[0])
        if not rho > 0 or (rho <= _SETTLED and hulls_meet(Q, problem, solution.beta)):
            return problem, replace(solution, status=Status.OVERLAP)
        problem, solution = problem.scaled(np.array([1 / rho])), solution.scaled(problem, 1 / rho)
        if solution.status.is_limit or (is_tight and solution.violation(problem) <= budget.tol):
            return problem, solution
        n_tight, is_tight = n_tight + (is_tight and rho > _SETTLED), rho > _SETTLED
    if solution.primal is None and is_unresolved(Q, problem, solution, budget.tol):
        solution = replace(solution, status=Status.OVERLAP)
    return problem, solution


def _margin_of_means(Q: Gram, problem: Problem) -> float:
    """Return about ‖w‖²/Σα for a β that is even within each group."""
    sample = np.unique(np.linspace(0, len(Q) - 1, SMALL_ROWS).astype(np.intp))
    groups = problem.equalities.on(sample, np.zeros(len(problem)))
    beta = groups.spread(problem.equalities.totals / groups.sizes)
    rounding = np.abs(beta) @ Q.scales[sample].product_error(beta)
    return float(max(beta @ Q.product(sample, beta, sample), 1e6 * rounding) / np.abs(beta).sum())


def in_own_scale(problem: Problem, solution: Solution) -> tuple[Problem, Solution]:
    """Divide each machine of a solved batch by its ρ."""
    margins = _margins(problem, solution)
    has_margin = margins > problem.by_machine(np.maximum, solution.error)
    factors = 1 / np.where(has_margin, margins, 1.0)
    by_variable = factors.repeat(problem.sizes)
    beta, gradient, error = (
        by_variable * each for each in (solution.beta, solution.gradient, solution.error)
    )
    error += ~has_margin.repeat(problem.sizes)  # An error of a whole margin proves nothing.
    return problem.scaled(factors), replace(solution, beta=beta, gradient=gradient, error=error)


def _margins(problem: Problem, solution: Solution) -> Floats:
    """Return each ρ. At the optimum it is at least ‖w‖²/Σα, which stands in for it until then."""
    first, second = solution.multipliers(problem).reshape(-1, 2).T
    least = solution.squared_norms(problem) / problem.by_machine(np.add, np.abs(solution.beta))
    return np.where(second - first > least, (second - first) / 2, least)
