"""Σ term(xⱼ, zⱼ) for many pairs of rows."""

from typing import Any

import numpy as np

from skl_svm._runtime import lanes
from skl_svm._runtime.arrays import Floats, Indices
from skl_svm._runtime.intrinsics import empty, minimum, zeros
from skl_svm._runtime.jit import compiled, inlined

# A tuple's length is part of its type. So each term is compiled alone, when it is first used.
ABSOLUTE_DIFFERENCE, SQUARED_DIFFERENCE, CHI_SQUARED, MINIMUM = ((0,) * n for n in range(1, 5))


@inlined
def _term(term: Any, x: Any, z: Any) -> Any:
    """Return the term for two floats, or for a float and lanes."""
    if len(term) == len(ABSOLUTE_DIFFERENCE):
        return abs(x - z)
    if len(term) == len(SQUARED_DIFFERENCE):
        return (x - z) * (x - z)
    if len(term) == len(CHI_SQUARED):
        return lanes.where_positive(x + z, (x - z) * ((x - z) / (x + z)))
    return minimum(x, z)


@compiled
def write_dense(
    term: Any, left: Floats, left_rows: Indices, right: Floats, right_rows: Indices, target: Floats
) -> None:
    """Write the sums in the precision of `target`, whose rows are whole lanes.

    A few dozen right rows are laid out by column, as a panel, which two left rows read at a time.
    """
    n_left, n_columns, width = len(left_rows), left.shape[1], lanes.count(target)
    X, panel = empty((n_left, n_columns), target.dtype), zeros((n_columns, width), target.dtype)
    for i in range(n_left):
        for column in range(n_columns):
            X[i, column] = left[np.uintp(left_rows[i]), column]

    for strip in range(0, len(right_rows), width):
        for lane in range(minimum(width, len(right_rows) - strip)):
            row = np.uintp(right_rows[strip + lane])
            for column in range(n_columns):
                panel[column, lane] = right[row, column]
        for top in range(0, n_left, 2):
            above, below = np.uintp(top), np.uintp(minimum(top + 1, n_left - 1))
            upper = lower = lanes.zeros_like(target)
            for column in range(n_columns):
                z = lanes.load(panel, column, 0)
                upper += _term(term, X[above, column], z)
                lower += _term(term, X[below, column], z)
            lanes.store(target, above, strip, upper)
            lanes.store(target, below, strip, lower)


@inlined
def _merged(term: Any, left: Any, i: int, right: Any, j: int) -> float:
    """Return the sum for one row of each of two sorted CSR matrices, term by term."""
    (left_starts, left_columns, x), (right_starts, right_columns, z) = left, right
    a, b, total = np.intp(left_starts[i]), np.intp(right_starts[j]), 0.0
    while a < left_starts[i + 1] or b < right_starts[j + 1]:
        has_x, has_z = a < left_starts[i + 1], b < right_starts[j + 1]
        if has_x and has_z:
            has_x, has_z = left_columns[a] <= right_columns[b], right_columns[b] <= left_columns[a]
        total += _term(term, x[a] if has_x else 0.0, z[b] if has_z else 0.0)
        a, b = a + has_x, b + has_z
    return total


@compiled
def add_rare(term: Any, left: Any, right: Any, index: Any, least: float, target: Floats) -> None:
    """Add the sums of the rare columns. A side is a CSR matrix, its rows, and each Σ term(xⱼ, 0).

    Two rows with no column in common have the sum of those two numbers. The `index` of the right
    side finds the common columns, which correct it. Where less than the share `least` is left,
    the correction has cancelled digits, and the pair is summed again.
    """
    (X, left_rows, left_alone), (Z, right_rows, right_alone) = left, right
    (row_starts, row_columns, row_values), (starts, positions, columns, values) = X, index
    alone, corrections = empty(len(right_rows), np.float64), empty(len(right_rows), np.float64)
    for j in range(len(right_rows)):
        alone[j] = right_alone[right_rows[j]]

    for i in range(len(left_rows)):
        row, own = left_rows[i], left_alone[left_rows[i]]
        corrections[:] = 0
        for entry in range(row_starts[row], row_starts[row + 1]):
            column, x = row_columns[entry], row_values[entry]
            bucket, x_alone = np.uintp(column & (len(starts) - 2)), _term(term, x, 0.0)
            for match in range(np.uintp(starts[bucket]), np.uintp(starts[bucket + np.uintp(1)])):
                if columns[match] == column:
                    z = values[match]
                    corrections[positions[match]] += (
                        _term(term, x, z) - x_alone - _term(term, z, 0.0)
                    )

        n_cancelled = 0
        for j in range(len(right_rows)):
            total = own + alone[j] + corrections[j]
            is_cancelled = total < least * (own + alone[j])
            target[i, j] += 0.0 if is_cancelled else total
            corrections[j], n_cancelled = is_cancelled, n_cancelled + is_cancelled
        for j in range(len(right_rows) if n_cancelled else 0):
            if corrections[j]:
                target[i, j] += _merged(term, X, row, Z, right_rows[j])
