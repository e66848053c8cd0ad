"""Reading scattered rows and columns of a stored matrix.

Indices are cast to unsigned, which spares Numba's check for negative ones.
"""

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm._runtime.board_loops import share_of
from skl_svm._runtime.jit import Part, in_parts, inlined

# A transposed copy reads this many rows side by side: few enough for the fastest cache.
_BAND = 32
# Where this share of some stretches of a row is wanted, streaming them beats picking entries.
_STREAMED_SHARE, _STRETCH = 0.15, 128


@in_parts
def gather(
    part: Part, matrix: Floats, rows: Indices, columns: Indices, target: Floats, slots: Indices
) -> None:
    """Set target[slots[i], j] = matrix[rows[i], columns[j]]."""
    for i in range(*share_of(part, len(rows), 1)):
        source, slot = np.uintp(rows[i]), np.uintp(slots[i])
        for j in range(len(columns)):
            target[slot, j] = matrix[source, np.uintp(columns[j])]


@in_parts
def scatter(part: Part, block: Floats, target: Floats, slots: Indices, columns: Indices) -> None:
    """Set target[slots[i], columns[j]] = block[i, j]."""
    for i in range(*share_of(part, len(slots), 1)):
        slot = np.uintp(slots[i])
        for j in range(len(columns)):
            target[slot, np.uintp(columns[j])] = block[i, j]


@in_parts
def complete_square(
    part: Part, held: Indices, missing: Indices, rest: Floats, result: Floats
) -> None:
    """Fill a symmetric block's `missing` rows, from those `held` and their own block `rest`."""
    first, last = share_of(part, len(missing), 1)
    for band in range(0, len(held), _BAND):
        for a in range(first, last):
            i = np.uintp(missing[a])
            for b in range(np.uintp(band), np.uintp(min(band + _BAND, len(held)))):
                result[i, np.uintp(held[b])] = result[np.uintp(held[b]), i]
    for a in range(first, last):
        for b in range(len(missing)):
            result[np.uintp(missing[a]), np.uintp(missing[b])] = rest[a, b]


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


@in_parts
def weighted_rows(
    part: Part, matrix: Floats, rows: Indices, weights: Floats, columns: Indices, results: Floats
) -> None:
    """Add Σ weights[i] · matrix[rows[i], columns] to the part's own float64 row of `results`."""
    own, (start, stop) = np.uintp(part[0]), share_of(part, len(rows), 4)
    is_needed, n_needed = np.zeros(matrix.shape[1] // _STRETCH + 2, np.bool_), 0
    for column in columns:
        n_needed += not is_needed[np.uintp(column) // np.uintp(_STRETCH)]
        is_needed[np.uintp(column) // np.uintp(_STRETCH)] = True
    if len(columns) <= _STREAMED_SHARE * _STRETCH * n_needed:
        for i in range(start, stop):
            row, weight = np.uintp(rows[i]), weights[i]
            for j in range(len(columns)):
                results[own, j] += weight * matrix[row, np.uintp(columns[j])]
        return
    sums, first = np.zeros(matrix.shape[1]), 0
    for stretch in range(len(is_needed)):
        if not is_needed[stretch]:
            if first < stretch * _STRETCH:
                _add_rows(
                    matrix, rows[start:stop], weights[start:stop], first, stretch * _STRETCH, sums
                )
            first = (stretch + 1) * _STRETCH
    for j in range(len(columns)):
        results[own, j] += sums[np.uintp(columns[j])]
