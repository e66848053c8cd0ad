"""The proof that a hard margin does not exist, or is too thin to resolve.

For any feasible β, 2β/Σα weights a point in each class's convex hull, and the two points are
2‖w‖/Σα apart. So no margin exceeds ‖w‖/Σα (Bennett and Bredensteiner, "Duality and geometry in
SVM classifiers", 2000). At the optimum Σα = 1/margin², and the scores' rounding grows with Σα.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm.gram import Gram
from skl_svm.solvers.problem import Problem

# A margin is too thin where rounding would move its scores by this much, and so would put the
# default tol out of reach. For the linear kernel that is about 1e-6 of the data's radius.
SCORE_ROUNDING = 2e-4
# Rows with less than this share of the largest weight are left out of the evidence.
_BYSTANDER = 1e-6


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


def within_resolution(gram: Gram, problem: Problem) -> Problem:
    """Make infinite bounds finite, so far out that an optimum which touches one proves overlap."""
    cap = 100 * SCORE_ROUNDING / (gram.scales.noise * gram.scales.sizes)
    lower = np.where(np.isinf(problem.lower), -cap, problem.lower)
    return replace(
        problem, lower=lower, upper=np.where(np.isinf(problem.upper), cap, problem.upper)
    )


def evidence(gram: Gram, beta: Floats) -> Overlap:
    """Turn a β that proves overlap into evidence, on as few rows as still prove it."""
    for least in (_BYSTANDER * np.abs(beta).max(), 0.0):
        kept = np.where(np.abs(beta) > least, beta, 0.0)
        kept[kept > 0] /= kept[kept > 0].sum()
        kept[kept < 0] /= -kept[kept < 0].sum()
        scores = gram.times(kept)
        if kept.max() > 0 > kept.min() and proves_overlap(gram, kept, scores):
            break
    squared_distance = max(kept @ scores, 0.0) + np.abs(kept) @ gram.scales.product_error(kept)
    rows = np.flatnonzero(kept)
    return Overlap(rows, np.abs(kept[rows]), math.sqrt(squared_distance) / 2)
