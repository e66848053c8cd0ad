"""The proximal step on features Z, whose unknowns are w and b themselves.

With b = Ec, the first column r of AᵀE has no zero. Divided by r, every variable has the same
intercept c₁, as in a plain binary machine. The other cⱼ are weights on constant columns, under a
faint penalty on how far they move in the step.
"""

import numpy as np

from skl_svm._runtime.arrays import EPSILON, Floats, Indices
from skl_svm.gram.joint import Factored, explicit
from skl_svm.gram.linear import Features
from skl_svm.problems import Problem
from skl_svm.solvers.newton.step import Direction, Iterate, ProximalStep
from skl_svm.solvers.systems import newton_step

# Moving such a multiplier by 1 leaves Aβ off by this share of the largest β, which is its rounding.
_LEAK = 1e-15


class StepOnFeatures(ProximalStep):
    """The unknowns are laid out as the faintly penalised cⱼ, then w, then c₁."""

    def __init__(
        self, Q: Factored, problem: Problem, centre: Iterate, variables: Indices, sigma: Floats
    ) -> None:
        super().__init__(problem, centre, variables, sigma)
        self._Q, self._whole, Z = Q, problem, Q.features
        is_whole = len(variables) == len(problem)
        self._Z = Z if is_whole else Z[variables]
        self._held_w = np.zeros(Z.width) if is_whole else Z.combination(self._held)
        self._E = np.roll(problem.equalities.basis(), -1, axis=1)
        self._E[:, :-1] *= (_LEAK * max(np.abs(centre.beta).max(), sigma.min())) ** -0.5
        self._w, self._c = centre.w, np.zeros(self._E.shape[1])

    def _direction(self, free: Indices) -> Direction:
        Z, beta, equalities, n_faint = (
            self._Z,
            self.beta,
            self._problem.equalities,
            len(self._c) - 1,
        )
        imbalance = (equalities.sums(beta) - self._totals) @ self._E
        excess = self._held_w + Z.combination(beta) - self._w
        descent = np.concatenate([imbalance[:-1] - self._c[:-1], excess, imbalance[-1:]])
        change = descent.copy()
        if len(free):
            change = self._solve(free, descent)
        elif abs(descent[-1]) > EPSILON * np.abs(beta).sum():
            # Nothing curves along c₁, so aim past every variable, and let the line search stop.
            reach = (np.abs((self._u - beta) / self._sigma) + 1) / equalities.spread(self._E[:, -1])
            change[-1] = np.sign(descent[-1]) * np.abs(reach).max()
        else:
            change[-1] = 0.0
        dw, dc = change[n_faint:-1], np.append(change[:n_faint], change[-1])
        rates = Z.times(dw) + equalities.spread(self._E @ dc)
        return Direction((dw, dc), float(descent @ change), rates, float(change[:-1] @ change[:-1]))

    def _solve(self, free: Indices, descent: Floats) -> Floats:
        if isinstance(self._Z, Features) and len(self._c) == 1:  # It is in that form already.
            return newton_step(self._Z, free, self._sigma[free], descent)
        Z = explicit(self._Z[free])
        constants = self._problem.equalities.on(free, self.beta).spread(self._E)
        r = constants[:, -1:]
        rare = None if Z.sparse is None else Z.sparse.multiply(1 / r).tocsr()
        Z = Features(np.hstack([constants[:, :-1], Z.dense]) / r, rare)
        return newton_step(Z, np.arange(len(free)), self._sigma[free] * r[:, 0] ** 2, descent)

    def _follow(self, direction: Direction, length: float, before: Floats) -> None:
        dw, dc = direction.change
        self._w, self._c = self._w + length * dw, self._c + length * dc

    def iterate(self) -> Iterate:
        b = self._start.b + self._E @ self._c
        problem, scores = self._whole, self._Q.features.times(self._w)
        residuals = problem.targets - scores - problem.equalities.spread(b)
        return Iterate(self._whole_beta(), self._w, b, residuals)
