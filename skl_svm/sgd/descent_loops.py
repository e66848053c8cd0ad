"""The compiled steps of the method that `descent` describes.

W has a row per class, or one row for two classes. Unsigned indices spare Numba its wraparound.
"""

from typing import Any

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm._runtime.jit import compiled, inlined

_ONE = np.uint64(1)


@inlined
def _dot(rows: Any, i: Any, W: Floats, c: int) -> float:
    total = 0.0
    for j in range(rows.block.shape[1]):
        total += rows.block[i, j] * W[c, j]
    for place in range(rows.tail_starts[i], rows.tail_starts[i + _ONE]):
        total += rows.tail_values[place] * W[c, rows.tail_columns[place]]
    return total


@inlined
def _squared_lengths(rows: Any, i: Any, first: Floats, second: Floats) -> tuple[float, float]:
    """Return Σ xⱼ² firstⱼ and Σ xⱼ² secondⱼ."""
    by_first = by_second = 0.0
    for j in range(rows.block.shape[1]):
        by_first += rows.block[i, j] ** 2 * first[j]
        by_second += rows.block[i, j] ** 2 * second[j]
    for place in range(rows.tail_starts[i], rows.tail_starts[i + _ONE]):
        by_first += rows.tail_values[place] ** 2 * first[rows.tail_columns[place]]
        by_second += rows.tail_values[place] ** 2 * second[rows.tail_columns[place]]
    return by_first, by_second


@inlined
def _move(
    rows: Any, i: Any, size: float, steps: Floats, W: Floats, lead: Floats, c: int, behind: float
) -> None:
    """Step along row i. The average's share `behind` is in the past, and so misses the move."""
    for j in range(rows.block.shape[1]):
        change = size * steps[j] * rows.block[i, j]
        W[c, j] += change
        lead[c, j] += behind * change
    for place in range(rows.tail_starts[i], rows.tail_starts[i + _ONE]):
        column = rows.tail_columns[place]
        change = size * steps[column] * rows.tail_values[place]
        W[c, column] += change
        lead[c, column] += behind * change


@inlined
def _choose_steps(W: Floats, schedule: Any, clock: float, noise: float, steps: Floats) -> None:
    distance = schedule.delta**2
    for c in range(len(W)):
        for j in range(len(steps)):
            distance += schedule.scale[j] * W[c, j] ** 2
    slowness = np.sqrt((1 + noise * clock) / distance)
    for j in range(len(steps)):
        steps[j] = 1 / (schedule.scale[j] * slowness + schedule.penalty[j] * clock)


@inlined
def _shrink(
    W: Floats, lead: Floats, steps: Floats, penalty: Floats, elapsed: float, behind: float
) -> None:
    """Take the penalty's steps for a whole round at once."""
    for c in range(len(W)):
        for j in range(len(steps)):
            rate = steps[j] * penalty[j] * elapsed
            change = W[c, j] * rate / (1 + rate)
            W[c, j] -= change
            lead[c, j] -= behind * change


@compiled
def score(rows: Any, first: int, W: Floats, out: Floats) -> None:
    """Write the scores of the rows from `first` on."""
    for i in range(len(out)):
        for c in range(len(W)):
            out[i, c] = _dot(rows, np.uint64(first + i), W, c)


@compiled
def descend(
    rows: Any,
    codes: Indices,
    visits: Indices,
    schedule: Any,
    W: Floats,
    lead: Floats,
    stepped: Floats,
    clock: float,
    noise: float,
) -> tuple[float, float]:
    """Take a step for each of `visits`, add its size to `stepped`; return the clock and noise."""
    ticks, forgetting = schedule.ticks, schedule.forgetting
    end = clock
    for i in visits:
        end += ticks[i]
    lead *= (clock / end) ** forgetting
    inverse_scale = 1 / schedule.scale
    steps, violations = np.empty(W.shape[1]), np.empty(len(W))

    for first in range(0, len(visits), schedule.round_length):
        this_round = visits[first : first + schedule.round_length]
        began, elapsed, squares = clock, 0.0, 0.0
        for i in this_round:
            elapsed += ticks[i]
        _choose_steps(W, schedule, clock + elapsed, noise, steps)

        for visit in this_round:
            i = np.uint64(visit)
            y, tick = codes[i], ticks[i]
            clock += tick
            for c in range(len(W)):
                violations[c] = _dot(rows, i, W, c)
            if len(W) == 1:
                violations[0] = 1 - (2 * y - 1) * violations[0]
            else:
                own = violations[y]
                for c in range(len(W)):
                    violations[c] = 0.0 if c == y else violations[c] - own + schedule.delta
            rivals = 0
            for c in range(len(W)):
                rivals += violations[c] > 0
            if rivals == 0:
                continue

            length, reach = _squared_lengths(rows, i, inverse_scale, steps)
            movers = 1 if len(W) == 1 else rivals + 1
            squares += tick * schedule.trust[i] * length * rivals * movers
            behind = (clock / end) ** forgetting
            total = 0.0
            for c in range(len(W)):
                if violations[c] > 0:
                    size = min(tick, 2 * violations[c] / (reach * movers))
                    total += size
                    if len(W) > 1:
                        _move(rows, i, -size, steps, W, lead, c, behind)
            stepped[i] += total
            if len(W) == 1:
                _move(rows, i, (2 * y - 1) * total, steps, W, lead, 0, behind)
            else:
                _move(rows, i, total, steps, W, lead, y, behind)

        _shrink(W, lead, steps, schedule.penalty, elapsed, (clock / end) ** forgetting)
        noise += (1 - (began / clock) ** forgetting) * (squares / elapsed - noise)
    return clock, noise
