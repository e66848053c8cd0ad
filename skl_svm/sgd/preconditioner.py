"""Write a covariance of the block's columns as LᵀL + D, by partial Cholesky (Gondzio, 2012).

The columns that vary most are pivots. L holds what they explain of each column, and the diagonal D
what is left. That is exact for few columns, and finds the common factors of many. Column 0 is the
intercept's and the first pivot, so it explains the means.
"""

from dataclasses import dataclass, field

import numpy as np
from scipy.linalg.lapack import dtrtri

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm.sgd.problem import MOST_ENTRIES, ROUNDING

FORGETTING = 6
"""The first n steps hold (n / now)^FORGETTING of the statistics and of the average. More forgets a
poor start sooner, and also a rare outlier."""

PIVOTS = 64
"""The columns that are tried as pivots, unless more help. More find a collinear pair behind more
columns that are larger, and take longer."""

ROWS_PER_PIVOT = 6
"""Fewer find collinear columns sooner, and more often find some by chance."""


@dataclass(kw_only=True)
class Covariance:
    """Weighted sums of products of rows, about a centre. Arrays are replaced, never written."""

    block: Indices = field(default_factory=lambda: np.zeros(1, np.intp))
    """The block's columns in the model, in order."""
    pivots: Indices = field(default_factory=lambda: np.zeros(1, np.intp))
    centre: Floats = field(default_factory=lambda: np.zeros(1))
    products: Floats = field(default_factory=lambda: np.ones((1, 1)))
    """Of each pivot with each column."""
    squares: Floats = field(default_factory=lambda: np.ones(1))
    mass: float = 1.0
    n_rows: int = 1

    def start_from(self, rows: Floats, is_centred: bool) -> None:
        self.centre = np.append(0, rows[:, 1:].mean(axis=0) * is_centred)
        rows = rows - self.centre
        self.squares, self.mass, self.n_rows = np.sum(rows**2, axis=0), len(rows), len(rows)
        self.pivots = _choose_pivots(self.squares, PIVOTS)
        self.products = rows[:, self.pivots].T @ rows

    def observe(self, rows: Floats, mass: float) -> None:
        """Add centred rows, each times the root of its weight. The weights sum to `mass`."""
        kept = (self.n_rows / (self.n_rows + len(rows))) ** FORGETTING
        self.products = kept * self.products + rows.take(self.pivots, axis=1).T @ rows
        self.squares = kept * self.squares + np.einsum("ij,ij->j", rows, rows)
        self.mass, self.n_rows = kept * self.mass + mass, self.n_rows + len(rows)

    def move_to(self, block: Indices, mean_squares: Floats) -> None:
        """Change the columns. New ones start as independent, with these mean squares."""
        is_old, stays = np.isin(block, self.block), np.isin(self.block[self.pivots], block)
        sources = self.block.searchsorted(block) * is_old
        self.pivots, self.block = block.searchsorted(self.block[self.pivots[stays]]), block
        self.centre, self.products = self.centre[sources], self.products[stays][:, sources] * is_old
        self.squares = np.where(is_old, self.squares[sources], self.mass * mean_squares)

    def factor(self, ridge: float, is_centred: bool) -> tuple[Floats, Floats, int]:
        """Return L, then D as each pivot leaves it, and how many pivots repay their cost.

        This also renews the centre and the pivots. Variances below `ridge` do not matter.
        """
        extra = ROUNDING * self.squares + ROUNDING**2 * ridge
        products = self.products.copy()
        products[np.arange(len(products)), self.pivots] += extra[self.pivots]
        lower = np.linalg.cholesky(products[:, self.pivots])
        loadings = dtrtri(lower, lower=True)[0] @ products
        left = np.maximum(self.squares - np.cumsum(loadings**2, axis=0), 0) + extra
        self.centre = np.append(0, self.centre[1:] + loadings[0, 1:] / lower[0, 0]) * is_centred
        loadings[0, 1:] = 0

        novelty = left[-1].copy()
        novelty[self.pivots] = lower.diagonal() ** 2
        trusted = left[: 1 + self.n_rows // ROWS_PER_PIVOT]
        # What is left far below the ridge, as of one-hot columns, hides no signal.
        least = np.maximum(novelty, trusted[-1])
        total = least + ridge * self.mass
        inflation = trusted @ (least / total / total) / len(least)
        wanted = 1 + 2 * int(np.sum(inflation > 2))  # Twice as many as halve the variances.
        rank = min(wanted, len(trusted)) if inflation[0] > np.sqrt(len(novelty)) else 1

        self.pivots = _choose_pivots(novelty, max(PIVOTS, wanted))
        self.squares = np.einsum("kj,kj->j", loadings, loadings) + left[-1]
        self.products = loadings[:, self.pivots].T @ loadings
        self.products[np.arange(len(self.pivots)), self.pivots] = self.squares[self.pivots]
        return loadings / np.sqrt(self.mass), left / self.mass, rank


def woodbury(loadings: Floats, diagonal: Floats) -> Floats:
    """Return U such that (LᵀL + D)⁻¹ = D⁻¹ − UᵀU. The difference needs the accuracy of QR."""
    if not len(loadings):
        return loadings
    roots = np.sqrt(diagonal)
    basis = np.linalg.qr(np.vstack([(loadings / roots).T, np.eye(len(loadings))])).Q
    return np.ascontiguousarray(basis[: len(roots)].T / roots) * loadings.any(axis=0)


def _choose_pivots(variances: Floats, count: int) -> Indices:
    order = 1 + np.argsort(-variances[1:], kind="stable")
    return np.append(0, order[: min(count, MOST_ENTRIES // len(variances))])
