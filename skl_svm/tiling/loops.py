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
from skl_svm._runtime.intrinsics import empty, maximum, minimum, zeros
from skl_svm._runtime.jit import Part, in_parts, inlined
from skl_svm._runtime.queue_loops import share_of
from skl_svm.tiling.sparse_loops import Table

AFFINE, EXP2, ADD, MULTIPLY, DIVIDE, ROOT, EXP2M1 = range(7)
# The left rows of a block. Their weighted sum is taken in float32, so more would lose digits.
DEPTH = 16


@inlined
def _prefetch(matrix: Floats, i: int, j: int) -> None:
    lanes.prefetch(matrix, i * matrix.shape[1] + j, lanes.LANE_BYTES)


@in_parts
def in_pairs(
    part: Part,
    steps: Any,
    table: Table,
    row_values: Floats,
    rows: Indices,
    ends: Indices,
    pairs: Any,
) -> None:
    """Write left rows in CSR form, two at a time, and their terms. `ends` sums their non-zeros.

    A row's term is what it adds to a step's scaled block, with half of the step's offset.
    An entry has a value for each row of its pair, so that one load from the panel serves both.
    They come block by block, in a block slice by slice of the columns, and there pair by pair.
    The values go to the float32 matrix or, if that is empty, the float64 one: one loop for both.
    """
    starts, columns, (singles, doubles), terms = pairs
    end_of, next_of = zeros(table.width, np.intp), empty(DEPTH, np.intp)
    first, last = share_of(part, len(rows), DEPTH)
    for s in range(len(steps)):
        factor, number, half = steps[s].by_left, steps[s].row_value, steps[s].offset / 2
        for i in range(first, last):
            terms[s, i] = factor * row_values[number, rows[i]] + half
    count = ends[first - 1] if first else 0
    for top in range(first, last, DEPTH):
        block = top // DEPTH
        for cut in range(table.n_slices):
            limit, starts[block, cut, 0] = (cut + 1) * table.width // table.n_slices, count
            for r in range(minimum(DEPTH, last - top)):
                row, opened = rows[top + r], np.intp(starts[block, cut, r >> 1])
                source, stop = next_of[r] if cut else table.starts[row], table.starts[row + 1]
                while source < stop and table.columns[np.uintp(source)] < limit:
                    column, new = table.columns[np.uintp(source)], np.uintp(count)
                    is_new, value = end_of[column] <= opened, table.values[np.uintp(source)]
                    entry = np.uintp(count if is_new else end_of[column] - 1)
                    if len(singles):
                        singles[new, 0], singles[new, 1], singles[entry, r & 1] = 0, 0, value
                    else:
                        doubles[new, 0], doubles[new, 1], doubles[entry, r & 1] = 0, 0, value
                    columns[entry], end_of[column] = column, np.intp(entry) + 1
                    count, source = count + is_new, source + 1
                next_of[r], starts[block, cut, (r >> 1) + 1] = source, count


@inlined
def _multiply(pairs: Any, top: int, depth: int, panel: Floats, blocks: Floats) -> None:
    """Write block 0: the products of the left rows from `top` on with the panel's rows."""
    starts, columns, values, _ = pairs
    block = np.uintp(top // DEPTH)
    for cut in range(starts.shape[1]):
        for pair in range((depth + 1) // 2):
            upper = lower = lanes.zeros_like(panel)
            if cut:
                upper, lower = lanes.load(blocks, 2 * pair, 0), lanes.load(blocks, 2 * pair + 1, 0)
            for entry in range(starts[block, cut, pair], starts[block, cut, pair + 1]):
                column = lanes.load(panel, columns[entry], 0)
                upper += values[entry, 0] * column
                lower += values[entry, 1] * column
            lanes.store(blocks, 2 * pair, 0, upper)
            lanes.store(blocks, 2 * pair + 1, 0, lower)


@inlined
def _exponentiate(
    step: Any, s: int, constants: Any, terms: Any, top: int, depth: int, blocks: Floats, result: int
) -> None:
    """Take an EXP2 step. 2ᵗ = 2ʳ · 2ⁿ for the nearest integer n, with 2ʳ from a polynomial."""
    (left_terms, right_terms), (series, least, most) = terms, constants
    scale, first = step.scale, step.first * DEPTH
    for i in range(depth):
        t = lanes.load(right_terms, s, 0) + left_terms[s, np.uintp(top + i)]
        t = minimum(most, t + scale * lanes.load(blocks, first + i, 0))
        n = lanes.rint(t)
        r = t - n
        power = series[0] * r + series[1]
        for k in range(2, len(series) - 1, 2):  # Two powers at a time halve the chain of waits.
            power = power * (r * r) + (series[k] * r + series[k + 1])
        power = power * r + series[-1]
        lanes.store(blocks, result + i, 0, lanes.where_positive(t - least, lanes.ldexp(power, n)))


@inlined
def _exp2m1(t: Any, constants: Any) -> Any:
    """Return 2ᵗ − 1 = 2ⁿ · (2ʳ − 1) + (2ⁿ − 1) for t ≤ 0. For a tiny t, n is 0."""
    series, least, _ = constants
    t = maximum(t, least)
    n = lanes.rint(t)
    r = t - n
    excess = series[0] * r
    for k in range(1, len(series) - 1):
        excess = (excess + series[k]) * r
    power = lanes.ldexp(1.0, n)
    return power * excess + (power - 1.0)


@inlined
def _take_step(
    step: Any, s: int, constants: Any, terms: Any, top: int, depth: int, blocks: Floats, result: int
) -> None:
    """Take any step but EXP2. A branch inside a step's loop would spill."""
    (left_terms, right_terms), kind, scale = terms, step.kind, step.scale
    first, second = step.first * DEPTH, step.second * DEPTH
    for r in range(depth if kind == AFFINE else 0):
        t = lanes.load(right_terms, s, 0) + left_terms[s, np.uintp(top + r)]
        lanes.store(blocks, result + r, 0, t + scale * lanes.load(blocks, first + r, 0))
    for r in range(depth if kind == EXP2M1 else 0):
        t = lanes.load(right_terms, s, 0) + left_terms[s, np.uintp(top + r)]
        t += scale * lanes.load(blocks, first + r, 0)
        lanes.store(blocks, result + r, 0, _exp2m1(t, constants))
    for r in range(depth if kind == ADD else 0):
        value = lanes.load(blocks, first + r, 0) + lanes.load(blocks, second + r, 0)
        lanes.store(blocks, result + r, 0, value)
    for r in range(depth if kind == MULTIPLY else 0):
        value = lanes.load(blocks, first + r, 0) * lanes.load(blocks, second + r, 0)
        lanes.store(blocks, result + r, 0, value)
    for r in range(depth if kind == ROOT else 0):
        lanes.store(blocks, result + r, 0, lanes.sqrt(lanes.load(blocks, first + r, 0)))
    for r in range(depth if kind == DIVIDE else 0):
        bottom = lanes.load(blocks, second + r, 0)
        value = lanes.where_positive(bottom, lanes.load(blocks, first + r, 0) / bottom)
        otherwise = step.offset - lanes.where_positive(bottom, step.offset)
        lanes.store(blocks, result + r, 0, value + otherwise)


@inlined
def _add_given(
    given: Floats, n_rows: int, top: int, depth: int, strip: int, blocks: Floats
) -> None:
    """Add the first of the given quantities to block 0, and copy the others to the next blocks."""
    for q in range(len(given) // n_rows):
        for r in range(depth):
            _prefetch(given, q * n_rows + top + r + DEPTH, strip)
            value = lanes.load(given, q * n_rows + top + r, strip)
            value = value if q else value + lanes.load(blocks, r, 0)
            lanes.store(blocks, q * DEPTH + r, 0, value)


@inlined
def _add_weighted(
    blocks: Floats, first: int, depth: int, weights: Floats, top: int, totals: Floats
) -> None:
    """Add a block's weighted rows to the float64 totals. Two short sums lose fewer digits."""
    for m in range(len(weights)):
        even = odd = lanes.zeros_like(blocks)
        for r in range(depth):
            term = weights[m, np.uintp(top + r)] * lanes.load(blocks, first + r, 0)
            even, odd = odd, even + term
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
    n_whole = n_lanes - n_lanes % lanes.SQUARE
    for lane in range(0, n_whole, lanes.SQUARE):
        for r in range(0, DEPTH, lanes.SQUARE):
            lanes.store_transposed(target, row + lane, column + r, blocks, first + r, lane)
    for lane in range(n_whole, n_lanes):
        for r in range(DEPTH):
            target[np.uintp(row + lane), np.uintp(column + r)] = blocks[np.uintp(first + r), lane]


@in_parts
def evaluate(
    part: Part,
    steps: Any,
    constants: Any,
    is_general: Literal[True] | None,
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

    Unless `is_general`, every step is EXP2 and nothing is given. Numba then leaves the rest out.
    """
    width, left_terms = lanes.count(target), pairs[3]
    n_rows = left_terms.shape[1]
    n_given = len(given) // maximum(n_rows, 1)
    result = (maximum(n_given, 1) + len(steps) - 1) * DEPTH
    panel = zeros((right.width, width), target.dtype)
    blocks = zeros((result + DEPTH, width), target.dtype)
    right_terms = zeros((len(steps), width), target.dtype)
    terms, totals = (left_terms, right_terms), zeros((len(weights), width), np.float64)

    start, stop = share_of(part, len(right_rows), width)
    for strip in range(start, stop, width):
        n_lanes, column = minimum(width, stop - strip), first_column + strip
        for k in range(len(panel)):
            lanes.store(panel, k, 0, lanes.zeros_like(panel))
        for lane in range(n_lanes):
            row = right_rows[strip + lane]
            for s in range(len(steps)):
                step = steps[s]
                value = right_values[step.row_value, row]
                right_terms[s, lane] = step.by_right * value + step.offset / 2
            for entry in range(np.uintp(right.starts[row]), np.uintp(right.starts[row + 1])):
                panel[right.columns[entry], lane] = right.values[entry]

        n_left = minimum(n_rows, column + width - slots[0]) if is_mirrored else n_rows
        for top in range(0, n_left, DEPTH):
            depth = minimum(DEPTH, n_left - top)
            for r in range(0 if len(weights) else depth):
                _prefetch(target, slots[np.uintp(top + r)], column)
            for lane in range(n_lanes if is_mirrored else 0):
                _prefetch(target, column + lane, slots[np.uintp(top)])
            _multiply(pairs, top, depth, panel, blocks)
            if is_general is not None:
                _add_given(given, n_rows, top, depth, strip, blocks)
            for s in range(len(steps)):  # Each writes one of the last blocks.
                step, block = steps[s], len(blocks) + (s - len(steps)) * DEPTH
                if step.kind == EXP2:
                    _exponentiate(step, s, constants, terms, top, depth, blocks, block)
                elif is_general is not None:
                    _take_step(step, s, constants, terms, top, depth, blocks, block)

            if len(weights):
                _add_weighted(blocks, result, depth, weights, top, totals)
                continue
            _store(blocks, result, depth, n_lanes, target, slots, top, column)
            if is_mirrored and slots[top] < column:
                _store_transposed(blocks, result, n_lanes, target, column, slots[top])

        for m in range(len(weights)):
            for lane in range(n_lanes):
                sums[strip + lane, m] += totals[m, lane]
                totals[m, lane] = 0
