"""The proximal step on a kernel, where w is held as coefficients γ with Aγ = totals.

A Newton step takes γ to β + δ, where δ is 0 but on the free variables F:

    (Q_FF + 1/σ)δ + A_FᵀΔb = (Q(γ − β))_F,   A(β + δ) = totals.
"""

import numpy as np
from scipy import linalg

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm.gram import Gram
from skl_svm.problems import Problem
from skl_svm.solvers.cholesky import cholesky
from skl_svm.solvers.newton.step import Direction, Iterate, ProximalStep

# Where no free variable holds a multiplier, this share of the usual curvature does.
_LEAK = 1e-12


class StepOnKernel(ProximalStep):
    """The variables must include all whose γ is not β."""

    def __init__(
        self, Q: Gram, problem: Problem, centre: Iterate, variables: Indices, sigma: Floats
    ) -> None:
        super().__init__(problem, centre, variables, sigma)
        self._Q, self._whole, self._part = Q, problem, Q.centred(variables)
        self._gamma, self._E = centre.w[variables], problem.equalities.basis()
        self._lag_scores = self._part.times(self.beta - self._gamma)
        """Q(β − γ). It is only ever updated, since few variables move in a step."""

    def _direction(self, free: Indices) -> Direction:
        equalities, lag = self._problem.equalities, self.beta - self._gamma
        delta, imbalance = np.zeros(len(lag)), equalities.sums(lag) @ self._E
        delta[free], dc = self._solve(free, imbalance)
        change, scores = lag + delta, self._lag_scores + self._part.times(delta)
        decrement, rates = lag @ scores + imbalance @ dc, scores + equalities.spread(self._E @ dc)
        return Direction((change, scores), float(decrement), rates, change @ scores)

    def _solve(self, free: Indices, imbalance: Floats) -> tuple[Floats, Floats]:
        """Return δ, and Δb in the basis E."""
        A = self._problem.equalities.on(free, self.beta).spread(self._E).T
        solved = np.column_stack([A.T, self._lag_scores[free]])
        if len(free):
            sizes = self._part.scales.sizes[free]
            factor = cholesky(self._part.square(free), sizes, 1 / self._sigma[free])
            solved = linalg.lapack.dpotrs(factor, solved, lower=True)[0]
        schur = A @ solved[:, :-1]
        schur += _LEAK * (schur.trace() / len(A) or self._sigma.max()) * np.eye(len(A))
        dc = np.linalg.solve(schur, imbalance - A @ solved[:, -1])
        return -solved @ np.append(dc, 1.0), dc

    def _follow(self, direction: Direction, length: float, before: Floats) -> None:
        change, scores = direction.change
        self._gamma = self._gamma + length * change
        self._lag_scores += self._part.times(self.beta - before) - length * scores

    def iterate(self) -> Iterate:
        problem, variables, gamma = self._whole, self._variables, self._start.w.copy()
        gamma[variables] = self._gamma
        # Centring Q has moved the multipliers, so their change is read off the residuals.
        stale = problem.targets - self._Q.times(gamma) - problem.equalities.spread(self._start.b)
        moves = stale[variables] - (self._u - self._centre) / self._sigma
        change = self._problem.equalities.fitted(moves, np.ones(len(variables), dtype=bool))
        residuals = stale - problem.equalities.spread(change)
        return Iterate(self._whole_beta(), gamma, self._start.b + change, residuals)
