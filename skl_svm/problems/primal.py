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
    """How far each score can move on the way from w to Zᵀβ, beyond the rounding of that sum."""
    squared_norm: float
    """‖w‖² + βᵀRβ"""
    dual_squared_norm: float
    """‖Zᵀβ‖² + βᵀRβ, at most."""

    @classmethod
    def of(cls, Q: Gram, targets: Floats, beta: Floats, w: Floats | None = None) -> Self:
        """Judge w, which by default is Zᵀβ."""
        Z = Q.features
        implied, magnitudes = sums_and_sizes(Z, beta)
        rounding = sum_rounding(int(np.count_nonzero(beta))) * magnitudes
        w = implied if w is None else w
        error = _reach(Q, sum_rounding(Z.row_entries) * np.abs(w))
        error += EPSILON / 2 * HARMLESS_OFFSET
        drift = _reach(Q, np.maximum(np.abs(w - implied) - rounding, 0.0))
        largest = np.abs(implied) + rounding
        gradient, of_rest = targets - Z.times(w), 0.0
        if Q.has_rest:
            scores, doubt = Q.rest.times(beta), Q.rest.scales.product_error(beta)
            gradient, error, of_rest = (
                gradient - scores,
                error + doubt,
                beta @ scores + abs(beta) @ doubt,
            )
        return cls(
            w, gradient, error, drift, float(w @ w + of_rest), float(largest @ largest + of_rest)
        )


def _reach(Q: Gram, change: Floats) -> Floats:
    """Bound how far each score moves if each weight moves by up to `change`."""
    bound = Q.scales.sizes * np.linalg.norm(change)
    loose = np.flatnonzero(bound > _NEGLIGIBLE)
    for span, block in Q.features.blocks(loose):
        bound[loose[span]] = block.mapped(np.abs).times(change)
    return bound
