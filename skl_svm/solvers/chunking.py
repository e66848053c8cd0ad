"""Solve a large, ill-conditioned problem as a run of exact ones.

SMO's steps grow with C and with bad scaling, and an interior point's do not. So each round gives
the QP the free rows and the worst violators, and holds the rest still (Osuna, Freund and Girosi,
"An improved training algorithm for support vector machines", 1997).
"""

from dataclasses import replace

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm.gram import Gram
from skl_svm.solvers import qp
from skl_svm.solvers.overlap import proves_overlap
from skl_svm.solvers.problem import Problem
from skl_svm.solvers.solution import Budget, Solution, Status

# Rows beside the free ones in a chunk. More take fewer rounds, each at a cubic cost.
_NEW_ROWS = 512
_MOST_IDLE_ROUNDS = 4
# A QP's cost in SMO's unit, one step's pass over one row: per cubed row, and per call.
_WORK_PER_CUBE, _WORK_PER_CALL = 0.4, 2e7


def largest_chunk(budget: Budget) -> int:
    return max(2 * _NEW_ROWS, qp.most_rows(budget.cache_bytes))


def expected_work(n_rows: int, n_free: int, budget: Budget) -> float:
    """Estimate the cost of solving a problem with this many free rows, in SMO's unit."""
    chunk = min(n_rows, n_free + max(_NEW_ROWS, n_free // 2))
    if chunk > largest_chunk(budget):
        return np.inf
    n_rounds = 1 if chunk == n_rows else 2 + n_rows / chunk / 2
    return n_rounds * (_WORK_PER_CUBE * chunk**3 + _WORK_PER_CALL)


def solve(gram: Gram, problem: Problem, budget: Budget, start: Floats | None = None) -> Solution:
    """Solve in chunks that fit the cache."""
    beta = np.zeros(len(problem)) if start is None else start
    rows = None
    if problem.is_hard and beta.any():
        # Begin anew on the heaviest rows, so that each chunk can hold all the support.
        by_beta = np.argsort(beta, kind="stable")
        rows = np.union1d(by_beta[: _NEW_ROWS // 2], by_beta[-_NEW_ROWS // 2 :])
        beta = np.zeros(len(problem))
    gradient, error = problem.targets - gram.times(beta), gram.scales.product_error(beta)
    n_iter, idle_rounds, least_violation, status = 0, 0, np.inf, None
    while status is None:
        if rows is None:
            rows = _choose_chunk(problem, beta, gradient, largest_chunk(budget))
        part = gram.subset(rows)
        step = qp.solve(part, _chunk(part, problem, rows, beta, gradient), budget.after(n_iter))
        n_iter += step.n_iter

        moved = beta.copy()
        moved[rows] = step.beta
        moved_gradient = problem.targets - gram.times(moved)
        moved_error = gram.scales.product_error(moved)
        gain = problem.objective(moved, moved_gradient) - problem.objective(beta, gradient)
        rounding = np.abs(beta) @ error + np.abs(moved) @ moved_error
        # A QP that was cut short may be worse than what we had. A proof of overlap is kept.
        if gain > -rounding or step.status is Status.OVERLAP:
            beta, gradient, error = moved, moved_gradient, moved_error

        violation = problem.violation(beta, gradient, error)
        idle_rounds = 0 if gain > rounding or violation < least_violation else idle_rounds + 1
        least_violation = min(least_violation, violation)
        if problem.is_hard and proves_overlap(gram, beta, problem.targets - gradient):
            status = Status.OVERLAP
        elif violation <= budget.tol or problem.violation(beta, gradient, -error) == 0:
            status = Status.DONE
        else:
            is_stuck = idle_rounds == _MOST_IDLE_ROUNDS or len(rows) == len(problem)
            status = budget.spent(n_iter, violation) or (Status.DONE if is_stuck else None)
        rows = None
    return Solution(beta, gradient, error, n_iter, status)


def _chunk(part: Gram, problem: Problem, rows: Indices, beta: Floats, gradient: Floats) -> Problem:
    """Return the problem on `rows`, whose Gram is `part`, with the other rows held still."""
    if np.count_nonzero(beta[rows]) < np.count_nonzero(beta):
        return problem.on_rows(rows, beta, gradient[rows] + part.times(beta[rows]))
    alone = problem.on_rows(rows, beta, problem.targets[rows])
    return replace(alone, total=problem.total, is_hard=problem.is_hard)


def _choose_chunk(problem: Problem, beta: Floats, gradient: Floats, largest: int) -> Indices:
    """Take the free rows, then the bounded rows of each end that most want to move."""
    free = np.flatnonzero(problem.is_free(beta))
    n_new = max(_NEW_ROWS, len(free) // 2)
    if len(free) + n_new > largest:
        n_new = _NEW_ROWS
        urge = problem.urge_to_move(beta, gradient)[free]
        free = free[np.argsort(-urge, kind="stable")[: largest - n_new]]
    by_gradient = np.argsort(gradient, kind="stable")
    rising = by_gradient[(beta == problem.lower)[by_gradient]][::-1]
    falling = by_gradient[(beta == problem.upper)[by_gradient]]
    n_rising = max(n_new // 2, n_new - len(falling))
    n_falling = max(n_new // 2, n_new - len(rising))
    return np.sort(np.concatenate([free, rising[:n_rising], falling[:n_falling]]))
