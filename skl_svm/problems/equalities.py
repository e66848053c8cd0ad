"""The equalities Aβ = totals of a problem, and what they make of its multipliers b."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from skl_svm._runtime.arrays import EPSILON, Floats, Indices, Mask

ROUNDINGS_OF_A_SUM = 64
"""How far Aβ may be off, in roundings of Σ|β|. Each step of a method can add one."""


class Equalities(ABC):
    """Aβ = totals, for a matrix A of 0, 1 and −1 with a column per variable.

    `rising` is the gradient where a variable can rise and −∞ elsewhere. `falling` is the gradient
    where it can fall and +∞ elsewhere. The KKT conditions read rising ≤ Aᵀb ≤ falling.
    """

    totals: Floats
    ends: Indices
    """Where each group of variables ends. The KKT violation is measured group by group."""
    starts: Indices
    sizes: Indices
    _filled: Indices
    """The starts of the groups that are not empty."""

    @abstractmethod
    def sums(self, beta: Floats) -> Floats:
        """Return Aβ."""

    @abstractmethod
    def spread(self, b: Floats) -> Floats:
        """Return Aᵀb, for a vector or a matrix b."""

    @abstractmethod
    def on(self, variables: Indices, beta: Floats) -> Self:
        """Return the equalities that these variables, in rising order, keep among themselves."""

    @abstractmethod
    def independent(self) -> Indices:
        """Return rows of A that span the rest."""

    @abstractmethod
    def basis(self) -> Floats:
        """Return an E for which AᵀE spans every Aᵀb, with no zero in its first column."""

    @abstractmethod
    def violation(self, rising: Floats, falling: Floats) -> float:
        """Return the KKT violation under the best b."""

    @abstractmethod
    def fitted(self, values: Floats, is_used: Mask) -> Floats:
        """Return the b whose Aᵀb fits the values of the marked variables, by least squares."""

    @abstractmethod
    def multipliers(self, rising: Floats, falling: Floats) -> Floats:
        """Return a b of least violation, which fits the free variables where there are any."""

    @abstractmethod
    def restored(self, beta: Floats, lower: Floats, upper: Floats, residuals: Floats) -> Floats:
        """Return a β near this one that meets the equalities, and stays within its bounds.

        Free variables move first, and then those that lose least by it.
        """

    def movable(self, can_rise: Mask, can_fall: Mask) -> Mask:
        """Mark the variables that the equalities do not hold still."""
        return can_rise | can_fall

    def matrix(self) -> Floats:
        """Return A."""
        return self.spread(np.eye(len(self.totals))).T

    def __post_init__(self) -> None:
        starts = np.zeros_like(self.ends)
        starts[1:] = self.ends[:-1]
        sizes = self.ends - starts
        vars(self).update(starts=starts, sizes=sizes, _filled=starts[sizes > 0])

    def by_group(self, operation: np.ufunc, values: Floats, if_empty: float = 0.0) -> Floats:
        """Reduce the values of each group to one."""
        reduced = operation.reduceat(values, self._filled, dtype=np.float64)
        if len(reduced) == len(self.ends):
            return reduced
        result = np.full(len(self.ends), if_empty)
        result[self.sizes > 0] = reduced
        return result

    def extremes(self, rising: Floats, falling: Floats) -> tuple[Floats, Floats]:
        """Return each group's highest value that can rise, and its lowest that can fall."""
        highest = self.by_group(np.maximum, rising, -np.inf)
        return highest, self.by_group(np.minimum, falling, np.inf)


@dataclass(frozen=True)
class GroupSums(Equalities):
    """Each group of variables has a fixed sum. The groups follow one another."""

    ends: Indices
    totals: Floats

    @classmethod
    def of(cls, *groups: tuple[int, float]) -> Self:
        """Take each group's number of variables and its total."""
        sizes, totals = zip(*groups, strict=True)
        return cls(np.cumsum(sizes), np.array(totals, dtype=np.float64))

    def sums(self, beta: Floats) -> Floats:
        return self.by_group(np.add, beta)

    def spread(self, b: Floats) -> Floats:
        return b.repeat(self.sizes, axis=0)

    def on(self, variables: Indices, beta: Floats) -> Self:
        part = type(self)(variables.searchsorted(self.ends), np.empty(len(self.ends)))
        part.totals[:] = part.sums(beta[variables])
        return part

    def independent(self) -> Indices:
        return np.flatnonzero(self.sizes)

    def basis(self) -> Floats:
        return np.triu(np.ones((len(self.ends), len(self.ends)))).T

    def violation(self, rising: Floats, falling: Floats) -> float:
        highest, lowest = self.extremes(rising, falling)
        return max(float((highest - lowest).max()), 0.0)

    def fitted(self, values: Floats, is_used: Mask) -> Floats:
        return self.sums(np.where(is_used, values, 0.0)) / np.maximum(self.sums(is_used), 1)

    def multipliers(self, rising: Floats, falling: Floats) -> Floats:
        """Where no variable is free, take the middle of the optimal interval, or its one end."""
        is_free = rising == falling
        counts = self.sums(is_free)
        b, is_pinned = self.sums(np.where(is_free, rising, 0.0)) / np.maximum(counts, 1), counts > 0
        if is_pinned.all():
            return b
        ends = np.array(self.extremes(rising, falling))
        is_finite = np.isfinite(ends)
        middles = ends.sum(axis=0, where=is_finite) / np.maximum(is_finite.sum(axis=0), 1)
        return np.where(is_pinned, b, middles)

    def restored(self, beta: Floats, lower: Floats, upper: Floats, residuals: Floats) -> Floats:
        beta = beta.copy()
        for total, group in zip(self.totals, pairwise([0, *self.ends]), strict=True):
            arrays = (each[slice(*group)] for each in (beta, lower, upper, residuals))
            _restore_sum(total, *arrays)
        return beta.clip(lower, upper)


@dataclass(frozen=True)
class NoSums(GroupSums):
    """A = 0, for one machine without an intercept. Its multipliers are always 0."""

    @classmethod
    def like(cls, other: Equalities) -> Self:
        return cls(other.ends, np.zeros(len(other.totals)))

    def sums(self, beta: Floats) -> Floats:
        return np.zeros(len(self.totals))

    def spread(self, b: Floats) -> Floats:
        return np.zeros((self.ends[-1], *b.shape[1:]))

    def on(self, variables: Indices, beta: Floats) -> Self:
        return replace(self, ends=np.array([len(variables)]))

    def independent(self) -> Indices:
        return self.ends[:0]

    def basis(self) -> Floats:
        return np.eye(len(self.totals), 1)

    def violation(self, rising: Floats, falling: Floats) -> float:
        return float(rising.max(initial=0.0) - falling.min(initial=0.0))

    def multipliers(self, rising: Floats, falling: Floats) -> Floats:
        return np.zeros(len(self.totals))

    def restored(self, beta: Floats, lower: Floats, upper: Floats, residuals: Floats) -> Floats:
        return beta


def _restore_sum(total: float, beta: Floats, lower: Floats, upper: Floats, gain: Floats) -> None:
    missing = total - beta.sum()
    if abs(missing) <= EPSILON * np.abs(beta).sum():
        return
    slack = np.minimum(beta - lower, upper - beta)
    if slack.sum() > 2 * abs(missing):  # Spread over all the free variables, it moves w the least.
        beta += slack * (missing / slack.sum())
        return
    direction, bounds = np.sign(missing), upper if missing > 0 else lower
    order = np.lexsort((-direction * gain, slack == 0))
    room = np.abs(bounds - beta)[order]
    taken = np.minimum(room, abs(missing))
    taken = (abs(missing) - (taken.cumsum() - taken)).clip(0, taken)
    beta[order] = np.where(taken == room, bounds[order], beta[order] + direction * taken)
