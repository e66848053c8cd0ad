"""The dual of a binary SVM, which every solver takes in this one form.

With βᵢ = αᵢyᵢ:

    maximise  yᵀβ − ½ βᵀKβ   subject to  Σβ = 0  and  lower ≤ β ≤ upper.

The bounds are [0, Csᵢ] for y = +1 and [−Csᵢ, 0] for y = −1, with C = ∞ for the hard margin.
The gradient is g = y − Kβ. At the optimum there is a b with g ≤ b wherever β can rise, and g ≥ b
wherever it can fall. That b is the intercept.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from skl_svm._runtime.arrays import EPSILON, Floats, Indices, Mask

# Each step of a solver can add one to the error of Σβ.
_ROUNDINGS_OF_A_SUM = 64


@dataclass(frozen=True)
class Problem:
    """A dual problem. On some of the rows it keeps its form, with other targets and total."""

    targets: Floats
    """y"""
    lower: Floats
    upper: Floats
    total: float = 0.0
    """Σβ"""
    is_hard: bool = False
    """Whether this is a whole hard-margin problem."""

    @classmethod
    def binary(cls, signs: Floats, limits: Floats) -> Self:
        """Return the problem for labels y = ±1 and limits Csᵢ > 0 on α."""
        lower, upper = np.where(signs > 0, 0.0, -limits), np.where(signs > 0, limits, 0.0)
        return cls(signs, lower, upper, is_hard=bool(np.isinf(limits).all()))

    def __len__(self) -> int:
        return len(self.targets)

    def on_rows(self, rows: Indices, beta: Floats, targets: Floats) -> "Problem":
        """Return the problem of moving these rows alone. `targets` is y less the others' scores."""
        return Problem(targets, self.lower[rows], self.upper[rows], float(beta[rows].sum()))

    def is_free(self, beta: Floats) -> Mask:
        return (beta > self.lower) & (beta < self.upper)

    def extremes(
        self, beta: Floats, gradient: Floats, error: Floats | float = 0.0
    ) -> tuple[float, float]:
        """Return the largest g whose β can rise and the smallest whose β can fall, at worst."""
        highest = np.where(beta < self.upper, gradient + error, -np.inf).max()
        lowest = np.where(beta > self.lower, gradient - error, np.inf).min()
        return float(highest), float(lowest)

    def violation(self, beta: Floats, gradient: Floats, error: Floats | float = 0.0) -> float:
        """Return the KKT violation, at worst if each g is off by `error`."""
        highest, lowest = self.extremes(beta, gradient, error)
        return max(highest - lowest, 0.0)

    def intercept(self, beta: Floats, gradient: Floats) -> float:
        """Return b from the rows on the margin, or else the middle of the optimal interval."""
        free = self.is_free(beta)
        if free.any():
            return float(gradient[free].mean())
        return sum(self.extremes(beta, gradient)) / 2

    def urge_to_move(self, beta: Floats, gradient: Floats) -> Floats:
        """Return how far each g is on the wrong side of b. It is negative where a bound holds."""
        excess = gradient - self.intercept(beta, gradient)
        return np.maximum(
            np.where(beta < self.upper, excess, -np.inf),
            np.where(beta > self.lower, -excess, -np.inf),
        )

    def objective(self, beta: Floats, gradient: Floats) -> float:
        return float(beta @ (self.targets + gradient) / 2)

    def feasible(self, beta: Floats, gradient: Floats) -> Floats:
        """Clip β and restore Σβ, through free rows first, and those that gain most by it."""
        beta = beta.clip(self.lower, self.upper)
        missing = self.total - beta.sum()
        direction = np.sign(missing)
        bounds = self.upper if missing > 0 else self.lower
        order = np.lexsort((-direction * gradient, ~self.is_free(beta)))
        room = np.minimum(np.abs(bounds - beta), abs(missing))[order]
        beta[order] += direction * (abs(missing) - (room.cumsum() - room)).clip(0, room)
        return beta.clip(self.lower, self.upper)

    def snapped(self, beta: Floats, sizes: Floats) -> Floats:
        """Put on its bound each β that only rounding keeps off it, since a free row would pin b.

        Such a move is lost in the rounding of both Σβ and Kβ, for `sizes` of √Kᵢᵢ. Where no β is
        near a bound, the array itself is returned.
        """
        rows = np.flatnonzero((beta != self.lower) & (beta != self.upper))
        lower, upper, values = self.lower[rows], self.upper[rows], beta[rows]
        nearest = np.where(values - lower < upper - values, lower, upper)
        magnitudes, distances = np.abs(beta), np.abs(values - nearest)
        total = magnitudes.sum()
        most_dust = _ROUNDINGS_OF_A_SUM * EPSILON * total
        if distances.min(initial=np.inf) > most_dust:
            return beta
        dust = 2 * EPSILON * np.minimum(total, magnitudes @ sizes / sizes[rows])
        if np.count_nonzero(distances > dust) == 1:  # Σβ alone sets a lone free row.
            dust = most_dust
        beta = beta.copy()
        beta[rows] = np.where(distances <= dust, nearest, values)
        return beta
