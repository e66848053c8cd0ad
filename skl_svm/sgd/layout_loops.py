"""Compiled passes over the caller's matrix.

Each takes it as CSR's three arrays, or as a flat dense matrix with ``indices=None``. A stored zero
changes no result, so the two forms give the same bits.
"""

from typing import Any

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm._runtime.jit import compiled, inlined

# The constants of the SplitMix64 generator.
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_FIRST_MIXER = np.uint64(0xBF58476D1CE4E5B9)
_SECOND_MIXER = np.uint64(0x94D049BB133111EB)


@inlined
def _scramble(bits: Any) -> Any:
    bits = (bits ^ (bits >> np.uint64(30))) * _FIRST_MIXER
    bits = (bits ^ (bits >> np.uint64(27))) * _SECOND_MIXER
    return bits ^ (bits >> np.uint64(31))


@compiled
def fingerprint(
    values: Floats, indices: Any, starts: Indices, rows: Indices, codes: Indices, out: Any
) -> None:
    """Hash the class and the non-zeros of each of `rows` to 64 bits."""
    bits = values.view(np.uint64)
    for i in range(len(rows)):
        start = np.uint64(starts[rows[i]])
        total = _scramble(~np.uint64(codes[rows[i]]))
        for place in range(np.uint64(starts[rows[i] + 1]) - start):
            column = place if indices is None else np.uint64(indices[start + place])
            term = _scramble(bits[start + place] + column * _GOLDEN)
            total += term * np.uint64(values[start + place] != 0)
        out[i] = total


@compiled
def survey(
    values: Floats,
    indices: Any,
    starts: Indices,
    rows: Indices,
    weights: Floats,
    counts: Floats,
    mass: Floats,
    first: Floats,
    excess: Floats,
) -> None:
    """Sum up each column's non-zeros: their number, their weight, and their excess over the first.

    Measured from one of its own values, a constant column has an exact mean.
    """
    for i in range(len(rows)):
        start = np.uint64(starts[rows[i]])
        weight = weights[i]
        for place in range(np.uint64(starts[rows[i] + 1]) - start):
            column = place if indices is None else np.uint64(indices[start + place])
            value = values[start + place]
            present = np.float64(value != 0)
            reference = value if first[column] == 0 else first[column]
            first[column] = reference
            counts[column] += present
            mass[column] += present * weight
            excess[column] += present * weight * (value - reference)


@compiled
def pack(
    values: Floats,
    indices: Any,
    starts: Indices,
    rows: Indices,
    weights: Floats,
    block: Floats,
    tail_starts: Any,
    tail_columns: Any,
    tail_values: Floats,
    positions: Any,
    centre: Floats,
    squares: Floats,
) -> None:
    """Copy `rows` into the centred block and the sparse tail, and sum each column's squares."""
    width = np.uint64(block.shape[1])
    filled = tail_starts[0]
    for i in range(len(rows)):
        start = np.uint64(starts[rows[i]])
        weight = weights[i]
        for j in range(width):
            block[i, j] = 0.0
        for place in range(np.uint64(starts[rows[i] + 1]) - start):
            position = positions[place if indices is None else np.uint64(indices[start + place])]
            value = values[start + place]
            if position < width:
                block[i, position] = value
            elif value != 0:
                tail_columns[filled], tail_values[filled] = position, value
                squares[position] += weight * value * value
                filled += np.uint64(1)
        tail_starts[i + 1] = filled
        for j in range(width):
            block[i, j] -= centre[j]
            squares[j] += weight * block[i, j] * block[i, j]
