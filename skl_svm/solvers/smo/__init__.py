"""Working-set SMO on the dual in `skl_svm.solvers.problem`.

Each round takes a few hundred violating rows, solves their subproblem by pairs, and updates the
gradient with one pass over kernel tiles (Wen and others, "ThunderSVM", 2018). Pairs are chosen by
second-order gain (Fan, Chen and Lin, "Working set selection using second order information", 2005).

float32 is a speed-up, never a result: the rows that decide the stop are checked in float64. Where
float32 is too coarse the rounds go on in float64, and where they are too slow the QP takes over.
"""

from dataclasses import replace

import numpy as np

from skl_svm._runtime.arrays import Floats
from skl_svm.gram import SMALL_ROWS, Gram
from skl_svm.solvers import active_set, chunking
from skl_svm.solvers.overlap import proves_overlap
from skl_svm.solvers.problem import Problem
from skl_svm.solvers.smo.descent import Descent, Level, Outcome
from skl_svm.solvers.smo.recheck import recheck
from skl_svm.solvers.solution import Budget, Solution, Status

# Each float64 check corrects the gradient, so a second or third pass in float32 usually settles it.
_PASSES = 3
# The rest of tol is left for the error of the rows that are not checked.
_TOL_SHARE = 0.8


def solve(gram: Gram, problem: Problem, budget: Budget, start: Floats | None = None) -> Solution:
    """Solve to `budget.tol`, or exactly where the problem is small."""
    is_small = len(problem) <= SMALL_ROWS
    descent = Descent(len(problem), budget)
    beta = np.zeros(len(problem)) if start is None else start.copy()
    rough = gram if is_small else gram.rough()
    for working in (gram,) if rough is gram else (rough, gram):
        gradient, error = problem.targets - working.times(beta), np.zeros(len(problem))
        for _ in range(_PASSES):
            top = Level(working, problem, beta, gradient, budget.cache_bytes)
            outcome = descent.run(top.with_cache(), _TOL_SHARE * budget.tol)
            if outcome in (Outcome.SLOW, Outcome.COARSE):
                break
            beta, unsnapped = problem.snapped(beta, gram.scales.sizes), beta
            if beta is not unsnapped:
                gradient -= working.times(beta - unsnapped)
            error = recheck(gram, working, problem, beta, gradient, error, budget.tol)
            status = outcome if isinstance(outcome, Status) else Status.DONE
            solution = Solution(beta, gradient, error, descent.n_steps, status)
            if problem.violation(beta, gradient, error) <= budget.tol:
                return active_set.finish(gram, problem, solution) if is_small else solution
            if status is not Status.DONE:
                return solution
        if outcome is Outcome.SLOW:
            break
    if problem.is_hard and proves_overlap(gram, beta, scores := gram.times(beta)):
        gradient, error = problem.targets - scores, gram.scales.product_error(beta)
        return Solution(beta, gradient, error, descent.n_steps, Status.OVERLAP)
    exact = chunking.solve(gram, problem, budget.after(descent.n_steps), beta)
    return replace(exact, n_iter=descent.n_steps + exact.n_iter)
