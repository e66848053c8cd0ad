"""The dual problem of every machine, which every method takes in this one form:

    maximise  tᵀβ − ½ βᵀQβ   subject to  Aβ = totals  and  lower ≤ β ≤ upper.

The gradient is g = t − Qβ. With a multiplier b for each equality, the residuals are r = g − Aᵀb.
At the optimum there is a b with r ≤ 0 wherever β can rise, and r ≥ 0 wherever it can fall.
The intercept comes from that b. A squared loss adds a diagonal D to Q.

A batch of machines is one problem too, with groups of variables that no entry of Q links.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skl_svm._runtime.arrays import EPSILON, Floats, Indices, Mask
from skl_svm.gram import Gram, Ridged, Variables
from skl_svm.problems.equalities import ROUNDINGS_OF_A_SUM, Equalities, GroupSums


@dataclass(frozen=True)
class Problem:
    """A dual problem, in units where `tol` applies and a margin is about 1."""

    targets: Floats
    """t"""
    lower: Floats
    upper: Floats
    equalities: Equalities
    variables: Variables | None = None
    """None where variable i is row i's."""
    n_machines: int = 1
    """They follow one another, each with as many groups as the next."""
    is_hard: bool = False
    """Whether the feasible β form a cone, along which the objective may rise for ever."""
    has_free_scale: bool = False
    """Whether t is 0 and the unit is ρ, half the distance between two multipliers."""
    boundary_is_inside: bool = False
    """Whether b must leave no residual above 0 where β can rise, not even within `tol`."""
    ridge: Floats | None = None
    """D"""
    is_l1: bool = False
    """Whether ‖w‖₁ stands for ½‖w‖² in the primal. The bounds |Zᵀβ| ≤ 1 then stand for ½‖Zᵀβ‖²."""
    unit: float = 1.0
    """The user's β, scores and b are this many times those of the problem."""
    level: float = 0.0
    """What was taken from the user's targets, and so is added to their b."""
    constant: float = 0.0
    """What was taken from the user's objective."""

    def __len__(self) -> int:
        return len(self.targets)

    @property
    def _starts(self) -> Indices:
        """Where each machine's variables start."""
        return self.equalities.starts[:: len(self.equalities.ends) // self.n_machines]

    @property
    def sizes(self) -> Indices:
        """The number of variables in each machine."""
        return self.equalities.sizes.reshape(self.n_machines, -1).sum(axis=1)

    def by_machine(self, operation: np.ufunc, values: Floats) -> Floats:
        """Reduce the values of each machine's variables to one."""
        return operation.reduceat(values, self._starts)

    @property
    def rows(self) -> Indices:
        """The row of each variable."""
        return np.arange(len(self)) if self.variables is None else self.variables.rows

    def hessian(self, gram: Gram) -> Gram:
        """Return Q, with any ridge."""
        Q = gram if self.variables is None else self.variables.hessian(gram)
        return Q if self.ridge is None else Ridged(Q, self.ridge)

    def slacks(self, beta: Floats) -> Any:
        """Return Dβ, which at the optimum of a squared loss is how far each score falls short."""
        return 0.0 if self.ridge is None else self.ridge * beta

    def by_row(self, beta: Floats, n_rows: int) -> Floats:
        """Return the coefficient of each row's kernel in the scores."""
        return beta if self.variables is None else self.variables.coefficients(beta, n_rows)

    def coefficients(self, beta: Floats, n_rows: int) -> tuple[Indices, Indices, Floats]:
        """Return the machine, the row and the value of each coefficient that is not 0."""
        if self.n_machines == 1:
            beta = self.by_row(beta, n_rows)
            rows = (beta != 0).nonzero()[0]
            return np.zeros_like(rows), rows, beta[rows]
        used = (beta != 0).nonzero()[0]
        return np.arange(self.n_machines).repeat(self.sizes)[used], self.rows[used], beta[used]

    def of_machine(self, m: int) -> tuple[Indices, "Problem", slice]:
        """Return a machine's rows, its own problem on them, and its variables."""
        own = slice(self._starts[m], self.equalities.ends.reshape(self.n_machines, -1)[m, -1])
        if self.n_machines == 1:
            return np.unique(self.rows), self, own
        ends = self.equalities.ends.reshape(self.n_machines, -1)[m]
        totals = self.equalities.totals.reshape(self.n_machines, -1)[m]
        problem = self._part(own, self.targets[own], GroupSums(ends - own.start, totals))
        kind = {"is_hard": self.is_hard, "has_free_scale": self.has_free_scale}
        return self.rows[own], replace(problem, **kind), own  # type: ignore[arg-type]

    def on(self, variables: Indices, beta: Floats, targets: Floats) -> "Problem":
        """Return the problem of moving these variables alone, under their own `targets`."""
        return self._part(variables, targets, self.equalities.on(variables, beta))

    def _part(self, own: Indices | slice, targets: Floats, equalities: Equalities) -> "Problem":
        ridge = None if self.ridge is None else self.ridge[own]
        return Problem(targets, self.lower[own], self.upper[own], equalities, ridge=ridge)

    def scaled(self, factors: Floats) -> "Problem":
        """Multiply each machine's feasible set by its positive factor."""
        totals = self.equalities.totals.reshape(len(factors), -1) * factors[:, np.newaxis]
        equalities = GroupSums(self.equalities.ends, totals.ravel())
        each = factors.repeat(self.sizes)
        return replace(
            self, lower=each * self.lower, upper=each * self.upper, equalities=equalities
        )

    def capped(self, largest: float) -> "Problem":
        """Bound each |β| by this."""
        return replace(
            self, lower=self.lower.clip(min=-largest), upper=self.upper.clip(max=largest)
        )

    def objective(self, beta: Floats, gradient: Floats) -> float:
        return float(beta @ (self.targets + gradient) / 2)

    def losses(self, beta: Floats, residuals: Floats, error: Floats | float = 0.0) -> Floats:
        """Return what each variable adds to ½βᵀQβ in the primal, at worst. Bounds are finite."""
        if self.ridge is None:
            return np.maximum(self.upper * (residuals + error), self.lower * (residuals - error))
        slacks = self.slacks(beta)
        over = (residuals + slacks + error) * (self.upper > 0)
        under = (error - residuals - slacks) * (self.lower < 0)
        return (np.maximum(np.maximum(over, under), 0.0) ** 2 - slacks**2) / (2 * self.ridge)

    def projected(self, values: Floats) -> Floats:
        """Return the nearest β within the bounds."""
        return np.minimum(np.maximum(values, self.lower), self.upper)

    def is_free(self, beta: Floats) -> Mask:
        return (beta > self.lower) & (beta < self.upper)

    def changes_face(self, beta: Floats, other: Floats) -> Mask:
        """Mark the variables that other bounds hold at these two points."""
        return ((beta > self.lower) ^ (other > self.lower)) | (
            (beta < self.upper) ^ (other < self.upper)
        )

    def along_face(self, beta: Floats, free: Indices) -> Any:
        """Return the projector onto the moves of free variables that keep the bounds, or None."""
        return None

    def up_and_low(
        self, beta: Floats, values: Floats, error: Floats | float | None = None
    ) -> tuple[Floats, Floats]:
        """Return the values where β can rise and else −∞, and where it can fall and else +∞."""
        high, low = (values, values) if error is None else (values + error, values - error)
        return np.where(beta < self.upper, high, -np.inf), np.where(beta > self.lower, low, np.inf)

    def violation(
        self, beta: Floats, gradient: Floats, error: Floats | float | None = None
    ) -> float:
        """Return the KKT violation under the best b, at worst if each g is off by `error`."""
        return self.equalities.violation(*self.up_and_low(beta, gradient, error))

    def multipliers(self, beta: Floats, gradient: Floats) -> Floats:
        """Return b."""
        return self.equalities.multipliers(*self.up_and_low(beta, gradient))

    def residuals(self, beta: Floats, gradient: Floats) -> Floats:
        """Return r."""
        return gradient - self.equalities.spread(self.multipliers(beta, gradient))

    def violations(self, beta: Floats, residuals: Floats) -> Floats:
        """Return how far each residual is on the wrong side of 0: negative where a bound holds."""
        rising, falling = self.up_and_low(beta, residuals)
        return np.maximum(rising, -falling)

    def working_set(self, beta: Floats, residuals: Floats, count: int) -> Indices:
        """Return so many variables, in rising order: the free ones and the worst violators."""
        claims = np.where(self.is_free(beta), np.inf, self.violations(beta, residuals))
        # Shuffling spreads ties over the groups and classes, since no variable can move alone.
        order = np.random.default_rng(0).permutation(len(self))
        return np.sort(order[np.argsort(-claims[order], kind="stable")[:count]])

    def feasible(self, beta: Floats, residuals: Floats | None = None) -> Floats:
        """Clip β and restore the equalities. Without residuals, zeros are the last to move."""
        beta = self.projected(beta)
        if residuals is None:
            residuals = np.where(self.upper > 0, -1.0, 1.0) * (beta == 0)
        return self.equalities.restored(beta, self.lower, self.upper, residuals)

    def snapped(self, beta: Floats, sizes: Floats) -> Floats:
        """Put on its bound each β that only rounding keeps off it, since a free one would pin b.

        Such a move is lost in the rounding of both Aβ and Qβ, for `sizes` of √Qᵢᵢ. Where no β is
        near a bound, the array itself is returned.
        """
        free = np.flatnonzero((beta != self.lower) & (beta != self.upper))
        lower, upper, values = self.lower[free], self.upper[free], beta[free]
        nearest = np.where(values - lower < upper - values, lower, upper)
        magnitudes, distances = np.abs(beta), np.abs(values - nearest)
        total = magnitudes.sum()
        # What the sums miss is rounding too, and is all that remains of a start that has shrunk.
        miss = np.abs(self.equalities.sums(beta) - self.equalities.totals).max()
        rounding_of_sums = ROUNDINGS_OF_A_SUM * EPSILON * total + miss
        if distances.min(initial=np.inf) > rounding_of_sums:
            return beta
        rounding = 2 * EPSILON * np.minimum(total, magnitudes @ sizes / sizes[free])
        # The sum alone sets the only free variable of a group.
        groups = self.equalities.ends.searchsorted(free, side="right")
        is_alone = np.bincount(groups, distances > rounding)[groups] == 1
        beta = beta.copy()
        is_near = distances <= np.where(is_alone, rounding_of_sums, rounding)
        beta[free] = np.where(is_near, nearest, values)
        return beta
