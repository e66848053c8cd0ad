"""The proof of how near a model is to the optimum. It knows no solver."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skl_svm._runtime.arrays import EPSILON, Floats
from skl_svm.problems.problem import Problem
from skl_svm.problems.solution import Solution

PROOF = np.dtype(
    [*((name, float) for name in ("primal", "dual", "gap", "kkt_violation")), ("converged", bool)]
)
"""A `Certificate` as a record."""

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


def proofs_of(problem: Problem, solution: Solution, b: Floats, tol: float) -> NDArray[Any]:
    """Judge each machine's solution and multipliers b, in the user's units.

        primal = ½‖w‖² + bᵀtotals + Σ max(upper · r, lower · r)
        dual   = tᵀβ − ½ βᵀQβ

    Where w is that of β, they differ by Σ max(upper · r, lower · r) − βᵀr.
    """
    beta, targets, equalities = solution.beta, problem.targets, problem.equalities
    residuals, by_machine = solution.gradient - equalities.spread(b), (problem.n_machines, -1)
    rounding = 4 * EPSILON * (np.abs(targets) + np.abs(solution.gradient) + np.abs(b).max())
    squared_norms, whole_error = solution.squared_norms(problem), solution.error + rounding
    if solution.primal is None:
        error = whole_error
        squared_norms = dual_squared_norms = squared_norms + problem.by_machine(
            np.add, np.abs(beta) * error
        )
    else:
        error = solution.primal.error + rounding
        dual_squared_norms = np.array([solution.primal.dual_squared_norm])

    # Weak duality holds where Aβ = totals. The last term charges for any miss.
    misses = np.abs(b * (equalities.sums(beta) - equalities.totals)).reshape(by_machine).sum(axis=1)
    dual = problem.by_machine(np.add, targets * beta) - dual_squared_norms / 2 - misses
    if problem.is_hard:  # The model is scaled until it is feasible.
        least = problem.by_machine(np.minimum, 1 - residuals / targets - error / np.abs(targets))
        primal = np.divide(
            squared_norms / 2, least**2, out=np.full(len(least), np.inf), where=least > 0
        )
    else:
        primal = squared_norms / 2 + (b * equalities.totals).reshape(by_machine).sum(axis=1)
        primal += problem.by_machine(np.add, problem.losses(beta, residuals, error))

    highest, lowest = equalities.extremes(*problem.up_and_low(beta, residuals, whole_error))
    violations = (np.maximum(highest, 0) - np.minimum(lowest, 0)).reshape(by_machine).max(axis=1)
    proofs = np.empty(problem.n_machines, PROOF)
    doubt = 4 * EPSILON * abs(problem.constant)  # A huge constant would round the gap away.
    proofs["primal"] = primal = problem.unit**2 * primal + (problem.constant + doubt)
    proofs["dual"] = dual = problem.unit**2 * dual + (problem.constant - doubt)
    proofs["gap"], proofs["kkt_violation"] = primal - dual, violations
    proofs["converged"] = (violations <= tol) & ~np.isnan(proofs["gap"])
    return proofs


def least_tol(
    problem: Problem, beta: Floats, gradient: Floats, error: Floats | float = 0.0
) -> float:
    """Return the least tol that β meets, by its KKT violation and by its relative duality gap.

    The gap takes no β to grow past the largest so far, so that a huge C does not blow it up.
    """
    residuals, largest = problem.residuals(beta, gradient), np.abs(beta).max()
    gap = problem.capped(largest).losses(beta, residuals).sum() - beta @ residuals
    allowed = _GAP_SHARE * abs(problem.objective(beta, gradient))
    return max(problem.violation(beta, gradient, error), float(gap / allowed) if allowed else 0.0)


def without_duality(certificate: Certificate) -> Certificate:
    """Withdraw what only a positive semidefinite kernel proves."""
    return replace(certificate, dual=-math.inf, gap=math.inf, converged=False)


def worst_of(certificates: Sequence[Certificate]) -> Certificate:
    """Return the worst machine's certificate, with every machine's attached."""

    def badness(each: Certificate) -> tuple[bool, float, float]:
        # Machines that never began have one violation, but for rounding.
        return not each.converged, float(f"{each.kkt_violation:.9g}"), each.gap

    worst = max(certificates, key=badness)
    return replace(worst, machines=tuple(certificates))
