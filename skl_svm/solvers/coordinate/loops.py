"""The compiled sweeps of the method that this package describes.

Unsigned indices spare Numba its wraparound.
"""

import numpy as np

from skl_svm._runtime import lanes
from skl_svm._runtime.arrays import Floats, Indices
from skl_svm._runtime.intrinsics import maximum, minimum
from skl_svm._runtime.jit import compiled, inlined

# The columns of the table that keeps a row's numbers side by side.
BETA, TARGET, LOWER, UPPER, CURVATURE, RIDGE, GROUP = range(7)
# A row leaves when its bound holds by this many times the mean violation. Less makes sweeps
# shorter, and sends away more rows that must come back.
_FIRMNESS = 1.5
# A row is asked for so many visits before its own.
_AHEAD = 6
_ONE = np.uint64(1)


@inlined
def _shuffle(order: Indices, count: int, seed: int) -> None:
    state = np.uint64(seed)
    for place in range(count - 1, 0, -1):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        other = ((state >> np.uint64(32)) * np.uint64(place + 1)) >> np.uint64(32)
        order[place], order[other] = order[other], order[place]


@inlined
def _prefetch(
    dense: Floats,
    starts: Indices,
    columns: Indices,
    values: Floats,
    table: Floats,
    order: Indices,
    place: int,
) -> None:
    """Ask for the start of a row. The processor cannot foresee a random order."""
    i = order[np.uintp(place)]
    lanes.prefetch(table, i * table.shape[1], 128)
    lanes.prefetch(dense, i * dense.shape[1], 256)
    lanes.prefetch(starts, order[np.uintp(minimum(place + _AHEAD, len(order) - 1))], 1)
    lanes.prefetch(columns, starts[np.uintp(i)], 128)
    lanes.prefetch(values, starts[np.uintp(i)], 256)


@compiled
def sweep(
    dense: Floats,
    starts: Indices,
    columns: Indices,
    values: Floats,
    table: Floats,
    order: Indices,
    w: Floats,
    b: Floats,
    imbalances: Floats,
    rho: float,
    firm: float,
    goal: float,
    first_sweep: int,
    most_sweeps: int,
    most_visits: float,
) -> tuple[float, float, float, int, int]:
    """Sweep from all rows until those left are within `goal`, or a limit is reached.

    `b` and the `imbalances` Aβ − totals change in place, as β and w do. A row leaves when a bound
    holds it by more than `firm`. Return the new `firm`, the first and last violations, and the
    numbers of sweeps and visits.
    """
    n_dense, n_active = dense.shape[1], len(order)
    sparse_w = w[n_dense:]
    first_violation = violation = np.inf
    n_sweeps = n_visits = 0
    while n_sweeps < most_sweeps and n_visits < most_visits and violation > goal:
        _shuffle(order, n_active, first_sweep + n_sweeps)
        n_visits += n_active
        highest = lowest = total = 0.0
        n_kept = n_moved = 0
        for place in range(n_active):
            _prefetch(
                dense,
                starts,
                columns,
                values,
                table,
                order,
                minimum(place + _AHEAD, len(order) - 1),
            )
            i = np.uint64(order[place])
            start, stop = np.uint64(starts[i]), np.uint64(starts[i + _ONE])
            group = np.uint64(table[i, GROUP])
            score = b[group]
            for j in range(n_dense):
                score += dense[i, j] * w[j]
            for k in range(start, stop):
                score += values[k] * sparse_w[np.uint64(columns[k])]
            beta = table[i, BETA]
            g = table[i, TARGET] - score - table[i, RIDGE] * beta
            is_held = beta == (table[i, UPPER] if g > 0 else table[i, LOWER])
            if is_held and abs(g) > firm:
                continue
            order[place], order[n_kept] = order[n_kept], order[place]
            n_kept += 1
            if is_held:
                continue
            highest, lowest = maximum(highest, g), minimum(lowest, g)
            total, n_moved = total + abs(g), n_moved + 1
            moved = beta + g / table[i, CURVATURE]
            table[i, BETA] = moved = minimum(maximum(moved, table[i, LOWER]), table[i, UPPER])
            step = moved - beta
            imbalances[group] += step
            b[group] += rho * step
            for j in range(n_dense):
                w[j] += step * dense[i, j]
            for k in range(start, stop):
                sparse_w[np.uint64(columns[k])] += step * values[k]
        imbalance = 0.0
        for each in range(len(b)):
            b[each] += rho * imbalances[each]
            imbalance = maximum(imbalance, abs(imbalances[each]))
        n_active, n_sweeps = n_kept, n_sweeps + 1
        violation = highest - lowest + rho * imbalance
        firm = _FIRMNESS * total / maximum(n_moved, 1)
        if n_sweeps == 1:
            first_violation = violation
        if n_moved == 0:  # No row that is left can move, whatever Aβ is.
            break
    return firm, first_violation, violation, n_sweeps, n_visits
