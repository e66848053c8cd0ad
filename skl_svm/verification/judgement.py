"""The gap and the violation of any machine in the general form."""

import math

import numpy as np

from skl_svm._runtime.arrays import EPSILON, Floats
from skl_svm.problems.certificate import Certificate, without_duality
from skl_svm.verification.plain import Comparison
from skl_svm.verification.statements import Statement

# A variable within this share of its bound is on it, and so with an equality and its terms.
_FEASIBILITY = 1e-9


def judged(problem: Statement, found: Comparison, tol: float) -> Certificate:
    """Return the certificate of variables a with residuals r, whose scores come from weights w.

    dual = tᵀa − ½‖Σβφ‖²,  gap = Σ max(upper · r, lower · r) − aᵀr + ½‖w − Σβφ‖²
    """
    a, r = problem.variables, problem.residuals
    rounding = 4 * EPSILON * (np.abs(problem.targets) + np.abs(r)) + found.score_error
    doubt = np.abs(a) @ rounding + found.norm_error / 2
    dual = float(problem.targets @ a - found.dual_squared_norm / 2 - doubt)
    if np.isfinite(problem.upper - problem.lower).all():
        room_above, room_below = problem.upper - a, problem.lower - a
        losses = np.maximum(room_above * (r + rounding), room_below * (r - rounding))
        gap = float(losses.sum() + found.squared_distance / 2 + doubt + 2 * np.abs(a) @ rounding)
    elif (least_margin := (1 - problem.targets * r - rounding).min()) > 0:
        gap = float((found.squared_norm / 2 + doubt) / least_margin**2 - dual)
    else:
        gap = math.inf
    violation = (_violation(problem, found.weight_drift) + found.drift) / problem.unit
    proof = Certificate(dual + gap, dual, gap, float(violation), bool(violation <= tol))
    return proof if _is_feasible(problem) else without_duality(proof)


def _violation(problem: Statement, drift: Floats | None) -> float:
    """No variable that can rise has r > 0, and none that can fall has r < 0."""
    a, r, lower, upper = problem.variables, problem.residuals, problem.lower, problem.upper
    doubt = np.zeros(len(a))
    if drift is not None:
        doubt = drift.ravel() if problem.places is None else drift.take(problem.places).sum(axis=0)
    rising = np.where(a < upper - _leeway(upper), r + doubt, 0.0)
    falling = np.where(a > lower + _leeway(lower), r - doubt, 0.0)
    groups = np.zeros(len(a), np.intp) if problem.groups is None else problem.groups
    return max(
        rising[groups == g].max(initial=0.0) - falling[groups == g].min(initial=0.0)
        for g in np.unique(groups)
    )


def _leeway(bounds: Floats) -> Floats:
    return np.where(np.isfinite(bounds), _FEASIBILITY * np.abs(bounds), 0.0)


def _is_feasible(problem: Statement) -> bool:
    a, beta = problem.variables, problem.coefficients
    outside = np.abs(a - a.clip(problem.lower, problem.upper)).sum()
    miss = outside + problem.miss + np.abs(beta.sum(axis=0) - problem.sum).sum()
    return bool(miss <= _FEASIBILITY * (np.abs(beta).sum() + problem.cancelled))
