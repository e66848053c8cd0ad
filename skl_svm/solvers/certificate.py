"""The proof of how near a model is to the optimum. It knows no solver."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from skl_svm._runtime.arrays import EPSILON, Floats
from skl_svm.losses import hinge
from skl_svm.solvers.primal import Primal
from skl_svm.solvers.problem import Problem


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


def certificate_of(
    problem: Problem, beta: Floats, gradient: Floats, error: Floats, intercept: float, tol: float
) -> Certificate:
    """Judge β and b by the gradient y − Kβ, each entry of which may be off by `error`."""
    error = error + 4 * EPSILON * (1 + np.abs(gradient))
    squared_norm = float(beta @ (problem.targets - gradient) + np.abs(beta) @ error)  # At most.
    return _certificate(problem, beta, gradient, error, intercept, tol, squared_norm, squared_norm)


def linear_certificate(
    problem: Problem, beta: Floats, primal: Primal, intercept: float, tol: float
) -> Certificate:
    """Judge a linear machine by its w and b, and bound the optimum from below by β."""
    error = primal.error + 4 * EPSILON * (1 + np.abs(primal.gradient))
    squared_norms = float(primal.w @ primal.w), primal.dual_squared_norm
    return _certificate(
        problem, beta, primal.gradient, error, intercept, tol, *squared_norms, primal.drift
    )


def _certificate(
    problem: Problem,
    beta: Floats,
    gradient: Floats,
    error: Floats,
    intercept: float,
    tol: float,
    squared_norm: float,
    dual_squared_norm: float,
    drift: Floats | float = 0.0,
) -> Certificate:
    least_margins = 1 - problem.targets * (gradient - intercept) - error
    # Weak duality holds where Σβ = 0. The last term charges for any miss.
    dual = float(np.abs(beta).sum() - dual_squared_norm / 2 - abs(intercept * beta.sum()))
    if not problem.is_hard:
        primal = squared_norm / 2 + float((problem.upper - problem.lower) @ hinge(least_margins))
    elif least_margins.min() > 0:
        primal = squared_norm / 2 / float(least_margins.min()) ** 2
    else:
        primal = math.inf
    highest, lowest = problem.extremes(beta, gradient, error + drift)
    violation = max(highest, intercept) - min(lowest, intercept)
    return Certificate(primal, dual, primal - dual, violation, violation <= tol)


def without_duality(certificate: Certificate) -> Certificate:
    """Withdraw what only a positive semidefinite kernel proves."""
    return replace(certificate, dual=-math.inf, gap=math.inf, converged=False)


def worst_of(certificates: Sequence[Certificate]) -> Certificate:
    """Return the worst machine's certificate, with every machine's attached."""
    worst = max(certificates, key=lambda each: (not each.converged, each.kkt_violation))
    return replace(worst, machines=tuple(certificates))
