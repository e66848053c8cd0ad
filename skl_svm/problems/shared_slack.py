"""The joint machine of Crammer and Singer (2001), in which a row's rivals share one slack ξ.

A row's loss is the largest of its hinges. So its variables α ≥ 0 have a limit on their sum, and ξ
is the multiplier of that limit. What they leave of it is the share of the row's own class.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from skl_svm._runtime.arrays import EPSILON, Floats, Indices, Mask
from skl_svm.gram import Contrasts
from skl_svm.problems.flows import admissible, relaxed, routed
from skl_svm.problems.problem import Problem

SPENT = 1 - 1e-12
"""A sum is at its limit from this share of it on."""


@dataclass(frozen=True)
class SharedSlack(Problem):
    """`upper` limits the sum of each row's variables, which follow one another."""

    variables: Contrasts = None  # type: ignore[assignment]

    @cached_property
    def _places(self) -> Indices:
        """Each variable's position among the rows that have any."""
        return np.cumsum(np.diff(self.rows, prepend=self.rows[:1]) > 0)

    @cached_property
    def _firsts(self) -> Indices:
        return np.flatnonzero(np.diff(self._places, prepend=-1))

    def _of_row(self, operation: np.ufunc, values: Floats) -> Floats:
        """Give each variable the reduction of its row's values."""
        return operation.reduceat(values, self._firsts, dtype=np.float64)[self._places]

    def _is_spent(self, beta: Floats) -> Mask:
        return self._of_row(np.add, beta) >= SPENT * self.upper

    def on(self, variables: Indices, beta: Floats, targets: Floats) -> "SharedSlack":
        held = beta.copy()
        held[variables] = 0.0
        upper = np.maximum(self.upper - self._of_row(np.add, held), 0.0)[variables]
        equalities = self.equalities.on(variables, beta)
        return SharedSlack(
            targets, self.lower[variables], upper, equalities, self.variables[variables]
        )

    def losses(self, beta: Floats, residuals: Floats, error: Floats | float = 0.0) -> Floats:
        hinges, losses = super().losses(beta, residuals, error), np.zeros(len(self))
        losses[self._firsts] = np.maximum.reduceat(hinges, self._firsts)
        return losses

    def projected(self, values: Floats) -> Floats:
        """Lower a row's values by one level, and drop those that it passes (Michelot, 1986)."""
        top = np.maximum(self._of_row(np.maximum, values), 0.0)
        values, is_kept = values - top, values > 0  # From the top, a sum keeps its digits.
        while True:
            excess = self._of_row(np.add, values * is_kept) - self.upper
            level = np.maximum(excess / np.maximum(self._of_row(np.add, is_kept), 1), -top)
            if not (is_passed := is_kept & (values < level)).any():
                return (values - level) * is_kept
            is_kept &= ~is_passed

    def is_free(self, beta: Floats) -> Mask:
        return (beta > 0) & (beta < SPENT * self.upper)

    def changes_face(self, beta: Floats, other: Floats) -> Mask:
        changes = ((beta > 0) ^ (other > 0)) | (self._is_spent(beta) ^ self._is_spent(other))
        return self._of_row(np.add, changes) > 0

    def along_face(self, beta: Floats, free: Indices) -> Any:
        """At its limit, a row's moves add up to 0."""
        shares = self._is_spent(beta) / np.maximum(self._of_row(np.add, beta > 0), 1)
        roots = sparse.csr_array((shares[free] ** 0.5, self._places[free], range(len(free) + 1)))
        return sparse.eye_array(len(free)) - roots @ roots.T

    def up_and_low(
        self, beta: Floats, values: Floats, error: Floats | float | None = None
    ) -> tuple[Floats, Floats]:
        """Take residuals, and return them less the ξ that suits each row best."""
        falling, error = np.where(beta > 0, values, np.inf), 0.0 if error is None else error
        middle = (self._of_row(np.maximum, values) + self._of_row(np.minimum, falling)) / 2
        slack = np.where(self._is_spent(beta) & (self.upper > 0), middle.clip(min=0), 0.0)
        return values - slack + error, falling - slack - error

    def violation(
        self, beta: Floats, gradient: Floats, error: Floats | float | None = None
    ) -> float:
        rising, falling = self.up_and_low(beta, self.residuals(beta, gradient), error)
        return float(rising.max(initial=0.0) - falling.min(initial=0.0))

    def _by_class(self, values: Floats, of_own: Floats | float) -> Floats:
        """Return a row for each row of data, and a column for each class."""
        table = np.empty((len(self._firsts), self.variables.n_classes))
        table[self._places, self.variables.rival] = values
        table[self._places, self.variables.own] = of_own
        return table

    def _shares(self, beta: Floats) -> Floats:
        return self._by_class(
            beta, (self.upper - self._of_row(np.add, beta)) * ~self._is_spent(beta)
        )

    def multipliers(self, beta: Floats, gradient: Floats) -> Floats:
        """A class that has a share in a row must lead there, in its gradient plus its b."""
        b = np.zeros(self.variables.n_classes)
        if len(self.equalities.independent()) == 0:
            return b
        table, has_share = self._by_class(gradient, 0.0), self._shares(beta) > 0
        rows = (table[has_share[:, c]] for c in range(len(b)))
        leads = np.array([(g - g[:, [c]]).max(axis=0, initial=-np.inf) for c, g in enumerate(rows)])
        np.fill_diagonal(leads, 0.0)
        return admissible(relaxed(leads), b)

    def feasible(self, beta: Floats, residuals: Floats | None = None) -> Floats:
        """Pass shares between classes: in rows where both have one, and failing that in any."""
        beta = np.where(self._of_row(np.add, beta) * SPENT > self.upper, self.projected(beta), beta)
        for least in (0.0, -1.0):
            missing, shares = -self.equalities.sums(beta), self._shares(beta.clip(min=0))
            if np.abs(missing).sum() <= 16 * EPSILON * beta.sum():
                break
            takers = (shares > least).astype(np.float64)
            offers = shares / takers.sum(axis=1, keepdims=True)
            capacity = offers.T @ takers
            used = routed(capacity, missing) / np.where(capacity > 0, capacity, 1.0)
            shares += takers * (offers @ used) - offers * (takers @ used.T)
            beta = shares[self._places, self.variables.rival]
        return beta.clip(min=0)

    def snapped(self, beta: Floats, sizes: Floats) -> Floats:
        return beta

    def capped(self, largest: float) -> Problem:
        return replace(self, upper=self.upper.clip(max=largest * self.variables.n_scores))
