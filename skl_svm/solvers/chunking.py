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
NEW_ROWS = 512
_MOST_IDLE_ROUNDS = 4


def largest_chunk(budget: Budget) -> int:
    return max(2 * NEW_ROWS, qp.most_rows(budget.cache_bytes))


def solve(gram: Gram, problem: Problem, budget: Budget, start: Floats | None = None) -> Solution:
    """Solve in chunks that fit the cache."""
    beta = np.zeros(len(problem)) if start is None else start.copy()
    gradient, error = problem.targets - gram.times(beta), gram.scales.product_error(beta)
    n_iter, idle_rounds, status = 0, 0, None
    least_violation = np.inf
    while status is None:
        rows = _choose_chunk(problem, beta, gradient, largest_chunk(budget))
        if problem.is_hard and n_iter == 0:
            # From here on the chunk holds all the support, so it is a hard problem of its own.
            beta[:], gradient = 0.0, problem.targets
        part = gram.subset(rows)
        chunk = problem.on_rows(rows, beta, gradient[rows] + part.times(beta[rows]))
        if problem.is_hard and np.count_nonzero(beta[rows]) == np.count_nonzero(beta):
            chunk = replace(chunk, targets=problem.targets[rows], total=0.0, is_hard=True)
        step = qp.solve(part, chunk, budget.after(n_iter))
        n_iter += step.n_iter

        before = problem.objective(beta, gradient)
        moved = beta.copy()
        moved[rows] = step.beta
        moved_gradient = problem.targets - gram.times(moved)
        error = np.maximum(error, gram.scales.product_error(moved))
        gain = problem.objective(moved, moved_gradient) - before
        if gain > -np.abs(moved) @ error or step.status is Status.OVERLAP:
            beta, gradient = moved, moved_gradient
        error = gram.scales.product_error(beta)

        violation = problem.violation(beta, gradient, error)
        gained = gain > np.abs(beta) @ error or violation < least_violation
        idle_rounds = 0 if gained else idle_rounds + 1
        least_violation = min(least_violation, violation)
        if problem.is_hard and proves_overlap(gram, beta, problem.targets - gradient):
            status = Status.OVERLAP
        elif violation <= budget.tol or problem.violation(beta, gradient, -error) == 0:
            status = Status.DONE
        else:
            status = budget.spent(n_iter, violation)
        if status is None and (idle_rounds == _MOST_IDLE_ROUNDS or len(rows) == len(problem)):
            status = Status.DONE
    return Solution(beta, gradient, error, n_iter, status)


def _choose_chunk(problem: Problem, beta: Floats, gradient: Floats, largest: int) -> Indices:
    """Take the free rows, then the bounded rows of each end that most want to move."""
    free = np.flatnonzero(problem.is_free(beta))
    n_new = max(NEW_ROWS, len(free) // 2)
    if len(free) + n_new > largest:
        n_new = NEW_ROWS
        urge = problem.urge_to_move(beta, gradient)[free]
        free = free[np.argsort(-urge, kind="stable")[: largest - n_new]]
    by_gradient = np.argsort(gradient, kind="stable")
    rising = by_gradient[(beta == problem.lower)[by_gradient]][::-1]
    falling = by_gradient[(beta == problem.upper)[by_gradient]]
    n_rising = max(n_new // 2, n_new - len(falling))
    n_falling = max(n_new // 2, n_new - len(rising))
    return np.sort(np.concatenate([free, rising[:n_rising], falling[:n_falling]]))
