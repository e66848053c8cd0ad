"""Passes over all variables that pick some: for a working set, for shrinking or for a check."""

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices, Mask
from skl_svm._runtime.jit import compiled, inlined

# Looked up by whether a variable has room. A branch on that would be mispredicted half the time.
_BARRIERS = np.array([np.inf, 0.0])
# Keys that so many halvings of their range have not told apart count as equal.
_MOST_HALVINGS = 64


@inlined
def _mark_largest(keys: Floats, first: int, last: int, count: int, chosen: Mask) -> None:
    """Mark up to `count` places with the largest finite keys. Counting is faster than a heap."""
    low, high = np.inf, -np.inf
    for place in range(np.uintp(first), np.uintp(last)):
        key = keys[place]
        low, high = min(low, key + _BARRIERS[np.uintp(key > -np.inf)]), max(high, key)
    n_above = 0
    for _ in range(_MOST_HALVINGS):
        middle, n_found = (low + high) / 2, 0
        if n_above == count or not low < middle < high:
            break
        for place in range(np.uintp(first), np.uintp(last)):
            n_found += keys[place] > middle
        if n_found > count:
            low = middle
        else:
            high, n_above = middle, n_found
    for place in range(np.uintp(first), np.uintp(last)):
        if keys[place] > high or (keys[place] >= low and n_above < count):
            chosen[place], n_above = True, n_above + (keys[place] <= high)


@inlined
def _extremes(
    beta: Floats, gradient: Floats, lower: Floats, upper: Floats, first: int, last: int
) -> tuple[float, float]:
    """Return a group's highest gradient that can rise, and its lowest that can fall."""
    highest, lowest = -np.inf, np.inf
    for i in range(np.uintp(first), np.uintp(last)):
        highest = max(highest, gradient[i] - _BARRIERS[np.uintp(beta[i] < upper[i])])
        lowest = min(lowest, gradient[i] + _BARRIERS[np.uintp(beta[i] > lower[i])])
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
) -> tuple[float, float, Indices, Indices, Floats]:
    """Return the fields of a `Survey`.

    A bound is firm where g is on its side of b by `firmness` times the violation, or by `farthest`.
    """
    free, active = np.empty(len(beta), np.intp), np.empty(len(beta), np.intp)
    b, excess = np.empty(len(ends)), np.empty(len(beta))
    violation, n_free, n_active, first = 0.0, 0, 0, 0
    for group in range(len(ends)):
        highest, lowest = _extremes(beta, gradient, lower, upper, first, ends[group])
        violation, n_before, total = max(violation, highest - lowest), n_free, 0.0
        for i in range(np.uintp(first), np.uintp(ends[group])):
            free[np.uintp(n_free)] = i
            n_free += (beta[i] < upper[i]) & (beta[i] > lower[i])
        for k in range(n_before, n_free):
            total += gradient[free[k]]
        b[group] = total / (n_free - n_before) if n_free > n_before else (highest + lowest) / 2
        first = ends[group]

    reach, first = min(firmness * violation, farthest), 0
    for group in range(len(ends)):
        for i in range(np.uintp(first), np.uintp(ends[group])):
            residual, place = gradient[i] - b[group], np.uintp(n_active)
            rise = residual - _BARRIERS[np.uintp(beta[i] < upper[i])]
            fall = -residual - _BARRIERS[np.uintp(beta[i] > lower[i])]
            active[place], excess[place] = i, max(rise, fall)
            n_active += max(rise, fall) >= -reach
        first = ends[group]
    squares = 0.0
    for row in range(len(beta)):
        squares += (beta[row] * noise[row]) ** 2
    return violation, squares**0.5, free[:n_free], active[:n_active], excess[:n_active]


@compiled
def choose(
    beta: Floats,
    gradient: Floats,
    lower: Floats,
    upper: Floats,
    ends: Indices,
    among: Indices,
    kept: Indices,
    n_new: int,
) -> Indices:
    """Return group by group the worst violators of each end, `n_new` in all, and those `kept`.

    The violators are taken from `among`, which is in rising order.
    """
    is_kept, chosen = np.zeros(len(beta), np.bool_), np.zeros(len(among), np.bool_)
    for row in kept:
        is_kept[row] = True
    rising, falling = np.empty(len(among)), np.empty(len(among))
    rows, count, first, last = np.empty(n_new + len(kept) + 1, np.intp), 0, 0, 0
    for group in range(len(ends)):
        while last < len(among) and among[np.uintp(last)] < ends[group]:
            place, i, last = np.uintp(last), np.uintp(among[np.uintp(last)]), last + 1
            is_new = not is_kept[i]
            rising[place] = gradient[i] - _BARRIERS[np.uintp((beta[i] < upper[i]) & is_new)]
            falling[place] = -gradient[i] - _BARRIERS[np.uintp((beta[i] > lower[i]) & is_new)]
        for keys in rising, falling:
            _mark_largest(keys, first, last, n_new // (2 * len(ends)), chosen)
        for k in range(np.uintp(first), np.uintp(last)):
            rows[np.uintp(count)] = among[k]
            count += chosen[k]
        for row in kept:
            rows[count] = row
            count += (ends[group - 1] if group else 0) <= row < ends[group]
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
