"""The part of ZᵀSZ that has sparse columns. SciPy's calls would cost more than their arithmetic.

Unsigned indices spare Numba its wraparound.
"""

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm._runtime.jit import compiled


@compiled
def add_outer_products(
    products: Floats,
    dense: Floats,
    starts: Indices,
    columns: Indices,
    values: Floats,
    rows: Indices,
    S: Floats,
    intercept: Floats,
) -> None:
    """Add Σ Sᵢ zᵢzᵢᵀ over these rows z = [dense, sparse, intercept], where it has a sparse factor.

    `S` and `intercept` have an entry for each of `rows`. Only the upper triangle is written.
    """
    cut, last = np.uintp(dense.shape[1]), np.uintp(len(products) - 1)
    for place in range(len(rows)):
        i, stop = np.uintp(rows[place]), np.uintp(starts[rows[place] + 1])
        for entry in range(np.uintp(starts[i]), stop):
            column, term = cut + np.uintp(columns[entry]), S[place] * values[entry]
            for j in range(cut):
                products[j, column] += term * dense[i, j]
            for later in range(entry, stop):
                other = cut + np.uintp(columns[later])
                above, below = (column, other) if column < other else (other, column)
                products[above, below] += term * values[later]
            products[column, last] += term * intercept[place]
