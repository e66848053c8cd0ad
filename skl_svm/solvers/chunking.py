"""Solve a large, ill-conditioned problem as a run of exact ones.

Cheap steps grow in number with C and with bad scaling, and an interior point's do not. So each
round gives it the free variables and the worst violators, and holds the rest still (Osuna, Freund
and Girosi, "An improved training algorithm for support vector machines", 1997). Where CVXOPT
is not installed, Newton's method solves each chunk.
"""

from dataclasses import replace

import numpy as np

from skl_svm._runtime.arrays import Indices
from skl_svm.gram import Gram
from skl_svm.problems import Problem, Solution, Status
from skl_svm.problems.overlap import proves_overlap
from skl_svm.solvers import costs, interior_point, newton
from skl_svm.solvers.budget import Budget, Method

_MOST_IDLE_ROUNDS = 4
# Rounding seldom reaches this share of its bound, so a gain above it is progress.
_USUAL_ROUNDING = 1e-3


def solve(Q: Gram, problem: Problem, budget: Budget, start: Solution) -> Solution:
    """Solve in chunks that fit the cache."""
    solution, chosen = Solution.at(Q, problem, start.beta, start.n_iter), None
    if problem.is_hard and start.beta.any() and not _ends(Q, problem, solution, budget.tol):
        # Begin anew on the heaviest variables, so that each chunk can hold all the support.
        by_beta = np.argsort(start.beta, kind="stable")
        chosen = np.union1d(
            by_beta[: costs.NEW_VARIABLES // 2], by_beta[-costs.NEW_VARIABLES // 2 :]
        )
        solution = Solution.at(Q, problem, np.zeros(len(problem)), start.n_iter)
    best, idle_rounds, work = solution, 0, 0.0
    while not (status := _ends(Q, problem, solution, budget.tol)):
        if status := budget.spent(solution.n_iter, solution.violation(problem)):
            break
        if chosen is None:
            n_free = int(problem.is_free(solution.beta).sum())
            count = n_free + max(costs.NEW_VARIABLES, n_free // 2)
            residuals = problem.residuals(solution.beta, solution.gradient)
            chosen = problem.working_set(
                solution.beta, residuals, min(count, costs.largest_chunk(budget.cache_bytes))
            )
        work += costs.interior_point(len(chosen))
        budget.check_work(work)
        solution, has_gained = _moved(Q, problem, budget, solution, chosen)
        is_closer = solution.violation(problem) < best.violation(problem)
        best = solution if is_closer else best
        idle_rounds = 0 if has_gained or is_closer else idle_rounds + 1
        if idle_rounds == _MOST_IDLE_ROUNDS or (len(chosen) == len(problem) and not has_gained):
            return replace(best, n_iter=solution.n_iter, status=Status.DONE)
        chosen = None
    return replace(solution, status=status)


def _ends(Q: Gram, problem: Problem, solution: Solution, tol: float) -> Status | None:
    may_overlap = problem.is_hard or problem.has_free_scale
    if may_overlap and proves_overlap(Q, solution.beta, problem.targets - solution.gradient):
        return Status.OVERLAP
    if solution.violation(problem) <= tol or solution.is_exact(problem):
        return Status.DONE
    return solution.status if solution.status.is_limit else None


def _moved(
    Q: Gram, problem: Problem, budget: Budget, solution: Solution, chosen: Indices
) -> tuple[Solution, bool]:
    """Solve for the chosen variables, and tell whether that gained more than rounding."""
    beta, gradient = solution.beta[chosen], solution.gradient[chosen]
    can_rise, can_fall = beta < problem.upper[chosen], beta > problem.lower[chosen]
    is_movable = problem.equalities.on(chosen, solution.beta).movable(can_rise, can_fall)
    if not is_movable.any():
        return solution, False
    chosen, beta, gradient = chosen[is_movable], beta[is_movable], gradient[is_movable]
    Q_part = Q.subset(chosen)
    part = problem.on(chosen, solution.beta, gradient + Q_part.times(beta))
    if problem.is_hard and np.count_nonzero(beta) == np.count_nonzero(solution.beta):
        cone = problem.equalities.on(chosen, np.zeros(len(problem)))
        part = replace(part, targets=problem.targets[chosen], equalities=cone, is_hard=True)
    method: Method = interior_point.on_entries if interior_point.is_installed() else newton.solve
    step = method(Q_part, part, budget, Solution(beta, gradient, gradient, solution.n_iter))

    moved, change = solution.beta.copy(), step.beta - beta
    moved[chosen] = step.beta
    after = Solution.at(Q, problem, moved, step.n_iter, step.status)
    gain = change @ (gradient + after.gradient[chosen]) / 2
    rounding = np.abs(change) @ (solution.error + after.error)[chosen]
    # A solve that was cut short may be worse than what we had. A proof of overlap is kept.
    if gain > -rounding or step.status is Status.OVERLAP:
        return after, bool(gain > _USUAL_ROUNDING * rounding)
    return replace(solution, n_iter=step.n_iter, status=step.status), False
