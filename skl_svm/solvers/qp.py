"""The exact solver: an interior point from CVXOPT, finished to exact zeros and bounds."""

from collections.abc import Callable
from dataclasses import replace

from scipy import linalg

from skl_svm._runtime.arrays import Floats
from skl_svm.gram import Gram, stored
from skl_svm.solvers import active_set, interior_point
from skl_svm.solvers.overlap import proves_overlap, within_resolution
from skl_svm.solvers.problem import Problem
from skl_svm.solvers.solution import Budget, Solution, Status

# The Gram, its centred copy, a factor, and one more while the finish inverts.
_MATRICES = 5
# A start this deep doubles the iterations where a huge C never binds, and halves them elsewhere.
_DEPTH = 1e6
# An iterate must prove overlap with this factor to spare, since restoring Σβ = 0 moves it.
_REFUTATION_ROOM = 100.0


def bytes_needed(n_rows: int) -> int:
    """Return the peak memory of a solve."""
    return _MATRICES * 8 * n_rows**2


def most_rows(n_bytes: float) -> int:
    """Return the size of the largest problem that fits in this memory."""
    return int((n_bytes / bytes_needed(1)) ** 0.5)


class DenseHessian:
    """K as a whole matrix."""

    def __init__(self, K: Floats, sizes: Floats) -> None:
        self._K, self.sizes = K, sizes

    def times(self, beta: Floats) -> Floats:
        return self._K @ beta

    def inverse(self, diagonal: Floats) -> Callable[[Floats], Floats]:
        factor = active_set.cholesky(self._K, self.sizes, diagonal)
        return lambda right_side: linalg.lapack.dpotrs(factor, right_side, lower=True)[0]


def solve(gram: Gram, problem: Problem, budget: Budget, start: Floats | None = None) -> Solution:
    """Solve on the whole Gram matrix. An interior point has no use for a start."""
    gram = stored(gram)
    K, sizes = gram.matrix[:, : len(gram)], gram.scales.sizes
    boxed = within_resolution(gram, problem)
    # Centring moves total · K[origin] out of the quadratic term, and into the linear one.
    shifted = replace(boxed, targets=problem.targets - problem.total * K[sizes.argmin()])

    def is_refuted(beta: Floats, scores: Floats) -> bool:
        return problem.is_hard and proves_overlap(gram, beta, _REFUTATION_ROOM * scores)

    hessian = DenseHessian(active_set.centred(K, sizes), sizes)
    point = interior_point.solve(hessian, shifted, budget, depth=_DEPTH, is_enough=is_refuted)

    def solution_at(beta: Floats, status: Status) -> Solution:
        beta = boxed.feasible(beta, problem.targets - K @ point.interior)
        beta = boxed.snapped(beta, sizes)
        gradient, error = problem.targets - K @ beta, gram.scales.product_error(beta)
        return Solution(beta, gradient, error, point.n_iter, status)

    def overlaps(solution: Solution) -> bool:
        scores = problem.targets - solution.gradient
        return problem.is_hard and proves_overlap(gram, solution.beta, scores)

    solution = solution_at(point.interior, point.status)
    if point.status is Status.DONE and not overlaps(solution):
        solution = active_set.finish(gram, boxed, solution_at(point.rounded, point.status))
    return replace(solution, status=Status.OVERLAP) if overlaps(solution) else solution
