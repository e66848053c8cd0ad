"""Platt's sigmoids (Probabilistic Outputs for Support Vector Machines, 1999), for all machines.

For each machine, with p = 1/(1 + exp(−af − c)) on held-out scores f,

    minimise −Σ w (t log p + (1 − t) log(1 − p))  over a ≥ 0 and c.

The target t is (N₊ + 1)/(N₊ + 2) on the positive side, and 1/(N₋ + 2) on the negative. The method
is Newton's with backtracking, as in Lin, Lin and Weng (2007).
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import expit, logit

from skl_svm._runtime.arrays import Floats, Indices, Mask

_MOST_STEPS = 100
# A step that promises less than this, on a mean loss below 1, is lost in rounding.
_LEAST_DECREASE = 1e-13
# A step must give this share of the decrease that the gradient promises.
_SUFFICIENT = 1e-4
# Scores whose spread is under this share of their size are one value and its rounding.
_CONSTANT = 1e-12
# A score counts as at most so many times the typical one. The tails of normal scores stay whole.
_FARTHEST = 8.0


@dataclass(frozen=True)
class HeldOut:
    """An entry for each row in each machine that it takes part in."""

    machines: Indices
    scores: Floats
    is_positive: Mask
    counts: Floats
    """How many observations the row stands for."""

    def sums(self, values: Floats) -> Floats:
        """Add up each machine's entries."""
        return np.bincount(self.machines, values)

    def clipped(self) -> Self:
        """Draw in far scores. The loss grows with them, so one would flatten its sigmoid."""
        logs = np.log(np.maximum(np.abs(self.scores), 1))  # The margin is at 1.
        typical = np.exp(self.sums(self.counts * logs) / self.sums(self.counts))
        limits = _FARTHEST * typical[self.machines]
        return replace(self, scores=np.clip(self.scores, -limits, limits))


def fit_sigmoids(held_out: HeldOut) -> Floats:
    """Return a row (a, c) for each machine."""
    machines, counts, sums = held_out.machines, held_out.counts, held_out.sums
    positive, negative = sums(counts * held_out.is_positive), sums(counts * ~held_out.is_positive)
    high, low = 1 - 1 / (positive + 2), 1 / (negative + 2)
    targets = np.where(held_out.is_positive, high[machines], low[machines])
    shares = counts / (positive + negative)[machines]

    mean = sums(shares * held_out.scores)
    centred = held_out.scores - mean[machines]
    spread = np.sqrt(sums(shares * centred**2))
    # The loss is convex, so its least point has a > 0 only if the scores rise with the targets.
    rises = (sums(shares * centred * targets) > 0) & (spread > _CONSTANT * np.abs(mean))
    scale = np.divide(1, spread, out=np.zeros_like(spread), where=rises)
    slope, offset = _newton(held_out, centred * scale[machines], targets, shares)
    a = np.maximum(slope, 0) * scale
    return np.column_stack([a, offset - a * mean])


def _newton(held_out: HeldOut, x: Floats, targets: Floats, shares: Floats) -> Floats:
    """Return the slopes and the offsets of the best sigmoids of the standardised scores x."""
    sums = held_out.sums

    def evaluated(point: Floats) -> tuple[Floats, Floats]:
        z = point[0, held_out.machines] * x + point[1, held_out.machines]
        softplus = np.maximum(z, 0) + np.log1p(np.exp(-np.abs(z)))
        return z, sums(shares * (softplus - targets * z))

    prior = logit(np.clip(sums(shares * targets), _LEAST_DECREASE, 1 - _LEAST_DECREASE))
    point, length = np.stack([np.zeros_like(prior), prior]), np.ones_like(prior)
    z, loss = evaluated(point)
    for _ in range(_MOST_STEPS):
        p = expit(z)
        residual, curvature = shares * (p - targets), shares * p * (1 - p)
        gradient = np.stack([sums(residual * x), sums(residual)])
        xx, x1, ones = sums(curvature * x * x), sums(curvature * x), sums(curvature)
        hessian = np.array([[xx, x1], [x1, ones]]).T + _LEAST_DECREASE * np.eye(2)
        step = -length * np.linalg.solve(hessian, gradient.T[..., np.newaxis])[..., 0].T
        promised = -(gradient * step).sum(axis=0)
        if promised.max() < _LEAST_DECREASE:
            return point + step
        trial_z, trial_loss = evaluated(point + step)
        is_taken = (trial_loss <= loss - _SUFFICIENT * promised) | (promised < _LEAST_DECREASE)
        point, loss = point + is_taken * step, np.where(is_taken, trial_loss, loss)
        z = np.where(is_taken[held_out.machines], trial_z, z)
        length = np.where(is_taken, 1.0, length / 4)
    return point
