"""Reading scattered rows and columns of a stored matrix.

Indices are cast to unsigned, which spares Numba's check for negative ones.
"""

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm._runtime.jit import compiled, inlined

# A transposed copy reads this many rows side by side: few enough for the fastest cache.
_BAND = 32
# Where this share of some stretches of a row is wanted, streaming them beats picking entries.
_STREAMED_SHARE, _STRETCH = 0.15, 128


@compiled
def gather(matrix: Floats, rows: Indices, columns: Indices, target: Floats, slots: Indices) -> None:
    """Set target[slots[i], j] = matrix[rows[i], columns[j]]."""
    for i in range(len(rows)):
        source, row = matrix[rows[i]], target[slots[i]]
        for j in range(len(columns)):
            row[j] = source[np.uintp(columns[j])]


@compiled
def scatter(block: Floats, target: Floats, slots: Indices, columns: Indices) -> None:
    """Set target[slots[i], columns[j]] = block[i, j]."""
    for i in range(len(slots)):
        source, row = block[i], target[slots[i]]
        for j in range(len(columns)):
            row[np.uintp(columns[j])] = source[j]


@compiled
def gather_square(
    matrix: Floats, slots: Indices, rows: Indices, rest: Floats, result: Floats
) -> None:
    """Fill a symmetric block, whose row i is in matrix[slots[i]] unless that slot is negative.

    `rest` is the block among the rows that have no slot.
    """
    held, missing = np.empty(len(rows), np.uintp), np.empty(len(rows), np.uintp)
    n_held = n_missing = 0
    for i in range(len(rows)):
        if slots[i] < 0:
            missing[n_missing] = i
            n_missing += 1
            continue
        held[n_held] = i
        n_held += 1
        row = matrix[slots[i]]
        for j in range(len(rows)):
            result[i, j] = row[np.uintp(rows[j])]
    for first in range(0, n_held, _BAND):
        for i in missing[:n_missing]:
            for j in held[first : min(first + _BAND, n_held)]:
                result[i, j] = result[j, i]
    for a in range(n_missing):
        for b in range(n_missing):
            result[missing[a], missing[b]] = rest[a, b]


@inlined
def _add_rows(
    matrix: Floats, rows: Indices, weights: Floats, first: int, stop: int, sums: Floats
) -> None:
    """Add weights[i] · matrix[rows[i], j] to the float64 sums[j], for each i and a range of j.

    Four terms at a time are summed in the matrix's precision: fast, and too few to lose digits.
    """
    real, last = matrix.dtype.type, len(rows) - 1
    for i in range(0, len(rows), 4):
        a, b = rows[i], rows[min(i + 1, last)]
        c, d = rows[min(i + 2, last)], rows[min(i + 3, last)]
        p, q = real(weights[i]), real(weights[i + 1] if i + 1 <= last else 0)
        r = real(weights[i + 2] if i + 2 <= last else 0)
        s = real(weights[i + 3] if i + 3 <= last else 0)
        for j in range(np.uintp(first), np.uintp(min(stop, len(sums)))):
            sums[j] += p * matrix[a, j] + q * matrix[b, j] + r * matrix[c, j] + s * matrix[d, j]


@compiled
def weighted_rows(matrix: Floats, rows: Indices, weights: Floats, columns: Indices) -> Floats:
    """Return Σ weights[i] · matrix[rows[i], columns], in float64."""
    result, is_needed = np.zeros(len(columns)), np.zeros(matrix.shape[1] // _STRETCH + 2, np.bool_)
    n_needed = 0
    for column in columns:
        n_needed += not is_needed[np.uintp(column) // np.uintp(_STRETCH)]
        is_needed[np.uintp(column) // np.uintp(_STRETCH)] = True
    if len(columns) > _STREAMED_SHARE * _STRETCH * n_needed:
        sums, first = np.zeros(matrix.shape[1]), 0
        for stretch in range(len(is_needed)):
            if not is_needed[stretch]:
                if first < stretch * _STRETCH:
                    _add_rows(matrix, rows, weights, first, stretch * _STRETCH, sums)
                first = (stretch + 1) * _STRETCH
        for j in range(len(columns)):
            result[j] = sums[np.uintp(columns[j])]
        return result
    for i in range(len(rows)):
        row, weight = matrix[rows[i]], weights[i]
        for j in range(len(columns)):
            result[j] += weight * row[np.uintp(columns[j])]
    return result
