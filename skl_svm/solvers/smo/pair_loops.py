"""SMO on one block: step after step on the best pair of its rows."""

from typing import Any

import numpy as np

from skl_svm._runtime import lanes
from skl_svm._runtime.arrays import Floats, Indices
from skl_svm._runtime.intrinsics import empty, maximum, minimum, zeros
from skl_svm._runtime.jit import Part, in_parts, inlined

# Each step goes this far past the best point on its line, which saves about a tenth of them.
_OVERSHOOT = 1.3
# The rows of a block's state: g, half of K's diagonal, and two barriers for each group. Adding a
# barrier, which is 0 or ∞, hides without a branch the rows that cannot rise or fall in that group.
_G, _HALF_DIAGONAL, _NO_RISE, _NO_FALL = range(4)


@inlined
def _fetch(
    matrix: Floats, places: Indices, t: int, K: Floats, slot_of: Indices, n_held: int
) -> int:
    """Copy row t of the block to the next slot of K, unless it has one. Return the slots in use."""
    if slot_of[t] >= 0:
        return n_held
    slot_of[t], row = n_held, np.uintp(places[t])
    lanes.store(K, n_held, K.shape[1] - lanes.count(K), lanes.zeros_like(K))
    for column in range(len(places)):
        K[np.uintp(n_held), column] = matrix[row, np.uintp(places[column])]
    return n_held + 1


@inlined
def _set_barriers(
    state: Floats, group: int, t: int, beta: float, lower: float, upper: float
) -> None:
    state[_NO_RISE + 2 * group, t] = 0.0 if beta < upper else np.inf
    state[_NO_FALL + 2 * group, t] = 0.0 if beta > lower else np.inf


@inlined
def _best_partner(state: Floats, K: Floats, slot: int, i: int, group: int, flat: float) -> int:
    """Return the row j that gains most by falling as i rises: (gᵢ − gⱼ)² / curvature. Or −1."""
    best, g_i, half_K_ii = lanes.zeros_like(K), state[_G, i], state[_HALF_DIAGONAL, i]
    for t in range(0, state.shape[1], lanes.count(K)):
        slope = g_i - lanes.load(state, _G, t) - lanes.load(state, _NO_FALL + 2 * group, t)
        curvature = half_K_ii + lanes.load(state, _HALF_DIAGONAL, t) - lanes.load(K, slot, t)
        root_of_gain = lanes.roughly_over_root(slope, maximum(curvature, flat))
        best = lanes.keep_largest(best, root_of_gain, t)
    return lanes.position_of_largest(best)


@inlined
def _any_falls_below(state: Floats, group: int, level: float) -> bool:
    best = lanes.zeros_like(state)
    for t in range(0, state.shape[1], lanes.count(state)):
        depth = level - lanes.load(state, _G, t) - lanes.load(state, _NO_FALL + 2 * group, t)
        best = lanes.keep_largest(best, depth, t)
    return lanes.position_of_largest(best) >= 0


@inlined
def _move(
    state: Floats, K: Floats, slot_i: int, slot_j: int, step: float, group: int, floor: float
) -> int:
    """Update g for a step, and return the group's highest riser above `floor`, or −1."""
    best = lanes.zeros_like(K)
    for t in range(0, state.shape[1], lanes.count(K)):
        g = lanes.load(state, _G, t) - step * (lanes.load(K, slot_i, t) - lanes.load(K, slot_j, t))
        lanes.store(state, _G, t, g)
        best = lanes.keep_largest(best, g - lanes.load(state, _NO_RISE + 2 * group, t) - floor, t)
    return lanes.position_of_largest(best)


@in_parts
def solve_block(_: Part, arguments: Any, steps_taken: Indices) -> None:
    """Run SMO where Q is matrix[places, places]. Change β in place, and write the steps taken.

    The groups take turns. A block in the matrix's corner, with room for whole lanes, is read in
    place. Any other has its rows copied as the steps need them.
    """
    matrix, places, beta, gradient, lower, upper, ends, tol, most_steps = arguments
    n, width, n_groups = len(beta), lanes.count(matrix), len(ends)
    slot_of = empty(n, np.intp)
    state = zeros((2 + 2 * n_groups, -(-n // width) * width), matrix.dtype)
    is_in_place = matrix.shape[1] >= state.shape[1]
    for t in range(n):
        is_in_place &= places[t] == t
    copies, n_held = empty((0 if is_in_place else n, state.shape[1]), matrix.dtype), 0
    K = matrix if is_in_place else copies
    for barrier in range(_NO_RISE, len(state)):
        for t in range(0, state.shape[1], width):
            lanes.store(state, barrier, t, lanes.zeros_like(state) + np.inf)
    # Heights in a group are measured from a little below one of its rows that can rise.
    anchors, depths = empty(n_groups, np.intp), empty(n_groups, np.float64)
    largest, last = 0.0, 0
    for group in range(n_groups):
        highest, lowest, first, last, anchors[group] = -np.inf, np.inf, last, ends[group], 0
        for t in range(first, last):
            _set_barriers(state, group, t, beta[t], lower[t], upper[t])
            if beta[t] < upper[t] and gradient[t] > highest:
                highest, anchors[group] = gradient[t], t
            lowest = minimum(lowest, gradient[t] if beta[t] > lower[t] else np.inf)
            slot_of[t] = t if is_in_place else -1
            state[_HALF_DIAGONAL, t] = matrix[places[t], places[t]] / 2
            largest = maximum(largest, abs(state[_HALF_DIAGONAL, t]))
        is_stuck = highest - lowest == -np.inf
        depths[group] = tol if is_stuck else maximum(highest - lowest, tol)
        for t in range(first, last):  # g is held in K's precision, and measured from about b.
            state[_G, t] = 0.0 if is_stuck else gradient[t] - (highest + lowest) / 2
    # Equal rows have no curvature, and an indefinite kernel's may be negative.
    flat = 1e-12 * largest if largest > 0 else 1e-12

    n_steps = n_idle = group = 0
    i = anchors[0] if state[_NO_RISE, anchors[0]] == 0 else -1
    while n_steps < most_steps:
        n_held = _fetch(matrix, places, maximum(i, 0), copies, slot_of, n_held)
        j = -1 if i < 0 else _best_partner(state, K, slot_of[i], i, group, flat)
        slope, step = np.float64(state[_G, i] - state[_G, j]), 0.0
        if j >= 0 and (slope > tol or _any_falls_below(state, group, state[_G, i] - tol)):
            n_held = _fetch(matrix, places, j, copies, slot_of, n_held)
            half_diagonals = state[_HALF_DIAGONAL, i] + state[_HALF_DIAGONAL, j]
            curvature = 2 * maximum(half_diagonals - K[slot_of[i], j], flat)
            room_i, room_j = upper[i] - beta[i], beta[j] - lower[j]
            step = minimum(minimum(_OVERSHOOT * slope / curvature, room_i), room_j)
            beta[i] = upper[i] if step == room_i else beta[i] + step
            beta[j] = lower[j] if step == room_j else beta[j] - step
            _set_barriers(state, group, i, beta[i], lower[i], upper[i])
            _set_barriers(state, group, j, beta[j], lower[j], upper[j])
            anchors[group], depths[group], n_steps, n_idle = j, slope, n_steps + 1, 0
        else:
            i = j = maximum(i, 0)
            n_idle += 1
            if n_idle == n_groups:
                break
        group = group + 1 if group + 1 < n_groups else 0
        anchor, slot_i, slot_j = anchors[group], slot_of[i], slot_of[j]
        floor = state[_G, anchor] - step * (K[slot_i, anchor] - K[slot_j, anchor]) - depths[group]
        i = _move(state, K, slot_i, slot_j, step, group, floor)
    steps_taken[0] = n_steps
