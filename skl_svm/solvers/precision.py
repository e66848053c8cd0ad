"""float32 is a speed-up, never a result.

A method runs in float32, and the variables that decide its stop are checked in float64. Where
float32 is too coarse, it goes on in float64.
"""

from dataclasses import replace

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm.gram import Gram
from skl_svm.problems import GroupSums, Problem
from skl_svm.problems.solution import Solution, Status
from skl_svm.solvers.budget import Budget, Method

# A method aims at this share of tol. The rest is left for the error of unchecked variables. Each
# check corrects the gradient, so a second or third pass usually settles it.
_TOL_SHARES = 0.8, 0.6, 0.3
# float32 gives way once its typical error in the gradient reaches this.
_COARSE = 0.1
# The error of an unchecked variable is taken as this many times the largest among the checked ones,
# which are at least this many of each kind: any, those that are not 0, and the heaviest of those.
_SAFETY, _SAMPLE = 6.0, 16
# A variable is also checked if its error could widen the violation by more than this share of tol.
_NEGLIGIBLE = 0.1


def in_rising_precision(
    method: Method,
    Q: Gram,
    problem: Problem,
    budget: Budget,
    start: Solution,
    *,
    single: bool = True,
) -> Solution:
    """Run a method whose gradient is only ever updated, until float64 confirms its stop."""
    solution, first = start, Q.in_float32() if single else Q
    for working in (Q,) if first is Q else (first, Q):
        if working is not first:
            solution = Solution.at(Q, problem, solution.beta, solution.n_iter)
        for share in _TOL_SHARES:
            solution = method(working, problem, replace(budget, tol=share * budget.tol), solution)
            is_enough = solution.status is Status.DONE and not budget.needs_proof
            if is_enough or solution.status is Status.SLOW:
                return solution
            if solution.status is Status.COARSE:
                break
            solution = _checked(Q, working, problem, solution, budget.tol)
            if (violation := solution.violation(problem)) <= budget.tol:
                return (
                    replace(solution, status=Status.DONE) if solution.status.is_limit else solution
                )
            if solution.status.is_limit:
                return solution
            if violation > max(_COARSE, 2 * budget.tol):  # Another pass would miss as widely.
                break
    return replace(solution, status=Status.COARSE)


def is_too_coarse(Q: Gram, noise: float, violation: float) -> bool:
    """Tell whether Q's precision hides further progress, where ‖β · Q.scales.noise‖ is `noise`."""
    limit = _COARSE if Q.dtype == np.float32 else violation / 8
    return not noise * Q.scales.sizes.min() < limit


def _checked(Q: Gram, working: Gram, problem: Problem, solution: Solution, tol: float) -> Solution:
    """Correct some of the gradient, and bound the error that is left."""
    beta = problem.snapped(solution.beta, Q.scales.sizes)
    gradient = solution.gradient.copy()
    if beta is not solution.beta:
        gradient -= working.times(beta - solution.beta)
    error = solution.error + 2 * working.scales.product_error(beta)
    if working is Q or error.max() > _NEGLIGIBLE * tol:
        error = _correct(Q, working, problem, beta, gradient, solution.error, tol)
    return Solution(beta, gradient, error, solution.n_iter, solution.status)


def _correct(
    Q: Gram,
    working: Gram,
    problem: Problem,
    beta: Floats,
    gradient: Floats,
    last_error: Floats,
    tol: float,
) -> Floats:
    """Correct the gradient in place, on a sample and where it matters, and return its error."""
    from skl_svm.solvers import loops

    support, is_checked = np.flatnonzero(beta != 0), np.zeros(len(problem), dtype=bool)
    exact_error, noise = Q.scales.product_error(beta), working.scales.noise
    # A variable's own term errs in a way that no other shows.
    known = np.maximum(last_error, np.abs(beta) * noise * working.scales.sizes)
    offsets: Floats | float = 0.0
    if not isinstance(problem.equalities, GroupSums):  # One group then has several multipliers.
        offsets = problem.equalities.spread(problem.multipliers(beta, gradient))
    box = problem.lower, problem.upper, problem.equalities.ends
    chosen, drift = _sampled(beta, support, _SAMPLE), 0.0
    while len(chosen):
        exact = problem.targets[chosen] - Q.product(support, beta[support], chosen)
        unexplained = np.abs(exact - gradient[chosen]) - last_error[chosen]
        drift = max(drift, (unexplained / noise[chosen]).max())
        gradient[chosen], is_checked[chosen] = exact, True
        error = exact_error + np.where(is_checked, 0.0, known + _SAFETY * drift * noise)
        chosen = loops.doubtful(
            beta, gradient - offsets, *box, error, is_checked, _NEGLIGIBLE * tol
        )
    return error


def _sampled(beta: Floats, support: Indices, count: int) -> Indices:
    """Return about `count` rows of each kind: any, support vectors, and the heaviest of those."""
    is_chosen = np.zeros(len(beta), dtype=bool)
    is_chosen[:: max(1, len(beta) // count)] = True
    is_chosen[support[:: max(1, len(support) // count)]] = True
    is_chosen[support[np.argsort(-np.abs(beta[support]), kind="stable")[:count]]] = True
    return np.flatnonzero(is_chosen)
