"""The exact method: an interior point on the whole Hessian, finished to exact zeros and bounds."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import linalg

from skl_svm._runtime.arrays import Floats
from skl_svm.gram import Gram
from skl_svm.problems import Problem
from skl_svm.problems.overlap import proves_overlap, within_resolution
from skl_svm.problems.solution import Solution, Status
from skl_svm.solvers import active_set
from skl_svm.solvers.budget import Budget
from skl_svm.solvers.cholesky import cholesky
from skl_svm.solvers.interior_point import cone

# A start this deep doubles the iterations where a huge C never binds, and halves them elsewhere.
_DEPTH = 1e6
# An iterate must prove overlap with this factor to spare, since making it feasible moves it.
_REFUTATION_ROOM = 100.0


class DenseHessian:
    """Q as a whole matrix."""

    def __init__(self, matrix: Floats, sizes: Floats) -> None:
        self._matrix, self.sizes = matrix, sizes

    def times(self, beta: Floats) -> Floats:
        return self._matrix @ beta

    def inverse(self, diagonal: Floats) -> Callable[[Floats], Floats]:
        factor = cholesky(self._matrix, self.sizes, diagonal)
        return lambda right_side: linalg.lapack.dpotrs(factor, right_side, lower=True)[0]


def solve(Q: Gram, problem: Problem, budget: Budget, start: Solution) -> Solution:
    """Solve exactly. An interior point has no use for a start."""
    Q, boxed, everything = Q.stored(), within_resolution(Q, problem), np.arange(len(problem))
    hessian = DenseHessian(Q.centred(everything).square(everything), Q.scales.sizes)
    # These targets give the centred matrix the gradient that Q has, wherever β is feasible.
    anchor = boxed.feasible(np.zeros(len(problem)))
    shifted = replace(boxed, targets=problem.targets - Q.times(anchor) + hessian.times(anchor))

    def is_refuted(beta: Floats, scores: Floats) -> bool:
        return problem.is_hard and proves_overlap(Q, beta, _REFUTATION_ROOM * scores)

    point = cone.solve(hessian, shifted, budget, start.n_iter, depth=_DEPTH, is_enough=is_refuted)
    del hessian
    residuals = boxed.residuals(point.rounded, problem.targets - Q.times(point.interior))

    def solution_at(beta: Floats) -> Solution:
        return Solution.at(Q, boxed, boxed.feasible(beta, residuals), point.n_iter, point.status)

    def judged(solution: Solution) -> Solution:
        overlaps = proves_overlap(Q, solution.beta, problem.targets - solution.gradient)
        return (
            replace(solution, status=Status.OVERLAP) if problem.is_hard and overlaps else solution
        )

    if point.status is not Status.DONE or problem.is_hard:
        solution = judged(solution_at(point.interior))
        if solution.status is not Status.DONE:
            return solution
    return judged(active_set.finish(Q, boxed, solution_at(point.rounded)))
