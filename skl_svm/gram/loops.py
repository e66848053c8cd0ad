"""Reading scattered rows and columns of a stored matrix.

Indices are cast to unsigned, which spares Numba's check for negative ones.
"""

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm._runtime.jit import compiled


@compiled
def gather(matrix: Floats, rows: Indices, columns: Indices, result: Floats) -> None:
    """Set result[i, j] = matrix[rows[i], columns[j]]."""
    for i in range(len(rows)):
        row = matrix[rows[i]]
        for j in range(len(columns)):
            result[i, j] = row[np.uintp(columns[j])]


@compiled
def add_rows(matrix: Floats, rows: Indices, weights: Floats, first: int, result: Floats) -> None:
    """Add weights[i] · matrix[rows[i], first + j] to result[j], for every i."""
    for i in range(len(rows)):
        row, weight = matrix[rows[i], first:], weights[i]
        for j in range(len(result)):
            result[j] += weight * row[j]


@compiled
def add_gathered_rows(
    matrix: Floats, rows: Indices, weights: Floats, columns: Indices, result: Floats
) -> None:
    """Add weights[i] · matrix[rows[i], columns[j]] to result[j], for every i."""
    for i in range(len(rows)):
        row, weight = matrix[rows[i]], weights[i]
        for j in range(len(result)):
            result[j] += weight * row[np.uintp(columns[j])]
