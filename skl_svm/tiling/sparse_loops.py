"""Rows as their non-zeros, and the products of such rows through an index of their columns."""

from typing import Any, NamedTuple

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm._runtime.intrinsics import empty, minimum, zeros
from skl_svm._runtime.jit import Part, compiled, in_parts
from skl_svm._runtime.queue_loops import share_of


class Table(NamedTuple):
    """Points, with the columns that the fused loop multiplies in CSR form."""

    starts: Indices
    columns: Any
    values: Floats
    width: int
    n_slices: int = 1
    """The loop multiplies the columns in so many runs."""


@in_parts
def nonzeros(part: Part, dense: Floats, rare: Any, table: Table) -> None:
    """Write in CSR form a dense matrix, with a CSR one to its right.

    A table with no room for entries gets each row's count instead, as the start of the next.
    """
    (rare_starts, rare_columns, rare_values), (starts, columns, values, _, _) = rare, table
    for i in range(*share_of(part, len(dense), 1)):
        if len(values) == 0:
            count = rare_starts[i + 1] - rare_starts[i]
            for j in range(dense.shape[1]):
                count += dense[i, j] != 0
            starts[i + 1] = count
            continue
        entry, column = np.uintp(starts[i]), np.uintp(0)
        while entry < np.uintp(starts[i + 1] - (rare_starts[i + 1] - rare_starts[i])):
            columns[entry], values[entry] = column, dense[i, column]
            entry, column = entry + np.uintp(dense[i, column] != 0), column + np.uintp(1)
        for at in range(rare_starts[i], rare_starts[i + 1]):
            columns[entry], values[entry] = dense.shape[1] + rare_columns[at], rare_values[at]
            entry += np.uintp(1)


@compiled
def index(rows: Indices, by_row: Any, width: int, like: Floats) -> tuple[Any, ...]:
    """Sort the non-zeros of some rows of a CSR matrix into buckets, by their column's last bits.

    Return where each bucket starts, and each entry's position in `rows`, column and value. The
    buckets follow the number of entries, since a matrix may have far more columns than that.
    """
    row_starts, row_columns, row_values = by_row
    n_entries, n_buckets = 0, 1
    for row in rows:
        n_entries += row_starts[row + 1] - row_starts[row]
    while n_buckets < minimum(width, n_entries):
        n_buckets *= 2
    starts = zeros(n_buckets + 1, np.uint32)
    for row in rows:
        for entry in range(row_starts[row], row_starts[row + 1]):
            starts[np.uintp(row_columns[entry] & (n_buckets - 1))] += 1
    for k in range(n_buckets):
        starts[k + 1] += starts[k]

    # Each bucket is filled from its end, which leaves its mark at its start.
    positions, columns = empty(n_entries, np.uint32), empty(n_entries, row_columns.dtype)
    values = empty(n_entries, like.dtype)
    for i in range(len(rows) - 1, -1, -1):
        for entry in range(row_starts[rows[i]], row_starts[rows[i] + 1]):
            bucket = np.uintp(row_columns[entry] & (n_buckets - 1))
            starts[bucket] -= 1
            at = starts[bucket]
            positions[at], columns[at], values[at] = i, row_columns[entry], row_values[entry]
    return starts, positions, columns, values


@compiled
def add_sparse_products(products: Floats, rows: Indices, by_row: Any, right: Any) -> None:
    """Add to `products` those of some rows of a CSR matrix with the rows of an `index`."""
    row_starts, row_columns, row_values = by_row
    starts, positions, columns, values = right
    for i in range(len(rows)):
        for entry in range(row_starts[rows[i]], row_starts[rows[i] + 1]):
            column, value = row_columns[entry], products.dtype.type(row_values[entry])
            bucket = np.uintp(column & (len(starts) - 2))
            for match in range(np.uintp(starts[bucket]), np.uintp(starts[bucket + np.uintp(1)])):
                if columns[match] == column:
                    products[i, positions[match]] += value * values[match]
