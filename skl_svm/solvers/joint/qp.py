"""The joint dual on all its variables at once, by CVXOPT's interior point and an exact finish."""

from dataclasses import replace

import numpy as np

from skl_svm._runtime.arrays import Floats
from skl_svm.solvers import interior_point
from skl_svm.solvers.interior_point import Equalities, Hessian
from skl_svm.solvers.joint.curvature import Curvature
from skl_svm.solvers.joint.finish import finish
from skl_svm.solvers.joint.low_rank import LowRankHessian
from skl_svm.solvers.joint.problem import JointProblem
from skl_svm.solvers.overlap import proves_overlap, within_resolution
from skl_svm.solvers.qp import DenseHessian
from skl_svm.solvers.solution import Budget, Solution, Status

# Woodbury's identity cancels digits as C‖x‖² grows, so it gets a C that keeps that below this.
_WIDEST_BOX = 1e8
# How far into a wide box CVXOPT starts. From near 0, it may not cross one in its 100 iterations.
_DEPTH = 1e6


def solve_dense(Q: Curvature, problem: JointProblem, budget: Budget, alpha: Floats) -> Solution:
    """Solve on the whole matrix, given any feasible α."""
    matrix = Q.semidefinite()
    # These targets give the semidefinite matrix the same gradient at α that Q has.
    targets = problem.box.targets - Q.times(alpha) + matrix @ alpha
    solution = _interior(Q, problem, budget, DenseHessian(matrix, Q.scales.sizes), targets)
    del matrix
    if solution.status is Status.DONE:
        solution = finish(Q, replace(problem, box=within_resolution(Q, problem.box)), solution)
    return judged(Q, problem, solution)


def solve_low_rank(Q: Curvature, problem: JointProblem, budget: Budget, Z: Floats) -> Solution:
    """Come near the optimum of a whole problem whose K is about ZZᵀ, and leave the finish."""
    box, widest = problem.box, _WIDEST_BOX / np.median(Q.scales.sizes) ** 2
    factor = 1.0 if box.is_hard else max(1.0, np.median(box.upper) / widest)
    upper = np.full(len(box), widest) if box.is_hard else box.upper / factor
    tamer = replace(problem, box=replace(box, upper=upper))
    hessian = LowRankHessian(Z, Q.rivalries, Q.scales.sizes)
    near = _interior(Q, tamer, budget, hessian, box.targets)
    is_bounded = near.beta == upper
    if factor == 1 or near.status is not Status.DONE or not is_bounded.any():
        return near
    # Past some C, the same variables stay on their bounds.
    alpha = np.where(is_bounded, box.upper, factor * near.beta)
    return Q.solution_at(problem, alpha, near.n_iter, near.status)


def _interior(
    Q: Curvature, problem: JointProblem, budget: Budget, hessian: Hessian, targets: Floats
) -> Solution:
    """Run CVXOPT, and put on its bound each variable that seems to belong there."""
    kept = problem.rivalries.independent_classes()
    equalities = Equalities(problem.rivalries.incidence()[kept], problem.outflow[kept])
    box = replace(within_resolution(Q, problem.box), targets=targets)
    point = interior_point.solve(hessian, box, budget, equalities, _DEPTH)

    gradient = problem.box.targets - Q.times(point.interior)
    residual = gradient - problem.rivalries.leads(
        problem.central_intercepts(point.rounded, gradient)
    )
    alpha = problem.feasible(point.interior, residual)
    solution = judged(Q, problem, Q.solution_at(problem, alpha, point.n_iter, point.status))
    if solution.status is not Status.DONE:
        return solution
    alpha = problem.feasible(point.rounded, residual)
    return Q.solution_at(problem, alpha, point.n_iter, point.status)


def judged(Q: Curvature, problem: JointProblem, solution: Solution) -> Solution:
    """Mark a solution that proves that there is no hard margin."""
    if problem.box.is_hard and proves_overlap(Q, solution.beta, 1 - solution.gradient):
        return replace(solution, status=Status.OVERLAP)
    return solution
