"""Minimise Σ sᵢLᵢ + (alpha/2)‖W‖², where Lᵢ is a row's hinge loss and the weights s sum to 1.

The rows are held in a form that depends on their values alone. Equal rows are merged and the rest
sorted by a hash, so neither their order nor their container matters, and a weight equals repeats.
The first few are then a random sample.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from skl_svm._runtime.arrays import Floats, Indices, Rows, index_type, spans

MOST_ENTRIES = 2**19
"""The size of a working array. More saves visits to Python and finds more common factors. It also
costs cache misses, a longer wait for Ctrl-C and a larger pickle."""

ROUNDING = 1e-12
"""The share of a sum of squares that is added to it, so that rounding leaves it definite."""


@dataclass(frozen=True)
class Hyperparameters:
    """The objective's constants, and whether the answer is the average or the last iterate."""

    alpha: float
    delta: float
    fit_intercept: bool
    average: bool


@dataclass(frozen=True)
class Problem:
    """Packed rows. W has a row per class, or one for two classes, and a column per position."""

    block: Floats
    """The first positions, dense. Position 0 is the intercept's."""
    tail: Any
    """The others, in a CSR array that is as wide as W."""
    codes: Indices
    weights: Floats
    settings: Hyperparameters

    def take(self, rows: Indices) -> "Problem":
        block, tail = self.block[rows], self.tail[rows]
        return Problem(block, tail, self.codes[rows], self.weights[rows], self.settings)

    def margins(self, W: Floats) -> Floats:
        """Return each row's lead over each class, or its one margin if there are two."""
        scores = self.block @ W[:, : self.block.shape[1]].T
        if self.tail.nnz:
            scores += self.tail @ W.T
        if len(W) == 1:
            return scores * (2.0 * self.codes - 1)[:, np.newaxis]
        return scores[np.arange(len(scores)), self.codes][:, np.newaxis] - scores

    def gradient(self, multipliers: Floats) -> Floats:
        """Return the gradient in W of Σ multipliers × margins."""
        if multipliers.shape[1] == 1:
            pulls = multipliers * (2.0 * self.codes - 1)[:, np.newaxis]
        else:
            pulls = -multipliers
            pulls[np.arange(len(pulls)), self.codes] += multipliers.sum(axis=1)
        W = np.ascontiguousarray((self.tail.T @ pulls).T)
        W[:, : self.block.shape[1]] = pulls.T @ self.block
        return W

    def objective(self, W: Floats, margins: Floats | None = None) -> float:
        margins = self.margins(W) if margins is None else margins
        losses = np.maximum(self.settings.delta - margins, 0)
        if len(W) > 1:
            losses[np.arange(len(losses)), self.codes] = 0
        penalty = self.settings.alpha / 2 * sum(w[1:] @ w[1:] for w in W)
        return float(np.sum(self.weights @ losses) + penalty)


class DistinctRows:
    """The rows of X that carry weight, merged where they agree in class and values.

    A 64-bit hash decides that. Among ten million rows, the odds that any one is wrongly merged
    are 3 in a million.
    """

    def __init__(self, X: Rows, codes: Indices, weights: Floats) -> None:
        from skl_svm.sgd.loops import fingerprint

        if sparse.issparse(X):
            values, indices, starts = X.data, X.indices, X.indptr.astype(np.intp)
        else:
            values, indices, starts = X.ravel(), None, np.arange(0, X.size + 1, X.shape[1])
        values = values.view()
        values.flags.writeable = False  # Read-only input then needs no compilation of its own.
        rows_per_call = MOST_ENTRIES // (1 + len(values) // len(codes))

        rows = np.flatnonzero(weights)
        self.n_rows, self.weight, self._n_columns = len(rows), float(weights.sum()), X.shape[1]
        hashes = np.empty(len(rows), np.uint64)
        for piece in spans(len(rows), rows_per_call):
            fingerprint(values.view(np.uint64), indices, starts, rows[piece], codes, hashes[piece])
        order = np.argsort(hashes)
        rows, hashes = rows[order], hashes[order]
        firsts = np.flatnonzero(np.append(True, hashes[1:] != hashes[:-1]))
        merged, self._rows = np.add.reduceat(weights[rows], firsts), rows[firsts]
        self.hashes, self.weights = hashes[firsts], merged / merged.sum()
        self._arrays, self._codes = (values, indices, starts), codes[self._rows]
        self._pieces = spans(len(firsts), rows_per_call)

    def blended_into(self, moments: Floats, kept: float) -> Floats:
        """Return each column's density and mean square, of which `moments` make a share `kept`."""
        from skl_svm.sgd.loops import add_moments

        moments = kept * moments if kept else np.zeros(moments.shape)
        moments[:, 0], (density, squares) = 1, moments[:, 1:]
        for piece in self._pieces:
            weights = (1 - kept) * self.weights[piece]
            add_moments(*self._arrays, self._rows[piece], weights, (density, squares))
        if not squares.max() < 1e250:
            raise ValueError(
                f"Column {squares.argmax()} of X is too large: sums of its squares overflow. "
                "Scale the features."
            )
        return moments

    def packed(self, columns: Indices, width: int, settings: Hyperparameters) -> Problem:
        """Put the model's ``columns[p]`` at position p, with `width` positions in the block."""
        from skl_svm.sgd.loops import pack

        positions = np.zeros(self._n_columns, np.uint32)
        positions[columns[1:] - 1] = np.arange(1, len(columns))
        room = len(self._arrays[0]) * (len(columns) > width)  # Untouched pages cost nothing.
        index = index_type(room)  # Epochs wait for memory.
        block, starts = np.zeros((len(self._rows), width)), np.zeros(len(self._rows) + 1, index)
        places, values = np.empty(room, index), np.empty(room)
        for piece in self._pieces:
            target = block[piece], starts[piece.start :], places, values
            pack(*self._arrays, self._rows[piece], positions, target)
        block[:, 0] = settings.fit_intercept
        arrays = values[: starts[-1]], places[: starts[-1]], starts
        tail = sparse.csr_array(arrays, (len(block), len(columns)))
        return Problem(block, tail, self._codes, self.weights, settings)
