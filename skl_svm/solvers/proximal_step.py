"""One proximal step on the dual, solved in the primal by a semismooth Newton method.

Around a centre β⁰, with a step size σᵢ for each variable, the step is

    maximise  tᵀβ − ½ βᵀQβ − ½ Σ (βᵢ − β⁰ᵢ)²/σᵢ   subject to  Aβ = totals  and the bounds.

For Q = ZZᵀ + R, its solution is β = clip(u), with u = β⁰ + σ(t − Zw − Rγ − Aᵀb). The unknowns
(w, γ, b) minimise a convex, piecewise quadratic function, and at its least point w = Zᵀβ, γ = β
and Aβ = totals.

A Newton step takes γ to β + δ, where δ is 0 but on the free variables F. With G = [Z Aᵀ] on those,
and M = R + 1/σ, the rest of it solves

    (I + GᵀM⁻¹G)(Δw, Δb) = (Zᵀβ − w, Aβ − totals) − GᵀM⁻¹R(β − γ),

where b takes no part in I. Without a rest M is diagonal, and without features only b is left.

With a ridge D and no rest, σ = 1/D takes one step to the optimum, from any centre. That is the
finite Newton method for a squared loss (Keerthi and DeCoste, 2005).
"""

import bisect
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg
from scipy.optimize import brentq

from skl_svm._runtime.arrays import EPSILON, Floats, Indices
from skl_svm.gram import Gram
from skl_svm.problems import Problem
from skl_svm.solvers.systems import cholesky, newton_step
from skl_svm.tiling import Features

# A step that moves β by no more than this many roundings is noise.
_NOISE = 100

# Moving a multiplier by 1 leaves Aβ off by this share of the largest β, which is its rounding.
_LEAK = 1e-15


@dataclass(frozen=True)
class Iterate:
    """β, and the unknowns that go with it."""

    beta: Floats
    w: Floats
    gamma: Floats
    b: Floats
    residuals: Floats
    squared_norm: float
    """‖w‖² + γᵀRγ"""


class Direction(NamedTuple):
    change: Floats
    """Of the faintly penalised cⱼ, then of w, then of c₁."""
    gamma: Floats | float
    rest_scores: Floats | float
    """RΔγ"""


class ProximalStep:
    """The step from `centre` on some variables, which include all whose γ is not β.

    The multipliers are b = Ec, where AᵀE has no zero in the column of c₁. The others are weights on
    constant columns, under a faint penalty on how far they move in the step.
    """

    def __init__(
        self,
        Z: Any,
        R: Gram | None,
        problem: Problem,
        centre: Iterate,
        variables: Indices,
        sigma: Floats,
        cache_bytes: float,
    ) -> None:
        self._whole, self._start = (Z, R, problem), centre
        self._variables, self._sigma = variables, sigma
        self._problem = problem.on(variables, centre.beta, problem.targets[variables])
        self._centre, self._held = centre.beta[variables], centre.beta.copy()
        self._held[variables] = 0.0
        self._totals = problem.equalities.totals - problem.equalities.sums(self._held)
        # u is only ever updated. Computed anew, it would carry σ times the rounding of the scores.
        self._u = self._centre + sigma * centre.residuals[variables]
        self.beta, self.decrement = self._problem.projected(self._u), np.inf
        """`decrement` is twice the fall that the last Newton step promised."""
        self.length = 1.0
        """The share of that step that was taken."""
        is_whole = len(variables) == len(problem)
        self._Z = Z if is_whole else Z[variables]
        self._held_w = np.zeros(Z.width) if is_whole else Z.combination(self._held)
        self._E = np.roll(problem.equalities.basis(), -1, axis=1)
        self._E[:, :-1] *= (_LEAK * max(np.abs(centre.beta).max(), sigma.min())) ** -0.5
        self._w, self._c = centre.w, np.zeros(self._E.shape[1])
        self._gamma = centre.gamma[variables]
        self._R = None if R is None else R.subset(variables).centred(cache_bytes / 2)
        self._lag_scores = self._rest_scores(self.beta - self._gamma)
        """R(β − γ). It is only ever updated, since few variables move in a step."""

    def _rest_scores(self, coefficients: Floats) -> Any:
        return 0.0 if self._R is None else self._R.times(coefficients)

    def improve(self) -> bool:
        """Take a Newton step. Tell whether it stayed on one quadratic piece, and so was exact."""
        beta, u, equalities = self.beta, self._u, self._problem.equalities
        imbalance = (equalities.sums(beta) - self._totals) @ self._E
        excess = self._held_w + self._Z.combination(beta) - self._w
        descent = np.concatenate([imbalance[:-1] - self._c[:-1], excess, imbalance[-1:]])
        is_free, n_faint = self._problem.is_free(beta), len(self._c) - 1
        change, dgamma, scores = self._direction(np.flatnonzero(is_free), descent)
        dw, dc = change[n_faint:-1], np.append(change[:n_faint], change[-1])
        rates = self._Z.times(dw) + equalities.spread(self._E @ dc)  # How fast each residual falls.
        self.decrement, curvature = self._promise(descent, change)
        if self._R is not None:
            self.decrement += float(np.sum((beta - self._gamma) * scores))
            rates, curvature = rates + scores, curvature + np.sum(dgamma * scores)
        # Rounding alone takes degenerate variables across a bound, and must not cut a step short.
        noise = (_NOISE * EPSILON) ** 2 * (beta @ (beta / self._sigma))
        if not self.decrement > -noise:  # The system is beyond float64.
            return True
        fall, length = self._sigma * rates, 1.0
        end = self._problem.projected(u - fall)
        crossing = self._problem.changes_face(beta, end)
        if is_bent := bool(crossing.any() and self.decrement > noise):
            curvature += ((beta - end) * ~crossing) @ ((beta - end) / self._sigma)
            length = self._best_length(np.flatnonzero(crossing), rates, fall, curvature)
        self._u, self.length = u - length * fall, length
        self.beta = end if length == 1 else self._problem.projected(self._u)
        self._w, self._c = self._w + length * dw, self._c + length * dc
        if self._R is not None:
            self._gamma = self._gamma + length * dgamma
            if length == 1:  # No rounding may leave γ off a β that stayed.
                self._gamma = np.where(is_free, self._gamma, beta)
            self._lag_scores += self._R.times(self.beta - beta) - length * scores
        return not is_bent

    def _promise(self, descent: Floats, change: Floats) -> tuple[float, float]:
        """Return the decrement of a step, and the penalty's curvature along it."""
        return float(descent @ change), float(change[:-1] @ change[:-1])

    def _direction(self, free: Indices, descent: Floats) -> Direction:
        beta, equalities, sigma = self.beta, self._problem.equalities, self._sigma[free]
        if len(free) == 0:
            if abs(descent[-1]) <= EPSILON * np.abs(beta).sum():
                return Direction(np.append(descent[:-1], 0.0), beta - self._gamma, self._lag_scores)
            # Nothing curves along c₁, so aim past every variable, and let the line search stop.
            reach = (np.abs((self._u - beta) / self._sigma) + 1) / equalities.spread(self._E[:, -1])
            return Direction(
                np.append(descent[:-1], np.sign(descent[-1]) * np.abs(reach).max()), 0.0, 0.0
            )
        constants = equalities.on(free, beta).spread(self._E)
        r, everyone = constants[:, -1].copy(), np.arange(len(free))
        if self._R is None and len(self._c) == 1 and isinstance(self._Z, Features):
            return Direction(newton_step(self._Z, free, sigma, r, descent), 0.0, 0.0)
        G = Features.side_by_side([Features(constants[:, :-1]), self._Z[free].explicit()])
        if (P := self._problem.along_face(beta, free)) is not None:
            G, r = Features(P @ G.dense, None if G.sparse is None else P @ G.sparse), P @ r
        if self._R is None:
            return Direction(newton_step(G, everyone, sigma, r, descent), 0.0, 0.0)
        L = cholesky(self._R.square(free), self._R.scales.sizes[free], 1 / sigma)
        columns = np.column_stack([G.toarray(), r, self._lag_scores[free]])
        white = linalg.solve_triangular(L, columns, lower=True, check_finite=False)
        right_side = descent - white[:, -1] @ white[:, :-1]
        G = Features(np.ascontiguousarray(white[:, :-2]))
        change = newton_step(G, everyone, np.ones(len(free)), white[:, -2], right_side)
        delta = np.zeros(len(beta))
        delta[free] = -linalg.solve_triangular(
            L, white @ np.append(change, 1.0), trans=1, lower=True, check_finite=False
        )
        return Direction(
            change, beta - self._gamma + delta, self._lag_scores + self._R.times(delta)
        )

    def iterate(self) -> Iterate:
        """Return where the step has come to."""
        (Z, R, problem), variables = self._whole, self._variables
        beta, gamma, b = self._held.copy(), self._held.copy(), self._start.b + self._E @ self._c
        beta[variables], gamma[variables] = self.beta, self._gamma
        residuals = problem.targets - Z.times(self._w) - problem.equalities.spread(b)
        if R is None:
            slacks = problem.slacks(beta)
            squared_norm = self._squared_norm() + float(np.sum(beta * slacks))
            return Iterate(beta, self._w, beta, b, residuals - slacks, squared_norm)
        scores = R.times(gamma)
        # Centring R has moved the multipliers, so their change is read off the residuals.
        moves = (residuals - scores)[variables] - (self._u - self._centre) / self._sigma
        change = self._problem.equalities.fitted(moves, np.ones(len(variables), dtype=bool))
        residuals -= scores + problem.equalities.spread(change)
        squared_norm = self._squared_norm() + float(gamma @ scores)
        return Iterate(beta, self._w, gamma, b + change, residuals, squared_norm)

    def _squared_norm(self) -> float:
        return float(self._w @ self._w)

    def progress(self) -> float:
        """Return Σ (β − β⁰)²/σ, which the dual gains at least."""
        move = self.beta - self._centre
        return float(move @ (move / self._sigma))

    def violation(self) -> float:
        """Return about the KKT violation that β will have on these variables."""
        return float(np.ptp((self.beta - self._centre) / self._sigma))

    def _best_length(self, rows: Indices, rates: Floats, fall: Floats, curvature: float) -> float:
        """Minimise along the step. `rows` cross a bound, and the rest give `curvature`."""
        rates, fall, u, beta = rates[rows], fall[rows], self._u[rows], self.beta[rows]
        part = self._problem.on(rows, self.beta, rates)

        @cache
        def slope(length: float) -> float:
            moved = part.projected(u - length * fall) if length else beta
            return float(length * curvature + rates @ (beta - moved) - self.decrement)

        if slope(1.0) <= 0:
            return 1.0
        with np.errstate(divide="ignore", invalid="ignore"):
            knots = np.concatenate([(u - part.lower) / fall, (u - part.upper) / fall])
        knots = np.concatenate([[0.0], np.sort(knots[(knots > 0) & (knots < 1)]), [1.0]])
        place = bisect.bisect(knots, 0.0, 1, len(knots) - 1, key=slope)
        return brentq(slope, *knots[place - 1 : place + 1], xtol=1e-300, rtol=1e-9, disp=False)
