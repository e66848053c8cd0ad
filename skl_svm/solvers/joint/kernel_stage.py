"""A proximal step on a kernel's joint dual, by the Newton method of `solvers.linear.stage`.

W is held as coefficients γ with Aγ = 0, so α = clip(α⁰ + σ(1 − Qγ − Aᵀb)). A Newton step takes γ
to α + δ, where δ is 0 but on the free variables F:

    (Q_FF + 1/σ)δ + A_FᵀΔb = (Q(γ − α))_F,   A(α + δ) = 0.
"""

from dataclasses import replace

import numpy as np
from scipy import linalg

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm.solvers.active_set import centred, cholesky
from skl_svm.solvers.joint.curvature import Curvature
from skl_svm.solvers.joint.problem import JointProblem
from skl_svm.solvers.joint.stage import Iterate
from skl_svm.solvers.linear.stage import Stage

# Where no free variable holds an intercept, this share of the usual curvature does.
_LEAK = 1e-12


class KernelStage(Stage):
    """The step from `centre`, whose W is γ, on variables that include all whose γ is not α."""

    def __init__(
        self,
        Q: Curvature,
        problem: JointProblem,
        centre: Iterate,
        variables: Indices,
        stiffness: Floats,
        residuals: Floats,
    ) -> None:
        self._Q, self._start, self._variables = Q, centre, variables
        among, alpha = problem.rivalries[variables], centre.alpha[variables]
        rows, places = np.unique(among.rows, return_inverse=True)
        self._among, self._sizes = replace(among, rows=places), Q.scales.sizes[variables]
        self._K = centred(Q.gram.square(rows), Q.gram.scales.sizes[rows])
        self._problem = problem.box.on_rows(variables, centre.alpha, np.ones(len(variables)))
        self._centre, self._stiffness, self._gamma = alpha, stiffness, centre.W[variables]
        self._u = alpha + stiffness * residuals
        self.beta, self.decrement = self._clipped(self._u), np.inf
        self._pull = self._times(self.beta - self._gamma)
        """Q(α − γ). It is only ever updated, since few variables move in a step."""

    def _times(self, coefficients: Floats) -> Floats:
        B = self._among.coefficients(coefficients, len(self._K))
        support = np.flatnonzero(B.any(axis=1))
        return self._among.margins((B[support].T @ self._K[support]).T)

    def violation(self) -> float:
        return float(2 * np.abs((self.beta - self._centre) / self._stiffness).max())

    def step(self) -> bool:
        alpha, u, among = self.beta, self._u, self._among
        is_free, lag = self._problem.is_free(alpha), alpha - self._gamma
        delta, outflow = np.zeros(len(alpha)), among.outflow(lag)
        delta[is_free], shift = self._solve(np.flatnonzero(is_free), outflow)
        direction, gained = lag + delta, self._pull + self._times(delta)
        self.decrement = float(lag @ gained + outflow @ shift)
        if not self.decrement > 0:  # Only rounding is left.
            return True

        rates = gained + among.leads(shift)
        fall = self._stiffness * rates
        end = self._clipped(u - fall)
        crossing = np.where(is_free, ~self._problem.is_free(end), end != alpha)
        length = 1.0
        if is_bent := bool(crossing.any()):
            curvature = direction @ gained + (rates * (is_free & ~crossing)) @ fall
            length = self._best_length(np.flatnonzero(crossing), rates, fall, curvature)
        self._gamma, self._u = self._gamma + length * direction, u - length * fall
        self.beta = self._clipped(self._u)
        self._pull += self._times(self.beta - alpha) - length * gained
        return not is_bent

    def _solve(self, free: Indices, outflow: Floats) -> tuple[Floats, Floats]:
        """Return δ and Δb."""
        on_margin, k = self._among[free], len(outflow)
        A, solved = on_margin.incidence(), np.empty((0, k + 1))
        if len(free):
            matrix = self._K.take(on_margin.rows, axis=0).take(on_margin.rows, axis=1)
            matrix *= A.T @ A
            factor = cholesky(matrix, self._sizes[free], 1 / self._stiffness[free])
            solved = linalg.lapack.dpotrs(
                factor, np.column_stack([A.T, self._pull[free]]), lower=True
            )[0]
        schur = A @ solved[:, :k]
        usual = schur.trace() / k or self._stiffness.max()
        schur += usual * (1 + _LEAK * np.eye(k))  # The ones keep Σb as it is.
        shift = np.linalg.solve(schur, outflow - A @ solved[:, k])
        return -solved @ np.append(shift, 1.0), shift

    def iterate(self) -> Iterate:
        """Return where the step has come to."""
        alpha, gamma, among = self._start.alpha.copy(), self._start.W.copy(), self._among
        alpha[self._variables], gamma[self._variables] = self.beta, self._gamma
        # Centring K has moved the intercepts, so they are read off the residuals.
        residuals = (self._u - self._centre) / self._stiffness
        leads = 1 - self._Q.times(gamma)[self._variables] - residuals
        return Iterate(alpha, gamma, among.inverse_laplacian() @ among.outflow(leads))
