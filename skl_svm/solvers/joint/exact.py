"""The joint dual by CVXOPT's interior point: whole, or as a run of chunks where it is large.

An interior point's iterations do not grow with C or with bad scaling. A chunk holds the free
variables and the worst violators, while the rest stay still.
"""

import math
from dataclasses import replace

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm.gram import Gram, LinearGram
from skl_svm.solvers import chunking, interior_point, qp
from skl_svm.solvers.interior_point import Equalities, Hessian
from skl_svm.solvers.joint.curvature import Curvature
from skl_svm.solvers.joint.finish import finish
from skl_svm.solvers.joint.low_rank import LowRankHessian
from skl_svm.solvers.joint.problem import JointProblem
from skl_svm.solvers.overlap import proves_overlap, within_resolution
from skl_svm.solvers.solution import Budget, Solution, Status

# Variables beside the free ones in a chunk. More take fewer rounds, each at a cubic cost.
_NEW_VARIABLES = 512
_MOST_IDLE_ROUNDS = 4
# A dense solve's cost in multiply-adds of a matrix product: per cubed variable, and per call.
_WORK_PER_CUBE, _WORK_PER_CALL = 16, 1e9
# A low-rank solve's iterations, and the cost of each for one variable and one class.
_LOW_RANK_ITERATIONS, _WORK_PER_ENTRY = 50, 1000


def bytes_needed(gram: Gram, n_classes: int) -> int:
    """Return the peak memory of solving a problem whole."""
    n_variables = len(gram) * (n_classes - 1)
    if isinstance(gram, LinearGram) and _has_low_rank(gram, n_classes):
        vectors = n_variables * (4 * n_classes + 60) + len(gram) * gram.width
        return qp.bytes_needed(n_classes * gram.width) + 8 * vectors
    return qp.bytes_needed(n_variables)


def _has_low_rank(gram: Gram, n_classes: int) -> bool:
    """Tell whether the columns give a much smaller system than the variables do."""
    is_large = len(gram) * (n_classes - 1) > _NEW_VARIABLES
    return isinstance(gram, LinearGram) and is_large and 2 * gram.width < len(gram)


def _whole_work(gram: Gram, n_classes: int, budget: Budget) -> float:
    n_variables = len(gram) * (n_classes - 1)
    if bytes_needed(gram, n_classes) > budget.cache_bytes:
        return math.inf
    if isinstance(gram, LinearGram) and _has_low_rank(gram, n_classes):
        per_variable = 2 * gram.width**2 + _WORK_PER_ENTRY * (n_classes + 8)
        return _LOW_RANK_ITERATIONS * (n_variables * per_variable + (n_classes * gram.width) ** 3)
    return _WORK_PER_CUBE * n_variables**3 + _WORK_PER_CALL


def _chunked_work(n_support: int, n_free: int, budget: Budget) -> float:
    chunk = min(n_free + max(_NEW_VARIABLES, n_free // 2), chunking.largest_chunk(budget))
    n_rounds = 6 + 8 * n_support / chunk
    return n_rounds * (_WORK_PER_CUBE * chunk**3 + _WORK_PER_CALL)


def expected_work(gram: Gram, n_classes: int, n_support: int, n_free: int, budget: Budget) -> float:
    """Estimate the cost of `solve` from an α with this many variables above 0, and free."""
    return min(_whole_work(gram, n_classes, budget), _chunked_work(n_support, n_free, budget))


def solve(Q: Curvature, problem: JointProblem, budget: Budget, start: Floats) -> Solution:
    """Solve whole or in chunks, whichever looks cheaper from the feasible α `start`."""
    counts = np.count_nonzero(start), np.count_nonzero(problem.box.is_free(start))
    if _whole_work(Q.gram, Q.rivalries.n_classes, budget) <= _chunked_work(*counts, budget):
        return solve_whole(Q, problem, budget)
    return _by_chunks(Q, problem, budget, Q.solution_at(problem, start, 0, Status.DONE))


def solve_whole(Q: Curvature, problem: JointProblem, budget: Budget) -> Solution:
    """Solve on all variables at once. An interior point has no use for a start."""
    if not (isinstance(Q.gram, LinearGram) and _has_low_rank(Q.gram, Q.rivalries.n_classes)):
        return _dense(Q, problem, budget, np.zeros(len(problem)))
    hessian = LowRankHessian(Q.gram, Q.rivalries, Q.scales.sizes)
    solution = _interior(Q, problem, budget, hessian, problem.box.targets)
    if solution.status is not Status.DONE:
        return solution
    if np.count_nonzero(problem.box.is_free(solution.beta)) <= chunking.largest_chunk(budget):
        solution = finish(Q, problem, solution)
    return _by_chunks(Q, problem, budget, solution)


def _dense(Q: Curvature, problem: JointProblem, budget: Budget, alpha: Floats) -> Solution:
    """Solve on the whole matrix, given any feasible α."""
    matrix = Q.semidefinite()
    # These targets give the semidefinite matrix the same gradient at α that Q has.
    targets = problem.box.targets - Q.times(alpha) + matrix @ alpha
    solution = _interior(Q, problem, budget, qp.DenseHessian(matrix, Q.scales.sizes), targets)
    del matrix
    if solution.status is Status.DONE:
        solution = finish(Q, replace(problem, box=within_resolution(Q, problem.box)), solution)
    return _judged(Q, problem, solution)


def _interior(
    Q: Curvature, problem: JointProblem, budget: Budget, hessian: Hessian, targets: Floats
) -> Solution:
    """Run CVXOPT, and put on its bound each variable that seems to belong there."""
    kept = problem.rivalries.independent_classes()
    equalities = Equalities(problem.rivalries.incidence()[kept], problem.outflow[kept])
    box = replace(within_resolution(Q, problem.box), targets=targets)
    point = interior_point.solve(hessian, box, budget, equalities)

    gradient = problem.box.targets - Q.times(point.interior)
    residual = gradient - problem.rivalries.leads(
        problem.central_intercepts(point.rounded, gradient)
    )
    alpha = problem.feasible(point.interior, residual)
    solution = _judged(Q, problem, Q.solution_at(problem, alpha, point.n_iter, point.status))
    if solution.status is not Status.DONE:
        return solution
    alpha = problem.feasible(point.rounded, residual)
    return Q.solution_at(problem, alpha, point.n_iter, point.status)


def _judged(Q: Curvature, problem: JointProblem, solution: Solution) -> Solution:
    if problem.box.is_hard and proves_overlap(Q, solution.beta, 1 - solution.gradient):
        return replace(solution, status=Status.OVERLAP)
    return solution


def _by_chunks(Q: Curvature, problem: JointProblem, budget: Budget, solution: Solution) -> Solution:
    least_violation, idle_rounds, gain = math.inf, 0, 0.0
    while (solution := _judged(Q, problem, solution)).status is Status.DONE:
        alpha, gradient, error = solution.beta, solution.gradient, solution.error
        violation = problem.violation(alpha, gradient, error)
        idle_rounds = 0 if gain > alpha @ error or violation < least_violation else idle_rounds + 1
        least_violation = min(least_violation, violation)
        is_done = violation <= budget.tol or problem.violation(alpha, gradient, -error) <= 0
        if is_done or idle_rounds == _MOST_IDLE_ROUNDS:
            break
        if status := budget.spent(solution.n_iter, violation):
            return replace(solution, status=status)
        chosen = _choose_chunk(problem, alpha, gradient, chunking.largest_chunk(budget))
        if len(chosen) == 0:
            break

        part = Q.subset(chosen)
        chunk = problem.on(chosen, alpha, gradient[chosen] + part.times(alpha[chosen]))
        step = _dense(part, chunk, budget.after(solution.n_iter), alpha[chosen])
        moved = alpha.copy()
        moved[chosen] = step.beta
        after = Q.solution_at(problem, moved, solution.n_iter + step.n_iter, step.status)
        gain = (after.beta - alpha) @ (gradient + after.gradient) / 2
        is_better = gain > -after.beta @ after.error
        solution = (
            after if is_better else replace(solution, n_iter=after.n_iter, status=step.status)
        )
    return solution


def _choose_chunk(problem: JointProblem, alpha: Floats, gradient: Floats, largest: int) -> Indices:
    """Take the free variables, then the bounded ones that most want to move."""
    # Shuffling spreads ties over the classes, since only a cycle of them can move.
    order = np.random.default_rng(0).permutation(len(problem))
    order = order[np.argsort(-problem.urge_to_move(alpha, gradient)[order], kind="stable")]
    is_free = problem.box.is_free(alpha)[order]
    free = order[is_free][: largest - _NEW_VARIABLES]
    n_new = min(max(_NEW_VARIABLES, len(free) // 2), largest - len(free))
    return problem.movable(np.sort(np.concatenate([free, order[~is_free][:n_new]])), alpha)
