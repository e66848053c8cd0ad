"""What the tiles that answer with arrays share."""

from collections.abc import Callable
from itertools import combinations_with_replacement
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from skl_svm._runtime.arrays import EPSILON32, Floats, Rows, spans
from skl_svm.kernels.operations import BlockFunction
from skl_svm.kernels.rows import OVERFLOW

if TYPE_CHECKING:
    from skl_svm.kernels.base import Kernel

DIAGONAL_SIDE = 32
"""A diagonal is taken from squares of this side: few calls, and little waste."""
# Noise explains an asymmetry of up to this many times the largest change between two calls.
_NOISE_MARGIN = 16
# A square of this side is transposed within the processor's cache.
_CACHED_SIDE = 128


class ArrayMaps:
    """A tile's scalar maps, in NumPy."""

    def exp(self, values: Floats) -> Floats:
        return np.exp(values)

    def sqrt(self, values: Floats) -> Floats:
        return np.sqrt(values)

    def ratio(self, top: Floats, bottom: Floats, otherwise: float) -> Floats:
        return np.divide(top, bottom, out=np.full(top.shape, otherwise), where=bottom > 0)


def diagonal_of(square: Callable[[Rows], Floats], rows: Rows) -> Floats:
    """Return k(x, x) for each row, given a function for the matrix of some rows."""
    diagonal = np.empty(rows.shape[0])
    for span in spans(len(diagonal), DIAGONAL_SIDE):
        diagonal[span] = square(rows[span]).diagonal()
    return diagonal


def checked_diagonal(kernel: "Kernel", diagonal: Floats) -> Floats:
    """Return a kernel's values k(x, x), fit to be added, rooted and divided by."""
    if not np.isfinite(2 * diagonal).all():
        raise ValueError(OVERFLOW)
    if not kernel._is_trusted and (diagonal < 0).any():
        raise ValueError(f"{kernel!r} cannot be normalized: its k(x, x) is negative for a row.")
    return np.maximum(diagonal, 0)


def is_symmetric(matrix: Floats, noise: float = 0.0) -> bool:
    """Tell whether a matrix is symmetric, but for float32 and a change from call to call."""
    allowed = 64 * EPSILON32 * max(matrix.max(), -matrix.min()) + _NOISE_MARGIN * noise
    tiles = combinations_with_replacement(spans(len(matrix), _CACHED_SIDE), 2)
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
