"""The proof that a hard margin does not exist, or is too thin to resolve.

For any feasible β, 2β/Σα weights a point in each class's convex hull, and the two points are
2‖w‖/Σα apart. So no margin exceeds ‖w‖/Σα (Bennett and Bredensteiner, "Duality and geometry in
SVM classifiers", 2000). At the optimum Σα = 1/margin², and the scores' rounding grows with Σα.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm.gram import Gram, LinearGram
from skl_svm.solvers.primal import pull, sum_rounding
from skl_svm.solvers.problem import Problem
from skl_svm.solvers.solution import Solution, Status

# A margin is too thin where rounding would move its scores by this much, and so would put the
# default tol out of reach. That is about 1e-6 of the data's radius in feature space.
SCORE_ROUNDING = 2e-4
# A linear machine carries w itself, and resolves a margin down to this share of a column's scale.
_LINEAR_RESOLUTION = 1e-10
# Rows with less than this share of the largest weight are left out of the evidence.
BYSTANDER = 1e-6


@dataclass(frozen=True)
class Overlap:
    """Rows whose weighted means, one for each class, are at most two `margin_bound` apart."""

    rows: Indices
    weights: Floats
    margin_bound: float


def proves_overlap(gram: Gram, beta: Floats, scores: Floats) -> bool:
    """Tell whether a feasible β, with `scores` Kβ, bounds the margin below what we can resolve."""
    alpha = np.abs(beta)
    rounding = alpha @ gram.scales.product_error(beta)
    return bool(rounding > 0 and SCORE_ROUNDING * (beta @ scores) <= rounding)


def ends_unresolved(gram: Gram, problem: Problem, solution: Solution, tol: float) -> bool:
    """Tell whether a hard-margin solver stalled, on a margin too thin for the largest row.

    `proves_overlap` weighs the support vectors' rounding. This catches the worst row's.
    """
    if not problem.is_hard or solution.primal is not None or solution.status is not Status.DONE:
        return False
    beta, gradient = solution.beta, solution.gradient
    if problem.violation(beta, gradient, solution.error) <= max(tol, 5 * SCORE_ROUNDING):
        return False
    rounding = np.abs(beta).sum() ** 2 * gram.scales.noise.max() * gram.scales.sizes.max()
    return bool(SCORE_ROUNDING * (beta @ (problem.targets - gradient)) < rounding)


def hulls_meet(gram: LinearGram, beta: Floats) -> bool:
    """Tell whether β weights a point in each class's hull, and the two agree in every column.

    Each column is judged at its own scale: the weighted mean size of its non-zero entries.
    """
    if not beta.max() > 0 > beta.min():
        return False
    weights = _hull_weights(beta)
    difference, magnitudes = pull(gram.features, weights)
    shares = pull(gram.features, weights, lambda values: np.sign(values) ** 2)[1]
    return bool(np.all(np.abs(difference) * shares <= 2 * _LINEAR_RESOLUTION * magnitudes))


def _hull_weights(beta: Floats) -> Floats:
    """Scale each sign's entries to a sum of ±1."""
    weights = beta.copy()
    weights[beta > 0] /= beta[beta > 0].sum()
    weights[beta < 0] /= -beta[beta < 0].sum()
    return weights


def within_resolution(gram: Gram, problem: Problem) -> Problem:
    """Make infinite bounds finite, so far out that an optimum which touches one proves overlap."""
    cap = 100 * SCORE_ROUNDING / (gram.scales.noise * gram.scales.sizes)
    lower = np.where(np.isinf(problem.lower), -cap, problem.lower)
    return replace(
        problem, lower=lower, upper=np.where(np.isinf(problem.upper), cap, problem.upper)
    )


def evidence(gram: Gram, beta: Floats) -> Overlap:
    """Turn a β that proves overlap into evidence, on as few rows as still prove it."""
    for least in (BYSTANDER * np.abs(beta).max(), 0.0):
        kept = _hull_weights(np.where(np.abs(beta) > least, beta, 0.0))
        if isinstance(gram, LinearGram):
            difference, magnitudes = pull(gram.features, kept)
            rounding = sum_rounding(int(np.count_nonzero(kept))) * magnitudes
            distance = float(np.linalg.norm(np.abs(difference) + rounding))
            is_proof = hulls_meet(gram, kept)
        else:
            scores, error = gram.times(kept), gram.scales.product_error(kept)
            distance = math.sqrt(max(kept @ scores, 0.0) + np.abs(kept) @ error)
            is_proof = kept.max() > 0 > kept.min() and proves_overlap(gram, kept, scores)
        if is_proof:
            break
    rows = np.flatnonzero(kept)
    return Overlap(rows, np.abs(kept[rows]), distance / 2)
