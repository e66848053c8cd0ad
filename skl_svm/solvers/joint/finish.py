"""Finish a nearly optimal α exactly, as `skl_svm.solvers.active_set` does for two classes.

If the bounded variables are the right ones, the optimum solves a linear system on the free ones:

    Q_FF Δα + A_Fᵀ b = g_F,   A_F Δα = 0.
"""

import numpy as np
from scipy import linalg

from skl_svm._runtime.arrays import Floats
from skl_svm._runtime.threads import check_cancelled
from skl_svm.solvers.active_set import cholesky
from skl_svm.solvers.joint.curvature import Curvature
from skl_svm.solvers.joint.problem import JointProblem
from skl_svm.solvers.solution import Solution

# A good start needs one to three rounds. These bound the cost of a bad one.
_MOST_ROUNDS = 60
_MOST_IDLE_ROUNDS = 3
_FEWEST_FREED = 32


def finish(Q: Curvature, problem: JointProblem, solution: Solution) -> Solution:
    """Improve a solution until only rounding is left of its violation."""
    best = solution
    least_violation = problem.violation(best.beta, best.gradient, best.error)
    idle_rounds = 0
    for _ in range(_MOST_ROUNDS):
        alpha, gradient = solution.beta, solution.gradient
        if (
            idle_rounds == _MOST_IDLE_ROUNDS
            or problem.violation(alpha, gradient, -solution.error) <= 0
        ):
            break
        free = problem.box.is_free(alpha)
        urge = np.where(free, np.inf, problem.urge_to_move(alpha, gradient))
        n_free = int(free.sum())
        chosen = np.argsort(-urge, kind="stable")[: n_free + max(_FEWEST_FREED, n_free // 2)]
        chosen = chosen[urge[chosen] > 0]
        if len(chosen) == 0:
            break

        moved, change = alpha.copy(), np.zeros(len(alpha))
        moved[chosen], change[chosen] = _ascend_face(
            Q.subset(chosen), alpha[chosen], gradient[chosen], problem.box.upper[chosen]
        )
        solution = Q.solution_at(problem, moved, solution.n_iter, solution.status)

        gain = change @ (gradient + solution.gradient) / 2
        violation = problem.violation(solution.beta, solution.gradient, solution.error)
        gained = gain > np.abs(change) @ solution.error or violation < least_violation / 2
        idle_rounds = 0 if gained else idle_rounds + 1
        if violation < least_violation:
            best, least_violation = solution, violation
    return best


def _ascend_face(
    Q: Curvature, alpha: Floats, gradient: Floats, upper: Floats
) -> tuple[Floats, Floats]:
    """Follow the Newton step to its end, bending it at each bound that it meets.

    Return the new α, and its change with the digits that a large α cannot hold.
    """
    matrix, rivalries, A = Q.semidefinite(), Q.rivalries, Q.rivalries.incidence()
    # The step is JJᵀg, and the columns of J span the directions that are still open.
    J = linalg.lapack.dtrtri(cholesky(matrix, Q.scales.sizes), lower=True, overwrite_c=True)[0].T
    closed = linalg.qr((A[rivalries.independent_classes()] @ J).T, mode="economic")[0]
    J -= (J @ closed) @ closed.T
    moving, change = np.ones(len(alpha), dtype=bool), np.zeros(len(alpha))
    while True:
        check_cancelled()
        inverse = rivalries[moving].inverse_laplacian()
        # A variable that is the only link between two groups of classes is held by Aα.
        resistance = inverse.diagonal() + inverse.diagonal()[:, np.newaxis] - 2 * inverse
        is_open = moving & (resistance.ravel()[rivalries.pairs] < 1 - 0.5 / len(A))

        residual = is_open * (gradient - inverse @ (A @ (moving * gradient)) @ A)
        step = is_open * (J @ (residual @ J))
        step -= is_open * (inverse @ (A @ step) @ A)
        bounds = np.where(step > 0, upper, 0.0)
        reach = np.divide(bounds - alpha, step, out=np.full(len(alpha), np.inf), where=step != 0)
        blocker = reach.argmin()
        length = min(reach[blocker], 1.0)
        alpha = (alpha + length * step).clip(0, upper)
        change += length * step
        if length == 1:
            return alpha, change
        gradient = gradient - length * (matrix @ step)
        alpha[blocker], moving[blocker] = bounds[blocker], False
        unit = J[blocker] / (np.linalg.norm(J[blocker]) or 1.0)
        J = linalg.blas.dger(-1.0, unit, J @ unit, a=J.T, overwrite_a=True).T
