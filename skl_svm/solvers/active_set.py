"""Finish a nearly optimal β exactly, by an active-set method.

If the bounded rows are the right ones, the optimum solves a linear system on the free rows F:

    K_FF Δβ + b 1 = g_F,   1ᵀΔβ = 0.

Each round frees the worst violators, takes that Newton step, and fixes each row that meets a bound
on the way (Nocedal and Wright, "Numerical Optimization", section 16.5).
"""

from dataclasses import replace

import numpy as np
from scipy import linalg

from skl_svm._runtime.arrays import EPSILON, Floats, Indices
from skl_svm._runtime.threads import check_cancelled
from skl_svm.gram import Gram
from skl_svm.solvers.problem import Problem
from skl_svm.solvers.solution import Solution

# A good start needs one to three rounds. These bound the cost of a bad one.
_MOST_ROUNDS = 60
_MOST_IDLE_ROUNDS = 3
_FEWEST_FREED = 32


def finish(gram: Gram, problem: Problem, solution: Solution) -> Solution:
    """Improve a solution until only rounding is left of its violation."""
    beta, gradient, error = solution.beta, solution.gradient, solution.error
    best, least_violation = solution, problem.violation(beta, gradient, error)
    objective, idle_rounds = problem.objective(beta, gradient), 0
    for _ in range(_MOST_ROUNDS):
        if problem.violation(beta, gradient, -error) == 0 or idle_rounds == _MOST_IDLE_ROUNDS:
            break
        # A wide face can be too ill-conditioned to give any gain, where the worst pair still does.
        rows = (_narrow_face if idle_rounds else _wide_face)(problem, beta, gradient)
        beta = beta.copy()
        beta[rows] = _ascend_face(
            gram.square(rows),
            gram.scales.sizes[rows],
            *(each[rows] for each in (beta, gradient, problem.lower, problem.upper)),
        )
        beta = problem.snapped(beta, gram.scales.sizes)
        gradient, error = problem.targets - gram.times(beta), gram.scales.product_error(beta)

        previous, objective = objective, problem.objective(beta, gradient)
        violation = problem.violation(beta, gradient, error)
        gained = objective - previous > np.abs(beta) @ error or violation < least_violation / 2
        idle_rounds = 0 if gained else idle_rounds + 1
        if violation < least_violation:
            best = replace(solution, beta=beta, gradient=gradient, error=error)
            least_violation = violation
    return best


def _wide_face(problem: Problem, beta: Floats, gradient: Floats) -> Indices:
    """Return the free rows and the worst violators."""
    free = problem.is_free(beta)
    urge, n_free = np.where(free, np.inf, problem.urge_to_move(beta, gradient)), int(free.sum())
    rows = np.argsort(-urge, kind="stable")[: n_free + max(_FEWEST_FREED, n_free // 2)]
    return rows[urge[rows] > 0]


def _narrow_face(problem: Problem, beta: Floats, gradient: Floats) -> Indices:
    """Return the free rows and the worst violator of each end."""
    rising = np.where(beta < problem.upper, gradient, -np.inf).argmax()
    falling = np.where(beta > problem.lower, gradient, np.inf).argmin()
    return np.union1d(np.flatnonzero(problem.is_free(beta)), [rising, falling])


def _ascend_face(
    K: Floats, sizes: Floats, beta: Floats, gradient: Floats, lower: Floats, upper: Floats
) -> Floats:
    """Follow the Newton step to its end, bending it at each bound that it meets."""
    K = centred(K, sizes)
    # The step is JJᵀg, and the columns of J span the directions that are still open.
    J = linalg.lapack.dtrtri(cholesky(K, sizes), lower=True, overwrite_c=True)[0].T
    _close_direction(J, J.sum(axis=0))
    moving = np.ones(len(beta), dtype=bool)
    while np.count_nonzero(moving) > 1:
        check_cancelled()
        anchor = np.where(moving, sizes, np.inf).argmin()
        step = moving * (J @ (moving * (gradient - gradient[anchor]) @ J))
        step[anchor] -= step.sum()
        bounds = np.where(step > 0, upper, lower)
        reach = np.divide(bounds - beta, step, out=np.full(len(beta), np.inf), where=step != 0)
        blocker = reach.argmin()
        length = min(reach[blocker], 1.0)
        beta = (beta + length * step).clip(lower, upper)
        if length == 1:
            break
        gradient = gradient - length * (K @ step)
        beta[blocker], moving[blocker] = bounds[blocker], False
        _close_direction(J, J[blocker])
    return beta


def _close_direction(J: Floats, normal: Floats) -> None:
    """Make aᵀJ = 0 in place, given the `normal` aᵀJ."""
    unit = normal / (np.linalg.norm(normal) or 1.0)
    linalg.blas.dger(-1.0, unit, J @ unit, a=J.T, overwrite_a=True)


def centred(K: Floats, sizes: Floats) -> Floats:
    """Return a matrix with K's curvature along Σβ = 0 that is semidefinite in every direction.

    The origin of the feature space moves to the smallest row, and a constant feature is added.
    """
    origin = sizes.argmin()
    shifts = K[origin] - (K[origin, origin] + sizes[origin] ** 2) / 2
    return K - shifts - shifts[:, np.newaxis]


def cholesky(K: Floats, sizes: Floats, diagonal: Floats | float = 0.0) -> Floats:
    """Return the lower Cholesky factor of K + diag(diagonal), with the least ridge that allows it.

    K is singular where rows repeat or outnumber the features. The ridge shortens a Newton step
    but leaves the optimum where it is.
    """
    ridge = 16 * EPSILON * np.sqrt(len(K)) * sizes**2
    while np.isfinite(ridge).all():
        matrix = K.copy()
        matrix.flat[:: len(K) + 1] += diagonal + ridge
        factor, failed = linalg.lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
        if not failed:
            return factor
        with np.errstate(over="ignore"):
            ridge *= 16
    raise ArithmeticError("The matrix is not finite.")
