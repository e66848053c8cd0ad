"""Passes over all variables that pick some: for a working set, for shrinking or for a check."""

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices, Mask
from skl_svm._runtime.jit import compiled, inlined


@inlined
def _mark_largest(
    keys: Floats, first: int, last: int, heap_keys: Floats, heap_rows: Indices, chosen: Mask
) -> None:
    """Mark as many more rows as fill a heap of the best so far: those with the largest keys."""
    count = len(heap_keys)
    for node in range(count):
        heap_keys[node] = -np.inf
    for row in range(np.uintp(first), np.uintp(last)):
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
    for node in range(count):
        if heap_keys[node] > -np.inf:
            chosen[heap_rows[node]] = True


@inlined
def _extremes(
    beta: Floats, gradient: Floats, lower: Floats, upper: Floats, first: int, last: int
) -> tuple[float, float]:
    """Return a group's highest gradient that can rise, and its lowest that can fall."""
    highest, lowest = -np.inf, np.inf
    for i in range(np.uintp(first), np.uintp(last)):
        highest = max(highest, gradient[i] if beta[i] < upper[i] else -np.inf)
        lowest = min(lowest, gradient[i] if beta[i] > lower[i] else np.inf)
    return highest, lowest


@compiled
def survey(
    beta: Floats,
    gradient: Floats,
    lower: Floats,
    upper: Floats,
    ends: Indices,
    noise: Floats,
    firmness: float,
    farthest: float,
) -> tuple[float, float, Indices, Indices]:
    """Return the violation, ‖β · noise‖, the free variables, and those not firmly on a bound.

    A bound is firm where g is on its side of b by `firmness` times the violation, or by `farthest`.
    """
    free, active, b = (
        np.empty(len(beta), np.intp),
        np.empty(len(beta), np.intp),
        np.empty(len(ends)),
    )
    violation, n_free, n_active, first = 0.0, 0, 0, 0
    for group in range(len(ends)):
        highest, lowest = _extremes(beta, gradient, lower, upper, first, ends[group])
        violation, n_before, total = max(violation, highest - lowest), n_free, 0.0
        for i in range(np.uintp(first), np.uintp(ends[group])):
            free[n_free] = i
            n_free += (beta[i] < upper[i]) & (beta[i] > lower[i])
        for place in range(n_before, n_free):
            total += gradient[free[place]]
        b[group] = total / (n_free - n_before) if n_free > n_before else (highest + lowest) / 2
        first = ends[group]

    reach, first = min(firmness * violation, farthest), 0
    for group in range(len(ends)):
        least, most = b[group] - reach, b[group] + reach
        for i in range(np.uintp(first), np.uintp(ends[group])):
            may_rise = (beta[i] < upper[i]) & (gradient[i] >= least)
            may_fall = (beta[i] > lower[i]) & (gradient[i] <= most)
            active[n_active] = i
            n_active += may_rise | may_fall
        first = ends[group]
    squares = 0.0
    for row in range(len(beta)):
        squares += (beta[row] * noise[row]) ** 2
    return violation, squares**0.5, free[:n_free], active[:n_active]


@compiled
def choose(
    beta: Floats,
    gradient: Floats,
    lower: Floats,
    upper: Floats,
    ends: Indices,
    kept: Indices,
    n_new: int,
) -> Indices:
    """Return group by group the worst violators of each end, `n_new` in all, and those `kept`."""
    rising, falling = np.empty(len(beta)), np.empty(len(beta))
    for i in range(len(beta)):
        rising[i] = gradient[i] if beta[i] < upper[i] else -np.inf
        falling[i] = -gradient[i] if beta[i] > lower[i] else -np.inf
    for row in kept:
        rising[row] = falling[row] = -np.inf
    chosen, rows = np.zeros(len(beta), np.bool_), np.empty(n_new + len(kept) + 1, np.intp)
    n_each, count, first = n_new // (2 * len(ends)), 0, 0
    heap_keys, heap_rows = np.empty(n_each), np.empty(n_each, np.intp)
    for last in ends:
        for keys in rising, falling:
            _mark_largest(keys, first, last, heap_keys, heap_rows, chosen)
        for place in range(np.uintp(first), np.uintp(last)):
            rows[count] = place
            count += chosen[place]
        for row in kept:
            rows[count] = row
            count += first <= row < last
        first = last
    return rows[:count]


@compiled
def doubtful(
    beta: Floats,
    gradient: Floats,
    lower: Floats,
    upper: Floats,
    ends: Indices,
    error: Floats,
    checked: Mask,
    slack: float,
) -> Indices:
    """Return the unchecked variables whose error could widen the violation by more than `slack`."""
    rows, n_rows, first = np.empty(len(beta) + 1, np.intp), 0, 0
    for last in ends:
        highest, lowest = _extremes(beta, gradient, lower, upper, first, last)
        for i in range(np.uintp(first), np.uintp(last)):
            may_be_higher = (beta[i] < upper[i]) & (gradient[i] + error[i] > highest + slack)
            may_be_lower = (beta[i] > lower[i]) & (gradient[i] - error[i] < lowest - slack)
            rows[n_rows] = i
            n_rows += (may_be_higher | may_be_lower) & (not checked[i])
        first = last
    return rows[:n_rows]
