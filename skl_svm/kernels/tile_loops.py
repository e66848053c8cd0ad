"""The passes over a tile that NumPy cannot fuse or vectorise."""

import math

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm._runtime.jit import compiled

_LOG2_E = math.log2(math.e)
# Polynomials for 2ʳ on [−½, ½], highest power first, each as exact as its precision.
_SINGLE = tuple(
    Chebyshev.interpolate(np.exp2, 6, (-0.5, 0.5)).convert(kind=Polynomial).coef[::-1].astype("f4")
)
_DOUBLE = tuple(math.log(2) ** power / math.factorial(power) for power in range(12, -1, -1))


@compiled
def affine(values: Floats, scale: float, by_row: Floats, by_column: Floats) -> Floats:
    """Return scale · values[i, j] + by_row[i] + by_column[j]."""
    result = np.empty_like(values)
    for i in range(values.shape[0]):
        row_term = by_row[i]
        for j in range(values.shape[1]):
            result[i, j] = scale * values[i, j] + row_term + by_column[j]
    return result


@compiled
def exp2_affine_single(values: Floats, scale: float, by_row: Floats, by_column: Floats) -> Floats:
    """Return 2^(scale · values[i, j]) · exp(by_row[i] + by_column[j]), in float32.

    libm's exp takes one value at a time. This one vectorises: 2ᵗ = 2ʳ · 2ⁿ for the nearest
    integer n, with 2ʳ from a polynomial and 2ⁿ written straight into the exponent bits.
    """
    result = np.empty_like(values)
    factor, log2_e = np.float32(scale), np.float32(_LOG2_E)
    # Tiny values become 0, since arithmetic on subnormal numbers is very slow.
    least, most = np.float32(-80), np.float32(128)
    for i in range(values.shape[0]):
        row_term = by_row[i] * log2_e
        for j in range(values.shape[1]):
            t = factor * values[i, j] + (log2_e * by_column[j] + row_term)
            t = t if t < most else most
            n = np.rint(t)
            r = t - n
            power = _SINGLE[0]
            for k in range(1, len(_SINGLE)):
                power = power * r + _SINGLE[k]
            power *= np.int32((np.int32(n) + 127) << 23).view(np.float32)
            result[i, j] = power if t > least else np.float32(0)
    return result


@compiled
def exp2_affine_double(values: Floats, scale: float, by_row: Floats, by_column: Floats) -> Floats:
    """Do as `exp2_affine_single` does, in float64."""
    result = np.empty_like(values)
    least, most = -960.0, 1024.0
    for i in range(values.shape[0]):
        row_term = by_row[i] * _LOG2_E
        for j in range(values.shape[1]):
            t = scale * values[i, j] + (_LOG2_E * by_column[j] + row_term)
            t = t if t < most else most
            n = np.rint(t)
            r = t - n
            power = _DOUBLE[0]
            for k in range(1, len(_DOUBLE)):
                power = power * r + _DOUBLE[k]
            power *= np.int64((np.int32(n) + 1023) << 52).view(np.float64)
            result[i, j] = power if t > least else 0.0
    return result


@compiled
def add_sparse_products(
    products: Floats,
    column_starts: Indices,
    left_rows: Indices,
    left_values: Floats,
    row_starts: Indices,
    right_columns: Indices,
    right_values: Floats,
) -> None:
    """Add left · rightᵀ to the dense `products`, for left in CSC form and right in CSR form."""
    sums = np.zeros(products.shape[0], products.dtype)
    for j in range(products.shape[1]):
        for entry in range(row_starts[j], row_starts[j + 1]):
            column, value = np.uintp(right_columns[entry]), right_values[entry]
            first, last = column_starts[column], column_starts[column + np.uintp(1)]
            for match in range(np.uintp(first), np.uintp(last)):
                sums[np.uintp(left_rows[match])] += value * left_values[match]
        for i in range(len(sums)):
            products[i, j] += sums[i]
            sums[i] = 0
