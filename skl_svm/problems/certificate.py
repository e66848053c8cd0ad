"""The proof of how near a model is to the optimum. It knows no solver."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from skl_svm._runtime.arrays import EPSILON, Floats
from skl_svm.problems.problem import Problem
from skl_svm.problems.solution import Solution

# A violation of tol on many free variables adds up, so linear solvers hold the relative gap to this
# share of tol.
_GAP_SHARE = 0.1


@dataclass(frozen=True)
class Certificate:
    """Bounds on the optimal objective, each widened by what rounding may hide.

    With several machines, the figures are those of the one with the largest KKT violation.

    Attributes
    ----------
    primal : float
        The model's objective, which the optimum cannot exceed. For the hard margin it is that of
        the model scaled until every row has a margin of at least 1.
    dual : float
        The dual objective, which the optimum cannot fall below.
    gap : float
        ``primal - dual``: at most how far the model's objective is from the optimum.
    kkt_violation : float
        The violation of the optimality conditions, as LIBSVM defines it.
    converged : bool
        Whether `kkt_violation` is at most `tol`.
    machines : tuple of Certificate
        One for each machine, in the order of `intercept_`. The joint scheme has one in all.

    Examples
    --------
    >>> from skl_svm import SoftMarginSVC
    >>> proof = SoftMarginSVC(kernel="linear").fit([[0], [2]], [0, 1]).certificate_
    >>> round(proof.primal, 9), round(proof.dual, 9), proof.converged
    (0.5, 0.5, True)
    """

    primal: float
    dual: float
    gap: float
    kkt_violation: float
    converged: bool
    machines: tuple["Certificate", ...] = field(default=(), repr=False)


def certificate_of(problem: Problem, solution: Solution, b: Floats, tol: float) -> Certificate:
    """Judge a solution and its multipliers b, in the user's units.

        primal = ½‖w‖² + bᵀtotals + Σ max(upper · r, lower · r)
        dual   = tᵀβ − ½ βᵀQβ

    Where w is that of β, they differ by Σ max(upper · r, lower · r) − βᵀr.
    """
    beta, targets, equalities = solution.beta, problem.targets, problem.equalities
    residuals = solution.gradient - equalities.spread(b)
    rounding = 4 * EPSILON * (np.abs(targets) + np.abs(solution.gradient) + np.abs(b).max())
    if solution.primal is None:
        error = solution.error + rounding
        squared_norm = dual_squared_norm = solution.squared_norm(problem) + np.abs(beta) @ error
    else:
        error = solution.primal.error + rounding
        squared_norm = solution.squared_norm(problem)
        dual_squared_norm = solution.primal.dual_squared_norm

    # Weak duality holds where Aβ = totals. The last term charges for any miss.
    miss = np.abs(b) @ np.abs(equalities.sums(beta) - equalities.totals)
    dual = targets @ beta - dual_squared_norm / 2 - miss
    if not problem.is_hard:
        primal = squared_norm / 2 + b @ equalities.totals + problem.losses(residuals, error).sum()
    elif (least_margin := (1 - residuals / targets - error / np.abs(targets)).min()) > 0:
        primal = squared_norm / 2 / least_margin**2
    else:
        primal = math.inf
    primal, dual = (float(problem.unit**2 * each + problem.constant) for each in (primal, dual))

    at_worst = problem.rising_and_falling(beta, residuals, solution.error + rounding)
    highest, lowest = equalities.extremes(*at_worst)
    violation = float((np.maximum(highest, 0) - np.minimum(lowest, 0)).max())
    return Certificate(primal, dual, primal - dual, violation, violation <= tol)


def least_tol(
    problem: Problem, beta: Floats, gradient: Floats, error: Floats | float = 0.0
) -> float:
    """Return the least tol that β meets, by its KKT violation and by its relative duality gap.

    The gap takes no β to grow past the largest so far, so that a huge C does not blow it up.
    """
    residuals, largest = problem.residuals(beta, gradient), np.abs(beta).max()
    near = replace(
        problem, lower=problem.lower.clip(min=-largest), upper=problem.upper.clip(max=largest)
    )
    gap = near.losses(residuals).sum() - beta @ residuals
    allowed = _GAP_SHARE * abs(problem.objective(beta, gradient))
    return max(problem.violation(beta, gradient, error), float(gap / allowed) if allowed else 0.0)


def without_duality(certificate: Certificate) -> Certificate:
    """Withdraw what only a positive semidefinite kernel proves."""
    return replace(certificate, dual=-math.inf, gap=math.inf, converged=False)


def worst_of(certificates: Sequence[Certificate]) -> Certificate:
    """Return the worst machine's certificate, with every machine's attached."""
    worst = max(certificates, key=lambda each: (not each.converged, each.kkt_violation))
    return replace(worst, machines=tuple(certificates))
