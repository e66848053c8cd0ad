"""The compiled passes over rows. Unsigned indices spare Numba its wraparound.

The first three take the caller's matrix as CSR's arrays, or flat with ``indices=None``. A stored
zero changes no result, so dense and sparse rows give the same bits.
"""

from typing import Any

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm._runtime.jit import compiled, inlined
from skl_svm._runtime.lanes import prefetch

_ONE = np.uint64(1)


@inlined
def _scramble(bits: Any) -> Any:
    """Mix 64 bits, as the SplitMix64 generator does."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined
def _locate(values: Any, indices: Any, starts: Indices, rows: Indices, i: int) -> tuple[Any, Any]:
    """Return the start and the length of ``rows[i]``, and ask for later rows to be cached."""
    soon, length = starts[rows[min(i + 3, len(rows) - 1)]], starts[rows[i] + 1] - starts[rows[i]]
    prefetch(starts, rows[min(i + 8, len(rows) - 1)], 8)
    prefetch(values, soon, min(8 * length + 64, 4096))
    if indices is not None:
        prefetch(indices, soon, 128)
    return np.uint64(starts[rows[i]]), np.uint64(length)


@compiled
def fingerprint(
    bits: Any, indices: Any, starts: Indices, rows: Indices, codes: Indices, out: Any
) -> None:
    """Hash the class and the non-zeros of each of `rows` to 64 bits."""
    for i in range(len(rows)):
        start, length = _locate(bits, indices, starts, rows, i)
        total = _scramble(~np.uint64(codes[rows[i]]))
        for place in range(length):
            column = place if indices is None else np.uint64(indices[start + place])
            term = _scramble(bits[start + place] + column * np.uint64(0x9E3779B97F4A7C15))
            total += term * np.uint64(bits[start + place] << _ONE != 0)  # Without the sign.
        out[i] = total


@compiled
def add_moments(
    values: Floats, indices: Any, starts: Indices, rows: Indices, weights: Floats, out: Any
) -> None:
    """Add the weight and the weighted square of each non-zero to its column's two sums."""
    density, squares = out
    for i in range(len(rows)):
        start, length = _locate(values, indices, starts, rows, i)
        weight = weights[i]
        for place in range(length):
            column = place if indices is None else np.uint64(indices[start + place])
            value = values[start + place]
            density[column] += weight * (value != 0)
            squares[column] += weight * (value * value)


@compiled
def pack(
    values: Floats, indices: Any, starts: Indices, rows: Indices, positions: Any, out: Any
) -> None:
    """Copy `rows` into a block of zeros and a CSR tail, with each column at its position."""
    block, tail_starts, tail_positions, tail_values = out
    width, filled = np.uint64(block.shape[1]), np.uint64(tail_starts[0])
    for i in range(len(rows)):
        start, length = _locate(values, indices, starts, rows, i)
        if indices is None and width > length:  # All is in the block, in order: copy faster.
            for place in range(length):
                block[i, place + _ONE] = values[start + place]
            continue
        for place in range(length):
            position = positions[place if indices is None else np.uint64(indices[start + place])]
            value = values[start + place]
            if position < width:
                block[i, position] = value
            elif value != 0:
                tail_positions[filled], tail_values[filled] = position, value
                filled += _ONE
        tail_starts[i + 1] = filled


@inlined
def _precondition(rows: Floats, i: int, metric: Any, out: Floats) -> float:
    """Write Px to `out` for a row x of the centred block, and return xᵀPx."""
    centre, steps, correction = metric
    for j in range(len(out)):
        out[j] = steps[j] * rows[i, j]
    for k in range(len(correction)):
        along = 0.0
        for j in range(len(out)):
            along += correction[k, j] * rows[i, j]
        for j in range(len(out)):
            out[j] -= along * correction[k, j]
    reach = shift = 0.0
    for j in range(len(out)):
        reach += out[j] * rows[i, j]
        shift += out[j] * centre[j]
    out[0] -= shift  # The intercept makes up for the centre.
    return reach


@inlined
def _find_violations(rows: Any, i: int, W: Floats, delta: float, out: Floats) -> int:
    """Write by how much row i falls short of each margin, and return how many it violates."""
    block, starts, positions, values, codes = rows
    for c in range(len(W)):
        score = 0.0
        for j in range(block.shape[1]):
            score += block[i, j] * W[c, j]
        for place in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            score += values[place] * W[c, np.uint64(positions[place])]
        out[c] = score
    if len(W) == 1:
        out[0] = delta - (2 * codes[i] - 1) * out[0]
        return int(out[0] > 0)
    own, count = out[codes[i]], 0
    for c in range(len(W)):
        out[c] = 0.0 if c == codes[i] else delta - own + out[c]
        count += out[c] > 0
    return count


@compiled
def descend(
    rows: Any, visits: Indices, clocks: Floats, metric: Any, schedule: Any, work: Any
) -> tuple[int, float, float]:
    """Step along the loss of each of `visits`, and after each round along the penalty.

    Rows that pull are left in `pulled`, centred and times the root of their step. Return their
    number, the sum of their steps, and the new noise.
    """
    block, starts, positions, values, codes = rows
    alpha, delta, horizon, round_length, forgetting, noise = schedule
    (centre, steps, _), (W, average, pulled, direction, sizes) = metric, work
    width, n_pulled, mass = block.shape[1], 0, 0.0
    for first in range(0, len(visits), round_length):
        last, squares = min(first + round_length, len(visits)), 0.0
        for visit in range(first, last):
            start, length = _locate(values, positions, starts, visits, visit)
            prefetch(block, visits[min(visit + 3, last - 1)] * width, min(8 * width, 4096))
            i, tick = visits[visit], clocks[visit + 1] - clocks[visit]
            rivals = _find_violations(rows, i, W, delta, sizes)
            if rivals == 0:
                continue

            for j in range(width):
                pulled[n_pulled, j] = block[i, j] - centre[j]
            reach = _precondition(pulled, n_pulled, metric, direction)
            for place in range(start, start + length):
                reach += values[place] * values[place] * steps[np.uint64(positions[place])]
            movers, total = min(len(W), rivals + 1), 0.0
            for c in range(len(W)):
                room = sizes[c] + min(sizes[c], delta)
                sizes[c] = -min(tick, room / (reach * movers)) if room > 0 else 0.0
                total -= sizes[c]
            sizes[min(codes[i], len(W) - 1)] = total if len(W) > 1 or codes[i] else -total
            for c in range(len(W)):
                size = sizes[c]
                if size != 0:
                    for j in range(width):
                        W[c, j] += size * direction[j]
                    for place in range(start, start + length):
                        position = np.uint64(positions[place])
                        W[c, position] += size * steps[position] * values[place]
            for j in range(width):
                pulled[n_pulled, j] *= np.sqrt(total)
            n_pulled, mass, squares = n_pulled + 1, mass + total, squares + total * movers

        elapsed = max(clocks[last] - clocks[first], 1e-300)
        decay = alpha / (1 / elapsed + 1 / horizon)
        share = 1 - (clocks[first] / clocks[last]) ** forgetting
        noise += share * (squares / elapsed - noise)
        for c in range(len(W)):
            intercept = W[c, 0]
            W[c, 0] = 0.0
            _precondition(W, c, metric, direction)
            W[c, 0] = intercept
            for j in range(W.shape[1]):
                change = decay * (direction[j] if j < width else steps[j] * W[c, j])
                average[c, j] += share * (W[c, j] - change / 2 - average[c, j])
                W[c, j] -= change
    return n_pulled, mass, noise
