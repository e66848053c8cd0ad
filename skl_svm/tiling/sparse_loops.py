"""Rows as their non-zeros, and the products of such rows through an index of their columns."""

from typing import Any, NamedTuple

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm._runtime.jit import compiled


class Table(NamedTuple):
    """Points, with the columns that the fused loop multiplies in CSR form."""

    starts: Indices
    columns: Indices
    values: Floats
    width: int
    norms: Floats
    shifts: Floats


@compiled
def nonzeros(
    dense: Floats, rare_starts: Indices, rare_columns: Indices, rare_values: Floats
) -> tuple[Indices, Any, Floats]:
    """Return in CSR form a dense matrix, with a CSR one to its right."""
    room = len(rare_values) + 1
    for i in range(len(dense)):
        for column in range(dense.shape[1]):
            room += dense[i, column] != 0
    starts = np.empty(len(dense) + 1, np.intp)
    columns, values = np.empty(room, np.uint32), np.empty(room)
    starts[0], entry = 0, np.uintp(0)
    for i in range(len(dense)):
        for column in range(dense.shape[1]):
            columns[entry], values[entry] = column, dense[i, column]
            entry += np.uintp(dense[i, column] != 0)
        for rare in range(rare_starts[i], rare_starts[i + 1]):
            columns[entry], values[entry] = dense.shape[1] + rare_columns[rare], rare_values[rare]
            entry += np.uintp(1)
        starts[i + 1] = entry
    return starts, columns, values


@compiled
def add_sparse_products(
    products: Floats,
    left_rows: Indices,
    row_starts: Indices,
    left_columns: Indices,
    left_values: Floats,
    column_starts: Indices,
    right_rows: Indices,
    right_values: Floats,
) -> None:
    """Add left[left_rows] · rightᵀ to `products`, for left in CSR form and right in CSC form."""
    for i in range(len(left_rows)):
        for entry in range(row_starts[left_rows[i]], row_starts[left_rows[i] + 1]):
            column, value = np.uintp(left_columns[entry]), products.dtype.type(left_values[entry])
            first, last = column_starts[column], column_starts[column + np.uintp(1)]
            for match in range(np.uintp(first), np.uintp(last)):
                products[i, np.uintp(right_rows[match])] += value * right_values[match]
