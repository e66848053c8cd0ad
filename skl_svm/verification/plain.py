"""Whether a model's scores are those of its dual coefficients, by the kernel's definition.

Every value comes from calling the kernel, except in a term xᵀAz of a sum. That one is summed as
(x − c)ᵀA Σβⱼ(xⱼ − c), about a centre c of this module's own, since an offset would otherwise leave
nothing to compare.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from skl_svm._runtime.arrays import BLOCK_VALUES, EPSILON, Floats, Indices, Rows, dense, spans
from skl_svm.kernels import Bilinear, Kernel, Linear, Polynomial, Scaled, Shifted, Sum
from skl_svm.kernels.mercer import JUDGED_ROWS, is_semidefinite_when_centred
from skl_svm.kernels.plain import DIAGONAL_SIDE
from skl_svm.verification.statements import Statement

# A plain kernel value is taken to be off by this many roundings of √(k(x, x) k(z, z)).
_ROUNDINGS = 16


@dataclass(frozen=True)
class Comparison:
    """The weights w that make the scores, beside the weights Σβφ of the coefficients."""

    drift: float
    """How far apart their scores are, beyond a constant and rounding."""
    squared_norm: float
    dual_squared_norm: float
    squared_distance: float = 0.0
    norm_error: float = 0.0
    """The rounding of the dual's squared norm."""
    score_error: float = 0.0
    weight_drift: Floats | None = None
    """How far each of a linear model's scores can move on the way from w to Σβφ."""
    scale: float = 1.0
    """Under L1, the factor that brings β within the bounds |Σβx| ≤ 1."""


class PlainKernel:
    """A kernel on the training rows, as a constant, a linear term xᵀAz and other terms."""

    def __init__(
        self, kernel: Kernel | str, X: Rows, *, moves_freely: bool = False, has_b: bool = True
    ) -> None:
        """If the problem is the same wherever the rows are moved, it is taken about the centre."""
        self._X, self._is_trusted = X, isinstance(kernel, Kernel) and kernel._is_trusted
        self._is_precomputed, self._moves_freely = isinstance(kernel, str), moves_freely
        terms = [] if isinstance(kernel, str) else list(_summands(kernel, 1.0))
        self._constant = sum(weight for weight, term in terms if term is None)
        self._others = [(w, k) for w, k in terms if k and type(k) not in (Linear, Bilinear)]
        self._A: Any = sum(weight for weight, term in terms if type(term) is Linear)
        if matrices := [w * np.asarray(k.A, float) for w, k in terms if type(k) is Bilinear]:
            A = sum(matrices, self._A * np.eye(X.shape[1]))
            self._A = (A + A.T) / 2
        self._has_linear_term = bool(np.any(self._A))
        if self._has_linear_term:
            self._centre: Floats
            self._centre, self._centred = _centred(X) if has_b else (np.zeros(X.shape[1]), X)
        self.is_linear = self._has_linear_term and not self._others

    def diagonal(self, rows: Indices) -> Floats:
        """Return k(x, x), less the constant and with the linear term about the centre."""
        diagonal = self._other_diagonal(rows)
        if not self._has_linear_term:
            return diagonal
        Z = self._centred[rows]
        return diagonal + (Z * self._times_A(Z)).sum(axis=1)

    def looks_definite(self, rows: Indices) -> bool:
        """Tell whether the kernel is positive semidefinite, as far as some of these rows show."""
        if self._is_trusted:
            return True
        rows = rows[:: -(-len(rows) // JUDGED_ROWS)]
        K = self._other_values(rows, rows)
        if self._has_linear_term:
            Z = self._centred[rows]
            K = K + dense(self._times_A(Z) @ Z.T)
        return is_semidefinite_when_centred(K)

    def compare(
        self, rows: Indices, problem: Statement, w: Floats | None, *, is_l1: bool = False
    ) -> Comparison:
        """Compare the scores of a problem on these rows with Kβ. A linear model gives its w."""
        B, F = (each.reshape(len(rows), -1) for each in (problem.coefficients, problem.scores))
        total = problem.sum or 0.0
        rounding = EPSILON * (_ROUNDINGS + np.count_nonzero(B.any(axis=1)) ** 0.5)
        expected, magnitudes = self._other_sums(rows, B)
        if self._moves_freely:  # A ball's scores have been through k(x, x) and back.
            magnitudes, total = magnitudes + total * np.abs(self.diagonal(rows))[:, np.newaxis], 0.0
        error, level = rounding * magnitudes, self._constant * total
        if self._has_linear_term:
            Z = self._centred[rows]
            v = Z.T @ B + total * self._centre[:, np.newaxis]
            # In a joint machine each class's sum is also minus those of the others.
            sizes = (abs(Z).T @ np.abs(B)).max(axis=1) + total * np.abs(self._centre)
            v_error = rounding * sizes[:, np.newaxis]
            if w is not None:
                found = self._compare_weights(Z, F, w, v, v_error, self._constant * total**2)
                return _under_l1(found, w, v, v_error) if is_l1 else found
            expected = expected + Z @ np.dot(self._A, v)
            error = error + abs(Z) @ np.dot(np.abs(self._A), v_error)
            level += self._centre @ np.dot(self._A, v)
        drift, reconciled = _reconciled(F, expected, error)
        squared_norm = float(np.sum(B * reconciled) + np.sum(level) * total)
        # Scores that no β gives have no norm. This is what their drift could add to the objective.
        return Comparison(drift, squared_norm, squared_norm, 2 * drift * float(np.abs(B).sum()))

    def _compare_weights(
        self, Z: Rows, F: Floats, w: Floats, v: Floats, v_error: Floats, constant: float
    ) -> Comparison:
        """Compare column by column, where a huge column cannot hide a small one's fault."""
        implied, error = np.dot(self._A, v), np.dot(np.abs(self._A), v_error)
        rounding = EPSILON * (2 + min(Z.shape[1], Z.size / Z.shape[0]) ** 0.5)
        score_error = rounding * (abs(Z) @ np.abs(w))
        return Comparison(
            drift=_reconciled(F, Z @ w, _ROUNDINGS * score_error)[0],
            squared_norm=self._squared_norm(w) + constant,
            dual_squared_norm=float(np.sum(v * implied)) + constant,
            squared_distance=self._squared_norm(w - implied),
            norm_error=float(np.sum((2 * np.abs(implied) + error) * v_error)),
            score_error=float(np.median(score_error)),
            weight_drift=abs(Z) @ np.maximum(np.abs(w - implied) - error, 0.0),
        )

    def _times_A(self, Z: Rows) -> Rows:
        return Z @ self._A if np.ndim(self._A) else Z * self._A

    def _squared_norm(self, w: Floats) -> float:
        """Return wᵀA⁺w, the squared norm of the score w·x."""
        if np.ndim(self._A) == 0:
            return float(np.sum(w * w) / self._A)
        sizes = np.sqrt(self._A.diagonal())[:, np.newaxis]
        sizes = np.where(sizes > 0, sizes, 1.0)
        return float(np.sum(w / sizes * np.linalg.lstsq(self._A / sizes / sizes.T, w / sizes)[0]))

    def _other_values(self, left: Indices, right: Indices) -> Floats:
        if self._is_precomputed:
            return dense(self._X[np.ix_(left, right)])
        values = np.zeros((len(left), len(right)))
        for weight, term in self._others:
            values += weight * term(self._X[left], self._X[right])
        return values

    def _other_diagonal(self, rows: Indices) -> Floats:
        if self.is_linear:
            return np.zeros(len(rows))
        blocks = [rows[span] for span in spans(len(rows), 2 * DIAGONAL_SIDE)]
        return np.concatenate([self._other_values(each, each).diagonal() for each in blocks])

    def _other_sums(self, rows: Indices, B: Floats) -> tuple[Floats, Floats]:
        """Return the other terms' part of KB, and the size of what it was summed from."""
        sums, magnitudes, used = np.zeros(B.shape), np.zeros(B.shape), B.any(axis=1)
        if self.is_linear or not used.any():
            return sums, magnitudes
        for span in spans(len(rows), BLOCK_VALUES // int(used.sum())):
            K = self._other_values(rows[span], rows[used])
            sums[span], magnitudes[span] = K @ B[used], np.abs(K) @ np.abs(B[used])
        sizes = np.sqrt(np.abs(self._other_diagonal(rows)))
        sizes = np.maximum(sizes, np.median(sizes))
        magnitudes = np.maximum(magnitudes, np.outer(sizes, sizes @ np.abs(B)))
        return sums, magnitudes.max(axis=1, keepdims=True)


def _under_l1(found: Comparison, w: Floats, v: Floats, v_error: Floats) -> Comparison:
    """v = Σβx must be a subgradient of ‖w‖₁. What it lacks of that adds ‖w‖₁ − w·v to the gap."""
    misses = np.abs(v - np.where(w == 0, v.clip(-1, 1), np.sign(w))) - v_error
    return Comparison(
        drift=found.drift + float(misses.max(initial=0.0)),
        squared_norm=0.0,
        dual_squared_norm=0.0,
        squared_distance=2 * float(np.sum(np.abs(w) * (1 + v_error) - w * v)),
        score_error=found.score_error,
        scale=1 / (np.abs(v) + v_error).max(initial=1.0),
    )


def _summands(kernel: Any, weight: float) -> Iterator[tuple[float, Any]]:
    """Yield the kernel as a weighted sum, with None for the constant 1."""
    if type(kernel) is Sum:
        for operand in kernel.operands:
            yield from _summands(operand, weight)
    elif type(kernel) is Scaled:
        yield from _summands(kernel.operand, weight * float(kernel.factor))
    elif type(kernel) is Shifted:
        yield weight * float(kernel.constant), None
        yield from _summands(kernel.operand, weight)
    elif type(kernel) is Polynomial and kernel.degree == 1:
        yield weight * float(kernel.offset), None
        yield weight * float(kernel.scale), Linear()
    else:
        yield weight, kernel


def _centred(X: Rows) -> tuple[Floats, Rows]:
    """Return the columns' medians, and the rows less those. Most sparse columns have 0."""
    if not sparse.issparse(X):
        centre = np.median(X, axis=0)
        return centre, X - centre
    centre = np.zeros(X.shape[1])
    full = np.flatnonzero(2 * np.bincount(X.indices, minlength=X.shape[1]) >= X.shape[0])
    centre[full] = np.median(X[:, full].toarray(), axis=0)
    return centre, X - sparse.csr_array(np.ones((X.shape[0], 1))) @ sparse.csr_array([centre])


def _reconciled(scores: Floats, expected: Floats, error: Floats) -> tuple[float, Floats]:
    """Take from each column of scores the constant that brings it nearest to the expected one.

    Return how far they still differ beyond the error, and the values within it that are nearest.
    """
    error = error + 4 * EPSILON * np.abs(scores)
    differences = scores - expected
    highest, lowest = (differences - error).max(axis=0), (differences + error).min(axis=0)
    shifted = scores - (highest + lowest) / 2
    drift = float(max((highest - lowest).max(), 0.0))
    return drift, shifted.clip(expected - error, expected + error)
