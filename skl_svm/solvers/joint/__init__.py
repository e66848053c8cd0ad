"""Solvers for the joint multiclass dual in `skl_svm.solvers.joint.problem`.

float32 is a speed-up, never a result: each pass of the block solver ends with all scores computed
anew in float64. Where float32 is too coarse the passes go on in float64, and where they are too
slow exact solves take over. A linear machine that is still short goes on in the primal.
"""

from dataclasses import replace

import numpy as np

from skl_svm._runtime.arrays import Floats
from skl_svm.gram import SMALL_ROWS
from skl_svm.solvers.joint import exact, newton
from skl_svm.solvers.joint.blocks import Ascent, Outcome
from skl_svm.solvers.joint.curvature import Curvature
from skl_svm.solvers.joint.finish import finish
from skl_svm.solvers.joint.forms import Form
from skl_svm.solvers.joint.overlap import hulls_meet
from skl_svm.solvers.joint.problem import JointProblem
from skl_svm.solvers.joint.weights import LinearCurvature
from skl_svm.solvers.solution import Budget, Solution, Status

_PASSES = 3
# The violation is twice the worst residual. Stopping a little further in saves most second passes.
_TOL_SHARE = 0.42
# A problem on few rows is finished exactly, unless its many classes free more variables than this.
_MOST_FINISHED = 1024


def solve_by_blocks(
    form: type[Form], Q: Curvature, problem: JointProblem, budget: Budget, start: Floats
) -> Solution:
    """Solve to `budget.tol` from the feasible α `start`, or exactly where the rows are few."""
    gram, rivalries, alpha = Q.gram, problem.rivalries, start
    ascent = Ascent(form, gram, problem, budget)
    B = rivalries.coefficients(alpha, len(gram))
    scores = Q.scores(B)
    b = problem.central_intercepts(alpha, 1 - rivalries.margins(scores))

    best: Solution | None = None
    rough, goal = gram.rough(), _TOL_SHARE * budget.tol
    for working in (gram,) if rough is gram else (rough, gram):
        for _ in range(_PASSES):
            outcome = ascent.run(working, B, scores, b, goal)
            residual = 1 - rivalries.margins(scores + b)
            alpha = problem.feasible(-B[rivalries.rows, rivalries.rival], residual)
            alpha = problem.box.snapped(alpha, Q.scales.sizes)
            B = rivalries.coefficients(alpha, len(gram))
            scores = Q.scores(B)
            gradient, error = 1 - rivalries.margins(scores), Q.scales.product_error(alpha)

            status = outcome if isinstance(outcome, Status) else Status.DONE
            solution = Solution(alpha, gradient, error, ascent.n_rounds, status)
            if problem.violation(alpha, gradient, error) <= budget.tol:
                n_free = np.count_nonzero(problem.box.is_free(alpha))
                is_small = len(gram) <= SMALL_ROWS and n_free <= _MOST_FINISHED
                return finish(Q, problem, solution) if is_small else solution
            best = problem.better(solution, best or solution, budget.tol)
            if status is not Status.DONE:
                return replace(best, n_iter=ascent.n_rounds, status=status)
            b = problem.central_intercepts(alpha, gradient)
            if outcome is not Outcome.REACHED:
                break
            goal /= 2
        if outcome is Outcome.SLOW:
            break
    last = exact.solve(Q, problem, budget.after(ascent.n_rounds), alpha)
    if best is None or last.status is Status.OVERLAP:
        best = last
    best = problem.better(last, best, budget.tol)
    return replace(best, n_iter=ascent.n_rounds + last.n_iter, status=last.status)


def refined(Q: LinearCurvature, problem: JointProblem, budget: Budget, dual: Solution) -> Solution:
    """Give a linear solution its W, and go on in the primal where α has run out of digits."""
    if dual.status is Status.OVERLAP and hulls_meet(Q.gram, problem, dual.beta):
        return dual
    solution = Q.with_weights(dual)
    if dual.status not in (Status.DONE, Status.OVERLAP):
        return solution
    if problem.violation(solution.beta, solution.gradient, solution.error) <= budget.tol:
        return replace(solution, status=Status.DONE)
    return newton.solve(Q, problem, budget, solution)
