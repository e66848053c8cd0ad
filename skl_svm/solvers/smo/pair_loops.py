"""SMO on one block: step after step on the best pair of its rows."""

import numpy as np

from skl_svm._runtime import lanes
from skl_svm._runtime.arrays import Floats, Indices
from skl_svm._runtime.jit import compiled, inlined

# Each step goes this far past the best point on its line, which saves about a tenth of them.
_OVERSHOOT = 1.3
# The rows of a block's state: g, half of K's diagonal, and two barriers. Adding a barrier, which
# is 0 or ∞, hides the rows that cannot rise or fall without a branch.
_G, _HALF_DIAGONAL, _NO_RISE, _NO_FALL = range(4)


@inlined
def _fetch(
    matrix: Floats, places: Indices, t: int, K: Floats, slot_of: Indices, n_held: int
) -> int:
    """Copy row t of the block to the next slot of K, unless it has one. Return the slots in use."""
    if slot_of[t] >= 0:
        return n_held
    slot_of[t], row = n_held, np.uintp(places[t])
    for column in range(len(places)):
        K[np.uintp(n_held), column] = matrix[row, np.uintp(places[column])]
    for column in range(len(places), K.shape[1]):
        K[n_held, column] = 0
    return n_held + 1


@inlined
def _best_partner(state: Floats, K: Floats, slot: int, i: int, flat: float) -> int:
    """Return the row j that gains most by falling as i rises: (gᵢ − gⱼ)² / curvature. Or −1."""
    best, g_i, half_K_ii = lanes.zeros_like(K), state[_G, i], state[_HALF_DIAGONAL, i]
    for t in range(0, K.shape[1], lanes.count(K)):
        slope = g_i - lanes.load(state, _G, t) - lanes.load(state, _NO_FALL, t)
        curvature = half_K_ii + lanes.load(state, _HALF_DIAGONAL, t) - lanes.load(K, slot, t)
        root_of_gain = lanes.roughly_over_root(slope, lanes.maximum(curvature, flat))
        best = lanes.keep_largest(best, root_of_gain, t)
    return lanes.position_of_largest(best)


@inlined
def _any_falls_below(state: Floats, level: float) -> bool:
    best = lanes.zeros_like(state)
    for t in range(0, state.shape[1], lanes.count(state)):
        depth = level - lanes.load(state, _G, t) - lanes.load(state, _NO_FALL, t)
        best = lanes.keep_largest(best, depth, t)
    return lanes.position_of_largest(best) >= 0


@inlined
def _move(state: Floats, K: Floats, slot_i: int, slot_j: int, step: float, floor: float) -> int:
    """Update g for a step, and return the highest row above `floor` that can rise, or −1."""
    best = lanes.zeros_like(K)
    for t in range(0, K.shape[1], lanes.count(K)):
        g = lanes.load(state, _G, t) - step * (lanes.load(K, slot_i, t) - lanes.load(K, slot_j, t))
        lanes.store(state, _G, t, g)
        best = lanes.keep_largest(best, g - lanes.load(state, _NO_RISE, t) - floor, t)
    return lanes.position_of_largest(best)


@compiled
def solve_by_pairs(
    matrix: Floats,
    places: Indices,
    rows: Indices,
    all_beta: Floats,
    all_gradient: Floats,
    all_lower: Floats,
    all_upper: Floats,
    tol: float,
    most_steps: int,
) -> tuple[Indices, Floats, Indices, int]:
    """Run SMO on `rows`, whose block is matrix[places, places], and write β into `all_beta`.

    A block that is the whole matrix, padded to lanes, is read in place. Any other has its rows
    copied as the steps need them. Return the rows that moved, their changes, those of them that are
    free, and the steps taken.
    """
    n, width = len(rows), lanes.count(matrix)
    beta, lower, upper, slot_of = np.empty(n), np.empty(n), np.empty(n), np.empty(n, np.intp)
    state = np.empty((4, -(-n // width) * width), matrix.dtype)
    is_in_place = matrix.shape[1] == state.shape[1]
    for t in range(n):
        is_in_place &= places[t] == t
    copies, n_held = np.empty((0 if is_in_place else n, state.shape[1]), matrix.dtype), 0
    K = matrix if is_in_place else copies
    for t in range(n, state.shape[1]):
        state[_G, t] = state[_HALF_DIAGONAL, t] = 0
        state[_NO_RISE, t] = state[_NO_FALL, t] = np.inf
    highest, lowest, largest, i = -np.inf, np.inf, 0.0, 0
    for t in range(n):
        row, slot_of[t] = rows[t], t if is_in_place else -1
        beta[t], lower[t], upper[t] = all_beta[row], all_lower[row], all_upper[row]
        state[_NO_RISE, t] = 0.0 if beta[t] < upper[t] else np.inf
        state[_NO_FALL, t] = 0.0 if beta[t] > lower[t] else np.inf
        if all_gradient[row] - state[_NO_RISE, t] > highest:
            highest, i = all_gradient[row], t
        lowest = min(lowest, all_gradient[row] + state[_NO_FALL, t])
        state[_HALF_DIAGONAL, t] = matrix[places[t], places[t]] / 2
        largest = max(largest, abs(state[_HALF_DIAGONAL, t]))
    for t in range(n):  # g is held in K's precision and measured from b, where its digits matter.
        state[_G, t] = all_gradient[rows[t]] - (highest + lowest) / 2
    # Equal rows have no curvature, and an indefinite kernel's may be negative.
    flat = 1e-12 * largest if largest > 0 else 1e-12

    n_steps = 0
    while n_steps < most_steps and i >= 0:
        n_held = _fetch(matrix, places, i, copies, slot_of, n_held)
        j = _best_partner(state, K, slot_of[i], i, flat)
        if j < 0:
            break
        slope = np.float64(state[_G, i] - state[_G, j])
        if slope <= tol and not _any_falls_below(state, state[_G, i] - tol):
            break
        n_held = _fetch(matrix, places, j, copies, slot_of, n_held)
        n_steps += 1

        K_ij, K_jj = K[slot_of[i], j], 2 * state[_HALF_DIAGONAL, j]
        curvature = 2 * max(state[_HALF_DIAGONAL, i] + state[_HALF_DIAGONAL, j] - K_ij, flat)
        room_i, room_j = upper[i] - beta[i], beta[j] - lower[j]
        step = min(_OVERSHOOT * slope / curvature, room_i, room_j)
        beta[i] = upper[i] if step == room_i else beta[i] + step
        beta[j] = lower[j] if step == room_j else beta[j] - step
        for t in (i, j):
            state[_NO_RISE, t] = 0.0 if beta[t] < upper[t] else np.inf
            state[_NO_FALL, t] = 0.0 if beta[t] > lower[t] else np.inf
        # Heights are measured from just below the new gⱼ, since a step can shift every g far.
        floor = state[_G, j] - step * (K_ij - K_jj) - slope
        i = _move(state, K, slot_of[i], slot_of[j], step, floor)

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
