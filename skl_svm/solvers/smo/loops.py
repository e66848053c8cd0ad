"""SMO's compiled phases: choose a working set, and solve it by pairs."""

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm._runtime.jit import compiled

# An argmax does not vectorise, but an integer max does. So a float32's bits serve as the key, with
# the row's position in place of the last ten. A working set has at most 2¹⁰ rows.
_POSITION_BITS = 1023


@compiled
def _extremes(beta: Floats, gradient: Floats, lower: Floats, upper: Floats) -> tuple[float, float]:
    highest, lowest = -np.inf, np.inf
    for i in range(len(beta)):
        rising = gradient[i] if beta[i] < upper[i] else -np.inf
        falling = gradient[i] if beta[i] > lower[i] else np.inf
        highest = rising if rising > highest else highest
        lowest = falling if falling < lowest else lowest
    return highest, lowest


@compiled
def unsettled(
    beta: Floats, gradient: Floats, lower: Floats, upper: Floats, firmness: float
) -> Indices:
    """Return the rows that are free, or whose g is not well on the side that their bound asks."""
    highest, lowest = _extremes(beta, gradient, lower, upper)
    middle, reach = (highest + lowest) / 2, firmness * (highest - lowest)
    rows, count = np.empty(len(beta), np.intp), 0
    for i in range(len(beta)):
        rows[count] = i
        may_rise = (beta[i] < upper[i]) & (gradient[i] >= middle - reach)
        may_fall = (beta[i] > lower[i]) & (gradient[i] <= middle + reach)
        count += may_rise | may_fall
    return rows[:count]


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
def choose(
    beta: Floats,
    gradient: Floats,
    lower: Floats,
    upper: Floats,
    previous: Indices,
    size: int,
    firmness: float,
) -> tuple[Indices, float, int, int]:
    """Return the next working set, the violation, and how many rows are free and settled.

    Up to half the set is free rows of the last one. The rest are the worst violators of each end.
    """
    n_rows = len(beta)
    highest, lowest = _extremes(beta, gradient, lower, upper)
    n_settled = n_rows - len(unsettled(beta, gradient, lower, upper, firmness))
    rising, falling, n_free = np.empty(n_rows), np.empty(n_rows), 0
    for i in range(n_rows):
        can_rise, can_fall = beta[i] < upper[i], beta[i] > lower[i]
        rising[i] = gradient[i] if can_rise else -np.inf
        falling[i] = -gradient[i] if can_fall else -np.inf
        n_free += can_rise & can_fall

    kept, n_kept = np.zeros(n_rows, np.bool_), 0
    for row in previous:
        if n_kept < size // 2 and lower[row] < beta[row] < upper[row]:
            kept[row] = True
            n_kept += 1
    chosen = np.full(n_rows, size >= n_rows)
    if size < n_rows:
        for row in previous:
            chosen[row] = kept[row]
        _mark_largest(rising, (size - n_kept) // 2, chosen)
        _mark_largest(falling, (size - n_kept) // 2, chosen)

    # New rows come first, so that the next round keeps them rather than the old ones.
    rows, count = np.empty(size + 1, np.intp), 0
    for i in range(n_rows):
        rows[count] = i
        count += chosen[i] & (size >= n_rows or not kept[i])
    for row in previous:
        rows[count] = row
        count += kept[row] & (size < n_rows)
    return rows[:count], highest - lowest, n_free, n_settled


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

        K_j, length, floor = K[j], real(step), g_i - real(4 * violation)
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
