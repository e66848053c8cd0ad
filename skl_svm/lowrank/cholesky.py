"""K ≈ FFᵀ for a positive semidefinite matrix K, from as few of its columns as F has.

This is randomly pivoted Cholesky (Chen, Epperly, Tropp and Webber): rows are drawn in proportion
to the diagonal of the residual R = K − FFᵀ, so they land where F is still poor. Under a narrow
kernel that diagonal is nearly flat, and the draw is no better than a uniform one. So each round
draws a pool, and pivots on the members j that take most from R's trace. That gain is ΣᵢRᵢⱼ²/Rⱼⱼ,
and the pool itself is the sample that estimates the sum.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from skl_svm._runtime.arrays import Floats, Indices, spans
from skl_svm._runtime.threads import parallel_map

Block = Callable[[Indices | slice, Indices], Floats]
"""Returns K[rows, columns] as a new array."""

# A larger pool, or fewer pivots from it, finds better ones. The pool's cost is quadratic.
_POOL, _PIVOTS_PER_POOL = 768, 64
# No pivot is below this share of its pool's typical residual, since small ones magnify rounding.
_LEAST_SHARE = 0.1
_STRIP_ROWS = 256


@dataclass(frozen=True)
class Factor:
    """The pivots S in the order of their choice, and L⁻¹ for K[S, S] = LLᵀ. F is K[:, S] L⁻ᵀ."""

    pivots: Indices
    inverse: Floats
    columns: Floats
    """Fᵀ"""


def pivoted_cholesky(
    block: Block,
    diagonal: Floats,
    rounding: Floats,
    most: int,
    rng: np.random.RandomState,
    negligible: float = 0.0,
) -> Factor:
    """Choose `most` pivots, or fewer where what is left is negligible, or only rounding.

    `rounding` is the size below which each diagonal entry of the residual counts as zero.
    """
    partial = _Partial(block, diagonal, rounding, min(most, len(diagonal)))
    while len(partial.pivots) < most and partial.residual.max() > negligible:
        draws = rng.choice(len(diagonal), _POOL, p=partial.residual / partial.residual.sum())
        pool, counts = np.unique(draws, return_counts=True)
        wanted = min(_PIVOTS_PER_POOL, most - len(partial.pivots))
        chosen, triangle = _best_of(partial.square(pool), counts, wanted)
        partial.extend(pool[chosen], triangle)
    rank = len(partial.pivots)
    return Factor(partial.pivots, partial.inverse[:rank, :rank].copy(), partial.columns[:rank])


def _best_of(square: Floats, counts: Indices, most: int) -> tuple[list[int], Floats]:
    """Eliminate greedily in a pool's residual. Return the members chosen and their factor."""
    left = square.diagonal().copy()
    weights = counts / left  # These undo the draw's preference for large residuals.
    least = _LEAST_SHARE * np.maximum(left, np.median(left.repeat(counts)))
    sums = np.einsum("ij,ij->i", square, square * weights)
    chosen: list[int] = []
    factor = np.empty((most, len(left)))
    while len(chosen) < most and (eligible := np.flatnonzero(left > least)).size:
        j = eligible[np.argmax(sums[eligible] / left[eligible])]
        known = factor[: len(chosen)]
        factor[len(chosen)] = column = (square[j] - known[:, j] @ known) / np.sqrt(left[j])
        weighted = weights * column
        overlaps = square @ weighted - (known @ weighted) @ known
        sums -= column * (2 * overlaps - column * (column @ weighted))
        left -= column * column
        chosen.append(j)
    return chosen, np.tril(factor[: len(chosen), chosen].T)


class _Partial:
    """The columns of F so far, and the diagonal of the residual."""

    def __init__(self, block: Block, diagonal: Floats, rounding: Floats, most: int) -> None:
        self._block, self._rounding = block, rounding
        self.columns = np.empty((most, len(diagonal)))  # Fᵀ, whose unused part is never touched.
        self.pivots: Indices = np.empty(0, np.intp)
        self.inverse = np.zeros((most, most))
        self.residual = np.where(diagonal > rounding, diagonal, 0.0)

    def square(self, rows: Indices) -> Floats:
        """Return the residual among these rows."""
        known = self.columns[: len(self.pivots), rows]
        strips = parallel_map(
            lambda strip: self._block(rows[strip], rows) - known[:, strip].T @ known,
            spans(len(rows), _STRIP_ROWS),
        )
        square = np.concatenate(strips)
        np.fill_diagonal(square, self.residual[rows])  # Rounding could make it negative.
        return square

    def extend(self, pivots: Indices, triangle: Floats) -> None:
        """Add new pivots, whose residual has the factor `triangle`, until one is only rounding."""
        rank = len(self.pivots)
        known = self.columns[:rank, pivots].T
        unscaled = np.hstack([-known @ self.inverse[:rank, :rank], np.eye(len(pivots))])
        inverse = solve_triangular(triangle, unscaled, lower=True)
        # A pivot's residual holds the earlier pivots' rounding too, by the weights in L⁻¹.
        noise_shares = np.square(inverse) @ self._rounding[np.concatenate([self.pivots, pivots])]
        count = int(np.argmax(np.append(noise_shares, 1) >= 1))
        if count:
            self.inverse[rank : rank + count, : rank + count] = inverse[:count, : rank + count]
            self._add_columns(pivots[:count], known[:count], triangle[:count, :count])
        floor = self._rounding
        if count < len(pivots):  # What holds for that row is taken to hold for all.
            noise = noise_shares[count] * triangle[count, count] ** 2
            floor = floor * (noise / floor[pivots[count]])
        self.residual[pivots[: count + 1]] = 0
        self.residual[self.residual <= floor] = 0

    def _add_columns(self, pivots: Indices, known: Floats, triangle: Floats) -> None:
        old, new = np.split(self.columns[: len(self.pivots) + len(pivots)], [len(self.pivots)])

        def fill(strip: slice) -> None:
            values = self._block(strip, pivots).T - known @ old[:, strip]
            values = solve_triangular(triangle, values, lower=True, check_finite=False)
            new[:, strip] = values
            self.residual[strip] -= np.einsum("ij,ij->j", values, values)

        parallel_map(fill, spans(len(self.residual), 4 * _STRIP_ROWS))
        self.pivots = np.concatenate([self.pivots, pivots])
