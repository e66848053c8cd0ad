"""One proximal step on the dual, solved in the primal by a semismooth Newton method.

Around a centre β⁰, with a step size σᵢ for each variable, the step is

    maximise  tᵀβ − ½ βᵀQβ − ½ Σ (βᵢ − β⁰ᵢ)²/σᵢ   subject to  Aβ = totals  and the bounds.

Its solution is β = clip(u), with u = β⁰ + σ(t − Zw − Aᵀb) for Q = ZZᵀ, at the (w, b) that minimise
a convex, piecewise quadratic function with the gradient (w − Zᵀβ, totals − Aβ).
"""

import bisect
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from skl_svm._runtime.arrays import EPSILON, Floats, Indices
from skl_svm.problems import Problem

# A step that moves β by no more than this many roundings is noise.
_NOISE = 100


@dataclass(frozen=True)
class Iterate:
    """β, and the w and b that go with it."""

    beta: Floats
    w: Floats
    b: Floats
    residuals: Floats


@dataclass(frozen=True)
class Direction:
    """A Newton direction of (w, b)."""

    change: Any
    """In the form that its own step takes."""
    decrement: float
    """Twice the fall that it promises."""
    rates: Floats
    """How fast each residual falls along it."""
    curvature: float
    """‖Δw‖²"""


class ProximalStep(ABC):
    """The step from `centre` on some variables, while the others stay still."""

    def __init__(
        self, problem: Problem, centre: Iterate, variables: Indices, sigma: Floats
    ) -> None:
        self._start, self._variables, self._sigma = centre, variables, sigma
        self._problem = problem.on(variables, centre.beta, problem.targets[variables])
        self._centre = centre.beta[variables]
        self._held = centre.beta.copy()
        self._held[variables] = 0.0
        self._totals = problem.equalities.totals - problem.equalities.sums(self._held)
        # u is only ever updated. Computed anew, it would carry σ times the rounding of Zw.
        self._u = self._centre + sigma * centre.residuals[variables]
        self.beta, self.decrement = self._clipped(self._u), np.inf

    @abstractmethod
    def _direction(self, free: Indices) -> Direction: ...

    @abstractmethod
    def _follow(self, direction: Direction, length: float, before: Floats) -> None:
        """Move w and b. β has moved already, from `before`."""

    @abstractmethod
    def iterate(self) -> Iterate:
        """Return where the step has come to."""

    def _whole_beta(self) -> Floats:
        beta = self._held.copy()
        beta[self._variables] = self.beta
        return beta

    def _clipped(self, u: Floats) -> Floats:
        return np.minimum(np.maximum(u, self._problem.lower), self._problem.upper)

    def progress(self) -> float:
        """Return Σ (β − β⁰)²/σ, which the dual gains at least."""
        move = self.beta - self._centre
        return float(move @ (move / self._sigma))

    def violation(self) -> float:
        """Return about the KKT violation that β will have on these variables."""
        return float(np.ptp((self.beta - self._centre) / self._sigma))

    def improve(self) -> bool:
        """Take a Newton step. Tell whether it stayed on one quadratic piece, and so was exact."""
        beta, u, is_free = self.beta, self._u, self._problem.is_free(self.beta)
        direction = self._direction(np.flatnonzero(is_free))
        self.decrement, rates = direction.decrement, direction.rates
        # Rounding alone takes degenerate variables across a bound, and must not cut a step short.
        noise = (_NOISE * EPSILON) ** 2 * (beta @ (beta / self._sigma))
        if not self.decrement > -noise:  # The system is beyond float64.
            return True

        fall = self._sigma * rates
        end = self._clipped(u - fall)
        crossing = np.where(is_free, ~self._problem.is_free(end), end != beta)
        length = 1.0
        if is_bent := bool(crossing.any() and self.decrement > noise):
            curvature = direction.curvature + (rates * (is_free & ~crossing)) @ fall
            length = self._best_length(np.flatnonzero(crossing), rates, fall, curvature)
        self._u = u - length * fall
        self.beta = self._clipped(self._u)
        self._follow(direction, length, beta)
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
