"""The duality gap and the KKT violation of a `Statement`, whatever the machine."""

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
    if (d := problem.ridge) is not None or np.isfinite(problem.upper - problem.lower).all():
        rise, fall, curvature = problem.upper - a, problem.lower - a, np.zeros(1)
        if d is not None:  # The best move of a variable may end short of its bound.
            rise, fall = ((r + rounding) / d).clip(0, rise), ((r - rounding) / d).clip(fall, 0)
            dual, curvature = dual - float(a @ (d * a)) / 2, d / 2
        above, below = r + rounding - curvature * rise, r - rounding - curvature * fall
        losses = np.maximum(rise * above, fall * below)
        gap = float(losses.sum() + found.squared_distance / 2 + doubt + 2 * np.abs(a) @ rounding)
    elif (least_margin := (1 - problem.targets * r - rounding).min()) > 0:
        gap = float((found.squared_norm / 2 + doubt) / least_margin**2 - dual)
    else:
        gap = math.inf
    violation = (_violation(problem, found.weight_drift) + found.drift) / problem.unit
    primal, lost = dual + gap, (1 - found.scale) * dual  # The dual is concave, and 0 at 0.
    proof = Certificate(primal, dual - lost, gap + lost, float(violation), bool(violation <= tol))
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
    of_sums = 0.0 if problem.sum is None else np.abs(beta.sum(axis=0) - problem.sum).sum()
    miss = outside + problem.miss + of_sums
    return bool(miss <= _FEASIBILITY * (np.abs(beta).sum() + problem.cancelled))
