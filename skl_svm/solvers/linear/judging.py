"""When a linear solver is done, and what it hands back."""

import math

import numpy as np

from skl_svm._runtime.arrays import Floats
from skl_svm.gram import LinearGram
from skl_svm.solvers.primal import Primal
from skl_svm.solvers.problem import Problem
from skl_svm.solvers.solution import Solution, Status

# A violation of tol on many free rows adds up, so the relative gap is held to this share of tol.
_GAP_SHARE = 0.1
# From this error in a score on, Zᵀβ is worth a pass as a rival to the carried w.
_NOTABLE_DRIFT = 1e-7
# Past this violation Zᵀβ is mostly rounding, and the carried w is the better model.
_CREDIBLE = 1e-3


def shortfall(
    problem: Problem, beta: Floats, gradient: Floats, error: Floats | float = 0.0
) -> float:
    """Return the least tol that β meets, by its KKT violation and by its relative duality gap.

    The gap takes no α to rise past the largest so far, so that a huge C does not blow it up.
    """
    residuals = gradient - problem.intercept(beta, gradient)
    dual = problem.objective(beta, gradient)
    if not (dual > 0 and np.isfinite(residuals[0])):
        return math.inf
    limits = np.minimum(problem.upper - problem.lower, np.abs(beta).max())
    gap = limits @ np.maximum(problem.targets * residuals, 0.0) - beta @ residuals
    return max(problem.violation(beta, gradient, error), float(gap / dual) / _GAP_SHARE)


def balanced(problem: Problem, beta: Floats, gradient: Floats) -> Floats:
    """Restore Σβ. Spread over all the free rows, that moves w the least."""
    missing = problem.total - beta.sum()
    room = np.minimum(beta - problem.lower, problem.upper - beta)
    if room.sum() <= 2 * abs(missing):
        return problem.feasible(beta, gradient)
    return beta + room * (missing / room.sum())


def solution_at(
    gram: LinearGram, problem: Problem, beta: Floats, w: Floats | None, n_iter: int, status: Status
) -> Solution:
    """Return the solution with a feasible β, and with w, which by default is Zᵀβ."""
    snapped = problem.snapped(beta, gram.scales.sizes)
    # Snapping frees b only if no free row is left. Elsewhere, a tiny β may carry a huge column.
    if not problem.is_free(snapped).any():
        beta = snapped

    def judged(w: Floats | None) -> Solution:
        primal = Primal.of(gram, problem.targets, beta, w)
        return Solution(beta, primal.gradient, primal.error + primal.drift, n_iter, status, primal)

    solution = judged(w)
    if w is None or status is not Status.DONE or solution.error.max() < _NOTABLE_DRIFT:
        return solution
    # The objective barely holds a huge column's weight, so there w can stray where Zᵀβ does not.
    rival = judged(None)
    is_better = worst_violation(problem, rival) < min(worst_violation(problem, solution), _CREDIBLE)
    return rival if is_better else solution


def worst_violation(problem: Problem, solution: Solution) -> float:
    return problem.violation(solution.beta, solution.gradient, solution.error)
