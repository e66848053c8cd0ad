"""The proof that a margin does not exist, or is too thin to resolve.

For any feasible β, 2β/Σα weights a point in each class's convex hull, and the two points are
2‖w‖/Σα apart. So no margin exceeds ‖w‖/Σα (Bennett and Bredensteiner, "Duality and geometry in
SVM classifiers", 2000). At the optimum Σα = 1/margin², and the scores' rounding grows with Σα.
The same bound holds for the joint machine, and for the reduced hulls of a ν machine.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm.gram import Gram
from skl_svm.problems.primal import Primal, sums_and_sizes
from skl_svm.problems.problem import Problem
from skl_svm.problems.solution import Solution

# A margin is too thin where rounding would move its scores by this much, and so would put the
# default tol out of reach. That is about 1e-6 of the data's radius in feature space.
SCORE_ROUNDING = 2e-4
# A linear machine carries w itself, and resolves a margin down to this share of a column's scale.
_LINEAR_RESOLUTION = 1e-10
# Variables with less than this share of the largest are left out of the evidence.
_NEGLIGIBLE = 1e-6


@dataclass(frozen=True)
class Overlap:
    """Rows whose weighted means, one for each class, are at most two `margin_bound` apart."""

    rows: Indices
    weights: Floats
    margin_bound: float


class ClassesOverlap(Exception):
    """Ends a fit at the first machine that has no margin."""

    def __init__(self, overlap: Overlap) -> None:
        super().__init__()
        self.overlap = overlap

    def among(self, rows: Indices) -> "ClassesOverlap":
        """Name the rows as a larger set does, in which the machine's own are `rows`."""
        return ClassesOverlap(replace(self.overlap, rows=rows[self.overlap.rows]))


def proves_overlap(Q: Gram, beta: Floats, scores: Floats) -> bool:
    """Tell whether a feasible β, with `scores` Qβ, bounds the margin below what we can resolve."""
    rounding = np.abs(beta) @ Q.scales.product_error(beta)
    return bool(rounding > 0 and SCORE_ROUNDING * (beta @ scores) <= rounding)


def is_unresolved(Q: Gram, problem: Problem, solution: Solution, tol: float) -> bool:
    """Tell whether a solution fell short because its margin is too thin for the largest row.

    `proves_overlap` weighs the support vectors' rounding. This catches the worst row's.
    """
    if solution.violation(problem) <= max(tol, 5 * SCORE_ROUNDING):
        return False
    rounding = np.abs(solution.beta).sum() ** 2 * Q.scales.noise.max() * Q.scales.sizes.max()
    return bool(SCORE_ROUNDING * solution.squared_norms(problem)[0] < rounding)


def hulls_meet(Q: Gram, problem: Problem, beta: Floats) -> bool:
    """Tell whether β, or its larger part, weights points of the hulls that cannot be told apart."""
    return any(_meet_at(Q, each) for each in _candidates(problem, beta))


def _meet_at(Q: Gram, beta: Floats) -> bool:
    if Q.width and not _cancels(Q, beta):
        return False
    return not Q.has_rest or proves_overlap(Q.rest, beta, Q.rest.times(beta))


def _cancels(Q: Gram, beta: Floats) -> bool:
    """Judge each column at its own scale: the weighted mean size of its non-zero entries."""
    difference, sizes = sums_and_sizes(Q.features, beta)
    shares = sums_and_sizes(Q.features, beta, lambda values: np.sign(values) ** 2)[1]
    return bool(np.all(np.abs(difference) * shares <= _LINEAR_RESOLUTION * sizes))


def _candidates(problem: Problem, beta: Floats) -> list[Floats]:
    """Return β without its negligible variables and with them, feasible and over its Σα."""
    matters = np.abs(beta) > _NEGLIGIBLE * np.abs(beta).max()
    parts = [beta * matters, beta] if beta[~matters].any() else [beta]
    return [each / np.abs(each).sum() for each in map(problem.feasible, parts) if each.any()]


def within_resolution(Q: Gram, problem: Problem) -> Problem:
    """Make infinite bounds finite, so far out that an optimum which touches one proves overlap."""
    cap = 100 * SCORE_ROUNDING / (Q.scales.noise * Q.scales.sizes)
    lower = np.where(np.isinf(problem.lower), -cap, problem.lower)
    upper = np.where(np.isinf(problem.upper), cap, problem.upper)
    return replace(problem, lower=lower, upper=upper)


def evidence(gram: Gram, problem: Problem, beta: Floats) -> Overlap:
    """Turn a β that proves overlap into evidence, on as few rows as still prove it."""
    Q, candidates = problem.hessian(gram), _candidates(problem, beta)
    kept = next((each for each in candidates if _meet_at(Q, each)), candidates[-1])
    if Q.width:
        squared_norm = Primal.of(Q, problem, kept).dual_squared_norm
    else:
        squared_norm = max(kept @ Q.times(kept), 0.0) + np.abs(kept) @ Q.scales.product_error(kept)
    B = problem.by_row(kept, len(gram))
    rows = np.unique(B.nonzero()[0])
    weights = 2 * np.abs(B[rows]) if B.ndim == 1 else B[np.ix_(rows, B.any(axis=0))]
    return Overlap(rows, weights, math.sqrt(max(squared_norm, 0.0)))
