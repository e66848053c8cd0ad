"""The weights w on explicit features, judged in its own right.

Where classes overlap along a large column, w = Zᵀβ is a small difference of huge sums, and no β
in float64 holds its digits. So w is carried beside β. The scores and the primal objective come from
w, and the dual objective from β. The two must agree as far as the rounding of Zᵀβ can tell, and
what they differ by beyond that counts towards the KKT violation.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from skl_svm._runtime.arrays import EPSILON, Floats
from skl_svm.gram import Gram
from skl_svm.problems.problem import Problem

# Below this, a bound on a score from the norms is good enough to spare a pass over the rows.
_NEGLIGIBLE = 1e-10
HARMLESS_OFFSET = 1e3
"""A prediction may leave terms of this size uncentred, which keeps 13 digits of a score."""


def sum_rounding(n_terms: float) -> float:
    """Return a sum's error as a share of Σ|term| (Higham and Mary, 2019: it grows as √n)."""
    return EPSILON * (2 + math.sqrt(n_terms))


def sums_and_sizes(Z: Any, beta: Floats, measure: Callable[[Floats], Floats] = np.abs) -> Floats:
    """Return Zᵀβ, and below it measure(Z)ᵀ|β|."""
    support, sums = np.flatnonzero(beta), np.zeros((2, Z.width))
    for span, block in Z.blocks(support):
        part = beta[support[span]]
        sums[0] += block.combination(part)
        sums[1] += block.mapped(measure).combination(np.abs(part))
    return sums


@dataclass(frozen=True)
class Primal:
    """Weights on the features Z, and what they prove together with some β."""

    w: Floats
    gradient: Floats
    """t − Zw − Rβ"""
    error: Floats
    """How far rounding can move each score, here or in a prediction."""
    drift: Floats
    """How far each score can move on the way from w to Zᵀβ, beyond the rounding of that sum.
    Under L1 it stands for the worst column's violation, which counts once on each side."""
    squared_norm: float
    """‖w‖² + βᵀRβ, where R has any ridge."""
    dual_squared_norm: float
    """‖Zᵀβ‖² + βᵀRβ, at most."""

    @classmethod
    def of(cls, Q: Gram, problem: Problem, beta: Floats, w: Floats | None = None) -> Self:
        """Judge w, which by default is Zᵀβ."""
        Z = Q.features
        implied, magnitudes = sums_and_sizes(Z, beta)
        rounding = sum_rounding(int(np.count_nonzero(beta))) * magnitudes
        w = implied if w is None else w
        scores = Q.rest.times(beta) if Q.has_rest else problem.slacks(beta)
        doubt = Q.rest.scales.product_error(beta) if Q.has_rest else 0.0
        gradient = problem.targets - Z.times(w) - scores
        error = _reach(Q, sum_rounding(Z.row_entries) * np.abs(w)) + doubt
        error += EPSILON / 2 * HARMLESS_OFFSET
        of_rest = float((beta * scores + np.abs(beta) * doubt).sum())
        largest = np.abs(implied) + rounding
        if not problem.is_l1:
            drift = _reach(Q, np.maximum(np.abs(w - implied) - rounding, 0.0))
            return cls(w, gradient, error, drift, w @ w + of_rest, largest @ largest + of_rest)
        drift = np.full(len(beta), (l1_violations(w, implied) - rounding).max(initial=0.0) / 2)
        # The bound is the dual objective of β scaled into |Zᵀβ| ≤ 1. These two norms give that.
        scale = 1 / largest.max(initial=1.0)
        dual = 2 * (1 - scale) * (problem.targets @ beta) + scale**2 * of_rest
        return cls(w, gradient, error, drift, 2 * np.abs(w).sum() + of_rest, dual)


def l1_violations(w: Floats, implied: Floats) -> Floats:
    """Return how far Zᵀβ is from being a subgradient of ‖w‖₁, column by column."""
    return np.where(w == 0, np.abs(implied) - 1, np.abs(implied - np.sign(w)))


def _reach(Q: Gram, change: Floats) -> Floats:
    """Bound how far each score moves if each weight moves by up to `change`."""
    bound = Q.scales.sizes * np.linalg.norm(change)
    loose = np.flatnonzero(bound > _NEGLIGIBLE)
    for span, block in Q.features.blocks(loose):
        bound[loose[span]] = block.mapped(np.abs).times(change)
    return bound
