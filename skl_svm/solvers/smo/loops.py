"""SMO's compiled phases: choose a working set, and solve it by pairs."""

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm._runtime.jit import compiled

# An argmax does not vectorise, but an integer max does. So a float32's bits serve as the key, with
# the row's position in place of the last eleven.
MOST_ROWS = 2**11
_POSITION_BITS = MOST_ROWS - 1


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
    beta: Floats, gradient: Floats, lower: Floats, upper: Floats, firmness: float, farthest: float
) -> tuple[float, Indices, Indices]:
    """Return the violation, the free rows, and the rows that are not firmly on a bound.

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
    for i in free[:n_free]:
        total += gradient[i]

    intercept = total / n_free if n_free else (highest + lowest) / 2
    reach = min(firmness * (highest - lowest), farthest)
    for i in range(len(beta)):
        may_rise = (beta[i] < upper[i]) & (gradient[i] >= intercept - reach)
        may_fall = (beta[i] > lower[i]) & (gradient[i] <= intercept + reach)
        active[n_active] = i
        n_active += may_rise | may_fall
    return highest - lowest, free[:n_free], active[:n_active]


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
def _key(value: float, position: int) -> np.int32:
    """Return an integer that orders as a non-negative value does, and carries its position."""
    bits = np.float32(value).view(np.int32)
    return np.int32((bits & ~_POSITION_BITS) | position)


@compiled
def solve_by_pairs(
    K: Floats,
    rows: Indices,
    all_beta: Floats,
    all_gradient: Floats,
    all_lower: Floats,
    all_upper: Floats,
    tol: float,
    most_steps: int,
) -> tuple[Indices, Floats, Indices, int]:
    """Run SMO on the block K of `rows`, and write the new β into `all_beta`.

    Return the rows that moved, their changes, those of them that are free, and the steps taken.
    """
    n, real = len(rows), K.dtype.type
    beta, lower, upper = np.empty(n), np.empty(n), np.empty(n)
    # g is held in K's precision and measured from b, where its digits matter. Adding a barrier,
    # which is 0 or ∞, hides the rows that cannot rise or fall without a branch.
    g, diagonal = np.empty(n, K.dtype), np.empty(n, K.dtype)
    rise_barrier, fall_barrier = np.empty(n, K.dtype), np.empty(n, K.dtype)
    highest, lowest, largest, i = -np.inf, np.inf, 0.0, 0
    for t in range(n):
        row = rows[t]
        beta[t], lower[t], upper[t] = all_beta[row], all_lower[row], all_upper[row]
        rise_barrier[t] = 0.0 if beta[t] < upper[t] else np.inf
        fall_barrier[t] = 0.0 if beta[t] > lower[t] else np.inf
        if all_gradient[row] - rise_barrier[t] > highest:
            highest, i = all_gradient[row], t
        lowest = min(lowest, all_gradient[row] + fall_barrier[t])
        diagonal[t] = K[t, t]
        largest = max(largest, abs(K[t, t]))
    for t in range(n):
        g[t] = all_gradient[rows[t]] - (highest + lowest) / 2
    # Equal rows have no curvature, and an indefinite kernel's may be negative.
    flat = real(1e-12 * largest if largest > 0 else 1e-12)
    zero, unit = real(0), real(largest if largest > 0 else 1.0)

    n_steps = 0
    while n_steps < most_steps:
        # The partner j of the highest row i is the one that gains most: (gᵢ − gⱼ)² / curvature.
        K_i, g_i, K_ii = K[i], g[i], diagonal[i]
        best = widest = np.int32(0)
        for t in range(n):
            slope = g_i - (g[t] + fall_barrier[t])
            slope = slope if slope > zero else zero
            curvature = K_ii + diagonal[t] - (K_i[t] + K_i[t])
            curvature = curvature if curvature > flat else flat
            best = max(best, _key(slope * slope * unit / curvature, t))
            widest = max(widest, np.float32(slope).view(np.int32))
        violation = np.int32(widest).view(np.float32)
        if violation <= tol or best <= _POSITION_BITS:
            break
        j = int(best & _POSITION_BITS)
        n_steps += 1

        room_i, room_j = upper[i] - beta[i], beta[j] - lower[j]
        curvature = max(K_ii + diagonal[j] - (K_i[j] + K_i[j]), flat)
        step = min(np.float64(g_i - g[j]) / curvature, room_i, room_j)
        beta[i] = upper[i] if step == room_i else beta[i] + step
        beta[j] = lower[j] if step == room_j else beta[j] - step
        for t in (i, j):
            rise_barrier[t] = 0.0 if beta[t] < upper[t] else np.inf
            fall_barrier[t] = 0.0 if beta[t] > lower[t] else np.inf

        # Heights are measured from below the new gᵢ, since a step can shift every g a long way.
        K_j, length = K[j], real(step)
        floor = g_i - length * (K_ii - K_j[i]) - real(4 * violation)
        best = np.int32(0)
        for t in range(n):
            g[t] -= length * (K_i[t] - K_j[t])
            height = g[t] - rise_barrier[t] - floor
            best = max(best, _key(height if height > zero else zero, t))
        if best <= _POSITION_BITS:
            break
        i = int(best & _POSITION_BITS)

    moved, changes, free = np.empty(n, np.intp), np.empty(n), np.empty(n, np.intp)
    n_moved = n_free = 0
    for t in range(n):
        if beta[t] != all_beta[rows[t]]:
            moved[n_moved], changes[n_moved] = rows[t], beta[t] - all_beta[rows[t]]
            free[n_free] = rows[t]
            all_beta[rows[t]] = beta[t]
            n_moved += 1
            n_free += lower[t] < beta[t] < upper[t]
    return moved[:n_moved], changes[:n_moved], free[:n_free], n_steps
