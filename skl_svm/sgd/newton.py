"""Finish a descent by Newton's method, and prove how near the optimum it is.

With a violation v = delta − margin, the method of multipliers (Rockafellar, 1976) gives each hinge
the smooth slope clip(ramp, 0, 1), where ramp = anchor + v / width. It minimises that, then anchors
at those slopes and narrows. Only rows on the ramp have curvature. One that has left it keeps that
of the chord to its last multiplier, which spares many short steps (Chan, Golub and Mulet, 1999).

Each step also predicts multipliers m, between 0 and the rows' weights. Once those balance the
classes, delta Σm − ‖gradient of Σ m × margins‖² / (2 alpha) is a lower bound on the optimum.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import brentq
from scipy.sparse.linalg import LinearOperator, cg

from skl_svm._runtime.arrays import EPSILON, Floats, spans
from skl_svm.sgd.problem import MOST_ENTRIES, ROUNDING, Problem

NARROWING = 3.0
"""What each stage divides the width by. More makes fewer stages, of more steps each."""

LOOKAHEAD = 16.0
"""Rows that a step this many times longer would meet get curvature. More makes steps fewer where
the classes nearly separate, and each one slower."""

MOST_ITERATIONS = 256
"""Of conjugate gradients, in a step. More make the steps fewer and longer."""

LARGEST_SYSTEM = 2048
"""The largest matrix that is factored, once a step has needed all its iterations. A share of those
allows a share of this. More factors sooner, and takes more memory."""


class Newton:
    """The best `model` so far, its `objective`, and a lower `bound` on the optimum.

    The problem's block is centred in place, on medians, which outliers cannot move.
    """

    def __init__(self, problem: Problem, model: Floats) -> None:
        medians = np.median(problem.block[:101, 1:], axis=0)
        self._origin = np.append(0, medians) * problem.settings.fit_intercept
        problem.block[:] -= self._origin
        self._problem, self._W = problem, _shifted(model, self._origin)
        self.model, self.objective, self.bound = model, np.inf, 0.0
        self._largest = len(model) * len(self._origin)  # Dense columns are quick to factor.
        is_rival = (problem.codes[:, np.newaxis] != np.arange(len(model))) | (len(model) == 1)
        self._caps = problem.weights[:, np.newaxis] * is_rival
        self._penalty = np.append(0, np.full(model.shape[1] - 1, problem.settings.alpha))
        self._width = problem.settings.delta / NARROWING
        self._ramp = 0.5 + self._judge() / self._width
        self._predicted = self._ramp.clip(0, 1)

    def step(self, gap: float) -> None:
        """Take a step, and narrow if that settles a stage that is too wide to reach `gap`."""
        problem, caps, ramp = self._problem, self._caps, self._ramp
        slopes, chords = ramp.clip(0, 1), np.ones_like(ramp)
        np.divide(slopes - self._predicted, ramp - self._predicted, chords, where=ramp != slopes)
        downhill = problem.gradient(caps * slopes) - self._penalty * self._W
        direction = self._solve(caps * chords / self._width, downhill, gap)
        fall, decrement = problem.margins(direction) / self._width, np.vdot(downhill, direction)
        length = self._search(fall, decrement, np.vdot(direction, self._penalty * direction))

        predicted = (slopes - chords * fall).clip(0, 1)
        self.bound = max(self.bound, _dual_bound(problem, caps * predicted))
        met = (ramp - min(1, LOOKAHEAD * length) * fall).clip(0, 1)
        self._predicted, self._ramp = np.where(chords > 0, predicted, met), ramp - length * fall
        self._W += length * direction
        if len(self._W) > 1:  # What all classes share changes no margin.
            self._W -= self._W.mean(axis=0)

        slopes, violations = self._ramp.clip(0, 1), self._judge()
        smoothing_error = np.vdot(caps, np.maximum(violations, 0) - slopes * violations)
        if smoothing_error > max(NARROWING * decrement, gap / 2):
            self._width = max(self._width / NARROWING, ROUNDING)
            self._ramp = slopes + violations / self._width

    def _judge(self) -> Floats:
        """Keep W if it is the best so far, and return its violations."""
        margins = self._problem.margins(self._W)
        # The model will score rows that are not centred, and so lose this much to rounding.
        rounding = EPSILON * float(np.linalg.norm(self._W[:, : len(self._origin)] * self._origin))
        if (objective := self._problem.objective(self._W, margins) + rounding) < self.objective:
            self.model, self.objective = _shifted(self._W, -self._origin), objective
        return self._problem.settings.delta - margins

    def _search(self, fall: Floats, decrement: float, bend: float) -> float:
        """Return the best length of a step, up to 1. `bend` is the penalty's curvature along it."""
        moving = np.flatnonzero((self._ramp - fall).clip(0, 1) != self._ramp.clip(0, 1))
        ramp, fall = self._ramp.take(moving), fall.take(moving)
        slopes, weights = ramp.clip(0, 1), self._caps.take(moving) * fall * self._width

        def derivative(t: float) -> float:
            return t * bend - decrement - weights @ ((ramp - t * fall).clip(0, 1) - slopes)

        if decrement <= 0 or derivative(1) <= 0:
            return float(decrement > 0)
        return brentq(derivative, 0, 1, xtol=1e-300, rtol=1e-3, maxiter=1000, disp=False)

    @np.errstate(all="ignore")
    def _solve(self, curvature: Floats, downhill: Floats, gap: float) -> Floats:
        """Return Newton's direction, with a residual that adds little to the duality gap."""
        rows, alpha = np.flatnonzero(curvature.any(axis=1)), self._problem.settings.alpha
        band, curvature = self._problem.take(rows), curvature[rows]
        ridge = np.maximum(self._penalty, ROUNDING * alpha)
        weights, block = curvature.sum(axis=1), band.block
        squares = weights @ band.tail**2
        squares[: block.shape[1]] = np.einsum("i,ij,ij->j", weights, block, block)

        def operator(apply: Callable[[Floats], Floats]) -> LinearOperator:
            shape = downhill.size, downhill.size
            return LinearOperator(shape, lambda w: apply(w.reshape(downhill.shape)), dtype=float)

        n_margins, counted = np.count_nonzero(curvature), list[Floats]()
        if min(int(n_margins), downhill.size) > min(self._largest, LARGEST_SYSTEM):
            inverse = operator(lambda W: W / (squares * min(1, 2 / len(W)) + ridge))
        elif n_margins < downhill.size:  # Without a larger ridge, Woodbury's identity would cancel.
            inverse = operator(_by_margins(band, curvature, ridge + 100 * ROUNDING * squares))
        else:
            inverse = operator(_by_columns(band, curvature, ridge))
        hessian = operator(lambda W: band.gradient(curvature * band.margins(W)) + ridge * W)
        enough = min(np.sqrt(alpha * gap), float(np.linalg.norm(downhill)) / NARROWING**2)
        limits = {"rtol": ROUNDING, "atol": enough, "maxiter": MOST_ITERATIONS}
        direction, _ = cg(hessian, downhill.ravel(), M=inverse, callback=counted.append, **limits)
        self._largest = max(self._largest, LARGEST_SYSTEM * len(counted) // MOST_ITERATIONS)
        return np.nan_to_num(direction, posinf=0, neginf=0).reshape(downhill.shape)


def _shifted(W: Floats, origin: Floats) -> Floats:
    return np.column_stack([W[:, 0] + W[:, : len(origin)] @ origin, W[:, 1:]])


def _dual_bound(problem: Problem, multipliers: Floats) -> float:
    if problem.settings.fit_intercept:
        # Scale each class so that it pushes its rivals as hard as they push it.
        k = max(2, multipliers.shape[1])
        flows = np.column_stack([np.bincount(problem.codes, each, k) for each in multipliers.T])
        flows = flows * (1 - np.eye(k)) / (flows.sum() or 1)
        factors = np.linalg.solve(np.diag(flows.sum(axis=1) + ROUNDING / 100) - flows.T, np.ones(k))
        multipliers = multipliers * (factors / factors.max())[problem.codes, np.newaxis]
    cost = np.sum(problem.gradient(multipliers)[:, 1:] ** 2) / (2 * problem.settings.alpha)
    return float(problem.settings.delta * multipliers.sum() - cost)


def _by_columns(band: Problem, curvature: Floats, ridge: Floats) -> Callable[[Floats], Floats]:
    """Return what applies the inverse of the Hessian, by a factor of it."""
    (rows, rivals), k, width = np.nonzero(curvature), curvature.shape[1], len(ridge)
    roots, hessian = np.sqrt(curvature[rows, rivals, np.newaxis]), np.zeros((k, width, k, width))
    for piece in spans(len(rows), max(MOST_ENTRIES // width, 4 * width)):
        dense = band.tail[rows[piece]].toarray()
        dense[:, : band.block.shape[1]] = band.block[rows[piece]]
        dense *= roots[piece]
        classes = np.arange(k)[:, np.newaxis]
        involves = (classes == rivals[piece]) | (classes == band.codes[rows[piece]])
        for c, rival in zip(*np.triu_indices(k), strict=True):
            part = dense[involves[c] & involves[rival]]
            hessian[c, :, rival] += part.T @ part * (1 if c == rival else -1)
    matrix = hessian.reshape(k * width, -1)
    np.fill_diagonal(matrix, matrix.diagonal() * (1 + ROUNDING) + np.tile(ridge, k))
    factor = cho_factor(matrix.T, lower=True, overwrite_a=True, check_finite=False)
    return lambda W: cho_solve(factor, W.ravel(), check_finite=False)


def _by_margins(band: Problem, curvature: Floats, ridge: Floats) -> Callable[[Floats], Floats]:
    """Return what applies the inverse of the Hessian, by a factor of the margins' Gram matrix."""
    (rows, rivals), eye = np.nonzero(curvature), np.eye(curvature.shape[1])
    codes, block = band.codes[rows], band.block / np.sqrt(ridge[: band.block.shape[1]])
    signs = eye[codes] - eye[rivals] if len(eye) > 1 else 2.0 * codes[:, np.newaxis] - 1
    gram = block @ block.T + band.tail.multiply(1 / ridge) @ band.tail.T
    matrix = gram[rows][:, rows] * (signs @ signs.T) + np.diag(1 / curvature[rows, rivals])
    factor = cho_factor(matrix.T, overwrite_a=True, check_finite=False)

    def inverse(W: Floats) -> Floats:
        multipliers, margins = np.zeros_like(curvature), band.margins(W / ridge)[rows, rivals]
        multipliers[rows, rivals] = cho_solve(factor, margins, check_finite=False)
        return (W - band.gradient(multipliers)) / ridge

    return inverse
