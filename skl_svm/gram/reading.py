"""Scattered rows and columns of a stored matrix, read and written on the idle threads."""

import numpy as np

from skl_svm._runtime.arrays import CACHED_VALUES, Floats, Indices, spans
from skl_svm._runtime.board import Job
from skl_svm._runtime.threads import run

READ_COST = 16
"""Reading an entry back from memory, in the units of `Gram.entry_cost`."""
# A thread sums at least so many whole rows, into one of so many partial sums at most.
_ROWS_OF_A_SUM, _MOST_SUMS = 192, 32


def copy_block(
    matrix: Floats, rows: Indices, columns: Indices, target: Floats, slots: Indices
) -> None:
    """Set target[slots] = matrix[rows, columns]."""
    from skl_svm.gram import loops

    work = READ_COST * len(rows) * len(columns)
    run(Job(loops.gather, (matrix, rows, columns, target, slots), work, len(rows)))


def place_block(block: Floats, target: Floats, slots: Indices, columns: Indices) -> None:
    """Set target[slots, columns] = block."""
    from skl_svm.gram import loops

    run(Job(loops.scatter, (block, target, slots, columns), READ_COST * block.size, len(slots)))


def read_product(matrix: Floats, rows: Indices, weights: Floats, columns: Indices) -> Floats:
    """Return matrix[rows, columns]ᵀ @ weights, in float64."""
    from skl_svm.gram import loops

    if weights.ndim == 1:
        n_sums = min(len(rows) // _ROWS_OF_A_SUM, _MOST_SUMS)
        sums = np.zeros((max(n_sums, 1), len(columns)))
        arguments = matrix, rows, weights.copy(), columns, sums
        run(Job(loops.weighted_rows, arguments, READ_COST * len(rows) * len(columns), n_sums))
        return sums.sum(axis=0)
    result = np.zeros((len(columns), weights.shape[1]))
    for span in spans(len(rows), 4 * CACHED_VALUES // (len(columns) + 1)):
        block = np.empty((len(rows[span]), len(columns)), matrix.dtype)
        copy_block(matrix, rows[span], columns, block, np.arange(len(block)))
        result += block.T @ weights[span].astype(matrix.dtype)
    return result
