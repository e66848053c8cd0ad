"""The proof that a joint hard margin does not exist, as `solvers.overlap` gives it for two classes.

For any feasible α, no 1/‖W‖ of a hard margin exceeds ‖Σ Bᵢφ(xᵢ)ᵀ‖/Σα.
"""

import math

import numpy as np

from skl_svm._runtime.arrays import Floats
from skl_svm.gram import LinearGram
from skl_svm.solvers import overlap
from skl_svm.solvers.joint.curvature import Curvature
from skl_svm.solvers.joint.problem import JointProblem
from skl_svm.solvers.primal import Primal


def hulls_meet(gram: LinearGram, problem: JointProblem, alpha: Floats) -> bool:
    """Tell whether α, with or without its bystanders, proves overlap at each column's own scale."""
    return any(_cancels(gram, problem, each) for each in _candidates(problem, alpha))


def evidence(Q: Curvature, problem: JointProblem, alpha: Floats) -> overlap.Overlap:
    """Return B/Σα on the rows that matter."""
    candidates = _candidates(problem, alpha)
    bounds = [_margin_bound(Q, each) for each in candidates]
    chosen = 0 if bounds[0] <= 100 * bounds[-1] else -1
    B = problem.rivalries.coefficients(candidates[chosen], len(Q.gram))
    rows = np.flatnonzero(B.any(axis=1))
    return overlap.Overlap(rows, B[np.ix_(rows, B.any(axis=0))], bounds[chosen])


def _candidates(problem: JointProblem, alpha: Floats) -> list[Floats]:
    """Return α without its bystanders and with them, each scaled to a sum of 1."""
    matters = alpha > overlap.BYSTANDER * alpha.max()
    fewer = problem.feasible(alpha * matters, np.where(matters, 0.0, -np.inf))
    return [each / each.sum() for each in (fewer, alpha) if each.any()]


def _cancels(gram: LinearGram, problem: JointProblem, alpha: Floats) -> bool:
    """A column of B weights a point in its class's hull, and one in the hull of the others."""
    B = problem.rivalries.coefficients(alpha, len(gram))
    return all(overlap.hulls_meet(gram, beta) for beta in B.T if beta.any())


def _margin_bound(Q: Curvature, alpha: Floats) -> float:
    if isinstance(gram := Q.gram, LinearGram):
        B, zeros = Q.rivalries.coefficients(alpha, len(gram)), np.zeros(len(gram))
        return math.sqrt(sum(Primal.of(gram, zeros, beta).dual_squared_norm for beta in B.T))
    return math.sqrt(max(alpha @ Q.times(alpha), 0.0) + alpha @ Q.scales.product_error(alpha))
