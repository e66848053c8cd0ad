"""A kernel's value straight from its definition, in float64: what calling a kernel gives.

Each value comes from its own two rows alone. Nothing here is centred, cached or compiled, so it
is a second opinion on all that a fit computes.
"""

import math
from collections.abc import Callable
from functools import partial
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from scipy import sparse

from skl_svm._runtime.arrays import CACHED_VALUES, EPSILON32, Floats, Rows, dense, spans
from skl_svm.kernels.formula import BlockFunction, Called, Diagonal, Dot, Formula, evaluate
from skl_svm.kernels.substrings import Substrings
from skl_svm.kernels.terms import Term, summed

DIAGONAL_SIDE = 32
"""A diagonal is taken from squares of this side: few calls, and little waste."""
# Noise explains an asymmetry of up to this many times the largest change between two calls.
_NOISE_MARGIN = 16


def plain_values(formula: Formula, X: Rows, Z: Rows) -> Floats:
    """Return the formula for every pair of a row of `X` and a row of `Z`."""
    return evaluate(formula, partial(plain_leaf, X, Z))


def plain_diagonal(node: Diagonal, X: Rows) -> Floats:
    return node.of(diagonal_of(lambda rows: plain_values(node.formula, rows, rows), X))


def plain_leaf(X: Rows, Z: Rows, node: Any) -> Floats:
    if isinstance(node, Diagonal):
        return plain_diagonal(node, X)[:, np.newaxis] if node.is_left else plain_diagonal(node, Z)
    view = node.view
    if isinstance(node, Called):
        return checked_block(node.function, view.rows(X), view.rows(Z))
    if view.substring_length:
        ours, theirs = (
            Substrings.of(view.selected(side), view.substring_length) for side in (X, Z)
        )
        return dense(ours.counts @ theirs.counts_of(ours.vocabulary).T)
    X, Z = view.numbers(X), view.numbers(Z)
    if X.shape[1] != Z.shape[1]:
        raise ValueError(f"X has {X.shape[1]} columns, but Z has {Z.shape[1]}.")
    metric, term = view.metric(X.shape[1]), view.term or Term.SQUARED_DIFFERENCE
    if isinstance(node, Dot):
        return dense((X if metric is None else X @ metric) @ Z.T)
    term.check(X)
    term.check(Z)
    return node.scale * summed(term, X, Z, metric)


def diagonal_of(square: Callable[[Rows], Floats], rows: Rows) -> Floats:
    """Return k(x, x) for each row, given a function for the matrix of some rows."""
    diagonal = np.empty(rows.shape[0])
    for span in spans(len(diagonal), DIAGONAL_SIDE):
        diagonal[span] = square(rows[span]).diagonal()
    return diagonal


def is_symmetric(matrix: Floats, noise: float = 0.0) -> bool:
    """Tell whether a matrix is symmetric, but for float32 and a change from call to call."""
    allowed = 64 * EPSILON32 * max(matrix.max(), -matrix.min()) + _NOISE_MARGIN * noise
    tiles = combinations_with_replacement(spans(len(matrix), math.isqrt(CACHED_VALUES) // 2), 2)
    return all(np.abs(matrix[i, j] - matrix[j, i].T).max() <= allowed for i, j in tiles)


def symmetric_block(function: BlockFunction, X: Rows) -> Floats:
    """Return a user's kernel among some rows. If it looks lopsided, a second call tells why."""
    block = checked_block(function, X, X)
    if not is_symmetric(block):
        noise = np.abs(block - checked_block(function, X, X)).max()
        if not is_symmetric(block, noise):
            raise ValueError(
                "The kernel is not symmetric: k(x, z) differs from k(z, x) on these rows."
            )
    return block / 2 + block.T / 2


def checked_block(function: BlockFunction, X: Rows, Z: Rows) -> Floats:
    """Call a user's kernel on copies, which it may spoil, and return a copy of its answer."""
    block = function(X.copy(), Z.copy())
    block = np.array(block.toarray() if sparse.issparse(block) else block, float, order="C")
    if block.shape != (X.shape[0], Z.shape[0]):
        raise ValueError(
            f"A kernel takes two blocks of rows and returns their matrix. For {X.shape[0]} and "
            f"{Z.shape[0]} rows, this one returned shape {block.shape}."
        )
    if not np.isfinite(block).all():
        raise ValueError(
            "The kernel returned NaN or infinity. If it overflows, scale the features. If the "
            "rows have gaps, it must give a finite value for them too."
        )
    return block
