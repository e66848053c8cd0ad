"""A kernel's formula on many pairs of rows, from their non-zeros to the result in one pass.

A few dozen rows of the right side are laid out by column, as a panel. A left row's products with
them are then a sum of the panel's rows, one for each of its non-zeros. The formula's steps run on
a block of a few left rows, so no value leaves the fastest cache before it is final.

Indices are unsigned where that spares Numba's check for negative ones.
"""

from typing import Any, Literal

import numpy as np

from skl_svm._runtime import lanes
from skl_svm._runtime.arrays import Floats, Indices
from skl_svm._runtime.jit import compiled, inlined
from skl_svm.tiling.sparse_loops import Table

AFFINE, EXP2, ADD, MULTIPLY, DIVIDE, ROOT = range(6)
# The left rows of a block. Their weighted sum is taken in float32, so more would lose digits.
_DEPTH = 16


@inlined
def _clear(matrix: Floats) -> None:
    for i in range(len(matrix)):
        lanes.store(matrix, i, 0, lanes.zeros_like(matrix))


@inlined
def _write_terms(steps: Any, row_values: Floats, rows: Indices, left: bool, terms: Floats) -> None:
    """Write what each step adds to its scaled block for each row of one side."""
    for s in range(len(steps)):
        factor, half = steps[s].by_left if left else steps[s].by_right, steps[s].offset / 2
        for i in range(len(rows)):
            terms[s, i] = factor * row_values[steps[s].row_value, rows[i]] + half


@compiled
def in_pairs(steps: Any, table: Table, row_values: Floats, rows: Indices) -> tuple[Any, ...]:
    """Return left rows in CSR form, two at a time, and their terms.

    An entry has a value for each row of its pair, so that one load from the panel serves both.
    """
    terms, room = np.empty((len(steps), len(rows))), 1
    _write_terms(steps, row_values, rows, True, terms)
    for row in rows:
        room += table.starts[row + 1] - table.starts[row]
    starts, end_of = np.empty((len(rows) + 3) // 2, np.intp), np.zeros(table.width, np.intp)
    columns, values = np.empty(room, np.uint32), np.empty((room, 2))
    starts[0] = count = 0
    for i in range(len(rows)):
        first, last = np.uintp(table.starts[rows[i]]), np.uintp(table.starts[rows[i] + 1])
        if i % 2 == 0:
            for source in range(first, last):
                entry, end_of[table.columns[source]] = np.uintp(count), count + 1
                columns[entry] = table.columns[source]
                values[entry, 0], values[entry, 1] = table.values[source], 0
                count += 1
        else:
            for source in range(first, last):
                shared = end_of[table.columns[source]] - 1
                is_new = shared < starts[i // 2]
                entry, values[np.uintp(count), 0] = np.uintp(count if is_new else shared), 0
                columns[entry], values[entry, 1] = table.columns[source], table.values[source]
                count += is_new
        starts[i // 2 + 1] = count
    return starts, columns, values[:count], terms


@inlined
def _multiply(pairs: Any, top: int, depth: int, panel: Floats, blocks: Floats) -> None:
    """Write block 0: the products of the left rows from `top` on with the panel's rows."""
    starts, columns, values, _ = pairs
    for r in range(0, depth, 2):
        pair = np.uintp((top + r) // 2)
        upper = lower = lanes.zeros_like(panel)
        for entry in range(np.uintp(starts[pair]), np.uintp(starts[pair + np.uintp(1)])):
            column = lanes.load(panel, columns[entry], 0)
            upper += values[entry, 0] * column
            lower += values[entry, 1] * column
        lanes.store(blocks, r, 0, upper)
        lanes.store(blocks, r + 1, 0, lower)


@inlined
def _exp2(t: Any, constants: Any) -> Any:
    """Return 2ᵗ = 2ʳ · 2ⁿ for the nearest integer n, with 2ʳ from a polynomial."""
    series, least, most = constants
    t = lanes.minimum(t, most)
    n = lanes.rint(t)
    r = t - n
    if len(series) < 8:
        power = series[0] * r + series[1]
        for k in range(2, len(series)):
            power = power * r + series[k]
    else:  # One chain this long would wait on itself, so alternate powers make two.
        even, odd = series[0] * (r * r) + series[2], series[1] * (r * r) + series[3]
        for k in range(4, len(series) - 1, 2):
            even, odd = even * (r * r) + series[k], odd * (r * r) + series[k + 1]
        power = (even * r + odd) * r + series[-1]
    return lanes.where_positive(t - least, lanes.ldexp(power, n))


@inlined
def _follow(
    steps: Any,
    constants: Any,
    divides: Literal[True] | None,
    terms: tuple[Floats, Floats],
    top: int,
    depth: int,
    blocks: Floats,
) -> None:
    """Write the last blocks, one for each step. A branch inside a step's loop would spill."""
    left_terms, right_terms = terms
    for s in range(len(steps)):
        kind, scale, result = steps[s].kind, steps[s].scale, len(blocks) + (s - len(steps)) * _DEPTH
        first, second = steps[s].first * _DEPTH, steps[s].second * _DEPTH
        if kind == EXP2:
            for r in range(depth):
                t = lanes.load(right_terms, s, 0) + left_terms[s, np.uintp(top + r)]
                t += scale * lanes.load(blocks, first + r, 0)
                lanes.store(blocks, result + r, 0, _exp2(t, constants))
        elif kind == AFFINE:
            for r in range(depth):
                t = lanes.load(right_terms, s, 0) + left_terms[s, np.uintp(top + r)]
                lanes.store(blocks, result + r, 0, t + scale * lanes.load(blocks, first + r, 0))
        elif kind == ADD:
            for r in range(depth):
                value = lanes.load(blocks, first + r, 0) + lanes.load(blocks, second + r, 0)
                lanes.store(blocks, result + r, 0, value)
        elif kind == MULTIPLY:
            for r in range(depth):
                value = lanes.load(blocks, first + r, 0) * lanes.load(blocks, second + r, 0)
                lanes.store(blocks, result + r, 0, value)
        elif divides is not None:  # Numba leaves this branch out where `divides` is None.
            for r in range(depth if kind == ROOT else 0):
                lanes.store(blocks, result + r, 0, lanes.sqrt(lanes.load(blocks, first + r, 0)))
            for r in range(depth if kind == DIVIDE else 0):
                bottom = lanes.load(blocks, second + r, 0)
                value = lanes.where_positive(bottom, lanes.load(blocks, first + r, 0) / bottom)
                otherwise = steps[s].offset - lanes.where_positive(bottom, steps[s].offset)
                lanes.store(blocks, result + r, 0, value + otherwise)


@inlined
def _add_weighted(
    blocks: Floats, first: int, depth: int, weights: Floats, top: int, totals: Floats
) -> None:
    """Add a block's weighted rows to the float64 totals. Two short sums lose fewer digits."""
    for m in range(len(weights)):
        even = odd = lanes.zeros_like(blocks)
        for r in range(0, depth - 1, 2):
            even += weights[m, np.uintp(top + r)] * lanes.load(blocks, first + r, 0)
            odd += weights[m, np.uintp(top + r + 1)] * lanes.load(blocks, first + r + 1, 0)
        if depth % 2:
            even += weights[m, top + depth - 1] * lanes.load(blocks, first + depth - 1, 0)
        lanes.add_to(totals, m, 0, even + odd)


@inlined
def _store(
    blocks: Floats,
    first: int,
    depth: int,
    n_lanes: int,
    target: Floats,
    slots: Indices,
    top: int,
    column: int,
) -> None:
    for r in range(depth):
        slot = slots[np.uintp(top + r)]
        if n_lanes == lanes.count(target):
            lanes.store(target, slot, column, lanes.load(blocks, first + r, 0))
        else:
            for lane in range(n_lanes):
                target[slot, column + lane] = blocks[first + r, lane]


@inlined
def _store_transposed(
    blocks: Floats, first: int, n_lanes: int, target: Floats, row: int, column: int
) -> None:
    for lane in range(n_lanes):
        for r in range(_DEPTH):
            target[np.uintp(row + lane), np.uintp(column + r)] = blocks[np.uintp(first + r), lane]


@compiled
def evaluate(
    steps: Any,
    constants: Any,
    divides: Literal[True] | None,
    pairs: Any,
    right: Table,
    right_values: Floats,
    right_rows: Indices,
    given: Floats,
    weights: Floats,
    sums: Floats,
    target: Floats,
    slots: Indices,
    first_column: int,
    is_mirrored: bool,
) -> None:
    """Evaluate a formula in the precision of `target`, for each left row i and right row j.

    The first quantity is the tables' product. `given` is empty, or has a matrix for each quantity,
    one below the other, in rows of whole lanes. Its first is added to the tables' product.
    With `weights`, add weights[m, i] · value to sums[j, m]. Without them, write the value to
    target[slots[i], first_column + j]. If `is_mirrored`, the slots are a run and both sides start
    at whole lanes: pairs below the target's diagonal are skipped, and copied from those above it.
    """
    width, left_terms = lanes.count(target), pairs[3]
    n_rows = left_terms.shape[1]
    n_given = len(given) // max(n_rows, 1)
    result = (max(n_given, 1) + len(steps) - 1) * _DEPTH
    panel, blocks = lanes.zero_rows(right.width, target), lanes.zero_rows(result + _DEPTH, target)
    right_terms, totals = lanes.zero_rows(len(steps), target), np.zeros((len(weights), width))

    for strip in range(0, len(right_rows), width):
        rows, column = right_rows[strip : strip + width], first_column + strip
        _write_terms(steps, right_values, rows, False, right_terms)
        _clear(panel)
        for lane in range(len(rows)):
            first, last = right.starts[rows[lane]], right.starts[rows[lane] + 1]
            for entry in range(np.uintp(first), np.uintp(last)):
                panel[right.columns[entry], lane] = right.values[entry]

        n_left = min(n_rows, column + width - slots[0]) if is_mirrored else n_rows
        for top in range(0, n_left, _DEPTH):
            depth = min(_DEPTH, n_left - top)
            for r in range(0 if len(weights) else depth):
                lanes.prefetch(target, slots[np.uintp(top + r)], column)
            for lane in range(len(rows) if is_mirrored else 0):
                lanes.prefetch(target, column + lane, slots[np.uintp(top)])
            _multiply(pairs, top, depth, panel, blocks)
            for q in range(n_given):
                for r in range(depth):
                    lanes.prefetch(given, q * n_rows + top + r + _DEPTH, strip)
                    value = lanes.load(given, q * n_rows + top + r, strip)
                    value = value if q else value + lanes.load(blocks, r, 0)
                    lanes.store(blocks, q * _DEPTH + r, 0, value)
            _follow(steps, constants, divides, (left_terms, right_terms), top, depth, blocks)

            if len(weights):
                _add_weighted(blocks, result, depth, weights, top, totals)
                continue
            _store(blocks, result, depth, len(rows), target, slots, top, column)
            if is_mirrored and slots[top] < column:
                _store_transposed(blocks, result, len(rows), target, column, slots[top])

        for m in range(len(weights)):
            for lane in range(len(rows)):
                sums[strip + lane, m] += totals[m, lane]
                totals[m, lane] = 0
