"""Passes over all rows that pick some: for a working set, for shrinking or for a check."""

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices, Mask
from skl_svm._runtime.jit import compiled


@compiled
def _mark_largest(keys: Floats, count: int, chosen: Floats) -> None:
    """Mark the `count` rows with the largest finite keys, by a heap of the best so far."""
    heap_keys, heap_rows = np.full(count, -np.inf), np.full(count, -1)
    for row in range(len(keys)):
        key = keys[row]
        if key <= heap_keys[0] or chosen[row]:
            continue
        node, child = 0, 1
        while child < count:
            if child + 1 < count and heap_keys[child + 1] < heap_keys[child]:
                child += 1
            if heap_keys[child] >= key:
                break
            heap_keys[node], heap_rows[node] = heap_keys[child], heap_rows[child]
            node, child = child, 2 * child + 1
        heap_keys[node], heap_rows[node] = key, row
    for row in heap_rows:
        if row >= 0:
            chosen[row] = True


@compiled
def survey(
    beta: Floats,
    gradient: Floats,
    lower: Floats,
    upper: Floats,
    noise: Floats,
    firmness: float,
    farthest: float,
) -> tuple[float, float, Indices, Indices]:
    """Return the violation, ‖β · noise‖, the free rows, and the rows not firmly on a bound.

    A bound is firm where g is on its side of b by `firmness` times the violation, or by `farthest`.
    """
    free, active = np.empty(len(beta), np.intp), np.empty(len(beta), np.intp)
    highest, lowest, total, n_free, n_active = -np.inf, np.inf, 0.0, 0, 0
    for i in range(len(beta)):
        can_rise, can_fall = beta[i] < upper[i], beta[i] > lower[i]
        highest = max(highest, gradient[i] if can_rise else -np.inf)
        lowest = min(lowest, gradient[i] if can_fall else np.inf)
        free[n_free] = i
        n_free += can_rise & can_fall
    rounding = 0.0
    for i in range(len(beta)):
        rounding += (beta[i] * noise[i]) ** 2
    for i in free[:n_free]:
        total += gradient[i]

    intercept = total / n_free if n_free else (highest + lowest) / 2
    reach = min(firmness * (highest - lowest), farthest)
    for i in range(len(beta)):
        may_rise = (beta[i] < upper[i]) & (gradient[i] >= intercept - reach)
        may_fall = (beta[i] > lower[i]) & (gradient[i] <= intercept + reach)
        active[n_active] = i
        n_active += may_rise | may_fall
    return highest - lowest, rounding**0.5, free[:n_free], active[:n_active]


@compiled
def choose(
    beta: Floats, gradient: Floats, lower: Floats, upper: Floats, kept: Indices, n_new: int
) -> Indices:
    """Return the worst violators of each end, `n_new` at most, followed by the rows `kept`."""
    rising, falling = np.empty(len(beta)), np.empty(len(beta))
    for i in range(len(beta)):
        rising[i] = gradient[i] if beta[i] < upper[i] else -np.inf
        falling[i] = -gradient[i] if beta[i] > lower[i] else -np.inf
    for row in kept:
        rising[row] = falling[row] = -np.inf
    chosen = np.zeros(len(beta), np.bool_)
    _mark_largest(rising, n_new // 2, chosen)
    _mark_largest(falling, n_new // 2, chosen)

    rows, count = np.empty(n_new + len(kept) + 1, np.intp), 0
    for i in range(len(beta)):
        rows[count] = i
        count += chosen[i]
    for row in kept:
        rows[count] = row
        count += 1
    return rows[:count]


@compiled
def sampled(beta: Floats, count: int) -> Indices:
    """Return about `count` rows of each kind: any, support vectors, and the heaviest of those."""
    keys, n_support = np.empty(len(beta)), 0
    for i in range(len(beta)):
        keys[i] = abs(beta[i]) if beta[i] else -np.inf
        n_support += beta[i] != 0
    chosen = np.zeros(len(beta), np.bool_)
    _mark_largest(keys, count, chosen)
    for i in range(0, len(beta), max(1, len(beta) // count)):
        chosen[i] = True
    stride, wait = max(1, n_support // count), 0
    rows, n_rows = np.empty(len(beta) + 1, np.intp), 0
    for i in range(len(beta)):
        is_due = beta[i] != 0 and wait == 0
        wait = stride - 1 if is_due else wait - (beta[i] != 0)
        rows[n_rows] = i
        n_rows += chosen[i] | is_due
    return rows[:n_rows]


@compiled
def doubtful(
    beta: Floats,
    gradient: Floats,
    lower: Floats,
    upper: Floats,
    error: Floats,
    checked: Mask,
    slack: float,
) -> Indices:
    """Return the unchecked rows whose error could widen the violation by more than `slack`."""
    highest, lowest = -np.inf, np.inf
    for i in range(len(beta)):
        highest = max(highest, gradient[i] if beta[i] < upper[i] else -np.inf)
        lowest = min(lowest, gradient[i] if beta[i] > lower[i] else np.inf)
    rows, n_rows = np.empty(len(beta) + 1, np.intp), 0
    for i in range(len(beta)):
        may_be_higher = (beta[i] < upper[i]) & (gradient[i] + error[i] > highest + slack)
        may_be_lower = (beta[i] > lower[i]) & (gradient[i] - error[i] < lowest - slack)
        rows[n_rows] = i
        n_rows += (may_be_higher | may_be_lower) & (not checked[i])
    return rows[:n_rows]
