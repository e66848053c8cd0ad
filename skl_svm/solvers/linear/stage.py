"""One proximal step on the dual, solved in the primal by a semismooth Newton method.

Around a centre β⁰, with a stiffness σᵢ for each row, the step is

    maximise  yᵀβ − ½‖Zᵀβ‖² − ½ Σ (βᵢ − β⁰ᵢ)²/σᵢ   subject to  Σβ = total  and the bounds.

Its solution is β = clip(u), with u = β⁰ + σ(y − Zw − b), at the (w, b) that minimise a convex,
piecewise quadratic function with the gradient (w − Zᵀβ, total − Σβ).
"""

import bisect

import numpy as np

from skl_svm._runtime.arrays import EPSILON, Floats, Indices
from skl_svm.gram.linear import Features
from skl_svm.solvers.linear.systems import newton_step
from skl_svm.solvers.problem import Problem

# A step that moves β by no more than this many roundings is noise.
_NOISE = 100


class Stage:
    """The step on some rows, while the others add `held_pull` to Zᵀβ."""

    def __init__(
        self,
        Z: Features,
        problem: Problem,
        held_pull: Floats,
        centre: Floats,
        stiffness: Floats,
        residuals: Floats,
        plane: Floats,
    ) -> None:
        """`plane` is w followed by b, and `residuals` are y − Zw − b."""
        self._Z, self._problem, self._held_pull = Z, problem, held_pull
        self._centre, self._stiffness = centre, stiffness
        self.plane = plane
        # u is only ever updated. Computed anew, it would carry σ times the rounding of Zw.
        self._u = centre + stiffness * residuals
        self.beta = self._clipped(self._u)
        self.decrement = np.inf
        """Twice the fall that the last Newton step promised."""

    def _clipped(self, u: Floats) -> Floats:
        return np.minimum(np.maximum(u, self._problem.lower), self._problem.upper)

    def progress(self) -> float:
        """Return Σ (β − β⁰)²/σ, which the dual gains at least."""
        move = self.beta - self._centre
        return float(move @ (move / self._stiffness))

    def violation(self) -> float:
        """Return about the KKT violation that β will have on these rows."""
        return float(np.ptp((self.beta - self._centre) / self._stiffness))

    def step(self) -> bool:
        """Take a Newton step. Tell whether it stayed on one quadratic piece, and so was exact."""
        Z, beta, u = self._Z, self.beta, self._u
        descent = np.append(
            self._held_pull + Z.combination(beta) - self.plane[:-1],
            beta.sum() - self._problem.total,
        )
        is_free = self._problem.is_free(beta)
        free = np.flatnonzero(is_free)
        direction = descent.copy()
        if len(free):
            direction = newton_step(Z, free, self._stiffness[free], descent)
        elif abs(descent[-1]) > EPSILON * np.abs(beta).sum():
            # Nothing curves along b, so aim past every row, and let the line search stop.
            direction[-1] = np.sign(descent[-1]) * (np.abs((u - beta) / self._stiffness).max() + 1)
        else:
            direction[-1] = 0.0
        self.decrement = float(descent @ direction)
        # Rounding alone takes degenerate rows across their bounds, and must not cut a step short.
        noise = (_NOISE * EPSILON) ** 2 * (beta @ (beta / self._stiffness))
        if not self.decrement > -noise:  # The system is beyond float64.
            return True

        rates = Z.times(direction[:-1]) + direction[-1]
        fall = self._stiffness * rates
        end = self._clipped(u - fall)
        crossing = np.where(is_free, ~self._problem.is_free(end), end != beta)
        length = 1.0
        if is_bent := bool(crossing.any() and self.decrement > noise):
            curvature = direction[:-1] @ direction[:-1] + (rates * (is_free & ~crossing)) @ fall
            length = self._best_length(np.flatnonzero(crossing), rates, fall, curvature)
        self.plane = self.plane + length * direction
        self._u = u - length * fall
        self.beta = self._clipped(self._u)
        return not is_bent

    def _best_length(self, rows: Indices, rates: Floats, fall: Floats, curvature: float) -> float:
        """Minimise along the step. `rows` cross a bound, and the rest give `curvature`."""
        rates, fall, u, beta = rates[rows], fall[rows], self._u[rows], self.beta[rows]
        lower, upper = self._problem.lower[rows], self._problem.upper[rows]

        def slope(length: float) -> float:
            moved = np.minimum(np.maximum(u - length * fall, lower), upper)
            return float(length * curvature + rates @ (beta - moved) - self.decrement)

        if slope(1.0) <= 0:
            return 1.0
        knots = np.concatenate([(u - lower) / fall, (u - upper) / fall])
        knots = np.concatenate([[0.0], np.sort(knots[(knots > 0) & (knots < 1)]), [1.0]])
        place = bisect.bisect(knots, 0.0, 1, len(knots) - 1, key=slope)
        before, after = knots[place - 1], knots[place]
        below, above = slope(before), slope(after)
        return float(before + (after - before) * below / (below - above))
