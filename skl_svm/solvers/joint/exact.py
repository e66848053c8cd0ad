"""Exact solves of the joint dual: whole, or by `newton` or a run of chunks where it is large.

An interior point's iterations do not grow with C or with bad scaling. A chunk holds the variables
that the last chunk left free and the worst violators, while the rest stay still.
"""

import math
from dataclasses import replace

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm.gram import LinearGram
from skl_svm.solvers import chunking
from skl_svm.solvers.joint import newton
from skl_svm.solvers.joint.costs import NEW_VARIABLES, Costs, has_few_columns
from skl_svm.solvers.joint.curvature import Curvature
from skl_svm.solvers.joint.finish import finish
from skl_svm.solvers.joint.low_rank import features_of
from skl_svm.solvers.joint.problem import JointProblem
from skl_svm.solvers.joint.qp import judged, solve_dense, solve_low_rank
from skl_svm.solvers.solution import Budget, Solution, Status

_MOST_IDLE_ROUNDS = 4
# Rounding seldom reaches this share of its bound, so a gain above it is progress.
_USUAL_ROUNDING = 1e-3


def solve(Q: Curvature, problem: JointProblem, budget: Budget, start: Floats) -> Solution:
    """Solve by whichever method looks cheapest from the feasible α `start`."""
    costs = Costs(Q.gram, problem, budget)
    counts = int(np.count_nonzero(start)), int(np.count_nonzero(problem.box.is_free(start)))
    chunked = costs.chunked(*counts)
    if costs.newton(*counts) < min(costs.dense(), costs.low_rank(), chunked):
        solution = newton.solve(Q, problem, budget, Q.solution_at(problem, start, 0, Status.DONE))
        return _by_chunks(Q, problem, budget, solution, np.empty(0, np.intp))
    if costs.dense() <= min(costs.low_rank(), chunked):
        return solve_dense(Q, problem, budget, np.zeros(len(problem)))
    if costs.low_rank() <= chunked:
        return _through_features(Q, problem, budget, costs)
    solution = Q.solution_at(problem, start, 0, Status.DONE)
    return _by_chunks(Q, problem, budget, solution, np.empty(0, np.intp))


def solve_whole(Q: Curvature, problem: JointProblem, budget: Budget) -> Solution:
    """Solve on all variables at once. An interior point has no use for a start."""
    if has_few_columns(Q.gram, problem.rivalries.n_classes):
        return _through_features(Q, problem, budget, Costs(Q.gram, problem, budget))
    return solve_dense(Q, problem, budget, np.zeros(len(problem)))


def _through_features(
    Q: Curvature, problem: JointProblem, budget: Budget, costs: Costs
) -> Solution:
    """Come near on a low-rank factor of the kernel, and go on from there with the kernel itself."""
    Z = features_of(Q.gram, costs.flat, costs.rank)
    solution = solve_low_rank(Q, problem, budget, Z)
    most_free = max(2 * problem.rivalries.n_classes * Z.shape[1], NEW_VARIABLES)
    if solution.status is Status.DONE and problem.box.is_free(solution.beta).sum() <= most_free:
        solution = finish(Q, problem, solution)
    if isinstance(Q.gram, LinearGram):
        return solution  # If it is short, `newton` goes on, with the digits that α cannot hold.
    free = np.flatnonzero(problem.box.is_free(solution.beta))
    return _by_chunks(Q, problem, budget, solution, free[:most_free])


def _by_chunks(
    Q: Curvature, problem: JointProblem, budget: Budget, solution: Solution, kept: Indices
) -> Solution:
    """Go on from a solution. The first chunk holds the variables `kept`."""
    best = solution
    least_violation, idle_rounds, gained = math.inf, 0, False
    while (solution := judged(Q, problem, solution)).status is Status.DONE:
        alpha, gradient, error = solution.beta, solution.gradient, solution.error
        violation = problem.violation(alpha, gradient, error)
        idle_rounds = 0 if gained or violation < least_violation else idle_rounds + 1
        best, least_violation = (
            problem.better(solution, best, budget.tol),
            min(violation, least_violation),
        )
        is_done = violation <= budget.tol or problem.violation(alpha, gradient, -error) <= 0
        if is_done or idle_rounds == _MOST_IDLE_ROUNDS:
            break
        if status := budget.spent(solution.n_iter, violation):
            solution = replace(solution, status=status)
            break
        chosen = _choose_chunk(problem, solution, kept, chunking.largest_chunk(budget))
        if len(chosen) == 0:
            break

        part = Q.subset(chosen)
        chunk = problem.on(chosen, alpha, gradient[chosen] + part.times(alpha[chosen]))
        step = solve_dense(part, chunk, budget.after(solution.n_iter), alpha[chosen])
        change = step.beta - alpha[chosen]
        gain = change @ (gradient[chosen] + step.gradient) / 2
        rounding = np.abs(change) @ error[chosen]
        gained = gain > _USUAL_ROUNDING * rounding
        if gain > -rounding:
            alpha, gradient = alpha.copy(), gradient - Q.product(chosen, change)
            alpha[chosen], kept = step.beta, chosen[chunk.box.is_free(step.beta)]
        n_iter = solution.n_iter + step.n_iter
        solution = Solution(alpha, gradient, Q.scales.product_error(alpha), n_iter, step.status)
    if solution.status is Status.OVERLAP:
        return solution
    return Q.solution_at(problem, best.beta, solution.n_iter, solution.status)


def _choose_chunk(
    problem: JointProblem, solution: Solution, kept: Indices, largest: int
) -> Indices:
    """Take the variables `kept`, then those that most want to move."""
    urge = problem.urge_to_move(solution.beta, solution.gradient)
    kept = kept[np.argsort(-urge[kept], kind="stable")[: largest - NEW_VARIABLES]]
    size = min(len(kept) + max(NEW_VARIABLES, len(kept)), largest, len(problem))
    urge[kept] = np.inf
    # Shuffling spreads ties over the classes, since only a cycle of them can move.
    order = np.random.default_rng(0).permutation(len(problem))
    chosen = order[np.argpartition(urge[order], -size)[-size:]]
    return problem.movable(np.sort(chosen), solution.beta)
