"""Reading scattered rows and columns of a stored matrix.

Indices are cast to unsigned, which spares Numba's check for negative ones.
"""

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm._runtime.intrinsics import minimum, zeros
from skl_svm._runtime.jit import Part, in_parts
from skl_svm._runtime.queue_loops import share_of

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
def weighted_rows(
    part: Part, matrix: Floats, rows: Indices, weights: Floats, columns: Indices, results: Floats
) -> None:
    """Add Σ weights[i] · matrix[rows[i], columns] to the part's own float64 row of `results`."""
    own, (start, stop), width = np.uintp(part[0]), share_of(part, len(rows), 4), matrix.shape[1]
    is_needed, n_needed = zeros(width // _STRETCH + 2, np.bool_), 0
    for j in range(len(columns)):
        stretch = np.uintp(columns[j]) // np.uintp(_STRETCH)
        n_needed, is_needed[stretch] = n_needed + (not is_needed[stretch]), True
    if len(columns) <= _STREAMED_SHARE * _STRETCH * n_needed:
        for i in range(start, stop):
            row, weight = np.uintp(rows[i]), weights[i]
            for j in range(len(columns)):
                results[own, j] += weight * matrix[row, np.uintp(columns[j])]
        return

    # Four terms at a time are summed in the matrix's precision: fast, and too few to lose digits.
    sums, real, last = zeros(width, np.float64), matrix.dtype.type, stop - 1
    for i in range(start, stop, 4):
        second, third, fourth = minimum(i + 1, last), minimum(i + 2, last), minimum(i + 3, last)
        a, b, c, d = rows[i], rows[second], rows[third], rows[fourth]
        p, q = real(weights[i]), real(weights[second] * (second - i))
        r, s = real(weights[third] * (third - second)), real(weights[fourth] * (fourth - third))
        first = 0
        for k in range(len(is_needed)):
            if not is_needed[k]:
                for j in range(np.uintp(first), np.uintp(minimum(k * _STRETCH, width))):
                    sums[j] += (
                        p * matrix[a, j] + q * matrix[b, j] + r * matrix[c, j] + s * matrix[d, j]
                    )
                first = (k + 1) * _STRETCH
    for j in range(len(columns)):
        results[own, j] += sums[np.uintp(columns[j])]
